//! One binding, and its source text.

use std::collections::HashSet;

use occ_image::body::{Answer, Facts, parameter_types};
use occ_image::indexing::{Habits, grid_axes, tested_for_null};
use occ_image::reading::Reading;
use occ_image::{Entry, Image, source_spelling};

use super::arguments::Arguments;
use super::block::Evidence;
use super::definitions::Definitions;
use super::keys::{Keys, Written};
use super::names::{Names, lookup_name};
use super::slots::Slot;
use super::types::{self, Choice};
use super::{bounds, declared};
use crate::output::printable;

/// rustfmt's default width.
const LINE: usize = 100;

#[derive(Clone)]
pub struct Function {
    /// The entry's name in C++. Of a family, what the names have in common.
    pub source_name: String,
    /// The name that finds its first entry in the image.
    pub lookup_name: String,
    /// The value of the `name` key.
    pub name_key: String,
    /// Every entry that it launches.
    pub symbols: Vec<String>,
    pub holes: Vec<Hole>,
    pub keys: Keys,
    pub params: Vec<Choice>,
    pub param_names: Vec<String>,
    /// The fields that it tests for null, by the C++ name of their struct and their position in it.
    pub optional_fields: Vec<(String, usize)>,
    /// Whether the source gave the types, so that their signs are checked.
    pub is_declared: bool,
    /// Why it is not `bounded`.
    pub obstacle: Option<String>,
}

/// A `{name}` in the `name` key.
#[derive(Clone)]
pub struct Hole {
    pub name: String,
    pub kind: HoleKind,
    /// What fills it for each of the function's symbols.
    pub column: Vec<Slot>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum HoleKind {
    /// A type parameter.
    Type,
    /// A `#[host]` parameter of this type.
    Value(&'static str),
}

impl Function {
    pub fn new(image: &Image, entry: &Entry, body: Option<(&Reading, &Facts)>) -> Self {
        let facts = body.map(|(_, facts)| facts);
        let mut names = Names::default();
        let (param_names, mut params) = parameters(entry, facts, &mut names);
        let declared = facts.map_or(&[][..], |facts| facts.declarations.params(entry));
        let (mut keys, mut optional_fields) = (Keys::new(entry, &mut names), Vec::new());
        if let Some((reading, facts)) = body {
            if let Ok((kernel, values)) = reading.analysis() {
                let is_typed =
                    !declared.is_empty() || parameter_types(&entry.name, params.len()).is_some();
                if !is_typed {
                    types::doubt_widths(&mut params, values);
                }
                for (index, offset) in tested_for_null(kernel, values) {
                    let Some(choice) = params.get_mut(index) else {
                        continue;
                    };
                    choice.is_optional = choice.written.is_some();
                    let fields = declared
                        .get(index)
                        .map(|it| declared::fields_at(&facts.declarations, &it.ty, offset));
                    optional_fields.extend(
                        fields
                            .and_then(|mut it| it.pop())
                            .map(|(of, at, _)| (of.to_owned(), at)),
                    );
                }
                let evidence = Evidence {
                    entry,
                    facts,
                    axes: &grid_axes(kernel, values),
                    habits: &Habits::of(kernel, values),
                };
                let arguments = Arguments {
                    names: &param_names,
                    choices: &params,
                    declared,
                    declarations: &facts.declarations,
                    read: Default::default(),
                };
                keys.read_indices(&evidence, arguments);
            }
            keys.read_facts(facts, params.iter().any(Choice::is_mutable));
        }
        let obstacle = match body {
            Some(body) => bounds::obstacle(entry, body, &param_names, &params),
            None => Some("only PTX shows what a kernel accesses".to_owned()),
        };
        let finds = |name: &str| image.find(name).is_ok_and(|it| it.name == entry.name);
        let lookup_name = lookup_name(&entry.name, &entry.display_name(), finds);
        Self {
            obstacle,
            source_name: source_spelling(&entry.display_name()),
            name_key: Self::literal(&lookup_name),
            lookup_name,
            symbols: vec![entry.name.clone()],
            holes: Vec::new(),
            keys,
            params,
            param_names,
            optional_fields,
            is_declared: !declared.is_empty(),
        }
    }

    pub fn generics(&self) -> impl Iterator<Item = &str> {
        let types = self.holes.iter().filter(|it| it.kind == HoleKind::Type);
        types.map(|it| it.name.as_str())
    }

    /// `text` as a part of `name`, where single braces would insert a parameter.
    pub fn literal(text: &str) -> String {
        text.replace('{', "{{").replace('}', "}}")
    }

    /// The declaration of a Rust function called `name`.
    pub fn text(&self, name: &str, definitions: &mut Definitions) -> String {
        let mut text = self.doc();
        if let Some(obstacle) = &self.obstacle {
            text += &format!("    // Not `bounded`: {}.\n", printable(obstacle));
        }
        let taken = self
            .param_names
            .iter()
            .chain(self.holes.iter().map(|it| &it.name));
        let Written { keys, host, doubts } = self.keys.write(&mut Names::with(taken));
        for doubt in doubts {
            text += &wrapped("    // TODO:", "    //  ", doubt.split(' '));
        }
        let name_key = (name != self.name_key).then(|| format!("name = {:?}", self.name_key));
        let keys: Vec<_> = name_key.into_iter().chain(keys).collect();
        let attribute = format!("    #[kernel({})]\n", keys.join(", "));
        if attribute.len() > LINE + 1 {
            text += &format!(
                "    #[kernel(\n        {}\n    )]\n",
                keys.join(",\n        ")
            );
        } else if !keys.is_empty() {
            text += &attribute;
        }

        let bounds = Vec::from_iter(self.generics().map(|it| format!("{it}: KernelType")));
        let head = match bounds.is_empty() {
            true => format!("    pub fn {name}("),
            false => format!("    pub fn {name}<{}>(", bounds.join(", ")),
        };
        let of_host = |name: &str, ty: &str| (format!("#[host] {name}: {ty}"), Vec::new());
        let values = self.holes.iter().filter_map(|hole| match hole.kind {
            HoleKind::Value(ty) => Some(of_host(&hole.name, ty)),
            HoleKind::Type => None,
        });
        let own = (self.param_names.iter().zip(&self.params))
            .map(|(name, choice)| parameter(name, choice, definitions));
        let host = host.iter().map(|(name, ty)| of_host(name, ty));
        let params: Vec<_> = values.chain(own).chain(host).collect();

        let inline: Vec<_> = params.iter().map(|(param, _)| param.as_str()).collect();
        let inline = format!("{head}{});\n", inline.join(", "));
        let is_settled = params.iter().all(|(_, doubts)| doubts.is_empty());
        if params.is_empty() || inline.len() <= LINE && is_settled {
            return text + &inline;
        }
        text += &format!("{head}\n");
        for (param, doubts) in params {
            for doubt in doubts {
                text += &format!("        // TODO: {}\n", printable(doubt));
            }
            text += &format!("        {param},\n");
        }
        text + "    );\n"
    }

    fn doc(&self) -> String {
        let count = self.symbols.len();
        if let [symbol] = &self.symbols[..] {
            let shown = occ_image::demangle(symbol).map(|it| source_spelling(&it));
            let shown = printable(shown.as_ref().unwrap_or(symbol));
            return format!("    /// Launches `{shown}`.\n");
        }
        let (mut list, mut combinations) = (String::new(), 1_usize);
        for hole in &self.holes {
            let mut seen = HashSet::new();
            let values = Vec::from_iter(hole.column.iter().filter(|it| seen.insert(*it)));
            combinations = combinations.saturating_mul(values.len());
            let words = values.iter().enumerate().map(|(position, value)| {
                let comma = if position + 1 < values.len() { "," } else { "" };
                format!("`{}`{comma}", printable(&value.shown()))
            });
            list += &wrapped(&format!("    /// - `{}`:", hole.name), "    ///  ", words);
        }
        let gaps = if count < combinations {
            " Not every combination exists."
        } else {
            ""
        };
        format!("    /// Launches one of {count} kernels.{gaps}\n{list}")
    }
}

/// Lines of `words`, of which the first starts with `first` and each other with `next`.
fn wrapped(first: &str, next: &str, words: impl Iterator<Item = impl AsRef<str>>) -> String {
    let (mut text, mut line) = (String::new(), first.to_owned());
    for (position, word) in words.enumerate() {
        if position > 0 && line.len() + word.as_ref().len() >= LINE {
            text += &format!("{line}\n");
            line = next.to_owned();
        }
        line.extend([" ", word.as_ref()]);
    }
    format!("{text}{line}\n")
}

/// The name and the type of each of the kernel's parameters.
pub fn parameters(
    entry: &Entry,
    facts: Option<&Facts>,
    names: &mut Names,
) -> (Vec<String>, Vec<Choice>) {
    let declared = facts.map_or(&[][..], |facts| facts.declarations.params(entry));
    let mut choices = types::choose(entry, facts);
    if let Some(facts) = facts {
        declared::refine(&mut choices, entry, facts);
    }
    let name =
        |index: usize| names.of_value(declared.get(index).and_then(|it| it.name.as_deref()), index);
    ((0..choices.len()).map(name).collect(), choices)
}

/// The declaration of a parameter, and what is unsettled about it.
fn parameter<'a>(
    name: &str,
    choice: &'a Choice,
    definitions: &mut Definitions,
) -> (String, Vec<&'a str>) {
    let ty = definitions.spell(&choice.ty, "'_");
    let mut doubts = Vec::from_iter(choice.doubt.as_deref());
    if choice.written == Some(Answer::Unknown) {
        doubts.push("remove `mut` if it is only read");
    }
    let ty = match choice.written {
        None => ty,
        Some(Answer::No) => format!("&[{ty}]"),
        Some(_) => format!("&mut [{ty}]"),
    };
    let declaration = match choice.is_optional {
        true => format!("{name}: Option<{ty}>"),
        false => format!("{name}: {ty}"),
    };
    (declaration, doubts)
}
