//! Emits the `Global` of a `static`.

use proc_macro2::{Ident, TokenStream};
use quote::{quote, quote_spanned};
use syn::{ForeignItemStatic, Safety};

use super::body;
use crate::{
    quoted::quoted,
    tokens::{ends, local, unlinted},
    variable::Variable,
};

/// `size` is what the image states.
pub fn variable(variable: &Variable, size: Option<usize>) -> TokenStream {
    let Variable {
        item, name, keys, ..
    } = variable;
    let (ty, source, find) = (&item.ty, local("source"), body::source(keys));
    let assertion = size.zip(keys.image_file()).map(|(size, path)| {
        let (text, (first, last)) = (quoted(ty), ends(ty));
        let function = quote_spanned!(first=> __occ::assert_size::<#ty>);
        let arguments = quote_spanned!(last=> (#text, #size, #name, #path));
        quote!(const _: () = #function #arguments;)
    });
    let any_bits = (variable.rests_on_bounded).then(|| quote!(__occ::assert_any_bits::<#ty>();));
    declare(
        variable,
        quote! {
            #assertion
            #any_bits
            let #source = || { #find #source };
            unsafe { __occ::global(#name, #source) }
        },
    )
}

/// The same item with no image, so that its users compile and the real error stands alone.
pub fn variable_stub(variable: &Variable) -> TokenStream {
    declare(
        variable,
        quote!(unsafe { __occ::global("", || ::core::unreachable!()) }),
    )
}

fn declare(variable: &Variable, value: TokenStream) -> TokenStream {
    let Variable { item, keys, .. } = variable;
    let ForeignItemStatic {
        attrs,
        vis,
        ident,
        ty,
        ..
    } = item;
    let occ = keys.runtime();
    let is_safe = matches!(item.safety, Safety::Safe(_)) || variable.rests_on_bounded;
    let item = quote! {
        #(#attrs)*
        #vis static #ident: #occ::Global<#ty, #is_safe> = { use #occ::__private::__occ; #value };
    };
    // A declaration in an `extern` block may have any name, such as `weights`.
    let is_lower = |ident: &&Ident| ident.to_string().contains(char::is_lowercase);
    unlinted(item, Some(ident).filter(is_lower).as_slice())
}
