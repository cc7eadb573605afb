//! Kernels as their source declares them.

use std::collections::BTreeMap;

use crate::built::types::Type;

/// The kernels of one source, and the structs that their parameters reach.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Declarations {
    /// By the symbol of the entry. Each instance of a template has its own.
    pub kernels: BTreeMap<String, Declaration>,
    /// By the name in [`Type::Struct`]. A struct is missing if its layout is not certain, or device code never needs it.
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
    pub ty: Type,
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
    pub ty: Type,
}

impl Declarations {
    /// The size and alignment of a value of type `ty`, where they are known.
    pub fn size_and_align(&self, ty: &Type) -> Option<(usize, usize)> {
        match ty {
            Type::Void | Type::Unknown => None,
            Type::Bool | Type::Char => Some((1, 1)),
            Type::Int { size, .. } | Type::Float { size } => Some((*size, *size)),
            Type::Enum => Some((4, 4)),
            Type::Pointer { .. } => Some((8, 8)),
            Type::Array { of, len } => {
                let (size, align) = self.size_and_align(of)?;
                Some((size.checked_mul(*len)?, align))
            }
            Type::Struct(name) => self.structs.get(name).map(|it| (it.size, it.align)),
        }
    }
}
