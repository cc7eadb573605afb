//! Emits the wrapper. It only evaluates the user's expressions and hands them to `occ-runtime`.

use proc_macro2::{Ident, Literal, Span, TokenStream};
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::{GenericParam, Generics, Type, parse_quote, spanned::Spanned};

use crate::{
    ast::{Binding, Buffer, Param, Role},
    image::ImageFile,
    keys::Key,
    name::{EntryName, Hole},
    steps::{Step, is_closure, steps},
    tokens::{mentions, private, quoted},
    valid::needs_reqntid,
};

/// What validation learned.
pub struct Checked {
    pub name: EntryName,
    /// The entry's parameters, if its image is a file that states them.
    pub found: Option<Vec<occ_image::Param>>,
}

pub fn wrapper(binding: &Binding, checked: &Checked) -> TokenStream {
    let [descriptor, request, launch, on, extent, smem_fn] =
        ["binding", "request", "launch", "on", "extent", "smem_fn"].map(private);
    let (keys, occ) = (&binding.keys, binding.keys.runtime());
    let assertions = assertions(binding, checked);
    let constant = constant(binding, &checked.name);
    let entry = entry(binding, &checked.name);
    let [source, name] = ["source", "name"].map(private);
    let [early, late] = steps(binding).map(|steps| steps.iter().map(step).collect::<TokenStream>());

    let mut settings = TokenStream::new();
    if !keys.has(Key::Over) && !keys.has(Key::Persistent) {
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
        let method = private(key.name());
        settings.extend(
            keys.expr(key)
                .map(|value| quote!(#request.#method(#value)?;)),
        );
    }
    settings.extend(keys.expr(SmemFn).map(|function| {
        quote! {
            let #smem_fn = #occ::__private::smem_fn(#function);
            #request.smem_fn(&#smem_fn);
        }
    }));

    let (args, arguments) = (private("args"), binding.sent().map(argument));
    let submit = quote! {
        #late
        let #args = [#(#arguments),*];
        unsafe { #launch.submit(&#args) }
    };
    let finish = if keys.has(Tune) {
        quote!(#request.tune(#on.into())?.run(|#launch| { #submit }))
    } else {
        quote!(let #launch = #request.plan(#on.into())?; #submit)
    };
    let body = quote! {
        #assertions
        let #descriptor = #constant;
        #early
        #entry
        let mut #request = #occ::__private::Request::new(#descriptor, #source, &#name);
        #settings
        #finish
    };

    let ctx = private("ctx");
    let load = quote! {
        #entry
        #constant.load(#ctx, #source, &#name)
    };
    functions(
        binding,
        &body,
        &loader_params(binding, &checked.name),
        &load,
    )
}

/// The functions without their work, so that their callers compile and the real error stands alone.
pub fn stub(binding: &Binding, loader_params: &[&Param]) -> TokenStream {
    let body = quote!(::core::unreachable!());
    functions(binding, &body, loader_params, &body)
}

/// The parameters that choose the entry.
pub fn loader_params<'a>(binding: &'a Binding, name: &EntryName) -> Vec<&'a Param> {
    let in_image = |param: &Param| {
        binding
            .keys
            .expr(Key::Image)
            .is_some_and(|image| mentions(image, &param.ident))
    };
    binding
        .params
        .iter()
        .filter(|param| name.reads(&param.ident) || in_image(param))
        .collect()
}

fn functions(
    binding: &Binding,
    body: &TokenStream,
    loader_params: &[&Param],
    load: &TokenStream,
) -> TokenStream {
    let Binding {
        attrs,
        vis,
        ident,
        keys,
        ..
    } = binding;
    let occ = keys.runtime();
    let [on, module, extent, ctx] = ["on", "module", "extent", "ctx"].map(private);
    let unsafety = binding.safe.is_none().then(|| quote!(unsafe));
    let module = (!keys.has(Key::Image)).then(|| quote!(#module: &impl #occ::KernelSource,));
    let extent = (!keys.has(Key::Over) && !keys.has(Key::Persistent))
        .then(|| quote!(#extent: impl #occ::Shape,));
    let params = binding
        .params
        .iter()
        .filter_map(|param| parameter(param, &occ));
    let where_clause = &binding.generics.where_clause;
    let mut generics: Generics = binding.generics.clone();
    generics.params.insert(0, parse_quote!('occ));

    let loader = keys
        .word(Key::Loader)
        .filter(|&loader| loader != ident)
        .map(|loader| {
            let (cfgs, generics) = (binding.cfgs(), &binding.generics);
            let doc = format!(
                " Loads and checks the kernel of `{}`, to preload or inspect it.",
                binding.name()
            );
            let params = loader_params
                .iter()
                .map(|Param { ident, ty, .. }| quote!(#ident: #ty));
            quote! {
                #(#cfgs)*
                #[doc = #doc]
                #vis fn #loader #generics(
                    #ctx: &::std::sync::Arc<#occ::cudarc::driver::CudaContext>, #module #(#params),*
                ) -> #occ::Result<#occ::Kernel> #where_clause { #load }
            }
        });
    // A declaration in an `extern` block would be exempt from the last two lints as well.
    quote! {
        #[allow(clippy::too_many_arguments, clippy::missing_safety_doc, non_snake_case)]
        #(#attrs)*
        #vis #unsafety fn #ident #generics(
            #on: impl ::core::convert::Into<#occ::LaunchOptions<'occ>>, #module #extent #(#params),*
        ) -> #occ::Result<#occ::Plan> #where_clause { #body }
        #loader
    }
}

/// What the caller passes for `param`, if anything.
fn parameter(param: &Param, occ: &TokenStream) -> Option<TokenStream> {
    let Param {
        attrs,
        ident,
        ty,
        role,
    } = param;
    let Role::Buffer(Buffer {
        element,
        mutable,
        optional,
    }) = role
    else {
        return (!matches!(role, Role::Computed(_))).then(|| quote!(#(#attrs)* #ident: #ty));
    };
    let (mutability, bound) = if *mutable {
        (Some(quote!(mut)), quote!(#occ::BufferMut<#element>))
    } else {
        (None, quote!(#occ::Buffer<#element>))
    };
    Some(if *optional {
        // Only a trait object lets a plain `None` infer.
        quote!(#(#attrs)* #mutability #ident: ::core::option::Option<&#mutability dyn #bound>)
    } else {
        quote!(#(#attrs)* #ident: &#mutability (impl #bound + ?::core::marker::Sized))
    })
}

fn argument(param: &Param) -> TokenStream {
    let (launch, ident, name) = (private("launch"), &param.ident, param.name());
    let Role::Buffer(Buffer {
        element,
        mutable,
        optional,
    }) = &param.role
    else {
        // Spanned so that a type that is no `DeviceRepr` is blamed.
        let ty = &param.ty;
        return quote_spanned!(Span::mixed_site().located_at(ty.span())=> #launch.value::<#ty>(&#ident));
    };
    match (mutable, optional) {
        (false, false) => quote!(#launch.read::<#element, _>(#name, #ident)?),
        (true, false) => quote!(#launch.write::<#element, _>(#name, #ident)?),
        (false, true) => quote!(#launch.read_or_null(#name, #ident)?),
        (true, true) => quote!(#launch.write_or_null(#name, &mut #ident)?),
    }
}

fn step(step: &Step) -> TokenStream {
    let [binding, launch] = ["binding", "launch"].map(private);
    let evaluate = |expr| {
        if is_closure(expr) {
            quote!(#launch.ask(#expr)?)
        } else {
            expr.to_token_stream()
        }
    };
    match step {
        Step::Require(condition) => {
            let (holds, text) = (evaluate(condition), quoted(condition));
            quote!(#binding.require(#holds, #text)?;)
        }
        Step::Compute(param @ Param { ident, ty, .. }, expr) => {
            let (name, value) = (param.name(), evaluate(expr));
            quote!(let #ident = #binding.value::<#ty>(#name, #value)?;)
        }
    }
}

/// `Param::buffer(…)` or `Param::value::<T>(…)`.
fn declared(param: &Param, occ: &TokenStream) -> TokenStream {
    let (ty, text) = (&param.ty, quoted(&param.ty));
    match param.role {
        Role::Buffer(_) => quote!(#occ::__private::Param::buffer(#text)),
        _ => quote!(#occ::__private::Param::value::<#ty>(#text)),
    }
}

/// An inline constant rather than a `static`, so that each instantiation of a generic binding has its own.
fn constant(binding: &Binding, name: &EntryName) -> TokenStream {
    let (keys, occ) = (&binding.keys, binding.keys.runtime());
    let (function, pieces) = (binding.name(), &name.pieces);
    let params = binding.sent().map(|param| declared(param, &occ));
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
        .map(private);
    let index = keys.word(Key::Index).map(|index| {
        let variant = format_ident!("{}", index.to_string().to_uppercase());
        quote!(index: #occ::__private::Index::#variant,)
    });
    quote! {
        (const {
            &#occ::__private::Binding {
                name: #function,
                entry: &[#(#pieces),*],
                params: &[#(#params),*],
                #index
                #(#flags: true,)*
                ..#occ::__private::Binding::PLAIN
            }
        })
    }
}

/// Defines `source` and `name`, which together say which entry is meant.
fn entry(binding: &Binding, name: &EntryName) -> TokenStream {
    let (keys, occ) = (&binding.keys, binding.keys.runtime());
    let module = private("module");
    let value = match (keys.image_file(), keys.expr(Key::Image)) {
        (Some(path), _) => {
            let bytes = ImageFile::new(path).include();
            quote!(#occ::__private::Source::file(#path, #bytes))
        }
        (None, Some(image)) => quote!(#occ::__private::Source::image(#image)),
        (None, None) => quote!(#occ::KernelSource::source(#module)),
    };
    let at = keys.entry_name().map_or_else(Span::mixed_site, |literal| {
        Span::mixed_site().located_at(literal.span())
    });
    let parts = name.holes.iter().map(|hole| match hole {
        Hole::Type { ident, in_template } => {
            quote!(#occ::__private::Part::of_type::<#ident>(#in_template))
        }
        Hole::Value(ident) => quote_spanned!(at=> {
            #[allow(unused_imports)]
            use #occ::__private::{Plain as _, Shown as _};
            (&#occ::__private::Word(&#ident)).part()
        }),
    });
    let [source, name] = ["source", "name"].map(private);
    quote!(let #source = #value; let #name = [#(#parts),*];)
}

/// One constant for each parameter, which rustc evaluates and blames on the user's type.
fn assertions(binding: &Binding, checked: &Checked) -> TokenStream {
    let (Some(found), Some(path), Some(entry)) = (
        &checked.found,
        binding.keys.image_file(),
        checked.name.fixed(),
    ) else {
        return TokenStream::new();
    };
    let occ = binding.keys.runtime();
    let mut assertions = TokenStream::new();
    for (index, (param, found)) in binding.sent().zip(found).enumerate() {
        let declared = match param.role {
            // A buffer is a pointer whatever its element, so it takes no assertion to know that it fits.
            Role::Buffer(_) if found.mismatch(&POINTER).is_none() => continue,
            Role::Buffer(_) => quote!([u8]),
            // An item cannot see the function's generics. The check at load covers these.
            _ if is_generic(&param.ty, &binding.generics) => continue,
            _ => param.ty.to_token_stream(),
        };
        let place = format!("parameter {} of `{entry}`", index + 1);
        let (text, size) = (quoted(&param.ty), Literal::usize_unsuffixed(found.size));
        let align = Literal::usize_unsuffixed(found.align.unwrap_or(0));
        let kind = Ident::new(&format!("{:?}", found.kind), Span::call_site());
        let tokens: Vec<_> = param.ty.to_token_stream().into_iter().collect();
        let (first, last) = (tokens[0].span(), tokens[tokens.len() - 1].span());
        // An expression's span runs from its first token to its last.
        let function = respan(
            quote!(#occ::__private::Probe::<#declared>::FIT.assert),
            first,
        );
        let arguments = quote_spanned!(last=> (#text, #size, #align, #occ::__private::Kind::#kind, #place, #path));
        assertions.extend(quote!(const _: () = #function #arguments;));
    }
    if assertions.is_empty() {
        return assertions;
    }
    quote! {
        #[allow(unused_imports)]
        use #occ::__private::Unprobed as _;
        #assertions
    }
}

const POINTER: occ_image::Declared = occ_image::Declared {
    size: 8,
    align: 8,
    kind: occ_image::DeclaredKind::Buffer,
};

fn respan(tokens: TokenStream, span: Span) -> TokenStream {
    let mut tokens: Vec<_> = tokens.into_iter().collect();
    // `$crate` resolves through its own span.
    tokens
        .iter_mut()
        .take(2)
        .filter(|token| token.to_string() != "$crate")
        .for_each(|token| token.set_span(span));
    tokens.into_iter().collect()
}

fn is_generic(ty: &Type, generics: &Generics) -> bool {
    generics.params.iter().any(|generic| match generic {
        GenericParam::Type(param) => mentions(ty, &param.ident),
        GenericParam::Const(param) => mentions(ty, &param.ident),
        GenericParam::Lifetime(param) => mentions(ty, &param.lifetime.ident),
    })
}
