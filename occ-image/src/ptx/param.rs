//! Reads the declaration of one kernel parameter.

use super::lexer::Lexer;
use crate::error::Error;
use crate::signature::{Kind, Param};

/// The part of a declaration that comes before the name.
pub(super) struct Type {
    size: usize,
    align: usize,
    kind: Kind,
}

impl Type {
    /// Reads the directives that follow `.param`.
    pub fn read(lexer: &mut Lexer<'_>) -> Result<Self, Error> {
        let start = *lexer;
        let mut scalar = None;
        let mut align = 1;
        let mut lanes = 1;
        let mut pointer = false;
        while let token @ [b'.', ..] = lexer.token() {
            lexer.advance();
            match token {
                b".align" => {
                    let stated = alignment(lexer)?;
                    // After the type, with `.ptr` or without, it describes the pointee.
                    if scalar.is_none() {
                        align = stated.max(align);
                    }
                }
                b".ptr" => pointer = true,
                b".v2" => lanes = 2,
                b".v4" => lanes = 4,
                b".v8" => lanes = 8,
                // Anything that is not a type is a state space, or an attribute of a later ISA.
                _ => scalar = scalar.or(scalar_type(token)),
            }
        }
        if lexer.token().is_empty() {
            return Err(lexer.expected("a parameter name"));
        }
        let (size, kind) = scalar.ok_or_else(|| start.expected("a known parameter type"))?;
        let kind = match (lanes, pointer) {
            (1, true) => Kind::Pointer,
            (1, false) => kind,
            _ => Kind::Aggregate,
        };
        Ok(Self {
            size: size * lanes,
            align: align.max(size * lanes),
            kind,
        })
    }

    /// Reads a name and its array length, and lays the parameter out at the end of `params`.
    pub fn declare(&self, lexer: &mut Lexer<'_>, params: &mut Vec<Param>) -> Result<(), Error> {
        let start = *lexer;
        let too_large = || start.error("the parameters are too large");

        lexer.name("a parameter name")?;
        let Self {
            mut size,
            align,
            mut kind,
        } = *self;
        if lexer.eat("[") {
            size = size
                .checked_mul(lexer.integer()? as usize)
                .ok_or_else(too_large)?;
            kind = Kind::Aggregate;
            if !lexer.eat("]") {
                return Err(lexer.expected("`]`"));
            }
        }
        let offset = params
            .last()
            .map_or(0, |last| last.offset + last.size)
            .checked_next_multiple_of(align)
            .filter(|offset| offset.checked_add(size).is_some())
            .ok_or_else(too_large)?;
        params.push(Param::new(offset, size, Some(align), kind));
        Ok(())
    }
}

fn alignment(lexer: &mut Lexer<'_>) -> Result<usize, Error> {
    let start = *lexer;
    match lexer.integer()? {
        align if align.is_power_of_two() => Ok(align as usize),
        _ => Err(start.expected("a power of two")),
    }
}

fn scalar_type(directive: &[u8]) -> Option<(usize, Kind)> {
    Some(match directive {
        b".u8" | b".s8" => (1, Kind::Integer),
        b".u16" | b".s16" => (2, Kind::Integer),
        b".u32" | b".s32" => (4, Kind::Integer),
        b".u64" | b".s64" => (8, Kind::Integer),
        b".f16" | b".bf16" => (2, Kind::Float),
        b".f32" => (4, Kind::Float),
        b".f64" => (8, Kind::Float),
        b".b8" => (1, Kind::Untyped),
        b".b16" => (2, Kind::Untyped),
        b".b32" => (4, Kind::Untyped),
        b".b64" => (8, Kind::Untyped),
        b".b128" => (16, Kind::Untyped),
        b".f16x2" | b".bf16x2" => (4, Kind::Aggregate),
        // These are bound apart from the parameter block, and a cubin gives them no size either.
        b".texref" | b".samplerref" | b".surfref" => (0, Kind::Untyped),
        _ => return None,
    })
}
