//! C++ types, as far as a launch is concerned with them.

use std::fmt;

/// The deepest nesting of pointers and arrays that is read from an image.
const MAX_DEPTH: usize = 64;

/// A type with its typedefs resolved, apart from `size_t`. Sizes are in bytes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum SourceType {
    /// `void`, behind a pointer.
    Void,
    /// `bool`.
    Bool,
    /// Plain `char`, whose sign depends on the host.
    Char,
    /// An integer, or an enumeration that states its underlying type.
    Int {
        /// 1, 2, 4 or 8.
        size: usize,
        /// Whether it is signed.
        signed: bool,
    },
    /// `size_t`, which has 8 bytes.
    Size,
    /// `float` or `double`. `__half` and its relatives are structs.
    Float {
        /// 4 or 8.
        size: usize,
    },
    /// An enumeration with no stated underlying type: 4 bytes, of either sign.
    Enum,
    /// A pointer or a reference.
    Pointer {
        /// What it points to.
        to: Box<SourceType>,
        /// Whether that is `const`.
        is_const: bool,
    },
    /// An array of fixed length.
    Array {
        /// Its element.
        of: Box<SourceType>,
        /// The number of elements.
        len: usize,
    },
    /// A struct, class or union, by its C++ name: `img::Tile<4>`, `float4`, `__half`.
    Struct(String),
    /// A function, or a type that could not be recorded with certainty.
    Unknown,
}

/// The types that hold no other, each with its word in an image and in C++.
const SCALARS: [(SourceType, &str, &str); 16] = [
    (SourceType::Void, "void", "void"),
    (SourceType::Bool, "bool", "bool"),
    (SourceType::Char, "char", "char"),
    (SourceType::int(1, true), "i8", "signed char"),
    (SourceType::int(1, false), "u8", "unsigned char"),
    (SourceType::int(2, true), "i16", "short"),
    (SourceType::int(2, false), "u16", "unsigned short"),
    (SourceType::int(4, true), "i32", "int"),
    (SourceType::int(4, false), "u32", "unsigned"),
    (SourceType::int(8, true), "i64", "int64_t"),
    (SourceType::int(8, false), "u64", "uint64_t"),
    (SourceType::Size, "usize", "size_t"),
    (SourceType::Float { size: 4 }, "f32", "float"),
    (SourceType::Float { size: 8 }, "f64", "double"),
    (SourceType::Enum, "enum", "enum"),
    (SourceType::Unknown, "?", "?"),
];

impl SourceType {
    /// An integer of `size` bytes.
    pub const fn int(size: usize, signed: bool) -> Self {
        Self::Int { size, signed }
    }

    /// The element of an array, however many dimensions it has; else the type itself.
    pub fn element(&self) -> &Self {
        match self {
            Self::Array { of, .. } => of.element(),
            other => other,
        }
    }

    fn words(&self) -> (&'static str, &'static str) {
        let scalar = SCALARS.into_iter().find(|(ty, ..)| ty == self);
        scalar.map_or(("?", "?"), |(_, word, cpp)| (word, cpp))
    }

    /// The type as an image holds it, outermost first: `*const [4] f32`.
    pub(super) fn encode(&self) -> String {
        match self {
            Self::Pointer { to, is_const: true } => format!("*const {}", to.encode()),
            Self::Pointer { to, .. } => format!("*mut {}", to.encode()),
            Self::Array { of, len } => format!("[{len}] {}", of.encode()),
            Self::Struct(name) => format!("struct {name}"),
            scalar => scalar.words().0.to_owned(),
        }
    }

    pub(crate) fn decode(text: &str) -> Option<Self> {
        Self::decode_within(text, MAX_DEPTH)
    }

    fn decode_within(text: &str, depth: usize) -> Option<Self> {
        let Some((first, rest)) = text.split_once(' ') else {
            let scalar = SCALARS.into_iter().find(|(_, word, _)| *word == text);
            return scalar.map(|(ty, ..)| ty);
        };
        let inner = || Self::decode_within(rest, depth.checked_sub(1)?).map(Box::new);
        Some(match first {
            "struct" => Self::Struct(rest.to_owned()),
            "*const" | "*mut" => Self::Pointer {
                to: inner()?,
                is_const: first == "*const",
            },
            _ => Self::Array {
                len: first.strip_prefix('[')?.strip_suffix(']')?.parse().ok()?,
                of: inner()?,
            },
        })
    }
}

/// As C++ spells it, for messages: `const float*`.
impl fmt::Display for SourceType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Pointer { to, is_const } => match (is_const, &**to) {
                (false, _) => write!(f, "{to}*"),
                (true, Self::Pointer { .. }) => write!(f, "{to} const*"),
                (true, _) => write!(f, "const {to}*"),
            },
            Self::Array { .. } => {
                let (mut element, mut lens) = (self, String::new());
                while let Self::Array { of, len } = element {
                    lens += &format!("[{len}]");
                    element = of;
                }
                write!(f, "{element}{lens}")
            }
            Self::Struct(name) => f.write_str(name),
            scalar => f.write_str(scalar.words().1),
        }
    }
}
