//! The decode loop of the `decode` example, with a synchronize for each token.

use std::sync::Arc;

use occ_runtime::{
    Graph, Held,
    cudarc::{cublas::CudaBlas, driver::CudaStream},
    try_hold,
};

use crate::{
    capture,
    common::Outcome,
    table::{self, GRAPH},
    transformer::{self, CALLS, POSITIONS},
};

const ROUNDS: usize = 9;

#[derive(Clone, Copy)]
enum Way {
    Graph,
    Hold,
    Update,
    Frozen,
}

const WAYS: [(&str, Way); 4] = [
    (GRAPH, Way::Graph),
    ("hold", Way::Hold),
    ("capture and cuGraphExecUpdate", Way::Update),
    ("a frozen graph for each position", Way::Frozen),
];

pub fn compare(stream: &Arc<CudaStream>) -> Outcome {
    time(&format!("a token of {} kernels", CALLS + 1), stream, None)?;
    match transformer::cublas(stream)? {
        Some(blas) => time(
            &format!("a token of {CALLS} kernels and a cuBLAS call"),
            stream,
            Some(&blas),
        ),
        None => {
            println!("\ncuBLAS is not installed, so the loop that calls it was not timed.");
            Ok(())
        }
    }
}

fn time(title: &str, stream: &Arc<CudaStream>, blas: Option<&CudaBlas>) -> Outcome {
    let (layout, weights) = transformer::weights();
    let (weights, mut state) = (stream.clone_htod(&weights)?, transformer::state(stream)?);
    let step = |weights: &Held<f32>, state: &mut Held<f32>, input| {
        transformer::step((stream, blas), (&layout, weights), state, input)
    };
    // A step's work grows with its position, so one frozen graph would not do the work of the other ways.
    let (updated, frozen) = try_hold(stream, (&weights, &mut state), |(weights, state)| {
        // cuBLAS sets itself up in its first call, which a capture would not allow.
        step(weights, state, (0, 0))?;
        let mut captured =
            |position| capture::frozen(stream, || step(weights, state, (0, position)));
        Outcome::Ok((
            captured(0)?,
            (0..POSITIONS).map(captured).collect::<Outcome<Vec<_>>>()?,
        ))
    })?;

    let mut graph = Graph::new();
    table::compare(title, &WAYS, (ROUNDS, POSITIONS), |way, round| {
        let mut inputs = (0..POSITIONS).map(|position| (round + position, position));
        let buffers = (&weights, &mut state);
        match way {
            Way::Graph => inputs.try_for_each(|input| {
                let buffers = (&weights, &mut state);
                graph.try_run(stream, buffers, |(weights, state)| {
                    step(weights, state, input)
                })?;
                Ok(stream.synchronize()?)
            }),
            // The other ways hold the buffers once for all tokens, so they pay for no events.
            _ => try_hold(stream, buffers, |(weights, state)| {
                inputs.try_for_each(|input| {
                    match way {
                        Way::Update => capture::update_and_launch(&updated, stream, || {
                            step(weights, state, input)
                        })?,
                        Way::Frozen => frozen[input.1].launch()?,
                        _ => step(weights, state, input)?,
                    }
                    Ok(stream.synchronize()?)
                })
            }),
        }
    })
}
