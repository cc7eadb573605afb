//! From an extent to a grid.

use cudarc::driver::LaunchConfig;
use occ_runtime::{Error, LaunchOptions, kernel};
use occ_sim::Call;

use crate::support::*;

#[kernel(image = "tests/simulated/kernels/shapes.ptx", name = "plain")]
unsafe extern "CUDA" {
    #[kernel(over = n)]
    safe fn int(#[host] n: i64);

    #[kernel(over = n, index = u32)]
    safe fn unsigned(#[host] n: i64);

    #[kernel(over = n, index = u64)]
    safe fn wide(#[host] n: u64);

    #[kernel(over = n, index = u64, grid_stride)]
    safe fn wide_striding(#[host] n: u64);

    #[kernel(over = (x, y), requires = x != 13)]
    safe fn plane(#[host] x: i32, #[host] y: i32);

    #[kernel(over = (x, y), grid_stride)]
    safe fn plane_striding(#[host] x: u32, #[host] y: u32);

    #[kernel(over = (32, rows), block = (32, 1))]
    safe fn row_by_row(#[host] rows: u32);

    #[kernel(over = size)]
    safe fn volume(#[host] size: (u32, u32, u32));

    #[kernel(over = n, items_per_thread = items, block = 256)]
    safe fn vectorized(#[host] n: u32, #[host] items: u32);

    #[kernel(over = rows, items_per_block = 1, max_block = columns)]
    safe fn block_per_row(#[host] rows: u32, #[host] columns: u32);

    #[kernel(over = (x, y), items_per_block = (64, 32), block = (32, 8))]
    safe fn tiled(#[host] x: u32, #[host] y: u32);
}

#[kernel(
    image = "tests/simulated/kernels/shapes.ptx",
    over = 1000,
    items_per_block = 1
)]
unsafe extern "CUDA" {
    #[kernel(name = "{entry}")]
    safe fn rows_of(#[host] entry: &str);
}

#[test]
fn a_grid_covers_its_extent_with_no_spare_block() {
    let rig = Rig::h200();
    for n in [1, 31, 33, 1024, 1025, 270_336, 270_337, LARGE + 1] {
        let launch = rig.launched(covering(&rig.stream, n));
        assert_eq!(launch.grid, [n.div_ceil(launch.block[0]), 1, 1]);
        assert_eq!(launch.block[0] % 32, 0);
    }
}

#[test]
fn two_and_three_dimensions_are_covered() {
    let rig = Rig::h200();
    for (x, y, z) in [
        (1920, 1080, 1),
        (3, 100_000, 1),
        (1, 1, 1),
        (100, 100, 100),
        (1, 1, 1_000_000),
    ] {
        let launch = rig.launched(volume(&rig.stream, (x, y, z)));
        let [bx, by, bz] = launch.block;
        assert_eq!(
            launch.grid,
            [x.div_ceil(bx), y.div_ceil(by), z.div_ceil(bz)]
        );
    }
    let image = rig.launched(plane(&rig.stream, 1920, 1080));
    assert!(
        (8..=16).contains(&image.block[0]) && image.block[2] == 1,
        "either axis may be the contiguous one, so a warp should span both: {image:?}"
    );
}

#[test]
fn a_looping_kernel_gets_at_most_the_resident_blocks() {
    let rig = Rig::h200();
    assert_eq!(
        rig.launched(striding(&rig.stream, LARGE)).grid,
        [2 * SMS, 1, 1]
    );
    let plan = rig.planned(plane_striding(&rig.stream, 8192, 8192));
    let resident = u64::from(plan.resident_blocks);
    assert!(
        (resident * 3 / 4..=resident).contains(&plan.grid.count()),
        "{plan}"
    );
}

#[test]
fn an_empty_extent_succeeds_and_launches_nothing() {
    let rig = Rig::h200();
    assert!(covering(&rig.stream, 0).unwrap().is_empty());
    assert!(striding(&rig.stream, 0).unwrap().is_empty());
    assert!(plane(&rig.stream, 5, 0).unwrap().is_empty());
    assert!(block_per_row(&rig.stream, 0, 0).unwrap().is_empty());
    assert!(
        increment(&rig.stream, &mut rig.stream.null::<u32>().unwrap())
            .unwrap()
            .is_empty()
    );
    assert_eq!(rig.gpu.calls(Call::Launch), 0);
}

#[test]
fn an_empty_extent_still_checks_requires() {
    let rig = Rig::h200();
    assert_error!(
        rig.refused(plane(&rig.stream, 13, 0)),
        Error::Requires { .. },
        "x != 13"
    );
}

#[test]
fn a_negative_extent_is_refused() {
    let rig = Rig::h200();
    assert_error!(
        rig.refused(int(&rig.stream, -1)),
        Error::Value { .. },
        "int",
        "extent",
        "-1"
    );
    assert_error!(
        rig.refused(plane(&rig.stream, 0, -7)),
        Error::Value { .. },
        "(0, -7)"
    );
}

#[test]
fn more_than_32_bits_of_items_need_a_wide_index() {
    let rig = Rig::h200();
    let n = (1 << 32) + 1;
    let launch = rig.launched(wide(&rig.stream, n));
    assert_eq!(launch.blocks(), n.div_ceil(launch.threads()));
    assert_error!(
        rig.refused(int(&rig.stream, n as i64)),
        Error::Index { index: "i32", .. },
        "int",
        "2147483647"
    );
    assert_error!(
        rig.refused(unsigned(&rig.stream, n as i64)),
        Error::Index { index: "u32", .. }
    );
}

#[test]
fn an_index_type_can_be_used_to_its_end() {
    let rig = Rig::h200();
    let threads = |launch: occ_sim::Launch| launch.blocks() * launch.threads();
    assert_eq!(threads(rig.launched(int(&rig.stream, 1 << 31))), 1 << 31);
    assert_eq!(
        threads(rig.launched(unsigned(&rig.stream, 1 << 32))),
        1 << 32
    );
    assert_error!(
        rig.refused(int(&rig.stream, (1 << 31) + 1)),
        Error::Index { .. }
    );
}

#[test]
fn a_loop_whose_last_step_would_wrap_is_refused() {
    let rig = Rig::h200();
    let n = (1 << 31) - 1000;
    assert_error!(
        rig.refused(striding(&rig.stream, n)),
        Error::Index { index: "i32", .. },
        "striding"
    );
    assert_eq!(
        rig.launched(wide_striding(&rig.stream, n.into())).blocks(),
        264
    );
    assert_error!(
        rig.refused(wide_striding(&rig.stream, u64::MAX)),
        Error::Index { index: "u64", .. }
    );
}

#[test]
fn the_flattened_count_must_fit_the_index() {
    let rig = Rig::h200();
    assert_error!(
        rig.refused(plane(&rig.stream, 65_536, 32_769)),
        Error::Index { .. }
    );
}

#[test]
fn a_grid_past_the_devices_limits_is_refused() {
    let rig = Rig::h200();
    assert_eq!(
        rig.launched(row_by_row(&rig.stream, 65_535)).grid,
        [1, 65_535, 1]
    );
    let error = rig.refused(row_by_row(&rig.stream, 65_536));
    assert_error!(
        error,
        Error::Grid {
            axis: 'y',
            blocks: 65_536,
            limit: 65_535,
            ..
        },
        "row_by_row",
        "axis y"
    );
    assert_error!(
        rig.refused(wide(&rig.stream, u64::MAX)),
        Error::Grid { axis: 'x', .. }
    );
}

#[test]
fn items_per_thread_divides_the_grid() {
    let rig = Rig::h200();
    assert_eq!(
        rig.launched(vectorized(&rig.stream, 4096, 4)).grid,
        [4, 1, 1]
    );
    assert_eq!(
        rig.launched(vectorized(&rig.stream, 4097, 4)).grid,
        [5, 1, 1]
    );
    assert_error!(
        rig.refused(vectorized(&rig.stream, 4096, 0)),
        Error::Value {
            name: "items_per_thread",
            ..
        }
    );
}

#[test]
fn items_per_block_fixes_the_grid_whatever_the_block() {
    let rig = Rig::h200();
    for (rows, columns) in [(1, 4096), (7, 100), (100_000, 4096)] {
        let launch = rig.launched(block_per_row(&rig.stream, rows, columns));
        assert_eq!(launch.grid, [rows, 1, 1]);
        assert!(launch.threads() <= columns.into());
    }
    let tiles = rig.launched(tiled(&rig.stream, 129, 64));
    assert_eq!((tiles.grid, tiles.block), ([3, 2, 1], [32, 8, 1]));
}

#[test]
fn items_per_block_needs_to_know_the_block() {
    let rig = Rig::h200();
    let launch = rig.launched(rows_of(&rig.stream, "exactly_128"));
    assert_eq!((launch.grid, launch.block), ([1000, 1, 1], [128, 1, 1]));
    assert_error!(
        rig.refused(rows_of(&rig.stream, "plain")),
        Error::Unsupported { .. },
        "items_per_block"
    );
}

#[test]
fn a_dry_run_gives_the_plan_and_touches_nothing() {
    let rig = Rig::tracking();
    let mut data = rig.upload(&[7; 5000]);
    let preview = increment(LaunchOptions::on(&rig.stream).dry_run(), &mut data).unwrap();
    assert_eq!(rig.gpu.take_log(), []);
    assert_eq!(rig.planned(increment(&rig.stream, &mut data)), preview);
    assert_eq!(rig.download(&data), [8; 5000]);
}

#[test]
fn a_plan_prints_and_converts_to_cudarcs_configuration() {
    let rig = Rig::h200();
    let plan = rig.planned(striding(&rig.stream, LARGE));
    assert_eq!(
        (plan.blocks_per_sm, plan.resident_blocks, plan.occupancy),
        (2, 264, 1.0)
    );
    let line = plan.to_string();
    assert!(
        ["grid 264", "block 1024", "smem 0 B", "100%"]
            .iter()
            .all(|part| line.contains(part)),
        "{line}"
    );
    let config = LaunchConfig::from(plan);
    assert_eq!(
        (config.grid_dim, config.block_dim, config.shared_mem_bytes),
        ((264, 1, 1), (1024, 1, 1), 0)
    );
}

#[kernel(image = "tests/simulated/kernels/shapes.ptx", name = "plain")]
unsafe extern "CUDA" {
    #[kernel(over = rows, items_per_warp = each)]
    safe fn warp_rows(#[host] rows: u32, #[host] each: u32);

    #[kernel(over = rows, items_per_warp = 1, block = (32, _))]
    safe fn stacked_warps(#[host] rows: u32);

    #[kernel(grid = (x, y))]
    safe fn given_grid(#[host] x: u32, #[host] y: u32);
}

#[test]
fn items_per_warp_counts_the_warps_of_a_block() {
    let rig = Rig::h200();
    for (rows, each) in [(1, 1), (1001, 1), (1001, 4), (5_000_000, 1)] {
        let launch = rig.launched(warp_rows(&rig.stream, rows, each));
        assert_eq!(
            launch.grid,
            [rows.div_ceil(launch.block[0] / 32 * each), 1, 1]
        );
    }
    let launch = rig.launched(stacked_warps(&rig.stream, 100_001));
    assert!(launch.block[0] == 32 && launch.block[1] > 1);
    assert_eq!(launch.grid, [100_001u32.div_ceil(launch.block[1]), 1, 1]);
}

#[test]
fn a_given_grid_is_launched_as_it_is() {
    let rig = Rig::h200();
    for [x, y] in [[1, 1], [13, 7], [100_000, 65_535]] {
        assert_eq!(rig.launched(given_grid(&rig.stream, x, y)).grid, [x, y, 1]);
    }
    assert!(given_grid(&rig.stream, 0, 5).unwrap().is_empty());
    assert!(matches!(
        rig.refused(given_grid(&rig.stream, 1, 65_536)),
        Error::Grid { .. }
    ));
}
