//! Small questions about the user's tokens.

use proc_macro2::{Group, Ident, Span, TokenStream, TokenTree};
use quote::ToTokens;
use syn::{
    Expr, Lit, Token, Type,
    parse::{ParseStream, Parser},
    punctuated::Punctuated,
    visit_mut::{VisitMut, visit_expr_mut},
};

/// The errors of one phase, reported together.
#[derive(Default)]
pub struct Errors(Vec<syn::Error>);

impl Errors {
    pub fn at(&mut self, tokens: impl ToTokens, message: impl std::fmt::Display) {
        self.0.push(syn::Error::new_spanned(tokens, message));
    }

    pub fn keep<T>(&mut self, result: syn::Result<T>) -> Option<T> {
        result.map_err(|error| self.0.push(error)).ok()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn into_vec(self) -> Vec<syn::Error> {
        self.0
    }
}

/// A variable of the expansion. Hygiene hides it from the user's variables but not from items, and no pattern may have
/// the name of a `static`, `const` or unit struct that is in scope. Hence the prefix.
pub fn local(name: &str) -> Ident {
    Ident::new(&format!("__{name}"), Span::mixed_site())
}

/// As [`local`], for a parameter, whose name rustdoc shows.
pub fn own_param(name: &str) -> Ident {
    Ident::new(&format!("{name}_"), Span::mixed_site())
}

/// Marks each of `names` as the macro's own, which rustc does not lint. An `allow` would be an error under `forbid`.
pub fn unlinted(tokens: TokenStream, names: &[&Ident]) -> TokenStream {
    let mark = |mut token| {
        match &mut token {
            TokenTree::Ident(ident) if names.contains(&&*ident) => {
                ident.set_span(Span::call_site().located_at(ident.span()));
            }
            TokenTree::Group(group) if names.iter().any(|name| mentions(&*group, name)) => {
                let span = group.span();
                *group = Group::new(group.delimiter(), unlinted(group.stream(), names));
                group.set_span(span);
            }
            _ => {}
        }
        token
    };
    tokens.into_iter().map(mark).collect()
}

/// The spans of the first token and the last, since stable Rust cannot join them.
pub fn ends(tokens: impl ToTokens) -> (Span, Span) {
    let mut spans = tokens
        .into_token_stream()
        .into_iter()
        .map(|token| token.span());
    let first = spans.next().unwrap_or_else(Span::call_site);
    (first, spans.last().unwrap_or(first))
}

/// An expression without the invisible groups that `macro_rules!` puts around fragments. rustc ignores them in a
/// procedural macro's output, so that `$half * 2` would lose its precedence; syn prints parentheses where they matter.
pub fn parse_expr(input: ParseStream) -> syn::Result<Expr> {
    struct Ungroup;
    impl VisitMut for Ungroup {
        fn visit_expr_mut(&mut self, expr: &mut Expr) {
            while let Expr::Group(group) = expr {
                *expr = std::mem::replace(&mut group.expr, Expr::PLACEHOLDER);
            }
            visit_expr_mut(self, expr);
        }
    }
    let mut expr = input.parse()?;
    Ungroup.visit_expr_mut(&mut expr);
    Ok(expr)
}

/// Whether `expr` is arithmetic on integer literals, none of which states its type.
pub fn is_untyped_number(expr: &Expr) -> bool {
    use syn::BinOp::{Eq, Ge, Gt, Le, Lt, Ne};
    match expr {
        Expr::Lit(literal) => matches!(&literal.lit, Lit::Int(int) if int.suffix().is_empty()),
        Expr::Paren(paren) => is_untyped_number(&paren.expr),
        Expr::Unary(unary) => is_untyped_number(&unary.expr),
        Expr::Binary(binary) => {
            !matches!(binary.op, Eq(_) | Ne(_) | Lt(_) | Le(_) | Gt(_) | Ge(_))
                && is_untyped_number(&binary.left)
                && is_untyped_number(&binary.right)
        }
        _ => false,
    }
}

/// Looks through parentheses, and the invisible group around a `ty` fragment.
pub fn peel_type(ty: &Type) -> &Type {
    match ty {
        Type::Group(group) => peel_type(&group.elem),
        Type::Paren(paren) => peel_type(&paren.elem),
        _ => ty,
    }
}

/// Whether `name` occurs in `tokens` other than as a field or method.
pub fn mentions(tokens: impl ToTokens, name: &Ident) -> bool {
    let mut dots = 0;
    tokens.into_token_stream().into_iter().any(|token| {
        let is_member = dots == 1;
        dots = match &token {
            TokenTree::Punct(punct) if punct.as_char() == '.' => dots + 1,
            _ => 0,
        };
        match token {
            TokenTree::Ident(ident) => !is_member && ident == *name,
            TokenTree::Group(group) => mentions(group.stream(), name),
            _ => false,
        }
    })
}

/// The candidate that `word` is most likely a slip for.
pub fn nearest<'a>(word: &str, candidates: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    let scored = candidates.map(|candidate| (strsim::jaro_winkler(word, candidate), candidate));
    scored
        .filter(|&(score, _)| score > 0.75)
        .max_by(|a, b| a.0.total_cmp(&b.0))
        .map(|(_, candidate)| candidate)
}

/// Whether `ty` is spelt as a primitive number or `bool`.
pub fn is_number(ty: &Type) -> bool {
    let numbers = "bool u8 u16 u32 u64 usize i8 i16 i32 i64 isize f32 f64";
    matches!(peel_type(ty), Type::Path(ty) if numbers.split(' ').any(|name| ty.path.is_ident(name)))
}

/// The `(a, b)` that may follow a key.
pub fn optional_names(input: ParseStream) -> syn::Result<Vec<Ident>> {
    if !input.peek(syn::token::Paren) {
        return Ok(Vec::new());
    }
    // Taken whole, so that a mistake in it leaves nothing unparsed.
    let list = input.parse::<Group>()?.stream();
    let names = Punctuated::<Ident, Token![,]>::parse_terminated.parse2(list)?;
    Ok(names.into_iter().collect())
}

/// A place in the user's code, with the hygiene of the expansion's own names.
pub fn at(span: Span) -> Span {
    Span::mixed_site().located_at(span)
}

/// The element of an array, however deeply nested, or else `ty` itself.
pub fn peel_arrays(ty: &Type) -> &Type {
    match peel_type(ty) {
        Type::Array(array) => peel_arrays(&array.elem),
        ty => ty,
    }
}
