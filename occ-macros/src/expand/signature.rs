//! The generated functions up to their bodies.

use proc_macro2::TokenStream;
use quote::quote;
use syn::{Generics, parse_quote};

use crate::{
    ast::Binding,
    name::EntryName,
    param::{Param, Role},
    tokens::{mentions, own_param},
};

pub fn wrapper(binding: &Binding) -> TokenStream {
    let (attrs, vis, ident) = (&binding.attrs, &binding.vis, &binding.ident);
    let occ = binding.keys.runtime();
    let [on, extent] = ["on", "extent"].map(own_param);
    let unsafety = binding.safe.is_none().then(|| quote!(unsafe));
    let module = module(binding);
    let extent = binding
        .takes_extent()
        .then(|| quote!(#extent: impl #occ::Shape,));
    let params = binding
        .params
        .iter()
        .filter_map(|param| parameter(param, &occ));
    // Only past clippy's default limit, since an `allow` is an error under `forbid`.
    let count = 1 + module.iter().chain(&extent).count() + params.clone().count();
    let allow = (count > 7).then(|| quote!(#[allow(clippy::too_many_arguments)]));
    let where_clause = &binding.generics.where_clause;
    let mut generics: Generics = binding.generics.clone();
    generics.params.insert(0, parse_quote!('occ));

    quote! {
        #allow
        #(#attrs)*
        #vis #unsafety fn #ident #generics(
            #on: impl ::core::convert::Into<#occ::LaunchOptions<'occ>>, #module #extent #(#params),*
        ) -> #occ::Result<#occ::Plan> #where_clause
    }
}

/// The loader, if there is one. Of the binding's parameters it takes those that choose the entry.
pub fn loader(binding: &Binding, name: &EntryName) -> Option<TokenStream> {
    let (vis, generics, keys) = (&binding.vis, &binding.generics, &binding.keys);
    let loader = keys.loader.value().filter(|&name| *name != binding.ident)?;
    let (occ, ctx, module) = (keys.runtime(), own_param("ctx"), module(binding));
    let doc = format!(
        " Loads and checks the kernel of `{}`, to preload or inspect it.",
        binding.name()
    );
    let image = keys.image.value();
    let params = binding
        .params
        .iter()
        .filter(|param| !matches!(param.role, Role::Buffer(_)))
        .filter(|param| name.reads(&param.ident) || mentions(image, &param.ident))
        .map(|Param { ident, ty, .. }| quote!(#ident: #ty));
    let (cfgs, where_clause) = (binding.cfgs(), &generics.where_clause);
    Some(quote! {
        #(#cfgs)*
        #[doc = #doc]
        #vis fn #loader #generics(
            #ctx: &::std::sync::Arc<#occ::cudarc::driver::CudaContext>, #module #(#params),*
        ) -> #occ::Result<#occ::Kernel> #where_clause
    })
}

fn module(binding: &Binding) -> Option<TokenStream> {
    let (occ, module) = (binding.keys.runtime(), own_param("module"));
    binding
        .takes_module()
        .then(|| quote!(#module: &impl #occ::KernelSource,))
}

/// What the caller passes for `param`, if anything.
fn parameter(param: &Param, occ: &TokenStream) -> Option<TokenStream> {
    let (attrs, ident, ty, role) = (&param.attrs, &param.ident, &param.ty, &param.role);
    let Role::Buffer(buffer) = role else {
        return (!matches!(role, Role::Computed(_))).then(|| quote!(#(#attrs)* #ident: #ty));
    };
    let element = &buffer.element;
    let (mutability, bound) = if buffer.mutable {
        (Some(quote!(mut)), quote!(#occ::BufferMut<#element>))
    } else {
        (None, quote!(#occ::Buffer<#element>))
    };
    Some(if buffer.optional {
        // Only a trait object lets a plain `None` infer.
        quote!(#(#attrs)* #mutability #ident: ::core::option::Option<&#mutability dyn #bound>)
    } else {
        quote!(#(#attrs)* #ident: &#mutability (impl #bound + ?::core::marker::Sized))
    })
}
