#[allow(clippy::too_many_arguments, clippy::missing_safety_doc, non_snake_case)]
unsafe fn histogram<'occ>(
    on: impl ::core::convert::Into<::occ_runtime::LaunchOptions<'occ>>,
    module: &impl ::occ_runtime::KernelSource,
    extent: impl ::occ_runtime::Shape,
    bins: &mut (impl ::occ_runtime::BufferMut<u32> + ?::core::marker::Sized),
    data: &(impl ::occ_runtime::Buffer<u32> + ?::core::marker::Sized),
    n: usize,
) -> ::occ_runtime::Result<::occ_runtime::Plan> {
    use ::occ_runtime::__private::__occ;
    let binding = const {
        &__occ::Binding {
            name: "histogram",
            entry: &["histogram"],
            params: &[
                __occ::Param::buffer("& mut [u32]"),
                __occ::Param::buffer("& [u32]"),
                __occ::Param::value::<usize>("usize"),
            ],
            ..__occ::Binding::PLAIN
        }
    };
    let source = ::occ_runtime::KernelSource::source(module);
    let name = [];
    let mut request = __occ::Request::new(binding, source, &name);
    request.over(extent)?;
    request.smem(2048)?;
    let launch = request.plan(on.into())?;
    let args = [
        launch.write::<u32, _>("bins", bins)?,
        launch.read::<u32, _>("data", data)?,
        launch.value::<usize>(&n),
    ];
    unsafe { launch.submit(&args) }
}
