//! Reads the types of a kernel's parameters from its mangled symbol.

use super::element::{Element, ElementClass};
use crate::names::demangle;

/// The C++ type of a parameter.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum CppType {
    /// A pointer or a reference.
    Pointer {
        /// What it points to, without qualifiers.
        pointee: String,
        /// Whether that is `const`.
        constant: bool,
    },
    /// Any other type, without qualifiers.
    Value(String),
}

/// The types of an entry's `count` parameters. `None` if its symbol does not give just that many,
/// as when it is `extern "C"`, or when Numba has spread an array over several.
pub fn parameter_types(symbol: &str, count: usize) -> Option<Vec<CppType>> {
    let declaration = demangle(symbol)?;
    let (_, parameters) = split_declaration(&declaration);
    let parse = |spelled| {
        let (spelled, _) = unqualified(spelled);
        match spelled.strip_suffix(['*', '&']).map(unqualified) {
            Some((pointee, constant)) => CppType::Pointer {
                pointee: pointee.to_owned(),
                constant,
            },
            None => CppType::Value(spelled.to_owned()),
        }
    };
    (parameters.len() == count).then(|| parameters.into_iter().map(parse).collect())
}

/// The name and the parameters of a kernel, as its demangled `declaration` spells them.
pub fn split_declaration(declaration: &str) -> (&str, Vec<&str>) {
    let Some(open) = declaration.strip_suffix(')') else {
        return (declaration, Vec::new());
    };
    // From the right, since the name may hold parentheses of its own.
    let mut parameters = Vec::new();
    let (mut depth, mut end) = (0_u32, open.len());
    for (at, c) in open.char_indices().rev() {
        match c {
            ',' | '(' if depth == 0 => {
                parameters.push(open[at + 1..end].trim());
                end = at;
                if c == '(' {
                    break;
                }
            }
            ')' | '>' | ']' | '}' => depth += 1,
            '(' | '<' | '[' | '{' => depth = depth.saturating_sub(1),
            _ => {}
        }
    }
    parameters.retain(|parameter| !parameter.is_empty());
    parameters.reverse();
    (open[..end].trim_start_matches("void "), parameters)
}

/// A type without its trailing qualifiers, and whether `const` was among them.
fn unqualified(mut spelled: &str) -> (&str, bool) {
    let mut constant = false;
    while let Some((rest, qualifier @ ("const" | "volatile" | "restrict"))) =
        spelled.rsplit_once(' ')
    {
        constant |= qualifier == "const";
        spelled = rest;
    }
    (spelled, constant)
}

/// The number that a C++ type stands for. `long` has 64 bits, as on Linux.
pub fn cpp_element(spelled: &str) -> Option<Element> {
    use ElementClass::{BFloat, Float, Signed, Unsigned};
    let (class, size) = match spelled {
        "char" | "signed char" => (Signed, 1),
        "bool" | "unsigned char" | "char8_t" => (Unsigned, 1),
        "short" => (Signed, 2),
        "unsigned short" | "char16_t" => (Unsigned, 2),
        "int" => (Signed, 4),
        "unsigned int" | "char32_t" => (Unsigned, 4),
        "long" | "long long" => (Signed, 8),
        "unsigned long" | "unsigned long long" => (Unsigned, 8),
        "__int128" => (Signed, 16),
        "unsigned __int128" => (Unsigned, 16),
        "__half" | "_Float16" => (Float, 2),
        "__nv_bfloat16" => (BFloat, 2),
        "float" => (Float, 4),
        "double" => (Float, 8),
        _ => return None,
    };
    Some(Element { class, size })
}
