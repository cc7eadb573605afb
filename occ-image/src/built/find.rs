//! Finds the image of a `.cu` file, and checks that the file has not changed since.

use std::io::ErrorKind;
use std::path::{Component, Path, PathBuf};
use std::{error, fmt, fs};

use crate::built::record::{Input, Record, fingerprint};

/// The folder that holds images and records.
pub const FOLDER: &str = "occ-images";

/// An image that is up to date with its source.
#[derive(Clone, Debug)]
pub struct Built {
    /// The variable that names the folder which `image_path` and `record_path` start at:
    /// `OUT_DIR`, or `CARGO_MANIFEST_DIR` for a shipped image.
    pub base: &'static str,
    /// The file to embed.
    pub image_path: String,
    /// The file that `record` was read from.
    pub record_path: String,
    /// What is in `image_path`: PTX or a fatbin, and then its declarations.
    pub image: Vec<u8>,
    /// What it was built from.
    pub record: Record,
}

/// Why the files in one place cannot be used.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Unusable {
    /// There is no record.
    Absent,
    /// They are damaged or out of date, for this reason.
    Stale(String),
}

/// Why a `.cu` file has no image. Its text is the whole message.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NotBuilt(String);

impl fmt::Display for NotBuilt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl error::Error for NotBuilt {}

/// Whether `path` ends in `.cu`, in either letter case.
pub fn is_source(path: &Path) -> bool {
    path.extension()
        .is_some_and(|extension| extension.eq_ignore_ascii_case("cu"))
}

/// The one spelling of a path from `root`: `kernels/a.cu` for `./kernels/old/../a.cu`.
///
/// `None` if it is absolute and outside `root`, or is not text that a record can hold.
pub fn source_name(root: &Path, path: &Path) -> Option<String> {
    let mut parts = Vec::new();
    for part in path.strip_prefix(root).unwrap_or(path).components() {
        match part {
            Component::CurDir => {}
            Component::ParentDir if parts.last().is_some_and(|last| *last != "..") => {
                parts.pop();
            }
            Component::ParentDir | Component::Normal(_) => parts.push(part.as_os_str().to_str()?),
            Component::RootDir | Component::Prefix(_) => return None,
        }
    }
    Some(parts.join("/")).filter(|name| !name.contains(char::is_control))
}

impl Built {
    /// The paths of the image and the record of the source called `name`, from `OUT_DIR` or the crate's root.
    pub fn paths(name: &str) -> [String; 2] {
        let inside = name.split('/').map(|part| match part {
            ".." => "__parent",
            part => part,
        });
        let inside = inside.collect::<Vec<_>>().join("/");
        ["image", "record"].map(|extension| format!("{FOLDER}/{inside}.{extension}"))
    }

    /// Reads the files of the source called `name`, from `out_dir`, or else the shipped ones.
    pub fn read(root: &Path, out_dir: Option<&Path>, name: &str) -> Result<Self, Unusable> {
        let (base, folder) = out_dir.map_or(("CARGO_MANIFEST_DIR", root), |dir| ("OUT_DIR", dir));
        let [image_path, record_path] = Self::paths(name);
        let unreadable = |path, error| Unusable::Stale(format!("cannot read {path}: {error}"));

        let text = match fs::read_to_string(folder.join(&record_path)) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Err(Unusable::Absent),
            text => text.map_err(|error| unreadable(&record_path, error))?,
        };
        let record = Record::parse(&text).map_err(|line| {
            Unusable::Stale(format!(
                "line {line} of {record_path} is damaged, or from a newer occ"
            ))
        })?;
        if let Some(Input { path, .. }) = record.inputs.iter().find(|it| has_changed(root, it)) {
            return Err(Unusable::Stale(format!("{path} has changed")));
        }
        let image =
            fs::read(folder.join(&image_path)).map_err(|error| unreadable(&image_path, error))?;
        if fingerprint(&image) != record.image {
            return Err(Unusable::Stale(format!(
                "{image_path} is not the file that was built"
            )));
        }
        Ok(Self {
            base,
            image_path,
            record_path,
            image,
            record,
        })
    }

    /// The sources and headers that exist. With no build script, only embedding them makes cargo notice an edit.
    pub fn inputs(&self, root: &Path) -> Vec<PathBuf> {
        let paths = self.record.inputs.iter().map(|it| root.join(&it.path));
        paths.filter(|path| path.is_file()).collect()
    }
}

fn has_changed(root: &Path, input: &Input) -> bool {
    match fs::read(root.join(&input.path)) {
        Ok(bytes) => fingerprint(&bytes) != input.fingerprint,
        // A package leaves out what lies above its root.
        Err(_) => !input.path.starts_with("../"),
    }
}

/// Finds what was built or shipped for the `.cu` file at `path`, which starts at the crate's `root`.
pub fn find(root: &Path, out_dir: Option<&Path>, path: &str) -> Result<Built, NotBuilt> {
    let name = source_name(root, Path::new(path)).ok_or_else(|| {
        NotBuilt(format!(
            "cannot use `{path}`: the path of a `.cu` file starts at the crate's root"
        ))
    })?;
    if let Some(built) = out_dir.and_then(|dir| Built::read(root, Some(dir), &name).ok()) {
        return Ok(built);
    }
    let shipped = match Built::read(root, None, &name) {
        Ok(built) => return Ok(built),
        Err(unusable) => unusable,
    };
    let folder = name.rsplit_once('/').map_or(&*name, |(folder, _)| folder);
    let call = format!("occ_build::compile({folder:?});");
    Err(NotBuilt(match shipped {
        _ if !root.join(&name).is_file() => {
            format!("cannot find `{path}`; the path starts at the crate's root")
        }
        Unusable::Stale(why) => format!(
            "the shipped image of `{path}` is stale: {why}; to ship it again, build with OCC_SHIP set to the package's name"
        ),
        Unusable::Absent if out_dir.is_some() => {
            format!("the build script does not compile `{path}`; add `{call}` to it")
        }
        Unusable::Absent => format!(
            "`{path}` is not compiled, because the crate has no build script; add `occ-build` to \
             [build-dependencies], and a build.rs with `fn main() {{ {call} }}`"
        ),
    }))
}
