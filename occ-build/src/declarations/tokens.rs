//! Splits generated C into words, marks and bracketed groups.

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Token<'a> {
    /// A name, a keyword or a number.
    Word(&'a str),
    Mark(u8),
    /// What lies between an opening bracket, which is given, and its closing one.
    Group(u8, Vec<Token<'a>>),
    /// `#pragma pack`: the largest alignment of a field from here on.
    Pack(Option<usize>),
}

/// Leaves out strings, comments and all other directives.
pub(crate) fn parse(text: &str) -> Vec<Token<'_>> {
    let is_word = |c: char| c.is_ascii_alphanumeric() || c == '_' || c == '$' || !c.is_ascii();
    let (mut tokens, mut open) = (Vec::new(), Vec::new());
    let mut rest = text.trim_start();
    while let Some(first) = rest.chars().next() {
        let end_of = |end: &str| rest.find(end).map_or(rest.len(), |at| at + end.len());
        let len = match first {
            '#' => {
                let line = &rest[..end_of("\n")];
                if let Some(limit) = line.trim_end().strip_prefix("#pragma pack") {
                    let limit = limit.trim_matches(|c: char| !c.is_ascii_digit());
                    tokens.push(Token::Pack(limit.parse().ok()));
                }
                line.len()
            }
            '/' if rest.starts_with("/*") => end_of("*/"),
            '"' | '\'' => literal_len(rest.as_bytes()),
            '(' | '[' | '{' => {
                open.push((first as u8, std::mem::take(&mut tokens)));
                1
            }
            ')' | ']' | '}' => {
                if let Some((bracket, outer)) = open.pop() {
                    let inner = std::mem::replace(&mut tokens, outer);
                    tokens.push(Token::Group(bracket, inner));
                }
                1
            }
            _ if is_word(first) => {
                let len = rest.find(|c| !is_word(c)).unwrap_or(rest.len());
                tokens.push(Token::Word(&rest[..len]));
                len
            }
            _ => {
                tokens.push(Token::Mark(first as u8));
                1
            }
        };
        rest = rest[len..].trim_start();
    }
    open.into_iter().next().map_or(tokens, |(_, top)| top)
}

fn literal_len(text: &[u8]) -> usize {
    let mut at = 1;
    while let Some(&byte) = text.get(at) {
        at += if byte == b'\\' { 2 } else { 1 };
        if byte == text[0] {
            break;
        }
    }
    at.min(text.len())
}

/// The value of a group that holds one decimal number, with any suffix.
pub(crate) fn number(tokens: &[Token]) -> Option<usize> {
    match tokens {
        [Token::Word(word)] => word.trim_end_matches(['U', 'L']).parse().ok(),
        [Token::Group(b'(', inner)] => number(inner),
        _ => None,
    }
}
