//! Reads the headers of PTX, and nothing of its bodies.

mod header;
pub(crate) mod lexer;
mod param;
mod scan;
mod text;

use std::collections::HashSet;

use self::lexer::Lexer;
pub(crate) use self::text::{decode, make_ascii};
use crate::Error;
use crate::image::Contents;

/// The first ISA whose entries have a parameter list.
const PARAM_LISTS: (u32, u32) = (1, 4);

/// Checks that decoded text starts as PTX does, and that the driver will see all of it.
pub(crate) fn validate(text: &[u8]) -> Result<(), Error> {
    let lexer = Lexer::new(text, 0);
    if lexer.token() != b".version" {
        return Err(lexer.expected("`.version`"));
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
    let version = header::version(&mut lexer)?;
    let target = header::target(&mut lexer)?;

    let mut entries = Vec::new();
    let mut defined = HashSet::new();
    while let Some(offset) = scan::next_entry(text, lexer.offset())? {
        lexer = Lexer::new(text, offset);
        let start = lexer;
        let name = lexer.name("the name of an entry")?;
        let Some(mut entry) = header::entry(&mut lexer, name)? else {
            continue;
        };
        if !defined.insert(name) {
            return Err(start.error(format!("entry `{name}` is defined twice")));
        }
        if version < PARAM_LISTS && entry.params.is_empty() {
            entry.params = header::body_params(lexer)?;
        }
        entries.push(entry);
    }
    Ok(Contents {
        version: Some(version),
        target: target.map(str::to_owned),
        entries,
    })
}
