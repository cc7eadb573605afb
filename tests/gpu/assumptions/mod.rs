//! What occ does on the strength of a kernel's body leaves right programs right.

mod bindings;

use std::{fmt::Debug, sync::Arc};

use bindings::*;
use occ_runtime::{
    Error, LaunchOptions,
    cudarc::driver::{CudaSlice, CudaStream, DeviceRepr},
};

use crate::Outcome;

crate::tests! {
    7: slots_for_the_resident_threads_are_enough, a_plain_loop_is_right_with_its_wide_grid, tensor_cores_get_whole_warps,
        a_view_that_is_not_used_may_be_misaligned, constants_switch_code_off, bits_pass_between_floats_and_integers,
        a_loop_gets_the_block_that_it_steps_by, a_loop_that_leaves_items_to_other_blocks_is_covered;
}

const ITEMS: usize = (1 << 24) + 1;

#[track_caller]
fn assert_all<T: DeviceRepr + Copy + Debug + PartialEq>(
    stream: &Arc<CudaStream>,
    buffer: &CudaSlice<T>,
    value: T,
) {
    let items = stream.clone_dtoh(buffer).unwrap();
    assert_eq!(items.into_iter().enumerate().find(|it| it.1 != value), None);
}

fn slots_for_the_resident_threads_are_enough(stream: Arc<CudaStream>) -> Outcome {
    for entry in WITH_SLOTS {
        // There is room for any grid, so that a wrong one shows without doing harm.
        let (mut state, mut y) = (stream.alloc_zeros(3 * ITEMS)?, stream.alloc_zeros(ITEMS)?);
        // SAFETY: no kernel has more than two slots for each item.
        let plan = unsafe { looping(&stream, entry, &mut state, &mut y) }?;
        let threads = plan.resident_blocks as usize * plan.block.x as usize;
        let (state, y) = (stream.clone_dtoh(&state)?, stream.clone_dtoh(&y)?);
        let last = state.iter().rposition(|&slot| slot != 0);
        assert!(
            last.is_some_and(|last| last <= 2 * threads),
            "{entry}: {last:?}, {plan}"
        );
        assert!(y.iter().all(|item| (1.0..=2.0).contains(item)), "{entry}");
    }
    for entry in NEEDING_ONE_WAVE {
        let (mut state, mut y) = (stream.alloc_zeros(1)?, stream.alloc_zeros(ITEMS)?);
        // SAFETY: nothing is launched.
        let plan = unsafe {
            looping(
                LaunchOptions::on(&stream).dry_run(),
                entry,
                &mut state,
                &mut y,
            )
        }?;
        assert!(plan.grid.x <= plan.resident_blocks, "{entry}: {plan}");
    }
    Ok(())
}

fn a_plain_loop_is_right_with_its_wide_grid(stream: Arc<CudaStream>) -> Outcome {
    for entry in WITH_ANY_GRID {
        let (mut state, mut y) = (stream.alloc_zeros(1)?, stream.alloc_zeros(ITEMS)?);
        // SAFETY: these kernels stay within `n`, and within one slot.
        unsafe { looping(&stream, entry, &mut state, &mut y) }?;
        assert_all(&stream, &y, 1.0);
    }
    Ok(())
}

fn tensor_cores_get_whole_warps(stream: Arc<CudaStream>) -> Outcome {
    const HALF_ONE: u16 = 0x3c00;
    let ones = stream.clone_htod(&vec![HALF_ONE; 25_600])?;
    let mut c = stream.alloc_zeros(25_600)?;
    // SAFETY: each buffer has 100 tiles.
    unsafe { tiles(&stream, &ones, &ones, &mut c, 100) }?;
    assert_all(&stream, &c, 16.0);

    let mut lanes = stream.alloc_zeros(100)?;
    assert_eq!(count_lanes(&stream, &mut lanes)?.block.x % 32, 0);
    assert!(!stream.clone_dtoh(&lanes)?.contains(&0));

    let (x, mut sums) = (
        stream.clone_htod(&[1.0f32; 12_000])?,
        stream.alloc_zeros(12)?,
    );
    layer_sums(&stream, &mut sums, &x)?;
    assert_all(&stream, &sums, 1000.0);
    Ok(())
}

fn a_view_that_is_not_used_may_be_misaligned(stream: Arc<CudaStream>) -> Outcome {
    let (mut y, bias) = (stream.alloc_zeros(8)?, stream.clone_htod(&[1.0f32; 40])?);
    let marks = stream.alloc_zeros(1)?;
    without_bias(&stream, &mut y, &bias.slice(1..))?;
    negate4(&stream, &bias.slice(1..4), &mut y)?;
    // SAFETY: `bias` has four items for each of `y`, and no item is marked.
    unsafe {
        maybe_bias(&stream, &mut y, &bias.slice(1..), 0)?;
        let refused = maybe_bias(&stream, &mut y, &bias.slice(1..), 1);
        assert!(matches!(refused, Err(Error::Misaligned { align: 16, .. })));
        maybe_bias(&stream, &mut y, &bias.slice(4..), 1)?;
        marked_quads(&stream, &mut y.slice_mut(1..), &marks)?;
    }
    assert_all(&stream, &y, 7.0);
    Ok(())
}

fn constants_switch_code_off(stream: Arc<CudaStream>) -> Outcome {
    let (x, mut y) = (
        stream.clone_htod(&[3.0f32; 1000])?,
        stream.alloc_zeros(1000)?,
    );
    // SAFETY: the buffers have one length.
    unsafe {
        out_of_place(&stream, &x, &mut y)?;
        by_constant(&stream, &x, &mut y)?;
    }
    unstaged(&stream, &mut y)?;
    one_row(&stream, &mut y)?;
    constant_rows(&stream, &mut y)?;
    assert_all(&stream, &y, 9.0);
    first_of_two(&stream, &mut y, &x)?;
    assert_all(&stream, &y, 1.0);
    assert_all(&stream, &x, 3.0);
    Ok(())
}

fn bits_pass_between_floats_and_integers(stream: Arc<CudaStream>) -> Outcome {
    let (x, at) = (
        stream.clone_htod(&[3.0f32; 100])?,
        stream.clone_htod(&[f32::from_bits(7); 100])?,
    );
    let (mut bits, mut y) = (stream.alloc_zeros(100)?, stream.alloc_zeros(100)?);
    // SAFETY: the buffers have one length, and the index is within it.
    unsafe {
        float_bits(&stream, &x, &mut bits)?;
        bits_float(&stream, &bits, &mut y)?;
        assert_all(&stream, &y, 12.0);
        index_in_float(&stream, &at, &x, &mut y)?;
    }
    assert_all(&stream, &y, 3.0);
    Ok(())
}

fn a_loop_gets_the_block_that_it_steps_by(stream: Arc<CudaStream>) -> Outcome {
    for cols in [20, 100, 1000, 5000] {
        let mut x = stream.alloc_zeros(7 * cols as usize)?;
        assert_eq!(by_steps(&stream, &mut x, cols)?.block.x, 256);
        by_lanes(&stream, &mut x, cols)?;
        assert_all(&stream, &x, 2.0);
    }
    Ok(())
}

fn a_loop_that_leaves_items_to_other_blocks_is_covered(stream: Arc<CudaStream>) -> Outcome {
    let mut y = stream.alloc_zeros(4096 * 4096)?;
    tile_steps(&stream, &mut y)?;
    own_share(&stream, &mut y)?;
    given_share(&stream, &mut y)?;
    // SAFETY: the buffer has these sides.
    unsafe { loops_along_x(&stream, &mut y, 4096, 4096) }?;
    assert_all(&stream, &y, 4.0);
    Ok(())
}
