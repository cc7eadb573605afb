//! Writes the detector's calls around one statement.

use std::fmt::Display;

use crate::ir::Access;
use crate::ptx::{Operand, Space, Statement};
use crate::race::code;
use crate::rewrite::{Body, emit};

/// The address of the detector's `Thread`, in local memory.
pub(super) const THREAD: &str = "%occ_thread";
/// The registers that [`Calls::locate`] sets.
pub(super) const PLACE: &str = "%occ_race_code, %occ_race_at";
pub(super) const REGISTERS: &str = "
.reg .pred %occ_race_runs, %occ_race_p; .reg .b16 %occ_race_half; .reg .b32 %occ_race_code, %occ_race_word;
.reg .b64 %occ_race_at, %occ_race_lane, %occ_race_data0, %occ_race_data1;";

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
                "isspacep.{shared} %occ_race_p, %occ_race_at; @%occ_race_p cvta.to.{shared}.u64 %occ_race_at, %occ_race_at;
selp.b32 %occ_race_code, {in_shared}, {code}, %occ_race_p;"
            ),
        }
    }

    /// Records a plain store with what it stores, in pieces of up to 16 bytes. What has no name counts as zero.
    pub fn store(&mut self, access: &Access, bytes: u32) {
        let data = self.statement.operands.get(usize::from(access.operand) + 1);
        let (lanes, size) = match (data, access.ty) {
            (Some(Operand::Vector(lanes)), Some(ty)) => (&lanes[..], u32::from(ty.size)),
            (Some(only), Some(ty)) if access.lanes == 1 => {
                (std::slice::from_ref(only), bytes.min(ty.size.into()))
            }
            _ => (&[][..], 16),
        };
        for start in (0..bytes).step_by(16) {
            if start > 0 {
                emit!(self.before, "add.s64 %occ_race_at, %occ_race_at, 16;");
            }
            emit!(
                self.before,
                "mov.b64 %occ_race_data0, 0; mov.b64 %occ_race_data1, 0;"
            );
            let piece = lanes.iter().skip((start / size) as usize);
            for (offset, lane) in (0..16).step_by(size as usize).zip(piece) {
                self.pack(lane, offset, size);
            }
            let bytes = bytes.min(16);
            self.before(
                "store",
                format_args!("{PLACE}, {bytes}, %occ_race_data0, %occ_race_data1"),
            );
        }
    }

    fn pack(&mut self, lane: &Operand<'_>, offset: u32, size: u32) {
        let name = match *lane {
            Operand::Float(text) => text.to_owned(),
            _ => self.body.name(lane).unwrap_or("0".to_owned()),
        };
        let (word, half) = (
            "cvt.u64.u32 %occ_race_lane, %occ_race_word;",
            "cvt.u64.u16 %occ_race_lane, %occ_race_half;",
        );
        let out = &mut self.before;
        match (lane, self.body.bits(lane)) {
            (_, Some(128)) => {
                return emit!(
                    out,
                    "mov.b128 {{%occ_race_data0, %occ_race_data1}}, {name};"
                );
            }
            (_, Some(8)) => emit!(out, "cvt.u64.u8 %occ_race_lane, {name};"),
            (_, Some(16)) => emit!(out, "mov.b16 %occ_race_half, {name}; {half}"),
            (_, Some(32)) => emit!(out, "mov.b32 %occ_race_word, {name}; {word}"),
            (Operand::Float(_), _) if size == 4 => {
                emit!(out, "mov.f32 %occ_race_word, {name}; {word}")
            }
            (Operand::Float(_), _) => emit!(out, "mov.f64 %occ_race_lane, {name};"),
            (Operand::Integer(_), _) | (_, Some(64)) => {
                emit!(out, "mov.b64 %occ_race_lane, {name};")
            }
            _ => return,
        }
        let data = format!("%occ_race_data{}", offset / 8);
        emit!(
            out,
            "bfi.b64 {data}, %occ_race_lane, {data}, {}, {};",
            offset % 8 * 8,
            size.min(8) * 8
        );
    }
}
