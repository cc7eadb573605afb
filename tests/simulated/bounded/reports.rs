//! Who hears of a stray access, and when.

use std::thread;

use occ_runtime::{LaunchOptions, StrayKind, synchronize};

use super::*;
use crate::support::process::stderr_of;

#[test]
fn a_report_is_given_once_by_the_next_call_which_launches_nothing() {
    let rig = Rig::h200().gathering();
    let (mut to, from) = (rig.words(4), rig.words(4));
    for _ in 0..2 {
        add_one(&rig.stream, &mut to, &from, 4, 0.0).unwrap();
    }
    assert_eq!(rig.gather(&[2, 7]).unwrap(), [12, 0]);
    rig.gpu.take_log();
    // A dry run leaves it.
    add_one(
        LaunchOptions::on(&rig.stream).dry_run(),
        &mut to,
        &from,
        4,
        0.0,
    )
    .unwrap();
    let stray = stray(Err::<(), _>(rig.refused(add_one(
        &rig.stream,
        &mut to,
        &from,
        4,
        0.0,
    ))));
    assert_eq!(
        stray.to_string(),
        "`gather` read element 7 of `table`, which has 3 (block 0, thread 1, bounded.cu:14); the read gave zero"
    );
    let start = format!("Stray {{ message: \"{stray}\", kernel: \"gather\", ");
    assert!(format!("{stray:?}").starts_with(&start), "{stray:?}");
    assert_eq!(stray.kind, StrayKind::OutOfBounds);
    assert!(rig.runs_original(add_one(&rig.stream, &mut to, &from, 4, 0.0)));
    synchronize(&rig.stream).unwrap();

    rig.gather(&[5]).unwrap();
    assert_eq!(super::stray(synchronize(&rig.stream)).element, 5);
    synchronize(&rig.stream).unwrap();
}

#[test]
fn each_stream_hears_of_its_own_launches_on_any_thread() {
    let rig = Rig::tracking().gathering();
    let stray_on = |id: u32| {
        let own = Rig {
            gpu: rig.gpu,
            ctx: rig.ctx.clone(),
            stream: rig.ctx.new_stream().unwrap(),
        };
        own.gather(&[id]).unwrap();
        own.stream
    };
    let streams = thread::scope(|scope| {
        [3, 4, 5, 6]
            .map(|id| scope.spawn(move || stray_on(id)))
            .map(|it| it.join().unwrap())
    });
    rig.gather(&[0]).unwrap();
    synchronize(&rig.stream).unwrap();
    for (id, stream) in (3..).zip(streams) {
        assert_eq!(stray(synchronize(&stream)).element, id);
        synchronize(&stream).unwrap();
    }
}

#[test]
fn a_threads_own_stream_is_not_anothers() {
    let rig = Rig::h200().gathering();
    let rig = Rig {
        stream: rig.ctx.per_thread_stream(),
        ..rig
    };
    rig.gather(&[3]).unwrap();
    thread::scope(|scope| _ = scope.spawn(|| synchronize(&rig.stream).unwrap()));
    assert_eq!(stray(synchronize(&rig.stream)).element, 3);
}

#[test]
fn a_replayed_capture_reports_each_of_its_kernels_every_time() {
    let rig = Rig::untracked().gathering();
    let (mut to, table, ids) = (rig.words(1), rig.words(3), rig.upload(&[9]));
    let graph = capture(&rig.stream, || {
        gather(&rig.stream, &mut to, &table, &ids).unwrap();
        pick(&rig.stream, &mut to, &table.slice(..2), &ids).unwrap();
        assert_error!(
            synchronize(&rig.stream).unwrap_err(),
            Error::Unsupported { .. },
            "captured"
        );
    });
    for stream in [&rig.stream, &rig.ctx.default_stream()] {
        synchronize(stream).unwrap();
        graph.launch().unwrap();
        let found = [0, 1]
            .map(|_| stray(synchronize(stream)))
            .map(|it| (it.kernel, it.parameter.unwrap(), it.len));
        assert_eq!(found[0], ("gather".into(), "table".into(), 3));
        assert!(
            found[1].0.starts_with("pick") && found[1].1 == "choices" && found[1].2 == 2,
            "{found:?}"
        );
    }
}

#[test]
fn a_report_outlives_its_module() {
    #[kernel(name = "gather", over = n, bounded)]
    fn loaded(to: &mut [u32], table: &[u32], ids: &[u32], n: i32);

    let rig = Rig::h200().gathering();
    let (mut to, table, ids) = (rig.words(1), rig.words(3), rig.upload(&[3]));
    let before = rig.gpu.live().modules;
    loaded(&rig.stream, &rig.module(PTX), &mut to, &table, &ids, 1).unwrap();
    assert_eq!(rig.gpu.live().modules, before);
    assert!(stray(synchronize(&rig.stream)).kernel.starts_with("loaded"));
}

#[test]
fn a_report_that_nobody_collects_is_printed_after_its_context_is_gone() {
    let Some(said) = stderr_of(&[], || {
        let rig = Rig::green(8).gathering();
        rig.gather(&[4]).unwrap();
        stray(synchronize(&rig.stream));
        rig.gather(&[5]).unwrap();
    }) else {
        return;
    };
    assert_eq!(said.lines().count(), 1, "{said}");
    assert!(
        said.starts_with("occ: `gather` read element 5 of `table`"),
        "{said}"
    );
}

#[test]
fn a_checked_call_waits_for_its_own_report() {
    let rig = Rig::h200().gathering();
    let (mut to, table, ids) = (rig.words(1), rig.words(3), rig.upload(&[3]));
    let on = LaunchOptions::on(&rig.stream).checked();
    assert_eq!(stray(gather(on, &mut to, &table, &ids)).element, 3);
    synchronize(&rig.stream).unwrap();
}

#[test]
fn every_debugging_word_keeps_the_guard() {
    let said = stderr_of(&[("OCC_DEBUG", &"log,sync,check,vary")], || {
        let rig = Rig::h200().gathering();
        let mut data = rig.words(96 * 11);
        for _ in 0..10 {
            assert_eq!(stray(rig.gather(&[1, 8])).element, 8);
            let plan = no_guard(&rig.stream, &mut data).unwrap();
            assert_eq!(plan.grid.count() * plan.block.count(), 96 * 11);
        }
    });
    for word in ["; guarded", "; proved in bounds"] {
        assert!(
            said.iter().all(|it| it.matches(word).count() == 10),
            "{said:?}"
        );
    }
}
