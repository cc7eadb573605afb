//! Variants beside every kind of parameter and key. The expansion trips no lint.

#![forbid(
    nonstandard_style,
    unused,
    unused_results,
    unused_qualifications,
    trivial_casts
)]

use occ_runtime::{KernelType, LaunchOptions, kernel};

use crate::Rig;

#[derive(Clone, Copy, Debug)]
enum Layout {
    Rows = 1,
    Columns = 2,
}

const LAYOUTS: &[Layout] = &[Layout::Columns, Layout::Rows];
const PTX: &str = include_str!("../simulated/kernels/signatures.ptx");
const OTHER: &str = include_str!("../simulated/kernels/variants.ptx");

#[kernel(
    image = "tests/simulated/kernels/signatures.ptx",
    over = 64,
    tolerance = 1e-2
)]
#[kernel(tune(unread = [1, 2], TILE = [(32, 2), (64, 1)]))]
unsafe extern "CUDA" {
    #[kernel(name = "count", block = TILE, over = (64, 64), loader = load_tuples)]
    safe fn tuples(#[value(TILE.0 * TILE.1)] n: u32);

    #[kernel(name = "count")]
    safe fn no_variants(n: u32);

    #[kernel(name = "count", tune(layout = LAYOUTS, wide = [true, false], r#type = -1..1))]
    #[kernel(smem_fn = |threads| threads as usize * if wide { 8 } else { 4 }, requires = |plan| plan.smem > 0)]
    safe fn constants(#[value(layout as i32 + r#type)] n: i32);

    #[kernel(name = "scale<{T}, {width}>", tune(width = [N, 2 * N]), loader = load_generic)]
    safe fn generic<T: KernelType, const N: u32>(factor: T);

    #[kernel(name = "attend_{heads}_{mask}", tune(mask = ["absent", "full", "causal"]), loader = load_hosted)]
    safe fn hosted(#[host] heads: u32);

    #[kernel(name = "fill_{data}", tune(threads = [64, 128]), block = threads, requires = data.suffix() == value.suffix())]
    safe fn erased(data: &mut [_], value: _);

    #[kernel(name = "copy", tune(threads = [64, 128]), block = threads)]
    safe fn marked(to: Option<&mut [u32]>, #[upload] from: &[u32], #[from(usize)] n: u32);

    #[kernel(name = "count", image = [OTHER, PTX][which], tune(which = 0..2), loader = load_images)]
    safe fn images(#[value(which)] n: u32);
}

#[test]
fn the_first_variant_that_can_run_gets_its_values() {
    let rig = Rig::new();
    let (on, ctx) = (
        LaunchOptions::on(&rig.stream).untuned(),
        rig.stream.context(),
    );
    let launch = rig.launched(tuples(on));
    assert_eq!((launch.block, launch.integer(0)), ([32, 2, 1], 64));
    assert_eq!(rig.launched(no_variants(on, 7)).integer(0), 7);
    let launch = rig.launched(constants(on));
    assert_eq!(
        (launch.smem as u64, launch.integer(0)),
        (launch.threads() * 8, 1)
    );
    assert_eq!(
        rig.launched(generic::<f64, 2>(on, 1.0)).entry,
        "_Z5scaleIdLi4EEvT_"
    );
    assert_eq!(rig.launched(hosted(on, 128)).entry, "attend_128_causal");

    let mut data = rig.stream.alloc_zeros::<u32>(64).unwrap();
    assert_eq!(rig.launched(erased(on, &mut data, 1u32)).entry, "fill_u32");
    assert_eq!(
        rig.launched(marked(on, Some(&mut data), &[1], 1)).threads(),
        64
    );
    assert_eq!(rig.launched(images(on)).integer(0), 1);

    let loaded = [
        load_tuples(ctx),
        load_images(ctx),
        load_hosted(ctx, 64),
        load_generic::<f32, 1>(ctx),
    ];
    let names = loaded.map(|kernel| kernel.unwrap().name().to_owned());
    assert_eq!(
        names,
        ["count", "count", "attend_64_full", "_Z5scaleIfLi2EEvT_"]
    );
}

#[test]
fn each_of_them_can_be_measured() {
    let rig = Rig::new();
    let (on, mut data) = (&rig.stream, rig.stream.alloc_zeros::<u32>(64).unwrap());
    let plans = [
        tuples(on),
        constants(on),
        generic::<f32, 2>(on, 1.0),
        hosted(on, 64),
        erased(on, &mut data, 1u32),
        marked(on, None, &[1], 1),
        images(on),
    ];
    assert_eq!(
        plans.map(|plan| plan.unwrap().origin),
        [occ_runtime::Origin::Measured; 7]
    );
}
