//! Which calls wait for which.

use occ_runtime::{
    LaunchOptions, Module,
    cudarc::driver::{DevicePtr, DeviceRepr},
    kernel,
};
use occ_sim::Launch;

use super::{programs::effect, *};

#[kernel(image = "tests/gpu/kernels/graphs.ptx", over = 8, grid_stride)]
unsafe extern "CUDA" {
    #[kernel(name = "stir", allow(writes))]
    fn stir_shared(x: &[u32], salt: u32, n: i32);
    #[kernel(name = "stir")]
    pub fn stir_at(x: u64, salt: u32, n: i32);
    pub fn stir_behind(table: &[u64], salt: u32, n: i32);
    fn stir_padded(x: &mut [u32], with: Padded, n: i32);

    #[kernel(name = "stir", cluster = 2, cooperative)]
    fn stir_together(x: &mut [u32], salt: u32, n: i32);
    #[kernel(name = "stir", dependent_launch)]
    fn stir_early(x: &mut [u32], salt: u32, n: i32);
}

#[kernel(name = "increment", over = data.len())]
pub unsafe fn unreadable(data: &mut [u32], #[value(data.len())] n: i32);

#[kernel(image = "tests/gpu/kernels/graphs.ptx", name = "stir", persistent)]
unsafe extern "CUDA" {
    pub fn stir_resident(x: &mut [u32], salt: u32, n: i32);
}

#[derive(Clone, Copy)]
#[repr(C)]
struct Padded(u8, u64);
// SAFETY: it is plain data.
unsafe impl DeviceRepr for Padded {}

/// Whether the order of two launches can matter, by the source of their kernels.
fn conflict(a: &Launch, b: &Launch) -> bool {
    let accesses = |launch: &Launch| {
        let range = |pointer, words| (launch.integer(pointer), launch.integer(pointer) + 4 * words);
        match &*launch.entry {
            "stir" => vec![(range(0, launch.integer(2)), true)],
            "mix" => vec![
                (range(0, launch.integer(3)), true),
                (range(1, launch.integer(3)), false),
            ],
            // The ticket stands at address 0.
            _ => vec![(range(0, 1), true), ((0, 4), true)],
        }
    };
    let theirs = accesses(b);
    accesses(a).iter().any(|(a, writes)| {
        (theirs.iter()).any(|(b, also)| (writes | also) && a.0 < b.1 && b.0 < a.1)
    })
}

#[test]
fn random_programs_have_the_effect_of_hold_and_order_every_conflict() {
    let (rig, mut graph) = (rig(), Graph::new());
    let (mut conflicts, mut side_by_side) = (0, 0);
    for seed in 0..60 {
        let expected = effect(seed, &rig.stream, None).unwrap();
        // Calls whose graph cannot be built or updated are launched one by one.
        let call = [Call::AddNode, Call::Instantiate, Call::UpdateNode][seed as usize % 3];
        rig.gpu
            .fail_nth(call, 1 + seed % 7, occ_sim::Error::OutOfMemory);
        let same = effect(seed, &rig.stream, Some(&mut graph)).unwrap() == expected;
        assert!(same, "program {seed} differs");

        for nodes in rig.gpu.take_graphs() {
            let mut ancestors = Vec::<Vec<bool>>::new();
            for node in &nodes {
                let follows = |at| {
                    (node.parents.iter())
                        .any(|&it| it == at || ancestors[it].get(at) == Some(&true))
                };
                let before = Vec::from_iter((0..ancestors.len()).map(follows));
                for (earlier, &is_ordered) in nodes.iter().zip(&before) {
                    let conflict = conflict(&earlier.launch, &node.launch);
                    assert!(
                        is_ordered || !conflict,
                        "program {seed}: {earlier:?} and {node:?}"
                    );
                    conflicts += u32::from(conflict);
                    side_by_side += u32::from(!is_ordered);
                }
                ancestors.push(before);
            }
        }
    }
    assert!(
        conflicts > 1000 && side_by_side > 1000,
        "{conflicts} and {side_by_side}"
    );
}

#[test]
fn readers_and_neighbouring_writers_run_side_by_side() {
    let rig = rig();
    let graphs = graphs_of(&rig, |pool| {
        let (mut shared, mut rest) = pool.split_at_mut(8);
        stir(&rig.stream, &mut shared, 1)?;
        mix(&rig.stream, &mut rest.slice_mut(..8), &shared, 1)?;
        mix(&rig.stream, &mut rest.slice_mut(8..16), &shared, 1)?;
        stir(&rig.stream, &mut rest.slice_mut(15..), 1)?;
        stir(&rig.stream, &mut shared, 1).map(drop)
    });
    assert_eq!(parents(&graphs[0]), [&[][..], &[0], &[0], &[2], &[2, 1]]);
}

#[test]
fn views_that_come_to_overlap_get_an_edge_and_keep_it() {
    let (rig, mut graph) = (rig(), Graph::new());
    let mut pool = rig.upload(&[0; 16]);
    let mut builds = |start: usize| {
        let body = |pool: &mut Held<u32>| {
            stir(&rig.stream, &mut pool.slice_mut(..8), 1)?;
            stir(&rig.stream, &mut pool.slice_mut(start..), 2)
        };
        work_of(&rig, || {
            _ = graph.run(&rig.stream, &mut pool, body).unwrap()
        })[0]
    };
    assert_eq!([8, 8, 9, 7, 8, 7].map(&mut builds), [0, 1, 0, 1, 0, 0]);
    let edges = rig
        .gpu
        .take_graphs()
        .into_iter()
        .map(|it| it[1].parents.len());
    assert_eq!(Vec::from_iter(edges), [0, 0, 1, 1, 1]);
}

#[test]
fn a_call_that_may_touch_or_need_more_keeps_its_place_in_line() {
    let rig = rig();
    let (on, fatbin) = (
        &rig.stream,
        Module::load(&rig.ctx, fatbin(&[SIGNATURES])).unwrap(),
    );
    for kind in 0..6 {
        let graphs = graphs_of(&rig, |pool| {
            stir(on, &mut pool.slice_mut(8..16), 1)?;
            let x = &mut pool.slice_mut(..8);
            // SAFETY: each kernel stays within its buffer.
            unsafe {
                match kind {
                    0 => draw(on, &mut x.slice_mut(..1), 1),
                    1 => unreadable(on, &fatbin, x),
                    2 => stir_resident(on, x, 1, 8),
                    3 => stir_together(on, x, 1, 8),
                    4 => stir_early(on, x, 1, 8),
                    _ => stir_resident(LaunchOptions::on(on).max_sms(SMS - 8), x, 1, 8),
                }
            }?;
            stir(on, &mut pool.slice_mut(16..), 1).map(drop)
        });
        assert_eq!(parents(&graphs[0]), [&[][..], &[0], &[1]], "{kind}");
        let Launch {
            cluster,
            cooperative,
            dependent,
            ..
        } = graphs[0][1].launch;
        assert_eq!(
            (cluster.is_some(), cooperative, dependent),
            (kind == 3, kind == 3, kind == 4)
        );
    }
}

#[test]
fn a_write_that_the_binding_leaves_out_is_ordered() {
    let rig = rig();
    // SAFETY: the pool is this test's own, and longer.
    let graphs = graphs_of(&rig, |pool| unsafe {
        stir_shared(&rig.stream, pool, 1, 8)?;
        stir_shared(&rig.stream, pool, 2, 8).map(drop)
    });
    assert_eq!(graphs[0][1].parents, [0]);
}

#[test]
fn a_call_that_reaches_other_memory_is_launched_at_once() {
    let rig = rig();
    let loose = rig.upload(&[0; 8]);
    let address = loose.device_ptr(&rig.stream).0;
    let table = rig.stream.clone_htod(&[address]).unwrap();
    let run = Graph::new().run(&rig.stream, &table, |table| {
        // SAFETY: the address is that of eight words.
        rig.launched(unsafe { stir_at(&rig.stream, address, 1, 8) });
        // SAFETY: so is the one in the table.
        rig.launched(unsafe { stir_behind(&rig.stream, table, 1, 8) });
        Ok(())
    });
    run.unwrap();
}

#[test]
fn a_call_into_a_module_of_cudarcs_is_launched_at_once() {
    let rig = rig();
    let module = rig.ctx.load_module(SIGNATURES.into()).unwrap();
    let module = Module::from_cudarc(&rig.ctx, module).unwrap();
    let run = Graph::new().run(&rig.stream, &mut rig.upload(&[0]), |data| {
        // SAFETY: the kernel stays within `n`.
        Ok(rig.launched(unsafe { unreadable(&rig.stream, &module, data) }))
    });
    assert_eq!(run.unwrap().entry, "increment");
}

#[test]
fn a_struct_with_padding_arrives_with_each_change() {
    let (rig, mut graph) = (rig(), Graph::new());
    let mut pool = rig.upload(&[0; 8]);
    for run in 0..4 {
        // SAFETY: the pool has eight words.
        let call =
            |pool: &mut Held<u32>| unsafe { stir_padded(&rig.stream, pool, Padded(run, 7), 8) };
        graph
            .run(&rig.stream, &mut pool, |pool| call(pool).and(call(pool)))
            .unwrap();
        let with = &rig.gpu.take_launches()[1].args[1];
        assert_eq!((with[0], &with[8..]), (run, &7u64.to_le_bytes()[..]));
    }
    assert_eq!(rig.gpu.calls(Call::GraphLaunch), 3);
}

#[test]
fn a_write_that_the_binding_does_not_declare_keeps_its_edge() {
    #[kernel(image = "tests/gpu/kernels/assumptions.ptx", over = 8, allow(writes))]
    unsafe extern "CUDA" {
        safe fn either(a: &[f32], b: &[f32], which: i32, #[value(8)] n: i32);
        #[kernel(grid_stride)]
        safe fn maybe_in_place(x: &[f32], y: &[f32], in_place: i32, #[value(8)] n: i32);
    }
    let rig = rig();
    let mut buffers = [(); 4].map(|()| rig.stream.alloc_zeros::<f32>(8).unwrap());
    let mut graph = Graph::new();
    for _ in 0..2 {
        let [a, b, c, d] = buffers.each_mut();
        let body = |(a, b, c, d): (
            &mut Held<f32>,
            &mut Held<f32>,
            &mut Held<f32>,
            &mut Held<f32>,
        )| {
            either(&rig.stream, a, b, 0)?;
            maybe_in_place(&rig.stream, b, c, 1)?;
            either(&rig.stream, d, b, 0).map(drop)
        };
        graph.run(&rig.stream, (a, b, c, d), body).unwrap();
    }
    assert_eq!(parents(&rig.gpu.take_graphs()[0]), [&[][..], &[0], &[1]]);
}
