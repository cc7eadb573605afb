// Written by `occ bind`, to be edited: each TODO marks a guess, or what the image does not tell.
// `image` is relative to the crate root.
// TODO: `u32`, `usize` and the like may stand for any integer of their size. The bits are the same.

use occ_runtime::{KernelArg, kernel};

/// Stands for `main::{lambda(float)#1}`.
#[derive(Clone, Copy, Debug, KernelArg)]
#[repr(C, align(1))]
pub struct MainLambdaFloat1(pub [u8; 1]);

/// Stands for `float4`.
#[derive(Clone, Copy, Debug, KernelArg)]
#[repr(C, align(16))]
pub struct Float4(pub [f32; 4]);

/// The bits of a 16-bit float.
// TODO: `half::f16` for `u16`, with occ-runtime's `f16` feature
pub type F16 = u16;

/// Stands for `uint3`.
#[derive(Clone, Copy, Debug, KernelArg)]
#[repr(C, align(4))]
pub struct Uint3(pub [u32; 3]);

/// Stands for `Pair<int, double>`.
#[derive(Clone, Copy, Debug, KernelArg)]
#[repr(C, align(8))]
pub struct PairIntDouble(pub [u8; 16]);

/// Stands for `Option`.
#[derive(Clone, Copy, Debug, KernelArg)]
#[repr(C, align(4))]
pub struct TypeOption(pub [u8; 8]);

#[kernel(image = "awkward.ptx", bounded, strict)]
extern "CUDA" {
    /// Launches `match`.
    // TODO: state `over`, or else the caller passes an `extent` of threads
    #[kernel(name = "match")]
    pub fn kernel_match();

    /// Launches `self`.
    // TODO: state `over`, or else the caller passes an `extent` of threads
    #[kernel(name = "self")]
    pub fn kernel_self();

    /// Launches `kernel`.
    // TODO: state `over`, or else the caller passes an `extent` of threads
    pub fn kernel();

    /// Launches `$1_price$`.
    // TODO: state `over`, or else the caller passes an `extent` of threads
    #[kernel(name = "$1_price$")]
    pub fn kernel_1_price();

    /// Launches `fooBar`.
    // TODO: state `over`, or else the caller passes an `extent` of threads
    #[kernel(name = "fooBar")]
    pub fn foo_bar_2();

    /// Launches `foo_bar`.
    // TODO: state `over`, or else the caller passes an `extent` of threads
    pub fn foo_bar();

    /// Launches `fill(int*)`.
    // TODO: state `over`, or else the caller passes an `extent` of threads
    #[kernel(name = "fill(int*)")]
    pub fn fill(arg0: &mut [i32]);

    /// Launches `fill(float*)`.
    // TODO: state `over`, or else the caller passes an `extent` of threads
    #[kernel(name = "fill(float*)")]
    pub fn fill_2(arg0: &mut [f32]);

    /// Launches `void apply<main::{lambda(float)#1}>(main::{lambda(float)#1})`.
    // TODO: state `over`, or else the caller passes an `extent` of threads
    #[kernel(name = "apply<main::{{lambda(float)#1}}>")]
    pub fn apply_main_lambda_float_1(
        // TODO: the fields of this struct
        arg0: MainLambdaFloat1,
    );

    /// Launches `hidden()`.
    // TODO: state `over`, or else the caller passes an `extent` of threads
    pub fn hidden();

    /// Launches `scalars(bool, char, short, int, unsigned int, long, unsigned long, float, double)`.
    // TODO: state `over`, or else the caller passes an `extent` of threads
    pub fn scalars(
        arg0: bool,
        arg1: i8,
        arg2: i16,
        arg3: i32,
        arg4: u32,
        arg5: i64,
        arg6: usize,
        arg7: f32,
        arg8: f64,
    );

    /// Launches `pointers(float const*, float4 const*, __half*, void*, int**, Box*)`.
    // TODO: state `over`, or else the caller passes an `extent` of threads
    pub fn pointers(
        arg0: &[f32],
        arg1: &[Float4],
        arg2: &mut [F16],
        // TODO: the element type; it points to `void`
        arg3: &mut [u8],
        // TODO: each element is a device address: `int*`
        arg4: &mut [u64],
        // TODO: the element type; it points to `Box`
        arg5: &mut [u8],
    );

    /// Launches `values(float4, uint3, __half, Mode, Pair<int, double>, Option)`.
    // TODO: state `over`, or else the caller passes an `extent` of threads
    pub fn values(
        arg0: Float4,
        arg1: Uint3,
        arg2: F16,
        // TODO: stands for `Mode`
        arg3: u32,
        // TODO: the fields of this struct
        arg4: PairIntDouble,
        // TODO: the fields of this struct
        arg5: TypeOption,
    );
}
