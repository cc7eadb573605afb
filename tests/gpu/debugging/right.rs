//! Right kernels get no report.

use std::sync::Arc;

use occ_runtime::{
    Kernel, LaunchOptions, Module, StrayKind,
    cudarc::driver::{CudaStream, DevicePtr},
    kernel,
};

use super::rig::{N, STRAYS, checked, run, seeded, stray};
use crate::Outcome;

pub fn right_kernels_give_the_same_results(stream: Arc<CudaStream>) -> Outcome {
    let module = Module::load(stream.context(), STRAYS)?;
    for entry in ["sines", "on_stack", "on_heap", "prints", "shuffles"] {
        let plain = run(&stream, (&stream).into(), &module, entry, 200)?;
        let right = run(&stream, checked(&stream), &module, entry, 200)?;
        assert_eq!(right.result?, plain.result?, "{entry}");
        assert_eq!(right.out, plain.out, "{entry}");
        // Each is really checked.
        let (short, ids) = (stream.alloc_zeros(N - 1)?, stream.alloc_zeros(1)?);
        let mut out = stream.alloc_zeros(N)?;
        // SAFETY: the launch is checked.
        let result = unsafe {
            seeded(
                checked(&stream),
                &module,
                entry,
                256,
                &short,
                &ids,
                &mut out,
                200,
            )
        };
        assert!(
            entry.starts_with("on_") || stray(result).element == 999,
            "{entry}"
        );
    }
    Ok(())
}

pub fn the_copy_shares_the_variables_of_its_module(stream: Arc<CudaStream>) -> Outcome {
    #[kernel(over = 1, block = 1)]
    unsafe fn count_calls(out: &mut [f32]);

    let module = Module::load(stream.context(), STRAYS)?;
    let mut out = stream.alloc_zeros(1)?;
    let (plain, check) = (LaunchOptions::on(&stream), checked(&stream));
    for (calls, options) in [plain, check, check, plain].into_iter().enumerate() {
        // SAFETY: it writes one item.
        unsafe { count_calls(options, &module, &mut out) }?;
        assert_eq!(stream.clone_dtoh(&out)?, [calls as f32 + 4.0]);
    }
    // SAFETY: the launch is checked.
    let result = unsafe { count_calls(check, &module, &mut out.slice_mut(..0)) };
    assert_eq!(stray(result).len, 0);
    Ok(())
}

pub fn unknown_memory_is_left_alone(stream: Arc<CudaStream>) -> Outcome {
    #[kernel(over = 32, block = 32, allow(axes))]
    unsafe fn through_table(rows: &[u64], n: i32);
    #[kernel(over = 32, block = 32, allow(axes))]
    unsafe fn through_integer(out: u64, n: i32);

    let module = Module::load(stream.context(), STRAYS)?;
    let out = stream.alloc_zeros::<f32>(3)?;
    let address = out.device_ptr(&stream).0;
    let (rows, null) = (stream.clone_htod(&[address])?, stream.alloc_zeros(1)?);
    // SAFETY: the address has room for three items, and the null pointer is checked.
    unsafe {
        through_table(checked(&stream), &module, &rows, 3)?;
        through_integer(checked(&stream), &module, address, 1)?;
        assert_eq!(
            stray(through_table(checked(&stream), &module, &null, 3)).kind,
            StrayKind::Null
        );
    }
    assert_eq!(stream.clone_dtoh(&out)?, [6.0, 5.0, 5.0]);
    Ok(())
}

pub fn an_atomic_on_a_byte_may_touch_its_word(stream: Arc<CudaStream>) -> Outcome {
    #[kernel(over = 32, block = 32, allow(axes, types))]
    unsafe fn set_bytes(bytes: &mut [u8], n: i32);

    let module = Module::load(stream.context(), STRAYS)?;
    let mut bytes = stream.alloc_zeros(12)?;
    // SAFETY: the launches are checked.
    unsafe {
        set_bytes(checked(&stream), &module, &mut bytes.slice_mut(1..6), 5)?;
        assert_eq!(
            stream.clone_dtoh(&bytes)?,
            [0, 7, 7, 7, 7, 7, 0, 0, 0, 0, 0, 0]
        );
        stray(set_bytes(
            checked(&stream),
            &module,
            &mut bytes.slice_mut(1..6),
            8,
        ));
    }
    Ok(())
}

pub fn the_largest_block_of_the_original_runs(stream: Arc<CudaStream>) -> Outcome {
    let module = Module::load(stream.context(), STRAYS)?;
    let kernel: Kernel = module.kernel("crowded")?;
    let block = kernel.resources().max_threads;
    let (x, ids) = (stream.clone_htod(&[1.0; N])?, stream.alloc_zeros(N)?);
    let (mut plain, mut out) = (stream.alloc_zeros(N)?, stream.alloc_zeros(N)?);
    // SAFETY: every index is 0, and the last launch is checked.
    unsafe {
        seeded(&stream, &module, "crowded", block, &x, &ids, &mut plain, 3)?;
        seeded(
            checked(&stream),
            &module,
            "crowded",
            block,
            &x,
            &ids,
            &mut out,
            3,
        )?;
        assert_eq!(stream.clone_dtoh(&out)?, stream.clone_dtoh(&plain)?);
        let short = ids.slice(1..);
        assert_eq!(
            stray(seeded(
                checked(&stream),
                &module,
                "crowded",
                block,
                &x,
                &short,
                &mut out,
                3
            ))
            .element,
            999
        );
    }
    Ok(())
}
