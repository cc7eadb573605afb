//! Tests of the checked, the guarded and the specialized copies. Those that need `ptxas` on the `PATH` are listed as ignored without
//! it, or fail if `OCC_REQUIRE_NVCC=1`.

mod assembling;
mod cases;
mod comparing;
mod guarded;
mod machine;
mod properties;
mod samples;
mod shortcuts;
mod snapshots;
mod specialized;
mod stack;
mod untestable;

use std::env;
use std::process::{Command, ExitCode};

use libtest_mimic::{Arguments, Trial};

type Test = (&'static str, fn());

macro_rules! tests {
    ($($name:ident),+ $(,)?) => {
        pub const TESTS: &[crate::Test] = &[$((concat!(module_path!(), "::", stringify!($name)), $name)),+];
    };
}
use tests;

fn main() -> ExitCode {
    let required = env::var_os("OCC_REQUIRE_NVCC").is_some_and(|value| value == "1");
    let no_ptxas = !required && Command::new("ptxas").arg("--version").output().is_err();
    let modules = [
        (assembling::TESTS, no_ptxas),
        (cases::TESTS, false),
        (guarded::TESTS, false),
        (properties::TESTS, false),
        (shortcuts::TESTS, false),
        (snapshots::TESTS, false),
        (specialized::TESTS, false),
        (stack::TESTS, false),
        (untestable::TESTS, false),
    ];
    let trials = modules.into_iter().flat_map(|(tests, ignored)| {
        tests.iter().map(move |&(name, run)| {
            let run = move || {
                run();
                Ok(())
            };
            Trial::test(name.trim_start_matches("checked::"), run).with_ignored_flag(ignored)
        })
    });
    libtest_mimic::run(&Arguments::from_args(), trials.collect()).exit_code()
}
