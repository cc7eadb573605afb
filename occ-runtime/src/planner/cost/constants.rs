//! The cost model's constants, in cycles of one SM unless they say otherwise.
//!
//! They began as the hardware's known figures and were then adjusted to sweeps of shapes on an H100, such as that of
//! `benches/shapes`. Several stand for effects that overlap, so none is a measurement by itself.

// Starting work.
pub(super) const LAUNCH: f64 = 1500.0;
pub(super) const WAKE_SM: f64 = 5.1;
pub(super) const FIRST_WARP: f64 = 1.0;
/// One unit hands out the blocks of the whole device.
pub(super) const DISPATCH_BLOCK: f64 = 1.15;

// What a block waits for.
pub(super) const BLOCK_START: f64 = 500.0;
pub(super) const WARP_START: f64 = 10.0;
pub(super) const INSTRUCTION_LATENCY: f64 = 2.2;
pub(super) const EXCHANGE_LATENCY: f64 = 9.0;
pub(super) const BARRIER_LATENCY: f64 = 26.0;
pub(super) const BARRIER_PER_WARP: f64 = 1.6;
pub(super) const L1_LATENCY: f64 = 35.0;
pub(super) const L2_LATENCY: f64 = 280.0;
pub(super) const DRAM_LATENCY: f64 = 620.0;
pub(super) const EXTRA_LINE_LATENCY: f64 = 1.75;
/// A block holds its place until its slowest warp ends: this share longer for each doubling of its warps.
pub(super) const STRAGGLING: f64 = 0.2;
/// A last wave that is not full takes this share of the time that it seems to save.
pub(super) const LAST_WAVE: f64 = 0.5;

// What the caches hold. In each pair, nothing is lost up to the first share of the cache, and all past their sum.
pub(super) const L1_BYTES: f64 = 229_376.0;
/// From one trip or pass of a block to its next.
pub(super) const L1_KEEPS: (f64, f64) = (0.5, 0.6);
pub(super) const L2_KEEPS: (f64, f64) = (0.35, 1.0);
/// From one launch to the next.
pub(super) const L2_STAYS_WARM: (f64, f64) = (0.4, 0.6);

// What keeps a unit busy.
pub(super) const SCHEDULERS: f64 = 4.0;
pub(super) const WARP_START_SLOTS: f64 = 8.0;
pub(super) const L1_REQUEST: f64 = 1.3;
pub(super) const L1_EXTRA_LINE: f64 = 1.1;
pub(super) const L1_EXCHANGE: f64 = 0.5;
/// For each sector, and for each line.
pub(super) const L2_LOAD: (f64, f64) = (0.25, 1.0);
pub(super) const L2_STORE: (f64, f64) = (0.4, 4.1);
pub(super) const L2_BYTES_PER_CYCLE: f64 = 33.0;
/// The bytes that starting another run of addresses is worth.
pub(super) const RUN_BYTES: f64 = 7.0;
/// Data that is read again after leaving the cache costs this many times its size.
pub(super) const REREAD: f64 = 3.5;
/// Atomics on one line take turns for the whole device. On more lines they speed up by the root of the number.
pub(super) const ATOMIC: f64 = 3.3;
/// For each thread, on one address of shared memory.
pub(super) const SHARED_COLLISION: f64 = 14.0;

// Shares of the time that are lost.
/// Of the last wave, where trip counts are uneven.
pub(super) const UNEVEN_TAIL: f64 = 0.3;
/// Further, by a block of one warp that loops over uneven items. A larger block gets a fairer sample of them.
pub(super) const UNEVEN_SHARE: f64 = 1.0;
/// Of the last block of the busiest SM.
pub(super) const BLOCK_TAIL: f64 = 0.04;
/// Blocks that loop drift apart, so DRAM sees scattered addresses. Half of the loss is reached at [`DRIFT_TRIPS`].
pub(super) const DRIFT: f64 = 0.37;
pub(super) const DRIFT_TRIPS: f64 = 27.0;
/// By a block of one warp, which shares nothing in the L1 cache with a neighbour.
pub(super) const LONE_WARP: f64 = 0.05;
/// Among shapes this close, the higher occupancy wins.
pub(super) const OCCUPANCY_PREFERENCE: f64 = 0.01;

/// Stands for the lines that atomics fall on if data chooses their addresses.
pub(super) const DATA_LINES: f64 = 64.0;
