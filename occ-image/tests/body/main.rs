//! Tests of the reader of kernel bodies.

mod corpus;
mod declarations;
mod facts;
mod properties;
mod symbols;
mod syntax;

use std::path::{Path, PathBuf};

use occ_image::body::Module;

/// A module that holds `items`.
fn module(items: &str) -> Module {
    let text = format!(".version 8.0\n.target sm_90\n.address_size 64\n{items}");
    Module::parse(text.as_bytes()).expect("it is PTX")
}

fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..")
}

/// The PTX files of the samples and examples.
fn samples() -> Vec<PathBuf> {
    [
        "tests/data/ptx",
        "tests/data/bodies",
        "examples/kernels",
        "tests/gpu/kernels",
    ]
    .iter()
    .flat_map(|folder| root().join(folder).read_dir().unwrap())
    .map(|file| file.unwrap().path())
    .filter(|path| path.extension().is_some_and(|extension| extension == "ptx"))
    .collect()
}
