//! Folds the instances of a template, and entries such as `add_f32` and `add_f16`, into one binding with holes.

use std::collections::HashMap;
use std::hash::Hash;
use std::mem::discriminant;

use super::common;
use super::definitions::Type;
use super::function::{Function, Hole, HoleKind};
use super::names::Names;
use super::slots::{Cut, Slot};
use super::types::Choice;

const LETTERS: [char; 6] = ['T', 'U', 'V', 'W', 'X', 'Y'];

/// The items that have each key, in the order of the first of each.
pub fn grouped<T, K: Hash + Eq>(
    items: impl IntoIterator<Item = T>,
    key: impl Fn(&T) -> K,
) -> Vec<Vec<T>> {
    let (mut groups, mut positions) = (Vec::<Vec<T>>::new(), HashMap::new());
    for item in items {
        let position = *positions.entry(key(&item)).or_insert(groups.len());
        if position == groups.len() {
            groups.push(Vec::new());
        }
        groups[position].push(item);
    }
    groups
}

type Member<'a> = (&'a Function, Cut);

/// Replaces each family by as few functions as its members' parameters allow.
pub fn fold(functions: &[Function]) -> Vec<Function> {
    let members = functions.iter().map(|it| (it, Cut::of(&it.lookup_name)));
    let families = grouped(members, |(function, cut): &Member<'_>| {
        let kinds = Vec::from_iter(cut.slots.iter().map(|(slot, _)| discriminant(slot)));
        (cut.pieces.clone(), kinds, function.param_names.clone())
    });
    families.iter().flat_map(|it| partition(it)).collect()
}

fn partition(family: &[Member<'_>]) -> Vec<Function> {
    /// Each part is tried with each class, so a family with more classes than this is not sorted out.
    const MOST_CLASSES: usize = 256;
    if let Some(whole) = folded(&Vec::from_iter(family)) {
        return vec![whole];
    }
    // The members of a class have the same types in their names and their parameters, so one can stand for all.
    let classes = grouped(family, |(function, cut)| {
        let types = cut.slots.iter().filter(|it| matches!(it.0, Slot::Type(_)));
        let params = function
            .params
            .iter()
            .map(|it| (it.ty.clone(), it.written.is_some()));
        (Vec::from_iter(types.cloned()), Vec::from_iter(params))
    });
    let mut parts: Vec<Vec<&[&Member<'_>]>> = Vec::new();
    for class in &classes {
        let fits = |part: &&mut Vec<&[&Member<'_>]>| {
            let firsts = part.iter().map(|it| it[0]).chain([class[0]]);
            classes.len() <= MOST_CLASSES && folded(&Vec::from_iter(firsts)).is_some()
        };
        match parts.iter_mut().find(fits) {
            Some(part) => part.push(class),
            None => parts.push(vec![class]),
        }
    }
    let fold = |part: Vec<&[&Member<'_>]>| {
        let members = part.concat();
        let apart = || members.iter().map(|it| it.0.clone()).collect();
        folded(&members).map_or_else(apart, |it| vec![it])
    };
    parts.into_iter().flat_map(fold).collect()
}

/// One function for all of `members`, if their parameters allow that.
fn folded(members: &[&Member<'_>]) -> Option<Function> {
    let (first, cut) = members.first()?;
    if members.len() == 1 {
        return Some((*first).clone());
    }
    let mut names = Names::with(first.param_names.iter().chain([&first.keys.block_name]));
    let (mut holes, mut letters) = (Vec::<Hole>::new(), LETTERS.into_iter());
    let (mut name_key, mut stem) = (cut.pieces[0].clone(), cut.pieces[0].clone());
    for (position, ((slot, spelled), after)) in cut.slots.iter().zip(&cut.pieces[1..]).enumerate() {
        let column = Vec::from_iter(members.iter().map(|it| it.1.slots[position].0.clone()));
        if column.iter().all(|it| it == slot) {
            name_key.extend([spelled, after].map(String::as_str));
            stem.extend([spelled, after].map(String::as_str));
            continue;
        }
        if let Some(twin) = holes.iter().find(|it| it.column == column) {
            name_key += &format!("{{{}}}{after}", twin.name);
            stem += after;
            continue;
        }
        let (name, kind) = match slot {
            Slot::Type(_) => (letters.next()?.to_string(), HoleKind::Type),
            _ => (
                names.of_value(Some(&format!("t{position}")), 0),
                HoleKind::Value(rust_type(&column)),
            ),
        };
        name_key += &format!("{{{name}}}{after}");
        stem += after;
        holes.push(Hole { name, kind, column });
    }

    let functions = Vec::from_iter(members.iter().map(|it| it.0));
    let param = |index: usize| {
        let choices = Vec::from_iter(functions.iter().map(|it| &it.params[index]));
        common::parameter(&choices, &holes, first.is_declared)
    };
    let params: Vec<_> = (0..first.params.len()).map(param).collect::<Option<_>>()?;
    let keys = common::keys(&functions, &holes);
    let keeps_type = |&index: &usize| {
        functions
            .iter()
            .all(|it| it.params[index].ty == params[index].ty)
    };
    (!holes.is_empty() && keys.read.iter().all(keeps_type)).then_some(())?;

    let writes_bools = |hole: &Hole| {
        let is_output = |it: &Choice| it.ty == Type::Generic(hole.name.clone()) && it.is_mutable();
        hole.column.iter().any(|it| it.shown() == "bool") && params.iter().any(is_output)
    };
    let bools = (holes.iter().any(writes_bools))
        .then(|| "one of its entries could write a `bool` that is neither 0 nor 1".to_owned());
    let obstacle = functions.iter().find_map(|it| it.obstacle.clone());
    Some(Function {
        source_name: match cut.is_template {
            true => cut.pieces[0].clone(),
            false => stem,
        },
        name_key,
        symbols: functions.iter().map(|it| it.symbols[0].clone()).collect(),
        holes,
        keys,
        params,
        obstacle: obstacle.or(bools),
        ..(*first).clone()
    })
}

/// The type in which a caller passes these arguments of a template.
fn rust_type(column: &[Slot]) -> &'static str {
    let is_small = |it: &Slot| matches!(*it, Slot::Number(it) if u32::try_from(it).is_ok());
    match column[0] {
        Slot::Number(_) if column.iter().all(is_small) => "u32",
        Slot::Number(_) => "i64",
        Slot::Bool(_) => "bool",
        Slot::Type(_) | Slot::Text(_) => "&str",
    }
}
