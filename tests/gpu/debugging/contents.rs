//! `init` and `nan` on the seeded faults of `contents.cu`, and on right kernels that look like them.

use std::{error::Error, sync::Arc};

use half::{bf16, f16};
use occ_runtime::{
    KernelType, LaunchOptions, Module, Plan,
    StrayKind::{self, NaN, Uninitialized, Unwritten},
    cudarc::driver::{CudaStream, DeviceRepr, ValidAsZeroBits},
    kernel,
};

use crate::{Outcome, graphs::is_debugged, process::rerun};

pub const CONTENTS: &str = include_str!("../kernels/contents.ptx");
const N: usize = 1000;

#[kernel(name = "{entry}", over = out.len(), block = 128, smem = 512, allow(types, axes))]
unsafe fn seeded(
    #[host] entry: &str,
    x: &[f32],
    #[out] out: &mut [_],
    #[value(out.len())] n: i32,
    wrong: i32,
);

/// It stands for both structs of the kernels.
#[repr(C, align(16))]
struct Struct([u8; 16]);
// SAFETY: it is plain data.
unsafe impl DeviceRepr for Struct {}
// SAFETY: any bytes are one.
unsafe impl ValidAsZeroBits for Struct {}
impl KernelType for Struct {
    const SUFFIX: &str = "struct";
}

type Launched = Result<occ_runtime::Result<Plan>, Box<dyn Error>>;
type Run = fn(&Arc<CudaStream>, LaunchOptions, &Module, &str, bool) -> Launched;

/// `out` is a view, so that its shadow is not aligned either.
fn run<T: KernelType + ValidAsZeroBits>(
    stream: &Arc<CudaStream>,
    options: LaunchOptions,
    module: &Module,
    entry: &str,
    wrong: bool,
) -> Launched {
    let x = stream.clone_htod(&Vec::from_iter((0..1024).map(|i| i as f32 - 200.0)))?;
    let (mut all, start) = (stream.alloc_zeros::<T>(N + 16)?, 16 / size_of::<T>());
    let mut out = all.slice_mut(start..start + N);
    // SAFETY: each kernel stays within these buffers.
    Ok(unsafe { seeded(options, module, entry, &x, &mut out, wrong.into()) })
}

/// The entry, its type, and the kind, name and element of its fault.
const FAULTS: &[(&str, Run, StrayKind, &str, i64)] = &[
    ("stale_parts", run::<f32>, Uninitialized, "part", 4),
    ("no_halo", run::<f32>, Uninitialized, "tile", 129),
    ("dynamic_tail", run::<f32>, Uninitialized, "terms", 104),
    ("uncleared_bins", run::<f32>, Uninitialized, "bins", 15),
    ("fourth_lane", run::<f32>, Uninitialized, "quads", 3),
    ("shuffled_parts", run::<f32>, Uninitialized, "part", 4),
    ("last_half", run::<f16>, Uninitialized, "halves", 127),
    ("unset_flag", run::<f32>, Uninitialized, "flags", 2),
    ("in_function", run::<f32>, Uninitialized, "after", 77),
    ("short_copy", run::<f32>, Uninitialized, "staged", 124),
    ("first_block_only", run::<f64>, Uninitialized, "scale", 0),
    ("no_tail", run::<f32>, Unwritten, "out", 997),
    ("even_only", run::<f16>, Unwritten, "out", 1),
    ("skipped_struct", run::<Struct>, Unwritten, "out", 613),
    ("accumulates", run::<f32>, Uninitialized, "out", 700),
    ("atomic_first", run::<f32>, Uninitialized, "out", 5),
    ("reads_struct", run::<Struct>, Uninitialized, "out", 41),
    ("nan_float", run::<f32>, NaN, "out", 200),
    ("nan_in_vector", run::<f32>, NaN, "out", 802),
    ("nan_double", run::<f64>, NaN, "out", 200),
    ("nan_by_last_bit", run::<f64>, NaN, "out", 333),
    ("nan_half", run::<f16>, NaN, "out", 200),
    ("nan_in_pair", run::<f16>, NaN, "out", 401),
    ("nan_in_eight", run::<bf16>, NaN, "out", 806),
    ("nan_as_bits", run::<f32>, NaN, "out", 299),
    ("nan_constant", run::<f32>, NaN, "out", 999),
    ("nan_added", run::<f32>, NaN, "out", 200),
    ("infinities_cancel", run::<f32>, NaN, "out", 456),
    ("nan_added_to_half", run::<f16>, NaN, "out", 201),
    ("nan_in_function", run::<f32>, NaN, "out", 200),
];

/// The line of `contents.cu` whose comment is this name.
pub fn line_of(name: &str) -> Option<(String, u32)> {
    let mut lines = (1..).zip(include_str!("../kernels/contents.cu").lines());
    let (line, _) = lines.find(|it| it.1.ends_with(&format!("// {name}")))?;
    Some(("contents.cu".to_owned(), line))
}

fn both(stream: &CudaStream) -> LaunchOptions<'_> {
    LaunchOptions::on(stream).find_uninitialized().find_nan()
}

pub fn seeded_contents_are_named_on_every_run(stream: Arc<CudaStream>) -> Outcome {
    let (module, mut failures) = (Module::load(stream.context(), CONTENTS)?, Vec::new());
    for &(entry, run, kind, name, element) in FAULTS {
        let expected = (kind, Some(name), element, line_of(entry));
        for _ in 0..10 {
            match run(&stream, both(&stream), &module, entry, true)? {
                Err(occ_runtime::Error::Stray(it))
                    if (
                        it.kind,
                        it.parameter.as_deref(),
                        it.element,
                        it.line.clone(),
                    ) == expected => {}
                other => {
                    failures.push(format!("{entry}: {other:?}, and not {expected:?}"));
                    break;
                }
            }
        }
        if let Err(error) = run(&stream, both(&stream), &module, entry, false)? {
            failures.push(format!("{entry}, mended: {error}"));
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
    Ok(())
}

pub fn each_mode_finds_only_its_own_faults(stream: Arc<CudaStream>) -> Outcome {
    let (module, on) = (
        Module::load(stream.context(), CONTENTS)?,
        LaunchOptions::on(&stream),
    );
    for (entry, is_nan) in [
        ("stale_parts", false),
        ("no_tail", false),
        ("nan_float", true),
    ] {
        let finds =
            |options| run::<f32>(&stream, options, &module, entry, true).map(|it| it.is_err());
        assert!(finds(if is_nan {
            on.find_nan()
        } else {
            on.find_uninitialized()
        })?);
        if !is_debugged() {
            assert!(!finds(on.checked())?, "{entry}");
            // What `stale_parts` reads may be a NaN.
            let other = if is_nan {
                on.find_uninitialized()
            } else {
                on.find_nan()
            };
            assert!(entry == "stale_parts" || !finds(other)?, "{entry}");
        }
    }
    Ok(())
}

pub fn values_that_are_never_used_are_no_reads(stream: Arc<CudaStream>) -> Outcome {
    let module = Module::load(stream.context(), CONTENTS)?;
    let right: [(&str, Run); 10] = [
        ("selected_away", run::<f32>),
        ("hoisted", run::<f32>),
        ("computed_and_dropped", run::<f32>),
        ("three_of_four", run::<f32>),
        ("two_dynamic_names", run::<f32>),
        ("one_of_two_halves", run::<f32>),
        ("copies_padding", run::<Struct>),
        ("copies_points", run::<Struct>),
        ("swaps_own_structs", run::<Struct>),
        ("last_block_reads", run::<f32>),
    ];
    let mut failures = Vec::new();
    for (entry, run) in right {
        failures.extend(run(&stream, both(&stream), &module, entry, false)?.err());
    }
    assert!(failures.is_empty(), "{failures:#?}");
    Ok(())
}

pub fn writes_that_init_cannot_follow_are_said_once(stream: Arc<CudaStream>) -> Outcome {
    let writers = [
        ("by_bulk_copy", "`cp.async.bulk`"),
        ("by_stmatrix", "`stmatrix`"),
        ("by_neighbour", "another block of the cluster"),
    ];
    let test = "writes_that_init_cannot_follow_are_said_once";
    if let Some(said) = rerun(test, ("OCC_DEBUG", "init"))? {
        let lines = Vec::from_iter(said.lines().filter(|it| it.contains("`init`")));
        assert_eq!(lines.len(), writers.len(), "{said}");
        for (line, (_, writer)) in lines.iter().zip(writers) {
            let expected = format!(
                "takes `tile` for written, because it does not follow what {writer} writes"
            );
            assert!(line.ends_with(&expected), "{said}");
        }
        return Ok(());
    }
    let module = Module::load(
        stream.context(),
        include_str!("../kernels/contents_hopper.ptx"),
    )?;
    for (entry, _) in writers.iter().chain(&writers) {
        run::<f32>(&stream, (&stream).into(), &module, entry, false)??;
    }
    Ok(())
}
