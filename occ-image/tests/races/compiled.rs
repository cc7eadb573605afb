//! Runs the GPU tests' kernels, as nvcc compiled them. Their sources say what is to be found, so no model is needed.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use occ_image::ptx::{ItemKind, Module};

use crate::grid::Shape;
use crate::launch::{Call, Outcome};
use crate::seeds::seeds;

const FILES: [&str; 7] = [
    "atomics", "global", "hopper", "right", "shared", "subtle", "warps",
];
/// These need another launch, or instructions that the interpreter lacks.
const LEFT_OUT: [&str; 4] = ["flip_rows", "in_place", "byte_in_a_double", "half_atomics"];

#[test]
fn kernels_from_nvcc() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../tests/gpu/kernels");
    let read = |file, extension| {
        fs::read_to_string(folder.join(format!("races_{file}.{extension}"))).unwrap()
    };
    let files = FILES.map(|file| (read(file, "cu"), read(file, "ptx")));
    let mut entries = Vec::new();
    for (source, ptx) in &files {
        let module = Module::parse(ptx.as_bytes()).unwrap();
        for (index, item) in module.items().iter().enumerate() {
            let entry = module.name(index).to_owned();
            if item.kind == ItemKind::Entry && !LEFT_OUT.contains(&kernel(&entry)) {
                let is_paired = ptx[item.range.clone()].contains(".reqnctapercluster");
                entries.push((source, ptx, entry, 1 + usize::from(is_paired)));
            }
        }
    }
    fastrand::Rng::with_seed(0).shuffle(&mut entries);
    let failures = Vec::from_iter(
        seeds(8)
            .filter(|&s| {
                std::env::var("ONLY").map_or(true, |it| {
                    entries[s as usize % entries.len()].0.contains(&it)
                })
            })
            .filter_map(|seed| {
                let (round, position) =
                    (seed / entries.len() as u64, seed as usize % entries.len());
                let (source, ptx, ref entry, cluster) = entries[position];
                let mut buffers = vec![vec![0; 4096]; 4];
                buffers[0] = (0..512u32).flat_map(u32::to_le_bytes).collect();
                let call = Call {
                    module: Module::parse(ptx.as_bytes()).unwrap(),
                    entry: entry.clone(),
                    shape: Shape {
                        blocks: 4,
                        threads: 128,
                        cluster,
                    },
                    buffers,
                };
                let Ok(Outcome {
                    race, other_report, ..
                }) = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| {
                    call.copy(&[position as u64 + round]).remove(0)
                }))
                else {
                    return Some(format!("{entry} PANIC"));
                };
                let is_right = match (entry.contains("ILb0E"), race, &other_report) {
                    (false, ..) => race.is_none() && other_report.is_none(),
                    (true, Some(race), _) => {
                        BTreeSet::from(race.map(|it| it.1)) == marked(source, kernel(entry))
                    }
                    (true, None, other) => other.as_ref().is_some_and(|it| it.fault.is_some()),
                };
                (!is_right).then(|| format!("{entry}, seed {seed}: {race:?} {other_report:?}"))
            }),
    );
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

/// The name in the source. A kernel with a fault is `name<false>`, and its twin `name<true>`.
fn kernel(entry: &str) -> &str {
    let name = entry
        .trim_start_matches("_Z")
        .trim_start_matches(|it: char| it.is_ascii_digit());
    name.split_once("ILb").map_or(name, |it| it.0)
}

/// The lines of a kernel that a report must name.
fn marked(source: &str, kernel: &str) -> BTreeSet<u32> {
    let names_it = |line: &str| line.split([' ', '(', ',', ')']).any(|word| word == kernel);
    (source.lines().zip(1..))
        .skip_while(|(line, _)| !(names_it(line) && line.ends_with('{')))
        .take_while(|(line, _)| *line != "}")
        .filter_map(|(line, number)| line.ends_with("// here").then_some(number))
        .collect()
}
