//! A small transformer with random weights, which `decode` and `tensor` run and the benchmark `graph` times.

#![allow(dead_code, reason = "each example uses a part")]

pub mod cpu;

use std::{ops::Range, sync::Arc};

use occ_runtime::{
    Held,
    cudarc::{
        cublas::{CudaBlas, Gemv, GemvConfig, sys},
        driver::{CudaSlice, CudaStream},
    },
    kernel,
};

use crate::common::{Outcome, random_floats};

// This path also holds from `benches`.
#[kernel(image = "../examples/kernels/transformer.ptx", strict)]
unsafe extern "CUDA" {
    #[kernel(over = sum.len(), grid_stride, requires = a.len() == sum.len() && b.len() == sum.len())]
    pub safe fn add(sum: &mut [f32], a: &[f32], b: &[f32], #[value(sum.len())] n: i32);

    #[kernel(over = sum.len(), grid_stride, requires = x.len() == sum.len())]
    safe fn accumulate(sum: &mut [f32], x: &[f32], #[value(sum.len())] n: i32);

    #[kernel(over = y.len(), grid_stride, requires = x.len() == y.len())]
    pub safe fn relu(y: &mut [f32], x: &[f32], #[value(y.len())] n: i32);

    #[kernel(over = y.len(), grid_stride, requires = x.len() == y.len() && gain.len() == y.len())]
    pub safe fn rms_norm(y: &mut [f32], x: &[f32], gain: &[f32], #[value(y.len())] n: i32);

    #[kernel(over = 32 * y.len(), requires = matrix.len() == y.len() * x.len() && matrix.len() < 1 << 31)]
    pub safe fn project(
        y: &mut [f32],
        matrix: &[f32],
        x: &[f32],
        floor: f32,
        #[value(y.len())] rows: i32,
        #[value(x.len())] columns: i32,
    );

    #[kernel(over = y.len(), requires = y.len() == WIDTH && query.len() == WIDTH)]
    #[kernel(requires = values.len() == keys.len() && keys.len() < 1 << 31)]
    pub safe fn attend(
        y: &mut [f32],
        query: &[f32],
        keys: &[f32],
        values: &[f32],
        #[value(WIDTH)] width: i32,
        #[value(keys.len() / WIDTH)] positions: i32,
    );
}

pub const LAYERS: usize = 22;
pub const WIDTH: usize = 128;
pub const HIDDEN: usize = 256;
pub const TOKENS: usize = 256;
pub const POSITIONS: usize = 32;
/// The kernels of one step, without the last product.
pub const CALLS: usize = 11 * LAYERS + 2;

/// Where each tensor lies in the one allocation of weights.
pub struct Layout {
    pub tokens: Range<usize>,
    pub positions: Range<usize>,
    pub layers: Vec<Layer>,
    pub gain: Range<usize>,
    pub unembed: Range<usize>,
}

pub struct Layer {
    pub gains: [Range<usize>; 2],
    /// For the query, the key, the value and the output.
    pub attention: [Range<usize>; 4],
    pub up: Range<usize>,
    pub down: Range<usize>,
}

/// Seeded weights, and where each tensor is among them.
pub fn weights() -> (Layout, Vec<f32>) {
    let mut all = Vec::new();
    let mut tensor = |len, mean: f32, spread: f32| {
        let start = all.len();
        let values = random_floats(len, start as u64);
        all.extend(values.iter().map(|value| mean + (value - 0.5) * spread));
        start..all.len()
    };
    let layout = Layout {
        tokens: tensor(TOKENS * WIDTH, 0.0, 2.0),
        positions: tensor(POSITIONS * WIDTH, 0.0, 2.0),
        layers: Vec::from_iter((0..LAYERS).map(|_| Layer {
            gains: [(); 2].map(|()| tensor(WIDTH, 1.0, 0.2)),
            attention: [(); 4].map(|()| tensor(WIDTH * WIDTH, 0.0, 0.15)),
            up: tensor(HIDDEN * WIDTH, 0.0, 0.15),
            down: tensor(WIDTH * HIDDEN, 0.0, 0.15),
        })),
        gain: tensor(WIDTH, 1.0, 0.2),
        unembed: tensor(TOKENS * WIDTH, 0.0, 0.3),
    };
    (layout, all)
}

fn row(at: usize) -> Range<usize> {
    at * WIDTH..(at + 1) * WIDTH
}

/// A cache and the activations, in one allocation. The last step's logits come first.
pub fn state(stream: &Arc<CudaStream>) -> Outcome<CudaSlice<f32>> {
    Ok(stream.alloc_zeros(TOKENS + 4 * WIDTH + HIDDEN + 2 * LAYERS * POSITIONS * WIDTH)?)
}

/// cuBLAS on `stream`, if it is installed.
pub fn cublas(stream: &Arc<CudaStream>) -> Outcome<Option<CudaBlas>> {
    // SAFETY: it runs only the library's initializers, as any use of it does.
    let is_installed = unsafe { sys::is_culib_present() };
    Ok(is_installed
        .then(|| CudaBlas::new(stream.clone()))
        .transpose()?)
}

/// Leaves the logits that follow `token` in `state`. With `blas`, the last product is a cuBLAS call.
pub fn step(
    (stream, blas): (&CudaStream, Option<&CudaBlas>),
    (layout, weights): (&Layout, &Held<f32>),
    state: &mut Held<f32>,
    (token, position): (usize, usize),
) -> Outcome {
    const ANY: f32 = f32::NEG_INFINITY;
    let tensor = |range: &Range<usize>| weights.slice(range.clone());
    let (mut logits, mut rest) = state.split_at_mut(TOKENS);
    let (mut x, mut rest) = rest.split_at_mut(WIDTH);
    let (mut normed, mut rest) = rest.split_at_mut(WIDTH);
    let (mut query, mut rest) = rest.split_at_mut(WIDTH);
    let (mut change, mut rest) = rest.split_at_mut(WIDTH);
    let (mut hidden, mut cache) = rest.split_at_mut(HIDDEN);

    let embedding = tensor(&layout.tokens).slice(row(token));
    add(
        stream,
        &mut x,
        &embedding,
        &tensor(&layout.positions).slice(row(position)),
    )?;
    for (at, layer) in layout.layers.iter().enumerate() {
        let mut cache = cache.slice_mut(2 * at * POSITIONS * WIDTH..);
        let (mut keys, mut values) = cache.split_at_mut(POSITIONS * WIDTH);
        let [to_query, to_key, to_value, to_output] = layer.attention.each_ref().map(tensor);
        let (new, known) = (row(position), ..row(position).end);

        rms_norm(stream, &mut normed, &x, &tensor(&layer.gains[0]))?;
        // These three touch different addresses, so in a `Graph` they run side by side.
        project(stream, &mut query, &to_query, &normed, ANY)?;
        project(
            stream,
            &mut keys.slice_mut(new.clone()),
            &to_key,
            &normed,
            ANY,
        )?;
        project(stream, &mut values.slice_mut(new), &to_value, &normed, ANY)?;
        attend(
            stream,
            &mut normed,
            &query,
            &keys.slice(known),
            &values.slice(known),
        )?;
        project(stream, &mut change, &to_output, &normed, ANY)?;
        accumulate(stream, &mut x, &change)?;

        rms_norm(stream, &mut normed, &x, &tensor(&layer.gains[1]))?;
        project(stream, &mut hidden, &tensor(&layer.up), &normed, 0.0)?;
        project(stream, &mut change, &tensor(&layer.down), &hidden, ANY)?;
        accumulate(stream, &mut x, &change)?;
    }
    rms_norm(stream, &mut normed, &x, &tensor(&layout.gain))?;

    let unembed = tensor(&layout.unembed);
    let Some(blas) = blas else {
        project(stream, &mut logits, &unembed, &normed, ANY)?;
        return Ok(());
    };
    let config = GemvConfig {
        trans: sys::cublasOperation_t::CUBLAS_OP_T,
        m: WIDTH as i32,
        n: TOKENS as i32,
        alpha: 1.0,
        lda: WIDTH as i32,
        incx: 1,
        beta: 0.0,
        incy: 1,
    };
    // SAFETY: the matrix has `TOKENS` rows of `WIDTH`, and the vectors have these lengths.
    Ok(unsafe { blas.gemv(config, &unembed, &normed, &mut logits) }?)
}

/// The token of the highest logit.
pub fn likeliest(logits: &[f32]) -> usize {
    let best = (0..logits.len()).max_by(|&a, &b| logits[a].total_cmp(&logits[b]));
    best.unwrap_or_default()
}
