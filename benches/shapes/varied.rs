//! The kernels of `shapes_varied.cu`, and what each must compute.

use crate::{
    bindings::*,
    inputs::{near, sum},
    kernel::{IMAGES, Kernel, LINES, ROW_SIZES, SPARSE_ROWS, VOLUMES, all, each},
};

#[rustfmt::skip]
pub const KERNELS: &[Kernel] = &[
    each("syrk", COVER_2D, &[[96, 96, 96], [400, 400, 128], [1024, 1024, 32]], |x, [n, _, k], i| {
        0.5 * x.b[i] + sum(k, |l| x.a[i / n * k + l] * x.a[i % n * k + l])
    }).updates(),
    each("gemm_tn", COVER_2D, &[[100, 120, 256], [640, 512, 128], [2000, 1500, 24]], |x, [n, m, k], i| {
        sum(k, |l| x.a[l * n + i / m] * x.b[l * m + i % m])
    }),
    each("gesummv", COVER, &[[500, 500, 1], [4000, 1000, 1], [50_000, 200, 1]], |x, [n, m, _], i| {
        sum(m, |j| (2.0 * x.a[i * m + j] + 3.0 * x.b[i * m + j]) * x.a[n * m + j])
    }),
    each("column_deviation", COVER, &[[600, 500, 1], [8192, 700, 1], [200_000, 100, 1]], |x, [n, m, _], j| {
        let mean = sum(m, |i| x.a[i * n + j]) / m as f32;
        (sum(m, |i| (x.a[i * n + j] - mean).powi(2)) / m as f32).sqrt()
    }),
    each("fdtd_hz", COVER_2D, IMAGES, |x, [n, m, _], i| {
        let (ex, ey) = (&x.a[i..], &x.a[n * m + i..]);
        if i / m < n - 1 && i % m < m - 1 { x.b[i] - 0.7 * (ex[1] - ex[0] + ey[m] - ey[0]) } else { x.b[i] }
    }).updates().cancels(),
    each("box_27", COVER_3D, VOLUMES, |x, [n, m, k], i| {
        sum(27, |t| x.a[near([k, m, n], i, [t % 3, t / 3 % 3, t / 9].map(|d| d as isize - 1))]) / 27.0
    }),
    each("sobel", COVER_2D, IMAGES, |x, size, i| {
        let at = |dx, dy| x.a[near(size, i, [dx, dy, 0])];
        let corners = at(1, 1) - at(-1, -1);
        let (gx, gy) = (2.0 * (at(1, 0) - at(-1, 0)), 2.0 * (at(0, 1) - at(0, -1)));
        (corners + gx + at(1, -1) - at(-1, 1)).hypot(corners + gy + at(-1, 1) - at(1, -1))
    }).cancels(),
    each("rotate_rgb", COVER_2D, &[[160, 120, 1], [800, 600, 1], [2560, 1600, 1]], |x, [n, m, _], i| {
        x.a[((m - 1 - i / 3 % m) * n + i / 3 / m) * 3 + i % 3]
    }).len(|[n, m, _]| 3 * n * m),
    each("dilate_columns", STRIDE_2D, &[[200, 150, 3], [1280, 720, 3], [3840, 2160, 3]], |x, [n, m, _], i| {
        (-3..=3).map(|dy| x.a[near([n, m, 1], i, [0, dy, 0])]).fold(0.0, f32::max)
    }),
    each("max_pool", COVER_3D, &[[7, 7, 512], [28, 28, 512], [112, 112, 512]], |x, [n, ..], i| {
        [0, 1, 2 * n, 2 * n + 1].map(|at| x.a[i / n * 4 * n + i % n * 2 + at]).into_iter().fold(0.0, f32::max)
    }),
    all("error_sums", STRIDE, &[[20_000, 1, 1], [300_000, 1, 1], [2_000_000, 1, 1]], |_| 2, |x, [n, ..]| {
        vec![sum(n, |i| (x.a[i] - x.b[i]).abs()), sum(n, |i| x.a[i].max(x.b[i]))]
    }),
    all("points_in_circle", COVER, &[[20_000, 1, 1], [500_000, 1, 1], [4_000_000, 1, 1]], |_| 1, |x, [n, ..]| {
        vec![sum(n, |i| f32::from(x.a[i].hypot(x.b[i]) < 1.0))]
    }),
    all("tree_dot", COVER_POW2_SMEM, LINES, |_| 1, |x, [n, ..]| vec![sum(n, |i| x.a[i] * x.b[i])]).smem(0, 4),
    each("row_scan", ROWS_SMEM, ROW_SIZES, |x, [n, ..], i| sum(i % n + 1, |back| x.a[i - back])).smem(0, 4),
    all("joint_histogram", STRIDE, LINES, |_| 4096, |x, [n, ..]| {
        let mut bins = vec![0.0; 4096];
        (0..n).for_each(|i| bins[(x.a[i] * 64.0) as usize * 64 + (x.b[i] * 64.0) as usize] += 1.0);
        bins
    }),
    each("page_rank", STRIDE, SPARSE_ROWS, |x, _, i| 0.15 + 0.85 * x.sparse_sum(i, |_, column| x.b[column])),
    each("sparse_times_dense", COVER_2D, &[[1000, 16, 1], [10_000, 64, 1], [60_000, 32, 1]], |x, [_, m, _], i| {
        x.sparse_sum(i / m, |value, column| value * x.b[column * m + i % m])
    }),
    each("nearest_centroid", COVER, &[[3000, 32, 16], [50_000, 16, 12], [1_000_000, 10, 6]], |x, [_, m, k], i| {
        (0..m).map(|c| sum(k, |d| (x.a[i * k + d] - x.b[c * k + d]).powi(2))).fold(f32::MAX, f32::min)
    }),
    each("coulomb_map", COVER_2D, &[[64, 64, 1000], [250, 250, 500], [1000, 1000, 100]], |x, [n, m, k], i| {
        let place = [(i % n) as f32 / n as f32, (i / n) as f32 / m as f32, -0.1];
        sum(k, |atom| x.b[atom] / sum(3, |d| (place[d] - x.a[3 * atom + d]).powi(2)).sqrt())
    }),
    each("cross_entropy", ROWS, &[[100, 4096, 1], [32_000, 16, 1], [50_257, 512, 1]], |x, [n, ..], i| {
        sum(n, |j| x.a[i * n + j].exp()).ln() - x.a[i * n + x.words[i] as usize % n]
    }).len(|[_, m, _]| m),
    each("unit_rows", COVER, ROW_SIZES, |x, [n, ..], i| x.a[i] / sum(n, |j| x.a[i / n * n + j].powi(2)).sqrt())
        .warp_per_row(),
    each("rotary_embedding", COVER, LINES, |x, _, i| {
        let (sin, cos) = ((i / 128 % 128) as f32 * 1e4f32.powf((i / 2 % 64) as f32 / -64.0)).sin_cos();
        if i % 2 == 0 { x.a[i] * cos - x.a[i + 1] * sin } else { x.a[i - 1] * sin + x.a[i] * cos }
    }).len(|[n, ..]| 2 * n).cancels(),
    each("causal_values", COVER_3D, &[[64, 32, 4], [64, 128, 12], [64, 256, 24]], |x, [n, m, _], i| {
        let (row, t) = (i / n, i / n % m);
        sum(t + 1, |s| x.a[row * m + s] * x.b[(row - t + s) * n + i % n])
    }),
    each("swiglu", STRIDE, LINES, |x, _, i| x.a[i] / (1.0 + (-x.a[i]).exp()) * x.b[i]).element_wise(),
    each("rmsprop_step", STRIDE, LINES, |x, [n, ..], i| x.b[i] - 0.1 * x.a[i] / (x.a[n + i].sqrt() + 0.1))
        .updates().cancels().element_wise(),
    each("collatz_steps", STRIDE, SPARSE_ROWS, |_, _, i| {
        let next = |&value: &u64| Some(if value % 2 == 1 { 3 * value + 1 } else { value / 2 });
        std::iter::successors(Some(i as u64 + 1), next).take_while(|&value| value != 1).count() as f32
    }),
];
