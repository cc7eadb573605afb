//! An instruction as it is written, and its operands.

use std::ops::Range;

use super::declaration::{Space, Type};

/// The text of one instruction, known or not.
#[derive(Clone, Debug, PartialEq)]
pub struct Statement<'a> {
    /// Its `@p` or `@!p`.
    pub guard: Option<Guard>,
    /// `ld` of `ld.global.f32`. Empty for a statement that could not be read.
    pub opcode: &'a str,
    /// `global` and `f32` of `ld.global.f32`.
    pub modifiers: Vec<&'a str>,
    /// The last type among the modifiers. Of `cvt`, that is the source's.
    pub ty: Option<Type>,
    /// The first state space among the modifiers. An access with none is generic.
    pub space: Option<Space>,
    /// The `4` of `.v4`; 1 if it is no vector.
    pub lanes: u8,
    /// Its operands, in order.
    pub operands: Vec<Operand<'a>>,
    /// Its text, from the guard to the `;`.
    pub range: Range<usize>,
    /// Where the opcode starts, after any guard.
    pub opcode_start: usize,
    /// The `.loc` in force.
    pub loc: Option<Loc>,
    /// For inlined code, the innermost line that is in the file of `loc`, and so not in one of CUDA's headers.
    pub(crate) inner_loc: Option<Loc>,
    /// Whether the last `.loc` has line 0, as when the compiler made one statement of several.
    pub(crate) lacks_line: bool,
}

/// The predicate under which an instruction runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Guard {
    /// Its position in [`Function::registers`](super::function::Function::registers).
    pub register: usize,
    /// Whether it is `@!p`.
    pub negated: bool,
}

/// A line of source code. For inlined code, it is the line of the outermost call.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Loc {
    /// The number of a `.file`.
    pub file: u32,
    /// The line, from 1.
    pub line: u32,
}

/// An operand, with its names resolved. Positions refer to the lists of the function.
#[derive(Clone, Debug, PartialEq)]
pub enum Operand<'a> {
    /// A register.
    Register(usize),
    /// A special register, such as `%tid.x`.
    Special(&'a str),
    /// An integer.
    Integer(i64),
    /// A floating-point literal, as it is written.
    Float(&'a str),
    /// The address of a parameter or variable of the function, plus bytes.
    Variable(usize, i64),
    /// The address of a symbol that the function does not declare, plus bytes.
    Symbol(&'a str, i64),
    /// The target of a branch.
    Label(usize),
    /// `[base + offset]`.
    Address(Box<MemoryOperand<'a>>),
    /// `{a, b}`.
    Vector(Vec<Operand<'a>>),
    /// `(a, b)` of a call, or the targets of `brx.idx`.
    List(Vec<Operand<'a>>),
    /// `a|b`.
    Pair(Vec<Operand<'a>>),
    /// `!p`.
    Not(usize),
    /// `_`.
    Sink,
    /// Anything else, such as `%v.x` or an expression, with the names that it mentions.
    Other(Vec<Operand<'a>>),
}

/// A memory operand.
#[derive(Clone, Debug, PartialEq)]
pub struct MemoryOperand<'a> {
    /// A register, a variable, a symbol or an integer; or else `Other`.
    pub base: Operand<'a>,
    /// Bytes past the base. It includes any offset of a variable or symbol.
    pub offset: i64,
    /// What follows a comma, such as the coordinates in a texture.
    pub rest: Vec<Operand<'a>>,
    /// Its text, with the brackets.
    pub range: Range<usize>,
}

impl<'a> Statement<'a> {
    /// Whether it has a modifier, given without its dot.
    pub fn has(&self, modifier: &str) -> bool {
        self.modifiers.contains(&modifier)
    }

    /// The size of its type times its lanes: what `ld`, `st`, `atom` and `red` access.
    pub fn bytes(&self) -> Option<u32> {
        Some(u32::from(self.ty?.size) * u32::from(self.lanes))
    }

    /// Its memory operands, each with its position.
    pub fn addresses(&self) -> impl Iterator<Item = (usize, &MemoryOperand<'a>)> {
        let operands = self.operands.iter().enumerate();
        operands.filter_map(|(position, operand)| match operand {
            Operand::Address(address) => Some((position, &**address)),
            _ => None,
        })
    }

    /// The operand that it writes. An unknown instruction is taken to write its first.
    pub fn destination(&self) -> Option<&Operand<'a>> {
        let [first, ..] = &self.operands[..] else {
            return None;
        };
        let writes = match self.opcode.as_bytes() {
            b"bra" | b"brx" | b"nanosleep" | b"stackrestore" | b"pmevent" => false,
            b"bar" | b"barrier" => self.has("red"),
            b"call" => matches!(first, Operand::List(_)),
            b"tcgen05" => self.has("ld"),
            _ => !matches!(first, Operand::Address(_) | Operand::Integer(_)),
        };
        if writes { Some(first) } else { None }
    }

    /// The operands after its destination.
    pub fn sources(&self) -> &[Operand<'a>] {
        match self.destination() {
            Some(_) => &self.operands[1..],
            None => &self.operands,
        }
    }
}

impl Operand<'_> {
    /// Visits every operand within this one that holds no other. `!p` is visited as `p`.
    pub fn each(&self, visit: &mut impl FnMut(&Self)) {
        match self {
            Self::Address(address) => {
                address.base.each(visit);
                address.rest.iter().for_each(|part| part.each(visit));
            }
            Self::Vector(parts) | Self::List(parts) | Self::Pair(parts) | Self::Other(parts) => {
                parts.iter().for_each(|part| part.each(visit));
            }
            Self::Not(register) => visit(&Self::Register(*register)),
            _ => visit(self),
        }
    }
}
