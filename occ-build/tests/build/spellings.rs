//! Flags, variables and paths that nvcc takes in a way of its own. Each works, or gets one clear message.

use std::os::unix::fs::symlink;

use occ_image::{Image, fatbin};

use crate::package::{Package, SCALE, assert_has, write_program};

crate::tests![
    the_host_compiler_is_named_on_the_command_line,
    a_host_compiler_that_is_too_new_gets_its_mend,
    phony_rules_are_no_dependencies,
    code_for_linking_runs_if_it_needs_no_other_file,
    an_architecture_in_a_variable_is_refused_once,
    commas_and_dollars_work_in_folders,
    names_that_nvcc_would_misread_are_refused,
    links_back_to_a_folder_are_skipped,
];

const TWO: [(&str, &str); 2] = [("kernels/a.cu", SCALE), ("kernels/b.cu", SCALE)];

/// Before CUDA 12.5 or so, nvcc reads no variable for it.
fn the_host_compiler_is_named_on_the_command_line() {
    let package = Package::new(&[("kernels/a.cu", "extern \"C\" __global__ void NAME() {}")]);
    let host = package.outside("host/g++");
    write_program(&host, "exec g++ -DNAME=chosen \"$@\"");
    let mut script = package.script();
    let run = package.run(script.env("CUDAHOSTCXX", &host)).ok();
    assert_has(&run.nvcc.concat(), &format!("-ccbin {}", host.display()));
    assert_eq!(package.entries("kernels/a.cu"), ["chosen"]);

    let run = package.run(script.env("NVCC_PREPEND_FLAGS", "-ccbin=g++"));
    assert_eq!(run.ok().said("warning"), "");
    assert_eq!(package.entries("kernels/a.cu"), ["NAME"]);
}

fn a_host_compiler_that_is_too_new_gets_its_mend() {
    let package = Package::new(&TWO);
    let host = package.outside("host/g++");
    write_program(&host, "exec g++ -U__GNUC__ -D__GNUC__=99 \"$@\"");
    for (host, said) in [
        (host, "unsupported GNU version"),
        (package.outside("absent"), "No such file"),
    ] {
        let error = package
            .run(package.script().env("NVCC_CCBIN", host))
            .error();
        assert_eq!(error.matches(said).count(), 1, "{error}");
        assert_has(&error, "set NVCC_CCBIN");
    }
}

fn phony_rules_are_no_dependencies() {
    let package = Package::new(&[("kernels/a.cu", SCALE)]);
    let mut script = package.script();
    let run = package.run(script.arg("flag:-MP")).ok();
    for path in run.said("rerun-if-changed").lines() {
        assert!(package.root.join(path).exists(), "{path}");
    }
    assert_eq!(package.run(&mut script).ok().nvcc, [""; 0]);
}

fn code_for_linking_runs_if_it_needs_no_other_file() {
    let package = Package::new(&[("kernels/a.cu", SCALE)]);
    let mut script = package.script();
    script.args(["flag:-rdc", "flag:true"]);
    let warning = package.run(script.env("CUDAARCHS", "90")).ok();
    let warning = warning.said("warning");
    assert_has(&warning, "kernels/a.cu is not linked, in spite of `-rdc`");
    assert_eq!(warning.lines().count(), 1, "{warning}");
    let image = package.find("kernels/a.cu").unwrap().image;
    let cubin = fatbin::machine_code(&image, Some((9, 0))).unwrap();
    assert!(!Image::parse(&cubin).unwrap().needs_linking());
    assert!(fatbin::Source::of(&image, Some((9, 0))).is_ok());

    package.write(
        "kernels/a.cu",
        "extern __device__ void other();\n__global__ void f() { other(); }\n",
    );
    for architectures in ["", "90"] {
        let error = package.run(script.env("CUDAARCHS", architectures)).error();
        assert_has(&error, "put shared device code in a header");
    }
}

fn an_architecture_in_a_variable_is_refused_once() {
    let package = Package::new(&TWO);
    let mut script = package.script();
    script.env("NVCC_APPEND_FLAGS", "-arch=sm_90");
    assert_eq!(
        package.run(&mut script).error(),
        "occ-build cannot pass `-arch=sm_90` from NVCC_APPEND_FLAGS to nvcc: \
         name architectures with `Build::architectures` or CUDAARCHS\n"
    );
    package.run(script.env("CUDAARCHS", "90")).ok();
}

fn commas_and_dollars_work_in_folders() {
    let source = "#include <h.cuh>\ntemplate <int N> __global__ void fill() {}\n";
    let files = [("kernels/c,d/a.cu", source), ("e,f $HOME/h.cuh", "")];
    let package = Package::named("a,b $HOME", &files);
    let mut script = package.script();
    script.args(["include:e,f $HOME", "instantiate:fill<1>"]);
    package.run(script.env("CUDAARCHS", "80")).ok();
    assert_eq!(package.entries("kernels/c,d/a.cu"), ["_Z4fillILi1EEvv"]);
    assert_eq!(package.run(&mut script).ok().nvcc, [""; 0]);
}

fn names_that_nvcc_would_misread_are_refused() {
    for (root, source, why) in [
        ("plain", "kernels/a,b.cu", "a comma"),
        ("plain", "kernels/a$b/c.cu", "`$`"),
        ("a`b`", "kernels/a.cu", "backquote"),
        ("a$(b)", "kernels/a.cu", "`$`"),
    ] {
        let package = Package::named(root, &[(source, SCALE)]);
        let run = package.run(&mut package.script());
        assert_has(&run.error(), why);
        assert_eq!(run.compiled(), [""; 0]);
    }
}

fn links_back_to_a_folder_are_skipped() {
    let package = Package::new(&[("kernels/deep/a.cu", SCALE)]);
    for (link, target) in [("here", "."), ("again", "."), ("deep/up", "..")] {
        symlink(target, package.root.join("kernels").join(link)).unwrap();
    }
    let run = package.build();
    assert_eq!(run.compiled(), ["deep/a.cu"]);
    assert_eq!(run.said("warning"), "");

    symlink("..", package.root.join("kernels/root")).unwrap();
    assert_has(&package.build().said("warning"), "`kernels/root` links to");
}
