//! The kernels of `shapes_awkward.cu`, and what each must compute.

use crate::{
    bindings::*,
    inputs::{Inputs, Size, sum},
    kernel::{Kernel, LINES, each},
};

/// The length of a row, and the number of rows.
#[rustfmt::skip]
const ANY_ROWS: &[Size] = &[[64, 20_000, 1], [1000, 100, 1], [1024, 4096, 1], [50_257, 8, 1], [32_000, 600, 1]];
/// The number of rows, and the length of a row.
#[rustfmt::skip]
const SHORT_ROWS: &[Size] = &[[2000, 100, 1], [8192, 768, 1], [40_000, 64, 1], [300_000, 32, 1], [500_000, 10, 1]];

#[rustfmt::skip]
pub const KERNELS: &[Kernel] = &[
    each("tree_softmax", ROWS_POW2_SMEM, ANY_ROWS, |x, [n, ..], i| softmax(x, n, i) * n as f32).smem(0, 4),
    each("tree_row_sum", ROWS_POW2_SMEM, ANY_ROWS, |x, [n, ..], i| sum(n, |j| x.a[i * n + j]))
        .smem(0, 4).len(|[_, m, _]| m),
    each("tree_of_items", COVER_POW2_SMEM, LINES, |x, _, i| x.a[i]).smem(0, 4),
    each("running_max", ROWS_SMEM, &[[128, 3000, 1], [1000, 100, 1], [20_000, 8, 1], [4096, 1000, 1]], |x, [n, ..], i| {
        x.a[i / n * n..=i].iter().copied().fold(0.0, f32::max)
    }).smem(0, 4),
    each("thread_layer_norm", COVER, SHORT_ROWS, |x, [_, m, _], i| layer_norm(x, m, i))
        .len(|[n, m, _]| n * m).cancels(),
    each("thread_softmax", COVER, SHORT_ROWS, |x, [_, m, _], i| softmax(x, m, i)).len(|[n, m, _]| n * m),
    each("rows_to_columns", COVER, SHORT_ROWS, |x, [n, m, _], i| x.a[i % n * m + i / n]).len(|[n, m, _]| n * m),
    each("thread_row_sum", STRIDE, SHORT_ROWS, |x, [_, m, _], i| sum(m, |j| x.a[i * m + j])),
    each("warp_layer_norm", WARP_ROWS, &[[64, 50_000, 1], [768, 8192, 1], [4096, 4096, 1], [16_384, 200, 1]], |x, [n, ..], i| {
        layer_norm(x, n, i)
    }).warp_per_row().cancels(),
    each("softmax_backward", ROWS, &[[256, 3000, 1], [8192, 2048, 1], [50_257, 512, 1], [131_072, 12, 1]], |x, [n, ..], i| {
        x.a[i] * (x.b[i] - sum(n, |j| x.a[i / n * n + j] * x.b[i / n * n + j]) / n as f32)
    }).cancels(),
    each("bias_gradient", ROWS, &[[256, 3072, 1], [8192, 768, 1], [50_000, 32, 1]], |x, [n, m, _], j| {
        sum(n, |i| x.a[i * m + j])
    }).len(|[_, m, _]| m),
    each("linear_layer", COVER_2D, &[[8, 2048, 512], [256, 384, 128], [4000, 200, 16]], |x, [_, m, k], i| {
        sum(k, |l| x.a[i / m * k + l] * x.b[i % m * k + l])
    }),
    each("scale_view", COVER_2D, &[[600, 500, 1], [600, 500, 500], [3000, 2000, 1], [3000, 2000, 2000]], |x, _, i| {
        2.0 * x.a[i]
    }),
    each("every_kth", STRIDE, &[[4_000_000, 1, 1], [2_000_000, 1, 4], [500_000, 1, 64]], |x, [.., k], i| x.a[i * k]),
    each("fir_filter", COVER, &[[5000, 1, 1024], [300_000, 1, 64], [6_000_000, 1, 3]], |x, [.., k], i| {
        sum(k, |tap| x.b[tap] * x.a[i + tap])
    }),
    each("newton_steps", STRIDE, &[[10_000, 1, 1000], [400_000, 1, 100], [6_000_000, 1, 2]], |x, [.., k], i| {
        (0..k).fold(1.0, |root, _| 0.5 * (root + (x.a[i] + 1.0) / root))
    }),
    each("sum_middle_axis", COVER_2D, &[[3, 50_000, 20], [64, 64, 500], [1000, 1000, 4]], |x, [n, _, k], i| {
        sum(k, |l| x.a[(i / n * k + l) * n + i % n])
    }),
    each("flat_convolution", COVER, &[[6400, 100, 128], [192_000, 1500, 40], [2_000_000, 62_500, 2]], |x, [_, m, k], i| {
        sum(3 * k, |t| x.a[t / 3 * (m + 2) + i % m + t % 3] * x.b[i / m * k * 3 + t])
    }),
];

fn softmax(x: &Inputs, len: usize, i: usize) -> f32 {
    x.a[i].exp() / sum(len, |j| x.a[i / len * len + j].exp())
}

fn layer_norm(x: &Inputs, len: usize, i: usize) -> f32 {
    let row = &x.a[i / len * len..];
    let mean = sum(len, |j| row[j]) / len as f32;
    let variance = sum(len, |j| (row[j] - mean).powi(2)) / len as f32;
    (x.a[i] - mean) / (variance + 1e-5).sqrt() * x.b[i % len]
}
