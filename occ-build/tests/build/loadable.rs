//! An image loads, and runs what nvcc's own build would run, or the build says why not.

use std::sync::Arc;

use occ_image::body::Module;
use occ_image::fatbin::{Source, members};
use occ_image::{Format, Image, Loadable, Parts};

use crate::package::{Package, SCALE, assert_has};

crate::tests![
    the_options_of_ptxas_travel_with_the_ptx,
    older_machine_code_leaves_a_newer_gpu_its_parts,
    code_for_newer_gpus_names_the_architecture,
    an_image_that_some_can_use_only_warns,
    a_variable_of_a_header_is_warned_of_in_two_files,
];

const HOPPER: Option<(u32, u32)> = Some((9, 0));
const ASSEMBLY: &str =
    "extern \"C\" __global__ void wait() {\n  asm volatile(\"cp.async.wait_all;\");\n}\n";

/// Enough kernels for its PTX to be loaded in parts.
fn large() -> String {
    let kernel = |number| {
        let asm = "asm volatile(\"add.u32 %0, %0, 1;\" : \"+r\"(n));".repeat(100);
        format!("extern \"C\" __global__ void k{number}(int* x) {{ int n = *x; {asm} *x = n; }}\n")
    };
    (0..120).map(kernel).collect()
}

fn the_options_of_ptxas_travel_with_the_ptx() {
    let package = Package::new(&[("kernels/a.cu", SCALE), ("options", "-O1\n")]);
    for (flag, appended, architectures, expected) in [
        ("--fmad=false", "", "", "--fmad false"),
        ("-maxrregcount=32", "", "80", "-maxrregcount=32"),
        ("-O3", "-Xptxas -v,-dlcm=cg", "75-virtual;80", "-dlcm=cg"),
        ("-Xptxas=-optf,options", "", "", "-O1"),
        ("-G", "", "", "-g --dont-merge-basicblocks --return-at-end"),
    ] {
        let mut script = package.script();
        script.arg(format!("flag:{flag}"));
        script.envs([
            ("NVCC_APPEND_FLAGS", appended),
            ("CUDAARCHS", architectures),
        ]);
        package.run(&mut script).ok();
        let image = package.find("kernels/a.cu").unwrap().image;
        for member in members(&image).unwrap().iter().filter(|it| it.is_ptx()) {
            assert_eq!(member.options(), Some(expected));
        }
        let source = Source::of(&image, HOPPER).unwrap();
        assert!(source.is_built && source.is_compiled_at_load, "{flag}");
        let copy = Loadable::new(&source.ptx).unwrap();
        let copy = copy.compiled_with(&source.options);
        let copied = members(copy.as_bytes()).unwrap()[0].options();
        assert_eq!(copied, Some(expected));
    }

    let only_reports = "flag:-Xptxas=-v,-warn-spills,-Werror";
    package.run(package.script().arg(only_reports)).ok();
    let image = package.find("kernels/a.cu").unwrap().image;
    assert_eq!(Image::parse(&image).unwrap().format(), Format::Ptx);
}

fn older_machine_code_leaves_a_newer_gpu_its_parts() {
    let package = Package::new(&[("kernels/a.cu", &large())]);
    package.run(package.script().env("CUDAARCHS", "80")).ok();
    let image = package.find("kernels/a.cu").unwrap().image;
    assert!(
        !Source::of(&image, Some((8, 6)))
            .unwrap()
            .is_compiled_at_load
    );

    let source = Source::of(&image, HOPPER).unwrap();
    assert!(source.is_compiled_at_load);
    let mut parts = Parts::new(Arc::new(Module::parse(&source.ptx).unwrap())).unwrap();
    let part = parts.part_of("k7").unwrap();
    let part = Image::parse(parts.image(part).as_bytes()).unwrap();
    assert_eq!(Vec::from_iter(part.symbols()), ["k7"]);
}

fn code_for_newer_gpus_names_the_architecture() {
    let intrinsic = "__global__ void sum(int* x) {\n  *x = __reduce_add_sync(~0u, *x);\n}\n";
    let hopper = ASSEMBLY.replace("cp.async.wait_all", "wgmma.fence.sync.aligned");
    for (source, asked, needed) in [
        (ASSEMBLY, "", "80"),
        (ASSEMBLY, "75", "80"),
        (intrinsic, "", "80"),
        (&hopper, "90-virtual", "90a"),
    ] {
        let package = Package::new(&[("kernels/a.cu", source)]);
        let mut script = package.script();
        let error = package.run(script.env("CUDAARCHS", asked)).error();
        assert_has(&error, "\nkernels/a.cu:2: error");
        assert_has(&error, &format!("set CUDAARCHS={needed},"));
        package.run(script.env("CUDAARCHS", needed)).ok();
    }

    for mistake in ["missing();", "asm(\"missing;\");"] {
        let source = format!("__global__ void f() {{ {mistake} }}");
        let package = Package::new(&[("kernels/a.cu", &source)]);
        let error = package.run(&mut package.script()).error();
        assert!(!error.contains("CUDAARCHS"), "{error}");
    }
}

fn an_image_that_some_can_use_only_warns() {
    for (source, architectures) in [
        (ASSEMBLY.to_owned(), "75-virtual;90"),
        (large() + ASSEMBLY, ""),
    ] {
        let package = Package::new(&[("kernels/a.cu", &source)]);
        let run = package.run(package.script().env("CUDAARCHS", architectures));
        let warning = run.ok().said("warning");
        assert_has(&warning, "will fail at the first call");
        assert_has(&warning, "set CUDAARCHS=80,");
    }
}

fn a_variable_of_a_header_is_warned_of_in_two_files() {
    let header = "__constant__ float table[4];\n\
                  namespace { __device__ const float* start = nullptr; }\n\
                  __constant__ const float fixed[2] = {1, 2};\n\
                  __constant__ float unused[4];\n\
                  __shared__ float tile[4];\n";
    let source = "#include \"../h.cuh\"\n__constant__ float own[4];\n\
                  __global__ void f(float* x, int i) { tile[i] = *x; *x = table[i] + fixed[i] + own[i] + start[i] + tile[1]; }\n";
    let package = Package::new(&[
        ("h.cuh", header),
        ("kernels/a.cu", source),
        (
            "kernels/idle.cu",
            &format!("#include \"../h.cuh\"\n{SCALE}"),
        ),
        ("more/b.cu", source),
    ]);
    assert_eq!(package.build().said("warning"), "");
    // The second run compiles nothing.
    for _ in 0..2 {
        let run = package.run(package.script().arg("compile:more")).ok();
        let warning = run.said("warning");
        let starts = warning.lines().map(|it| it.split(", so").next().unwrap());
        assert_eq!(
            Vec::from_iter(starts),
            [
                "kernels/a.cu and more/b.cu each have their own `start` (h.cuh:2)",
                "kernels/a.cu and more/b.cu each have their own `table` (h.cuh:1)",
            ]
        );
    }
}
