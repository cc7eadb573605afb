//! Kernels as their source declares them.

use std::collections::BTreeMap;

use super::types::SourceType;
use crate::entry::Entry;

/// The deepest nesting of structs that is followed, so that a damaged image cannot cause an endless descent.
pub const MAX_NESTING: usize = 16;

/// The kernels and variables of one source, and the structs that they reach.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Declarations {
    /// By the symbol of the entry. Each instance of a template has its own.
    pub kernels: BTreeMap<String, Declaration>,
    /// The types of `__constant__` and `__device__` variables, by their symbols.
    pub variables: BTreeMap<String, SourceType>,
    /// By the name in [`SourceType::Struct`]. A struct is missing if its layout is not certain, or device code never needs it.
    pub structs: BTreeMap<String, Struct>,
}

/// One kernel.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Declaration {
    /// As many as its entry has, in order.
    pub params: Vec<Parameter>,
}

/// One parameter of a kernel.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Parameter {
    /// `None` if it has no name, or comes from a parameter pack.
    pub name: Option<String>,
    /// Its type.
    pub ty: SourceType,
}

/// The layout of a struct, class or union, in bytes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Struct {
    /// Its size, with padding.
    pub size: usize,
    /// Its alignment.
    pub align: usize,
    /// Whether its fields share their bytes.
    pub is_union: bool,
    /// In order, with those of its base classes first.
    pub fields: Vec<Field>,
}

/// One field of a [`Struct`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Field {
    /// `None` for an anonymous struct or union.
    pub name: Option<String>,
    /// Bytes from the start of the struct.
    pub offset: usize,
    /// Its type.
    pub ty: SourceType,
}

impl Declarations {
    /// The parameters of `entry`; none if they are not known.
    pub fn params(&self, entry: &Entry) -> &[Parameter] {
        let params = self.kernels.get(&entry.name).map(|it| &it.params[..]);
        let params = params.filter(|params| params.len() == entry.params.len());
        params.unwrap_or_default()
    }

    /// The number or pointer that starts `offset` bytes into a value of type `ty`.
    pub fn at<'a>(&'a self, mut ty: &'a SourceType, mut offset: usize) -> Option<&'a SourceType> {
        for _ in 0..MAX_NESTING {
            (ty, offset) = match ty {
                SourceType::Array { of, .. } => {
                    (&**of, offset.checked_rem(self.size_and_align(of)?.0)?)
                }
                SourceType::Struct(name) => {
                    let fields = &self.structs.get(name).filter(|it| !it.is_union)?.fields;
                    let field = fields.iter().rfind(|field| field.offset <= offset)?;
                    (&field.ty, offset - field.offset)
                }
                _ => return (offset == 0).then_some(ty),
            };
        }
        None
    }

    /// The size and alignment of a value of type `ty`, where they are known.
    pub fn size_and_align(&self, ty: &SourceType) -> Option<(usize, usize)> {
        match ty {
            SourceType::Void | SourceType::Unknown => None,
            SourceType::Bool | SourceType::Char => Some((1, 1)),
            SourceType::Int { size, .. } | SourceType::Float { size } => Some((*size, *size)),
            SourceType::Enum => Some((4, 4)),
            SourceType::Pointer { .. } | SourceType::Size => Some((8, 8)),
            SourceType::Array { of, len } => {
                let (size, align) = self.size_and_align(of)?;
                Some((size.checked_mul(*len)?, align))
            }
            SourceType::Struct(name) => self.structs.get(name).map(|it| (it.size, it.align)),
        }
    }
}
