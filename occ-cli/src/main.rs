//! The `occ` command: explains the occupancy of CUDA kernels, and writes their Rust bindings.

mod bind;
mod calc;
mod devices;
mod explanation;
mod input;
mod output;
mod pattern;
mod report;
mod table;
mod target;
mod units;

use std::process::ExitCode;

use clap::Parser;
use clap::error::ErrorKind;

/// The exit status for bad input, as clap has it. 1 is left for a failed `--min-occupancy`.
const BAD_INPUT: u8 = 2;

/// Explains the occupancy of CUDA kernels, with or without a GPU, and writes their Rust bindings
#[derive(Parser)]
#[command(name = "occ", version)]
enum Command {
    /// Compute the occupancy of one block size, what limits it, and the next step up
    Calc(calc::Args),
    /// List each kernel of a .cu, PTX or cubin file with its resources, best block and occupancy
    Report(report::Args),
    /// Print Rust bindings for the kernels of a .cu, PTX or cubin file
    Bind(bind::Args),
    /// List the GPUs of this machine and the built-in device profiles
    Devices(devices::Args),
}

fn main() -> ExitCode {
    let outcome = match Command::try_parse() {
        Ok(Command::Calc(args)) => calc::run(&args).map(|()| ExitCode::SUCCESS),
        Ok(Command::Report(args)) => report::run(&args),
        Ok(Command::Bind(args)) => bind::run(&args).map(|()| ExitCode::SUCCESS),
        Ok(Command::Devices(args)) => devices::run(&args).map(|()| ExitCode::SUCCESS),
        // The first line says it all; clap would add advice to read the help.
        Err(error) if error.kind() == ErrorKind::ValueValidation => {
            let text = error.to_string();
            let line = text.lines().next().unwrap_or_default();
            Err(anyhow::anyhow!("{}", line.trim_start_matches("error: ")))
        }
        Err(error) => error.exit(),
    };
    outcome.unwrap_or_else(|error| {
        output::error(&format!("{error:#}"));
        ExitCode::from(BAD_INPUT)
    })
}
