//! Adds to a failure of the toolkit what would mend it.

use std::collections::BTreeSet;

use crate::arch::Arch;
use crate::error::Error;
use crate::flags::{Flags, NOT_LINKED};

/// What nvcc says of a host compiler that is missing, or newer than it knows.
const WRONG_HOST: [&str; 5] = [
    "unsupported GNU version",
    "unsupported clang version",
    "unsupported Microsoft Visual Studio version",
    "Failed to preprocess host compiler properties",
    "Cannot find compiler",
];

/// The architectures that brought new instructions or intrinsics, oldest first.
const MILESTONES: &str = "60 70 75 80 89 90 90a 100a 120a";
/// It takes nearly all code that is written for another.
const BROADEST: &str = "90a";

/// Replaces an error that would be the same for every source with its cause, or adds a mend.
pub(crate) fn explain(error: Error, flags: &Flags) -> Error {
    let Error::Tool { output, .. } = &error else {
        return error;
    };
    let is_wrong_host = |line: &&str| WRONG_HOST.iter().any(|it| line.contains(it));
    let first_error = output.lines().find(|line| line.contains(": error"));
    if let Some(line) = output.lines().find(is_wrong_host) {
        let said = line.split_once("#error -- ").map_or(&**output, |it| it.1);
        let said = said.split(" The nvcc flag").next().unwrap_or(said);
        Error::HostCompiler(said.to_owned())
    } else if first_error.is_some_and(|line| line.contains("/include/c++/")) {
        let mend = "If the host compiler's C++ library is newer than this nvcc knows, set NVCC_CCBIN to an older compiler.";
        with_mend(error, mend)
    } else if output.contains("Unresolved extern function") {
        with_mend(error, &format!("Files are not linked: {NOT_LINKED}."))
    } else if output.contains("nvcc fatal") {
        flags.conflict().unwrap_or(error)
    } else {
        error
    }
}

/// Names the oldest architecture after `arch` for which the source `compiles`, among those that nvcc has `known`.
pub(crate) fn with_architecture(
    error: Error,
    arch: Arch,
    known: &[u32],
    compiles: impl Fn(Arch) -> bool,
) -> Error {
    let Error::Tool { output, .. } = &error else {
        return error;
    };
    let is_newer = |it: &Arch| *it > arch && known.contains(&it.number);
    // A plain mistake in the source is to cost one more run of nvcc, not one for each architecture.
    let broadest = || {
        Arch::parse(BROADEST)
            .filter(is_newer)
            .is_some_and(&compiles)
    };
    let candidates = MILESTONES.split(' ').filter_map(Arch::parse);
    let found = (output.contains(".target") || broadest())
        .then(|| candidates.filter(is_newer).find(|&it| compiles(it)));
    match found.flatten() {
        None => error,
        Some(newer) => with_mend(
            error,
            &format!(
                "It compiles for sm_{newer}. Name that or the architecture of your GPU: set CUDAARCHS={newer}, \
                 or call `Build::architectures([\"{newer}\"])` in the build script."
            ),
        ),
    }
}

fn with_mend(mut error: Error, mend: &str) -> Error {
    if let Error::Tool { output, .. } = &mut error {
        *output = format!("{output}\n{mend}");
    }
    error
}

/// The same error, [at the source's lines](at_source_lines).
pub(crate) fn located(mut error: Error, ptx: &str) -> Error {
    if let Error::Tool { output, .. } = &mut error
        && output.contains("ptxas")
    {
        *output = at_source_lines(output, ptx);
    }
    error
}

/// Rewrites what ptxas says about lines of `ptx`, which the user never sees, to name the lines of the source, once each.
pub(crate) fn at_source_lines(output: &str, ptx: &str) -> String {
    let lines = Vec::from_iter(ptx.lines().map(str::trim_start));
    let files = Vec::from_iter(lines.iter().filter_map(|it| it.strip_prefix(".file")));
    let file = |number: &str| {
        let is_it = |rest: &&&str| rest.split_whitespace().next() == Some(number);
        files.iter().find(is_it)?.split('"').nth(1)
    };
    let moved = |said: &str| {
        let (number, message) = said.split_once(", line ")?.1.split_once("; ")?;
        let mut before = lines.get(..number.parse().ok()?)?.iter().rev();
        let place = before.find_map(|it| it.strip_prefix(".loc\t"))?;
        let mut place = place.split_whitespace();
        let (file, line) = (file(place.next()?)?, place.next()?);
        let (level, message) = message.split_once(": ")?;
        Some(format!("{file}:{line}: {}: {message}", level.trim()))
    };
    let mut seen = BTreeSet::new();
    let said = output.lines().map(|it| moved(it).unwrap_or(it.to_owned()));
    Vec::from_iter(said.filter(|line| seen.insert(line.clone()))).join("\n")
}
