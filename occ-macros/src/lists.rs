//! The `(name = values, …)` that may follow `tune`.

use proc_macro2::Ident;
use syn::{
    Expr, Lit, RangeLimits, Token, UnOp,
    parse::{Parse, ParseStream},
    token,
};

use crate::tokens::parse_expr;

/// One name and its values.
#[derive(Clone)]
pub struct List {
    pub ident: Ident,
    pub values: Expr,
}

pub fn optional_lists(input: ParseStream) -> syn::Result<Vec<List>> {
    if !input.peek(token::Paren) {
        return Ok(Vec::new());
    }
    let lists;
    syn::parenthesized!(lists in input);
    Ok(Vec::from_iter(
        lists.parse_terminated(List::parse, Token![,])?,
    ))
}

impl Parse for List {
    fn parse(input: ParseStream) -> syn::Result<Self> {
        let start = input.span();
        let ident = (input
            .parse()
            .and_then(|ident| input.parse::<Token![=]>().map(|_| ident)))
        .map_err(|_| {
            syn::Error::new(
                start,
                "expected a name and its values, as in `tile = [32, 64]`",
            )
        })?;
        let values = parse_expr(input)?;
        let is_list = match &values {
            Expr::Range(range) => range.start.is_some() && range.end.is_some(),
            other => !matches!(other, Expr::Lit(_) | Expr::Tuple(_) | Expr::Closure(_)),
        };
        if !is_list {
            let message = "expected an array or a range, as in `[32, 64]` or `2..=4`";
            return Err(syn::Error::new_spanned(values, message));
        }
        Ok(Self { ident, values })
    }
}

impl List {
    /// How many values there are, where their spelling tells.
    pub fn count(&self) -> Option<usize> {
        match &self.values {
            Expr::Array(array) => Some(array.elems.len()),
            _ => Some(self.range()?.size_hint().0),
        }
    }

    /// Each value as a `name` spells it, if all are literals. Ask only of a list whose count is within the limit.
    pub fn literals(&self) -> Option<Vec<String>> {
        let text = |value: &Expr| match value {
            Expr::Lit(literal) if !matches!(literal.lit, Lit::Int(_)) => match &literal.lit {
                Lit::Str(text) => Some(text.value()),
                Lit::Bool(truth) => Some(truth.value.to_string()),
                _ => None,
            },
            _ => integer(value).map(|it| it.to_string()),
        };
        match &self.values {
            Expr::Array(array) => array.elems.iter().map(text).collect(),
            _ => Some(self.range()?.map(|it| it.to_string()).collect()),
        }
    }

    fn range(&self) -> Option<std::ops::Range<i128>> {
        let Expr::Range(range) = &self.values else {
            return None;
        };
        let (start, end) = (
            integer(range.start.as_ref()?)?,
            integer(range.end.as_ref()?)?,
        );
        Some(start..end.checked_add(matches!(range.limits, RangeLimits::Closed(_)).into())?)
    }
}

fn integer(expr: &Expr) -> Option<i128> {
    match expr {
        Expr::Lit(literal) => match &literal.lit {
            Lit::Int(int) => int.base10_parse().ok(),
            _ => None,
        },
        Expr::Unary(unary) if matches!(unary.op, UnOp::Neg(_)) => Some(-integer(&unary.expr)?),
        _ => None,
    }
}
