//! `#[upload]`.

use occ_runtime::{Error, Graph, Pool, kernel};
use occ_sim::{Call, KernelSpec};

use crate::support::{heap::allocations, *};

#[kernel(image = "tests/simulated/kernels/hidden.ptx")]
unsafe extern "CUDA" {
    #[kernel(over = dims.first().map_or(1, |first| first + 1), requires = out.len() >= dims.len())]
    safe fn shaped(out: &mut [u32], #[upload] dims: &[u32], #[value(dims.len())] rank: i32);
}

/// The words of the largest upload. Sixteen of them fill a chunk.
const MOST: usize = 16 << 10;
const CHUNK: usize = 1 << 20;

/// On it, `shaped` copies `dims` to `out`.
fn rig(rig: Rig) -> Rig {
    let spec = KernelSpec::new().effect(|run| {
        let rank = run.launch.integer(2) as usize;
        let dims = run.words(1, rank).to_vec();
        run.words(0, rank).copy_from_slice(&dims);
    });
    rig.gpu.define("shaped", spec);
    rig
}

#[test]
fn the_kernel_and_the_keys_get_the_values() {
    let rig = rig(Rig::h200());
    let mut out = rig.upload(&[0; 3]);
    let launch = rig.launched(shaped(&rig.stream, &mut out, &[99_999, 2, 3]));
    assert_eq!(launch.blocks(), 100_000u64.div_ceil(launch.threads()));
    assert_eq!(rig.download(&out), [99_999, 2, 3]);
    assert_eq!(
        rig.launched(shaped(&rig.stream, &mut out, &[])).integer(2),
        0
    );
    let error = rig.refused(shaped(&rig.stream, &mut out, &[1; 4]));
    assert_error!(error, Error::Requires { .. }, "dims.len() = 4");
}

#[test]
fn equal_contents_are_not_copied_again_and_allocate_nothing() {
    let rig = rig(Rig::h200());
    let mut out = rig.upload(&[0; 2]);
    let mut copies = |dims: [u32; 2]| {
        let before = rig.gpu.calls(Call::Copy);
        shaped(&rig.stream, &mut out, &dims).unwrap();
        let copies = rig.gpu.calls(Call::Copy) - before;
        assert_eq!(rig.download(&out), dims);
        copies
    };
    assert_eq!(
        [[1, 2], [1, 2], [1, 3], [1, 2]].map(&mut copies),
        [1, 0, 1, 0]
    );
    assert_eq!(
        allocations(|| _ = shaped(&rig.stream, &mut out, &[1, 3])),
        0
    );
}

#[test]
fn more_than_64_kib_is_refused() {
    let rig = rig(Rig::h200());
    let mut out = rig.upload(&vec![0; MOST + 1]);
    rig.launched(shaped(&rig.stream, &mut out, &vec![1; MOST]));
    let error = rig.refused(shaped(&rig.stream, &mut out, &vec![1; MOST + 1]));
    assert_error!(
        error,
        Error::Value { .. },
        "`dims`",
        "65540 bytes",
        "at most 65536"
    );
}

#[test]
fn a_graph_follows_the_values_and_memory_is_bounded() {
    let (rig, mut graph) = (rig(Rig::tracking()), Graph::new());
    let mut out = Pool::new(&rig.stream).zeros(6 * MOST).unwrap();
    let before = rig.gpu.live().bytes;
    // Chunks fill up while calls that read them are pending.
    for run in 0..9 {
        let body = |()| {
            (0..6).try_for_each(|at| {
                let dims = vec![6 * run + at as u32; MOST];
                shaped(&rig.stream, &mut out.slice_mut(at * MOST..), &dims).map(drop)
            })
        };
        graph.run(&rig.stream, (), body).unwrap();
        let words = rig.stream.clone_dtoh(&out).unwrap();
        assert!(words.into_iter().step_by(MOST).eq(6 * run..6 * run + 6));
        assert_eq!(rig.gpu.live().bytes, before + CHUNK);
    }
    assert_eq!(graph.report().in_graphs(), 6);
}

#[test]
fn a_copy_that_a_capture_reads_stays() {
    let rig = rig(Rig::untracked());
    let mut out = rig.upload(&vec![0; MOST]);
    let captured = capture(&rig.stream, || {
        _ = shaped(&rig.stream, &mut out, &[77]).unwrap()
    });
    for value in 0..20 {
        shaped(&rig.stream, &mut out, &vec![value; MOST]).unwrap();
    }
    captured.launch().unwrap();
    assert_eq!(rig.download(&out)[..2], [77, 19]);
}

#[test]
fn a_thread_keeps_its_chunk_until_it_ends() {
    let rig = rig(Rig::h200());
    let (barrier, before) = (std::sync::Barrier::new(2), rig.gpu.live().bytes);
    let seen = std::thread::scope(|scope| {
        let other = scope.spawn(|| {
            let mut out = rig.upload(&[0]);
            shaped(&rig.stream, &mut out, &[77]).unwrap();
            (0..2).for_each(|_| _ = barrier.wait());
            shaped(&rig.stream, &mut out, &[77]).map(|_| rig.download(&out))
        });
        barrier.wait();
        let mut out = rig.upload(&vec![0; MOST]);
        let filled = (0..20)
            .try_for_each(|value| shaped(&rig.stream, &mut out, &vec![value; MOST]).map(drop));
        barrier.wait();
        filled.and(other.join().unwrap())
    });
    assert_eq!(
        (seen.unwrap(), rig.gpu.live().bytes),
        (vec![77], before + CHUNK)
    );
}

#[test]
fn copies_end_with_their_context_and_do_not_serve_the_next() {
    let gpu = rig(Rig::h200()).gpu;
    for _ in 0..3 {
        let rig = Rig::on(
            gpu,
            cudarc::driver::CudaContext::new(gpu.ordinal()).unwrap(),
        );
        let mut out = rig.upload(&[0]);
        shaped(&rig.stream, &mut out, &[5]).unwrap();
        assert_eq!(rig.download(&out), [5]);
        drop((out, rig));
        assert_eq!((gpu.live().contexts, gpu.live().bytes), (0, 0));
    }
}
