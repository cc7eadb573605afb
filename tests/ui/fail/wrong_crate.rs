#[occ_runtime::kernel(crate = nowhere, image = "$OUT_DIR/stats.ptx", over = 1)]
unsafe extern "CUDA" {
    safe fn count(n: u32);
    safe fn clear(x: &mut [f32]);
}

fn main() {}
