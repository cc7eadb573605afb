//! Tokens as text for a message. `stringify!` would respace them, and break long lines.

use proc_macro2::{Delimiter, Spacing, Span, TokenStream, TokenTree};
use quote::ToTokens;

/// `tokens` on one line, spaced as the user wrote them.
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
