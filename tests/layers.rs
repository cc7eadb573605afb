//! No module of `occ-runtime`, `occ-image` or `occ-macros` imports one that imports it, at any level.
//!
//! A parent counts as importing its children, so nothing may name an item of a module above it.
//! That includes the crate root. Unit tests are exempt.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use proc_macro2::{TokenStream, TokenTree};

/// The names that lead from the crate root to a module or an item.
type ModulePath = Vec<String>;

#[test]
fn occ_image_has_one_direction() {
    assert_layered("occ-image");
}

#[test]
fn occ_macros_has_one_direction() {
    assert_layered("occ-macros");
}

#[test]
fn occ_runtime_has_one_direction() {
    assert_layered("occ-runtime");
}

/// The picture in the contributors' page lists the modules from the top down.
#[test]
fn the_runtime_is_laid_out_as_its_picture_shows() {
    let page = include_str!("../docs/development.md");
    let picture = page.split("```text\n").nth(1).unwrap().split("```").next();
    let order = Vec::from_iter(
        picture
            .unwrap()
            .lines()
            .filter_map(|line| line.split(' ').next()),
    );
    assert!(order.len() <= 10, "{order:?}");

    let sources = sources_of("occ-runtime");
    let modules = BTreeSet::from_iter(sources.keys().map(|path| path[0].as_str()));
    assert_eq!(modules, BTreeSet::from_iter(order.iter().copied()));
    let level = |path: &ModulePath| order.iter().position(|name| *name == path[0]);
    for (module, text) in &sources {
        let mut imports = Vec::new();
        find_imports(text.parse().unwrap(), module, &mut imports);
        for import in imports {
            assert!(
                level(module) <= level(&import),
                "{module:?} imports {import:?}"
            );
        }
    }
}

#[test]
fn each_kind_of_fault_is_found() {
    let sources = [
        (
            "a",
            "use crate::{b::{self, inner::Y}, Error}; // crate::c::Z",
        ),
        ("a::x", "fn f() { m!(super::y::g()); }"),
        (
            "a::y",
            "use super::{x::f, Shared}; pub(in crate::a) fn g() {}",
        ),
        ("b", "mod tests { use crate::a::*; }"),
        ("b::inner", "type Y = super::super::c::Z;"),
        ("c", "use crate::a::x::f;"),
    ];
    let path = |name: &str| name.split("::").map(str::to_owned).collect();
    let sources = sources.map(|(name, text)| (path(name), text.to_owned()));
    assert_eq!(
        Vec::from_iter(faults(&sources.into())),
        [
            "a imports crate::Error from a module above it",
            "a::y imports crate::a::Shared from a module above it",
            "cycle: a -> b -> c -> a",
            "cycle: a::x -> a::y -> a::x",
        ]
    );
}

fn sources_of(package: &str) -> BTreeMap<ModulePath, String> {
    let mut sources = BTreeMap::new();
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join(package);
    read_modules(&folder.join("src"), &[], &mut sources);
    assert!(sources.len() > 10, "the sources of {package} are missing");
    sources
}

fn assert_layered(package: &str) {
    let faults = Vec::from_iter(faults(&sources_of(package)));
    assert!(faults.is_empty(), "in {package}:\n{}", faults.join("\n"));
}

fn read_modules(folder: &Path, parent: &[String], sources: &mut BTreeMap<ModulePath, String>) {
    for file in fs::read_dir(folder).unwrap() {
        let file = file.unwrap().path();
        let name = file.file_stem().unwrap().to_str().unwrap();
        let module = match name {
            "lib" | "tests" => continue,
            "mod" => parent.to_vec(),
            _ => [parent, &[name.to_owned()]].concat(),
        };
        if file.is_dir() {
            read_modules(&file, &module, sources);
        } else if file.extension().is_some_and(|extension| extension == "rs") {
            sources.insert(module, fs::read_to_string(&file).unwrap());
        }
    }
}

fn faults(sources: &BTreeMap<ModulePath, String>) -> BTreeSet<String> {
    let mut faults = BTreeSet::new();
    // Edges join siblings: `a::x` importing `b::y` is an edge from `a` to `b`.
    let mut edges = BTreeMap::<String, BTreeSet<String>>::new();
    for (module, text) in sources {
        let mut imports = Vec::new();
        find_imports(text.parse().unwrap(), module, &mut imports);
        for import in imports {
            let shared = module
                .iter()
                .zip(&import)
                .take_while(|(a, b)| a == b)
                .count();
            if shared == module.len() {
                continue;
            }
            match import.get(..=shared) {
                Some(sibling) if sources.contains_key(sibling) => {
                    let from = module[..=shared].join("::");
                    edges.entry(from).or_default().insert(sibling.join("::"));
                }
                _ => {
                    let (module, import) = (module.join("::"), import.join("::"));
                    faults.insert(format!(
                        "{module} imports crate::{import} from a module above it"
                    ));
                }
            }
        }
    }
    let mut done = BTreeSet::new();
    for start in edges.keys() {
        find_cycles(&edges, &mut vec![start], &mut done, &mut faults);
    }
    faults
}

/// A depth-first search from the end of `path`.
fn find_cycles<'a>(
    edges: &'a BTreeMap<String, BTreeSet<String>>,
    path: &mut Vec<&'a str>,
    done: &mut BTreeSet<&'a str>,
    faults: &mut BTreeSet<String>,
) {
    let last = path[path.len() - 1];
    if !done.insert(last) {
        return;
    }
    for next in edges.get(last).into_iter().flatten() {
        if let Some(first) = path.iter().position(|module| module == next) {
            faults.insert(format!("cycle: {} -> {next}", path[first..].join(" -> ")));
        } else {
            path.push(next);
            find_cycles(edges, path, done, faults);
            path.pop();
        }
    }
}

/// Every path that starts with `crate` or `super`: in a `use`, in code or in a macro's arguments.
fn find_imports(tokens: TokenStream, module: &[String], imports: &mut Vec<ModulePath>) {
    let tokens = Vec::from_iter(tokens);
    let mut rest = tokens.as_slice();
    // `pub(in path)` imports nothing.
    if matches!(rest, [TokenTree::Ident(word), ..] if word == "in") {
        return;
    }
    while let [first, tail @ ..] = rest {
        rest = match (first, tail) {
            (
                TokenTree::Ident(word),
                [TokenTree::Ident(name), TokenTree::Group(body), after @ ..],
            ) if word == "mod" => {
                if name != "tests" {
                    let inner = [module, &[name.to_string()]].concat();
                    find_imports(body.stream(), &inner, imports);
                }
                after
            }
            // `$crate` is resolved where the macro is used.
            (TokenTree::Punct(mark), [TokenTree::Ident(_), after @ ..])
                if mark.as_char() == '$' =>
            {
                after
            }
            (TokenTree::Ident(word), [TokenTree::Punct(mark), ..])
                if (word == "crate" || word == "super") && mark.as_char() == ':' =>
            {
                read_path(rest, module.to_vec(), imports)
            }
            (TokenTree::Group(group), _) => {
                find_imports(group.stream(), module, imports);
                tail
            }
            _ => tail,
        };
    }
}

/// Continues `path` with the path or `use` tree at the start of `tokens`, and returns the rest.
fn read_path<'a>(
    tokens: &'a [TokenTree],
    mut path: ModulePath,
    imports: &mut Vec<ModulePath>,
) -> &'a [TokenTree] {
    let is = |token: &TokenTree, wanted| matches!(token, TokenTree::Punct(mark) if mark.as_char() == wanted);
    let [first, rest @ ..] = tokens else {
        return tokens;
    };
    if let TokenTree::Group(group) = first {
        for branch in Vec::from_iter(group.stream()).split(|token| is(token, ',')) {
            read_path(branch, path.clone(), imports);
        }
        return rest;
    }
    match first.to_string().as_str() {
        "crate" => path.clear(),
        "super" => drop(path.pop()),
        "self" => {}
        name => path.push(name.to_owned()),
    }
    match rest {
        [a, b, rest @ ..] if is(a, ':') && is(b, ':') => read_path(rest, path, imports),
        _ => {
            imports.push(path);
            rest
        }
    }
}
