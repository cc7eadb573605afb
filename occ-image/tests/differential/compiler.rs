//! Compiles generated CUDA C++ to PTX.

use std::path::Path;
use std::process::Command;
use std::{env, fs};

use crate::generate::cuda;
use crate::generate::program::Program;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Compiler {
    Nvcc,
    Clang,
}

impl Compiler {
    fn command(self) -> Command {
        match self {
            Self::Nvcc => Command::new("nvcc"),
            Self::Clang => Command::new(env::var_os("CLANG").unwrap_or("clang".into())),
        }
    }

    pub fn is_missing(self) -> bool {
        let key = format!("OCC_REQUIRE_{self:?}").to_uppercase();
        let required = env::var_os(key).is_some_and(|value| value == "1");
        !required && self.command().arg("--version").output().is_err()
    }

    /// One module with all these kernels. Its source stays in cargo's folder for tests.
    pub fn compile(
        self,
        test: &str,
        level: &str,
        programs: impl Iterator<Item = Program>,
    ) -> String {
        let kernels: String = programs.map(|it| cuda::source(&it)).collect();
        let name = format!("{test}-{self:?}{level}.cu").to_lowercase();
        let source = Path::new(env!("CARGO_TARGET_TMPDIR")).join(name);
        fs::write(&source, cuda::PRELUDE.to_owned() + &kernels).unwrap();
        let flags = match self {
            Self::Nvcc => "-ptx -arch=sm_90",
            Self::Clang => {
                "-x cuda --cuda-device-only --cuda-gpu-arch=sm_90 --cuda-feature=+ptx80 -nocudainc -nocudalib -S"
            }
        };
        let mut command = self.command();
        command
            .args(flags.split(' '))
            .args(["-w", level, "-o", "-"]);
        let output = command.arg(source).output().unwrap();
        assert!(
            output.status.success(),
            "{}",
            String::from_utf8_lossy(&output.stderr)
        );
        String::from_utf8(output.stdout).unwrap()
    }
}
