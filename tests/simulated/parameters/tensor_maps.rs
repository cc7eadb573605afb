//! `TensorMap` and `TensorMapMut`.

use occ_runtime::{
    Error, Graph, Pool, RawBuffer, Result, Swizzle, TensorMap, TensorMapMut, kernel,
};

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
