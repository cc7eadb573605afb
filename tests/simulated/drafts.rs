//! The drafts of `occ bind` launch as they are written. The kernels are in `tests/data/built/kernels/drafts.cu`.

use float8::F8E4M3;

use crate::support::*;

/// The command's own tests compare this file with its output.
#[allow(dead_code, reason = "compiling a draft is also a test of it")]
mod drafted {
    include!("../../occ-cli/tests/data/drafts.rs");
}

#[test]
fn a_guard_gives_a_grid_that_covers_its_items() {
    let rig = Rig::h200();
    let on = &rig.stream;
    let mut x = on.alloc_zeros::<f32>(100_000).unwrap();
    let mut quads = on
        .clone_htod(
            &[drafted::Float4 {
                x: 0.0,
                y: 0.0,
                z: 0.0,
                w: 0.0,
            }; 1000],
        )
        .unwrap();
    for (result, threads) in [
        (drafted::area(on, &mut x, 300, 301), 90_300),
        (drafted::tall_grid(on, &mut x, 5000), 5000),
        (drafted::quads(on, &mut quads, 3999), 1000),
    ] {
        let plan = result.unwrap();
        assert_eq!(
            axes(plan.grid),
            [u32::div_ceil(threads, plan.block.x), 1, 1]
        );
    }
}

#[test]
fn rows_get_a_block_or_a_warp_each() {
    let rig = Rig::h200();
    let on = &rig.stream;
    let (mut sums, x) = (
        on.alloc_zeros::<f32>(1001).unwrap(),
        on.alloc_zeros::<f32>(1001 * 300).unwrap(),
    );

    let plan = drafted::block_per_row(on, &mut sums, &x, 1001, 300).unwrap();
    assert_eq!(plan.grid.x, 1001);
    assert!(
        plan.block.x.is_power_of_two() && plan.block.x <= 300,
        "{plan}"
    );
    let plan = drafted::warp_per_row(on, &mut sums, &x, 1001, 300).unwrap();
    assert_eq!(plan.grid.x, 1001_u32.div_ceil(plan.block.x / 32));
    let plan = drafted::rows_along_y(on, &mut sums, &x, 1001, 300).unwrap();
    assert_eq!(
        (plan.grid.x, plan.block.x),
        (1001_u32.div_ceil(plan.block.y), 32)
    );
    let plan = drafted::four_warps(on, &mut sums, &x, 1001, 300).unwrap();
    assert_eq!((plan.grid.x, plan.block.x), (251, 128));
    let plan = drafted::one_warp(on, 1001, &mut sums, &x, 300).unwrap();
    assert_eq!((plan.grid.x, plan.block.x), (1001, 32));
    let plan = drafted::row_totals(on, 1001, 256, &mut sums, &x, 300).unwrap();
    assert_eq!((plan.grid.x, plan.block.x), (1001, 256));
}

#[test]
fn a_tile_is_not_taken_for_the_block() {
    let rig = Rig::h200();
    let on = &rig.stream;
    let (mut out, x) = (
        on.alloc_zeros::<f32>(7000).unwrap(),
        on.alloc_zeros::<f32>(7000).unwrap(),
    );
    let plan = drafted::transpose(on, &mut out, &x, 70, 100, (32, 8)).unwrap();
    assert_eq!((axes(plan.grid), axes(plan.block)), ([4, 3, 1], [32, 8, 1]));
}

#[test]
fn holes_and_cpp_names_find_their_entries() {
    let rig = Rig::h200();
    let on = &rig.stream;
    let (mut x, mut wide) = (
        on.alloc_zeros::<f32>(9).unwrap(),
        on.alloc_zeros::<f64>(9).unwrap(),
    );
    let [mut out, bytes] = [(); 2].map(|()| on.alloc_zeros::<F8E4M3>(9).unwrap());

    assert_eq!(
        rig.launched(drafted::copy(on, &mut out, &bytes, 9)).entry,
        "copy_f8_e4m3"
    );
    assert_eq!(
        rig.launched(drafted::map(on, "add_one", &mut wide, 9))
            .entry,
        "map_add_one_f64"
    );
    assert!(
        rig.launched(drafted::hidden(on, &mut x, 9))
            .entry
            .contains("6hidden")
    );
    assert!(
        rig.launched(drafted::apply(on, "&thrice(float)", &mut x, 9))
            .entry
            .contains("6thrice")
    );
    drafted::BIAS.write(on, &2.0).unwrap();
    assert_eq!(drafted::BIAS.read(on).unwrap(), 2.0);
}
