//! Turns an instruction that computes into steps.

use super::builder::{Builder, Frame};
use super::graph::{NOTHING, Node, Op};
use super::program::Comparison;
use super::value::Value;
use crate::ptx::declaration::{Class, Type};
use crate::ptx::statement::{Operand, Statement};

/// An offset from an aligned address is smaller than this, and an address is not.
const SMALL: i64 = 1 << 16;

pub fn lower(builder: &mut Builder<'_, '_>, frame: &Frame<'_, '_>, at: usize) {
    let instruction = &frame.parsed.function.statements[at];
    let [destination, sources @ ..] = &instruction.operands[..] else {
        return;
    };
    let opcode = instruction.opcode.as_bytes();
    let Type { class, size } = instruction.ty.unwrap_or(Type {
        class: Class::Bits,
        size: 4,
    });
    let only_moves = matches!(opcode, b"mov" | b"selp" | b"slct");
    if matches!(class, Class::Predicate) || matches!(class, Class::Float) && !only_moves {
        return give(builder, frame, destination, &Value::DATA);
    }
    if let (b"setp" | b"set", [a, b, ..]) = (opcode, sources) {
        let sides = [builder.operand(frame, a), builder.operand(frame, b)];
        builder.program.comparisons.push(Comparison {
            sides,
            ordered: !matches!(instruction.modifiers[..], ["eq" | "ne", ..]),
            in_loop: frame.in_loop || frame.parsed.in_loop[at],
            loc: frame.loc.or(instruction.loc),
        });
        return give(builder, frame, destination, &Value::DATA);
    }
    let (&Operand::Register(register), [first, rest @ ..]) = (destination, sources) else {
        return mix(builder, frame, instruction);
    };
    let to = frame.registers + register;
    let constant = match rest {
        [Operand::Integer(value), ..] => Some(*value),
        _ => None,
    };
    let is_product = || matches!(instruction.modifiers[..], ["lo" | "wide", _]);
    let op = match (opcode, rest, constant) {
        (b"mov", [], _) if !matches!(first, Operand::Vector(_)) => Op::Move,
        (b"cvta", [], _) => Op::Convert,
        (b"cvt", [], _) => match instruction.modifiers[..] {
            ["u64" | "s64", _] => Op::Move,
            ["u32" | "s32", _] => Op::Narrow,
            _ => Op::Mix,
        },
        (b"add", [_], _) if instruction.modifiers.len() == 1 => Op::Add,
        (b"sub", [_], _) if instruction.modifiers.len() == 1 => Op::Subtract,
        (b"mul" | b"mad", [_, ..], _) if is_product() => Op::Multiply,
        (b"shl", [_], Some(0..32)) => Op::Multiply,
        (b"and", [_], Some(0..SMALL)) => Op::LowBits,
        (b"and", [_], Some(mask)) if (-SMALL..0).contains(&mask) => Op::Adjust,
        (b"or" | b"xor", [_], Some(0..SMALL)) | (b"mapa", [_], _) => Op::Adjust,
        (b"and" | b"or" | b"xor", [_], _) => Op::Bitwise,
        (b"selp" | b"slct" | b"min" | b"max", [second, ..], _) => {
            let second = builder.operand(frame, second);
            builder.program.graph.copy(to, second);
            Op::Move
        }
        _ => {
            // An address may be put together from its halves.
            if size >= 8 && matches!(opcode, b"mov" | b"bfi") {
                builder.program.graph.widen(to, &Value::WIDE_DATA);
            }
            // A compiler divides by a constant with `mul.hi`.
            if size == 8 && matches!(opcode, b"div" | b"shr" | b"mul") {
                let dividend = builder.operand(frame, first);
                builder.program.dividends.push(dividend);
            }
            return mix(builder, frame, instruction);
        }
    };
    let a = builder.operand(frame, first);
    let b = match (opcode, rest, constant) {
        (b"shl", _, Some(shift)) => builder.program.graph.node(Value::constant(1 << shift)),
        (_, [second, ..], _) => builder.operand(frame, second),
        _ => NOTHING,
    };
    if let (b"mad", [_, addend]) = (opcode, rest) {
        let (addend, graph) = (builder.operand(frame, addend), &mut builder.program.graph);
        let product = graph.nodes(1);
        graph.step(op, product, a, b);
        graph.step(Op::Add, to, product, addend);
    } else {
        builder.program.graph.step(op, to, a, b);
    }
}

/// Makes every register of `destination` stand for `value` too.
pub fn give(
    builder: &mut Builder<'_, '_>,
    frame: &Frame<'_, '_>,
    destination: &Operand<'_>,
    value: &Value,
) {
    destination.each(&mut |part| {
        if let Operand::Register(register) = *part {
            builder
                .program
                .graph
                .widen(frame.registers + register, value);
        }
    });
}

/// Every source goes into every destination.
fn mix(builder: &mut Builder<'_, '_>, frame: &Frame<'_, '_>, instruction: &Statement<'_>) {
    let all: Node = builder.program.graph.node(Value::number(0));
    for source in &instruction.operands[1..] {
        for part in builder.parts(frame, source) {
            builder.program.graph.step(Op::Mix, all, part, NOTHING);
        }
    }
    let unpacks_words = instruction.ty.is_some_and(|ty| ty.size > 8);
    for part in builder.parts(frame, &instruction.operands[0]) {
        builder.program.graph.copy(part, all);
        if unpacks_words {
            builder.program.graph.widen(part, &Value::WIDE_DATA);
        }
    }
}
