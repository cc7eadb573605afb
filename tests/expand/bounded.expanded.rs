static WEIGHTS: ::occ_runtime::Global<[f32; 4], true> = {
    use ::occ_runtime::__private::__occ;
    __occ::assert_any_bits::<[f32; 4]>();
    let __source = || {
        let __source = __occ::Source::image(PTX);
        __source
    };
    unsafe { __occ::global("WEIGHTS", __source) }
};
///
/// Launches the entry `weigh_{T}` of `PTX`, over `out.len()`.
/// It is `bounded`: an access outside its buffers is an error, and is never made.
pub fn weigh<'occ, T: KernelType + ::occ_runtime::AnyBits>(
    on_: impl ::core::convert::Into<::occ_runtime::LaunchOptions<'occ>>,
    out: &mut (impl ::occ_runtime::BufferMut<T> + ?::core::marker::Sized),
    counts: &mut dyn ::occ_runtime::AnyBufferMut,
    mut job: Job<'_>,
) -> ::occ_runtime::Result<::occ_runtime::Plan> {
    use ::occ_runtime::__private::__occ::{self, Unprobed as _};
    let __binding = const {
        &__occ::Binding {
            name: "weigh",
            entry: &["weigh_", ""],
            params: &[
                __occ::Param::write::<T>("out", "& mut [T]"),
                __occ::Param::write::<()>("counts", "& mut [_]"),
                __occ::Probe::<Job<'_>>::PARAM.named("job", "Job < '_ >"),
            ],
            bounded: true,
            ..__occ::Binding::PLAIN
        }
    };
    let mut counts = ::occ_runtime::AnyBufferMut::any_view_mut(counts);
    __occ::assert_any_bits::<T>();
    __occ::assert_writes::<Job<'_>, _>();
    let __source = __occ::Source::image(PTX);
    let __name = [__occ::Part::of_type::<T>(false)];
    let mut __request = __occ::Request::new(__binding, __source, &__name);
    let __integers = [
        __occ::NO_INTEGER,
        __occ::NO_INTEGER,
        __occ::MaybeInteger(&job).get(),
    ];
    __request.integers(&__integers);
    __request.over(out.len())?;
    let __launch = __request.plan(on_.into())?;
    __occ::require_numbers(__binding, "counts", ::core::option::Option::Some(&counts))?;
    unsafe {
        __launch
            .submit_as(
                [
                    &mut __occ::write::<T, _>("out", out),
                    &mut __occ::write_any("counts", &mut counts),
                    &mut __occ::Probe::<Job<'_>>::MEMBER
                        .argument::<Job<'_>>(&__binding.params[2], &mut job),
                ],
                __occ::Bounded(__occ::Original),
            )
    }
}
