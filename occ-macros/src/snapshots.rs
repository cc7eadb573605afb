//! Compares the expansion of each `tests/expand/NAME.rs` of the workspace with `NAME.expanded.rs`.
//! `OCC_BLESS=1` rewrites those. Only rustc gives tokens their positions, so quoted source has extra spaces here.

use std::{env, fs, path::Path};

use proc_macro2::TokenStream;
use syn::{
    Meta, Token,
    parse::{ParseStream, Parser},
};

/// A file's one item, expanded as rustc would have the macro do it.
fn expand(source: &str) -> String {
    let split = |input: ParseStream| {
        input.parse::<Token![#]>()?;
        let meta;
        syn::bracketed!(meta in input);
        let keys = match meta.parse()? {
            Meta::List(list) => list.tokens,
            _ => TokenStream::new(),
        };
        Ok((keys, input.parse()?))
    };
    let (keys, item) = split.parse_str(source).unwrap();
    prettyplease::unparse(&syn::parse2(crate::item::expand(keys, item)).unwrap())
}

fn check(name: &str) {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../tests/expand");
    let actual = expand(&fs::read_to_string(folder.join(format!("{name}.rs"))).unwrap());
    let snapshot = folder.join(format!("{name}.expanded.rs"));
    if env::var_os("OCC_BLESS").is_some() {
        fs::write(&snapshot, &actual).unwrap();
    }
    let expected = fs::read_to_string(snapshot).unwrap();
    assert!(
        actual.lines().eq(expected.lines()),
        "{name}.rs has a new expansion, which OCC_BLESS=1 accepts:\n{actual}"
    );
}

#[test]
fn expansions_match_their_snapshots() {
    let names = [
        "standalone",
        "block",
        "bounded",
        "generic",
        "plan",
        "needs",
        "parameters",
        "stub",
    ];
    let tune = cfg!(feature = "tune").then_some(["tune", "variants"]);
    let tune = tune.into_iter().flatten();
    names.into_iter().chain(tune).for_each(check);
}
