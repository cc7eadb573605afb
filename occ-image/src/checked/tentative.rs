//! Runs trips of a loop that only reads, and takes them back if one of their loads would stray.
//!
//! An address that comes from memory, as in `x[column[j]]`, cannot be tested before the trips start. A guard that can name
//! its access needs a branch and a record of each address, which keep the loads from overlapping. Here they all
//! share one predicate. If that fails, the registers get their old values and a trip runs with such guards.

use std::collections::BTreeMap;
use std::ops::Range;

use super::bounds::Bounds;
use super::groups::{Early, Groups};
use super::guard::give_zero;
use crate::ptx::{Operand, Statement};
use crate::rewrite::{Body, Version, emit};
use crate::values::Exprs;

/// A load whose address is known only when its turn comes.
pub(super) struct Late {
    pub trip: usize,
    pub at: usize,
    pub access: Early,
}

/// The name and the type of each register that some statements write, which is all that they change.
pub(super) struct Written(BTreeMap<String, &'static str>);

impl Written {
    /// `None` if they change anything else, or a register that cannot be saved before them.
    pub fn by(body: &Body<'_>, range: Range<usize>) -> Option<Self> {
        let mut parts = Vec::new();
        for (at, is_in_scope) in body.repeatable(range.start).take(range.len()) {
            let statement = &body.function.statements[at];
            (is_in_scope && only_writes_registers(statement)).then_some(())?;
            match statement.destination()? {
                Operand::Vector(lanes) | Operand::Pair(lanes) => parts.extend(lanes),
                whole => parts.push(whole),
            }
        }
        let registers = parts.into_iter().filter(|it| **it != Operand::Sink);
        let typed = registers.map(|register| {
            let ty = match body.bits(register)? {
                _ if body.lanes(register).is_some() => return None,
                0 => "pred",
                16 => "b16",
                32 => "b32",
                64 => "b64",
                _ => return None,
            };
            Some((body.name(register)?, ty))
        });
        typed.collect::<Option<_>>().map(Self)
    }

    /// Tests `loads` in the `trips`, which start with `%occ_ok` set. They end at `{label}_done`, or else leave the registers
    /// as they were and go to `otherwise`.
    pub fn try_out(
        &self,
        (body, exprs): (&Body<'_>, &Exprs),
        (trips, loads): (&mut [Version], &[Late]),
        (label, otherwise): (&str, &str),
        bounds: &mut Bounds<'_>,
    ) {
        let accesses = Vec::from_iter(loads.iter().map(|it| it.access.clone()));
        let groups = Groups::in_turn(&accesses, bounds.sites, exprs);
        for load in loads {
            groups.test_from(&load.access, bounds);
            let edit = trips[load.trip].edits.at(load.at);
            edit.before += &bounds.take();
            edit.predicates.push("%occ_ok");
            // What is proved of later accesses holds for any value of the load's type.
            let mut is_skipped = "!%occ_ok";
            // It may also rest on what a register keeps where the load's own guard fails.
            if body.function.statements[load.at].guard.is_some() {
                emit!(
                    edit.before,
                    "{} not.pred %occ_p, %occ_ok; and.pred %occ_bad, %occ_bad, %occ_p;",
                    body.guard_into(load.at, "%occ_bad")
                );
                is_skipped = "%occ_bad";
            }
            give_zero(body, load.at, is_skipped, edit);
        }
        let [first, .., last] = trips else {
            unreachable!("there are several trips");
        };
        emit!(last.tail, "\n@%occ_ok bra {label}_done;");
        // The compiler drops the copy of a register that a trip writes before it reads it.
        for (number, (register, ty)) in self.0.iter().enumerate() {
            let saved = format!("%{}_saved_{number}", &label[1..]);
            emit!(
                first.head,
                ".reg .{ty} {saved}; mov.{ty} {saved}, {register};"
            );
            emit!(last.tail, "mov.{ty} {register}, {saved};");
        }
        emit!(last.tail, "bra {otherwise};");
    }
}

/// A carry is no register, a load from a device may change it, and a store to the stack is not always an access of the IR.
fn only_writes_registers(statement: &Statement<'_>) -> bool {
    !statement.has("cc")
        && !statement.has("mmio")
        && (statement.opcode == "ld" || statement.addresses().next().is_none())
}
