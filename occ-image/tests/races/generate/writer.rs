//! The statements that programs are made of.

use std::mem::take;

use fastrand::Rng;

use super::{DATA_BYTES, LINES, Program};
use crate::grid::Shape;

/// What was done to a synchronization that a program needs.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    /// It is left out, or joins too few threads.
    Barrier,
    /// It is left out, or has too small a scope.
    Fence,
    /// It is a plain access, or has too small a scope.
    Atomic,
    /// A wait for a flag or for a copy is left out, or too short.
    Wait,
}

/// Some bytes of memory.
#[derive(Clone)]
pub struct Area {
    /// The state space as a modifier, which a generic address lacks.
    pub space: &'static str,
    /// The register with its address.
    pub base: String,
}

/// Whose memory an area is.
#[derive(Clone, Copy, PartialEq)]
pub enum Home {
    Shared,
    /// Global memory of the block's own.
    Block,
    Grid,
}

pub struct Writer {
    pub rng: Rng,
    pub shape: Shape,
    /// How many synchronizations there were that could be weakened, which one is to be, and what became of it.
    pub needed: usize,
    pub weakened: Option<usize>,
    pub fault: Option<Fault>,
    steps: Vec<String>,
    step: String,
    pub declarations: String,
    lines: u32,
    names: usize,
    data_bytes: usize,
    /// The named barriers that are taken.
    pub barriers: u32,
}

impl Writer {
    pub fn new(rng: Rng, shape: Shape) -> Self {
        Self {
            rng,
            shape,
            needed: 0,
            weakened: None,
            fault: None,
            steps: Vec::new(),
            step: String::new(),
            declarations: String::new(),
            lines: 0,
            names: 0,
            data_bytes: 0,
            barriers: 0,
        }
    }

    pub fn end_step(&mut self) {
        self.steps.push(take(&mut self.step) + "\n");
        self.lines = 0;
    }

    pub fn finish(self) -> Program {
        let names = self.names + 1;
        let registers =
            format!(".reg .b32 %r<{names}>; .reg .b64 %d<{names}>; .reg .pred %p<{names}>;");
        Program {
            shape: self.shape,
            declarations: self.declarations + &registers,
            steps: self.steps,
        }
    }

    pub fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())].clone()
    }

    /// Counts a synchronization that is needed, and tells whether it is the one to weaken.
    pub fn fails(&mut self, fault: Fault) -> bool {
        let fails = self.weakened == Some(self.needed);
        self.needed += 1;
        self.fault = self.fault.or(fails.then_some(fault));
        fails
    }

    pub fn name(&mut self, prefix: &str) -> String {
        self.names += 1;
        format!("{prefix}{}", self.names)
    }

    /// Statements that are nothing to the model.
    pub fn put(&mut self, text: &str) {
        self.step += text;
        self.step.push(' ');
    }

    /// A statement with a line of its own.
    pub fn mark(&mut self, statement: &str) {
        self.remark(statement, "");
    }

    /// A read whose value decides a branch or feeds an `atom.cas`, so that even a load counts as atomic.
    pub fn mark_flag(&mut self, statement: &str) {
        self.remark(statement, " flag");
    }

    fn remark(&mut self, statement: &str, remark: &str) {
        self.lines += 1;
        assert!(self.lines < LINES);
        let line = self.steps.len() as u32 * LINES + self.lines;
        self.put(&format!(
            "\n.loc 1 {line} 0\n{statement} /*{line}{remark}*/;"
        ));
    }

    /// A new register with the result of an instruction.
    pub fn value(&mut self, opcode: &str, sources: &str) -> String {
        let register = self.name(match opcode {
            _ if opcode.starts_with("setp") || opcode.ends_with("pred") => "%p",
            _ if opcode.ends_with("64") || opcode.contains("wide") => "%d",
            _ => "%r",
        });
        self.put(&format!("{opcode} {register}, {sources};"));
        register
    }

    /// Code for the threads of which a comparison such as `%id eq 3` holds.
    pub fn when(&mut self, condition: &str, body: impl FnOnce(&mut Self)) {
        let label = self.name("$skip");
        let holds = self.test(condition);
        self.put(&format!("@!{holds} bra {label};"));
        body(self);
        self.put(&format!("\n{label}:"));
    }

    pub fn test(&mut self, condition: &str) -> String {
        let [a, comparison, b] = condition.split(' ').collect::<Vec<_>>()[..] else {
            panic!("{condition}")
        };
        self.value(&format!("setp.{comparison}.u32"), &format!("{a}, {b}"))
    }

    /// Runs the body so many times, and gives it the number of the round.
    pub fn repeat(&mut self, rounds: u32, body: impl FnOnce(&mut Self, &str)) {
        let (round, label) = (self.value("mov.u32", "0"), self.name("$round"));
        self.put(&format!("\n{label}:"));
        body(self, &round);
        self.put(&format!("add.u32 {round}, {round}, 1;"));
        let again = self.test(&format!("{round} lt {rounds}"));
        self.put(&format!("@{again} bra {label};"));
    }

    /// Runs the body until the predicate that it gives holds.
    pub fn spin(&mut self, body: impl FnOnce(&mut Self) -> String) {
        let (again, done) = (self.name("$spin"), self.name("$done"));
        self.put(&format!("\n{again}:"));
        let holds = body(self);
        self.put(&format!("@{holds} bra {done}; bra {again};\n{done}:"));
    }

    /// Global memory starts as zeros, and shared memory does not.
    pub fn area(&mut self, home: Home, bytes: usize) -> Area {
        let bytes = bytes.next_multiple_of(16);
        let is_generic = self.rng.u8(..5) == 0;
        if home == Home::Shared {
            let name = self.name("tile");
            self.declarations += &format!(".shared .align 16 .b8 {name}[{bytes}];\n");
            return match is_generic {
                true => Area {
                    space: "",
                    base: self.value("cvta.shared.u64", &name),
                },
                false => Area {
                    space: ".shared",
                    base: self.value("mov.u32", &name),
                },
            };
        }
        let mut base = self.value("add.s64", &format!("%data, {}", self.data_bytes));
        self.data_bytes += bytes * self.shape.blocks;
        assert!(self.data_bytes <= DATA_BYTES);
        if home == Home::Block {
            base = self.value("mad.wide.u32", &format!("%block, {bytes}, {base}"));
        }
        match is_generic {
            true => Area {
                space: "",
                base: self.value("cvta.global.u64", &base),
            },
            false => Area {
                space: ".global",
                base,
            },
        }
    }

    pub fn element(&mut self, area: &Area, index: &str, bytes: usize) -> Area {
        let opcode = if area.space == ".shared" {
            "mad.lo.u32"
        } else {
            "mad.wide.u32"
        };
        let base = self.value(opcode, &format!("{index}, {bytes}, {}", area.base));
        Area { base, ..*area }
    }

    /// Adds what it loads to the thread's sum. `kind` is a modifier such as `.volatile`.
    pub fn load(&mut self, kind: &str, from: &Area, bytes: usize) {
        let lanes = Vec::from_iter((0..bytes.div_ceil(4)).map(|_| self.name("%r")));
        let (ty, list) = typed(bytes, &lanes);
        self.mark(&format!(
            "ld{kind}{}{ty} {list}, [{}]",
            from.space, from.base
        ));
        for lane in lanes {
            self.put(&format!("mad.lo.u32 %sum, %sum, 31, {lane};"));
        }
    }

    pub fn load_word(&mut self, kind: &str, from: &Area) -> String {
        let register = self.name("%r");
        self.mark(&format!(
            "ld{kind}{}.u32 {register}, [{}]",
            from.space, from.base
        ));
        register
    }

    pub fn store(&mut self, kind: &str, to: &Area, bytes: usize, value: &str) {
        let (ty, list) = typed(bytes, &vec![value.to_owned(); bytes.div_ceil(4)]);
        self.mark(&format!("st{kind}{}{ty} [{}], {list}", to.space, to.base));
    }

    /// A value that other threads and other statements are unlikely to store.
    pub fn own_value(&mut self) -> String {
        let salt = self.rng.u32(..1 << 30);
        self.value("mad.lo.u32", &format!("%id, 0x01010101, {salt}"))
    }

    /// `operation` is such as `add.u32`. Gives the old value.
    pub fn atom(&mut self, kind: &str, at: &Area, operation: &str, operands: &str) -> String {
        let old = self.name("%r");
        self.mark(&format!(
            "atom{kind}{}.{operation} {old}, [{}], {operands}",
            at.space, at.base
        ));
        old
    }

    /// An atomic whose result decides what the thread does.
    pub fn steering_atom(
        &mut self,
        kind: &str,
        at: &Area,
        operation: &str,
        operands: &str,
    ) -> String {
        let old = self.name("%r");
        self.mark_flag(&format!(
            "atom{kind}{}.{operation} {old}, [{}], {operands}",
            at.space, at.base
        ));
        old
    }

    pub fn copy_async(&mut self, to: &Area, from: &Area, bytes: usize) {
        let to = match to.space {
            "" => self.value("cvta.to.shared.u64", &to.base),
            _ => to.base.clone(),
        };
        self.mark(&format!(
            "cp.async.ca.shared.global [{to}], [{}], {bytes}",
            from.base
        ));
    }
}

/// The modifiers and the operand for an access of so many bytes.
fn typed(bytes: usize, lanes: &[String]) -> (String, String) {
    match lanes {
        [only] => (format!(".u{}", bytes * 8), only.clone()),
        _ => (
            format!(".v{}.u32", lanes.len()),
            format!("{{{}}}", lanes.join(", ")),
        ),
    }
}
