//! Every item is visited once, and what cannot launch is refused with the context intact.

use std::{sync::Arc, thread};

use occ_runtime::{Error, LaunchOptions, cudarc::driver::CudaStream, kernel, sm_count};

use crate::{
    Outcome,
    bindings::{meet, visit_loop},
};

#[kernel(image = "tests/gpu/kernels/probes.ptx")]
unsafe extern "CUDA" {
    #[kernel(over = x.len(), index = u64)]
    safe fn visit(x: &mut [u8], #[value(x.len())] n: usize);

    #[kernel(over = x.len(), items_per_thread = 4)]
    safe fn visit_fours(x: &mut [u32], #[value(x.len())] n: usize);

    #[kernel(over = (width, height, depth))]
    fn visit_box(x: &mut [u32], width: i32, height: i32, depth: i32, #[value(false)] loops: bool);

    #[kernel(name = "visit_box", over = (width, height, depth), grid_stride)]
    fn visit_box_loop(
        x: &mut [u32],
        width: i32,
        height: i32,
        depth: i32,
        #[value(true)] loops: bool,
    );

    #[kernel(over = 1, smem = bytes, requires = bytes > 0 && out.len() == 1, loader = load_dynamic)]
    safe fn use_dynamic(out: &mut [u32], bytes: u32);

    #[kernel(over = 1, smem = bytes, requires = bytes > 0 && out.len() == 1)]
    safe fn use_both(out: &mut [u32], bytes: u32);

    #[kernel(over = 1 << 20, requires = x.len() == 320)]
    safe fn hungry(x: &mut [f32]);

    #[kernel(over = 1 << 20, requires = threads.len() == 1)]
    safe fn bounded(threads: &mut [u32]);

    #[kernel(name = "meet", cooperative, block = 256, over = blocks, items_per_block = 1)]
    fn meet_cooperatively(arrived: &mut [u32], met: &mut [u32], #[host] blocks: u32);
}

crate::tests! {
    7: lines_are_covered_once, boxes_are_covered_once, more_than_32_bits_of_items_are_covered,
        all_the_shared_memory_can_be_used, a_small_launch_does_not_break_a_large_one, registers_limit_the_block,
        launch_bounds_limit_the_block, a_persistent_grid_is_resident, a_cooperative_grid_must_be_resident,
        a_warp_per_row_covers_every_row, a_batch_invariant_row_has_the_same_bits_in_any_batch,
        a_steered_block_with_a_given_width_covers_the_extent;
}

fn lines_are_covered_once(stream: Arc<CudaStream>) -> Outcome {
    for len in [0, 1, 31, 33, 4096, 65_537, 150_000, 3_000_001] {
        let (mut bytes, mut words) = (
            stream.alloc_zeros::<u8>(len + 1)?,
            stream.alloc_zeros::<u32>(len + 1)?,
        );
        visit(&stream, &mut bytes.slice_mut(..len))?;
        visit_loop(&stream, &mut words.slice_mut(..len))?;
        visit_loop(
            LaunchOptions::on(&stream).block(96).max_sms(3),
            &mut words.slice_mut(..len),
        )?;
        visit_fours(&stream, &mut words.slice_mut(..len))?;
        assert!(
            stream.clone_dtoh(&bytes)? == [vec![1; len], vec![0]].concat(),
            "{len} bytes"
        );
        assert!(
            stream.clone_dtoh(&words)? == [vec![3; len], vec![0]].concat(),
            "{len} words"
        );
    }
    Ok(())
}

fn boxes_are_covered_once(stream: Arc<CudaStream>) -> Outcome {
    for (width, height, depth) in [
        (1, 1, 1),
        (1921, 1081, 1),
        (3, 700_001, 1),
        (33, 17, 129),
        (1, 1, 300_000),
        (5, 0, 2),
    ] {
        let mut x = stream.alloc_zeros::<u32>((width * height * depth) as usize)?;
        // SAFETY: `x` has an item for each place in the box.
        unsafe {
            visit_box(&stream, &mut x, width, height, depth)?;
            visit_box_loop(&stream, &mut x, width, height, depth)?;
        }
        assert!(
            stream.clone_dtoh(&x)?.iter().all(|&visits| visits == 2),
            "{width}x{height}x{depth}"
        );
    }
    Ok(())
}

fn more_than_32_bits_of_items_are_covered(stream: Arc<CudaStream>) -> Outcome {
    let len = (1 << 32) + 1;
    let mut x = stream.alloc_zeros::<u8>(len)?;
    visit(&stream, &mut x)?;
    for start in [0, (1 << 31) - 2048, len - 4096] {
        assert_eq!(stream.clone_dtoh(&x.slice(start..start + 4096))?, [1; 4096]);
    }
    Ok(())
}

fn all_the_shared_memory_can_be_used(stream: Arc<CudaStream>) -> Outcome {
    let most = load_dynamic(stream.context())?.available_dynamic_smem(1, 32)? as u32;
    let mut out = stream.alloc_zeros(2)?;
    use_dynamic(&stream, &mut out.slice_mut(..1), most)?;
    use_both(&stream, &mut out.slice_mut(1..), 48 << 10)?;
    let refused = use_dynamic(&stream, &mut out.slice_mut(..1), most + 1);
    assert!(
        matches!(refused, Err(Error::SharedMemory { limit, .. }) if limit == most as usize),
        "{refused:?}"
    );
    assert_eq!(stream.clone_dtoh(&out)?, [42, 42]);
    Ok(())
}

fn a_small_launch_does_not_break_a_large_one(stream: Arc<CudaStream>) -> Outcome {
    let run = |bytes| {
        let mut out = stream.alloc_zeros(1).unwrap();
        (0..500).for_each(|_| {
            assert_eq!(
                use_dynamic(&stream, &mut out, bytes).unwrap().smem,
                bytes as usize
            )
        });
        assert_eq!(stream.clone_dtoh(&out).unwrap(), [42]);
    };
    thread::scope(|scope| {
        scope.spawn(|| run(64 << 10));
        scope.spawn(|| run(4));
    });
    Ok(())
}

fn registers_limit_the_block(stream: Arc<CudaStream>) -> Outcome {
    let mut x = stream.alloc_zeros(320)?;
    let refusal = hungry(LaunchOptions::on(&stream).block(512), &mut x)
        .unwrap_err()
        .to_string();
    assert!(refusal.contains("registers"), "{refusal}");
    assert!(hungry(&stream, &mut x)?.block.x < 512);
    Ok(stream.synchronize()?)
}

fn launch_bounds_limit_the_block(stream: Arc<CudaStream>) -> Outcome {
    let mut threads = stream.alloc_zeros(1)?;
    let refusal = bounded(LaunchOptions::on(&stream).block(256), &mut threads)
        .unwrap_err()
        .to_string();
    assert!(refusal.contains("200"), "{refusal}");
    let plan = bounded(&stream, &mut threads)?;
    assert!(plan.block.x <= 200);
    assert_eq!(stream.clone_dtoh(&threads)?, [plan.block.x]);
    Ok(())
}

fn a_persistent_grid_is_resident(stream: Arc<CudaStream>) -> Outcome {
    let mut met = stream.alloc_zeros(1)?;
    let plan = meet(&stream, &mut stream.alloc_zeros(1)?, &mut met)?;
    assert_eq!(
        plan.grid.x,
        plan.blocks_per_sm * sm_count(stream.context())?
    );
    assert_eq!(stream.clone_dtoh(&met)?, [plan.grid.x]);
    Ok(())
}

fn a_cooperative_grid_must_be_resident(stream: Arc<CudaStream>) -> Outcome {
    let (mut arrived, mut met) = (stream.alloc_zeros(1)?, stream.alloc_zeros(1)?);
    // SAFETY: each counter has its one item.
    let mut launch =
        |options, blocks| unsafe { meet_cooperatively(options, &mut arrived, &mut met, blocks) };
    let resident = launch(LaunchOptions::on(&stream).dry_run(), 1)?.resident_blocks;
    assert!(matches!(
        launch(LaunchOptions::on(&stream), resident + 1),
        Err(Error::NotResident { .. })
    ));
    launch(LaunchOptions::on(&stream), resident)?;
    assert_eq!(stream.clone_dtoh(&met)?, [resident]);
    Ok(())
}

#[kernel(image = "examples/kernels/shapes_common.ptx")]
unsafe extern "CUDA" {
    #[kernel(over = rows, items_per_warp = 1)]
    fn gemv_warp(
        a: &[f32],
        b: &[f32],
        #[value(0)] words: u64,
        out: &mut [f32],
        cols: i32,
        rows: i32,
        #[value(0)] k: i32,
    );

    #[kernel(over = rows, items_per_block = 1, max_block = cols, batch_invariant)]
    fn softmax(
        a: &[f32],
        #[value(0)] b: u64,
        #[value(0)] words: u64,
        out: &mut [f32],
        cols: i32,
        #[host] rows: i32,
        #[value(0)] m: i32,
        #[value(0)] k: i32,
    );

    #[kernel(over = (n, m), block = (24, _), requires = |plan| (m as u32).is_multiple_of(plan.block.y))]
    fn add_transposed(
        a: &[f32],
        b: &[f32],
        #[value(0)] words: u64,
        out: &mut [f32],
        n: i32,
        m: i32,
        #[value(0)] k: i32,
    );
}

fn a_warp_per_row_covers_every_row(stream: Arc<CudaStream>) -> Outcome {
    for rows in [1, 5, 1001, 40_000] {
        let ones = stream.clone_htod(&vec![1f32; rows * 70])?;
        let mut sums = stream.alloc_zeros::<f32>(rows)?;
        // SAFETY: the buffers hold the matrix, a row and a sum for each row.
        unsafe { gemv_warp(&stream, &ones, &ones, &mut sums, 70, rows as i32) }?;
        assert_eq!(stream.clone_dtoh(&sums)?, vec![70.0; rows]);
    }
    Ok(())
}

fn a_batch_invariant_row_has_the_same_bits_in_any_batch(stream: Arc<CudaStream>) -> Outcome {
    const COLS: usize = 3000;
    let mut rng = fastrand::Rng::with_seed(1);
    let input = stream.clone_htod(&Vec::from_iter((0..COLS * 2048).map(|_| rng.f32())))?;
    let first_row = |rows: usize| -> Result<_, Box<dyn std::error::Error>> {
        let mut out = stream.alloc_zeros::<f32>(COLS * rows)?;
        // SAFETY: both buffers hold that many rows.
        unsafe { softmax(&stream, &input, &mut out, COLS as i32, rows as i32) }?;
        Ok(stream.clone_dtoh(&out.slice(..COLS))?)
    };
    let alone = first_row(1).unwrap();
    assert!((alone.iter().sum::<f32>() - 1.0).abs() < 1e-3);
    assert_eq!(first_row(2048).unwrap(), alone);
    Ok(())
}

fn a_steered_block_with_a_given_width_covers_the_extent(stream: Arc<CudaStream>) -> Outcome {
    let (width, height) = (100, 4 * 77);
    let ones = stream.clone_htod(&vec![1f32; width * height])?;
    let mut out = stream.alloc_zeros::<f32>(width * height)?;
    // SAFETY: each buffer holds the whole matrix.
    let plan =
        unsafe { add_transposed(&stream, &ones, &ones, &mut out, width as i32, height as i32) }?;
    assert_eq!((plan.block.x, height as u32 % plan.block.y), (24, 0));
    assert_eq!(stream.clone_dtoh(&out)?, vec![2.0; width * height]);
    Ok(())
}
