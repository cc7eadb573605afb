//! Which GPUs a target such as `sm_90a` runs on.

use crate::format::Format;

/// Whether code for `target` runs on a compute capability; `None` if `target` names no architecture.
pub(crate) fn runs_on(target: &str, format: Format, gpu: (u32, u32)) -> Option<bool> {
    let (_, name) = target.split_once('_')?;
    let digits = name.trim_end_matches(['a', 'f']);
    let number: u32 = digits.parse().ok()?;
    let built = (number / 10, number % 10);
    Some(match (&name[digits.len()..], format) {
        ("a", _) => gpu == built,
        ("", Format::Ptx) => gpu >= built,
        // Machine code, and PTX for a family, stay within their major version.
        _ => gpu >= built && gpu.0 == built.0,
    })
}
