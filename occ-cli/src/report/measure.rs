//! Finding what each kernel takes from a multiprocessor: from a cubin, the driver or `ptxas`.

use std::cell::OnceCell;
use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use indicatif::{ProgressBar, ProgressFinish, ProgressIterator};
use occ_image::{Entry, Format, Image, Loadable, fatbin};
use occ_runtime::model::{Arch, Profile};
use occ_runtime::{Module, Resources};
use serde::Serialize;

use super::ptxas::Ptxas;
use crate::input::Input;
use crate::target::{self, Target};

/// Where the resources come from.
#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Source {
    Cubin,
    Driver,
    Ptxas,
}

impl Source {
    pub fn describe(self) -> &'static str {
        match self {
            Self::Cubin => "read from the cubin",
            Self::Driver => "loaded by the driver",
            Self::Ptxas => "compiled by ptxas",
        }
    }
}

#[derive(Clone)]
pub struct Kernel {
    pub symbol: String,
    /// The demangled name.
    pub name: String,
    pub resources: Resources,
    /// `.reqntid`: the only block size that launches.
    pub required_threads: Option<u32>,
}

impl Kernel {
    fn new(entry: &Entry, mut resources: Resources) -> Self {
        let threads = |shape: [u32; 3]| shape.into_iter().fold(1, u32::saturating_mul);
        if let Some(bound) = entry.max_threads {
            resources.max_threads = resources.max_threads.min(threads(bound));
        }
        Self {
            symbol: entry.name.clone(),
            name: entry.display_name(),
            resources,
            required_threads: entry.required_threads.map(threads),
        }
    }
}

pub struct Measurer<'a> {
    input: &'a Input,
    /// Starting the driver takes a while, so it waits until it is needed.
    gpus: OnceCell<Vec<Profile>>,
    /// Devices of one architecture share a compilation.
    measured: BTreeMap<Arch, (Source, Vec<Kernel>)>,
}

impl<'a> Measurer<'a> {
    pub fn new(input: &'a Input) -> Self {
        Self {
            input,
            gpus: OnceCell::new(),
            measured: BTreeMap::new(),
        }
    }

    pub fn runs_on(&self, arch: Arch) -> bool {
        self.input.image.runs_on(arch.major(), arch.minor())
    }

    /// What a reader must know to trust the figures for `arch`.
    pub fn note(&self, arch: Arch) -> Option<String> {
        let image = &self.input.image;
        match image.target() {
            None => {
                let reason = fatbin::Source::of(&self.input.bytes, capability(arch)).err()?;
                let hidden = match self.member(arch) {
                    Some(_) => "what its kernels do",
                    None => "what its kernels do, or a required block (.reqntid)",
                };
                Some(format!(
                    "this fatbin does not show {hidden}, since {reason}"
                ))
            }
            Some(built_for) if !self.runs_on(arch) => Some(format!(
                "this cubin is for {built_for} and does not run on {arch}; \
                     the figures assume that a build for {arch} uses the same resources"
            )),
            Some(_) => image.needs_linking().then(|| {
                "this cubin needs linking (`nvcc -dlink -cubin`), which may add to the figures"
                    .to_owned()
            }),
        }
    }

    /// The first GPU that can run the image, else the image's own target.
    pub fn default_target(&self) -> Result<Target> {
        let usable = |gpu: &&Profile| self.runs_on(gpu.arch) && gpu.arch.limits().is_ok();
        if let Some(gpu) = self.gpus().iter().find(usable) {
            return Target::of_profile(gpu);
        }
        if let Some(newest) = (self.input.machine_code(None)).or_else(|| self.input.source(None)) {
            return Measurer::new(&newest).default_target();
        }
        let own = (self.input.image.target()).ok_or_else(|| self.fatbin_needs("a GPU"))?;
        let own = own.parse().context("cannot read the file's target")?;
        if self.input.image.format() != Format::Ptx {
            return Target::of_arch(own);
        }
        // PTX is often for an architecture that today's ptxas, or the model, no longer has.
        let candidates = || Arch::known().filter(|&arch| self.runs_on(arch));
        let compilable = Ptxas::find().and_then(|ptxas| ptxas.oldest(candidates()));
        Target::of_arch(compilable.or_else(|| candidates().next()).unwrap_or(own))
    }

    pub fn measure(&mut self, arch: Arch) -> Result<(Source, Vec<Kernel>)> {
        if !self.measured.contains_key(&arch) {
            let Input { name, image, .. } = self.input;
            if let Some(member) = self.member(arch) {
                return Measurer::new(&member).measure(arch);
            }
            let (source, mut kernels) = match image.format() {
                Format::Cubin => (Source::Cubin, kernels_of(image, image)?),
                Format::Ptx | Format::Fatbin => self.compile(arch)?,
            };
            ensure!(!kernels.is_empty(), "`{name}` has no kernels");
            tell_overloads_apart(&mut kernels);
            // PTX, cubins and the driver each have an order of their own.
            kernels.sort_by(|a, b| a.name.cmp(&b.name));
            self.measured.insert(arch, (source, kernels));
        }
        Ok(self.measured[&arch].clone())
    }

    /// Of a fatbin, the code that `arch` runs: the machine code if it has that, and else its PTX.
    fn member(&self, arch: Arch) -> Option<Input> {
        (self.input.machine_code(capability(arch))).or_else(|| self.input.source(capability(arch)))
    }

    fn compile(&self, arch: Arch) -> Result<(Source, Vec<Kernel>)> {
        let Input {
            name,
            bytes,
            image,
            options,
        } = self.input;
        if let Some(built_for) = image.target() {
            ensure!(
                self.runs_on(arch),
                "`{name}` is PTX for {built_for}, which cannot run on {arch}"
            );
        }
        let failed = || format!("cannot compile `{name}` for {arch}");
        if let Some(ordinal) = self.gpus().iter().position(|gpu| gpu.arch == arch) {
            return Ok((
                Source::Driver,
                self.load(ordinal, arch).with_context(failed)?,
            ));
        }
        let built_for = image
            .target()
            .ok_or_else(|| self.fatbin_needs(&format!("an {arch} GPU")))?;
        let ptxas = Ptxas::find().with_context(|| {
            format!(
                "`{name}` is PTX, and there is neither an {arch} GPU nor ptxas to compile it; \
                 put ptxas on PATH, set CUDA_HOME, or report on a cubin"
            )
        })?;
        let _spinner = spinner(arch);
        // The `a` of `sm_90a`, or the `f` of a family.
        let suffix = built_for
            .rsplit(char::is_numeric)
            .next()
            .unwrap_or_default();
        let cubin = ptxas.compile(bytes, &format!("{arch}{suffix}"), options);
        Ok((
            Source::Ptxas,
            kernels_of(image, &cubin.with_context(failed)?)?,
        ))
    }

    fn load(&self, ordinal: usize, arch: Arch) -> Result<Vec<Kernel>> {
        let module = {
            let _spinner = spinner(arch);
            let code = Loadable::new(&self.input.bytes)?.compiled_with(&self.input.options);
            Module::load(&occ_runtime::context(ordinal)?, code.as_bytes())?
        };
        let resources = |symbol: &str| anyhow::Ok(module.kernel(symbol)?.resources());
        if self.input.image.format() == Format::Ptx {
            let entries = self.input.image.entries().iter().progress();
            return entries
                .map(|entry| Ok(Kernel::new(entry, resources(&entry.name)?)))
                .collect();
        }
        let from_driver = |symbol: String| {
            Ok(Kernel {
                name: short_name(&symbol),
                resources: resources(&symbol)?,
                required_threads: None,
                symbol,
            })
        };
        module
            .entries()
            .into_iter()
            .progress()
            .map(from_driver)
            .collect()
    }

    fn gpus(&self) -> &[Profile] {
        self.gpus.get_or_init(|| target::gpus().unwrap_or_default())
    }

    fn fatbin_needs(&self, gpu: &str) -> anyhow::Error {
        let name = &self.input.name;
        anyhow!(
            "`{name}` is a fatbin with no cubin or PTX that is sure to run, so it takes {gpu} to read; \
             report on the output of `nvcc -cubin`"
        )
    }
}

pub fn capability(arch: Arch) -> Option<(u32, u32)> {
    Some((arch.major(), arch.minor()))
}

/// The kernels of `image`, with the resources that `cubin` states.
fn kernels_of(image: &Image, cubin: &Image) -> Result<Vec<Kernel>> {
    let compiled: HashMap<_, _> = (cubin.entries().iter())
        .filter_map(|entry| Some((&entry.name, entry.resources?)))
        .collect();
    let kernel = |entry: &Entry| {
        let stated = compiled
            .get(&entry.name)
            .with_context(|| format!("the cubin lacks the resources of `{}`", entry.name))?;
        let mut resources = Resources::new(stated.registers);
        resources.static_smem = stated.static_smem;
        resources.local_bytes = stated.local_bytes;
        resources.barriers = Some(stated.barriers);
        Ok(Kernel::new(entry, resources))
    };
    image.entries().iter().map(kernel).collect()
}

/// [`Entry::display_name`] for a symbol that only the driver lists.
fn short_name(symbol: &str) -> String {
    let Some(declaration) = occ_image::demangle(symbol) else {
        return symbol.to_owned();
    };
    let (name, _) = occ_image::body::split_declaration(&declaration);
    name.to_owned()
}

/// Gives their parameter types to kernels that share a name.
fn tell_overloads_apart(kernels: &mut [Kernel]) {
    let mut uses = HashMap::<String, usize>::new();
    for kernel in &*kernels {
        *uses.entry(kernel.name.clone()).or_default() += 1;
    }
    for kernel in kernels.iter_mut().filter(|kernel| uses[&kernel.name] > 1) {
        if let Some(declaration) = occ_image::demangle(&kernel.symbol) {
            kernel.name = declaration.trim_start_matches("void ").to_owned();
        }
    }
}

/// Turns on a terminal's standard error until it is dropped.
fn spinner(arch: Arch) -> ProgressBar {
    let spinner = ProgressBar::new_spinner()
        .with_message(format!("compiling for {arch}"))
        .with_finish(ProgressFinish::AndClear);
    spinner.enable_steady_tick(Duration::from_millis(100));
    spinner
}
