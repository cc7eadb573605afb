//! Runs kernels in an interpreter of PTX, and compares what they do with what occ reads from them.
//!
//! `OCC_SEEDS=0..5000` replaces each test's few seeds, and `OCC_SAMPLES` names a folder of PTX files that replace the
//! samples. The tests that need `nvcc` or `clang` on the `PATH` are listed as ignored without it, or fail if
//! `OCC_REQUIRE_NVCC=1` or `OCC_REQUIRE_CLANG=1`. `CLANG` names another clang, which must be 19 or later.

mod bounds;
mod compiler;
mod facts;
mod generate;
mod judge;
mod launch;
mod machine;
mod replay;
mod samples;
mod seeds;
mod shrink;
mod specialized;
mod values;
mod verdicts;

use std::process::ExitCode;

use fastrand::Rng;
use libtest_mimic::{Arguments, Trial};

use compiler::Compiler;
use generate::program::Program;
use judge::{Judge, Parsed, Subject};
use machine::{End, Module, Thread, run};
use seeds::seeds;

fn threads(seed: u64) -> [Thread; 4] {
    let rng = &mut Rng::with_seed(seed);
    [(); 4].map(|()| generate::thread(rng))
}

fn examine(judge: &mut Judge, module: &Parsed<'_>, seed: u64, max_steps: usize) {
    let subject = Subject {
        module,
        entry: &format!("k{seed}"),
        is_generated: true,
        max_steps,
    };
    judge.examine(&subject, &threads(seed));
}

fn generated_ptx(source: fn(u64) -> String, count: u64, max_steps: usize) {
    let mut judge = Judge::default();
    for seed in seeds(count) {
        examine(&mut judge, &Parsed::new(&source(seed)), seed, max_steps);
    }
    judge.conclude(60, 20);
}

fn specialized_ptx() {
    let (mut compared, mut loads) = (0, 0);
    for seed in seeds(40) {
        for text in [
            generate::ptx::source(&Program::new(seed)),
            generate::tangle::source(seed),
        ] {
            let counts = specialized::compare(&text, &format!("k{seed}"), &threads(seed));
            (compared, loads) = (compared + counts.0, loads + counts.1);
        }
    }
    assert!(
        compared > 40 && loads > 0,
        "{compared} threads, {loads} loads"
    );
}

fn compiled(compiler: Compiler, level: &str) {
    let (mut judge, seeds) = (Judge::default(), seeds(12));
    let text = compiler.compile("differential", level, seeds.clone().map(Program::new));
    let module = Parsed::new(&text);
    for seed in seeds {
        check_interpreter(&module.interpreted, seed);
        examine(&mut judge, &module, seed, 2000);
    }
    judge.conclude(60, 20);
}

/// The interpreter is itself tested here: a compiler's PTX and the generator's own must compute the same.
fn check_interpreter(compiled: &Module<'_>, seed: u64) {
    let (program, entry) = (Program::new(seed), format!("k{seed}"));
    let own = generate::ptx::source(&program);
    let own = Module::parse(&own);
    for thread in threads(seed).iter().filter(|_| program.is_portable) {
        let expected = run(&own, &entry, thread, 1000);
        if expected.end == End::Exited {
            let found = run(compiled, &entry, thread, 100_000);
            assert_eq!(
                (found.end, found.output),
                (End::Exited, expected.output),
                "{entry}, {thread:?}"
            );
        }
    }
}

fn trial(name: &str, test: impl FnOnce() + Send + 'static) -> Trial {
    Trial::test(name, || {
        test();
        Ok(())
    })
}

fn main() -> ExitCode {
    let structured = |seed| generate::ptx::source(&Program::new(seed));
    let mut trials = vec![
        trial("structured_ptx", move || {
            generated_ptx(structured, 24, 2000)
        }),
        trial("tangled_ptx", || {
            generated_ptx(generate::tangle::source, 80, 300)
        }),
        trial("extreme_ptx", || {
            generated_ptx(generate::tangle::extreme, 200, 100)
        }),
        trial("specialized_ptx", specialized_ptx),
        trial("samples", samples::test),
        trial("bounds_tidy_ptx", bounds::tidy_ptx),
        trial("bounds_structured_ptx", bounds::structured_ptx),
        trial("bounds_tangled_ptx", bounds::tangled_ptx),
        trial("bounds_shapes", bounds::shapes),
    ];
    for (name, compiler, level) in [
        ("nvcc_optimized", Compiler::Nvcc, "-O3"),
        ("nvcc_debug", Compiler::Nvcc, "-G"),
        ("clang_optimized", Compiler::Clang, "-O3"),
        ("clang_debug", Compiler::Clang, "-O0"),
    ] {
        let both = [
            trial(name, move || compiled(compiler, level)),
            trial(&format!("bounds_{name}"), move || {
                bounds::compiled(compiler, level)
            }),
        ];
        let is_missing = compiler.is_missing();
        trials.extend(both.map(|it| it.with_ignored_flag(is_missing)));
    }
    libtest_mimic::run(&Arguments::from_args(), trials).exit_code()
}
