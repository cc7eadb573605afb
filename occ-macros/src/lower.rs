//! From the parameters that Rust callers pass to the slots that the kernel has.

use occ_image::{Declared, DeclaredKind, body::Passed, holes};
use proc_macro2::{Ident, TokenStream};
use quote::{ToTokens, quote};
use syn::{Expr, Type};

use crate::{
    ast::Binding,
    memory::Buffer,
    param::{Param, Role},
    tokens::{is_number, local, peel_arrays, peel_type},
};

/// One parameter of the compiled kernel.
pub struct Slot<'a> {
    /// What fills it, and is blamed for it.
    pub param: &'a Param,
    /// The place expression that holds its value: the parameter, or a part of it.
    pub place: TokenStream,
    pub ty: &'a Type,
    /// The slot gets this buffer's address rather than the value.
    pub buffer: Option<&'a Buffer>,
}

pub fn slots(binding: &Binding) -> Vec<Slot<'_>> {
    let passed = binding.params.iter().filter(|param| !param.reached);
    passed.flat_map(filled_by).collect()
}

/// The `#[reaches]` parameters, which follow the kernel's own among a call's arguments.
pub fn reached(binding: &Binding) -> Vec<Slot<'_>> {
    let reached = binding.params.iter().filter(|param| param.reached);
    reached.flat_map(filled_by).collect()
}

/// The variable that holds what the kernel gets of `param`.
pub fn variable(param: &Param) -> Ident {
    match param.converted {
        Some(_) => local(&format!("from_{}", param.name)),
        None => param.ident.clone(),
    }
}

pub fn filled_by(param: &Param) -> Vec<Slot<'_>> {
    let variable = variable(param);
    let whole = |buffer| Slot {
        param,
        place: variable.to_token_stream(),
        ty: param.converted.as_ref().unwrap_or(&param.ty),
        buffer,
    };
    match (&param.role, &param.spread) {
        (Role::Host, _) => vec![],
        (Role::Buffer(buffer), _) => vec![whole(Some(buffer))],
        (_, None) => vec![whole(None)],
        (_, Some(parts)) => (parts.iter())
            .map(|(selector, ty)| Slot {
                place: quote!(#variable #selector),
                ty,
                ..whole(None)
            })
            .collect(),
    }
}

impl<'a> Slot<'a> {
    /// If it is an array of buffers, each of them and the length.
    pub fn array(&self) -> Option<(&'a Buffer, &'a Expr)> {
        match &self.param.role {
            Role::Array(buffer, len) => Some((buffer, len)),
            _ => None,
        }
    }

    /// Whether only rustc can tell if its type derives `KernelArg`.
    pub fn may_be_derived(&self) -> bool {
        let ty = peel_arrays(self.ty);
        self.param.memory().is_none() && !is_number(ty) && !self.param.is_any_scalar()
    }

    /// A buffer's element, or else the type itself.
    pub fn innermost(&self) -> &'a Type {
        peel_type(self.buffer.map_or(self.ty, |buffer| &buffer.element))
    }

    /// What the type's spelling tells the findings. A `u64` may be an address.
    pub fn passed(&self) -> Passed {
        let name = self.innermost().to_token_stream().to_string();
        let number = match name.as_str() {
            "usize" => holes::element("u64"),
            "isize" => holes::element("i64"),
            name => holes::element(name).filter(|_| is_number(self.innermost())),
        };
        match self.buffer {
            Some(_) => Passed::Buffer(number),
            None => number
                .filter(|_| name != "u64")
                .map_or(Passed::Other, Passed::Number),
        }
    }

    /// The layout, where the type's spelling tells it. The check at load catches a shadowed primitive.
    pub fn layout(&self) -> Option<Declared> {
        let (size, kind) = match peel_type(self.ty).to_token_stream().to_string().as_str() {
            _ if self.buffer.is_some() => (8, DeclaredKind::Buffer),
            "u32" | "i32" => (4, DeclaredKind::Integer),
            "u64" | "i64" | "usize" | "isize" => (8, DeclaredKind::Integer),
            "f32" => (4, DeclaredKind::Float),
            "f64" => (8, DeclaredKind::Float),
            _ => return None,
        };
        let align = size;
        Some(Declared { size, align, kind })
    }
}
