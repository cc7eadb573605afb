//! Tells whether an image in `OUT_DIR` is current, without running nvcc.
//!
//! The record covers the crate's own files by their contents. The stamp covers the rest: the command, generated headers,
//! the toolkit and the outside headers by their sizes and times, and the files that could take a header's place.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::{env, fs};

use occ_image::built::fingerprint;

use crate::arch::Request;
use crate::compiler::Compiled;
use crate::nvcc::{self, Nvcc};

/// Of the folders in an `#include`.
const MAX_DEPTH: usize = 8;

pub(crate) struct Stamp {
    state: u64,
    pub dependencies: Vec<PathBuf>,
    /// These two are kept so that a warning is shown for as long as its cause remains.
    pub variables: Vec<String>,
    pub warnings: String,
}

impl Stamp {
    pub fn new(nvcc: &Nvcc, request: &Request, compiled: Compiled) -> Self {
        Self {
            state: state(nvcc, request, &compiled.dependencies),
            dependencies: compiled.dependencies,
            variables: compiled.variables,
            warnings: compiled.warnings,
        }
    }

    pub fn is_current(&self, nvcc: &Nvcc, request: &Request) -> bool {
        self.state == state(nvcc, request, &self.dependencies)
    }

    pub fn read(path: &Path) -> Option<Self> {
        let text = fs::read_to_string(path).ok()?;
        let mut parts = text.splitn(4, '\0');
        Some(Self {
            state: parts.next()?.parse().ok()?,
            dependencies: parts.next()?.lines().map(PathBuf::from).collect(),
            variables: parts.next()?.lines().map(str::to_owned).collect(),
            warnings: parts.next()?.to_owned(),
        })
    }

    pub fn to_text(&self) -> String {
        let files = Vec::from_iter(self.dependencies.iter().map(|it| it.to_string_lossy()));
        let (files, variables) = (files.join("\n"), self.variables.join("\n"));
        format!("{}\0{files}\0{variables}\0{}", self.state, self.warnings)
    }
}

fn state(nvcc: &Nvcc, request: &Request, dependencies: &[PathBuf]) -> u64 {
    let (generated, kept): (Vec<_>, Vec<_>) =
        dependencies.iter().partition(|it| nvcc.is_generated(it));
    let (outside, own): (Vec<_>, Vec<_>) = kept.into_iter().partition(|it| it.is_absolute());
    let contents = |path| {
        fs::read(nvcc.root.join(path))
            .map(|it| fingerprint(&it))
            .ok()
    };
    let generated = Vec::from_iter(generated.into_iter().map(contents));
    let programs = nvcc.programs();
    let versions = Vec::from_iter(outside.into_iter().chain(&programs).map(|path| {
        let metadata = fs::metadata(path).ok();
        (path, metadata.map(|it| (it.len(), it.modified().ok())))
    }));

    // These include the crate's own files, so one that is deleted counts wherever it lies.
    let names = BTreeSet::from_iter(dependencies.iter().flat_map(|path| path.iter()));
    let beside = own.iter().filter_map(|path| path.parent());
    let includes = nvcc.flags.include_folders();
    let mut candidates = BTreeSet::new();
    for folder in BTreeSet::from_iter(beside.chain(includes.iter().map(PathBuf::as_path))) {
        add_named(&nvcc.root.join(folder), &names, MAX_DEPTH, &mut candidates);
    }

    let variables = nvcc::VARIABLES.map(env::var_os);
    let version = env!("CARGO_PKG_VERSION");
    let command = (version, request, &nvcc.arguments, variables);
    fingerprint(format!("{command:?}{versions:?}{generated:?}{candidates:?}").as_bytes())
}

/// Adds the files below `folder` whose paths from it are made of `names`.
fn add_named(folder: &Path, names: &BTreeSet<&OsStr>, depth: usize, found: &mut BTreeSet<PathBuf>) {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    for entry in entries.filter(|entry| names.contains(&*entry.file_name())) {
        let path = entry.path();
        if path.is_file() {
            found.insert(path);
        } else if depth > 0 && !path.is_symlink() {
            add_named(&path, names, depth - 1, found);
        }
    }
}
