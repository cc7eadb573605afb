//! The names that 7c4221d added.

use std::fmt::{Debug, Display};
use std::io;

use occ_build::Build;
use occ_runtime::cudarc::driver::{
    CudaSlice, CudaStream, DevicePtr, DevicePtrMut, PinnedHostSlice,
};
use occ_runtime::model::{Preview, PreviewBuffer};
use occ_runtime::{
    AnyBuffer, AnyBufferMut, AnyView, AnyViewMut, Buffer, BufferMut, Error, Global, Graph, Held,
    HeldView, KernelArg, LaunchOptions, Module, Plan, RawBuffer, Result, Stray, StrayKind,
    try_hold,
};

type Slice = CudaSlice<u8>;
type Own = Result<usize, Box<dyn std::error::Error>>;

functions! {
    |on| on.untuned().checked() => fn(LaunchOptions<'_>) -> LaunchOptions<'_>;
    |on, a| on.hold(a, |a| Ok(a.len())) => for<'a> fn(LaunchOptions<'a>, &'a Slice) -> Result<usize>;
    |plan| plan.reason().to_string() => fn(Plan) -> String;

    |on, a| try_hold(on, a, |_| Err(io::Error::other("").into())) => fn(&CudaStream, &Slice) -> Own;
    Graph::new => fn() -> Graph;
    |graph, on, a| graph.run(on, a, |a| Ok(a.len())) => fn(&mut Graph, &CudaStream, &Slice) -> Result<usize>;
    |graph, on, a| graph.try_run(on, a, |a| Ok(a.len())) => fn(&mut Graph, &CudaStream, &Slice) -> Own;
    |held| held.slice(1..).slice(..1) => for<'a> fn(&'a Held<'_, u8>) -> HeldView<'a, u8>;
    |held| held.slice_mut(1..) => for<'a> fn(&'a mut Held<'_, u8>) -> Held<'a, u8>;
    |held| held.split_at_mut(1).1 => for<'a> fn(&'a mut Held<'_, u8>) -> Held<'a, u8>;
    |view| (view.len(), view.is_empty()) => fn(HeldView<'_, u8>) -> (usize, bool);

    Module::global => fn(&Module, &str) -> Result<Global<[f32; 4]>>;
    Module::global_unchecked => unsafe fn(&Module, &str) -> Result<Global<u8>>;
    Global::<u8>::write => fn(&Global<u8>, &CudaStream, &u8) -> Result<()>;
    Global::<u8>::read => fn(&Global<u8>, &CudaStream) -> Result<u8>;
    Global::<u8, false>::write => unsafe fn(&Global<u8, false>, &CudaStream, &u8) -> Result<()>;
    Global::<u8, false>::read => unsafe fn(&Global<u8, false>, &CudaStream) -> Result<u8>;

    |a| AnyView::new(a).slice(1..) => fn(&Slice) -> AnyView<'_>;
    |a| AnyViewMut::new(a).slice(1..) => fn(&mut Slice) -> AnyViewMut<'_>;
    AnyBuffer::any_view => fn(&Slice) -> AnyView<'_>;
    AnyBufferMut::any_view_mut => fn(&mut Slice) -> AnyViewMut<'_>;
    |view| (view.len(), view.is_empty()) => fn(AnyView<'_>) -> (usize, bool);
    |view| (view.len(), view.is_empty()) => fn(AnyViewMut<'_>) -> (usize, bool);
    |view| (view.suffix(), view.element_size()) => fn(AnyView<'_>) -> (&'static str, usize);
    |view| (view.suffix(), view.element_size()) => fn(AnyViewMut<'_>) -> (&'static str, usize);

    Preview::buffer => fn(usize) -> PreviewBuffer<u8>;
    |a| a.slice(1..) => fn(&PreviewBuffer<u8>) -> HeldView<'_, u8>;
    |a| a.slice_mut(1..) => fn(&mut PreviewBuffer<u8>) -> Held<'_, u8>;
    |a| a.split_at_mut(1).1 => fn(&mut PreviewBuffer<u8>) -> Held<'_, u8>;

    occ_build::compile => fn(&'static str);
    Build::new => fn() -> Build;
    |build| build.architectures([80]).include("a").define("B", 1).flag("-c") => fn(&mut Build) -> &mut Build;
    Build::compile => fn(&Build, &'static str);
}

fields! {
    Stray {
        kernel: String, kind: StrayKind, writes: bool, parameter: Option<String>, element: i64, len: usize,
        block: [u32; 3], thread: [u32; 3], line: Option<(String, u32)>
    }
}

variants! { StrayKind: OutOfBounds, Misaligned, Null, ReadOnly }
variants! {
    Error:
    Driver { detail: String },
    Requires { detail: String },
    Finding { kernel: String, finding: &'static str, reason: String },
    Misaligned { kernel: String, parameter: &'static str, address: u64, align: u64 },
    Stray { 0: Box<Stray> },
}

#[derive(KernelArg)]
struct Derived(u8);

implement! {
    [Debug + Default] for Graph, Build;
    [Debug + Clone] for Build, Global<u8>, Global<u8, false>;
    [Debug + Clone + Eq + Display] for Stray;
    [Debug + Copy + Eq] for StrayKind;
    [Debug] for PreviewBuffer<u8>;
    [Copy] for AnyView<'_>;
    [KernelArg] for Derived, [Derived; 2];
    [Buffer<u8> + DevicePtr<u8> + AnyBuffer] for HeldView<'_, u8>, Held<'_, u8>;
    [DevicePtrMut<u8>] for Held<'_, u8>;
    [BufferMut<u8> + AnyBufferMut] for Slice, PinnedHostSlice<u8>, RawBuffer<u8>, Held<'_, u8>, PreviewBuffer<u8>;
    [AnyBufferMut] for AnyViewMut<'_>;
}
