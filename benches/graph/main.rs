//! Times `Graph::run` beside the other ways to launch a sequence. docs/performance.md has the method.

mod capture;
mod chains;
#[path = "../../examples/common/mod.rs"]
mod common;
mod decode;
mod table;
#[path = "../../examples/transformer/mod.rs"]
mod transformer;

use std::process::ExitCode;

fn main() -> ExitCode {
    common::run(|ctx| {
        println!("{}: median microseconds until the GPU is done", ctx.name()?);
        let stream = ctx.new_stream()?;
        chains::compare(&stream)?;
        decode::compare(&stream)
    })
}
