//! Undoes what editors and C strings do to PTX.

use std::borrow::Cow;

use super::lexer::{Lexer, skip_inert};

/// The text without byte-order mark or trailing NULs, in an encoding that extends ASCII.
pub(crate) fn decode(bytes: &[u8]) -> Cow<'_, [u8]> {
    let mut text = match bytes {
        [0xef, 0xbb, 0xbf, rest @ ..] => Cow::Borrowed(rest),
        [0xff, 0xfe, rest @ ..] => from_utf16(rest, u16::from_le_bytes),
        [0xfe, 0xff, rest @ ..] => from_utf16(rest, u16::from_be_bytes),
        _ => Cow::Borrowed(bytes),
    };
    let len = len_without_terminator(&text);
    match &mut text {
        Cow::Borrowed(text) => *text = &text[..len],
        Cow::Owned(text) => text.truncate(len),
    }
    // The driver ends a comment only at a line feed, so a lone CR ends lines only where none does.
    if !text.contains(&b'\n') && text.contains(&b'\r') {
        for byte in text.to_mut().iter_mut().filter(|byte| **byte == b'\r') {
            *byte = b'\n';
        }
    }
    text
}

fn from_utf16(bytes: &[u8], unit: fn([u8; 2]) -> u16) -> Cow<'static, [u8]> {
    let units: Vec<u16> = bytes.as_chunks().0.iter().copied().map(unit).collect();
    Cow::Owned(String::from_utf16_lossy(&units).into_bytes())
}

/// An editor may have added a line end after the NUL that NVRTC wrote. DOS ends files with Ctrl-Z.
fn len_without_terminator(text: &[u8]) -> usize {
    let is_terminator = |byte: &u8| matches!(byte, 0 | 0x1a);
    let tail = text
        .iter()
        .rposition(|byte| !is_terminator(byte) && !byte.is_ascii_whitespace())
        .map_or(0, |last| last + 1);
    text[tail..]
        .iter()
        .position(is_terminator)
        .map_or(text.len(), |first| tail + first)
}

/// Where the raw text ends, if the brace at `brace` opens a `.code_block` that has some.
///
/// From ISA 9.4 on, a module may carry source of any language between `.source_begin` and `.source_end`.
pub(crate) fn raw_text_end(text: &[u8], brace: usize) -> Option<usize> {
    const END: &[u8] = b".source_end";
    if !text[..brace].trim_ascii_end().ends_with(b".code_block") {
        return None;
    }
    let mut lexer = Lexer::new(text, brace + 1);
    while lexer.token() != b".source_begin" {
        if matches!(lexer.token(), b"" | b"{" | b"}") {
            return None;
        }
        lexer.advance();
    }
    let start = lexer.offset();
    let found = memchr::memmem::find(&text[start..], END);
    Some(found.map_or(text.len(), |distance| start + distance + END.len()))
}

/// Overwrites the non-ASCII bytes of comments, strings and raw text, for which the driver refuses a module.
pub(crate) fn make_ascii(text: &mut [u8]) {
    if text.is_ascii() {
        return;
    }
    let mut at = 0;
    while let Some(distance) = memchr::memchr3(b'/', b'"', b'{', &text[at..]) {
        let start = at + distance;
        at = match text[start] {
            b'{' => raw_text_end(text, start).unwrap_or(start + 1),
            _ => skip_inert(text, start).unwrap_or(text.len()),
        };
        for byte in text[start..at].iter_mut().filter(|byte| !byte.is_ascii()) {
            *byte = b'?';
        }
    }
}
