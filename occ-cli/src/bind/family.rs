//! Folds entries such as `add_f32` and `add_f16` into one generic binding.

use std::collections::HashMap;

use occ_image::body::Answer;

use super::definitions::Type;
use super::function::Function;
use super::types::{ADDRESS_BYTES, Choice};

/// The `KernelType::SUFFIX` of each built-in type, with its size.
const SUFFIXES: [(&str, usize); 15] = [
    ("bool", 1),
    ("u8", 1),
    ("i8", 1),
    ("f8_e4m3", 1),
    ("f8_e5m2", 1),
    ("u16", 2),
    ("i16", 2),
    ("f16", 2),
    ("bf16", 2),
    ("u32", 4),
    ("i32", 4),
    ("f32", 4),
    ("u64", 8),
    ("i64", 8),
    ("f64", 8),
];
const LETTERS: [char; 4] = ['T', 'U', 'V', 'W'];

type Suffix = (&'static str, usize);

/// Replaces each family whose members are launched alike by one function, at the place of the first.
pub fn fold(functions: Vec<Function>) -> Vec<Function> {
    let mut families: Vec<Vec<Function>> = Vec::new();
    let mut positions = HashMap::new();
    for function in functions {
        let (words, _) = split(&function.symbols[0]);
        let words: Vec<_> = words
            .into_iter()
            .map(|word| word.map(str::to_owned))
            .collect();
        let position = *positions.entry(words).or_insert(families.len());
        if position == families.len() {
            families.push(Vec::new());
        }
        families[position].push(function);
    }
    let fold = |members: Vec<_>| generic(&members).map_or(members, |function| vec![function]);
    families.into_iter().flat_map(fold).collect()
}

/// The words between a symbol's underscores, with `None` for each type's suffix, and those suffixes.
fn split(symbol: &str) -> (Vec<Option<&str>>, Vec<Suffix>) {
    let (mut words, mut suffixes) = (Vec::new(), Vec::new());
    let mut rest = Some(symbol);
    while let Some(text) = rest {
        let starts = |(name, _): &Suffix| {
            text.strip_prefix(name)
                .is_some_and(|after| after.is_empty() || after.starts_with('_'))
        };
        // In a mangled symbol, a hole would change the length that stands before the name.
        let suffix = SUFFIXES
            .into_iter()
            .find(starts)
            .filter(|_| !symbol.starts_with("_Z"));
        let len = suffix.map_or(text.find('_').unwrap_or(text.len()), |(name, _)| name.len());
        words.push(suffix.is_none().then_some(&text[..len]));
        suffixes.extend(suffix);
        rest = text.get(len + 1..);
    }
    (words, suffixes)
}

fn generic(members: &[Function]) -> Option<Function> {
    let [first, _, ..] = members else {
        return None;
    };
    let is_alike =
        |other: &Function| other.keys == first.keys && other.param_names == first.param_names;
    if !members.iter().all(is_alike) {
        return None;
    }

    // For each type parameter, the suffix that each member has in its place.
    let mut holes: Vec<(char, Vec<Suffix>)> = Vec::new();
    let (mut pattern, mut stem) = (Vec::new(), Vec::new());
    let mut suffixes: Vec<_> = members
        .iter()
        .map(|member| split(&member.symbols[0]).1.into_iter())
        .collect();
    for word in split(&first.symbols[0]).0 {
        let column: Vec<_> = match word {
            Some(_) => Vec::new(),
            None => suffixes.iter_mut().filter_map(Iterator::next).collect(),
        };
        if column.iter().any(|suffix| *suffix != column[0]) {
            let letter = *LETTERS.get(holes.len())?;
            pattern.push(format!("{{{letter}}}"));
            holes.push((letter, column));
        } else {
            let word = word.unwrap_or_else(|| column[0].0);
            pattern.push(Function::literal(word));
            stem.push(word);
        }
    }

    let param = |index: usize| {
        let choices: Vec<_> = members.iter().map(|member| &member.params[index]).collect();
        common(&choices, &holes, first.is_declared)
    };
    let params: Vec<_> = (0..first.params.len()).map(param).collect::<Option<_>>()?;
    let writes_bools = |(letter, suffixes): &(char, Vec<Suffix>)| {
        let is_output = |it: &Choice| it.ty == Type::Generic(*letter) && it.is_mutable();
        suffixes.iter().any(|(name, _)| *name == "bool") && params.iter().any(is_output)
    };
    let obstacle = members.iter().find_map(|member| member.obstacle.clone());
    let bools = (holes.iter().any(writes_bools))
        .then(|| "one of its entries could write a `bool` that is neither 0 nor 1".to_owned());
    Some(Function {
        source_name: stem.join("_"),
        name_key: pattern.join("_"),
        symbols: members
            .iter()
            .map(|member| member.symbols[0].clone())
            .collect(),
        generics: holes.iter().map(|&(letter, _)| letter).collect(),
        keys: first.keys.clone(),
        param_names: first.param_names.clone(),
        is_declared: first.is_declared,
        obstacle: obstacle.or(bools),
        params,
    })
}

/// One choice that is right for a parameter of every member.
fn common(choices: &[&Choice], holes: &[(char, Vec<Suffix>)], has_signs: bool) -> Option<Choice> {
    // A member that shows only its eight bytes, as when it never uses them, takes the others' word.
    let shows = |choice: &&Choice| choice.size.is_some() || choice.written.is_some();
    let shown: Vec<_> = choices.iter().copied().filter(shows).collect();
    let certainty = |choice: &&&Choice| (choice.doubt.is_none(), choice.size.is_some());
    let Some(&best) = shown.iter().rev().max_by_key(certainty) else {
        return Some(choices[0].clone());
    };
    let is_buffer = best.written.is_some();
    if shown
        .iter()
        .any(|choice| choice.written.is_some() != is_buffer)
    {
        return None;
    }
    let written = [Answer::Yes, Answer::Unknown, Answer::No]
        .into_iter()
        .find(|&answer| shown.iter().any(|choice| choice.written == Some(answer)));
    let may_have_size = |choice: &Choice, size| match choice.size {
        None => is_buffer || size == ADDRESS_BYTES,
        Some(found) => found == size,
    };

    let fills = |suffixes: &[Suffix]| {
        choices.iter().zip(suffixes).all(|(choice, &(name, size))| {
            // Kernels often handle floats of one or two bytes as integers.
            let any_class = choice.doubt.is_some() || size <= 2;
            match &choice.ty {
                Type::Number(element) if has_signs && size > 1 && choice.doubt.is_none() => {
                    element.to_string() == name
                }
                Type::Fields(_) | Type::Array(..) => false,
                ty => {
                    may_have_size(choice, size)
                        && (any_class || ty.is_float() == name.contains('f'))
                }
            }
        })
    };
    // Only a type that differs between members shows that it follows the suffix.
    let is_same = shown
        .iter()
        .all(|choice| choice.ty == best.ty && choice.size.is_some());
    let hole = holes
        .iter()
        .find(|(_, suffixes)| best.size.is_some() && fills(suffixes));
    if let Some(&(letter, _)) = hole.filter(|_| !is_same) {
        return Some(Choice {
            ty: Type::Generic(letter),
            size: None,
            written,
            doubt: None,
        });
    }

    let agrees = |choice: &&Choice| {
        let is_open = choice.doubt.is_some() && (is_buffer || choice.size.is_none());
        choice.ty == best.ty || is_open && best.size.is_some_and(|size| may_have_size(choice, size))
    };
    choices.iter().all(agrees).then(|| Choice {
        written,
        ..best.clone()
    })
}
