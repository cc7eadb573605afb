//! The faults that checked launches find.

use std::sync::Arc;

use occ_runtime::{Error, Module, cudarc::driver::CudaStream, kernel, synchronize};

use crate::{
    Outcome,
    debugging::{
        faults::{FAULTS, Fault, HOPPER_FAULTS},
        rig::{Run, STRAYS, run, run_with},
    },
};

#[kernel(name = "{entry}", bounded, over = out.len(), block = 256, smem = 1024, allow(types))]
fn bounded(
    #[host] entry: &str,
    x: &[f32],
    ids: &[i32],
    out: &mut [f32],
    #[value(out.len())] n: i32,
    at: i32,
);

/// It panics if anything but the view `out` changes.
pub fn run_bounded(
    stream: &Arc<CudaStream>,
    module: &Module,
    entry: &str,
    at: i32,
) -> Result<Run, Box<dyn std::error::Error>> {
    run_with(stream, entry, at, |x, ids, out| {
        let plan = bounded(stream, module, entry, x, ids, out, at)?;
        synchronize(stream).map(|()| plan)
    })
}

/// What is wrong, if the entry does not give what a plain launch gives.
pub fn compare(
    stream: &Arc<CudaStream>,
    module: &Module,
    entry: &str,
) -> Result<Option<String>, Box<dyn std::error::Error>> {
    let plain = run(stream, stream.into(), module, entry, 200)?;
    let right = run_bounded(stream, module, entry, 200)?;
    let first = right
        .out
        .iter()
        .zip(&plain.out)
        .enumerate()
        .find(|(_, (a, b))| a != b);
    Ok((right.result.is_err() || first.is_some()).then(|| {
        format!(
            "{entry} with right indices: {:?}; the first difference is {first:?}",
            right.result
        )
    }))
}

fn try_faults(stream: &Arc<CudaStream>, ptx: &str, faults: &[Fault]) -> Outcome {
    let module = Module::load(stream.context(), ptx)?;
    let (mut missed, mut last) = (Vec::new(), "");
    for &(entry, at, kind, writes, parameter, element, len) in faults {
        let faulty = run_bounded(stream, &module, entry, at)?;
        let is_right = match &faulty.result {
            Err(Error::Bounds {
                parameter: named, ..
            }) => {
                named.as_deref().unwrap_or("dynamic") == parameter
                    && faulty.out.iter().all(|&it| it == 0.0)
            }
            Err(Error::Stray(it)) => {
                (
                    it.kind,
                    it.writes,
                    it.parameter.as_deref(),
                    it.element,
                    it.len,
                ) == (kind, writes, Some(parameter), element, len)
                    && (it.block, it.thread) == ([0; 3], [200, 0, 0])
                    && (writes
                        || ["stencil", "unrolled"].contains(&entry)
                        || faulty.out[200] == 1.0)
            }
            _ => false,
        };
        if !is_right {
            missed.push(format!(
                "{entry} at {at}: {:?}, and out[200] is {}",
                faulty.result, faulty.out[200]
            ));
        }
        if std::mem::replace(&mut last, entry) != entry {
            missed.extend(compare(stream, &module, entry)?);
        }
    }
    assert!(missed.is_empty(), "{}", missed.join("\n"));
    Ok(())
}

pub fn seeded_faults_are_refused_or_reported(stream: Arc<CudaStream>) -> Outcome {
    try_faults(&stream, STRAYS, FAULTS)
}

pub fn seeded_faults_of_hopper_are_refused_or_reported(stream: Arc<CudaStream>) -> Outcome {
    try_faults(
        &stream,
        include_str!("../kernels/strays_hopper.ptx"),
        HOPPER_FAULTS,
    )
}

pub fn right_kernels_give_the_same_results(stream: Arc<CudaStream>) -> Outcome {
    let (module, mut wrong) = (Module::load(stream.context(), STRAYS)?, Vec::new());
    for entry in ["sines", "on_stack", "prints"] {
        wrong.extend(compare(&stream, &module, entry)?);
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
    let error = run_bounded(&stream, &module, "on_heap", 200)?
        .result
        .unwrap_err();
    assert!(
        error.to_string().contains("occ cannot test `call malloc`"),
        "{error}"
    );
    Ok(())
}
