//! The cost model: about how many cycles a launch takes. `docs/shapes.md` explains it.

use occ_image::workload::{Access, AccessKind, Deal, Section, Sizes, Workload};

use super::{
    constants::*,
    device::Device,
    runs::{LINE, Pattern, SECTOR},
    size::BlockSize,
    size_class::SizeClass,
    work::Unit,
};
use crate::base::Dim3;

/// One workload at one size.
pub(super) struct Estimate<'a> {
    device: &'a Device,
    workload: &'a Workload,
    pub sizes: Sizes,
    class: &'a SizeClass,
    /// The threads that the work needs on each axis; its blocks on `x` if a block has an item.
    needed: [f64; 3],
    /// What the whole launch reads and writes, and how much of that a block reads again.
    bytes: f64,
    reread: f64,
    /// The share of it that the L2 cache does not hold from one launch to the next.
    misses: f64,
}

/// What one block costs: the time that it takes alone, and how long it keeps each unit busy.
#[derive(Clone, Copy, Default)]
struct Load {
    latency: f64,
    slots: f64,
    l1: f64,
    l2: f64,
    atomics: f64,
    /// For lines that its next trip needs again, and for those that its next pass does.
    next_trip: Reuse,
    next_pass: Reuse,
}

/// Data that a block comes back to.
#[derive(Clone, Copy, Default)]
struct Reuse {
    /// What the L1 cache must hold until then.
    bytes: f64,
    /// What fetching it again costs.
    l2: f64,
}

/// A block, before its grid is chosen.
pub(super) struct BlockCost<'a> {
    model: &'a Estimate<'a>,
    size: &'a BlockSize,
    /// The blocks that cover the work.
    pub covering: f64,
    /// The sides of its part of the work, and of a warp's.
    sides: [f64; 3],
    warp_sides: [f64; 3],
    /// Its warps that have items, and the share of those that remains when the blocks at the edges are counted in.
    warps: f64,
    fill: f64,
    once: Load,
    each_trip: Load,
    /// The runs of addresses that the whole launch starts.
    runs: f64,
}

fn volume(sides: [f64; 3]) -> f64 {
    sides.into_iter().product()
}

fn tiles(sides: [f64; 3], tile: [f64; 3]) -> f64 {
    volume([0, 1, 2].map(|axis| (sides[axis] / tile[axis]).ceil()))
}

fn clipped(sides: [f64; 3], most: [f64; 3]) -> [f64; 3] {
    [0, 1, 2].map(|axis| sides[axis].min(most[axis]))
}

impl<'a> Estimate<'a> {
    pub fn new(
        device: &'a Device,
        workload: &'a Workload,
        sizes: Sizes,
        class: &'a SizeClass,
    ) -> Self {
        let mut needed = class
            .work
            .extent
            .unwrap_or([1 << 30, 1, 1])
            .map(|units| units as f64);
        if class.work.mapping.per == Unit::Warp {
            needed[0] *= 32.0;
        }
        let mut model = Self {
            device,
            workload,
            sizes,
            class,
            needed,
            bytes: 0.0,
            reread: 0.0,
            misses: 0.0,
        };
        for section in &workload.sections {
            for access in &section.accesses {
                let bytes = model.bytes_of(section, access);
                match (access.is_again, access.kind) {
                    (false, _) => model.bytes += bytes,
                    (true, _) => model.reread += bytes * model.passes(section, access),
                }
            }
        }
        model.misses = ((model.bytes / device.l2_bytes - 0.4) / 0.6).clamp(0.0, 1.0);
        model
    }

    fn has_block_per_item(&self) -> bool {
        self.class.work.mapping.per == Unit::Block
    }

    /// The elements that a block's threads share out in this section.
    fn dealt(&self, section: &Section) -> Option<f64> {
        match section.deal {
            Deal::Each => None,
            Deal::Table(len) => Some(len.max(1).into()),
            Deal::Row(len) => Some(self.sizes.of(len)),
        }
    }

    fn pattern(&self, access: &Access) -> Pattern {
        let pattern = Pattern::of(access, &self.sizes);
        // A thread with several items reaches each, though its code may not show how.
        let items = f64::from(access.count).min(self.class.items.into());
        match items > pattern.places {
            true => Pattern {
                places: items,
                step: pattern.element * 1024.0,
                ..pattern
            },
            false => pattern,
        }
    }

    /// How often a thread makes an access at each of its places.
    fn passes(&self, section: &Section, access: &Access) -> f64 {
        f64::from(access.count) * self.sizes.of(section.trips) / self.pattern(access).places
    }

    /// The distinct bytes of an access in the whole launch. What all blocks share is too little to count.
    fn bytes_of(&self, section: &Section, access: &Access) -> f64 {
        let is_line = self.needed[0] == volume(self.needed);
        let pattern = self.pattern(access);
        let elements = if !access.follows_block {
            0.0
        } else if self.has_block_per_item() {
            self.needed[0] * self.dealt(section).unwrap_or(1.0)
        } else {
            let moves = |axis: usize| is_line || pattern.strides[axis] > 0.0;
            let threads =
                volume([0, 1, 2].map(|axis| if moves(axis) { self.needed[axis] } else { 1.0 }));
            if access.actors.one_lane {
                threads / 32.0
            } else {
                threads
            }
        };
        // A gap between elements is fetched with them, unless other blocks fill it.
        let gaps = pattern.strides.into_iter().chain([pattern.step]);
        let gap = gaps
            .filter(|&gap| gap > 0.0 && !self.has_block_per_item())
            .reduce(f64::min);
        let places = if pattern.slides_along().is_some() {
            1.0
        } else {
            pattern.places
        };
        elements * places * gap.unwrap_or(0.0).min(SECTOR).max(pattern.element)
    }

    pub fn block(&'a self, size: &'a BlockSize, block: Dim3) -> BlockCost<'a> {
        let threads = f64::from(size.threads);
        let is_line = self.class.work.mapping.per != Unit::Thread && self.class.work.rank == 1;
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
        let (covering, sides) = match self.has_block_per_item() {
            true => (self.needed[0], [x, y, z]),
            false => (
                tiles(self.needed, [x, y, z]),
                clipped([x, y, z], self.needed),
            ),
        };
        let warps = tiles(sides, warp);
        let average = if self.has_block_per_item() {
            1.0
        } else {
            tiles(self.needed, warp) / covering / warps
        };
        let per_sm = (covering / f64::from(self.device.sm_count)).ceil();
        let mut cost = BlockCost {
            model: self,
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
        let shows_loop = self.workload.loops_over_grid();
        for section in &self.workload.sections {
            cost.add(section, section.grid_stride || !shows_loop);
        }
        cost
    }
}

impl BlockCost<'_> {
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
        let mut load = if repeats { self.each_trip } else { self.once };
        load.slots += warps * trips * f64::from(section.instructions);
        load.l1 += warps * trips * f64::from(section.exchanges) * L1_EXCHANGE;
        load.l1 += warps * trips * 32.0 * f64::from(section.collisions) * SHARED_COLLISION;

        let (mut latency, mut misses, mut live) = (0.0, 0.0, 0.0_f64);
        for access in &section.accesses {
            let pattern = model.pattern(access);
            let lanes = if access.actors.one_lane {
                [1.0; 3]
            } else {
                warp_sides
            };
            let count = f64::from(access.count) * trips;
            let requests = count * if access.actors.one_warp { turns } else { warps };
            let lines = pattern.at_once(lanes, LINE).units();
            load.l1 += requests * L1_REQUEST;
            if access.kind == AccessKind::Load {
                let extra_lines = (lines - 1.0).max(0.0);
                load.l1 += requests * extra_lines * L1_EXTRA_LINE;
                latency += count * extra_lines * EXTRA_LINE_LATENCY;
                // The L1 cache fetches a sector once for the whole block, and for the trips of a loop that walks through it.
                let [sectors, lines] =
                    [SECTOR, LINE].map(|unit| pattern.in_all(sides, unit).units());
                let fetch = turns * self.fill * (sectors * L2_LOAD.0 + lines * L2_LOAD.1);
                if access.is_again {
                    load.next_pass.bytes = load.next_pass.bytes.max(turns * lines * LINE);
                    load.next_pass.l2 += fetch * model.passes(section, access);
                } else {
                    load.l2 += fetch;
                }
                let is_walk = access.advances && pattern.step < LINE && access.follows_block;
                if is_walk {
                    let [sectors, lines] =
                        [SECTOR, LINE].map(|unit| pattern.at_once(sides, unit).units());
                    let refetch =
                        turns * self.fill * trips * (sectors * L2_LOAD.0 + lines * L2_LOAD.1);
                    live += if access.is_again { 0.0 } else { lines * LINE };
                    load.next_trip.l2 += (refetch - fetch).max(0.0);
                }
                misses += count
                    * if access.advances {
                        (pattern.step / SECTOR).min(1.0)
                    } else {
                        1.0
                    };
            } else {
                // Each warp's stores go to the L2 cache by themselves, and its atomics on one address one by one.
                let is_atomic = access.kind == AccessKind::Atomic;
                let collides = |axis: usize| is_atomic && pattern.strides[axis] == 0.0;
                let requests = requests
                    * volume([0, 1, 2].map(|axis| if collides(axis) { lanes[axis] } else { 1.0 }));
                load.l2 += requests
                    * (pattern.at_once(lanes, SECTOR).units() * L2_STORE.0 + lines * L2_STORE.1);
                if is_atomic {
                    load.atomics += requests * lines * ATOMIC
                        / self.lines_in_use(section, access).max(1.0).sqrt();
                }
            }
            if model.needed[0] < volume(model.needed) {
                self.runs +=
                    model.bytes_of(section, access) / pattern.in_all(sides, LINE).bytes.max(SECTOR);
            }
        }
        load.next_trip.bytes = load.next_trip.bytes.max(live);
        // An unrolled loop makes the trips that it leaves over one by one.
        let waits = f64::from(section.waits) * trips.max(1.0);
        let far = waits.min(misses);
        latency += far * (L2_LATENCY + model.misses * (DRAM_LATENCY - L2_LATENCY))
            + (waits - far) * L1_LATENCY
            + trips
                * (f64::from(section.instructions) * INSTRUCTION_LATENCY
                    + f64::from(section.exchanges) * EXCHANGE_LATENCY
                    + f64::from(section.barriers)
                        * (BARRIER_LATENCY + BARRIER_PER_WARP * threads / 32.0));
        load.latency += latency * turns.ceil();
        *(if repeats {
            &mut self.each_trip
        } else {
            &mut self.once
        }) = load;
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

    /// The time of a grid of this many blocks.
    pub fn cycles(&self, blocks: u64) -> f64 {
        let (Estimate { device, misses, .. }, once, each) = (self.model, self.once, self.each_trip);
        let (blocks, sms) = (blocks as f64, f64::from(device.sm_count));
        let warps = f64::from(self.size.threads) / 32.0;
        // All is counted for the busiest SM, on which one block makes the most trips.
        let per_sm = (blocks / sms).ceil();
        let resident = per_sm.min(self.size.blocks_per_sm.into());
        let waves = per_sm / resident;
        let mean_trips = (self.covering / blocks).max(1.0);
        let most_trips = mean_trips.ceil();
        let trips = (most_trips + (per_sm - 1.0) * mean_trips) / per_sm;
        let total = |part: fn(&Load) -> f64| part(&once) + trips * part(&each);

        let refetched = |part: fn(&Load) -> Reuse| {
            let held = resident * part(&once).bytes.max(part(&each).bytes);
            ((held / L1_BYTES - L1_KEPT) / L1_LOST).clamp(0.0, 1.0)
                * (part(&once).l2 + trips * part(&each).l2)
        };

        let lifetime = once.latency + most_trips * each.latency;
        let in_flight = self.model.bytes / self.covering * blocks.min(resident * sms);
        let evicted = (in_flight / device.l2_bytes - L2_KEPT).clamp(0.0, 1.0);
        let traffic = self.model.bytes + self.runs * RUN_BYTES;
        let from_dram = traffic * misses + self.model.reread * evicted * REREAD;
        let limits = [
            lifetime * (1.0 + (waves - 1.0) * (1.0 + STRAGGLING * warps.log2().max(0.0))),
            per_sm * total(|load| load.slots) / (per_sm * self.warps).min(SCHEDULERS),
            per_sm * total(|load| load.l1),
            per_sm
                * (total(|load| load.l2)
                    + refetched(|load| load.next_trip)
                    + refetched(|load| load.next_pass)),
            from_dram / device.dram_bytes_per_cycle
                + traffic * (1.0 - misses) / (L2_BYTES_PER_CYCLE * sms),
            blocks * total(|load| load.atomics),
            blocks * DISPATCH_BLOCK,
        ];
        // The largest limit rules, but the units never overlap perfectly.
        let busy = limits.iter().map(|limit| limit * limit).sum::<f64>().sqrt();

        let lost = if self.model.workload.is_uneven {
            UNEVEN_TAIL / waves
        } else {
            0.0
        } + if per_sm > 1.0 {
            BLOCK_TAIL / per_sm
        } else {
            0.0
        } + DRIFT * misses * most_trips / (most_trips + DRIFT_TRIPS)
            + LONE_WARP / warps;
        let start = LAUNCH + blocks.min(sms) * WAKE_SM + resident * warps * FIRST_WARP;
        (start + busy * (1.0 + lost))
            * (1.0 - OCCUPANCY_PREFERENCE * f64::from(self.size.occupancy))
    }
}
