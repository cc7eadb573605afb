//! Whatever an image depends on makes cargo run the script again, and the script compile again.

use std::fs;
use std::os::unix::fs::symlink;

use crate::package::{Package, assert_has, write_program};

crate::tests![
    another_nvcc_compiles_again,
    options_files_count_as_inputs,
    a_header_above_the_root_is_missed_when_deleted,
    a_header_above_a_linked_folder_is_followed,
    a_new_header_takes_the_place_of_another,
    a_generated_header_counts_by_its_contents,
];

const NAMED: &str = "extern \"C\" __global__ void NAME() {}\n";

fn including(header: &str) -> String {
    format!("#include \"{header}\"\n{NAMED}")
}

fn another_nvcc_compiles_again() {
    let package = Package::new(&[("kernels/a.cu", NAMED)]);
    let real = package.outside("bin/nvcc");
    for name in ["first", "other"] {
        let program = format!("exec {real:?} \"$@\" -DNAME={name}");
        write_program(&package.outside(&format!("{name}/bin/nvcc")), &program);
        fs::create_dir(package.outside(&format!("{name}/nvvm"))).unwrap();
    }
    let build_with = |toolkit: &str| {
        let bin = package.outside(toolkit).join("bin");
        let path = format!("{}:{}", bin.display(), std::env::var("PATH").unwrap());
        let run = package.run(package.script().env_remove("NVCC").env("PATH", path));
        (run.ok(), package.entries("kernels/a.cu").concat())
    };
    for name in ["first", "other"] {
        let (run, entry) = build_with(name);
        assert_has(&run.said("rerun-if-env-changed"), "\nPATH\n");
        assert_eq!(entry, name);
    }

    let link = package.outside("cuda");
    for name in ["other", "first"] {
        _ = fs::remove_file(&link);
        symlink(name, &link).unwrap();
        let (run, entry) = build_with("cuda");
        assert_has(&run.said("rerun-if-changed"), "/cuda\n");
        assert_eq!(entry, name);
    }
    // A named nvcc does not depend on the `PATH`, which an editor and a terminal seldom agree on.
    let watched = package.build().said("rerun-if-env-changed");
    assert!(!watched.contains("\nPATH\n"));
}

fn options_files_count_as_inputs() {
    let package = Package::new(&[("kernels/a.cu", NAMED), ("outer", "-optf=../inner\r\n")]);
    let (mut by_script, mut by_variable) = (package.script(), package.script());
    by_script.args(["flag:--options-file", "flag:outer"]);
    let inner = package.outside("inner");
    by_variable.env("NVCC_APPEND_FLAGS", format!("-optf {}", inner.display()));
    for mut script in [by_script, by_variable] {
        for name in ["first", "second"] {
            fs::write(&inner, format!("-DNAME={name}\n")).unwrap();
            let run = package.run(&mut script).ok();
            assert_has(&run.said("rerun-if-changed"), "/inner\n");
            assert_eq!(package.entries("kernels/a.cu"), [name]);
        }
        assert_eq!(package.run(&mut script).ok().nvcc, [""; 0]);
    }
}

fn a_header_above_the_root_is_missed_when_deleted() {
    let source = including("../../above.cuh");
    let package = Package::new(&[("kernels/a.cu", &source), ("../above.cuh", "")]);
    package.build();
    fs::remove_file(package.outside("above.cuh")).unwrap();
    assert_has(&package.run(&mut package.script()).error(), "above.cuh");
}

fn a_header_above_a_linked_folder_is_followed() {
    let package = Package::new(&[
        ("../cuda/src/a.cu", &including("../h.cuh")),
        ("h.cuh", "#error another file"),
    ]);
    symlink("../cuda/src", package.root.join("kernels")).unwrap();
    for name in ["first", "later"] {
        package.write("../cuda/h.cuh", format!("#define NAME {name}\n"));
        package.build();
        assert_eq!(package.entries("kernels/a.cu"), [name]);
    }
    let inputs = package.find("kernels/a.cu").unwrap().record.inputs;
    assert_eq!(inputs[0].path, "../cuda/h.cuh");
    fs::remove_file(package.root.join("h.cuh")).unwrap();
    package.clean();
    package.build();
}

fn a_new_header_takes_the_place_of_another() {
    let package = Package::new(&[
        ("kernels/a.cu", &including("lib/name.h")),
        ("near/lib/other.h", ""),
    ]);
    let mut script = package.script();
    script.args(["include:near", "include:far", "include:.", "include:absent"]);
    for folder in ["far", "near", "kernels"] {
        package.write(
            &format!("{folder}/lib/name.h"),
            format!("#define NAME {folder}\n"),
        );
        let watched = package.run(&mut script).ok().said("rerun-if-changed");
        assert_eq!(package.entries("kernels/a.cu"), [folder]);
        let folders = watched.lines().filter(|it| it.starts_with('.'));
        let folders = Vec::from_iter(folders.filter(|it| !it.ends_with(".h")));
        assert_eq!(folders, ["./near", "./far"]);
    }
}

fn a_generated_header_counts_by_its_contents() {
    let package = Package::new(&[("kernels/a.cu", &including("made.h"))]);
    let mut script = package.script();
    script.arg(format!("include:{}", package.out_dir.display()));
    for (name, compiled) in [("first", 1), ("first", 0), ("later", 1)] {
        package.write("target/out dir/made.h", format!("#define NAME {name}\n"));
        let run = package.run(&mut script).ok();
        assert_eq!(run.compiled().len(), compiled);
        assert_eq!(package.entries("kernels/a.cu"), [name]);
        assert!(!run.said("rerun-if-changed").contains("out dir"));
    }
}
