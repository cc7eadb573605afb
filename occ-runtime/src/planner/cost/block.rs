//! What one block costs.

use occ_image::workload::{Access, AccessKind, Section};

use super::{
    constants::*,
    estimate::{Estimate, volume},
    runs::{LINE, Runs, SECTOR},
};
use crate::{
    base::Dim3,
    planner::{size::BlockSize, work::Unit},
};

/// What one block costs: the time that it takes alone, and how long it keeps each unit busy.
#[derive(Clone, Copy, Default)]
pub(super) struct Load {
    pub(super) latency: f64,
    pub(super) slots: f64,
    pub(super) l1: f64,
    pub(super) l2: f64,
    pub(super) atomics: f64,
    /// For lines that its next trip needs again, and for those that its next pass does.
    pub(super) next_trip: Reuse,
    pub(super) next_pass: Reuse,
}

/// Data that a block comes back to.
#[derive(Clone, Copy, Default)]
pub(super) struct Reuse {
    /// What the L1 cache must hold until then.
    pub(super) bytes: f64,
    /// What fetching it again takes of the L2 cache, and of the block's time.
    pub(super) l2: f64,
    pub(super) latency: f64,
}

/// A block, before its grid is chosen.
pub(in crate::planner) struct BlockCost<'a> {
    pub(super) model: &'a Estimate<'a>,
    pub(super) size: &'a BlockSize,
    /// The blocks that cover the work.
    pub covering: f64,
    /// The sides of its part of the work, and of a warp's.
    sides: [f64; 3],
    warp_sides: [f64; 3],
    /// Its warps that have items, and the share of those that remains when the blocks at the edges are counted in.
    pub(super) warps: f64,
    fill: f64,
    pub(super) once: Load,
    pub(super) each_trip: Load,
    /// The runs of addresses that the whole launch starts.
    pub(super) runs: f64,
}

/// How a block runs one section.
struct Run<'a> {
    section: &'a Section,
    /// The sides of the block's part of the work, and of a warp's.
    sides: [f64; 3],
    warp_sides: [f64; 3],
    /// The turns that its threads take at shared elements, and the warps that run it in all of them.
    turns: f64,
    warps: f64,
    /// Those of the loops around it, on each turn.
    trips: f64,
}

/// What a thread's loads in one section come to.
#[derive(Default)]
struct Loads {
    /// The sectors that it is the first to read, and those that an earlier pass has read.
    fresh: f64,
    again: f64,
    /// Its time in the L1 cache, beyond one line for each.
    latency: f64,
    /// What the block needs in that cache from one trip to the next.
    live_bytes: f64,
}

fn tiles(sides: [f64; 3], tile: [f64; 3]) -> f64 {
    volume([0, 1, 2].map(|axis| (sides[axis] / tile[axis]).ceil()))
}

fn clipped(sides: [f64; 3], most: [f64; 3]) -> [f64; 3] {
    [0, 1, 2].map(|axis| sides[axis].min(most[axis]))
}

impl<'a> BlockCost<'a> {
    pub fn new(model: &'a Estimate<'a>, size: &'a BlockSize, block: Dim3) -> Self {
        let threads = f64::from(size.threads);
        let is_line = model.bucket.work.mapping.per != Unit::Thread && model.bucket.work.rank == 1;
        let [x, y, z] = if is_line {
            [threads, 1.0, 1.0]
        } else {
            block.axes().map(|side| side as f64)
        };
        let warp = [
            x.min(32.0),
            y.min((32.0 / x).ceil()),
            z.min((32.0 / (x * y)).ceil()),
        ];
        let (covering, sides) = match model.has_block_per_item() {
            true => (model.needed[0], [x, y, z]),
            false => (
                tiles(model.needed, [x, y, z]),
                clipped([x, y, z], model.needed),
            ),
        };
        let warps = tiles(sides, warp);
        let average = if model.has_block_per_item() {
            1.0
        } else {
            tiles(model.needed, warp) / covering / warps
        };
        let per_sm = (covering / f64::from(model.device.sm_count)).ceil();
        let mut cost = Self {
            model,
            size,
            covering,
            sides,
            warp_sides: clipped(warp, sides),
            warps,
            fill: (1.0 + (per_sm - 1.0) * average.min(1.0)) / per_sm,
            once: Load {
                latency: BLOCK_START + WARP_START * threads / 32.0,
                slots: WARP_START_SLOTS * threads / 32.0,
                ..Load::default()
            },
            each_trip: Load::default(),
            runs: 0.0,
        };
        let shows_loop = model.workload.loops_over_grid();
        for section in model
            .workload
            .sections
            .iter()
            .filter(|it| model.sizes.of(it.trips) > 0.0)
        {
            cost.add(section, section.grid_stride || !shows_loop);
        }
        cost
    }

    fn add(&mut self, section: &Section, repeats: bool) {
        let (model, threads) = (self.model, f64::from(self.size.threads));
        let dealt = model.dealt(section);
        let turns = dealt.map_or(1.0, |elements| elements / threads);
        let (sides, warp_sides) = match dealt {
            Some(_) => ([threads, 1.0, 1.0], [32.0, 1.0, 1.0]),
            None => (self.sides, self.warp_sides),
        };
        // A warp with no item leaves at once, unless the block needs it.
        let all_stay = dealt.is_some() || section.barriers > 0.0 || !repeats;
        let warps = turns
            * if all_stay {
                threads / 32.0
            } else {
                self.warps * self.fill
            };
        let levels = if section.is_tree {
            threads.log2().ceil()
        } else {
            1.0
        };
        let trips = model.sizes.of(section.trips) * levels;
        let run = Run {
            section,
            sides,
            warp_sides,
            turns,
            warps,
            trips,
        };

        let mut load = if repeats { self.each_trip } else { self.once };
        load.slots += warps * trips * f64::from(section.instructions);
        load.l1 += warps * trips * f64::from(section.exchanges) * L1_EXCHANGE;
        load.l1 += warps * trips * 32.0 * f64::from(section.collisions) * SHARED_COLLISION;
        let mut loads = Loads::default();
        for access in &section.accesses {
            self.add_access(&run, access, &mut load, &mut loads);
        }
        load.next_trip.bytes = load.next_trip.bytes.max(loads.live_bytes);

        // A fraction of an unrolled trip still waits once.
        let waits = (f64::from(section.waits) * trips).max(section.waits.min(1.0).into());
        let fresh = loads.fresh * (waits / (loads.fresh + loads.again)).min(1.0);
        let again = loads.again.min(waits - fresh);
        let past_l1 = turns.ceil() * (L2_LATENCY - L1_LATENCY);
        load.next_pass.latency += again * past_l1;
        load.next_trip.latency += (waits - fresh - again) * past_l1;
        let in_memory = fresh * (L2_LATENCY + model.misses * (DRAM_LATENCY - L2_LATENCY))
            + (waits - fresh) * L1_LATENCY
            + loads.latency;
        let each_trip = f64::from(section.instructions) * INSTRUCTION_LATENCY
            + f64::from(section.exchanges) * EXCHANGE_LATENCY
            + f64::from(section.barriers) * (BARRIER_LATENCY + BARRIER_PER_WARP * threads / 32.0);
        load.latency += turns.ceil() * (in_memory + trips * each_trip);
        *(if repeats {
            &mut self.each_trip
        } else {
            &mut self.once
        }) = load;
    }

    fn add_access(&mut self, run: &Run, access: &Access, load: &mut Load, loads: &mut Loads) {
        let (model, pattern) = (self.model, self.model.pattern(access));
        let lanes = if access.actors.one_lane {
            [1.0; 3]
        } else {
            run.warp_sides
        };
        let count = f64::from(access.count) * run.trips;
        let requests = count
            * if access.actors.one_warp {
                run.turns
            } else {
                run.warps
            };
        let lines = pattern.at_once(lanes, LINE).units();
        let whole = pattern.in_all(run.sides, LINE);
        load.l1 += requests * L1_REQUEST;
        if model.needed[0] < volume(model.needed) {
            self.runs += model.bytes_of(run.section, access) / whole.bytes.max(SECTOR);
        }

        if access.kind != AccessKind::Load {
            // Each warp's stores go to the L2 cache by themselves, and its atomics on one address one by one.
            let is_atomic = access.kind == AccessKind::Atomic;
            let collides = |axis: usize| is_atomic && pattern.strides[axis] == 0.0;
            let requests = requests
                * volume([0, 1, 2].map(|axis| if collides(axis) { lanes[axis] } else { 1.0 }));
            load.l2 += requests
                * (pattern.at_once(lanes, SECTOR).units() * L2_STORE.0 + lines * L2_STORE.1);
            if is_atomic {
                load.atomics += requests * lines * ATOMIC
                    / self.lines_in_use(run.section, access).max(1.0).sqrt();
            }
            return;
        }

        let extra_lines = (lines - 1.0).max(0.0);
        load.l1 += requests * extra_lines * L1_EXTRA_LINE;
        loads.latency += count * extra_lines * EXTRA_LINE_LATENCY;
        let fetch = |sectors: Runs, lines: Runs| {
            run.turns * self.fill * (sectors.units() * L2_LOAD.0 + lines.units() * L2_LOAD.1)
        };
        // While the L1 cache has room, it fetches a sector once for all of a block's threads, trips and passes.
        let once = fetch(pattern.in_all(run.sides, SECTOR), whole);
        let walks = access.advances && pattern.step > 0.0;
        let sectors = count
            * if walks {
                (pattern.step / SECTOR).min(1.0)
            } else {
                1.0
            };
        if access.is_again {
            load.next_pass.bytes = (load.next_pass.bytes).max(run.turns * whole.units() * LINE);
            load.next_pass.l2 += once * model.passes(run.section, access);
            loads.again += sectors;
        } else {
            load.l2 += once;
            loads.fresh += sectors;
        }
        if access.advances && pattern.step < LINE && access.follows_block {
            let lines = pattern.at_once(run.sides, LINE);
            let on_each_trip = run.trips * fetch(pattern.at_once(run.sides, SECTOR), lines);
            load.next_trip.l2 += (on_each_trip - once).max(0.0);
            loads.live_bytes += if access.is_again {
                0.0
            } else {
                lines.units() * LINE
            };
        }
    }

    /// The cache lines that an access reaches in the blocks that are resident at once.
    fn lines_in_use(&self, section: &Section, access: &Access) -> f64 {
        let model = self.model;
        if access.follows_data {
            return DATA_LINES;
        }
        if !access.follows_block {
            return model.dealt(section).unwrap_or(32.0) * model.sizes.of(access.strides[0]) / LINE;
        }
        // Blocks start in the order of `x`, then `y`, then `z`.
        let (mut lines, mut resident) = (
            model.bytes_of(section, access) / LINE,
            f64::from(self.size.resident),
        );
        let is_line = model.needed[0] == volume(model.needed);
        for axis in 0..if is_line { 1 } else { 3 } {
            let blocks = if is_line {
                self.covering
            } else {
                (model.needed[axis] / self.sides[axis]).ceil()
            };
            if is_line || model.sizes.of(access.strides[axis]) > 0.0 {
                lines *= (resident.ceil() / blocks).min(1.0);
            }
            resident /= blocks;
        }
        lines
    }
}
