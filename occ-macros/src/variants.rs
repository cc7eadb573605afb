//! Which of a binding's keys read its variants, and the rules for `tune(…)`, `tune_by` and `tolerance`.

use proc_macro2::Ident;
use syn::{Expr, ext::IdentExt};

use crate::{
    ast::Binding,
    lists::List,
    param::{Param, Role},
    tokens::{Errors, mentions},
};

/// The runtime has the same limits.
const MAX_VARIANTS: usize = 256;
const MAX_SIZES: usize = 8;

fn declared(binding: &Binding) -> &[List] {
    binding.keys.tune.value().map_or(&[], Vec::as_slice)
}

/// The lists that make the binding's variants. Of those that it has from its block, it may read only some.
pub fn lists(binding: &Binding) -> Vec<&List> {
    let keys = &binding.keys;
    let is_read = |List { ident, .. }: &&List| {
        let values = binding.params.iter().filter_map(value_of);
        let settings =
            keys.settings()
                .into_iter()
                .chain([&keys.smem_fn, &keys.image, &keys.requires]);
        let mut exprs = settings.flat_map(|key| &key.values).chain(values);
        let hole = format!("{{{}}}", ident.unraw());
        exprs.any(|expr| mentions(expr, ident))
            || keys
                .name
                .value()
                .is_some_and(|name| name.value().contains(&hole))
    };
    declared(binding).iter().filter(is_read).collect()
}

pub fn is_variant(binding: &Binding, ident: &Ident) -> bool {
    declared(binding).iter().any(|list| list.ident == *ident)
}

fn value_of(param: &Param) -> Option<&Expr> {
    match &param.role {
        Role::Computed(expr) => Some(expr),
        _ => None,
    }
}

/// Whether `expr` reads a variant, itself or through a `#[value]`.
pub fn varies(binding: &Binding, expr: &Expr) -> bool {
    let reads_name = |expr| (declared(binding).iter()).any(|list| mentions(expr, &list.ident));
    !declared(binding).is_empty()
        && (reads_name(expr) || values_read(binding, expr).into_iter().any(reads_name))
}

pub fn param_varies(binding: &Binding, param: &Param) -> bool {
    value_of(param).is_some_and(|expr| varies(binding, expr))
}

/// The expressions of the `#[value]`s that `expr` reads, also through others.
fn values_read<'a>(binding: &'a Binding, expr: &'a Expr) -> Vec<&'a Expr> {
    let mut unread = Vec::from_iter(binding.params.iter());
    let (mut pending, mut read) = (vec![expr], Vec::new());
    while let Some(expr) = pending.pop() {
        let params = unread.extract_if(.., |param| mentions(expr, &param.ident));
        let values = Vec::from_iter(params.filter_map(value_of));
        pending.extend(&values);
        read.extend(values);
    }
    read
}

/// A `#[value]` that `expr` reads, and that depends on the variant.
fn varying_value<'a>(binding: &'a Binding, expr: &Expr) -> Option<&'a Param> {
    (binding.params.iter())
        .find(|param| mentions(expr, &param.ident) && param_varies(binding, param))
}

/// The keys whose numbers make a size class without `tune_by`, each with the name that its errors have.
pub fn default_sizes(binding: &Binding) -> Vec<(&'static str, &Expr)> {
    let keys = &binding.keys;
    let has_rows = keys.items_per_block.is_given() || keys.grid.is_given();
    let sizes = [
        ("extent", keys.over.value()),
        ("grid", keys.grid.value()),
        ("max_block", keys.max_block.value().filter(|_| has_rows)),
    ];
    Vec::from_iter(
        sizes
            .into_iter()
            .filter_map(|(key, expr)| Some((key, expr?))),
    )
}

pub fn check(binding: &Binding, errors: &mut Errors) {
    let (keys, lists) = (&binding.keys, lists(binding));
    // A block's default need not suit each of its functions.
    let is_own = |name| keys.other_than(&[]).any(|key| key == name);
    if let Some(key) = keys.tune_by.token.as_ref().filter(|_| is_own("tune_by"))
        && !keys.tune.is_given()
    {
        errors.at(key, "`tune_by` needs `tune`");
    }
    if let Some(key) = keys
        .tolerance
        .token
        .as_ref()
        .filter(|_| is_own("tolerance"))
        && declared(binding).is_empty()
    {
        errors.at(
            key,
            "`tolerance` compares variants, so it needs some, as in `tune(tile = [32, 64])`",
        );
    }
    for (key, expr) in [&keys.tune_by, &keys.tolerance]
        .into_iter()
        .filter_map(|key| key.with_token())
    {
        if varies(binding, expr) || matches!(expr, Expr::Closure(_)) {
            errors.at(
                expr,
                format!("`{key}` holds for all variants and plans, so it cannot read one"),
            );
        }
    }
    if let Some(Expr::Tuple(sizes)) = keys.tune_by.value()
        && !(1..=MAX_SIZES).contains(&sizes.elems.len())
    {
        errors.at(
            sizes,
            format!("`tune_by` is an integer, or a tuple of up to {MAX_SIZES}"),
        );
    }

    let generics = &binding.generics;
    let taken = (binding.params.iter().map(|param| &param.ident))
        .chain(generics.const_params().map(|it| &it.ident))
        .chain(generics.type_params().map(|it| &it.ident));
    let mut taken = Vec::from_iter(taken);
    let mut count = 1usize;
    for list @ List { ident, values } in declared(binding) {
        let is_read = lists.iter().any(|it| it.ident == *ident);
        if taken.contains(&ident) {
            errors.at(
                ident,
                format!(
                    "`{ident}` is already a parameter, generic or variant of `{}`",
                    binding.name()
                ),
            );
        } else if list.count() == Some(0) {
            errors.at(values, format!("`{ident}` has no values"));
        } else if !is_read && is_own("tune") {
            errors.at(
                ident,
                format!(
                    "neither `name` nor any key reads `{ident}`, so its variants would be the same"
                ),
            );
        } else if let Some(other) = taken.iter().find(|other| {
            mentions(values, other)
                && (is_variant(binding, other)
                    || binding.params.iter().any(|it| it.ident == ***other))
        }) {
            errors.at(values, format!("the values of `{ident}` are constants, and cannot read `{other}`; rule some out with `requires`"));
        }
        taken.push(ident);
        count = count.saturating_mul(list.count().filter(|_| is_read).unwrap_or(1));
    }
    if count > MAX_VARIANTS {
        let message = format!(
            "`tune` makes {count} variants, but each is compiled and timed, so the limit is {MAX_VARIANTS}"
        );
        errors.at(&keys.tune.token, message);
    }

    let sizes = default_sizes(binding)
        .into_iter()
        .filter(|_| !keys.tune_by.is_given());
    for (_, expr) in sizes {
        if let Some(Param { name, .. }) = varying_value(binding, expr) {
            errors.at(expr, format!("this reads `{name}`, which depends on the variant, so say what a size class is with `tune_by`"));
        }
    }
    if let Some(image) = keys.image.value() {
        if let Some(Param { name, .. }) = varying_value(binding, image) {
            errors.at(
                image,
                format!("`image` may read a variant, but not `{name}`, which is computed from one"),
            );
        } else if let Some(checker) = keys.checker.value().filter(|_| varies(binding, image)) {
            errors.at(
                checker,
                format!(
                    "`checker` needs `{}` to have one `image` for all variants",
                    binding.name()
                ),
            );
        }
    }
}
