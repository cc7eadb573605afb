//! The header of an entry or a function: all that stands between its keyword and its body.

use std::ops::Range;

use super::declaration::{Variable, attribute};
use super::lexer::{Lexer, Mistake};

/// A header. Ranges are bytes of the text.
#[derive(Default)]
pub(super) struct Header {
    pub returns: Vec<Variable>,
    /// It is empty if the header could not be read that far.
    pub name: Range<usize>,
    pub params: Vec<Variable>,
    /// The parameters with their parentheses. If there are none, the empty range after the name.
    pub param_list: Range<usize>,
    pub max_threads: Option<[u32; 3]>,
    pub required_threads: Option<[u32; 3]>,
    pub cluster: Option<[u32; 3]>,
    pub max_cluster_blocks: Option<u32>,
    pub explicit_cluster: bool,
    pub blocks_are_clusters: bool,
}

/// What follows a header.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum After {
    /// The lexer stands on its brace.
    Body,
    /// The lexer stands after it.
    Semicolon,
    /// The lexer stands on the keyword of another function.
    Function,
}

impl Header {
    /// Reads what follows `.entry` or `.func`. What it has read before a mistake is kept.
    pub fn read<'a>(
        &mut self,
        lexer: &mut Lexer<'a>,
        is_entry: bool,
    ) -> Result<After, Mistake<'a>> {
        if !is_entry {
            if lexer.eat(".attribute") {
                attribute(lexer);
            }
            self.returns = param_list(lexer, false)?;
        }
        self.name = lexer.name(if is_entry {
            "the name of an entry"
        } else {
            "a name"
        })?;
        let open = lexer.offset();
        self.params = param_list(lexer, is_entry)?;
        self.param_list = open.min(lexer.previous_end())..lexer.previous_end();
        self.directives(lexer)
    }

    fn directives<'a>(&mut self, lexer: &mut Lexer<'a>) -> Result<After, Mistake<'a>> {
        loop {
            let token = lexer.token();
            match token {
                b"{" => return Ok(After::Body),
                b"" | b"}" | b".param" => return Err(lexer.expected("`{`")),
                b".entry" | b".func" => return Ok(After::Function),
                _ => lexer.advance(),
            }
            match token {
                b".maxntid" => self.max_threads = Some(shape(lexer)?),
                b".reqntid" => self.required_threads = Some(shape(lexer)?),
                b".reqnctapercluster" => self.cluster = Some(shape(lexer)?),
                b".explicitcluster" => self.explicit_cluster = true,
                b".blocksareclusters" => self.blocks_are_clusters = true,
                b".maxclusterrank" => self.max_cluster_blocks = Some(lexer.integer()?),
                b".pragma" => {
                    while matches!(lexer.first(), b'"' | b',') {
                        lexer.advance();
                    }
                    lexer.eat_mark(b';');
                }
                // Before a body, it can only have ended a directive of a later ISA.
                b";" if lexer.first() != b'{' => return Ok(After::Semicolon),
                _ => {}
            }
        }
    }
}

fn param_list<'a>(lexer: &mut Lexer<'a>, is_entry: bool) -> Result<Vec<Variable>, Mistake<'a>> {
    let mut params = Vec::new();
    if !lexer.eat_mark(b'(') {
        return Ok(params);
    }
    while !lexer.eat_mark(b')') {
        if !params.is_empty() {
            lexer.expect(b',', "`,` or `)`")?;
        }
        if is_entry && lexer.token() != b".param" {
            return Err(lexer.expected("`.param`"));
        }
        params.push(Variable::read(lexer)?.declare(lexer)?);
    }
    Ok(params)
}

fn shape<'a>(lexer: &mut Lexer<'a>) -> Result<[u32; 3], Mistake<'a>> {
    let mut shape = [lexer.integer()?, 1, 1];
    for axis in &mut shape[1..] {
        if lexer.eat_mark(b',') {
            *axis = lexer.integer()?;
        }
    }
    Ok(shape)
}
