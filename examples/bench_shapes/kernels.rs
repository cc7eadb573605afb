//! The kernels of `shapes.cu`, and what each must compute.

use crate::common::{random_floats, random_words};

/// The inputs, on the host.
pub struct Inputs {
    pub a: Vec<f32>,
    pub b: Vec<f32>,
    pub words: Vec<u32>,
}

impl Inputs {
    pub fn random(len: usize) -> Self {
        Self {
            a: random_floats(4 * len, 1),
            b: random_floats(len, 2),
            words: random_words(len, 3),
        }
    }
}

/// Width, height and depth.
pub type Size = [usize; 3];

#[derive(Clone, Copy, PartialEq)]
pub enum Family {
    Line,
    Image,
    Transposed,
    Volume,
    Rows,
}

impl Family {
    pub const ALL: [Self; 5] = [
        Self::Line,
        Self::Image,
        Self::Transposed,
        Self::Volume,
        Self::Rows,
    ];

    pub fn label(self) -> &'static str {
        match self {
            Self::Line => "1-D",
            Self::Image => "2-D row-major",
            Self::Transposed => "2-D transpose",
            Self::Volume => "3-D",
            Self::Rows => "block per row",
        }
    }

    /// From about 2^13 to 2^25 items.
    pub fn sizes(self) -> Vec<Size> {
        match self {
            Self::Line => (13..=25)
                .step_by(3)
                .map(|exponent| [1 << exponent, 1, 1])
                .collect(),
            Self::Image | Self::Transposed => vec![
                [100, 90, 1],
                [320, 240, 1],
                [1000, 700, 1],
                [2560, 1440, 1],
                [6000, 5500, 1],
            ],
            Self::Volume => vec![
                [20, 20, 20],
                [48, 48, 32],
                [100, 100, 64],
                [160, 160, 160],
                [320, 320, 320],
            ],
            Self::Rows => [
                (128, 64),
                (128, 8192),
                (768, 16),
                (768, 512),
                (768, 32768),
                (4096, 2),
                (4096, 256),
                (4096, 8192),
                (16384, 64),
                (16384, 2048),
            ]
            .map(|(width, height)| [width, height, 1])
            .to_vec(),
        }
    }
}

pub struct Kernel {
    pub name: &'static str,
    pub family: Family,
    /// Bytes of shared memory per block, and more per thread.
    pub smem: (usize, usize),
    pub output: Output,
}

pub enum Output {
    /// This many values for the extent, each written once, and how to compute the one at an index.
    Each(fn(Size) -> usize, fn(&Inputs, Size, usize) -> f32),
    /// This many values that the kernel adds to, and how to compute them all.
    Sums(usize, fn(&Inputs, usize) -> Vec<f32>),
}

impl Kernel {
    pub fn output_len(&self, size: Size) -> usize {
        match self.output {
            Output::Each(len, _) => len(size),
            Output::Sums(len, _) => len,
        }
    }

    const fn smem(self, per_block: usize, per_thread: usize) -> Self {
        Self {
            smem: (per_block, per_thread),
            ..self
        }
    }

    const fn len(self, len: fn(Size) -> usize) -> Self {
        let Output::Each(_, value) = self.output else {
            panic!("sums have a fixed length")
        };
        Self {
            output: Output::Each(len, value),
            ..self
        }
    }
}

const fn each(
    family: Family,
    name: &'static str,
    value: fn(&Inputs, Size, usize) -> f32,
) -> Kernel {
    Kernel {
        name,
        family,
        smem: (0, 0),
        output: Output::Each(|size| size.iter().product(), value),
    }
}

const fn line(name: &'static str, value: fn(&Inputs, Size, usize) -> f32) -> Kernel {
    each(Family::Line, name, value)
}

const fn sums(name: &'static str, len: usize, values: fn(&Inputs, usize) -> Vec<f32>) -> Kernel {
    Kernel {
        name,
        family: Family::Line,
        smem: (0, 0),
        output: Output::Sums(len, values),
    }
}

pub const KERNELS: &[Kernel] = &[
    line("axpy", |x, _, i| 3.0 * x.a[i] + x.b[i]),
    line("constant", |_, _, _| 7.0),
    line("copy_vec4", |x, _, i| x.a[i]).len(|[n, ..]| 4 * n),
    line("round_to_half", |x, _, i| {
        half::f16::from_f32(x.a[i]).to_f32()
    }),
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
    }),
    line("polynomial", |x, _, i| {
        (0..200).fold(0.0, |sum: f32, _| sum.mul_add(x.a[i], 0.5))
    }),
    line("great_circle", |x, _, i| {
        let (a, b) = (x.a[i], x.b[i]);
        2.0 * ((a / 2.0).sin().powi(2) + a.cos() * b.cos() * (b / 2.0).sin().powi(2))
            .sqrt()
            .asin()
    }),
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
    sums("inner_product", 1, |x, n| {
        vec![total((0..n).map(|i| x.a[i] * x.b[i]))]
    }),
    sums("tree_total", 1, |x, n| {
        vec![total(x.a[..n].iter().copied())]
    })
    .smem(0, 4),
    sums("count_512", 512, |x, n| counts(&x.words[..n], 512)).smem(2 << 10, 0),
    sums("count_16384", 16384, |x, n| counts(&x.words[..n], 16384)).smem(64 << 10, 0),
    line("private_table", |x, _, i| {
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
    line("kernel_density", |x, _, i| {
        total(
            x.b[..512]
                .iter()
                .map(|b| (1.0 + (b - x.a[i]).powi(2)).powf(-0.5)),
        )
    })
    .smem(0, 4),
    each(Family::Image, "box_5x5", |x, size, i| {
        total((0..25).map(|k| x.a[near(size, i, [k % 5 - 2, k / 5 - 2, 0])]))
    }),
    each(Family::Image, "scale_columns", |x, [width, ..], i| {
        x.a[i] * x.b[i % width]
    }),
    each(Family::Image, "thin_product", |x, [width, ..], i| {
        total((0..48).map(|k| x.a[i / width * 48 + k] * x.b[k * width + i % width]))
    }),
    each(
        Family::Transposed,
        "transpose",
        |x, [width, height, _], i| x.a[i % height * width + i / height],
    ),
    each(Family::Volume, "seven_point", |x, size, i| {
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
        Family::Volume,
        "scale_layers",
        |x, [width, height, _], i| x.a[i] * x.b[i / (width * height)],
    ),
    each(Family::Rows, "rms_norm", |x, [width, ..], i| {
        let squares = total(row(x, width, i / width).map(|a| a * a));
        x.a[i] / (squares / width as f32).sqrt() * x.b[i % width]
    }),
    each(Family::Rows, "standardize", |x, [width, ..], i| {
        let mean = total(row(x, width, i / width)) / width as f32;
        let squares = total(row(x, width, i / width).map(|a| (a - mean).powi(2)));
        (x.a[i] - mean) / (squares / width as f32).sqrt() + 4.0
    }),
    each(Family::Rows, "matrix_vector", |x, [width, ..], i| {
        total(row(x, width, i).zip(&x.b).map(|(a, b)| a * b))
    })
    .len(|[_, height, _]| height),
];

fn total(values: impl IntoIterator<Item = f32>) -> f32 {
    values.into_iter().map(f64::from).sum::<f64>() as f32
}

fn counts(words: &[u32], bins: usize) -> Vec<f32> {
    crate::common::count_bins(words, bins)
        .into_iter()
        .map(|count| count as f32)
        .collect()
}

fn row(inputs: &Inputs, width: usize, row: usize) -> impl Iterator<Item = f32> {
    inputs.a[row * width..][..width].iter().copied()
}

/// The index at `offset` from index `at`, clamped on each axis.
fn near(size @ [width, height, _]: Size, at: usize, offset: [isize; 3]) -> usize {
    let place = [at % width, at / width % height, at / (width * height)];
    let [x, y, z] = [0, 1, 2].map(|axis| {
        place[axis]
            .saturating_add_signed(offset[axis])
            .min(size[axis] - 1)
    });
    (z * height + y) * width + x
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
