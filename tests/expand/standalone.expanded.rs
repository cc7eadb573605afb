///
/// Launches the entry `histogram` of the given module, over the given extent.
///
/// # Safety
/// With these arguments, and any launch shape that the binding allows, the kernel must stay inside its
/// buffers and write only the `&mut` ones.
unsafe fn histogram<'occ>(
    on_: impl ::core::convert::Into<::occ_runtime::LaunchOptions<'occ>>,
    module_: &impl ::occ_runtime::KernelSource,
    extent_: impl ::occ_runtime::Shape,
    bins: &mut (impl ::occ_runtime::BufferMut<u32> + ?::core::marker::Sized),
    data: &(impl ::occ_runtime::Buffer<u32> + ?::core::marker::Sized),
    n: usize,
) -> ::occ_runtime::Result<::occ_runtime::Plan> {
    use ::occ_runtime::__private::__occ;
    let __binding = const {
        &__occ::Binding {
            name: "histogram",
            entry: &["histogram"],
            params: &[
                __occ::Param::write::<u32>("bins", "& mut [u32]"),
                __occ::Param::read::<u32>("data", "& [u32]"),
                __occ::Param::value::<usize>("n", "usize"),
            ],
            has_smem: true,
            ..__occ::Binding::PLAIN
        }
    };
    let __source = ::occ_runtime::KernelSource::source(module_);
    let mut __request = __occ::Request::new(__binding, __source, &[]);
    let __integers = [
        __occ::NO_INTEGER,
        __occ::NO_INTEGER,
        __occ::MaybeInteger(&n).get(),
    ];
    __request.integers(&__integers);
    __request.over(extent_)?;
    __request.smem(2048)?;
    let __launch = __request.plan(on_.into())?;
    unsafe {
        __launch
            .submit([
                &mut __occ::write::<u32, _>("bins", bins),
                &mut __occ::read::<u32, _>("data", data),
                &mut __occ::value::<usize>(&n),
            ])
    }
}
