static WEIGHTS: ::occ_runtime::Global<[f32; 4], true> = {
    use ::occ_runtime::__private::__occ;
    let __source = || {
        let __source = __occ::Source::image(PTX);
        __source
    };
    unsafe { __occ::global("WEIGHTS", __source) }
};
///
/// Launches the entry `mix_{x}` of `PTX`, over `x.len()`.
///
/// # Safety
/// With these arguments, and any launch shape that the binding allows, the kernel must stay inside its
/// buffers and write only the `&mut` ones.
unsafe fn mix<'occ>(
    on_: impl ::core::convert::Into<::occ_runtime::LaunchOptions<'occ>>,
    x: &mut dyn ::occ_runtime::AnyBufferMut,
    mut parts: [&(impl ::occ_runtime::Buffer<f32> + ?::core::marker::Sized); 2],
    mut job: Job<'_>,
    shape: [usize; 2],
) -> ::occ_runtime::Result<::occ_runtime::Plan> {
    use ::occ_runtime::__private::__occ::{self, Unprobed as _};
    let __binding = const {
        &__occ::Binding {
            name: "mix",
            entry: &["mix_", ""],
            params: &[
                __occ::Param::write::<()>("x", "& mut [_]"),
                __occ::Param::read::<f32>("parts", "[& [f32]; 2]").times(2),
                __occ::Probe::<Job<'_>>::PARAM.named("job", "Job < '_ >"),
                __occ::Param::value::<i32>("shape", "i32"),
                __occ::Param::value::<i32>("shape", "i32"),
            ],
            ..__occ::Binding::PLAIN
        }
    };
    let mut x = ::occ_runtime::AnyBufferMut::any_view_mut(x);
    let __from_shape = __binding.value::<[i32; 2]>("shape", shape)?;
    let __source = __occ::Source::image(PTX);
    let __name = [x.part(false)];
    let mut __request = __occ::Request::new(__binding, __source, &__name);
    let __integers = [
        __occ::NO_INTEGER,
        __occ::NO_INTEGER,
        __occ::MaybeInteger(&job).get(),
        __occ::MaybeInteger(&__from_shape[0]).get(),
        __occ::MaybeInteger(&__from_shape[1]).get(),
    ];
    __request.integers(&__integers);
    __request.over(x.len())?;
    let __launch = __request.plan(on_.into())?;
    unsafe {
        __launch
            .submit([
                &mut __occ::write_any("x", &mut x),
                &mut __occ::packed(
                    __occ::Each(__occ::pointer::<f32>()),
                    &__binding.params[1],
                    &mut parts,
                ),
                &mut __occ::Probe::<Job<'_>>::MEMBER
                    .argument::<Job<'_>>(&__binding.params[2], &mut job),
                &mut __occ::value::<i32>(&__from_shape[0]),
                &mut __occ::value::<i32>(&__from_shape[1]),
            ])
    }
}
