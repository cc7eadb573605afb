//! Lists the entries of a module from their headers alone, and says what is wrong with a header.

use std::collections::HashSet;

use super::declaration::Variable;
use super::header::{After, Header};
use super::lexer::{Lexer, Mistake, number};
use super::scan;
use crate::contents::Contents;
use crate::entry::Entry;
use crate::error::Error;
use crate::signature::Param;

/// The first ISA whose entries have a parameter list.
const PARAM_LISTS: (u32, u32) = (1, 4);

/// Checks that decoded text starts as PTX does, and that the driver will see all of it.
pub(crate) fn validate(text: &[u8]) -> Result<(), Error> {
    let lexer = Lexer::new(text, 0);
    if lexer.token() != b".version" {
        return Err(lexer.expected("`.version`").into());
    }
    match memchr::memchr(0, text) {
        Some(offset) => Err(Error::in_ptx(
            text,
            offset,
            "the text goes on after a NUL byte",
        )),
        None => Ok(()),
    }
}

pub(crate) fn read(text: &[u8]) -> Result<Contents, Error> {
    let mut lexer = Lexer::new(text, 0);
    let version = version(&mut lexer)?;
    let mut contents = Contents {
        version: Some(version),
        target: target(&mut lexer)?.map(|name| String::from_utf8_lossy(name).into_owned()),
        ..Contents::default()
    };

    let mut defined = HashSet::new();
    let mut at = lexer.offset();
    while let Some(start) = scan::next_entry(text, at)? {
        // An error counts the lines before it, which would take quadratic time from the file's start.
        let (before, rest) = text.split_at(start);
        let (mut lexer, mut header) = (Lexer::new(rest, 0), Header::default());
        let at_name = lexer;
        let after = header.read(&mut lexer, true);
        let name = str::from_utf8(&rest[header.name.clone()]).unwrap_or_default();
        let entry = after.map_err(Error::from).and_then(|after| match after {
            After::Body => entry(header, name, lexer, version).map(Some),
            _ => Ok(None),
        });
        match entry {
            Ok(None) => {}
            Ok(Some(entry)) if defined.insert(name) => contents.entries.push(entry),
            Ok(Some(_)) => contents.skip(None, || {
                let problem = format!("entry `{name}` is defined twice");
                at_name.error(problem).after(before)
            }),
            Err(error) => {
                let name = (!name.is_empty() && defined.insert(name)).then_some(name);
                contents.skip(name, || error.after(before));
            }
        }
        at = start + lexer.offset();
    }
    Ok(contents)
}

/// The ISA version and the architecture that a module starts with.
pub(crate) fn version_and_target(text: &[u8]) -> Result<((u32, u32), Option<String>), Error> {
    let mut lexer = Lexer::new(text, 0);
    let (version, target) = (version(&mut lexer)?, target(&mut lexer)?);
    Ok((
        version,
        target.map(|it| String::from_utf8_lossy(it).into_owned()),
    ))
}

/// Reads `.version` and its number.
fn version<'a>(lexer: &mut Lexer<'a>) -> Result<(u32, u32), Mistake<'a>> {
    if !lexer.eat(".version") {
        return Err(lexer.expected("`.version`"));
    }
    let invalid = |lexer: &Lexer<'a>| lexer.expected("a version such as `8.0`");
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
fn target<'a>(lexer: &mut Lexer<'a>) -> Result<Option<&'a [u8]>, Mistake<'a>> {
    while !lexer.eat(".target") {
        if matches!(lexer.token(), b"" | b".entry" | b".func") {
            return Err(lexer.expected("`.target`"));
        }
        lexer.advance();
    }
    let mut target = None;
    loop {
        let option = lexer.token();
        lexer.name("a target such as `sm_90`")?;
        if option.starts_with(b"sm_") || option.starts_with(b"compute_") {
            target = Some(option);
        }
        if !lexer.eat(",") {
            return Ok(target);
        }
    }
}

/// The entry of a header, given a lexer that stands on its body.
fn entry(
    mut header: Header,
    name: &str,
    body: Lexer<'_>,
    version: (u32, u32),
) -> Result<Entry, Error> {
    if version < PARAM_LISTS && header.params.is_empty() {
        header.params = body_params(body)?;
    }
    let mut entry = Entry::named(name.to_owned());
    for variable in &header.params {
        let param = lay_out(variable, entry.params.last(), body)?;
        entry.params.push(param);
    }
    entry.max_threads = header.max_threads;
    entry.required_threads = header.required_threads;
    entry.cluster = header.cluster;
    entry.max_cluster_blocks = header.max_cluster_blocks;
    entry.explicit_cluster = header.explicit_cluster;
    entry.blocks_are_clusters = header.blocks_are_clusters;
    Ok(entry)
}

/// Reads the parameters that a body declares, which is where they were before ISA 1.4.
fn body_params(mut lexer: Lexer<'_>) -> Result<Vec<Variable>, Mistake<'_>> {
    let mut params = Vec::new();
    let mut starts_statement = false;
    loop {
        match lexer.token() {
            b"" | b".entry" | b".func" => return Ok(params),
            // Unlike in `ld.param`.
            b".param" if starts_statement => params.extend(Variable::read_all(&mut lexer)?),
            token => {
                starts_statement = matches!(token, b"{" | b";");
                lexer.advance();
            }
        }
    }
}

/// Puts a parameter after the one before it.
fn lay_out(variable: &Variable, before: Option<&Param>, lexer: Lexer<'_>) -> Result<Param, Error> {
    let Some(kind) = variable.kind else {
        return Err(lexer
            .at(variable.type_start)
            .expected("a known parameter type")
            .into());
    };
    let mut at_name = lexer.at(variable.name.start);
    let too_large = move || at_name.error("the parameters are too large");
    at_name.advance();
    if at_name.eat_mark(b'[') {
        at_name.integer()?;
    } else if variable.count.is_some() {
        return Err(at_name.expected("`,` or `)`").into());
    }
    let size = variable
        .element
        .map_or(Some(0), |_| variable.size)
        .ok_or_else(too_large)?;
    let offset = before
        .map_or(0, |before| before.offset + before.size)
        .checked_next_multiple_of(variable.align)
        .filter(|offset| offset.checked_add(size).is_some())
        .ok_or_else(too_large)?;
    Ok(Param::new(offset, size, Some(variable.align), kind))
}
