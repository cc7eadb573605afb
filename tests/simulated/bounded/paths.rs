//! The other ways in which a call gets its arguments, or reaches the GPU.

use occ_runtime::{Buffer, Graph, KernelArg, Module, Pool, TensorMap, hold, synchronize};
use occ_sim::Call;

use super::*;

#[test]
fn a_graph_has_each_calls_bounds_and_synchronize_launches_what_is_pending() {
    let rig = Rig::tracking().gathering();
    let (stream, mut graph) = (&*rig.stream, Graph::new());
    let (mut to, table, ids) = (rig.words(2), rig.upload(&[10, 11, 12]), rig.upload(&[1, 2]));
    for (len, expected) in [(3, [11, 12]), (2, [11, 0]), (3, [11, 12])] {
        let waited = graph.run(stream, (&mut to, &table, &ids), |(to, table, ids)| {
            gather(stream, to, table, ids)?;
            gather(stream, to, &table.slice(..len), ids)?;
            assert_eq!(rig.gpu.take_launches(), []);
            Ok(synchronize(stream))
        });
        assert_eq!(rig.gpu.take_launches().len(), 2);
        assert_eq!(rig.download(&to), expected);
        match waited.unwrap() {
            waited if len == 2 => assert_eq!(stray(waited).len, 2),
            waited => waited.unwrap(),
        }
    }
    // The first run is launched call by call, and the third updates the graph of the second.
    assert_eq!(rig.gpu.calls(Call::GraphLaunch), 2);
    assert_eq!(rig.gpu.calls(Call::Instantiate), 1);
}

#[test]
fn the_bounds_come_before_reached_buffers_at_once_and_in_a_graph() {
    #[kernel(image = PTX, grid = 1, block = 1, bounded)]
    fn through_table(to: &mut [u32], table: &[u64], #[reaches] row: &[u32]);

    let rig = Rig::tracking();
    let (stream, mut to, row) = (&*rig.stream, rig.words(1), rig.words(5));
    let table = rig.stream.clone_htod(&[address_of(&row)]).unwrap();
    through_table(stream, &mut to, &table, &row).unwrap();
    let mut graph = Graph::new();
    for _ in 0..2 {
        let twice = graph.run(stream, (&mut to, &table, &row), |(to, table, row)| {
            through_table(stream, to, table, row)?;
            through_table(stream, to, table, row)
        });
        twice.unwrap();
    }
    assert_eq!(rig.gpu.calls(Call::GraphLaunch), 1);
    let spans = [
        address_of(&to),
        4,
        address_of(&table),
        8,
        address_of(&row),
        20,
    ];
    let launches = rig.gpu.take_launches();
    assert_eq!(
        Vec::from_iter(
            launches
                .iter()
                .map(|it| bounds(it, 2).unwrap().split_off(2))
        ),
        [spans; 5]
    );
}

#[test]
fn held_pooled_uploaded_and_erased_buffers_have_their_own_lengths() {
    #[kernel(image = PTX, name = "add_one", over = n, bounded)]
    extern "CUDA" {
        fn uploaded(to: &mut [u32], #[upload] from: &[u32], n: i32, unread: f32);
        fn erased(to: &mut [u32], from: &[_], n: i32, unread: f32);
    }
    let rig = Rig::tracking();
    let (stream, mut to, from) = (&*rig.stream, rig.words(64), rig.words(10));
    let (pool, bytes) = (
        Pool::new(&rig.stream),
        rig.stream.alloc_zeros::<u8>(40).unwrap(),
    );
    let pooled = pool.zeros::<u32>(10).unwrap();
    for n in [10, 11] {
        let results = [
            hold(stream, (&mut to, &from), |(to, from)| {
                add_one(stream, to, from, n, 0.0)
            }),
            add_one(stream, &mut to, &pooled, n, 0.0),
            uploaded(stream, &mut to, &[0; 10], n, 0.0),
            erased(stream, &mut to, &from, n, 0.0),
        ];
        for result in results {
            match n {
                10 => _ = result.unwrap(),
                _ => assert_error!(
                    result.unwrap_err(),
                    Error::Bounds { .. },
                    "element 10 of `from`"
                ),
            }
        }
    }
    let error = erased(stream, &mut to, &bytes, 11, 0.0).unwrap_err();
    assert_error!(
        error,
        Error::Bounds { .. },
        "element 40 of `from`",
        "which has 40"
    );
}

#[test]
fn the_buffers_and_numbers_in_a_struct_are_judged() {
    #[derive(KernelArg)]
    struct Pair<'a> {
        from: [&'a dyn Buffer<u32>; 2],
        n: i32,
    }
    #[kernel(image = PTX, over = 32, bounded)]
    fn add_pair(to: &mut [u32], pair: Pair<'_>);

    let rig = Rig::h200();
    let (mut to, long, short) = (rig.words(32), rig.words(32), rig.words(20));
    let mut call = |n| {
        add_pair(
            &rig.stream,
            &mut to,
            Pair {
                from: [&long, &short],
                n,
            },
        )
    };
    for _ in 0..2 {
        assert!(rig.runs_original(call(20)) && rig.runs_original(call(20)));
        assert_error!(
            rig.refused(call(21)),
            Error::Bounds { .. },
            "element 20 of `pair.from[1]`"
        );
    }
}

#[test]
fn a_specialized_call_is_guarded_only_if_it_needs_to_be() {
    #[kernel(image = PTX, over = n, bounded, specialize(n))]
    extern "CUDA" {
        fn add_one(to: &mut [u32], from: &[u32], n: i32, unread: f32);
        fn gather(to: &mut [u32], table: &[u32], ids: &[u32], n: i32);
    }
    let rig = Rig::h200().gathering();
    let (mut to, ids) = (rig.words(2), rig.upload(&[1, 2]));
    for _ in 0..2 {
        let launch = rig.launched(add_one(&rig.stream, &mut to, &ids, 2, 0.0));
        assert!(launch.args.len() == 4 && rig.gpu.image_of(&launch).contains("ld.global.nc"));
        assert_error!(
            rig.refused(add_one(&rig.stream, &mut to, &ids, 3, 0.0)),
            Error::Bounds { .. }
        );

        let launch = rig.launched(gather(&rig.stream, &mut to, &ids, &ids, 2));
        assert!(launch.args.len() == 5 && rig.gpu.image_of(&launch).contains("ld.global.nc"));
        assert_eq!(stray(synchronize(&rig.stream)).element, 2);
    }
}

#[test]
fn each_size_of_a_tensor_maps_box_has_its_own_copy() {
    #[kernel(
        image = "tests/gpu/kernels/tensor_maps.ptx",
        grid = 1,
        block = 32,
        bounded
    )]
    fn show_box(from: TensorMap<f32>, out: &mut [f32], count: i32);

    let rig = Rig::h200();
    let [tensor, mut out] = [0, 1].map(|_| rig.stream.alloc_zeros(1024).unwrap());
    let functions = [8, 4, 8].map(|rows| {
        let map = TensorMap::tiled(&tensor, [32, 32], [rows, 32]).unwrap();
        let launch = rig.launched(show_box(&rig.stream, map, &mut out, 128));
        assert_eq!(
            bounds(&launch, 3).unwrap()[2..4],
            [address_of(&tensor), 4096]
        );
        launch.function
    });
    assert!(functions[0] != functions[1] && functions[0] == functions[2]);
}

#[test]
fn a_fatbins_machine_code_is_replaced_by_its_ptx() {
    #[kernel(over = n, bounded)]
    fn once(x: &mut [f32], n: i32);

    let rig = Rig::h200();
    let fatbin = include_bytes!("../../data/fatbin/packed-default.fatbin");
    let module = Module::load(&rig.ctx, &fatbin[..]).unwrap();
    let mut x = rig.stream.alloc_zeros(4).unwrap();
    for _ in 0..3 {
        assert!(bounds(&rig.launched(once(&rig.stream, &module, &mut x, 4)), 2).is_some());
    }
    assert_error!(
        rig.refused(once(&rig.stream, &module, &mut x, 5)),
        Error::Bounds { .. }
    );
}
