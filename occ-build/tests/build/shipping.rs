//! Images that a crate ships.

use std::fs;

use occ_image::built::{self, fingerprint};

use crate::package::{Package, SCALE, assert_has};

crate::tests![
    users_of_shipped_images_need_no_nvcc,
    a_stale_image_is_noticed,
    an_image_that_may_differ_from_a_new_one_is_used_with_a_warning,
];

const SOURCE: &str = "#include <cuda_fp16.h>\n#include \"twice.cuh\"\n\
                      extern \"C\" __global__ void scale(half* x) { *x = __float2half(twice(threadIdx.x)); }\n";
const HEADER: &str = "__device__ inline float twice(float x) {\n  return 2 * x;\n}\n";

fn shipped(architectures: &str) -> Package {
    let package = Package::new(&[("kernels/a.cu", SOURCE), ("kernels/twice.cuh", HEADER)]);
    let mut script = package.script();
    script.env("CUDAARCHS", architectures);
    package.run(script.env("OCC_SHIP", "another")).ok();
    assert!(!package.root.join(built::FOLDER).exists());
    package.run(script.env("OCC_SHIP", "mine")).ok();
    package.clean();
    package
}

fn users_of_shipped_images_need_no_nvcc() {
    let package = shipped("80");
    let mut script = package.script();
    script.env("NVCC", package.outside("absent"));
    assert_eq!(package.run(&mut script).ok().said("warning"), "");
    assert_eq!(package.entries("kernels/a.cu"), ["scale"]);

    let built = built::find(&package.root, None, "kernels/a.cu").unwrap();
    assert_eq!(built.base, "CARGO_MANIFEST_DIR");
    let text = String::from_utf8_lossy(&built.image).into_owned() + &built.record.to_string();
    assert_has(&text, "\"kernels/twice.cuh\"");
    assert_has(&text, "\"cuda_fp16.hpp\"");
    let folder = package.outside("");
    let folder = folder.file_name().unwrap().to_str().unwrap();
    assert!(!text.contains(folder) && !text.contains("/include/"));

    let other = package.run(script.env("CUDAARCHS", "90")).ok();
    assert_has(&other.said("warning"), "no nvcc to compile for 90");
    let with_nvcc = package.run(package.script().env("CUDAARCHS", "90")).ok();
    assert_eq!(with_nvcc.compiled(), ["a.cu"]);
}

fn a_stale_image_is_noticed() {
    let package = shipped("");
    // A checkout on Windows changes no more than the line ends.
    let [image, record] = built::Built::paths("kernels/a.cu");
    for path in ["kernels/a.cu", "kernels/twice.cuh", &image, &record] {
        let text = fs::read_to_string(package.root.join(path)).unwrap();
        package.write(path, text.replace('\n', "\r\n"));
    }
    assert_eq!(package.build().nvcc, [""; 0]);

    let mut script = package.script();
    script.env("NVCC", package.outside("absent"));
    let other_options = package.run(script.arg("define:N=1")).error();
    assert_has(
        &other_options,
        "the options in the build script have changed",
    );

    package.write("kernels/twice.cuh", HEADER.replace('2', "3"));
    let stale = ": kernels/twice.cuh has changed";
    assert_has(&package.run(&mut script).error(), stale);
    assert_has(
        &package.find("kernels/a.cu").unwrap_err().to_string(),
        stale,
    );

    let with_nvcc = package.build();
    assert_eq!(with_nvcc.compiled(), ["a.cu"]);
    assert_has(&with_nvcc.said("warning"), "build with OCC_SHIP=mine");
    assert_eq!(package.find("kernels/a.cu").unwrap().base, "OUT_DIR");
}

fn an_image_that_may_differ_from_a_new_one_is_used_with_a_warning() {
    let source = format!("#include \"../../above.cuh\"\n#include <made.h>\n{SCALE}");
    let package = Package::new(&[("kernels/a.cu", &source), ("../above.cuh", "")]);
    package.write("target/out dir/made.h", "");
    let mut script = package.script();
    let include = format!("include:{}", package.out_dir.display());
    script.args([&include, "flag:--fmad=false"]);
    package.run(script.env("OCC_SHIP", "mine")).ok();
    package.clean();
    script.env_remove("OCC_SHIP").env("NVCC", "/absent");
    let mut warning_with = |flags| {
        let run = package.run(script.env("NVCC_PREPEND_FLAGS", flags));
        run.ok().said("warning")
    };
    assert_eq!(warning_with("-ccbin g++"), "");
    assert_has(&warning_with("-DN=1"), "whatever NVCC_PREPEND_FLAGS says");

    fs::remove_file(package.outside("above.cuh")).unwrap();
    assert_has(&warning_with(""), "../above.cuh, which is gone");
    package.write("Cargo.toml.orig", "");
    assert_eq!(warning_with(""), "");

    // As the first release recorded these options.
    let mut built = built::find(&package.root, None, "kernels/a.cu").unwrap();
    built.record.options = fingerprint(b"\n\n\n--fmad=false");
    package.write(&built.record_path, built.record.to_string());
    assert_has(&warning_with(""), "left options such as `--fmad`");
}
