use occ_runtime::{KernelType, LaunchOptions, Module, RawBuffer, cudarc::driver::DeviceRepr, kernel};

#[repr(C)]
struct Byte(u8);
unsafe impl DeviceRepr for Byte {}

impl KernelType for Byte {
    const SUFFIX: &'static str = "f64";
}

#[kernel(name = "clear_{T}", over = x.len())]
unsafe fn clear<T: KernelType>(x: &mut [T]);

fn call(on: LaunchOptions, module: &Module, x: &mut RawBuffer<Byte>) {
    let _ = unsafe { clear(on, module, x) };
}

fn main() {
    std::hint::black_box(call as fn(_, _, _));
}
