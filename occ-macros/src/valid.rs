//! Rules that span several keys, or a key and the signature.

use quote::ToTokens;
use syn::{Expr, Safety};

use crate::{
    ast::{Binding, Place},
    keys::Keys,
    name::EntryName,
    param::Param,
    specialize,
    steps::is_closure,
    tokens::{Errors, mentions},
    variants,
};

/// Rules for a block's own keys. A key that breaks one is taken out, so that the functions do not inherit it.
pub fn check_block(keys: &mut Keys, errors: &mut Errors) {
    if let Some(loader) = std::mem::take(&mut keys.loader).token {
        errors.at(
            loader,
            "`loader` names one function's loader; put it on that function",
        );
    }
}

/// Whether the entry's name or a `requires` depends on the element type of the `&[_]` parameter `param`.
fn is_type_checked(binding: &Binding, name: &EntryName, param: &Param) -> bool {
    // An optional buffer is asked inside a closure, under any name.
    let is_optional = param.erased().is_some_and(|buffer| buffer.optional);
    let asks = |condition: &Expr| {
        let text = condition.to_token_stream().to_string();
        let words: Vec<_> = text
            .split(|c: char| !c.is_alphanumeric() && c != '_')
            .filter(|word| !word.is_empty())
            .collect();
        mentions(condition, &param.ident)
            && words.windows(2).any(|pair| {
                (is_optional || pair[0] == param.name)
                    && ["suffix", "element_size"].contains(&pair[1])
            })
    };
    name.reads(&param.ident) || binding.keys.requires.values.iter().any(asks)
}

pub fn check(binding: &Binding, name: &EntryName, errors: &mut Errors) {
    let keys = &binding.keys;
    if binding.place == Place::Block && !keys.bounded.is_given() {
        let message = format!(
            "nothing keeps `{}` inside its buffers; add the key `bounded`, or write `unsafe extern` to vouch for it",
            binding.name()
        );
        return errors.at(&binding.ident, message);
    }
    specialize::check(binding, errors);
    if binding.rests_on_bounded() {
        if let Some(key) = &keys.dependent_launch.token {
            errors.at(
                key,
                "`bounded` cannot tell that the kernel waits before it touches memory, as `dependent_launch` needs; \
                 declare it `unsafe fn`, or `safe fn` in an `unsafe extern` block",
            );
        }
    } else if let Safety::Safe(safe) = binding.safety {
        if binding.place == Place::Alone {
            errors.at(
                safe,
                "a `safe fn` belongs in an `unsafe extern \"CUDA\"` block, where you vouch for it",
            );
        } else if !keys.image.is_given() {
            errors.at(safe, "a `safe fn` needs an `image`; with a `module` parameter, callers could pass any code");
        } else if !keys.states_work() {
            errors.at(safe, "a `safe fn` needs `over`, `grid` or `persistent`; with an `extent` parameter, callers could overrun");
        }
        for param in binding
            .params
            .iter()
            .filter(|param| param.erased().is_some())
        {
            if !is_type_checked(binding, name, param) {
                let message = format!(
                    "a `safe fn` needs `{{{0}}}` in its `name`, or a `requires` on `{0}.suffix()` or `{0}.element_size()`; \
                     otherwise callers could pass smaller elements than the kernel expects",
                    param.name
                );
                errors.at(&param.ty, message);
            }
        }
    }

    if let Some(max_grid) = &keys.max_grid.token
        && !keys.grid_stride.is_given()
        && !keys.persistent.is_given()
    {
        errors.at(
            max_grid,
            "`max_grid` needs `grid_stride` or `persistent`; other grids must cover every item",
        );
    }
    if let Some(index) = keys.index.value()
        && !["i32", "u32", "u64"].iter().any(|allowed| index == allowed)
    {
        errors.at(index, "`index` is `i32`, `u32` or `u64`");
    }
    if let Some(tune) = &keys.tune.token
        && !cfg!(feature = "tune")
    {
        errors.at(
            tune,
            "`tune` needs a cargo feature: add `features = [\"tune\"]` to occ-runtime",
        );
    }

    variants::check(binding, errors);

    let items = [&keys.over, &keys.items_per_thread, &keys.items_per_block];
    let shapes = items
        .into_iter()
        .chain([&keys.grid, &keys.block, &keys.cluster]);
    for key in shapes.clone() {
        if let Some((name, Expr::Tuple(tuple))) = key.with_token()
            && !(2..=3).contains(&tuple.elems.len())
        {
            errors.at(
                tuple,
                format!("`{name}` is an integer, or a tuple of two or three"),
            );
        }
    }
    if let Some(infer @ Expr::Infer(_)) = keys.block.value() {
        errors.at(infer, "without `block`, occ chooses it; `_` stands for one axis of several, as in `block = (_, 1)`");
    }
    if let Some(smem) = keys.smem.value().filter(|smem| is_closure(smem)) {
        errors.at(
            smem,
            "`smem` is a number of bytes; for a function of the block size write `smem_fn`",
        );
    }
    for key in shapes.chain([
        &keys.items_per_warp,
        &keys.max_grid,
        &keys.max_block,
        &keys.image,
    ]) {
        if let Some((name, closure)) = key.with_token().filter(|(_, value)| is_closure(value)) {
            errors.at(
                closure,
                format!("`{name}` decides the plan, so it cannot read it; only `requires` and `#[value]` take a closure"),
            );
        }
    }
    if let Some(Expr::Lit(literal)) = keys.smem_fn.value() {
        errors.at(
            literal,
            "`smem_fn` is a function of the block size; for a number of bytes write `smem`",
        );
    }

    if let Some(checker) = keys.checker.value() {
        let image = keys.image.value();
        let reads = |name| mentions(image, name);
        let generics = binding
            .generics
            .type_params()
            .map(|it| &it.ident)
            .chain(binding.generics.const_params().map(|it| &it.ident));
        if image.is_none()
            || binding
                .params
                .iter()
                .map(|param| &param.ident)
                .chain(generics)
                .any(reads)
        {
            errors.at(
                checker,
                format!(
                    "`checker` needs `{}` to have an `image` that is the same for every call",
                    binding.name()
                ),
            );
        }
    }

    if let Some(loader) = keys.loader.value() {
        if *loader == binding.ident {
            errors.at(loader, "the loader needs another name than its binding");
        }
        let mut buffers = binding
            .params
            .iter()
            .filter(|param| param.memory().is_some());
        if let Some(buffer) = keys
            .image
            .value()
            .and_then(|image| buffers.find(|param| mentions(image, &param.ident)))
        {
            errors.at(
                loader,
                format!(
                    "a loader takes no buffers, but `image` reads `{}`",
                    buffer.name
                ),
            );
        }
    }
}
