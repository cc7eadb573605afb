///
/// Launches the entry `saxpy` of `../examples/kernels/quickstart.ptx`, over `x.len()`.
/// It is `bounded`: an access outside its buffers is an error, and is never made.
///
/// The kernel needs:
/// - `y`: `x.len()` elements
fn saxpy<'occ>(
    on_: impl ::core::convert::Into<::occ_runtime::LaunchOptions<'occ>>,
    a: f32,
    x: &(impl ::occ_runtime::Buffer<f32> + ?::core::marker::Sized),
    y: &mut (impl ::occ_runtime::BufferMut<f32> + ?::core::marker::Sized),
) -> ::occ_runtime::Result<::occ_runtime::Plan> {
    use ::occ_runtime::__private::__occ;
    let __binding = const {
        &__occ::Binding {
            name: "saxpy",
            entry: &["saxpy"],
            params: &[
                __occ::Param::value::<f32>("a", "f32"),
                __occ::Param::read::<f32>("x", "& [f32]"),
                __occ::Param::write::<f32>("y", "& mut [f32]"),
                __occ::Param::value::<i32>("n", "i32"),
            ],
            grid_stride: true,
            bounded: true,
            ..__occ::Binding::PLAIN
        }
    };
    __occ::assert_any_bits::<f32>();
    let n = __binding.value::<i32>("n", x.len())?;
    trait __Embed {
        fn embedded() -> &'static [::core::primitive::u8];
    }
    impl __Embed for __occ::Binding {
        #[inline(never)]
        fn embedded() -> &'static [::core::primitive::u8] {
            ::core::include_bytes!(
                ::core::concat!(::core::env!("CARGO_MANIFEST_DIR"),
                "/../examples/kernels/quickstart.ptx")
            )
        }
    }
    let __source = __occ::Source::File(
        "../examples/kernels/quickstart.ptx",
        __occ::Binding::embedded,
    );
    let mut __request = __occ::Request::new(__binding, __source, &[]);
    let __integers = [
        __occ::NO_INTEGER,
        __occ::NO_INTEGER,
        __occ::NO_INTEGER,
        __occ::MaybeInteger(&n).get(),
    ];
    __request.integers(&__integers);
    __request.over(x.len())?;
    let __launch = __request.plan(on_.into())?;
    unsafe {
        __launch
            .submit_as(
                [
                    &mut __occ::value::<f32>(&a),
                    &mut __occ::read::<f32, _>("x", x),
                    &mut __occ::write::<f32, _>("y", y),
                    &mut __occ::value::<i32>(&n),
                ],
                __occ::Bounded(__occ::Original),
            )
    }
}
///
/// Launches the entry `histogram` of `../examples/kernels/quickstart.ptx`, over `rows * cols`.
/// It is `bounded`: an access outside its buffers is an error, and is never made.
///
/// The kernel needs:
/// - `bins`: `2048` bytes
/// - `data`: `(rows * cols)` elements
/// - dynamic shared memory: `2048` bytes
fn histogram<'occ>(
    on_: impl ::core::convert::Into<::occ_runtime::LaunchOptions<'occ>>,
    bins: &mut (impl ::occ_runtime::BufferMut<Count> + ?::core::marker::Sized),
    data: &(impl ::occ_runtime::Buffer<u32> + ?::core::marker::Sized),
    rows: i32,
    cols: i32,
) -> ::occ_runtime::Result<::occ_runtime::Plan> {
    use ::occ_runtime::__private::__occ::{self, Unprobed as _};
    const _: () = {
        struct Finding<const FITS: bool>;
        impl Finding<true> {
            const fn types() {}
        }
        impl Finding<false> {
            #[deprecated = "`histogram` computes with integers through parameter 1, but `bins` is `& mut [Count]`; declare it as a slice of integers, or check the order of the parameters"]
            const fn types() {}
        }
        Finding::<
            {
                __occ::Probe::<Count>::FIT
                    .is(
                        __occ::Expected::Computed(__occ::Element {
                            class: __occ::ElementClass::Signed,
                            size: 4,
                        }),
                        true,
                    )
            },
        >::types()
    };
    let __binding = const {
        &__occ::Binding {
            name: "histogram",
            entry: &["histogram"],
            params: &[
                __occ::Param::write::<Count>("bins", "& mut [Count]"),
                __occ::Param::read::<u32>("data", "& [u32]"),
                __occ::Param::value::<i32>("n", "i32"),
            ],
            reported: &[__occ::FindingKind::Types],
            grid_stride: true,
            has_smem: true,
            bounded: true,
            ..__occ::Binding::PLAIN
        }
    };
    __occ::assert_any_bits::<Count>();
    let n = __binding.value::<i32>("n", rows * cols)?;
    trait __Embed {
        fn embedded() -> &'static [::core::primitive::u8];
    }
    impl __Embed for __occ::Binding {
        #[inline(never)]
        fn embedded() -> &'static [::core::primitive::u8] {
            ::core::include_bytes!(
                ::core::concat!(::core::env!("CARGO_MANIFEST_DIR"),
                "/../examples/kernels/quickstart.ptx")
            )
        }
    }
    let __source = __occ::Source::File(
        "../examples/kernels/quickstart.ptx",
        __occ::Binding::embedded,
    );
    let mut __request = __occ::Request::new(__binding, __source, &[]);
    let __integers = [
        __occ::NO_INTEGER,
        __occ::NO_INTEGER,
        __occ::MaybeInteger(&n).get(),
    ];
    __request.integers(&__integers);
    __request.over(rows * cols)?;
    __request.smem(2048)?;
    let __launch = __request.plan(on_.into())?;
    unsafe {
        __launch
            .submit_as(
                [
                    &mut __occ::write::<Count, _>("bins", bins),
                    &mut __occ::read::<u32, _>("data", data),
                    &mut __occ::value::<i32>(&n),
                ],
                __occ::Bounded(__occ::Original),
            )
    }
}
