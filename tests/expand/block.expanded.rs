#[allow(clippy::too_many_arguments, clippy::missing_safety_doc, non_snake_case)]
/// Counts the values of `data`, modulo 512.
pub fn histogram<'occ>(
    on: impl ::core::convert::Into<::occ_runtime::LaunchOptions<'occ>>,
    bins: &mut (impl ::occ_runtime::BufferMut<u32> + ?::core::marker::Sized),
    data: &(impl ::occ_runtime::Buffer<u32> + ?::core::marker::Sized),
) -> ::occ_runtime::Result<::occ_runtime::Plan> {
    use ::occ_runtime::__private::__occ;
    #[allow(unused_imports)]
    use __occ::Unprobed as _;
    const _: () = __occ::Probe::<usize>::FIT
        .assert(
            "usize",
            8,
            8,
            __occ::Kind::Integer,
            "parameter 3 of `histogram`",
            "../tests/ui/kernels/stats.ptx",
        );
    let binding = const {
        &__occ::Binding {
            name: "histogram",
            entry: &["histogram"],
            params: &[
                __occ::Param::buffer("& mut [u32]"),
                __occ::Param::buffer("& [u32]"),
                __occ::Param::value::<usize>("usize"),
            ],
            grid_stride: true,
            ..__occ::Binding::PLAIN
        }
    };
    binding.require(bins.len() == 512, "bins.len() == 512")?;
    let n = binding.value::<usize>("n", data.len())?;
    let source = {
        trait Embed {
            fn bytes() -> &'static [::core::primitive::u8];
        }
        impl Embed for __occ::Binding {
            #[inline(never)]
            fn bytes() -> &'static [::core::primitive::u8] {
                ::core::include_bytes!(
                    ::core::concat!(::core::env!("CARGO_MANIFEST_DIR"), "/",
                    "../tests/ui/kernels/stats.ptx")
                )
            }
        }
        __occ::Source::File(
            "../tests/ui/kernels/stats.ptx",
            <__occ::Binding as Embed>::bytes,
        )
    };
    let name = [];
    let mut request = __occ::Request::new(binding, source, &name);
    request.over(data.len())?;
    request.smem(2048)?;
    let launch = request.plan(on.into())?;
    let args = [
        launch.write::<u32, _>("bins", bins)?,
        launch.read::<u32, _>("data", data)?,
        launch.value::<usize>(&n),
    ];
    unsafe { launch.submit(&args) }
}
#[allow(clippy::too_many_arguments, clippy::missing_safety_doc, non_snake_case)]
#[cfg(feature = "sum")]
fn sum<'occ>(
    on: impl ::core::convert::Into<::occ_runtime::LaunchOptions<'occ>>,
    total: &mut (impl ::occ_runtime::BufferMut<f32> + ?::core::marker::Sized),
    x: &(impl ::occ_runtime::Buffer<f32> + ?::core::marker::Sized),
) -> ::occ_runtime::Result<::occ_runtime::Plan> {
    use ::occ_runtime::__private::__occ;
    #[allow(unused_imports)]
    use __occ::Unprobed as _;
    const _: () = __occ::Probe::<usize>::FIT
        .assert(
            "usize",
            8,
            8,
            __occ::Kind::Integer,
            "parameter 3 of `sum`",
            "../tests/ui/kernels/stats.ptx",
        );
    let binding = const {
        &__occ::Binding {
            name: "sum",
            entry: &["sum"],
            params: &[
                __occ::Param::buffer("& mut [f32]"),
                __occ::Param::buffer("& [f32]"),
                __occ::Param::value::<usize>("usize"),
            ],
            grid_stride: true,
            pow2_block: true,
            ..__occ::Binding::PLAIN
        }
    };
    let n = binding.value::<usize>("n", x.len())?;
    let source = {
        trait Embed {
            fn bytes() -> &'static [::core::primitive::u8];
        }
        impl Embed for __occ::Binding {
            #[inline(never)]
            fn bytes() -> &'static [::core::primitive::u8] {
                ::core::include_bytes!(
                    ::core::concat!(::core::env!("CARGO_MANIFEST_DIR"), "/",
                    "../tests/ui/kernels/stats.ptx")
                )
            }
        }
        __occ::Source::File(
            "../tests/ui/kernels/stats.ptx",
            <__occ::Binding as Embed>::bytes,
        )
    };
    let name = [];
    let mut request = __occ::Request::new(binding, source, &name);
    request.over(x.len())?;
    let mut smem_fn = ::core::option::Option::None;
    request.smem_fn(one_float_each, &mut smem_fn);
    let launch = request.plan(on.into())?;
    let args = [
        launch.write::<f32, _>("total", total)?,
        launch.read::<f32, _>("x", x)?,
        launch.value::<usize>(&n),
    ];
    unsafe { launch.submit(&args) }
}
