//! Reads and writes the shadow of an access, which lies `offset` bytes past `%occ_shadow` if `%occ_seen` holds.

use super::touches::Touch;
use crate::checked::watched::Shadows;
use crate::rewrite::{Body, emit};

/// The widest access that every GPU has.
const VECTOR_BYTES: u32 = 16;

/// Sets `%occ_at` to the 64-bit address of an access, and `%occ_runs` to whether it runs and is aligned.
pub(super) fn address(body: &Body<'_>, touch: &Touch, out: &mut String) {
    touch.pointer.write("%occ_at", 64, out);
    emit!(
        out,
        "{} cvt.u32.u64 %occ_a, %occ_at; and.b32 %occ_a, %occ_a, {}; setp.eq.and.u32 %occ_runs, %occ_a, 0, %occ_runs;",
        body.guard_into(touch.at, "%occ_runs"),
        touch.bytes - 1
    );
}

/// After [`address`], sets `%occ_into` to the offset in a buffer, and `%occ_seen` to whether any of `bytes` lie there.
pub(super) fn enter_buffer(buffer: usize, bytes: u32, out: &mut String) {
    let ([start, size, _], before) = (Shadows::operands(Some(buffer)), bytes - 1);
    emit!(
        out,
        "ld.const.u64 %occ_x, {start}; sub.s64 %occ_into, %occ_at, %occ_x; add.s64 %occ_x, %occ_into, {before};
ld.const.u64 %occ_y, {size}; add.s64 %occ_y, %occ_y, {before}; setp.lt.and.u64 %occ_seen, %occ_x, %occ_y, %occ_runs;"
    );
}

/// Marks `bytes` as written.
pub(super) fn mark(bytes: u32, offset: i64, order: &str, out: &mut String) {
    let (ty, zeros) = match bytes {
        VECTOR_BYTES.. => ("v2.u64".to_owned(), "{0, 0}"),
        _ => (format!("u{}", 8 * bytes), "0"),
    };
    for start in (0..bytes).step_by(VECTOR_BYTES as usize) {
        let offset = offset + i64::from(start);
        emit!(
            out,
            "@%occ_seen st{order}.global.{ty} [%occ_shadow+{offset}], {zeros};"
        );
    }
}

/// Loads the shadow of each of an access's values. For each, it gives a statement that sets `%occ_hit` if the value is
/// unwritten. One with any written byte is not, since the others may be padding or a neighbour that goes unused.
pub(super) fn load(touch: &Touch, offset: i64, order: &str, out: &mut String) -> Vec<String> {
    let size = touch.scalar_bytes();
    let (name, bits) = match size {
        ..=4 => ("%occ_word", 32),
        8 => ("%occ_pair", 64),
        _ => return Vec::new(),
    };
    let registers = Vec::from_iter((0..touch.bytes / size).map(|lane| format!("{name}{lane}")));
    let each = (VECTOR_BYTES / size).min(4) as usize;
    for (nth, lanes) in registers.chunks(each).enumerate() {
        for lane in lanes {
            emit!(out, "mov.b{bits} {lane}, 0;");
        }
        let (vector, to) = match lanes {
            [only] => (String::new(), only.clone()),
            _ => (
                format!(".v{}", lanes.len()),
                format!("{{{}}}", lanes.join(", ")),
            ),
        };
        emit!(
            out,
            "@%occ_seen ld{order}.global{vector}.u{} {to}, [%occ_shadow+{}];",
            8 * size,
            offset + (nth * each) as i64 * i64::from(size)
        );
    }
    let unwritten = u64::MAX >> (64 - 8 * size);
    let test = |lane| format!("setp.eq.u{bits} %occ_hit, {lane}, {unwritten:#x};");
    registers.iter().map(test).collect()
}
