//! The integers that `specialize(…)` names.

use proc_macro2::{Ident, Literal, TokenStream};
use quote::{quote, quote_spanned};
use syn::spanned::Spanned;

use crate::{
    ast::Binding,
    lower::Slot,
    param::Role,
    tokens::{Errors, nearest},
};

fn names(binding: &Binding) -> &[Ident] {
    binding.keys.specialize.value().map_or(&[], Vec::as_slice)
}

/// The key as the tuning file has it, if it is given.
pub fn spelling(binding: &Binding) -> Option<String> {
    let mut names = Vec::from_iter(names(binding).iter().map(Ident::to_string));
    names.sort();
    let text = format!("specialize({})", names.join(","));
    binding.keys.specialize.is_given().then_some(text)
}

pub fn check(binding: &Binding, errors: &mut Errors) {
    for (position, name) in names(binding).iter().enumerate() {
        let param = binding.params.iter().find(|param| param.ident == *name);
        let message = match param {
            _ if names(binding)[..position].contains(name) => format!("`{name}` is named twice"),
            _ if binding.keys.batch_invariant.is_given() => format!(
                "a copy that knows `{name}` may round otherwise, which contradicts `batch_invariant`; \
                 write `specialize` alone"
            ),
            None => {
                let params = binding.params.iter().map(|param| &*param.name);
                let near = nearest(&name.to_string(), params);
                let hint =
                    near.map_or_else(String::new, |near| format!("; did you mean `{near}`?"));
                format!("`{}` has no parameter `{name}`{hint}", binding.name())
            }
            Some(param) if matches!(param.role, Role::Host) => {
                format!("the kernel does not get `{name}`; name the `#[value]` that it gets")
            }
            Some(param) if param.memory().is_some() || param.is_any_scalar() => {
                format!("`specialize` names integers, and `{name}` is none")
            }
            Some(_) => continue,
        };
        errors.at(name, message);
    }
}

/// The kernel's parameters that they fill, with their positions. One that is spread fills several.
fn named<'s>(
    binding: &'s Binding,
    slots: &'s [Slot<'s>],
) -> impl Iterator<Item = (Literal, &'s Slot<'s>)> {
    let named =
        (slots.iter().enumerate()).filter(|(_, slot)| names(binding).contains(&slot.param.ident));
    named.map(|(position, slot)| (Literal::usize_unsuffixed(position), slot))
}

/// What follows the arguments of `submit`: the positions, each with a check of its type.
pub fn positions(binding: &Binding, slots: &[Slot]) -> TokenStream {
    let each = named(binding, slots).map(|(position, slot)| {
        let ty = slot.ty;
        let function = quote_spanned!(ty.span()=> integer::<#ty>);
        quote!(__occ::#function(#position))
    });
    quote!([#(#each),*])
}
