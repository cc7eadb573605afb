//! Lays out a struct by the rules of C.

use occ_image::built::{Declarations, Field, SourceType, Struct};

use crate::declarations::specifiers::{Attributes, vector};

/// The front end's names for the bytes that it adds, and for a base class or a field of one.
const PADDING: [&str; 2] = ["__nv_no_debug_dummy", "__dummy"];
const BASE: &str = "__b_";

/// A name and its type: a field, a parameter or a typedef.
#[derive(Clone, Debug)]
pub(crate) struct Declared {
    pub name: Option<String>,
    pub ty: SourceType,
    pub is_const: bool,
    pub attributes: Attributes,
}

/// A struct or union, before its offsets are known.
pub(crate) struct Definition {
    pub is_union: bool,
    pub members: Vec<Declared>,
    pub attributes: Attributes,
    /// The limit of `#pragma pack`.
    pub pack: Option<usize>,
}

impl Definition {
    /// `None` unless the layout is certain. `bases` are the mangled names of the classes whose fields may be inlined.
    pub fn lay_out(self, known: &Declarations, bases: &[&str]) -> Option<Struct> {
        let mut align = self.attributes.align.unwrap_or(1);
        let (mut end, mut fields) = (0_usize, Vec::new());
        for member in self.members {
            let (size, natural) = known.size_and_align(&member.ty)?;
            let packed = self.attributes.packed || member.attributes.packed;
            let own = (if packed { 1 } else { natural }).max(member.attributes.align.unwrap_or(1));
            let own = own.min(self.pack.unwrap_or(own));
            let start = if self.is_union { 0 } else { end };
            let offset = start.checked_next_multiple_of(own)?;
            end = end.max(offset.checked_add(size)?);
            align = align.max(own);
            fields.extend(source_fields(member, offset, known, bases));
        }
        (end > 0 && !self.attributes.unknown).then_some(Struct {
            size: end.checked_next_multiple_of(align)?,
            align,
            is_union: self.is_union,
            fields,
        })
    }
}

/// The fields of the source that a member of the C stands for.
fn source_fields(
    Declared { name, ty, .. }: Declared,
    offset: usize,
    known: &Declarations,
    bases: &[&str],
) -> Vec<Field> {
    let Some(mut name) = name.as_deref() else {
        return vec![Field { name, offset, ty }];
    };
    while let Some(rest) = name.strip_prefix(BASE) {
        let inlined = |base: &&str| rest.strip_prefix(base)?.strip_prefix('_');
        match (bases.iter().find_map(inlined), &ty) {
            (Some(field), _) => name = field,
            (None, SourceType::Struct(base)) => {
                let moved = |field: &Field| Field {
                    offset: offset + field.offset,
                    ..field.clone()
                };
                return known.structs[base].fields.iter().map(moved).collect();
            }
            (None, _) => break,
        }
    }
    if PADDING.iter().any(|start| name.starts_with(start)) {
        return Vec::new();
    }
    let name = Some(name.to_owned());
    vec![Field { name, offset, ty }]
}

/// The layout of a vector type such as `float4`.
pub(crate) fn of_vector(name: &str, known: &Declarations) -> Option<Struct> {
    let (element, len, align) = vector(name)?;
    let (size, _) = known.size_and_align(&element)?;
    let field = |index: usize| Field {
        name: Some(["x", "y", "z", "w"][index].to_owned()),
        offset: index * size,
        ty: element.clone(),
    };
    Some(Struct {
        size: size * len,
        align,
        is_union: false,
        fields: (0..len).map(field).collect(),
    })
}
