//! The statements of the generated functions. They only evaluate the user's expressions and hand them to the
//! runtime's hidden module, which is in scope as `__occ`.

use proc_macro2::{Ident, Literal, Span, TokenStream};
use quote::{format_ident, quote, quote_spanned};
use syn::Expr;

use super::{
    arguments::{self, argument, declared, is_probed},
    bounded,
    checked::Checked,
    step::step,
    variants,
};
use crate::{
    ast::Binding,
    constants,
    image::ImageFile,
    keys::{Keys, partial},
    lower::{self, Slot},
    name::{EntryName, Hole},
    specialize,
    steps::{Step, is_deferred, is_steered, limits_block, states_block, steps},
    tokens::{at, ends, local, mentions, own_param},
    variants::{is_variant, lists, varies},
};

pub fn launch(binding: &Binding, checked: &Checked) -> TokenStream {
    let [descriptor, request, launch, tuner] = ["binding", "request", "launch", "tuner"].map(local);
    let (keys, on) = (&binding.keys, own_param("on"));
    let constant = constant(binding, checked, false);
    let [early, late] = steps(binding);
    let (varying, early): (Vec<_>, Vec<_>) = early.into_iter().partition(|it| it.varies(binding));
    let early = early.iter().map(|it| step(binding, it));

    let params = binding.params.iter();
    let views = params
        .clone()
        .filter_map(|param| arguments::view(binding, param));
    let conversions = params.filter_map(|param| arguments::conversion(binding, param));
    let reached = lower::reached(binding);
    let slots = (checked.slots.iter().enumerate()).chain(reached.iter().enumerate());
    let arguments = slots.clone().map(|slot| argument(binding, slot));
    let arguments = quote!([#(&mut #arguments),*]);
    let plan_keys = plan_keys(binding, &late, &checked.slots);
    let elements = arguments::borrow_elements(binding, &checked.slots);
    // It comes before the request, whose `smem_fn` may borrow a buffer.
    let tuning = keys.tune.is_given().then(|| {
        let buffers =
            slots.filter(|(_, slot)| slot.param.memory().is_some() || is_probed(binding, slot));
        let buffers = buffers.map(|slot| argument(binding, slot));
        quote!(#elements let #tuner = __occ::Tuner::new([#(&#buffers),*]);)
    });
    let writes = bounded::assertions(binding, &checked.slots);
    let outputs = bounded::erased_outputs(binding);
    let start = quote! {
        let #descriptor = #constant;
        #(#views)*
        #writes
        #(#early)*
        #(#conversions)*
        #tuning
    };
    let code = code(binding, &checked.slots);
    if !lists(binding).is_empty() {
        let code = code.unwrap_or_else(|| quote!(__occ::Original));
        let choice = choose(binding, checked, &varying, &plan_keys);
        let [chooser, plan] = ["chooser", "plan"].map(local);
        let declare = variants::declare(binding);
        return quote! {
            #start
            #declare
            let mut #chooser = __occ::Chooser::new(#tuner, #on.into());
            loop {
                #choice
                #outputs
                #elements
                let #plan = unsafe { #chooser.submit(#launch, #arguments, #code) }?;
                if let ::core::option::Option::Some(#plan) = #plan {
                    break ::core::result::Result::Ok(#plan);
                }
            }
        };
    }

    let plan = if keys.tune.is_given() {
        let size = keys.tune_by.is_given().then(|| variants::size(binding));
        let size = size.into_iter();
        quote!(#tuner #(.by(#size))*.plan(&mut #request, #on.into(), #plan_keys)?)
    } else if late.is_empty() {
        quote!(#request.plan(#on.into())?)
    } else if is_steered(binding) {
        quote!(#request.plan_where(#on.into(), #plan_keys)?)
    } else {
        quote!(#request.plan(#on.into())?.with(#plan_keys)?)
    };
    let (source, (name, entry)) = (source(keys), entry(binding, &checked.name));
    let settings = settings(binding, &checked.slots);
    let submit = match code {
        Some(code) => quote!(submit_as(#arguments, #code)),
        None => quote!(submit(#arguments)),
    };
    quote! {
        #start
        #source
        #name
        let mut #request = __occ::Request::new(#descriptor, #entry);
        #settings
        let #launch = #plan;
        #outputs
        #elements
        unsafe { #launch.#submit }
    }
}

/// The runtime's `Code`, unless that is the kernel as it is.
fn code(binding: &Binding, slots: &[Slot]) -> Option<TokenStream> {
    let specialize = binding.keys.specialize.is_given().then(|| {
        let integers = specialize::positions(binding, slots);
        quote!(__occ::Specialize(#integers))
    });
    if !binding.keys.bounded.is_given() {
        return specialize;
    }
    let inner = specialize.unwrap_or_else(|| quote!(__occ::Original));
    Some(quote!(__occ::Bounded(#inner)))
}

/// Defines `launch` for a binding with variants, from a closure that evaluates the keys for any one of them.
fn choose(
    binding: &Binding,
    Checked { name, slots, .. }: &Checked,
    varying: &[Step],
    plan_keys: &TokenStream,
) -> TokenStream {
    let [descriptor, all, source_name, family] =
        ["binding", "lists", "source", "family"].map(local);
    let [launch, chooser, variant, purpose, request] =
        ["launch", "chooser", "variant", "purpose", "request"].map(local);
    let source = source_of_variants(binding, name);
    let own_source = (binding.keys.image.value())
        .is_some_and(|image| varies(binding, image))
        .then_some(&source);
    let holes = name.holes.iter().map(|hole| match hole {
        Hole::Value(ident) if is_variant(binding, ident) => {
            let text = format!("{{{ident}}}");
            quote!(__occ::Part::Text(#text))
        }
        _ => part(binding, hole),
    });
    let fields = variants::family_fields(binding);
    let values = lists(binding).into_iter().map(variants::values);
    let constants = quote!((#descriptor, #source_name, #(#values),*));
    let first = variants::pick_first(binding, &quote!(#own_source));
    let first_sizes = variants::pick_first(binding, &variants::size(binding));
    let (pick, (name, entry)) = (variants::pick(binding, |_| true), entry(binding, name));
    let (varying, settings) = (
        varying.iter().map(|it| step(binding, it)),
        settings(binding, slots),
    );
    quote! {
        #first
        #source
        #first_sizes
        let #family = __occ::Family { binding: #descriptor, lists: #all, source: #source_name, name: &[#(#holes),*], #fields };
        let #launch = #chooser.plan(#family, #constants, #[inline(always)] |#constants, mut #variant, mut #purpose| {
            #pick
            #own_source
            #name
            if #purpose.ends_at(#entry) {
                return ::core::result::Result::Ok(::core::option::Option::None);
            }
            #(#varying)*
            let mut #request = __occ::Request::new(#descriptor, #entry);
            #settings
            #purpose.plan(&mut #request, #plan_keys)
        })?;
    }
}

/// [`source`], for a binding with variants.
fn source_of_variants(binding: &Binding, name: &EntryName) -> TokenStream {
    let (variable, mut source) = (local("source"), source(&binding.keys));
    if binding.takes_module() && lists(binding).iter().any(|list| name.reads(&list.ident)) {
        source.extend(quote!(let #variable = #variable.whole();));
    }
    source
}

/// Hands the keys to `request`.
fn settings(binding: &Binding, slots: &[Slot]) -> TokenStream {
    let [request, smem_fn] = ["request", "smem_fn"].map(local);
    let (keys, extent) = (&binding.keys, own_param("extent"));
    let mut settings = TokenStream::new();
    settings.extend(super::integers::statements(binding, slots));
    if binding.takes_extent() {
        settings.extend(quote!(#request.over(#extent)?;));
    }
    for key in keys.settings() {
        let Some((method, value)) = key.with_token() else {
            continue;
        };
        settings.extend(match partial(value).filter(|_| method == "block") {
            Some(axes) => {
                let free = |axis| matches!(axes.elems.get(axis), Some(Expr::Infer(_)));
                let sizes = axes
                    .elems
                    .iter()
                    .enumerate()
                    .map(|(axis, size)| if free(axis) { quote!(1) } else { quote!(#size) });
                let free = [0, 1, 2].map(free);
                quote!(#request.partial_block((#(#sizes),*), [#(#free),*])?;)
            }
            None => quote!(#request.#method(#value)?;),
        });
    }
    if keys.batch_invariant.is_given() {
        settings.extend(quote!(#request.batch_invariant();));
    }
    if let Some(function) = keys.smem_fn.value() {
        // Spanned so that a function of the wrong signature is blamed.
        let method = Ident::new("smem_fn", at(ends(function).0));
        settings.extend(quote! {
            let mut #smem_fn = ::core::option::Option::None;
            #request.#method(#function, &mut #smem_fn);
        });
    }
    settings
}

/// A closure that takes a plan through the `late` steps, and gives the values that depend on it.
fn plan_keys(binding: &Binding, late: &[Step], slots: &[Slot]) -> TokenStream {
    let mut values = quote!(());
    for (position, slot) in slots.iter().enumerate().rev() {
        if is_deferred(binding, slot.param) {
            let (position, place) = (Literal::usize_unsuffixed(position), &slot.place);
            values = quote!((__occ::At::<#position>, #place, #values));
        }
    }
    let (plan, steps) = (local("plan"), late.iter().map(|it| step(binding, it)));
    quote!(|#plan| { #(#steps)* ::core::result::Result::Ok(#values) })
}

pub fn load(binding: &Binding, checked: &Checked) -> TokenStream {
    let (descriptor, ctx) = (local("binding"), own_param("ctx"));
    let (constant, (name, entry)) = (
        constant(binding, checked, false),
        entry(binding, &checked.name),
    );
    let occ = binding.keys.runtime();
    let erased = binding
        .params
        .iter()
        .filter(|param| param.erased().is_some());
    let erased = erased
        .map(|param| &param.ident)
        .filter(|ident| checked.name.reads(ident));
    let source = source_of_variants(binding, &checked.name);
    let mut load = quote!(#source #name #descriptor.load(#ctx, #entry));
    let is_read =
        |ident: &Ident| checked.name.reads(ident) || mentions(binding.keys.image.value(), ident);
    if lists(binding).iter().any(|list| is_read(&list.ident)) {
        let [all, variant] = ["lists", "variant"].map(local);
        let (declare, pick) = (variants::declare(binding), variants::pick(binding, is_read));
        load = quote!(#declare #all.load(#descriptor, |mut #variant| { #pick #load }));
    }
    quote! {
        let #descriptor = #constant;
        #(let #erased = #occ::AnyBuffer::any_view(#erased);)*
        #load
    }
}

/// An inline constant rather than a `static`, so that each instantiation of a generic binding has its own.
pub fn constant(binding: &Binding, checked: &Checked, outside: bool) -> TokenStream {
    let keys = &binding.keys;
    let (function, pieces) = (binding.name(), &checked.name.pieces);
    let params = checked
        .slots
        .iter()
        .map(|slot| declared(binding, slot, outside));
    let reached = lower::reached(binding);
    let reached = (!reached.is_empty()).then(|| {
        let params = reached.iter().map(|slot| declared(binding, slot, outside));
        quote!(reached: &[#(#params),*],)
    });
    let sees_plan = !steps(binding)[1].is_empty();
    let flags = [
        ("grid_stride", keys.grid_stride.is_given()),
        ("pow2_block", keys.pow2_block.is_given()),
        ("cooperative", keys.cooperative.is_given()),
        ("dependent_launch", keys.dependent_launch.is_given()),
        ("needs_reqntid", keys.needs_reqntid()),
        ("sees_plan", sees_plan),
        ("has_smem", keys.has_smem()),
        ("maps_items", keys.maps_items()),
        ("limits_block", limits_block(binding)),
        ("states_block", states_block(binding)),
        ("limits_grid", keys.max_grid.is_given()),
        ("bounded", keys.bounded.is_given()),
        ("strict", keys.strict.is_given()),
    ];
    let flags = flags
        .iter()
        .filter(|(_, set)| *set)
        .map(|(field, _)| format_ident!("{field}"));
    let index = keys.index.value().map(|index| {
        let variant = format_ident!("{}", index.to_string().to_uppercase());
        quote!(index: __occ::IndexType::#variant,)
    });
    let reported = checked
        .findings
        .iter()
        .filter(|finding| finding.is_complete())
        .map(|finding| finding.kind);
    let lists = [
        ("allowed", keys.allowed().collect::<Vec<_>>()),
        ("reported", reported.collect()),
    ];
    let lists = lists
        .iter()
        .filter(|(_, kinds)| !kinds.is_empty())
        .map(|(field, kinds)| {
            let (field, kinds) = (
                format_ident!("{field}"),
                kinds
                    .iter()
                    .map(|kind| format_ident!("{}", format!("{kind:?}"))),
            );
            quote!(#field: &[#(__occ::FindingKind::#kinds),*],)
        });
    let specialize = specialize::spelling(binding).filter(|_| keys.tune.is_given());
    let specialize = specialize.map(|text| quote!(specialize: #text,));
    let constants = constants::field(binding, &checked.slots);
    quote! {
        const {
            &__occ::Binding {
                name: #function,
                entry: &[#(#pieces),*],
                params: &[#(#params),*],
                #reached
                #index
                #constants
                #specialize
                #(#lists)*
                #(#flags: true,)*
                ..__occ::Binding::PLAIN
            }
        }
    }
}

/// Defines `source`, which says where the kernel comes from.
pub fn source(keys: &Keys) -> TokenStream {
    let occ = keys.runtime();
    let (source, module) = (local("source"), own_param("module"));
    match (keys.image_file(), keys.image.value()) {
        (Some(path), _) => {
            let bytes = ImageFile::new(path).include();
            // rustc merges equal constants only within a codegen unit, and picks a method's unit by its `Self` type.
            // So a crate holds the image once, however many of its modules bind it.
            quote! {
                trait __Embed { fn embedded() -> &'static [::core::primitive::u8]; }
                impl __Embed for __occ::Binding {
                    #[inline(never)]
                    fn embedded() -> &'static [::core::primitive::u8] { #bytes }
                }
                let #source = __occ::Source::File(#path, __occ::Binding::embedded);
            }
        }
        (None, Some(image)) => {
            // Spanned so that an image that is not `'static` is blamed.
            let (first, last) = ends(image);
            let function = quote_spanned!(at(first)=> __occ::Source::image);
            quote_spanned!(at(last)=> let #source = #function(#image);)
        }
        (None, None) => quote!(let #source = #occ::KernelSource::source(#module);),
    }
}

/// A statement, and then the two arguments that say which entry is meant: its source and the parts of its name.
fn entry(binding: &Binding, name: &EntryName) -> (Option<TokenStream>, TokenStream) {
    let (source, holes) = (local("source"), local("name"));
    if name.holes.is_empty() {
        return (None, quote!(#source, &[]));
    }
    let parts = name.holes.iter().map(|hole| part(binding, hole));
    (
        Some(quote!(let #holes = [#(#parts),*];)),
        quote!(#source, &#holes),
    )
}

fn part(binding: &Binding, hole: &Hole) -> TokenStream {
    let literal = (binding.keys.name.value()).map_or_else(Span::mixed_site, |it| at(it.span()));
    match hole {
        Hole::Type(ident, in_template) => {
            quote_spanned!(literal=> __occ::Part::of_type::<#ident>(#in_template))
        }
        Hole::Element(ident, in_template) => quote!(#ident.part(#in_template)),
        Hole::Value(ident) => quote_spanned!(literal=> (&__occ::Word(&#ident)).part()),
    }
}
