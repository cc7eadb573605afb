///
/// Launches the entry `clear<{width}>` of `PTX`, over `x.len()`.
///
/// # Safety
/// With these arguments, and any launch shape that the binding allows, the kernel must stay inside its
/// buffers and write only the `&mut` ones.
unsafe fn clear<'occ>(
    on_: impl ::core::convert::Into<::occ_runtime::LaunchOptions<'occ>>,
    x: &mut (impl ::occ_runtime::BufferMut<f32> + ?::core::marker::Sized),
) -> ::occ_runtime::Result<::occ_runtime::Plan> {
    use ::occ_runtime::__private::__occ::{self, Plain as _, Shown as _};
    let __binding = const {
        &__occ::Binding {
            name: "clear",
            entry: &["clear<", ">"],
            params: &[
                __occ::Param::write::<f32>("x", "& mut [f32]"),
                __occ::Param::value::<i32>("n", "i32"),
            ],
            maps_items: true,
            ..__occ::Binding::PLAIN
        }
    };
    let __tuner = __occ::Tuner::new([&__occ::write::<f32, _>("x", x)]);
    let __values_width = const { &([1, 4]) };
    let __named = [__occ::Lists::named("width", __values_width)];
    let __lists = __occ::Lists::new(__binding, &__named)?;
    let mut __chooser = __occ::Chooser::new(__tuner, on_.into());
    loop {
        let __source = __occ::Source::image(PTX);
        let __family = __occ::Family {
            binding: __binding,
            lists: __lists,
            source: __source,
            name: &[__occ::Part::Text("{width}")],
            keys: 17643752263337051393,
            requires_call: false,
            size: __occ::Size::NONE.and_all(__binding, "extent", x.len())?,
            tolerance: ::core::option::Option::None,
        };
        let __launch = __chooser
            .plan(
                __family,
                (__binding, __source, __values_width),
                #[inline(always)]
                |(__binding, __source, __values_width), mut __variant, mut __purpose| {
                    let width = __variant.pick(__values_width);
                    let __name = [(&__occ::Word(&width)).part()];
                    if __purpose.ends_at(__source, &__name) {
                        return ::core::result::Result::Ok(::core::option::Option::None);
                    }
                    let n = __binding.value::<i32>("n", x.len() / width)?;
                    let mut __request = __occ::Request::new(
                        __binding,
                        __source,
                        &__name,
                    );
                    let __integers = [__occ::NO_INTEGER, __occ::MaybeInteger(&n).get()];
                    __request.integers(&__integers);
                    __request.over(x.len())?;
                    __request.items_per_thread(width)?;
                    __purpose
                        .plan(
                            &mut __request,
                            |__plan| {
                                ::core::result::Result::Ok((__occ::At::<1>, n, ()))
                            },
                        )
                },
            )?;
        let __plan = unsafe {
            __chooser
                .submit(
                    __launch,
                    [&mut __occ::write::<f32, _>("x", x), &mut __occ::FromPlan],
                    __occ::Original,
                )
        }?;
        if let ::core::option::Option::Some(__plan) = __plan {
            break ::core::result::Result::Ok(__plan);
        }
    }
}
