//! Finds reads of the unwritten parts of buffers.
//!
//! A compiler cannot know that such a load is harmless, so it makes none that the source lacks. It may only widen one.

use super::finding::{FindingKind, keep};
use super::shadow;
use super::touches::{Touch, Touches};
use crate::checked::watched::{
    Contents, EDGES, MAX_EDGES, SCAN, Shadows, UNWRITTEN, Unfollowed, Watched,
};
use crate::ir::{AccessKind, Kernel};
use crate::ptx::Operand;
use crate::rewrite::{Body, Rewriter, emit};

/// Other blocks write a shadow, and the kernel may be ordered with them in a way that leaves this SM's cache stale.
const ORDER: &str = ".volatile";

pub(super) fn add(
    rewriter: &mut Rewriter<'_>,
    kernel: &Kernel,
    touches: &Touches,
    contents: &[Contents],
    watched: &mut Watched,
) {
    let mut followed = Vec::new();
    for region in (0..contents.len()).filter(|&it| contents[it].has_shadow) {
        match touches.unfollowed.get(&region).cloned() {
            Some(writer) => watched.unfollowed.push(Unfollowed { region, writer }),
            None => followed.push(region),
        }
    }
    watched.has_scan = !followed.is_empty();
    if watched.has_scan {
        rewriter.declarations += &scan();
    }
    for touch in &touches.all {
        let (body, mut out) = (&mut rewriter.bodies[touch.function], String::new());
        for &buffer in followed
            .iter()
            .filter(|it| touch.reach.buffers.contains(it))
        {
            if out.is_empty() {
                shadow::address(body, touch, &mut out);
            }
            shadow::enter_buffer(buffer, touch.bytes, &mut out);
            let [.., shadow] = Shadows::operands(Some(buffer));
            emit!(
                out,
                "ld.const.u64 %occ_shadow, {shadow}; add.s64 %occ_shadow, %occ_shadow, %occ_into;"
            );
            let lanes = lanes_read(body, kernel, touch);
            if !lanes.is_empty()
                && let Some(key) = watched.add_site(touch, FindingKind::BufferRead, buffer)
            {
                test(touch, &lanes, contents[buffer].padded, &mut out);
                keep(key, &mut out);
            }
            if touch.marks() {
                shadow::mark(touch.bytes, 0, "", &mut out);
            }
        }
        body.edits.at(touch.at).before += &out;
    }
}

/// The positions of the values that it reads and uses.
fn lanes_read(body: &Body<'_>, kernel: &Kernel, touch: &Touch) -> Vec<u32> {
    let size = touch.scalar_bytes();
    let is_whole_copy = || match body.function.statements[touch.at].operands.get(3) {
        Some(&Operand::Integer(bytes)) => bytes == i64::from(touch.bytes),
        Some(_) => kernel[touch.values[0]].args.len() == 1,
        None => true,
    };
    let is_read = |&lane: &u32| match touch.access.kind {
        _ if !touch.access.reads || size > 8 => false,
        AccessKind::AsyncCopy => is_whole_copy(),
        _ if touch.updates() => true,
        _ => {
            let mut results = touch.values.iter().flat_map(|&it| kernel.results(it));
            let mask = body.gaps[touch.at].used_bytes.unwrap_or(u64::MAX);
            results.any(|it| u32::from(it.0) == lane)
                && mask >> (lane * size) & ((1 << size) - 1) != 0
        }
    };
    (0..touch.bytes / size).filter(is_read).collect()
}

/// Sets `%occ_hit` if one of the `lanes` is unwritten, and `%occ_a` to the offset of the first.
fn test(touch: &Touch, lanes: &[u32], padded: Option<u32>, out: &mut String) {
    let tests = shadow::load(touch, 0, ORDER, out);
    emit!(out, "mov.b32 %occ_a, -1;");
    for &lane in lanes.iter().rev() {
        let (test, offset) = (&tests[lane as usize], lane * touch.scalar_bytes());
        emit!(out, "{test}");
        // A copy of a struct reads its padding too. Its first byte is none, so that says whether it was written.
        if let Some(size @ 2..) = padded {
            emit!(
                out,
                "cvt.u32.u64 %occ_b, %occ_into; add.s32 %occ_b, %occ_b, {offset}; rem.u32 %occ_c, %occ_b, {size};
sub.s32 %occ_c, {offset}, %occ_c; cvt.s64.s32 %occ_x, %occ_c; add.s64 %occ_x, %occ_x, %occ_shadow;
setp.ge.and.s64 %occ_hit, %occ_into, 0, %occ_hit; mov.b32 %occ_b, 0; @%occ_hit ld{ORDER}.global.u8 %occ_b, [%occ_x];
setp.ne.u32 %occ_hit, %occ_b, 0;"
            );
        }
        emit!(out, "selp.b32 %occ_a, {offset}, %occ_a, %occ_hit;");
    }
    emit!(out, "setp.ne.s32 %occ_hit, %occ_a, -1;");
}

/// The entry [`SCAN`], and its variable. An element is unwritten if all its bytes are.
fn scan() -> String {
    let is_unwritten = |result: &str, element: &str| {
        format!(
            "setp.lt.u64 %{result}, {element}, %count; mad.lo.u64 %at, {element}, %size, %shadow; add.s64 %end, %at, %size;
${result}: setp.lt.and.u64 %p, %at, %end, %{result}; @!%p bra ${result}_known;
ld.global.u8 %byte, [%at]; setp.eq.u32 %{result}, %byte, {UNWRITTEN}; add.s64 %at, %at, 1; bra ${result};
${result}_known:"
        )
    };
    let (own, last) = (
        is_unwritten("own", "%element"),
        is_unwritten("last", "%before"),
    );
    let (entry, words) = (SCAN.to_string_lossy(), 2 + MAX_EDGES);
    format!(
        ".visible .global .align 8 .b64 {EDGES}[{words}];
.visible .entry {entry}(.param .u64 occ_shadow, .param .u64 occ_count, .param .u64 occ_size)
{{
.reg .pred %p, %own, %last; .reg .b32 %i, %n, %byte; .reg .b64 %shadow, %count, %size, %element, %before, %at, %end;
ld.param.u64 %shadow, [occ_shadow]; ld.param.u64 %count, [occ_count]; ld.param.u64 %size, [occ_size];
mov.u32 %i, %tid.x; cvt.u64.u32 %element, %i; mov.u32 %i, %ctaid.x; mov.u32 %n, %ntid.x;
mad.wide.u32 %element, %i, %n, %element; sub.s64 %before, %element, 1;
{own}
{last}
xor.pred %p, %own, %last; @!%p ret;
@%own red.global.min.u64 [{EDGES}], %element;
atom.global.add.u64 %at, [{EDGES}+8], 1; setp.lt.u64 %p, %at, {MAX_EDGES};
mov.u64 %end, {EDGES}; mad.lo.u64 %at, %at, 8, %end; @%p st.global.u64 [%at+16], %element;
ret;
}}
"
    )
}
