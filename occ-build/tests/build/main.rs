//! Runs build scripts on crates in temporary folders. Tests that need nvcc are listed as ignored without it,
//! or fail if `OCC_REQUIRE_NVCC=1`.

#[cfg(unix)]
mod building;
#[cfg(unix)]
mod declarations;
#[cfg(unix)]
mod instances;
#[cfg(unix)]
mod loadable;
#[cfg(unix)]
mod package;
#[cfg(unix)]
mod shipping;
#[cfg(unix)]
mod spellings;
#[cfg(unix)]
mod staleness;
#[cfg(unix)]
mod without_nvcc;

use std::env;
use std::process::ExitCode;

use libtest_mimic::{Arguments, Trial};

/// Set when this program is to act as a build script.
const AS_SCRIPT: &str = "OCC_TEST_SCRIPT";

type Test = (&'static str, fn());

#[cfg(unix)]
macro_rules! tests {
    ($($name:ident),+ $(,)?) => {
        pub const TESTS: &[crate::Test] = &[$((concat!(module_path!(), "::", stringify!($name)), $name)),+];
    };
}
#[cfg(unix)]
use tests;

/// Each argument, such as `define:N=4`, is a call on the builder.
fn build_script(folder: &str) {
    let mut build = occ_build::Build::new();
    for argument in env::args().skip(1) {
        match argument.split_once(':').unwrap() {
            ("architectures", list) => build.architectures(list.split(';')),
            ("include", folder) => build.include(folder),
            ("compile", path) => {
                build.compile(path);
                continue;
            }
            ("instantiate", pattern) => build.instantiate(pattern),
            ("flag", flag) => build.flag(flag),
            (_, definition) => {
                let (name, value) = definition.split_once('=').unwrap();
                build.define(name, value)
            }
        };
    }
    build.compile(folder);
}

fn main() -> ExitCode {
    if let Ok(folder) = env::var(AS_SCRIPT) {
        build_script(&folder);
        return ExitCode::SUCCESS;
    }
    let required = env::var_os("OCC_REQUIRE_NVCC").is_some_and(|value| value == "1");
    let ignored = !required && occ_build::find_nvcc().is_err();
    // The tests stand shell scripts in for programs.
    let modules: &[(&[Test], bool)] = &[
        #[cfg(unix)]
        (building::TESTS, true),
        #[cfg(unix)]
        (declarations::TESTS, true),
        #[cfg(unix)]
        (instances::TESTS, true),
        #[cfg(unix)]
        (loadable::TESTS, true),
        #[cfg(unix)]
        (shipping::TESTS, true),
        #[cfg(unix)]
        (spellings::TESTS, true),
        #[cfg(unix)]
        (staleness::TESTS, true),
        #[cfg(unix)]
        (without_nvcc::TESTS, false),
    ];
    let trials = modules.iter().flat_map(|&(tests, needs_nvcc)| {
        tests.iter().map(move |&(name, run)| {
            let run = move || {
                run();
                Ok(())
            };
            Trial::test(name.trim_start_matches("build::"), run)
                .with_ignored_flag(needs_nvcc && ignored)
        })
    });
    libtest_mimic::run(&Arguments::from_args(), trials.collect()).exit_code()
}
