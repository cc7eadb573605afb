//! What the compiler says about each mistake in a binding. `TRYBUILD=overwrite` rewrites the `.stderr` files.

// One message quotes the operating system.
#![cfg(unix)]

use std::{env, fs, path::Path};

use occ_image::built::{Built, Record, fingerprint};

const PTX: &str = include_str!("kernels/stats.ptx");
const CUBIN: &[u8] = include_bytes!("../data/cubin/signatures-sm90.cubin");

/// trybuild compiles each case in a crate of its own making, so the cases find their images under `$OUT_DIR/`.
fn write_images(folder: &Path) {
    let crlf = PTX.replace('\n', "\r\n");
    let bom = format!("\u{feff}{crlf}");
    let invalid = PTX.replace(".param .f64", ".param .f65");
    let images: [(&str, &[u8]); _] = [
        ("stats.ptx", PTX.as_bytes()),
        (
            "mistakes.ptx",
            include_bytes!("../gpu/kernels/mistakes.ptx"),
        ),
        (
            "parameters.ptx",
            include_bytes!("../gpu/kernels/parameters.ptx"),
        ),
        (
            "assumptions.ptx",
            include_bytes!("../gpu/kernels/assumptions.ptx"),
        ),
        (
            "variants.ptx",
            include_bytes!("../simulated/kernels/variants.ptx"),
        ),
        ("untestable.ptx", include_bytes!("kernels/untestable.ptx")),
        ("crlf.ptx", crlf.as_bytes()),
        ("bom.ptx", bom.as_bytes()),
        ("invalid.ptx", invalid.as_bytes()),
        ("empty.ptx", b""),
        ("notes.txt", b"Nothing to see here.\n"),
        (
            "lfs.ptx",
            b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n",
        ),
        ("signatures.cu", include_bytes!("../data/src/signatures.cu")),
        ("signatures.cubin", CUBIN),
        ("cut.cubin", &CUBIN[..CUBIN.len() / 2]),
        (
            "signatures.fatbin",
            include_bytes!("../data/fatbin/signatures.fatbin"),
        ),
        (
            "packed.fatbin",
            include_bytes!("../data/fatbin/packed-default.fatbin"),
        ),
    ];
    fs::create_dir_all(folder.join("folder")).unwrap();
    for (name, bytes) in images {
        fs::write(folder.join(name), bytes).unwrap();
    }
    // As a build script leaves it. With no inputs in the record, the source need not be there.
    let built = include_bytes!("../data/built/occ-images/kernels/declared.cu.image");
    let record = Record {
        image: fingerprint(built),
        ..Record::default()
    };
    let [image_path, record_path] =
        Built::paths("kernels/declared.cu").map(|path| folder.join(path));
    fs::create_dir_all(image_path.parent().unwrap()).unwrap();
    fs::write(image_path, built).unwrap();
    fs::write(record_path, record.to_string()).unwrap();

    let huge = fs::File::create(folder.join("huge.ptx")).unwrap();
    huge.set_len(513 << 20).unwrap();
}

#[test]
fn ui() {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("ui");
    write_images(&folder);
    // SAFETY: this is the only test of its process, so no other thread reads the environment.
    unsafe { env::set_var("OUT_DIR", &folder) };

    let cases = trybuild::TestCases::new();
    // With a case that must pass, trybuild builds rather than checks, and so evaluates generic constants too.
    cases.pass("pass/*.rs");
    cases.compile_fail("fail/*.rs");
    // Dropping the cases runs them.
    drop(cases);
    fs::remove_dir_all(folder).unwrap();
}
