///
/// Launches the entry `clear` of `PTX`, over `x.len()`.
///
/// # Safety
/// With these arguments, and any launch shape that the binding allows, the kernel must stay inside its
/// buffers and write only the `&mut` ones.
unsafe fn clear<'occ>(
    on_: impl ::core::convert::Into<::occ_runtime::LaunchOptions<'occ>>,
    x: &mut (impl ::occ_runtime::BufferMut<f32> + ?::core::marker::Sized),
) -> ::occ_runtime::Result<::occ_runtime::Plan> {
    use ::occ_runtime::__private::__occ;
    let __binding = const {
        &__occ::Binding {
            name: "clear",
            entry: &["clear"],
            params: &[__occ::Param::write::<f32>("x", "& mut [f32]")],
            grid_stride: true,
            ..__occ::Binding::PLAIN
        }
    };
    let __tuner = __occ::Tuner::new([&__occ::write::<f32, _>("x", x)]);
    let __source = __occ::Source::image(PTX);
    let mut __request = __occ::Request::new(__binding, __source, &[]);
    __request.over(x.len())?;
    let __launch = __tuner
        .plan(&mut __request, on_.into(), |__plan| { ::core::result::Result::Ok(()) })?;
    unsafe { __launch.submit([&mut __occ::write::<f32, _>("x", x)]) }
}
