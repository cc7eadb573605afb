//! Hands the planner the call's integer arguments, which decide the kernel's strides and loop counts.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote};

use crate::{
    ast::Binding,
    lower::Slot,
    steps::needs_plan,
    tokens::{local, peel_type},
};

/// The statements that do so. There are none if no argument can be an integer, or if the plan may not depend on them.
pub fn statements(binding: &Binding, slots: &[Slot]) -> Option<TokenStream> {
    let may_be_integer = |slot: &Slot| {
        let ty = peel_type(slot.ty).to_token_stream().to_string();
        slot.param.memory().is_none()
            && !slot.param.uploaded
            && !slot.param.is_any_scalar()
            && !needs_plan(binding, slot.param)
            && !matches!(ty.as_str(), "f32" | "f64" | "bool")
    };
    let last = slots.iter().rposition(may_be_integer)?;
    let values =
        slots[..=last]
            .iter()
            .map(|slot @ Slot { place, .. }| match may_be_integer(slot) {
                true => quote!(__occ::MaybeInteger(&#place).get()),
                false => quote!(__occ::NO_INTEGER),
            });
    let [request, integers] = ["request", "integers"].map(local);
    (!binding.keys.batch_invariant.is_given()).then(|| {
        quote! {
            let #integers = [#(#values),*];
            #request.integers(&#integers);
        }
    })
}
