//! Finds the `.cu` files of a folder, and refuses those that nvcc would answer with a page of unrelated errors.

use std::fs;
use std::path::{Path, PathBuf};

use occ_image::built;

use crate::cargo;
use crate::error::{Error, Result, cannot};
use crate::paths::holds;

/// The `.cu` files at or below `path`, by their paths from `root`.
pub(crate) fn find(root: &Path, out_dir: &Path, path: &Path) -> Result<Vec<String>> {
    let name = |path: &Path| {
        built::source_name(root, path)
            .ok_or_else(|| refuse(path, "give a path in UTF-8 that starts at the crate's root"))
    };
    let start = root.join(name(path)?);
    if !start.exists() {
        let why = "there is no such folder or file; the path starts at the crate's root";
        return Err(refuse(path, why));
    }
    // Each comes with the folders that lead to it.
    let mut pending: Vec<(PathBuf, Vec<PathBuf>)> = vec![(start, Vec::new())];
    let mut names = Vec::new();
    while let Some((next, mut above)) = pending.pop() {
        if !next.is_dir() {
            if built::is_source(&next) {
                names.push(name(&next)?);
            }
        } else if !above.iter().any(|folder| holds(&next, folder)) {
            above.push(next.clone());
            for entry in fs::read_dir(&next).map_err(cannot("read", &next))? {
                let entry = entry.map_err(cannot("read", &next))?;
                // Editors and archivers leave hidden files such as `.#a.cu` and `._a.cu`.
                if !entry.file_name().as_encoded_bytes().starts_with(b".") {
                    pending.push((entry.path(), above.clone()));
                }
            }
        } else if holds(&next, out_dir) {
            cargo::warn(&format!(
                "`{}` links to a folder that holds cargo's output, so cargo builds this crate every time; remove the link",
                name(&next)?
            ));
        }
    }
    if names.is_empty() {
        return Err(refuse(path, "there is no `.cu` file there"));
    }
    names.sort_unstable();
    Ok(names)
}

/// nvcc gives the paths of a source to a shell between double quotes, and its name to `fatbinary` in a list.
pub(crate) fn check(root: &Path, source: &Path) -> Result<()> {
    let path = root.join(source);
    let bytes = fs::read(&path).map_err(cannot("read", source))?;
    let (whole, given) = (path.to_string_lossy(), source.to_string_lossy());
    let names_variable = |rest: &str| !rest.starts_with(['.', '/', ' ']);
    let why = if let [0xff, 0xfe, ..] | [0xfe, 0xff, ..] = bytes[..] {
        "it is saved as UTF-16; save it as UTF-8"
    } else if (source.file_name()).is_some_and(|name| name.as_encoded_bytes().contains(&b',')) {
        "nvcc cannot take a comma in a file's name; rename it"
    } else if cfg!(unix)
        && (given.split('$').skip(1).any(names_variable)
            || ["`", "$(", "${"].iter().any(|it| whole.contains(it)))
    {
        "nvcc has a shell expand the `$` or the backquote in this path; rename the file or folder"
    } else {
        return Ok(());
    };
    Err(refuse(&path, why))
}

fn refuse(path: &Path, why: &'static str) -> Error {
    let path = path.to_owned();
    Error::Source { path, why }
}
