//! Whether the fields of a struct are in the order of its source.

use occ_image::{
    Entry,
    body::{Facts, Finding, FindingKind, SourceStruct, first_reordered, is_same_name},
};

use super::param::Param;

/// A constant cannot allocate, so a struct with more fields is not compared.
const MOST_FIELDS: usize = 128;

impl Param {
    /// Whether no fields of the struct at `path` have traded the places that they have in `source`.
    pub const fn keeps_order(&self, path: &[&str], source: &[&str]) -> bool {
        let (fields, mut names, mut at) = (self.fields(), [""; MOST_FIELDS], 0);
        while at < fields.len() && at < MOST_FIELDS {
            if let [first, rest @ ..] = path
                && is_same_name(fields[at].name(), first)
            {
                return fields[at].keeps_order(rest, source);
            }
            names[at] = fields[at].name();
            at += 1;
        }
        !path.is_empty()
            || at < fields.len()
            || first_reordered(source, names.split_at(at).0).is_none()
    }
}

/// The findings about the structs among `params`. Only the first call knows the fields of a generic one.
pub(crate) fn reordered_fields(
    kernel: &str,
    params: &[Param],
    entry: &Entry,
    facts: &Facts,
) -> Vec<Finding> {
    let structs = SourceStruct::all(entry, &facts.declarations).into_iter();
    let findings = structs.filter_map(|source| {
        let param = params.get(source.param)?;
        (!param.keeps_order(&source.path, &source.fields)).then(|| Finding {
            kind: FindingKind::Names,
            slot: None,
            only_warns: false,
            message: source.message(kernel, param.slot(source.param, None).spelled),
        })
    });
    findings.collect()
}
