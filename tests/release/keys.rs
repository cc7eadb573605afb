//! Each key and each form of parameter, with the launch that it gives on the simulated driver.

use std::sync::Arc;

use cudarc::driver::{CudaContext, CudaStream};
use occ_runtime::{Dim3, Error, KernelType, Module, Origin, Result, kernel};
use occ_sim::{Gpu, Profile};

const PTX: &str = ".version 8.0 .target sm_90 .address_size 64
    .visible .entry idle() { ret; }
    .visible .entry fill_f32_2_fast(.param .u64 out, .param .u64 a, .param .u64 b, .param .u64 c,
        .param .f32 value, .param .u32 n, .param .u32 threads) { ret; }";

#[kernel(image = PTX, name = "idle")]
unsafe extern "CUDA" {
    #[kernel(over = 1000, block = 100, smem = 64, loader = load_fixed)]
    safe fn fixed();

    #[kernel(over = 1000, block = 50, items_per_thread = 4, smem_fn = |threads| threads as usize * 2)]
    safe fn unrolled();

    #[kernel(
        items_per_block = 2,
        max_block = 100,
        pow2_block,
        cluster = 4,
        dependent_launch
    )]
    unsafe fn clustered();

    #[kernel(over = 1_u64 << 40, grid_stride, max_grid = 7, index = u64, crate = occ_runtime)]
    safe fn striding();

    #[kernel(persistent, cooperative, index = u32)]
    safe fn resident();

    #[kernel(over = 1 << 20, index = i32, tune)]
    safe fn tuned();
}

#[kernel(name = "fill_{T}_{N}_{mode}", over = out.len(), block = 32)]
#[kernel(requires = a.len() == out.len(), requires = |plan| plan.grid.x == 2)]
unsafe fn fill<T: KernelType, const N: usize>(
    out: &mut [T],
    a: &[T],
    b: Option<&[T]>,
    c: Option<&mut [T]>,
    value: T,
    #[value(out.len())] n: i32,
    #[value(|plan| plan.block.x)] threads: u32,
    #[host] mode: &str,
);

fn h200() -> (Gpu, Arc<CudaStream>) {
    let gpu = Gpu::new(Profile::h200());
    (
        gpu,
        CudaContext::new(gpu.ordinal()).unwrap().default_stream(),
    )
}

#[test]
fn keys_shape_the_launch() -> Result<()> {
    let (gpu, stream) = h200();
    let plan = fixed(&stream)?;
    assert_eq!((plan.grid.x, plan.block.x, plan.smem), (10, 100, 64));
    assert_eq!(load_fixed(stream.context())?.name(), "idle");

    let plan = unrolled(&stream)?;
    assert_eq!((plan.grid.x, plan.smem), (5, 100));

    // SAFETY: the kernel does nothing.
    let plan = unsafe { clustered(&stream, 16) }?;
    assert_eq!((plan.grid.x, plan.cluster), (8, Some(Dim3::new(4, 1, 1))));
    assert!([32, 64].contains(&plan.block.x));

    assert_eq!(striding(&stream)?.grid.x, 7);

    let plan = resident(&stream)?;
    assert_eq!(plan.grid.x, plan.resident_blocks);

    let flags = gpu.take_launches().into_iter();
    let flags: Vec<_> = flags
        .map(|launch| (launch.dependent, launch.cooperative))
        .collect();
    assert_eq!(flags[2..], [(true, false), (false, false), (false, true)]);

    assert_eq!(tuned(&stream)?.origin, Origin::Measured);
    Ok(())
}

#[test]
fn parameters_reach_the_kernel() -> Result<()> {
    let (gpu, stream) = h200();
    let module = Module::load(stream.context(), PTX)?;
    let (mut out, a) = (stream.alloc_zeros(40)?, stream.alloc_zeros(40)?);
    let mut call = |len| {
        let a = a.slice(..len);
        // SAFETY: the kernel does nothing.
        unsafe { fill::<f32, 2>(&stream, &module, &mut out, &a, Some(&a), None, 1.0, "fast") }
    };
    call(40)?;
    assert!(matches!(call(39), Err(Error::Requires { .. })));

    let [launch] = gpu.take_launches().try_into().unwrap();
    assert_eq!(launch.entry, "fill_f32_2_fast");
    let [a, b, rest @ ..] = [1, 2, 3, 4, 5, 6].map(|index| launch.integer(index));
    assert_eq!((a, rest), (b, [0, 1.0_f32.to_bits().into(), 40, 32]));
    Ok(())
}
