#[allow(clippy::too_many_arguments, clippy::missing_safety_doc, non_snake_case)]
pub unsafe fn attend<'occ, T: KernelType>(
    on: impl ::core::convert::Into<gpu::LaunchOptions<'occ>>,
    out: &mut (impl gpu::BufferMut<T> + ?::core::marker::Sized),
    mask: ::core::option::Option<&dyn gpu::Buffer<u8>>,
    rows: u32,
    dim: usize,
) -> gpu::Result<gpu::Plan> {
    use gpu::__private::__occ;
    let binding = const {
        &__occ::Binding {
            name: "attend",
            entry: &["attend_", "_", ""],
            params: &[
                __occ::Param::buffer("& mut [T]"),
                __occ::Param::buffer("Option < & [u8] >"),
                __occ::Param::value::<u32>("u32"),
            ],
            needs_reqntid: true,
            ..__occ::Binding::PLAIN
        }
    };
    let source = __occ::Source::image(PTX);
    let name = [
        __occ::Part::of_type::<T>(false),
        {
            #[allow(unused_imports)]
            use __occ::{Plain as _, Shown as _};
            (&__occ::Word(&dim)).part()
        },
    ];
    let mut request = __occ::Request::new(binding, source, &name);
    request.over(rows)?;
    request.items_per_block(1)?;
    let launch = request.plan(on.into())?;
    let args = [
        launch.write::<T, _>("out", out)?,
        launch.read_or_null("mask", mask)?,
        launch.value::<u32>(&rows),
    ];
    unsafe { launch.submit(&args) }
}
/// Loads and checks the kernel of `attend`, to preload or inspect it.
#[allow(non_snake_case)]
pub fn load<T: KernelType>(
    ctx: &::std::sync::Arc<gpu::cudarc::driver::CudaContext>,
    dim: usize,
) -> gpu::Result<gpu::Kernel> {
    use gpu::__private::__occ;
    let binding = const {
        &__occ::Binding {
            name: "attend",
            entry: &["attend_", "_", ""],
            params: &[
                __occ::Param::buffer("& mut [T]"),
                __occ::Param::buffer("Option < & [u8] >"),
                __occ::Param::value::<u32>("u32"),
            ],
            needs_reqntid: true,
            ..__occ::Binding::PLAIN
        }
    };
    let source = __occ::Source::image(PTX);
    let name = [
        __occ::Part::of_type::<T>(false),
        {
            #[allow(unused_imports)]
            use __occ::{Plain as _, Shown as _};
            (&__occ::Word(&dim)).part()
        },
    ];
    binding.load(ctx, source, &name)
}
