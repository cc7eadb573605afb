//! Weighs the evidence for the type of each parameter: the source first, then the symbol, and then the body.

use super::binding::Slot;
use super::element::{Element, ElementClass, Expected};
use super::facts::{Answer, Facts, Line, Usage};
use super::symbol::{CppType, cpp_element, parameter_types};
use crate::entry::Entry;
use crate::source::SourceType;

/// What the image shows of the type of each slot. Only a slot's `param` and `offset` count.
pub fn expected(entry: &Entry, facts: Option<&Facts>, slots: &[Slot<'_>]) -> Vec<Expected> {
    let types = parameter_types(&entry.name, entry.params.len()).unwrap_or_default();
    let of = |slot: &Slot<'_>| {
        let usage = usage_of(facts, slot);
        let declared = types.get(slot.param).filter(|_| slot.offset.is_none());
        (source_type(entry, facts, slot).and_then(|ty| by_source(ty, usage)))
            .or_else(|| by_symbol(declared?, usage))
            .or(usage.map(by_body))
            .unwrap_or(Expected::Anything)
    };
    slots.iter().map(of).collect()
}

fn source_type<'f>(
    entry: &Entry,
    facts: Option<&'f Facts>,
    slot: &Slot<'_>,
) -> Option<&'f SourceType> {
    let declarations = &facts?.declarations;
    let ty = &declarations.params(entry).get(slot.param)?.ty;
    slot.offset
        .map_or(Some(ty), |offset| declarations.at(ty, offset))
}

/// The number that a type of the source stands for. `char` and enumerations count as signed.
pub fn source_element(ty: &SourceType) -> Option<Element> {
    let (class, size) = match *ty {
        SourceType::Bool => (ElementClass::Unsigned, 1),
        SourceType::Char => (ElementClass::Signed, 1),
        SourceType::Enum => (ElementClass::Signed, 4),
        SourceType::Int { size, signed: true } => (ElementClass::Signed, size),
        SourceType::Int { size, .. } => (ElementClass::Unsigned, size),
        SourceType::Size => (ElementClass::Unsigned, 8),
        SourceType::Float { size } => (ElementClass::Float, size),
        SourceType::Struct(ref name) => return cpp_element(name),
        _ => return None,
    };
    Some(Element { class, size })
}

fn by_source(ty: &SourceType, usage: Option<&Usage>) -> Option<Expected> {
    let SourceType::Pointer { to, .. } = ty else {
        return Some(match (ty, source_element(ty)?) {
            (SourceType::Int { size: 8, .. } | SourceType::Size, _)
                if usage.is_none_or(may_be_address) =>
            {
                Expected::Anything
            }
            (SourceType::Int { .. } | SourceType::Size, element) => Expected::ExactNumber(element),
            (_, element) => Expected::Number(Some(element)),
        });
    };
    Some(match (to.element(), source_element(to.element())) {
        (SourceType::Unknown, _) => return None,
        (SourceType::Int { .. } | SourceType::Size, Some(element)) => {
            Expected::ExactPointer(element)
        }
        (_, Some(element)) => Expected::Declared(element),
        (other, None) => pointer_to(&other.to_string(), usage),
    })
}

fn by_symbol(ty: &CppType, usage: Option<&Usage>) -> Option<Expected> {
    match ty {
        // Windows has another `long`.
        CppType::Pointer { pointee, .. } if cfg!(windows) && pointee.ends_with("long") => {
            Some(Expected::Pointer)
        }
        CppType::Pointer { pointee, .. } => Some(
            cpp_element(pointee).map_or_else(|| pointer_to(pointee, usage), Expected::Declared),
        ),
        CppType::Value(spelled) => {
            let element = cpp_element(spelled)?;
            // `CUdeviceptr` is this one.
            Some(
                match usage.map_or(spelled == "unsigned long long", may_be_address) {
                    true => Expected::Anything,
                    false => Expected::Number(Some(element)),
                },
            )
        }
    }
}

/// An address may be passed as an integer.
fn may_be_address(usage: &Usage) -> bool {
    [usage.read, usage.written, usage.escapes] != [Answer::No; 3] && usage.pointer != Answer::No
}

/// A pointer to what is no number.
fn pointer_to(pointee: &str, usage: Option<&Usage>) -> Expected {
    match usage.and_then(|usage| usage.element) {
        // `float4` and its like are also used to copy other types, so the body decides.
        Some(element) if is_vector(pointee) => Expected::Computed(element),
        _ => Expected::Pointer,
    }
}

fn is_vector(spelled: &str) -> bool {
    let lanes = spelled.strip_suffix(['2', '3', '4']);
    lanes.is_some_and(|lane| cpp_element(lane).is_some())
}

fn by_body(usage: &Usage) -> Expected {
    match (usage.pointer, usage.element) {
        (Answer::Yes, Some(element)) if [usage.read, usage.written] == [Answer::Yes; 2] => {
            Expected::Computed(element)
        }
        (Answer::Yes, Some(element)) => Expected::Bits(element),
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
        Expected::Declared(element) | Expected::ExactPointer(element) => (
            format!("takes a pointer to `{element}` as {param}"),
            format!("a slice of `{element}`"),
        ),
        Expected::Computed(element) | Expected::Bits(element) if element.is_integer() => (
            format!("computes with integers through {param}{line}"),
            "a slice of integers".to_owned(),
        ),
        Expected::Computed(element) | Expected::Bits(element) => (
            format!("computes with `{element}` through {param}{line}"),
            format!("a slice of `{element}`"),
        ),
        Expected::Pointer | Expected::Anything => (
            format!("takes a pointer as {param}{line}"),
            "a slice".to_owned(),
        ),
        Expected::Number(Some(element)) | Expected::ExactNumber(element) => (
            format!("takes `{element}` as {param}"),
            format!("`{element}`"),
        ),
        Expected::Number(None) => (format!("uses {param} as a number"), "an integer".to_owned()),
    };
    format!(
        "`{kernel}` {evidence}, but `{name}` is `{spelled}`; declare it as {mend}, or check the order of the parameters"
    )
}
