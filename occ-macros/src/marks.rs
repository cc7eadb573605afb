//! The attributes that change how a parameter is passed: `#[aligned]`, `#[from]`, `#[spread]`, `#[upload]`,
//! `#[reaches]` and `#[out]`.

use proc_macro2::{Literal, TokenStream};
use quote::quote;
use syn::{Attribute, Expr, ExprLit, Index, Lit, Meta, Type};

use crate::tokens::{Errors, parse_expr, peel_type};

/// Each part of a `#[spread]` value: the tokens that select it, and its type.
pub type Spread = Vec<(TokenStream, Type)>;

/// More than the 4 KiB of parameters that every GPU takes could hold as `i32`.
const MAX_PARTS: usize = 1024;

/// Takes the attributes of this name out of `attrs`.
pub fn take(attrs: &mut Vec<Attribute>, name: &str) -> Vec<Attribute> {
    attrs
        .extract_if(.., |attr| attr.path().is_ident(name))
        .collect()
}

fn single<'a>(marks: &'a [Attribute], name: &str, errors: &mut Errors) -> Option<&'a Attribute> {
    if let Some(second) = marks.get(1) {
        errors.at(second, format!("a parameter takes one `#[{name}]`"));
    }
    marks.first()
}

/// Whether a mark with no arguments is there and `fits`. `rule` says where it does.
pub fn flag(marks: &[Attribute], name: &str, fits: bool, rule: &str, errors: &mut Errors) -> bool {
    let Some(mark) = single(marks, name, errors) else {
        return false;
    };
    if !matches!(mark.meta, Meta::Path(_)) {
        errors.at(mark, format!("`#[{name}]` takes no arguments"));
    } else if !fits {
        errors.at(mark, format!("`#[{name}]` {rule}"));
    }
    fits
}

pub fn aligned(marks: &[Attribute], is_memory: bool, errors: &mut Errors) -> Option<Expr> {
    let mark = single(marks, "aligned", errors)?;
    let bytes = mark.parse_args_with(parse_expr).ok();
    if bytes.is_none() {
        errors.at(
            mark,
            "`#[aligned]` takes a number of bytes, as in `#[aligned(16)]`",
        );
    } else if !is_memory {
        errors.at(
            mark,
            "`#[aligned]` checks an address, so it goes on a buffer",
        );
    }
    bytes
}

/// The type that the caller passes.
pub fn from(marks: &[Attribute], is_plain: bool, errors: &mut Errors) -> Option<Type> {
    let mark = single(marks, "from", errors)?;
    let ty = mark.parse_args().ok();
    if ty.is_none() {
        errors.at(
            mark,
            "`#[from]` takes the type that the caller passes, as in `#[from(usize)]`",
        );
    } else if !is_plain {
        errors.at(
            mark,
            "`#[from]` goes on a value that the caller passes and the kernel gets",
        );
    }
    ty.filter(|_| is_plain)
}

/// `value` is the parameter's type, if the kernel gets it by value.
pub fn spread(marks: &[Attribute], value: Option<&Type>, errors: &mut Errors) -> Option<Spread> {
    let mark = single(marks, "spread", errors)?;
    if !matches!(mark.meta, Meta::Path(_)) {
        errors.at(mark, "`#[spread]` takes no arguments");
    }
    match value.map(peel_type) {
        Some(Type::Tuple(tuple)) => {
            let part = |(index, ty): (usize, &Type)| {
                let index = Index::from(index);
                (quote!(.#index), ty.clone())
            };
            Some(tuple.elems.iter().enumerate().map(part).collect())
        }
        Some(Type::Array(array)) => {
            let Some(len) = literal(&array.len).filter(|&len| len <= MAX_PARTS) else {
                let message = format!(
                    "`#[spread]` needs the length written as a number, of at most {MAX_PARTS}"
                );
                errors.at(&array.len, message);
                return None;
            };
            let part = |index| {
                let index = Literal::usize_unsuffixed(index);
                (quote!([#index]), (*array.elem).clone())
            };
            Some((0..len).map(part).collect())
        }
        _ => {
            errors.at(mark, "`#[spread]` goes on an array or a tuple of values");
            None
        }
    }
}

fn literal(expr: &Expr) -> Option<usize> {
    match expr {
        Expr::Group(group) => literal(&group.expr),
        Expr::Lit(ExprLit {
            lit: Lit::Int(number),
            ..
        }) => number.base10_parse().ok(),
        _ => None,
    }
}
