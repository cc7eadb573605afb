//! Sketches arithmetic: that of indices as it is, and any other only by what it depends on and costs.

use super::sketch::{Sketch, predicate};
use super::word::{Source, TRUE, Word, ZERO};

/// An instruction that is not known changes nothing.
pub(super) fn translate(sketch: &mut Sketch<'_>, word: Word) {
    let is_uniform = word.is_uniform();
    let operands = word.operands(sketch.arch);
    let [a, b, c] = operands.map(|(source, _)| sketch.name(source));
    let [to, high] = [0, 1].map(|further| sketch.destination(word, is_uniform, further));
    let negated = operands.map(|(_, is_negated)| is_negated);
    let condition = predicate(word, 87, is_uniform);
    let extreme = if word.has(90) { "max" } else { "min" };
    // A uniform instruction is its plain form with one more bit.
    let opcode = word.opcode() & if is_uniform { !0x80 } else { !0 };
    let statement = match opcode {
        // `.X` adds the high halves of pairs, and `.L.HI` shifts them.
        0x010 | 0x011 | 0x024 if word.has(74) => format!("and.b64 {to}, {a}, 0"),
        0x019 if !word.has(76) && word.has(80) => format!("and.b64 {to}, {a}, 0"),
        // MOV, IABS; PRMT; CS2R; VOTE
        0x002 | 0x013 => format!("mov.b64 {to}, {b}"),
        0x016 => format!("mov.b64 {to}, {a}"),
        0x005 => format!("mov.b64 {to}, 0; mov.b64 {high}, 0"),
        0x006 => format!("mov.b64 {to}, -1"),
        // HFMA2 of zeros is how a number gets into a register while the integer unit is busy.
        0x031 | 0x035 if word.form() == 2 && operands[0].0 == ZERO => format!("mov.b64 {to}, {c}"),
        // SEL
        0x007 => format!("selp.b64 {to}, {a}, {b}, {condition}"),
        // IADD3; IADD, VIADD
        0x010 => return sum(sketch, &to, &operands),
        0x035 if sketch.arch >= 100 => return sum(sketch, &to, &operands[..2]),
        0x036 => return sum(sketch, &to, &operands[..2]),
        // LEA, LEA.HI
        0x011 if word.has(80) => {
            sketch.emit(format!("shr.s64 %t1, {a}, {}", 32 - word.field(75, 5)));
            format!("add.s64 {to}, %t1, {b}")
        }
        0x011 => {
            let scale = if negated[0] { -1_i64 } else { 1 } << word.field(75, 5);
            return multiply_add(sketch, &to, [&a, &scale.to_string()], operands[1]);
        }
        // IMAD, IMAD.WIDE; IMAD.HI
        0x024 | 0x025 => return multiply_add(sketch, &to, [&a, &b], operands[2]),
        0x027 => format!("mul.hi.u64 {to}, {a}, {b}"),
        // SHF
        0x019 if word.has(76) => format!("shr.s64 {to}, {}, {b}", if word.has(80) { c } else { a }),
        0x019 => format!("shl.b64 {to}, {a}, {b}"),
        // LOP3
        0x012 => return logic(sketch, word, &to, [a, b]),
        // IMNMX, VIMNMX; VIADDMNMX
        0x017 | 0x048 | 0x04a => format!("{extreme}.s64 {to}, {a}, {b}"),
        0x046 => {
            sum(sketch, "%t1", &operands[..2]);
            format!("{extreme}.s64 {to}, %t1, {c}")
        }
        // ISETP. `.EX` compares the high halves, after the low ones have decided.
        0x00c if word.has(72) => return decide(sketch, word, &predicate(word, 68, is_uniform)),
        0x00c => {
            let test = ["ne", "lt", "eq", "le", "gt", "ne", "ge", "eq"][word.field(76, 3) as usize];
            sketch.emit(format!("setp.{test}.s64 %test, {a}, {b}"));
            return decide(sketch, word, "%test");
        }
        // FSETP, DSETP
        0x00b | 0x02a => {
            sketch.emit(format!("setp.lt.f64 %test, {}, {}", float(&a), float(&b)));
            return decide(sketch, word, "%test");
        }
        // PLOP3 mostly sets a predicate to a constant, or to its third operand.
        0x01c => {
            let (to, third) = (
                predicate_written(word),
                predicate(word, 68, is_uniform || word.has(67)),
            );
            match (word.has(75), word.has(76)) {
                (false, true) => format!("mov.pred {to}, {third}"),
                (true, false) => format!("not.pred {to}, {third}"),
                (holds, _) => format!("setp.eq.s64 {to}, 1, {}", u8::from(holds)),
            }
        }
        // MUFU; conversions and counts of bits
        0x108 => format!("rsqrt.approx.f64 {to}, {}", float(&b)),
        0x045 | 0x100 | 0x101 | 0x104..=0x113 => format!("neg.f64 {to}, {}", float(&b)),
        // Floats: those of two operands, and FFMA, DFMA, HFMA2
        0x008..=0x00a | 0x020 | 0x021 | 0x028 | 0x029 | 0x030 | 0x032 | 0x03e => {
            format!(
                "add.f64 {to}, {}, {}",
                float(&a),
                float(if matches!(word.form(), 2 | 3 | 7) {
                    &c
                } else {
                    &b
                })
            )
        }
        0x023 | 0x02b | 0x031 | 0x035 => format!(
            "fma.rn.f64 {to}, {}, {}, {}",
            float(&a),
            float(&b),
            float(&c)
        ),
        _ => return,
    };
    sketch.emit(statement);
}

/// Whether it would, under a guard, be one of the steps that mend a quotient's last digit and its sign. These would
/// only hide that the quotient is the same for neighbouring threads.
pub(super) fn is_correction(word: Word, arch: u32) -> bool {
    let own = word.register(16, false, arch);
    match word.opcode() {
        0x010 | 0x024 | 0x035 | 0x036 => {
            word.operands(arch).iter().any(|(source, _)| *source == own)
        }
        0x012 => word.field(72, 8) == 0x33,
        _ => false,
    }
}

/// What a float is does not matter, unless it comes from a register.
fn float(name: &str) -> &str {
    if name.starts_with('%') { name } else { "1.0" }
}

fn sum(sketch: &mut Sketch<'_>, to: &str, terms: &[(Source, bool)]) {
    let mut terms = Vec::from_iter(terms.iter().filter(|(source, _)| *source != ZERO));
    terms.sort_by_key(|(_, is_negated)| *is_negated);
    let mut so_far = "0".to_owned();
    for (&(source, is_negated), left) in terms.iter().copied().zip((0..terms.len()).rev()) {
        let (name, to) = (sketch.name(source), if left == 0 { to } else { "%t1" });
        if left > 0 && so_far == "0" && !is_negated {
            so_far = name;
        } else {
            sketch.emit(format!(
                "{}.s64 {to}, {so_far}, {name}",
                if is_negated { "sub" } else { "add" }
            ));
            so_far = to.to_owned();
        }
    }
    if terms.is_empty() {
        sketch.emit(format!("mov.b64 {to}, 0"));
    }
}

fn multiply_add(
    sketch: &mut Sketch<'_>,
    to: &str,
    [a, b]: [&str; 2],
    (term, is_negated): (Source, bool),
) {
    let term = sketch.name(term);
    if is_negated {
        sketch.emit(format!("mul.lo.s64 %t1, {a}, {b}"));
        sketch.emit(format!("sub.s64 {to}, %t1, {term}"));
    } else {
        sketch.emit(format!("mad.lo.s64 {to}, {a}, {b}, {term}"));
    }
}

/// A truth table of three operands. It may also set a predicate to whether the result is not 0.
fn logic(sketch: &mut Sketch<'_>, word: Word, to: &str, [a, b]: [String; 2]) {
    sketch.emit(match word.field(72, 8) {
        0xc0 => format!("and.b64 {to}, {a}, {b}"),
        0xfc => format!("or.b64 {to}, {a}, {b}"),
        0x0f => format!("not.b64 {to}, {a}"),
        0x33 => format!("not.b64 {to}, {b}"),
        _ => format!("xor.b64 {to}, {a}, {b}"),
    });
    if word.field(81, 3) != TRUE {
        sketch.emit(format!("setp.ne.s64 {}, {to}, 0", predicate_written(word)));
    }
}

fn predicate_written(word: Word) -> String {
    match word.field(81, 3) {
        TRUE => "%test".to_owned(),
        number => format!("%{}{number}", if word.is_uniform() { 'q' } else { 'p' }),
    }
}

/// Combines the outcome of a comparison with a further predicate.
fn decide(sketch: &mut Sketch<'_>, word: Word, outcome: &str) {
    let (to, further) = (
        predicate_written(word),
        predicate(word, 87, word.is_uniform()),
    );
    sketch.emit(match (word.field(74, 2), word.field(87, 4)) {
        (0, TRUE) => format!("mov.pred {to}, {outcome}"),
        (0, _) => format!("and.pred {to}, {outcome}, {further}"),
        (1, _) => format!("or.pred {to}, {outcome}, {further}"),
        _ => format!("xor.pred {to}, {outcome}, {further}"),
    });
}
