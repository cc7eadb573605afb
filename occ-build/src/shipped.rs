//! What there is to say about the images that a crate ships.

use std::env;
use std::path::Path;

use occ_image::built::Record;

use crate::cargo::warn;
use crate::flags;

pub(crate) const SHIP: &str = "OCC_SHIP";

/// Cargo leaves one of these in a package that it has published or vendored.
const MARKS_OF_A_PACKAGE: [&str; 2] = ["Cargo.toml.orig", ".cargo-checksum.json"];

/// Whether this build is to renew them. Naming the package keeps the variable from writing into dependencies.
pub(crate) fn is_asked_for() -> bool {
    env::var(SHIP).is_ok_and(|names| names.split(',').any(|it| it == package()))
}

pub(crate) fn mend() -> String {
    format!("to ship it again, build with {SHIP}={}", package())
}

/// Says why an image that is used may differ from what nvcc would make now. `options` is the script's fingerprint.
pub(crate) fn warn_of_doubts(root: &Path, name: &str, record: &Record, options: u64) {
    let is_package = MARKS_OF_A_PACKAGE.iter().any(|it| root.join(it).exists());
    let missing = (record.inputs.iter()).find(|it| !is_package && !root.join(&it.path).exists());
    let doubts = [
        missing.map(|input| format!("was built from {}, which is gone", input.path)),
        (record.options != options).then(|| {
            "is from an occ-build that left options such as `--fmad` and `-maxrregcount` out of PTX".to_owned()
        }),
        flags::variable_with_options().map(|it| format!("is used as it is, whatever {it} says")),
    ];
    for doubt in doubts.into_iter().flatten() {
        warn(&format!("the shipped image of {name} {doubt}; {}", mend()));
    }
}

fn package() -> String {
    env::var("CARGO_PKG_NAME").unwrap_or_default()
}
