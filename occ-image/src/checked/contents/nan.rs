//! Finds stores of a NaN into buffers of floats.
//!
//! It goes by the buffer's format and the bits that are stored, since the type of a store says little: halves travel in
//! pairs as `b32`, and a copy of floats as integers.

use super::finding::{FindingKind, keep};
use super::shadow;
use super::touches::{Touch, Touches};
use crate::checked::watched::{Contents, Unfollowed, Watched};
use crate::ir::{AccessKind, AtomicOp, FloatFormat};
use crate::ptx::Operand;
use crate::rewrite::{Body, Rewriter, emit};

/// The size of a float, and the leading 32 bits of its infinity.
fn layout(format: FloatFormat) -> Option<(u32, u32)> {
    match format {
        FloatFormat::F16 => Some((2, 0x7c00_0000)),
        FloatFormat::Bf16 => Some((2, 0x7f80_0000)),
        FloatFormat::F32 => Some((4, 0x7f80_0000)),
        FloatFormat::F64 => Some((8, 0x7ff0_0000)),
        FloatFormat::Narrow => None,
    }
}

pub(super) fn add(
    rewriter: &mut Rewriter<'_>,
    touches: &Touches,
    contents: &[Contents],
    watched: &mut Watched,
) {
    let writes = |it: &&Touch| matches!(it.access.kind, AccessKind::Store | AccessKind::Atomic(_));
    for touch in touches.all.iter().filter(writes) {
        let body = &mut rewriter.bodies[touch.function];
        let (words, mut tests) = (words(body, touch), String::new());
        for &buffer in &touch.reach.buffers {
            let Some(layout) = contents.get(buffer).and_then(|it| layout(it.floats?)) else {
                continue;
            };
            if words.is_none() || touch.bytes < layout.0 {
                // A store that may go anywhere is most likely meant for something else.
                let untested = Unfollowed {
                    region: buffer,
                    writer: format!("a store of {} B", touch.bytes),
                };
                if touch.is_traced && !watched.untested_floats.contains(&untested) {
                    watched.untested_floats.push(untested);
                }
            } else if let Some(key) = watched.add_site(touch, FindingKind::NaN, buffer) {
                test(touch, buffer, layout, &mut tests);
                keep(key, &mut tests);
            }
        }
        if let Some(mut before) = words.filter(|_| !tests.is_empty()) {
            shadow::address(body, touch, &mut before);
            let edit = body.edits.at(touch.at);
            edit.before += &before;
            edit.after.insert_str(0, &tests);
        }
    }
}

/// Statements that put what an access stores into `%occ_word`, with its first bytes lowest.
fn words(body: &Body<'_>, touch: &Touch) -> Option<String> {
    let swaps = touch.access.kind == AccessKind::Atomic(AtomicOp::CompareAndSwap);
    let position = usize::from(touch.access.operand) + 1 + usize::from(swaps);
    let lanes = match body.function.statements[touch.at].operands.get(position)? {
        Operand::Vector(lanes) => lanes,
        data => std::slice::from_ref(data),
    };
    let (size, mut out) = (touch.scalar_bytes(), String::new());
    (lanes.len() as u32 * size == touch.bytes).then_some(())?;
    for (lane, start) in lanes.iter().zip((0..).step_by(size as usize)) {
        let (word, bits) = (start / 4, body.bits(lane).unwrap_or(8 * size.max(4)));
        let (value, class) = match *lane {
            Operand::Float(text) if size >= 4 => (text.to_owned(), 'f'),
            _ => (body.name(lane)?, 'b'),
        };
        match bits {
            8 => emit!(out, "cvt.u32.u8 %occ_a, {value};"),
            16 => emit!(
                out,
                "mov.b16 %occ_half, {value}; cvt.u32.u16 %occ_a, %occ_half;"
            ),
            32 => emit!(out, "mov.{class}32 %occ_a, {value};"),
            64 => emit!(
                out,
                "mov.{class}64 %occ_x, {value}; mov.b64 {{%occ_a, %occ_b}}, %occ_x;"
            ),
            _ => return None,
        }
        match start % 4 {
            0 => emit!(out, "mov.b32 %occ_word{word}, %occ_a;"),
            byte => emit!(
                out,
                "bfi.b32 %occ_word{word}, %occ_a, %occ_word{word}, {}, {};",
                8 * byte,
                8 * size
            ),
        }
        if size == 8 {
            emit!(out, "mov.b32 %occ_word{}, %occ_b;", word + 1);
        }
    }
    Some(out)
}

/// Sets `%occ_hit` if the access has put a NaN into the buffer, and `%occ_a` to the offset of the first.
fn test(touch: &Touch, buffer: usize, layout: (u32, u32), out: &mut String) {
    shadow::enter_buffer(buffer, 1, out);
    // What an atomic leaves depends on what was there. It can only be a new NaN if the operand is one, or is infinite.
    if touch.access.kind != AccessKind::Store {
        find(touch.bytes, layout, "ge", out);
        emit!(out, "mov.pred %occ_seen, %occ_hit;");
        for word in 0..touch.bytes.div_ceil(4) {
            emit!(
                out,
                "@%occ_seen ld.volatile.global.u{} %occ_word{word}, [%occ_at+{}];",
                8 * touch.bytes.min(4),
                4 * word
            );
        }
    }
    find(touch.bytes, layout, "gt", out);
}

/// Finds the first float in `%occ_word` whose magnitude compares so with infinity, if `%occ_seen` holds.
fn find(bytes: u32, (size, infinity): (u32, u32), comparison: &str, out: &mut String) {
    emit!(out, "mov.b32 %occ_a, -1;");
    for start in (0..bytes / size).rev().map(|nth| nth * size) {
        let word = start / 4;
        match (size, start % 4) {
            (2, 0) => emit!(out, "shl.b32 %occ_b, %occ_word{word}, 16;"),
            (2, _) => emit!(out, "and.b32 %occ_b, %occ_word{word}, 0xffff0000;"),
            (4, _) => emit!(out, "mov.b32 %occ_b, %occ_word{word};"),
            _ => emit!(
                out,
                "min.u32 %occ_b, %occ_word{word}, 1; or.b32 %occ_b, %occ_b, %occ_word{};",
                word + 1
            ),
        }
        emit!(
            out,
            "and.b32 %occ_b, %occ_b, 0x7fffffff; setp.{comparison}.u32 %occ_hit, %occ_b, {infinity:#x};
selp.b32 %occ_a, {start}, %occ_a, %occ_hit;"
        );
    }
    emit!(out, "setp.ne.and.s32 %occ_hit, %occ_a, -1, %occ_seen;");
}
