//! The kernels of `shapes_set_aside.cu`. Do not read or time them while changing a rule of the planner.

use crate::{
    bindings::*,
    inputs::{near, sum},
    kernel::{IMAGES, Kernel, LINES, VOLUMES, all, each},
};

#[rustfmt::skip]
pub const KERNELS: &[Kernel] = &[
    each("syr2k", COVER_2D, &[[80, 80, 100], [300, 300, 64], [900, 900, 20]], |x, [n, _, k], i| {
        let (row, col) = (i / n * k, i % n * k);
        0.5 * x.b[i] + sum(k, |l| x.a[row + l] * x.b[col + l] + x.b[row + l] * x.a[col + l])
    }).updates(),
    each("manhattan_distances", COVER_2D, &[[150, 100, 128], [5000, 64, 30], [1500, 1500, 8]], |x, [_, m, k], i| {
        sum(k, |d| (x.a[i / m * k + d] - x.b[d * m + i % m]).abs())
    }),
    each("shortest_paths", COVER_2D, &[[200, 200, 7], [1000, 1000, 500], [2500, 2500, 99]], |x, [_, m, k], i| {
        x.a[i].min(x.a[i / m * m + k] + x.a[k * m + i % m])
    }),
    each("ell_product", COVER, &[[4000, 60, 1], [90_000, 27, 1], [1_200_000, 7, 1]], |x, [n, m, _], i| {
        sum(m, |j| x.a[j * n + i] * x.b[x.words[j * n + i] as usize % 65536])
    }),
    each("heat_step", COVER_2D, IMAGES, |x, size, i| {
        let step = |dx, dy| x.a[near(size, i, [dx, dy, 0])] - x.a[i];
        x.a[i] + 0.1 * (x.b[i] + step(-1, 0) + step(1, 0) + 0.5 * (step(0, -1) + step(0, 1)) + (80.0 - x.a[i]) / 16.0)
    }).cancels(),
    each("diffusion_coefficient", COVER, &[[30_000, 150, 1], [229_916, 502, 1], [6_000_000, 2000, 1]], |x, [n, m, _], i| {
        let steps = [[-1, 0, 0], [1, 0, 0], [0, -1, 0], [0, 1, 0]].map(|offset| x.a[near([m, n / m, 1], i, offset)] - x.a[i]);
        let centre = x.a[i] + 1.0;
        1.0 / (1.0 + sum(4, |j| (steps[j] / centre).powi(2)) / (2.0 + 0.25 * sum(4, |j| steps[j]) / centre))
    }),
    each("wave_3d", COVER_3D, VOLUMES, |x, size, i| {
        let ring = |r: isize| sum(3, |axis| x.a[near(size, i, [0, 1, 2].map(|it| if it == axis { r } else { 0 }))]);
        x.a[i] + x.b[i] * (ring(-1) + ring(1) + (ring(-2) + ring(2)) / 2.0)
    }),
    each("bilinear_zoom", STRIDE_2D, IMAGES, |x, [n, ..], i| {
        let (u, v) = (0.75 * (i % n) as f32, 0.75 * (i / n) as f32);
        let (corner, u, v) = (&x.a[v as usize * n + u as usize..], u.fract(), v.fract());
        (1.0 - v) * ((1.0 - u) * corner[0] + u * corner[1]) + v * ((1.0 - u) * corner[n] + u * corner[n + 1])
    }),
    each("call_prices", STRIDE, LINES, |x, [n, ..], i| {
        let (price, strike, years) = (20.0 + 10.0 * x.a[i], 20.0 + 10.0 * x.b[i], 1.0 + x.a[n + i]);
        let spread = 0.3 * years.sqrt();
        let d = ((price / strike).ln() + 0.065 * years) / spread;
        price / (1.0 + (-1.7 * d).exp()) - strike * (-0.02 * years).exp() / (1.0 + (-1.7 * (d - spread)).exp())
    }).cancels().element_wise(),
    each("distances_to_place", COVER, LINES, |x, _, i| (x.a[2 * i] - 2.0).hypot(x.a[2 * i + 1] - 3.0)),
    each("path_lengths", COVER, &[[3000, 200, 1], [60_000, 24, 1], [800_000, 6, 1]], |x, [_, m, _], i| {
        let points = &x.a[2 * i * m..];
        sum(m - 1, |j| (points[2 * j + 2] - points[2 * j]).hypot(points[2 * j + 3] - points[2 * j + 1]))
    }),
    each("unfold", COVER, &[[24_000, 16, 3], [720_000, 80, 3], [7_168_000, 128, 7]], |x, [n, m, k], i| {
        x.a[i / k % m * (n / k / m + k) + i / k / m + i % k]
    }),
    each("average_pool", COVER_3D, &[[12, 12, 256], [54, 54, 192], [220, 220, 96]], |x, [n, m, _], i| {
        sum(9, |tap| x.a[(i / n / m * (m + 2) + i / n % m + tap / 3) * (n + 2) + i % n + tap % 3]) / 9.0
    }),
    each("adamw_step", COVER, LINES, |x, [n, ..], i| {
        let (mean, square) = (0.9 * x.a[n + i] + 0.1 * x.a[i], 0.99 * x.a[2 * n + i] + 0.01 * x.a[i].powi(2));
        x.b[i] - 0.01 * (mean / (square.sqrt() + 0.1) + 0.1 * x.b[i])
    }).updates().cancels(),
    each("split_heads", STRIDE, &[[24_576, 12, 64], [786_432, 12, 64], [8_388_608, 32, 128]], |x, [n, m, k], i| {
        let tokens = n / (m * k);
        x.a[(i / k % tokens * m + i / k / tokens) * k + i % k]
    }),
    all("embedding_gradient", COVER, &[[32_768, 64, 100], [786_432, 768, 500], [4_194_304, 256, 2000]], |[_, m, k]| m * k, |x, [n, m, k]| {
        let mut table = vec![0.0; m * k];
        (0..n).for_each(|i| table[x.words[i / m] as usize % k * m + i % m] += x.a[i]);
        table
    }),
    each("log_softmax", WARP_ROWS, &[[1000, 128, 1], [100, 30_000, 1], [2048, 4096, 1]], |x, [n, ..], i| {
        x.a[i] - sum(n, |j| x.a[i / n * n + j].exp()).ln()
    }).warp_per_row(),
    each("scale_by_largest", ROWS_POW2_SMEM, &[[11_008, 32, 1], [320, 4000, 1], [4096, 2048, 1]], |x, [n, ..], i| {
        127.0 * x.a[i] / x.a[i / n * n..][..n].iter().copied().fold(0.0, f32::max)
    }).smem(0, 4),
    each("cosine_similarity", ROWS, &[[20_000, 50, 1], [384, 10_000, 1], [4096, 1500, 1]], |x, [n, ..], i| {
        let dot = |left: &[f32], right: &[f32]| sum(n, |j| left[i * n + j] * right[i * n + j]);
        dot(&x.a, &x.b) / (dot(&x.a, &x.a) * dot(&x.b, &x.b)).sqrt()
    }).len(|[_, m, _]| m),
    all("squared_error", STRIDE, LINES, |_| 1, |x, [n, ..]| vec![sum(n, |i| (x.a[i] - x.b[i]).powi(2))]),
];
