//! How often a loop runs, judged by the comparison that ends it.

use super::section::{Deal, Section};
use super::value::{
    ARGUMENT, BLOCK, BLOCK_SIZE, BLOCKS_PER_GRID, Counter, GRID_SIZE, MEMORY, THREAD,
    THREADS_PER_BLOCK, UNKNOWN, Value,
};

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

/// A loop that the walk is in.
#[derive(Default)]
pub(super) struct Loop {
    pub head: usize,
    pub end: usize,
    /// What it does itself.
    pub own: Section,
    /// What the loops in it do.
    pub inner: Vec<Section>,
    /// The two sides of the last comparison of a counter that leaves it.
    pub test: Option<[Value; 2]>,
    /// Whether a thread can leave it because of its own data.
    pub leaves_on_data: bool,
    /// Whether it, or a loop in it, has a guessed number of trips.
    pub is_guessed: bool,
    /// Whether it, or a loop in it, runs longer in some blocks than in others.
    pub is_uneven: bool,
}

enum Trips {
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

impl Loop {
    /// Adds it to the loop around it. `step_of` tells how one trip has changed a register.
    /// A guessed loop makes at most `most_trips`.
    pub fn close(
        mut self,
        outer: &mut Self,
        most_trips: f32,
        step_of: impl Fn(usize) -> Option<Option<Counter>>,
    ) {
        let (mut grid_stride, mut deal) = (false, Deal::Each);
        let trips = self.trips(step_of);
        let follows_shape = matches!(trips, Trips::Grid { .. } | Trips::Dealt { .. });
        let times = match trips {
            Trips::Grid { unrolled } => {
                // Of two such loops, only the inner one runs for each item.
                grid_stride = !self.inner.iter().any(|inner| inner.grid_stride);
                1.0 / unrolled
            }
            Trips::Dealt {
                deal: dealt,
                unrolled,
            } => {
                deal = dealt;
                1.0 / unrolled
            }
            Trips::Tiled { len } => {
                // Loading a tile is shared out, whereas each thread's loop over it adds up to `len`.
                let own = Section {
                    deal: Deal::Table(len),
                    ..std::mem::take(&mut self.own)
                };
                own.merge_into(&mut outer.inner, 1.0);
                len as f32 / BLOCK_SIZE as f32
            }
            Trips::Fixed(0.0) => return,
            Trips::Fixed(trips) => {
                outer.is_uneven |= self.leaves_on_data;
                trips
            }
            Trips::Guessed { trips, uneven } => {
                let trips = trips.min(most_trips);
                outer.is_guessed = true;
                outer.is_uneven |= uneven || self.leaves_on_data;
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

    fn trips(&self, step_of: impl Fn(usize) -> Option<Option<Counter>>) -> Trips {
        let counted = self.test.and_then(|[a, b]| {
            let counts = |side: Value| Some((side.counter?, step_of(side.counter?.register)?));
            let first = counts(a).map(|counter| (a, b, counter));
            first.or(counts(b).map(|counter| (b, a, counter)))
        });
        let Some((index, bound, (so_far, whole))) = counted else {
            return Trips::Guessed {
                trips: DATA_STEPS,
                uneven: false,
            };
        };
        let inputs = index.inputs | bound.inputs;
        let Some(Counter {
            step, step_inputs, ..
        }) = whole.filter(|whole| whole.step != 0)
        else {
            return Trips::Fixed(TREE_TRIPS);
        };
        let start = index.guess.wrapping_sub(so_far.step);
        let span = (bound.guess as f32 - start as f32).abs();
        let step = (step as f32).abs();
        let unrolled = |unit: i64| {
            Some(step / unit as f32)
                .filter(|times| (1.0..=MAX_UNROLLING).contains(times))
                .unwrap_or(1.0)
        };

        if step_inputs & BLOCKS_PER_GRID != 0 {
            let threads = if step_inputs & THREADS_PER_BLOCK == 0 {
                1
            } else {
                BLOCK_SIZE
            };
            Trips::Grid {
                unrolled: unrolled(GRID_SIZE * threads),
            }
        } else if step_inputs & THREADS_PER_BLOCK != 0 && index.inputs & THREAD != 0 {
            let deal = match inputs & (ARGUMENT | MEMORY) {
                0 => Deal::Table(span as u32),
                _ => Deal::Row,
            };
            Trips::Dealt {
                deal,
                unrolled: unrolled(BLOCK_SIZE),
            }
        } else if step_inputs == THREADS_PER_BLOCK && step == BLOCK_SIZE as f32 {
            Trips::Tiled {
                len: if inputs & ARGUMENT == 0 {
                    span as u32
                } else {
                    TILED_LEN
                },
            }
        } else if span == 0.0 && (index.is_remainder || bound.is_remainder) {
            Trips::Fixed(0.0)
        } else if inputs & MEMORY != 0 {
            Trips::Guessed {
                trips: (DATA_STEPS / step).max(1.0),
                uneven: inputs & BLOCK != 0,
            }
        } else if inputs & BLOCK != 0
            && (index.slopes != bound.slopes || index.inputs & bound.inputs & BLOCK == 0)
        {
            Trips::Guessed {
                trips: (UNKNOWN as f32 / 2.0 / step).max(1.0),
                uneven: true,
            }
        } else if inputs & ARGUMENT != 0
            && inputs & (THREADS_PER_BLOCK | BLOCK) != THREADS_PER_BLOCK
        {
            // A loop over a tile is as long as the block, and so is not guessed.
            Trips::Guessed {
                trips: (span / step).clamp(1.0, UNKNOWN as f32),
                uneven: false,
            }
        } else {
            Trips::Fixed((span / step).ceil().max(1.0))
        }
    }
}
