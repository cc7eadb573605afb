//! What an expression comes to in a typical launch, and how it changes from thread to thread.

use super::formula::COARSE;
use super::section::Actors;
use crate::ir::{Kernel, LoopId, Op, Special, Value};
use crate::values::{Expr, Inputs, Node, Operator, Values};

/// Stands for an argument, or a number from memory. As a row's length, it puts neighbouring rows in
/// different cache lines.
pub(super) const UNKNOWN: i64 = 128;
/// Stand for `%ntid` and `%nctaid`.
pub(super) const BLOCK_SIZE: i64 = 128;
pub(super) const GRID_SIZE: i64 = 1021;

/// The thread's place in its warp, and no more of its index.
pub(super) const LANE: Inputs = Inputs::special(Special::LaneId);

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Guess {
    /// What the first thread would hold on the first trip, with the stand-ins above.
    pub number: i64,
    /// How much more the next thread on each axis holds.
    pub slopes: [f32; 3],
    /// What it mostly follows.
    pub inputs: Inputs,
}

/// A guess for each expression of an analysis.
pub(super) struct Guesses<'a> {
    pub kernel: &'a Kernel,
    pub values: &'a Values,
    all: Vec<Option<Guess>>,
}

impl<'a> Guesses<'a> {
    pub fn new(kernel: &'a Kernel, values: &'a Values) -> Self {
        let mut guesses = Self {
            kernel,
            values,
            all: vec![None; values.exprs().len()],
        };
        // In this order, what an opaque value is made of has its guess, unless it comes round a cycle.
        for value in kernel.values() {
            let expr = values.of(value);
            guesses.all[expr.index()] = Some(match *values.exprs().node(expr) {
                Node::Opaque(own) if own == value => guesses.opaque(value),
                _ => guesses.of(expr),
            });
        }
        guesses
    }

    fn opaque(&self, value: Value) -> Guess {
        let instruction = &self.kernel[value];
        let earlier = instruction.args.iter().filter(|&&arg| arg < value);
        let mut args = earlier.map(|&arg| self.of(self.values.of(arg)));
        let first = args.next().unwrap_or_default();
        match instruction.op {
            Op::Special(Special::WarpId | Special::LaneMask | Special::Device) => Guess::argument(),
            Op::Access(_) | Op::Warp { .. } | Op::Barrier(_) => first.loaded(),
            _ => args.fold(first, Guess::mixed),
        }
    }

    pub fn of(&self, expr: Expr) -> Guess {
        if let Some(known) = self.all[expr.index()] {
            return known;
        }
        match *self.values.exprs().node(expr) {
            Node::Constant(number) => Guess::constant(number),
            Node::Special(special) => Guess::special(special),
            Node::Param { index, .. } => Guess::new(UNKNOWN, Inputs::param(index)),
            Node::Address(_) | Node::Window(_) | Node::Iteration(_) | Node::Opaque(_) => {
                Guess::default()
            }
            Node::Sum(constant, ref terms) => {
                let terms = terms
                    .iter()
                    .map(|&(term, times)| self.of(term).times(Guess::constant(times)));
                terms.fold(Guess::constant(constant), Guess::plus)
            }
            Node::Product(ref factors) => (factors.iter())
                .fold(Guess::constant(1), |all, &factor| {
                    all.times(self.of(factor))
                }),
            Node::Extend(_, a) | Node::Truncate(a) | Node::Not(a) => self.of(a),
            Node::Binary(operator, a, b) => self.of(a).apply(operator, self.of(b)),
            Node::Equal(a, b) | Node::Less(_, a, b) | Node::Both(a, b) => {
                self.of(a).mixed(self.of(b))
            }
            Node::Select(predicate, a, b) => {
                let is_flag = [a, b]
                    .iter()
                    .all(|&it| self.values.exprs().as_constant(it).is_some());
                let (a, b) = (self.of(a), self.of(b));
                let chosen = a.bordered(b, a.number.max(b.number));
                let inputs = if is_flag {
                    self.of(predicate).inputs
                } else {
                    chosen.inputs
                };
                Guess { inputs, ..chosen }
            }
            Node::Count(count) => {
                let [start, step, bound] =
                    [count.start, count.step, count.bound].map(|it| self.of(it));
                let number = bound
                    .number
                    .wrapping_sub(start.number)
                    .checked_div(step.number);
                Guess::constant(number.unwrap_or(0))
            }
        }
    }

    /// Whether an expression may differ from one trip of a loop to the next.
    pub fn moves_with(&self, expr: Expr, of: LoopId) -> bool {
        let (exprs, blocks) = (self.values.exprs(), &self.kernel[of]);
        !exprs.is_known_before(expr, blocks.header)
            && exprs.mentions(expr, |leaf| match *leaf {
                Node::Iteration(it) => it == of,
                Node::Opaque(value) => {
                    (blocks.header.0..blocks.end.0).contains(&self.kernel[value].block.0)
                }
                _ => false,
            })
    }

    /// The threads for which a predicate is false, and those for which it is true.
    pub fn actors(&self, predicate: Expr) -> [Actors; 2] {
        let threads = Inputs::axes(Special::Tid);
        let follows_only = |guess: Guess, inputs: Inputs| {
            guess.inputs.meets(inputs)
                && guess.inputs.is_within(inputs | Inputs::axes(Special::Ntid))
        };
        let is_few = |index: Guess, bound: Guess| {
            let is_small = bound.inputs == Inputs::NONE && bound.number <= 32;
            let one_warp = is_small && follows_only(index, threads) && index.steepness() > 0.0;
            Actors {
                one_lane: false,
                one_warp,
            }
        };
        match *self.values.exprs().node(predicate) {
            Node::Not(a) => {
                let [fails, holds] = self.actors(a);
                [holds, fails]
            }
            Node::Both(a, b) => {
                let (a, b) = (self.actors(a), self.actors(b));
                [a[0].or(b[0]), a[1].and(b[1])]
            }
            Node::Equal(..) => {
                let both = self.of(predicate);
                let one_warp = follows_only(both, threads);
                let one_lane = one_warp && both.steepness() > 0.0 || follows_only(both, LANE);
                [Actors::ALL, Actors { one_lane, one_warp }]
            }
            Node::Less(_, a, b) => [
                is_few(self.of(b), self.of(a)),
                is_few(self.of(a), self.of(b)),
            ],
            _ => [Actors::ALL; 2],
        }
    }
}

impl Guess {
    fn new(number: i64, inputs: Inputs) -> Self {
        Self {
            number,
            slopes: [0.0; 3],
            inputs,
        }
    }

    pub fn constant(number: i64) -> Self {
        Self::new(number, Inputs::NONE)
    }

    fn argument() -> Self {
        Self::new(UNKNOWN, Inputs::PARAMS)
    }

    fn special(special: Special) -> Self {
        let along = |axis: u8| Self {
            slopes: [0, 1, 2].map(|other| f32::from(other == axis)),
            ..Self::new(0, Inputs::special(special))
        };
        match special {
            Special::Tid(axis) => along(axis),
            Special::LaneId => along(0),
            Special::Ntid(_) => Self::new(BLOCK_SIZE, Inputs::special(special)),
            Special::Ctaid(axis) | Special::ClusterId(axis) => {
                Self::new(0, Inputs::special(Special::Ctaid(axis)))
            }
            Special::Nctaid(axis) | Special::NclusterId(axis) => {
                Self::new(GRID_SIZE, Inputs::special(Special::Nctaid(axis)))
            }
            _ => Self::argument(),
        }
    }

    /// What a load from this address gives. Threads that read different places get unrelated numbers.
    fn loaded(self) -> Self {
        let indices = Inputs::axes(Special::Tid) | Inputs::axes(Special::Ctaid) | LANE;
        Self {
            slopes: self
                .slopes
                .map(|slope| slope.abs().min(1.0) * UNKNOWN as f32),
            ..Self::new(UNKNOWN, self.inputs & indices | Inputs::MEMORY)
        }
    }

    fn apply(self, operator: Operator, other: Self) -> Self {
        let power = 1 << other.number.clamp(0, 62);
        match operator {
            Operator::Min(_) => self.bordered(other, self.number.min(other.number)),
            Operator::Max(_) => self.bordered(other, self.number.max(other.number)),
            Operator::Or | Operator::Xor => self.plus(other),
            // How a kernel divides by a number that the host has inverted.
            Operator::MulHi(_) => self.over(other, COARSE),
            Operator::Shl => self.times(Self {
                number: power,
                ..other
            }),
            Operator::Shr(_) => self.over(other, power),
            Operator::Div(_) => self.over(other, other.number),
            Operator::Rem(_) => self.wrapped(other, other.number.wrapping_sub(1)),
            Operator::And if self.steepness() < other.steepness() => {
                other.wrapped(self, self.number)
            }
            Operator::And => self.wrapped(other, other.number),
        }
    }

    pub fn steepness(self) -> f32 {
        self.slopes.iter().map(|slope| slope.abs()).sum()
    }

    /// One of two, of which the flatter is usually a bound or a border.
    fn bordered(self, other: Self, number: i64) -> Self {
        let follows = if self.steepness() >= other.steepness() {
            self
        } else {
            other
        };
        Self {
            number,
            slopes: follows.slopes,
            inputs: self.inputs | other.inputs,
        }
    }

    /// Some function of both, about which no more is known.
    fn mixed(self, other: Self) -> Self {
        Self {
            slopes: [0, 1, 2].map(|axis| self.slopes[axis].abs().max(other.slopes[axis].abs())),
            ..Self::new(self.number, self.inputs | other.inputs)
        }
    }

    pub fn plus(self, other: Self) -> Self {
        Self {
            number: self.number.wrapping_add(other.number),
            slopes: [0, 1, 2].map(|axis| self.slopes[axis] + other.slopes[axis]),
            inputs: self.inputs | other.inputs,
        }
    }

    pub fn times(self, other: Self) -> Self {
        let slope = |axis: usize| {
            self.slopes[axis] * other.number as f32 + other.slopes[axis] * self.number as f32
        };
        Self {
            number: self.number.wrapping_mul(other.number),
            slopes: [0, 1, 2].map(|axis| slope(axis).clamp(-1e9, 1e9)),
            inputs: self.inputs | other.inputs,
        }
    }

    fn over(self, other: Self, divisor: i64) -> Self {
        let divisor = divisor.max(1);
        let is_flat = |slope: f32| divisor >= COARSE && slope.abs() < divisor as f32;
        Self {
            // A quotient of two arguments is as unknown as they are.
            number: if other.inputs.meets(Inputs::PARAMS) {
                self.number
            } else {
                self.number / divisor
            },
            slopes: self.slopes.map(|slope| {
                if is_flat(slope) {
                    0.0
                } else {
                    slope / divisor as f32
                }
            }),
            inputs: self.inputs | other.inputs,
        }
    }

    /// `self & mask`, or a remainder of at most `mask`.
    fn wrapped(self, other: Self, mask: i64) -> Self {
        let (inputs, blocks) = (self.inputs | other.inputs, Inputs::axes(Special::Ctaid));
        let is_constant = other.inputs == Inputs::NONE;
        let is_index = inputs.meets(Inputs::axes(Special::Tid)) && !inputs.meets(Inputs::MEMORY);
        Self {
            // What an unrolled loop leaves over is taken to be nothing.
            number: if is_constant && matches!(mask, 1 | 3 | 7) {
                0
            } else {
                self.number & mask
            },
            slopes: self.slopes,
            inputs: if is_constant && mask == 31 && is_index {
                LANE
            } else if inputs.meets(blocks)
                && inputs.is_within(blocks)
                && (0..UNKNOWN).contains(&mask)
            {
                // Many blocks share each of a few slots.
                Inputs::PARAMS
            } else {
                inputs
            },
        }
    }
}
