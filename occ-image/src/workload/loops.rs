//! How often a loop runs, judged by the comparison that ends it.

use super::guess::{BLOCK_SIZE, GRID_SIZE, Guess, Guesses, UNKNOWN};
use super::section::{Deal, Section};
use crate::ir::{BlockId, LoopId, Op, Special};
use crate::values::{Exit, Expr, Inputs, Node, Operator};

/// The steps of a loop whose bound is in memory, such as over a sparse row, or that has no counter.
const DATA_STEPS: f32 = 16.0;
/// The trips of a loop that halves or doubles its counter.
const TREE_TRIPS: f32 = 8.0;
/// Nested loops with unknown bounds are mostly over a small window, so outer ones count this often.
const OUTER_TRIPS: f32 = 4.0;
/// The elements that a block goes through in tiles, if an argument says how many.
const TILED_LEN: u32 = 1024;
/// A larger step comes from the sizes of further axes.
const MAX_UNROLLING: f32 = 16.0;
/// Keeps the counts of any nest finite.
const MAX_INSTRUCTIONS: f32 = 1e9;

/// What a loop does on one trip, or the kernel in all.
#[derive(Default)]
pub(super) struct Totals {
    /// What it does itself.
    pub own: Section,
    /// What the loops in it do.
    pub inner: Vec<Section>,
    /// Whether it, or a loop in it, has a guessed number of trips.
    pub is_guessed: bool,
    /// Whether it, or a loop in it, runs longer in some blocks than in others.
    pub is_uneven: bool,
}

/// How often a loop runs.
enum Pace {
    /// It steps by the grid's size, this many times over if it is unrolled.
    Grid {
        unrolled: f32,
    },
    Dealt {
        deal: Deal,
        unrolled: f32,
    },
    /// All threads go through `len` elements together, in tiles of the block's size.
    Tiled {
        len: u32,
    },
    Fixed(f32),
    Guessed {
        trips: f32,
        uneven: bool,
    },
}

impl Totals {
    /// Adds the loop `of` to what is around it. A guessed loop makes at most `most_trips`.
    pub fn close(mut self, guesses: &Guesses<'_>, of: LoopId, outer: &mut Self, most_trips: f32) {
        let (mut grid_stride, mut deal) = (false, Deal::Each);
        let (pace, leaves_on_data) = pace(guesses, of);
        let follows_shape = matches!(pace, Pace::Grid { .. } | Pace::Dealt { .. });
        let times = match pace {
            Pace::Grid { unrolled } => {
                // Of two such loops, only the inner one runs for each item.
                grid_stride = !self.inner.iter().any(|inner| inner.grid_stride);
                1.0 / unrolled
            }
            Pace::Dealt {
                deal: dealt,
                unrolled,
            } => {
                deal = dealt;
                1.0 / unrolled
            }
            Pace::Tiled { len } => {
                // Loading a tile is shared out, whereas each thread's loop over it adds up to `len`.
                let own = Section {
                    deal: Deal::Table(len),
                    ..std::mem::take(&mut self.own)
                };
                own.merge_into(&mut outer.inner, 1.0);
                len as f32 / BLOCK_SIZE as f32
            }
            Pace::Fixed(0.0) => return,
            Pace::Fixed(trips) => {
                outer.is_uneven |= leaves_on_data;
                trips
            }
            Pace::Guessed { trips, uneven } => {
                let trips = trips.min(most_trips);
                outer.is_guessed = true;
                outer.is_uneven |= uneven || leaves_on_data;
                if self.is_guessed {
                    trips.min(OUTER_TRIPS)
                } else {
                    trips
                }
            }
        };
        if follows_shape {
            // The shape decides these trips, so the planner counts the data of each.
            self.own
                .accesses
                .iter_mut()
                .for_each(|access| access.advances = false);
        }
        outer.is_guessed |= self.is_guessed;
        outer.is_uneven |= self.is_uneven;
        for mut section in self.inner.into_iter().chain([self.own]) {
            section.grid_stride |= grid_stride;
            if section.deal == Deal::Each {
                section.deal = deal;
            }
            let times = times.min(MAX_INSTRUCTIONS / section.instructions.max(1.0));
            section.merge_into(&mut outer.inner, times);
        }
    }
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
}

/// Also says whether a thread can leave the loop because of its own data.
fn pace(guesses: &Guesses<'_>, of: LoopId) -> (Pace, bool) {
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
    let pace = match (count, last) {
        (Some(count), _) => Pace::Fixed(count as f32 + f32::from(!starts_trip)),
        (_, Some(test)) => test.pace(),
        _ => Pace::Guessed {
            trips: DATA_STEPS,
            uneven: false,
        },
    };
    (pace, leaves_on_data)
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
    })
}

impl Ending {
    fn pace(&self) -> Pace {
        let Self { start, bound, .. } = self;
        let Some(by) = self.step else {
            return Pace::Fixed(TREE_TRIPS);
        };
        let [threads, block_size, blocks, grid_size] =
            [Special::Tid, Special::Ntid, Special::Ctaid, Special::Nctaid].map(Inputs::axes);
        let inputs = start.inputs | bound.inputs | by.inputs;
        let span = (bound.number as f32 - start.number as f32).abs();
        let step = (by.number as f32).abs();
        let unrolled = |unit: i64| {
            Some(step / unit as f32)
                .filter(|times| (1.0..=MAX_UNROLLING).contains(times))
                .unwrap_or(1.0)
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
            let deal = match inputs.meets(Inputs::PARAMS | Inputs::MEMORY) {
                false => Deal::Table(span as u32),
                true => Deal::Row,
            };
            Pace::Dealt {
                deal,
                unrolled: unrolled(BLOCK_SIZE),
            }
        } else if by.inputs.meets(block_size)
            && by.inputs.is_within(block_size)
            && step == BLOCK_SIZE as f32
        {
            let len = if inputs.meets(Inputs::PARAMS) {
                TILED_LEN
            } else {
                span as u32
            };
            Pace::Tiled { len }
        } else if span == 0.0 && self.is_remainder {
            Pace::Fixed(0.0)
        } else if inputs.meets(Inputs::MEMORY) {
            Pace::Guessed {
                trips: (DATA_STEPS / step).max(1.0),
                uneven: inputs.meets(blocks),
            }
        } else if inputs.meets(blocks)
            && (start.slopes != bound.slopes
                || !start.inputs.meets(blocks)
                || !bound.inputs.meets(blocks))
        {
            Pace::Guessed {
                trips: (UNKNOWN as f32 / 2.0 / step).max(1.0),
                uneven: true,
            }
        } else if inputs.meets(Inputs::PARAMS)
            && (inputs.meets(blocks) || !inputs.meets(block_size))
        {
            // A loop over a tile is as long as the block, and so is not guessed.
            Pace::Guessed {
                trips: (span / step).clamp(1.0, UNKNOWN as f32),
                uneven: false,
            }
        } else {
            Pace::Fixed((span / step).ceil().max(1.0))
        }
    }
}
