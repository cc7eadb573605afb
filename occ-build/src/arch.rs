//! Lists of architectures, in the syntax of CMake's `CUDAARCHS`.

use std::collections::BTreeMap;
use std::fmt;

use crate::error::{Error, Result};

/// An architecture such as `sm_90a`. It displays as `90a`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Arch {
    pub number: u32,
    suffix: Suffix,
}

/// From the least specific to the most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Suffix {
    None,
    Family,
    Exact,
}

/// What to make for one architecture. PTX is always made.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Target {
    pub arch: Arch,
    pub machine_code: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Item {
    One(Target),
    All,
    AllMajor,
    Native,
}

/// A list as it was given, before nvcc is asked what it supports.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Request(Vec<Item>);

impl Arch {
    fn plain(number: u32) -> Self {
        let suffix = Suffix::None;
        Self { number, suffix }
    }

    pub fn parse(word: &str) -> Option<Self> {
        let (digits, suffix) = match (word.strip_suffix('a'), word.strip_suffix('f')) {
            (Some(digits), _) => (digits, Suffix::Exact),
            (_, Some(digits)) => (digits, Suffix::Family),
            _ => (word, Suffix::None),
        };
        let number = match digits.split_once('.') {
            Some((major, minor)) if minor.len() == 1 => format!("{major}{minor}").parse(),
            _ => digits.parse(),
        };
        let number = number.ok().filter(|&number| number >= 10)?;
        Some(Self { number, suffix })
    }
}

impl Item {
    fn parse(word: &str) -> Option<Self> {
        let (arch, machine_code) = match word {
            "all" => return Some(Self::All),
            "all-major" => return Some(Self::AllMajor),
            "native" => return Some(Self::Native),
            _ => match (word.strip_suffix("-virtual")).or(word.strip_prefix("compute_")) {
                Some(arch) => (arch, false),
                None => (word.strip_suffix("-real").unwrap_or(word), true),
            },
        };
        let arch = Arch::parse(arch.strip_prefix("sm_").unwrap_or(arch))?;
        Some(Self::One(Target { arch, machine_code }))
    }
}

impl Request {
    pub fn parse(list: &str, origin: &'static str) -> Result<Self> {
        let words = list.split(|c: char| c == ';' || c == ',' || c.is_whitespace());
        let words = words.filter(|word| !word.is_empty() && !word.eq_ignore_ascii_case("off"));
        let items = words.map(|word| {
            Item::parse(&word.to_ascii_lowercase()).ok_or_else(|| Error::Architecture {
                word: word.to_owned(),
                origin,
            })
        });
        items.collect::<Result<_>>().map(Self)
    }

    pub fn is_default(&self) -> bool {
        self.0.is_empty()
    }

    /// The targets, oldest first. `known` is what nvcc supports, oldest first, and `native` gives this machine's GPUs.
    pub fn targets(
        &self,
        known: &[u32],
        native: impl Fn() -> Result<Vec<u32>>,
    ) -> Result<Vec<Target>> {
        let mut targets = BTreeMap::<Arch, bool>::new();
        if self.is_default() {
            targets.insert(Arch::plain(known[0]), false);
        }
        for item in &self.0 {
            let numbers = match item {
                Item::One(target) => {
                    *targets.entry(target.arch).or_default() |= target.machine_code;
                    continue;
                }
                Item::All => known.to_vec(),
                Item::AllMajor => (known.iter().copied())
                    .filter(|&number| number % 10 == 0 || number == known[0])
                    .collect(),
                Item::Native => native()?,
            };
            targets.extend(numbers.into_iter().map(|it| (Arch::plain(it), true)));
        }
        let target = |(arch, machine_code)| Target { arch, machine_code };
        Ok(targets.into_iter().map(target).collect())
    }
}

impl fmt::Display for Arch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let suffix = match self.suffix {
            Suffix::None => "",
            Suffix::Family => "f",
            Suffix::Exact => "a",
        };
        write!(f, "{}{suffix}", self.number)
    }
}

impl fmt::Display for Request {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let words = self.0.iter().map(|item| match item {
            Item::One(target) if target.machine_code => target.arch.to_string(),
            Item::One(target) => format!("{}-virtual", target.arch),
            Item::All => "all".to_owned(),
            Item::AllMajor => "all-major".to_owned(),
            Item::Native => "native".to_owned(),
        });
        f.write_str(&words.collect::<Vec<_>>().join(";"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn targets(list: &str) -> String {
        let request = Request::parse(list, "a test").unwrap();
        let targets = request.targets(&[75, 80, 86, 90, 100], || Ok(vec![86]));
        Request(targets.unwrap().into_iter().map(Item::One).collect()).to_string()
    }

    #[test]
    fn lists_are_read_as_people_write_them() {
        for (list, expected) in [
            ("", "75-virtual"),
            ("OFF", "75-virtual"),
            ("90;80-real;80-virtual", "80;90"),
            ("8.6, SM_90A\r\n", "86;90a"),
            ("compute_80 100a 100f 10.0", "80-virtual;100;100f;100a"),
            ("all", "75;80;86;90;100"),
            ("all-major", "75;80;90;100"),
            ("native", "86"),
        ] {
            assert_eq!(targets(list), expected, "{list}");
        }
    }

    #[test]
    fn other_words_are_refused_by_name() {
        for word in ["hopper", "8", "8.60", "90b", "-80", "99999999999"] {
            let error = Request::parse(&format!("80;{word}"), "CUDAARCHS").unwrap_err();
            let start = format!("`{word}` in CUDAARCHS is not");
            assert!(error.to_string().starts_with(&start), "{error}");
        }
    }
}
