//! PTX that has about the same addresses, loops and costs as some machine code, while it is being written.
//!
//! Each register of the sketch has 64 bits, so the low half of a pair holds all of an address, and the high half is 0.

use std::collections::BTreeSet;
use std::fmt::Write;

use super::word::{Source, TRUE, Word};
use crate::signature::Param;

pub(super) const ENTRY: &str = "sketch";

pub(super) struct Sketch<'a> {
    pub arch: u32,
    params: &'a [Param],
    /// The offsets into the first bank of constants that are read.
    constants: BTreeSet<u32>,
    /// What the statements of the present instruction start with.
    pub guard: String,
    body: String,
}

impl<'a> Sketch<'a> {
    pub fn new(arch: u32, params: &'a [Param]) -> Self {
        Self {
            arch,
            params,
            constants: BTreeSet::from([0]),
            guard: String::new(),
            body: String::new(),
        }
    }

    /// The text of a module with one entry.
    pub fn finish(&self) -> String {
        let declare = |(index, param): (usize, &Param)| match param.size {
            1 | 2 | 4 | 8 => format!(".param .u{} p{index}", 8 * param.size),
            size => format!(".param .align 4 .b8 p{index}[{size}]"),
        };
        let params = Vec::from_iter(self.params.iter().enumerate().map(declare)).join(", ");
        let constants = String::from_iter(self.constants.iter().map(|&at| self.define(at)));
        format!(
            ".version 8.0\n.target sm_90\n.address_size 64\n.visible .entry {ENTRY}({params}) {{
            .reg .b64 %r<260>, %u<260>, %t<2>; .reg .b32 %w; .reg .pred %p<8>, %q<8>, %test;
            setp.eq.s32 %p{TRUE}, 0, 0; setp.eq.s32 %q{TRUE}, 0, 0;\n{constants}{}ret;\n}}\n",
            self.body
        )
    }

    /// The first bank of constants holds the launch's shape, and then its arguments.
    fn define(&self, offset: u32) -> String {
        let (shape, arguments) = match self.arch {
            ..90 => (0, 0x160),
            90..100 => (0, 0x210),
            _ => (0x360, 0x380),
        };
        let within = |(index, param): (usize, &Param)| {
            let within = (offset as usize).checked_sub(param.offset.checked_add(arguments)?)?;
            (within < param.size).then_some((index, param.size, within))
        };
        let register = format!("%c{offset}");
        let value = match (
            offset.wrapping_sub(shape) / 4,
            self.params.iter().enumerate().find_map(within),
        ) {
            (at @ 0..6, _) => {
                let (name, axis) = (
                    ["ntid", "nctaid"][at as usize / 3],
                    ["x", "y", "z"][at as usize % 3],
                );
                format!("mov.u32 %w, %{name}.{axis}; cvt.u64.u32 {register}, %w")
            }
            (_, Some((index, 8, 0))) => format!("ld.param.u64 {register}, [p{index}]"),
            (_, Some((index, size @ (1 | 2 | 4 | 9..), within))) => {
                format!(
                    "ld.param.s{} {register}, [p{index}+{within}]",
                    8 * size.min(4)
                )
            }
            _ => format!("mov.b64 {register}, 0"),
        };
        format!(".reg .b64 {register}; {value};\n")
    }

    pub fn emit(&mut self, statement: impl AsRef<str>) {
        let _ = writeln!(self.body, "{}{};", self.guard, statement.as_ref());
    }

    pub fn name(&mut self, source: Source) -> String {
        match source {
            Source::Register(number) => format!("%r{number}"),
            Source::Uniform(number) => format!("%u{number}"),
            Source::Number(number) => number.to_string(),
            Source::Constant { bank: 0, offset } => {
                self.constants.insert(offset);
                format!("%c{offset}")
            }
            // A `__constant__` variable, or a number that is too wide for an instruction.
            Source::Constant { .. } => "128".to_owned(),
        }
    }

    /// The register that is `further` after the one that an instruction writes.
    pub fn destination(&self, word: Word, is_uniform: bool, further: u32) -> String {
        match word.register(16, is_uniform, self.arch) {
            Source::Register(number) => format!("%r{}", number + further),
            Source::Uniform(number) => format!("%u{}", number + further),
            _ => "%t0".to_owned(),
        }
    }

    pub fn label(&mut self, at: usize) {
        let _ = writeln!(self.body, "L{at}:");
    }
}

/// The predicate whose number starts at this bit, and that the next bit may negate.
pub(super) fn predicate(word: Word, first: u32, is_uniform: bool) -> String {
    let not = if word.has(first + 3) { "!" } else { "" };
    format!(
        "{not}%{}{}",
        if is_uniform { 'q' } else { 'p' },
        word.field(first, 3)
    )
}
