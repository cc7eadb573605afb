//! Emits the wrapper and its loader: [`signature`] is what callers see, [`body`] what runs, and [`assertions`] what
//! rustc checks against the image.

mod arguments;
mod assertions;
mod body;
mod bounded;
mod checked;
mod docs;
mod findings;
mod integers;
mod signature;
mod step;
mod variable;
mod variants;

pub use checked::Checked;
pub use findings::{check, checker};
use proc_macro2::{Ident, TokenStream};
use quote::quote;
pub use variable::{variable, variable_stub};

use crate::{
    ast::Binding,
    name::{EntryName, Hole},
    tokens::unlinted,
};

pub fn functions(binding: &Binding, checked: &Checked) -> TokenStream {
    let occ = binding.keys.runtime();
    let mut assertions = assertions::of(binding, checked);
    let probes = !assertions.is_empty()
        || checked
            .slots
            .iter()
            .any(|slot| arguments::is_probed(binding, slot))
        || checked
            .findings
            .iter()
            .any(|finding| finding.unless.is_some());
    let probe = probes.then(|| quote!(, Unprobed as _));
    assertions.extend(
        checked
            .findings
            .iter()
            .map(|finding| findings::report(binding, finding)),
    );
    let has_words = (checked.name.holes.iter()).any(|hole| matches!(hole, Hole::Value(_)));
    let words = has_words.then(|| quote!(, Plain as _, Shown as _));
    let import = if probe.is_some() || words.is_some() {
        quote!(use #occ::__private::__occ::{self #probe #words};)
    } else {
        quote!(use #occ::__private::__occ;)
    };

    let (wrapper, launch) = (
        signature::wrapper(binding, &checked.needs),
        body::launch(binding, checked),
    );
    let loader = signature::loader(binding, &checked.name).map(|loader| {
        let load = body::load(binding, checked);
        quote!(#loader { #import #load })
    });
    // A declaration in an `extern` block may have any name, such as `matMul` or `A`.
    let mut names = names(binding);
    names.retain(|name| {
        let name = name.to_string();
        name.contains(char::is_uppercase) || name.trim_matches('_').contains("__")
    });
    let functions = quote!(#wrapper { #import #assertions #launch } #loader);
    unlinted(functions, &names)
}

/// The functions without their work, so that their callers compile and the real error stands alone.
pub fn stubs(binding: &Binding, name: &EntryName) -> TokenStream {
    let signatures =
        std::iter::once(signature::wrapper(binding, &[])).chain(signature::loader(binding, name));
    let stubs = quote!(#(#signatures { ::core::unreachable!() })*);
    unlinted(stubs, &names(binding))
}

fn names(binding: &Binding) -> Vec<&Ident> {
    let params = binding.params.iter().map(|param| &param.ident);
    let functions = binding.keys.loader.values.iter().chain([&binding.ident]);
    let lists = binding.keys.tune.values.iter().flatten();
    let variants = lists.map(|list| &list.ident);
    params.chain(functions).chain(variants).collect()
}
