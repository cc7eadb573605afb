//! Checks the entry of each variant, where the macro can spell its name.

use occ_image::{Entry, Image, body::FindingKind};
use quote::ToTokens;

use crate::{
    ast::Binding,
    findings::Finding,
    lower::Slot,
    name::{EntryName, Hole},
    quoted::quoted,
    variants,
};

/// How many missing entries a message lists.
const SHOWN: usize = 4;

/// The name of each variant's entry, if variants of literal values fill all holes.
fn names(binding: &Binding, name: &EntryName) -> Option<Vec<String>> {
    let mut lists = variants::lists(binding);
    lists.retain(|list| name.reads(&list.ident));
    let list_of = |hole: &Hole| match hole {
        Hole::Value(ident) => lists.iter().position(|list| list.ident == *ident),
        _ => None,
    };
    let holes: Vec<_> = name.holes.iter().map(list_of).collect::<Option<_>>()?;
    let mut variants = vec![Vec::new()];
    for list in &lists {
        let values = list.literals()?;
        let extend = |variant: &Vec<String>| {
            Vec::from_iter(
                values
                    .iter()
                    .map(|value| [&variant[..], std::slice::from_ref(value)].concat()),
            )
        };
        variants = variants.iter().flat_map(extend).collect();
    }
    let spell = |values: Vec<String>| {
        let rest = holes.iter().zip(&name.pieces[1..]);
        rest.fold(name.pieces[0].clone(), |text, (&list, piece)| {
            text + &values[list] + piece
        })
    };
    Some(variants.into_iter().map(spell).collect())
}

/// A call skips a variant that has no entry, so unless all lack one that is only a finding.
pub fn check<'a>(
    binding: &Binding,
    name: &EntryName,
    slots: &[Slot],
    (image, path): (&Image, &str),
) -> syn::Result<Option<Finding<'a>>> {
    let (Some(names), Some(literal)) = (names(binding, name), binding.keys.name.value()) else {
        return Ok(None);
    };
    let (mut found, mut missing) = (Vec::new(), Vec::new());
    for name in &names {
        match image.find(name) {
            Ok(entry) => found.push((name, entry)),
            Err(error) => missing.push((name, error)),
        }
    }
    if let ([], [(_, error), ..]) = (&found[..], &missing[..]) {
        let message = format!("no variant has an entry: {path} has {error}");
        return Err(syn::Error::new_spanned(literal, message));
    }

    // A `requires` may rule out just the variants that have no entry, or an entry that means something else.
    let conditions = &binding.keys.requires.values;
    let are_all_meant = !conditions.iter().any(|it| variants::varies(binding, it));
    let misfits = Vec::from_iter(
        found
            .iter()
            .filter_map(|(name, entry)| misfit(slots, entry, name, path)),
    );
    if let Some(first) = misfits
        .first()
        .filter(|_| are_all_meant || misfits.len() == found.len())
    {
        return Err(syn::Error::new_spanned(literal, first));
    }
    let is_allowed = binding
        .keys
        .allowed()
        .any(|kind| kind == FindingKind::Entry);
    if missing.is_empty() || !are_all_meant || is_allowed {
        return Ok(None);
    }
    let mut listed = Vec::from_iter(
        missing
            .iter()
            .take(SHOWN)
            .map(|(name, _)| format!("`{name}`")),
    );
    listed.extend((missing.len() > SHOWN).then(|| format!("{} more", missing.len() - SHOWN)));
    Ok(Some(Finding {
        kind: FindingKind::Entry,
        message: format!(
            "`{}` skips the variants that {path} has no entry for: {}",
            binding.name(),
            listed.join(", ")
        ),
        at: literal.to_token_stream(),
        only_warns: true,
        unless: None,
    }))
}

/// As far as the spelling of the types tells. The first call checks the rest.
fn misfit(slots: &[Slot], entry: &Entry, name: &str, path: &str) -> Option<String> {
    let (declared, found) = (slots.len(), entry.params.len());
    if declared != found {
        let plural = if found == 1 { "" } else { "s" };
        return Some(format!(
            "`{name}` has {found} parameter{plural} in {path}, but its binding declares {declared}"
        ));
    }
    let mut pairs = slots.iter().zip(&entry.params).enumerate();
    pairs.find_map(|(index, (slot, param))| {
        param.mismatch(&slot.layout()?)?;
        Some(format!(
            "parameter {} of `{name}` in {path} is no `{}`",
            index + 1,
            quoted(slot.ty)
        ))
    })
}
