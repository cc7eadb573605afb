//! Tests one statement's accesses, and skips it if one strays.

use super::bounds::{Bounds, Pointer};
use crate::ptx::{Operand, Statement};
use crate::rewrite::{Body, Edit, Edits, emit};

/// Guards statements of one block of the function at this position.
///
/// Their first stray access is kept in registers and recorded after the last, since a branch after each would keep
/// loads from overlapping.
pub(super) fn guard_each(
    body: &Body<'_>,
    function: usize,
    statements: impl Iterator<Item = usize>,
    bounds: &mut Bounds<'_>,
    edits: &mut Edits,
) {
    let (sites, mut last) = (bounds.sites, None);
    for at in statements {
        let (statement, operands) = (&body.function.statements[at], sites.at(function, at));
        let Some(&(last_operand, ..)) = operands.last() else {
            continue;
        };
        emit!(bounds.text, "{}", body.guard_into(at, "%occ_run"));
        for (operand, number, _) in operands {
            let (site, bits) = (&sites.all[number], sites.all[number].bits());
            // Until there is a stray access, each overwrites the last.
            let (unless_found, any) = match last.replace(at) {
                Some(_) => ("@!%occ_any ", "%occ_any"),
                None => ("", "%occ_bad"),
            };
            let reported = site
                .only_variable(&sites.regions)
                .map_or("address", |_| "offset");
            test(body, statement, operand, number, bounds);
            emit!(
                bounds.text,
                "{unless_found}cvt.s64.s{bits} %occ_stray, %occ_{reported}{bits}; {unless_found}mov.b32 %occ_site, {number};
not.pred %occ_bad, %occ_ok; and.pred %occ_bad, %occ_bad, %occ_run;
or.pred %occ_any, {any}, %occ_bad; and.pred %occ_run, %occ_run, %occ_ok;"
            );
        }
        let edit = edits.at(at);
        edit.before += &bounds.take();
        edit.predicates.push("%occ_run");
        give_zero(body, at, "%occ_bad", edit);
        // Only `cp.async` has two memory operands. A copy of no bytes fills its destination with zeros.
        if let (
            [
                Operand::Address(to),
                Operand::Address(_),
                Operand::Integer(bytes),
                ..,
            ],
            1,
        ) = (&statement.operands[..], last_operand)
            && !statement.has("bulk")
        {
            emit!(
                edit.after,
                "mov.u64 %occ_address64, {}; @%occ_bad cp.async.ca.shared.global {}, [%occ_address64], {bytes}, 0;",
                bounds.channel.variable(),
                &body.text[to.range.clone()]
            );
        }
    }
    if let Some(last) = last {
        emit!(edits.at(last).after, "{}", bounds.channel.report(function));
    }
}

/// Sets `%occ_ok` for one operand.
fn test(
    body: &Body<'_>,
    statement: &Statement<'_>,
    operand: usize,
    number: usize,
    bounds: &mut Bounds<'_>,
) {
    let (site, extra) = (&bounds.sites.all[number], bounds.sites.extras.get(&number));
    let Operand::Address(address) = &statement.operands[operand] else {
        unreachable!("a site is a memory operand");
    };
    let name = |operand| body.name(operand).unwrap_or_default();
    let pointer = Pointer {
        base: name(&address.base),
        bits: body.bits(&address.base),
        offset: address.offset,
    };
    bounds.address(&pointer, site.bits());
    bounds.low_bits(site.bits(), site.bytes);

    // Its size is a number of bytes, or a predicate that means none.
    let length = extra.and_then(|it| it.length.as_ref());
    let size = (statement.operands.get(3)).filter(|_| site.copies_part && length.is_none());
    let size = size.map(|size| (name(size), body.bits(size) == Some(0)));
    if let Some(length) = length {
        emit!(bounds.text, "{length}");
        bounds.allowed_length(site);
    } else if let Some((bytes, false)) = &size {
        emit!(
            bounds.text,
            "mov.b32 %occ_offset32, {bytes}; cvt.u64.u32 %occ_offset64, %occ_offset32;
add.s64 %occ_address64, %occ_address64, %occ_offset64; sub.s64 %occ_address64, %occ_address64, 1;"
        );
        bounds.allowed(site, 1);
    } else {
        bounds.allowed(site, site.used_bytes.into());
    }
    let text = &mut bounds.text;
    emit!(text, "setp.eq.and.u32 %occ_ok, %occ_low, 0, %occ_ok;");
    match size {
        Some((bytes, false)) => emit!(text, "setp.eq.or.u32 %occ_ok, {bytes}, 0, %occ_ok;"),
        Some((is_empty, true)) => emit!(text, "or.pred %occ_ok, %occ_ok, {is_empty};"),
        None => {}
    }
    text.extend(extra.map(|it| &*it.verdict));
}

/// Makes the results of a statement zero if it is skipped, which the predicate `is_skipped` says.
pub(super) fn give_zero(body: &Body<'_>, at: usize, is_skipped: &str, edit: &mut Edit) {
    let statement = &body.function.statements[at];
    let (mut results, mut is_read_too) = (Vec::new(), false);
    if let Some(destination) = statement.destination() {
        destination.each(&mut |part| results.push(part.clone()));
    }
    for source in statement.sources() {
        source.each(&mut |part| is_read_too |= results.contains(part));
    }
    // Zeroing first is cheaper, and tells the compiler that the old value is dead.
    match statement.guard.is_none() && !is_read_too {
        true => zero(body, &results, "", &mut edit.before),
        false => zero(body, &results, &format!("@{is_skipped} "), &mut edit.after),
    }
}

fn zero(body: &Body<'_>, results: &[Operand<'_>], guard: &str, out: &mut String) {
    for result in results {
        let name = body.name(result).unwrap_or_default();
        let lanes = match body.lanes(result) {
            Some(lanes) => &[".x", ".y", ".z", ".w"][..usize::from(lanes).min(4)],
            None => &[""],
        };
        for register in lanes.iter().map(|lane| format!("{name}{lane}")) {
            match body.bits(result) {
                None => {}
                // A wait for an `mbarrier` that is not there must end.
                Some(0) => emit!(out, "{guard}mov.pred {register}, 1;"),
                Some(8) => emit!(out, "{guard}cvt.u8.u32 {register}, 0;"),
                Some(128) => emit!(
                    out,
                    "mov.b64 %occ_start64, 0; {guard}mov.b128 {register}, {{%occ_start64, %occ_start64}};"
                ),
                Some(bits) => emit!(out, "{guard}mov.b{bits} {register}, 0;"),
            }
        }
    }
}
