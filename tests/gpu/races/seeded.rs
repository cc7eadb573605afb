//! Each seeded fault is named with its lines and its memory, and its mended twin is right.

use std::sync::Arc;

use occ_runtime::{
    StrayKind::{self, DivergentBarrier, Race, WrongMask},
    cudarc::driver::CudaStream,
};

use super::rig::{Launch, Rig, Seed, Source, first, only, source, sum};
use crate::Outcome;

const SHARED: Source = source!("races_shared");
const WARPS: Source = source!("races_warps");
const GLOBAL: Source = source!("races_global");
const ATOMICS: Source = source!("races_atomics");
const HOPPER: Source = source!("races_hopper");

fn try_all(stream: &Arc<CudaStream>, source: Source, kind: StrayKind, seeds: &[Seed]) -> Outcome {
    let mut rig = Rig::new(stream, source)?;
    rig.try_seeds(kind, seeds);
    rig.finish()
}

pub fn races_in_shared_memory_are_named(stream: Arc<CudaStream>) -> Outcome {
    let seeds: &[Seed] = &[
        ("reverse", "tile", |i| i ^ 127),
        ("one_pair", "tile", |i| only(i == 228, 131)),
        ("overwrite", "tile", |i| (i ^ 65) + 1),
        ("tree_sum", "tile", |i| sum(128, i)),
        ("scan_in_place", "tile", |i| (first(128, i)..=i).sum()),
        ("broadcast", "first", |i| first(128, i)),
        ("all_write", "first", |i| first(128, i)),
        ("early_reset", "first", |i| first(128, i) - 1),
        ("late_halo", "tile", |i| i + 1),
        ("one_buffer_of_two", "tiles", |i| 4 * (i ^ 32) + 6),
        ("carved_too_close", "dynamic", |i| 2 * (i ^ 1)),
        ("shared_bytes", "tile", |i| i % 4 * 32 + i % 128 / 4),
        ("halves_as_words", "tile", |i| {
            let low = first(128, i) + i % 64 * 2;
            only(i % 128 >= 64, low | (low + 1) << 16)
        }),
        ("end_of_a_vector", "tile", |i| {
            sum(4, first(128, i) + i % 32 * 4)
        }),
        ("bit_fields", "pairs", |i| i % 4 + i % 2 + 2),
        ("through_functions", "tile", |i| i ^ 32),
        ("through_inlined_functions", "tile", |i| i ^ 32),
        ("either_space", "tile", |i| i ^ 32),
        ("clamp_changes_nothing", "tile", |i| i ^ 32),
        ("sleep_for_barrier", "tile", |i| i ^ 32),
    ];
    let mut rig = Rig::new(&stream, SHARED)?;
    rig.try_seeds(Race, seeds);
    rig.launch = Launch::Square;
    rig.try_seeds(Race, &[("flip_rows", "tile", |i| i ^ 112)]);
    rig.finish()
}

pub fn races_between_lanes_are_named(stream: Arc<CudaStream>) -> Outcome {
    let seeds: &[Seed] = &[
        ("swap_lanes", "tile", |i| i ^ 1),
        ("swap_lanes_in_global", "temp", |i| i ^ 1),
        ("overwrite_lane", "tile", |i| (i ^ 3) + 1),
        ("volatile_tail", "tile", |i| sum(32, i)),
        ("warp_sync_for_block", "tile", |i| i ^ 32),
        ("across_half_warps", "tile", |i| i ^ 8),
        ("writer_not_in_mask", "firsts", |i| {
            only(i % 32 < 8, first(32, i))
        }),
        ("tile_too_small", "tile", |i| i ^ 8),
        ("every_lane_counts", "counts", |_| 16),
    ];
    try_all(&stream, WARPS, Race, seeds)
}

pub fn divergent_barriers_are_named(stream: Arc<CudaStream>) -> Outcome {
    let seeds: &[Seed] = &[
        ("barrier_in_guard", "", |i| only(i % 128 < 64, i + 1) - 1),
        ("barrier_in_each_branch", "", |i| i % 128 / 64 + 1),
        ("barrier_in_uneven_loop", "", |i| {
            (i % 128..192).step_by(128).sum()
        }),
        ("continue_past_barrier", "", |i| {
            6 - only(i / 32 % 4 == 1, 3)
        }),
    ];
    try_all(&stream, WARPS, DivergentBarrier, seeds)
}

pub fn wrong_masks_are_named(stream: Arc<CudaStream>) -> Outcome {
    let seeds: &[Seed] = &[
        ("source_not_in_mask", "", |i| only(i % 32 < 16, i | 15)),
        ("sum_of_half_a_warp", "", |i| only(i % 32 < 16, sum(16, i))),
        ("source_has_exited", "", |i| {
            only(i % 32 < 20, first(32, i) + 19)
        }),
        ("lane_not_in_own_mask", "", |i| i ^ 1),
    ];
    try_all(&stream, WARPS, WrongMask, seeds)
}

pub fn races_in_global_memory_are_named(stream: Arc<CudaStream>) -> Outcome {
    let seeds: &[Seed] = &[
        ("plain_total", "out", |i| only(i == 0, 768)),
        ("no_barrier_in_global", "temp", |i| i ^ 64),
        ("block_sync_for_grid", "temp", |i| i ^ 64),
        ("no_block_offset", "out", |i| i),
        ("rows_overlap_by_one", "out", |i| i / 128 + 1),
        ("stride_of_one_block", "out", |i| i),
        ("scatter_to_duplicates", "out", |i| match i {
            0 | 511 => 511 - i,
            _ => i,
        }),
        ("step_bumped_in_kernel", "temp", |i| i),
        ("array_variable", "table", |i| i ^ 64),
        ("scalar_variable", "winner", |i| i),
        ("bitmap", "out", |i| only(i < 16, -1)),
        ("interleaved_halves", "out", |i| {
            only(i < 256, 0x2_0001 + i % 2 * 0x2_0002)
        }),
        ("vectors_cover_the_tail", "out", |i| {
            only(i < 508, 1) + only(i > 508, 2)
        }),
        ("byte_in_a_double", "temp", |i| i),
        ("add_in_function", "out", |i| only(i < 16, 1)),
        ("cached_load", "temp", |i| i ^ 128),
    ];
    let mut rig = Rig::new(&stream, GLOBAL)?;
    rig.try_seeds(Race, seeds);
    rig.launch = Launch::InPlace;
    rig.try_seeds(Race, &[("in_place", "x or out", |_| 1)]);
    rig.finish()
}

pub fn races_around_atomics_are_named(stream: Arc<CudaStream>) -> Outcome {
    let seeds: &[Seed] = &[
        ("plain_histogram", "bins", |i| only(i % 128 < 32, 4)),
        ("bins_cleared_late", "bins", |i| only(i % 128 < 32, 4)),
        ("total_read_early", "total", |i| sum(128, i)),
        ("total_cleared_in_kernel", "out", |i| only(i < 4, 128)),
        ("block_scope_in_grid", "out", |i| only(i < 4, 128)),
        ("mixed_scopes", "out", |i| only(i == 0, 3)),
        ("plain_ticket", "flags", |_| 1),
    ];
    try_all(&stream, ATOMICS, Race, seeds)
}

pub fn races_around_flags_and_locks_are_named(stream: Arc<CudaStream>) -> Outcome {
    let (message, total) = (|i| only(i == 0, 7), |i| only(i == 0, 768));
    let seeds: &[Seed] = &[
        ("flag_without_fence", "temp", message),
        ("flag_with_block_fence", "temp", message),
        ("fence_before_write", "temp", message),
        ("write_after_flag", "temp", message),
        ("relaxed_flag", "temp", message),
        ("volatile_flag_in_shared", "message", |i| {
            only(i < 4, 128 * i)
        }),
        ("flag_before_block_is_done", "temp", |i| only(i < 128, i)),
        ("only_one_thread_waits", "temp", |i| only(i < 128, i)),
        ("wrong_flag", "temp", message),
        ("last_block_without_fence", "temp", total),
        ("unlock_without_fence", "out", total),
        ("two_locks", "out", total),
        ("one_skips_the_lock", "out", total),
        ("store_after_unlock", "out", |i| only(i == 0, 772)),
    ];
    try_all(&stream, ATOMICS, Race, seeds)
}

pub fn races_around_wide_barriers_are_named(stream: Arc<CudaStream>) -> Outcome {
    let clusters: &[Seed] = &[
        ("cluster_sync_for_grid", "temp", |i| i ^ 128),
        ("remote_read", "tile", |i| i ^ 128),
        ("remote_write", "tile", |i| i ^ 128),
        ("cluster_arrives_early", "tile", |i| i ^ 128),
    ];
    let grids: &[Seed] = &[
        ("no_grid_sync", "temp", |i| i ^ 256),
        ("no_second_grid_sync", "temp", |i| i ^ 256),
    ];
    let mut rig = Rig::new(&stream, HOPPER)?;
    rig.try_seeds(Race, clusters);
    rig.launch = Launch::Cooperative;
    rig.try_seeds(Race, grids);
    rig.finish()
}

pub fn races_around_split_barriers_are_named(stream: Arc<CudaStream>) -> Outcome {
    let seeds: &[Seed] = &[
        ("across_named_barriers", "tile", |i| i ^ 32),
        ("producer_arrives_early", "tile", |i| {
            only(i % 128 >= 64, i - 64)
        }),
        ("write_after_arrive", "tile", |i| i ^ 32),
        ("read_before_wait", "tile", |i| i ^ 32),
    ];
    try_all(&stream, HOPPER, Race, seeds)
}

pub fn races_with_asynchronous_copies_are_named(stream: Arc<CudaStream>) -> Outcome {
    let seeds: &[Seed] = &[
        ("copy_not_awaited", "tile", |i| i),
        ("barrier_for_wait", "tile", |i| i ^ 32),
        ("wait_for_barrier", "tile", |i| i ^ 32),
        ("one_stage_too_few", "stages", |i| {
            2 * ((i % 128) ^ 32) + 128
        }),
        ("stage_refilled_early", "stages", |i| {
            4 * ((i % 128) ^ 32) + 768
        }),
    ];
    try_all(&stream, HOPPER, Race, seeds)
}
