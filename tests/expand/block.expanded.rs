/// Counts the values of `data`, modulo 512.
///
/// Launches the entry `histogram` of `../tests/ui/kernels/stats.ptx`, over `data.len()`.
///
/// The call is refused unless:
/// - `bins.len() == 512`
pub fn histogram<'occ>(
    on_: impl ::core::convert::Into<::occ_runtime::LaunchOptions<'occ>>,
    bins: &mut (impl ::occ_runtime::BufferMut<u32> + ?::core::marker::Sized),
    data: &(impl ::occ_runtime::Buffer<u32> + ?::core::marker::Sized),
) -> ::occ_runtime::Result<::occ_runtime::Plan> {
    use ::occ_runtime::__private::__occ;
    let __binding = const {
        &__occ::Binding {
            name: "histogram",
            entry: &["histogram"],
            params: &[
                __occ::Param::write::<u32>("bins", "& mut [u32]"),
                __occ::Param::read::<u32>("data", "& [u32]"),
                __occ::Param::value::<usize>("n", "usize"),
            ],
            grid_stride: true,
            has_smem: true,
            ..__occ::Binding::PLAIN
        }
    };
    __binding
        .require(
            bins.len() == 512,
            "bins.len() == 512",
            || {
                ::std::format!(
                    "bins.len() = {}", ::occ_runtime::Buffer:: < u32 > ::len(bins)
                )
            },
        )?;
    let n = __binding.value::<usize>("n", data.len())?;
    trait __Embed {
        fn embedded() -> &'static [::core::primitive::u8];
    }
    impl __Embed for __occ::Binding {
        #[inline(never)]
        fn embedded() -> &'static [::core::primitive::u8] {
            ::core::include_bytes!(
                ::core::concat!(::core::env!("CARGO_MANIFEST_DIR"),
                "/../tests/ui/kernels/stats.ptx")
            )
        }
    }
    let __source = __occ::Source::File(
        "../tests/ui/kernels/stats.ptx",
        __occ::Binding::embedded,
    );
    let mut __request = __occ::Request::new(__binding, __source, &[]);
    let __integers = [
        __occ::NO_INTEGER,
        __occ::NO_INTEGER,
        __occ::MaybeInteger(&n).get(),
    ];
    __request.integers(&__integers);
    __request.over(data.len())?;
    __request.smem(2048)?;
    let __launch = __request.plan(on_.into())?;
    unsafe {
        __launch
            .submit([
                &mut __occ::write::<u32, _>("bins", bins),
                &mut __occ::read::<u32, _>("data", data),
                &mut __occ::value::<usize>(&n),
            ])
    }
}
#[cfg(feature = "sum")]
///
/// Launches the entry `sum` of `../tests/ui/kernels/stats.ptx`, over `x.len()`.
fn sum<'occ>(
    on_: impl ::core::convert::Into<::occ_runtime::LaunchOptions<'occ>>,
    total: &mut (impl ::occ_runtime::BufferMut<f32> + ?::core::marker::Sized),
    x: &(impl ::occ_runtime::Buffer<f32> + ?::core::marker::Sized),
) -> ::occ_runtime::Result<::occ_runtime::Plan> {
    use ::occ_runtime::__private::__occ;
    let __binding = const {
        &__occ::Binding {
            name: "sum",
            entry: &["sum"],
            params: &[
                __occ::Param::write::<f32>("total", "& mut [f32]"),
                __occ::Param::read::<f32>("x", "& [f32]"),
                __occ::Param::value::<usize>("n", "usize"),
            ],
            grid_stride: true,
            pow2_block: true,
            has_smem: true,
            ..__occ::Binding::PLAIN
        }
    };
    let n = __binding.value::<usize>("n", x.len())?;
    trait __Embed {
        fn embedded() -> &'static [::core::primitive::u8];
    }
    impl __Embed for __occ::Binding {
        #[inline(never)]
        fn embedded() -> &'static [::core::primitive::u8] {
            ::core::include_bytes!(
                ::core::concat!(::core::env!("CARGO_MANIFEST_DIR"),
                "/../tests/ui/kernels/stats.ptx")
            )
        }
    }
    let __source = __occ::Source::File(
        "../tests/ui/kernels/stats.ptx",
        __occ::Binding::embedded,
    );
    let mut __request = __occ::Request::new(__binding, __source, &[]);
    let __integers = [
        __occ::NO_INTEGER,
        __occ::NO_INTEGER,
        __occ::MaybeInteger(&n).get(),
    ];
    __request.integers(&__integers);
    __request.over(x.len())?;
    let mut __smem_fn = ::core::option::Option::None;
    __request.smem_fn(one_float_each, &mut __smem_fn);
    let __launch = __request.plan(on_.into())?;
    unsafe {
        __launch
            .submit([
                &mut __occ::write::<f32, _>("total", total),
                &mut __occ::read::<f32, _>("x", x),
                &mut __occ::value::<usize>(&n),
            ])
    }
}
