//! The pass over a body.

use std::collections::HashMap;

use super::flow::{loop_ends, never_falls_through, target};
use super::loops::Loop;
use super::section::{Access, AccessKind, Actors, Deal, Section};
use super::value::{ARGUMENT, BLOCK, Counter, LANE, MEMORY, THREAD, UNKNOWN, Value};
use crate::body::{Class, Function, Module, Operand, Space, Statement};

/// The trips of a short loop, which is often unrolled fourfold.
const SHORT_TRIPS: f32 = 2.0;

/// What one thread of a kernel does.
#[derive(Clone, Debug, PartialEq)]
pub struct Workload {
    /// Its code, by how the launch shape repeats it.
    pub sections: Vec<Section>,
    /// Whether a loop runs longer in some blocks than in others.
    pub is_uneven: bool,
    /// Where arguments or data bound its loops, the sections take them to be long. This is the
    /// same kernel if they are short.
    pub with_short_loops: Option<Box<Workload>>,
}

impl Workload {
    /// The workload of an entry. `None` if there is no such entry, or if its own body shows no
    /// access to global memory that is atomic or differs between threads.
    pub fn of(module: &Module, symbol: &str) -> Option<Self> {
        let function = module.function(module.find(symbol)?)?;
        let (mut workload, is_guessed) = Self::with_trips(&function, f32::MAX);
        workload.with_short_loops =
            is_guessed.then(|| Box::new(Self::with_trips(&function, SHORT_TRIPS).0));
        let is_parallel =
            |access: &Access| access.strides != [0; 3] || access.kind == AccessKind::Atomic;
        let is_understood = workload.accesses().any(is_parallel);
        is_understood.then_some(workload)
    }

    /// Also says whether any loop's trips are guessed.
    fn with_trips(function: &Function, most_trips: f32) -> (Self, bool) {
        let whole = Walk::over(function, most_trips);
        let mut sections = whole.inner;
        whole.own.merge_into(&mut sections, 1.0);
        (
            Self {
                sections,
                is_uneven: whole.is_uneven,
                with_short_loops: None,
            },
            whole.is_guessed,
        )
    }

    /// Stands in for an unknown kernel: it copies row-major `f32` items, dealt out this way.
    pub fn copying(deal: Deal) -> Self {
        let row = 4 * UNKNOWN as u32;
        let access = |kind| Access {
            kind,
            bytes: 4,
            strides: [4, row, row * UNKNOWN as u32],
            follows_block: true,
            follows_data: false,
            actors: Actors::ALL,
            advances: false,
            count: 1.0,
            buffer: None,
        };
        let accesses = [AccessKind::Load, AccessKind::Store].map(access).into();
        let section = Section {
            deal,
            instructions: 24.0,
            waits: 1.0,
            accesses,
            ..Section::default()
        };
        Self {
            sections: vec![section],
            is_uneven: false,
            with_short_loops: None,
        }
    }

    /// Whether it has a loop that steps by the grid's size.
    pub fn loops_over_grid(&self) -> bool {
        self.sections.iter().any(|section| section.grid_stride)
    }

    /// Whether it has such a loop, and outside it a table, a barrier or an atomic.
    pub fn has_work_per_block(&self) -> bool {
        let mut outside = self.sections.iter().filter(|section| !section.grid_stride);
        let has_atomic = |section: &Section| {
            section
                .accesses
                .iter()
                .any(|access| access.kind == AccessKind::Atomic)
        };
        self.loops_over_grid()
            && outside.any(|section| {
                section.deal != Deal::Each || section.barriers > 0.0 || has_atomic(section)
            })
    }

    /// Its accesses to global memory.
    pub fn accesses(&self) -> impl Iterator<Item = &Access> {
        self.sections.iter().flat_map(|section| &section.accesses)
    }
}

struct Walk<'a> {
    function: &'a Function<'a>,
    most_trips: f32,
    at: usize,
    /// For each register, its value and the position that wrote it.
    values: Vec<(Value, usize)>,
    last_writes: Vec<usize>,
    comparisons: HashMap<usize, [Value; 2]>,
    /// The innermost loop, or else the whole body, and the ones around it.
    current: Loop,
    outer: Vec<Loop>,
    /// The threads that get here, and those that branch to each later position.
    actors: Option<Actors>,
    arriving: Vec<Option<Actors>>,
    /// The longest chain of loads so far, and the part of it that a new load cannot overlap.
    loads: u32,
    settled_loads: u32,
}

impl<'a> Walk<'a> {
    fn over(function: &'a Function<'a>, most_trips: f32) -> Loop {
        let mut last_writes = vec![0; function.registers.len()];
        for (at, instruction) in function.statements.iter().enumerate() {
            each_written(instruction, |register| last_writes[register] = at);
        }
        let mut walk = Self {
            function,
            most_trips,
            at: 0,
            values: vec![(Value::default(), 0); function.registers.len()],
            last_writes,
            comparisons: HashMap::new(),
            current: Loop::default(),
            outer: Vec::new(),
            actors: Some(Actors::ALL),
            arriving: vec![None; function.statements.len() + 1],
            loads: 0,
            settled_loads: 0,
        };
        for (at, end) in loop_ends(function).into_iter().enumerate() {
            walk.at = at;
            walk.actors = Actors::join(walk.actors, walk.arriving[at]);
            if let Some(end) = end {
                let entered = Loop {
                    head: at,
                    end,
                    ..Loop::default()
                };
                walk.outer
                    .push(std::mem::replace(&mut walk.current, entered));
                walk.settled_loads = walk.loads;
            }
            walk.step(&function.statements[at]);
            walk.leave_loops();
        }
        walk.current
    }

    fn leave_loops(&mut self) {
        while self.current.end <= self.at
            && let Some(outer) = self.outer.pop()
        {
            let left = std::mem::replace(&mut self.current, outer);
            let head = left.head;
            left.close(&mut self.current, self.most_trips, |register| {
                let (value, written) = self.values[register];
                (written >= head)
                    .then_some(value.counter.filter(|counter| counter.register == register))
            });
            self.settled_loads = self.loads;
        }
    }

    fn read(&self, operand: &Operand) -> Value {
        match *operand {
            Operand::Register(register) | Operand::Not(register) => {
                let (mut value, written) = self.values[register];
                if written < self.current.head {
                    let is_carried = self.last_writes[register] >= self.at;
                    value.counter = is_carried.then_some(Counter {
                        register,
                        step: 0,
                        step_inputs: 0,
                    });
                    value.changes_in = is_carried.then_some(self.current.head).or(value.changes_in);
                }
                value
            }
            Operand::Special(name) | Operand::Symbol(name @ "WARP_SZ", 0) => Value::special(name),
            Operand::Integer(number) => Value::new(number, 0),
            Operand::Address(ref address) => self.read(&address.base),
            Operand::Vector(ref parts) => parts
                .first()
                .map(|part| self.read(part))
                .unwrap_or_default(),
            _ => Value::default(),
        }
    }

    fn step(&mut self, instruction: &Statement) {
        self.current.own.instructions += issue_slots(instruction);
        let source = |index| {
            instruction
                .sources()
                .get(index)
                .map(|operand| self.read(operand))
        };
        let sources @ [a, b, _] = [0, 1, 2].map(|index| source(index).unwrap_or_default());
        let result = match (instruction.opcode, instruction.space) {
            ("bra" | "ret" | "exit" | "trap", _) => return self.branch(instruction),
            ("bar" | "barrier", _) => {
                self.current.own.barriers += f32::from(!instruction.has("warp"));
                self.settled_loads = self.loads;
                a.loaded()
            }
            ("shfl", _) | ("ld" | "st" | "atom" | "red", Some(Space::Shared | Space::Local)) => {
                let is_atomic = matches!(instruction.opcode, "atom" | "red");
                let is_crowded = a.slopes == [0.0; 3]
                    && self.split(instruction)[1].is_some_and(|actors| !actors.one_lane);
                self.current.own.exchanges += 1.0;
                self.current.own.collisions +=
                    f32::from(is_atomic && is_crowded && !is_combined(instruction));
                a.loaded()
            }
            ("ld", Some(Space::Param)) => argument(instruction),
            ("ld", Some(Space::Const)) => a.loaded(),
            // A table of the module that all threads read alike, such as the one for `sinf` of a huge angle.
            ("ld", _) if a.inputs == 0 => a.loaded(),
            ("st", Some(Space::Param)) => return,
            ("ld" | "ldu", _) => self.access(instruction, AccessKind::Load, a),
            ("st", _) => {
                // A later load may be of the same address.
                self.settled_loads = self.settled_loads.max(b.loads);
                self.access(instruction, AccessKind::Store, a)
            }
            ("atom" | "red", _) => self.access(instruction, AccessKind::Atomic, a),
            ("setp", _) if a.counter.or(b.counter).is_some() => {
                self.comparisons.insert(self.at, [a, b]);
                Value {
                    comparison: Some(self.at),
                    ..Value::computed(instruction, sources)
                }
            }
            _ => Value::computed(instruction, sources),
        };
        each_written(instruction, |register| {
            self.values[register] = (result, self.at)
        });
    }

    /// The threads that skip an instruction, and those that run it.
    fn split(&self, instruction: &Statement) -> [Option<Actors>; 2] {
        let Some(guard) = instruction.guard else {
            return [None, self.actors];
        };
        let actors = self.values[guard.register].0.actors;
        [guard.negated, !guard.negated]
            .map(|holds| self.actors.map(|here| here.and(actors[usize::from(holds)])))
    }

    fn branch(&mut self, instruction: &Statement) {
        let [staying, leaving] = self.split(instruction);
        let to = target(self.function, instruction);
        if let Some(to) = to {
            self.arriving[to] = Actors::join(self.arriving[to], leaving);
        }
        self.actors = staying;

        let Loop { head, end, .. } = self.current;
        let ends_trip = |to: Option<usize>| to.is_none_or(|to| to <= head || to > end);
        let next = self
            .function
            .statements
            .get(self.at + 1)
            .filter(|next| never_falls_through(next));
        if let Some(guard) = instruction.guard
            && (ends_trip(to) || next.is_some_and(|next| ends_trip(target(self.function, next))))
        {
            let condition = self.values[guard.register].0;
            let test = condition
                .comparison
                .and_then(|at| self.comparisons.get(&at));
            self.current.test = test.copied().or(self.current.test);
            let counted = test.map_or(0, |[a, b]| a.inputs | b.inputs);
            self.current.leaves_on_data |= condition.inputs & !counted & BLOCK != 0;
        }
    }

    fn access(&mut self, instruction: &Statement, kind: AccessKind, address: Value) -> Value {
        let mut actors = self.split(instruction)[1].unwrap_or_default();
        if kind == AccessKind::Atomic
            && is_combined(instruction)
            && address.inputs & (THREAD | LANE) == 0
        {
            actors.one_lane = true;
        }
        let head = self.current.head;
        self.current.own.record(Access {
            kind,
            bytes: instruction.bytes().unwrap_or(4).max(1),
            strides: address.slopes.map(|slope| slope.abs().ceil() as u32),
            follows_block: address.inputs & (BLOCK | MEMORY) != 0,
            follows_data: address.inputs & MEMORY != 0,
            actors,
            advances: address.changes_in == Some(head),
            count: 1.0,
            buffer: address.buffer,
        });
        let mut value = address.loaded();
        if kind == AccessKind::Load {
            value.loads = address.loads.max(self.settled_loads) + 1;
            if value.loads > self.loads {
                self.loads = value.loads;
                self.current.own.waits += 1.0;
            }
        }
        value
    }
}

/// Whether the compiler makes one of a warp's atomics, if they are on one address.
fn is_combined(atomic: &Statement) -> bool {
    atomic.ty.is_some_and(|ty| ty.class != Class::Float)
        && !atomic.has("cas")
        && !atomic.has("exch")
}

fn each_written(instruction: &Statement, mut visit: impl FnMut(usize)) {
    if let Some(destination) = instruction.destination() {
        destination.each(&mut |leaf| {
            if let Operand::Register(register) = *leaf {
                visit(register);
            }
        });
    }
}

fn argument(load: &Statement) -> Value {
    let buffer = load
        .addresses()
        .next()
        .and_then(|(_, address)| match address.base {
            // The fields of a struct are told apart by their offsets.
            Operand::Variable(parameter, _) if load.bytes() == Some(8) => {
                Some(parameter << 16 ^ address.offset as usize)
            }
            _ => None,
        });
    Value {
        buffer,
        ..Value::new(UNKNOWN, ARGUMENT)
    }
}

/// About how long the machine code of an instruction keeps a scheduler busy.
fn issue_slots(instruction: &Statement) -> f32 {
    let is_wide = instruction.ty.is_some_and(|ty| ty.size == 8);
    let is_float = instruction.ty.is_some_and(|ty| ty.class == Class::Float);
    let slots = match instruction.opcode {
        "mov" | "cvta" => 0.0,
        "ld" if instruction.space == Some(Space::Param) => 0.0,
        "call" => 40.0,
        "div" | "rem" if !is_float => 20.0,
        "div" | "sqrt" | "rcp" if !instruction.has("approx") => 10.0,
        "div" | "sqrt" | "rcp" | "rsqrt" | "ex2" | "lg2" | "sin" | "cos" | "tanh" => 4.0,
        _ => 1.0,
    };
    if is_wide { 2.0 * slots } else { slots }
}
