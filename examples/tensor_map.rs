//! A transpose that moves its tiles with the tensor memory accelerator of sm_90. The maps borrow their buffers, so the
//! call is checked and ordered like any other.

mod common;

use std::process::ExitCode;

use occ_runtime::{TensorMap, TensorMapMut, kernel};

/// The box that the kernel's shared memory has room for.
const TILE: [u32; 2] = [32, 32];
/// Neither is a multiple of the tile's side, so the boxes at two edges reach past the matrix.
const ROWS: usize = 1000;
const COLS: usize = 300;

#[kernel(image = "kernels/tiles.ptx")]
unsafe extern "CUDA" {
    #[kernel(grid = (from.dims::<2>()[1].div_ceil(32), from.dims::<2>()[0].div_ceil(32)), block = 256)]
    #[kernel(requires = from.tile() == TILE && to.tile() == TILE)]
    safe fn transpose_tiles(to: TensorMapMut<f32>, from: TensorMap<f32>, a: f32);
}

fn main() -> ExitCode {
    common::run(|ctx| {
        if !common::is_hopper_or_later(ctx)? {
            return Ok(());
        }
        let stream = ctx.default_stream();
        let values = common::random_floats(ROWS * COLS, 1);
        let matrix = stream.clone_htod(&values)?;
        let mut turned = stream.alloc_zeros(COLS * ROWS)?;

        let from = TensorMap::tiled(&matrix, [ROWS, COLS], TILE)?;
        let to = TensorMapMut::tiled(&mut turned, [COLS, ROWS], TILE)?;
        let plan = transpose_tiles(&stream, to, from, 1.0)?;
        println!("transpose_tiles: {plan}");

        let expected = (0..COLS * ROWS).map(|at| values[at % ROWS * COLS + at / ROWS] + 1.0);
        common::check_equal(&stream.clone_dtoh(&turned)?, &Vec::from_iter(expected))?;

        // Where the driver would give a bare code, the error names the rule.
        let Err(error) = TensorMap::tiled(&matrix, [ROWS, COLS - 1], TILE) else {
            return Err("rows of an odd length were accepted".into());
        };
        println!("with {} columns: {error}", COLS - 1);
        Ok(())
    })
}
