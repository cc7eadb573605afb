//! Findings from what a source declares. The kernels are in `tests/data/built/kernels/declared.cu`.

use occ_image::body::{
    Binding, Facts, Module, Passed, Slot, SourceStruct, first_reordered, review,
};
use occ_image::built::{self, Declarations};
use occ_image::{Image, holes};

use crate::root;

/// It also fails if the sample is stale.
fn ptx(source: &str) -> String {
    let built = built::find(&root().join("tests/data/built"), None, source).unwrap();
    String::from_utf8(built::ptx_of(&built.image, None).unwrap()).unwrap()
}

/// Each of `params` is like `x: &f32` for a buffer, or `n: i32`.
fn findings(ptx: &str, kernel: &str, params: &str) -> Vec<String> {
    let slots = params.split(", ").enumerate().map(|(param, text)| {
        let (name, spelled) = text.split_once(": ").unwrap();
        let passed = match spelled.strip_prefix('&') {
            Some(element) => Passed::Buffer(holes::element(element)),
            None => holes::element(spelled).map_or(Passed::Other, Passed::Number),
        };
        Slot {
            name,
            spelled,
            param,
            offset: None,
            passed,
            mutable: true,
        }
    });
    let binding = Binding {
        kernel,
        slots: &slots.collect::<Vec<_>>(),
        ..Binding::PLAIN
    };
    let image = Image::parse(ptx.as_bytes()).unwrap();
    let facts = Facts::read(&Module::parse(ptx.as_bytes()).unwrap(), kernel);
    let findings = review(image.find(kernel).unwrap(), facts.as_ref(), &binding).findings;
    findings
        .iter()
        .map(|it| format!("{} {}", it.kind.name(), it.slot.unwrap()))
        .collect()
}

#[test]
fn signs_and_the_order_of_names_count() {
    let clean = ptx("kernels/declared.cu");
    for ptx in [format!("\u{feff}{}", clean.replace('\n', "\r\n")), clean] {
        for (kernel, params, expected) in [
            ("subtract", "out: &f32, x: &f32, y: &f32, n: i32", &[][..]),
            (
                "subtract",
                "out: &f32, y: &f32, x: &f32, len: i32",
                &["names 1"],
            ),
            ("subtract", "z: &f32, y: &f32, other: &f32, n: i32", &[]),
            (
                "subtract",
                "out: &f32, x: &f32, y: &f32, n: u32",
                &["types 3"],
            ),
            ("count", "bins: &u32, keys: &i32, num_keys: u32", &[]),
            (
                "count",
                "bins: &i32, keys: &u32, num_keys: u32",
                &["types 0", "types 1"],
            ),
            ("count", "bins: &u8, keys: &i8, n: u32", &[]),
            ("from_bits", "out: &f32, bits: &i32", &[]),
            ("from_bits", "out: &f32, bits: &f32", &["types 1"]),
            ("weigh", "out: &f32, matrix: Matrix, mode: u32", &[]),
            ("weigh", "out: &f32, matrix: Matrix, mode: i32", &[]),
            ("areas", "out: &i32, shapes: &u32", &[]),
            ("clear", "image: &u8, width: i32, height: i32", &[]),
            ("clear", "image: &i8, Height: i32, Width: i32", &["names 1"]),
        ] {
            assert_eq!(
                findings(&ptx, kernel, params),
                expected,
                "{kernel}({params})"
            );
        }
    }
}

#[test]
fn only_names_that_trade_places_are_reordered() {
    for (source, given, expected) in [
        ("a b c", "a b c", None),
        ("a b c", "a c b", Some(1)),
        ("a b c", "b c a", Some(0)),
        ("a b c", "b c d", None),
        ("a b c", "b b a", None),
        ("numRows numCols", "num_cols num_rows", Some(0)),
        ("n N", "N n", None),
        ("a b", "b a c", None),
        (" a", "a ", None),
    ] {
        let [source, given] = [source, given].map(|names| Vec::from_iter(names.split(' ')));
        assert_eq!(first_reordered(&source, &given), expected, "{given:?}");
    }
}

#[test]
fn structs_are_found_in_values_and_behind_pointers() {
    let ptx = ptx("kernels/declared.cu");
    let (image, declared) = (
        Image::parse(ptx.as_bytes()).unwrap(),
        Declarations::from_comment(&ptx).unwrap(),
    );
    let listed = |kernel| {
        let structs = SourceStruct::all(image.find(kernel).unwrap(), &declared).into_iter();
        Vec::from_iter(
            structs.map(|it| format!("{} {:?} {}", it.param, it.path, it.fields.join(" "))),
        )
    };
    assert_eq!(
        listed("weigh"),
        ["1 [] data shape", "1 [\"shape\"] rows cols"]
    );
    assert_eq!(listed("areas"), ["1 [] rows cols"]);
}

#[test]
fn a_comment_reads_back_and_a_damaged_one_is_ignored() {
    let declared = Declarations::from_comment(&ptx("kernels/layouts.cu")).unwrap();
    let comment = declared.to_comment("90");
    assert!(declared.structs.len() > 10);
    assert_eq!(Declarations::from_comment(&comment), Some(declared));
    for damaged in [
        &comment[..comment.len() - 5],
        &comment.replace("\tf32", "\tf33"),
        &comment[10..],
    ] {
        assert_eq!(Declarations::from_comment(damaged), None);
    }
}
