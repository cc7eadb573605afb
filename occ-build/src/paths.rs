//! Spells paths for nvcc and for records, and keeps those of the machine that builds out of what a crate ships.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};

use occ_image::built::source_name;

/// Whether `inner` is `folder` or lies below it, once links are followed.
pub(crate) fn holds(folder: &Path, inner: &Path) -> bool {
    let real = [folder, inner].map(fs::canonicalize);
    matches!(real, [Ok(folder), Ok(inner)] if inner.starts_with(&folder))
}

/// Whether nvcc can keep its intermediate files there. It gives their paths to a shell, and to `fatbinary` in lists.
pub(crate) fn suits_nvcc(folder: &Path) -> bool {
    !folder.to_string_lossy().contains([',', '$', '`', '"'])
}

/// A path as the value of an option that takes a list, in which a comma would start the next.
pub(crate) fn as_list(path: &Path) -> String {
    match path.to_string_lossy() {
        path if path.contains(',') => format!("\"{path}\""),
        path => path.into_owned(),
    }
}

/// The dependencies that belong to the crate, by their paths from its root.
pub(crate) fn own_files(root: &Path, dependencies: &[PathBuf]) -> Vec<String> {
    let mut names = Vec::from_iter(dependencies.iter().filter_map(|it| own_name(root, it)));
    names.sort_unstable();
    names.dedup();
    names
}

/// The path from `root` of a file that nvcc has named, if it belongs to the crate.
///
/// nvcc runs in the root and is given those as relative paths, so the toolkit's and the system's are the absolute ones.
pub(crate) fn own_name(root: &Path, path: &Path) -> Option<String> {
    let name = source_name(root, path).filter(|_| path.is_relative())?;
    let real = |path: &Path| fs::canonicalize(root.join(path)).ok();
    // A `..` after a link leads to the folder above the link's target.
    let Some(file) = real(path).filter(|it| Some(it) != real(name.as_ref()).as_ref()) else {
        return Some(name);
    };
    let root = fs::canonicalize(root).ok()?;
    let mut above = root.ancestors().enumerate();
    let (steps, rest) = above.find_map(|(steps, it)| Some((steps, file.strip_prefix(it).ok()?)))?;
    source_name(&root, &Path::new(&"../".repeat(steps)).join(rest))
}

/// Rewrites the `.file` lines of PTX: one of the `own` files gets its path from `root`, and any other its bare name.
pub(crate) fn with_short_paths(ptx: &str, root: &Path, own: &[String]) -> String {
    let real = |path: &str| fs::canonicalize(root.join(path)).ok();
    let names: HashMap<_, _> = (own.iter())
        .filter_map(|name| Some((real(name)?, name.as_str())))
        .collect();
    let shorten = |line: &str| {
        let (start, rest) = line.split_once('"')?;
        start.trim_start().strip_prefix(".file")?;
        let path = unescape(rest.rsplit_once('"')?.0);
        let name = real(&path).and_then(|real| names.get(&real).copied());
        let name = name.or_else(|| path.rsplit(['/', '\\']).next())?;
        // The driver refuses PTX that is not ASCII.
        let name = name.replace(|c: char| !c.is_ascii() || c == '"' || c == '\\', "_");
        Some(format!("{start}\"{name}\""))
    };
    let mut short = String::with_capacity(ptx.len());
    for line in ptx.lines() {
        short += shorten(line).as_deref().unwrap_or(line);
        short.push('\n');
    }
    short
}

/// Undoes the escapes of a string in PTX: a backslash before three octal digits, a quote or a backslash.
fn unescape(text: &str) -> String {
    let (mut bytes, mut rest) = (Vec::new(), text);
    while let Some((plain, escaped)) = rest.split_once('\\') {
        bytes.extend(plain.bytes());
        let octal = escaped
            .get(..3)
            .and_then(|it| u8::from_str_radix(it, 8).ok());
        let (byte, used) = match (octal, escaped.bytes().next()) {
            (Some(byte), _) => (byte, 3),
            (None, Some(byte @ (b'"' | b'\\'))) => (byte, 1),
            _ => (b'\\', 0),
        };
        bytes.push(byte);
        rest = &escaped[used..];
    }
    bytes.extend(rest.bytes());
    String::from_utf8_lossy(&bytes).into_owned()
}
