//! Reduces the many spellings of a C++ name to one.

use std::borrow::Cow;

const INTEGER_WORDS: [&str; 6] = ["signed", "unsigned", "char", "short", "int", "long"];
/// How nvcc's namespace for what is `static` starts. The rest has a hash of the file's path.
pub(super) const INTERNAL: &str = "_INTERNAL_";

/// A demangled name as the source spells it, without the namespaces that stand for its file and change when that moves.
pub fn source_spelling(name: &str) -> String {
    let name = name.replace("(anonymous namespace)::", "");
    let mut parts = name.split(INTERNAL);
    let mut kept = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        let rest = part.trim_start_matches(is_word).strip_prefix("::");
        match rest.filter(|_| !kept.ends_with(is_word)) {
            Some(rest) => kept += rest,
            None => kept.extend([INTERNAL, part]),
        }
    }
    kept
}

fn is_word(c: char) -> bool {
    c.is_alphanumeric() || c == '_' || c == '$'
}

/// A key that is equal for what a person types and what the demangler prints.
///
/// It ignores spacing, the return type, anonymous namespaces, the side on which `const` stands,
/// and how integers and their types are written.
pub(super) fn key(name: &str) -> String {
    let name = name.replace("(anonymous namespace)::", "");
    let tokens = tokenize(&name);
    let mut rest = tokens.as_slice();
    while let ["__global__" | "void" | ":", tail @ ..] = rest {
        rest = tail;
    }

    let mut out: Vec<Cow<'_, str>> = Vec::new();
    // The depths of template brackets at which a leading `const` awaits the end of its type.
    let mut pending_const = Vec::new();
    let mut depth = 0_usize;
    while let [token, tail @ ..] = rest {
        if matches!(*token, "*" | "&" | "," | "(" | ")" | "[" | ">")
            && pending_const.pop_if(|at| *at == depth).is_some()
        {
            out.push("const".into());
        }
        let previous = out.last().map(AsRef::as_ref);
        let starts_argument = matches!(previous, Some("<" | "(" | ","));
        if starts_argument && let Some(literal) = after_cast(rest) {
            rest = literal;
            continue;
        }
        let integer_words = rest
            .iter()
            .take_while(|word| INTEGER_WORDS.contains(word))
            .count();
        if integer_words > 0 {
            out.extend(integer_type(&rest[..integer_words]).map(Cow::from));
            rest = &rest[integer_words..];
            continue;
        }
        match *token {
            "const" if starts_argument => pending_const.push(depth),
            "void" if previous == Some("(") && tail.first() == Some(&")") => {}
            "__restrict__" | "__restrict" | "restrict" => {}
            "false" => out.push("0".into()),
            "true" => out.push("1".into()),
            _ => {
                out.push(integer(token).map_or(Cow::from(*token), |value| value.to_string().into()))
            }
        }
        match *token {
            "<" => depth += 1,
            ">" => depth = depth.saturating_sub(1),
            _ => {}
        }
        rest = tail;
    }
    out.join(" ")
}

/// The function's own identifier: `scale` for `void img::scale<float>(float*)`.
pub(super) fn identifier(key: &str) -> &str {
    let qualified = key.split(['<', '(']).next().unwrap_or(key);
    qualified
        .split_whitespace()
        .next_back()
        .unwrap_or(qualified)
}

/// Words, and every other character alone.
fn tokenize(text: &str) -> Vec<&str> {
    let mut tokens = Vec::new();
    let mut rest = text.trim_start();
    while let Some(first) = rest.chars().next() {
        let word = rest.find(|c| !is_word(c)).unwrap_or(rest.len());
        let (token, tail) = rest.split_at(word.max(first.len_utf8()));
        tokens.push(token);
        rest = tail.trim_start();
    }
    tokens
}

/// The tokens from the literal on, if they start with a cast of one, as in `(unsigned char)3`.
fn after_cast<'a, 'b>(tokens: &'a [&'b str]) -> Option<&'a [&'b str]> {
    let inside = tokens.strip_prefix(&["("])?;
    let end = inside
        .iter()
        .position(|token| matches!(*token, "(" | ")"))?;
    match &inside[end..] {
        [")", "-", digits, ..] | [")", digits, ..] => integer(digits).map(|_| &inside[end + 1..]),
        _ => None,
    }
}

fn integer(token: &str) -> Option<u128> {
    let digits = token.trim_end_matches(['u', 'U', 'l', 'L']);
    match digits.strip_prefix("0x").or(digits.strip_prefix("0X")) {
        Some(hex) => u128::from_str_radix(hex, 16).ok(),
        None => digits.parse().ok(),
    }
}

/// The sign and the width of a type such as `long unsigned int`.
fn integer_type<'a>(words: &[&'a str]) -> impl Iterator<Item = &'a str> {
    let count = |wanted: &str| words.iter().filter(|word| **word == wanted).count();
    let width = match (count("char"), count("short"), count("long")) {
        (1.., _, _) => "char",
        (_, 1.., _) => "short",
        (_, _, 0) => "int",
        (_, _, 1) => "long",
        _ => "long long",
    };
    let sign = if count("unsigned") > 0 {
        Some("unsigned")
    } else {
        (width == "char" && count("signed") > 0).then_some("signed")
    };
    sign.into_iter().chain([width])
}
