//! The generated functions up to their bodies.

use occ_image::survey::Need;
use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::{Generics, parse_quote};

use super::{arguments::mutability, bounded, docs};
use crate::{
    ast::Binding,
    memory::Buffer,
    name::EntryName,
    param::{Param, Role},
    tokens::{mentions, own_param},
};

pub fn wrapper(binding: &Binding, needs: &[Need]) -> TokenStream {
    let (attrs, vis, ident) = (&binding.attrs, &binding.vis, &binding.ident);
    let occ = binding.keys.runtime();
    let [on, extent] = ["on", "extent"].map(own_param);
    let unsafety = (!binding.is_safe_to_call()).then(|| quote!(unsafe));
    let module = module(binding);
    let extent = binding
        .takes_extent()
        .then(|| quote!(#extent: impl #occ::Shape,));
    let params = binding
        .params
        .iter()
        .filter_map(|param| parameter(binding, param));
    // Only past clippy's default limit, since an `allow` is an error under `forbid`.
    let count = 1 + module.iter().chain(&extent).count() + params.clone().count();
    let allow = (count > 7).then(|| quote!(#[allow(clippy::too_many_arguments)]));
    let mut generics: Generics = binding.generics.clone();
    bounded::add_bounds(binding, &mut generics);
    let where_clause = generics.where_clause.take();
    generics.params.insert(0, parse_quote!('occ));
    let docs = docs::of(binding, needs);

    quote! {
        #allow
        #(#attrs)*
        #docs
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
        .filter(|param| param.memory().is_none() || param.erased().is_some())
        .filter(|param| name.reads(&param.ident) || mentions(image, &param.ident))
        .map(|param @ Param { ident, ty, .. }| match param.erased() {
            Some(_) => quote!(#ident: &dyn #occ::AnyBuffer),
            None if param.is_any_scalar() => quote!(#ident: #occ::AnyScalar),
            None => quote!(#ident: #ty),
        });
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
fn parameter(binding: &Binding, param: &Param) -> Option<TokenStream> {
    let (attrs, ident, occ) = (&param.attrs, &param.ident, binding.keys.runtime());
    let mut mutability = mutability(binding, param).filter(|_| param.converted.is_none());
    let ty = match &param.role {
        Role::Computed(_) => return None,
        _ if param.is_any_scalar() => quote!(impl ::core::convert::Into<#occ::AnyScalar>),
        _ if param.uploaded => param.ty.to_token_stream(),
        Role::Plain | Role::Host => param.ty.to_token_stream(),
        Role::Buffer(buffer) => {
            mutability =
                (buffer.mutable && buffer.optional && !buffer.is_erased()).then(|| quote!(mut));
            reference(buffer, &occ)
        }
        Role::Array(buffer, len) => {
            let reference = reference(buffer, &occ);
            quote!([#reference; #len])
        }
    };
    Some(quote!(#(#attrs)* #mutability #ident: #ty))
}

fn reference(buffer: &Buffer, occ: &TokenStream) -> TokenStream {
    let (element, mutability) = (&buffer.element, buffer.mutable.then(|| quote!(mut)));
    let bound = match (buffer.is_erased(), buffer.mutable) {
        (false, false) => quote!(#occ::Buffer<#element>),
        (false, true) => quote!(#occ::BufferMut<#element>),
        (true, false) => quote!(#occ::AnyBuffer),
        (true, true) => quote!(#occ::AnyBufferMut),
    };
    if buffer.optional {
        // Only a trait object lets a plain `None` infer.
        quote!(::core::option::Option<&#mutability dyn #bound>)
    } else if buffer.is_erased() {
        quote!(&#mutability dyn #bound)
    } else {
        quote!(&#mutability (impl #bound + ?::core::marker::Sized))
    }
}
