//! `occ calc`: occupancy from numbers alone.

use anyhow::Result;
use clap::value_parser;
use occ_runtime::Resources;
use serde::Serialize;

use crate::explanation::Explanation;
use crate::output::{self, BOLD, count, grade, percent};
use crate::target::Target;
use crate::units;

#[derive(clap::Args)]
pub struct Args {
    /// The architecture or device, such as sm_86, 8.6 or "RTX 4090"
    #[arg(long, visible_alias = "device", value_name = "NAME")]
    arch: String,
    /// Registers per thread
    #[arg(long, alias = "registers", value_name = "N", value_parser = value_parser!(u32).range(0..=255))]
    regs: u32,
    /// Threads per block, such as 256 or 16x16 [default: the best block]
    #[arg(long, value_name = "THREADS", value_parser = units::threads)]
    block: Option<u32>,
    /// Static shared memory per block, such as 4096 or 4k
    #[arg(long, value_name = "BYTES", default_value = "0", value_parser = units::bytes)]
    static_smem: usize,
    /// Dynamic shared memory per block
    #[arg(long, value_name = "BYTES", default_value = "0", value_parser = units::bytes)]
    smem: usize,
    /// Hardware barriers per block, as `ptxas -v` counts them
    #[arg(long, value_name = "N", default_value = "1", value_parser = value_parser!(u32).range(0..=16))]
    barriers: u32,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Answer<'a> {
    #[serde(flatten)]
    target: &'a Target,
    registers: u32,
    static_smem: usize,
    dynamic_smem: usize,
    barriers: u32,
    block: u32,
    #[serde(flatten)]
    explanation: Explanation,
    best_block: Option<u32>,
}

pub fn run(args: &Args) -> Result<()> {
    let target = Target::parse(&args.arch)?;
    let mut kernel = Resources::new(args.regs);
    kernel.static_smem = args.static_smem;
    kernel.barriers = Some(args.barriers);

    let at = |threads| target.limits.occupancy(&kernel, threads, args.smem);
    let best = target.limits.best_block(&kernel, None, |_| args.smem);
    let best_block = best.map(|(threads, _)| threads);
    // Where no block fits, the smallest one shows why.
    let block = args.block.or(best_block).unwrap_or(units::WARP);
    let occupancy = at(block);
    if args.json {
        return output::print_json(&Answer {
            target: &target,
            registers: args.regs,
            static_smem: args.static_smem,
            dynamic_smem: args.smem,
            barriers: args.barriers,
            block,
            explanation: Explanation::new(&occupancy, occupancy.step_up()),
            best_block,
        });
    }

    let style = grade(occupancy.fraction);
    let mut text = format!(
        "{BOLD}{target}{BOLD:#}: {} of {} per SM, {} of {} warps\n{style}{occupancy}{style:#}\n",
        count(occupancy.blocks_per_sm as usize, "block"),
        count(block as usize, "thread"),
        occupancy.warps_per_sm,
        target.limits.max_threads_per_sm / units::WARP,
    );
    if let Some(best) = best_block.filter(|&best| at(best).fraction > occupancy.fraction) {
        text += &format!(
            "best block: {best} threads, {}\n",
            percent(at(best).fraction)
        );
    }
    output::print(&text)
}
