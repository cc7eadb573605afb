//! Tells whether an image in `OUT_DIR` is current, without running nvcc.
//!
//! The record covers the crate's own files by their contents. The stamp covers the rest: the command, and nvcc and
//! the outside headers by their sizes and times.

use std::path::{Path, PathBuf};
use std::{env, fs};

use occ_image::built::fingerprint;

use crate::arch::Request;
use crate::nvcc::{self, Nvcc};

pub(crate) struct Stamp {
    state: u64,
    pub dependencies: Vec<PathBuf>,
    /// Kept so that a warning is shown for as long as its cause remains.
    pub warnings: String,
}

impl Stamp {
    pub fn new(
        nvcc: &Nvcc,
        request: &Request,
        dependencies: Vec<PathBuf>,
        warnings: String,
    ) -> Self {
        Self {
            state: state(nvcc, request, &dependencies),
            dependencies,
            warnings,
        }
    }

    pub fn is_current(&self, nvcc: &Nvcc, request: &Request) -> bool {
        self.state == state(nvcc, request, &self.dependencies)
    }

    pub fn read(path: &Path) -> Option<Self> {
        let text = fs::read_to_string(path).ok()?;
        let (head, warnings) = text.split_once("\n\n")?;
        let mut lines = head.lines();
        Some(Self {
            state: lines.next()?.parse().ok()?,
            dependencies: lines.map(PathBuf::from).collect(),
            warnings: warnings.to_owned(),
        })
    }

    pub fn to_text(&self) -> String {
        let files = self.dependencies.iter();
        let files: String = files.map(|it| format!("{}\n", it.display())).collect();
        format!("{}\n{files}\n{}", self.state, self.warnings)
    }
}

fn state(nvcc: &Nvcc, request: &Request, dependencies: &[PathBuf]) -> u64 {
    let outside = dependencies.iter().filter(|path| path.is_absolute());
    let versions: Vec<_> = (outside.chain([&nvcc.path]))
        .map(|path| {
            let metadata = fs::metadata(path).ok();
            (path, metadata.map(|it| (it.len(), it.modified().ok())))
        })
        .collect();
    let variables = nvcc::VARIABLES.map(env::var_os);
    let version = env!("CARGO_PKG_VERSION");
    let state = (version, request, &nvcc.arguments, variables, versions);
    fingerprint(format!("{state:?}").as_bytes())
}
