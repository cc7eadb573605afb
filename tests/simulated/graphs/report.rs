//! `Graph::report`. The lines about library calls are tested with those.

use cudarc::driver::DeviceRepr;
use occ_runtime::{LaunchOptions, Module, Pool, Pooled, kernel};

use super::{
    order::{stir_at, stir_behind, unreadable},
    other_work::tuned,
    *,
};
use crate::support::process::{alone, stderr_of};

#[repr(C, align(64))]
struct RawMap([u8; 128]);
// SAFETY: it is plain data.
unsafe impl DeviceRepr for RawMap {}

#[kernel(image = "tests/simulated/kernels/hidden.ptx", grid = 1, block = 32)]
unsafe extern "CUDA" {
    fn store_tile(map: RawMap);
    fn say(text: &[u32]);
}

/// The report of the last of so many runs, each with a buffer of eight words.
fn report<R>(
    rig: &Rig,
    runs: usize,
    mut body: impl FnMut(&mut Pooled<u32>) -> Result<R>,
) -> String {
    let (mut x, mut graph) = (Pool::new(&rig.stream).zeros(8).unwrap(), Graph::new());
    for _ in 0..runs {
        graph.run(&rig.stream, (), |()| body(&mut x)).ok();
    }
    graph.report().to_string()
}

#[track_caller]
fn assert_says(report: String, line: &str) {
    assert!(report.contains(line), "{line:?} is missing from: {report}");
}

#[test]
fn it_counts_the_calls_of_the_last_run() {
    let rig = rig();
    let twice = |x: &mut Pooled<u32>| stir(&rig.stream, x, 1).and(stir(&rig.stream, x, 2));
    assert_eq!(report(&rig, 0, twice), "0 of 0 calls were in 0 graphs");
    assert_eq!(
        report(&rig, 1, twice),
        "0 of 2 calls were in 0 graphs\n  2 x `stir`: its sequence of calls is new, and gets a graph when it comes again"
    );
    assert_eq!(report(&rig, 2, twice), "2 of 2 calls were in 1 graph");

    let interrupted = report(&rig, 2, |x| {
        twice(x)?;
        rig.stream.memset_zeros(x)?;
        increment(&rig.stream, x)
    });
    let lines = Vec::from_iter(interrupted.lines());
    assert_eq!(
        lines[..2],
        [
            "2 of 3 calls were in 1 graph",
            "  1 x `increment`: no other call was pending with it"
        ]
    );
    assert!(lines[2].starts_with("  1 x other work launched the pending calls"));
}

#[test]
fn it_names_a_buffer_or_a_stream_that_keeps_a_call_out() {
    let rig = rig();
    let (other, mut loose) = (rig.ctx.new_stream().unwrap(), rig.upload(&[0; 8]));
    let mut visitor = Pool::new(&other).zeros(8).unwrap();
    assert_says(
        report(&rig, 2, |x| copy(&rig.stream, &mut loose, x)),
        "1 x `copy`: `to` is neither held nor pooled",
    );
    assert_says(
        report(&rig, 2, |x| copy(&rig.stream, &mut visitor, x)),
        "1 x `copy`: `to` is of a pool on another stream",
    );
    assert_says(
        report(&rig, 2, |x| increment(&other, x)),
        "1 x `increment`: it is on another stream",
    );
    assert_says(
        report(&rig, 1, |x| {
            Ok(capture(&rig.stream, || _ = increment(&rig.stream, x)))
        }),
        "1 x `increment`: the stream is being captured",
    );
}

#[test]
fn it_says_what_a_kernel_hides() {
    let rig = rig();
    let (on, loose) = (&rig.stream, rig.upload(&[0; 8]));
    let table = Pool::new(on).upload(&[address_of(&loose)]).unwrap();
    let module = rig.ctx.load_module(SIGNATURES.into()).unwrap();
    let module = Module::from_cudarc(&rig.ctx, module).unwrap();
    // SAFETY: each address is that of eight words, and the simulator runs no other code.
    let cases = unsafe {
        [
            (
                report(&rig, 2, |_| stir_behind(on, &table, 1, 8)),
                "an address that it loads",
            ),
            (
                report(&rig, 2, |_| stir_at(on, address_of(&loose), 1, 8)),
                "a value may be an address",
            ),
            (
                report(&rig, 2, |_| store_tile(on, RawMap([0; 128]))),
                "pass a `TensorMap`",
            ),
            (report(&rig, 2, |x| say(on, x)), "it calls `printf`"),
            (
                report(&rig, 2, |x| unreadable(on, &module, x)),
                "cudarc loaded its module",
            ),
        ]
    };
    cases
        .into_iter()
        .for_each(|(report, line)| assert_says(report, line));
}

#[test]
fn it_says_what_was_checked_or_measured() {
    alone(&[], || {
        let rig = rig();
        let checked = LaunchOptions::on(&rig.stream).checked();
        assert_says(
            report(&rig, 2, |x| increment(checked, x)),
            "1 x `increment`: it is checked",
        );
        let mut large = Pool::new(&rig.stream).zeros(3000).unwrap();
        assert_says(
            report(&rig, 1, |_| tuned(&rig.stream, &mut large)),
            "1 x `tuned`: `tune` measured it",
        );
    });
}

#[test]
fn it_says_what_the_driver_refused() {
    let rig = rig();
    let twice = |x: &mut Pooled<u32>| stir(&rig.stream, x, 1).and(stir(&rig.stream, x, 2));
    rig.gpu
        .fail_all(Call::Instantiate, occ_sim::Error::OutOfMemory);
    assert_says(
        report(&rig, 2, twice),
        "2 x `stir`: the driver could not build the graph",
    );
    rig.gpu
        .fail_all(Call::Launch, occ_sim::Error::LaunchOutOfResources);
    let after_failure = report(&rig, 1, |x| {
        twice(x)?;
        rig.stream.memset_zeros(x)?;
        increment(&rig.stream, x)
    });
    assert_says(
        after_failure,
        "1 x `increment`: an earlier call of the run failed",
    );
}

#[test]
fn the_log_has_it_after_each_run() {
    let said = stderr_of(&[("OCC_DEBUG", &"log")], || {
        let rig = rig();
        assert_eq!(graphs_of(&rig, |x| increments(&rig, x, 2)).len(), 1);
    });
    let Some(said) = said else { return };
    assert!(
        said.ends_with("occ: `Graph::run`: 2 of 2 calls were in 1 graph\n"),
        "{said}"
    );
    assert_says(
        said,
        "0 of 2 calls were in 0 graphs\n  2 x `increment`: its sequence of calls is new",
    );
}
