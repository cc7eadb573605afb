//! The statements, and the ways to synchronize, that programs are made of.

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
    declarations: String,
    lines: u32,
    names: usize,
    data_bytes: usize,
    barriers: u32,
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

    pub fn block_barrier(&mut self) {
        let statement = match self.rng.u8(..6) {
            0 => "barrier.sync 0".into(),
            1 => format!(
                "bar.red.popc.u32 {}, 0, {}",
                self.name("%r"),
                self.test("%lane lt 5")
            ),
            _ => "bar.sync 0".into(),
        };
        self.mark(&statement);
    }

    pub fn warp_barrier(&mut self, mask: &str) {
        let result = self.name("%r");
        let statement = match self.rng.u8(..4) {
            0 => format!("shfl.sync.idx.b32 {result}, %id, %lane, 31, {mask}"),
            1 => format!(
                "vote.sync.ballot.b32 {result}, {}, {mask}",
                self.test("%lane lt 5")
            ),
            _ => format!("bar.warp.sync {mask}"),
        };
        self.mark(&statement);
    }

    /// Joins each `size` lanes in a row.
    pub fn tile_barrier(&mut self, size: usize) {
        let first = self.value("and.b32", &format!("%lane, {}", 32 - size));
        let mask = self.value("shl.b32", &format!("{}, {first}", (1u64 << size) - 1));
        self.warp_barrier(if size == 32 { "-1" } else { &mask });
    }

    /// A number that no other barrier has, while there are any.
    pub fn barrier_number(&mut self) -> Option<u32> {
        self.barriers += 1;
        (self.barriers < 16).then_some(self.barriers)
    }

    /// One for so many threads, which any may use once this returns.
    pub fn mbarrier(&mut self, count: usize) -> String {
        let name = self.name("barrier");
        self.declarations += &format!(".shared .align 8 .b64 {name};\n");
        self.when("%thread eq 0", |it| {
            it.mark(&format!("mbarrier.init.shared.b64 [{name}], {count}"))
        });
        self.mark("bar.sync 0");
        name
    }

    pub fn mbarrier_arrive(&mut self, name: &str) -> String {
        let state = self.name("%d");
        self.mark(&format!("mbarrier.arrive.shared.b64 {state}, [{name}]"));
        state
    }

    /// `wait` is such as `test_wait`.
    pub fn mbarrier_wait(&mut self, wait: &str, name: &str, phase: &str) {
        self.spin(|it| {
            let done = it.name("%p");
            it.mark(&format!(
                "mbarrier.{wait}.shared.b64 {done}, [{name}], {phase}"
            ));
            done
        });
    }

    pub fn cluster_barrier(&mut self) {
        self.mark("barrier.cluster.arrive");
        self.mark("barrier.cluster.wait");
    }

    /// As cooperative groups do it. The counter starts as zero.
    pub fn grid_barrier(&mut self, counter: &Area) {
        let blocks = self.shape.blocks;
        self.mark("bar.sync 0");
        self.when("%thread eq 0", |it| {
            it.fence(true);
            let ticket = it.steering_atom("", counter, "add.u32", "1");
            let round = it.value("div.u32", &format!("{ticket}, {blocks}"));
            let goal = it.value("mad.lo.u32", &format!("{round}, {blocks}, {blocks}"));
            it.await_flag(counter, &goal);
        });
        self.mark("bar.sync 0");
    }

    /// A fence that is needed, for other blocks or within one.
    pub fn fence(&mut self, is_for_grid: bool) {
        let wide = self.pick(&[
            "membar.gl",
            "membar.sys",
            "fence.acq_rel.gpu",
            "fence.sc.gpu",
        ]);
        let narrow = self.pick(&["membar.cta", "fence.acq_rel.cta"]);
        match (self.fails(Fault::Fence), is_for_grid, self.rng.bool()) {
            (false, false, true) | (true, true, true) => self.mark(narrow),
            (false, ..) => self.mark(wide),
            (true, ..) => {}
        }
    }

    /// Raises a flag from 0 to 1, with no fence.
    pub fn raise_flag(&mut self, flag: &Area) {
        match self.rng.u8(..5) {
            0 => drop(self.atom("", flag, "exch.b32", "1")),
            1 => self.mark(&format!("red{}.add.u32 [{}], 1", flag.space, flag.base)),
            2 => self.store(".relaxed.gpu", flag, 4, "1"),
            _ => self.store(".volatile", flag, 4, "1"),
        }
    }

    /// Raises a flag behind a fence, or with a store that is its own.
    pub fn publish(&mut self, flag: &Area, is_for_grid: bool) {
        if self.rng.u8(..4) > 0 {
            self.fence(is_for_grid);
            return self.raise_flag(flag);
        }
        let kind = if self.fails(Fault::Fence) {
            ".relaxed.gpu"
        } else {
            ".release.gpu"
        };
        match self.rng.bool() {
            true => self.store(kind, flag, 4, "1"),
            false => drop(self.atom(kind, flag, "add.u32", "1")),
        }
    }

    /// Gives a predicate that tells whether the flag has reached `goal`.
    pub fn poll(&mut self, flag: &Area, goal: &str) -> String {
        let seen = match self.pick(&["", ".acquire.gpu", ".relaxed.gpu", ".volatile", ".volatile"])
        {
            "" => self.steering_atom("", flag, "add.u32", "0"),
            kind => {
                let seen = self.name("%r");
                self.mark_flag(&format!(
                    "ld{kind}{}.u32 {seen}, [{}]",
                    flag.space, flag.base
                ));
                seen
            }
        };
        self.test(&format!("{seen} ge {goal}"))
    }

    pub fn await_flag(&mut self, flag: &Area, goal: &str) {
        self.spin(|it| it.poll(flag, goal));
        if self.rng.bool() {
            self.mark("membar.gl");
        }
    }

    /// Runs the body under a spin lock.
    pub fn locked(&mut self, lock: &Area, is_for_grid: bool, body: impl FnOnce(&mut Self)) {
        let scope = if is_for_grid {
            ""
        } else {
            self.pick(&["", ".cta"])
        };
        self.spin(|it| {
            let old = it.steering_atom(scope, lock, "cas.b32", "0, 1");
            it.test(&format!("{old} eq 0"))
        });
        if self.rng.bool() {
            self.mark(if is_for_grid {
                "membar.gl"
            } else {
                "membar.cta"
            });
        }
        body(self);
        self.fence(is_for_grid);
        match self.rng.u8(..3) {
            0 => self.store(".volatile", lock, 4, "0"),
            _ => drop(self.atom(scope, lock, "exch.b32", "0")),
        }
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
