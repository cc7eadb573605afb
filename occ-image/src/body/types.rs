//! Weighs the evidence for the type of each parameter: its C++ type first, and then the body.

use super::binding::Slot;
use super::element::Expected;
use super::facts::{Answer, Facts, Line, Usage};
use super::symbol::{CppType, cpp_element, parameter_types};
use crate::entry::Entry;

/// What the image shows of the type of each slot. Only a slot's `param` and `offset` count.
pub fn expected(entry: &Entry, facts: Option<&Facts>, slots: &[Slot<'_>]) -> Vec<Expected> {
    let types = parameter_types(&entry.name, entry.params.len()).unwrap_or_default();
    let of = |slot: &Slot<'_>| {
        let usage = usage_of(facts, slot);
        let declared = types.get(slot.param).filter(|_| slot.offset.is_none());
        let by_symbol = declared.and_then(|ty| by_symbol(ty, usage));
        by_symbol
            .or(usage.map(by_body))
            .unwrap_or(Expected::Anything)
    };
    slots.iter().map(of).collect()
}

fn by_symbol(ty: &CppType, usage: Option<&Usage>) -> Option<Expected> {
    match ty {
        // Windows has another `long`.
        CppType::Pointer { pointee, .. } if cfg!(windows) && pointee.ends_with("long") => {
            Some(Expected::Pointer)
        }
        CppType::Pointer { pointee, .. } => Some(match (cpp_element(pointee), usage) {
            (Some(element), _) => Expected::Declared(element),
            // `float4` and its like are also used to copy other types, so the body decides.
            (
                None,
                Some(Usage {
                    element: Some(element),
                    ..
                }),
            ) if is_vector(pointee) => Expected::Computed(*element),
            _ => Expected::Pointer,
        }),
        CppType::Value(spelled) => {
            let element = cpp_element(spelled)?;
            // An address may be passed as an integer, and `CUdeviceptr` is this one.
            let may_be_address = usage.map_or(spelled == "unsigned long long", |usage| {
                [usage.read, usage.written, usage.escapes] != [Answer::No; 3]
                    && usage.pointer != Answer::No
            });
            Some(match may_be_address {
                true => Expected::Anything,
                false => Expected::Number(Some(element)),
            })
        }
    }
}

fn is_vector(spelled: &str) -> bool {
    let lanes = spelled.strip_suffix(['2', '3', '4']);
    lanes.is_some_and(|lane| cpp_element(lane).is_some())
}

fn by_body(usage: &Usage) -> Expected {
    match (usage.pointer, usage.element) {
        (Answer::Yes, Some(element)) => Expected::Computed(element),
        (Answer::Yes, None) => Expected::Pointer,
        (Answer::No, _) => Expected::Number(None),
        (Answer::Unknown, _) => Expected::Anything,
    }
}

pub(super) fn usage_of<'f>(facts: Option<&'f Facts>, slot: &Slot<'_>) -> Option<&'f Usage> {
    let param = facts?.params.get(slot.param)?;
    match slot.offset {
        Some(offset) if offset > 0 || !param.fields.is_empty() => param.at(offset),
        _ => Some(&param.usage).filter(|_| param.fields.len() <= 1),
    }
}

/// The text of a `types` finding. It does not depend on `slot.passed`, so that a macro can write it
/// before rustc has decided whether the slot fits.
pub fn type_message(
    kernel: &str,
    slot: &Slot<'_>,
    expected: Expected,
    facts: Option<&Facts>,
) -> String {
    let line = Line::cited(usage_of(facts, slot).and_then(|usage| usage.access_line.as_ref()));
    let Slot { name, spelled, .. } = slot;
    let param = format!("parameter {}", slot.param + 1);
    let (evidence, mend) = match expected {
        Expected::Declared(element) => (
            format!("takes a pointer to `{element}` as {param}"),
            format!("a slice of `{element}`"),
        ),
        Expected::Computed(element) if element.is_integer() => (
            format!("computes with integers through {param}{line}"),
            "a slice of integers".to_owned(),
        ),
        Expected::Computed(element) => (
            format!("computes with `{element}` through {param}{line}"),
            format!("a slice of `{element}`"),
        ),
        Expected::Pointer | Expected::Anything => (
            format!("takes a pointer as {param}{line}"),
            "a slice".to_owned(),
        ),
        Expected::Number(Some(element)) => (
            format!("takes `{element}` as {param}"),
            format!("`{element}`"),
        ),
        Expected::Number(None) => (format!("uses {param} as a number"), "an integer".to_owned()),
    };
    format!(
        "`{kernel}` {evidence}, but `{name}` is `{spelled}`; declare it as {mend}, or check the order of the parameters"
    )
}
