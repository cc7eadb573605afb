//! Runs the GPU tests' kernels, as nvcc compiled them. Their sources say what is to be found, so no model is needed.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use occ_image::ptx::{ItemKind, Module};

use crate::grid::Shape;
use crate::launch::{Call, Outcome};
use crate::seeds::seeds;

const FILES: [&str; 7] = [
    "subtle", "atomics", "global", "hopper", "right", "shared", "warps",
];
/// The entries at the start of the first file, which are always tried.
const SUBTLEST: usize = 5;
/// These need another launch, or instructions that the interpreter lacks.
const LEFT_OUT: [&str; 4] = ["flip_rows", "in_place", "byte_in_a_double", "half_atomics"];

struct Entry<'a> {
    source: &'a str,
    ptx: &'a str,
    name: String,
    cluster: usize,
}

/// A seed picks an entry and a schedule. The subtle ones come first, and there are about 200 in all.
#[test]
fn kernels_from_nvcc() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../tests/gpu/kernels");
    let read = |file, extension| {
        fs::read_to_string(folder.join(format!("races_{file}.{extension}"))).unwrap()
    };
    let files = FILES.map(|file| (read(file, "cu"), read(file, "ptx")));
    let mut all = Vec::from_iter(files.iter().flat_map(|it| entries(&it.0, &it.1)));
    fastrand::Rng::with_seed(0).shuffle(&mut all[SUBTLEST..]);
    let failures = Vec::from_iter(seeds(SUBTLEST as u64 + 4).filter_map(|seed| {
        let (round, position) = (seed / all.len() as u64, seed % all.len() as u64);
        let entry = &all[position as usize];
        let Outcome {
            race, other_report, ..
        } = entry.call().copy(&[position + round]).remove(0);
        let is_right = match (entry.name.contains("ILb0E"), race, &other_report) {
            (false, ..) => race.is_none() && other_report.is_none(),
            (true, Some(race), _) => {
                BTreeSet::from(race.map(|it| it.1)) == marked(entry.source, kernel(&entry.name))
            }
            (true, None, other) => other.as_ref().is_some_and(|it| it.fault.is_some()),
        };
        (!is_right).then(|| format!("{}, seed {seed}: {race:?} {other_report:?}", entry.name))
    }));
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

#[test]
fn a_merged_store_is_no_divergence_without_line_numbers() {
    let text = include_str!("../../../tests/gpu/kernels/races_subtle.ptx");
    let lines = text
        .lines()
        .filter(|it| it.split_whitespace().next() != Some(".loc"));
    let ptx = Vec::from_iter(lines).join("\n");
    let entry = entries("", &ptx)
        .into_iter()
        .find(|it| it.name == "store_before_returning");
    assert_eq!(entry.unwrap().call().copy(&[0])[0].other_report, None);
}

fn entries<'a>(source: &'a str, ptx: &'a str) -> Vec<Entry<'a>> {
    let module = Module::parse(ptx.as_bytes()).unwrap();
    let items = module.items().iter().enumerate();
    let all = items
        .filter(|it| it.1.kind == ItemKind::Entry)
        .map(|(index, item)| Entry {
            source,
            ptx,
            name: module.name(index).to_owned(),
            cluster: 1 + usize::from(ptx[item.range.clone()].contains(".reqnctapercluster 2")),
        });
    all.filter(|it| !LEFT_OUT.contains(&kernel(&it.name)))
        .collect()
}

impl Entry<'_> {
    /// As `races.cuh` describes it.
    fn call(&self) -> Call {
        let mut buffers = vec![vec![0; 4096]; 4];
        buffers[0] = (0..512u32).flat_map(u32::to_le_bytes).collect();
        Call {
            module: Module::parse(self.ptx.as_bytes()).unwrap(),
            entry: self.name.clone(),
            shape: Shape {
                blocks: 4,
                threads: 128,
                cluster: self.cluster,
            },
            buffers,
        }
    }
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
