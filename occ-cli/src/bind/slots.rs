//! Cuts a kernel's name at the places where the members of a family differ.

use super::function::Function;

/// A built-in `KernelType`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct BuiltIn {
    pub suffix: &'static str,
    pub cpp_name: &'static str,
    pub size: usize,
}

const BUILT_IN: [(&str, &str, usize); 15] = [
    ("bool", "bool", 1),
    ("u8", "unsigned char", 1),
    ("i8", "signed char", 1),
    ("f8_e4m3", "__nv_fp8_e4m3", 1),
    ("f8_e5m2", "__nv_fp8_e5m2", 1),
    ("u16", "unsigned short", 2),
    ("i16", "short", 2),
    ("f16", "__half", 2),
    ("bf16", "__nv_bfloat16", 2),
    ("u32", "unsigned int", 4),
    ("i32", "int", 4),
    ("f32", "float", 4),
    (
        "u64",
        if cfg!(windows) {
            "unsigned long long"
        } else {
            "unsigned long"
        },
        8,
    ),
    ("i64", if cfg!(windows) { "long long" } else { "long" }, 8),
    ("f64", "double", 8),
];

fn built_in() -> impl Iterator<Item = BuiltIn> {
    (BUILT_IN.into_iter()).map(|(suffix, cpp_name, size)| BuiltIn {
        suffix,
        cpp_name,
        size,
    })
}

/// A type's suffix, or an argument of a template.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Slot {
    Type(BuiltIn),
    Number(i64),
    Bool(bool),
    /// Any other argument, as C++ spells it.
    Text(String),
}

impl Slot {
    fn of_argument(spelled: &str) -> Self {
        // The demangler writes an enumerator as `(Mode)2`.
        let literal = match spelled.strip_prefix('(') {
            Some(cast) => cast.rsplit(')').next().unwrap_or(cast),
            None => spelled,
        };
        let number = literal
            .trim_end_matches(['u', 'l'])
            .parse()
            .map(Self::Number);
        let ty = built_in().find(|it| it.cpp_name == spelled).map(Self::Type);
        (ty.or(number.ok()).or(spelled.parse().ok().map(Self::Bool)))
            .unwrap_or_else(|| Self::Text(spelled.to_owned()))
    }

    /// As a caller writes it.
    pub fn shown(&self) -> String {
        match self {
            Self::Type(ty) => ty.suffix.to_owned(),
            Self::Number(number) => number.to_string(),
            Self::Bool(truth) => truth.to_string(),
            Self::Text(text) => format!("{text:?}"),
        }
    }
}

/// A name, as text around its slots.
pub struct Cut {
    /// One more than the slots, with their braces doubled.
    pub pieces: Vec<String>,
    /// Each with its spelling in the name.
    pub slots: Vec<(Slot, String)>,
    pub is_template: bool,
}

impl Cut {
    pub fn of(name: &str) -> Self {
        let mut cut = Self {
            pieces: Vec::new(),
            slots: Vec::new(),
            is_template: name.ends_with('>'),
        };
        let places = match cut.is_template {
            true => arguments(name),
            // In a mangled symbol, a hole would change the length that stands before the name.
            false if name.starts_with("_Z") || name.contains(['<', '(']) => Vec::new(),
            false => suffixes(name),
        };
        let mut end = 0;
        for (start, spelled, slot) in places {
            cut.pieces.push(Function::literal(&name[end..start]));
            cut.slots.push((slot, Function::literal(spelled)));
            end = start + spelled.len();
        }
        cut.pieces.push(Function::literal(&name[end..]));
        cut
    }
}

/// Where a slot starts in a name, how it is spelled there, and what it holds.
type Place<'a> = (usize, &'a str, Slot);

/// The arguments of the template whose list ends `name`.
fn arguments(name: &str) -> Vec<Place<'_>> {
    let (mut places, mut depth, mut end) = (Vec::new(), 0_usize, name.len() - 1);
    for (at, c) in name[..end].char_indices().rev() {
        match c {
            ',' | '<' if depth == 0 => {
                let padded = &name[at + 1..end];
                let (spelled, start) = (padded.trim(), end - padded.trim_start().len());
                // Of `float const*`, only the `float` differs between instances.
                let pointee = spelled.trim_end_matches('*').trim_end_matches(" const");
                let is_built_in = built_in().any(|it| it.cpp_name == pointee);
                let spelled = if is_built_in { pointee } else { spelled };
                places.push((start, spelled, Slot::of_argument(spelled)));
                end = at;
                if c == '<' {
                    places.reverse();
                    return places;
                }
            }
            ')' | '>' | ']' | '}' => depth += 1,
            '(' | '<' | '[' | '{' => depth = depth.saturating_sub(1),
            _ => {}
        }
    }
    Vec::new()
}

/// The words between underscores that name a type.
fn suffixes(name: &str) -> Vec<Place<'_>> {
    let starts = name.match_indices('_').map(|(at, _)| at + 1);
    let place = |start: usize| {
        let ty = built_in().find(|ty| {
            let rest = name[start..].strip_prefix(ty.suffix);
            rest.is_some_and(|it| it.is_empty() || it.starts_with('_'))
        })?;
        Some((start, ty.suffix, Slot::Type(ty)))
    };
    [0].into_iter().chain(starts).filter_map(place).collect()
}
