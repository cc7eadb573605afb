use occ_runtime::{Buffer, BufferMut, KernelArg, cudarc::driver::CudaSlice, kernel};

#[derive(KernelArg)]
enum Choice {}

#[derive(KernelArg)]
struct Spelling<'a> {
    host: &'a [f32],
    raw: *const f32,
    #[aligned(16)]
    number: u32,
}

#[derive(KernelArg)]
#[repr(C, packed)]
struct Packed(u8, u32);

#[derive(KernelArg)]
struct Owning(String);

#[derive(KernelArg)]
struct NoBuffer<'a>(&'a Vec<f32>);

#[derive(KernelArg)]
struct Short<'a>(&'a mut CudaSlice<f32>);

#[derive(KernelArg)]
struct Shared<'a>(&'a dyn Buffer<f32>, &'a dyn Buffer<f32>);

#[derive(KernelArg)]
struct Numbers<'a>(&'a mut dyn BufferMut<f32>, i32, i32);

#[kernel(image = "$OUT_DIR/parameters.ptx", name = "product", over = 1, strict)]
unsafe extern "CUDA" {
    fn short_struct(pair: Short<'_>, n: i32);
    fn shared_field(pair: Shared<'_>, n: i32);
    fn numbers_for_a_pointer(pair: Numbers<'_>, n: i32);
    fn long_array(pair: [&mut [f32]; 3], n: i32);
    fn shared_array(pair: [&[f32]; 2], n: i32);
    fn other_elements(pair: [&mut [i32]; 2], n: i32);
}

const TWO: usize = 2;

#[kernel(image = "$OUT_DIR/parameters.ptx", over = 1)]
unsafe extern "CUDA" {
    #[kernel(name = "add_{x}")]
    safe fn type_unchecked(out: &mut [_], x: &[_], n: i32);
    #[kernel(name = "bump_{by}")]
    fn optional_in_name(x: &mut [_], by: Option<&[_]>, n: i32);
    #[kernel(name = "absent_{x}", strict)]
    fn no_entry(x: &[_]);
    fn erased_array(parts: [&[_]; 2]);

    fn spread_number(#[spread] n: i32);
    fn spread_by_name(#[spread] shape: [i32; TWO]);
    fn spread_buffers(#[spread] parts: [&[f32]; 2]);
    #[kernel(name = "ramp")]
    fn spread_too_far(out: &mut [u32], #[spread] shape: [i32; 5]);
    fn from_nothing(#[from] n: i32);
    fn from_buffer(#[from(usize)] x: &[f32]);
    #[kernel(name = "weigh")]
    fn from_float(x: &mut [u32], #[from(f32)] n: i32);

    safe static WEIGHTS: [u32; 3];
    safe static WEIGHT: [u32; 4];
    static mut launches: u32;
    #[kernel(name = "tables::bias", tune)]
    static BIAS: u32;
    #[kernel(name = "launches")]
    static COUNT: u32;
    #[kernel(name = "add_{x}")]
    safe fn add(out: &mut [u32], x: &[_], n: i32);
}

#[kernel]
unsafe extern "CUDA" {
    static NO_IMAGE: u32;
}

fn unvouched(stream: &occ_runtime::cudarc::driver::CudaStream) {
    let _ = COUNT.write(stream, &1);
}

fn invalid_values(module: &occ_runtime::Module) {
    let _ = module.global::<bool>("flag");
}

fn host_memory(stream: &occ_runtime::cudarc::driver::CudaStream, out: &mut CudaSlice<u32>) {
    let _ = add(stream, out, &vec![1u32], 1);
}

fn main() {}
