//! Finds what kind of number a register holds, by the arithmetic that uses it.
//!
//! The type of a load says little: compilers copy floats as integers and halves as floats.

use crate::body::element::{Element, ElementClass};
use crate::ptx::declaration::Class;
use crate::ptx::function::Function;
use crate::ptx::statement::{Operand, Statement};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Computed {
    Never,
    As(Element),
    /// In more than one way, or bit by bit.
    Variously,
}

impl Computed {
    pub fn and(self, other: Self) -> Self {
        match (self, other) {
            (Self::Never, one) | (one, Self::Never) => one,
            _ if self == other => self,
            _ => Self::Variously,
        }
    }
}

/// How each register of a function is computed with.
pub fn registers(function: &Function<'_>) -> Vec<Computed> {
    let mut all = vec![Computed::Never; function.registers.len()];
    for instruction in &function.statements {
        let (result, operand) = kinds(instruction);
        if matches!((result, operand), (Computed::Never, Computed::Never)) {
            continue;
        }
        let mut kind = result;
        for part in &instruction.operands {
            if let Operand::Register(register) = *part {
                all[register] = all[register].and(kind);
            }
            kind = operand;
        }
    }
    all
}

/// What an atomic operation takes the memory for. Floats are often swapped or compared as integers.
pub fn atomic(instruction: &Statement<'_>) -> Computed {
    match instruction.has("add") {
        true => float(instruction.modifiers.last()).and(integer(instruction)),
        false => Computed::Never,
    }
}

/// The kinds of an instruction's result and of its other operands.
fn kinds(instruction: &Statement<'_>) -> (Computed, Computed) {
    let last = || float(instruction.modifiers.last());
    let class = match instruction.ty {
        Some(ty) => ty.class,
        None => Class::Bits,
    };
    // Sums and products of integers do not count, since they are also done on the bits of floats.
    match (instruction.opcode.as_bytes(), class) {
        (
            b"add" | b"sub" | b"mul" | b"fma" | b"mad" | b"div" | b"min" | b"max" | b"sqrt"
            | b"rsqrt" | b"rcp" | b"ex2" | b"lg2" | b"sin" | b"cos" | b"tanh",
            Class::Float,
        ) => (last(), last()),
        (b"setp", Class::Float) => (Computed::Never, last()),
        (b"cvt", _) => {
            let to = instruction.modifiers.iter().rev().nth(1);
            match to {
                Some(&"s64") if matches!(class, Class::Signed) => {
                    (Computed::Never, integer(instruction))
                }
                _ => (float(to), last()),
            }
        }
        (b"mul", _) if instruction.has("wide") => (Computed::Never, integer(instruction)),
        (b"div" | b"rem", _) => (Computed::Never, integer(instruction)),
        (b"and" | b"or" | b"xor" | b"shr" | b"prmt" | b"bfe" | b"lop3", _) => {
            (Computed::Never, Computed::Variously)
        }
        _ => (Computed::Never, Computed::Never),
    }
}

fn float(modifier: Option<&&str>) -> Computed {
    let (class, size) = match modifier.map(|modifier| modifier.as_bytes()) {
        Some(b"f16" | b"f16x2") => (ElementClass::Float, 2),
        Some(b"bf16" | b"bf16x2") => (ElementClass::BFloat, 2),
        Some(b"f32") => (ElementClass::Float, 4),
        Some(b"f64") => (ElementClass::Float, 8),
        _ => return Computed::Never,
    };
    Computed::As(Element { class, size })
}

/// Compilers choose the sign of an operation freely, so every integer counts as signed.
fn integer(instruction: &Statement<'_>) -> Computed {
    match instruction.ty {
        Some(ty) if matches!(ty.class, Class::Signed | Class::Unsigned) => Computed::As(Element {
            class: ElementClass::Signed,
            size: usize::from(ty.size),
        }),
        _ => Computed::Never,
    }
}
