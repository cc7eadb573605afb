use occ_runtime::{LaunchOptions, RawBuffer, cudarc::driver::DeviceRepr, kernel};

type Real = f32;

#[repr(C)]
#[derive(Clone, Copy)]
struct Quad([f32; 4]);
unsafe impl DeviceRepr for Quad {}

#[kernel(image = "$OUT_DIR/stats.ptx", over = 1)]
unsafe extern "CUDA" {
    pub safe fn saxpy(a: f32, x: &[f32], n: usize);

    #[kernel(name = "count")]
    safe fn computed(#[value(1)] n: std::primitive::u64);
    #[kernel(name = "count")]
    safe fn buffer_for_number(x: Option<&mut [u32]>);
    #[kernel(name = "count")]
    safe fn float_by_alias(#[host] _uncounted: usize, n: Real);

    safe fn flag(on: i32);
    safe fn quad(q: Quad);
    safe fn real(x: i64);
    #[kernel(name = "real")]
    safe fn buffer_for_float(x: &[f64]);
    safe fn clear(x: f64);
}

#[kernel(image = "$OUT_DIR/signatures.cubin", name = "fill(int*, int)")]
unsafe fn in_cubin(x: &mut [i32], value: i64);

macro_rules! bind {
    ($name:ident, $ty:ty) => {
        #[kernel(image = "$OUT_DIR/stats.ptx")]
        unsafe fn $name(n: $ty);
    };
}
bind!(wide, u32);

fn calls(on: LaunchOptions, x: &RawBuffer<f32>) -> occ_runtime::Result<()> {
    saxpy(on, 2.0, x, 1)?;
    quad(on, Quad([0.0; 4]))?;
    unsafe { wide(on, 1, 1) }?;
    Ok(())
}

fn main() {}
