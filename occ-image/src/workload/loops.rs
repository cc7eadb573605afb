//! Adds what one trip of a loop does to the code around it.

use super::derive::{Along, Deriver};
use super::guess::{BLOCK_SIZE, Guesses, UNKNOWN};
use super::pace::{self, Course, Length, Pace};
use super::section::{Deal, Section, Traffic};
use super::unknowns::{Amount, Measure, ROW_LENGTH, Unknowns};
use crate::ir::LoopId;

/// Nested loops with unknown bounds are mostly over a small window, so outer ones count this often.
const OUTER_TRIPS: f32 = 4.0;
/// Keeps the counts of any nest finite.
const MAX_INSTRUCTIONS: f32 = 1e9;

/// What a loop does on one trip, or the kernel in all.
#[derive(Default)]
pub(super) struct Totals {
    /// What it does itself.
    pub own: Section,
    /// What the loops in it do.
    pub inner: Vec<Section>,
    /// Whether arguments or data decide the trips of a loop in it.
    pub is_open: bool,
    /// Whether it, or a loop in it, runs longer in some blocks than in others.
    pub is_uneven: bool,
}

impl Length {
    fn deal(self, unknowns: &mut Unknowns) -> (Deal, Amount) {
        match self {
            Self::Fixed(len) => (Deal::Table(len), Amount::fixed(len as f32)),
            Self::Open(formula) => {
                let len = unknowns.add(Measure::Length, formula, ROW_LENGTH);
                (Deal::Row(len), len)
            }
        }
    }
}

impl Totals {
    /// Adds the loop `of` to what is around it.
    pub fn close(
        mut self,
        guesses: &Guesses<'_>,
        of: LoopId,
        outer: &mut Self,
        unknowns: &mut Unknowns,
    ) {
        let Course {
            pace,
            step,
            leaves_on_data,
        } = pace::course(guesses, of);
        let has_grid_loop = self.inner.iter().any(|inner| inner.grid_stride);
        let mut own = std::mem::take(&mut self.own);
        let mut times = Amount::fixed(1.0);
        // The planner counts the trips that the shape decides, and the data of each.
        let mut walks = false;
        match pace {
            Pace::Grid { unrolled } => {
                // Of two such loops, only the inner one runs for each item.
                (self.inner.iter_mut().chain([&mut own]))
                    .for_each(|it| it.grid_stride |= !has_grid_loop);
                times = Amount::fixed(1.0 / unrolled);
            }
            Pace::Dealt { len, unrolled } => {
                let (deal, _) = len.deal(unknowns);
                let sections = self.inner.iter_mut().chain([&mut own]);
                sections
                    .filter(|it| it.deal == Deal::Each)
                    .for_each(|it| it.deal = deal);
                times = Amount::fixed(1.0 / unrolled);
            }
            Pace::Tiled { len } => {
                // Each thread's loop over a tile adds up to `len`, whereas all else is done once for each tile.
                let (deal, len) = len.deal(unknowns);
                own.deal = deal;
                for section in &mut self.inner {
                    match section.is_tree {
                        true => section.deal = deal,
                        false => section.repeat(len.scaled(1.0 / BLOCK_SIZE as f32)),
                    }
                }
            }
            Pace::Tree => {
                (self.inner.iter_mut().chain([&mut own])).for_each(|it| it.is_tree = true)
            }
            Pace::Fixed(0.0) => return,
            Pace::Fixed(trips) => {
                outer.is_uneven |= leaves_on_data;
                (times, walks) = (Amount::fixed(trips), true);
            }
            Pace::Open {
                trips,
                guess,
                uneven,
            } => {
                outer.is_open = true;
                outer.is_uneven |= uneven || leaves_on_data;
                let guess = if self.is_open {
                    guess.min(OUTER_TRIPS)
                } else {
                    guess
                };
                (times, walks) = (unknowns.add(Measure::Trips, trips, guess), true);
            }
        }
        outer.is_open |= self.is_open;
        outer.is_uneven |= self.is_uneven;
        for mut section in self.inner.into_iter().chain([own]) {
            let is_pass = walks || section.deal != Deal::Each;
            for access in section.accesses.iter_mut().filter(|_| is_pass) {
                if walks {
                    walk(access, guesses, (of, times, step), unknowns);
                }
                let mut earlier = outer.inner.iter().flat_map(|it| &it.accesses);
                access.is_again |= earlier.any(|it| it.is_pass_over_same(access));
            }
            section.repeat(Amount {
                factor: times
                    .factor
                    .min(MAX_INSTRUCTIONS / section.instructions.max(1.0)),
                ..times
            });
            section.merge_into(&mut outer.inner);
        }
    }
}

/// Notes the new data that a loop of `trips` moves an access on to, if it does.
fn walk(
    access: &mut Traffic,
    guesses: &Guesses<'_>,
    (of, trips, unrolled): (LoopId, Amount, f32),
    unknowns: &mut Unknowns,
) {
    let Some(address) = access.address.filter(|&it| guesses.moves_with(it, of)) else {
        return;
    };
    if !access.advances {
        // Further accesses of a trip are to a neighbour's data, as in a stencil.
        let each_trip = access.count.min(unrolled).max(access.fresh.factor);
        let step = Deriver::new(guesses).slope(address, Along::Trips(of));
        let step = step.and_then(|it| it.times(1.0 / f64::from(each_trip)));
        // Where a loop does not walk each thread along its own row, it moves all of them to the next.
        let is_spread = access
            .strides
            .iter()
            .all(|it| !it.is_fixed() || it.factor == 0.0);
        let guess = access.bytes * if is_spread { 1 } else { UNKNOWN as u32 };
        access.step = unknowns.add(Measure::Stride, step, guess as f32);
        (access.fresh, access.advances) = (Amount::fixed(each_trip), true);
    }
    access.fresh = access.fresh.times(trips);
}
