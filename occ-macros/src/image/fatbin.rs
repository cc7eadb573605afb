//! The compile-time check of a binding against a fatbin that `occ-build` did not make, which only warns.

use occ_image::{Difference, Kind, body::FindingKind, reading::Reading};
use quote::ToTokens;

use super::{entries, files::Read};
use crate::{
    ast::Binding,
    findings::{self, Finding},
    lower::Slot,
    name::EntryName,
    quoted::quoted,
};

/// What the PTX of the newest code in the fatbin at `path` has against a binding.
pub fn warnings<'a>(
    read: &Read,
    path: &str,
    binding: &Binding,
    name: &EntryName,
    slots: &[Slot<'a>],
    reading: Option<&Reading>,
) -> Vec<Finding<'a>> {
    let warning = |kind, at: &dyn ToTokens, message| Finding {
        kind,
        message,
        at: at.to_token_stream(),
        only_warns: true,
        unless: None,
    };
    let image = (&read.headers, read.ptx.as_deref());
    let mut found = match name.fixed().map(|name| (name, read.headers.find(name))) {
        None => {
            let variants = entries::check(binding, name, slots, (&read.headers, path));
            let variants = variants.unwrap_or_else(|error| {
                Some(warning(
                    FindingKind::Entry,
                    &binding.ident,
                    error.to_string(),
                ))
            });
            let findings = findings::of(binding, name, slots, image, None, None);
            variants.into_iter().chain(findings).collect()
        }
        Some((_, Err(error))) => {
            let message = format!("the newest code in {path} has {error}");
            vec![warning(FindingKind::Entry, &binding.ident, message)]
        }
        Some((kernel, Ok(entry))) if entry.params.len() != slots.len() => {
            let (found, declared) = (entry.params.len(), slots.len());
            let plural = if found == 1 { "" } else { "s" };
            let message = format!(
                "`{kernel}` has {found} parameter{plural} in {path}, but its binding declares {declared}"
            );
            vec![warning(FindingKind::Types, &binding.ident, message)]
        }
        Some((kernel, Ok(entry))) => {
            let mut found = findings::of(binding, name, slots, image, Some(entry), reading);
            for (index, (slot, param)) in slots.iter().zip(&entry.params).enumerate() {
                let Some(layout) = slot.layout() else {
                    continue;
                };
                let (is, declared) = match (param.mismatch(&layout), param.kind) {
                    (Some(Difference::Size), _) => {
                        (format!("{} bytes", param.size), layout.size.to_string())
                    }
                    (Some(Difference::Kind), Kind::Float) => {
                        ("a float".to_owned(), "not".to_owned())
                    }
                    (Some(Difference::Kind), _) => ("no float".to_owned(), "one".to_owned()),
                    _ => continue,
                };
                let (number, ty) = (index + 1, quoted(slot.ty));
                let message = format!(
                    "parameter {number} of `{kernel}` is {is} in {path}, but `{ty}` is {declared}"
                );
                found.push(warning(FindingKind::Types, slot.ty, message));
            }
            found
        }
    };
    found.retain(|finding| !binding.keys.allowed().any(|kind| kind == finding.kind));
    found.iter_mut().for_each(|it| it.only_warns = true);
    found
}
