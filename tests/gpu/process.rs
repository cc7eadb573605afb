//! For tests of what a process has only one of, such as its environment.

use std::{env, error::Error, process::Command};

/// Runs a test in a process of its own, with a variable set, and gives its standard error; or `None` in that process.
pub fn rerun(
    test: &str,
    (variable, value): (&str, &str),
) -> Result<Option<String>, Box<dyn Error>> {
    const ALONE: &str = "OCC_TEST_ALONE";
    if env::var_os(ALONE).is_some() {
        return Ok(None);
    }
    let output = Command::new(env::current_exe()?)
        .arg(test)
        .env(ALONE, "1")
        .env_remove("OCC_DEBUG")
        .env(variable, value)
        .output()?;
    let [stdout, stderr] =
        [output.stdout, output.stderr].map(|it| String::from_utf8_lossy(&it).into_owned());
    assert!(stdout.contains(" 1 passed"), "{stdout}\n{stderr}");
    Ok(Some(stderr))
}

/// Whether the tests were started with this word in `OCC_DEBUG`.
pub fn has_word(word: &str) -> bool {
    env::var("OCC_DEBUG").is_ok_and(|words| words.split(',').any(|it| it == word))
}
