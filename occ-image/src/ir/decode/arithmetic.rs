//! Statements that only compute.

use super::operands::Decoder;
use crate::ir::draft::{PREDICATE, bits};
use crate::ir::ids::Value;
use crate::ir::op::{BinaryOp, Comparison, FloatFormat, FloatOp, Op};
use crate::ptx::{Class, Operand, Statement, Type};

const U32: Type = Type {
    class: Class::Unsigned,
    size: 4,
};

impl Decoder<'_, '_> {
    pub(super) fn arithmetic(&mut self, statement: &Statement<'_>) {
        let [to, sources @ ..] = &statement.operands[..] else {
            return self.plain(statement, Op::Unknown);
        };
        let opcode = statement.opcode.as_bytes();
        let takes_carry = matches!(opcode, b"addc" | b"subc" | b"madc");
        let gives_carry =
            matches!(statement.modifiers[..], [.., last, _] if matches!(last.as_bytes(), b"cc"));
        if takes_carry || gives_carry {
            let (carry, mut args) = (self.names.carry, self.leaves(sources));
            args.extend(takes_carry.then_some(carry));
            let carried = self.emit(Op::Compute, PREDICATE, args.clone());
            if takes_carry || self.exact(statement, to, sources).is_none() {
                self.define(to, Op::Compute, statement.ty.unwrap_or(U32), args);
            }
            if gives_carry {
                self.draft.copy(self.at, carry, carried);
            }
        } else if self.exact(statement, to, sources).is_none() {
            let op = match opcode {
                b"mapa" => Op::MapToBlock,
                _ => float(statement).unwrap_or(Op::Compute),
            };
            // Of two types, the first is the result's.
            let ty = match (opcode, &statement.modifiers[..]) {
                (b"cvt" | b"set" | b"slct", [.., first, _]) => Type::named(first.as_bytes()),
                _ => statement.ty,
            };
            let args = self.leaves(sources);
            self.define(to, op, ty.unwrap_or(U32), args);
        }
    }

    /// Decodes a move or integer arithmetic. `None` for anything else, such as a form that saturates.
    fn exact(
        &mut self,
        statement: &Statement<'_>,
        to: &Operand<'_>,
        sources: &[Operand<'_>],
    ) -> Option<()> {
        let (opcode, ty) = (statement.opcode.as_bytes(), statement.ty?);
        let (last, modifiers) = statement.modifiers.split_last()?;
        let modifiers = match modifiers {
            [rest @ .., carry] if matches!(carry.as_bytes(), b"cc") => rest,
            _ => modifiers,
        };
        let is_integer = !matches!(ty.class, Class::Float)
            && ty.size <= 8
            && !matches!(last.as_bytes(), [.., b'x', _]);
        let (value, ty) = match (opcode, modifiers, sources) {
            (b"mov", [], [from]) => return self.mov(to, from, ty),
            (b"selp", [], [a, b, predicate]) => {
                let predicate = self.read(predicate, PREDICATE);
                let args = vec![predicate, self.read(a, ty), self.read(b, ty)];
                (self.emit(Op::Select, ty, args), ty)
            }
            _ if !is_integer => return None,
            (b"setp", ..) => return self.setp(modifiers, to, sources, ty),
            (b"cvt", [target], [from]) => {
                let target =
                    Type::named(target.as_bytes()).filter(|it| it.class != Class::Float)?;
                let from = self.read(from, ty);
                (self.resize(from, ty, target), target)
            }
            (b"cvta", [_] | ["to", _], [from]) => {
                let op = match modifiers {
                    [_] => Op::ToGeneric(statement.space?),
                    _ => Op::FromGeneric(statement.space?),
                };
                let from = self.read(from, ty);
                (self.emit(op, ty, vec![from]), ty)
            }
            (b"mul", [half], [a, b]) => self.product(half, a, b, ty)?,
            (b"mad", [half], [a, b, c]) => {
                let (product, ty) = self.product(half, a, b, ty)?;
                let c = self.read(c, ty);
                (self.binary(BinaryOp::Add, ty, product, c), ty)
            }
            (_, [], _) => (self.unmodified(opcode, sources, ty)?, ty),
            _ => return None,
        };
        self.assign(to, value, ty);
        Some(())
    }

    /// Integer arithmetic whose only modifier is its type.
    fn unmodified(&mut self, opcode: &[u8], sources: &[Operand<'_>], ty: Type) -> Option<Value> {
        let width = 8 * i64::from(ty.size);
        let is_field = |start: i64, len: i64| {
            (0..width).contains(&start) && (1..=width - start).contains(&len)
        };
        let ones = |len: i64| (u64::MAX >> (64 - len)).cast_signed();
        Some(match (opcode, sources) {
            (b"not", [a]) => {
                let a = self.read(a, ty);
                self.binary_with(BinaryOp::Xor, ty, a, if ty.size == 0 { 1 } else { -1 })
            }
            (b"neg" | b"abs", [a]) => {
                let (zero, a) = (self.constant(0, ty), self.read(a, ty));
                let negated = self.binary(BinaryOp::Sub, ty, zero, a);
                match opcode {
                    b"neg" => negated,
                    _ => self.binary(BinaryOp::Max, ty, a, negated),
                }
            }
            (b"bfe", &[ref a, Operand::Integer(start), Operand::Integer(len)])
                if is_field(start, len) =>
            {
                let a = self.read(a, ty);
                if ty.class == Class::Signed {
                    let top = self.binary_with(BinaryOp::Shl, ty, a, width - start - len);
                    self.binary_with(BinaryOp::Shr, ty, top, width - len)
                } else {
                    let bottom = self.binary_with(BinaryOp::Shr, ty, a, start);
                    self.binary_with(BinaryOp::And, ty, bottom, ones(len))
                }
            }
            (b"bfi", &[ref a, ref b, Operand::Integer(start), Operand::Integer(len)])
                if is_field(start, len) =>
            {
                let (a, b) = (self.read(a, ty), self.read(b, ty));
                let field = self.binary_with(BinaryOp::And, ty, a, ones(len));
                let field = self.binary_with(BinaryOp::Shl, ty, field, start);
                let rest = self.binary_with(BinaryOp::And, ty, b, !(ones(len) << start));
                self.binary(BinaryOp::Or, ty, field, rest)
            }
            (_, [a, b]) => {
                let op = binary(opcode)?;
                let is_shift = matches!(op, BinaryOp::Shl | BinaryOp::Shr);
                let (a, b) = (
                    self.read(a, ty),
                    self.read(b, if is_shift { U32 } else { ty }),
                );
                self.binary(op, ty, a, b)
            }
            _ => return None,
        })
    }

    fn product(
        &mut self,
        half: &str,
        a: &Operand<'_>,
        b: &Operand<'_>,
        ty: Type,
    ) -> Option<(Value, Type)> {
        let (op, size) = match half.as_bytes() {
            b"lo" => (BinaryOp::Mul, ty.size),
            b"hi" => (BinaryOp::MulHi, ty.size),
            b"wide" if ty.size <= 4 => (BinaryOp::Mul, 2 * ty.size),
            _ => return None,
        };
        let result = Type { size, ..ty };
        let (a, b) = (self.read(a, ty), self.read(b, ty));
        let (a, b) = (self.resize(a, ty, result), self.resize(b, ty, result));
        Some((self.binary(op, result, a, b), result))
    }

    fn mov(&mut self, to: &Operand<'_>, from: &Operand<'_>, ty: Type) -> Option<()> {
        let part = |parts: &[Operand<'_>]| {
            let is_even = matches!(parts.len(), 2 | 4) && usize::from(ty.size) >= parts.len();
            is_even.then(|| bits(ty.size / parts.len() as u8))
        };
        match (to, from) {
            (Operand::Vector(_), Operand::Vector(_)) => return None,
            (Operand::Vector(parts), _) => {
                let (part, whole) = (part(parts)?, self.read(from, ty));
                for (position, to) in parts.iter().enumerate() {
                    let value =
                        self.emit(Op::Extract(position as u8 * part.size), part, vec![whole]);
                    self.assign(to, value, part);
                }
            }
            (_, Operand::Vector(parts)) => {
                let part = part(parts)?;
                let args = parts.iter().map(|from| self.read(from, part)).collect();
                let value = self.emit(Op::Concat, ty, args);
                self.assign(to, value, ty);
            }
            (_, Operand::Integer(_)) if ty.class == Class::Float => return None,
            _ => {
                let value = self.read(from, ty);
                self.assign(to, value, ty);
            }
        }
        Some(())
    }

    fn setp(
        &mut self,
        modifiers: &[&str],
        to: &Operand<'_>,
        sources: &[Operand<'_>],
        ty: Type,
    ) -> Option<()> {
        let (name, a, b, joined) = match (modifiers, sources) {
            ([name], [a, b]) => (name, a, b, None),
            ([name, join], [a, b, c]) => (name, a, b, Some((binary(join.as_bytes())?, c))),
            _ => return None,
        };
        let unsigned = Type {
            class: Class::Unsigned,
            ..ty
        };
        let op = match name.as_bytes() {
            b"eq" => Op::Compare(Comparison::Eq, ty),
            b"ne" => Op::Compare(Comparison::Ne, ty),
            b"lt" => Op::Compare(Comparison::Lt, ty),
            b"le" => Op::Compare(Comparison::Le, ty),
            b"gt" => Op::Compare(Comparison::Gt, ty),
            b"ge" => Op::Compare(Comparison::Ge, ty),
            b"lo" => Op::Compare(Comparison::Lt, unsigned),
            b"ls" => Op::Compare(Comparison::Le, unsigned),
            b"hi" => Op::Compare(Comparison::Gt, unsigned),
            b"hs" => Op::Compare(Comparison::Ge, unsigned),
            _ => return None,
        };
        let args = vec![self.read(a, ty), self.read(b, ty)];
        let holds = self.emit(op, PREDICATE, args);
        let mut outcomes = match to {
            Operand::Pair(pair) => {
                let fails = self.binary_with(BinaryOp::Xor, PREDICATE, holds, 1);
                pair.iter().zip([holds, fails]).collect()
            }
            _ => vec![(to, holds)],
        };
        if let Some((join, other)) = joined {
            let other = self.read(other, PREDICATE);
            for (_, value) in &mut outcomes {
                *value = self.binary(join, PREDICATE, *value, other);
            }
        }
        for (to, value) in outcomes {
            self.assign(to, value, PREDICATE);
        }
        Some(())
    }
}

fn binary(opcode: &[u8]) -> Option<BinaryOp> {
    Some(match opcode {
        b"add" => BinaryOp::Add,
        b"sub" => BinaryOp::Sub,
        b"div" => BinaryOp::Div,
        b"rem" => BinaryOp::Rem,
        b"min" => BinaryOp::Min,
        b"max" => BinaryOp::Max,
        b"and" => BinaryOp::And,
        b"or" => BinaryOp::Or,
        b"xor" => BinaryOp::Xor,
        b"shl" => BinaryOp::Shl,
        b"shr" => BinaryOp::Shr,
        _ => return None,
    })
}

fn float(statement: &Statement<'_>) -> Option<Op> {
    let op = match statement.opcode.as_bytes() {
        b"add" | b"sub" => FloatOp::Add,
        b"mul" => FloatOp::Mul,
        b"fma" | b"mad" => FloatOp::Fma,
        b"min" | b"max" => FloatOp::Extreme,
        b"abs" | b"neg" | b"copysign" => FloatOp::Sign,
        b"div" | b"rcp" | b"sqrt" if !statement.has("approx") => FloatOp::Divide,
        b"div" | b"rcp" | b"sqrt" | b"rsqrt" | b"ex2" | b"lg2" | b"sin" | b"cos" | b"tanh" => {
            FloatOp::Approximate
        }
        b"setp" | b"set" | b"testp" => FloatOp::Compare,
        b"cvt" => FloatOp::Convert,
        _ => return None,
    };
    let (takes, gives) = match (op, &statement.modifiers[..]) {
        (FloatOp::Convert, [.., to, from]) => (format(from), format(to)),
        (FloatOp::Compare, [.., ty]) => (format(ty), None),
        (_, [.., ty]) => {
            let format = format(ty);
            (format, format)
        }
        _ => return None,
    };
    takes.or(gives).map(|_| Op::Float { op, takes, gives })
}

pub(super) fn format(modifier: &str) -> Option<FloatFormat> {
    Some(match modifier.as_bytes() {
        b"f16" | b"f16x2" => FloatFormat::F16,
        b"bf16" | b"bf16x2" => FloatFormat::Bf16,
        b"f32" | b"tf32" | b"f32x2" => FloatFormat::F32,
        b"f64" => FloatFormat::F64,
        [b'e', _, b'm', ..] | [b'u', b'e', _, b'm', ..] => FloatFormat::Narrow,
        _ => return None,
    })
}
