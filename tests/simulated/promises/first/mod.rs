//! The promises of fe6b9fb. That release read no kernel's body, so they hold whatever a body shows.

mod bodies;
mod calls;
mod shapes;
mod streams;
mod tuning;

use std::sync::Arc;

use cudarc::driver::{CudaSlice, CudaStream, result};
use occ_runtime::kernel;

use crate::support::*;

pub const QUICKSTART: &str = include_str!("../../../../examples/kernels/quickstart.ptx");
pub const BODIES: &str = include_str!("bodies.ptx");

#[kernel(image = QUICKSTART)]
unsafe extern "CUDA" {
    #[kernel(over = n, grid_stride)]
    pub safe fn saxpy(a: f32, x: &[f32], y: &mut [f32], n: i32);
}

/// A buffer for a kernel that the simulator does not run.
pub fn floats(rig: &Rig) -> CudaSlice<f32> {
    rig.stream.alloc_zeros(4).unwrap()
}

/// Makes each kind of stream: the default one, cudarc's own, the per-thread one and a borrowed one.
pub const STREAMS: [fn(&Rig) -> Arc<CudaStream>; 4] = [
    |rig| rig.ctx.default_stream(),
    |rig| rig.ctx.new_stream().unwrap(),
    |rig| rig.ctx.per_thread_stream(),
    |rig| {
        let raw = result::stream::create(result::stream::StreamKind::NonBlocking).unwrap();
        // SAFETY: the stream is of this context, and is never destroyed.
        unsafe { rig.ctx.wrap_borrowed_stream(raw) }
    },
];

/// PTX of over 256 KiB, with the entries `entry_0` to `entry_9999`.
pub fn large_image() -> String {
    let entries =
        (0..10_000).map(|number| format!(".visible .entry entry_{number}() {{ ret; }}\n"));
    ".version 8.0\n.target sm_75\n.address_size 64\n".to_owned() + &entries.collect::<String>()
}
