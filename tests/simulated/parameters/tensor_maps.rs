//! `TensorMap` and `TensorMapMut`.

use occ_runtime::{
    Error, Graph, KernelType, Pool, RawBuffer, Result, Swizzle, TensorMap, TensorMapMut, kernel,
};
use occ_sim::{Call, Gpu, Profile};

use crate::support::{heap::allocations, order::chain, *};

#[kernel(image = "tests/simulated/kernels/hidden.ptx", grid = 1, block = 32)]
unsafe extern "CUDA" {
    #[kernel(requires = from.tile::<2>() == to.tile())]
    safe fn two_maps(from: TensorMap<u32>, to: TensorMapMut<u32>);
    safe fn store_tile(map: TensorMapMut<u32>);
}

/// The words of a map in the simulator's form.
fn words(map: &[u8]) -> Vec<u64> {
    let words = map.as_chunks().0.iter().take(11);
    words.map(|&word| u64::from_ne_bytes(word)).collect()
}

#[test]
fn each_rule_is_named() {
    // SAFETY: it is given to no launch.
    let x = unsafe { RawBuffer::<u32>::new(0, 64 * 64) };
    let good = || TensorMap::tiled(&x, [64, 64], [8, 16]);
    let cases: [(Result<_>, &str); 15] = [
        (
            TensorMap::tiled(&x, [0, 64], [8, 8]),
            "1 to 2^32 elements, but dimension 0 has 0",
        ),
        (
            TensorMap::tiled(&x, [usize::MAX; 5], [8; 5]),
            "1 to 2^32 elements, but dimension 4",
        ),
        (
            TensorMap::tiled(&x, [64, 64], [257, 8]),
            "1 to 256 elements, but side 0 has 257",
        ),
        (TensorMap::tiled(&x, [64, 64], [8, 0]), "but side 1 has 0"),
        (
            TensorMap::tiled(&x, [64, 63], [8, 8]),
            "a multiple of 16 bytes below 2^40, but that of dimension 0 is 252",
        ),
        (
            TensorMap::strided(&x, [1, 8], [1 << 38, 1], [1, 8]),
            "below 2^40",
        ),
        (
            TensorMap::strided(&x, [8, 8], [64, 2], [8, 8]),
            "is contiguous, but its stride is 2",
        ),
        (
            TensorMap::tiled(&x, [64, 64], [8, 6]),
            "a row of the box is a multiple of 16 bytes, but has 24",
        ),
        (
            TensorMap::tiled(&x, [65, 64], [8, 8]),
            "inside its view, but reaches element 4159 of 4096",
        ),
        (
            TensorMap::strided(&x, [2, 5], [4092, 1], [1, 4]),
            "reaches element 4096 of 4096",
        ),
        (
            good().and_then(|map| map.swizzle(Swizzle::Span32)),
            "span of 32 bytes, but has 64",
        ),
        (
            good().and_then(|map| map.element_strides([1])),
            "each of the 2 dimensions",
        ),
        (
            good().and_then(|map| map.element_strides([9, 1])),
            "1 to 8, but one is 9",
        ),
        (
            good().and_then(|map| map.element_strides([1, 2])),
            "the last dimension's element stride is 1",
        ),
        (
            good().and_then(TensorMap::fill_with_nan),
            "only floats are filled with NaN, but the elements are `u32`",
        ),
    ];
    for (result, rule) in cases {
        assert_error!(result.unwrap_err(), Error::TensorMap { .. }, rule);
    }
    assert_error!(
        TensorMapMut::strided(&mut { x }, [8, 7], [8, 1], [8, 8]).unwrap_err(),
        Error::TensorMap { .. },
        "a row that is stored to is a multiple of 16 bytes, but has 28"
    );
    // The last row needs no padding.
    let map = TensorMap::strided(&x, [2, 4], [4092, 1], [256, 4]).unwrap();
    assert_eq!(
        (map.dims(), map.tile(), map.dims()),
        ([2, 4], [256, 4], [0; 3])
    );
}

#[test]
fn the_driver_gets_the_contiguous_dimension_first_and_strides_in_bytes() {
    let rig = Rig::h200();
    let (a, mut b) = (rig.upload(&[0; 2000]), rig.upload(&[0; 2000]));
    let (view, addresses) = (a.slice(4..), [address_of(&a) + 16, address_of(&b)]);
    let from = TensorMap::strided(&view, [30, 50], [64, 1], [8, 16]).unwrap();
    let from = from.swizzle(Swizzle::Span64).unwrap();
    let mut to = TensorMapMut::tiled(&mut b, [20, 100], [8, 16]).unwrap();
    let launch = rig.launched(two_maps(&rig.stream, from, to.reborrow()));
    assert_eq!(
        words(&launch.args[0]),
        [addresses[0], 2, 2, 2, 0, 50, 0, 16, 30, 256, 8]
    );
    assert_eq!(
        words(&launch.args[1]),
        [addresses[1], 2, 2, 0, 0, 100, 0, 16, 20, 400, 8]
    );
    assert_eq!(allocations(|| _ = two_maps(&rig.stream, from, to)), 0);
}

#[kernel(
    image = "tests/simulated/kernels/hidden.ptx",
    name = "store_tile",
    grid = 1,
    block = 32
)]
unsafe fn any_map<T: KernelType>(map: TensorMapMut<T>);

/// Launches with `map`, and gives the words that the kernel got and how often the driver was asked for a map.
fn encoded<T: KernelType>(rig: &Rig, map: Result<TensorMapMut<T>>) -> (Vec<u64>, u64) {
    let before = rig.gpu.calls(Call::EncodeMap);
    // SAFETY: the simulator runs nothing.
    let launch = rig.launched(unsafe { any_map(&rig.stream, map.unwrap()) });
    (
        words(&launch.args[0]),
        rig.gpu.calls(Call::EncodeMap) - before,
    )
}

/// Memory that no context owns, so that each may have it at one address.
fn nowhere<T>(offset: u64) -> RawBuffer<T> {
    // SAFETY: the simulator runs nothing.
    unsafe { RawBuffer::new((1 << 40) + offset, 1 << 20) }
}

fn square<T: KernelType>(x: &mut RawBuffer<T>) -> Result<TensorMapMut<'_, T>> {
    TensorMapMut::tiled(x, [64, 64], [8, 8])
}

#[test]
fn a_map_is_encoded_once_and_serves_no_other_tiling() {
    type Make = fn(&mut RawBuffer<f32>) -> Result<TensorMapMut<'_, f32>>;
    let others: [Make; 9] = [
        |x| TensorMapMut::tiled(x, [32, 64], [8, 8]),
        |x| TensorMapMut::strided(x, [64, 32], [64, 1], [8, 8]),
        |x| TensorMapMut::strided(x, [64, 64], [128, 1], [8, 8]),
        |x| TensorMapMut::tiled(x, [64, 64], [4, 8]),
        |x| TensorMapMut::tiled(x, [64, 64], [8, 4]),
        |x| TensorMapMut::tiled(x, [1, 64, 64], [1, 8, 8]),
        |x| square(x)?.swizzle(Swizzle::Span32),
        |x| square(x)?.element_strides([2, 1]),
        |x| square(x)?.fill_with_nan(),
    ];
    let (rig, x) = (Rig::h200(), &mut nowhere(0));
    let (usual, _) = encoded(&rig, square(x));
    for (case, other) in others.into_iter().enumerate() {
        assert_eq!(encoded(&rig, square(x)), (usual.clone(), 0), "{case}");
        let (own, asked) = encoded(&rig, other(x));
        assert_eq!((asked, encoded(&rig, other(x))), (1, (own, 0)), "{case}");
        assert_eq!(encoded(&rig, square(x)).0, usual, "{case}");
    }
    let (integers, asked) = encoded(&rig, square(&mut nowhere::<u32>(0)));
    assert!(asked == 1 && integers != usual);
}

#[test]
fn each_of_more_addresses_than_are_remembered_has_its_own_map() {
    let rig = Rig::h200();
    for offset in (0..1000).chain(0..1000).map(|it| 16 * it) {
        let (words, _) = encoded(&rig, square(&mut nowhere::<u32>(offset)));
        assert_eq!(words[0], (1 << 40) + offset);
    }
    let call = |offset| _ = store_tile(&rig.stream, square(&mut nowhere(offset)).unwrap()).unwrap();
    call(0);
    assert_eq!(allocations(|| (1000..2000).for_each(|it| call(16 * it))), 0);
}

#[test]
fn a_map_serves_no_other_device_or_context() {
    let (first, x) = (Rig::h200(), &mut nowhere::<f32>(0));
    assert_eq!(encoded(&first, square(x)).1, 1);
    let gpu = Gpu::new(Profile::h200());
    let addresses = [(); 2].map(|()| {
        let rig = Rig::on(gpu, own_context(gpu, 64));
        assert_eq!([(); 2].map(|()| encoded(&rig, square(x)).1), [1, 0]);
        rig.ctx.cu_ctx()
    });
    assert_eq!(addresses[0], addresses[1]);
}

#[test]
fn a_map_that_the_driver_refuses_is_not_remembered() {
    let (rig, x) = (Rig::h200(), &mut nowhere(0));
    (rig.gpu).fail_nth(Call::EncodeMap, 1, occ_sim::Error::InvalidValue);
    let error = rig.refused(store_tile(&rig.stream, square(x).unwrap()));
    assert_error!(error, Error::Driver { .. }, "a map needs sm_90", "`map`");
    assert_eq!(encoded(&rig, square(x)).1, 1);
}

#[test]
fn a_misaligned_or_foreign_buffer_is_refused() {
    let (rig, other) = (Rig::h200(), Rig::h200());
    let (mut x, mut foreign) = (rig.upload(&[0; 40]), other.upload(&[0; 40]));
    let mut view = x.slice_mut(1..);
    let map = TensorMapMut::tiled(&mut view, [4, 8], [4, 8]).unwrap();
    let error = rig.refused(store_tile(&rig.stream, map));
    assert_error!(
        error,
        Error::Misaligned { .. },
        "`map` of `store_tile`",
        "16 bytes"
    );
    let map = TensorMapMut::tiled(&mut foreign, [4, 8], [4, 8]).unwrap();
    assert_error!(
        rig.refused(store_tile(&rig.stream, map)),
        Error::Foreign { .. },
        "`map` of"
    );
}

#[test]
fn its_buffer_is_ordered_against_another_stream() {
    let rig = Rig::tracking();
    let other = rig.ctx.new_stream().unwrap();
    let (mut a, mut b) = (rig.upload(&[0; 32]), Pool::new(&other).zeros(32).unwrap());
    for is_source in [true, false] {
        let write = |a: &mut _, b: &mut _| match is_source {
            true => increment(&other, a).unwrap(),
            false => increment(&other, b).unwrap(),
        };
        write(&mut a, &mut b);
        let mut loose = rig.stream.alloc_zeros(32).unwrap();
        let (from, to) = match is_source {
            true => (
                TensorMap::tiled(&a, [4, 8], [4, 8]),
                TensorMapMut::tiled(&mut loose, [4, 8], [4, 8]),
            ),
            false => (
                TensorMap::tiled(&loose, [4, 8], [4, 8]),
                TensorMapMut::tiled(&mut b, [4, 8], [4, 8]),
            ),
        };
        two_maps(&rig.stream, from.unwrap(), to.unwrap()).unwrap();
        write(&mut a, &mut b);
        assert_eq!(chain(&rig.gpu.take_log()), [true; 2]);
    }
}

#[test]
fn its_call_is_in_the_graph_and_follows_the_view() {
    let (rig, mut graph) = (Rig::tracking(), Graph::new());
    let mut x = rig.upload(&[0; 64]);
    for at in [0, 0, 4, 8] {
        let run = graph.run(&rig.stream, &mut x, |x| {
            increment(&rig.stream, x)?;
            store_tile(
                &rig.stream,
                TensorMapMut::tiled(&mut x.slice_mut(at..), [4, 8], [4, 8])?,
            )?;
            increment(&rig.stream, x)
        });
        run.unwrap();
        let stored = words(&rig.gpu.take_launches()[1].args[0])[0];
        assert_eq!(stored, address_of(&x) + 4 * at as u64);
    }
    let graphs = rig.gpu.take_graphs();
    assert_eq!(crate::graphs::parents(&graphs[2]), [&[][..], &[0], &[1]]);
}
