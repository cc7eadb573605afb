//! The Rust types for what a `.cu` file declares.

use std::rc::Rc;

use occ_image::Entry;
use occ_image::body::{Facts, source_element};
use occ_image::built::{self, Declarations, MAX_NESTING};

use super::definitions::{Fields, Type};
use super::types::{ADDRESS_BYTES, Choice, written};

/// Replaces what was guessed about each parameter whose type the source gives, and Rust can spell.
pub fn refine(choices: &mut [Choice], entry: &Entry, facts: &Facts) {
    let declarations = &*facts.declarations;
    let declared = declarations.params(entry).iter().zip(&facts.params);
    for (choice, (param, facts)) in choices.iter_mut().zip(declared) {
        let exact = |ty, place| {
            let number = source_element(ty).map(|element| element.size);
            let size = number.or(declarations.size_and_align(ty).map(|(size, _)| size))?;
            Some(Choice::exact(rust_type(declarations, ty, place)?, size))
        };
        let refined = match &param.ty {
            built::SourceType::Pointer { to, is_const } => {
                let doubt = match **to {
                    built::SourceType::Unknown => "the element type".to_owned(),
                    _ => format!("the element type; it points to `{to}`"),
                };
                let element = match to.element() {
                    built::SourceType::Pointer { .. } => Some(
                        Choice::unsigned(ADDRESS_BYTES)
                            .doubt(format!("each element is a device address: `{to}`")),
                    ),
                    built::SourceType::Unknown if choice.written.is_some() => Some(choice.clone()),
                    element => exact(element, Place::Memory),
                };
                let element = element.unwrap_or_else(|| Choice::unsigned(1).stand_in(doubt));
                Some(element.buffer(written(Some(&facts.usage), *is_const)))
            }
            // The body shows that this integer is an address.
            _ if choice.written.is_some() => None,
            ty => exact(ty, Place::Parameter),
        };
        if let Some(refined) = refined {
            *choice = refined;
        }
    }
}

/// The way to the field that holds a byte of a value: each struct's name, a position in it, and how far into that field the byte lies.
pub fn fields_at<'a>(
    declarations: &'a Declarations,
    ty: &'a built::SourceType,
    offset: usize,
) -> Vec<(&'a str, usize, usize)> {
    let mut place = (ty, offset);
    let step = || {
        let (built::SourceType::Struct(name), offset) = place else {
            return None;
        };
        let fields = &declarations.structs.get(name)?.fields;
        let position = fields.iter().rposition(|field| field.offset <= offset)?;
        place = (&fields[position].ty, offset - fields[position].offset);
        Some((name.as_str(), position, place.1))
    };
    std::iter::from_fn(step).take(MAX_NESTING).collect()
}

/// Where a value lies, which decides what a pointer in it becomes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Place {
    /// It becomes a buffer.
    Parameter,
    /// It stays an address.
    Memory,
}

/// `None` for a union, a packed struct, and a type that is not known.
pub fn rust_type(
    declarations: &Declarations,
    ty: &built::SourceType,
    place: Place,
) -> Option<Type> {
    /// Far more types than any parameter is made of.
    const MOST: usize = 4096;
    Translation {
        declarations,
        left: MOST,
    }
    .of(ty, place, 0)
}

struct Translation<'a> {
    declarations: &'a Declarations,
    left: usize,
}

impl Translation<'_> {
    fn of(&mut self, ty: &built::SourceType, place: Place, depth: usize) -> Option<Type> {
        self.left = self.left.checked_sub(1).filter(|_| depth < MAX_NESTING)?;
        Some(match (ty, source_element(ty)) {
            (built::SourceType::Bool, _) => Type::Bool,
            (built::SourceType::Size, _) => Type::Size,
            (_, Some(element)) => Type::Number(element),
            (built::SourceType::Pointer { .. }, _) if place == Place::Memory => {
                Choice::unsigned(ADDRESS_BYTES).ty
            }
            (built::SourceType::Pointer { to, is_const }, _) => {
                let element = self.of(to.element(), Place::Memory, depth + 1);
                Type::Buffer(
                    Box::new(element.unwrap_or(Choice::unsigned(1).ty)),
                    !is_const,
                )
            }
            (built::SourceType::Array { of, len }, _) => {
                Type::Array(Box::new(self.of(of, place, depth + 1)?), *len)
            }
            (built::SourceType::Struct(name), _) => {
                Type::Fields(Rc::new(self.fields(name, place, depth)?))
            }
            _ => return None,
        })
    }

    fn fields(&mut self, name: &str, place: Place, depth: usize) -> Option<Fields> {
        let declarations = self.declarations;
        let layout = declarations.structs.get(name).filter(|it| !it.is_union)?;
        let (mut fields, mut end, mut needed) = (Vec::new(), 0_usize, 1);
        for field in &layout.fields {
            let (size, align) = declarations.size_and_align(&field.ty)?;
            if end.checked_next_multiple_of(align)? != field.offset {
                return None;
            }
            (end, needed) = (field.offset.checked_add(size)?, needed.max(align));
            fields.push((field.name.clone()?, self.of(&field.ty, place, depth + 1)?));
        }
        let is_alike =
            layout.align >= needed && end.checked_next_multiple_of(layout.align)? == layout.size;
        is_alike.then(|| Fields {
            spelled: name.to_owned(),
            fields,
            align: (layout.align > needed).then_some(layout.align),
        })
    }
}
