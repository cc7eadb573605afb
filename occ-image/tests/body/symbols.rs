//! What a mangled symbol says of types, with no body.

use occ_image::Image;
use occ_image::body::ElementClass::{BFloat, Float, Signed, Unsigned};
use occ_image::body::{
    Binding, CppType, Element, ElementClass, Expected, Passed, Slot, parameter_types, review,
};

const fn element(class: ElementClass, size: usize) -> Element {
    Element { class, size }
}

const fn buffer(class: ElementClass, size: usize) -> Passed {
    Passed::Buffer(Some(element(class, size)))
}

/// The findings for `add(float*, const __half*, size_t)`.
fn findings(passed: [Passed; 3]) -> Vec<String> {
    let ptx = ".version 8.0 .target sm_90 .entry _Z3addPfPK6__halfm(.param .u64 a, .param .u64 b, .param .u64 c) {}";
    let image = Image::parse(ptx.as_bytes()).unwrap();
    let slots = [0, 1, 2].map(|param| Slot {
        name: "x",
        spelled: "T",
        param,
        offset: None,
        passed: passed[param],
        mutable: true,
    });
    let binding = Binding {
        kernel: "add",
        slots: &slots,
        ..Binding::PLAIN
    };
    let findings = review(&image.entries()[0], None, &binding).findings;
    findings
        .into_iter()
        .map(|finding| finding.message)
        .collect()
}

#[test]
fn a_symbol_alone_shows_wrong_types() {
    let count = Passed::Number(element(Unsigned, 8));
    for right in [
        [buffer(Float, 4), buffer(Float, 2), count],
        [
            buffer(Unsigned, 1),
            buffer(Unsigned, 2),
            Passed::Number(element(Signed, 8)),
        ],
        [Passed::Other, Passed::Buffer(None), Passed::Other],
    ] {
        assert_eq!(findings(right), [""; 0]);
    }
    assert_eq!(
        findings([count, buffer(BFloat, 2), buffer(Float, 4)]).len(),
        3
    );
    assert_eq!(
        findings([buffer(Float, 8), buffer(Float, 2), count]),
        [
            "`add` takes a pointer to `f32` as parameter 1, but `x` is `T`; declare it as a slice of `f32`, \
          or check the order of the parameters"
        ]
    );
    const { assert!(!Expected::Computed(element(Float, 4)).fits(buffer(Float, 2))) };
}

#[test]
fn a_symbol_gives_types_only_if_it_has_them_all() {
    let pointer = |pointee: &str, constant| CppType::Pointer {
        pointee: pointee.into(),
        constant,
    };
    assert_eq!(
        parameter_types("_Z3runPK4PairIifEPPii", 3).unwrap(),
        [
            pointer("Pair<int, float>", true),
            pointer("int*", false),
            CppType::Value("int".into())
        ]
    );
    assert_eq!(parameter_types("_Z3runPf", 7), None);
    assert_eq!(parameter_types("run", 0), None);
}
