#[allow(clippy::too_many_arguments, clippy::missing_safety_doc, non_snake_case)]
unsafe fn clear<'occ>(
    on: impl ::core::convert::Into<::occ_runtime::LaunchOptions<'occ>>,
    x: &mut (impl ::occ_runtime::BufferMut<f32> + ?::core::marker::Sized),
) -> ::occ_runtime::Result<::occ_runtime::Plan> {
    use ::occ_runtime::__private::__occ;
    let binding = const {
        &__occ::Binding {
            name: "clear",
            entry: &["clear"],
            params: &[__occ::Param::buffer("& mut [f32]")],
            grid_stride: true,
            ..__occ::Binding::PLAIN
        }
    };
    let source = __occ::Source::image(PTX);
    let name = [];
    let mut request = __occ::Request::new(binding, source, &name);
    request.over(x.len())?;
    let mut tuner = <__occ::Tuner as ::core::default::Default>::default();
    let launch = request.tune(on.into(), &mut tuner)?;
    tuner
        .run(
            launch,
            #[inline(always)]
            |launch| {
                let args = [launch.write::<f32, _>("x", x)?];
                unsafe { launch.submit(&args) }
            },
        )
}
