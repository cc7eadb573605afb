//! Finds what kind of number a value is, by the arithmetic that makes it and uses it.
//!
//! The type of a load says little: compilers copy floats as integers and halves as floats.

use super::code::Code;
use super::element::{Element, ElementClass};
use crate::ir::{Access, AccessKind, AtomicOp, BinaryOp, FloatFormat, FloatOp, Kernel, Op, Value};
use crate::ptx::{Class, Type};

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Computed {
    #[default]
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

/// How each value of a kernel is computed with.
pub(super) struct Kinds(Vec<Computed>);

impl Kinds {
    pub fn new(code: &Code<'_>) -> Self {
        let kernel = code.kernel;
        let mut all = vec![Computed::Never; kernel.instructions.len()];
        for &value in &code.live {
            let (result, operand) = kinds(kernel, value);
            all[value.index()] = all[value.index()].and(result);
            if operand != Computed::Never {
                for &arg in &kernel[value].args {
                    all[arg.index()] = all[arg.index()].and(operand);
                }
            }
        }
        // A phi and its arguments are one variable, and so are a load and the wider register that it fills.
        for &value in code.live.iter().rev().chain(&code.live) {
            if kernel[value].op == Op::Phi || is_widened_load(kernel, value) {
                let args = kernel[value].args.iter();
                let both =
                    (args.clone()).fold(all[value.index()], |it, arg| it.and(all[arg.index()]));
                args.chain([&value]).for_each(|it| all[it.index()] = both);
            }
        }
        Self(all)
    }

    /// How the data of an access is computed with.
    pub fn of(&self, kernel: &Kernel, value: Value, access: &Access) -> Computed {
        let and = |all: Computed, value: Value| all.and(self.0[value.index()]);
        match (access.kind, access.ty) {
            (AccessKind::Load, _) => {
                (kernel.results(value).map(|it| it.1)).fold(Computed::Never, and)
            }
            (AccessKind::Store, _) => {
                (kernel[value].args[1..].iter().copied()).fold(Computed::Never, and)
            }
            // Other atomics swap and compare floats as integers.
            (AccessKind::Atomic(AtomicOp::Add), Some(ty)) => integer(ty).and(float(access.format)),
            _ => Computed::Never,
        }
    }
}

fn is_widened_load(kernel: &Kernel, value: Value) -> bool {
    let instruction = &kernel[value];
    matches!((instruction.op, &instruction.args[..]), (Op::Convert(_), &[arg])
        if kernel[arg].source == instruction.source && matches!(kernel[arg].op, Op::Result(_)))
}

/// The kinds of an instruction's result and of its arguments.
fn kinds(kernel: &Kernel, value: Value) -> (Computed, Computed) {
    use BinaryOp::{And, Div, Mul, Or, Rem, Shr, Xor};
    let instruction = &kernel[value];
    let is_of_product = || {
        let next = kernel.instructions[value.index() + 1..].iter().take(2);
        (next.filter(|it| it.source == instruction.source)).any(|it| it.op == Op::Binary(Mul))
    };
    // Sums and products of integers do not count, since they are also done on the bits of floats.
    let operand = match instruction.op {
        Op::Float { op, takes, gives } if op != FloatOp::Sign => {
            return (float(gives), float(takes));
        }
        Op::Convert(_) if is_widened_load(kernel, value) => Computed::Never,
        Op::Convert(from) if from.size < instruction.ty.size => {
            let is_index = from.class == Class::Signed && instruction.ty.size == 8;
            match is_index || is_of_product() {
                true => integer(from),
                false => Computed::Never,
            }
        }
        Op::Binary(Div | Rem) => integer(instruction.ty),
        Op::Binary(And | Or | Xor | Shr) | Op::Compute => Computed::Variously,
        _ => Computed::Never,
    };
    (Computed::Never, operand)
}

fn float(format: Option<FloatFormat>) -> Computed {
    let (class, size) = match format {
        Some(FloatFormat::F16) => (ElementClass::Float, 2),
        Some(FloatFormat::Bf16) => (ElementClass::BFloat, 2),
        Some(FloatFormat::F32) => (ElementClass::Float, 4),
        Some(FloatFormat::F64) => (ElementClass::Float, 8),
        Some(FloatFormat::Narrow) | None => return Computed::Never,
    };
    Computed::As(Element { class, size })
}

/// Compilers choose the sign of an operation freely, so every integer counts as signed.
fn integer(ty: Type) -> Computed {
    match ty.class {
        Class::Signed | Class::Unsigned => Computed::As(Element {
            class: ElementClass::Signed,
            size: ty.size.into(),
        }),
        _ => Computed::Never,
    }
}
