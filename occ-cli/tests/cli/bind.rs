use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::{Run, data, occ, own_data};

fn expected(name: &str) -> String {
    fs::read_to_string(own_data(name))
        .unwrap()
        .replace('\r', "")
}

#[test]
fn awkward_names_and_each_kind_of_type() {
    let bindings = occ("bind awkward.ptx").current_dir(own_data("")).text();
    assert_eq!(bindings, expected("awkward.rs"));
}

/// The kernels are in `tests/data/src/launches.cu`.
#[test]
fn bodies_give_slices_keys_and_generic_bindings() {
    assert_eq!(
        occ("bind ptx/launches-sm75.ptx").text(),
        expected("launches.rs")
    );
}

/// The kernels are in `tests/data/built/kernels/declared.cu`.
#[test]
fn declarations_give_names_signs_structs_and_statics() {
    assert_eq!(
        occ("bind built/occ-images/kernels/declared.cu.image").text(),
        expected("declared.rs")
    );
}

/// The kernels are in `tests/data/built/kernels/drafts.cu`, and `tests/simulated/drafts.rs` launches the result.
#[test]
fn guards_rows_families_and_null_pointers() {
    let mut command = occ("bind tests/data/built/occ-images/kernels/drafts.cu.image");
    assert_eq!(
        command.current_dir(data().join("../..")).text(),
        expected("drafts.rs")
    );
}

#[test]
fn ptx_alone_gives_statics_of_the_right_size() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let ptx = ".version 8.0 .target sm_80 .address_size 64
        .const .align 4 .b8 weights[64];
        .global .f32 GAIN;
        .global .u32 unused;
        .entry run() { .reg .f32 a; ld.const.f32 a, [weights]; st.global.f32 [GAIN], a; ret; }";
    fs::write(&file, ptx).unwrap();
    let bindings = occ("bind").arg(file.path()).text();
    let expected = "    /// The variable `weights`.
    // TODO: any type of this size
    #[kernel(name = \"weights\")]
    pub static WEIGHTS: [u32; 16];

    /// The variable `GAIN`.
    pub static GAIN: f32;

    /// Launches `run`.";
    assert!(bindings.contains(expected), "{bindings}");
}

/// A compiler loads only the low half of an `int64_t` index that is cast to `int`.
#[test]
fn an_element_that_may_be_wider_than_its_loads_is_a_guess() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let ptx = ".version 8.0 .target sm_80 .address_size 64
        .entry pick(.param .u64 ids, .param .u64 out) {
            .reg .b32 t, i; .reg .b64 p, q;
            mov.u32 t, %tid.x; ld.param.u64 p, [ids]; mad.wide.u32 p, t, 8, p; ld.global.u32 i, [p];
            add.s32 i, i, 1; ld.param.u64 q, [out]; st.global.u32 [q], i; ret;
        }";
    fs::write(&file, ptx).unwrap();
    let bindings = occ("bind").arg(file.path()).text();
    let expected = "// TODO: the element type; it reads 4 bytes of every 8\n        arg0: &[u32],";
    assert!(bindings.contains(expected), "{bindings}");
}

#[test]
fn a_cubin_leaves_more_to_do() {
    let bindings = occ("bind cubin/tiles-sm90.cubin --kernel pairs").text();
    assert!(
        bindings.contains("// TODO: a cubin does not show"),
        "{bindings}"
    );
    assert!(bindings.contains("or a buffer: `&[T]` or `&mut [T]`\n        arg0: u64,"));
}

#[test]
fn what_is_not_bounded_says_why() {
    for (file, kernel, why) in [
        ("cubin/tiles-sm90.cubin", "pairs", "only PTX shows"),
        (
            "../ui/kernels/untestable.ptx",
            "sample",
            "`tex` (untestable.cu:3)",
        ),
        (
            "../ui/kernels/untestable.ptx",
            "map_in_memory",
            "`TensorMap`",
        ),
        ("../gpu/kernels/graphs.ptx", "stir_behind", "`#[reaches]`"),
        (
            "../gpu/kernels/parameters.ptx",
            "product",
            "`arg0` holds an address",
        ),
    ] {
        let bindings = occ(&format!("bind {file} --kernel {kernel}")).text();
        let block = bindings.split_once("strict)]\nunsafe extern").unwrap().1;
        assert!(
            block.contains("// Not `bounded`: ") && block.contains(why),
            "{bindings}"
        );
    }
}

#[test]
fn a_kernel_that_writes_bools_is_not_bounded() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let ptx = ".version 8.0 .target sm_80 .address_size 64
        .entry _Z3setPb(.param .u64 p) { .reg .b64 a; ld.param.u64 a, [p]; st.u8 [a], 2; ret; }";
    fs::write(&file, ptx).unwrap();
    let bindings = occ("bind").arg(file.path()).text();
    assert!(
        bindings.contains("neither 0 nor 1 through `arg0`; use `u8`"),
        "{bindings}"
    );
}

#[test]
fn a_required_block_is_stated_and_guesses_are_marked() {
    let bindings = occ("bind ptx/hand-directives-sm90.ptx --kernel required").text();
    let expected = "    #[kernel(block = (16, 8))]
    pub fn required_16x8(
        // TODO: the element type
        arg0: &[u8],
        arg1: u32,
    );
}
";
    assert!(bindings.ends_with(expected), "{bindings}");
}

#[test]
fn many_names_that_share_a_long_start_are_numbered() {
    let stem = "k".repeat(60);
    let entries = (0..10_000).map(|number| format!(".entry {stem}{number}x() {{ ret; }}\n"));
    let file = tempfile::NamedTempFile::new().unwrap();
    let ptx = format!(".version 8.0 .target sm_80\n{}", String::from_iter(entries));
    fs::write(&file, ptx).unwrap();
    let bindings = occ("bind").arg(file.path()).text();
    assert!(bindings.ends_with(&format!("fn {stem}_10000();\n}}\n")));
}

/// The macro checks each binding against its image, so compiling is also passing those checks.
#[test]
#[ignore = "it compiles occ a second time; CI runs it"]
fn bindings_of_every_sample_compile_without_warnings() {
    let project = Path::new(env!("CARGO_TARGET_TMPDIR")).join("bindings");
    fs::create_dir_all(project.join("src")).unwrap();

    let samples = [
        "ptx",
        "cubin",
        "bodies",
        "built/occ-images/kernels",
        "../gpu/kernels",
        "../../examples/kernels",
    ]
    .into_iter()
    .flat_map(|folder| fs::read_dir(data().join(folder)).unwrap());
    let is_image = |path: &PathBuf| {
        path.extension()
            .is_some_and(|it| it == "ptx" || it == "cubin" || it == "image")
    };
    let images = samples
        .map(|file| file.unwrap().path())
        .filter(is_image)
        .chain(["awkward.ptx", "tiles.ptx"].map(own_data))
        .chain([braces(&project)]);
    let mut source = "//! Bindings.\n#![deny(warnings, missing_docs)]\n".to_owned();
    for (number, image) in images.enumerate() {
        let bindings = occ("bind").arg(&image).text();
        assert!(!bindings.contains("safe fn"));
        source += &format!("/// One image.\npub mod image_{number} {{\n{bindings}}}\n");
    }

    let workspace = Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap();
    let manifest = format!(
        "[package]\nname = 'bindings'\nedition = '2024'\n\
         [dependencies]\nocc-runtime.path = {:?}\n[workspace]\n",
        workspace.join("occ-runtime")
    );
    fs::write(project.join("Cargo.toml"), manifest).unwrap();
    fs::write(project.join("src/lib.rs"), source).unwrap();
    fs::copy(workspace.join("Cargo.lock"), project.join("Cargo.lock")).unwrap();
    let (status, _, log) = Command::new(env!("CARGO"))
        .args(["check", "--offline", "--quiet", "--target-dir", "target"])
        .current_dir(&project)
        .outcome();
    assert_eq!(status, Some(0), "{log}");
}

/// A cubin with braces and a quote in a symbol, which PTX cannot spell.
fn braces(folder: &Path) -> PathBuf {
    let path = folder.join("braces.cubin");
    fs::write(&path, crate::renamed_cubin(b"{many}\"regs\\{x")).unwrap();
    path
}
