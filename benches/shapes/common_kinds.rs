//! The kernels of `shapes_common.cu`, and what each must compute.

use crate::{
    bindings::*,
    inputs::{Inputs, Size, near, sum},
    kernel::{IMAGES, Kernel, LINES, ROW_SIZES, SPARSE_ROWS, VOLUMES, all, each},
};

const PRODUCTS: &[Size] = &[[128, 128, 128], [500, 500, 128], [1500, 1200, 24]];
const THREAD_PER_ROW: &[Size] = &[[400, 400, 1], [4096, 512, 1], [100_000, 72, 1]];
const FEWER_ITEMS: &[Size] = &[[16_000, 1, 1], [250_000, 1, 1], [3_000_000, 1, 1]];
const BODIES: &[Size] = &[[1024, 1024, 1], [15_000, 2048, 1], [400_000, 256, 1]];

#[rustfmt::skip]
pub const KERNELS: &[Kernel] = &[
    each("gemm", COVER_2D, PRODUCTS, |x, [n, _, k], i| sum(k, |l| x.a[i / n * k + l] * x.b[l * n + i % n])),
    each("gemm_x_is_row", COVER_2D, PRODUCTS, |x, [_, m, k], i| {
        sum(k, |l| x.a[i / m * k + l] * x.b[l * m + i % m]) + 0.5 * x.b[i]
    }).updates(),
    each("gemm_nt", COVER_2D, PRODUCTS, |x, [n, _, k], i| sum(k, |l| x.a[i / n * k + l] * x.b[i % n * k + l])),
    each("triangular_product", COVER_2D, &[[100, 100, 1], [512, 300, 1], [3000, 400, 1]], |x, [n, m, _], i| {
        sum(m - i / n, |l| x.a[(i / n + l) * m + i / n] * x.b[i + l * n])
    }),
    each("batched_product", COVER_3D, &[[50, 16, 16], [128, 40, 32], [500, 64, 24]], |x, [.., k], i| {
        sum(k, |l| x.a[i / k * k + l] * x.b[l * k + i % k])
    }),
    each("mvt_rows", COVER, THREAD_PER_ROW, |x, [_, m, _], i| x.b[i] + sum(m, |j| x.a[i * m + j] * x.b[j])).updates(),
    each("mvt_columns", COVER, THREAD_PER_ROW, |x, [n, m, _], i| sum(m, |j| x.a[j * n + i] * x.b[j])),
    each("gemv_warp", WARP_ROWS, ROW_SIZES, |x, [n, ..], i| sum(n, |j| x.a[i * n + j] * x.b[j]))
        .warp_per_row().len(|[_, m, _]| m),
    each("rank_one_update", COVER_2D, IMAGES, |x, [n, m, _], i| x.b[i] + x.a[i / m] * x.a[n + i % m]).updates(),
    each("add_transposed", COVER_2D, IMAGES, |x, [n, m, _], i| x.a[i] + x.b[i % n * m + i / n]),
    each("jacobi_1d", COVER, LINES, |x, [n, ..], i| {
        if i > 0 && i < n - 1 { sum(3, |j| x.a[i + j - 1]) / 3.0 } else { x.b[i] }
    }).updates(),
    each("jacobi_2d", COVER_2D, IMAGES, jacobi).updates(),
    each("jacobi_2d_x_is_row", COVER_2D, IMAGES, |x, [n, m, _], i| jacobi(x, [m, n, 1], i)).updates(),
    each("upwind_z_is_inner", COVER_3D, VOLUMES, |x, [n, m, k], i| upwind(x, [k, m, n], i)),
    each("march_planes", COVER_2D, VOLUMES, upwind).len(|[n, m, k]| n * m * k),
    each("convolve", COVER_2D, &[[160, 120, 9], [800, 600, 7], [2560, 1440, 3]], |x, [n, m, k], i| {
        let offset = |tap: usize| tap as isize - k as isize / 2;
        sum(k * k, |tap| x.b[tap] * x.a[near([n, m, 1], i, [offset(tap % k), offset(tap / k), 0])])
    }),
    each("bilateral", COVER_2D, &[[160, 120, 1], [640, 480, 1], [1920, 1080, 1]], |x, size, i| {
        let offset = |tap: usize| [tap as isize % 5 - 2, tap as isize / 5 - 2, 0];
        let value = |tap| x.a[near(size, i, offset(tap))];
        let weight = |tap| (-sum(2, |d| offset(tap)[d].pow(2) as f32) / 8.0 - (value(tap) - x.a[i]).powi(2)).exp();
        sum(25, |tap| weight(tap) * value(tap)) / sum(25, weight)
    }),
    each("rgb_to_grey", COVER_2D, IMAGES, |x, _, i| sum(3, |c| [0.299, 0.587, 0.114][c] * x.a[3 * i + c])),
    each("upsample", STRIDE_2D, IMAGES, |x, [n, ..], i| x.a[i / n / 2 * (n / 2) + i % n / 2]),
    each("flip_x_is_row", STRIDE_2D, IMAGES, |x, [n, m, _], i| x.a[(n - 1 - i / m) * m + i % m]),
    each("channels_last", COVER_3D, &[[14, 14, 128], [224, 224, 3], [200, 200, 96]], |x, [n, m, k], i| {
        x.a[i % k * n * m + i / k]
    }),
    all("sum_thread_atomics", STRIDE, FEWER_ITEMS, |_| 1, |x, [n, ..]| vec![sum(n, |i| x.a[i])]),
    all("dot_warp_atomics", STRIDE, LINES, |_| 1, |x, [n, ..]| vec![sum(n, |i| x.a[i] * x.b[i])]),
    all("norm_block_atomics", COVER, LINES, |_| 1, |x, [n, ..]| vec![sum(n, |i| x.a[i] * x.a[i])]),
    all("tree_max", STRIDE_POW2_SMEM, LINES, |_| 1, |x, [n, ..]| {
        vec![(0..n).map(|i| x.a[i] / (x.b[i] + 1e-6)).fold(0.0, f32::max)]
    }).smem(0, 4),
    all("column_sum_atomics", COVER_2D, &[[100, 200, 1], [768, 512, 1], [4096, 1000, 1]], |[n, ..]| n, |x, [n, m, _]| {
        (0..n).map(|col| sum(m, |row| x.a[row * n + col])).collect()
    }),
    each("scan_each_row", COVER, THREAD_PER_ROW, |x, [_, m, _], i| sum(i % m + 1, |back| x.a[i - back]))
        .len(|[n, m, _]| n * m),
    each("scan_each_column", STRIDE, THREAD_PER_ROW, |x, [n, ..], i| sum(i / n + 1, |back| x.a[i - back * n]))
        .len(|[n, m, _]| n * m),
    each("scan_each_warp", COVER, LINES, |x, _, i| sum(i % 32 + 1, |back| x.a[i - back])),
    all("histogram_global", COVER, FEWER_ITEMS, |_| 1000, |x, [n, ..]| x.counts(n, 1000)),
    all("histogram_shared", STRIDE, LINES, |_| 256, |x, [n, ..]| x.counts(n, 256)),
    each("csr_thread", COVER, SPARSE_ROWS, sparse_product),
    each("csr_warp", WARP_ROWS, &[[1, 2000, 1], [1, 30_000, 1], [1, 400_000, 1]], sparse_product).warp_per_row(),
    // A force is a sum of terms of both signs, which may be a hundred times as large.
    each("n_body", COVER, BODIES, |x, [_, m, _], i| {
        sum(m, |j| (x.a[4 * j + i % 3] - x.a[i / 3 * 4 + i % 3]) * x.a[4 * j + 3] / distance(x, i / 3, j).powi(3))
    }).len(|[n, ..]| 3 * n).cancels(),
    each("potential_tiled", COVER_SMEM, BODIES, |x, [_, m, _], i| sum(m, |j| x.a[4 * j + 3] / distance(x, i, j)))
        .smem(0, 16),
    each("softmax", ROWS, ROW_SIZES, |x, [n, ..], i| x.a[i].exp() / sum(n, |j| x.a[i / n * n + j].exp())),
    each("layer_norm", ROWS_POW2_SMEM, ROW_SIZES, |x, [n, ..], i| {
        let row = &x.a[i / n * n..];
        let mean = sum(n, |j| row[j]) / n as f32;
        (x.a[i] - mean) / (sum(n, |j| (row[j] - mean).powi(2)) / n as f32).sqrt() * x.b[i % n]
    }).smem(0, 8).cancels(),
    each("embedding", ROWS, ROW_SIZES, |x, [n, ..], i| x.a[x.words[i / n] as usize % 8192 * n + i % n] + x.b[i % n]),
    each("attention_scores", COVER_3D, &[[32, 32, 8], [100, 100, 12], [256, 256, 12]], |x, [n, m, _], i| {
        let (key, query, head) = (i % n, i / n % m, i / n / m);
        sum(if key <= query { 64 } else { 0 }, |d| x.a[i / n * 64 + d] * x.b[(head * n + key) * 64 + d]) / 8.0
    }),
    each("gelu", STRIDE, LINES, |x, _, i| {
        0.5 * x.a[i] * (1.0 + (0.797_884_6 * (x.a[i] + 0.044715 * x.a[i].powi(3))).tanh())
    }).element_wise(),
    each("residual_in_place", STRIDE, LINES, |x, _, i| x.b[i] + x.a[i]).updates().element_wise(),
    each("bias_relu", COVER, LINES, |x, _, i| (x.a[i] - x.b[i % 768]).max(0.0)),
];

fn jacobi(x: &Inputs, [width, height, _]: Size, i: usize) -> f32 {
    if (1..width - 1).contains(&(i % width)) && (1..height - 1).contains(&(i / width)) {
        0.25 * (x.a[i - 1] + x.a[i + 1] + x.a[i - width] + x.a[i + width])
    } else {
        x.b[i]
    }
}

fn upwind(x: &Inputs, size: Size, i: usize) -> f32 {
    let offsets = [[0, 0, 0], [-1, 0, 0], [0, -1, 0], [0, 0, -1]];
    sum(4, |tap| x.a[near(size, i, offsets[tap])])
}

fn sparse_product(x: &Inputs, _: Size, row: usize) -> f32 {
    x.sparse_sum(row, |value, column| value * x.b[column])
}

/// Between two bodies, softened.
fn distance(x: &Inputs, i: usize, j: usize) -> f32 {
    (sum(3, |d| (x.a[4 * i + d] - x.a[4 * j + d]).powi(2)) + 0.01).sqrt()
}
