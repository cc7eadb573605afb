//! The sizes of C++'s built-in types, by any spelling that finds them in an entry's name.
//!
//! Bindings are checked while they compile, so this repeats in `const` code what `spelling` accepts.

/// The lookup drops this wherever it stands.
const ANONYMOUS: &[u8] = b"(anonymous namespace)::";
/// No word that matters is longer.
const LONGEST_WORD: usize = 16;

/// The size of the scalar type that `name` spells, such as `unsigned` or `const long int`.
///
/// Of several template arguments, as in `int, 4`, the first counts.
pub const fn builtin_size(name: &str) -> Option<usize> {
    let mut rest = name.as_bytes();
    let (mut named, mut is_integer, mut longs) = (None, false, 0);
    loop {
        rest = skip_anonymous(rest);
        match rest {
            [] | [b',' | b'>', ..] => break,
            [byte, tail @ ..] if !is_word(*byte) => match byte {
                // A template, an array, a pointer or a member of a namespace.
                b'<' | b'[' | b'(' | b'*' | b'&' | b':' => return None,
                _ => rest = tail,
            },
            _ => {
                let (mut word, mut len) = ([0; LONGEST_WORD], 0);
                while let [byte, tail @ ..] = rest
                    && is_word(*byte)
                {
                    if len == LONGEST_WORD {
                        return None;
                    }
                    (word[len], len, rest) = (*byte, len + 1, skip_anonymous(tail));
                }
                match word.split_at(len).0 {
                    b"const" | b"volatile" | b"restrict" | b"__restrict" | b"__restrict__" => {}
                    b"signed" | b"unsigned" | b"int" => is_integer = true,
                    b"long" => longs += 1,
                    word => match (size_of_word(word), named) {
                        (None, _) => return None,
                        (Some(size), Some(earlier)) if earlier < size => {}
                        (size, _) => named = size,
                    },
                }
            }
        }
    }
    match (named, longs) {
        (Some(_), _) => named,
        (None, 0) if is_integer => Some(4),
        (None, 0) => None,
        (None, 1) => Some(size_of::<std::ffi::c_long>()),
        (None, _) => Some(8),
    }
}

const fn size_of_word(word: &[u8]) -> Option<usize> {
    Some(match word {
        b"bool" | b"char" | b"char8_t" | b"__nv_fp8_e4m3" | b"__nv_fp8_e5m2" => 1,
        b"short" | b"char16_t" | b"__half" | b"__nv_bfloat16" | b"_Float16" => 2,
        b"float" | b"char32_t" => 4,
        b"double" => 8,
        b"__int128" | b"__float128" => 16,
        _ => return None,
    })
}

/// Outside ASCII, only white space can stand in a built-in type's name, so all of it separates words.
const fn is_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_' || byte == b'$'
}

const fn skip_anonymous(mut text: &[u8]) -> &[u8] {
    while let Some((ANONYMOUS, rest)) = text.split_at_checked(ANONYMOUS.len()) {
        text = rest;
    }
    text
}
