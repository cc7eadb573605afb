///
/// Launches the entry `attend_{T}_{dim}` of `PTX`, over `rows`.
///
/// # Safety
/// With these arguments, and any launch shape that the binding allows, the kernel must stay inside its
/// buffers and write only the `&mut` ones.
pub unsafe fn attend<'occ, T: KernelType>(
    on_: impl ::core::convert::Into<gpu::LaunchOptions<'occ>>,
    out: &mut (impl gpu::BufferMut<T> + ?::core::marker::Sized),
    mask: ::core::option::Option<&dyn gpu::Buffer<u8>>,
    rows: u32,
    dim: usize,
) -> gpu::Result<gpu::Plan> {
    use gpu::__private::__occ::{self, Plain as _, Shown as _};
    let __binding = const {
        &__occ::Binding {
            name: "attend",
            entry: &["attend_", "_", ""],
            params: &[
                __occ::Param::write::<T>("out", "& mut [T]"),
                __occ::Param::read::<u8>("mask", "Option < & [u8] >"),
                __occ::Param::value::<u32>("rows", "u32"),
            ],
            needs_reqntid: true,
            maps_items: true,
            ..__occ::Binding::PLAIN
        }
    };
    let __source = __occ::Source::image(PTX);
    let __name = [__occ::Part::of_type::<T>(false), (&__occ::Word(&dim)).part()];
    let mut __request = __occ::Request::new(__binding, __source, &__name);
    let __integers = [
        __occ::NO_INTEGER,
        __occ::NO_INTEGER,
        __occ::MaybeInteger(&rows).get(),
    ];
    __request.integers(&__integers);
    __request.over(rows)?;
    __request.items_per_block(1)?;
    let __launch = __request.plan(on_.into())?;
    unsafe {
        __launch
            .submit([
                &mut __occ::write::<T, _>("out", out),
                &mut __occ::read_or_null("mask", mask),
                &mut __occ::value::<u32>(&rows),
            ])
    }
}
/// Loads and checks the kernel of `attend`, to preload or inspect it.
pub fn load<T: KernelType>(
    ctx_: &::std::sync::Arc<gpu::cudarc::driver::CudaContext>,
    dim: usize,
) -> gpu::Result<gpu::Kernel> {
    use gpu::__private::__occ::{self, Plain as _, Shown as _};
    let __binding = const {
        &__occ::Binding {
            name: "attend",
            entry: &["attend_", "_", ""],
            params: &[
                __occ::Param::write::<T>("out", "& mut [T]"),
                __occ::Param::read::<u8>("mask", "Option < & [u8] >"),
                __occ::Param::value::<u32>("rows", "u32"),
            ],
            needs_reqntid: true,
            maps_items: true,
            ..__occ::Binding::PLAIN
        }
    };
    let __source = __occ::Source::image(PTX);
    let __name = [__occ::Part::of_type::<T>(false), (&__occ::Word(&dim)).part()];
    __binding.load(ctx_, __source, &__name)
}
