//! Rules that span several keys, or a key and the signature.

use quote::quote_spanned;
use syn::Expr;

use crate::{
    ast::Binding,
    keys::{Key, Keys},
    param::Role,
    steps::is_closure,
    tokens::{Errors, mentions},
};

/// Rules for a block's own keys. A key that breaks one is taken out, so that the functions do not inherit it.
pub fn check_block(keys: &mut Keys, errors: &mut Errors) {
    if let Some(loader) = keys.take(Key::Loader) {
        errors.at(
            &loader.token,
            "`loader` names one function's loader; put it on that function",
        );
    }
}

pub fn check(binding: &Binding, errors: &mut Errors) {
    let keys = &binding.keys;
    if let Some(span) = binding.safe {
        let safe = quote_spanned!(span=> safe);
        if !binding.in_block {
            errors.at(
                safe,
                "a `safe fn` belongs in an `unsafe extern \"CUDA\"` block, where you vouch for it",
            );
        } else if !keys.has(Key::Image) {
            errors.at(safe, "a `safe fn` needs an `image`; with a `module` parameter, callers could pass any code");
        } else if !keys.has(Key::Over) && !keys.has(Key::Persistent) {
            errors.at(safe, "a `safe fn` needs `over` or `persistent`; with an `extent` parameter, callers could overrun");
        }
    }

    if let Some(max_grid) = keys.get(Key::MaxGrid)
        && !keys.has(Key::GridStride)
        && !keys.has(Key::Persistent)
    {
        errors.at(
            &max_grid.token,
            "`max_grid` needs `grid_stride` or `persistent`; other grids must cover every item",
        );
    }
    if let Some(index) = keys.word(Key::Index)
        && !["i32", "u32", "u64"].iter().any(|allowed| index == allowed)
    {
        errors.at(index, "`index` is `i32`, `u32` or `u64`");
    }
    if let Some(tune) = keys.get(Key::Tune)
        && !cfg!(feature = "tune")
    {
        errors.at(
            &tune.token,
            "`tune` needs a cargo feature: add `features = [\"tune\"]` to occ-runtime",
        );
    }

    use Key::*;
    for key in [Over, ItemsPerThread, ItemsPerBlock, Block, Cluster] {
        if let Some(Expr::Tuple(tuple)) = keys.expr(key)
            && !(2..=3).contains(&tuple.elems.len())
        {
            errors.at(
                tuple,
                format!("`{}` is an integer, or a tuple of two or three", key.name()),
            );
        }
    }
    if let Some(smem) = keys.expr(Key::Smem).filter(|smem| is_closure(smem)) {
        errors.at(
            smem,
            "`smem` is a number of bytes; for a function of the block size write `smem_fn`",
        );
    }
    for key in [
        Over,
        ItemsPerThread,
        ItemsPerBlock,
        Block,
        Cluster,
        MaxGrid,
        MaxBlock,
        Image,
    ] {
        if let Some(closure) = keys.expr(key).filter(|value| is_closure(value)) {
            errors.at(
                closure,
                format!("`{}` decides the plan, so it cannot read it; only `requires` and `#[value]` take a closure", key.name()),
            );
        }
    }
    if let Some(Expr::Lit(literal)) = keys.expr(Key::SmemFn) {
        errors.at(
            literal,
            "`smem_fn` is a function of the block size; for a number of bytes write `smem`",
        );
    }

    if let Some(loader) = keys.word(Key::Loader) {
        if *loader == binding.ident {
            errors.at(loader, "the loader needs another name than its binding");
        }
        let mut buffers = binding
            .params
            .iter()
            .filter(|param| matches!(param.role, Role::Buffer(_)));
        if let Some(buffer) = keys
            .expr(Key::Image)
            .and_then(|image| buffers.find(|param| mentions(image, &param.ident)))
        {
            errors.at(
                loader,
                format!(
                    "a loader takes no buffers, but `image` reads `{}`",
                    buffer.name()
                ),
            );
        }
    }
}

/// Whether `items_per_block` has no key to limit the block, so that the kernel must state it.
pub fn needs_reqntid(keys: &Keys) -> bool {
    keys.has(Key::ItemsPerBlock) && !keys.has(Key::Block) && !keys.has(Key::MaxBlock)
}
