//! The `tracing` feature, on the simulated driver. It is apart from the other tests, which run without the feature.

#![cfg(target_os = "linux")]

use std::sync::mpsc::{Sender, channel};

use occ_runtime::{cudarc::driver::CudaContext, kernel};
use occ_sim::{Gpu, Profile};
use tracing::{Event, Metadata, Subscriber, field::Field, span};

const PTX: &str =
    ".version 7.0\n.target sm_70\n.address_size 64\n.visible .entry scale(.param .f32 a) { ret; }";

#[kernel(image = PTX, over = 64, block = 64)]
unsafe fn scale(a: f32);

/// Sends each field of each event.
struct Fields(Sender<String>);

impl Subscriber for Fields {
    fn enabled(&self, metadata: &Metadata) -> bool {
        metadata.target() == "occ"
    }
    fn event(&self, event: &Event) {
        event.record(&mut |field: &Field, value: &dyn std::fmt::Debug| {
            self.0.send(format!("{field}={value:?}")).unwrap()
        });
    }
    fn new_span(&self, _: &span::Attributes) -> span::Id {
        span::Id::from_u64(1)
    }
    fn record(&self, _: &span::Id, _: &span::Record) {}
    fn record_follows_from(&self, _: &span::Id, _: &span::Id) {}
    fn enter(&self, _: &span::Id) {}
    fn exit(&self, _: &span::Id) {}
}

#[test]
fn a_launch_is_an_event_even_if_the_subscriber_comes_late() {
    let gpu = Gpu::new(Profile::h200());
    let stream = CudaContext::new(gpu.ordinal()).unwrap().default_stream();
    // SAFETY: the kernel does nothing.
    let launch = || unsafe { scale(&stream, 2.0) }.unwrap();
    launch();

    let (sender, fields) = channel();
    let plan = tracing::subscriber::with_default(Fields(sender), launch);
    let (shape, reason) = (format!("plan={plan}"), format!("reason={}", plan.reason()));
    assert_eq!(
        fields.try_iter().collect::<Vec<_>>(),
        [
            "message=launch",
            "kernel=\"scale\"",
            "arguments=\"a: 2.0\"",
            &shape,
            &reason
        ]
    );
}
