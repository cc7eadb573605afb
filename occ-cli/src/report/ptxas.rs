//! Compiling PTX with the CUDA toolkit's assembler.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result, bail};
use occ_image::fatbin::PtxasOptions;
use occ_image::{Image, Loadable};
use occ_runtime::model::Arch;

const SOURCE: &str = "input.ptx";
const CUBIN: &str = "output.cubin";

pub struct Ptxas(PathBuf);

impl Ptxas {
    /// Looks on `PATH`, then in the `bin` of `CUDA_HOME` and `CUDA_PATH`, then beside the nvcc that compiles `.cu` files.
    pub fn find() -> Option<Self> {
        let in_toolkit =
            |variable| which::which(Path::new(&env::var_os(variable)?).join("bin/ptxas")).ok();
        let found = which::which("ptxas").ok();
        let beside_nvcc = || {
            let nvcc = occ_build::find_nvcc().ok()?.canonicalize().ok()?;
            which::which(nvcc.with_file_name("ptxas")).ok()
        };
        let found = found
            .or_else(|| ["CUDA_HOME", "CUDA_PATH"].into_iter().find_map(in_toolkit))
            .or_else(beside_nvcc)?;
        // It runs in another folder.
        std::path::absolute(found).ok().map(Self)
    }

    /// The oldest of `candidates` that it compiles for; each toolkit drops some.
    pub fn oldest(&self, mut candidates: impl Iterator<Item = Arch>) -> Option<Arch> {
        let help = Command::new(&self.0).arg("--help").output().ok()?.stdout;
        let help = String::from_utf8_lossy(&help);
        candidates.find(|arch| help.contains(&format!("'{arch}'")))
    }

    /// The cubin of `ptx` for `target`, such as `sm_90a`.
    pub fn compile(&self, ptx: &[u8], target: &str, options: &PtxasOptions) -> Result<Image> {
        let folder = tempfile::tempdir().context("cannot make a temporary folder")?;
        // Like the driver, ptxas refuses the byte-order marks and accents that `Loadable` removes.
        fs::write(folder.path().join(SOURCE), Loadable::new(ptx)?.as_bytes())?;
        let output = Command::new(&self.0)
            .args(["--gpu-name", target, "--output-file", CUBIN, SOURCE])
            .args(tuning(options))
            .current_dir(folder.path())
            .output()
            .with_context(|| format!("cannot run `{}`", self.0.display()))?;
        if !output.status.success() {
            let log = String::from_utf8_lossy(&output.stderr);
            bail!(
                "ptxas: {}",
                cause(&log).unwrap_or_else(|| output.status.to_string())
            );
        }
        Ok(Image::parse(&fs::read(folder.path().join(CUBIN))?)?)
    }
}

/// Those of a fatbin's options that change a kernel's resources. Others could name files to read or write.
fn tuning(options: &PtxasOptions) -> Vec<&str> {
    const WITH_VALUE: [&str; 6] = [
        "maxrregcount",
        "fmad",
        "O",
        "opt-level",
        "maxntid",
        "minnctapersm",
    ];
    const FLAGS: [&str; 7] = [
        "O0",
        "O1",
        "O2",
        "O3",
        "g",
        "dont-merge-basicblocks",
        "return-at-end",
    ];
    let (mut words, mut kept) = (options.words(), Vec::new());
    while let Some(word) = words.next() {
        let Some(option) = word.strip_prefix("--").or(word.strip_prefix('-')) else {
            continue;
        };
        match option.split_once('=') {
            Some((name, _)) if WITH_VALUE.contains(&name) => kept.push(word),
            None if WITH_VALUE.contains(&option) => {
                kept.extend([word].into_iter().chain(words.next()))
            }
            None if FLAGS.contains(&option) => kept.push(word),
            _ => {}
        }
    }
    kept
}

/// The first error of a log, without its padding and the name of the temporary file.
fn cause(log: &str) -> Option<String> {
    let line = log
        .lines()
        .find(|line| line.contains("error") || line.contains("fatal"));
    let line = line.or(log.lines().next())?;
    let line = line
        .trim_start_matches("ptxas")
        .replace(&format!("{SOURCE},"), "");
    Some(
        line.split_whitespace()
            .collect::<Vec<_>>()
            .join(" ")
            .replace(" :", ":"),
    )
}
