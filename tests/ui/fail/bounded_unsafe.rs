//! No expression of a `bounded` binding is evaluated where `unsafe` operations are allowed.

use occ_runtime::{LaunchOptions, Module, kernel};

const unsafe fn one() -> usize {
    1
}

const unsafe fn image() -> &'static str {
    ""
}

#[kernel(bounded, image = image())]
extern "CUDA" {
    static TABLE: u32;
}

#[kernel(bounded)]
extern "CUDA" {
    #[kernel(over = one(), smem = one(), requires = one() == 1)]
    fn keys();
    #[kernel(smem_fn = |_| one(), requires = |_| one() == 1)]
    fn closures(#[value(|_| one())] n: u32);
    fn marks(#[aligned(one())] x: &[f32], #[value(one())] n: u32);
    fn types(x: &[[f32; one()]]);
    #[kernel(tune(tile = [one()]), tune_by = one(), block = tile * one())]
    fn variants();

    unsafe fn vouched_by_callers(flags: &mut [bool]);
}

fn calls(on: LaunchOptions, module: &Module, flags: &mut occ_runtime::RawBuffer<bool>) {
    let _ = vouched_by_callers(on, module, 1, flags);
}

fn main() {}
