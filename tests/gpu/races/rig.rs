//! Runs the kernels of `races_*.cu`, and compares what happens with what their source says.

use std::{collections::BTreeSet, error::Error, sync::Arc};

use occ_runtime::{
    LaunchOptions, Module, RawBuffer, Stray, StrayKind,
    cudarc::driver::{CudaStream, DevicePtr},
    kernel,
};

use crate::Outcome;

/// No verdict may depend on timing.
pub const RUNS: usize = 10;

pub struct Source {
    pub file: &'static str,
    pub text: &'static str,
    pub ptx: &'static str,
}

macro_rules! source {
    ($stem:literal) => {
        super::rig::Source {
            file: concat!($stem, ".cu"),
            text: include_str!(concat!("../kernels/", $stem, ".cu")),
            ptx: include_str!(concat!("../kernels/", $stem, ".ptx")),
        }
    };
}
pub(super) use source;

type Lines = BTreeSet<(String, u32)>;

impl Source {
    /// The lines of a kernel that end in the comment "here".
    pub fn marked(&self, kernel: &str) -> Lines {
        let names_it = |line: &str| line.split([' ', '(', ',', ')']).any(|word| word == kernel);
        (self.text.lines().zip(1..))
            .skip_while(|(line, _)| !(names_it(line) && line.ends_with('{')))
            .take_while(|(line, _)| *line != "}")
            .filter(|(line, _)| line.ends_with("// here"))
            .map(|(_, number)| (self.file.to_owned(), number))
            .collect()
    }
}

pub fn lines(stray: &Stray) -> Lines {
    let other = stray.other.iter().flat_map(|it| &it.line);
    stray.line.iter().chain(other).cloned().collect()
}

#[derive(Clone, Copy, PartialEq)]
pub enum Launch {
    Plain,
    /// The block is 16 by 8.
    Square,
    Cooperative,
    /// `x` is `out`.
    InPlace,
}

/// The right value of `out` at an index.
pub type Right = fn(i32) -> i32;

/// The kernel, the buffer or variable that it races on, and its twin's result.
pub type Seed = (&'static str, &'static str, Right);

#[kernel(name = "{entry}", grid = blocks, block = block, smem = 1024, allow(types))]
unsafe extern "CUDA" {
    fn plain(
        #[host] entry: &str,
        #[host] blocks: u32,
        #[host] block: (u32, u32),
        x: &[i32],
        out: &mut [i32],
        temp: &mut [i32],
        flags: &mut [i32],
    );

    #[kernel(cooperative)]
    fn cooperative(
        #[host] entry: &str,
        #[host] blocks: u32,
        #[host] block: (u32, u32),
        x: &[i32],
        out: &mut [i32],
        temp: &mut [i32],
        flags: &mut [i32],
    );
}

pub struct Rig<'a> {
    stream: &'a Arc<CudaStream>,
    source: Source,
    module: Module,
    pub blocks: u32,
    pub launch: Launch,
    failures: Vec<String>,
}

impl<'a> Rig<'a> {
    pub fn new(stream: &'a Arc<CudaStream>, source: Source) -> Result<Self, Box<dyn Error>> {
        Ok(Self {
            stream,
            module: Module::load(stream.context(), source.ptx)?,
            source,
            blocks: 4,
            launch: Launch::Plain,
            failures: Vec::new(),
        })
    }

    /// Each kernel's fault must be named on every run, and its twin must be right.
    pub fn try_seeds(&mut self, kind: StrayKind, seeds: &[Seed]) {
        for &(kernel, memory, right) in seeds {
            self.try_right(&format!("{kernel}<true>"), right);
            self.repeat(&format!("{kernel}<false>"), |rig, entry| {
                rig.is_named(entry, kind, memory, rig.source.marked(kernel))
            });
        }
    }

    /// It must draw no report of any kind, and give the right result.
    pub fn try_right(&mut self, entry: &str, right: Right) {
        self.repeat(entry, |rig, entry| {
            let options = LaunchOptions::on(rig.stream).find_races();
            let out = rig.run(entry, options.find_uninitialized().find_nan())?;
            match (0..).zip(out).find(|&(at, value)| value != right(at)) {
                Some((at, value)) => Err(format!("item {at} is {value}, not {}", right(at)).into()),
                None => Ok(()),
            }
        });
    }

    /// Fails with all that went wrong.
    pub fn finish(self) -> Outcome {
        match self.failures.is_empty() {
            true => Ok(()),
            false => Err(self.failures.join("\n").into()),
        }
    }

    fn repeat(&mut self, entry: &str, run: impl Fn(&Self, &str) -> Outcome) {
        let errors = Vec::from_iter((0..RUNS).filter_map(|_| run(self, entry).err()));
        if let Some(first) = errors.first() {
            let failure = format!("{entry} failed {} of {RUNS} runs: {first}", errors.len());
            self.failures.push(failure);
        }
    }

    fn is_named(&self, entry: &str, kind: StrayKind, memory: &str, marked: Lines) -> Outcome {
        let stray = match self.run(entry, LaunchOptions::on(self.stream).find_races()) {
            Err(occ_runtime::Error::Stray(stray)) => stray,
            Err(other) => return Err(other.into()),
            Ok(_) => return Err("there is no report".into()),
        };
        let is_right = match kind {
            StrayKind::Race => {
                let name = stray.parameter.as_deref();
                lines(&stray) == marked && memory.split(" or ").any(|it| name == Some(it))
            }
            // The other thread may be anywhere past the barrier.
            _ => stray.line.as_ref().is_some_and(|it| marked.contains(it)),
        };
        match stray.kind == kind && is_right {
            true => Ok(()),
            false => Err(format!("expected {kind:?} {memory} at {marked:?}, but {stray}").into()),
        }
    }

    fn run(&self, entry: &str, options: LaunchOptions) -> occ_runtime::Result<Vec<i32>> {
        let (stream, len) = (self.stream, 128 * self.blocks as usize);
        let indices = stream.clone_htod(&Vec::from_iter(0..len as i32))?;
        let zeros = || stream.alloc_zeros::<i32>(len);
        let (mut out, mut temp, mut flags) = (zeros()?, zeros()?, zeros()?);
        let input = match self.launch {
            Launch::InPlace => &out,
            _ => &indices,
        };
        // SAFETY: the memory outlives the launch, which is on its stream and is waited for.
        let x = unsafe { RawBuffer::new(input.device_ptr(stream).0, len) };
        let block = match self.launch {
            Launch::Square => (16, 8),
            _ => (128, 1),
        };
        let binding = match self.launch {
            Launch::Cooperative => cooperative,
            _ => plain,
        };
        let (module, blocks) = (&self.module, self.blocks);
        // SAFETY: the launch is checked.
        unsafe {
            binding(
                options, module, entry, blocks, block, &x, &mut out, &mut temp, &mut flags,
            )
        }?;
        Ok(stream.clone_dtoh(&out)?)
    }
}

/// The first index of the group of `size` that holds `i`.
pub fn first(size: i32, i: i32) -> i32 {
    i - i % size
}

/// The sum of that group's indices.
pub fn sum(size: i32, i: i32) -> i32 {
    size * first(size, i) + size * (size - 1) / 2
}

/// What `out` holds where it is written only under a condition.
pub fn only(condition: bool, value: i32) -> i32 {
    if condition { value } else { 0 }
}
