//! Reading a demangled C++ declaration and its types.

/// The name and the parameters of a kernel, as its `declaration` spells them.
pub fn split(declaration: &str) -> (&str, Vec<&str>) {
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
pub fn unqualified(mut spelled: &str) -> (&str, bool) {
    let mut constant = false;
    while let Some((rest, qualifier @ ("const" | "volatile" | "restrict"))) =
        spelled.rsplit_once(' ')
    {
        constant |= qualifier == "const";
        spelled = rest;
    }
    (spelled, constant)
}

/// What a pointer or reference points to, and whether that is constant.
pub fn pointee(spelled: &str) -> Option<(&str, bool)> {
    spelled.strip_suffix(['*', '&']).map(unqualified)
}

/// The Rust type of a C++ arithmetic type, and its size. `long` has 64 bits, as on Linux.
pub fn scalar(spelled: &str) -> Option<(&'static str, usize)> {
    Some(match spelled {
        "bool" => ("bool", 1),
        "char" | "signed char" => ("i8", 1),
        "unsigned char" | "char8_t" => ("u8", 1),
        "short" => ("i16", 2),
        "unsigned short" | "char16_t" => ("u16", 2),
        "int" => ("i32", 4),
        "unsigned int" | "char32_t" => ("u32", 4),
        "long" | "long long" => ("i64", 8),
        "unsigned long" | "unsigned long long" => ("u64", 8),
        "__int128" => ("i128", 16),
        "unsigned __int128" => ("u128", 16),
        "float" => ("f32", 4),
        "double" => ("f64", 8),
        _ => return None,
    })
}

/// The `half` crate's name for one of CUDA's 16-bit floats.
pub fn half(spelled: &str) -> Option<&'static str> {
    match spelled {
        "__half" | "_Float16" => Some("f16"),
        "__nv_bfloat16" => Some("bf16"),
        _ => None,
    }
}

/// One of CUDA's vector types, such as `float4`.
pub struct Vector {
    pub element: &'static str,
    pub lanes: usize,
    pub size: usize,
    pub align: usize,
}

pub fn vector(spelled: &str) -> Option<Vector> {
    let lanes = spelled
        .chars()
        .last()?
        .to_digit(10)
        .filter(|lanes| (1..=4).contains(lanes))? as usize;
    let element = spelled[..spelled.len() - 1].replace("longlong", "long");
    let (element, each) = match element.strip_prefix('u') {
        Some(signed) => scalar(&format!("unsigned {signed}")),
        None => scalar(&element),
    }
    .filter(|&(element, _)| element != "bool")?;
    let size = each * lanes;
    let align = if lanes == 3 { each } else { size.min(16) };
    Some(Vector {
        element,
        lanes,
        size,
        align,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nested_commas_and_parentheses_stay_inside_their_parameter() {
        let declaration =
            "void (anonymous namespace)::run<1, 2>(Pair<int, float>*, void (*)(int, int), int)";
        let (name, parameters) = split(declaration);
        assert_eq!(name, "(anonymous namespace)::run<1, 2>");
        assert_eq!(
            parameters,
            ["Pair<int, float>*", "void (*)(int, int)", "int"]
        );
        assert_eq!(split("idle()"), ("idle", vec![]));
    }
}
