//! Launches in thread-block clusters.

use occ_runtime::{Error, LaunchOptions, kernel};
use occ_sim::Profile;

use crate::support::*;

#[kernel(
    image = "tests/simulated/kernels/shapes.ptx",
    name = "plain",
    block = 256
)]
unsafe extern "CUDA" {
    #[kernel(over = blocks * 256, cluster = size)]
    safe fn clustered(#[host] blocks: u32, #[host] size: i32);

    /// All of a block's shared memory, so that an SM holds one block.
    #[kernel(persistent, smem = 232_448, cluster = size)]
    safe fn one_per_sm(#[host] size: u32);

    #[kernel(persistent, cluster = 4, max_grid = most)]
    safe fn few(#[host] most: u32);

    #[kernel(over = rows, items_per_block = 1, cluster = 4)]
    safe fn by_row(#[host] rows: u32);

    #[kernel(over = (x * 256, y), cluster = (2, 2), cooperative)]
    safe fn squares(#[host] x: u32, #[host] y: u32);

    #[kernel(over = (x * 256, y), cluster = (2, 2), cooperative, grid_stride)]
    safe fn squares_striding(#[host] x: u32, #[host] y: u32);
}

#[kernel(
    image = "tests/simulated/kernels/hopper.ptx",
    name = "{entry}",
    block = 256
)]
unsafe extern "CUDA" {
    #[kernel(over = 5 * 256)]
    safe fn as_compiled(#[host] entry: &str);

    #[kernel(over = 5 * 256, cluster = size)]
    safe fn overridden(#[host] entry: &str, #[host] size: u32);
}

#[test]
fn a_grid_is_padded_to_whole_clusters() {
    let rig = Rig::h200();
    for (blocks, size, grid) in [(8, 4, 8), (9, 4, 12), (1, 8, 8), (10, 3, 12)] {
        let launch = rig.launched(clustered(&rig.stream, blocks, size));
        assert_eq!(
            (launch.grid, launch.cluster),
            ([grid, 1, 1], Some([size as u32, 1, 1]))
        );
    }
}

#[test]
fn a_block_per_row_is_never_padded() {
    let rig = Rig::h200();
    assert_eq!(rig.launched(by_row(&rig.stream, 12)).grid, [12, 1, 1]);
    assert_error!(
        rig.refused(by_row(&rig.stream, 13)),
        Error::Cluster { .. },
        "13",
        "items_per_block"
    );
}

#[test]
fn a_resident_grid_comes_from_the_cluster_capacity() {
    let rig = Rig::h200();
    // Sizes above eight need an opt-in, and four gives 30 clusters rather than 132 / 4.
    for (size, clusters) in [(1, 132), (2, 66), (4, 30), (8, 15), (9, 9), (16, 7)] {
        let plan = rig.planned(one_per_sm(&rig.stream, size));
        assert_eq!(
            (plan.grid.x, plan.resident_blocks),
            (size * clusters, size * clusters)
        );
        assert_eq!(plan.cluster.map(axes), Some([size, 1, 1]));
    }
}

#[test]
fn caps_on_the_grid_keep_whole_clusters() {
    let rig = Rig::h200();
    assert_eq!(rig.launched(few(&rig.stream, 11)).blocks(), 8);
    assert_error!(
        rig.refused(few(&rig.stream, 3)),
        Error::Cluster { .. },
        "max_grid"
    );
    assert_eq!(
        rig.launched(one_per_sm(LaunchOptions::on(&rig.stream).max_sms(50), 4))
            .blocks(),
        48
    );
}

#[test]
fn a_cooperative_grid_counts_the_blocks_of_its_clusters() {
    let rig = Rig::h200();
    // 248 clusters of four are resident: 992 blocks, where 1056 plain ones would be.
    let launch = rig.launched(squares(&rig.stream, 496, 2));
    assert_eq!(
        (launch.grid, launch.cluster, launch.cooperative),
        ([496, 2, 1], Some([2, 2, 1]), true)
    );
    let error = rig.refused(squares(&rig.stream, 497, 2));
    assert_error!(
        error,
        Error::NotResident {
            blocks: 996,
            resident: 992,
            ..
        }
    );
    assert_eq!(
        rig.launched(squares_striding(&rig.stream, 497, 2)).grid,
        [496, 2, 1]
    );
}

#[test]
fn a_compiled_cluster_needs_no_key() {
    let rig = Rig::h200();
    let plan = rig.planned(as_compiled(&rig.stream, "in_fours"));
    assert_eq!((plan.grid.x, plan.cluster.map(axes)), (8, Some([4, 1, 1])));
    assert_eq!(rig.planned(overridden(&rig.stream, "in_fours", 4)), plan);
}

#[test]
fn a_cluster_that_the_image_rules_out_is_refused() {
    let rig = Rig::h200();
    let error = rig.refused(overridden(&rig.stream, "in_fours", 2));
    assert_error!(
        error,
        Error::Cluster { .. },
        "in_fours",
        "cluster of 2",
        "compiled for 4"
    );
    assert_error!(
        rig.refused(overridden(&rig.stream, "in_pairs_at_most", 4)),
        Error::Cluster { .. },
        "at most 2"
    );
}

#[test]
fn a_kernel_that_needs_some_cluster_must_be_given_one() {
    let rig = Rig::h200();
    assert_error!(
        rig.refused(as_compiled(&rig.stream, "in_any_cluster")),
        Error::Unsupported { .. },
        "`cluster`"
    );
    for size in [1, 5] {
        assert_eq!(
            rig.launched(overridden(&rig.stream, "in_any_cluster", size))
                .cluster,
            Some([size, 1, 1])
        );
    }
}

#[test]
fn a_size_outside_one_to_sixteen_is_refused() {
    let rig = Rig::h200();
    assert_error!(
        rig.refused(clustered(&rig.stream, 17, 17)),
        Error::ClusterSize { size: 17, .. },
        "clustered",
        "16"
    );
    assert_error!(
        rig.refused(clustered(&rig.stream, 1, 0)),
        Error::ClusterSize { size: 0, .. }
    );
    assert_error!(
        rig.refused(clustered(&rig.stream, 1, -2)),
        Error::Value {
            name: "cluster",
            ..
        }
    );
}

#[test]
fn before_hopper_only_a_cluster_of_one_launches() {
    let rig = Rig::new(Profile::a100());
    assert_eq!(rig.launched(clustered(&rig.stream, 5, 1)).grid, [5, 1, 1]);
    assert_error!(
        rig.refused(clustered(&rig.stream, 8, 4)),
        Error::Cluster { .. },
        "clustered",
        "sm_80",
        "sm_90"
    );
}

#[test]
fn a_cluster_too_wide_for_a_green_context_is_refused() {
    let rig = Rig::green(32);
    assert_eq!(rig.launched(one_per_sm(&rig.stream, 3)).blocks(), 24);
    assert_error!(
        rig.refused(one_per_sm(&rig.stream, 9)),
        Error::ClusterDoesNotFit { size: 9, .. }
    );
}

#[kernel(name = "{entry}", over = 8, items_per_block = 1, block = 128)]
unsafe fn eight_blocks(#[host] entry: &str, out: u64);

#[test]
fn a_grid_that_counts_clusters_runs_the_planned_blocks_from_any_image() {
    let rig = Rig::h200();
    let ptx = include_str!("../data/ptx/tiles-sm90.ptx");
    let modules = [
        occ_runtime::Module::load(&rig.ctx, ptx),
        occ_runtime::Module::load(&rig.ctx, include_bytes!("../data/cubin/tiles-sm90.cubin")),
        occ_runtime::Module::load(&rig.ctx, fatbin(&[ptx])),
        occ_runtime::Module::from_cudarc(&rig.ctx, rig.ctx.load_module(ptx.into()).unwrap()),
    ];
    for module in modules.map(Result::unwrap) {
        for (entry, given) in [("tiles", 4), ("pairs", 8)] {
            // SAFETY: the simulator runs no code.
            let plan = rig.planned(unsafe { eight_blocks(&rig.stream, &module, entry, 0) });
            assert_eq!(
                (
                    plan.grid.x,
                    cudarc::driver::LaunchConfig::from(plan).grid_dim.0
                ),
                (8, given)
            );
        }
    }
}
