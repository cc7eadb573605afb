//! Times `Graph::run` beside the other ways to launch a sequence. docs/performance.md has the method.
//!
//! Arguments choose the sections, and the default is all of them.

#[path = "../../examples/transformer/blas.rs"]
mod blas;
mod capture;
mod chains;
#[path = "../../examples/common/mod.rs"]
mod common;
mod decode;
mod eager;
mod library;
mod maps;
mod memory;
mod sides;
mod table;
#[path = "../../examples/transformer/mod.rs"]
mod transformer;

use std::{
    env,
    process::{Command, ExitCode},
    sync::Arc,
};

use common::Outcome;
use occ_runtime::cudarc::driver::CudaStream;

type Section = (&'static str, fn(&Arc<CudaStream>) -> Outcome);

const SECTIONS: [Section; 7] = [
    ("chains", chains::compare),
    ("decode", decode::compare),
    ("pool", eager::compare_allocations),
    ("uploads", eager::compare_uploads),
    ("library", library::compare),
    ("maps", maps::compare),
    ("memory", memory::watch),
];

fn main() -> ExitCode {
    let mut chosen = Vec::new();
    // `cargo bench` adds `--bench`.
    for word in env::args().skip(1).filter(|word| word != "--bench") {
        let Some(&section) = SECTIONS.iter().find(|(name, _)| *name == word) else {
            let names = SECTIONS.map(|(name, _)| name).join(", ");
            eprintln!("unknown section `{word}`; the sections are {names}");
            return ExitCode::from(2);
        };
        chosen.push(section);
    }
    match chosen[..] {
        [] => run_apart(&SECTIONS),
        [(name, section)] => common::run(|ctx| {
            println!("\n== {name}, on {}", ctx.name()?);
            section(&ctx.new_stream()?)
        }),
        _ => run_apart(&chosen),
    }
}

/// Gives each section a process, because a kernel's fault ends its context.
fn run_apart(sections: &[Section]) -> ExitCode {
    println!("Times are median microseconds until the GPU is done.");
    let mut code = ExitCode::SUCCESS;
    for (name, _) in sections {
        match env::current_exe().and_then(|this| Command::new(this).arg(name).status()) {
            Ok(status) if status.success() => continue,
            Ok(status) => eprintln!("`{name}` failed with {status}"),
            Err(error) => eprintln!("`{name}` could not start: {error}"),
        }
        code = ExitCode::FAILURE;
    }
    code
}
