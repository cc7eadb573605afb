//! `occ report`: the best block and the occupancy of every kernel in a file.

mod advice;
mod body;
mod html;
mod json;
mod measure;
mod plot;
mod ptxas;
mod text;

use std::collections::HashMap;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use occ_image::body::Module;
use occ_image::reading::Reading;
use occ_runtime::model::{Occupancy, StepUp};

use self::body::Body;
use self::measure::{Kernel, Measurer, Source};
use crate::input::{Input, NvccArgs};
use crate::output::{self, count};
use crate::target::Target;
use crate::{pattern, units};

#[derive(clap::Args)]
pub struct Args {
    /// A cubin, a .cu file (which needs nvcc), PTX (which needs the GPU or ptxas), or a fatbin
    file: PathBuf,
    /// A device or architecture, such as "RTX 4090" or sm_86; repeatable
    /// [default: this machine's GPU, else the file's own target]
    #[arg(
        long,
        visible_alias = "arch",
        value_name = "NAME",
        value_delimiter = ','
    )]
    device: Vec<String>,
    /// Only kernels whose name contains this, or matches it with * and ?; repeatable
    #[arg(long, value_name = "PATTERN")]
    kernel: Vec<String>,
    #[command(flatten)]
    smem: DynamicSmem,
    /// Exit with status 1 if a kernel's occupancy is lower
    #[arg(long, value_name = "PERCENT", value_parser = units::percentage)]
    min_occupancy: Option<f32>,
    /// Also write a self-contained page with plots
    #[arg(long, value_name = "OUT")]
    html: Option<PathBuf>,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    nvcc: NvccArgs,
}

#[derive(clap::Args, Clone, Copy)]
#[group(multiple = false)]
struct DynamicSmem {
    /// Dynamic shared memory per block, such as 4096 or 48k
    #[arg(long = "smem", value_name = "BYTES", value_parser = units::bytes)]
    per_block: Option<usize>,
    /// Dynamic shared memory for each thread of the block
    #[arg(long = "smem-per-thread", value_name = "BYTES", value_parser = units::bytes)]
    per_thread: Option<usize>,
}

impl DynamicSmem {
    fn bytes(self, threads: u32) -> usize {
        let scaled = self
            .per_thread
            .map(|each| each.saturating_mul(threads as usize));
        self.per_block.or(scaled).unwrap_or(0)
    }
}

struct Report {
    file: String,
    smem: DynamicSmem,
    sections: Vec<Section>,
    /// Only PTX has them, and they are the same on every target.
    bodies: Vec<Body>,
}

/// The kernels on one target.
struct Section {
    target: Target,
    source: Source,
    /// False for a cubin of another architecture, whose figures are then an estimate.
    runs: bool,
    note: Option<String>,
    rows: Vec<Row>,
}

/// One kernel at its best block.
struct Row {
    kernel: Kernel,
    /// The block that `occupancy` is for. Where none fits, the smallest one shows why.
    threads: u32,
    dynamic_smem: usize,
    occupancy: Occupancy,
    step_up: Option<StepUp>,
}

impl Row {
    fn new(kernel: Kernel, target: &Target, smem: DynamicSmem) -> Self {
        let (limits, resources) = (&target.limits, &kernel.resources);
        let best = || limits.best_block(resources, None, |threads| smem.bytes(threads));
        let threads = (kernel.required_threads)
            .or_else(|| best().map(|(threads, _)| threads))
            .unwrap_or(units::WARP.min(resources.max_threads));
        let dynamic_smem = smem.bytes(threads);
        let occupancy = limits.occupancy(resources, threads, dynamic_smem);
        let mut step_up = occupancy.step_up();
        // The model holds shared memory still, where here it would grow with the block: say so.
        if let Some(step) = &mut step_up
            && step
                .threads
                .is_some_and(|other| smem.bytes(other) > dynamic_smem)
        {
            step.smem
                .get_or_insert(resources.static_smem.saturating_add(dynamic_smem));
        }
        Self {
            kernel,
            threads,
            dynamic_smem,
            occupancy,
            step_up,
        }
    }

    /// The best block, if any fits.
    fn block(&self) -> Option<u32> {
        (self.occupancy.blocks_per_sm > 0).then_some(self.threads)
    }

    /// Static plus dynamic shared memory per block.
    fn smem(&self) -> usize {
        self.kernel
            .resources
            .static_smem
            .saturating_add(self.dynamic_smem)
    }
}

pub fn run(args: &Args) -> Result<ExitCode> {
    let input = Input::read(&args.file, &args.nvcc)?;
    let report = build(args, &input)?;
    if let Some(path) = &args.html {
        let overwrites_input = path
            .canonicalize()
            .is_ok_and(|out| args.file.canonicalize().is_ok_and(|file| file == out));
        ensure!(!overwrites_input, "--html would overwrite `{}`", input.name);
        write_whole(path, &html::page(&report))
            .with_context(|| format!("cannot write `{}`", path.display()))?;
    }
    if args.json {
        output::print_json(&json::Document::from(&report))?;
    } else {
        output::print(&text::render(&report))?;
    }

    let mut status = ExitCode::SUCCESS;
    for section in &report.sections {
        if let Some(failure) = args
            .min_occupancy
            .and_then(|least| shortfall(section, least))
        {
            output::error(&failure);
            status = ExitCode::FAILURE;
        }
    }
    Ok(status)
}

fn build(args: &Args, input: &Input) -> Result<Report> {
    let targets = args.device.iter().map(|name| Target::parse(name));
    let mut targets = targets.collect::<Result<Vec<_>>>()?;
    let mut measurer = Measurer::new(input);
    if targets.is_empty() {
        targets.push(measurer.default_target()?);
    }
    let mut sections = Vec::new();
    for target in targets {
        let (source, kernels) = measurer.measure(target.arch)?;
        let kernels = pattern::select(&args.kernel, &input.name, kernels, |kernel| {
            [kernel.name.clone(), kernel.symbol.clone()]
        })?;
        let rows = (kernels.into_iter())
            .map(|kernel| Row::new(kernel, &target, args.smem))
            .collect();
        sections.push(Section {
            source,
            runs: measurer.runs_on(target.arch),
            note: measurer.note(target.arch),
            target,
            rows,
        });
    }
    let source = input.source(measure::capability(sections[0].target.arch));
    let source = source.as_ref().unwrap_or(input);
    let module = Module::parse(&source.bytes).map(Arc::new);
    let entries = source.image.entries().iter();
    let entries: HashMap<_, _> = entries.map(|entry| (&entry.name, entry)).collect();
    let body = |Row { kernel, .. }: &Row| {
        let reading = Reading::new(module.clone()?, &kernel.symbol);
        Body::new(kernel, entries.get(&kernel.symbol)?, &reading)
    };
    Ok(Report {
        bodies: sections[0].rows.iter().filter_map(body).collect(),
        file: input.name.clone(),
        smem: args.smem,
        sections,
    })
}

/// Why `section` fails `--min-occupancy`, if it does.
fn shortfall(section: &Section, least: f32) -> Option<String> {
    const NAMED: usize = 5;
    let target = &section.target;
    if !section.runs {
        return Some(format!("the cubin does not run on {target}"));
    }
    // A kernel that is shown as 67% passes a check for 67.
    let passes = |percent: f32| percent.max(percent.round()) >= least;
    let low: Vec<_> = (section.rows.iter())
        .filter(|row| !passes(row.occupancy.fraction * 100.0))
        .map(|row| {
            format!(
                "`{}` ({})",
                row.kernel.name,
                output::percent(row.occupancy.fraction)
            )
        })
        .collect();
    let named = low[..low.len().min(NAMED)].join(", ");
    let more = if low.len() > NAMED { ", ..." } else { "" };
    let kernels = count(low.len(), "kernel");
    (!low.is_empty())
        .then(|| format!("{kernels} below {least}% occupancy on {target}: {named}{more}"))
}

/// Replaces the file at `path` in one step, so that a full disk leaves no half page.
fn write_whole(path: &Path, text: &str) -> std::io::Result<()> {
    // A link, pipe or device is written through, never replaced.
    if path.symlink_metadata().is_ok_and(|found| !found.is_file()) {
        return std::fs::write(path, text);
    }
    let folder = path.parent().unwrap_or(Path::new("."));
    // Made like any other file, so that it gets the usual permissions.
    let mut draft =
        tempfile::Builder::new().make_in(folder, |draft| std::fs::File::create_new(draft))?;
    draft.as_file_mut().write_all(text.as_bytes())?;
    draft.persist(path)?;
    Ok(())
}
