//! How much memory an access touches, or why that cannot be known.

use super::entry::Entry;
use super::interface::Buffer;
use crate::ir::{Access, AccessKind, Op, Tile, Value};
use crate::ptx::{Operand, Statement};
use crate::rewrite::Place;

/// The bytes from an access's address on.
#[derive(Clone, Copy)]
pub(super) enum Extent {
    /// So many, aligned as much.
    Fixed(u32),
    /// A row of a matrix, in each of the first so many lanes.
    Rows(u32),
    /// As many as the operand at this position says, of a `cp.async` of so many.
    Part(usize, u32),
    /// As many as the operand at this position says, of a bulk copy.
    Bulk(usize),
    /// The box of a tensor map.
    Box(u32),
    /// Rows or columns that lie a stride apart.
    Tile(Tile),
}

/// Why an access cannot be tested.
pub(super) struct Obstacle {
    pub reason: &'static str,
    /// Whether it is so whatever the call, and whatever is proved.
    pub is_final: bool,
}

pub(super) fn obstacle<T>(reason: &'static str, is_final: bool) -> Result<T, Obstacle> {
    Err(Obstacle { reason, is_final })
}

/// `None` for a tensor map, whose buffer the hardware keeps the copy within.
pub(super) fn extent(
    entry: Entry<'_>,
    value: Value,
    access: &Access,
    statement: &Statement<'_>,
    buffers: &[Buffer],
) -> Result<Option<Extent>, Obstacle> {
    let is_plain = |at: usize| {
        let operand = statement.operands.get(at);
        matches!(operand, Some(Operand::Register(_) | Operand::Integer(_)))
    };
    if (statement.addresses()).any(|(_, address)| matches!(address.base, Operand::Other(_))) {
        return obstacle("its address is an expression", true);
    }
    let extent = match (access.kind, access.bytes) {
        (AccessKind::TensorMap, _) => {
            return box_bytes(entry, value, statement, buffers).map(|_| None);
        }
        (AccessKind::BulkCopy, _) if statement.has("tensor") => {
            Some(Extent::Box(box_bytes(entry, value, statement, buffers)?))
        }
        (AccessKind::BulkCopy, _) => is_plain(2).then_some(Extent::Bulk(2)),
        (AccessKind::AsyncCopy, Some(bytes)) if entry.kernel[value].args.len() > 1 => {
            is_plain(3).then_some(Extent::Part(3, bytes))
        }
        (AccessKind::Matrix, _) if statement.has("m8n8") => {
            let matrices = [("x1", 8), ("x2", 16), ("x4", 32)].into_iter();
            (matrices
                .filter(|it| statement.has(it.0))
                .map(|it| Extent::Rows(it.1)))
            .next()
        }
        (AccessKind::Wmma, _) => access.tile.map(Extent::Tile),
        (AccessKind::Other, _) => None,
        (_, bytes) => bytes.map(Extent::Fixed),
    };
    match extent {
        Some(_) => Ok(extent),
        None => obstacle("occ does not know how much memory it touches", true),
    }
}

/// The shared memory that the tensor copy of which `value` is an operand fills or reads.
fn box_bytes(
    entry: Entry<'_>,
    value: Value,
    statement: &Statement<'_>,
    buffers: &[Buffer],
) -> Result<u32, Obstacle> {
    let kernel = entry.kernel;
    let is_special = |it: &&str| it.starts_with("im2col") || it.starts_with("tile::");
    if statement.opcode != "cp" || statement.modifiers.iter().any(is_special) {
        return obstacle("it copies something other than a box", true);
    }
    let own = |it: &Value| kernel[*it].source == kernel[value].source;
    let before = (0..value.0).rev().map(Value).take_while(own);
    let after = (value.0..kernel.instructions.len() as u32)
        .map(Value)
        .take_while(own);
    let map = before.chain(after).find_map(|it| match kernel[it].op {
        Op::Access(access) if access.kind == AccessKind::TensorMap => {
            let (object, offset) = entry.fixed(entry.values.address(it)?.whole, None)?;
            let param = kernel[object].param? as usize;
            Some((Place { param, offset }, access.writes))
        }
        _ => None,
    });
    let Some((place, writes)) = map else {
        return obstacle("its tensor map is not one of the entry's parameters", true);
    };
    let passed = (buffers.iter())
        .find_map(|it| Some((it.map.filter(|map| map.place == place)?, it.is_mutable)));
    match passed {
        None => obstacle("its tensor map is not passed as a `TensorMap`", false),
        Some((_, false)) if writes => {
            obstacle("it writes through a tensor map that is not mutable", false)
        }
        Some((map, _)) if map.rank != 0 && !statement.has(&format!("{}d", map.rank)) => {
            obstacle("its tensor map has another number of dimensions", false)
        }
        Some((map, _)) => Ok(map.box_bytes),
    }
}
