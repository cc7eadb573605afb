//! Plans, `Kernel`'s answers and the model, each beside the driver's own answers.

use std::{ffi::c_int, sync::Arc};

use occ_runtime::{
    LaunchOptions, Module, Resources, Smem, cudarc::driver::CudaStream, kernel, model::Profile,
    sm_count,
};

use crate::{Outcome, bindings::PROBES, raw};

#[kernel(image = PROBES, name = "use_dynamic", over = 1 << 28, grid_stride)]
unsafe extern "CUDA" {
    #[kernel(smem = bytes, max_block = limit, loader = load)]
    fn fixed(out: &mut [u32], bytes: u32, #[host] limit: c_int);

    #[kernel(smem_fn = |threads| per_thread::<BYTES>(threads as c_int))]
    fn scaled<const BYTES: usize>(out: &mut [u32], bytes: u32);
}

extern "C" fn per_thread<const BYTES: usize>(threads: c_int) -> usize {
    threads as usize * BYTES
}

crate::tests! {
    7: fixed_shared_memory_gets_the_drivers_plan, per_thread_shared_memory_gets_the_drivers_plan,
        available_shared_memory_is_the_most_that_keeps_the_blocks, the_model_equals_the_driver;
}

fn fixed_shared_memory_gets_the_drivers_plan(stream: Arc<CudaStream>) -> Outcome {
    let (kernel, mut out) = (load(stream.context())?, stream.alloc_zeros(1)?);
    for (bytes, limit) in [
        (0, 1024),
        (2048, 1024),
        (40_000, 128),
        (40_000, 1024),
        (65_536, 1024),
        (6273, 640),
    ] {
        // SAFETY: a dry run.
        let plan = unsafe { fixed(LaunchOptions::on(&stream).dry_run(), &mut out, bytes, limit) }?;
        let drivers = raw::best_block(&kernel, None, bytes as usize, limit);
        assert_eq!(
            (plan.grid.x, plan.block.x),
            drivers,
            "{bytes} B up to {limit}"
        );
        let best = kernel.best_block(Smem::Fixed(bytes as usize), Some(limit as u32))?;
        assert_eq!((best.resident_blocks, best.threads), drivers);
    }
    Ok(())
}

fn per_thread_shared_memory_gets_the_drivers_plan(stream: Arc<CudaStream>) -> Outcome {
    fn check<const BYTES: usize>(stream: &Arc<CudaStream>) -> Outcome {
        // SAFETY: the kernel writes one item, and one byte of shared memory.
        let plan = unsafe { scaled::<BYTES>(stream, &mut stream.alloc_zeros(1)?, 1) }?;
        let kernel = load(stream.context())?;
        let drivers = raw::best_block(&kernel, Some(per_thread::<BYTES>), 0, 0);
        assert_eq!((plan.grid.x, plan.block.x), drivers, "{BYTES} B per thread");
        assert_eq!(plan.smem, BYTES * plan.block.x as usize);
        let best = kernel.best_block(Smem::Fn(&|threads| threads as usize * BYTES), None)?;
        assert_eq!((best.resident_blocks, best.threads), drivers);
        Ok(stream.synchronize()?)
    }
    [
        check::<4>,
        check::<100>,
        check::<128>,
        check::<300>,
        check::<1024>,
    ]
    .into_iter()
    .try_for_each(|check| check(&stream))
}

fn available_shared_memory_is_the_most_that_keeps_the_blocks(stream: Arc<CudaStream>) -> Outcome {
    let module = Module::load(stream.context(), PROBES)?;
    for (name, blocks, threads) in [
        ("use_dynamic", 1, 1024),
        ("use_dynamic", 2, 256),
        ("use_dynamic", 7, 128),
        ("use_both", 3, 64),
    ] {
        let kernel = module.kernel(name)?;
        let bytes = kernel.available_dynamic_smem(blocks, threads)?;
        assert!(
            raw::active_blocks(&kernel, threads, bytes) >= blocks,
            "{name}: {bytes} B for {blocks}"
        );
        assert!(
            raw::active_blocks(&kernel, threads, bytes + 1) < blocks,
            "{name}: {bytes} B for {blocks}"
        );
    }
    Ok(())
}

fn the_model_equals_the_driver(stream: Arc<CudaStream>) -> Outcome {
    let ctx = stream.context();
    let (limits, sms) = (Profile::of(ctx)?.arch.limits()?, sm_count(ctx)?);
    let mut rng = fastrand::Rng::with_seed(1);
    let mut compared = 0;
    for ptx in [PROBES, include_str!("../../examples/kernels/shapes.ptx")] {
        let module = Module::load(ctx, ptx)?;
        for name in module.entries() {
            let kernel = module.kernel(&name)?;
            let resources: Resources = kernel.resources();
            // This raises the kernel's limit, as the model assumes.
            let most = kernel.available_dynamic_smem(1, 32)?;
            for _ in 0..200 {
                let (threads, smem) = (rng.u32(1..=1024), rng.usize(..most + 1000) >> rng.u32(..8));
                let modelled = limits.occupancy(&resources, threads, smem).blocks_per_sm;
                assert_eq!(
                    modelled,
                    raw::active_blocks(&kernel, threads, smem),
                    "{name}, {threads} threads, {smem} B"
                );
                let best = limits.best_block(&resources, Some(threads), |_| smem);
                let best = best.map_or((0, 0), |(block, per_sm)| (per_sm * sms, block));
                assert_eq!(
                    best,
                    raw::best_block(&kernel, None, smem, threads as c_int),
                    "{name}, up to {threads}, {smem} B"
                );
                compared += 1;
            }
        }
    }
    assert!(compared >= 8000, "{compared}");
    Ok(())
}
