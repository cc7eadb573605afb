//! How each slot is described to the runtime, and handed to it.

use std::ptr;

use proc_macro2::{Ident, Literal, TokenStream};
use quote::{ToTokens, quote};
use syn::Type;

use crate::{
    ast::Binding,
    lower::{Slot, variable},
    memory::Buffer,
    param::Param,
    quoted::quoted,
    steps::is_deferred,
    tokens::{local, peel_type},
};

/// Whether the slot is passed as a derived struct, if its type turns out to be one. A value that depends on the plan
/// or the variant is made for each that is tried, so it is plain data.
pub fn is_probed(binding: &Binding, slot: &Slot) -> bool {
    slot.may_be_derived() && !is_deferred(binding, slot.param)
}

/// `mut`, if the variable of `param` is borrowed mutably.
pub fn mutability(binding: &Binding, param: &Param) -> Option<TokenStream> {
    let slots = crate::lower::filled_by(param);
    (slots
        .iter()
        .any(|slot| slot.array().is_some() || is_probed(binding, slot)))
    .then(|| quote!(mut))
}

/// Asks a `&[_]` for its view, or a `_` for its value. It is asked once, so that the name, the keys and the kernel all get the same buffer.
pub fn view(binding: &Binding, param: &Param) -> Option<TokenStream> {
    let (occ, ident) = (binding.keys.runtime(), &param.ident);
    if param.is_any_scalar() {
        return Some(quote!(let #ident: #occ::AnyScalar = #ident.into();));
    }
    let buffer = param.erased()?;
    let (mutability, view) = match buffer.mutable {
        true => (Some(quote!(mut)), quote!(#occ::AnyBufferMut::any_view_mut)),
        false => (None, quote!(#occ::AnyBuffer::any_view)),
    };
    Some(match buffer.optional {
        true => quote!(let #mutability #ident = #ident.map(#view);),
        false => quote!(let #mutability #ident = #view(#ident);),
    })
}

/// `#[from]`.
pub fn conversion(binding: &Binding, param: &Param) -> Option<TokenStream> {
    let (descriptor, ty) = (local("binding"), param.converted.as_ref()?);
    let (variable, mutability) = (variable(param), mutability(binding, param));
    let Param { ident, name, .. } = param;
    Some(quote!(let #mutability #variable = #descriptor.value::<#ty>(#name, #ident)?;))
}

/// Whether the slot is an element of a `#[spread]` array that is borrowed mutably.
fn is_element(binding: &Binding, slot: &Slot) -> bool {
    let Param {
        spread,
        converted,
        ty,
        ..
    } = slot.param;
    let is_array = matches!(peel_type(converted.as_ref().unwrap_or(ty)), Type::Array(_));
    spread.is_some() && is_array && is_probed(binding, slot)
}

fn element(position: usize) -> Ident {
    local(&format!("element_{position}"))
}

/// Borrows such elements for [`argument`]. Only a pattern can borrow several of one array.
pub fn borrow_elements(binding: &Binding, slots: &[Slot]) -> TokenStream {
    let borrow = |param: &Param| {
        let is_its = |slot: &Slot| ptr::eq(slot.param, param) && is_element(binding, slot);
        let positions = (0..slots.len()).filter(|&at| is_its(&slots[at]));
        let (names, variable) = (Vec::from_iter(positions.map(element)), variable(param));
        (!names.is_empty()).then(|| quote!(let [#(#names),*] = &mut #variable;))
    };
    binding.params.iter().filter_map(borrow).collect()
}

/// The `Argument` for the kernel's parameter at `position`, or for the `#[reaches]` there.
pub fn argument(binding: &Binding, (position, slot): (usize, &Slot)) -> TokenStream {
    let (place, name, ty) = (&slot.place, &slot.param.name, slot.ty);
    let borrowed = match is_element(binding, slot) {
        true => element(position).into_token_stream(),
        false => quote!(&mut #place),
    };
    let (descriptor, position) = (local("binding"), Literal::usize_unsuffixed(position));
    let packed = match slot.param.reached {
        true => quote!(&#descriptor.reached[#position], #borrowed),
        false => quote!(&#descriptor.params[#position], #borrowed),
    };
    if slot.param.is_any_scalar() {
        return quote!({ #place });
    } else if slot.param.uploaded {
        return quote!(__occ::upload(#name, #place));
    }
    if let Some((Buffer { element, .. }, _)) = slot.array() {
        return quote!(__occ::packed(__occ::Each(__occ::pointer::<#element>()), #packed));
    }
    let Some(
        buffer @ Buffer {
            element,
            mutable,
            optional,
        },
    ) = slot.buffer
    else {
        // The turbofish has rustc blame the type if it cannot be passed.
        return match is_probed(binding, slot) {
            true => quote!(__occ::Probe::<#ty>::MEMBER.argument::<#ty>(#packed)),
            false if is_deferred(binding, slot.param) => quote!(__occ::FromPlan),
            false => quote!(__occ::value::<#ty>(&#place)),
        };
    };
    match (buffer.is_erased(), mutable, optional) {
        (false, false, false) => quote!(__occ::read::<#element, _>(#name, #place)),
        (false, true, false) => quote!(__occ::write::<#element, _>(#name, #place)),
        (false, false, true) => quote!(__occ::read_or_null(#name, #place)),
        (false, true, true) => quote!(__occ::write_or_null(#name, &mut #place)),
        (true, false, _) => quote!(__occ::read_any(#name, #place)),
        (true, true, true) => quote!(__occ::write_any(#name, #place.as_mut())),
        (true, true, false) => quote!(__occ::write_any(#name, &mut #place)),
    }
}

/// The slot's `Param`. Outside the wrapper, `()` stands for a generic type.
pub fn declared(binding: &Binding, slot: &Slot, outside: bool) -> TokenStream {
    let (name, text) = (&slot.param.name, quoted(slot.ty));
    if slot.param.is_any_scalar() {
        return quote!(__occ::Param::erased(#name));
    }
    let is_unknown = |ty| outside && binding.is_generic(ty);
    let known = |ty| {
        if is_unknown(ty) {
            quote!(())
        } else {
            quote!(#ty)
        }
    };
    let Some(buffer) = slot
        .param
        .memory()
        .filter(|_| slot.array().is_none() || !is_unknown(slot.ty))
    else {
        let ty = known(slot.innermost());
        return match is_probed(binding, slot) {
            true => quote!(__occ::Probe::<#ty>::PARAM.named(#name, #text)),
            false => quote!(__occ::Param::value::<#ty>(#name, #text)),
        };
    };
    let function = if buffer.mutable {
        quote!(write)
    } else {
        quote!(read)
    };
    let element = if buffer.is_erased() {
        quote!(())
    } else {
        known(&buffer.element)
    };
    let (aligned, len) = (
        slot.param.aligned.iter(),
        slot.array().map(|(_, len)| len).into_iter(),
    );
    let out = slot.param.is_out.then(|| quote!(.out()));
    quote!(__occ::Param::#function::<#element>(#name, #text) #out #(.aligned(#aligned))* #(.times(#len))*)
}
