//! Splits PTX into tokens.
//!
//! The loops here index bytes by hand. A procedural macro runs them unoptimised, where iterators
//! and vectorised searches cost several calls for each step.

use std::ops::Range;

use crate::error::Error;
use crate::format::Format;

/// A place in PTX text.
#[derive(Clone, Copy)]
pub(crate) struct Lexer<'a> {
    text: &'a [u8],
    /// The start of the current token.
    start: usize,
    /// The end of the current token.
    end: usize,
    previous_end: usize,
}

/// A place where something else should stand. Unlike an [`Error`], it costs nothing to make.
pub(crate) struct Mistake<'a> {
    at: Lexer<'a>,
    what: &'static str,
}

impl From<Mistake<'_>> for Error {
    fn from(Mistake { at, what }: Mistake<'_>) -> Self {
        const SHOWN: usize = 40;
        // A token that touches the end of the text may have lost its tail.
        if at.end == at.text.len() {
            return Self::CutOff(Format::Ptx);
        }
        let token = at.token();
        let found = token[..token.len().min(SHOWN)].escape_ascii();
        at.error(format!("expected {what}, found `{found}`"))
    }
}

impl<'a> Lexer<'a> {
    /// Stands on the first token at or after `offset`.
    pub fn new(text: &'a [u8], offset: usize) -> Self {
        let mut lexer = Self {
            text,
            start: offset,
            end: offset,
            previous_end: offset,
        };
        lexer.advance();
        lexer
    }

    /// A word, a directive with its dot, a string or another character; empty at the end of the text.
    pub fn token(&self) -> &'a [u8] {
        &self.text[self.start..self.end]
    }

    #[inline(always)]
    pub fn offset(&self) -> usize {
        self.start
    }

    /// The first byte of the token; 0 at the end of the text.
    #[inline(always)]
    pub fn first(&self) -> u8 {
        if self.start < self.end {
            self.text[self.start]
        } else {
            0
        }
    }

    /// The end of the token.
    #[inline(always)]
    pub fn end(&self) -> usize {
        self.end
    }

    /// The end of the token before this one.
    #[inline(always)]
    pub fn previous_end(&self) -> usize {
        self.previous_end
    }

    /// Makes the token take in any `::name` that follows it, as in `.shared::cta`.
    pub fn take_qualifiers(&mut self) {
        let (text, len) = (self.text, self.text.len());
        while self.end + 1 < len && text[self.end] == b':' && text[self.end + 1] == b':' {
            self.end += 2;
            while self.end < len && is_word(text[self.end]) {
                self.end += 1;
            }
        }
    }

    /// Stands on the first token of a later line.
    pub fn skip_line(&mut self) {
        self.end = line_end(self.text, self.start);
        self.advance();
    }

    pub fn advance(&mut self) {
        let text = self.text;
        let len = text.len();
        let mut at = self.end;
        self.previous_end = at;
        while at < len {
            at = match text[at] {
                b' ' | b'\t'..=b'\r' => at + 1,
                b'/' if at + 1 < len && matches!(text[at + 1], b'/' | b'*') => {
                    skip_inert(text, at).unwrap_or(len)
                }
                // The C preprocessor leaves line markers.
                b'#' => line_end(text, at),
                _ => break,
            };
        }
        self.start = at;
        self.end = if at == len {
            len
        } else if text[at] == b'"' {
            string_end(text, at)
        } else if text[at] == b'.' || is_word(text[at]) {
            at += 1;
            while at < len && WORD[text[at] as usize] {
                at += 1;
            }
            at
        } else if text[at] < 0x80 {
            at + 1
        } else {
            // A token never ends within a character.
            while at < len && text[at] >= 0x80 {
                at += 1;
            }
            at
        };
    }

    /// Steps over the current token if it is `token`.
    pub fn eat(&mut self, token: &str) -> bool {
        let found = self.token() == token.as_bytes();
        if found {
            self.advance();
        }
        found
    }

    /// Steps over the current token if it is the punctuation mark `mark`.
    #[inline(always)]
    pub fn eat_mark(&mut self, mark: u8) -> bool {
        let found = self.start < self.end && self.text[self.start] == mark;
        if found {
            self.advance();
        }
        found
    }

    /// Takes an identifier, and gives its place.
    pub fn name(&mut self, what: &'static str) -> Result<Range<usize>, Mistake<'a>> {
        if !is_word(self.first()) || self.first().is_ascii_digit() {
            return Err(self.expected(what));
        }
        let name = self.start..self.end;
        self.advance();
        Ok(name)
    }

    /// Takes an integer literal, in any base, or the one predefined constant.
    pub fn integer(&mut self) -> Result<u32, Mistake<'a>> {
        let value = literal(self.token()).and_then(|value| u32::try_from(value).ok());
        let value = value.ok_or_else(|| self.expected("a 32-bit integer"))?;
        self.advance();
        Ok(value)
    }

    /// Takes the current token if it is an integer of up to 64 bits.
    pub fn eat_integer(&mut self) -> Option<u64> {
        let value = literal(self.token())?;
        self.advance();
        Some(value)
    }

    /// Says that the current token is not `what`.
    pub fn expected(&self, what: &'static str) -> Mistake<'a> {
        Mistake { at: *self, what }
    }

    /// Steps over the punctuation mark `mark`, which must stand here and is described as `what`.
    pub fn expect(&mut self, mark: u8, what: &'static str) -> Result<(), Mistake<'a>> {
        if self.eat_mark(mark) {
            Ok(())
        } else {
            Err(self.expected(what))
        }
    }

    /// Stands on the first token at or after `offset` of the same text.
    pub fn at(&self, offset: usize) -> Self {
        Self::new(self.text, offset)
    }

    /// An error on the line of the current token.
    pub fn error(&self, problem: impl Into<String>) -> Error {
        Error::in_ptx(self.text, self.start, problem)
    }
}

pub(crate) fn number(digits: &[u8], radix: u32) -> Option<u32> {
    u32::from_str_radix(str::from_utf8(digits).ok()?, radix).ok()
}

fn literal(token: &[u8]) -> Option<u64> {
    let token = match token {
        b"WARP_SZ" => return Some(32),
        [digits @ .., b'U'] | digits => digits,
    };
    let (digits, radix) = match token {
        [b'0', b'x' | b'X', digits @ ..] => (digits, 16),
        [b'0', b'b' | b'B', digits @ ..] => (digits, 2),
        [b'0', ..] => (token, 8),
        [b'1'..=b'9', ..] => (token, 10),
        _ => return None,
    };
    u64::from_str_radix(str::from_utf8(digits).ok()?, radix).ok()
}

static WORD: [bool; 256] = {
    let mut table = [false; 256];
    let mut byte = 0;
    while byte < table.len() {
        table[byte] = is_word(byte as u8);
        byte += 1;
    }
    table
};

#[inline(always)]
pub(crate) const fn is_word(byte: u8) -> bool {
    matches!(byte, b'a'..=b'z' | b'A'..=b'Z' | b'0'..=b'9' | b'_' | b'$' | b'%')
}

/// The end of the comment, string or lone slash at `start`; `None` if a comment never closes.
pub(crate) fn skip_inert(text: &[u8], start: usize) -> Option<usize> {
    match text[start..] {
        [b'"', ..] => Some(string_end(text, start)),
        [b'/', b'/', ..] => Some(line_end(text, start)),
        [b'/', b'*', ..] => {
            let (mut at, len) = (start + 3, text.len());
            while at < len {
                if text[at] == b'/' && text[at - 1] == b'*' {
                    return Some(at + 1);
                }
                at += 1;
            }
            None
        }
        _ => Some(start + 1),
    }
}

fn line_end(text: &[u8], mut at: usize) -> usize {
    let len = text.len();
    while at < len && text[at] != b'\n' {
        at += 1;
    }
    at
}

/// A string ends with its line at the latest, so that a stray quote hides nothing further on.
fn string_end(text: &[u8], start: usize) -> usize {
    let (mut at, len) = (start + 1, text.len());
    while at < len && text[at] != b'\n' {
        match text[at] {
            b'"' => return at + 1,
            b'\\' if at + 1 < len && text[at + 1] != b'\n' => at += 2,
            _ => at += 1,
        }
    }
    at
}
