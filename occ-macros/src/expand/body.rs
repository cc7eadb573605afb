//! The statements of the generated functions. They only evaluate the user's expressions and hand them to the
//! runtime's hidden module, which is in scope as `__occ`.

use proc_macro2::{Ident, Literal, Span, TokenStream};
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::{Expr, ExprClosure};

use super::{
    arguments::{self, argument, declared, is_probed},
    checked::Checked,
};
use crate::{
    ast::Binding,
    constants,
    image::ImageFile,
    keys::{Keys, partial},
    lower::{self, Slot},
    memory::Buffer,
    name::{EntryName, Hole},
    param::{Param, Role},
    quoted::quoted,
    specialize,
    steps::{Step, is_steered, limits_block, needs_plan, states_block, steps},
    tokens::{ends, is_number, is_untyped_number, local, mentions, own_param},
};

pub fn launch(binding: &Binding, checked: &Checked) -> TokenStream {
    let [descriptor, request, launch, smem_fn] =
        ["binding", "request", "launch", "smem_fn"].map(local);
    let [on, extent] = ["on", "extent"].map(own_param);
    let keys = &binding.keys;
    let (constant, (find, entry)) = (
        constant(binding, checked, false),
        entry(binding, &checked.name),
    );
    let [early, late] = steps(binding);
    let early = early.iter().map(|it| step(binding, it));

    let mut settings = TokenStream::new();
    if binding.takes_extent() {
        settings.extend(quote!(#request.over(#extent)?;));
    }
    for key in [
        &keys.over,
        &keys.grid,
        &keys.items_per_thread,
        &keys.items_per_warp,
        &keys.items_per_block,
        &keys.max_grid,
        &keys.block,
        &keys.max_block,
        &keys.cluster,
        &keys.smem,
    ] {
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

    let params = binding.params.iter();
    let views = params
        .clone()
        .filter_map(|param| arguments::view(binding, param));
    let conversions = params.filter_map(|param| arguments::conversion(binding, param));
    let reached = lower::reached(binding);
    let slots = (checked.slots.iter().enumerate()).chain(reached.iter().enumerate());
    let arguments = slots.clone().map(|slot| argument(binding, slot));
    let plan_keys = plan_keys(binding, &late, &checked.slots);
    let elements = arguments::borrow_elements(binding, &checked.slots);
    let mut tuning = None;
    let plan = if keys.tune.is_given() {
        let buffers =
            slots.filter(|(_, slot)| slot.param.memory().is_some() || is_probed(binding, slot));
        let buffers = buffers.map(|slot| argument(binding, slot));
        let tuner = local("tuner");
        // It comes before the request, whose `smem_fn` may borrow a buffer.
        tuning = Some(quote!(#elements let #tuner = __occ::Tuner::new([#(&#buffers),*]);));
        quote!(let #launch = #tuner.plan(&mut #request, #on.into(), #plan_keys)?;)
    } else if late.is_empty() {
        quote!(let #launch = #request.plan(#on.into())?;)
    } else if is_steered(binding) {
        quote!(let #launch = #request.plan_where(#on.into(), #plan_keys)?;)
    } else {
        quote!(let #launch = #request.plan(#on.into())?.with(#plan_keys)?;)
    };
    let arguments = quote!([#(&mut #arguments),*]);
    let submit = if keys.specialize.is_given() {
        let integers = specialize::positions(binding, &checked.slots);
        quote!(submit_as(#arguments, __occ::Specialize(#integers)))
    } else {
        quote!(submit(#arguments))
    };
    quote! {
        let #descriptor = #constant;
        #(#views)*
        #(#early)*
        #(#conversions)*
        #tuning
        #find
        let mut #request = __occ::Request::new(#descriptor, #entry);
        #settings
        #plan
        #elements
        unsafe { #launch.#submit }
    }
}

/// A closure that takes a plan through the `late` steps, and gives the values that depend on it.
fn plan_keys(binding: &Binding, late: &[Step], slots: &[Slot]) -> TokenStream {
    let mut values = quote!(());
    for (position, slot) in slots.iter().enumerate().rev() {
        if needs_plan(binding, slot.param) {
            let (position, place) = (Literal::usize_unsuffixed(position), &slot.place);
            values = quote!((#position, #place, #values));
        }
    }
    let (plan, steps) = (local("plan"), late.iter().map(|it| step(binding, it)));
    quote!(|#plan| { #(#steps)* ::core::result::Result::Ok(#values) })
}

pub fn load(binding: &Binding, checked: &Checked) -> TokenStream {
    let (descriptor, ctx) = (local("binding"), own_param("ctx"));
    let (constant, (find, entry)) = (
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
    quote! {
        let #descriptor = #constant;
        #(let #erased = #occ::AnyBuffer::any_view(#erased);)*
        #find
        #descriptor.load(#ctx, #entry)
    }
}

/// A place in the user's code, with the hygiene of the expansion's own names.
fn at(span: Span) -> Span {
    Span::mixed_site().located_at(span)
}

/// A closure that prints the lengths and the plain numbers that `condition` reads.
fn values_of(binding: &Binding, condition: &Expr) -> TokenStream {
    let occ = binding.keys.runtime();
    let read = binding
        .params
        .iter()
        .filter(|param| mentions(condition, &param.ident));
    let (texts, values): (Vec<_>, Vec<_>) = read
        .filter_map(
            |param @ Param {
                 uploaded,
                 ident,
                 name,
                 ty,
                 role,
                 ..
             }| match role {
                _ if *uploaded => Some((format!("{name}.len() = {{}}"), quote!(#ident.len()))),
                _ if param.is_dynamic() => Some((format!("{name} = {{:?}}"), quote!(#ident))),
                Role::Buffer(Buffer {
                    element,
                    optional: false,
                    ..
                }) => Some((
                    format!("{name}.len() = {{}}"),
                    quote!(#occ::Buffer::<#element>::len(#ident)),
                )),
                _ => is_number(ty).then(|| (format!("{name} = {{}}"), quote!(#ident))),
            },
        )
        .unzip();
    match texts.join(", ") {
        text if text.is_empty() => quote!(::std::string::String::new),
        text => quote!(|| ::std::format!(#text, #(#values),*)),
    }
}

fn step(of: &Binding, step: &Step) -> TokenStream {
    let binding = local("binding");
    let evaluate = |expr: &Expr, answer: TokenStream| {
        let Expr::Closure(closure) = expr else {
            return expr.to_token_stream();
        };
        // It is called at once, perhaps for several plans, so it takes nothing for itself.
        let closure = ExprClosure {
            capture: None,
            ..closure.clone()
        };
        // Spanned so that an answer of the wrong type is blamed on the closure.
        let (plan, (first, last)) = (local("plan"), ends(expr));
        let ask = quote_spanned!(at(first)=> __occ::ask);
        quote_spanned!(at(last)=> #ask #answer (#plan, #closure))
    };
    match step {
        Step::Require(condition) => {
            let (holds, text) = (evaluate(condition, quote!(::<bool>)), quoted(condition));
            let values = values_of(of, condition);
            quote!(#binding.require(#holds, #text, #values)?;)
        }
        // Handed to the conversion, it would be an `i32`, whatever its size.
        Step::Compute(param @ Param { ident, ty, .. }, expr) if is_untyped_number(expr) => {
            let mutability = arguments::mutability(of, param);
            quote!(let #mutability #ident: #ty = #expr;)
        }
        Step::Compute(param @ Param { ident, ty, .. }, expr) => {
            let (name, value) = (&param.name, evaluate(expr, TokenStream::new()));
            let mutability = arguments::mutability(of, param);
            quote!(let #mutability #ident = #binding.value::<#ty>(#name, #value)?;)
        }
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

/// Statements, and then the two arguments that say which entry is meant: its source and the parts of its name.
fn entry(binding: &Binding, name: &EntryName) -> (TokenStream, TokenStream) {
    let (keys, find) = (&binding.keys, source(&binding.keys));
    let (source, holes) = (local("source"), local("name"));
    if name.holes.is_empty() {
        return (find, quote!(#source, &[]));
    }
    let literal = keys
        .name
        .value()
        .map_or_else(Span::mixed_site, |literal| at(literal.span()));
    let parts = name.holes.iter().map(|hole| match hole {
        Hole::Type(ident, in_template) => {
            quote_spanned!(literal=> __occ::Part::of_type::<#ident>(#in_template))
        }
        Hole::Element(ident, in_template) => quote!(#ident.part(#in_template)),
        Hole::Value(ident) => quote_spanned!(literal=> (&__occ::Word(&#ident)).part()),
    });
    (
        quote!(#find let #holes = [#(#parts),*];),
        quote!(#source, &#holes),
    )
}
