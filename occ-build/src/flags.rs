//! Every argument that reaches nvcc: those of the script, of nvcc's own variables, and of the files that they name.

use std::path::{Path, PathBuf};
use std::{env, fs, mem};

use crate::error::{Error, Result};

pub(crate) const PREPEND: &str = "NVCC_PREPEND_FLAGS";
pub(crate) const APPEND: &str = "NVCC_APPEND_FLAGS";

pub(crate) const NOT_LINKED: &str =
    "each file becomes an image of its own, so put shared device code in a header";

/// The flags that would make nvcc write something other than what occ reads, with the reason.
const REFUSED: [(&str, &str); 3] = [
    (
        "-arch --gpu-architecture -code --gpu-code -gencode --generate-code",
        "name architectures with `Build::architectures` or CUDAARCHS",
    ),
    (
        "-o --output-file -c --compile -ptx --ptx -cubin --cubin -fatbin --fatbin -keep-dir --keep-dir -MF",
        "it chooses the outputs itself",
    ),
    (
        "-rdc=true --relocatable-device-code=true -dc --device-c -dlto",
        NOT_LINKED,
    ),
];

const OPTIONS_FILE: [&str; 2] = ["-optf", "--options-file"];
const HOST_COMPILER: [&str; 2] = ["-ccbin", "--compiler-bindir"];

/// They are only looked at. nvcc reads the variables and the files for itself.
#[derive(Default)]
pub(crate) struct Flags {
    /// Each argument, and where it comes from.
    words: Vec<(String, String)>,
    /// The files that hold some of them, as they are named.
    pub files: Vec<PathBuf>,
}

impl Flags {
    /// Those of an nvcc that runs in `root` with `arguments`.
    pub fn read(root: &Path, arguments: &[String]) -> Self {
        let mut flags = Self::default();
        flags.add(root, in_variable(PREPEND), PREPEND);
        flags.add(root, arguments.to_vec(), "the build script");
        flags.add(root, in_variable(APPEND), APPEND);
        flags
    }

    fn add(&mut self, root: &Path, words: Vec<String>, origin: &str) {
        for name in files_named_in(&words) {
            if let Ok(text) = fs::read(root.join(name))
                && !self.files.contains(&name.into())
            {
                self.files.push(name.into());
                self.add(root, split(&String::from_utf8_lossy(&text)), name);
            }
        }
        let words = words.into_iter().map(|word| (word, origin.to_owned()));
        self.words.extend(words);
    }

    pub fn has_any(&self, names: &[&str]) -> bool {
        (self.words.iter()).any(|(word, _)| names.contains(&key(word)))
    }

    pub fn name_host_compiler(&self) -> bool {
        self.has_any(&HOST_COMPILER)
    }

    /// The folders that `-I` names.
    pub fn include_folders(&self) -> Vec<PathBuf> {
        let (mut words, mut folders) = (self.words.iter().map(|(word, _)| &**word), Vec::new());
        while let Some(word) = words.next() {
            let folder = match word
                .strip_prefix("-I")
                .or(word.strip_prefix("--include-path"))
            {
                Some("") => words.next(),
                rest => rest,
            };
            folders.extend(folder.map(|it| it.trim_start_matches('=').trim_matches('"').into()));
        }
        folders
    }

    /// The first that may be why nvcc did not write what it was asked for.
    pub fn conflict(&self) -> Option<Error> {
        (self.words.iter()).find_map(|(word, origin)| check(word, origin).err())
    }
}

/// Refuses a flag that would make nvcc write something other than what occ reads.
pub(crate) fn check(flag: &str, origin: &str) -> Result<()> {
    let lists = |names: &str| names.split(' ').any(|it| it == key(flag) || it == flag);
    match REFUSED.iter().find(|(names, _)| lists(names)) {
        None => Ok(()),
        Some(&(_, why)) => Err(Error::Flag {
            flag: flag.to_owned(),
            origin: origin.to_owned(),
            why,
        }),
    }
}

/// One of nvcc's own variables that holds more than the choice of a host compiler, which conda puts there.
pub(crate) fn variable_with_options() -> Option<&'static str> {
    let is_option = |word: &String| word.starts_with('-') && !HOST_COMPILER.contains(&key(word));
    [PREPEND, APPEND]
        .into_iter()
        .find(|name| in_variable(name).iter().any(is_option))
}

/// A command line of ptxas, with what its options files hold in their place, since the driver will not find those.
pub(crate) fn with_files_read(root: &Path, command: &str) -> String {
    let mut flags = Flags::default();
    flags.add(root, split(command), "ptxas");
    let mut words = Vec::from_iter(flags.words.iter().map(|(word, _)| &**word));
    let is_file = |name: &str| flags.files.contains(&name.into());
    words.retain(|word| !OPTIONS_FILE.contains(&key(word)) && !word.split(',').all(is_file));
    words.join(" ")
}

pub(crate) fn key(flag: &str) -> &str {
    flag.split(['=', ' ']).next().unwrap_or(flag)
}

fn in_variable(name: &str) -> Vec<String> {
    split(&env::var_os(name).unwrap_or_default().to_string_lossy())
}

/// Splits at blanks, except between double quotes.
fn split(text: &str) -> Vec<String> {
    let (mut words, mut word, mut is_quoted) = (Vec::new(), String::new(), false);
    for c in text.trim_start_matches('\u{feff}').chars().chain([' ']) {
        match c {
            '"' => is_quoted = !is_quoted,
            _ if is_quoted || !c.is_whitespace() => word.push(c),
            _ if word.is_empty() => {}
            _ => words.push(mem::take(&mut word)),
        }
    }
    words
}

/// The options files of nvcc, and of the tools that it passes lists such as `-Xptxas=-optf,a,b` or `-Xcompiler @a` to.
fn files_named_in(words: &[String]) -> Vec<&str> {
    let (mut files, mut follows_option) = (Vec::new(), false);
    let pieces = words.iter().flat_map(|word| word.split([',', '=']));
    for piece in pieces.map(|piece| piece.trim_matches('"')) {
        if piece.starts_with('-') {
            follows_option = OPTIONS_FILE.contains(&key(piece));
            let value = piece.split_once(' ').filter(|_| follows_option);
            files.extend(value.map(|(_, file)| file));
        } else {
            files.extend(piece.strip_prefix('@').or(follows_option.then_some(piece)));
        }
    }
    files
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn options_files_are_found_in_each_spelling() {
        for (line, expected) in [
            ("--options-file a -O3 b", "a"),
            ("-optf=a,b", "a b"),
            ("-optf \"my file\"\r\n", "my file"),
            ("-Xptxas=-v,-optf,a -Xcompiler @b", "a b"),
            ("-Xptxas \"--options-file a\"", "a"),
            ("-DA=b -include c", ""),
        ] {
            assert_eq!(files_named_in(&split(line)).join(" "), expected, "{line}");
        }
    }
}
