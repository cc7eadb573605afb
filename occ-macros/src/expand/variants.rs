//! The statements that a binding has because of `tune(…)` and `tune_by`.

use occ_image::built::fingerprint;
use proc_macro2::{Ident, Literal, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::{Expr, ext::IdentExt};

use crate::{
    ast::Binding,
    lists::List,
    param::Role,
    tokens::{ends, local, mentions, own_param},
    variants::{default_sizes, lists, varies},
};

/// The variable that holds a list.
pub fn values(list: &List) -> Ident {
    local(&format!("values_{}", list.ident.unraw()))
}

/// Defines `lists`. Each list is evaluated once, so that all uses of a name agree on its type.
pub fn declare(binding: &Binding) -> TokenStream {
    let [descriptor, named, all] = ["binding", "named", "lists"].map(local);
    let (mut constants, mut pairs) = (TokenStream::new(), Vec::new());
    for list in lists(binding) {
        let (variable, expr, name) = (values(list), &list.values, list.ident.unraw().to_string());
        constants.extend(quote!(let #variable = const { &(#expr) };));
        pairs.push(quote!(__occ::Lists::named(#name, #variable)));
    }
    quote! {
        #constants
        let #named = [#(#pairs),*];
        let #all = __occ::Lists::new(#descriptor, &#named)?;
    }
}

/// Gives the names that `is_read` their values in `variant`.
pub fn pick(binding: &Binding, is_read: impl Fn(&Ident) -> bool) -> TokenStream {
    let variant = local("variant");
    let picks = lists(binding).into_iter().rev().map(|list| {
        let (ident, values) = (&list.ident, values(list));
        match is_read(ident) {
            true => quote!(let #ident = #variant.pick(#values);),
            false => quote!(#variant.pick(#values);),
        }
    });
    picks.collect()
}

/// Gives the names that `code` reads their first values.
pub fn pick_first(binding: &Binding, code: &TokenStream) -> TokenStream {
    let read = lists(binding)
        .into_iter()
        .filter(|list| mentions(code, &list.ident));
    let picks = read.map(|list| {
        let (ident, values) = (&list.ident, values(list));
        quote!(let #ident = __occ::Variant::first(#values);)
    });
    picks.collect()
}

/// The `Size` of `tune_by`, or else of the keys that stand in for it.
pub fn size(binding: &Binding) -> TokenStream {
    let descriptor = local("binding");
    let all = |key: &str, shape: &dyn ToTokens| quote!(.and_all(#descriptor, #key, #shape)?);
    let numbers: TokenStream = match binding.keys.tune_by.value() {
        Some(Expr::Tuple(numbers)) => (numbers.elems.iter())
            .map(|number| quote!(.and(#descriptor, "tune_by", #number)?))
            .collect(),
        Some(shape) => all("tune_by", shape),
        None => {
            let asked = binding
                .takes_extent()
                .then(|| all("extent", &own_param("extent")));
            let stated = default_sizes(binding)
                .into_iter()
                .map(|(key, shape)| all(key, shape));
            asked.into_iter().chain(stated).collect()
        }
    };
    quote!(__occ::Size::NONE #numbers)
}

/// The fields of a `Family` that follow its name.
pub fn family_fields(binding: &Binding) -> TokenStream {
    let keys = &binding.keys;
    // A `requires` is left out, since a new value often comes with one.
    let settings = keys
        .settings()
        .into_iter()
        .chain([&keys.smem_fn, &keys.image]);
    let values = binding.params.iter().filter_map(|param| match &param.role {
        Role::Computed(expr) => Some((&param.ident, expr)),
        _ => None,
    });
    let written = settings.filter_map(|key| key.with_token()).chain(values);
    let mut text: String = (written.filter(|(_, expr)| varies(binding, expr)))
        .map(|(name, expr)| quote!(#name = #expr;).to_string())
        .collect();
    // Compilers differ in the spaces that they print.
    text.retain(|c| !c.is_whitespace());
    let hash = Literal::u64_unsuffixed(fingerprint(text.as_bytes()));

    let reads_call = |expr| (binding.params.iter()).any(|param| mentions(expr, &param.ident));
    let requires_call =
        (keys.requires.values.iter()).any(|it| varies(binding, it) && reads_call(it));
    let tolerance = match keys.tolerance.value() {
        Some(expr) => {
            let from = quote_spanned!(ends(expr).0=> ::core::primitive::f64::from);
            quote!(::core::option::Option::Some(#from(#expr)))
        }
        None => quote!(::core::option::Option::None),
    };
    let size = size(binding);
    quote!(keys: #hash, requires_call: #requires_call, size: #size, tolerance: #tolerance)
}
