//! Reads the declaration of one kernel parameter.

use super::lexer::Lexer;
use crate::{Error, Kind, Param};

/// Reads what follows `.param`, and lays it out after `params`.
pub(super) fn read(lexer: &mut Lexer<'_>, params: &[Param]) -> Result<Param, Error> {
    let start = *lexer;
    let too_large = || start.error("the parameters are too large");

    let mut scalar = None;
    let mut stated_align = 1;
    let mut lanes = 1;
    let mut pointer = false;
    while let token @ [b'.', ..] = lexer.token() {
        let place = *lexer;
        lexer.advance();
        match token {
            b".align" => {
                let align = lexer.integer()?;
                if !align.is_power_of_two() {
                    return Err(place.error(format!("alignment {align} is not a power of two")));
                }
                // After `.ptr`, it describes the pointee.
                if !pointer {
                    stated_align = align as usize;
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
    lexer.name("a parameter name")?;
    let (scalar_size, scalar_kind) =
        scalar.ok_or_else(|| start.expected("a known parameter type"))?;

    let element = scalar_size * lanes;
    let mut size = element;
    let mut kind = match (lanes, pointer) {
        (1, true) => Kind::Pointer,
        (1, false) => scalar_kind,
        _ => Kind::Aggregate,
    };
    while lexer.eat("[") {
        size = size
            .checked_mul(lexer.integer()? as usize)
            .ok_or_else(too_large)?;
        kind = Kind::Aggregate;
        if !lexer.eat("]") {
            return Err(lexer.expected("`]`"));
        }
    }

    let align = stated_align.max(element);
    let offset = params
        .last()
        .map_or(0, |last| last.offset + last.size)
        .checked_next_multiple_of(align)
        .filter(|offset| offset.checked_add(size).is_some())
        .ok_or_else(too_large)?;
    Ok(Param::new(offset, size, Some(align), kind))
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
        b".texref" | b".samplerref" | b".surfref" => (8, Kind::Untyped),
        _ => return None,
    })
}
