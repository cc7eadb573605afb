//! The builder that a build script uses.

use std::path::Path;
use std::{env, process};

use crate::compiler::{self, Compiled};
use crate::error::Error;
use crate::options::Options;
use crate::{cargo, script};

/// Options for compiling `.cu` files.
///
/// ```no_run
/// occ_build::Build::new()
///     .architectures(["80", "90"])
///     .include("third_party/include")
///     .define("TILE", 32)
///     .flag("--use_fast_math")
///     .compile("kernels");
/// ```
#[derive(Clone, Debug, Default)]
pub struct Build {
    options: Options,
}

impl Build {
    /// The default: PTX for the oldest architecture that nvcc knows, which the driver compiles for any newer GPU.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds architectures to compile for, such as `["80", "90"]`. Kernels may then use their features, and the driver
    /// compiles nothing for those GPUs.
    ///
    /// Each is written as in CMake's `CUDAARCHS`: `80`, `90a`, `90-virtual` for PTX alone, `all`, `all-major` or
    /// `native`. `8.6` and `sm_86` work too. The image keeps the PTX of each, so it also runs on newer GPUs, but not on
    /// older ones. A script that calls this is not affected by `CUDAARCHS` and `CUDA_COMPUTE_CAP`.
    pub fn architectures(&mut self, names: impl IntoIterator<Item: ToString>) -> &mut Self {
        let names = names.into_iter().map(|name| name.to_string());
        self.options.architectures.extend(names);
        self
    }

    /// Adds a folder to search for headers. A relative path starts at the crate's root.
    pub fn include(&mut self, folder: impl AsRef<Path>) -> &mut Self {
        self.options.includes.push(folder.as_ref().to_owned());
        self
    }

    /// Defines a preprocessor macro, as `-DNAME=value` does.
    pub fn define(&mut self, name: &str, value: impl ToString) -> &mut Self {
        let definition = format!("{name}={}", value.to_string());
        self.options.defines.push(definition);
        self
    }

    /// Passes one argument to nvcc, such as `-std=c++20` or `--fmad=false`. Write a value after `=`, or pass it in a
    /// second call.
    ///
    /// Options of ptxas also hold where the driver compiles the PTX. [`compile`](Self::compile) refuses flags that choose
    /// the architecture, the output or separate compilation.
    pub fn flag(&mut self, flag: impl Into<String>) -> &mut Self {
        self.options.flags.push(flag.into());
        self
    }

    /// Compiles instances of a kernel template, in each file that declares it or includes a header that does.
    ///
    /// A list in braces stands for each of its values: `gemm<{64, 128}, {2, 3}>` makes four instances, from `gemm<64, 2>`
    /// to `gemm<128, 3>`. One pattern makes at most 1024.
    pub fn instantiate(&mut self, pattern: impl Into<String>) -> &mut Self {
        self.options.patterns.push(pattern.into());
        self
    }

    /// Compiles every `.cu` file in the folder `path` and below it, or the one file `path`.
    ///
    /// The path starts at the crate's root. Files whose images are current, or are shipped with the crate, are skipped.
    /// nvcc's warnings become cargo's.
    ///
    /// On an error this does not return: it hands cargo the message, and ends the build script.
    pub fn compile(&self, path: impl AsRef<Path>) {
        if let Err(errors) = script::run(&self.options, path.as_ref()) {
            let mut messages = Vec::from_iter(errors.iter().map(Error::to_string));
            // A wrong flag or host compiler fails each source alike.
            messages.dedup();
            cargo::tell("error", &messages.join("\n"));
            // Cargo fails on those lines alone. A failing status would make it bury them under the list of headers.
            let under_cargo = env::var_os("OUT_DIR").is_some();
            process::exit(if under_cargo { 0 } else { 1 });
        }
    }

    /// Compiles one file outside cargo, in a temporary folder. Relative paths start at the current folder.
    #[doc(hidden)]
    pub fn compile_file(&self, path: impl AsRef<Path>) -> Result<Compiled, Error> {
        compiler::compile_file(&self.options, path.as_ref())
    }
}
