//! Sketches machine code, one instruction at a time.

use std::collections::BTreeSet;

use super::arithmetic;
use super::sketch::{Sketch, predicate};
use super::word::{Source, TRUE, WORD_BYTES, Word, ZERO};
use crate::signature::Param;

const BRA: u32 = 0x147;

/// The text of a module with one entry.
pub(super) fn translate(words: &[Word], arch: u32, params: &[Param]) -> String {
    let mut sketch = Sketch::new(arch, params);
    let target = |at: usize| {
        let target = usize::try_from(at as i64 + 1 + words[at].jump(arch) / WORD_BYTES).ok()?;
        (words[at].opcode() == BRA && target < words.len()).then_some(target)
    };
    let targets = BTreeSet::from_iter((0..words.len()).filter_map(target));
    for (at, &word) in words.iter().enumerate() {
        if targets.contains(&at) {
            sketch.label(at);
        }
        sketch.guard = match word.field(12, 3) {
            TRUE if word.has(15) => continue,
            TRUE => String::new(),
            _ if arithmetic::is_correction(word, arch) => continue,
            _ => format!("@{} ", predicate(word, 12, word.is_uniform())),
        };
        match target(at) {
            Some(target) => branch(&mut sketch, word, target),
            None => instruction(&mut sketch, word),
        }
    }
    sketch.finish()
}

fn branch(sketch: &mut Sketch<'_>, word: Word, target: usize) {
    let second = match (word.form(), word.field(32, 2)) {
        // `BRA.DIV` leads to a second copy of the code, for a warp that has diverged.
        (4, 2) => return,
        (2, _) => predicate(word, 24, true),
        _ => predicate(word, 87, false),
    };
    if second != format!("%p{TRUE}") {
        let first = predicate(word, 12, false);
        sketch.guard.clear();
        sketch.emit(format!("and.pred %test, {first}, {second}"));
        sketch.guard = "@%test ".to_owned();
    }
    sketch.emit(format!("bra L{target}"));
}

/// One that is not known changes nothing.
fn instruction(sketch: &mut Sketch<'_>, word: Word) {
    let to = sketch.destination(word, false, 0);
    let [from, data] = [24, 32].map(|first| sketch.name(word.register(first, false, sketch.arch)));
    let address = match word.register(24, false, sketch.arch) {
        ZERO => "[%c0]".to_owned(),
        _ => format!("[{from}+{}]", word.signed(40, 24)),
    };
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
        0x180 | 0x181 => sketch.emit(load("global")),
        0x183 | 0x184 => sketch.emit(load("shared")),
        // ST, STG, STL, STS
        0x185 | 0x186 => sketch.emit(store("global")),
        0x187 | 0x188 => sketch.emit(store("shared")),
        // RED and ATOMG. Where a warp's are made one, the code shows it, so these count as floats, which never are.
        0x18e | 0x1a6 => sketch.emit(format!("red.global.add.f32 {address}, %w")),
        0x18a | 0x18b | 0x1a3 | 0x1a8 | 0x1a9 => {
            sketch.emit(format!("atom.global.add.f32 %w, {address}, %w"));
            sketch.emit(format!("cvt.u64.u32 {to}, %w"));
        }
        // ATOMS
        0x18c | 0x18d => sketch.emit(format!("atom.shared.add.u64 {to}, {address}, 1")),
        // SHFL
        0x189 => {
            sketch.emit(format!("cvt.u32.u64 %w, {from}"));
            sketch.emit("shfl.sync.bfly.b32 %w, %w, 1, 31, -1");
            sketch.emit(format!("cvt.u64.u32 {to}, %w"));
        }
        // BAR
        0x11d => sketch.emit("bar.sync 0"),
        // EXIT, RET. A call is passed over, since most are to the rare paths of division.
        0x14d | 0x150 => sketch.emit("ret"),
        // S2R, S2UR
        0x119 => special(sketch, word, false),
        0x1c3 => special(sketch, word, true),
        // R2UR
        0x1c2 | 0x0ca => sketch.emit(format!(
            "mov.b64 {}, {from}",
            sketch.destination(word, true, 0)
        )),
        // LDC, ULDC, LDCU
        0x182 => load_constants(sketch, word, false, word.field(38, 16)),
        0x0b9 => load_constants(sketch, word, true, word.field(38, 16)),
        0x1ac => load_constants(sketch, word, true, word.field(37, 17)),
        _ => arithmetic::translate(sketch, word),
    }
}

fn special(sketch: &mut Sketch<'_>, word: Word, is_uniform: bool) {
    let axis = |first: u32| ["x", "y", "z"][(word.field(72, 8) - first) as usize];
    let value = match word.field(72, 8) {
        0 => "%laneid".to_owned(),
        0x21..=0x23 => format!("%tid.{}", axis(0x21)),
        0x25..=0x27 => format!("%ctaid.{}", axis(0x25)),
        _ => "0".to_owned(),
    };
    sketch.emit(format!("mov.u32 %w, {value}"));
    sketch.emit(format!(
        "cvt.u64.u32 {}, %w",
        sketch.destination(word, is_uniform, 0)
    ));
}

fn load_constants(sketch: &mut Sketch<'_>, word: Word, is_uniform: bool, first: u32) {
    for further in 0..word.access_bytes().div_ceil(4) {
        let (bank, offset) = (word.field(54, 5), first + 4 * further);
        let value = sketch.name(Source::Constant { bank, offset });
        sketch.emit(format!(
            "mov.b64 {}, {value}",
            sketch.destination(word, is_uniform, further)
        ));
    }
}
