//! Clusters, their occupancy map, and green contexts.

use std::{fs, sync::Arc};

use occ_runtime::{
    Dim3, Error, LaunchOptions, Module, Smem, cluster,
    cudarc::driver::{
        CudaStream, sys::CUdevice_attribute::CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN,
    },
    kernel, sm_count,
};

use crate::{
    Outcome,
    bindings::{PROBES, meet, visit_loop},
    raw,
};

#[kernel(requires = arrived.len() == 1 && met.len() == 1, persistent)]
unsafe extern "CUDA" {
    #[kernel(image = PROBES, name = "meet", cluster = size, smem = bytes, max_block = limit, loader = load_meet)]
    safe fn meet_in_clusters(
        arrived: &mut [u32],
        met: &mut [u32],
        #[host] size: u32,
        #[host] limit: u32,
        #[host] bytes: usize,
    );

    #[kernel(image = "tests/gpu/kernels/clusters.ptx", cluster = (2, 2), cooperative)]
    safe fn both_barriers(arrived: &mut [u32], met: &mut [u32]);
}

#[kernel(image = "tests/gpu/kernels/clusters.ptx", over = 1, requires = size.len() == 1)]
unsafe extern "CUDA" {
    safe fn compiled_for_four(size: &mut [u32]);

    #[kernel(name = "compiled_for_four", cluster = 2)]
    safe fn asked_for_two(size: &mut [u32]);
}

crate::tests! {
    7: the_map_loads_no_nvrtc, a_cluster_of_one_launches_anywhere;
    9: the_map_equals_direct_queries, a_persistent_clustered_grid_is_resident, a_compiled_cluster_needs_no_key,
        a_cooperative_grid_has_whole_clusters, the_largest_cluster_launches, a_green_context_gets_plans_for_its_sms;
}

fn the_map_loads_no_nvrtc(stream: Arc<CudaStream>) -> Outcome {
    assert_eq!(
        cluster::occupancy_map(stream.context())?[&1],
        sm_count(stream.context())?
    );
    let mapped = fs::read_to_string("/proc/self/maps")?;
    assert!(mapped.contains("libcuda") && !mapped.contains("nvrtc"));
    Ok(())
}

/// Launches a persistent grid, and checks that all its blocks met.
fn all_meet(
    stream: &Arc<CudaStream>,
    size: u32,
    limit: u32,
    bytes: usize,
) -> occ_runtime::Result<occ_runtime::Plan> {
    let mut met = stream.alloc_zeros(1)?;
    let plan = meet_in_clusters(
        stream,
        &mut stream.alloc_zeros(1)?,
        &mut met,
        size,
        limit,
        bytes,
    )?;
    assert_eq!(stream.clone_dtoh(&met)?, [plan.grid.x], "{plan}");
    Ok(plan)
}

fn whole_smem(stream: &CudaStream) -> usize {
    stream
        .context()
        .attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)
        .unwrap() as usize
}

fn a_cluster_of_one_launches_anywhere(stream: Arc<CudaStream>) -> Outcome {
    let plan = all_meet(&stream, 1, 64, 0)?;
    assert_eq!(
        plan.grid.x,
        plan.blocks_per_sm * sm_count(stream.context())?
    );
    Ok(())
}

fn the_map_equals_direct_queries(stream: Arc<CudaStream>) -> Outcome {
    let kernel = Module::load(stream.context(), PROBES)?.kernel("meet")?;
    let map = cluster::occupancy_map(stream.context())?;
    assert_eq!(
        map,
        (1..=16)
            .map(|size| (
                size,
                raw::active_clusters(&kernel, size, 256, whole_smem(&stream))
            ))
            .collect()
    );
    Ok(())
}

fn a_persistent_clustered_grid_is_resident(stream: Arc<CudaStream>) -> Outcome {
    let (ctx, kernel) = (stream.context(), load_meet(stream.context())?);
    for size in [2, 3, 4, 8] {
        let plan = all_meet(&stream, size, 256, whole_smem(&stream))?;
        assert_eq!(plan.grid.x, size * cluster::max_active_clusters(ctx, size)?);
        for limit in [128, 1024] {
            let plan = all_meet(&stream, size, limit, 1024)?;
            assert_eq!(
                plan.grid.x,
                size * kernel.active_clusters(size, plan.block, Smem::Fixed(1024))?
            );
        }
    }
    Ok(())
}

fn a_compiled_cluster_needs_no_key(stream: Arc<CudaStream>) -> Outcome {
    let mut size = stream.alloc_zeros(1)?;
    assert!(matches!(
        asked_for_two(&stream, &mut size),
        Err(Error::Cluster { .. })
    ));
    let plan = compiled_for_four(&stream, &mut size)?;
    assert_eq!((plan.grid.x, plan.cluster), (4, Some(Dim3::new(4, 1, 1))));
    assert_eq!(stream.clone_dtoh(&size)?, [4]);
    Ok(())
}

fn a_cooperative_grid_has_whole_clusters(stream: Arc<CudaStream>) -> Outcome {
    let mut met = stream.alloc_zeros(1)?;
    let plan = both_barriers(&stream, &mut stream.alloc_zeros(1)?, &mut met)?;
    assert_eq!(
        (plan.grid.y, plan.grid.count()),
        (2, plan.resident_blocks.into())
    );
    assert_eq!(stream.clone_dtoh(&met)?, [plan.resident_blocks]);
    Ok(())
}

fn the_largest_cluster_launches(stream: Arc<CudaStream>) -> Outcome {
    let size = load_meet(stream.context())?.max_cluster_size(256, Smem::Fixed(0))?;
    assert!((8..=16).contains(&size), "{size}");
    all_meet(&stream, size, 256, 0)?;
    assert!(matches!(
        all_meet(&stream, 17, 256, 0),
        Err(Error::ClusterSize { size: 17, .. })
    ));
    Ok(())
}

fn a_green_context_gets_plans_for_its_sms(whole: Arc<CudaStream>) -> Outcome {
    let ctx = raw::green_context(whole.context(), 32);
    assert_eq!(sm_count(&ctx)?, 32);
    let map = cluster::occupancy_map(&ctx)?;
    assert!(
        map[&1] == 32 && map.iter().all(|(size, clusters)| size * clusters <= 32),
        "{map:?}"
    );

    // Taking turns with the whole device shows that neither context is given the other's plan.
    for stream in [
        ctx.default_stream(),
        whole.clone(),
        ctx.new_stream()?,
        whole,
    ] {
        let sms = sm_count(stream.context())?;
        let (mut met, mut x) = (stream.alloc_zeros(1)?, stream.alloc_zeros(1 << 22)?);
        let plan = meet(&stream, &mut stream.alloc_zeros(1)?, &mut met)?;
        assert_eq!(stream.clone_dtoh(&met)?, [plan.blocks_per_sm * sms]);
        let plan = visit_loop(LaunchOptions::on(&stream), &mut x)?;
        assert_eq!(plan.resident_blocks, plan.blocks_per_sm * sms);
        assert!(all_meet(&stream, 4, 1024, whole_smem(&stream))?.grid.x <= sms);
    }
    Ok(())
}
