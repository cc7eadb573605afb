//! Runs the kernels of `strays.cu` on views, with a margin on either side.

use std::{error::Error, sync::Arc};

use occ_runtime::{
    LaunchOptions, Module, Plan, Stray,
    cudarc::driver::{CudaSlice, CudaStream, CudaView, CudaViewMut},
    kernel,
};

pub const STRAYS: &str = include_str!("../kernels/strays.ptx");
pub const N: usize = 1000;
const MARGIN: usize = 64;
const UNTOUCHED: f32 = -7.0;

#[kernel(name = "{entry}", over = out.len(), block = block, smem = 1024, allow(types))]
pub unsafe fn seeded(
    #[host] entry: &str,
    #[host] block: u32,
    x: &[f32],
    ids: &[i32],
    out: &mut [f32],
    #[value(out.len())] n: i32,
    at: i32,
);

pub struct Run {
    pub result: occ_runtime::Result<Plan>,
    pub out: Vec<f32>,
}

/// Item 200 gets the index `at`, also in `ids`. It panics if anything but the view `out` changes.
pub fn run(
    stream: &Arc<CudaStream>,
    options: LaunchOptions,
    module: &Module,
    entry: &str,
    at: i32,
) -> Result<Run, Box<dyn Error>> {
    // SAFETY: the launch is checked, or else `at` is right.
    run_with(stream, entry, at, |x, ids, out| unsafe {
        seeded(options, module, entry, 256, x, ids, out, at)
    })
}

/// The same, for another binding of the entry.
pub fn run_with(
    stream: &Arc<CudaStream>,
    entry: &str,
    at: i32,
    launch: impl FnOnce(
        &CudaView<f32>,
        &CudaSlice<i32>,
        &mut CudaViewMut<f32>,
    ) -> occ_runtime::Result<Plan>,
) -> Result<Run, Box<dyn Error>> {
    let view = MARGIN..MARGIN + N;
    let values: Vec<_> = (0..N + 2 * MARGIN).map(|i| i as f32 + 1.0).collect();
    let ids: Vec<_> = (0..N as i32)
        .map(|i| if i == 200 { at } else { i })
        .collect();
    let mut blank = vec![UNTOUCHED; values.len()];
    blank[view.clone()].fill(0.0);
    let (x, ids, mut out) = (
        stream.clone_htod(&values)?,
        stream.clone_htod(&ids)?,
        stream.clone_htod(&blank)?,
    );

    let (x_view, mut out_view) = (x.slice(view.clone()), out.slice_mut(view.clone()));
    let result = launch(&x_view, &ids, &mut out_view);

    let mut out = stream.clone_dtoh(&out)?;
    let inside = out.drain(view).collect();
    assert_eq!(
        out,
        [UNTOUCHED; 2 * MARGIN],
        "the margins of `out` in {entry}"
    );
    assert_eq!(stream.clone_dtoh(&x)?, values, "`x` in {entry}");
    Ok(Run {
        result,
        out: inside,
    })
}

#[track_caller]
pub fn stray(result: occ_runtime::Result<Plan>) -> Stray {
    match result {
        Err(occ_runtime::Error::Stray(stray)) => *stray,
        other => panic!("expected a stray access, but got {other:?}"),
    }
}

pub fn checked(stream: &CudaStream) -> LaunchOptions<'_> {
    LaunchOptions::on(stream).checked()
}
