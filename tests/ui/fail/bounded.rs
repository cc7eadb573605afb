use occ_runtime::{LaunchOptions, kernel};

#[kernel(image = "$OUT_DIR/parameters.ptx", over = 1)]
extern "CUDA" {
    static WEIGHTS: [u32; 4];

    #[kernel(bounded)]
    fn weigh(x: &mut [u32], n: i32);
    #[kernel(name = "weigh")]
    safe fn unvouched(x: &mut [u32], n: i32);
    #[kernel(name = "weigh", bounded, dependent_launch)]
    fn early(x: &mut [u32], n: i32);
}

#[kernel(image = "$OUT_DIR/signatures.cubin", bounded)]
fn machine_code();

#[kernel(image = "$OUT_DIR/untestable.ptx", over = 1, bounded)]
extern "CUDA" {
    fn sample(out: &mut [f32], texture: u64);
    fn allocate(out: &mut [u64]);
    fn map_in_memory(map: &[u8]);
}

fn calls(on: LaunchOptions, out: &mut occ_runtime::RawBuffer<f32>) {
    let _ = sample(on, out, 0);
}

fn main() {}
