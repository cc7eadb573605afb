//! Finds reads of shared memory that the block has not written.
//!
//! Each block has a shadow in global memory, which starts at its lowest shared variable. A compiler may hoist a load of
//! shared memory above its condition, so a load only [taints](super::taint) its value, and a use of that is the finding.

use std::collections::BTreeMap;

use super::finding::{FindingKind, SITE_BITS, symbol};
use super::shadow;
use super::taint::{self, token};
use super::touches::{Touch, Touches};
use crate::checked::bounds::Pointer;
use crate::checked::interface::Region;
use crate::checked::report::BLOCK_NUMBER;
use crate::checked::sites::Sites;
use crate::checked::watched::{Contents, SHADOW_ALIGN, Shadows, Unfollowed, Watched};
use crate::ir::{AccessKind, Kernel};
use crate::ptx::Operand;
use crate::rewrite::{Body, Rewriter, emit};

pub(super) fn add(
    rewriter: &mut Rewriter<'_>,
    kernel: &Kernel,
    sites: &Sites,
    touches: &Touches,
    contents: &[Contents],
    watched: &mut Watched,
) {
    let shared = || {
        touches
            .all
            .iter()
            .filter(|it| !it.reach.variables.is_empty())
    };
    let unfollowed = unfollowed(sites, touches);
    let is_read = |it: &Touch| matches!(it.access.kind, AccessKind::Load | AccessKind::Atomic(_));
    let is_tested = |it: &Touch| {
        is_read(it)
            && !it
                .reach
                .variables
                .iter()
                .any(|it| unfollowed.contains_key(it))
    };
    for (&region, &writer) in &unfollowed {
        if shared().any(|it| is_read(it) && it.reach.variables.contains(&region)) {
            let writer = writer.to_owned();
            watched.unfollowed.push(Unfollowed { region, writer });
        }
    }
    if !shared().any(is_tested) {
        return;
    }
    watched.shared = Vec::from_iter(touches.variables.iter().copied());
    let start = start(sites, &watched.shared);
    for (function, body) in rewriter.bodies.iter_mut().enumerate() {
        let own = || shared().filter(|it| it.function == function);
        let seeds = own().filter(|it| is_tested(it) && !it.updates());
        let seeds = Vec::from_iter(seeds.flat_map(|it| results(body, it)).flatten());
        body.start += &start;
        taint::add(body, (function, kernel), &seeds, touches, contents);
        for touch in own().filter(|it| is_tested(it) || it.marks()) {
            let mut out = String::new();
            let offset = locate(body, touch, &mut out);
            let order = if touch.access.is_strong {
                ".volatile"
            } else {
                ""
            };
            if is_tested(touch)
                && let Some(key) = watched.add_site(touch, FindingKind::SharedRead, 0)
            {
                let tests = shadow::load(touch, offset, order, &mut out);
                give_tokens(body, touch, key, &tests, &mut out);
            }
            if touch.marks() {
                shadow::mark(touch.bytes, offset, order, &mut out);
            }
            body.edits.at(touch.at).before += &out;
        }
    }
}

/// The variables with writes that are not followed. The arrays in dynamic shared memory are all the same memory.
fn unfollowed<'t>(sites: &Sites, touches: &'t Touches) -> BTreeMap<usize, &'t str> {
    let is_dynamic = |it: usize| matches!(sites.regions[it], Region::Variable { size: None, .. });
    let writer = |region: usize| {
        let is_same = |other: usize| other == region || is_dynamic(other) && is_dynamic(region);
        let (_, writer) = touches.unfollowed.iter().find(|it| is_same(*it.0))?;
        Some((region, &**writer))
    };
    touches
        .variables
        .iter()
        .copied()
        .filter_map(writer)
        .collect()
}

/// Sets `%occ_lowest` to the address at which the shadow starts, `%occ_own` to the block's, and `%occ_limit` to its size.
fn start(sites: &Sites, variables: &[usize]) -> String {
    let mut out = "mov.b32 %occ_lowest, -1;\n".to_owned();
    for &region in variables {
        emit!(
            out,
            "mov.u32 %occ_a, {}; min.u32 %occ_lowest, %occ_lowest, %occ_a;",
            symbol(sites, region)
        );
    }
    let [first, bytes, blocks] = Shadows::operands(None);
    emit!(
        out,
        "and.b32 %occ_lowest, %occ_lowest, -{SHADOW_ALIGN};
{{\n.reg .b32 %i, %n, %j; .reg .b64 %number, %part;\n{BLOCK_NUMBER}
ld.const.u64 %occ_own, {first}; ld.const.u64 %occ_x, {bytes}; mad.lo.u64 %occ_own, %number, %occ_x, %occ_own;
ld.const.u64 %occ_y, {blocks}; setp.lt.u64 %occ_hit, %number, %occ_y;
cvt.u32.u64 %occ_limit, %occ_x; selp.b32 %occ_limit, %occ_limit, 0, %occ_hit;\n}}"
    );
    out
}

/// Sets `%occ_index` to an access's place in the block's shadow, and `%occ_shadow` and `%occ_seen` as [`shadow`] needs
/// them. The offset that it gives stays apart, so that accesses with one base share most of this.
fn locate(body: &Body<'_>, touch: &Touch, out: &mut String) -> i64 {
    let pointer = &touch.pointer;
    let offset = i16::try_from(pointer.offset).map_or(0, i64::from);
    // A variable's name stands for its address in its own space.
    if touch.access.space.is_none() && pointer.bits.is_some() {
        shadow::address(body, touch, out);
        emit!(
            out,
            "cvt.u64.u32 %occ_x, %occ_lowest; cvta.shared.u64 %occ_x, %occ_x; sub.s64 %occ_x, %occ_at, %occ_x;
cvt.u64.u32 %occ_y, %occ_limit; setp.lt.and.u64 %occ_seen, %occ_x, %occ_y, %occ_runs;
cvt.u32.u64 %occ_index, %occ_x; add.s64 %occ_shadow, %occ_own, %occ_x;"
        );
        return 0;
    }
    let base = Pointer {
        offset: pointer.offset - offset,
        ..pointer.clone()
    };
    base.write("%occ_base", 32, out);
    let low_bits = i64::from(touch.bytes - 1);
    emit!(
        out,
        "{} sub.s32 %occ_base, %occ_base, %occ_lowest; and.b32 %occ_a, %occ_base, {low_bits};
setp.eq.and.u32 %occ_runs, %occ_a, {}, %occ_runs; add.s32 %occ_index, %occ_base, {offset};
setp.lt.and.u32 %occ_seen, %occ_index, %occ_limit, %occ_runs;
cvt.s64.s32 %occ_shadow, %occ_base; add.s64 %occ_shadow, %occ_shadow, %occ_own;",
        body.guard_into(touch.at, "%occ_runs"),
        -offset & low_bits
    );
    offset
}

/// The register that gets each of an access's values.
fn results(body: &Body<'_>, touch: &Touch) -> Vec<Option<usize>> {
    let mut results = Vec::new();
    if let Some(destination) = body.function.statements[touch.at].destination() {
        destination.each(&mut |part| {
            results.push(match *part {
                Operand::Register(register) => Some(register),
                _ => None,
            });
        });
    }
    let is_each_its_own = results.len() == usize::from(touch.access.lanes);
    if is_each_its_own { results } else { Vec::new() }
}

/// Taints each value that is unwritten. An atomic uses it at once.
fn give_tokens(body: &Body<'_>, touch: &Touch, key: u64, tests: &[String], out: &mut String) {
    let results = results(body, touch);
    for (lane, test) in tests.iter().enumerate() {
        // The token is the complement of the key.
        let offset = lane as u64 * u64::from(touch.scalar_bytes());
        let (step, first) = (-(1 << SITE_BITS), !(key + (offset << SITE_BITS)) as i32);
        emit!(
            out,
            "{test} mad.lo.s32 %occ_a, %occ_index, {step}, {first};"
        );
        match results.get(lane) {
            _ if touch.updates() => emit!(out, "@%occ_hit max.u32 %occ_used, %occ_used, %occ_a;"),
            Some(&Some(register)) => emit!(out, "@%occ_hit mov.b32 {}, %occ_a;", token(register)),
            _ => {}
        }
    }
}
