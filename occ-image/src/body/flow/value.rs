//! What is known of a value, and how operations change that.
//!
//! Every operation is monotone: as its operands come to stand for more, so does its result.

/// A set of origins, one bit each. `Origins` gives out the bits after these three.
pub type Set = u128;
/// An address that comes from memory, or from anywhere else that cannot be followed.
pub const UNTRACED: Set = 1;
/// A local variable or a parameter, whose contents are followed.
pub const STACK: Set = 2;
/// In `mixed` only: a sure pointer went into the number, so adding it may reach another buffer.
pub const FROM_POINTER: Set = 4;

/// A set of the inputs that a value depends on. The first four have a bit for each axis.
pub type Inputs = u16;
pub const TID: Inputs = 1;
pub const CTAID: Inputs = 1 << 3;
pub const NTID: Inputs = 1 << 6;
pub const NCTAID: Inputs = 1 << 9;
pub const PARAM: Inputs = 1 << 12;
/// Memory, or arithmetic that is not followed.
pub const DATA: Inputs = 1 << 13;
/// `%laneid`, `%warpid` and their like.
pub const LANE: Inputs = 1 << 14;
pub const SMEM_SIZE: Inputs = 1 << 15;
/// Multiplies the bit of `x` into those of all three axes.
pub const ALL_AXES: Inputs = 0b111;

/// In place of a stack object's number.
pub const NO_OBJECT: u32 = u32::MAX;
pub const ANY_OBJECT: u32 = u32::MAX - 1;

/// No access is wider than two to this power.
const MAX_ZEROS: u8 = 7;

/// A number exactly, or an address's distance from its base.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    Unset,
    Constant(i64),
    /// One index register times a factor.
    Index(Inputs, i64),
    Any,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Value {
    /// Origins that it may be an offset from, and that are surely addresses.
    pub pointer: Set,
    /// Origins that it may be an offset from, and that may be addresses or numbers.
    pub plain: Set,
    /// Origins that went into it in any other way, as an index does.
    pub mixed: Set,
    /// It may be a number with no base.
    pub number: bool,
    /// It may be the constant 0, which is also the null pointer.
    pub zero: bool,
    /// The stack object that it points into.
    pub object: u32,
    pub form: Form,
    /// How many low bits of the number, or of the distance from the base, are 0.
    pub zeros: u8,
    pub inputs: Inputs,
}

impl Value {
    pub const UNSET: Self = Self {
        pointer: 0,
        plain: 0,
        mixed: 0,
        number: false,
        zero: false,
        object: NO_OBJECT,
        form: Form::Unset,
        zeros: MAX_ZEROS,
        inputs: 0,
    };
    /// Data too narrow to be an address.
    pub const DATA: Self = Self::number(DATA);
    /// Data that may be an address.
    pub const WIDE_DATA: Self = Self {
        plain: UNTRACED,
        number: false,
        ..Self::DATA
    };

    pub const fn number(inputs: Inputs) -> Self {
        Self {
            number: true,
            form: Form::Any,
            zeros: 0,
            inputs,
            ..Self::UNSET
        }
    }

    pub fn constant(value: i64) -> Self {
        Self {
            number: value != 0,
            zero: value == 0,
            form: Form::Constant(value),
            zeros: (value | 1 << MAX_ZEROS).trailing_zeros() as u8,
            ..Self::UNSET
        }
    }

    pub fn address(origin: Set, offset: i64) -> Self {
        Self {
            pointer: origin,
            number: false,
            zero: false,
            ..Self::constant(offset)
        }
    }

    pub fn bases(&self) -> Set {
        self.pointer | self.plain
    }

    fn may_be_number(&self) -> bool {
        self.number || self.zero || self.plain != 0
    }

    /// Makes this value stand for `other` too, and says whether that changed it.
    pub fn join(&mut self, other: &Self) -> bool {
        let before = *self;
        self.pointer |= other.pointer;
        self.plain |= other.plain;
        self.mixed |= other.mixed;
        self.number |= other.number;
        self.zero |= other.zero;
        self.inputs |= other.inputs;
        self.object = join_objects(self.object, other.object);
        self.zeros = fewer(self.zeros, other.zeros);
        self.form = match (self.form, other.form) {
            (Form::Unset, form) | (form, Form::Unset) => form,
            (Form::Any, _) => Form::Any,
            (a, b) if a == b => a,
            _ => Form::Any,
        };
        *self != before
    }

    /// This value as a mere number, apart from the bases in `kept`.
    pub fn without_bases(&self, kept: Set) -> Self {
        let mut value = *self;
        let lost = (self.pointer | self.plain) & !kept;
        if lost != 0 {
            value.mixed |= lost
                | if self.pointer & lost != 0 {
                    FROM_POINTER
                } else {
                    0
                };
            value.pointer &= kept;
            value.plain &= kept;
            (value.number, value.form, value.zeros) = (true, Form::Any, 0);
        }
        if kept & STACK == 0 {
            value.object = NO_OBJECT;
        }
        value
    }

    /// The result of an operation that makes a number of anything.
    pub fn mix(&self, other: &Self) -> Self {
        Self {
            mixed: self.without_bases(0).mixed | other.without_bases(0).mixed,
            ..Self::number(self.inputs | other.inputs)
        }
    }

    /// A sum has one base. So whatever is added to a sure pointer is a number.
    pub fn add(&self, other: &Self) -> Self {
        let kept = |a: &Self, b: &Self| if b.may_be_number() { a.plain } else { 0 };
        let beside_pointer = |a: &Self, b: &Self| if b.pointer != 0 { a.plain } else { 0 };
        let two_bases = self.bases() != 0 && other.bases() != 0;
        Self {
            pointer: self.pointer | other.pointer,
            plain: kept(self, other) | kept(other, self),
            mixed: self.mixed
                | other.mixed
                | beside_pointer(self, other)
                | beside_pointer(other, self),
            number: (self.number || self.zero) && (other.number || other.zero),
            zero: false,
            object: join_objects(self.object, other.object),
            form: match (self.form, other.form) {
                (Form::Unset, _) | (_, Form::Unset) => Form::Unset,
                _ if two_bases => Form::Any,
                (Form::Constant(a), Form::Constant(b)) => Form::Constant(a.wrapping_add(b)),
                (Form::Constant(0), form) | (form, Form::Constant(0)) => form,
                _ => Form::Any,
            },
            zeros: if two_bases {
                0
            } else {
                fewer(self.zeros, other.zeros)
            },
            inputs: self.inputs | other.inputs,
        }
    }

    pub fn subtract(&self, other: &Self) -> Self {
        let mut difference = Self::UNSET;
        if other.may_be_number() {
            difference = self.add(&other.multiply(&Self::constant(-1)));
        }
        if other.pointer != 0 {
            difference.join(&self.mix(other));
        }
        difference
    }

    pub fn multiply(&self, other: &Self) -> Self {
        let (a, b) = (self.without_bases(0), other.without_bases(0));
        Self {
            mixed: a.mixed | b.mixed,
            form: match (a.form, b.form) {
                (Form::Unset, _) | (_, Form::Unset) => Form::Unset,
                (Form::Constant(a), Form::Constant(b)) => Form::Constant(a.wrapping_mul(b)),
                (Form::Index(index, a), Form::Constant(b))
                | (Form::Constant(b), Form::Index(index, a)) => {
                    Form::Index(index, a.wrapping_mul(b))
                }
                _ => Form::Any,
            },
            zeros: fewer(a.zeros + b.zeros, MAX_ZEROS),
            ..Self::number(a.inputs | b.inputs)
        }
    }
}

fn join_objects(a: u32, b: u32) -> u32 {
    match (a, b) {
        (NO_OBJECT, object) | (object, NO_OBJECT) => object,
        _ if a == b => a,
        _ => ANY_OBJECT,
    }
}

fn fewer(a: u8, b: u8) -> u8 {
    if a < b { a } else { b }
}
