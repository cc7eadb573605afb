//! Programs whose threads share memory rightly.

use std::sync::Arc;

use half::f16;
use occ_runtime::cudarc::driver::CudaStream;

use super::rig::{Launch, Rig, Right, first, only, source, sum};
use crate::Outcome;

const BLOCKS: i32 = 200;
const THREADS: i32 = 128 * BLOCKS;

fn try_all(stream: &Arc<CudaStream>, programs: &[(&str, Right)]) -> Outcome {
    let mut rig = Rig::new(stream, source!("races_right"))?;
    rig.blocks = BLOCKS as u32;
    for &(entry, right) in programs {
        rig.try_right(entry, right);
    }
    rig.finish()
}

pub fn right_programs_draw_no_report(stream: Arc<CudaStream>) -> Outcome {
    let programs: &[(&str, Right)] = &[
        ("last_block", |i| only(i == 0, sum(THREADS, 0))),
        ("same_value", |i| first(128, i) + 1),
        ("swap_loop", |i| {
            only(i < 4, (BLOCKS as f32).to_bits() as i32)
        }),
        ("half_atomics", |i| {
            let [low, high] = [BLOCKS as f32, 2.0].map(|it| i32::from(f16::from_f32(it).to_bits()));
            only(i < 128, low | high << 16)
        }),
        ("early_return", |i| {
            only(i % 128 < 80, first(128, i) + 79 - i % 128)
        }),
        ("barriers_in_uniform_branches", |i| {
            i ^ only(i / 128 % 3 == 1, 32)
        }),
        ("part_of_a_warp", |i| {
            only(i % 32 < 20, 20 * first(32, i) + 190)
        }),
        ("tiles_and_reduce", |i| sum(8, i) + 64),
        ("compact", |i| only(3 * i < THREADS, 1)),
    ];
    try_all(&stream, programs)
}

pub fn right_waits_draw_no_report(stream: Arc<CudaStream>) -> Outcome {
    let prefix = |i| {
        if i < BLOCKS {
            sum(128, 0) * i + 8192 * i * (i - 1)
        } else {
            0
        }
    };
    let programs: &[(&str, Right)] = &[
        ("look_back_packed", prefix),
        ("look_back_fenced", prefix),
        ("spin_lock", |i| only(i == 0, BLOCKS)),
        ("lock_for_a_block", |i| only(i < 1024, BLOCKS / 8)),
        ("lanes_share_a_lock", |_| 16),
        ("ticket_lock", |i| only(i == 0, BLOCKS)),
        ("work_queue", |i| i),
    ];
    try_all(&stream, programs)
}

pub fn right_pipelines_draw_no_report(stream: Arc<CudaStream>) -> Outcome {
    let ring = |i| only(i % 128 >= 64, 8 * (127 - i % 128) + 64 * 28);
    let mut rig = Rig::new(&stream, source!("races_hopper"))?;
    rig.try_right("ring_of_barriers", ring);
    rig.try_right("ring_of_named_barriers", ring);
    rig.try_right("copy_bound_to_barrier", |i| 4 * ((i % 128) ^ 32) + 768);
    rig.launch = Launch::Cooperative;
    rig.try_right("steps_of_a_grid", |i| (i + 600) % 512);
    rig.finish()
}
