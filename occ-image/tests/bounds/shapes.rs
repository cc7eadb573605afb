//! Kernels of the benchmark, with what each needs. All take three inputs, an output, and `n`, `m` and `k`.

use occ_image::bounds::{Memory, Verdict};

use crate::Arg::{Int, Reads, Writes};
use crate::{Shape, judge, prove, read};

const COMMON: &str = include_str!("../../../examples/kernels/shapes_common.ptx");
const VARIED: &str = include_str!("../../../examples/kernels/shapes_varied.ptx");
const AWKWARD: &str = include_str!("../../../examples/kernels/shapes_awkward.ptx");

const N: u64 = 203;
const M: u64 = 37;
const K: u64 = 11;

/// Each kernel with the least lengths of `a`, `b` and `out`, and its formulas.
#[rustfmt::skip]
const KERNELS: &[(&str, &str, [u64; 3], &str)] = &[
    (COMMON, "gelu", [N, 0, N], "a: n, out: n"),
    (COMMON, "gemm", [M * K, K * N, N * M], "a: m * k, b: n * k, out: n * m"),
    (COMMON, "gemv_warp", [N * M, N, M], "a: n * m, b: n, out: m"),
    (COMMON, "triangular_product", [M * M, M * N, N * M], "a: m * m, b: n * m, out: n * m"),
    (COMMON, "jacobi_1d", [N, 0, N - 1], "a: n, out: n - 1"),
    (COMMON, "convolve", [N * M, K * K, N * M], "a: n * m, b: k * k, out: n * m"),
    (COMMON, "upsample", [M / 2 * (N / 2) + N / 2 + 1, 0, N * M], "out: n * m"),
    (COMMON, "tree_max", [N, N, 1], "a: n, b: n, out: 1, smem: 4 * blockDim.x"),
    (COMMON, "bias_relu", [N, N, N], "a: n, out: n"),
    (VARIED, "rotary_embedding", [2 * N, 0, 2 * N], "a: 2 * n, out: 2 * n"),
    (AWKWARD, "fir_filter", [N + K - 1, K, N], "a: n + k - 1, b: k, out: n"),
];

#[test]
fn exact_buffers_are_proved_and_shorter_ones_refused() {
    let shape = Shape {
        grid: [40, 10, 1],
        block: [32, 4, 1],
        smem: 128,
    };
    let args = |[a, b, out]: [u64; 3]| {
        [
            Reads(4, a),
            Reads(4, b),
            Reads(4, 0),
            Writes(4, out),
            Int(N as i64),
            Int(M as i64),
            Int(K as i64),
        ]
    };
    for &(ptx, entry, lens, _) in KERNELS {
        let proof = prove(&read(ptx, entry), &args(lens));
        // `sinf` indexes a local array by its argument's exponent.
        let expected = match entry {
            "rotary_embedding" => Verdict::Undecided(proof.never_proved()),
            _ => Verdict::Proved,
        };
        assert_eq!(judge(&proof, shape, &args(lens)), expected, "{entry}");
        for (at, buffer) in [0, 1, 3]
            .into_iter()
            .enumerate()
            .filter(|it| lens[it.0] > 0)
        {
            let mut short = lens;
            short[at] -= 1;
            let Verdict::Strays(witness) = judge(&proof, shape, &args(short)) else {
                panic!("{entry} is not refused for buffer {buffer}");
            };
            assert_eq!(
                (witness.element(), witness.memory),
                (short[at].into(), Memory::Buffer(buffer)),
                "{entry}"
            );
        }
    }
}

#[test]
fn formulas_are_given_only_where_they_are_exact() {
    let names = ["a", "b", "words", "out", "n", "m", "k"];
    let loose = (VARIED, "tree_dot", [0; 3], "a: n, b: n, out: 1");
    for &(ptx, entry, _, expected) in KERNELS.iter().chain([&loose]) {
        let proof = prove(&read(ptx, entry), &[Writes(4, 0); 4]);
        let needs = proof.needs(&|number| Some(names[number.param].to_owned()));
        let needs = needs.iter().map(|need| match need.memory {
            Memory::Buffer(at) => format!("{}: {}", names[at], need.formula),
            _ => format!("smem: {}", need.formula),
        });
        assert_eq!(Vec::from_iter(needs).join(", "), expected, "{entry}");
    }
}
