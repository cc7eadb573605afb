//! All kernels have one signature, so their bindings differ only in the keys. Each set of keys is declared here once.

use occ_runtime::{
    LaunchOptions, Module, Plan,
    cudarc::driver::{CudaView, CudaViewMut},
    kernel,
};

/// How a kernel's blocks share the work. The numbers are ranks.
#[derive(Clone, Copy, PartialEq)]
pub enum Grid {
    Covering(usize),
    Stride(usize),
    BlockPerRow,
}

#[derive(Clone, Copy)]
pub struct Binding {
    pub grid: Grid,
    /// As written below.
    pub keys: &'static str,
    pub call: unsafe fn(Call) -> occ_runtime::Result<Plan>,
}

/// Which of a kernel's bindings is called.
#[derive(Clone, Copy, PartialEq)]
pub enum Mode {
    DryRun,
    Untuned,
    Tuned,
    Specialized,
    WithIntegers,
    WithIntegersTuned,
    Bounded,
}

pub struct Call<'a> {
    pub on: LaunchOptions<'a>,
    pub mode: Mode,
    pub module: &'a Module,
    pub entry: &'a str,
    pub smem: (usize, usize),
    pub extent: [u32; 3],
    pub inputs: (CudaView<'a, f32>, CudaView<'a, f32>, CudaView<'a, u32>),
    pub out: CudaViewMut<'a, f32>,
    pub size: [i32; 3],
}

/// One function for each way to launch, with the keys that all share and its own.
macro_rules! ways {
    (|$entry:ident, $smem:ident, $x:ident, $y:ident, $z:ident, $n:ident, $m:ident, $k:ident| [$($shared:tt)*];
     $($way:ident[$($own:tt)*];)*) => {
        #[kernel($($shared)*)]
        unsafe extern "CUDA" {$(
            #[kernel($($own)*)]
            #[allow(unused_variables, reason = "the keys read only some")]
            fn $way(
                #[host] $entry: &str, #[host] $smem: (usize, usize), #[host] $x: u32, #[host] $y: u32, #[host] $z: u32,
                a: &[f32], b: &[f32], words: &[u32], out: &mut [f32], $n: i32, $m: i32, $k: i32,
            );
        )*}
    };
}

macro_rules! bindings {
    (|$entry:ident, $smem:ident, $x:ident, $y:ident, $z:ident| $pattern:literal;
     $($name:ident: $grid:expr, [$($keys:tt)*];)*) => {$(
        pub const $name: Binding = {
            ways! {
                |$entry, $smem, $x, $y, $z, n, m, k| [name = $pattern, $($keys)*];
                untuned[];
                tuned[tune];
                specialized[specialize];
                with_integers[specialize(n, m, k)];
                with_integers_tuned[specialize(n, m, k), tune];
                bounded[bounded];
            }
            unsafe fn call(call: Call) -> occ_runtime::Result<Plan> {
                let Call { on, mode, module, entry, smem, extent: [x, y, z], inputs: (a, b, words), mut out, size: [n, m, k] } = call;
                let binding = match mode {
                    Mode::DryRun | Mode::Untuned => untuned,
                    Mode::Tuned => tuned,
                    Mode::Specialized => specialized,
                    Mode::WithIntegers => with_integers,
                    Mode::WithIntegersTuned => with_integers_tuned,
                    Mode::Bounded => bounded,
                };
                // SAFETY: the caller vouches for the entry and its arguments.
                unsafe { binding(on, module, entry, smem, x, y, z, &a, &b, &words, &mut out, n, m, k) }
            }
            Binding { grid: $grid, keys: stringify!($($keys)*), call }
        };
    )*};
}

/// The dynamic shared memory of a block.
pub fn bytes((per_block, per_thread): (usize, usize), threads: u32) -> usize {
    per_block + per_thread * threads as usize
}

bindings! {
    |entry, smem, x, y, z| "{entry}";
    COVER: Grid::Covering(1), [over = x];
    WARP_ROWS: Grid::Covering(1), [over = x / 32, items_per_warp = 1];
    COVER_SMEM: Grid::Covering(1), [over = x, smem_fn = |threads| bytes(smem, threads)];
    COVER_POW2_SMEM: Grid::Covering(1), [over = x, pow2_block, smem_fn = |threads| bytes(smem, threads)];
    COVER_2D: Grid::Covering(2), [over = (x, y)];
    COVER_3D: Grid::Covering(3), [over = (x, y, z)];
    STRIDE: Grid::Stride(1), [over = x, grid_stride];
    STRIDE_POW2_SMEM: Grid::Stride(1), [over = x, grid_stride, pow2_block, smem_fn = |threads| bytes(smem, threads)];
    STRIDE_2D: Grid::Stride(2), [over = (x, y), grid_stride];
    ROWS: Grid::BlockPerRow, [over = y, items_per_block = 1, max_block = x.next_multiple_of(32)];
    ROWS_SMEM: Grid::BlockPerRow, [over = y, items_per_block = 1, max_block = x.next_multiple_of(32), smem_fn = |threads| bytes(smem, threads)];
    ROWS_POW2_SMEM: Grid::BlockPerRow, [over = y, items_per_block = 1, max_block = x.next_multiple_of(32), pow2_block, smem_fn = |threads| bytes(smem, threads)];
    STRIDE_U64: Grid::Stride(1), [over = x, grid_stride, index = u64];
    STRIDE_U64_FIXED_SMEM: Grid::Stride(1), [over = x, grid_stride, index = u64, smem = smem.0];
    STRIDE_U64_SMEM: Grid::Stride(1), [over = x, grid_stride, index = u64, smem_fn = |threads| bytes(smem, threads)];
}
