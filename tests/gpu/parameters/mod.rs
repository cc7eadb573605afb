//! Each kind of parameter, and module variables, against a result from the CPU.

pub mod bindings;

use std::sync::Arc;

use bindings::*;
use occ_runtime::{
    AnyBuffer, AnyBufferMut, Error, Graph, LaunchOptions, Module, Origin,
    cudarc::{
        driver::{CudaSlice, CudaStream},
        nvrtc::Ptx,
    },
    kernel,
};

use crate::Outcome;

crate::tests! {
    7: statics_reach_the_kernels_in_stream_order, statics_keep_their_order_in_a_graph, a_modules_variables_are_its_own,
        a_struct_reaches_the_kernel_and_is_restored, arrays_reach_the_kernel_and_are_restored,
        erased_buffers_pick_their_entry_and_are_restored, nested_buffers_are_ordered_in_a_graph,
        a_checked_launch_names_a_nested_buffer, spread_and_converted_values_arrive, pinned_memory_is_ordered_against_the_host;
}

const PTX: &str = include_str!("../kernels/parameters.ptx");
const LEN: u32 = 100_000;

fn each(value: impl Fn(u32) -> u32) -> Vec<u32> {
    (0..LEN).map(value).collect()
}

fn uploaded<const N: usize>(stream: &Arc<CudaStream>) -> [CudaSlice<u32>; N] {
    std::array::from_fn(|_| stream.clone_htod(&each(|i| i)).unwrap())
}

fn statics_reach_the_kernels_in_stream_order(stream: Arc<CudaStream>) -> Outcome {
    let stream = stream.context().new_stream()?;
    let [mut x] = uploaded(&stream);
    assert_eq!(BIAS.read(&stream)?, 7);
    // SAFETY: no kernel depends on the count.
    unsafe { launches.write(&stream, &0) }?;
    for weights in [[1, 2, 3, 4], [5; 4]] {
        WEIGHTS.write(&stream, &weights)?;
        weigh(&stream, &mut x)?;
    }
    assert_eq!(
        stream.clone_dtoh(&x)?,
        each(|i| (i * (i % 4 + 1) + 7) * 5 + 7)
    );
    // SAFETY: any bytes are a `u32`.
    assert_eq!(unsafe { launches.read(&stream) }?, 2);
    Ok(())
}

fn statics_keep_their_order_in_a_graph(stream: Arc<CudaStream>) -> Outcome {
    let (stream, mut graph) = (stream.context().new_stream()?, Graph::new());
    for round in 1..6 {
        let [mut x] = uploaded(&stream);
        graph.run(&stream, &mut x, |x| {
            for weight in [round, 2] {
                WEIGHTS.write(&stream, &[weight; 4])?;
                weigh(&stream, x)?;
                weigh(&stream, x)?;
            }
            Ok(())
        })?;
        let weighed = |i| {
            [round, round, 2, 2]
                .iter()
                .fold(i, |x, weight| x * weight + 7)
        };
        assert_eq!(stream.clone_dtoh(&x)?, each(weighed));
    }
    Ok(())
}

fn a_modules_variables_are_its_own(stream: Arc<CudaStream>) -> Outcome {
    #[kernel(name = "weigh", over = x.len(), grid_stride)]
    unsafe fn weigh_in(x: &mut [u32], #[value(x.len())] n: i32);

    let ctx = stream.context();
    let modules = [
        Module::load(ctx, PTX)?,
        Module::from_cudarc(ctx, ctx.load_module(Ptx::from_src(PTX))?)?,
    ];
    for (module, weight) in modules.iter().zip([2, 3]) {
        module
            .global::<[u32; 4]>("WEIGHTS")?
            .write(&stream, &[weight; 4])?;
        assert!(matches!(
            module.global::<u32>("WEIGHTS"),
            Err(Error::Signature { .. })
        ));
        assert!(matches!(
            module.global::<u32>("absent"),
            Err(Error::Entry { .. })
        ));
    }
    for (module, weight) in modules.iter().zip([2, 3]) {
        let [mut x] = uploaded(&stream);
        // SAFETY: the kernel stays within `n`.
        unsafe { weigh_in(&stream, module, &mut x) }?;
        assert_eq!(stream.clone_dtoh(&x)?, each(|i| i * weight + 7));
    }
    Ok(())
}

fn a_struct_reaches_the_kernel_and_is_restored(stream: Arc<CudaStream>) -> Outcome {
    let [mut out, a, b] = uploaded(&stream);
    blend(
        &stream,
        Blend {
            bias: Some(&a),
            ..Blend::new(&mut out, &a, &b)
        },
    )?;
    assert_eq!(stream.clone_dtoh(&out)?, each(|i| 12 * i));
    assert_eq!(
        blend_tuned(&stream, Blend::new(&mut out, &a, &b))?.origin,
        Origin::Measured
    );
    assert_eq!(stream.clone_dtoh(&out)?, each(|i| 22 * i));
    Ok(())
}

fn arrays_reach_the_kernel_and_are_restored(stream: Arc<CudaStream>) -> Outcome {
    let (mut outs, parts) = (uploaded::<2>(&stream), uploaded::<3>(&stream));
    spread_sum(&stream, outs.each_mut(), parts.each_ref())?;
    // SAFETY: all buffers have the same length.
    let plan = unsafe { spread_sum_tuned(&stream, outs.each_mut(), parts.each_ref()) }?;
    assert_eq!(plan.origin, Origin::Measured);
    assert_eq!(stream.clone_dtoh(&outs[0])?, each(|i| 7 * i));
    assert_eq!(stream.clone_dtoh(&outs[1])?, each(|i| 13 * i));
    Ok(())
}

fn erased_buffers_pick_their_entry_and_are_restored(stream: Arc<CudaStream>) -> Outcome {
    let [mut out, words] = uploaded(&stream);
    let mut bytes = stream.clone_htod(&vec![5u8; LEN as usize + 1])?;
    assert_eq!(
        bump_tuned(&stream, &mut bytes.any_view_mut().slice(2..), None)?.origin,
        Origin::Measured
    );
    add(&stream, &mut out, &bytes.any_view().slice(1..))?;
    add(&stream, &mut out, &words)?;
    assert_eq!(stream.clone_dtoh(&out)?, each(|i| 2 * i + 5 + i.min(1)));
    assert_eq!(load_add(stream.context(), &bytes)?.name(), "add_u8");
    check()?;
    Ok(())
}

fn nested_buffers_are_ordered_in_a_graph(stream: Arc<CudaStream>) -> Outcome {
    let (stream, mut graph) = (stream.context().new_stream()?, Graph::new());
    for _ in 0..5 {
        let [mut x, mut y, mut z, a] = uploaded(&stream);
        graph.run(
            &stream,
            (&mut x, &mut y, &mut z, &a, a.any_view()),
            |(x, y, z, a, erased)| {
                blend(&stream, Blend::new(x, a, a))?;
                spread_sum(&stream, [y, z], [&*x, a, a])?;
                add(&stream, x, &erased)?;
                add(&stream, x, z)
            },
        )?;
        assert_eq!(stream.clone_dtoh(&y)?, each(|i| 14 * i));
        assert_eq!(stream.clone_dtoh(&x)?, each(|i| 39 * i));
    }
    Ok(())
}

fn a_checked_launch_names_a_nested_buffer(stream: Arc<CudaStream>) -> Outcome {
    let (mut outs, [a]) = (uploaded::<2>(&stream), uploaded(&stream));
    let (checked, whole) = (LaunchOptions::on(&stream).checked(), a.as_view());
    spread_sum(checked, outs.each_mut(), [&whole; 3])?;
    // SAFETY: a checked launch drops the read past the short view.
    let result = unsafe {
        spread_sum_tuned(
            checked.untuned(),
            outs.each_mut(),
            [&whole, &a.slice(1..), &whole],
        )
    };
    let message = result.unwrap_err().to_string();
    assert!(message.contains("`parts[1]`"), "{message}");
    Ok(())
}

fn spread_and_converted_values_arrive(stream: Arc<CudaStream>) -> Outcome {
    let [mut out] = uploaded(&stream);
    ramp(&stream, &mut out, [10_000, 10], (3, 2.0))?;
    assert_eq!(
        stream.clone_dtoh(&out)?,
        each(|i| 3 + i / 10 * 100 + i % 10 * 2)
    );
    Ok(())
}

fn pinned_memory_is_ordered_against_the_host(stream: Arc<CudaStream>) -> Outcome {
    let ctx = stream.context();
    // Write-combined, which is cudarc's default, and cached.
    for (stream, flags) in [(stream.clone(), 4), (ctx.new_stream()?, 0)] {
        // SAFETY: it is filled before it is read.
        let mut pinned = unsafe { ctx.alloc_pinned_with_flags::<u32>(LEN as usize, flags) }?;
        pinned.as_mut_slice()?.copy_from_slice(&each(|i| i));
        let [mut x] = uploaded(&stream);
        for _ in 0..20 {
            add(&stream, &mut pinned, &x)?;
        }
        bump_tuned(&stream, &mut pinned, None)?;
        assert_eq!(pinned.as_slice()?, each(|i| 21 * i + 1));
        add(&stream, &mut x, &pinned)?;
        pinned.as_mut_slice()?.fill(0);
        assert_eq!(stream.clone_dtoh(&x)?, each(|i| 22 * i + 1));
    }
    Ok(())
}
