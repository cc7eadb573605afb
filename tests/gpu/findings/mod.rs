//! What occ does about a binding that contradicts its kernel, and loading a large image in parts.

mod bindings;

use std::{fmt::Write, sync::Arc};

use bindings::*;
use occ_runtime::{Error, Origin, cudarc::driver::CudaStream, kernel};

use crate::{Outcome, process::has_word};

crate::tests! {
    7: a_kernel_that_does_not_loop_is_covered, a_buffer_that_is_written_after_all_is_restored,
        a_built_in_block_is_used, every_layer_is_updated, a_misaligned_view_is_refused,
        missing_shared_memory_is_refused_under_strict, entries_of_a_large_image_share_their_variable;
}

fn a_kernel_that_does_not_loop_is_covered(stream: Arc<CudaStream>) -> Outcome {
    let mut x = stream.alloc_zeros(1 << 20)?;
    // SAFETY: the kernel stays within `n`.
    unsafe { not_looping(&stream, &mut x) }?;
    assert!(stream.clone_dtoh(&x)?.iter().all(|&item| item == 1.0));
    Ok(())
}

fn a_buffer_that_is_written_after_all_is_restored(stream: Arc<CudaStream>) -> Outcome {
    let x = stream.alloc_zeros(100_000)?;
    // SAFETY: the kernel stays within `n`, and nothing else uses `x`.
    let launched = unsafe { not_mutable(&stream, &x) };
    // This binding is wrong on purpose, so a checked run must say so.
    if ["check", "race", "init", "nan", "all"]
        .into_iter()
        .any(has_word)
    {
        assert!(matches!(launched, Err(Error::Stray(_))));
        return Ok(());
    }
    assert_eq!(launched?.origin, Origin::Measured);
    assert!(stream.clone_dtoh(&x)?.iter().all(|&item| item == 1.0));
    Ok(())
}

fn a_built_in_block_is_used(stream: Arc<CudaStream>) -> Outcome {
    let before: Vec<f32> = (0..256 * 240).map(|item| item as f32).collect();
    let mut x = stream.clone_htod(&before)?;
    // SAFETY: the kernel stays within `n`.
    assert_eq!(unsafe { by_256(&stream, &mut x) }?.block.x, 256);
    let mirrored: Vec<f32> = before
        .chunks(256)
        .flat_map(|block| block.iter().rev().copied())
        .collect();
    assert_eq!(stream.clone_dtoh(&x)?, mirrored);
    Ok(())
}

fn every_layer_is_updated(stream: Arc<CudaStream>) -> Outcome {
    let mut x = stream.alloc_zeros(12 * 1000)?;
    layers(&stream, &mut x)?;
    assert_eq!(stream.clone_dtoh(&x)?, [1.0; 12 * 1000]);
    Ok(())
}

fn a_misaligned_view_is_refused(stream: Arc<CudaStream>) -> Outcome {
    let mut x = stream.alloc_zeros(8)?;
    assert!(matches!(
        wide(&stream, &mut x.slice_mut(1..)),
        Err(Error::Misaligned { align: 16, .. })
    ));
    assert!(matches!(
        by_lines(&stream, &mut x.slice_mut(4..)),
        Err(Error::Misaligned { align: 64, .. })
    ));
    wide(&stream, &mut x.slice_mut(4..))?;
    assert_eq!(
        stream.clone_dtoh(&x)?,
        [0.0, 0.0, 0.0, 0.0, 1.0, 2.0, 3.0, 4.0]
    );
    Ok(())
}

fn missing_shared_memory_is_refused_under_strict(stream: Arc<CudaStream>) -> Outcome {
    // SAFETY: nothing is launched.
    let result = unsafe { without_smem(&stream, &mut stream.alloc_zeros(100)?) };
    assert!(matches!(
        result,
        Err(Error::Finding {
            finding: "smem",
            ..
        })
    ));
    Ok(stream.synchronize()?)
}

fn entries_of_a_large_image_share_their_variable(stream: Arc<CudaStream>) -> Outcome {
    #[kernel(image = ptx, over = 1, block = 1)]
    unsafe extern "CUDA" {
        safe fn put(#[host] ptx: &'static str, value: u32);
        safe fn get(#[host] ptx: &'static str, out: &mut [u32]);
    }
    let mut ptx = ".version 7.0\n.target sm_70\n.address_size 64\n.global .u32 kept;
        .visible .entry put(.param .u32 v) { .reg .b32 %r; ld.param.u32 %r, [v]; st.global.u32 [kept], %r; ret; }
        .visible .entry get(.param .u64 p) { .reg .b32 %r; .reg .b64 %p;
            ld.param.u64 %p, [p]; ld.global.u32 %r, [kept]; st.u32 [%p], %r; ret; }\n".to_owned();
    // The driver would refuse these, so they must never reach it.
    for number in 0..8000 {
        writeln!(ptx, ".visible .entry unused_{number}() {{ bra nowhere; }}")?;
    }
    let (ptx, mut out) = (ptx.leak(), stream.alloc_zeros(1)?);
    put(&stream, ptx, 7)?;
    get(&stream, ptx, &mut out)?;
    assert_eq!(stream.clone_dtoh(&out)?, [7]);
    Ok(())
}
