//! Turns findings into warnings, or under `strict` into errors, and emits a block's `checker`.
//!
//! Stable Rust gives a macro no way to warn, but it does warn of a call to a deprecated function.

use occ_image::body::{Element, Expected};
use proc_macro2::{Ident, Literal, Span, TokenStream};
use quote::{format_ident, quote, quote_spanned};
use syn::Attribute;

use super::{body, checked::Checked};
use crate::{
    ast::Binding,
    findings::{self, Finding, Unless},
    keys::Keys,
    tokens::local,
};

pub fn report(binding: &Binding, finding: &Finding) -> TokenStream {
    let (name, (first, last)) = (finding.kind.name(), finding.ends());
    let fits = finding.unless.as_ref().map(|unless| match unless {
        Unless::Fits {
            ty,
            is_buffer,
            expected,
        } => {
            let expected = expected_tokens(*expected);
            quote!(__occ::Probe::<#ty>::FIT.is(#expected, #is_buffer))
        }
        Unless::Order { ty, path, fields } => {
            quote!(__occ::Probe::<#ty>::PARAM.keeps_order(&[#(#path),*], &[#(#fields),*]))
        }
        Unless::Field { ty, offset, test } => {
            let test = format_ident!("{test}");
            quote!(__occ::Probe::<#ty>::PARAM.#test(#offset))
        }
    });
    let message = &finding.message;
    if binding.keys.strict.is_given() && !finding.only_warns {
        let message = format!("{message} (`allow({name})` drops this finding)");
        let Some(fits) = fits else {
            return syn::Error::new_spanned(&finding.at, message).to_compile_error();
        };
        let check = quote_spanned!(first=> __occ::deny_unless);
        let arguments = quote_spanned!(last=> (#fits, #message));
        return quote!(const _: () = #check #arguments;);
    }
    let (function, used) = (format_ident!("{name}"), Ident::new(name, first));
    match fits {
        None => quote!(const _: () = { #[deprecated = #message] const fn #function() {} #used() };),
        Some(fits) => quote! {
            const _: () = {
                struct Finding<const FITS: bool>;
                impl Finding<true> { const fn #function() {} }
                impl Finding<false> { #[deprecated = #message] const fn #function() {} }
                Finding::<{ #fits }>::#used()
            };
        },
    }
}

fn expected_tokens(expected: Expected) -> TokenStream {
    let element = |Element { class, size }| {
        let (class, size) = (
            format_ident!("{}", format!("{class:?}")),
            Literal::usize_unsuffixed(size),
        );
        quote!(__occ::Element { class: __occ::ElementClass::#class, size: #size })
    };
    let (variant, found) = match expected {
        Expected::Anything => return quote!(__occ::Expected::Anything),
        Expected::Pointer => return quote!(__occ::Expected::Pointer),
        Expected::Declared(found) => (quote!(Declared), element(found)),
        Expected::ExactPointer(found) => (quote!(ExactPointer), element(found)),
        Expected::ExactNumber(found) => (quote!(ExactNumber), element(found)),
        Expected::Computed(found) => (quote!(Computed), element(found)),
        Expected::Bits(found) => (quote!(Bits), element(found)),
        Expected::Number(found) => (quote!(Number), optional(found.map(element))),
    };
    quote!(__occ::Expected::#variant(#found))
}

fn optional(value: Option<impl quote::ToTokens>) -> TokenStream {
    value.map_or(
        quote!(::core::option::Option::None),
        |value| quote!(::core::option::Option::Some(#value)),
    )
}

/// One binding's statement in the checker.
pub fn check(binding: &Binding, checked: &Checked) -> TokenStream {
    let (constant, source) = (
        body::constant(binding, checked, true),
        body::source(&binding.keys),
    );
    let holes = checked
        .name
        .kinds(binding)
        .into_iter()
        .map(|hole| Ident::new(&format!("{hole:?}"), Span::call_site()));
    let axes = findings::axes(binding).map(optional);
    let generics = checked
        .slots
        .iter()
        .enumerate()
        .filter(|(_, slot)| binding.is_generic(slot.ty) || slot.param.is_dynamic());
    let generics = generics.map(|(index, slot)| {
        let hole = optional(checked.name.hole_of(slot));
        quote!((#index, #hole))
    });
    let (cfgs, found) = (binding.cfgs(), local("source"));
    quote! {
        #(#cfgs)*
        { #source #constant.check(#found, &[#(__occ::Hole::#holes),*], [#(#axes),*], &[#(#generics),*])?; }
    }
}

/// `attrs` are the block's own.
pub fn checker(
    name: &Ident,
    keys: &Keys,
    attrs: &[Attribute],
    checks: &TokenStream,
) -> TokenStream {
    let occ = keys.runtime();
    let cfgs = attrs.iter().filter(|attr| attr.path().is_ident("cfg"));
    quote! {
        #(#cfgs)*
        /// Checks each binding of its block against every entry that its name can match, with no GPU.
        pub fn #name() -> #occ::Result<()> {
            use #occ::__private::__occ::{self, Unprobed as _};
            #checks
            ::core::result::Result::Ok(())
        }
    }
}
