//! Finds parameters and fields that have the source's names in another order.

use super::binding::Slot;
use crate::entry::Entry;
use crate::source::{Declarations, MAX_NESTING, SourceType};

/// The first position of some names in `given` that have traded places, when compared with `source`.
///
/// Names that merely differ are the author's choice, so each of those names must stand where the source has another of them.
pub const fn first_reordered(source: &[&str], given: &[&str]) -> Option<usize> {
    let mut first = 0;
    while first < given.len() && source.len() == given.len() {
        if cycle_length(source, given, first) > 1 {
            return Some(first);
        }
        first += 1;
    }
    None
}

/// How many steps lead back to `first`, where each goes from a given name to its place in the source; 0 if none do.
const fn cycle_length(source: &[&str], given: &[&str], first: usize) -> usize {
    let (mut at, mut steps) = (first, 1);
    if is_same(source[first], given[first]) {
        return 1;
    }
    while let (Some(next), Some(_)) = (position(source, given[at]), position(given, given[at])) {
        if next == first || steps == given.len() {
            return if next == first { steps } else { 0 };
        }
        (at, steps) = (next, steps + 1);
    }
    0
}

/// Where `name` is, if it is there just once.
const fn position(names: &[&str], name: &str) -> Option<usize> {
    let (mut found, mut at) = (None, 0);
    while at < names.len() {
        if !name.is_empty() && is_same(names[at], name) {
            if found.is_some() {
                return None;
            }
            found = Some(at);
        }
        at += 1;
    }
    found
}

/// Whether two names differ at most by letter case and underscores, as `rowCount` and `row_count` do.
pub const fn is_same(one: &str, other: &str) -> bool {
    let (mut one, mut other) = (one.as_bytes(), other.as_bytes());
    loop {
        match (one, other) {
            ([b'_', rest @ ..], _) => one = rest,
            (_, [b'_', rest @ ..]) => other = rest,
            ([a, left @ ..], [b, right @ ..]) if a.eq_ignore_ascii_case(b) => {
                (one, other) = (left, right);
            }
            _ => return one.is_empty() && other.is_empty(),
        }
    }
}

/// The position in `slots` and the text of a `names` finding about the parameters.
pub(super) fn reordered_params(
    kernel: &str,
    entry: &Entry,
    declarations: &Declarations,
    slots: &[Slot<'_>],
) -> Option<(usize, String)> {
    let params = declarations.params(entry).iter();
    let source: Vec<_> = params.map(|it| it.name.as_deref().unwrap_or("")).collect();
    let slot_of = |param| (slots.iter()).position(|it| it.param == param && it.offset.is_none());
    let given: Vec<_> = (0..source.len())
        .map(|param| slot_of(param).map_or("", |slot| slots[slot].name))
        .collect();
    let first = first_reordered(&source, &given)?;
    let moved = (first..source.len()).filter(|&at| cycle_length(&source, &given, at) > 1);
    let order: Vec<_> = moved.map(|at| source[at]).collect();
    let message = format!(
        "`{kernel}` takes `{}` as parameter {}, but the binding has `{}` there; put them in the order `{}`",
        source[first],
        first + 1,
        given[first],
        order.join(", ")
    );
    Some((slot_of(first)?, message))
}

/// A struct of the source that a parameter is, holds or points to.
#[derive(Clone, Debug)]
pub struct SourceStruct<'a> {
    /// The position of the parameter, from 0.
    pub param: usize,
    /// The fields that lead to it from the parameter.
    pub path: Vec<&'a str>,
    /// Its name in C++.
    pub name: &'a str,
    /// The names of its fields.
    pub fields: Vec<&'a str>,
}

impl<'a> SourceStruct<'a> {
    /// Those of `entry`'s parameters that have fields to reorder.
    pub fn all(entry: &Entry, declarations: &'a Declarations) -> Vec<Self> {
        /// Far more than any kernel has.
        const MOST: usize = 256;
        let params = declarations.params(entry).iter().enumerate();
        let mut pending: Vec<_> = params
            .map(|(param, declared)| match &declared.ty {
                SourceType::Pointer { to, .. } => (param, Vec::new(), &**to),
                ty => (param, Vec::new(), ty),
            })
            .rev()
            .collect();
        let (mut found, mut visited) = (Vec::new(), 0);
        while let Some((param, path, ty)) = pending.pop() {
            let SourceType::Struct(name) = ty else {
                continue;
            };
            let layout = declarations.structs.get(name);
            let Some(layout) = layout.filter(|it| !it.is_union && path.len() < MAX_NESTING) else {
                continue;
            };
            visited += 1;
            if visited > MOST {
                break;
            }
            let names = layout
                .fields
                .iter()
                .map(|it| it.name.as_deref().unwrap_or(""));
            let fields: Vec<_> = names.collect();
            let inner = layout.fields.iter().zip(&fields).rev();
            pending.extend(
                inner.map(|(field, &name)| (param, [&path[..], &[name]].concat(), &field.ty)),
            );
            found.push(Self {
                param,
                path,
                name,
                fields,
            });
        }
        found.retain(|it| it.fields.len() > 1);
        found
    }

    /// The text of a `names` finding about it, where the binding spells the parameter's type as `spelled`.
    pub fn message(&self, kernel: &str, spelled: &str) -> String {
        let place = match self.path.join(".").as_str() {
            "" => format!("`{spelled}`"),
            path => format!("the field `{path}` of `{spelled}`"),
        };
        format!(
            "`{kernel}` takes the struct `{}` in parameter {}, but {place} has its fields in another order; \
             put them in the order `{}`",
            self.name,
            self.param + 1,
            self.fields.join(", ")
        )
    }
}
