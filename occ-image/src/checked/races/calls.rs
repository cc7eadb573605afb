//! Writes the detector's calls around one statement.

use std::fmt::Display;
use std::ops::Range;

use super::accesses::Use;
use crate::ir::Access;
use crate::ptx::{Operand, Space, Statement};
use crate::race::code;
use crate::rewrite::{Body, emit};

/// The address of the detector's `Thread`, in local memory.
pub(super) const THREAD: &str = "%occ_thread";
/// The registers that [`Calls::locate`] sets.
pub(super) const PLACE: &str = "%occ_race_code, %occ_race_at";
pub(super) const REGISTERS: &str = "
.reg .pred %occ_race_runs, %occ_race_is_shared, %occ_race_if, %occ_race_p, %occ_race_q;
.reg .b16 %occ_race_half; .reg .b32 %occ_race_code, %occ_race_word;
.reg .b64 %occ_race_at, %occ_race_cell, %occ_race_lane, %occ_race_data;";
/// An odd number, by which the second eight bytes of a cell are added to the first.
const FOLD: u64 = 0x7f51_afd7_ed55_8ccd;

/// What comes before a statement and after it. Each call is made if `%occ_race_runs` holds.
pub(super) struct Calls<'b> {
    pub body: &'b Body<'b>,
    pub statement: &'b Statement<'b>,
    pub before: String,
    pub after: String,
    /// Whether the statement itself is to run only if `%occ_race_p` holds.
    pub is_guarded: bool,
}

fn call(hook: &str, arguments: impl Display) -> String {
    let arguments = arguments.to_string();
    let comma = if arguments.is_empty() { "" } else { ", " };
    format!("@%occ_race_runs call occ_race_{hook}, ({THREAD}{comma}{arguments});\n")
}

impl Calls<'_> {
    pub fn before(&mut self, hook: &str, arguments: impl Display) {
        self.before += &call(hook, arguments);
    }

    pub fn after(&mut self, hook: &str, arguments: impl Display) {
        self.after += &call(hook, arguments);
    }

    /// Sets `%occ_race_at` to an operand's address.
    pub fn address(&mut self, operand: usize) {
        let Operand::Address(address) = &self.statement.operands[operand] else {
            unreachable!("an access has a memory operand");
        };
        let base = self.body.name(&address.base).unwrap_or("0".to_owned());
        let operation = match self.body.bits(&address.base) {
            Some(32) => "cvt.u64.u32",
            _ => "mov.u64",
        };
        emit!(
            self.before,
            "{operation} %occ_race_at, {base}; add.s64 %occ_race_at, %occ_race_at, {};",
            address.offset
        );
    }

    /// Sets the registers of [`PLACE`]. `shared` is the name of the space that a generic address may lie in.
    pub fn locate(&mut self, operand: usize, space: Option<Space>, code: u32, shared: &str) {
        self.address(operand);
        let in_shared = code | code::SHARED;
        match space {
            Some(Space::Shared) => emit!(self.before, "mov.b32 %occ_race_code, {in_shared};"),
            Some(_) => emit!(self.before, "mov.b32 %occ_race_code, {code};"),
            None => emit!(
                self.before,
                "isspacep.{shared} %occ_race_is_shared, %occ_race_at; selp.b32 %occ_race_code, {in_shared}, {code}, %occ_race_is_shared;
@%occ_race_is_shared cvta.to.{shared}.u64 %occ_race_at, %occ_race_at;"
            ),
        }
    }

    /// Calls a hook for the cell so many bytes after `%occ_race_at`, if `%occ_race_runs` and `condition` hold.
    pub fn cell(&mut self, hook: &str, it: &Use, offset: u32, condition: &str) {
        let value = if hook == "store" {
            ", %occ_race_data"
        } else {
            ""
        };
        emit!(
            self.before,
            "add.s64 %occ_race_cell, %occ_race_at, {offset}; and.pred %occ_race_p, %occ_race_runs, {condition};"
        );
        for (space, name, sign) in [
            (Space::Shared, "shared", ""),
            (Space::Global, "global", "!"),
        ] {
            let guard = match it.space {
                None => format!(
                    "and.pred %occ_race_q, %occ_race_p, {sign}%occ_race_is_shared; @%occ_race_q"
                ),
                Some(own) if own == space => "@%occ_race_p".to_owned(),
                Some(_) => continue,
            };
            emit!(
                self.before,
                "{guard} call occ_race_{hook}_{name}, ({THREAD}, %occ_race_code, %occ_race_cell{value});"
            );
        }
    }

    /// Sets `%occ_race_data` to what a store puts into these of its bytes, folded if they are more than eight. What has no
    /// name counts as zero.
    pub fn data(&mut self, access: &Access, bytes: Range<u32>) {
        let data = self.statement.operands.get(usize::from(access.operand) + 1);
        let lanes = match data {
            _ if access.ty.is_none() => &[],
            Some(Operand::Vector(lanes)) => &lanes[..],
            Some(only) if access.lanes == 1 => std::slice::from_ref(only),
            _ => &[],
        };
        emit!(self.before, "mov.b64 %occ_race_data, 0;");
        let size = access.ty.map_or(16, |ty| u32::from(ty.size));
        // In pieces of one size, so that it does not matter into which lanes they are split.
        let piece = size.min(8).min(bytes.end - bytes.start);
        for at in bytes.clone().step_by(piece as usize) {
            let Some(lane) = lanes.get((at / size) as usize) else {
                return;
            };
            self.widen(lane, size, at % size >= 8);
            let (from, to) = (at % size % 8 * 8, (at - bytes.start) % 8 * 8);
            emit!(
                self.before,
                "bfe.u64 %occ_race_lane, %occ_race_lane, {from}, {}; shl.b64 %occ_race_lane, %occ_race_lane, {to};
mad.lo.u64 %occ_race_data, %occ_race_lane, {}, %occ_race_data;",
                piece * 8,
                if at - bytes.start < 8 { 1 } else { FOLD }
            );
        }
    }

    /// Sets `%occ_race_lane` to the bits of an operand, or to one half of them if it has 128.
    fn widen(&mut self, lane: &Operand<'_>, size: u32, is_high: bool) {
        let name = match *lane {
            Operand::Float(text) => text.to_owned(),
            _ => self.body.name(lane).unwrap_or_default(),
        };
        let word = "cvt.u64.u32 %occ_race_lane, %occ_race_word;";
        let text = match (lane, self.body.bits(lane)) {
            (_, Some(128)) if is_high => {
                format!("mov.b128 {{%occ_race_cell, %occ_race_lane}}, {name};")
            }
            (_, Some(128)) => format!("mov.b128 {{%occ_race_lane, %occ_race_cell}}, {name};"),
            (_, Some(8)) => format!("cvt.u64.u8 %occ_race_lane, {name};"),
            (_, Some(16)) => format!(
                "mov.b16 %occ_race_half, {name}; cvt.u64.u16 %occ_race_lane, %occ_race_half;"
            ),
            (_, Some(32)) => format!("mov.b32 %occ_race_word, {name}; {word}"),
            (Operand::Float(_), _) if size == 4 => {
                format!("mov.f32 %occ_race_word, {name}; {word}")
            }
            (Operand::Float(_), _) => format!("mov.f64 %occ_race_lane, {name};"),
            (Operand::Integer(_), _) | (_, Some(64)) => format!("mov.b64 %occ_race_lane, {name};"),
            _ => "mov.b64 %occ_race_lane, 0;".to_owned(),
        };
        emit!(self.before, "{text}");
    }
}
