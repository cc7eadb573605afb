//! The words of C that name a built-in type or change a layout.

use std::ffi::c_long;

use occ_image::built::SourceType;

use crate::declarations::tokens::{Token, number};

/// What `__attribute__` and `__declspec` say about a layout.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Attributes {
    pub align: Option<usize>,
    pub packed: bool,
    /// One of them changes the layout in a way that is not modelled.
    pub unknown: bool,
    /// The type is a typedef with an alignment of its own.
    pub from_aligned_typedef: bool,
}

impl Attributes {
    /// Takes the attributes out of `tokens`, with the qualifiers that say nothing about a layout.
    pub fn extract<'t, 'a>(tokens: &'t [Token<'a>]) -> (Self, Vec<&'t Token<'a>>) {
        let (mut attributes, mut others) = (Self::default(), Vec::new());
        let mut tokens = tokens.iter();
        while let Some(token) = tokens.next() {
            match token {
                Token::Word("__attribute__" | "__declspec") => {
                    if let Some(Token::Group(_, list)) = tokens.next() {
                        attributes.add(list);
                    }
                }
                Token::Word("volatile" | "__restrict__" | "__restrict" | "__extension__") => {}
                other => others.push(other),
            }
        }
        (attributes, others)
    }

    fn add(&mut self, list: &[Token]) {
        for (index, token) in list.iter().enumerate() {
            match token {
                Token::Word(word) => match word.trim_matches('_') {
                    "aligned" | "align" => {
                        let align = list.get(index + 1..index + 2).and_then(number);
                        self.align = self.align.max(align);
                        self.unknown |= align.is_none();
                    }
                    "packed" => self.packed = true,
                    "vector_size" | "mode" => self.unknown = true,
                    _ => {}
                },
                Token::Group(_, inner) => self.add(inner),
                _ => {}
            }
        }
    }
}

pub(crate) fn is_arithmetic(word: &str) -> bool {
    "void char short int long signed unsigned float double __int64"
        .split(' ')
        .any(|known| known == word)
}

/// The type that words such as `unsigned long` name. Device code has the sizes of the host that compiles it.
pub(crate) fn arithmetic(words: &[&str], uses_int128: bool) -> SourceType {
    let count = |word| words.iter().filter(|it| **it == word).count();
    let has = |word| count(word) > 0;
    let int = |size| SourceType::int(size, !has("unsigned"));
    match words {
        ["void"] => SourceType::Void,
        ["char"] => SourceType::Char,
        ["float"] => SourceType::Float { size: 4 },
        ["double"] => SourceType::Float { size: 8 },
        _ if has("double") || has("float") => SourceType::Unknown,
        _ if has("char") => int(1),
        _ if has("short") => int(2),
        _ if count("long") > 1 && uses_int128 => SourceType::Unknown,
        _ if count("long") > 1 || has("__int64") => int(8),
        _ if has("long") => int(size_of::<c_long>()),
        _ => int(4),
    }
}

/// The element, length and alignment of one of CUDA's vector types, such as `float4`, which the C does not define.
pub(crate) fn vector(name: &str) -> Option<(SourceType, usize, usize)> {
    let (name, stated) = match name.split_once('_') {
        Some((name, align)) => (name, Some(align.strip_suffix('a')?.parse().ok()?)),
        None => (name, None),
    };
    let (element, len) = name.split_at_checked(name.len().checked_sub(1)?)?;
    let len = len.parse().ok().filter(|len| (1..=4).contains(len))?;
    let int = |size| (SourceType::int(size, !element.starts_with('u')), size);
    let (element, size) = match element {
        "float" => (SourceType::Float { size: 4 }, 4),
        "double" => (SourceType::Float { size: 8 }, 8),
        "dim" if len == 3 => (SourceType::int(4, false), 4),
        "char" | "uchar" => int(1),
        "short" | "ushort" => int(2),
        "int" | "uint" => int(4),
        "long" | "ulong" => int(size_of::<c_long>()),
        "longlong" | "ulonglong" => int(8),
        _ => return None,
    };
    let natural = if len == 3 { size } else { 16.min(size * len) };
    Some((element, len, stated.unwrap_or(natural)))
}
