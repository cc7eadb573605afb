//! What a build script says to cargo.

use std::path::Path;

/// An instruction takes one line, so each line of `text` gets its own.
pub(crate) fn tell(instruction: &str, text: &str) {
    for line in text.lines() {
        println!("cargo::{instruction}={line}");
    }
}

pub(crate) fn warn(text: &str) {
    tell("warning", text);
}

/// Has the script run again when the file, or anything below the folder, changes.
pub(crate) fn watch(path: &Path) {
    tell("rerun-if-changed", &path.to_string_lossy());
}

pub(crate) fn watch_variables<'a>(names: impl IntoIterator<Item = &'a str>) {
    for name in names {
        tell("rerun-if-env-changed", name);
    }
}
