//! The statement of one `requires` or `#[value]`.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote, quote_spanned};
use syn::{Expr, ExprClosure};

use super::arguments;
use crate::{
    ast::Binding,
    memory::Buffer,
    param::{Param, Role},
    quoted::quoted,
    steps::Step,
    tokens::{at, ends, is_number, is_untyped_number, local, mentions},
    variants::lists,
};

/// A closure that prints the lengths and the plain numbers that `condition` reads.
fn values_of(binding: &Binding, condition: &Expr) -> TokenStream {
    let occ = binding.keys.runtime();
    let read = binding
        .params
        .iter()
        .filter(|param| mentions(condition, &param.ident));
    let variants = (lists(binding).into_iter().map(|list| &list.ident))
        .filter(|ident| mentions(condition, ident))
        .map(|ident| (format!("{ident} = {{:?}}"), quote!(#ident)));
    let (texts, values): (Vec<_>, Vec<_>) = read
        .filter_map(
            |param @ Param {
                 uploaded,
                 ident,
                 name,
                 ty,
                 role,
                 ..
             }| match role {
                _ if *uploaded => Some((format!("{name}.len() = {{}}"), quote!(#ident.len()))),
                _ if param.is_dynamic() => Some((format!("{name} = {{:?}}"), quote!(#ident))),
                Role::Buffer(Buffer {
                    element,
                    optional: false,
                    ..
                }) => Some((
                    format!("{name}.len() = {{}}"),
                    quote!(#occ::Buffer::<#element>::len(#ident)),
                )),
                _ => is_number(ty).then(|| (format!("{name} = {{}}"), quote!(#ident))),
            },
        )
        .chain(variants)
        .unzip();
    match texts.join(", ") {
        text if text.is_empty() => quote!(::std::string::String::new),
        text => quote!(|| ::std::format!(#text, #(#values),*)),
    }
}

pub fn step(of: &Binding, step: &Step) -> TokenStream {
    let binding = local("binding");
    let evaluate = |expr: &Expr, answer: TokenStream| {
        let Expr::Closure(closure) = expr else {
            return expr.to_token_stream();
        };
        // It is called at once, perhaps for several plans, so it takes nothing for itself.
        let closure = ExprClosure {
            capture: None,
            ..closure.clone()
        };
        // Spanned so that an answer of the wrong type is blamed on the closure.
        let (plan, (first, last)) = (local("plan"), ends(expr));
        let ask = quote_spanned!(at(first)=> __occ::ask);
        quote_spanned!(at(last)=> #ask #answer (#plan, #closure))
    };
    match step {
        Step::Require(condition) => {
            let (holds, text) = (evaluate(condition, quote!(::<bool>)), quoted(condition));
            let values = values_of(of, condition);
            quote!(#binding.require(#holds, #text, #values)?;)
        }
        // Handed to the conversion, it would be an `i32`, whatever its size.
        Step::Compute(param @ Param { ident, ty, .. }, expr) if is_untyped_number(expr) => {
            let mutability = arguments::mutability(of, param);
            quote!(let #mutability #ident: #ty = #expr;)
        }
        Step::Compute(param @ Param { ident, ty, .. }, expr) => {
            let (name, value) = (&param.name, evaluate(expr, TokenStream::new()));
            let mutability = arguments::mutability(of, param);
            quote!(let #mutability #ident = #binding.value::<#ty>(#name, #value)?;)
        }
    }
}
