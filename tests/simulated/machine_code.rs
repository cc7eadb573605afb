//! Shapes for kernels that come without PTX.

use occ_runtime::{
    LaunchOptions, Module, Plan, kernel,
    model::{Preview, Profile},
};

use crate::support::*;

const CUBIN: &[u8] = include_bytes!("../data/cubin/habits-sm90.cubin");
const FATBIN: &[u8] = include_bytes!("../data/fatbin/habits-sm90.fatbin");

#[kernel(name = "{entry}")]
unsafe extern "CUDA" {
    #[kernel(over = (n, m))]
    fn plane(#[host] entry: &str, a: u64, b: u64, words: u64, out: u64, n: i32, m: i32, k: i32);

    #[kernel(over = n, grid_stride)]
    fn looping(#[host] entry: &str, a: u64, b: u64, words: u64, out: u64, n: i32, m: i32, k: i32);
}

#[kernel(image = CUBIN, over = (n, m))]
unsafe fn jacobi_2d_x_is_row(a: u64, b: u64, words: u64, out: u64, n: i32, m: i32, k: i32);

fn plan(image: &[u8], entry: &str, [n, m]: [i32; 2]) -> Plan {
    let rig = Rig::h200();
    let module = Module::load(&rig.ctx, image).unwrap();
    let on = LaunchOptions::on(&rig.stream).dry_run();
    let binding = if m == 1 { looping } else { plane };
    // SAFETY: a dry run launches nothing.
    unsafe { binding(on, &module, entry, 0, 0, 0, 0, n, m, 1) }.unwrap()
}

#[test]
fn a_warp_lies_along_the_contiguous_axis() {
    let preview = Preview::new(&Profile::named("H200").unwrap(), CUBIN).unwrap();
    // SAFETY: a preview launches nothing.
    let previewed = unsafe { jacobi_2d_x_is_row(&preview, 0, 0, 0, 0, 2048, 2048, 1) }.unwrap();
    let loaded = [CUBIN, FATBIN].map(|image| plan(image, "jacobi_2d_x_is_row", [2048; 2]));
    for plan in loaded.into_iter().chain([previewed]) {
        assert!(plan.block.x <= 2 && plan.block.y >= 32, "{plan}");
        assert_eq!(plan.reason().to_string(), "`y` is the contiguous axis");
    }
}

#[test]
fn atomics_on_one_address_get_few_threads() {
    let plan = plan(CUBIN, "sum_thread_atomics", [3_000_000, 1]);
    assert!(plan.grid.count() * plan.block.count() < 50_000, "{plan}");
}

#[test]
fn a_grid_that_loops_stays_resident() {
    for entry in ["dot_warp_atomics", "histogram_shared"] {
        let plan = plan(CUBIN, entry, [1 << 30, 1]);
        assert!(plan.grid.x <= plan.resident_blocks, "{entry}: {plan}");
    }
}
