//! The syntax of PTX: headers, the outline of a module, and the statements of a function.
//!
//! It is parsed tolerantly and in linear time, and what is not known is kept as unknown. The macro
//! runs this code unoptimised. So the hot paths match on bytes, which compiles to a decision tree,
//! and not on strings, which costs a call for each arm.

pub(crate) mod declaration;
pub(crate) mod function;
mod header;
pub(crate) mod lexer;
pub(crate) mod module;
pub(crate) mod operands;
pub(crate) mod outline;
mod param;
mod scan;
mod scopes;
pub(crate) mod statement;
mod text;

use std::collections::HashSet;

pub use self::declaration::{Class, Space, Type, Variable};
pub use self::function::{Function, Label};
use self::lexer::Lexer;
pub use self::module::Module;
pub use self::operands::Register;
pub use self::outline::{Item, ItemKind, Linkage};
pub use self::statement::{Guard, Loc, MemoryOperand, Operand, Statement};
pub(crate) use self::text::{decode, make_ascii};
use crate::contents::Contents;
use crate::entry::Entry;
use crate::error::Error;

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
    let mut contents = Contents {
        version: Some(version),
        target: header::target(&mut lexer)?.map(str::to_owned),
        ..Contents::default()
    };

    let mut defined = HashSet::new();
    let mut at = lexer.offset();
    while let Some(start) = scan::next_entry(text, at)? {
        // An error counts the lines before it, which would take quadratic time from the file's start.
        let (before, rest) = text.split_at(start);
        let mut lexer = Lexer::new(rest, 0);
        let at_name = lexer;
        match lexer.name("the name of an entry") {
            Ok(name) => match entry(&mut lexer, name, version) {
                Ok(None) => {}
                Ok(Some(entry)) if defined.insert(name) => contents.entries.push(entry),
                Ok(Some(_)) => contents.skip(None, || {
                    let problem = format!("entry `{name}` is defined twice");
                    at_name.error(problem).after(before)
                }),
                Err(error) => {
                    contents.skip(defined.insert(name).then_some(name), || error.after(before))
                }
            },
            Err(error) => contents.skip(None, || error.after(before)),
        }
        at = start + lexer.offset();
    }
    Ok(contents)
}

fn entry(lexer: &mut Lexer<'_>, name: &str, version: (u32, u32)) -> Result<Option<Entry>, Error> {
    let mut entry = header::entry(lexer, name)?;
    if let Some(entry) = &mut entry
        && version < PARAM_LISTS
        && entry.params.is_empty()
    {
        entry.params = header::body_params(*lexer)?;
    }
    Ok(entry)
}
