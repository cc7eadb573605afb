//! One constant for each slot that is not known to fit, which rustc evaluates and blames on the user's type.

use proc_macro2::{Ident, Literal, TokenStream};
use quote::{ToTokens, quote, quote_spanned};

use super::checked::Checked;
use crate::{
    ast::Binding,
    quoted::quoted,
    tokens::{ends, peel_type},
};

pub fn of(binding: &Binding, checked: &Checked) -> TokenStream {
    let (Some(found), Some(path), Some(entry)) = (
        &checked.found,
        binding.keys.image_file(),
        checked.name.fixed(),
    ) else {
        return TokenStream::new();
    };
    let mut assertions = TokenStream::new();
    for (index, (slot, found)) in checked.slots.iter().zip(found).enumerate() {
        let ty = peel_type(slot.ty);
        let declared = match slot.layout() {
            Some(layout) if found.mismatch(&layout).is_none() => continue,
            _ if slot.buffer.is_some() => quote!([()]),
            // An item cannot see the function's generics. The check at load covers these.
            _ if binding.is_generic(ty) => continue,
            _ => match slot.array() {
                Some((_, len)) => quote!([u64; #len]),
                None => ty.to_token_stream(),
            },
        };
        let (first, last) = ends(ty);
        let place = format!("parameter {} of `{entry}`", index + 1);
        let (text, size) = (quoted(ty), Literal::usize_unsuffixed(found.size));
        let align = Literal::usize_unsuffixed(found.align.unwrap_or(0));
        let kind = Ident::new(&format!("{:?}", found.kind), last);
        // An expression's span runs from its first token to its last.
        let function = quote_spanned!(first=> __occ::Probe::<#declared>::FIT.assert);
        let arguments =
            quote_spanned!(last=> (#text, #size, #align, __occ::Kind::#kind, #place, #path));
        assertions.extend(quote!(const _: () = #function #arguments;));
    }
    assertions
}
