//! Small questions about the user's tokens.

use proc_macro2::{Delimiter, Ident, Spacing, Span, TokenStream, TokenTree};
use quote::ToTokens;
use syn::{Expr, Type};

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

/// An identifier that the user's own names cannot collide with or see.
pub fn private(name: &str) -> Ident {
    Ident::new(name, Span::mixed_site())
}

/// Looks through the invisible group that `macro_rules!` puts around a fragment.
pub fn peel_expr(expr: &Expr) -> &Expr {
    match expr {
        Expr::Group(group) => peel_expr(&group.expr),
        _ => expr,
    }
}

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

/// `tokens` on one line, spaced as the user wrote them, for quoting in a message.
pub fn quoted(tokens: impl ToTokens) -> String {
    let mut text = Text::default();
    text.push(tokens.into_token_stream());
    text.line
}

#[derive(Default)]
struct Text {
    line: String,
    /// Where the last token ended, if that is known.
    end: Option<Position>,
    /// Whether the next token follows without a space, wherever it is.
    glued: bool,
}

type Position = (usize, usize);

impl Text {
    fn push(&mut self, tokens: TokenStream) {
        for token in tokens {
            let TokenTree::Group(group) = &token else {
                self.word(&token.to_string(), token.span());
                self.glued =
                    matches!(&token, TokenTree::Punct(punct) if punct.spacing() == Spacing::Joint);
                continue;
            };
            let (open, close) = match group.delimiter() {
                Delimiter::Parenthesis => ("(", ")"),
                Delimiter::Bracket => ("[", "]"),
                Delimiter::Brace => ("{", "}"),
                Delimiter::None => {
                    self.push(group.stream());
                    continue;
                }
            };
            self.word(open, group.span_open());
            self.glued = open != "{";
            self.push(group.stream());
            self.glued = close != "}";
            self.word(close, group.span_close());
        }
    }

    fn word(&mut self, word: &str, span: Span) {
        let place = place(span);
        let touches = match (self.end, place) {
            (Some(end), Some((start, _))) if end == start => true,
            // Apart, as in a chain over several lines or a macro's fragment.
            _ => {
                matches!(word, "." | "," | ";")
                    || self.line.ends_with('.')
                    || (place.is_none() && word == "(")
            }
        };
        if !(self.line.is_empty() || self.glued || touches) {
            self.line.push(' ');
        }
        self.line.push_str(word);
        (self.end, self.glued) = (place.map(|(_, end)| end), false);
    }
}

fn place(span: Span) -> Option<(Position, Position)> {
    let span = proc_macro::is_available().then(|| span.unwrap())?;
    let position = |at: proc_macro::Span| (at.line(), at.column());
    Some((position(span.start()), position(span.end())))
}

/// The candidate that `word` is most likely a slip for.
pub fn nearest<'a>(word: &str, candidates: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    let scored = candidates.map(|candidate| (strsim::jaro_winkler(word, candidate), candidate));
    scored
        .filter(|&(score, _)| score > 0.75)
        .max_by(|a, b| a.0.total_cmp(&b.0))
        .map(|(_, candidate)| candidate)
}
