//! Errors and plans name the real cause.

use cudarc::driver::sys::CUstreamCaptureMode as Mode;
use occ_runtime::{Error, Module, hold, kernel};
use occ_sim::Call;

use crate::{ordering::unified, support::*};

#[kernel(image = SIGNATURES, over = 1)]
unsafe extern "CUDA" {
    #[kernel(name = "count")]
    safe fn first(n: u32);

    #[kernel(name = "absent")]
    safe fn second(n: u32);

    #[kernel(name = "count", block = 64, requires = |plan| n.is_multiple_of(plan.block.x))]
    safe fn divisible(n: u32);
}

#[test]
fn a_missing_entry_is_reported_in_its_own_bindings_image() {
    let rig = Rig::h200();
    rig.launched(first(&rig.stream, 1));
    assert_error!(
        rig.refused(second(&rig.stream, 1)),
        Error::Entry { .. },
        "the image of `second`"
    );
}

#[test]
fn a_false_requires_shows_its_values_and_the_plan() {
    let rig = Rig::h200();
    let error = rig.refused(copy(
        &rig.stream,
        &mut rig.upload(&[0]),
        &rig.upload(&[1, 2]),
    ));
    assert_error!(
        error,
        Error::Requires { .. },
        "to.len() = 1, from.len() = 2"
    );
    let error = rig.refused(divisible(&rig.stream, 100));
    assert_error!(error, Error::Requires { .. }, "n = 100", "grid 1, block 64");
}

#[test]
fn a_small_grid_says_that_most_sms_are_idle() {
    let rig = Rig::h200();
    let text = |n| covering(&rig.stream, n).unwrap().to_string();
    assert!(text(1).contains("131 of 132 SMs are idle"), "{}", text(1));
    assert!(!text(LARGE).contains("idle"));
}

#[test]
fn a_sticky_error_is_blamed_on_an_earlier_kernel() {
    let rig = Rig::h200();
    for call in [Call::Launch, Call::ModuleLoad] {
        rig.gpu.fail_all(call, occ_sim::Error::IllegalAddress);
    }
    for error in [
        Module::load(&rig.ctx, SHAPES).unwrap_err(),
        covering(&rig.stream, 1).unwrap_err(),
    ] {
        assert_error!(error, _, "an earlier kernel faulted", "compute-sanitizer");
    }
}

#[test]
fn a_broken_capture_names_the_buffer_that_was_not_held() {
    let rig = Rig::tracking();
    let (mut to, from) = (rig.upload(&[0]), rig.upload(&[1]));
    let error = hold(&rig.stream, &mut to, |to| {
        rig.stream
            .begin_capture(Mode::CU_STREAM_CAPTURE_MODE_RELAXED)?;
        copy(&rig.stream, to, &from)
    });
    assert_error!(
        error.unwrap_err(),
        Error::Driver { .. },
        "`from`",
        "event tracking orders"
    );

    let rig = Rig::untracked();
    let mut data = unified(&rig, &[1]);
    increment(&rig.stream, &mut data).unwrap();
    rig.stream
        .begin_capture(Mode::CU_STREAM_CAPTURE_MODE_RELAXED)
        .unwrap();
    assert_error!(
        increment(&rig.stream, &mut data).unwrap_err(),
        Error::Driver { .. },
        "`data`",
        "unified memory"
    );
}

#[test]
fn an_unlinked_cubin_says_that_it_needs_linking() {
    let rig = Rig::h200();
    let module = Module::load(
        &rig.ctx,
        include_bytes!("../data/cubin/relocatable-sm90.cubin"),
    )
    .unwrap();
    assert_error!(
        module.kernel(&module.entries()[0]).unwrap_err(),
        Error::Entry { .. },
        "needs linking"
    );
}
