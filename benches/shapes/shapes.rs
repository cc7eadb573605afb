//! The shapes that a case is tried in. They come from the kernel's needs, and not from occ's planner.

use occ_runtime::{Dim3, Smem};

use crate::{
    bindings::{Grid, bytes},
    case::Case,
    common::Outcome,
    rig::Shape,
};

/// One block with its grids, each list leading away from the first shape: a resident wave if the kernel loops.
pub struct Grids {
    pub first: Shape,
    pub smaller: Vec<Shape>,
    pub larger: Vec<Shape>,
}

/// The shape with this block and a grid that covers the extent.
fn covering(case: &Case, block: Dim3) -> Shape {
    let [x, y, z] = case.extent();
    let grid = match case.kernel.binding.grid {
        Grid::BlockPerRow => Dim3::new(y, 1, 1),
        _ => Dim3::new(
            x.div_ceil(block.x),
            y.div_ceil(block.y),
            z.div_ceil(block.z),
        ),
    };
    Shape {
        grid,
        block,
        smem: bytes(case.kernel.smem, block.count() as u32),
    }
}

fn is_linear(case: &Case) -> bool {
    !matches!(
        case.kernel.binding.grid,
        Grid::Covering(2..) | Grid::Stride(2..)
    )
}

fn needs_power_of_two(case: &Case) -> bool {
    case.kernel.binding.keys.contains("pow2_block")
}

/// Covering grids with 1024 threads, 256 threads and the driver's block, each lowered to what the kernel can have.
pub fn hand_written(case: &Case, loaded: &occ_runtime::Kernel) -> Outcome<[Shape; 3]> {
    let smem = |threads| bytes(case.kernel.smem, threads);
    let drivers = loaded.best_block(Smem::Fn(&smem), None)?.threads;
    Ok([1024, 256, drivers].map(|threads| {
        let block = match threads.min(loaded.resources().max_threads) {
            threads if needs_power_of_two(case) => Dim3::new(1 << threads.ilog2(), 1, 1),
            threads if is_linear(case) => Dim3::new(threads, 1, 1),
            256 => Dim3::new(16, 16, 1),
            threads => Dim3::new(32, threads / 32, 1),
        };
        covering(case, block)
    }))
}

/// Every block of whole warps. In more dimensions, those whose sides are powers of two, and a few between them.
fn blocks(case: &Case) -> Vec<Dim3> {
    if is_linear(case) {
        let warps = (1..=32u32)
            .rev()
            .filter(|warps| warps.is_power_of_two() || !needs_power_of_two(case));
        return warps.map(|warps| Dim3::new(32 * warps, 1, 1)).collect();
    }
    let [x, y, z] = case.extent().map(u32::next_power_of_two);
    let sides = |most: u32| (0..=most.ilog2()).map(|exponent| 1 << exponent);
    let powers = sides(z.min(64))
        .flat_map(|z| sides(y).flat_map(move |y| sides(x).map(move |x| Dim3::new(x, y, z))));
    let between = [
        (32, 3),
        (32, 6),
        (32, 12),
        (32, 24),
        (8, 12),
        (8, 24),
        (96, 1),
        (192, 1),
    ]
    .into_iter()
    .flat_map(|(x, y)| [Dim3::new(x, y, 1), Dim3::new(y, x, 1)]);
    powers
        .chain(between)
        .filter(|block| (32..=1024).contains(&block.count()))
        .collect()
}

pub fn sweep(case: &Case, loaded: &occ_runtime::Kernel, sms: u32) -> Vec<Grids> {
    let grids = |block| {
        let whole = covering(case, block);
        // An error means that the kernel cannot have this block.
        let per_sm = loaded.active_blocks_per_sm(block, Smem::Fixed(whole.smem));
        let wave = sms * per_sm.ok().filter(|&blocks| blocks > 0)?;
        if !matches!(case.kernel.binding.grid, Grid::Stride(_)) {
            let fits = whole.grid.y.max(whole.grid.z) <= 65_535;
            return fits.then_some(Grids {
                first: whole,
                smaller: vec![],
                larger: vec![],
            });
        }

        let threads = block.count() as u32;
        let mut counts = match (
            is_linear(case),
            threads.is_power_of_two() || threads.is_multiple_of(384),
        ) {
            (true, true) => {
                let of_sms = [1, 2, 4, 8, 16, 32, 64, 128].map(|part| (4 * sms / part).max(1));
                [
                    &of_sms[..],
                    &[wave / 2],
                    &[2, 4, 8, 16, 32].map(|waves| waves * wave),
                ]
                .concat()
            }
            (true, false) => vec![sms, 4 * wave],
            (false, _) => vec![wave / 2, 4 * wave],
        };
        counts.push(u32::MAX);
        counts.sort_unstable();
        let capped = |blocks: u32| {
            let x = whole.grid.x.min(blocks);
            Shape {
                grid: Dim3::new(x, whole.grid.y.min(blocks / x), 1),
                ..whole
            }
        };
        let mut shapes: Vec<_> = counts.into_iter().map(capped).collect();
        shapes.dedup();
        let first = capped(wave);
        Some(Grids {
            first,
            smaller: shapes
                .iter()
                .rev()
                .copied()
                .filter(|shape| shape.grid.count() < first.grid.count())
                .collect(),
            larger: shapes
                .into_iter()
                .filter(|shape| shape.grid.count() > first.grid.count())
                .collect(),
        })
    };
    blocks(case).into_iter().filter_map(grids).collect()
}
