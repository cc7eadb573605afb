//! How a block is chosen, and which blocks are refused.

use occ_runtime::{Error, LaunchOptions, Origin, kernel};
use occ_sim::{KernelSpec, Profile};

use crate::support::*;

#[kernel(image = "tests/simulated/kernels/shapes.ptx")]
unsafe extern "CUDA" {
    #[kernel(name = "plain", over = LARGE, block = block)]
    safe fn exact(#[host] block: (i32, i32, i32));

    #[kernel(name = "plain", over = n, block = 100)]
    safe fn hundred(#[host] n: u32);

    #[kernel(name = "{entry}", over = n, max_block = most)]
    safe fn limited(#[host] entry: &str, #[host] n: u32, #[host] most: u32);

    #[kernel(name = "plain", over = n, grid_stride, pow2_block)]
    safe fn halving(#[host] n: u32);

    #[kernel(over = n)]
    safe fn bounded_200(#[host] n: u32);

    #[kernel(over = n)]
    safe fn exactly_128(#[host] n: u32);

    #[kernel(over = (width, height))]
    safe fn exactly_16x16(#[host] width: u32, #[host] height: u32);
}

fn with_registers(registers: u32) -> Rig {
    let rig = Rig::h200();
    rig.gpu
        .define("plain", KernelSpec::new().registers(registers));
    rig
}

#[test]
fn a_large_extent_gets_the_drivers_block_and_resident_grid() {
    let table = include_str!("../data/h200/potential-block-size.csv")
        .lines()
        .skip(1);
    let rows = table.map(|row| {
        row.split(',')
            .map(|field| field.parse().unwrap())
            .collect::<Vec<u32>>()
    });
    let mut checked = 0;
    for row in rows {
        // Kernels that differ only in registers, asked about with no shared memory and no limit.
        if let [registers @ 24..=255, 0, 0, _, 0, 0, 0, grid, block] = row[..] {
            let rig = with_registers(registers);
            let launch = rig.launched(striding(&rig.stream, LARGE));
            assert_eq!(
                (launch.grid[0], launch.block[0]),
                (grid, block),
                "{registers} registers"
            );
            checked += 1;
        }
    }
    assert_eq!(checked, 14);
}

#[test]
fn a_small_extent_is_spread_over_more_sms() {
    let rig = Rig::h200();
    for launch in [
        rig.launched(covering(&rig.stream, 4096)),
        rig.launched(striding(&rig.stream, 4096)),
    ] {
        assert!(launch.blocks() >= 16, "{launch:?}");
        assert_eq!(launch.blocks() * launch.threads(), 4096);
    }
}

#[test]
fn registers_limit_the_block() {
    let rig = with_registers(168);
    assert_eq!(
        rig.launched(covering(&rig.stream, LARGE)).block,
        [384, 1, 1]
    );
    let error = rig.refused(exact(&rig.stream, (512, 1, 1)));
    assert_error!(
        error,
        Error::Block { .. },
        "exact",
        "512",
        "168 registers",
        "384"
    );
}

#[test]
fn launch_bounds_limit_the_block() {
    let rig = Rig::h200();
    for n in [1, 4096, LARGE] {
        assert!(rig.launched(bounded_200(&rig.stream, n)).threads() <= 200);
    }
    let error = rig.refused(bounded_200(
        LaunchOptions::on(&rig.stream).block(256),
        LARGE,
    ));
    assert_error!(
        error,
        Error::Block { .. },
        "256",
        "200",
        "__launch_bounds__"
    );
}

#[test]
fn a_required_block_is_used_though_the_driver_hides_it() {
    let rig = Rig::h200();
    for n in [1, 4096, LARGE] {
        assert_eq!(rig.launched(exactly_128(&rig.stream, n)).block, [128, 1, 1]);
    }
    let tiles = rig.launched(exactly_16x16(&rig.stream, 100, 33));
    assert_eq!((tiles.block, tiles.grid), ([16, 16, 1], [7, 3, 1]));
    let error = rig.refused(exactly_128(LaunchOptions::on(&rig.stream).block(64), LARGE));
    assert_error!(error, Error::Block { .. }, "64", "128", ".reqntid");
}

#[test]
fn max_block_is_compared_exactly_with_a_required_block() {
    let rig = Rig::h200();
    assert_eq!(
        rig.launched(limited(&rig.stream, "exactly_48", LARGE, 48))
            .block,
        [48, 1, 1]
    );
    assert_error!(
        rig.refused(limited(&rig.stream, "exactly_128", LARGE, 127)),
        Error::Block { .. },
        "max_block"
    );
}

#[test]
fn max_block_limits_the_choice_but_not_below_a_warp() {
    let rig = Rig::h200();
    for (most, block) in [(5000, 256), (256, 256), (100, 64), (32, 32), (5, 32)] {
        assert_eq!(
            rig.launched(limited(&rig.stream, "plain", LARGE, most))
                .block,
            [block, 1, 1]
        );
    }
}

#[test]
fn many_waves_of_covering_blocks_are_small_unless_that_costs_occupancy_or_they_share_memory() {
    for (spec, block) in [
        (KernelSpec::new(), 256),
        (KernelSpec::new().registers(56), 576),
        (KernelSpec::new().static_smem(128), 1024),
    ] {
        let rig = Rig::h200();
        rig.gpu.define("plain", spec);
        assert_eq!(rig.launched(covering(&rig.stream, LARGE)).block[0], block);
    }
}

#[test]
fn pow2_block_takes_the_best_power_of_two() {
    // With 48 registers, 256 keeps 1280 threads on an SM and 512 only 1024.
    for (registers, drivers, best) in [
        (40, 768, 512),
        (48, 640, 256),
        (80, 768, 256),
        (96, 640, 128),
    ] {
        let rig = with_registers(registers);
        assert_eq!(rig.launched(striding(&rig.stream, LARGE)).block[0], drivers);
        assert_eq!(
            rig.launched(halving(&rig.stream, LARGE)).block[0],
            best,
            "{registers} registers"
        );
    }
    let rig = Rig::new(Profile::rtx3090());
    assert_eq!(rig.launched(halving(&rig.stream, LARGE)).block[0], 512);
}

#[test]
fn pow2_block_holds_for_small_extents() {
    let rig = Rig::h200();
    for n in (1..300_000).step_by(7919) {
        assert!(
            rig.launched(halving(&rig.stream, n))
                .threads()
                .is_power_of_two(),
            "extent {n}"
        );
    }
}

#[test]
fn a_block_key_is_never_changed() {
    let rig = Rig::h200();
    for (n, grid) in [(1, 1), (101, 2), (LARGE, 167_773)] {
        let launch = rig.launched(hundred(&rig.stream, n));
        assert_eq!((launch.block, launch.grid), ([100, 1, 1], [grid, 1, 1]));
    }
}

#[test]
fn a_block_past_the_devices_limits_is_refused() {
    let rig = Rig::h200();
    assert_error!(
        rig.refused(exact(&rig.stream, (1, 1, 85))),
        Error::Block { .. },
        "axis z",
        "85",
        "64"
    );
    assert_error!(
        rig.refused(exact(&rig.stream, (1025, 1, 1))),
        Error::Block { .. },
        "1025",
        "1024"
    );
    assert_error!(
        rig.refused(exact(&rig.stream, (64, 32, 1))),
        Error::Block { .. },
        "2048",
        "1024"
    );
    assert_error!(
        rig.refused(exact(&rig.stream, (0, 1, 1))),
        Error::Value { name: "block", .. }
    );
    assert_error!(
        rig.refused(exact(&rig.stream, (-32, 1, 1))),
        Error::Value { name: "block", .. },
        "-32"
    );
}

#[test]
fn the_caller_may_choose_the_block() {
    let rig = Rig::h200();
    let plan = rig.planned(striding(LaunchOptions::on(&rig.stream).block(96), LARGE));
    assert_eq!(
        (plan.block.x, plan.grid.x, plan.origin),
        (96, 21 * SMS, Origin::Caller)
    );
    let next = rig.planned(striding(&rig.stream, LARGE));
    assert_eq!((next.block.x, next.origin), (1024, Origin::Occupancy));
}

#[test]
fn the_callers_block_must_pass_the_keys() {
    let rig = Rig::h200();
    let on = LaunchOptions::on(&rig.stream);
    assert_error!(
        rig.refused(halving(on.block(96), LARGE)),
        Error::Block { .. },
        "pow2_block"
    );
    assert_error!(
        rig.refused(limited(on.block(256), "plain", LARGE, 128)),
        Error::Block { .. },
        "max_block"
    );
    assert_error!(
        rig.refused(hundred(on.block(128), LARGE)),
        Error::Block { .. },
        "100"
    );
    assert_error!(
        rig.refused(covering(on.block(100), LARGE)),
        Error::Block { .. },
        "warps"
    );
    // Threads on y would repeat the work of a one-dimensional kernel.
    assert_error!(
        rig.refused(covering(on.block((32, 8)), LARGE)),
        Error::Block { .. },
        "32x8"
    );
    assert_eq!(
        rig.launched(hundred(on.block(100), LARGE)).block,
        [100, 1, 1]
    );
}

#[test]
fn a_required_block_that_a_fatbin_hides_gets_advice() {
    #[kernel(over = LARGE)]
    unsafe fn exactly_128();

    let rig = Rig::h200();
    let module = occ_runtime::Module::load(&rig.ctx, fatbin(&[SHAPES])).unwrap();
    // SAFETY: the kernel does nothing.
    let refused = unsafe { exactly_128(&rig.stream, &module) };
    assert_error!(refused.unwrap_err(), Error::Driver { .. }, "`block`");
}

#[kernel(image = "tests/simulated/kernels/shapes.ptx", name = "plain")]
unsafe extern "CUDA" {
    #[kernel(over = (width, height), block = (_, 1))]
    safe fn one_row(#[host] width: u32, #[host] height: u32);

    #[kernel(over = (5000, 5000), block = (width, _))]
    safe fn given_width(#[host] width: u32);

    #[kernel(over = n, requires = |plan| n.is_multiple_of(plan.block.x))]
    safe fn dividing(#[host] n: u32);

    #[kernel(over = n, requires = |plan| matches!(plan.block.x, 32 | 1024))]
    safe fn smallest_or_largest(#[host] n: u32);

    #[kernel(over = (900, 900), requires = |plan| (plan.block.x, plan.block.y) == (16, 6))]
    safe fn only_16x6();

    #[kernel(over = n, batch_invariant)]
    safe fn invariant(#[host] n: u32);
}

#[test]
fn an_underscore_leaves_only_that_axis_to_occ() {
    let rig = Rig::h200();
    let launch = rig.launched(one_row(&rig.stream, 5000, 300));
    assert_eq!((launch.block[1], launch.grid[1]), (1, 300));
    assert!(launch.block[0] >= 128);
    for width in [1, 7, 24, 32, 1024] {
        let [x, y, z] = rig.launched(given_width(&rig.stream, width)).block;
        assert_eq!((x, x * y % 32, z), (width, 0, 1));
    }
    let error = rig.refused(given_width(
        LaunchOptions::on(&rig.stream).block((64, 4)),
        32,
    ));
    assert!(error.to_string().contains("needs (32, _)"), "{error}");
    let error = rig.refused(given_width(&rig.stream, 33));
    assert!(
        error.to_string().contains("no block of the form (33, _)"),
        "{error}"
    );
}

#[test]
fn requires_steers_to_a_block_that_passes() {
    let rig = Rig::h200();
    for n in [32, 96 * 1001, 160 * 10_007] {
        assert_eq!(n % rig.launched(dividing(&rig.stream, n)).block[0], 0);
    }
    // 32 divides it too, and is the worse block.
    assert_eq!(
        rig.launched(dividing(&rig.stream, 160 * 10_007)).block[0],
        160
    );
    assert_eq!(
        rig.launched(smallest_or_largest(&rig.stream, 1 << 24))
            .block[0],
        1024
    );
    let plan = rig.planned(only_16x6(&rig.stream));
    assert_eq!(
        (axes(plan.block), axes(plan.grid)),
        ([16, 6, 1], [57, 150, 1])
    );
    assert!(plan.reason().to_string().contains("`requires`"));
}

#[test]
fn requires_refuses_if_no_block_passes_or_the_caller_chose_one() {
    let rig = Rig::h200();
    for (on, n) in [
        (LaunchOptions::on(&rig.stream), 1001),
        (LaunchOptions::on(&rig.stream).block(64), 96),
    ] {
        assert!(matches!(
            rig.refused(dividing(on, n)),
            Error::Requires { .. }
        ));
    }
}

#[test]
fn a_batch_invariant_block_ignores_the_extent() {
    let rig = Rig::h200();
    let blocks = [1, 5000, 1 << 28].map(|n| rig.launched(invariant(&rig.stream, n)).block);
    assert_eq!(blocks, [blocks[0]; 3]);
}
