unsafe fn clear<'occ>(
    on_: impl ::core::convert::Into<::occ_runtime::LaunchOptions<'occ>>,
    x: &mut (impl ::occ_runtime::BufferMut<f32> + ?::core::marker::Sized),
) -> ::occ_runtime::Result<::occ_runtime::Plan> {
    use ::occ_runtime::__private::__occ;
    let __binding = const {
        &__occ::Binding {
            name: "clear",
            entry: &["clear"],
            params: &[__occ::Param::buffer("& mut [f32]")],
            grid_stride: true,
            ..__occ::Binding::PLAIN
        }
    };
    let __source = __occ::Source::image(PTX);
    let mut __request = __occ::Request::new(__binding, __source, &[]);
    __request.over(x.len())?;
    let mut __tuner = <__occ::Tuner as ::core::default::Default>::default();
    let __launch = __request.tune(on_.into(), &mut __tuner)?;
    __tuner
        .run(
            __launch,
            #[inline(always)]
            |__launch| {
                let __args = [__launch.write::<f32, _>("x", x)?];
                unsafe { __launch.submit(&__args) }
            },
        )
}
