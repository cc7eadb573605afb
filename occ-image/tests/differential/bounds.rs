//! The kernels and the launches on which proofs of bounds are tried.

use fastrand::Rng;

use crate::compiler::Compiler;
use crate::generate::program::Program;
use crate::generate::{self, ptx, tangle, tidy};
use crate::judge::Parsed;
use crate::machine::{TABLE, Thread, buffer};
use crate::verdicts::{Tally, examine};

/// Gives a launch a shape that is mostly small, and now and then a buffer that is null or not aligned to 16 bytes.
fn vary(rng: &mut Rng, mut launch: Thread) -> Thread {
    if rng.u8(..5) > 0 {
        (launch.ntid, launch.nctaid) = ([rng.u32(1..7), rng.u32(1..3), 1], [rng.u32(1..4), 1, 1]);
        launch.nctaid[1] += u32::from(launch.ntid[1] == 1 && rng.bool());
    }
    match rng.u8(..16) {
        0 => launch.arguments[rng.usize(..2)][0] = 0,
        1 | 2 => launch.arguments[rng.usize(..2)][0] += 4,
        _ => {}
    }
    launch
}

fn examine_generated(module: &Parsed<'_>, seed: u64, tally: &mut Tally) {
    let rng = &mut Rng::with_seed(seed);
    let launches = [(); 5].map(|()| {
        let launch = generate::thread(rng);
        vary(rng, launch)
    });
    let places = [
        (0, 0, true),
        (1, 1, seed % 16 != 7),
        (2, 2, false),
        (3, 3, true),
        (TABLE, 4, true),
        (4, 9, true),
    ];
    examine(module, &format!("k{seed}"), &places, &launches, tally);
}

fn generated(source: fn(u64) -> String, count: u64, percent_exact: usize) {
    let mut tally = Tally::default();
    for seed in crate::seeds(count) {
        examine_generated(&Parsed::new(&source(seed)), seed, &mut tally);
    }
    tally.conclude(percent_exact);
}

pub fn tidy_ptx() {
    generated(|seed| ptx::source(&tidy::program(seed)), 40, 5);
}

pub fn structured_ptx() {
    generated(|seed| ptx::source(&Program::new(seed)), 12, 0);
}

pub fn tangled_ptx() {
    generated(
        |seed| [tangle::source, tangle::extreme][seed as usize % 2](seed),
        30,
        0,
    );
}

pub fn compiled(compiler: Compiler, level: &str) {
    let (mut tally, seeds) = (Tally::default(), Vec::from_iter(crate::seeds(24)));
    for seeds in seeds.chunks(50) {
        let programs = seeds.iter().map(|&seed| {
            if seed % 4 == 3 {
                Program::new(seed)
            } else {
                tidy::program(seed)
            }
        });
        let text = compiler.compile("bounds", level, programs);
        let module = Parsed::new(&text);
        seeds
            .iter()
            .for_each(|&seed| examine_generated(&module, seed, &mut tally));
    }
    tally.conclude(3);
}

/// The benchmark's kernels, as nvcc compiled them. All take three inputs, an output and three sizes.
pub fn shapes() {
    let read = |group| {
        std::fs::read_to_string(format!(
            "{}/../examples/kernels/shapes{group}.ptx",
            env!("CARGO_MANIFEST_DIR")
        ))
    };
    let texts = ["", "_common", "_varied", "_awkward", "_set_aside"].map(|it| read(it).unwrap());
    let modules = texts.each_ref().map(|it| Parsed::new(it));
    let entries = modules.iter().flat_map(|module| {
        module
            .interpreted
            .functions
            .iter()
            .filter(|it| it.is_entry)
            .map(move |it| (module, it.name))
    });
    let (entries, mut tally) = (Vec::from_iter(entries), Tally::default());
    for seed in crate::seeds(16) {
        let (rng, (module, entry)) = (
            &mut Rng::with_seed(seed),
            entries[seed as usize * 17 % entries.len()],
        );
        let launches = [(); 2].map(|()| {
            let most = [6, 12, 200][rng.usize(..3)];
            let sizes = [most, 10, 10].map(|most| u64::from(rng.i32(-1..most) as u32));
            let arguments = [0, 1, 2, 3]
                .map(buffer)
                .into_iter()
                .chain(sizes)
                .map(|it| vec![it])
                .collect();
            let launch = Thread {
                arguments,
                ntid: [32, 1, 1],
                nctaid: [1; 3],
                ..Thread::default()
            };
            vary(rng, launch)
        });
        examine(
            module,
            entry,
            &[(0, 0, false), (1, 1, false), (2, 2, false), (3, 3, true)],
            &launches,
            &mut tally,
        );
    }
    tally.conclude(20);
}
