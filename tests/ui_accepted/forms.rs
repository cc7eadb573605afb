//! The ways to write the attribute and the declaration.

use occ_runtime::{KernelType, LaunchOptions, Result, cudarc::driver::DeviceRepr, kernel};

use crate::{PTX, Rig};

#[kernel(image = "tests/ui/kernels/stats.ptx")]
unsafe extern "CUDA" {
    /// Counts the values of `data`, modulo 512.
    #[kernel(smem = 2048, over = data.len(), grid_stride, requires = bins.len() == 512)]
    pub safe fn histogram(bins: &mut [u32], data: &[u32], #[value(data.len())] n: usize);

    #[kernel(smem_fn = one_float_each, over = x.len(), grid_stride, pow2_block, requires = total.len() == 1)]
    pub safe fn sum(total: &mut [f32], x: &[f32], #[value(x.len())] n: usize);
}

fn one_float_each(threads: u32) -> usize {
    threads as usize * size_of::<f32>()
}

#[test]
fn a_block_states_everything() -> Result<()> {
    let rig = Rig::new();
    let stream = rig.stream.clone();
    let (mut bins, data) = (stream.alloc_zeros(512)?, stream.alloc_zeros(9)?);
    let (mut total, x) = (stream.alloc_zeros(1)?, stream.alloc_zeros(9)?);

    let launch = rig.launched(histogram(&stream, &mut bins, &data));
    assert_eq!((launch.smem, launch.integer(2)), (2048, 9));
    let launch = rig.launched(sum(LaunchOptions::on(&stream).block(256), &mut total, &x));
    assert_eq!(launch.smem, 1024);
    Ok(())
}

#[test]
fn a_lone_attribute_leaves_the_module_and_the_extent_to_the_caller() -> Result<()> {
    #[kernel(smem = 2048)]
    unsafe fn histogram(bins: &mut [u32], data: &[u32], n: usize);
    #[kernel(smem_fn = one_float_each)]
    unsafe fn count(n: u32);
    #[kernel]
    unsafe fn nothing();
    #[kernel]
    fn wide(_: u64) -> ();

    let rig = Rig::new();
    let (stream, module) = (&rig.stream, &rig.module);
    let (mut bins, data) = (stream.alloc_zeros(512)?, stream.alloc_zeros(9)?);
    // SAFETY: the kernels do nothing.
    unsafe {
        let launch = rig.launched(histogram(stream, module, 9, &mut bins, &data, 9));
        assert_eq!(launch.smem, 2048);
        let launch = rig.launched(count(stream, module, 9, 9));
        assert_eq!(launch.smem as u64, launch.threads() * 4);
        assert_eq!(rig.launched(nothing(stream, module, 1)).entry, "nothing");
        assert_eq!(rig.launched(wide(stream, module, 1, 7)).integer(0), 7);
    }
    Ok(())
}

mod inner {
    #[occ_runtime::kernel(image = "tests/ui/kernels/stats.ptx", over = 1)]
    #[allow(dead_code)]
    unsafe extern "C" {
        /// Does nothing.
        #[occ_runtime::kernel(loader = load_nothing)]
        #[inline]
        pub safe fn nothing();

        #[kernel(name = "count", loader = load_uncalled)]
        fn uncalled(n: u32);

        #[cfg(any())]
        #[kernel(loader = load_nothing)]
        pub safe fn absent_from_the_image(n: Undefined);

        #[cfg(any())]
        #[kernel(image = "absent.ptx")]
        pub safe fn nothing();
    }
}

#[test]
fn visibility_and_cfg_carry_over_to_the_loader() -> Result<()> {
    let rig = Rig::new();
    let kernel = inner::load_nothing(rig.stream.context())?;
    let launch = rig.launched(inner::nothing(&rig.stream));
    assert_eq!(launch.function, kernel.cu_function() as usize);
    Ok(())
}

#[kernel(image = "tests/ui/kernels/stats.ptx", over = 1)]
unsafe extern "CUDA" {
    #[kernel(name = "fill_{T}_{N}", requires = x.len() >= N, loader = load_fill)]
    safe fn fill<T, const N: usize>(x: &mut [T], value: T)
    where
        T: KernelType;

    #[kernel(name = "{Entry}", loader = load_named)]
    safe fn named<'a, 'b: 'a, T: DeviceRepr>(
        #[host] Entry: &'a &'b str,
        x: Option<&'a mut [u32]>,
        value: T,
    );

    #[kernel(name = "clear")]
    safe fn borrowed<'a>(x: &'a [f32]);

    #[kernel(name = "clear", tune, smem_fn = |threads| x.len() + threads as usize, requires = |_| !x.is_empty())]
    safe fn tuned(x: &mut [f32]);
}

#[test]
fn generics_take_a_turbofish() -> Result<()> {
    let rig = Rig::new();
    let (stream, ctx) = (&rig.stream, rig.stream.context());
    let mut x = stream.alloc_zeros(4)?;
    let launch = rig.launched(fill::<f32, 4>(stream, &mut x, 1.0));
    assert_eq!(launch.entry, "fill_f32_4");
    let loaded = load_fill::<f32, 4>(ctx)?;
    assert_eq!(launch.function, loaded.cu_function() as usize);

    let launch = rig.launched(named::<f32>(stream, &"fill_f32_4", None, 1.0));
    let loaded = load_named::<f32>(ctx, &"fill_f32_4")?;
    assert_eq!(launch.function, loaded.cu_function() as usize);
    assert_eq!(rig.launched(borrowed(stream, &x)).entry, "clear");
    Ok(())
}

#[test]
fn the_closures_of_a_tuned_binding_may_read_a_written_buffer() -> Result<()> {
    let rig = Rig::new();
    let mut x = rig.stream.alloc_zeros(4)?;
    let plan = tuned(LaunchOptions::on(&rig.stream).block(64), &mut x)?;
    assert_eq!(plan.smem, 68);
    Ok(())
}

#[test]
fn an_image_is_any_static_text_or_bytes() {
    static BYTES: &[u8] = PTX.as_bytes();
    static LATE: std::sync::LazyLock<String> = std::sync::LazyLock::new(|| PTX.to_owned());

    #[kernel(name = "nothing", over = 1)]
    unsafe extern "CUDA" {
        #[kernel(image = PTX)]
        safe fn constant();
        #[kernel(image = BYTES)]
        safe fn slice();
        #[kernel(image = include_str!("../ui/kernels/stats.ptx"))]
        safe fn text();
        #[kernel(image = include_bytes!("../ui/kernels/stats.ptx"))]
        safe fn array();
        #[kernel(image = LATE.as_str())]
        safe fn late();
        #[kernel(image = if lazy { LATE.as_str() } else { PTX }, loader = load_chosen)]
        safe fn chosen(#[host] lazy: bool);
    }

    let rig = Rig::new();
    let on = &rig.stream;
    let function = load_chosen(on.context(), false).unwrap().cu_function() as usize;
    for call in [constant, slice, text, array, late, |on| chosen(on, true)] {
        assert_eq!(rig.launched(call(on)).function, function);
    }
}
