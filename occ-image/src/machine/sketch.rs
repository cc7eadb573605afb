//! Writes machine code as PTX that has about the same addresses, loops and costs.
//!
//! Each register of the sketch has 64 bits, so the low half of a pair holds all of an address, and the high half is 0.

use std::collections::BTreeSet;
use std::fmt::Write;

use super::word::{Source, TRUE, WORD_BYTES, Word, ZERO};
use crate::signature::Param;

pub(super) const ENTRY: &str = "sketch";

pub(super) struct Sketch<'a> {
    pub arch: u32,
    params: &'a [Param],
    /// The offsets into the first bank of constants that are read.
    constants: BTreeSet<u32>,
    /// What the statements of the present instruction start with.
    guard: String,
    body: String,
}

impl<'a> Sketch<'a> {
    /// The text of a module with one entry.
    pub fn of(words: &[Word], arch: u32, params: &'a [Param]) -> String {
        let mut sketch = Self {
            arch,
            params,
            constants: BTreeSet::new(),
            guard: String::new(),
            body: String::new(),
        };
        let target = |at: usize| {
            let target = at as i64 + 1 + words[at].jump(arch) / WORD_BYTES;
            (words[at].opcode() == 0x147 && (0..words.len() as i64).contains(&target))
                .then_some(target as usize)
        };
        let targets = BTreeSet::from_iter((0..words.len()).filter_map(target));
        for (at, &word) in words.iter().enumerate() {
            if targets.contains(&at) {
                let _ = writeln!(sketch.body, "L{at}:");
            }
            sketch.guard = match word.field(12, 3) {
                TRUE if word.has(15) => continue,
                TRUE => String::new(),
                _ => format!("@{} ", predicate(word, 12, word.is_uniform())),
            };
            match target(at) {
                Some(target) => sketch.branch(word, target),
                None => sketch.instruction(word),
            }
        }
        sketch.finish()
    }

    fn finish(&self) -> String {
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

    fn branch(&mut self, word: Word, target: usize) {
        let second = match (word.form(), word.field(32, 2)) {
            // `BRA.DIV` leads to a second copy of the code, for a warp that has diverged.
            (4, 2) => return,
            (2, _) => predicate(word, 24, true),
            _ => predicate(word, 87, false),
        };
        if second != format!("%p{TRUE}") {
            let first = predicate(word, 12, false);
            let _ = writeln!(self.body, "and.pred %test, {first}, {second};");
            self.guard = "@%test ".to_owned();
        }
        self.emit(format!("bra L{target}"));
    }

    /// One that is not known changes nothing.
    fn instruction(&mut self, word: Word) {
        let to = self.destination(word, false, 0);
        let [from, data] = [24, 32].map(|first| self.name(word.register(first, false, self.arch)));
        let address = match word.register(24, false, self.arch) {
            ZERO => "[%c0]".to_owned(),
            _ => format!("[{from}+{}]", word.signed(40, 24)),
        };
        self.constants.insert(0);
        let bytes = word.access_bytes();
        let moved = |register: &str| match bytes {
            16 => ("v2.u64".to_owned(), format!("{{{register}, %t1}}")),
            _ => (format!("u{}", 8 * bytes), register.to_owned()),
        };
        let load = |space| format!("ld.{space}.{} {}, {address}", moved(&to).0, moved(&to).1);
        let store = |space| {
            format!(
                "st.{space}.{} {address}, {}",
                moved(&data).0,
                moved(&data).1
            )
        };
        match word.opcode() {
            // LD, LDG, LDL, LDS
            0x180 | 0x181 => self.emit(load("global")),
            0x183 | 0x184 => self.emit(load("shared")),
            // ST, STG, STL, STS
            0x185 | 0x186 => self.emit(store("global")),
            0x187 | 0x188 => self.emit(store("shared")),
            // RED and ATOMG. Where a warp's are made one, the code shows it, so these count as floats, which never are.
            0x18e | 0x1a6 => self.emit(format!("red.global.add.f32 {address}, %w")),
            0x18a | 0x18b | 0x1a3 | 0x1a8 | 0x1a9 => {
                self.emit(format!("atom.global.add.f32 %w, {address}, %w"));
                self.emit(format!("cvt.u64.u32 {to}, %w"));
            }
            // ATOMS
            0x18c | 0x18d => self.emit(format!("atom.shared.add.u64 {to}, {address}, 1")),
            // SHFL
            0x189 => {
                self.emit(format!("cvt.u32.u64 %w, {from}"));
                self.emit("shfl.sync.bfly.b32 %w, %w, 1, 31, -1");
                self.emit(format!("cvt.u64.u32 {to}, %w"));
            }
            // BAR
            0x11d => self.emit("bar.sync 0"),
            // EXIT, RET. A call is passed over, since most are to the rare paths of division.
            0x14d | 0x150 => self.emit("ret"),
            // S2R, S2UR
            0x119 => self.special(word, false),
            0x1c3 => self.special(word, true),
            // R2UR
            0x1c2 | 0x0ca => self.emit(format!(
                "mov.b64 {}, {from}",
                self.destination(word, true, 0)
            )),
            // LDC, ULDC, LDCU
            0x182 => self.load_constants(word, false, word.field(38, 16)),
            0x0b9 => self.load_constants(word, true, word.field(38, 16)),
            0x1ac => self.load_constants(word, true, word.field(37, 17)),
            _ => super::arithmetic::sketch(self, word),
        }
    }

    fn special(&mut self, word: Word, is_uniform: bool) {
        let axis = |first: u32| ["x", "y", "z"][(word.field(72, 8) - first) as usize];
        let value = match word.field(72, 8) {
            0 => "%laneid".to_owned(),
            0x21..=0x23 => format!("%tid.{}", axis(0x21)),
            0x25..=0x27 => format!("%ctaid.{}", axis(0x25)),
            _ => "0".to_owned(),
        };
        self.emit(format!("mov.u32 %w, {value}"));
        self.emit(format!(
            "cvt.u64.u32 {}, %w",
            self.destination(word, is_uniform, 0)
        ));
    }

    fn load_constants(&mut self, word: Word, is_uniform: bool, first: u32) {
        for further in 0..word.access_bytes().div_ceil(4) {
            let (bank, offset) = (word.field(54, 5), first + 4 * further);
            let value = self.name(Source::Constant { bank, offset });
            self.emit(format!(
                "mov.b64 {}, {value}",
                self.destination(word, is_uniform, further)
            ));
        }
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
