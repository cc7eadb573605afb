//! What occ reads in a body never overrides the keys of a right binding.

use occ_runtime::{LaunchOptions, Module};

use super::*;

#[kernel(image = BODIES, over = n)]
unsafe extern "CUDA" {
    #[kernel(grid_stride, max_grid = 7)]
    safe fn given_step(
        x: &mut [u32],
        n: i32,
        #[value(|plan| plan.grid.x * plan.block.x)] step: i32,
    );

    #[kernel(grid_stride, max_grid = 7)]
    safe fn queue(x: &mut [u32], n: i32);

    #[kernel(grid_stride, max_grid = 7)]
    safe fn chunk(
        x: &mut [u32],
        n: i32,
        #[value(|plan| (n as u32).div_ceil(plan.grid.x * plan.block.x))] each: i32,
    );

    #[kernel(items_per_block = 256, max_block = 128)]
    safe fn tile_256(x: &mut [u32], n: i32);

    #[kernel(items_per_block = 64, block = 128)]
    safe fn first_64(x: &mut [u32], n: i32);

    #[kernel(name = "first_64", items_per_block = 64, max_block = 256, requires = |plan| plan.block.x >= 64)]
    safe fn first_64_of_any(x: &mut [u32], n: i32);

    /// Right for as many items as it has threads.
    #[kernel(grid_stride, max_grid = 7, block = 32, requires = n <= 7 * 32)]
    safe fn one_each(x: &mut [u32], n: i32);
}

#[kernel(image = BODIES)]
unsafe extern "CUDA" {
    #[kernel(name = "one_each", persistent)]
    safe fn seed_each_thread(x: &mut [u32], n: i32);
}

const N: i32 = 1 << 24;

/// "`max_grid`: with `grid_stride` or `persistent`: at most this many blocks."
#[test]
fn max_grid_caps_a_kernel_that_never_reads_the_grids_size() {
    let rig = Rig::h200();
    let (on, x) = (&rig.stream, &mut rig.upload(&[0]));
    for launch in [
        rig.launched(given_step(on, x, N)),
        rig.launched(queue(on, x, N)),
        rig.launched(chunk(on, x, N)),
        rig.launched(one_each(on, x, 200)),
    ] {
        assert!(launch.blocks() <= 7, "{launch:?}");
    }
}

/// A `safe fn` vouches only for the shapes "that the keys allow", so a finding may not widen a shape past them.
#[test]
fn a_finding_never_lifts_max_grid() {
    #[kernel(image = BODIES, over = N, grid_stride, max_grid = 7, block = 32)]
    unsafe extern "CUDA" {
        /// Only the cap keeps it within `x`.
        #[kernel(requires = x.len() == 7 * 32)]
        safe fn one_each(x: &mut [u32], #[value(N)] n: i32);
        #[kernel(name = "one_each", requires = x.len() == 7 * 32, allow(stride))]
        safe fn capped(x: &mut [u32], #[value(N)] n: i32);
    }
    let rig = Rig::h200();
    let mut x = rig.upload(&[0; 7 * 32]);
    // The second release covers the extent, so neither shape would be right for both.
    let error = rig.refused(one_each(&rig.stream, &mut x)).to_string();
    assert!(error.contains("`max_grid` allows 7"), "{error}");
    let launch = rig.launched(capped(&rig.stream, &mut x));
    assert!(launch.blocks() <= 7, "{launch:?}");
}

/// The same for the limits on a block. This kernel is safe with any block up to 256.
#[test]
fn a_finding_never_lifts_a_limit_on_the_block() {
    const MISTAKES: &str = include_str!("../../../gpu/kernels/mistakes.ptx");
    #[kernel(image = MISTAKES, name = "by_256", over = 4)]
    unsafe extern "CUDA" {
        #[kernel(max_block = 128)]
        safe fn limited(x: &mut [f32], #[value(x.len())] n: i32);
        #[kernel(block = 64)]
        safe fn fixed(x: &mut [f32], #[value(x.len())] n: i32);
    }
    let rig = Rig::h200();
    assert_eq!(
        rig.launched(fixed(&rig.stream, &mut floats(&rig)))
            .threads(),
        64
    );
    let launch = rig.launched(limited(&rig.stream, &mut floats(&rig)));
    assert!(launch.threads() <= 128, "{launch:?}");
}

/// "`persistent`: no extent: as many blocks as are resident at once."
#[test]
fn a_persistent_kernel_needs_no_loop() {
    let rig = Rig::h200();
    let plan = rig.planned(seed_each_thread(&rig.stream, &mut rig.upload(&[0]), N));
    assert_eq!(plan.grid.x, plan.resident_blocks);
}

/// "`items_per_block`: items that one block handles, whatever its size."
#[test]
fn a_constant_in_an_index_is_not_taken_for_the_block() {
    let rig = Rig::h200();
    let (on, x) = (&rig.stream, &mut rig.upload(&[0]));
    let launch = rig.launched(tile_256(on, x, 2560));
    assert!(launch.block[0] <= 128 && launch.grid[0] == 10, "{launch:?}");
    let launch = rig.launched(first_64(on, x, 640));
    assert_eq!((launch.block[0], launch.grid[0]), (128, 10));
}

/// "`LaunchOptions::block` replaces the choice for one call", if "the keys, the kernel and the device all allow it."
#[test]
fn the_caller_may_choose_any_block_that_the_kernel_is_right_with() {
    let rig = Rig::h200();
    let (on, x) = (LaunchOptions::on(&rig.stream), &mut rig.upload(&[0]));
    for block in [64, 96, 128] {
        assert_eq!(
            rig.launched(tile_256(on.block(block), x, 2560)).block[0],
            block
        );
        assert_eq!(
            rig.launched(first_64_of_any(on.block(block), x, 640)).block[0],
            block
        );
    }
}

/// "A mistake in a body or an unknown directive is for the driver to report."
#[test]
fn a_body_that_occ_cannot_read_still_launches() {
    #[kernel(over = 1000)]
    unsafe fn future(x: &mut [u32]);

    let rig = Rig::h200();
    for body in [
        "teleport.global.b512 [%rd1], {%r1, %r2} | %p1;",
        ".future_directive 3, \"text\"; ret;",
        "bra NOWHERE;",
        "st.global.u32 [%undeclared + ], ;",
        "call missing, (%r1);",
        "{ { ld.param.u64 %rd1, [absent]; } }",
        "A: bra A;",
        "",
    ] {
        let ptx = format!(
            ".version 8.0\n.target sm_75\n.address_size 64\n.visible .entry future(.param .u64 x) {{ {body} }}\n"
        );
        let module = Module::load(&rig.ctx, ptx).unwrap();
        // SAFETY: the simulator runs no code.
        let launch = rig.launched(unsafe { future(&rig.stream, &module, &mut rig.upload(&[0])) });
        assert!(launch.blocks() * launch.threads() >= 1000, "{body}");
    }
}

/// "A right binding is never refused", though it differs in a sign, in an element type, or as "a pointer against a
/// 64-bit integer".
#[test]
fn types_that_only_look_wrong_are_not_refused() {
    #[kernel(image = QUICKSTART, name = "saxpy", over = 4, grid_stride)]
    unsafe extern "CUDA" {
        fn as_bits(a: f32, x: &[u32], y: &mut [u32], n: u32);
        fn as_addresses(a: f32, x: u64, y: u64, n: i32);
    }
    let rig = Rig::h200();
    let (x, mut y) = (rig.upload(&[0; 4]), rig.upload(&[0; 4]));
    // SAFETY: both have four words.
    let launches = unsafe {
        [
            rig.launched(as_bits(&rig.stream, 1.0, &x, &mut y, 4)),
            rig.launched(as_addresses(
                &rig.stream,
                1.0,
                address_of(&x),
                address_of(&y),
                4,
            )),
        ]
    };
    assert_eq!(launches[0].args, launches[1].args);
}
