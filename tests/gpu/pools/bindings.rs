use occ_runtime::{TensorMap, TensorMapMut, kernel};

#[kernel(image = "tests/gpu/kernels/pools.ptx", over = out.len(), grid_stride)]
unsafe extern "CUDA" {
    #[kernel(requires = a.len() >= out.len() && b.len() >= out.len())]
    pub safe fn sum(out: &mut [u32], a: &[u32], b: &[u32], salt: u32, #[value(out.len())] n: i32);

    #[kernel(requires = x.len() == out.len() && !cycle.is_empty())]
    pub safe fn add_cycle(
        out: &mut [u32],
        x: &[u32],
        #[upload] cycle: &[u32],
        #[value(cycle.len())] period: i32,
        #[value(out.len())] n: i32,
    );

    #[kernel(name = "fill_{value}", requires = out.suffix() == value.suffix())]
    pub safe fn fill(out: &mut [_], value: _, #[value(out.len())] n: i32);
}

#[kernel(image = "tests/gpu/kernels/graphs.ptx", name = "stir_behind", over = n, grid_stride)]
unsafe extern "CUDA" {
    pub fn stir_behind(#[upload] table: &[u64], #[reaches] x: &mut [u32], salt: u32, n: i32);
    pub fn stir_hidden(#[upload] table: &[u64], salt: u32, n: i32);
}

#[kernel(image = "tests/gpu/kernels/tensor_maps.ptx")]
unsafe extern "CUDA" {
    #[kernel(grid = (to.dims::<2>()[1].div_ceil(32), to.dims::<2>()[0].div_ceil(8)), block = 128)]
    #[kernel(requires = from.tile() == [8, 32] && to.tile() == [8, 32])]
    pub fn add_tiles(from: TensorMap<f32>, to: TensorMapMut<f32>, add: f32);

    #[kernel(grid = 1, block = 128)]
    pub fn show_box(from: TensorMap<f32>, out: &mut [f32], #[value(out.len())] count: i32);

    #[kernel(over = x.len(), grid_stride)]
    pub safe fn stir_waiting(x: &mut [u32], salt: u32, #[value(x.len())] n: i32);
}

#[kernel(image = "tests/gpu/kernels/clusters.ptx", grid = 4, block = 32, cluster = blocks)]
pub unsafe fn cluster_size(size: &mut [u32], #[host] blocks: u32);
