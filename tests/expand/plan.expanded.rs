///
/// Launches the entry `reduce` of the given module, with as many blocks as are resident at once.
///
/// The call is refused unless:
/// - `| plan | plan.grid.x <= slots`
///
/// # Safety
/// With these arguments, and any launch shape that the binding allows, the kernel must stay inside its
/// buffers and write only the `&mut` ones.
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
                __occ::Param::value::<i32>("threads", "i32"),
                __occ::Param::value::<u64>("null", "u64"),
            ],
            index: __occ::IndexType::U64,
            constants: &[
                __occ::Constant {
                    param: 1,
                    value: ::core::option::Option::Some(0),
                },
            ],
            cooperative: true,
            sees_plan: true,
            maps_items: true,
            limits_block: true,
            states_block: true,
            ..__occ::Binding::PLAIN
        }
    };
    let null: u64 = 0;
    let __source = ::occ_runtime::KernelSource::source(module_);
    let mut __request = __occ::Request::new(__binding, __source, &[]);
    let __integers = [__occ::NO_INTEGER, __occ::MaybeInteger(&null).get()];
    __request.integers(&__integers);
    let __launch = __request
        .plan_where(
            on_.into(),
            |__plan| {
                __binding
                    .require(
                        __occ::ask::<bool>(__plan, |plan| plan.grid.x <= slots),
                        "| plan | plan.grid.x <= slots",
                        || ::std::format!("slots = {}", slots),
                    )?;
                let threads = __binding
                    .value::<i32>("threads", __occ::ask(__plan, |plan| plan.block.x))?;
                ::core::result::Result::Ok((__occ::At::<0>, threads, ()))
            },
        )?;
    unsafe { __launch.submit([&mut __occ::FromPlan, &mut __occ::value::<u64>(&null)]) }
}
