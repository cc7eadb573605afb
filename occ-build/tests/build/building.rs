//! Compiling, and compiling again.

use occ_image::built::{Declarations, ptx_of};
use occ_image::{Format, Image};

use crate::package::{Package, SCALE, assert_has};

crate::tests![
    only_what_changed_is_compiled_again,
    files_work_as_editors_save_them,
    errors_and_warnings_name_file_and_line,
    the_default_is_ptx_for_the_oldest_architecture,
    named_architectures_get_machine_code_and_ptx,
    options_reach_nvcc,
    one_file_compiles_without_cargo,
];

fn only_what_changed_is_compiled_again() {
    let user = "#include \"name.cuh\"\nextern \"C\" __global__ void NAME() {}\n";
    let package = Package::new(&[
        ("kernels/a.cu", SCALE),
        ("kernels/deep/a.cu", user),
        ("kernels/deep/name.cuh", "#define NAME first\n"),
        ("kernels/.#a.cu", "an editor's lock"),
    ]);
    assert_eq!(package.build().compiled(), ["a.cu", "deep/a.cu"]);

    package.write("kernels/a.cu", SCALE);
    let unchanged = package.build();
    assert_eq!(unchanged.nvcc, [""; 0]);
    assert_has(
        &unchanged.said("rerun-if-changed"),
        "kernels/deep/name.cuh\n",
    );

    package.write("kernels/deep/name.cuh", "#define NAME later\n");
    assert_eq!(package.build().compiled(), ["deep/a.cu"]);
    assert_eq!(package.entries("kernels/deep/a.cu"), ["later"]);
    assert_eq!(package.entries("./kernels/deep/../a.cu"), ["scale"]);

    let with_option = package.run(package.script().arg("define:N=1")).ok();
    assert_eq!(with_option.compiled(), ["a.cu", "deep/a.cu"]);

    let mut twice = package.script();
    twice.args(["define:N=1", "compile:kernels/deep/a.cu", "define:M=2"]);
    assert_has(&package.run(&mut twice).error(), "with other options");
}

fn files_work_as_editors_save_them() {
    let source = format!("#include \"my header.cuh\"\n// déjà vu\n{SCALE}");
    let header = "#define UNUSED \\\n  1\n";
    let saved = |text: &str| format!("\u{feff}{}", text.replace('\n', "\r\n"));
    let clean = Package::new(&[
        ("kernels/a b.CU", &source),
        ("kernels/my header.cuh", header),
    ]);
    let windows = Package::new(&[
        ("kernels/a b.CU", &saved(&source)),
        ("kernels/my header.cuh", &saved(header)),
    ]);
    let [expected, built] = [&clean, &windows].map(|package| {
        package.build();
        package.find("kernels/a b.CU").unwrap()
    });
    assert_eq!(built.image, expected.image);
    assert_eq!(built.record, expected.record);
    assert_eq!(built.record.inputs[1].path, "kernels/my header.cuh");
    assert_has(
        &String::from_utf8(built.image).unwrap(),
        "\"kernels/a b.CU\"",
    );

    windows.write("kernels/a b.CU", b"\xff\xfe/\0/\0");
    assert_has(
        &windows.run(&mut windows.script()).error(),
        "saved as UTF-16",
    );
}

fn errors_and_warnings_name_file_and_line() {
    let package = Package::new(&[
        ("kernels/bad.cu", "\n__global__ void f() { missing(); }\n"),
        (
            "kernels/warns.cu",
            "\n\n__global__ void g() { int unused; }\n",
        ),
    ]);
    let failed = package.run(&mut package.script());
    assert_has(&failed.error(), "kernels/bad.cu:2: error");
    assert_has(&failed.said("warning"), "kernels/warns.cu:3: warning");

    package.write("kernels/bad.cu", SCALE);
    let mended = package.build();
    assert_eq!(mended.compiled(), ["bad.cu"]);
    assert_has(&mended.said("warning"), "kernels/warns.cu:3: warning");
}

fn the_default_is_ptx_for_the_oldest_architecture() {
    let package = Package::new(&[("kernels/a.cu", SCALE)]);
    let run = package.build();
    assert_eq!(run.said("warning"), "");
    let image = package.find("kernels/a.cu").unwrap().image;
    assert_eq!(Image::parse(&image).unwrap().format(), Format::Ptx);
    assert!(Image::parse(&image).unwrap().runs_on(7, 5));

    let unknown = package.run(package.script().env("CUDAARCHS", "20"));
    assert_has(&unknown.error(), "cannot compile for sm_20; it knows");
}

fn named_architectures_get_machine_code_and_ptx() {
    let source = "#define CAT(a, b) a##b\n#define NAME(arch) CAT(for_, arch)\n\
                  extern \"C\" __global__ void NAME(__CUDA_ARCH__)(int* x) { *x = 1; }\n";
    let package = Package::new(&[("kernels/a.cu", source)]);
    let build = |variable, list| {
        package.run(package.script().env(variable, list)).ok();
        let built = package.find("kernels/a.cu").unwrap();
        assert_eq!(Image::parse(&built.image).unwrap().format(), Format::Fatbin);
        let cubins = built.image.windows(4).filter(|it| it == b"\x7fELF").count();
        (built, cubins)
    };
    let entry = |image: &[u8], device| {
        let ptx = String::from_utf8(ptx_of(image, device)?).unwrap();
        let name = Image::parse(ptx.as_bytes()).unwrap().entries()[0]
            .name
            .clone();
        assert!(
            Declarations::from_comment(&ptx)
                .unwrap()
                .kernels
                .contains_key(&name)
        );
        Some(name)
    };

    let (built, cubins) = build("CUDAARCHS", "75-virtual;80;89-virtual;90a");
    assert_eq!(cubins, 2);
    for (device, expected) in [
        (None, Some("for_900")),
        (Some((7, 0)), None),
        (Some((7, 5)), Some("for_750")),
        (Some((8, 6)), Some("for_800")),
        // The driver may take the machine code for sm_80, or the newer PTX.
        (Some((8, 9)), None),
        (Some((9, 0)), Some("for_900")),
        (Some((12, 0)), Some("for_890")),
    ] {
        assert_eq!(entry(&built.image, device).as_deref(), expected);
    }
    // Without the comments it could be anyone's fatbin.
    let comments = built.image.windows(7).position(|it| it == b"\n// occ");
    for len in (0..200).chain(comments) {
        assert_eq!(ptx_of(&built.image[..len], None), None);
    }

    let (built, cubins) = build("CUDA_COMPUTE_CAP", "8.6");
    assert_eq!(cubins, 1);
    assert_eq!(entry(&built.image, None).unwrap(), "for_860");
}

fn options_reach_nvcc() {
    let source = "#include <inside.h>\n#include <outside.h>\n\
                  constexpr int pair[] = {PAIR};\n\
                  static_assert(pair[1] == 2 && sizeof(TEXT) == 4 && __cplusplus > 202000 && __CUDA_ARCH__ == 800);\n\
                  extern \"C\" __global__ void NAME() {}\n";
    let package = Package::new(&[
        ("kernels/a.cu", source),
        ("my include/inside.h", ""),
        ("../elsewhere/outside.h", "#define NAME first\n"),
    ]);
    let mut script = package.script();
    script.env("CUDAARCHS", "90").args([
        "architectures:80-virtual",
        "include:my include",
        &format!("include:{}", package.outside("elsewhere").display()),
        "define:PAIR=1, 2",
        "define:TEXT=\"a b\"",
        "flag:-std=c++20",
    ]);
    package.run(&mut script).ok();
    let inputs = package.find("kernels/a.cu").unwrap().record.inputs;
    let inputs: Vec<_> = inputs.iter().map(|it| &it.path).collect();
    assert_eq!(inputs, ["kernels/a.cu", "my include/inside.h"]);

    package.write("../elsewhere/outside.h", "#define NAME second\n");
    package.run(&mut script).ok();
    assert_eq!(package.entries("kernels/a.cu"), ["second"]);
}

fn one_file_compiles_without_cargo() {
    let package = Package::new(&[("a.cu", SCALE)]);
    let build = occ_build::Build::new();
    let compiled = build.compile_file(package.root.join("a.cu")).unwrap();
    let ptx = String::from_utf8(compiled.image).unwrap();
    let params = &Declarations::from_comment(&ptx).unwrap().kernels["scale"].params;
    assert_eq!(params[0].name.as_deref(), Some("x"));
    assert_has(&ptx, "\"a.cu\"");
}
