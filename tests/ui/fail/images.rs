use occ_runtime::{LaunchOptions, kernel};

#[kernel(image = "kernels/missing.ptx", over = 1)]
unsafe extern "CUDA" {
    safe fn first();
    safe fn second();
}

#[kernel(over = 1)]
unsafe extern "CUDA" {
    #[kernel(image = "$OUT_DIR/missing.ptx")]
    safe fn not_generated();
    #[kernel(image = "$OUT_DIR/folder")]
    safe fn folder();
    #[kernel(image = "$OUT_DIR/stats.ptx/inside.ptx")]
    safe fn unreadable();
    #[kernel(image = "$OUT_DIR/huge.ptx")]
    safe fn huge();
    #[kernel(image = "$OUT_DIR/signatures.cu")]
    safe fn source();
    #[kernel(image = "$OUT_DIR/empty.ptx")]
    safe fn empty();
    #[kernel(image = "$OUT_DIR/lfs.ptx")]
    safe fn lfs_pointer();
    #[kernel(image = "$OUT_DIR/cut.cubin")]
    safe fn cut_off();
    #[kernel(image = "$OUT_DIR/invalid.ptx")]
    safe fn invalid();
    #[kernel(image = "$OUT_DIR/notes.txt")]
    safe fn unrecognized();
    #[kernel(image = ".version 8.0\n.target sm_75\n")]
    safe fn text();
}

#[kernel(image = "$OUT_DIR/stats.ptx", over = 1)]
unsafe extern "CUDA" {
    safe fn histogramm();
    #[kernel(name = "convolve")]
    safe fn nothing_close();
    safe fn saxpy(a: f32, x: &[f32]);
    safe fn count(n: u32, extra: f32);
    #[kernel(items_per_block = 1)]
    safe fn nothing();
}

#[kernel(image = "$OUT_DIR/signatures.cubin", over = 1)]
unsafe extern "CUDA" {
    #[kernel(name = "scale<float, 3>")]
    safe fn scale(x: &mut [f32]);
    safe fn fill(x: &mut [f32], value: f32);
    safe fn no_params(n: u32);
}

fn calls(on: LaunchOptions) -> occ_runtime::Result<()> {
    first(on)?;
    source(on)?;
    histogramm(on)?;
    count(on, 1, 2.0)?;
    Ok(())
}

fn main() {}
