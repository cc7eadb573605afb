//! What a `Graph` keeps between runs, and what it builds, updates and allocates.

use occ_runtime::kernel;

use super::*;
use crate::support::{heap, process::alone};

#[kernel(name = "increment", over = data.len())]
unsafe fn from_module(data: &mut [u32], #[value(data.len())] n: i32);

#[test]
fn a_sequence_is_built_when_it_comes_again_and_then_only_updated() {
    // The default stream cannot be captured, but takes a graph.
    for rig in [rig(), Rig::h200()] {
        let (mut pool, mut graph) = (rig.upload(&[0; 5000]), Graph::new());
        let mut run = |(salt, start, end)| {
            let body = |pool: &mut Held<u32>| {
                increments(&rig, pool, 9)?;
                stir(&rig.stream, &mut pool.slice_mut(start..end), salt)
            };
            let mut plan = None;
            let work = work_of(&rig, || plan = graph.run(&rig.stream, &mut pool, body).ok());
            let last = rig.gpu.take_launches().pop().unwrap();
            assert_eq!(last.grid, axes(plan.unwrap().grid));
            let expected = [
                address_of(&pool) + 4 * start as u64,
                salt.into(),
                (end - start) as u64,
            ];
            assert_eq!([0, 1, 2].map(|at| last.integer(at)), expected);
            work
        };
        assert_eq!(
            [(1, 0, 8); 3].map(&mut run),
            [[0, 0, 0, 10], [1, 0, 1, 0], [0, 0, 1, 0]]
        );
        assert_eq!(
            [(2, 0, 8), (2, 1, 9), (2, 1, 5000)].map(&mut run),
            [[0, 1, 1, 0]; 3]
        );
    }
}

#[test]
fn eight_sequences_alternate_with_no_rebuild_and_no_more_are_kept() {
    let (rig, mut graph) = (rig(), Graph::new());
    let mut data = rig.upload(&[0]);
    let mut run = |count| {
        graph
            .run(&rig.stream, &mut data, |data| increments(&rig, data, count))
            .unwrap()
    };
    let laps = [(); 3].map(|()| work_of(&rig, || (2..10).for_each(&mut run)));
    assert_eq!(laps, [[0, 0, 0, 44], [8, 0, 8, 0], [0, 0, 8, 0]]);
    (10..16).flat_map(|count| [count; 2]).for_each(run);
    // Each is there as it was built, and instantiated.
    assert_eq!(rig.gpu.live().graphs, 2 * 8);
    drop(graph);
    assert_eq!(rig.gpu.live().graphs, 0);
}

#[test]
fn a_long_run_starts_before_its_closure_ends() {
    let rig = rig();
    let graphs = graphs_of(&rig, |pool| increments(&rig, pool, 600));
    assert_eq!(
        Vec::from_iter(graphs.iter().map(Vec::len)),
        [16, 32, 96, 256, 200]
    );
}

#[test]
fn a_run_of_very_many_pieces_keeps_a_bounded_number() {
    let rig = rig();
    let graphs = graphs_of(&rig, |pool| {
        (0..520).try_for_each(|_| {
            increments(&rig, pool, 2)?;
            Ok(rig.stream.memset_zeros(pool)?)
        })
    });
    assert_eq!(
        (graphs.len(), rig.gpu.take_launches().len()),
        (512, 2 * 2 * 520)
    );
}

#[test]
fn a_module_stays_loaded_for_its_pending_calls_and_its_graphs() {
    let (rig, mut graph) = (rig(), Graph::new());
    let (mut data, module) = (rig.upload(&[0]), rig.module(SIGNATURES));
    // The first module is dropped while its calls are pending.
    for module in [rig.module(SIGNATURES), module.clone(), module] {
        // SAFETY: the kernel stays within `n`.
        let body = |data: &mut Held<u32>| unsafe {
            let module = module;
            from_module(&rig.stream, &module, data).and(from_module(&rig.stream, &module, data))
        };
        graph.run(&rig.stream, &mut data, body).unwrap();
    }
    assert_eq!((rig.download(&data), rig.gpu.live().modules), (vec![6], 1));
    drop(graph);
    assert_eq!(rig.gpu.live().modules, 0);
}

#[test]
fn it_moves_between_threads_and_contexts() {
    let (rigs, mut graph) = ([rig(), rig()], Graph::new());
    for rig in &rigs {
        let mut data = rig.upload(&[0]);
        for _ in 0..3 {
            let run = || graph.run(&rig.stream, &mut data, |data| increments(rig, data, 2));
            std::thread::scope(|scope| scope.spawn(run).join().unwrap()).unwrap();
        }
        assert_eq!(rig.download(&data), [6]);
    }
    assert_eq!(rigs.each_ref().map(|rig| rig.gpu.live().graphs), [0, 2]);
}

#[test]
fn a_warm_run_allocates_nothing_for_each_call() {
    let rig = rig();
    let mut data = rig.upload(&[0; 64]);
    let counts = [4, 300].map(|calls| {
        let mut graph = Graph::new();
        let mut run = |at: usize| {
            let body = |data: &mut Held<u32>| increments(&rig, &mut data.slice_mut(at..), calls);
            graph.run(&rig.stream, &mut data, body).unwrap()
        };
        // cudarc allocates when it first looks up the entry point for an update.
        (0..3).for_each(&mut run);
        heap::allocations(|| run(3))
    });
    assert_eq!(counts[0], counts[1]);
}

#[test]
fn the_heap_is_flat_while_sequences_come_and_go() {
    alone(&[], || {
        let (rig, mut graph) = (Rig::h200(), Graph::new());
        let mut data = rig.upload(&[0]);
        let mut lap = || {
            for count in (2..14).flat_map(|count| [count; 3]) {
                graph
                    .run(&rig.stream, &mut data, |data| increments(&rig, data, count))
                    .unwrap();
            }
        };
        (0..2).for_each(|_| lap());
        assert_eq!(heap::growth(|| (0..20).for_each(|_| lap())), 0);
    });
}
