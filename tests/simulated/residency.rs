//! Grids that are sized by what is resident: `persistent`, `cooperative`, `max_grid` and `max_sms`.

use occ_runtime::{Error, LaunchOptions, kernel, sm_count};
use occ_sim::Profile;

use crate::support::*;

#[kernel(image = "tests/simulated/kernels/shapes.ptx", name = "plain")]
unsafe extern "CUDA" {
    #[kernel(persistent, block = 256)]
    safe fn workers();

    #[kernel(persistent, block = 256, max_grid = most)]
    safe fn few_workers(#[host] most: i32);

    #[kernel(over = LARGE, grid_stride, max_grid = most)]
    safe fn partial_sums(#[host] most: u32);

    #[kernel(over = blocks * 256, block = 256, cooperative)]
    safe fn together(#[host] blocks: u32);

    #[kernel(over = blocks * 256, block = 256, cooperative, grid_stride)]
    safe fn together_striding(#[host] blocks: u32);

    #[kernel(over = LARGE, dependent_launch)]
    safe fn eager();
}

/// Blocks of 256 threads that an H200 holds.
const RESIDENT: u32 = 8 * SMS;

#[test]
fn a_persistent_grid_is_exactly_the_resident_blocks() {
    for (profile, blocks) in [
        (Profile::h200(), RESIDENT),
        (Profile::t4(), 4 * 40),
        (Profile::rtx3090(), 6 * 82),
    ] {
        let rig = Rig::new(profile);
        assert_eq!(rig.launched(workers(&rig.stream)).grid, [blocks, 1, 1]);
    }
}

#[test]
fn max_grid_caps_a_resident_grid() {
    let rig = Rig::h200();
    assert_eq!(rig.launched(few_workers(&rig.stream, 10)).blocks(), 10);
    assert_eq!(
        rig.launched(few_workers(&rig.stream, 5000)).grid[0],
        RESIDENT
    );
    assert_eq!(rig.launched(partial_sums(&rig.stream, 64)).blocks(), 64);
    for most in [0, -1] {
        assert_error!(
            rig.refused(few_workers(&rig.stream, most)),
            Error::Value {
                name: "max_grid",
                ..
            }
        );
    }
}

#[test]
fn max_sms_shrinks_only_a_resident_grid() {
    let rig = Rig::h200();
    let on = LaunchOptions::on(&rig.stream);
    assert_eq!(rig.launched(workers(on.max_sms(100))).blocks(), 800);
    assert_eq!(rig.launched(workers(on.max_sms(1000))).grid[0], RESIDENT);
    assert_eq!(rig.launched(striding(on.max_sms(100), LARGE)).blocks(), 200);
    let covered = rig.launched(covering(on.max_sms(1), LARGE));
    assert_eq!(covered.blocks() * covered.threads(), LARGE.into());
    assert_error!(
        rig.refused(workers(on.max_sms(0))),
        Error::Value {
            name: "max_sms",
            ..
        }
    );
}

#[test]
fn a_cooperative_grid_past_the_resident_blocks_is_refused() {
    let rig = Rig::h200();
    let launch = rig.launched(together(&rig.stream, RESIDENT));
    assert_eq!((launch.cooperative, launch.grid[0]), (true, RESIDENT));
    let error = rig.refused(together(&rig.stream, RESIDENT + 1));
    assert_error!(
        error,
        Error::NotResident {
            blocks: 1057,
            resident: 1056,
            ..
        },
        "together",
        "grid_stride"
    );
}

#[test]
fn a_cooperative_grid_that_loops_is_capped() {
    let rig = Rig::h200();
    let launch = rig.launched(together_striding(&rig.stream, RESIDENT + 1));
    assert_eq!((launch.cooperative, launch.grid[0]), (true, RESIDENT));
}

#[test]
fn a_device_without_cooperative_launches_refuses_them() {
    let rig = Rig::new(Profile::t4().without_cooperative_launch());
    assert_error!(
        rig.refused(together(&rig.stream, 1)),
        Error::Unsupported { .. },
        "cooperative",
        "Tesla T4"
    );
}

#[test]
fn a_dependent_launch_is_plain_before_hopper() {
    let (hopper, ampere) = (Rig::h200(), Rig::new(Profile::a100()));
    assert!(hopper.launched(eager(&hopper.stream)).dependent);
    assert!(!ampere.launched(eager(&ampere.stream)).dependent);
}

#[test]
fn a_launch_has_no_attribute_that_was_not_asked_for() {
    let rig = Rig::h200();
    let launch = rig.launched(workers(&rig.stream));
    assert_eq!(
        (launch.cluster, launch.cooperative, launch.dependent),
        (None, false, false)
    );
}

#[test]
fn a_green_context_gets_plans_for_its_own_sms() {
    let rig = Rig::green(32);
    assert_eq!(sm_count(&rig.ctx).unwrap(), 32);
    assert_eq!(rig.launched(workers(&rig.stream)).blocks(), 8 * 32);
    assert_eq!(rig.launched(striding(&rig.stream, LARGE)).blocks(), 2 * 32);
    assert_error!(
        rig.refused(together(&rig.stream, 257)),
        Error::NotResident { resident: 256, .. }
    );

    let whole = Rig::on(rig.gpu, occ_runtime::context(rig.gpu.ordinal()).unwrap());
    assert_eq!(whole.launched(workers(&whole.stream)).grid[0], RESIDENT);
}
