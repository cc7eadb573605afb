//! Finds nvcc.

use std::cmp::Reverse;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, iter};

use crate::error::{Error, Result};

/// The variables that name nvcc or its toolkit outright.
pub(crate) const VARIABLES: [&str; 3] = ["NVCC", "CUDA_HOME", "CUDA_PATH"];

/// Where a toolkit, a conda environment and a Python environment keep nvcc.
const IN_PREFIX: [&str; 4] = [
    "bin",
    "Library/bin",
    "lib/python*/site-packages/nvidia/cu[0-9]*/bin",
    "Lib/site-packages/nvidia/cu[0-9]*/bin",
];

const INSTALLED: [&str; 4] = [
    "/usr/local/cuda/bin",
    "/opt/cuda/bin",
    "/usr/local/cuda-*/bin",
    "C:/Program Files/NVIDIA GPU Computing Toolkit/CUDA/v*/bin",
];

/// The nvcc that a build in the current folder would run.
pub fn find_nvcc() -> Result<PathBuf> {
    find_from(Path::new("."))
}

/// The nvcc for the crate at `root`. What the user has named or activated comes before what is merely installed.
pub(crate) fn find_from(root: &Path) -> Result<PathBuf> {
    if let Some(named) = variable("NVCC") {
        return which::which(&named).map_err(|_| Error::WrongNvcc(named.into()));
    }
    in_named_toolkit()
        .or_else(|| which::which("nvcc").ok())
        .or_else(|| in_variable("VIRTUAL_ENV"))
        .or_else(|| in_variable("CONDA_PREFIX"))
        .or_else(|| in_prefix(&root.join(".venv")))
        .or_else(|| INSTALLED.into_iter().find_map(newest))
        .or_else(installed_by_pip)
        .ok_or(Error::NoNvcc)
}

/// The further variables that the search depends on. They often change, and cargo then compiles the crate again.
pub(crate) fn further_variables() -> &'static [&'static str] {
    let is_named = match variable("NVCC") {
        Some(named) => Path::new(&named).is_absolute(),
        None => in_named_toolkit().is_some(),
    };
    match is_named {
        true => &[],
        false => &["PATH", "VIRTUAL_ENV", "CONDA_PREFIX"],
    }
}

/// The links, such as `/usr/local/cuda`, that lead to the toolkit of `nvcc`. They may be pointed at an older one.
pub(crate) fn links_to_toolkit(nvcc: &Path) -> Vec<PathBuf> {
    let toolkit = nvcc
        .ancestors()
        .nth(2)
        .filter(|it| it.join("nvvm").is_dir());
    let target = |link: &PathBuf| Some(link.parent()?.join(link.read_link().ok()?));
    let chain = iter::successors(toolkit.map(Path::to_owned), target);
    chain.filter(|path| path.is_symlink()).collect()
}

fn in_named_toolkit() -> Option<PathBuf> {
    in_variable("CUDA_HOME").or_else(|| in_variable("CUDA_PATH"))
}

fn in_variable(name: &str) -> Option<PathBuf> {
    in_prefix(Path::new(&variable(name)?))
}

fn variable(name: &str) -> Option<OsString> {
    env::var_os(name).filter(|value| !value.is_empty())
}

fn in_prefix(prefix: &Path) -> Option<PathBuf> {
    IN_PREFIX.iter().find_map(|inside| below(prefix, inside))
}

fn below(folder: &Path, pattern: &str) -> Option<PathBuf> {
    let folder = glob::Pattern::escape(folder.to_str()?);
    newest(&format!("{folder}/{pattern}"))
}

/// The nvcc in the folder with the highest version, of those that match `pattern`.
fn newest(pattern: &str) -> Option<PathBuf> {
    let mut folders: Vec<_> = glob::glob(pattern).ok()?.flatten().collect();
    folders.sort_by_key(|folder| Reverse(numbers(&folder.to_string_lossy())));
    (folders.iter()).find_map(|folder| which::which(folder.join("nvcc")).ok())
}

/// The whole numbers in `text`.
pub(crate) fn numbers(text: &str) -> Vec<u32> {
    let runs = text.split(|c: char| !c.is_ascii_digit());
    runs.filter_map(|digits| digits.parse().ok()).collect()
}

/// Only Python knows where pip installs outside an environment.
fn installed_by_pip() -> Option<PathBuf> {
    let python = which::which("python3").or_else(|_| which::which("python"));
    let output = Command::new(python.ok()?)
        .args(["-c", "import sys; print(*sys.path, sep='\\n')"])
        .output();
    (String::from_utf8_lossy(&output.ok()?.stdout).lines())
        .filter(|folder| !folder.is_empty())
        .find_map(|folder| below(Path::new(folder), "nvidia/cu[0-9]*/bin"))
}
