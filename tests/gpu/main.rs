//! Tests on a real GPU. Without one they are listed as ignored, or fail if `OCC_REQUIRE_GPU=1`.

mod arguments;
mod assumptions;
mod bindings;
mod bounded;
mod built;
mod clusters;
mod debugging;
mod fatbins;
mod faults;
mod findings;
mod graphs;
mod images;
mod loading;
mod occupancy;
mod ordering;
mod parameters;
mod partitions;
mod pools;
mod process;
mod races;
mod raw;
mod shapes;
mod specialized;
mod streams;
mod tuning;
mod variants;

use std::{env, process::ExitCode, sync::Arc};

use libtest_mimic::{Arguments, Trial};
use occ_runtime::cudarc::driver::CudaStream;

type Outcome = Result<(), Box<dyn std::error::Error>>;

struct Test {
    name: &'static str,
    /// The lowest major compute capability that it can run on.
    major: i32,
    /// Gets the default stream of a `CudaContext` of its own.
    run: fn(Arc<CudaStream>) -> Outcome,
}

/// Lists a module's tests, each after the major compute capability that it needs.
macro_rules! tests {
    ($($major:literal: $($name:ident),+;)+) => {
        pub const TESTS: &[crate::Test] = &[$($(
            crate::Test { name: concat!(module_path!(), "::", stringify!($name)), major: $major, run: $name },
        )+)+];
    };
}
use tests;

fn main() -> ExitCode {
    let mut arguments = Arguments::from_args();
    // Several of them need the whole GPU.
    arguments.test_threads = Some(1);

    // Kept to the end, so that the primary context is made once.
    let gpu = occ_runtime::context(0).and_then(|ctx| Ok((ctx.compute_capability()?.0, ctx)));
    let required = env::var_os("OCC_REQUIRE_GPU").is_some_and(|value| value == "1");
    if let (Err(reason), false) = (&gpu, arguments.list) {
        eprintln!("The GPU tests cannot run, because {reason}.");
    }

    let modules = [
        arguments::TESTS,
        assumptions::TESTS,
        bounded::TESTS,
        built::TESTS,
        clusters::TESTS,
        fatbins::TESTS,
        faults::TESTS,
        graphs::TESTS,
        debugging::TESTS,
        parameters::TESTS,
        findings::TESTS,
        images::TESTS,
        occupancy::TESTS,
        ordering::TESTS,
        loading::TESTS,
        partitions::TESTS,
        pools::TESTS,
        pools::tensor_maps::TESTS,
        races::TESTS,
        shapes::TESTS,
        specialized::TESTS,
        streams::TESTS,
        variants::TESTS,
        tuning::TESTS,
    ];
    let trials = modules.into_iter().flatten().map(|test| {
        let run = || {
            (test.run)(occ_runtime::context(0)?.default_stream())
                .map_err(|error| error.to_string().into())
        };
        let ignored = gpu
            .as_ref()
            .map_or(!required, |&(major, _)| major < test.major);
        let lacks_nvcc =
            || test.name.starts_with("gpu::built::") && occ_build::find_nvcc().is_err();
        let ignored = ignored || lacks_nvcc();
        Trial::test(test.name.trim_start_matches("gpu::"), run).with_ignored_flag(ignored)
    });
    libtest_mimic::run(&arguments, trials.collect()).exit_code()
}
