//! Variables that a header defines. Each image gets its own, which surprises whoever sets one of them.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use occ_image::body::{ItemKind, Module};

use crate::paths;

/// The variables that `ptx` uses, that are not `const`, and that a header defines. Each reads as "`table` (a.cuh:3)".
///
/// nvcc's device C declares each variable on a line of its own, after one that gives its place.
pub(crate) fn from_headers(root: &Path, source: &Path, device_c: &str, ptx: &str) -> Vec<String> {
    let (mut file, mut number, mut declared) = ("", "", BTreeMap::new());
    for line in device_c.lines() {
        if let Some(place) = line.strip_prefix("# ").or(line.strip_prefix("#line ")) {
            number = place.split(' ').next().unwrap_or_default();
            file = place.split('"').nth(1).unwrap_or(file);
        } else if let Some(symbol) = writable_variable(line) {
            declared.entry(symbol).or_insert((file, number));
        }
    }
    declared.retain(|_, (file, _)| Path::new(file) != source);
    if declared.is_empty() {
        return Vec::new();
    }
    let Some(module) = Module::parse(ptx.as_bytes()) else {
        return Vec::new();
    };
    let items = 0..module.items().len();
    let used = BTreeSet::from_iter(items.flat_map(|item| module.references(item)));
    let describe = |item: usize| {
        let ItemKind::Variable(variable) = &module.items()[item].kind else {
            return None;
        };
        let symbol = module.name(item);
        let &(file, line) = declared.get(symbol)?;
        let file = match paths::own_name(root, Path::new(file)) {
            Some(own) => own,
            // The toolkit has tables, such as cuRAND's, that are constant without saying so.
            None if variable.initializer.is_some() => return None,
            None => file.to_owned(),
        };
        let name = occ_image::demangle(symbol).unwrap_or_else(|| symbol.to_owned());
        Some(format!("`{}` ({file}:{line})", name.rsplit("::").next()?))
    };
    used.into_iter().filter_map(describe).collect()
}

/// The symbol in a line such as `static  __constant__  __var_used__ float table[4];`.
fn writable_variable(line: &str) -> Option<&str> {
    let (space, declaration) = line.split_once("__var_used__")?;
    let declarator = declaration.split(['=', '[', ';']).next()?;
    // Only what follows the last `*` is said of the variable itself.
    let words = declarator.rsplit('*').next()?.split([' ', '(', ')']);
    let words = Vec::from_iter(words.filter(|word| !word.is_empty()));
    // The host cannot set a variable of a function.
    let symbol = words.last().filter(|symbol| !symbol.starts_with("_ZZ"))?;
    (!space.contains("__shared__") && !words.contains(&"const")).then_some(symbol)
}

/// The sources that use each variable.
pub(crate) struct Users(BTreeMap<String, BTreeSet<String>>);

impl Users {
    pub const fn new() -> Self {
        Self(BTreeMap::new())
    }

    /// Notes the variables of some sources, and gives a warning for each that now has a further copy.
    pub fn add<'a>(
        &mut self,
        sources: impl IntoIterator<Item = (&'a str, &'a [String])>,
    ) -> Vec<String> {
        let mut copied = BTreeSet::new();
        for (source, variables) in sources {
            for variable in variables {
                let users = self.0.entry(variable.clone()).or_default();
                if users.insert(source.to_owned()) && users.len() > 1 {
                    copied.insert(variable);
                }
            }
        }
        let warning = |variable: &String| {
            let mut users = Vec::from_iter(self.0[variable].iter().map(String::as_str));
            let last = users.pop().unwrap_or_default();
            format!(
                "{} and {last} each have their own {variable}, so setting or writing it in one leaves the others as they were; \
                 put the kernels that share it into one file, or make it `const` if it never changes",
                users.join(", ")
            )
        };
        copied.into_iter().map(warning).collect()
    }
}
