unsafe fn reduce<'occ>(
    on_: impl ::core::convert::Into<::occ_runtime::LaunchOptions<'occ>>,
    module_: &impl ::occ_runtime::KernelSource,
    slots: u32,
) -> ::occ_runtime::Result<::occ_runtime::Plan> {
    use ::occ_runtime::__private::__occ;
    let __binding = const {
        &__occ::Binding {
            name: "reduce",
            entry: &["reduce"],
            params: &[
                __occ::Param::value::<i32>("i32"),
                __occ::Param::value::<u64>("u64"),
            ],
            index: __occ::Index::U64,
            cooperative: true,
            ..__occ::Binding::PLAIN
        }
    };
    let null: u64 = 0;
    let __source = ::occ_runtime::KernelSource::source(module_);
    let mut __request = __occ::Request::new(__binding, __source, &[]);
    let __launch = __request.plan(on_.into())?;
    __binding
        .require(
            __launch.ask::<bool>(|plan| plan.grid.x <= slots)?,
            "| plan | plan.grid.x <= slots",
        )?;
    let threads = __binding.value::<i32>("threads", __launch.ask(|plan| plan.block.x)?)?;
    let __args = [__launch.value::<i32>(&threads), __launch.value::<u64>(&null)];
    unsafe { __launch.submit(&__args) }
}
