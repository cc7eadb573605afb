//! What the tests share.

pub mod faults;
pub mod heap;
pub mod order;
pub mod process;

use std::fmt::Debug;
use std::sync::Arc;

use cudarc::driver::{CudaContext, CudaSlice, CudaStream, sys};
use occ_runtime::{Dim3, Error, Module, Plan, Result, kernel};
use occ_sim::{Gpu, KernelSpec, Launch, Profile};

pub const SHAPES: &str = include_str!("../kernels/shapes.ptx");
pub const SIGNATURES: &str = include_str!("../kernels/signatures.ptx");
pub const HOPPER: &str = include_str!("../kernels/hopper.ptx");

/// The H200's multiprocessors.
pub const SMS: u32 = 132;
/// An extent that fills every simulated device many times over.
pub const LARGE: u32 = 1 << 24;

#[kernel(image = "tests/simulated/kernels/shapes.ptx")]
unsafe extern "CUDA" {
    /// A thread for each item.
    #[kernel(name = "plain", over = n)]
    pub safe fn covering(#[host] n: u32);

    /// A loop over the items.
    #[kernel(name = "plain", over = n, grid_stride)]
    pub safe fn striding(#[host] n: u32);
}

#[kernel(image = "tests/simulated/kernels/signatures.ptx")]
unsafe extern "CUDA" {
    #[kernel(over = from.len(), requires = to.len() == from.len())]
    pub safe fn copy(to: &mut [u32], from: &[u32], #[value(from.len())] n: i32);

    #[kernel(over = data.len(), grid_stride)]
    pub safe fn increment(data: &mut [u32], #[value(data.len())] n: i32);
}

/// What `increment` does.
pub fn incrementing() -> KernelSpec {
    KernelSpec::new().effect(|run| {
        let n = run.launch.integer(1) as usize;
        run.words(0, n).iter_mut().for_each(|word| *word += 1);
    })
}

/// What `copy` does.
pub fn copying() -> KernelSpec {
    KernelSpec::new().effect(|run| {
        let n = run.launch.integer(2) as usize;
        let words = run.words(1, n).to_vec();
        run.words(0, n).copy_from_slice(&words);
    })
}

/// A device of the test's own, with a context and a stream.
pub struct Rig {
    pub gpu: Gpu,
    pub ctx: Arc<CudaContext>,
    pub stream: Arc<CudaStream>,
}

impl Rig {
    pub fn h200() -> Self {
        Self::new(Profile::h200())
    }

    /// On the default stream, where cudarc records no events.
    pub fn new(profile: Profile) -> Self {
        let gpu = Gpu::new(profile);
        Self::on(gpu, CudaContext::new(gpu.ordinal()).unwrap())
    }

    /// An H200 with a stream of its own, for which cudarc tracks events.
    pub fn tracking() -> Self {
        let rig = Self::h200();
        Self {
            stream: rig.ctx.new_stream().unwrap(),
            ..rig
        }
    }

    /// An H200 with a stream of its own and no event tracking.
    pub fn untracked() -> Self {
        let rig = Self::tracking();
        // SAFETY: the simulator finishes all work at once, so nothing can race.
        unsafe { rig.ctx.disable_event_tracking() };
        rig
    }

    /// A green context of `sms` multiprocessors on an H200.
    pub fn green(sms: u32) -> Self {
        let gpu = Gpu::new(Profile::h200());
        Self::on(gpu, own_context(gpu, sms))
    }

    pub fn on(gpu: Gpu, ctx: Arc<CudaContext>) -> Self {
        gpu.define("increment", incrementing());
        gpu.define("copy", copying());
        Self {
            gpu,
            stream: ctx.default_stream(),
            ctx,
        }
    }

    pub fn module(&self, image: &str) -> Module {
        Module::load(&self.ctx, image).unwrap()
    }

    /// Uploads `words` and empties the log.
    pub fn upload(&self, words: &[u32]) -> CudaSlice<u32> {
        let buffer = self.stream.clone_htod(words).unwrap();
        self.gpu.take_log();
        buffer
    }

    pub fn download(&self, buffer: &CudaSlice<u32>) -> Vec<u32> {
        self.stream.clone_dtoh(buffer).unwrap()
    }

    /// The one launch that a call made, which must be what its plan says.
    #[track_caller]
    pub fn launched(&self, result: Result<Plan>) -> Launch {
        let plan = result.unwrap();
        let [launch] = self
            .gpu
            .take_launches()
            .try_into()
            .expect("exactly one launch");
        let planned = (axes(plan.grid), axes(plan.block), plan.smem);
        assert_eq!((launch.grid, launch.block, launch.smem), planned);
        launch
    }

    /// The plan of a call that made one launch.
    #[track_caller]
    pub fn planned(&self, result: Result<Plan>) -> Plan {
        self.launched(result.clone());
        result.unwrap()
    }

    /// The error of a call that launched nothing and left the context usable.
    #[track_caller]
    pub fn refused<T: Debug>(&self, result: Result<T>) -> Error {
        let error = result.unwrap_err();
        assert_eq!(
            self.gpu.take_launches(),
            [],
            "launched in spite of: {error}"
        );
        self.launched(covering(&self.stream, 1));
        error
    }
}

/// A context that is not the primary one, with `sms` multiprocessors.
pub fn own_context(gpu: Gpu, sms: u32) -> Arc<CudaContext> {
    let (ordinal, raw) = (gpu.ordinal(), gpu.green_context(sms));
    // SAFETY: the context is new, on this device, and has no other owner.
    unsafe { CudaContext::from_raw_context(ordinal, ordinal as i32, raw.cast()) }.unwrap()
}

pub fn axes(dim: Dim3) -> [u32; 3] {
    [dim.x, dim.y, dim.z]
}

pub fn address_of<T>(buffer: &CudaSlice<T>) -> u64 {
    cudarc::driver::DevicePtr::device_ptr(buffer, buffer.stream()).0
}

/// Captures what `body` launches on `stream`.
pub fn capture(stream: &Arc<CudaStream>, body: impl FnOnce()) -> cudarc::driver::CudaGraph {
    stream
        .begin_capture(sys::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_GLOBAL)
        .unwrap();
    body();
    let flags = sys::CUgraphInstantiate_flags::CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH;
    stream.end_capture(flags).unwrap().unwrap()
}

/// Wraps each image in one uncompressed member of a fatbin.
pub fn fatbin(images: &[&str]) -> Vec<u8> {
    const MEMBER_HEADER: usize = 64;
    let mut members = Vec::new();
    for image in images {
        let (start, size) = (members.len(), (image.len() + 1).next_multiple_of(8));
        members.extend([1, 0, 1, 1]);
        members.extend((MEMBER_HEADER as u32).to_le_bytes());
        members.extend((size as u64).to_le_bytes());
        members.resize(start + MEMBER_HEADER, 0);
        members.extend(image.as_bytes());
        members.resize(start + MEMBER_HEADER + size, 0);
    }
    let header = [0x50, 0xed, 0x55, 0xba, 1, 0, 16, 0];
    [&header[..], &(members.len() as u64).to_le_bytes(), &members].concat()
}

/// Asserts that an error matches a pattern, and that its message holds each of some texts.
macro_rules! assert_error {
    ($error:expr, $pattern:pat $(, $text:expr)* $(,)?) => {{
        let error: occ_runtime::Error = $error;
        assert!(matches!(error, $pattern), "{error:?} is not {}", stringify!($pattern));
        $(assert!(error.to_string().contains($text), "{:?} is missing from: {error}", $text);)*
    }};
}
pub(crate) use assert_error;
