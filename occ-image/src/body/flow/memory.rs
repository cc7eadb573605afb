//! Turns an instruction that touches memory into sites and steps.

use super::arithmetic::give;
use super::builder::{Builder, Frame};
use super::computed::{self, Computed};
use super::graph::{NOTHING, Op, Transfer, WORD};
use super::opcodes::direction;
use super::program::Site;
use super::value::Value;
use crate::ptx::declaration::Space;
use crate::ptx::statement::{Operand, Statement};

pub fn lower(builder: &mut Builder<'_, '_>, frame: &Frame<'_, '_>, at: usize) {
    let instruction = &frame.parsed.function.statements[at];
    let opcode = instruction.opcode.as_bytes();
    let is_atomic = matches!(opcode, b"atom" | b"red");
    let is_plain =
        is_atomic || matches!(opcode, b"ld" | b"ldu" | b"st") && !instruction.has("bulk");
    let size = instruction.ty.map_or(WORD, |ty| i64::from(ty.size));
    let data = if size >= WORD {
        Value::WIDE_DATA
    } else {
        Value::DATA
    };

    let (mut loaded, mut stored) = (Vec::new(), Vec::new());
    let mut kind = Computed::Never;
    for (position, operand) in instruction.operands.iter().enumerate() {
        let list = match (opcode, position, operand) {
            (_, _, Operand::Address(_)) => continue,
            (_, 0, _) => &mut loaded,
            (b"st", 1, _) | (b"atom" | b"red" | b"stmatrix" | b"wmma", ..) => &mut stored,
            _ => {
                // A size or a cache policy. It may be a special register, which then counts as read.
                builder.operand(frame, operand);
                continue;
            }
        };
        operand.each(&mut |part| {
            if let Operand::Register(register) = *part {
                kind = kind.and(frame.parsed.computed[register]);
            }
            list.push(builder.operand(frame, part));
        });
    }

    let mut followed = false;
    for (nth, (position, address)) in instruction.addresses().enumerate() {
        let (mut reads, mut writes) = direction(instruction, nth);
        let mut space = space(instruction, nth);
        if !address.rest.is_empty() {
            // The operand is a tensor map, which holds the real address.
            builder.program.hidden_reads |= reads;
            builder.program.hidden_writes |= writes;
            (reads, writes, space) = (true, false, None);
        }
        let base = builder.operand(frame, &address.base);
        let on_stack = matches!(space, Some(Space::Local | Space::Param));
        if is_plain && nth == 0 && (on_stack || space.is_none()) {
            followed = true;
            let transfer = |lane: usize, word: i64| Transfer {
                offset: address
                    .offset
                    .wrapping_add(if is_atomic { 0 } else { lane as i64 * size } + word * WORD),
                wide: size >= WORD,
                on_stack,
            };
            let graph = &mut builder.program.graph;
            for word in 0..(size / WORD).max(1) {
                for (lane, &node) in loaded.iter().enumerate() {
                    graph.step(Op::Load(transfer(lane, word)), node, base, NOTHING);
                }
                for (lane, &node) in stored.iter().enumerate() {
                    graph.step(Op::Store(transfer(lane, word)), NOTHING, base, node);
                }
            }
        }
        if on_stack || !(reads || writes) {
            continue;
        }
        let is_data = is_plain && nth == 0;
        builder.program.sites.push(Site {
            place: (frame.parsed.item, at, position),
            address: base,
            offset: address.offset,
            space,
            reads,
            writes,
            stored: std::mem::take(&mut stored),
            bytes: if is_data {
                instruction.bytes()
            } else {
                copied_bytes(instruction)
            },
            ty: instruction.ty.filter(|_| is_data),
            computed: match (is_data, is_atomic) {
                (false, _) => Computed::Never,
                (true, false) => kind,
                (true, true) => computed::atomic(instruction),
            },
            in_loop: frame.in_loop || frame.parsed.in_loop[at],
            comparisons_before: builder.program.comparisons.len(),
            loc: frame.loc.or(instruction.loc),
        });
    }
    if !followed && let Some(destination) = instruction.destination() {
        give(builder, frame, destination, &data);
    }
}

/// A copy names the space of its destination, and then that of its source. A barrier is shared.
fn space(instruction: &Statement<'_>, nth: usize) -> Option<Space> {
    match (instruction.opcode.as_bytes(), nth) {
        (_, 0) => instruction.space,
        (b"cp", 1) => {
            let named = instruction.modifiers.iter();
            named
                .filter_map(|name| Space::named(name.as_bytes()))
                .nth(1)
        }
        _ => Some(Space::Shared),
    }
}

/// What a `cp.async` copies. A bulk copy's size is no measure of its alignment.
fn copied_bytes(instruction: &Statement<'_>) -> Option<u32> {
    match instruction.operands[..] {
        [_, _, Operand::Integer(bytes @ (4 | 8 | 16)), ..]
            if instruction.opcode == "cp" && !instruction.has("bulk") =>
        {
            Some(bytes as u32)
        }
        _ => None,
    }
}
