//! Host time per warm launch: occ beside raw `cuLaunchKernel` and cudarc's `launch_builder`.
//!
//! The three launch the same empty or tiny kernel with the same shape, in short batches that take turns in random order. A
//! ratio is the median over rounds of the ratio within a round, so that drift cancels. Arguments name the rows to run.

#[path = "../examples/common/mod.rs"]
mod common;

use std::{
    env,
    ffi::c_void,
    hint::black_box,
    process::ExitCode,
    ptr,
    sync::{Arc, Barrier},
    thread,
    time::Instant,
};

use common::{Outcome, median};
use occ_runtime::{
    Buffer, BufferMut, KernelType, Module, Plan,
    cudarc::driver::{
        CudaContext, CudaFunction, CudaStream, DevicePtr, LaunchConfig, PushKernelArg, sys,
    },
    hold, kernel,
};

#[kernel(image = "../examples/kernels/empty.ptx", strict, allow(empty), name = "empty_f32", over = x.len(), grid_stride)]
#[kernel(requires = out.len() == x.len())]
unsafe extern "CUDA" {
    safe fn plain(out: &mut [f32], x: &[f32], a: f32, #[value(x.len())] n: i32);

    #[kernel(name = "empty_{T}")]
    safe fn generic<T: KernelType>(out: &mut [T], x: &[T], a: T, #[value(x.len())] n: i32);

    #[kernel(smem_fn = |threads| threads as usize * bytes_each)]
    safe fn capturing(
        out: &mut [f32],
        x: &[f32],
        a: f32,
        #[value(x.len())] n: i32,
        #[host] bytes_each: usize,
    );

    #[kernel(over = (x.len() / 64, 64))]
    safe fn image(out: &mut [f32], x: &[f32], a: f32, #[value(x.len())] n: i32);

    #[kernel(over = 64, items_per_block = 1, max_block = x.len() / 64)]
    safe fn rows(out: &mut [f32], x: &[f32], a: f32, #[value(x.len())] n: i32);

    #[kernel(over = extent)]
    safe fn changing(
        out: &mut [f32],
        x: &[f32],
        a: f32,
        #[value(x.len())] n: i32,
        #[host] extent: usize,
    );

    #[kernel(specialize(n))]
    safe fn specialized(out: &mut [f32], x: &[f32], a: f32, #[value(x.len())] n: i32);

    #[kernel(tune)]
    safe fn tuned(out: &mut [f32], x: &[f32], a: f32, #[value(x.len())] n: i32);

    #[kernel(name = "empty_f{bits}", tune(bits = [32], width = [1, 2, 4], stages = 2..=4), items_per_thread = width)]
    #[kernel(tune_by = (x.len(), 64, 64), smem = stages * 1024, requires = x.len().is_multiple_of(width))]
    safe fn variants(out: &mut [f32], x: &[f32], a: f32, #[value(x.len() / width)] n: i32);
}

#[kernel(over = x.len(), grid_stride, requires = out.len() == x.len(), allow(empty))]
unsafe fn empty_f32(out: &mut [f32], x: &[f32], a: f32, #[value(x.len())] n: i32);

#[kernel(image = "../examples/kernels/tiny.ptx", bounded)]
extern "CUDA" {
    #[kernel(over = n, grid_stride)]
    fn scale(out: &mut [f32], x: &[f32], a: f32, n: i32);
}

const TINY: &str = include_str!("../examples/kernels/tiny.ptx");
const PTX: &str = include_str!("../examples/kernels/empty.ptx");
const ITEMS: usize = 4096;
/// Short enough that the driver's queue never fills, which would time the GPU.
const BATCH: usize = 200;
const ROUNDS: usize = 600;

#[derive(Clone, Copy, PartialEq)]
enum Streams {
    Default,
    PerThread,
    Tracked,
    Held,
    Untracked,
}

#[derive(Clone, Copy)]
enum Binding {
    Plain,
    Generic,
    Module,
    Capturing,
    Image,
    Rows,
    Specialized,
    Tuned,
    Variants,
    Changing,
    Bounded,
    BoundedChanging,
}

const MODES: [(&str, Streams, Binding, usize); 19] = [
    ("default stream", Streams::Default, Binding::Plain, 1),
    ("per-thread stream", Streams::PerThread, Binding::Plain, 1),
    ("own stream, inside hold", Streams::Held, Binding::Plain, 1),
    (
        "own stream, event tracking on",
        Streams::Tracked,
        Binding::Plain,
        1,
    ),
    (
        "own stream, event tracking off",
        Streams::Untracked,
        Binding::Plain,
        1,
    ),
    (
        "default stream, generic name",
        Streams::Default,
        Binding::Generic,
        1,
    ),
    (
        "default stream, module parameter",
        Streams::Default,
        Binding::Module,
        1,
    ),
    (
        "default stream, capturing smem_fn",
        Streams::Default,
        Binding::Capturing,
        1,
    ),
    ("default stream, 2-D", Streams::Default, Binding::Image, 1),
    (
        "default stream, block per row",
        Streams::Default,
        Binding::Rows,
        1,
    ),
    (
        "default stream, specialized",
        Streams::Default,
        Binding::Specialized,
        1,
    ),
    ("default stream, tuned", Streams::Default, Binding::Tuned, 1),
    (
        "default stream, variants",
        Streams::Default,
        Binding::Variants,
        1,
    ),
    (
        "default stream, changing extent",
        Streams::Default,
        Binding::Changing,
        1,
    ),
    ("bounded", Streams::Default, Binding::Bounded, 1),
    (
        "bounded, changing sizes",
        Streams::Default,
        Binding::BoundedChanging,
        1,
    ),
    ("8 threads, inside hold", Streams::Held, Binding::Plain, 8),
    (
        "8 threads, event tracking on",
        Streams::Tracked,
        Binding::Plain,
        8,
    ),
    (
        "8 threads, event tracking off",
        Streams::Untracked,
        Binding::Plain,
        8,
    ),
];

struct Rig {
    ctx: Arc<CudaContext>,
    module: Module,
    function: CudaFunction,
    streams: Streams,
    binding: Binding,
    /// Makes all threads use the same way of launching at the same time.
    barrier: Barrier,
    rounds: usize,
}

impl Rig {
    fn new(streams: Streams, binding: Binding, threads: usize) -> Outcome<Self> {
        // A value of its own, because cudarc starts tracking once a `CudaContext` has had a stream.
        let ctx = occ_runtime::context(0)?;
        if streams == Streams::Untracked {
            // SAFETY: each buffer is used on one stream only.
            unsafe { ctx.disable_event_tracking() };
        }
        let (ptx, entry) = match binding {
            Binding::Bounded | Binding::BoundedChanging => (TINY, "scale"),
            _ => (PTX, "empty_f32"),
        };
        let function = ctx.load_module(ptx.into())?.load_function(entry)?;
        let (module, barrier) = (Module::load(&ctx, PTX)?, Barrier::new(threads));
        Ok(Self {
            ctx,
            module,
            function,
            streams,
            binding,
            barrier,
            rounds: ROUNDS / threads.min(3),
        })
    }

    /// Launches `count` times through occ, and gives the last plan.
    fn occ(
        &self,
        count: usize,
        stream: &CudaStream,
        out: &mut (impl BufferMut<f32> + ?Sized),
        x: &(impl Buffer<f32> + ?Sized),
    ) -> occ_runtime::Result<Plan> {
        fn repeat(
            count: usize,
            mut launch: impl FnMut() -> occ_runtime::Result<Plan>,
        ) -> occ_runtime::Result<Plan> {
            (1..count).try_for_each(|_| launch().map(drop))?;
            launch()
        }
        match self.binding {
            Binding::Plain => repeat(count, || plain(stream, out, black_box(x), 1.0)),
            Binding::Generic => repeat(count, || generic(stream, out, black_box(x), 1.0)),
            // SAFETY: the kernel does nothing.
            Binding::Module => repeat(count, || unsafe {
                empty_f32(stream, &self.module, out, black_box(x), 1.0)
            }),
            Binding::Capturing => repeat(count, || {
                capturing(stream, out, black_box(x), 1.0, black_box(4))
            }),
            Binding::Image => repeat(count, || image(stream, out, black_box(x), 1.0)),
            Binding::Rows => repeat(count, || rows(stream, out, black_box(x), 1.0)),
            Binding::Changing => {
                // Each extent differs from the last, and all of them get the same shape.
                let mut extents = (ITEMS - 31..=ITEMS).cycle();
                repeat(count, || {
                    changing(
                        stream,
                        out,
                        black_box(x),
                        1.0,
                        extents.next().unwrap_or(ITEMS),
                    )
                })
            }
            Binding::Bounded => repeat(count, || {
                scale(stream, out, black_box(x), 1.0, black_box(ITEMS as i32))
            }),
            Binding::BoundedChanging => {
                // They are more than occ remembers, so each call is proved anew.
                let mut sizes = (ITEMS - 31..=ITEMS).cycle();
                repeat(count, || {
                    scale(
                        stream,
                        out,
                        black_box(x),
                        1.0,
                        sizes.next().unwrap_or(ITEMS) as i32,
                    )
                })
            }
            Binding::Specialized => repeat(count, || specialized(stream, out, black_box(x), 1.0)),
            Binding::Tuned => repeat(count, || tuned(stream, out, black_box(x), 1.0)),
            Binding::Variants => repeat(count, || variants(stream, out, black_box(x), 1.0)),
        }
    }

    /// One thread's seconds per launch in each round: raw, cudarc, occ.
    fn measure(&self) -> Outcome<Vec<[f64; 3]>> {
        let stream = match self.streams {
            Streams::Default => self.ctx.default_stream(),
            Streams::PerThread => self.ctx.per_thread_stream(),
            _ => self.ctx.new_stream()?,
        };
        let (mut out, x) = (
            stream.alloc_zeros::<f32>(ITEMS)?,
            stream.alloc_zeros::<f32>(ITEMS)?,
        );
        let config = LaunchConfig::from(self.occ(1, &stream, &mut out, &x)?);
        let (addresses, a, n) = (
            [out.device_ptr(&stream).0, x.device_ptr(&stream).0],
            1.0f32,
            ITEMS as i32,
        );

        let mut rng = fastrand::Rng::with_seed(1);
        let mut rounds = vec![[0.0; 3]; self.rounds];
        for round in &mut rounds {
            let mut ways = [0, 1, 2];
            rng.shuffle(&mut ways);
            for way in ways {
                stream.synchronize()?;
                self.barrier.wait();
                let start = Instant::now();
                match way {
                    0 => (0..BATCH).try_for_each(|_| {
                        let params = [
                            pointer(&addresses[0]),
                            pointer(&addresses[1]),
                            pointer(&a),
                            pointer(&n),
                        ];
                        raw_launch(&self.function, config, &stream, params)
                    })?,
                    1 => (0..BATCH).try_for_each(|_| {
                        let mut builder = stream.launch_builder(&self.function);
                        // SAFETY: the arguments match the kernel's, and it stays within them.
                        unsafe {
                            builder
                                .arg(&mut out)
                                .arg(black_box(&x))
                                .arg(&a)
                                .arg(&n)
                                .launch(config)
                        }
                        .map(drop)
                    })?,
                    _ if self.streams == Streams::Held => {
                        hold(&stream, (&mut out, &x), |(out, x)| {
                            self.occ(BATCH, &stream, out, x)
                        })
                        .map(drop)?;
                    }
                    _ => self.occ(BATCH, &stream, &mut out, &x).map(drop)?,
                }
                round[way] = start.elapsed().as_secs_f64() / BATCH as f64;
            }
        }
        Ok(rounds)
    }
}

fn pointer<T>(value: &T) -> *mut c_void {
    ptr::from_ref(value).cast_mut().cast()
}

fn raw_launch(
    function: &CudaFunction,
    config: LaunchConfig,
    stream: &CudaStream,
    mut params: [*mut c_void; 4],
) -> Outcome {
    let LaunchConfig {
        grid_dim: (gx, gy, gz),
        block_dim: (bx, by, bz),
        shared_mem_bytes: smem,
    } = config;
    let (function, stream) = (function.cu_function(), stream.cu_stream());
    // SAFETY: the handles are live, the arguments match the kernel's, and it stays within them.
    let status = unsafe {
        sys::cuLaunchKernel(
            function,
            gx,
            gy,
            gz,
            bx,
            by,
            bz,
            smem,
            stream,
            params.as_mut_ptr(),
            ptr::null_mut(),
        )
    };
    Ok(status.result()?)
}

fn main() -> ExitCode {
    common::run(|ctx| {
        println!(
            "{}: host time per launch, in batches of {BATCH}\n",
            ctx.name()?
        );
        println!(
            "{:34} {:>7} {:>10} {:>7} {:>8} {:>11}",
            "", "raw us", "cudarc us", "occ us", "occ/raw", "occ/cudarc"
        );
        let words = Vec::from_iter(env::args().skip(1).filter(|word| word != "--bench"));
        for (label, streams, binding, threads) in MODES {
            if !words.is_empty() && !words.iter().any(|word| word == label) {
                continue;
            }
            let rig = Rig::new(streams, binding, threads)?;
            let per_thread = thread::scope(|scope| {
                let workers: Vec<_> = (0..threads)
                    .map(|_| scope.spawn(|| rig.measure()))
                    .collect();
                workers
                    .into_iter()
                    .map(|worker| worker.join().expect("a worker panicked"))
                    .collect::<Outcome<Vec<_>>>()
            })?;
            let mean = |round: usize, way: usize| {
                per_thread
                    .iter()
                    .map(|rounds| rounds[round][way])
                    .sum::<f64>()
                    / threads as f64
            };
            let over_rounds =
                |value: &dyn Fn(usize) -> f64| median((0..rig.rounds).map(value).collect());
            let [raw, cudarc, occ] =
                [0, 1, 2].map(|way| over_rounds(&|round| mean(round, way) * 1e6));
            let [over_raw, over_cudarc] =
                [0, 1].map(|way| over_rounds(&|round| mean(round, 2) / mean(round, way)));
            println!(
                "{label:34} {raw:7.3} {cudarc:10.3} {occ:7.3} {over_raw:8.3} {over_cudarc:11.3}"
            );
        }
        Ok(())
    })
}
