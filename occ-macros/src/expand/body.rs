//! The statements of the generated functions. They only evaluate the user's expressions and hand them to the
//! runtime's hidden module, which is in scope as `__occ`.

use proc_macro2::{Ident, Span, TokenStream};
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::Expr;

use crate::{
    ast::Binding,
    image::ImageFile,
    keys::Key,
    name::{EntryName, Hole},
    param::{Buffer, Param, Role},
    quoted::quoted,
    steps::{Step, is_closure, steps},
    tokens::{ends, is_untyped_number, private},
    valid::needs_reqntid,
};

pub fn launch(binding: &Binding, entry_name: &EntryName) -> TokenStream {
    let [descriptor, source, name, request, launch] =
        ["binding", "source", "name", "request", "launch"].map(private);
    let [on, extent, smem_fn] = ["on", "extent", "smem_fn"].map(private);
    let keys = &binding.keys;
    let (constant, entry) = (constant(binding, entry_name), entry(binding, entry_name));
    let [early, late] = steps(binding).map(|steps| steps.iter().map(step).collect::<TokenStream>());

    let mut settings = TokenStream::new();
    if binding.takes_extent() {
        settings.extend(quote!(#request.over(#extent)?;));
    }
    use Key::*;
    for key in [
        Over,
        ItemsPerThread,
        ItemsPerBlock,
        MaxGrid,
        Block,
        MaxBlock,
        Cluster,
        Smem,
    ] {
        if let (Some(setting), Some(value)) = (keys.get(key), keys.expr(key)) {
            let method = &setting.token;
            settings.extend(quote!(#request.#method(#value)?;));
        }
    }
    if let Some(function) = keys.expr(SmemFn) {
        // Spanned so that a function of the wrong signature is blamed.
        let method = Ident::new("smem_fn", at(ends(function).0));
        settings.extend(quote! {
            let mut #smem_fn = ::core::option::Option::None;
            #request.#method(#function, &mut #smem_fn);
        });
    }

    let (args, arguments) = (private("args"), binding.sent().map(argument));
    let submit = quote! {
        #late
        let #args = [#(#arguments),*];
        unsafe { #launch.submit(&#args) }
    };
    let finish = if keys.has(Tune) {
        let tuner = private("tuner");
        quote! {
            let mut #tuner = <__occ::Tuner as ::core::default::Default>::default();
            let #launch = #request.tune(#on.into(), &mut #tuner)?;
            #tuner.run(#launch, #[inline(always)] |#launch| { #submit })
        }
    } else {
        quote!(let #launch = #request.plan(#on.into())?; #submit)
    };
    quote! {
        let #descriptor = #constant;
        #early
        #entry
        let mut #request = __occ::Request::new(#descriptor, #source, &#name);
        #settings
        #finish
    }
}

pub fn load(binding: &Binding, entry_name: &EntryName) -> TokenStream {
    let [descriptor, ctx, source, name] = ["binding", "ctx", "source", "name"].map(private);
    let (constant, entry) = (constant(binding, entry_name), entry(binding, entry_name));
    quote! {
        let #descriptor = #constant;
        #entry
        #descriptor.load(#ctx, #source, &#name)
    }
}

/// A place in the user's code, with the hygiene of the expansion's own names.
fn at(span: Span) -> Span {
    Span::mixed_site().located_at(span)
}

fn argument(param: &Param) -> TokenStream {
    let (launch, ident, name) = (private("launch"), &param.ident, param.name());
    let Role::Buffer(Buffer {
        element,
        mutable,
        optional,
    }) = &param.role
    else {
        // The turbofish has rustc blame the type if it is no `DeviceRepr`.
        let ty = &param.ty;
        return quote!(#launch.value::<#ty>(&#ident));
    };
    match (mutable, optional) {
        (false, false) => quote!(#launch.read::<#element, _>(#name, #ident)?),
        (true, false) => quote!(#launch.write::<#element, _>(#name, #ident)?),
        (false, true) => quote!(#launch.read_or_null(#name, #ident)?),
        (true, true) => quote!(#launch.write_or_null(#name, &mut #ident)?),
    }
}

fn step(step: &Step) -> TokenStream {
    let binding = private("binding");
    let evaluate = |expr: &Expr, answer: TokenStream| {
        if is_closure(expr) {
            // Spanned so that an answer of the wrong type is blamed on the closure.
            let (first, last) = ends(expr);
            let launch = Ident::new("launch", at(first));
            quote_spanned!(at(last)=> #launch.ask #answer (#expr)?)
        } else {
            expr.to_token_stream()
        }
    };
    match step {
        Step::Require(condition) => {
            let (holds, text) = (evaluate(condition, quote!(::<bool>)), quoted(condition));
            quote!(#binding.require(#holds, #text)?;)
        }
        // Handed to the conversion, it would be an `i32`, whatever its size.
        Step::Compute(Param { ident, ty, .. }, expr) if is_untyped_number(expr) => {
            quote!(let #ident: #ty = #expr;)
        }
        Step::Compute(param @ Param { ident, ty, .. }, expr) => {
            let (name, value) = (param.name(), evaluate(expr, TokenStream::new()));
            quote!(let #ident = #binding.value::<#ty>(#name, #value)?;)
        }
    }
}

/// `Param::buffer(…)` or `Param::value::<T>(…)`.
fn declared(param: &Param) -> TokenStream {
    let (ty, text) = (&param.ty, quoted(&param.ty));
    match param.role {
        Role::Buffer(_) => quote!(__occ::Param::buffer(#text)),
        _ => quote!(__occ::Param::value::<#ty>(#text)),
    }
}

/// An inline constant rather than a `static`, so that each instantiation of a generic binding has its own.
fn constant(binding: &Binding, name: &EntryName) -> TokenStream {
    let keys = &binding.keys;
    let (function, pieces) = (binding.name(), &name.pieces);
    let params = binding.sent().map(declared);
    let flags = [
        Key::GridStride,
        Key::Pow2Block,
        Key::Cooperative,
        Key::DependentLaunch,
    ];
    let flags = flags
        .into_iter()
        .filter(|&flag| keys.has(flag))
        .map(Key::name);
    let flags = flags
        .chain(needs_reqntid(keys).then_some("needs_reqntid"))
        .chain((keys.has(Key::Tune) && !steps(binding)[1].is_empty()).then_some("sees_plan"))
        .map(private);
    let index = keys.word(Key::Index).map(|index| {
        let variant = format_ident!("{}", index.to_string().to_uppercase());
        quote!(index: __occ::Index::#variant,)
    });
    quote! {
        const {
            &__occ::Binding {
                name: #function,
                entry: &[#(#pieces),*],
                params: &[#(#params),*],
                #index
                #(#flags: true,)*
                ..__occ::Binding::PLAIN
            }
        }
    }
}

/// Defines `source` and `name`, which together say which entry is meant.
fn entry(binding: &Binding, name: &EntryName) -> TokenStream {
    let (keys, occ) = (&binding.keys, binding.keys.runtime());
    let module = private("module");
    let value = match (keys.image_file(), keys.expr(Key::Image)) {
        (Some(path), _) => {
            let bytes = ImageFile::new(path).include();
            // rustc merges equal constants only within a codegen unit, and picks a method's unit by its `Self` type.
            // So a crate holds the image once, however many of its modules bind it.
            quote!({
                trait Embed { fn bytes() -> &'static [::core::primitive::u8]; }
                impl Embed for __occ::Binding {
                    #[inline(never)]
                    fn bytes() -> &'static [::core::primitive::u8] { #bytes }
                }
                __occ::Source::File(#path, <__occ::Binding as Embed>::bytes)
            })
        }
        (None, Some(image)) => {
            // Spanned so that an image that is not `'static` is blamed.
            let (first, last) = ends(image);
            let function = quote_spanned!(at(first)=> __occ::Source::image);
            quote_spanned!(at(last)=> #function(#image))
        }
        (None, None) => quote!(#occ::KernelSource::source(#module)),
    };
    let literal = keys
        .entry_name()
        .map_or_else(Span::mixed_site, |literal| at(literal.span()));
    let parts = name.holes.iter().map(|hole| match hole {
        Hole::Type { ident, in_template } => {
            quote_spanned!(literal=> __occ::Part::of_type::<#ident>(#in_template))
        }
        Hole::Value(ident) => quote_spanned!(literal=> {
            #[allow(unused_imports)]
            use __occ::{Plain as _, Shown as _};
            (&__occ::Word(&#ident)).part()
        }),
    });
    let [source, name] = ["source", "name"].map(private);
    quote!(let #source = #value; let #name = [#(#parts),*];)
}
