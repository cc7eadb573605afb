//! Launches a case, through its binding or in a given shape, and times and checks it.

use std::{ffi::c_void, ptr, sync::Arc, thread};

use occ_runtime::{
    Dim3, LaunchOptions, Module, Plan,
    cudarc::driver::{
        CudaContext, CudaEvent, CudaSlice, CudaStream, DevicePtr, result, sys::CUevent_flags,
    },
};

pub use crate::bindings::Mode;
use crate::{
    bindings::Call,
    case::{Case, Group},
    common::Outcome,
    inputs::Inputs,
    kernel::Start,
};

#[derive(Clone, Copy, PartialEq)]
pub struct Shape {
    pub grid: Dim3,
    pub block: Dim3,
    pub smem: usize,
}

impl From<Plan> for Shape {
    fn from(
        Plan {
            grid, block, smem, ..
        }: Plan,
    ) -> Self {
        Self { grid, block, smem }
    }
}

/// The lengths of `a`, `b`, `words` and `out`.
pub type Lens = [usize; 4];

pub struct Rig {
    pub stream: Arc<CudaStream>,
    /// In the order of [`Group::ALL`].
    modules: Vec<Module>,
    a: CudaSlice<f32>,
    b: CudaSlice<f32>,
    words: CudaSlice<u32>,
    out: CudaSlice<f32>,
    out_on_host: Vec<f32>,
    start: CudaEvent,
    end: CudaEvent,
}

impl Rig {
    pub fn new(ctx: &Arc<CudaContext>, inputs: &Inputs) -> Outcome<Self> {
        // SAFETY: there is one stream.
        unsafe { ctx.disable_event_tracking() };
        let stream = ctx.new_stream()?;
        let event = || ctx.new_event(Some(CUevent_flags::CU_EVENT_DEFAULT));
        Ok(Self {
            modules: Group::ALL
                .iter()
                .map(|group| Module::load(ctx, group.ptx()))
                .collect::<Result<_, _>>()?,
            a: stream.clone_htod(&inputs.a)?,
            b: stream.clone_htod(&inputs.b)?,
            words: stream.clone_htod(&inputs.words)?,
            out: stream.alloc_zeros(inputs.a.len())?,
            out_on_host: vec![0.0; inputs.a.len()],
            start: event()?,
            end: event()?,
            stream,
        })
    }

    pub fn load(&self, case: &Case) -> Outcome<occ_runtime::Kernel> {
        Ok(self.modules[case.group as usize].kernel(case.kernel.name)?)
    }

    /// Calls the case's binding, which leaves the shape to occ.
    pub fn call(&mut self, case: &Case, mode: Mode) -> Outcome<Plan> {
        self.call_in(&self.modules[case.group as usize].clone(), case, mode)
    }

    /// The same with the kernel of another module.
    pub fn call_in(&mut self, module: &Module, case: &Case, mode: Mode) -> Outcome<Plan> {
        let dry_run = mode == Mode::DryRun;
        let lens = self.lens(case);
        Ok(self.call_any(module, case, mode, lens, |on| {
            if dry_run { on.dry_run() } else { on }
        })?)
    }

    /// The whole of each input, and the case's output.
    pub fn lens(&self, case: &Case) -> Lens {
        [
            self.a.len(),
            self.b.len(),
            self.words.len(),
            case.output_len(),
        ]
    }

    /// [`Self::call`] with the start of each buffer, and with `options`.
    pub fn call_with(
        &mut self,
        case: &Case,
        mode: Mode,
        lens: Lens,
        options: impl FnOnce(LaunchOptions) -> LaunchOptions,
    ) -> occ_runtime::Result<Plan> {
        self.call_any(
            &self.modules[case.group as usize].clone(),
            case,
            mode,
            lens,
            options,
        )
    }

    fn call_any(
        &mut self,
        module: &Module,
        case: &Case,
        mode: Mode,
        [a, b, words, out]: Lens,
        options: impl FnOnce(LaunchOptions) -> LaunchOptions,
    ) -> occ_runtime::Result<Plan> {
        let call = Call {
            on: options(LaunchOptions::on(&self.stream)),
            mode,
            module,
            entry: case.kernel.name,
            smem: case.kernel.smem,
            extent: case.extent(),
            inputs: (
                self.a.slice(..a),
                self.b.slice(..b),
                self.words.slice(..words),
            ),
            out: self.out.slice_mut(..out),
            size: case.size.map(|len| len as i32),
        };
        // SAFETY: behind the views, the inputs cover the largest size and `out` any output. The kernel is right
        // for every shape that its keys allow.
        unsafe { (case.kernel.binding.call)(call) }
    }

    /// Launches a shape that the kernel is right for. The binding must have been called before, since that raises the
    /// kernel's limit of shared memory.
    pub fn launch(&self, case: &Case, loaded: &occ_runtime::Kernel, shape: Shape) -> Outcome {
        let stream = &self.stream;
        let addresses = [
            self.a.device_ptr(stream).0,
            self.b.device_ptr(stream).0,
            self.words.device_ptr(stream).0,
            self.out.device_ptr(stream).0,
        ];
        let size = case.size.map(|len| len as i32);
        let pointers = addresses
            .iter()
            .map(|address| ptr::from_ref(address) as *mut c_void);
        let mut params: Vec<_> = pointers
            .chain(size.iter().map(|len| ptr::from_ref(len) as *mut c_void))
            .collect();
        let Shape { grid, block, smem } = shape;
        // SAFETY: the arguments are those of `call`, and the driver only reads `params`.
        Ok(unsafe {
            result::launch_kernel(
                loaded.cu_function(),
                grid.into(),
                block.into(),
                smem as u32,
                stream.cu_stream(),
                &mut params,
            )
        }?)
    }

    /// The microseconds that the GPU takes for `work`. On an idle stream they include a few of the host's.
    pub fn time(&mut self, work: impl FnOnce(&mut Self) -> Outcome) -> Outcome<f64> {
        self.start.record(&self.stream)?;
        work(self)?;
        self.end.record(&self.stream)?;
        Ok(f64::from(self.start.elapsed_ms(&self.end)?) * 1e3)
    }

    /// Fills the output with varied values, as a buffer that has been used holds.
    pub fn fill_with_old_data(&mut self, case: &Case) -> Outcome {
        let len = case.output_len();
        self.stream
            .memcpy_dtod(&self.a.slice(..len), &mut self.out.slice_mut(..len))?;
        Ok(self.stream.synchronize()?)
    }

    /// The output that [`Self::checked`] last saw.
    pub fn output(&self, case: &Case) -> &[f32] {
        &self.out_on_host[..case.output_len()]
    }

    /// Gives the output what the kernel expects to find there.
    pub fn reset(&mut self, case: &Case) -> Outcome {
        let len = case.output_len();
        match case.kernel.start {
            Start::Zero => self.stream.memset_zeros(&mut self.out.slice_mut(..len))?,
            Start::CopyOfB => self
                .stream
                .memcpy_dtod(&self.b.slice(..len), &mut self.out.slice_mut(..len))?,
            Start::Nan => {
                let address = self.out.device_ptr(&self.stream).0;
                // SAFETY: `out` is at least as long as any kernel's output.
                unsafe {
                    result::memset_d8_async(
                        address,
                        0xff,
                        len * size_of::<f32>(),
                        self.stream.cu_stream(),
                    )
                }?;
            }
        }
        Ok(())
    }

    /// Resets the output, runs `launch`, and checks that every value was written and that the expected ones are right.
    pub fn checked<T>(
        &mut self,
        case: &Case,
        launch: impl FnOnce(&mut Self) -> Outcome<T>,
    ) -> Outcome<T> {
        let len = case.output_len();
        self.reset(case)?;
        let launched = launch(self)?;

        let out = &mut self.out_on_host[..len];
        self.stream.memcpy_dtoh(&self.out.slice(..len), out)?;
        self.stream.synchronize()?;
        if let Some(&(at, cpu)) = case
            .expected
            .iter()
            .find(|&&(at, cpu)| !case.kernel.agrees(out[at], cpu))
        {
            return Err(format!("value {at} is {}, not {cpu}", out[at]).into());
        }
        match count_nans(out) {
            0 => Ok(launched),
            unwritten => Err(format!("{unwritten} of {len} values were not written").into()),
        }
    }
}

fn count_nans(values: &[f32]) -> usize {
    const PER_THREAD: usize = 1 << 21;
    let count = |values: &[f32]| values.iter().filter(|value| value.is_nan()).count();
    if values.len() <= PER_THREAD {
        return count(values);
    }
    thread::scope(|scope| {
        let spawn = |part| scope.spawn(move || count(part));
        let threads: Vec<_> = values.chunks(PER_THREAD).map(spawn).collect();
        let counts = threads.into_iter().map(|thread| thread.join());
        counts.map(|count| count.expect("no panic")).sum()
    })
}
