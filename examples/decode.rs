//! A transformer's decode loop in a `Graph`: weights that are views of one allocation, a cache that grows with each
//! token, and a cuBLAS call. The model is in `transformer/mod.rs`.

mod common;
mod transformer;

use std::process::ExitCode;

use occ_runtime::Graph;
use transformer::{POSITIONS, TOKENS, cpu};

fn main() -> ExitCode {
    common::run(|ctx| {
        let stream = ctx.new_stream()?;
        let blas = transformer::cublas(&stream)?;
        if blas.is_none() {
            println!("cuBLAS is not installed, so a kernel takes its place");
        }
        let (layout, on_host) = transformer::weights();
        let (weights, mut state) = (stream.clone_htod(&on_host)?, transformer::state(&stream)?);

        let mut graph = Graph::new();
        let (mut tokens, mut logits) = (vec![1], Vec::new());
        for position in 0..POSITIONS {
            let input = (tokens[position], position);
            graph.try_run(&stream, (&weights, &mut state), |(weights, state)| {
                transformer::step((&stream, blas.as_ref()), (&layout, weights), state, input)
            })?;
            let next = stream.clone_dtoh(&state.slice(..TOKENS))?;
            tokens.push(transformer::likeliest(&next));
            logits.extend(next);
        }
        println!("decoded {tokens:?}");

        cpu::check(&layout, &on_host, &tokens[..POSITIONS], &logits)
    })
}
