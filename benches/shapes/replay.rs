//! Times graphs of launches, which replay with no cost on the host between them.

use std::{mem::MaybeUninit, ptr};

use occ_runtime::cudarc::driver::{
    CudaEvent, CudaGraph, result,
    sys::{self, CUevent_flags, CUgraphInstantiate_flags, CUstreamCaptureMode},
};

use crate::{
    case::Case,
    common::{Outcome, median},
    rig::{Rig, Shape},
};

/// A replay repeats a short kernel until it lasts about this long.
const REPLAY_US: f64 = 150.0;
/// About what a single launch's time includes besides the kernel.
const LAUNCH_US: f64 = 4.0;
const ROUNDS: usize = 5;

/// One shape, launched several times.
pub struct Replay {
    graph: CudaGraph,
    launches: u32,
}

const MODE: CUstreamCaptureMode = CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_THREAD_LOCAL;

impl Replay {
    /// Records whatever `launch` queues.
    pub fn of(rig: &mut Rig, launches: u32, launch: impl Fn(&mut Rig) -> Outcome) -> Outcome<Self> {
        rig.stream.begin_capture(MODE)?;
        let captured = (0..launches).try_for_each(|_| launch(rig));
        Self::finish(rig, captured, launches)
    }

    /// The function of its only kernel.
    pub fn function(&self) -> Outcome<sys::CUfunction> {
        let (mut node, mut count, mut params) = (ptr::null_mut(), 1, MaybeUninit::zeroed());
        // SAFETY: the graph is live, there is room for one node, and the driver fills `params`.
        unsafe {
            sys::cuGraphGetNodes(self.graph.cu_graph(), &mut node, &mut count).result()?;
            sys::cuGraphKernelNodeGetParams_v2(node, params.as_mut_ptr()).result()?;
            Ok(params.assume_init().func)
        }
    }

    fn finish(rig: &Rig, captured: Outcome, launches: u32) -> Outcome<Self> {
        let flags = CUgraphInstantiate_flags::CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH;
        let graph = rig.stream.end_capture(flags);
        captured?;
        let graph = graph?.ok_or("the capture gave no graph")?;
        graph.upload()?;
        Ok(Self { graph, launches })
    }
}

/// Records and times replays of one case. It waits for the GPU only when all are queued.
pub struct Player<'a> {
    pub rig: &'a Rig,
    pub case: &'a Case,
    pub loaded: &'a occ_runtime::Kernel,
}

impl Player<'_> {
    /// Leaves the stream capturing.
    fn capture(&self, shape: Shape, launches: u32) -> Outcome {
        self.rig.stream.begin_capture(MODE)?;
        (0..launches).try_for_each(|_| self.rig.launch(self.case, self.loaded, shape))
    }

    pub fn record(&self, shape: Shape, launches: u32) -> Outcome<Replay> {
        let captured = self.capture(shape, launches);
        Replay::finish(self.rig, captured, launches)
    }

    /// Gives a replay another shape, which costs far less than recording one. What is queued keeps the old shape.
    fn reshape(&self, replay: &mut Replay, shape: Shape) -> Outcome {
        let captured = self.capture(shape, replay.launches);
        // SAFETY: the captured graph is this function's own, and the driver only writes `info`.
        let updated = unsafe {
            let graph = result::stream::end_capture(self.rig.stream.cu_stream())?;
            let (exec, mut info) = (replay.graph.cu_graph_exec(), MaybeUninit::zeroed());
            let updated = sys::cuGraphExecUpdate_v2(exec, graph, info.as_mut_ptr());
            result::graph::destroy(graph)?;
            updated
        };
        captured?;
        if updated.result().is_err() {
            *replay = self.record(shape, replay.launches)?;
        }
        Ok(())
    }

    fn mark(&self) -> Outcome<CudaEvent> {
        let timed = Some(CUevent_flags::CU_EVENT_DEFAULT);
        Ok(self.rig.stream.record_event(timed)?)
    }

    /// Microseconds per launch of each shape. Its replay follows an untimed one, which warms the caches and hides the host.
    pub fn time_shapes(&self, shapes: &[Shape], launches: u32) -> Outcome<Vec<f64>> {
        let Some(&first) = shapes.first() else {
            return Ok(Vec::new());
        };
        let (mut replay, mut spans) = (self.record(first, launches)?, Vec::new());
        for &shape in shapes {
            self.reshape(&mut replay, shape)?;
            replay.graph.launch()?;
            let start = self.mark()?;
            replay.graph.launch()?;
            spans.push((start, self.mark()?));
        }
        let times = spans
            .iter()
            .map(|(start, end)| per_launch(start, end, &replay));
        times.collect()
    }

    /// Microseconds per launch of each replay. They run back to back after an untimed one, so each hides the host for the next.
    pub fn time_in_turn(&self, replays: &[&Replay]) -> Outcome<Vec<f64>> {
        if let Some(first) = replays.first() {
            first.graph.launch()?;
        }
        let mut marks = vec![self.mark()?];
        for replay in replays {
            replay.graph.launch()?;
            marks.push(self.mark()?);
        }
        let spans = marks.windows(2).zip(replays);
        spans
            .map(|(span, replay)| per_launch(&span[0], &span[1], replay))
            .collect()
    }
}

/// The microseconds of each of `calls`, whose replays take turns.
pub fn time_each(
    rig: &mut Rig,
    case: &Case,
    calls: &[impl Fn(&mut Rig) -> Outcome],
) -> Outcome<Vec<f64>> {
    let once = rig.time(&calls[0])?;
    let launches = (REPLAY_US / (once - LAUNCH_US).max(2.0)).clamp(1.0, 32.0) as u32;
    let replays = calls.iter().map(|call| Replay::of(rig, launches, call));
    let replays = replays.collect::<Outcome<Vec<_>>>()?;
    let loaded = &rig.load(case)?;
    let in_turn = Vec::from_iter(replays.iter().cycle().take(ROUNDS * replays.len()));
    let times = Player { rig, case, loaded }.time_in_turn(&in_turn)?;
    let of = |call: usize| median(times[call..].iter().step_by(calls.len()).copied().collect());
    Ok((0..calls.len()).map(of).collect())
}

fn per_launch(start: &CudaEvent, end: &CudaEvent, replay: &Replay) -> Outcome<f64> {
    Ok(f64::from(start.elapsed_ms(end)?) * 1e3 / f64::from(replay.launches))
}
