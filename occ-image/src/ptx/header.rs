//! Reads the header of a module, and those of its entries.

use super::lexer::{Lexer, number};
use super::param::Type;
use crate::entry::Entry;
use crate::error::Error;
use crate::signature::Param;

/// Reads `.version` and its number.
pub(super) fn version(lexer: &mut Lexer<'_>) -> Result<(u32, u32), Error> {
    if !lexer.eat(".version") {
        return Err(lexer.expected("`.version`"));
    }
    let invalid = |lexer: &Lexer<'_>| lexer.expected("a version such as `8.0`");
    let major = number(lexer.token(), 10).ok_or_else(|| invalid(lexer))?;
    lexer.advance();
    let minor = lexer
        .token()
        .strip_prefix(b".")
        .and_then(|digits| number(digits, 10));
    let minor = minor.ok_or_else(|| invalid(lexer))?;
    lexer.advance();
    Ok((major, minor))
}

/// Reads `.target`, and picks the architecture from among its options.
pub(super) fn target<'a>(lexer: &mut Lexer<'a>) -> Result<Option<&'a str>, Error> {
    while !lexer.eat(".target") {
        if matches!(lexer.token(), b"" | b".entry" | b".func") {
            return Err(lexer.expected("`.target`"));
        }
        lexer.advance();
    }
    let mut target = None;
    loop {
        let option = lexer.name("a target such as `sm_90`")?;
        if option.starts_with("sm_") || option.starts_with("compute_") {
            target = Some(option);
        }
        if !lexer.eat(",") {
            return Ok(target);
        }
    }
}

/// Reads what follows an entry's name, up to its body. A declaration without a body gives `None`.
pub(super) fn entry(lexer: &mut Lexer<'_>, name: &str) -> Result<Option<Entry>, Error> {
    let mut entry = Entry::named(name.to_owned());
    if lexer.eat("(") {
        entry.params = param_list(lexer)?;
    }
    loop {
        let token = lexer.token();
        match token {
            b"{" => return Ok(Some(entry)),
            b"" | b"}" | b".param" => return Err(lexer.expected("`{`")),
            b".entry" | b".func" => return Ok(None),
            _ => lexer.advance(),
        }
        match token {
            b".maxntid" => entry.max_threads = Some(shape(lexer)?),
            b".reqntid" => entry.required_threads = Some(shape(lexer)?),
            b".reqnctapercluster" => entry.cluster = Some(shape(lexer)?),
            b".explicitcluster" => entry.explicit_cluster = true,
            b".blocksareclusters" => entry.blocks_are_clusters = true,
            b".maxclusterrank" => entry.max_cluster_blocks = Some(lexer.integer()?),
            b".pragma" => {
                while lexer.token().starts_with(b"\"") || lexer.token() == b"," {
                    lexer.advance();
                }
                lexer.eat(";");
            }
            // Before a body, it can only have ended a directive of a later ISA.
            b";" if lexer.token() != b"{" => return Ok(None),
            _ => {}
        }
    }
}

fn param_list(lexer: &mut Lexer<'_>) -> Result<Vec<Param>, Error> {
    let mut params = Vec::new();
    while !lexer.eat(")") {
        if !params.is_empty() && !lexer.eat(",") {
            return Err(lexer.expected("`,` or `)`"));
        }
        if !lexer.eat(".param") {
            return Err(lexer.expected("`.param`"));
        }
        Type::read(lexer)?.declare(lexer, &mut params)?;
    }
    Ok(params)
}

/// Reads the parameters that a body declares, which is where they were before ISA 1.4.
pub(super) fn body_params(mut lexer: Lexer<'_>) -> Result<Vec<Param>, Error> {
    let mut params = Vec::new();
    loop {
        let token = lexer.token();
        lexer.advance();
        match token {
            b"" | b".entry" | b".func" => return Ok(params),
            // Only at the start of a statement, unlike in `ld.param`.
            b"{" | b";" if lexer.eat(".param") => {
                let shared_type = Type::read(&mut lexer)?;
                shared_type.declare(&mut lexer, &mut params)?;
                while lexer.eat(",") {
                    shared_type.declare(&mut lexer, &mut params)?;
                }
            }
            _ => {}
        }
    }
}

fn shape(lexer: &mut Lexer<'_>) -> Result<[u32; 3], Error> {
    let mut shape = [lexer.integer()?, 1, 1];
    for axis in &mut shape[1..] {
        if lexer.eat(",") {
            *axis = lexer.integer()?;
        }
    }
    Ok(shape)
}
