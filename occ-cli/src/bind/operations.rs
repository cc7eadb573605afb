//! Folds bindings such as `exp_{T}`, `log_{T}` and `sin_{T}` into one, whose caller names the operation.

use super::common;
use super::family::grouped;
use super::function::{Function, Hole, HoleKind};
use super::names::Names;
use super::slots::Slot;

/// Two kernels may look alike by chance.
const FEWEST: usize = 3;

/// Folds those that have the same parameters and keys, and names with something in common.
///
/// `file` stands for the operation where that starts a name.
pub fn fold(functions: Vec<Function>, file: &str) -> Vec<Function> {
    let shared_words: [fn(&str) -> Option<&str>; 3] = [
        |name| name.contains('{').then_some(""),
        |name| name.split_once('_').map(|it| it.0),
        |name| name.rsplit_once('_').map(|it| it.1),
    ];
    shared_words.into_iter().fold(functions, |functions, word| {
        let groups = grouped(functions.into_iter().enumerate(), |(position, function)| {
            let word = word(split(function).0).filter(|_| is_foldable(function));
            (word.map(|it| (it.to_owned(), signature(function)))).ok_or(*position)
        });
        let mut all = Vec::new();
        for group in groups {
            match folded(&Vec::from_iter(group.iter().map(|it| &it.1)), file) {
                Some(function) => all.push((group[0].0, function)),
                None => all.extend(group),
            }
        }
        all.sort_by_key(|it| it.0);
        all.into_iter().map(|it| it.1).collect()
    })
}

/// An overload keeps its name, and a name gets one operation at most.
fn is_foldable(function: &Function) -> bool {
    let name = &function.name_key;
    !name.starts_with("_Z")
        && !name.ends_with(')')
        && !name.contains("{{")
        && !function.params.is_empty()
        && function.holes.iter().all(|it| it.kind == HoleKind::Type)
}

/// A name, and the arguments of its template with their brackets.
fn split(function: &Function) -> (&str, &str) {
    let name = &function.name_key;
    name.split_at(name.find('<').unwrap_or(name.len()))
}

/// All that the members of a family must agree in.
fn signature(function: &Function) -> impl std::hash::Hash + Eq + use<> {
    let params = function.params.iter();
    let params = params.map(|it| {
        (
            it.ty.clone(),
            it.written.is_some(),
            it.is_mutable(),
            it.is_optional,
        )
    });
    let keys = function.keys.undoubted();
    (
        (Vec::from_iter(params), function.param_names.clone()),
        (keys, function.holes.len(), function.obstacle.is_some()),
        split(function).1.to_owned(),
    )
}

fn folded(members: &[&Function], file: &str) -> Option<Function> {
    let first = members.first().filter(|_| members.len() >= FEWEST)?;
    let words = Vec::from_iter(
        members
            .iter()
            .map(|it| Vec::from_iter(split(it).0.split('_'))),
    );
    let spare = words.iter().map(Vec::len).min()? - 1;
    let agree = |at: &dyn Fn(&[&str]) -> usize| {
        words.iter().all(|it| it[at(it)] == words[0][at(&words[0])])
    };
    let after = (0..spare)
        .take_while(|n| agree(&|it| it.len() - 1 - n))
        .count();
    let before = (0..spare - after).take_while(|&n| agree(&|_| n)).count();
    let operations = Vec::from_iter(
        words
            .iter()
            .map(|it| it[before..it.len() - after].join("_")),
    );
    (before + after > 0 && !operations.iter().any(|it| it.contains('{'))).then_some(())?;

    let mut names = Names::with(first.param_names.iter());
    let name = names.of_value(Some("op"), 0);
    let (hole, mut pattern) = (format!("{{{name}}}"), words[0].clone());
    pattern.splice(before..pattern.len() - after, [hole.as_str()]);
    let own = pattern.iter().copied().filter(|it| !it.contains('{'));
    let stem = Vec::from_iter((before == 0).then_some(file).into_iter().chain(own));

    let each = members.iter().zip(operations);
    let column = each.flat_map(|(it, name)| vec![Slot::Text(name); it.symbols.len()]);
    let mut holes = vec![Hole {
        name,
        kind: HoleKind::Value("&str"),
        column: column.collect(),
    }];
    holes.extend(first.holes.iter().enumerate().map(|(position, hole)| {
        Hole {
            column: members
                .iter()
                .flat_map(|it| it.holes[position].column.clone())
                .collect(),
            ..hole.clone()
        }
    }));
    let param = |index: usize| {
        let choices = members.iter().map(|it| &it.params[index]);
        choices.max_by_key(|it| it.doubt.is_some()).cloned()
    };
    Some(Function {
        source_name: stem.join("_"),
        name_key: pattern.join("_") + split(first).1,
        symbols: members.iter().flat_map(|it| it.symbols.clone()).collect(),
        holes,
        keys: common::keys(members, &[]),
        params: (0..first.params.len()).map(param).collect::<Option<_>>()?,
        ..(*first).clone()
    })
}
