//! What is estimated about a register, and how arithmetic changes that.

use super::section::Actors;
use crate::body::{Class, Statement};

/// Stands for an argument, or a number from memory. As a row's length, it puts neighbouring rows in
/// different cache lines.
pub(super) const UNKNOWN: i64 = 128;
/// Stand for `%ntid` and `%nctaid`.
pub(super) const BLOCK_SIZE: i64 = 128;
pub(super) const GRID_SIZE: i64 = 1021;
/// A quotient by this or more is the same for most neighbouring threads.
const COARSE: i64 = 8;

/// A set of the things that a value is computed from.
pub(super) type Inputs = u8;
pub(super) const THREAD: Inputs = 1;
pub(super) const BLOCK: Inputs = 1 << 1;
pub(super) const THREADS_PER_BLOCK: Inputs = 1 << 2;
pub(super) const BLOCKS_PER_GRID: Inputs = 1 << 3;
pub(super) const ARGUMENT: Inputs = 1 << 4;
pub(super) const MEMORY: Inputs = 1 << 5;
/// The thread's place in its warp, and no more of its index.
pub(super) const LANE: Inputs = 1 << 6;

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Value {
    /// What the first thread would hold, with the stand-ins above.
    pub guess: i64,
    /// How much more the next thread on each axis holds.
    pub slopes: [f32; 3],
    pub inputs: Inputs,
    /// The parameter that it points into.
    pub buffer: Option<usize>,
    /// How many loads, one after the other, it has waited for.
    pub loads: u32,
    /// The start of the innermost loop that changes it.
    pub changes_in: Option<usize>,
    pub counter: Option<Counter>,
    /// Whether it is the few trips that an unrolled loop leaves over.
    pub is_remainder: bool,
    /// Of a predicate: the threads for which it is false, and true.
    pub actors: [Actors; 2],
    /// Of a predicate: the position of the comparison with a counter that it comes from.
    pub comparison: Option<usize>,
}

/// A value that is what a register held when this trip of a loop began, plus a step.
#[derive(Clone, Copy, Debug)]
pub(super) struct Counter {
    pub register: usize,
    pub step: i64,
    pub step_inputs: Inputs,
}

impl Value {
    pub fn new(guess: i64, inputs: Inputs) -> Self {
        Self {
            guess,
            inputs,
            ..Self::default()
        }
    }

    pub fn special(name: &str) -> Self {
        let along = |axis: usize, inputs| {
            let mut index = Self::new(0, inputs);
            index.slopes[axis] = 1.0;
            index
        };
        match name.split_once('.').unwrap_or((name, "")) {
            ("%tid", "x") => along(0, THREAD),
            ("%tid", "y") => along(1, THREAD),
            ("%tid", "z") => along(2, THREAD),
            ("%laneid", _) => along(0, LANE),
            ("%ctaid" | "%clusterid", _) => Self::new(0, BLOCK),
            ("%ntid", _) => Self::new(BLOCK_SIZE, THREADS_PER_BLOCK),
            ("%nctaid" | "%nclusterid", _) => Self::new(GRID_SIZE, BLOCKS_PER_GRID),
            ("WARP_SZ", _) => Self::new(32, 0),
            _ => Self::new(UNKNOWN, ARGUMENT),
        }
    }

    /// What a load from this address gives. Threads that read different places get unrelated numbers.
    pub fn loaded(self) -> Self {
        Self {
            slopes: self
                .slopes
                .map(|slope| slope.abs().min(1.0) * UNKNOWN as f32),
            changes_in: self.changes_in,
            loads: self.loads,
            ..Self::new(UNKNOWN, self.inputs & (THREAD | BLOCK | LANE) | MEMORY)
        }
    }

    /// The result of an instruction that touches no memory.
    pub fn computed(instruction: &Statement, [a, b, c]: [Self; 3]) -> Self {
        let is_float = instruction.ty.is_some_and(|ty| ty.class == Class::Float);
        let is_predicate = instruction.ty.is_some_and(|ty| ty.size == 0);
        let mixed = a.mixed(b).mixed(c);
        let power = || 1 << b.guess.clamp(0, 62);
        match instruction.opcode {
            "mov" | "cvt" | "cvta" => a,
            "setp" => a.compared(b, instruction),
            "not" if is_predicate => Self {
                actors: [a.actors[1], a.actors[0]],
                ..a
            },
            "and" | "or" if is_predicate => {
                // Both hold where `and` is true, and neither where `or` is false.
                let both = usize::from(instruction.opcode == "and");
                let mut actors = [Actors::ALL; 2];
                actors[both] = a.actors[both].and(b.actors[both]);
                Self { actors, ..mixed }
            }
            // One side is usually a bound or a border.
            "min" | "max" | "selp" => {
                let follows = if a.steepness() >= b.steepness() { a } else { b };
                Self {
                    guess: match instruction.opcode {
                        "min" => a.guess.min(b.guess),
                        _ => a.guess.max(b.guess),
                    },
                    slopes: follows.slopes,
                    buffer: a.buffer.or(b.buffer),
                    ..mixed
                }
            }
            _ if is_float => mixed,
            "add" | "or" | "xor" => a.plus(b),
            "sub" => a.plus(b.times(Self::new(-1, 0))),
            "neg" | "not" => Self {
                is_remainder: a.is_remainder,
                ..a.times(Self::new(-1, 0))
            },
            // How compilers divide by a constant.
            "mul" if instruction.has("hi") => a.over(b, COARSE),
            "mul" | "mul24" => a.times(b),
            "mad" | "mad24" => c.plus(a.times(b)),
            "shl" => a.times(Self {
                guess: power(),
                ..b
            }),
            "shr" => a.over(b, power()),
            "div" => a.over(b, b.guess),
            "rem" => a.wrapped(b, b.guess.wrapping_sub(1)),
            "and" if a.inputs == 0 => b.wrapped(a, a.guess),
            "and" => a.wrapped(b, b.guess),
            _ => mixed,
        }
    }

    fn steepness(self) -> f32 {
        self.slopes.iter().map(|slope| slope.abs()).sum()
    }

    /// Some function of both, about which no more is known.
    fn mixed(self, other: Self) -> Self {
        Self {
            slopes: [0, 1, 2].map(|axis| self.slopes[axis].abs().max(other.slopes[axis].abs())),
            loads: self.loads.max(other.loads),
            changes_in: self.changes_in.max(other.changes_in),
            comparison: self.comparison.or(other.comparison),
            ..Self::new(self.guess, self.inputs | other.inputs)
        }
    }

    fn plus(self, other: Self) -> Self {
        let stepped = |from: Self, by: Self| {
            from.counter.map(|counter| Counter {
                step: counter.step.wrapping_add(by.guess),
                step_inputs: counter.step_inputs | by.inputs,
                ..counter
            })
        };
        Self {
            guess: self.guess.wrapping_add(other.guess),
            slopes: [0, 1, 2].map(|axis| self.slopes[axis] + other.slopes[axis]),
            buffer: self.buffer.or(other.buffer),
            counter: stepped(self, other).or(stepped(other, self)),
            is_remainder: self.is_remainder && other.inputs == 0,
            ..self.mixed(other)
        }
    }

    fn times(self, other: Self) -> Self {
        let slope = |axis: usize| {
            self.slopes[axis] * other.guess as f32 + other.slopes[axis] * self.guess as f32
        };
        Self {
            guess: self.guess.wrapping_mul(other.guess),
            slopes: [0, 1, 2].map(|axis| slope(axis).clamp(-1e9, 1e9)),
            ..self.mixed(other)
        }
    }

    fn over(self, other: Self, divisor: i64) -> Self {
        let divisor = divisor.max(1);
        let is_flat = |slope: f32| divisor >= COARSE && slope.abs() < divisor as f32;
        Self {
            // A quotient of two arguments is as unknown as they are.
            guess: match other.inputs & ARGUMENT {
                0 => self.guess / divisor,
                _ => self.guess,
            },
            slopes: self.slopes.map(|slope| match is_flat(slope) {
                true => 0.0,
                false => slope / divisor as f32,
            }),
            ..self.mixed(other)
        }
    }

    /// `self & mask`, or a remainder of at most `mask`.
    fn wrapped(self, other: Self, mask: i64) -> Self {
        let mixed = self.mixed(other);
        let is_constant = other.inputs == 0;
        let is_remainder = is_constant && matches!(mask, 1 | 3 | 7);
        let is_lane = is_constant && mask == 31 && self.inputs & (THREAD | MEMORY) == THREAD;
        Self {
            guess: if is_remainder { 0 } else { self.guess & mask },
            slopes: self.slopes,
            inputs: match mixed.inputs {
                _ if is_lane => LANE,
                // Many blocks share each of a few slots.
                BLOCK if (0..UNKNOWN).contains(&mask) => ARGUMENT,
                inputs => inputs,
            },
            // The low half of a wider counter still counts.
            counter: self.counter.filter(|_| mask == u32::MAX.into()),
            is_remainder,
            ..mixed
        }
    }

    fn compared(self, other: Self, instruction: &Statement) -> Self {
        let mixed = self.mixed(other);
        let varies = mixed.steepness() > 0.0;
        let (one_lane, one_warp) = match mixed.inputs & !THREADS_PER_BLOCK {
            THREAD => (varies, true),
            LANE => (true, false),
            _ => (false, false),
        };
        let equal = Actors { one_lane, one_warp };
        let below = Actors {
            one_lane: false,
            one_warp: one_warp && varies && other.inputs == 0 && other.guess <= 32,
        };
        let actors = match instruction.modifiers.first().copied() {
            Some("eq") => [Actors::ALL, equal],
            Some("ne") => [equal, Actors::ALL],
            Some("lt" | "le") => [Actors::ALL, below],
            Some("gt" | "ge") => [below, Actors::ALL],
            _ => [Actors::ALL; 2],
        };
        Self { actors, ..mixed }
    }
}
