//! Launches one kernel at one size in any shape, through bindings, and times and checks it.

use std::sync::Arc;

use occ_runtime::{
    Dim3, LaunchOptions, Plan,
    cudarc::driver::{
        CudaGraph, CudaSlice, CudaStream, DevicePtrMut, result,
        sys::{CUevent_flags, CUgraphInstantiate_flags, CUstreamCaptureMode},
    },
    kernel,
};

use crate::{
    common::{Outcome, is_close},
    kernels::{Family, Inputs, Kernel, Output, Size},
};

/// All kernels have one signature, so their bindings differ only in the keys.
macro_rules! bindings {
    (|$entry:ident, $smem:ident, $shape:ident, $width:ident, $height:ident, $depth:ident|
     $pattern:literal; $($name:ident: [$($keys:tt)*];)*) => {
        #[kernel(image = "examples/kernels/shapes.ptx", name = $pattern, index = u64)]
        #[kernel(smem_fn = |threads| $smem.0 + $smem.1 * threads as usize)]
        unsafe extern "CUDA" {$(
            #[kernel($($keys)*)]
            #[allow(unused_variables, reason = "only some keys read the shape")]
            fn $name(
                #[host] $entry: &str, #[host] $smem: (usize, usize), #[host] $shape: Shape,
                a: &[f32], b: &[f32], words: &[u32], out: &mut [f32], $width: u32, $height: u32, $depth: u32,
            );
        )*}
    };
}

bindings! {
    |entry, smem, shape, width, height, depth| "{entry}";
    line: [over = width, grid_stride, loader = load];
    line_tuned: [over = width, grid_stride, tune];
    // The extent counts blocks here, since `grid_stride` would cap the grid at one wave.
    line_fixed: [over = width.div_ceil(shape.block.x).min(shape.blocks), items_per_block = 1, block = shape.block];
    tiles: [over = (width, height, depth)];
    tiles_tuned: [over = (width, height, depth), tune];
    tiles_fixed: [over = (width, height, depth), block = shape.block];
    rows: [over = height, items_per_block = 1, max_block = width];
    rows_tuned: [over = height, items_per_block = 1, max_block = width, tune];
    rows_fixed: [over = height, items_per_block = 1, block = shape.block];
}

pub fn load_kernel(
    stream: &CudaStream,
    kernel: &Kernel,
) -> occ_runtime::Result<occ_runtime::Kernel> {
    load(stream.context(), kernel.name)
}

/// A block, and the most blocks if the kernel loops.
#[derive(Clone, Copy, PartialEq)]
pub struct Shape {
    pub block: Dim3,
    pub blocks: u32,
}

impl Shape {
    pub const fn covering(x: u32, y: u32, z: u32) -> Self {
        Self {
            block: Dim3::new(x, y, z),
            blocks: u32::MAX,
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Choice {
    Occ,
    Tuned,
    Fixed(Shape),
}

pub struct Rig {
    pub stream: Arc<CudaStream>,
    inputs: Inputs,
    a: CudaSlice<f32>,
    b: CudaSlice<f32>,
    words: CudaSlice<u32>,
    out: CudaSlice<f32>,
}

/// A graph of launches, which replays with no cost on the host between them.
pub struct Replay {
    graph: CudaGraph,
    launches: u32,
}

impl Rig {
    pub fn new(stream: Arc<CudaStream>, items: usize) -> Outcome<Self> {
        let inputs = Inputs::random(items);
        let (a, b, words) = (
            stream.clone_htod(&inputs.a)?,
            stream.clone_htod(&inputs.b)?,
            stream.clone_htod(&inputs.words)?,
        );
        Ok(Self {
            out: stream.alloc_zeros(a.len())?,
            stream,
            inputs,
            a,
            b,
            words,
        })
    }

    pub fn launch(
        &mut self,
        kernel: &Kernel,
        size: Size,
        choice: Choice,
    ) -> occ_runtime::Result<Plan> {
        self.call(kernel, size, choice, false)
    }

    pub fn plan(
        &mut self,
        kernel: &Kernel,
        size: Size,
        choice: Choice,
    ) -> occ_runtime::Result<Plan> {
        self.call(kernel, size, choice, true)
    }

    fn call(
        &mut self,
        kernel: &Kernel,
        size: Size,
        choice: Choice,
        dry_run: bool,
    ) -> occ_runtime::Result<Plan> {
        let on = if dry_run {
            LaunchOptions::on(&self.stream).dry_run()
        } else {
            LaunchOptions::on(&self.stream)
        };
        let binding = match (kernel.family, choice) {
            (Family::Line, Choice::Occ) => line,
            (Family::Line, Choice::Tuned) => line_tuned,
            (Family::Line, Choice::Fixed(_)) => line_fixed,
            (Family::Rows, Choice::Occ) => rows,
            (Family::Rows, Choice::Tuned) => rows_tuned,
            (Family::Rows, Choice::Fixed(_)) => rows_fixed,
            (_, Choice::Occ) => tiles,
            (_, Choice::Tuned) => tiles_tuned,
            (_, Choice::Fixed(_)) => tiles_fixed,
        };
        let shape = if let Choice::Fixed(shape) = choice {
            shape
        } else {
            Shape::covering(1, 1, 1)
        };
        let [width, height, depth] = size.map(|len| len as u32);
        let mut out = self.out.slice_mut(..kernel.output_len(size));
        // SAFETY: the inputs cover the largest size, `out` is as long as the kernel's output, and every kernel is
        // right for any block of whole warps.
        unsafe {
            binding(
                on,
                kernel.name,
                kernel.smem,
                shape,
                &self.a,
                &self.b,
                &self.words,
                &mut out,
                width,
                height,
                depth,
            )
        }
    }

    pub fn record(
        &mut self,
        kernel: &Kernel,
        size: Size,
        choice: Choice,
        launches: u32,
    ) -> Outcome<Replay> {
        self.stream
            .begin_capture(CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_THREAD_LOCAL)?;
        let recorded = (0..launches).try_for_each(|_| self.launch(kernel, size, choice).map(drop));
        let graph = self
            .stream
            .end_capture(CUgraphInstantiate_flags::CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH);
        recorded?;
        Ok(Replay {
            graph: graph?.ok_or("the capture gave no graph")?,
            launches,
        })
    }

    /// Microseconds per launch of a replay that follows an untimed one, which warms the caches and hides the host.
    pub fn time(&self, replay: &Replay) -> Outcome<f64> {
        let mark = || {
            self.stream
                .record_event(Some(CUevent_flags::CU_EVENT_DEFAULT))
        };
        replay.graph.launch()?;
        let start = mark()?;
        replay.graph.launch()?;
        Ok(f64::from(start.elapsed_ms(&mark()?)?) * 1e3 / f64::from(replay.launches))
    }

    /// Zeroes sums, and fills other outputs with NaN, so that a value that is not written shows.
    pub fn reset_output(&mut self, kernel: &Kernel, size: Size) -> Outcome {
        let byte = if matches!(kernel.output, Output::Sums(..)) {
            0
        } else {
            0xff
        };
        let (address, _guard) = self.out.device_ptr_mut(&self.stream);
        // SAFETY: `out` is at least as long as any kernel's output.
        unsafe {
            result::memset_d8_async(
                address,
                byte,
                kernel.output_len(size) * size_of::<f32>(),
                self.stream.cu_stream(),
            )
        }?;
        Ok(self.stream.synchronize()?)
    }

    /// Checks the output of one launch: every sum; or that every value was written, and a sample against the CPU.
    pub fn check(&self, kernel: &Kernel, size: Size) -> Outcome {
        let out = self
            .stream
            .clone_dtoh(&self.out.slice(..kernel.output_len(size)))?;
        let expected: Vec<(usize, f32)> = match kernel.output {
            Output::Sums(_, sums) => sums(&self.inputs, size[0])
                .into_iter()
                .enumerate()
                .collect(),
            Output::Each(_, value) => {
                let sample = (0..500)
                    .map(|_| fastrand::usize(..out.len()))
                    .chain([0, out.len() - 1]);
                let unwritten = out.iter().position(|value| value.is_nan());
                sample
                    .chain(unwritten)
                    .map(|at| (at, value(&self.inputs, size, at)))
                    .collect()
            }
        };
        match expected
            .into_iter()
            .find(|&(at, cpu)| !is_close(out[at], cpu, 1e-3))
        {
            Some((at, cpu)) => Err(format!(
                "{} of {size:?}: item {at} is {}, not {cpu}",
                kernel.name, out[at]
            )
            .into()),
            None => Ok(()),
        }
    }
}
