//! Statements that touch memory.

use super::arithmetic::format;
use super::operands::Decoder;
use crate::ir::draft::bits;
use crate::ir::ids::ObjectId;
use crate::ir::kernel::Object;
use crate::ir::op::{Access, AccessKind, AtomicOp, Op, Tile};
use crate::ptx::{MemoryOperand, Operand, Space, Statement, Type};

/// No instruction has more.
const MAX_MEMORY_OPERANDS: usize = 4;

impl Decoder<'_, '_> {
    pub(super) fn memory(&mut self, statement: &Statement<'_>) {
        if statement.operands.len() > u8::MAX.into()
            || statement.addresses().count() > MAX_MEMORY_OPERANDS
        {
            return self.plain(statement, Op::Unknown);
        }
        let mut first = None;
        for (nth, (position, operand)) in statement.addresses().enumerate() {
            let access = describe(statement, nth, position, operand);
            if self.load_param(statement, &access, operand).is_some() {
                return;
            }
            let mut args = vec![self.natural(&operand.base)];
            let rest = &statement.operands[position + 1..];
            match (access.kind, access.ty, rest) {
                (AccessKind::Load, ..) => {}
                (AccessKind::Store, Some(ty), [data, ..]) => match lanes(data, access.lanes) {
                    Some(lanes) => args.extend(lanes.iter().map(|lane| self.read(lane, ty))),
                    None => {
                        let parts = self.leaves(&rest[..1]);
                        let lane = self.emit(Op::Compute, ty, parts);
                        args.resize(1 + usize::from(access.lanes), lane);
                    }
                },
                (AccessKind::TensorMap, ..) => args.extend(self.leaves(&operand.rest)),
                (AccessKind::AsyncCopy, ..) => {
                    let hints = usize::from(statement.has("L2::cache_hint"));
                    if let (1, [_, size, ..]) = (nth, &rest[..rest.len().saturating_sub(hints)]) {
                        args.push(self.natural(size));
                    }
                }
                _ => {
                    for other in rest.iter().filter(|it| !matches!(it, Operand::Address(_))) {
                        args.extend(self.leaves(std::slice::from_ref(other)));
                    }
                }
            }
            let made = self.emit(Op::Access(access), statement.ty.unwrap_or(bits(4)), args);
            first = first.or(Some((made, access)));
        }
        if let (Some(to), Some((made, access))) = (statement.destination(), first) {
            if access.ty.is_none() || lanes(to, access.lanes).is_some() {
                return self.results(to, made, access.ty, &mut 0);
            }
            // One register holds all the lanes.
            let ty = access.ty.unwrap_or(bits(4));
            let all: Vec<_> = (0..access.lanes.into())
                .map(|lane| self.emit(Op::Result(lane), ty, vec![made]))
                .collect();
            self.define(to, Op::Compute, ty, all);
        }
    }

    /// Decodes a load from a fixed place in the entry's parameters.
    fn load_param(
        &mut self,
        statement: &Statement<'_>,
        access: &Access,
        operand: &MemoryOperand<'_>,
    ) -> Option<()> {
        let (object, offset) = self.entry_param(&operand.base)?;
        let (index, ty) = (object.param?, access.ty?);
        let offset = u32::try_from(offset.checked_add(access.offset)?).ok()?;
        let end = offset.checked_add(access.bytes?)?;
        (access.kind == AccessKind::Load && end as usize <= object.size?).then_some(())?;
        let lanes = lanes(statement.destination()?, access.lanes)?;
        for (lane, to) in lanes.iter().enumerate() {
            let offset = offset + lane as u32 * u32::from(ty.size);
            let value = self.emit(Op::Param { index, offset }, ty, Vec::new());
            self.assign(to, value, ty);
        }
        Some(())
    }

    pub(super) fn alloca(&mut self, statement: &Statement<'_>) {
        let object = ObjectId(self.draft.objects.len() as u32);
        self.draft.objects.push(Object {
            name: "alloca".to_owned(),
            space: Space::Local,
            size: None,
            align: 1,
            item: self.draft.functions[self.names.position].item,
            local: None,
            param: None,
            escapes: true,
        });
        // Each time it runs, it gives another address.
        let ty = statement.ty.unwrap_or(bits(8));
        let start = self.emit(Op::Address(object), ty, Vec::new());
        if let Some(to) = statement.destination() {
            self.define(to, Op::Compute, ty, vec![start]);
        }
    }
}

/// The operand of each lane, unless one register holds them all.
fn lanes<'s, 'm>(data: &'s Operand<'m>, count: u8) -> Option<&'s [Operand<'m>]> {
    let lanes = match data {
        Operand::Vector(lanes) => lanes,
        _ => std::slice::from_ref(data),
    };
    let is_whole = |lane: &Operand<'_>| !matches!(lane, Operand::Other(_));
    (lanes.len() == usize::from(count) && lanes.iter().all(is_whole)).then_some(lanes)
}

/// What a statement does at its `nth` memory operand.
fn describe(
    statement: &Statement<'_>,
    nth: usize,
    position: usize,
    operand: &MemoryOperand<'_>,
) -> Access {
    let (mut is_strong, mut is_async, mut is_bulk, mut atomic) = (false, false, false, None);
    let mut spaces = Vec::new();
    for modifier in &statement.modifiers {
        match modifier.as_bytes() {
            b"volatile" | b"relaxed" | b"acquire" | b"release" | b"mmio" => is_strong = true,
            b"async" => is_async = true,
            b"bulk" => is_bulk = true,
            b"add" | b"inc" | b"dec" => atomic = Some(AtomicOp::Add),
            b"min" | b"max" => atomic = Some(AtomicOp::Extreme),
            b"and" | b"or" | b"xor" => atomic = Some(AtomicOp::Bitwise),
            b"exch" => atomic = Some(AtomicOp::Exchange),
            b"cas" => atomic = Some(AtomicOp::CompareAndSwap),
            name => spaces.extend(Space::named(name).map(|it| (it, name == b"shared::cluster"))),
        }
    }
    let ty: Option<Type> = statement.ty.filter(|ty| ty.size > 0);
    let is_plain = nth == 0 && !is_async && !is_bulk && ty.is_some();
    let has_data = statement.operands.len() > position + 1;
    let opcode = statement.opcode.as_bytes();
    let copy = if is_bulk {
        AccessKind::BulkCopy
    } else {
        AccessKind::AsyncCopy
    };
    let (kind, reads, writes) = match (opcode, nth, atomic) {
        (b"ld" | b"ldu", ..) if is_plain => (AccessKind::Load, true, false),
        (b"st", ..) if is_plain && has_data => (AccessKind::Store, false, true),
        (b"atom" | b"red", _, Some(op)) if is_plain => (AccessKind::Atomic(op), true, true),
        (b"mbarrier", ..) | (b"st" | b"red", 1, _) | (b"cp", 2, _) => {
            (AccessKind::Mbarrier, true, true)
        }
        (b"cp", ..) if statement.has("mbarrier") => (AccessKind::Mbarrier, true, true),
        (b"cp", 0, _) => (copy, statement.has("reduce"), true),
        (b"cp", 1, _) => (copy, true, false),
        (b"ldmatrix", ..) => (AccessKind::Matrix, true, false),
        (b"stmatrix", ..) => (AccessKind::Matrix, false, true),
        (b"wmma", ..) => (
            AccessKind::Wmma,
            statement.has("load"),
            !statement.has("load"),
        ),
        (b"ld" | b"ldu", ..) => (AccessKind::Other, true, false),
        (b"st" | b"discard", ..) => (AccessKind::Other, false, true),
        _ => (AccessKind::Other, true, true),
    };
    // A copy names the space of its destination and then that of its source. Its barrier lies with the destination.
    let space = spaces.get(if opcode == b"cp" && nth == 1 { 1 } else { 0 });
    let is_map = !operand.rest.is_empty();
    let has_lanes = matches!(
        kind,
        AccessKind::Load | AccessKind::Store | AccessKind::Atomic(_)
    );
    Access {
        kind: if is_map { AccessKind::TensorMap } else { kind },
        space: space.filter(|_| !is_map).map(|it| it.0),
        in_cluster: space.is_some_and(|it| it.1),
        reads,
        writes,
        offset: operand.offset,
        ty: ty.filter(|_| has_lanes && !is_map),
        format: atomic
            .and(statement.modifiers.last())
            .and_then(|it| format(it)),
        lanes: if has_lanes { statement.lanes } else { 1 },
        bytes: match (kind, &statement.operands[..]) {
            _ if is_map => None,
            _ if has_lanes => statement.bytes(),
            (AccessKind::AsyncCopy, &[_, _, Operand::Integer(bytes @ (4 | 8 | 16)), ..]) => {
                Some(bytes as u32)
            }
            (AccessKind::Mbarrier, _) => Some(8),
            _ => None,
        },
        tile: match kind {
            AccessKind::Matrix if statement.has("m8n8") && statement.has("b16") => Some(Tile {
                lines: 1,
                length: 8,
                element_bytes: 2,
                has_stride: false,
            }),
            AccessKind::Wmma => fragment(statement),
            _ => None,
        },
        is_strong: is_strong || matches!(kind, AccessKind::Atomic(_) | AccessKind::Mbarrier),
        is_ordered: match kind {
            AccessKind::Load => is_strong || statement.has("cv"),
            AccessKind::Atomic(_) => statement.has("acquire") || statement.has("acq_rel"),
            _ => false,
        },
        is_uncached: kind == AccessKind::Load && (statement.has("cv") || statement.has("cg")),
        operand: position as u8,
    }
}

/// The matrix of a `wmma.load` or `wmma.store` whose elements are whole bytes.
fn fragment(statement: &Statement<'_>) -> Option<Tile> {
    let [m, n, k] = statement.modifiers.iter().find_map(|it| {
        let (m, rest) = it.strip_prefix('m')?.split_once('n')?;
        let (n, k) = rest.split_once('k')?;
        Some([m.parse().ok()?, n.parse().ok()?, k.parse().ok()?])
    })?;
    let matrices = [("a", (m, k)), ("b", (k, n)), ("c", (m, n)), ("d", (m, n))];
    let (_, (rows, columns)) = matrices.into_iter().find(|it| statement.has(it.0))?;
    let (lines, length) = match (statement.has("row"), statement.has("col")) {
        (true, false) => (rows, columns),
        (false, true) => (columns, rows),
        _ => return None,
    };
    let element_bytes = match *statement.modifiers.last()? {
        "s8" | "u8" => 1,
        "f16" | "bf16" => 2,
        "f32" | "tf32" | "s32" => 4,
        "f64" => 8,
        _ => return None,
    };
    let has_stride = match statement.operands[..] {
        [_, _] => false,
        [_, _, Operand::Register(_) | Operand::Integer(_)] => true,
        _ => return None,
    };
    (lines > 0).then_some(Tile {
        lines,
        length,
        element_bytes,
        has_stride,
    })
}
