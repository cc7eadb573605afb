//! A crate in a temporary folder, whose nvcc notes each run.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use occ_image::Image;
use occ_image::built::{self, Built, NotBuilt};
use tempfile::TempDir;

pub const SCALE: &str =
    "extern \"C\" __global__ void scale(float* x) {\n  x[threadIdx.x] *= 2;\n}\n";

pub struct Package {
    folder: TempDir,
    pub root: PathBuf,
    pub out_dir: PathBuf,
}

/// One run of the build script.
pub struct Run {
    pub succeeded: bool,
    pub stdout: String,
    /// A line for each run of nvcc, with its arguments.
    pub nvcc: Vec<String>,
}

impl Package {
    /// Every path in it has a space and an accent.
    pub fn new(files: &[(&str, &str)]) -> Self {
        Self::named("my crâte", files)
    }

    pub fn named(name: &str, files: &[(&str, &str)]) -> Self {
        let folder = TempDir::new().unwrap();
        let root = folder.path().join(name);
        let out_dir = root.join("target/out dir");
        fs::create_dir_all(&out_dir).unwrap();
        let package = Self {
            folder,
            root,
            out_dir,
        };
        for (path, text) in files {
            package.write(path, text);
        }
        if let Ok(nvcc) = occ_build::find_nvcc() {
            let (bin, log) = (package.outside("bin"), package.outside("log"));
            let script = format!("echo \"$*\" >>{log:?}\nexec {nvcc:?} \"$@\"");
            write_program(&bin.join("nvcc"), &script);
            for name in ["fatbinary", "ptxas"] {
                let program = nvcc.canonicalize().unwrap().with_file_name(name);
                write_program(&bin.join(name), &format!("exec {program:?} \"$@\""));
            }
        }
        package
    }

    pub fn outside(&self, path: &str) -> PathBuf {
        self.folder.path().join(path)
    }

    pub fn write(&self, path: &str, bytes: impl AsRef<[u8]>) {
        let path = self.root.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, bytes).unwrap();
    }

    pub fn clean(&self) {
        fs::remove_dir_all(&self.out_dir).unwrap();
        fs::create_dir(&self.out_dir).unwrap();
    }

    /// The build script of a crate that compiles `kernels`, as cargo would start it.
    pub fn script(&self) -> Command {
        let mut command = Command::new(env::current_exe().unwrap());
        for name in
            "CUDAARCHS CUDA_COMPUTE_CAP OCC_SHIP CUDA_HOME CUDA_PATH VIRTUAL_ENV CONDA_PREFIX"
                .split(' ')
        {
            command.env_remove(name);
        }
        command
            .current_dir(&self.root)
            .env(crate::AS_SCRIPT, "kernels")
            .env("CARGO_MANIFEST_DIR", &self.root)
            .env("CARGO_PKG_NAME", "mine")
            .env("OUT_DIR", &self.out_dir)
            .env("NVCC", self.outside("bin/nvcc"));
        command
    }

    pub fn run(&self, script: &mut Command) -> Run {
        fs::write(self.outside("log"), "").unwrap();
        let output = script.output().unwrap();
        assert_eq!(String::from_utf8_lossy(&output.stderr), "");
        let log = fs::read_to_string(self.outside("log")).unwrap();
        let stdout = String::from_utf8(output.stdout).unwrap();
        Run {
            succeeded: output.status.success() && !stdout.contains("cargo::error="),
            stdout,
            nvcc: log.lines().map(str::to_owned).collect(),
        }
    }

    pub fn build(&self) -> Run {
        self.run(&mut self.script()).ok()
    }

    pub fn find(&self, path: &str) -> Result<Built, NotBuilt> {
        built::find(&self.root, Some(&self.out_dir), path)
    }

    pub fn entries(&self, path: &str) -> Vec<String> {
        let bytes = self.find(path).unwrap().image;
        let image = Image::parse(&built::ptx_of(&bytes, None).unwrap_or(bytes)).unwrap();
        image.entries().iter().map(|it| it.name.clone()).collect()
    }
}

impl Run {
    #[track_caller]
    pub fn ok(self) -> Self {
        assert!(self.succeeded, "{}", self.said("error"));
        self
    }

    /// The error of a run that must have failed.
    #[track_caller]
    pub fn error(&self) -> String {
        assert!(!self.succeeded, "the build succeeded");
        self.said("error")
    }

    /// The lines of one instruction to cargo.
    pub fn said(&self, instruction: &str) -> String {
        let start = format!("cargo::{instruction}=");
        let lines = self.stdout.lines().filter_map(|it| it.strip_prefix(&start));
        lines.map(|line| format!("{line}\n")).collect()
    }

    /// The sources that nvcc was run on, sorted.
    pub fn compiled(&self) -> Vec<&str> {
        let sources = self
            .nvcc
            .iter()
            .filter_map(|it| it.rsplit_once(" kernels/"));
        let mut sources: Vec<_> = sources.map(|(_, name)| name).collect();
        sources.sort_unstable();
        sources
    }
}

/// A shell writes the file: one that this process had open for writing could not be run while another test forks.
pub fn write_program(path: &Path, script: &str) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    let write = r#"printf '#!/bin/sh\n%s\n' "$2" >"$1" && chmod +x "$1""#;
    let mut shell = Command::new("sh");
    shell.args(["-c", write, "sh"]).arg(path).arg(script);
    assert!(shell.status().unwrap().success());
}

#[track_caller]
pub fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "no `{part}` in:\n{text}");
}
