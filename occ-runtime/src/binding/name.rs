//! Entry names that are built from types and values, and compared without building them.

use std::fmt::{self, Display, Write};

use super::fit::assert_truthful;
use crate::{KernelType, memo::mix};

/// One `{x}` of a name.
#[derive(Clone, Copy)]
pub enum Part<'a> {
    /// Text, such as a type's suffix.
    Text(&'a str),
    /// An integer.
    Number(i128),
    /// Anything else that prints.
    Shown(&'a dyn Display),
}

impl Part<'_> {
    /// `{T}`, between angle brackets or not.
    #[inline]
    pub const fn of_type<T: KernelType>(in_template: bool) -> Self {
        const { assert_truthful::<T>() };
        Self::Text(if in_template { T::CPP_NAME } else { T::SUFFIX })
    }
}

impl Display for Part<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Text(text) => f.write_str(text),
            Self::Number(number) => number.fmt(f),
            Self::Shown(value) => value.fmt(f),
        }
    }
}

/// A value on its way into a name. `(&Word(&x)).part()` finds [`Plain`] where it applies, and else [`Shown`].
pub struct Word<'a, T: ?Sized>(pub &'a T);

/// Values that are compared without formatting.
pub trait Plain<'a> {
    /// The value as a part of a name.
    fn part(&self) -> Part<'a>;
}

/// Values that are formatted, though into no buffer.
pub trait Shown<'a, T> {
    /// The value as a part of a name. With the bound here, rustc names it rather than this trait when it is unmet.
    fn part(&self) -> Part<'a>
    where
        T: Display;
}

macro_rules! plain {
    ($($ty:ty),* => |$value:ident| $part:expr) => {$(
        impl<'a> Plain<'a> for Word<'a, $ty> {
            #[inline]
            fn part(&self) -> Part<'a> {
                let $value = self.0;
                $part
            }
        }
    )*};
}
plain!(u8, u16, u32, u64, usize, i8, i16, i32, i64, isize => |value| Part::Number(*value as i128));
plain!(&str, String, &String => |value| Part::Text(value));
plain!(bool => |value| Part::Text(if *value { "true" } else { "false" }));

impl<'a, T> Shown<'a, T> for &Word<'a, T> {
    #[inline]
    fn part(&self) -> Part<'a>
    where
        T: Display,
    {
        Part::Shown(self.0)
    }
}

/// The variable parts of a name; the text between them belongs to the binding.
#[derive(Clone, Copy)]
pub(crate) struct Name<'a>(pub &'a [Part<'a>]);

#[derive(Debug, PartialEq)]
pub(crate) struct OwnedName(Vec<OwnedPart>);

#[derive(Debug, PartialEq)]
enum OwnedPart {
    Text(String),
    Number(i128),
}

/// Hands what is written to a function, which can stop the writing.
struct Sink<F>(F);

impl<F: FnMut(&str) -> bool> Write for Sink<F> {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        if (self.0)(text) {
            Ok(())
        } else {
            Err(fmt::Error)
        }
    }
}

#[inline(always)]
fn digest_text(hash: u64, text: &str) -> u64 {
    text.bytes().fold(hash, |hash, byte| {
        hash.wrapping_mul(33).wrapping_add(byte.into())
    })
}

impl Name<'_> {
    /// Joins the parts with the `pieces` around them, of which there is one more.
    pub fn render(self, pieces: &[&str]) -> String {
        let mut name = String::new();
        for (index, piece) in pieces.iter().enumerate() {
            name.push_str(piece);
            name.extend(self.0.get(index).map(Part::to_string));
        }
        name
    }

    pub fn to_owned(self) -> OwnedName {
        let own = |part: &Part| match *part {
            Part::Number(number) => OwnedPart::Number(number),
            _ => OwnedPart::Text(part.to_string()),
        };
        OwnedName(self.0.iter().map(own).collect())
    }

    #[inline(always)]
    pub fn digest(self, hash: u64) -> u64 {
        self.0.iter().fold(hash, |hash, part| {
            let word = match *part {
                Part::Text(text) => digest_text(0, text),
                Part::Number(number) => number as u64,
                Part::Shown(value) => digest_shown(value),
            };
            mix(hash, word)
        })
    }

    #[inline(always)]
    pub fn equals(self, owned: &OwnedName) -> bool {
        // A plain loop, which is unrolled in each wrapper.
        let mut equal = self.0.len() == owned.0.len();
        for (index, part) in self.0.iter().enumerate() {
            equal &= match (part, owned.0.get(index)) {
                (Part::Text(text), Some(OwnedPart::Text(owned))) => text == owned,
                (Part::Number(number), Some(OwnedPart::Number(owned))) => number == owned,
                (Part::Shown(value), Some(OwnedPart::Text(owned))) => prints_as(*value, owned),
                _ => false,
            };
        }
        equal
    }
}

fn digest_shown(value: &dyn Display) -> u64 {
    let mut hash = 0;
    let mut sink = Sink(|text: &str| {
        hash = digest_text(hash, text);
        true
    });
    // A `Display` that fails matches no entry in `prints_as`.
    let _ = write!(sink, "{value}");
    hash
}

fn prints_as(value: &dyn Display, mut rest: &str) -> bool {
    let mut sink = Sink(|text: &str| rest.strip_prefix(text).map(|tail| rest = tail).is_some());
    write!(sink, "{value}").is_ok() && rest.is_empty()
}
