#![deny(deprecated)]

use occ_runtime::kernel;

const PTX: &str = "";

#[kernel(image = PTX, over = n)]
unsafe extern "CUDA" {
    #[kernel(tune(tile))]
    fn no_values(n: i32);

    #[kernel(tune(tile = 32), block = tile)]
    fn one_value(n: i32);

    #[kernel(tune(tile = 32..), block = tile)]
    fn endless(n: i32);

    #[kernel(tune(tile = 4..4), block = tile)]
    fn empty(n: i32);

    #[kernel(tune(n = [1, 2]))]
    fn shadows(n: i32);

    #[kernel(tune(tile = [32, 64], stages = 2..=4), block = tile)]
    fn unread(n: i32);

    #[kernel(tune(tile = [32, n]), block = tile)]
    fn not_constant(n: i32);

    #[kernel(tune(a = 0..20, b = 0..20), smem = a * b)]
    fn too_many(n: i32);

    #[kernel(tune_by = n)]
    fn size_alone(n: i32);

    #[kernel(tune, tune_by = (n, n, n, n, n, n, n, n, n))]
    fn nine_sizes(n: i32);

    #[kernel(tune, tolerance = 1e-3)]
    fn tolerance_alone(n: i32);

    #[kernel(tune(tile = [32, 64]), block = tile, tune_by = n / tile)]
    fn size_of_variant(n: i32);

    #[kernel(tune(width = [1, 4]))]
    fn extent_of_value(#[host] len: i32, #[value(len / width)] n: i32);

    #[kernel(tune(width = [1, 4]), name = "fill_{twice}")]
    fn name_of_value(n: i32, #[value(2 * width)] twice: i32);

    #[kernel(tune(width = [1, 4]), image = [PTX; 9][twice as usize])]
    fn image_of_value(n: i32, #[value(2 * width)] twice: i32);

    #[kernel(tune(tile = [32, 64]), block = tile, batch_invariant)]
    fn invariant(n: i32);
}

#[kernel(over = n, checker = check)]
unsafe extern "CUDA" {
    #[kernel(tune(which = 0..2), image = [PTX; 2][which])]
    fn checked_images(n: i32);
}

#[kernel(image = "$OUT_DIR/variants.ptx", name = "add_{width}", over = n)]
unsafe extern "CUDA" {
    #[kernel(tune(width = [3, 5]))]
    fn no_entry(data: &mut [u32], n: i32, stages: u32);

    #[kernel(tune(width = 1..=4))]
    fn some_entries(data: &mut [u32], n: i32, stages: u32);

    #[kernel(tune(width = [1, 2]))]
    fn too_few(data: &mut [u32], n: i32);

    #[kernel(tune(width = [1, 2]))]
    fn too_wide(data: &mut [u32], n: i32, stages: u64);

    #[kernel(tune(width = 1..=4), requires = width != 3)]
    fn right(data: &mut [u32], n: i32, stages: u32);
}

fn main() {}
