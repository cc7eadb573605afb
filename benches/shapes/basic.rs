//! The kernels of `shapes.cu`, and what each must compute.

use crate::{
    bindings::*,
    inputs::{Inputs, Size, near, total},
    kernel::{Kernel, all, each},
};

#[rustfmt::skip]
const LINES: &[Size] = &[[1 << 13, 1, 1], [1 << 16, 1, 1], [1 << 19, 1, 1], [1 << 22, 1, 1], [1 << 25, 1, 1]];
#[rustfmt::skip]
const IMAGES: &[Size] = &[[100, 90, 1], [320, 240, 1], [1000, 700, 1], [2560, 1440, 1], [6000, 5500, 1]];
#[rustfmt::skip]
const VOLUMES: &[Size] = &[[20, 20, 20], [48, 48, 32], [100, 100, 64], [160, 160, 160], [320, 320, 320]];
#[rustfmt::skip]
const ROW_SIZES: &[Size] = &[
    [128, 64, 1], [128, 8192, 1], [768, 16, 1], [768, 512, 1], [768, 32768, 1],
    [4096, 2, 1], [4096, 256, 1], [4096, 8192, 1], [16384, 64, 1], [16384, 2048, 1],
];

const fn line(name: &'static str, value: fn(&Inputs, Size, usize) -> f32) -> Kernel {
    each(name, STRIDE_U64, LINES, value)
}

pub const KERNELS: &[Kernel] = &[
    line("axpy", |x, _, i| 3.0 * x.a[i] + x.b[i]).element_wise(),
    line("constant", |_, _, _| 7.0).element_wise(),
    line("copy_vec4", |x, _, i| x.a[i])
        .len(|[n, ..]| 4 * n)
        .element_wise(),
    line("round_to_half", |x, _, i| {
        half::f16::from_f32(x.a[i]).to_f32()
    })
    .element_wise(),
    line("lookup", |x, [n, ..], i| x.a[x.words[i] as usize % n]),
    line("swap_axes", |x, _, i| {
        x.a[i / 512 * 512 + i % 16 * 32 + i % 512 / 16]
    }),
    line("five_point", |x, [n, ..], i| {
        if i >= 512 && i + 512 < n {
            total([i - 512, i - 1, i, i + 1, i + 512].map(|at| x.a[at]))
        } else {
            0.0
        }
    }),
    line("swish", |x, _, i| {
        x.a[i] / (1.0 + (-x.a[i]).exp()) * x.b[i].tanh()
    })
    .element_wise(),
    line("polynomial", |x, _, i| {
        (0..200).fold(0.0, |sum: f32, _| sum.mul_add(x.a[i], 0.5))
    })
    .element_wise(),
    line("great_circle", |x, _, i| {
        let (a, b) = (x.a[i], x.b[i]);
        2.0 * ((a / 2.0).sin().powi(2) + a.cos() * b.cos() * (b / 2.0).sin().powi(2))
            .sqrt()
            .asin()
    })
    .element_wise(),
    line("mandelbrot", |_, [n, ..], i| mandelbrot(i, n)),
    line("uneven_sums", |x, [n, ..], i| {
        let terms = if x.words[i / 32] % 100 == 0 {
            200
        } else {
            x.words[i] as usize % 6
        };
        total((0..terms).map(|k| x.a[(i + 37 * k) % n]))
    }),
    line("ring_44", |x, _, i| smooth_ring(44, x.a[i], x.b[i], 4)),
    line("ring_112", |x, _, i| smooth_ring(112, x.a[i], x.b[i], 3)),
    all(
        "inner_product",
        STRIDE_U64,
        LINES,
        |_| 1,
        |x, [n, ..]| vec![total((0..n).map(|i| x.a[i] * x.b[i]))],
    ),
    all(
        "tree_total",
        STRIDE_U64_SMEM,
        LINES,
        |_| 1,
        |x, [n, ..]| vec![total(x.a[..n].iter().copied())],
    )
    .smem(0, 4),
    all(
        "count_512",
        STRIDE_U64_FIXED_SMEM,
        LINES,
        |_| 512,
        |x, [n, ..]| x.counts(n, 512),
    )
    .smem(2 << 10, 0),
    all(
        "count_16384",
        STRIDE_U64_FIXED_SMEM,
        LINES,
        |_| 16384,
        |x, [n, ..]| x.counts(n, 16384),
    )
    .smem(64 << 10, 0),
    each("private_table", STRIDE_U64_SMEM, LINES, |x, _, i| {
        let picks = std::iter::successors(Some(x.words[i]), |pick| {
            Some(pick.wrapping_mul(13).wrapping_add(7))
        });
        total(
            picks
                .take(32)
                .map(|pick| x.a[i] + x.b[i] * (pick % 32 + 1) as f32),
        )
    })
    .smem(0, 128),
    // At the largest size, its sweep alone would take seconds.
    each(
        "kernel_density",
        STRIDE_U64_SMEM,
        LINES.split_at(4).0,
        |x, _, i| {
            total(
                x.b[..512]
                    .iter()
                    .map(|b| (1.0 + (b - x.a[i]).powi(2)).powf(-0.5)),
            )
        },
    )
    .smem(0, 4),
    each("box_5x5", COVER_3D, IMAGES, |x, size, i| {
        total((0..25).map(|k| x.a[near(size, i, [k % 5 - 2, k / 5 - 2, 0])]))
    }),
    each("scale_columns", COVER_3D, IMAGES, |x, [width, ..], i| {
        x.a[i] * x.b[i % width]
    }),
    each("thin_product", COVER_3D, IMAGES, |x, [width, ..], i| {
        total((0..48).map(|k| x.a[i / width * 48 + k] * x.b[k * width + i % width]))
    }),
    each("transpose", COVER_3D, IMAGES, |x, [width, height, _], i| {
        x.a[i % height * width + i / height]
    }),
    each("seven_point", COVER_3D, VOLUMES, |x, size, i| {
        let offsets = [
            [0, 0, 0],
            [-1, 0, 0],
            [1, 0, 0],
            [0, -1, 0],
            [0, 1, 0],
            [0, 0, -1],
            [0, 0, 1],
        ];
        total(offsets.map(|offset| x.a[near(size, i, offset)]))
    }),
    each(
        "scale_layers",
        COVER_3D,
        VOLUMES,
        |x, [width, height, _], i| x.a[i] * x.b[i / (width * height)],
    ),
    each("rms_norm", ROWS, ROW_SIZES, |x, [width, ..], i| {
        let squares = total(row(x, width, i / width).map(|a| a * a));
        x.a[i] / (squares / width as f32).sqrt() * x.b[i % width]
    }),
    each("standardize", ROWS, ROW_SIZES, |x, [width, ..], i| {
        let mean = total(row(x, width, i / width)) / width as f32;
        let squares = total(row(x, width, i / width).map(|a| (a - mean).powi(2)));
        (x.a[i] - mean) / (squares / width as f32).sqrt() + 4.0
    }),
    each("matrix_vector", ROWS, ROW_SIZES, |x, [width, ..], i| {
        total(row(x, width, i).zip(&x.b).map(|(a, b)| a * b))
    })
    .len(|[_, height, _]| height),
];

fn row(inputs: &Inputs, width: usize, row: usize) -> impl Iterator<Item = f32> {
    inputs.a[row * width..][..width].iter().copied()
}

fn mandelbrot(at: usize, len: usize) -> f32 {
    let (re0, im0) = (
        ((at % 512) as f32).mul_add(2.5 / 512.0, -2.0),
        (at as f32 / len as f32).mul_add(2.5, -1.25),
    );
    let step = |&(re, im): &(f32, f32)| {
        Some((
            re.mul_add(re, (-im).mul_add(im, re0)),
            (2.0 * re).mul_add(im, im0),
        ))
    };
    std::iter::successors(Some((0.0, 0.0)), step)
        .take(128)
        .take_while(|&(re, im)| re.mul_add(re, im * im) < 4.0)
        .count() as f32
}

fn smooth_ring(len: usize, start: f32, slope: f32, passes: usize) -> f32 {
    let mut ring: Vec<f32> = (0..len).map(|k| start + slope * k as f32).collect();
    for k in (0..len).cycle().take(len * passes) {
        ring[k] = 0.75 * ring[k] + 0.25 * ring[(k + 3) % len];
    }
    total(ring)
}
