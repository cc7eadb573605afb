//! One binding, and its source text.

use occ_image::Entry;
use occ_image::body::{Answer, Facts};
use occ_image::reading::Reading;

use super::definitions::Definitions;
use super::keys::Keys;
use super::names::Names;
use super::types::{self, Choice};
use super::{bounds, declared};
use crate::output::printable;

/// rustfmt's default width.
const LINE: usize = 100;

pub struct Function {
    /// The entry's name in C++. Of a generic binding, what the symbols have in common.
    pub source_name: String,
    /// The value of the `name` key.
    pub name_key: String,
    /// Every entry that it launches.
    pub symbols: Vec<String>,
    pub generics: Vec<char>,
    pub keys: Keys,
    pub params: Vec<Choice>,
    pub param_names: Vec<String>,
    /// Whether the source gave the types, so that their signs are checked.
    pub is_declared: bool,
    /// Why it is not `bounded`.
    pub obstacle: Option<String>,
}

impl Function {
    pub fn new(entry: &Entry, body: Option<(&Reading, &Facts)>) -> Self {
        let facts = body.map(|(_, facts)| facts);
        let mut names = Names::default();
        let (param_names, params) = parameters(entry, facts, &mut names);
        let mut keys = Keys::new(entry, facts, &mut names);
        if let Some(facts) = facts.filter(|_| params.iter().any(Choice::is_mutable)) {
            keys.allow_if_empty(facts);
        }
        let obstacle = match body {
            Some(body) => bounds::obstacle(entry, body, &param_names, &params),
            None => Some("only PTX shows what a kernel accesses".to_owned()),
        };
        Self {
            obstacle,
            source_name: entry.display_name(),
            name_key: Self::literal(&entry.name),
            symbols: vec![entry.name.clone()],
            generics: Vec::new(),
            keys,
            params,
            param_names,
            is_declared: facts.is_some_and(|facts| !facts.declarations.params(entry).is_empty()),
        }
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
        for doubt in &self.keys.doubts {
            text += &format!("    // TODO: {doubt}\n");
        }
        let name_key = (name != self.name_key).then(|| format!("name = {:?}", self.name_key));
        let keys: Vec<_> = name_key.into_iter().chain(self.keys.keys.clone()).collect();
        if !keys.is_empty() {
            text += &format!("    #[kernel({})]\n", keys.join(", "));
        }

        let bounds: Vec<_> = self
            .generics
            .iter()
            .map(|letter| format!("{letter}: KernelType"))
            .collect();
        let head = match bounds.is_empty() {
            true => format!("    pub fn {name}("),
            false => format!("    pub fn {name}<{}>(", bounds.join(", ")),
        };
        let host = self
            .keys
            .host
            .iter()
            .map(|(name, ty)| (format!("#[host] {name}: {ty}"), Vec::new()));
        let params: Vec<_> = (self.param_names.iter().zip(&self.params))
            .map(|(name, choice)| parameter(name, choice, definitions))
            .chain(host)
            .collect();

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
        let (mut text, mut line) = (String::new(), "    /// Launches".to_owned());
        for (position, symbol) in self.symbols.iter().enumerate() {
            let shown = printable(&occ_image::demangle(symbol).unwrap_or_else(|| symbol.clone()));
            let words = match self.symbols.len() - position {
                1 => format!(" `{shown}`."),
                2 => format!(" `{shown}` or"),
                _ => format!(" `{shown}`,"),
            };
            if position > 0 && line.len() + words.len() > LINE {
                text += &format!("{line}\n");
                line = "    ///".to_owned();
            }
            line += &words;
        }
        format!("{text}{line}\n")
    }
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
    let declaration = match choice.written {
        None => format!("{name}: {ty}"),
        Some(Answer::No) => format!("{name}: &[{ty}]"),
        Some(_) => format!("{name}: &mut [{ty}]"),
    };
    (declaration, doubts)
}
