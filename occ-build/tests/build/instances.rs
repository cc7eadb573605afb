//! `Build::instantiate`.

use occ_image::built::Declarations;
use occ_image::{Entry, Image};

use crate::package::{Package, SCALE, assert_has};

crate::tests![
    instances_go_into_each_file_that_declares_their_template,
    a_wrong_instance_is_named_and_an_unknown_template_is_warned_of,
];

const FILL: &str = "namespace tools {\ntemplate <typename T, int N>\n\
                    __global__ void __launch_bounds__(64) fill(T* x) { static_assert(N > 0); x[0] = N; }\n}\n";

fn instances_go_into_each_file_that_declares_their_template() {
    let hidden =
        "\u{feff}#include \"fill.cuh\"\nnamespace { template <int N> __global__ void own() {} }\n";
    let other = format!("// tools::fill(x)\ntemplate <int N> void fill(int);\n{SCALE}");
    let package = Package::new(&[
        ("kernels/a b.cu", hidden),
        ("kernels/fill.cuh", FILL),
        ("kernels/other.cu", &other),
    ]);
    let build = |sizes: &str| {
        let fill = format!("instantiate:tools::fill<{{float, int}}, {sizes}>");
        let run = package
            .run(package.script().args([&fill, "instantiate:own<7>"]))
            .ok();
        assert_eq!(run.said("warning"), "");
        (package.find("kernels/a b.cu").unwrap(), run.nvcc.len())
    };
    let names = |image: &[u8]| {
        let image = Image::parse(image).unwrap();
        let mut names = Vec::from_iter(image.entries().iter().map(Entry::display_name));
        names.retain(|name| name.contains("fill"));
        names.sort_unstable();
        assert!(image.find("own<7>").is_ok());
        names
    };

    let (built, _) = build("1");
    assert_eq!(
        names(&built.image),
        ["tools::fill<float, 1>", "tools::fill<int, 1>"]
    );
    assert_eq!(package.entries("kernels/other.cu"), ["scale"]);
    let inputs = Vec::from_iter(built.record.inputs.iter().map(|it| &it.path));
    assert_eq!(inputs, ["kernels/a b.cu", "kernels/fill.cuh"]);
    let declared = Declarations::from_comment(str::from_utf8(&built.image).unwrap());
    assert_eq!(declared.unwrap().kernels.len(), 3);

    assert_eq!(build("1").1, 0);
    assert_eq!(names(&build("{1, 2}").0.image).len(), 4);
    assert_eq!(build("1").0.record, built.record);
}

fn a_wrong_instance_is_named_and_an_unknown_template_is_warned_of() {
    let package = Package::new(&[("kernels/a.cu", FILL)]);
    let run = |pattern: &str| package.run(package.script().arg(format!("instantiate:{pattern}")));
    assert_has(&run("tools::fill<int, {1, 0}>").error(), "T=int, N=0");
    assert_has(&run("tools::fill<{1, 2}>").error(), "tools::fill<2>");
    assert_has(&run("fill<{").error(), "cannot instantiate `fill<{`");
    assert_has(
        &run("fil<int, 1>").ok().said("warning"),
        "no kernel template `fil`",
    );
}
