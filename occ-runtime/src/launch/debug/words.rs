//! The variable `OCC_DEBUG`.

use std::{env, sync::LazyLock};

use crate::base::{Checks, warn};

/// The words that are set.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Words {
    pub log: bool,
    pub sync: bool,
    pub checks: Checks,
    /// Whether a checked launch also tests what is proved.
    pub all: bool,
    pub vary: bool,
}

/// It is read once.
#[inline]
pub(crate) fn words() -> Words {
    static WORDS: LazyLock<Words> = LazyLock::new(|| {
        let list = env::var_os("OCC_DEBUG").unwrap_or_default();
        parse(&list.to_string_lossy(), |word| {
            warn(format_args!(
                "OCC_DEBUG has the unknown word `{word}`, which is ignored; the words are `log`, `sync`, `check`, `race`, `init`, `nan`, `all` and `vary`"
            ));
        })
    });
    *WORDS
}

fn parse(list: &str, mut unknown: impl FnMut(&str)) -> Words {
    let mut words = Words::default();
    for word in list.split(|c: char| c == ',' || c.is_whitespace()) {
        match &*word.to_ascii_lowercase() {
            "log" => words.log = true,
            "sync" => words.sync = true,
            "check" => words.checks = words.checks | Checks::BOUNDS,
            "race" => words.checks = words.checks | Checks::RACES,
            "init" => words.checks = words.checks | Checks::INIT,
            "nan" => words.checks = words.checks | Checks::NAN,
            "all" => words.all = true,
            "vary" => words.vary = true,
            "" => {}
            _ => unknown(word),
        }
    }
    words
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn words_are_read_in_any_case_between_commas_and_blanks() {
        let mut unknown = Vec::new();
        let words = parse(" LOG,, Check Chek\r\n", |word| {
            unknown.push(word.to_owned())
        });
        let expected = Words {
            log: true,
            checks: Checks::BOUNDS,
            ..Words::default()
        };
        assert_eq!((words, unknown), (expected, vec!["Chek".to_owned()]));
    }
}
