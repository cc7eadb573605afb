//! Passes over everything between two entry headers, without tokenising it.

use super::lexer::{is_word, skip_inert};
use super::text::raw_text_end;
use crate::error::Error;
use crate::format::Format;

const ENTRY: &[u8] = b".entry";

/// The bytes that need a closer look. `.entry` is found by its last letter, which is rare in PTX.
///
/// Raw text is looked for only after a brace, since it always stands in a `.code_block`.
static STOPS: [bool; 256] = {
    let mut stops = [false; 256];
    stops[b'/' as usize] = true;
    stops[b'"' as usize] = true;
    stops[b'{' as usize] = true;
    stops[b'}' as usize] = true;
    stops[b'y' as usize] = true;
    stops
};

/// The offset of the next byte of `STOPS`, or the length of the text.
pub(super) fn next_stop(text: &[u8], mut at: usize) -> usize {
    const ONES: u64 = u64::MAX / 255;
    loop {
        // Eight bytes at a time. Each test turns the bytes that it looks for into zeros, and the lowest zero borrows.
        while let Some(bytes) = text[at..].first_chunk() {
            let word = u64::from_le_bytes(*bytes);
            let (slash, quote) = (word ^ (ONES * b'/' as u64), word ^ (ONES * b'"' as u64));
            // `y`, `{` and `}` differ only in two bits.
            let brace = (word | (ONES * 0b110)) ^ (ONES * 0x7f);
            let found = (slash.wrapping_sub(ONES) & !slash
                | quote.wrapping_sub(ONES) & !quote
                | brace.wrapping_sub(ONES) & !brace)
                & (ONES << 7);
            if found != 0 {
                at += found.trailing_zeros() as usize / 8;
                break;
            }
            at += 8;
        }
        if at == text.len() || STOPS[text[at] as usize] {
            return at;
        }
        at += 1;
    }
}

/// The offset just past the next `.entry`, from an offset outside any body.
///
/// Braces serve only to notice a cut-off file, so an unpaired one cannot hide later entries.
pub(super) fn next_entry(text: &[u8], mut at: usize) -> Result<Option<usize>, Error> {
    let len = text.len();
    let mut depth = 0_usize;
    let mut last_brace = at;
    loop {
        at = next_stop(text, at);
        if at == len {
            break;
        }
        match text[at] {
            b'{' => {
                (depth, last_brace) = (depth + 1, at);
                if let Some(end) = raw_text_end(text, at) {
                    at = end;
                    continue;
                }
            }
            b'}' => (depth, last_brace) = (depth.saturating_sub(1), at),
            b'y' if ends_entry(text, at + 1) => return Ok(Some(at + 1)),
            b'y' => {}
            _ => {
                at = skip_inert(text, at)
                    .ok_or_else(|| Error::in_ptx(text, at, "a comment is never closed"))?;
                continue;
            }
        }
        at += 1;
    }
    // A body that stays open, yet ends in a closing brace, more likely has a typo.
    if depth > 0 && memchr::memchr2(b'{', b';', &text[last_brace..]).is_some() {
        return Err(Error::CutOff(Format::Ptx));
    }
    Ok(None)
}

/// Whether the directive `.entry` ends at `end`.
fn ends_entry(text: &[u8], end: usize) -> bool {
    let Some(before) = text[..end].strip_suffix(ENTRY) else {
        return false;
    };
    // Directives need no space between them, but `x.entry` is an instruction or a field.
    let word = before
        .iter()
        .rposition(|&byte| !is_word(byte))
        .map_or(before, |at| &before[at..]);
    let starts = word.len() <= 1 || matches!(word, b".visible" | b".weak" | b".extern");
    starts && !text.get(end).is_some_and(|&byte| is_word(byte))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_next_stop_is_the_first() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..2000 {
            let text = Vec::from_iter((0..rng.usize(..60)).map(|_| rng.u8(..)));
            let first = text.iter().position(|&byte| STOPS[byte as usize]);
            assert_eq!(next_stop(&text, 0), first.unwrap_or(text.len()), "{text:?}");
        }
    }
}
