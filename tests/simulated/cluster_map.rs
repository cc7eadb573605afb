//! `cluster::occupancy_map`, `cluster::max_active_clusters` and `sm_count`.

use occ_runtime::cluster::{max_active_clusters, occupancy_map};
use occ_runtime::{Error, sm_count};
use occ_sim::{Call, Profile};

use crate::support::*;

const H200: [u32; 16] = [132, 66, 39, 30, 22, 17, 15, 15, 9, 7, 7, 7, 7, 7, 7, 7];

fn counts(rig: &Rig) -> Vec<u32> {
    let map = occupancy_map(&rig.ctx).unwrap();
    assert!(map.keys().copied().eq(1..=16));
    map.into_values().collect()
}

#[test]
fn the_map_is_the_recorded_one_and_launches_nothing() {
    let rig = Rig::h200();
    assert_eq!(counts(&rig), H200);
    assert_eq!(
        (rig.gpu.calls(Call::ModuleLoad), rig.gpu.calls(Call::Launch)),
        (1, 0)
    );
}

#[test]
fn older_devices_fall_back_and_load_nothing() {
    for (profile, sms) in [
        (Profile::t4(), 40),
        (Profile::a100(), 108),
        (Profile::l4(), 58),
    ] {
        let rig = Rig::new(profile);
        assert_eq!(
            counts(&rig),
            [sms, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0]
        );
        assert_eq!(
            (
                rig.gpu.calls(Call::ModuleLoad),
                rig.gpu.calls(Call::ActiveClusters)
            ),
            (0, 0)
        );
    }
}

#[test]
fn two_devices_get_two_maps() {
    let (h200, h100) = (Rig::h200(), Rig::new(Profile::h100_pcie()));
    for _ in 0..2 {
        assert_eq!(counts(&h200), H200);
        assert_eq!(
            counts(&h100),
            [114, 57, 36, 28, 21, 15, 14, 14, 8, 7, 7, 7, 7, 7, 7, 7]
        );
    }
}

#[test]
fn a_green_context_gets_the_map_of_its_partition() {
    assert_eq!(
        counts(&Rig::green(32)),
        [32, 16, 8, 8, 4, 4, 4, 4, 0, 0, 0, 0, 0, 0, 0, 0]
    );
}

#[test]
fn later_calls_ask_the_driver_nothing() {
    let rig = Rig::h200();
    counts(&rig);
    let calls = rig.gpu.calls_during(|| {
        assert_eq!(counts(&rig), H200);
        assert_eq!(max_active_clusters(&rig.ctx, 4).unwrap(), 30);
        assert_eq!(sm_count(&rig.ctx).unwrap(), SMS);
    });
    assert_eq!(calls, [].into());
}

#[test]
fn a_bad_size_and_one_that_does_not_fit_are_distinct_errors() {
    let rig = Rig::new(Profile::a100());
    assert_eq!(max_active_clusters(&rig.ctx, 1).unwrap(), 108);
    assert_error!(
        max_active_clusters(&rig.ctx, 0).unwrap_err(),
        Error::ClusterSize { size: 0, .. }
    );
    assert_error!(
        max_active_clusters(&rig.ctx, 17).unwrap_err(),
        Error::ClusterSize { size: 17, .. }
    );
    assert_error!(
        max_active_clusters(&rig.ctx, 2).unwrap_err(),
        Error::ClusterDoesNotFit { size: 2, .. },
        "A100"
    );
}

#[test]
fn a_failed_query_leaves_no_partial_map() {
    let rig = Rig::h200();
    rig.gpu
        .fail_nth(Call::ActiveClusters, 5, occ_sim::Error::Unknown);
    assert_error!(occupancy_map(&rig.ctx).unwrap_err(), Error::Driver { .. });
    assert_eq!(counts(&rig), H200);
}

#[test]
fn the_map_works_on_a_thread_with_no_context() {
    let rig = Rig::h200();
    assert_eq!(
        std::thread::spawn(move || counts(&rig)).join().unwrap(),
        H200
    );
}

#[test]
fn building_the_map_does_not_load_nvrtc() {
    counts(&Rig::h200());
    let mapped = std::fs::read_to_string("/proc/self/maps").unwrap();
    assert!(mapped.contains("libocc_sim") && !mapped.contains("libnvrtc"));
}

#[test]
fn a_failure_to_read_the_partition_is_not_remembered() {
    let rig = Rig::h200();
    rig.gpu
        .fail_nth(occ_sim::Call::ContextResource, 1, occ_sim::Error::Unknown);
    assert!(occ_runtime::sm_count(&rig.ctx).is_err());
    assert_eq!(occ_runtime::sm_count(&rig.ctx).unwrap(), 132);
}
