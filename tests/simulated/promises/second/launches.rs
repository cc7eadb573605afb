//! Loading, variables, debugging and tuning around a launch.

use std::{fs, sync::Arc};

use occ_runtime::{Error, Graph, LaunchOptions, Module, Origin, kernel};
use occ_sim::Call;

use crate::promises::first::{BODIES, STREAMS, large_image};
use crate::support::process::{Scratch, alone, stderr_of};
use crate::support::*;

#[kernel(image = BODIES)]
unsafe extern "CUDA" {
    #[kernel(name = "next")]
    safe static NEXT: u32;
}

#[kernel(image = SIGNATURES)]
unsafe extern "CUDA" {
    #[kernel(name = "increment", over = data.len(), grid_stride, tune)]
    safe fn tuned(data: &mut [u32], #[value(data.len())] n: i32);
}

/// "`Module::load` always compiles its whole image, so that it can report any mistake at once."
#[test]
fn module_load_reports_a_mistake_anywhere_in_a_large_image() {
    let rig = Rig::h200();
    rig.gpu.reject_instruction("retx");
    let image = large_image() + ".visible .entry last() { retx; }\n";
    assert_error!(
        Module::load(&rig.ctx, image).unwrap_err(),
        Error::Load { .. },
        "line 10004"
    );
}

/// Once single loads add up, "the next call loads all the remaining entries together."
#[test]
fn calling_many_entries_of_a_large_image_ends_in_one_load() {
    #[kernel(image = ptx, name = "entry_{number}", over = 1)]
    unsafe extern "CUDA" {
        safe fn numbered(#[host] ptx: &'static str, #[host] number: u32);
    }
    let (rig, ptx) = (Rig::h200(), &*large_image().leak());
    for number in 0..200 {
        assert_eq!(
            rig.launched(numbered(&rig.stream, ptx, number)).entry,
            format!("entry_{number}")
        );
    }
    assert!(rig.gpu.calls(Call::ModuleLoad) < 100);
}

/// "`write` does not wait for the GPU, and `read` does."
#[test]
fn only_reading_a_variable_waits() {
    let rig = Rig::tracking();
    let waits = |body: &dyn Fn()| rig.gpu.calls_during(body).contains_key(&Call::Synchronize);
    assert!(!waits(&|| NEXT.write(&rig.stream, &5).unwrap()));
    assert!(waits(&|| assert_eq!(NEXT.read(&rig.stream).unwrap(), 5)));
}

/// "To avoid all this, call `disable_event_tracking` on the context and order the work yourself."
#[test]
fn with_tracking_off_no_stream_is_ordered_or_waited_for() {
    let rig = Rig::h200();
    let mut data = rig.upload(&[0]);
    // SAFETY: the simulator finishes all work at once, so nothing can race.
    unsafe { rig.ctx.disable_event_tracking() };
    increment(&rig.stream, &mut data).unwrap();
    for (kind, make) in STREAMS.iter().enumerate() {
        let stream = make(&rig);
        let calls = rig
            .gpu
            .calls_during(|| _ = increment(&stream, &mut data).unwrap());
        assert_eq!(calls, [(Call::Launch, 1)].into(), "{kind}");
    }
}

/// Before the trials, "occ makes one checked launch and undoes its writes."
#[test]
fn a_checked_and_tuned_call_takes_effect_once() {
    alone(&[], || {
        let rig = Rig::tracking();
        let words = Vec::from_iter(0..3000);
        let mut data = rig.upload(&words);
        let plan = tuned(LaunchOptions::on(&rig.stream).checked(), &mut data).unwrap();
        let launches = rig.gpu.take_launches();
        assert_eq!(plan.origin, Origin::Measured);
        assert_ne!(launches[0].function, launches[1].function);
        assert_eq!(rig.download(&data), Vec::from_iter(1..=3000));
    });
}

/// Under `sync`, "a launch that is being captured cannot wait."
#[test]
fn debugging_leaves_a_capture_intact() {
    alone(&[("OCC_DEBUG", &"check,sync,log,vary")], || {
        let rig = Rig::untracked();
        let mut data = rig.upload(&[0]);
        let graph = capture(&rig.stream, || {
            _ = increment(&rig.stream, &mut data).unwrap()
        });
        assert_eq!(rig.download(&data), [0]);
        graph.launch().unwrap();
        assert_eq!(rig.download(&data), [1]);
    });
}

/// Under `untuned`, "nothing is measured, and no tuning file is read."
#[test]
fn an_untuned_call_does_not_notice_a_damaged_file() {
    let scratch = Scratch::new();
    let path = scratch.path().join("shapes.toml");
    fs::write(&path, "[[").unwrap();
    let said = stderr_of(&[("OCC_TUNE_FILE", &path)], || {
        let rig = Rig::h200();
        let mut data = rig.upload(&[0]);
        rig.launched(tuned(LaunchOptions::on(&rig.stream).untuned(), &mut data));
        eprintln!("untuned");
        tuned(&rig.stream, &mut data).unwrap();
    });
    said.inspect(|said| {
        assert!(
            said.starts_with("untuned\n") && said.contains("shapes.toml"),
            "{said}"
        )
    });
}

/// "occ never keeps [a context] alive for this", and a `Graph` does so only "until it is dropped".
#[test]
fn the_context_ends_whatever_was_done_in_it() {
    alone(&[], || {
        let rig = Rig::tracking();
        let (gpu, ctx) = (rig.gpu, Arc::downgrade(&rig.ctx));
        let (mut data, mut graph) = (rig.upload(&[0; 3000]), Graph::new());
        NEXT.write(&rig.stream, &1).unwrap();
        tuned(&rig.stream, &mut data).unwrap();
        increment(LaunchOptions::on(&rig.stream).checked(), &mut data).unwrap();
        for _ in 0..2 {
            graph
                .run(&rig.stream, &mut data, |data| {
                    increment(&rig.stream, data).and(increment(&rig.stream, data))
                })
                .unwrap();
        }
        drop((data, rig));
        assert_eq!(gpu.live().contexts, 1);
        drop(graph);
        assert_eq!((ctx.strong_count(), gpu.live().contexts), (0, 0));
    });
}
