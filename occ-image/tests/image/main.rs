//! Tests of the public interface, on the samples in the workspace's `tests/data`.

mod binary;
mod fatbin;
mod loading;
mod lookup;
mod parts;
mod properties;
mod ptx;
mod refusals;
mod signature;

use std::fs;
use std::path::{Path, PathBuf};

use occ_image::{Entry, Error, Image};

const HEADER: &str = ".version 8.0\n.target sm_90\n.address_size 64\n";

fn data(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("../tests/data")
        .join(path)
}

fn bytes(path: &str) -> Vec<u8> {
    fs::read(data(path)).unwrap()
}

fn sample(path: &str) -> Image {
    Image::parse(&bytes(path)).unwrap()
}

/// The names and contents of the samples in `folder`, in a fixed order.
fn samples(folder: &str) -> Vec<(String, Vec<u8>)> {
    let mut samples: Vec<_> = fs::read_dir(data(folder))
        .unwrap()
        .map(|file| format!("{folder}/{}", file.unwrap().file_name().display()))
        .map(|path| (path.clone(), bytes(&path)))
        .collect();
    assert!(!samples.is_empty());
    samples.sort();
    samples
}

/// Reads PTX that starts at line 4, after a header.
fn module(text: &str) -> Result<Image, Error> {
    Image::parse(format!("{HEADER}{text}").as_bytes())
}

fn names(image: &Image) -> Vec<&str> {
    image
        .entries()
        .iter()
        .map(|entry| entry.name.as_str())
        .collect()
}

/// The offset and size of each parameter.
fn layout(entry: &Entry) -> Vec<(usize, usize)> {
    entry
        .params
        .iter()
        .map(|param| (param.offset, param.size))
        .collect()
}
