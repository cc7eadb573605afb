//! How often a loop runs, judged by the comparison that ends it.

use super::derive::{Along, Deriver};
use super::formula::{Formula, Operation};
use super::guess::{BLOCK_SIZE, GRID_SIZE, Guess, Guesses, UNKNOWN};
use crate::ir::{BlockId, LoopId, Op, Special};
use crate::values::{Exit, Expr, Inputs, Node, Operator};

/// The steps of a loop whose bound is in memory, such as over a sparse row, or that has no counter.
const DATA_STEPS: f32 = 16.0;
/// The trips of a loop that halves or doubles a counter that is not the block's size.
const HALVINGS: f32 = 8.0;
/// A larger step comes from the sizes of further axes.
const MAX_UNROLLING: f32 = 16.0;

/// How often a loop runs.
pub(super) enum Pace {
    /// It steps by the grid's size, this many times over if it is unrolled.
    Grid {
        unrolled: f32,
    },
    /// The block's threads take turns at some elements.
    Dealt {
        len: Length,
        unrolled: f32,
    },
    /// All threads go through some elements together, in tiles of the block's size.
    Tiled {
        len: Length,
    },
    /// Once for each doubling of the block's size.
    Tree,
    Fixed(f32),
    /// Arguments or data decide.
    Open {
        trips: Option<Formula>,
        guess: f32,
        uneven: bool,
    },
}

/// A count of elements.
pub(super) enum Length {
    Fixed(u32),
    Open(Option<Formula>),
}

/// What is known of a loop's trips.
pub(super) struct Course {
    pub pace: Pace,
    /// What a trip adds to its counter, which is at least the times that it is unrolled.
    pub step: f32,
    /// Whether a thread can leave it because of its own data.
    pub leaves_on_data: bool,
}

/// A comparison of a counter that ends a loop.
struct Ending {
    /// The counter when the loop starts.
    start: Guess,
    /// What a trip adds to it; `None` if it changes in another way.
    step: Option<Guess>,
    bound: Guess,
    /// Whether it counts the few trips that an unrolled loop leaves over.
    is_remainder: bool,
    /// The counter and the bound.
    sides: [Expr; 2],
    /// Whether the counter has made a step when it is first compared.
    ends_trip: bool,
}

pub(super) fn course(guesses: &Guesses<'_>, of: LoopId) -> Course {
    let (values, blocks) = (guesses.values, Inputs::axes(Special::Ctaid));
    let trips = values.trips(of);
    // After the last block that does anything, a test ends a trip, and does not start one.
    let is_empty = |block: &u32| guesses.kernel[BlockId(*block)].range.is_empty();
    let blocks_of_loop = guesses.kernel[of].header.0..guesses.kernel[of].end.0;
    let bottom = blocks_of_loop
        .rev()
        .find(|block| !is_empty(block))
        .unwrap_or(0);
    let (mut last, mut leaves_on_data) = (None, false);
    for &Exit { from, stays, .. } in &trips.exits {
        let Some(stays) = stays else { continue };
        let tests = values.exprs().conjuncts(stays).into_iter();
        let test = tests
            .filter_map(|it| test(guesses, of, it, from.0 >= bottom))
            .min_by_key(|it| it.step.is_none());
        let is_counted = test
            .as_ref()
            .is_some_and(|it| (it.start.inputs | it.bound.inputs).meets(blocks));
        leaves_on_data |= !is_counted && guesses.of(stays).inputs.meets(blocks);
        if test.as_ref().is_some_and(|it| it.step.is_some()) || last.is_none() {
            last = test;
        }
    }
    let count = trips.last.and_then(|last| values.exprs().as_constant(last));
    let starts_trip = trips.exits.iter().all(|exit| exit.from.0 < bottom);
    let step = last.as_ref().and_then(|it| it.step);
    let pace = match (count, last) {
        (Some(count), _) => Pace::Fixed(count as f32 + f32::from(!starts_trip)),
        (_, Some(test)) => test.pace(guesses, of),
        _ => Pace::Open {
            trips: None,
            guess: DATA_STEPS,
            uneven: false,
        },
    };
    Course {
        pace,
        step: step.map_or(1.0, |it| (it.number as f32).abs()),
        leaves_on_data,
    }
}

fn test(guesses: &Guesses<'_>, of: LoopId, predicate: Expr, ends_trip: bool) -> Option<Ending> {
    let (kernel, exprs) = (guesses.kernel, guesses.values.exprs());
    let (_, _, a, b) = exprs.as_comparison(predicate)?;
    let is_carried = |expr: Expr| matches!(*exprs.node(expr), Node::Opaque(value) if kernel[value].op == Op::Phi && kernel[value].block == kernel[of].header);
    // A counter with no closed form is mostly one that is halved, or a bound of a binary search.
    let counts = |side: Expr| {
        let halved = match *exprs.node(side) {
            Node::Binary(Operator::Div(_) | Operator::Shr(_), whole, _) => whole,
            _ => side,
        };
        exprs.mentions(side, |leaf| *leaf == Node::Iteration(of))
            || exprs.terms(halved).1.iter().any(|term| is_carried(term.0))
    };
    let (counter, bound) = [(a, b), (b, a)].into_iter().find(|sides| counts(sides.0))?;
    let (mut step, mut is_remainder) = (None::<Guess>, false);
    for (factors, coefficient) in exprs.plain(counter)?.into_iter().chain(exprs.plain(bound)?) {
        let is_iteration = |factor: &&Expr| *exprs.node(**factor) == Node::Iteration(of);
        let (iterations, others): (Vec<_>, Vec<_>) = factors.iter().partition(is_iteration);
        if let [only] = factors[..]
            && let Node::Binary(Operator::Rem(_), _, by) = *exprs.node(only)
        {
            is_remainder |= matches!(exprs.as_constant(by), Some(2 | 4 | 8));
        }
        if iterations.len() == 1 {
            let product = (others.into_iter()).fold(Guess::constant(coefficient), |all, &it| {
                all.times(guesses.of(it))
            });
            step = Some(step.map_or(product, |sum| sum.plus(product)));
        }
    }
    let mut start = guesses.of(counter);
    if let Some(step) = step.filter(|_| ends_trip) {
        start.number = start.number.wrapping_sub(step.number);
    }
    Some(Ending {
        start,
        step: step.filter(|it| it.number != 0),
        bound: guesses.of(bound),
        is_remainder,
        sides: [counter, bound],
        ends_trip,
    })
}

/// Whether a counter goes on from an earlier loop of larger steps, and so makes only the few trips that this leaves over.
fn follows_wider_loop(guesses: &Guesses<'_>, counter: Expr, step: f32) -> bool {
    let node = guesses.values.exprs().node(counter);
    let mut follows =
        matches!(node, Node::Count(count) if (guesses.of(count.step).number as f32).abs() > step);
    node.each_operand(|operand| follows |= follows_wider_loop(guesses, operand, step));
    follows
}

impl Ending {
    /// How far the counter goes in all, and on one trip. Both have one sign.
    fn way(&self, guesses: &Guesses<'_>, of: LoopId) -> Option<(Formula, Formula)> {
        let deriver = Deriver::new(guesses);
        let less = |a: Formula, b: Formula| a.apply(Operation::Add, b.times(-1.0)?);
        let [counter, bound] = self.sides;
        let slope = |side| deriver.slope(side, Along::Trips(of));
        let step = less(slope(counter)?, slope(bound)?)?;
        let mut span = less(deriver.number(bound)?, deriver.number(counter)?)?;
        if self.ends_trip {
            span = span.apply(Operation::Add, step.clone())?;
        }
        Some((span, step))
    }

    fn pace(&self, guesses: &Guesses<'_>, of: LoopId) -> Pace {
        let Self { start, bound, .. } = self;
        let [threads, block_size, blocks, grid_size] =
            [Special::Tid, Special::Ntid, Special::Ctaid, Special::Nctaid].map(Inputs::axes);
        let Some(by) = self.step else {
            return match (start.inputs | bound.inputs).meets(block_size) {
                true => Pace::Tree,
                false => Pace::Fixed(HALVINGS),
            };
        };
        let inputs = start.inputs | bound.inputs | by.inputs;
        let span = (bound.number as f32 - start.number as f32).abs();
        let step = (by.number as f32).abs();
        let unrolled = |unit: i64| {
            Some(step / unit as f32)
                .filter(|times| (1.0..=MAX_UNROLLING).contains(times))
                .unwrap_or(1.0)
        };
        let len = || match inputs.meets(Inputs::PARAMS | Inputs::MEMORY) {
            false => Length::Fixed(span as u32),
            true => Length::Open(self.way(guesses, of).map(|(span, _)| span)),
        };

        if by.inputs.meets(grid_size) {
            let threads = if by.inputs.meets(block_size) {
                BLOCK_SIZE
            } else {
                1
            };
            Pace::Grid {
                unrolled: unrolled(GRID_SIZE * threads),
            }
        } else if by.inputs.meets(block_size) && start.inputs.meets(threads) {
            Pace::Dealt {
                len: len(),
                unrolled: unrolled(BLOCK_SIZE),
            }
        } else if by.inputs.meets(block_size)
            && by.inputs.is_within(block_size)
            && step == BLOCK_SIZE as f32
        {
            Pace::Tiled { len: len() }
        } else if span == 0.0 && self.is_remainder
            || self
                .sides
                .iter()
                .any(|&side| follows_wider_loop(guesses, side, step))
        {
            Pace::Fixed(0.0)
        } else if inputs.meets(Inputs::MEMORY) {
            Pace::Open {
                trips: None,
                guess: (DATA_STEPS / step).max(1.0),
                uneven: inputs.meets(blocks),
            }
        } else if inputs.meets(blocks)
            && (start.slopes != bound.slopes
                || !start.inputs.meets(blocks)
                || !bound.inputs.meets(blocks))
        {
            Pace::Open {
                trips: None,
                guess: (UNKNOWN as f32 / 2.0 / step).max(1.0),
                uneven: true,
            }
        } else if inputs.meets(Inputs::PARAMS)
            && (inputs.meets(blocks) || !inputs.meets(block_size))
        {
            // A loop over a tile is as long as the block, and so is not guessed.
            let way = self.way(guesses, of);
            Pace::Open {
                trips: way.and_then(|(span, step)| span.apply(Operation::Divide, step)),
                guess: (span / step).clamp(1.0, UNKNOWN as f32),
                uneven: false,
            }
        } else {
            Pace::Fixed((span / step).ceil().max(1.0))
        }
    }
}
