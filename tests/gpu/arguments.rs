//! Arguments arrive as they were passed, in the entry that was meant.

use std::sync::Arc;

use occ_runtime::{
    Kernel, KernelType, Module, RawBuffer,
    cudarc::driver::{CudaStream, DevicePtr, DeviceRepr},
    kernel,
};

use crate::{
    Outcome,
    bindings::{PROBES, visit_loop},
    raw,
};

struct Empty;

#[repr(C)]
struct Mixed {
    tag: i8,
    weight: f64,
    count: i16,
}

#[repr(C, align(16))]
struct Float4([f32; 4]);

// SAFETY: each has the layout of its C++ twin.
unsafe impl DeviceRepr for Empty {}
// SAFETY: as above.
unsafe impl DeviceRepr for Mixed {}
// SAFETY: as above.
unsafe impl DeviceRepr for Float4 {}

#[kernel(image = "tests/gpu/kernels/probes.ptx", over = 1, block = 1)]
unsafe extern "CUDA" {
    #[kernel(over = 3, requires = out.len() == 8 && optional.is_none_or(|optional| !optional.is_empty()))]
    safe fn echo(
        out: &mut [f64],
        empty: Empty,
        mixed: Mixed,
        vector: Float4,
        flag: bool,
        optional: Option<&[f32]>,
        #[value(|plan| plan.grid.x)] blocks: u32,
    );

    #[rustfmt::skip]
    #[kernel(requires = out.len() == 29)]
    safe fn thirty(
        out: &mut [i32],
        a0: i32,
        a1: i32,
        a2: i32,
        a3: i32,
        a4: i32,
        b0: i32,
        b1: i32,
        b2: i32,
        b3: i32,
        b4: i32,
        c0: i32,
        c1: i32,
        c2: i32,
        c3: i32,
        c4: i32,
        d0: i32,
        d1: i32,
        d2: i32,
        d3: i32,
        d4: i32,
        e0: i32,
        e1: i32,
        e2: i32,
        e3: i32,
        e4: i32,
        f0: i32,
        f1: i32,
        f2: i32,
        f3: i32,
    );

    #[kernel(name = "times<{T}, {N}>", requires = x.len() == 1)]
    safe fn times<T: KernelType, const N: i32>(x: &mut [T]);

    #[kernel(requires = out.len() == 1)]
    safe fn count_call(out: &mut [u32]);

    #[kernel(name = "count_call", image = PROBES, requires = out.len() == 1)]
    safe fn count_call_again(out: &mut [u32]);
}

#[kernel(name = "visit_loop", grid_stride)]
unsafe fn visit_in(x: &mut [u32], n: usize);

crate::tests! {
    7: structs_options_and_plan_values_arrive, thirty_parameters_arrive, templates_are_found_by_their_arguments,
        raw_buffers_are_passed_as_they_are, modules_and_kernels_of_every_origin_launch,
        a_new_context_gets_a_new_module_that_its_bindings_share;
}

fn structs_options_and_plan_values_arrive(stream: Arc<CudaStream>) -> Outcome {
    let (mut out, optional) = (stream.alloc_zeros(8)?, stream.clone_htod(&[9.0f32])?);
    for (optional, seen) in [(None, -1.0), (Some(&optional as _), 9.0)] {
        let (mixed, vector) = (
            Mixed {
                tag: 1,
                weight: 2.5,
                count: -3,
            },
            Float4([4.0, 5.0, 6.0, 7.0]),
        );
        echo(&stream, &mut out, Empty, mixed, vector, true, optional)?;
        assert_eq!(
            stream.clone_dtoh(&out)?,
            [1.0, 2.5, -3.0, 4.0, 7.0, 1.0, seen, 1.0]
        );
    }
    Ok(())
}

fn thirty_parameters_arrive(stream: Arc<CudaStream>) -> Outcome {
    let mut out = stream.alloc_zeros(29)?;
    thirty(
        &stream, &mut out, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19,
        20, 21, 22, 23, 24, 25, 26, 27, 28,
    )?;
    assert!(stream.clone_dtoh(&out)?.into_iter().eq(0..29));
    Ok(())
}

fn templates_are_found_by_their_arguments(stream: Arc<CudaStream>) -> Outcome {
    let (mut float, mut double) = (stream.clone_htod(&[5.0f32])?, stream.clone_htod(&[5.0f64])?);
    times::<_, 2>(&stream, &mut float)?;
    times::<_, 3>(&stream, &mut double)?;
    let missing = times::<_, 3>(&stream, &mut float).unwrap_err().to_string();
    assert!(
        missing.contains("times<float, 2>") && missing.contains("sm_75"),
        "{missing}"
    );
    assert_eq!(
        (stream.clone_dtoh(&float)?, stream.clone_dtoh(&double)?),
        (vec![10.0], vec![15.0])
    );
    Ok(())
}

fn raw_buffers_are_passed_as_they_are(stream: Arc<CudaStream>) -> Outcome {
    let x = stream.alloc_zeros::<u32>(4)?;
    // SAFETY: these are the middle two items of `x`, which only this stream uses.
    visit_loop(&stream, &mut unsafe {
        RawBuffer::new(x.device_ptr(&stream).0 + 4, 2)
    })?;
    assert_eq!(stream.clone_dtoh(&x)?, [0, 1, 1, 0]);
    Ok(())
}

fn modules_and_kernels_of_every_origin_launch(stream: Arc<CudaStream>) -> Outcome {
    let ctx = stream.context();
    let (own, cudarcs) = (Module::load(ctx, PROBES)?, ctx.load_module(PROBES.into())?);
    let function = Kernel::from_cudarc(ctx, cudarcs.load_function("visit_loop")?)?;
    let mut x = stream.alloc_zeros(1000)?;
    // SAFETY: each is the entry `visit_loop`, and `x` has 1000 items.
    unsafe {
        visit_in(&stream, &own, 1000, &mut x, 1000)?;
        visit_in(&stream, &own.kernel("visit_loop")?, 1000, &mut x, 1000)?;
        visit_in(
            &stream,
            &Module::from_cudarc(ctx, cudarcs)?,
            1000,
            &mut x,
            1000,
        )?;
        visit_in(&stream, &function, 1000, &mut x, 1000)?;
    }
    assert_eq!(stream.clone_dtoh(&x)?, [4; 1000]);
    Ok(())
}

fn a_new_context_gets_a_new_module_that_its_bindings_share(stream: Arc<CudaStream>) -> Outcome {
    for _ in 0..3 {
        let stream = raw::own_context(stream.context()).default_stream();
        let mut calls = stream.alloc_zeros(1)?;
        count_call(&stream, &mut calls)?;
        count_call_again(&stream, &mut calls)?;
        assert_eq!(stream.clone_dtoh(&calls)?, [2]);
    }
    Ok(())
}
