//! Bindings of the kernels that a careless reading of their bodies would harm.

use occ_runtime::kernel;

pub const ASSUMPTIONS: &str = include_str!("../kernels/assumptions.ptx");

/// The kernels of [`looping`] that have a slot of `state` for each resident thread or block.
pub const WITH_SLOTS: [&str; 10] = [
    "first_round",
    "first_trip",
    "noise",
    "state_in_loop",
    "state_if_busy",
    "scratch_columns",
    "block_partials",
    "ticket_slots",
    "shared_ticket",
    "slot_by_remainder",
];
/// Those that wait for other blocks, or go past the last item by up to a grid.
pub const NEEDING_ONE_WAVE: [&str; 5] = [
    "grid_barrier",
    "polls_after_fence",
    "waits_for_last_item",
    "padded_rounds",
    "tests_afterwards",
];
/// Those that are right with any grid.
pub const WITH_ANY_GRID: [&str; 4] = [
    "plain_loop",
    "unrolled_loop",
    "counting_loop",
    "loop_with_tail",
];

const IN_PLACE: bool = false;
const ROWS: usize = 1;

// These are right, so `strict` shows that they draw no error, and `deny` that they draw no warning.
#[deny(deprecated)]
#[kernel(image = "tests/gpu/kernels/assumptions.ptx", strict)]
unsafe extern "CUDA" {
    #[kernel(name = "{entry}", over = y.len(), grid_stride)]
    pub fn looping(#[host] entry: &str, state: &mut [u32], y: &mut [f32], #[value(y.len())] n: i32);

    #[kernel(over = n, grid_stride)]
    pub fn tiles(a: &[u16], b: &[u16], c: &mut [f32], n: i32);

    #[kernel(over = x.len(), grid_stride)]
    pub safe fn count_lanes(x: &mut [u32], #[value(x.len())] n: i32);

    #[kernel(name = "maybe_bias", over = y.len(), grid_stride)]
    pub safe fn without_bias(
        y: &mut [f32],
        bias: &[f32],
        #[value(0)] used: i32,
        #[value(y.len())] n: i32,
    );

    #[kernel(over = y.len(), grid_stride)]
    pub fn maybe_bias(y: &mut [f32], bias: &[f32], used: i32, #[value(y.len())] n: i32);

    #[kernel(over = x.len(), requires = x.len() <= y.len())]
    pub safe fn negate4(x: &[f32], y: &mut [f32], #[value(x.len())] n: i32);

    #[kernel(over = marks.len())]
    pub fn marked_quads(y: &mut [f32], marks: &[i32], #[value(marks.len())] n: i32);

    #[kernel(name = "maybe_in_place", over = y.len(), grid_stride)]
    pub fn out_of_place(
        x: &[f32],
        y: &mut [f32],
        #[value(0)] in_place: i32,
        #[value(y.len())] n: i32,
    );

    #[kernel(name = "maybe_in_place", over = y.len(), grid_stride)]
    pub fn by_constant(
        x: &[f32],
        y: &mut [f32],
        #[value(IN_PLACE as i32)] in_place: i32,
        #[value(y.len())] n: i32,
    );

    #[kernel(name = "maybe_staged", over = y.len())]
    pub safe fn unstaged(y: &mut [f32], #[value(false)] staged: bool, #[value(y.len())] n: i32);

    #[kernel(name = "image", over = y.len())]
    pub safe fn one_row(y: &mut [f32], #[value(y.len())] width: i32, #[value(1)] height: i32);

    #[kernel(name = "image", over = y.len())]
    pub safe fn constant_rows(
        y: &mut [f32],
        #[value(y.len())] width: i32,
        #[value(ROWS)] height: i32,
    );

    #[kernel(name = "either", over = a.len())]
    pub safe fn first_of_two(
        a: &mut [f32],
        b: &[f32],
        #[value(1)] which: i32,
        #[value(a.len())] n: i32,
    );

    #[kernel(over = y.len())]
    pub fn float_bits(x: &[f32], y: &mut [i32], #[value(y.len())] n: i32);

    #[kernel(over = y.len())]
    pub fn bits_float(x: &[i32], y: &mut [f32], #[value(y.len())] n: i32);

    #[kernel(over = y.len())]
    pub fn index_in_float(at: &[f32], x: &[f32], y: &mut [f32], #[value(y.len())] n: i32);

    #[kernel(over = x.len() / cols as usize, items_per_block = 1, max_block = cols)]
    pub safe fn by_lanes(x: &mut [f32], cols: i32);

    #[kernel(over = y.len(), grid_stride)]
    pub safe fn own_share(y: &mut [f32], #[value(y.len())] n: i32);

    #[kernel(over = y.len(), grid_stride)]
    pub safe fn given_share(
        y: &mut [f32],
        #[value(|plan| y.len().div_ceil(plan.grid.x as usize))] share: i32,
        #[value(y.len())] n: i32,
    );

    #[kernel(over = (x.len() / sums.len(), sums.len()))]
    pub safe fn layer_sums(sums: &mut [f32], x: &[f32], #[value(x.len() / sums.len())] n: i32);
}

// These draw warnings at the first call, and launch in spite of `strict`.
#[kernel(image = ASSUMPTIONS, strict)]
unsafe extern "CUDA" {
    #[kernel(over = x.len() / cols as usize, items_per_block = 1, max_block = cols)]
    pub safe fn by_steps(x: &mut [f32], cols: i32);

    #[kernel(over = x.len(), items_per_block = 1024, block = 128, grid_stride)]
    pub safe fn tile_steps(x: &mut [f32], #[value(x.len())] n: i32);

    #[kernel(over = (width, height), grid_stride)]
    pub fn loops_along_x(y: &mut [f32], width: i32, height: i32);
}
