use occ_runtime::{LaunchOptions, Module, RawBuffer, cudarc::driver::CudaSlice, kernel};

#[kernel]
struct NoFunction;

#[kernel]
unsafe fn with_body(n: u32) {
    let _ = n;
}

#[kernel]
extern "CUDA" {
    fn unvouched();
}

#[kernel]
unsafe extern "system" {
    fn other_abi();
}

#[kernel(image = "$OUT_DIR/stats.ptx", over = 1)]
safe fn nothing();

#[kernel]
unsafe extern "CUDA" {
    type Counter;

    #[kernel(over = 1)]
    safe fn without_image();
    #[kernel(image = "$OUT_DIR/stats.ptx", name = "nothing")]
    safe fn without_extent();

    const fn constant();
    async fn asynchronous();
    fn variadic(n: u32, ...);
    fn returning() -> u32;
    fn method(&self);
    fn body_in_block() {}

    fn pattern((a, b): (u32, u32));
    fn conditional(#[cfg(unix)] n: u32);
    fn marked_twice(#[host] #[value(1)] n: u32);
    fn host_with_arguments(#[host(1)] n: u32);
    fn value_without_expression(#[value] n: u32);
    fn value_of_two(#[value(1, 2)] n: u32);
    fn misspelt_mark(#[valeu(1)] n: u32);
    fn computed_buffer(#[value(0)] x: &[f32]);
    fn host_reference(x: &f32);
    fn raw_pointer(x: *mut f32);
    fn cudarc_slice(x: &CudaSlice<f32>);
    fn vector(x: Vec<f32>);
    fn bare_slice(x: [f32]);
    fn anonymous_type(x: impl Copy);

    #[kernel(name = " ")]
    fn empty_name();
    #[kernel(name = "fill_{T")]
    fn open_brace<T>();
    #[kernel(name = "fill_T}")]
    fn close_brace<T>();
    #[kernel(name = "attend_{head_dmi}", loader = load_attend)]
    fn misspelt_hole(#[host] head_dim: usize);
    #[kernel(name = "fill_{T}")]
    fn unknown_hole();
    #[kernel(name = "fill_{x}")]
    fn buffer_in_name(x: &[f32]);
    #[kernel(name = "fill_{threads}")]
    fn plan_in_name(#[value(|plan| plan.block.x)] threads: u32);
}

fn calls(on: LaunchOptions, module: &Module, x: &CudaSlice<f32>, raw: &mut RawBuffer<f32>) -> occ_runtime::Result<()> {
    let _ = NoFunction;
    nothing(on)?;
    without_image(on)?;
    without_extent(on)?;
    load_attend(x.context(), module, 64)?;
    unsafe {
        with_body(on, module, 1, 2)?;
        unvouched(on, module, 1)?;
        returning(on, module, 1)?;
        pattern(on, module, 1, (2, 3))?;
        value_without_expression(on, module, 1)?;
        misspelt_mark(on, module, 1)?;
        raw_pointer(on, module, 1, raw)?;
        cudarc_slice(on, module, 1, x)?;
        vector(on, module, 1, x)?;
        misspelt_hole(on, module, 1, 64)?;
    }
    Ok(())
}

fn main() {}
