//! The `#[value]`s that are the same in every call.

use occ_image::body::Constant;
use proc_macro2::{Literal, TokenStream};
use quote::quote;
use syn::{Expr, Lit, UnOp};

use crate::{
    ast::Binding,
    lower::Slot,
    param::{Param, Role},
    steps::is_closure,
    tokens::mentions,
    variants::varies,
};

pub fn constants(binding: &Binding, slots: &[Slot]) -> Vec<Constant> {
    let constant = |(param, slot): (usize, &Slot)| {
        let value = literal(constant_value(binding, slot.param, binding.params.len())?);
        Some(Constant { param, value })
    };
    slots.iter().enumerate().filter_map(constant).collect()
}

/// The field of the runtime's `Binding` that lists them, unless there are none.
pub fn field(binding: &Binding, slots: &[Slot]) -> Option<TokenStream> {
    let constants = constants(binding, slots);
    let each = constants.iter().map(|&Constant { param, value }| {
        let param = Literal::usize_unsuffixed(param);
        let value = match value.map(Literal::i64_unsuffixed) {
            Some(value) => quote!(Some(#value)),
            None => quote!(None),
        };
        quote!(__occ::Constant { param: #param, value: ::core::option::Option::#value })
    });
    (!constants.is_empty()).then(|| quote!(constants: &[#(#each),*],))
}

/// The expression of a `#[value]` that reads nothing of the call. `depth` ends a cycle, which rustc reports.
fn constant_value<'a>(binding: &Binding, param: &'a Param, depth: usize) -> Option<&'a Expr> {
    let (Role::Computed(expr), Some(depth)) = (&param.role, depth.checked_sub(1)) else {
        return None;
    };
    let mut read = (binding.params.iter()).filter(|other| mentions(expr, &other.ident));
    let is_constant = |other| constant_value(binding, other, depth).is_some();
    (!is_closure(expr) && !varies(binding, expr) && read.all(is_constant)).then_some(expr)
}

fn literal(expr: &Expr) -> Option<i64> {
    match expr {
        Expr::Lit(literal) => match &literal.lit {
            // `1f32` is written as an integer is.
            Lit::Int(int) if !int.suffix().starts_with('f') => {
                int.base10_parse().ok().map(u64::cast_signed)
            }
            Lit::Bool(truth) => Some(truth.value.into()),
            _ => None,
        },
        Expr::Unary(unary) if matches!(unary.op, UnOp::Neg(_)) => {
            literal(&unary.expr).map(i64::wrapping_neg)
        }
        Expr::Paren(paren) => literal(&paren.expr),
        Expr::Group(group) => literal(&group.expr),
        _ => None,
    }
}
