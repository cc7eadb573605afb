//! Types, state spaces and the declarations of variables.

use std::ops::Range;

use super::lexer::{Lexer, Mistake};
use crate::signature::Kind;

/// How the bits of a value are meant.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Class {
    /// `.bN`: it does not say.
    Bits,
    /// `.uN`.
    Unsigned,
    /// `.sN`.
    Signed,
    /// `.fN`, `.bf16` and their pairs.
    Float,
    /// `.pred`.
    Predicate,
}

/// A fundamental type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Type {
    /// How its bits are meant.
    pub class: Class,
    /// Its size in bytes; 0 for a predicate. A pair such as `.f16x2` counts as one value.
    pub size: u8,
}

impl Type {
    /// The type that a modifier names, given without its dot.
    pub fn named(name: &[u8]) -> Option<Self> {
        let (class, bits) = match name {
            b"pred" => (Class::Predicate, name),
            [b'b', b'f', bits @ ..] | [b't', b'f', bits @ ..] | [b'f', bits @ ..] => {
                (Class::Float, bits)
            }
            [b'b', bits @ ..] => (Class::Bits, bits),
            [b'u', bits @ ..] => (Class::Unsigned, bits),
            [b's', bits @ ..] => (Class::Signed, bits),
            _ => return None,
        };
        let size = match bits {
            b"pred" if matches!(class, Class::Predicate) => 0,
            b"8" => 1,
            b"16" => 2,
            b"32" | b"16x2" => 4,
            b"64" | b"32x2" => 8,
            b"128" => 16,
            _ => return None,
        };
        Some(Self { class, size })
    }
}

/// A state space.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Space {
    /// `.reg`.
    Reg,
    /// `.param`, of a kernel or of a function.
    Param,
    /// `.local`.
    Local,
    /// `.shared`, of the block or of the cluster.
    Shared,
    /// `.global`.
    Global,
    /// `.const`.
    Const,
}

impl Space {
    /// The space that a modifier names, given without its dot.
    pub fn named(name: &[u8]) -> Option<Self> {
        Some(match name {
            b"reg" => Self::Reg,
            b"param" | b"param::entry" | b"param::func" => Self::Param,
            b"local" => Self::Local,
            b"shared" | b"shared::cta" | b"shared::cluster" => Self::Shared,
            b"global" | b"tex" => Self::Global,
            b"const" => Self::Const,
            _ => return None,
        })
    }
}

/// A declared variable or parameter.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Variable {
    /// Where its name stands in the text.
    pub name: Range<usize>,
    /// Where the directives after its state space start.
    pub type_start: usize,
    /// Its state space.
    pub space: Space,
    /// The type of one element; `None` for a texture, a surface or an unknown type.
    pub element: Option<Type>,
    /// How a kernel takes it as a parameter; `None` if its type is not known to be one that can be passed.
    pub kind: Option<Kind>,
    /// Its size in bytes. `None` for an array with no length, such as dynamic shared memory.
    pub size: Option<usize>,
    /// Its own alignment in bytes.
    pub align: usize,
    /// Whether it has `[…]` or is a vector.
    pub is_array: bool,
    /// Whether a parameter is marked `.ptr`.
    pub is_pointer: bool,
    /// Whether it is `__managed__`.
    pub is_managed: bool,
    /// The `n` of `name<n>`, which declares `name0` and so on.
    pub count: Option<usize>,
    /// The text after its `=`.
    pub initializer: Option<Range<usize>>,
}

impl Variable {
    /// Reads a state space and a type, which `declare` names.
    pub(super) fn read<'a>(lexer: &mut Lexer<'a>) -> Result<Self, Mistake<'a>> {
        let start = *lexer;
        let (mut space, mut element, mut kind, mut lanes, mut align) = (None, None, None, 1, 1);
        let (mut is_pointer, mut is_managed, mut type_start) = (false, false, 0);
        while let [b'.', word @ ..] = lexer.token() {
            lexer.advance();
            match word {
                b"align" => {
                    let stated = alignment(lexer)?;
                    // After a parameter's type, with `.ptr` or without, it describes the pointee.
                    if element.is_none() || space != Some(Space::Param) {
                        align = stated.max(align);
                    }
                }
                b"ptr" => is_pointer = true,
                b"v2" => lanes = 2,
                b"v4" => lanes = 4,
                b"v8" => lanes = 8,
                b"attribute" => is_managed |= attribute(lexer),
                _ if space.is_none() => (space, type_start) = (Space::named(word), lexer.offset()),
                // Anything that is not a type is the pointee's space, or an attribute of a later ISA.
                _ if element.is_none() && kind.is_none() => {
                    element = Type::named(word);
                    kind = kind_of(word, element);
                }
                _ => {}
            }
        }
        let size = element.map(|element| usize::from(element.size) * lanes);
        Ok(Self {
            name: 0..0,
            type_start,
            space: space.ok_or(start.expected("a state space"))?,
            element,
            kind: kind.map(|kind| match (lanes, is_pointer) {
                (1, true) => Kind::Pointer,
                (1, false) => kind,
                _ => Kind::Aggregate,
            }),
            size,
            align: align.max(size.unwrap_or(1)),
            is_array: lanes > 1,
            is_pointer,
            is_managed,
            count: None,
            initializer: None,
        })
    }

    /// Reads one name of this type, with its lengths and its initializer.
    pub(super) fn declare<'a>(&self, lexer: &mut Lexer<'a>) -> Result<Self, Mistake<'a>> {
        let is_param = matches!(self.space, Space::Param);
        let mut variable = self.clone();
        variable.name = lexer.name(if is_param {
            "a parameter name"
        } else {
            "a name"
        })?;
        if lexer.eat_mark(b'<') {
            variable.count = Some(lexer.integer()? as usize);
            lexer.expect(b'>', "`>`")?;
        }
        while lexer.eat_mark(b'[') {
            let length = lexer.eat_integer().and_then(|n| usize::try_from(n).ok());
            variable.size = (variable.size.zip(length)).and_then(|(a, b)| a.checked_mul(b));
            (variable.is_array, variable.kind) = (true, self.kind.and(Some(Kind::Aggregate)));
            lexer.expect(
                b']',
                if length.is_some() {
                    "`]`"
                } else {
                    "a 32-bit integer"
                },
            )?;
        }
        if !is_param && lexer.eat_mark(b'=') {
            let start = lexer.offset();
            skip_value(lexer);
            variable.initializer = Some(start..lexer.previous_end().max(start));
        }
        Ok(variable)
    }

    /// Reads a whole declaration with its `;`.
    pub(super) fn read_all<'a>(lexer: &mut Lexer<'a>) -> Result<Vec<Self>, Mistake<'a>> {
        let unnamed = Self::read(lexer)?;
        let mut all = vec![unnamed.declare(lexer)?];
        while lexer.eat_mark(b',') {
            all.push(unnamed.declare(lexer)?);
        }
        lexer.expect(b';', "`;`")?;
        Ok(all)
    }
}

fn alignment<'a>(lexer: &mut Lexer<'a>) -> Result<usize, Mistake<'a>> {
    let start = *lexer;
    match lexer.integer()? {
        align if align.is_power_of_two() => Ok(align as usize),
        _ => Err(start.expected("a power of two")),
    }
}

/// How a parameter is passed whose type has this name.
fn kind_of(name: &[u8], ty: Option<Type>) -> Option<Kind> {
    Some(match (name, ty.map(|ty| ty.class)) {
        // These are bound apart from the parameter block, and a cubin gives them no size either.
        (b"texref" | b"samplerref" | b"surfref", _) | (_, Some(Class::Bits)) => Kind::Untyped,
        (_, None | Some(Class::Predicate)) => return None,
        ([.., b'x', _], _) => Kind::Aggregate,
        (_, Some(Class::Float)) => Kind::Float,
        (_, Some(Class::Signed | Class::Unsigned)) => Kind::Integer,
    })
}

/// Steps over the parentheses of an `.attribute`, and says whether they hold `.managed`.
pub(super) fn attribute(lexer: &mut Lexer<'_>) -> bool {
    let (mut depth, mut managed) = (0_usize, false);
    loop {
        match lexer.token() {
            b"(" => depth += 1,
            b"" | b";" => return managed,
            _ if depth == 0 => return managed,
            b")" => depth -= 1,
            token => managed |= token == b".managed",
        }
        lexer.advance();
        if depth == 0 {
            return managed;
        }
    }
}

/// Goes to the `;`, or to a `,` outside brackets.
fn skip_value(lexer: &mut Lexer<'_>) {
    let mut depth = 0_usize;
    loop {
        match lexer.first() {
            0 | b';' => return,
            b',' if depth == 0 => return,
            b'{' | b'(' => depth += 1,
            b'}' | b')' => depth = depth.saturating_sub(1),
            _ => {}
        }
        lexer.advance();
    }
}
