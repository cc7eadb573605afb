//! What an image file shows of a binding's bounds.

use std::{env, path::PathBuf};

use occ_image::{
    Entry, Format,
    body::Passed,
    holes,
    reading::Reading,
    survey::{self, Need, Survey},
};
use quote::ToTokens;
use syn::Expr;

use super::files::Read;
use crate::{
    ast::Binding,
    lower::{self, Slot},
    param::Role,
    quoted::quoted,
    tokens::is_number,
};

/// `bounded` has to read the kernel.
pub fn require_body(binding: &Binding, read: &Read, path: &str) -> syn::Result<()> {
    let (Some(key), None) = (&binding.keys.bounded.token, &read.ptx) else {
        return Ok(());
    };
    let lack = match read.headers.format() {
        Format::Fatbin => "has none that occ can read for its newest code",
        _ => "has only machine code",
    };
    let message = format!(
        "`bounded` needs the kernel's PTX, and {path} {lack}; bind the `.cu` file or the output of `nvcc -ptx`"
    );
    Err(syn::Error::new_spanned(key, message))
}

/// What the kernel needs of a call, for its documentation. Under `bounded`, it fails if no call could be kept in bounds.
pub fn survey(
    binding: &Binding,
    slots: &[Slot],
    entry: &Entry,
    reading: &Reading,
) -> syn::Result<Vec<Need>> {
    let params = &Vec::from_iter(slots.iter().map(param));
    let survey = Survey {
        entry,
        reading,
        params,
    };
    if binding.keys.bounded.is_given()
        && let Some(obstacle) = survey.obstacle()
    {
        let message = format!(
            "`{}` cannot be `bounded`: {obstacle}; bind it without that key, in an `unsafe extern` block",
            entry.display_name()
        );
        return Err(syn::Error::new_spanned(&binding.ident, message));
    }
    if !is_documenting() {
        return Ok(Vec::new());
    }
    let mut needs = survey.needs();
    needs.retain(|need| !is_own_length(need));
    Ok(needs)
}

/// Finding the formulas takes several times as long as the rest of an expansion, and only rustdoc shows them.
/// A macro cannot see `cfg(doc)`, but it runs in the process of whatever expands it.
fn is_documenting() -> bool {
    let is_rustdoc = |path: PathBuf| path.file_stem().is_some_and(|name| name == "rustdoc");
    cfg!(test) || env::current_exe().is_ok_and(is_rustdoc)
}

fn is_own_length(
    Need {
        param,
        formula,
        unit,
    }: &Need,
) -> bool {
    *unit == "element"
        && (param.as_ref()).is_some_and(|(_, name)| *formula == format!("{name}.len()"))
}

fn param(slot: &Slot) -> survey::Param {
    let role = match (slot.buffer, slot.passed()) {
        (Some(buffer), passed) => survey::Role::Buffer {
            is_mutable: buffer.mutable,
            element_bytes: match passed {
                Passed::Buffer(Some(element)) => Some(element.size),
                _ => half(slot),
            },
        },
        _ if is_number(slot.ty) => survey::Role::Plain,
        _ => survey::Role::Unknown,
    };
    let name = name(slot);
    survey::Param { name, role }
}

/// The size of the elements, if they are spelt as one of the `half` crate's types.
fn half(slot: &Slot) -> Option<usize> {
    let text = slot.innermost().to_token_stream().to_string();
    let name = text.rsplit([' ', ':']).next()?;
    Some(
        holes::element(name)
            .filter(|_| ["f16", "bf16"].contains(&name))?
            .size,
    )
}

/// The slot as callers know it, who do not see a `#[value]`.
fn name(slot: &Slot) -> String {
    let variable = lower::variable(slot.param).to_string();
    let place = slot.place.to_string().replace(' ', "");
    let selector = place.strip_prefix(&variable).unwrap_or_default();
    let whole = match &slot.param.role {
        Role::Plain
        | Role::Host
        | Role::Buffer(_)
        | Role::Array(..)
        | Role::Computed(Expr::Closure(_)) => slot.param.name.clone(),
        Role::Computed(
            expr @ (Expr::Call(_)
            | Expr::Field(_)
            | Expr::Index(_)
            | Expr::Lit(_)
            | Expr::MethodCall(_)
            | Expr::Paren(_)
            | Expr::Path(_)),
        ) => quoted(expr),
        Role::Computed(expr) => format!("({})", quoted(expr)),
    };
    whole + selector
}
