//! Writes the body of a function with its edits.

use std::ops::Range;

use super::edits::{Edits, emit};
use crate::ptx::lexer::Lexer;
use crate::ptx::{Function, Loc, Operand};

/// The body of one function of a copy.
pub(crate) struct Body<'r> {
    pub text: &'r str,
    pub function: &'r Function<'r>,
    /// Registers and statements that come before all of its own.
    pub start: String,
    /// Statements that follow its first declarations. A branch to its first statement runs them again.
    pub prologue: String,
    /// The declarations of parameters that it gets besides its own: after those of the entry, before a function's.
    pub more_params: String,
    pub edits: Edits,
    /// What stands before each statement, and after the last.
    pub gaps: Vec<Gap>,
    pub(super) item: usize,
    /// The declarations of its shared variables. They move to the module's scope, where any function can name them.
    pub(super) shared: Vec<Range<usize>>,
}

/// The labels, braces and directives between two statements.
#[derive(Default)]
pub(crate) struct Gap {
    /// Whether `.pragma "nounroll"` is among them.
    pub forbids_unrolling: bool,
    /// The mask of `.pragma "used_bytes_mask"`, by which a compiler says that it has widened the load that follows.
    pub used_bytes: Option<u64>,
    /// Its text, without that pragma and the shared variables.
    pieces: Vec<Range<usize>>,
    /// How many scopes are open at its end.
    depth: isize,
    /// The innermost scope that it neither closes nor declares a name in.
    untouched: isize,
}

impl<'r> Body<'r> {
    pub(super) fn new(text: &'r str, item: usize, function: &'r Function<'r>) -> Self {
        let mut body = Self {
            text,
            function,
            start: String::new(),
            prologue: String::new(),
            more_params: String::new(),
            edits: Edits::default(),
            gaps: Vec::new(),
            item,
            shared: Vec::new(),
        };
        let mut start = function.body.start + 1;
        for statement in &function.statements {
            body.read_gap(start..statement.range.start);
            start = statement.range.end;
        }
        body.read_gap(start..function.body.end.max(start));
        body
    }

    fn read_gap(&mut self, mut rest: Range<usize>) {
        let mut gap = Gap::default();
        gap.depth = self.gaps.last().map_or(0, |it| it.depth);
        gap.untouched = gap.depth;
        let mut lexer = Lexer::new(&self.text.as_bytes()[..rest.end], rest.start);
        // The token and the offset at which the open directive starts, and its string.
        let (mut directive, mut string) = ((&b""[..], 0), "");
        while lexer.first() != 0 {
            match lexer.token() {
                b"{" => gap.depth += 1,
                b"}" => gap.depth -= 1,
                token @ (b".shared" | b".pragma") => directive = (token, lexer.offset()),
                [b'"', ..] => string = self.text[lexer.offset()..lexer.end()].trim_matches('"'),
                b";" => {
                    let mask = string.strip_prefix("used_bytes_mask ");
                    let (token, start) = std::mem::take(&mut directive);
                    match (token, mask.and_then(|it| it.parse().ok())) {
                        (b".shared", _) => self.shared.push(start..lexer.end()),
                        (b".pragma", Some(mask)) => gap.used_bytes = Some(mask),
                        _ => {
                            gap.forbids_unrolling |= string == "nounroll";
                            gap.untouched = gap.untouched.min(gap.depth - 1);
                            lexer.advance();
                            continue;
                        }
                    }
                    gap.pieces.push(rest.start..start);
                    rest.start = lexer.end();
                }
                _ => {}
            }
            gap.untouched = gap.untouched.min(gap.depth);
            lexer.advance();
        }
        gap.pieces.push(rest);
        self.gaps.push(gap);
    }

    /// The statements from `first` on, as far as they stay in its scope and declare nothing there. Each comes with
    /// whether [`Versions`](super::Versions) that start at `first` may end with it.
    pub fn repeatable(&self, first: usize) -> impl Iterator<Item = (usize, bool)> {
        let depth = self.gaps[first].depth;
        (first..self.function.statements.len())
            .take_while(move |&at| at == first || self.gaps[at].untouched >= depth)
            .map(move |at| (at, self.gaps[at].depth == depth))
    }

    /// An operand as it is written, unless it has parts.
    pub fn name(&self, operand: &Operand<'_>) -> Option<String> {
        Some(match *operand {
            Operand::Register(register) => self.function.registers[register].name.to_owned(),
            Operand::Integer(value) => value.to_string(),
            Operand::Symbol(name, 0) | Operand::Special(name) => name.to_owned(),
            Operand::Variable(variable, 0) => {
                self.text[self.function.variables[variable].name.clone()].to_owned()
            }
            _ => return None,
        })
    }

    /// The width of a register in bits; 0 for a predicate.
    pub fn bits(&self, operand: &Operand<'_>) -> Option<u32> {
        let Operand::Register(register) = *operand else {
            return None;
        };
        Some(u32::from(self.function.registers[register].ty?.size) * 8)
    }

    /// The number of lanes of a register that is a vector, each of [`Self::bits`].
    pub fn lanes(&self, operand: &Operand<'_>) -> Option<u8> {
        let Operand::Register(register) = *operand else {
            return None;
        };
        Some(self.function.registers[register].lanes).filter(|&it| it > 1)
    }

    /// The text of a statement, from its opcode on.
    pub fn unguarded(&self, at: usize) -> &'r str {
        let statement = &self.function.statements[at];
        &self.text[statement.opcode_start..statement.range.end]
    }

    /// A statement that sets `register` to whether the guard of the statement `at` holds.
    pub fn guard_into(&self, at: usize, register: &str) -> String {
        match self.function.statements[at].guard {
            Some(guard) => {
                let operation = if guard.negated { "not" } else { "mov" };
                let own = self.function.registers[guard.register].name;
                format!("{operation}.pred {register}, {own};")
            }
            None => format!("mov.pred {register}, 1;"),
        }
    }

    /// A header or a prototype of it, with its further parameters. `rest` is all that follows its name.
    pub(super) fn header(&self, name: &str, rest: &str, is_entry: bool) -> String {
        let more = &self.more_params;
        if more.is_empty() {
            return format!("{name}{rest}");
        }
        let Some(list) = rest.trim_start().strip_prefix('(') else {
            return format!("{name}({more}){rest}");
        };
        let comma = if self.function.params.is_empty() {
            ""
        } else {
            ","
        };
        if !is_entry {
            return format!("{name}({more}{comma}{list}");
        }
        let after = self.function.body.start - self.function.param_list.end + 1;
        let (own, directives) = rest.split_at(rest.len() - after);
        format!("{name}{own}{comma} {more}{directives}")
    }

    pub(super) fn write(&self, out: &mut String) {
        emit!(out, "{{\n.reg .pred %occ_guard;\n{}", self.start);
        let len = self.function.statements.len();
        if len > 0 {
            self.write_gap(0, out);
            out.push_str(&self.prologue);
            self.write_range(0..len, &[&self.edits], out);
        }
        self.write_gap(len, out);
        out.push('\n');
    }

    fn write_gap(&self, at: usize, out: &mut String) {
        out.extend((self.gaps[at].pieces.iter()).map(|piece| &self.text[piece.clone()]));
    }

    /// Writes statements and the gaps between them. The last of the `layers` is that of the innermost version.
    fn write_range(&self, range: Range<usize>, layers: &[&Edits], out: &mut String) {
        let mut at = range.start;
        while at < range.end {
            if at > range.start {
                self.write_gap(at, out);
            }
            let Some(versions) = layers.last().and_then(|edits| edits.versions.get(&at)) else {
                self.write_statement(at, layers, out);
                at += 1;
                continue;
            };
            for version in &versions.each {
                // Each has a scope of its own for the labels that it repeats.
                emit!(out, "{}{{", version.head);
                if let Some(Loc { file, line }) = self.function.statements[at].loc {
                    emit!(out, ".loc {file} {line} 0");
                }
                self.write_range(at..versions.end, &[layers, &[&version.edits]].concat(), out);
                emit!(out, "\n}}{}", version.tail);
            }
            at = versions.end;
        }
    }

    fn write_statement(&self, at: usize, layers: &[&Edits], out: &mut String) {
        let statement = &self.function.statements[at];
        let edits = || layers.iter().filter_map(|it| it.statements.get(&at));
        out.extend(edits().map(|edit| &*edit.before));
        let predicates: Vec<_> = edits().flat_map(|edit| &edit.predicates).collect();
        let mut guard = &self.text[statement.range.start..statement.opcode_start];
        if !predicates.is_empty() {
            emit!(out, "{}", self.guard_into(at, "%occ_guard"));
            for predicate in predicates {
                emit!(out, "and.pred %occ_guard, %occ_guard, {predicate};");
            }
            guard = "@%occ_guard ";
        }
        if let Some(mask) = self.gaps[at].used_bytes {
            emit!(out, ".pragma \"used_bytes_mask {mask}\";");
        }
        let replacement = edits().find_map(|edit| edit.replacement.as_deref());
        out.extend([guard, replacement.unwrap_or(self.unguarded(at))]);
        out.extend(edits().rev().flat_map(|edit| ["\n", &edit.after]));
    }
}
