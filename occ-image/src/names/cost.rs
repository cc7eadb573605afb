//! Keeps symbols from the demangler on which it would backtrack for too long.
//!
//! `cpp_demangle` limits its depth but not its work. When it fails inside certain productions of
//! the Itanium grammar it reads them again by another rule, so nesting them takes exponential time.
//! One pass over the symbol estimates how often each byte could be read.

/// How often the average byte may be read. No symbol of Thrust or LLVM exceeds it.
const MAX_READS: usize = 64;

/// A production that an `E` will close.
#[derive(Clone, Copy)]
struct Scope {
    /// The letter that opened it.
    opener: u8,
    /// How often its contents could be read.
    reads: usize,
    /// Whether it is, or is inside, an expression, where pairs of small letters are operators.
    in_expression: bool,
}

pub(super) fn is_affordable(symbol: &str) -> bool {
    let mut budget = symbol.len() * MAX_READS;
    let mut outer = Vec::new();
    let mut scope = Scope {
        opener: b'_',
        reads: 1,
        in_expression: false,
    };
    let mut after_identifier = false;
    let mut rest = &symbol.as_bytes()["_Z".len()..];
    while let [letter, tail @ ..] = rest {
        let Some(left) = budget.checked_sub(scope.reads) else {
            return false;
        };
        budget = left;

        let in_name = matches!(scope.opener, b'N' | b'_');
        let is_identifier = letter.is_ascii_digit() && scope.opener != b'L';
        let in_expression = scope.in_expression;
        let mut open = |opener, retries: usize, is_expression: bool| {
            outer.push(scope);
            scope = Scope {
                opener,
                reads: scope.reads * retries,
                in_expression: scope.in_expression || is_expression,
            };
        };
        let mut next = tail;
        match rest {
            _ if is_identifier => next = skip_identifier(rest),
            [b'I', ..] => open(b'I', if after_identifier || in_name { 1 } else { 2 }, false),
            [b'N' | b'J' | b'F' | b'Z', ..] => open(*letter, 1, false),
            [b'X', ..] => open(b'X', 1, true),
            // In a name, `L` marks internal linkage. Elsewhere it opens a literal.
            [b'L', ..] if !in_name => {
                open(b'L', 4, false);
                next = skip_identifier(tail);
            }
            [b'D', b'T' | b't' | b'O' | b'w', after @ ..] | [b'U', b'l', after @ ..] => {
                open(*letter, 2, *letter == b'D');
                next = after;
            }
            [b'c' | b'i' | b't', b'l', ..]
            | [b'c', b'v', ..]
            | [b's', b'P' | b'o', ..]
            | [b's', b'r', b'0'..=b'9', ..]
                if in_expression =>
            {
                open(*letter, 1, true)
            }
            [b'E', ..] => scope = outer.pop().unwrap_or(scope),
            // A name in `std` is retried like a back-reference.
            [b'S', b't', after @ ..] => next = skip_identifier(after),
            // Back-references, lengths and widths hold digits that start no identifier.
            [b'S' | b'T', b'0'..=b'9' | b'A'..=b'Z', ..] | [b'A', b'0'..=b'9', ..] => {
                next = skip_while(tail, |byte| {
                    byte.is_ascii_digit() || byte.is_ascii_uppercase()
                });
            }
            [b'D', b'v' | b'F' | b'B' | b'U', b'0'..=b'9', after @ ..]
            | [b'U', b't', after @ ..]
            | [b'C' | b'D', b'0'..=b'9', after @ ..] => {
                next = skip_while(after, |byte| byte.is_ascii_digit())
            }
            // No `E` closes these, so they count until their scope ends.
            [b'A', ..] | [b'D', b'v', ..] => {
                (scope.reads, scope.in_expression) = (scope.reads * 2, true)
            }
            [b'C', b'I', ..] | [b'c', b'v', b'T', ..] => scope.reads *= 2,
            [b'n', b'w' | b'a', ..] | [b'd', b'l' | b'a', ..] if in_expression => scope.reads *= 2,
            _ => {}
        }
        (rest, after_identifier) = (next, is_identifier);
    }
    true
}

/// Skips a length and that many bytes, if `text` starts with a digit.
fn skip_identifier(text: &[u8]) -> &[u8] {
    let name = skip_while(text, |byte| byte.is_ascii_digit());
    let digits = &text[..text.len() - name.len()];
    let len = str::from_utf8(digits)
        .ok()
        .and_then(|digits| digits.parse().ok());
    len.and_then(|len: usize| name.get(len..)).unwrap_or(name)
}

fn skip_while(text: &[u8], wanted: impl Fn(u8) -> bool) -> &[u8] {
    &text[text.iter().take_while(|&&byte| wanted(byte)).count()..]
}
