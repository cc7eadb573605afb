//! Compares types in a way that rustc can evaluate, since a macro cannot resolve an alias.

use std::fmt;

/// The kinds of number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ElementClass {
    /// A signed integer.
    Signed,
    /// An unsigned integer, or a `bool`.
    Unsigned,
    /// An IEEE float.
    Float,
    /// A `bf16`.
    BFloat,
}

/// A type of number. It is shown as Rust spells it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Element {
    /// Its kind.
    pub class: ElementClass,
    /// Its size in bytes.
    pub size: usize,
}

impl Element {
    /// Whether it is an integer of either sign.
    pub const fn is_integer(self) -> bool {
        matches!(self.class, ElementClass::Signed | ElementClass::Unsigned)
    }

    /// Whether the two are the same, apart from their signs.
    const fn is_like(self, other: Self) -> bool {
        let same_class = self.class as u8 == other.class as u8;
        self.size == other.size && (same_class || self.is_integer() && other.is_integer())
    }

    /// Whether `passed` differs from it just by the sign. Bytes carry anything, so theirs does not count.
    const fn has_other_sign(self, passed: Passed) -> bool {
        let (Passed::Buffer(Some(given)) | Passed::Number(given)) = passed else {
            return false;
        };
        self.size > 1 && self.is_like(given) && self.class as u8 != given.class as u8
    }

    /// Whether one type commonly carries the other: bytes carry anything, and integers carry halves.
    const fn may_carry(self, other: Self) -> bool {
        let is_word =
            matches!(self.class, ElementClass::Unsigned) || self.is_integer() && self.size == 2;
        self.size == 1 || is_word && !other.is_integer() && other.size == 2
    }
}

impl fmt::Display for Element {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let prefix = match self.class {
            ElementClass::Signed => "i",
            ElementClass::Unsigned => "u",
            ElementClass::Float => "f",
            ElementClass::BFloat => "bf",
        };
        write!(f, "{prefix}{}", self.size * 8)
    }
}

/// What a binding passes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Passed {
    /// A buffer, with its element if that is a number and is known.
    Buffer(Option<Element>),
    /// A number that is not meant as an address.
    Number(Element),
    /// Anything else, which fits every parameter. That includes `u64`, since it is `CUdeviceptr`.
    Other,
}

/// What an image shows of a parameter's type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Expected {
    /// Nothing.
    Anything,
    /// A pointer to anything.
    Pointer,
    /// A pointer whose C++ type has this element.
    Declared(Element),
    /// As `Declared`, where the source is at hand, so that the sign counts too.
    ExactPointer(Element),
    /// A number whose type in the source is this one, with its sign.
    ExactNumber(Element),
    /// A pointer to data that the body computes with as this type.
    Computed(Element),
    /// As `Computed`, where the data is only read or only written. It may then be the bits of another type of that size.
    Bits(Element),
    /// A number, with its C++ type if that is known.
    Number(Option<Element>),
}

impl Expected {
    /// Whether a right binding could pass this.
    pub const fn fits(self, passed: Passed) -> bool {
        match (self, passed) {
            (Self::Anything, _) | (_, Passed::Other) => true,
            (Self::ExactPointer(found), _) => {
                Self::Declared(found).fits(passed) && !found.has_other_sign(passed)
            }
            (Self::ExactNumber(found), _) => {
                Self::Number(Some(found)).fits(passed) && !found.has_other_sign(passed)
            }
            (Self::Number(None), Passed::Number(_)) => true,
            // A difference in size is an error already, and is not reported twice.
            (Self::Number(Some(found)), Passed::Number(given)) => {
                found.size != given.size
                    || found.is_like(given)
                    || found.may_carry(given)
                    || given.may_carry(found)
            }
            (Self::Number(_), Passed::Buffer(_)) | (_, Passed::Number(_)) => false,
            (Self::Pointer, _) | (_, Passed::Buffer(None)) => true,
            (Self::Declared(found), Passed::Buffer(Some(given))) => {
                found.is_like(given) || found.may_carry(given) || given.may_carry(found)
            }
            (Self::Bits(found), Passed::Buffer(Some(given))) => {
                let is_cast = found.is_integer() != given.is_integer() && found.size == given.size;
                is_cast || Self::Computed(found).fits(passed)
            }
            // A compiler may load only a part of an integer, and drops a cast from bits to a float.
            (Self::Computed(found), Passed::Buffer(Some(given))) => {
                let as_bits =
                    matches!(given.class, ElementClass::Unsigned) && given.size == found.size;
                let as_integer = found.is_integer() && (given.is_integer() || given.size <= 2);
                found.is_like(given) || given.may_carry(found) || as_bits || as_integer
            }
        }
    }
}
