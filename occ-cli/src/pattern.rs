//! Choosing kernels by name.

use anyhow::{Result, ensure};
use wildmatch::WildMatch;

/// The `kernels` of `file` that `--kernel` selects by one of their `names`; with no pattern, all.
///
/// A pattern is a part of a name, or a whole name with `*` and `?`. Spaces do not count. Each
/// pattern must match, so that a typo cannot take a kernel out of a check.
pub fn select<K>(
    patterns: &[String],
    file: &str,
    kernels: impl IntoIterator<Item = K>,
    names: impl Fn(&K) -> [String; 2],
) -> Result<Vec<K>> {
    let mut unmatched: Vec<_> = patterns.iter().map(String::as_str).collect();
    let mut is_selected = |kernel: &K| {
        let names = names(kernel).map(|name| name.replace(' ', ""));
        let matches = |pattern: &str| {
            let pattern = pattern.replace(' ', "");
            let glob = WildMatch::new(&pattern);
            (names.iter()).any(|name| name.contains(&pattern) || glob.matches(name))
        };
        unmatched.retain(|pattern| !matches(pattern));
        patterns.iter().any(|pattern| matches(pattern))
    };
    let selected = (kernels.into_iter())
        .filter(|kernel| patterns.is_empty() || is_selected(kernel))
        .collect();
    ensure!(
        unmatched.is_empty(),
        "no kernel of `{file}` matches `{}`",
        unmatched.join("` or `")
    );
    Ok(selected)
}
