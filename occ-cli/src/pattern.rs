//! Choosing kernels by name.

use wildmatch::WildMatch;

/// Whether `--kernel` selects a kernel of these names. No pattern at all selects every kernel.
///
/// A pattern is a part of a name, or a whole name with `*` and `?`. Spaces do not count.
pub fn selects(patterns: &[String], names: [&str; 2]) -> bool {
    let matches = |pattern: &String| {
        let pattern = pattern.replace(' ', "");
        let glob = WildMatch::new(&pattern);
        let mut names = names.iter().map(|name| name.replace(' ', ""));
        names.any(|name| name.contains(&pattern) || glob.matches(&name))
    };
    patterns.is_empty() || patterns.iter().any(matches)
}

/// The error for patterns that select nothing.
pub fn no_match(patterns: &[String], file: &str) -> anyhow::Error {
    anyhow::anyhow!(
        "no kernel of `{file}` matches `{}`",
        patterns.join("` or `")
    )
}
