//! Seeded random programs and damaged files.

use std::fmt::Write;

use fastrand::Rng;
use occ_image::body::{Answer, Facts, ItemKind, Module};

use crate::{module, root};

const POINTERS: usize = 4;
const SLOTS: usize = 3;

const FUNCTIONS: &str = "
    .shared .align 8 .b8 table[24];
    .func (.param .b64 r) same(.param .b64 p) {
        .reg .b64 t; ld.param.b64 t, [p]; st.param.b64 [r], t; }
    .func copy(.reg .b64 to, .reg .b64 from) { .reg .b64 t; ld.u64 t, [from]; st.u64 [to], t; }
    .func put(.reg .b64 p) { st.u32 [p], 0; }";

/// A program with no branches, which is run as it is written, so that what it does is known.
struct Program {
    text: String,
    /// The parameter that each register points into. The same for the stack and for shared memory.
    registers: Vec<usize>,
    stack: [Option<usize>; SLOTS],
    table: [Option<usize>; SLOTS],
    read: [bool; POINTERS],
    written: [bool; POINTERS],
}

impl Program {
    fn random(rng: &mut Rng) -> Self {
        let mut program = Self {
            text: String::new(),
            registers: (0..POINTERS).collect(),
            stack: [None; SLOTS],
            table: [None; SLOTS],
            read: [false; POINTERS],
            written: [false; POINTERS],
        };
        for _ in 0..rng.usize(1..16) {
            let statement = program.statement(rng);
            writeln!(
                program.text,
                "{{ .reg .b64 t, u; .reg .b32 lo, hi; {statement} }}"
            )
            .unwrap();
        }
        program
    }

    fn statement(&mut self, rng: &mut Rng) -> String {
        let [a, b] = [(); 2].map(|()| rng.usize(..self.registers.len()));
        let [slot, other] = [(); 2].map(|()| rng.usize(..SLOTS));
        let (at, other_at, target) = (8 * slot, 8 * other, self.registers[a]);
        let to = if rng.u8(..8) == 0 {
            rng.usize(..self.registers.len())
        } else {
            self.registers.len()
        };
        let (result, text) = match rng.u8(..18) {
            0 => (target, format!("cvta.to.global.u64 %p{to}, %p{a};")),
            1 => (
                target,
                format!("mul.wide.s32 t, %i, 4; add.s64 %p{to}, t, %p{a};"),
            ),
            2 => (target, format!("add.s64 %p{to}, %p{a}, %n;")),
            3 => (target, format!("and.b64 %p{to}, %p{a}, -16;")),
            4 => (target, format!("selp.b64 %p{to}, %p{a}, %p{b}, %true;")),
            5 => (
                target,
                format!("sub.s64 t, %p{a}, %p{b}; add.s64 %p{to}, %p{b}, t;"),
            ),
            6 => (
                target,
                format!("mov.b64 {{lo, hi}}, %p{a}; mov.b64 %p{to}, {{lo, hi}};"),
            ),
            7 => {
                let call = "call (r), same, (p); ld.param.b64";
                (
                    target,
                    format!(".param .b64 p, r; st.param.b64 [p], %p{a}; {call} %p{to}, [r];"),
                )
            }
            8 if self.stack[slot].is_some() => (
                self.stack[slot].unwrap(),
                format!("ld.u64 %p{to}, [%sp+{at}];"),
            ),
            9 if self.table[slot].is_some() => (
                self.table[slot].unwrap(),
                format!("ld.shared.u64 %p{to}, [table+{at}];"),
            ),
            8 | 10 => {
                self.stack[slot] = Some(target);
                return format!("st.local.u64 [frame+{at}], %p{a};");
            }
            9 => {
                self.table[slot] = Some(target);
                return format!("st.shared.u64 [table+{at}], %p{a};");
            }
            11 => {
                self.stack[slot] = self.stack[other];
                return format!(
                    "add.u64 t, %sp, {at}; add.u64 u, %sp, {other_at}; call copy, (t, u);"
                );
            }
            12..=14 => {
                self.read[target] = true;
                return format!("ld.u32 lo, [%p{a}];");
            }
            kind => {
                self.written[target] = true;
                return if kind == 15 {
                    format!("call put, (%p{a});")
                } else {
                    format!("st.u32 [%p{a}+4], 1;")
                };
            }
        };
        self.registers.resize(self.registers.len().max(to + 1), 0);
        self.registers[to] = result;
        text
    }

    fn module(&self) -> Module {
        let params: String = (0..POINTERS)
            .map(|n| format!(".param .u64 a{n}, "))
            .collect();
        let loads: String = (0..POINTERS)
            .map(|n| format!("ld.param.u64 %p{n}, [a{n}];"))
            .collect();
        module(&format!(
            "{FUNCTIONS} .entry k({params} .param .u64 n) {{
                .local .align 8 .b8 frame[24];
                .reg .b64 %p<32>, %n, %sp; .reg .b32 %i; .reg .pred %true;
                cvta.local.u64 %sp, frame; ld.param.u64 %n, [n]; mov.u32 %i, %tid.x;
                setp.eq.u32 %true, %i, %i; {loads} {} }}",
            self.text
        ))
    }
}

#[test]
fn no_answer_contradicts_a_run() {
    let (mut answers, mut known) = (0, 0);
    for seed in 0..3000 {
        let program = Program::random(&mut Rng::with_seed(seed));
        let facts = Facts::read(&program.module(), "k").unwrap();
        for (index, param) in facts.params.iter().enumerate() {
            let truth = |done: [bool; POINTERS]| done.get(index).is_some_and(|&done| done);
            for (answer, done) in [
                (param.usage.read, program.read),
                (param.usage.written, program.written),
            ] {
                let wrong = if truth(done) { Answer::No } else { Answer::Yes };
                assert_ne!(
                    answer, wrong,
                    "seed {seed}, parameter {index}:\n{}",
                    program.text
                );
                answers += 1;
                known += usize::from(answer != Answer::Unknown);
            }
        }
    }
    assert!(
        known * 4 > answers * 3,
        "only {known} of {answers} answers are known"
    );
}

#[test]
fn a_damaged_file_is_read_without_a_panic() {
    let whole = std::fs::read(root().join("tests/data/bodies/nvcc-debug.ptx")).unwrap();
    let mut entries = 0;
    for seed in 0..300 {
        let mut rng = Rng::with_seed(seed);
        let start = rng.usize(..whole.len() - 8000);
        let mut bytes = whole[start..start + 8000].to_vec();
        for _ in 0..rng.usize(..12) {
            let at = rng.usize(..bytes.len());
            bytes[at] = *rng.choice(b"{}[](),;.:@!|<>+-%\"/*09 \n\xc3\xa9").unwrap();
        }
        let module = module(&String::from_utf8_lossy(&bytes));
        for (index, item) in module.items().iter().enumerate() {
            module.references(index);
            if item.kind == ItemKind::Entry && Facts::read(&module, module.name(index)).is_some() {
                entries += 1;
            }
        }
    }
    assert!(entries > 300);
}
