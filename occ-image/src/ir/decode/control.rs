//! Statements that transfer control.

use super::family::{Family, family};
use super::operands::Decoder;
use crate::ir::call::Call;
use crate::ir::draft::{PREDICATE, bits};
use crate::ir::ids::Value;
use crate::ir::op::{Access, AccessKind, BinaryOp, Callee, Op};
use crate::ptx::{Function, Operand, Space, Statement};

/// Of a larger argument, only the address is followed.
const MAX_PASSED_BYTES: usize = 256;

/// Where a thread goes after a statement. Targets are positions of statements.
pub enum Control<'s, 'm> {
    Next,
    /// It has one target.
    Branch(Vec<usize>),
    Switch(Vec<usize>),
    Call(Call<'s, 'm>),
    Return,
    Exit,
    Trap,
    /// It may go anywhere.
    Unreadable,
}

impl<'s, 'm> Control<'s, 'm> {
    pub fn of(statement: &'s Statement<'m>, function: &Function<'m>) -> Self {
        let target = |operand: &Operand<'_>| match *operand {
            Operand::Label(label) => Some(function.labels[label].statement),
            _ => None,
        };
        let targets = |operands: &[Operand<'_>]| operands.iter().map(target).collect::<Option<_>>();
        let known = match (statement.opcode.as_bytes(), &statement.operands[..]) {
            (b"bra", to @ [_]) => targets(to).map(Self::Branch),
            (b"brx", [_, Operand::List(to)]) => targets(to).map(Self::Switch),
            (b"call", _) => Call::of(statement).map(Self::Call),
            (b"ret", _) => Some(Self::Return),
            (b"exit", _) => Some(Self::Exit),
            (b"trap", _) => Some(Self::Trap),
            (b"" | b"bra" | b"brx", _) => None,
            _ => match family(statement) {
                Family::Plain(Op::Unknown) if may_be_branch(statement, function) => None,
                _ => return Self::Next,
            },
        };
        known.unwrap_or(Self::Unreadable)
    }
}

/// Whether an instruction that is not known names what may be a label.
fn may_be_branch(statement: &Statement<'_>, function: &Function<'_>) -> bool {
    const MAX_SEARCHED: usize = 256;
    let labels = &function.labels;
    statement.operands.iter().any(|operand| match *operand {
        Operand::Symbol(name, _) => {
            labels.len() > MAX_SEARCHED || labels.iter().any(|label| label.name == name)
        }
        _ => false,
    })
}

impl Decoder<'_, '_> {
    /// The predicate under which a statement runs, in a register that the statement cannot write.
    pub fn guard(&mut self, statement: &Statement<'_>) -> Option<Value> {
        let guard = statement.guard?;
        let predicate = self.read(&Operand::Register(guard.register), PREDICATE);
        Some(match guard.negated {
            true => self.binary_with(BinaryOp::Xor, PREDICATE, predicate, 1),
            false => self.emit(Op::Convert(PREDICATE), PREDICATE, vec![predicate]),
        })
    }

    /// The index of a `brx.idx`.
    pub fn index(&mut self, statement: &Statement<'_>) -> Value {
        self.read(&statement.operands[0], bits(4))
    }

    /// Makes a call that is not inlined.
    pub fn call(&mut self, call: &Call<'_, '_>, callee: Callee) -> Value {
        let mut args: Vec<_> = (call.arguments.iter())
            .flat_map(|argument| self.load_passed(argument))
            .collect();
        if callee == Callee::Indirect {
            args.push(self.natural(call.target));
        }
        let made = self.emit(Op::Call(callee), bits(4), args);
        let mut position = 0_u16;
        for result in call.results {
            let mut pieces = Vec::new();
            for size in self.piece_sizes(result).unwrap_or_default() {
                pieces.push(self.emit(Op::Result(position), bits(size), vec![made]));
                position = position.saturating_add(1);
            }
            self.store_passed(result, &pieces);
        }
        made
    }

    /// The variable that holds an argument or a result, unless a register does.
    fn passed_size(&self, operand: &Operand<'_>) -> Option<usize> {
        let Operand::Variable(position, _) = *operand else {
            return None;
        };
        let variable = &self.names.function.variables[position];
        (variable.space == Space::Param).then(|| variable.size.unwrap_or(usize::MAX))
    }

    /// `None` if it is too large to be passed in pieces.
    fn piece_sizes(&self, operand: &Operand<'_>) -> Option<Vec<u8>> {
        let Some(size) = self.passed_size(operand) else {
            return Some(vec![self.natural_size(operand)]);
        };
        let sizes = (0..size).step_by(8).map(|at| (size - at).min(8) as u8);
        (size <= MAX_PASSED_BYTES).then(|| sizes.collect())
    }

    /// Reads an argument or a result.
    pub fn load_passed(&mut self, operand: &Operand<'_>) -> Vec<Value> {
        let whole = self.natural(operand);
        let sizes = self.passed_size(operand).and(self.piece_sizes(operand));
        let Some(sizes) = sizes else {
            let ty = bits(self.draft.sizes[whole.index()]);
            return vec![self.emit(Op::Convert(ty), ty, vec![whole])];
        };
        let load = |(piece, size)| {
            let access = Op::Access(piece_access(AccessKind::Load, piece, size));
            let load = self.emit(access, bits(size), vec![whole]);
            self.emit(Op::Result(0), bits(size), vec![load])
        };
        sizes.into_iter().enumerate().map(load).collect()
    }

    /// Writes a parameter or a result.
    pub fn store_passed(&mut self, operand: &Operand<'_>, pieces: &[Value]) {
        let sizes: Vec<_> = (pieces.iter().map(|it| self.draft.sizes[it.index()])).collect();
        if self.passed_size(operand).is_none() {
            return match (pieces, &sizes[..]) {
                (&[value], &[size]) => self.assign(operand, value, bits(size)),
                _ => self.define(operand, Op::Compute, bits(8), pieces.to_vec()),
            };
        }
        let address = self.natural(operand);
        if self.piece_sizes(operand).is_none() {
            let args = [&[address], pieces].concat();
            self.emit(Op::Unknown, bits(4), args);
            return;
        }
        for (piece, (&value, size)) in pieces.iter().zip(sizes).enumerate() {
            let access = Op::Access(piece_access(AccessKind::Store, piece, size));
            self.emit(access, bits(size), vec![address, value]);
        }
    }
}

fn piece_access(kind: AccessKind, piece: usize, size: u8) -> Access {
    Access {
        kind,
        space: Some(Space::Param),
        in_cluster: false,
        reads: kind == AccessKind::Load,
        writes: kind == AccessKind::Store,
        offset: 8 * piece as i64,
        ty: Some(bits(size)),
        format: None,
        lanes: 1,
        bytes: Some(size.into()),
        tile: None,
        is_strong: false,
        is_ordered: false,
        is_uncached: false,
        operand: 0,
    }
}
