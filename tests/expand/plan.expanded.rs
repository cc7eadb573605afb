#[allow(clippy::too_many_arguments, clippy::missing_safety_doc, non_snake_case)]
unsafe fn reduce<'occ>(
    on: impl ::core::convert::Into<::occ_runtime::LaunchOptions<'occ>>,
    module: &impl ::occ_runtime::KernelSource,
    slots: u32,
) -> ::occ_runtime::Result<::occ_runtime::Plan> {
    use ::occ_runtime::__private::__occ;
    let binding = const {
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
    let source = ::occ_runtime::KernelSource::source(module);
    let name = [];
    let mut request = __occ::Request::new(binding, source, &name);
    let launch = request.plan(on.into())?;
    binding
        .require(
            launch.ask::<bool>(|plan| plan.grid.x <= slots)?,
            "| plan | plan.grid.x <= slots",
        )?;
    let threads = binding.value::<i32>("threads", launch.ask(|plan| plan.block.x)?)?;
    let args = [launch.value::<i32>(&threads), launch.value::<u64>(&null)];
    unsafe { launch.submit(&args) }
}
