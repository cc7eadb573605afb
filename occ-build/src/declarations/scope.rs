//! Walks the top level of the C, and collects its typedefs, structs, variables and kernels.

use std::collections::HashMap;

use occ_image::built::{Declaration, Declarations, Parameter, SourceType};

use crate::declarations::layout::{self, Declared, Definition};
use crate::declarations::specifiers::{Attributes, arithmetic, is_arithmetic};
use crate::declarations::tokens::Token::{self, Group, Mark, Pack, Word};
use crate::declarations::tokens::number;

/// Starts the name of a class as a base, which lacks the padding at its end.
const AS_BASE: &str = "__SO__";

#[derive(Default)]
struct Scope<'a> {
    found: Declarations,
    typedefs: HashMap<String, Declared>,
    enums: HashMap<&'a str, SourceType>,
    bases: Vec<&'a str>,
    pack: Option<usize>,
    anonymous: usize,
    uses_int128: bool,
}

pub(crate) fn read(tokens: &[Token], uses_int128: bool) -> Declarations {
    let mut scope = Scope {
        uses_int128,
        ..Scope::default()
    };
    let mut start = 0;
    for (index, token) in tokens.iter().enumerate() {
        match (token, &tokens[start..index]) {
            (Pack(limit), _) => scope.pack = *limit,
            (Mark(b';'), item) => scope.item(item),
            (Group(b'{', _), [before @ .., Word(name), Group(b'(', params)])
                if !matches!(*name, "__attribute__" | "__declspec") =>
            {
                if before.contains(&Word("__global__")) {
                    scope.kernel(name, params);
                }
            }
            _ => continue,
        }
        start = index + 1;
    }
    scope.found
}

impl<'a> Scope<'a> {
    fn item(&mut self, tokens: &[Token<'a>]) {
        match tokens {
            [Word("typedef"), rest @ ..] => {
                if let Some(declared) = self.declaration(rest)
                    && let Some(name) = declared.name.clone()
                {
                    self.typedefs.insert(name, declared);
                }
            }
            [Word("struct" | "union" | "enum"), ..] => drop(self.declaration(tokens)),
            _ => drop(self.variable(tokens)),
        }
    }

    fn variable(&mut self, tokens: &[Token<'a>]) -> Option<()> {
        let start = tokens.iter().position(|it| *it == Word("__var_used__"))? + 1;
        let without_value = tokens[start..].split(|it| *it == Mark(b'=')).next()?;
        let declared = self.declaration(without_value)?;
        self.found.variables.insert(declared.name?, declared.ty);
        Some(())
    }

    fn kernel(&mut self, symbol: &str, list: &[Token<'a>]) {
        let mut params = Vec::new();
        if !matches!(list, [] | [Word("void")]) {
            for tokens in list.split(|token| *token == Mark(b',')) {
                let declared = self.declaration(tokens);
                let (name, ty) =
                    declared.map_or((None, SourceType::Unknown), |it| (it.name, it.ty));
                // The front end makes up such names for unnamed parameters and those of a pack.
                let name = name.filter(|name| !name.starts_with("__"));
                params.push(Parameter { name, ty });
            }
        }
        (self.found.kernels).insert(symbol.to_owned(), Declaration { params });
    }

    /// Reads specifiers and one declarator, which may have no name.
    fn declaration(&mut self, tokens: &[Token<'a>]) -> Option<Declared> {
        let (mut attributes, tokens) = Attributes::extract(tokens);
        let (mut named, mut words, mut is_const) = (None, Vec::new(), false);
        let mut rest = &tokens[..];
        loop {
            let mut used = 1;
            match rest {
                [Word("const"), ..] => is_const = true,
                [Word(word), ..] if is_arithmetic(word) => words.push(*word),
                [Word(keyword @ ("struct" | "union" | "enum")), after @ ..] => {
                    let (tag, body) = match after {
                        [Word(tag), Group(b'{', body), ..] => (Some(*tag), Some(&body[..])),
                        [Word(tag), ..] => (Some(*tag), None),
                        [Group(b'{', body), ..] => (None, Some(&body[..])),
                        _ => return None,
                    };
                    used += usize::from(tag.is_some()) + usize::from(body.is_some());
                    named = Some(match *keyword {
                        "enum" => self.enumeration(tag, body, attributes),
                        _ => self.aggregate(*keyword == "union", tag, body, attributes),
                    });
                }
                [Word(name), ..] if named.is_none() && words.is_empty() => {
                    let (ty, was_const) = self.typedef(name, &mut attributes);
                    (named, is_const) = (Some(ty), is_const || was_const);
                }
                _ => break,
            }
            rest = &rest[used..];
        }
        let ty = match named {
            _ if attributes.unknown => SourceType::Unknown,
            Some(ty) if words.is_empty() => ty,
            None if !words.is_empty() => arithmetic(&words, self.uses_int128),
            _ => return None,
        };
        let specified = Declared {
            name: None,
            ty,
            is_const,
            attributes,
        };
        declarator(specified, rest)
    }

    /// The type that `name` stands for, and whether it is `const`.
    fn typedef(&mut self, name: &str, attributes: &mut Attributes) -> (SourceType, bool) {
        let ty = match (name, self.typedefs.get(name)) {
            ("__nv_bool" | "_Bool", _) => SourceType::Bool,
            // The second is `std::size_t`.
            ("size_t" | "_ZSt6size_t", Some(known)) if known.ty == SourceType::int(8, false) => {
                SourceType::Size
            }
            // Whether such an alignment holds depends on the declarator, and it may also lower the natural one.
            (_, Some(known))
                if known.attributes.align.is_some() || known.attributes.from_aligned_typedef =>
            {
                attributes.from_aligned_typedef = true;
                return (known.ty.clone(), known.is_const);
            }
            (_, Some(known)) => return (known.ty.clone(), known.is_const),
            _ if layout::of_vector(name, &self.found).is_some() => self.aggregate_named(name),
            _ => SourceType::Unknown,
        };
        (ty, false)
    }

    fn enumeration(
        &mut self,
        tag: Option<&'a str>,
        body: Option<&[Token]>,
        attributes: Attributes,
    ) -> SourceType {
        let Some(body) = body else {
            let known = tag.and_then(|tag| self.enums.get(tag));
            return known.cloned().unwrap_or(SourceType::Unknown);
        };
        let is_wide = body
            .chunks(1)
            .filter_map(number)
            .any(|it| it >> 16 >> 16 > 0);
        let ty = match is_wide || attributes.packed {
            true => SourceType::Unknown,
            false => SourceType::Enum,
        };
        self.enums.extend(tag.map(|tag| (tag, ty.clone())));
        ty
    }

    fn aggregate(
        &mut self,
        is_union: bool,
        tag: Option<&'a str>,
        body: Option<&[Token<'a>]>,
        attributes: Attributes,
    ) -> SourceType {
        let name = tag.map(cpp_name).unwrap_or_else(|| {
            self.anonymous += 1;
            format!("(anonymous {})", self.anonymous)
        });
        self.bases
            .extend(tag.and_then(|it| it.strip_prefix(AS_BASE)));
        let Some(body) = body else {
            return self.aggregate_named(&name);
        };
        let members = body.split(|token| *token == Mark(b';'));
        let members: Option<Vec<_>> = (members.filter(|tokens| !tokens.is_empty()))
            .map(|tokens| {
                self.declaration(tokens)
                    .filter(|it| !it.attributes.from_aligned_typedef)
            })
            .collect();
        let layout = members.and_then(|members| {
            let definition = Definition {
                is_union,
                members,
                attributes,
                pack: self.pack,
            };
            definition.lay_out(&self.found, &self.bases)
        });
        (self.found.structs).extend(layout.map(|layout| (name.clone(), layout)));
        SourceType::Struct(name)
    }

    fn aggregate_named(&mut self, name: &str) -> SourceType {
        if let Some(layout) = layout::of_vector(name, &self.found) {
            self.found.structs.insert(name.to_owned(), layout);
        }
        SourceType::Struct(name.to_owned())
    }
}

/// Applies a declarator such as `*const (*rows)[4]` to the type so far. A bit-field gives `None`.
fn declarator(mut declared: Declared, tokens: &[&Token]) -> Option<Declared> {
    match tokens {
        [] => {}
        [Word(name)] => declared.name = Some((*name).to_owned()),
        // The front end wraps the name of a parameter that the kernel copies.
        [Word("__val_param"), Group(b'(', name)] => {
            return declarator(declared, &Vec::from_iter(name));
        }
        [Mark(b'*'), rest @ ..] => {
            declared.ty = SourceType::Pointer {
                to: Box::new(declared.ty),
                is_const: std::mem::take(&mut declared.is_const),
            };
            return declarator(declared, rest);
        }
        [Word("const"), rest @ ..] => {
            declared.is_const = true;
            return declarator(declared, rest);
        }
        [rest @ .., Group(b'[', len)] => {
            declared.ty = number(len).map_or(SourceType::Unknown, |len| SourceType::Array {
                of: Box::new(declared.ty),
                len,
            });
            return declarator(declared, rest);
        }
        [Group(b'(', inner)] => return declarator(declared, &Attributes::extract(inner).1),
        [rest @ .., Group(b'(', _)] => {
            (declared.ty, declared.is_const) = (SourceType::Unknown, false);
            return declarator(declared, rest);
        }
        _ => return None,
    }
    Some(declared)
}

fn cpp_name(tag: &str) -> String {
    occ_image::demangle(tag).unwrap_or_else(|| tag.to_owned())
}
