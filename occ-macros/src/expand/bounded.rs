//! What rustc checks of a binding that is safe because it is `bounded`: that no write can make an invalid value.

use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::{Generics, Type, parse_quote};

use crate::{
    ast::Binding,
    lower::Slot,
    param::Param,
    tokens::{at, ends, local, peel_arrays},
};

/// The named element types of its `&mut` buffers.
fn written(binding: &Binding) -> impl Iterator<Item = &Type> {
    let buffers = binding.params.iter().filter_map(Param::memory);
    buffers
        .filter(|buffer| binding.rests_on_bounded() && buffer.mutable && !buffer.is_erased())
        .map(|buffer| &buffer.element)
}

/// Adds the bounds that a generic binding hands on to its callers.
pub fn add_bounds(binding: &Binding, generics: &mut Generics) {
    let occ = binding.keys.runtime();
    for element in written(binding).filter(|element| binding.is_generic(element)) {
        // Clippy objects to bounds of one parameter in two places.
        let beside = generics.type_params_mut().find(|param| {
            !param.bounds.is_empty()
                && matches!(element, Type::Path(it) if it.path.is_ident(&param.ident))
        });
        match beside {
            Some(param) => param.bounds.push(parse_quote!(#occ::AnyBits)),
            None => (generics.make_where_clause().predicates)
                .push(parse_quote!(#element: #occ::AnyBits)),
        }
    }
}

/// The statements that rustc checks.
pub fn assertions(binding: &Binding, slots: &[Slot]) -> TokenStream {
    if !binding.rests_on_bounded() {
        return TokenStream::new();
    }
    let elements = written(binding).map(|element| quote!(__occ::assert_any_bits::<#element>();));
    let structs = slots.iter().filter(|slot| slot.may_be_derived());
    let structs = structs.map(|slot| {
        let ty = peel_arrays(slot.ty);
        quote_spanned!(at(ends(ty).0)=> __occ::assert_writes::<#ty, _>();)
    });
    elements.chain(structs).collect()
}

/// Tests each `&mut [_]`. It must follow all of the user's expressions, which could assign another view to it.
pub fn erased_outputs(binding: &Binding) -> TokenStream {
    let descriptor = local("binding");
    let params = binding.params.iter().filter(|_| binding.rests_on_bounded());
    let erased = params.filter_map(|param| {
        let (Param { ident, name, .. }, buffer) = (param, param.erased()?);
        let view = match buffer.optional {
            true => quote!(#ident.as_ref()),
            false => quote!(::core::option::Option::Some(&#ident)),
        };
        (buffer.mutable).then(|| quote!(__occ::require_numbers(#descriptor, #name, #view)?;))
    });
    erased.collect()
}
