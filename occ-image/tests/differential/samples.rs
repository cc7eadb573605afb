//! Runs the kernels that people wrote, with made-up arguments.

use std::path::{Path, PathBuf};
use std::{env, fs};

use fastrand::Rng;
use occ_image::body::{Answer, Facts};

use crate::generate::place;
use crate::judge::{Judge, Parsed, Subject};
use crate::machine::{Function, Thread, buffer};

fn files() -> Vec<PathBuf> {
    let own = Path::new(env!("CARGO_MANIFEST_DIR")).join("../tests/data/bodies");
    let folder = env::var_os("OCC_SAMPLES").map_or(own, PathBuf::from);
    let paths = folder.read_dir().unwrap().map(|file| file.unwrap().path());
    let mut paths: Vec<_> = paths
        .filter(|path| path.extension().is_some_and(|it| it == "ptx"))
        .collect();
    paths.sort();
    paths
}

/// Any arguments make a fair test. The facts only help to choose some with which a thread gets far.
fn thread(rng: &mut Rng, function: &Function<'_>, facts: &Facts) -> Thread {
    let (mut thread, mut buffers) = (place(rng), rng.usize(..2)..);
    for (param, facts) in function.params.iter().zip(&facts.params) {
        let bytes = param.bytes.expect("a parameter has a size") as usize;
        let word = |offset| match facts.at(offset).unwrap_or(&facts.usage).pointer {
            Answer::Yes => buffer(buffers.next().unwrap() % 60),
            _ if bytes > 8 && rng.bool() => rng.u64(1..9) << 32 | rng.u64(1..9),
            _ if rng.bool() => rng.u64(..9),
            _ => rng.u64(..300),
        };
        thread
            .arguments
            .push((0..bytes).step_by(8).map(word).collect());
    }
    thread
}

pub fn test() {
    let mut judge = Judge::default();
    for path in files() {
        let text = fs::read_to_string(path).unwrap();
        let module = &Parsed::new(&text);
        for function in module.interpreted.functions.iter().filter(|it| it.is_entry) {
            let subject = Subject {
                module,
                entry: function.name,
                is_generated: false,
                max_steps: 2000,
            };
            let facts = subject.facts();
            let rng = |seed| Rng::with_seed(seed << 32 | function.range.start as u64);
            let threads = crate::seeds(1).map(|seed| thread(&mut rng(seed), function, &facts));
            judge.examine(&subject, &Vec::from_iter(threads));
        }
    }
    judge.conclude(80, 60);
}
