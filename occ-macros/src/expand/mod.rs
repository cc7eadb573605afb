//! Emits the wrapper and its loader: [`signature`] is what callers see, [`body`] what runs, and [`assertions`] what
//! rustc checks against the image.

mod assertions;
mod body;
mod signature;

use proc_macro2::TokenStream;
use quote::quote;

use crate::{ast::Binding, name::EntryName};

/// What validation learned.
pub struct Checked {
    pub name: EntryName,
    /// The entry's parameters, if its image is a file that states them.
    pub found: Option<Vec<occ_image::Param>>,
}

pub fn functions(binding: &Binding, checked: &Checked) -> TokenStream {
    let occ = binding.keys.runtime();
    let assertions = assertions::of(binding, checked);
    let probe = (!assertions.is_empty()).then(|| {
        quote!(
            #[allow(unused_imports)]
            use __occ::Unprobed as _;
        )
    });
    let import = quote!(use #occ::__private::__occ;);

    let launch = body::launch(binding, &checked.name);
    let wrapper = signature::wrapper(binding);
    let loader = signature::loader(binding, &checked.name).map(|loader| {
        let load = body::load(binding, &checked.name);
        quote!(#loader { #import #load })
    });
    quote!(#wrapper { #import #probe #assertions #launch } #loader)
}

/// The functions without their work, so that their callers compile and the real error stands alone.
pub fn stubs(binding: &Binding, name: &EntryName) -> TokenStream {
    let signatures = [
        Some(signature::wrapper(binding)),
        signature::loader(binding, name),
    ];
    let signatures = signatures.iter().flatten();
    quote!(#(#[allow(unused)] #signatures { ::core::unreachable!() })*)
}
