//! Entry names that are built from types and values, and compared without building them.

use std::{
    cell::RefCell,
    fmt::{self, Display, Write},
    hash::{Hash, Hasher},
    mem,
};

use rustc_hash::FxHasher;

use super::{kernel_type::KernelType, signature::assert_truthful};

/// One `{x}` of a name.
#[derive(Debug)]
pub enum Part<'a> {
    /// Text, such as a type's suffix.
    Text(&'a str),
    /// An integer.
    Number(i128),
    /// Anything else that prints.
    Printed(Printed),
}

/// What a `Display` wrote. It is asked once for each call, since it may change its answer.
#[derive(Debug)]
pub struct Printed(String);

thread_local! {
    /// Strings to print into, so that a warm call allocates nothing.
    static SPARE: RefCell<Vec<String>> = const { RefCell::new(Vec::new()) };
}

impl Printed {
    fn of(value: &dyn Display) -> Self {
        let mut text = SPARE
            .try_with(|spare| spare.borrow_mut().pop())
            .ok()
            .flatten()
            .unwrap_or_default();
        text.clear();
        // What a failing `Display` leaves is reported as a name that no entry has.
        let _ = write!(text, "{value}");
        Self(text)
    }
}

impl Drop for Printed {
    fn drop(&mut self) {
        const MOST: usize = 16;
        let _ = SPARE.try_with(|spare| {
            let mut spare = spare.borrow_mut();
            if spare.len() < MOST {
                spare.push(mem::take(&mut self.0));
            }
        });
    }
}

impl PartialEq for Part<'_> {
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn eq(&self, other: &Self) -> bool {
        match (self.content(), other.content()) {
            (Ok(text), Ok(other)) => text == other,
            (Err(number), Err(other)) => number == other,
            _ => false,
        }
    }
}

impl Hash for Part<'_> {
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn hash<H: Hasher>(&self, state: &mut H) {
        match self.content() {
            Ok(text) => text.hash(state),
            Err(number) => number.hash(state),
        }
    }
}

impl Part<'_> {
    /// `{T}`, between angle brackets or not.
    #[inline]
    pub const fn of_type<T: KernelType>(in_template: bool) -> Self {
        const { assert_truthful::<T>() };
        Self::Text(if in_template { T::CPP_NAME } else { T::SUFFIX })
    }

    /// Whether two names of one binding are equal. A comparison of slices would not be inlined into wrappers.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(crate) fn are_same(name: &[Self], kept: &[Self]) -> bool {
        for (hole, part) in name.iter().enumerate() {
            match kept.get(hole) {
                Some(kept) if *kept == *part => {}
                _ => return false,
            }
        }
        true
    }

    /// Ends a hash with `name`. In a wrapper, the compiler works out the part of it that is constant.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(crate) fn hash_after(mut hasher: FxHasher, name: &[Self]) -> u64 {
        for part in name {
            part.hash(&mut hasher);
        }
        hasher.finish()
    }

    /// The text, or else the number.
    #[inline]
    fn content(&self) -> Result<&str, i128> {
        match self {
            Self::Text(text) => Ok(text),
            Self::Printed(Printed(text)) => Ok(text),
            Self::Number(number) => Err(*number),
        }
    }

    pub(crate) fn to_static(&self) -> Part<'static> {
        self.content()
            .map_or_else(Part::Number, |text| Part::Printed(Printed(text.to_owned())))
    }
}

impl Display for Part<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.content() {
            Ok(text) => f.write_str(text),
            Err(number) => number.fmt(f),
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

/// Values that are formatted.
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
        Part::Printed(Printed::of(self.0))
    }
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use super::*;

    #[test]
    fn a_value_is_printed_once_and_its_storage_reused() {
        struct Counter(Cell<u32>);
        impl Display for Counter {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                write!(f, "call {}", self.0.replace(self.0.get() + 1))
            }
        }
        let counter = Counter(Cell::new(0));
        let first = (&Word(&counter)).part();
        assert!(first == first.to_static() && first.to_string() == "call 0");
        drop(first);
        assert_eq!((&Word(&counter)).part().to_string(), "call 1");
    }
}
