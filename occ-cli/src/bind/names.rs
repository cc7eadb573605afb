//! Rust identifiers for the names in an image.

use std::collections::{HashMap, HashSet};

use heck::{ToShoutySnakeCase, ToSnakeCase, ToUpperCamelCase};
use occ_image::source_spelling;

/// Keywords of every edition, and the names that the output itself relies on.
const RESERVED: &str = "abstract as async await become box break const continue crate do dyn else enum \
    extern false final fn for gen if impl in let loop macro match mod move mut override priv pub ref \
    return safe self static struct super trait true try type typeof unsafe unsized use virtual where \
    while yield Self Buffer BufferMut DeviceRepr KernelArg KernelType T U V W X Y Option Result Box Vec String Clone Copy Debug Default Send Sync Sized \
    None Some Ok Err main";

/// Longer names, as deep templates have, are cut; a number keeps them apart.
const LONGEST: usize = 60;

/// The shortest name that `finds` a symbol: its C++ `name`, or else that with its parameters, or else itself.
///
/// A mangled symbol may hold a hash of its file's path, and would then be lost when the crate moves.
pub fn lookup_name(symbol: &str, name: &str, finds: impl Fn(&str) -> bool) -> String {
    let declaration = occ_image::demangle(symbol).unwrap_or_default();
    let forms = [name, declaration.trim_start_matches("void ")].map(source_spelling);
    let found = forms
        .into_iter()
        .find(|form| !form.is_empty() && finds(form));
    found.unwrap_or_else(|| symbol.to_owned())
}

/// Hands out each identifier once.
#[derive(Default)]
pub struct Names {
    taken: HashSet<String>,
    /// The last number that was tried after each name, so that none is tried twice.
    numbers: HashMap<String, usize>,
}

impl Names {
    /// Hands out none of these.
    pub fn with<'a>(taken: impl Iterator<Item = &'a String>) -> Self {
        Self {
            taken: taken.cloned().collect(),
            ..Self::default()
        }
    }

    /// The name of each field of a struct.
    pub fn of_fields<T>(fields: &[(String, T)]) -> Vec<String> {
        let mut names = Self::default();
        let fields = fields.iter().enumerate();
        (fields.map(|(index, (name, _))| names.of_value(Some(name), index))).collect()
    }

    /// A fresh name for a type that C++ calls `name`.
    pub fn of_type(&mut self, name: &str) -> String {
        self.claim(
            &identifier(
                &ascii_words(&source_spelling(name)).to_upper_camel_case(),
                "Type",
            ),
            "V",
        )
    }

    /// A fresh name for a `static`.
    pub fn of_variable(&mut self, name: &str) -> String {
        self.claim(
            &identifier(&ascii_words(name).to_shouty_snake_case(), "VARIABLE_"),
            "_",
        )
    }

    /// A fresh name for the parameter or field at `index`, which the source may have named.
    pub fn of_value(&mut self, name: Option<&str>, index: usize) -> String {
        let name = match ascii_words(name.unwrap_or_default()).to_snake_case() {
            name if name.is_empty() => format!("arg{index}"),
            // An underscore after it keeps the name the same for the findings.
            name if is_reserved(&name) => format!("{name}_"),
            name => identifier(&name, "arg"),
        };
        self.claim(&name, "_")
    }

    fn claim(&mut self, wanted: &str, separator: &str) -> String {
        let mut name = wanted.to_owned();
        let number = self.numbers.entry(name.clone()).or_insert(1);
        while !self.taken.insert(name.clone()) {
            *number += 1;
            name = format!("{}{separator}{number}", wanted.trim_end_matches('_'));
        }
        name
    }
}

/// A distinct Rust name for each pair of a symbol and its source name. A symbol that is already a good name is kept.
pub fn of_functions<'a>(symbols: impl Iterator<Item = (&'a str, &'a str)>) -> Vec<String> {
    let mut names = Names::default();
    let (wanted, kept): (Vec<_>, Vec<_>) = symbols
        .map(|(symbol, name)| {
            let wanted = function_name(name);
            let kept = symbol == wanted && names.taken.insert(wanted.clone());
            (wanted, kept)
        })
        .unzip();
    (wanted.into_iter().zip(kept))
        .map(|(wanted, kept)| {
            if kept {
                wanted
            } else {
                names.claim(&wanted, "_")
            }
        })
        .collect()
}

fn function_name(name: &str) -> String {
    identifier(&ascii_words(name).to_snake_case(), "kernel_")
}

fn ascii_words(name: &str) -> String {
    name.replace(|c: char| !c.is_ascii_alphanumeric(), " ")
}

fn is_reserved(name: &str) -> bool {
    RESERVED.split(' ').any(|word| word == name)
}

/// `name`, with `prefix` before it if it is no identifier alone.
fn identifier(name: &str, prefix: &str) -> String {
    let usable = name.starts_with(char::is_alphabetic) && !is_reserved(name);
    let mut name = if usable {
        name.to_owned()
    } else {
        format!("{prefix}{name}")
    };
    name.truncate(LONGEST);
    name.trim_end_matches('_').to_owned()
}
