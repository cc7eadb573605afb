//! Reads and writes operands.

use std::collections::HashMap;

use crate::ir::draft::{Cursor, Draft, PREDICATE, bits};
use crate::ir::ids::{ObjectId, Value};
use crate::ir::kernel::{Object, Source};
use crate::ir::op::{BinaryOp, Op};
use crate::ir::reachable::Reachable;
use crate::ir::special::Special;
use crate::ptx::{Function, ItemKind, Linkage, Module, Operand, Space, Type, Variable};

type Statics = HashMap<(usize, Option<usize>), ObjectId>;

/// What the names of a function stand for in one copy of it.
#[derive(Clone)]
pub struct FrameNames<'r, 'm> {
    pub module: &'m Module,
    pub function: &'r Function<'m>,
    /// The function's position among those that are reachable.
    pub position: usize,
    frame: u32,
    first_register: u32,
    /// The flag that `add.cc` writes and `addc` reads. It follows the function's registers.
    pub carry: Value,
    objects: Vec<ObjectId>,
}

impl<'r, 'm> FrameNames<'r, 'm> {
    /// The names of the draft's last frame.
    pub fn new(reachable: &'r Reachable<'m>, draft: &mut Draft, statics: &mut Statics) -> Self {
        let (module, frame) = (reachable.module, draft.frames.len() - 1);
        let position = draft.frames[frame].function;
        let (item, function) = &reachable.functions[position];
        let first_register = draft.sizes.len() as u32;
        let sizes = function.registers.iter();
        (draft.sizes).extend(sizes.map(|register| register.ty.map_or(4, |ty| ty.size)));
        let object = |(local, variable): (usize, &Variable)| {
            let mut add = || add_object(draft, module, variable, *item, Some(local));
            match variable.space {
                Space::Local | Space::Param => add(),
                _ => *statics.entry((*item, Some(local))).or_insert_with(add),
            }
        };
        let objects: Vec<_> = function.variables.iter().enumerate().map(object).collect();
        for (index, param) in function.params.iter().enumerate() {
            if let (0, &Operand::Variable(variable, _)) = (position, param) {
                draft.objects[objects[variable].index()].param = Some(index as u32);
            }
        }
        Self {
            module,
            function,
            position,
            frame: frame as u32,
            first_register,
            carry: draft.register(0),
            objects,
        }
    }

    pub fn source(&self, statement: usize) -> Source {
        Source {
            frame: self.frame,
            statement: statement as u32,
        }
    }

    /// Makes a parameter stand for the caller's variable, if both are `.param` variables.
    pub fn alias(&mut self, formal: &Operand<'_>, caller: &Self, actual: &Operand<'_>) -> bool {
        let (&Operand::Variable(formal, 0), &Operand::Variable(actual, 0)) = (formal, actual)
        else {
            return false;
        };
        let is_param = caller.function.variables[actual].space == Space::Param;
        if is_param {
            self.objects[formal] = caller.objects[actual];
        }
        is_param
    }

    #[inline(always)]
    fn register(&self, position: usize) -> Value {
        Value(self.first_register + position as u32)
    }
}

fn add_object(
    draft: &mut Draft,
    module: &Module,
    variable: &Variable,
    item: usize,
    local: Option<usize>,
) -> ObjectId {
    let is_extern = local.is_none() && module.items()[item].linkage == Linkage::Extern;
    draft.objects.push(Object {
        name: module.text()[variable.name.clone()].to_owned(),
        space: variable.space,
        size: (variable.size).filter(|_| !(is_extern && variable.space == Space::Shared)),
        align: variable.align,
        item,
        local,
        param: None,
        escapes: false,
    });
    ObjectId(draft.objects.len() as u32 - 1)
}

/// Appends the instructions of one statement to a draft.
pub struct Decoder<'d, 'm> {
    pub draft: &'d mut Draft,
    pub statics: &'d mut Statics,
    pub names: &'d FrameNames<'d, 'm>,
    pub at: Cursor,
}

impl Decoder<'_, '_> {
    pub(super) fn emit(&mut self, op: Op, ty: Type, args: Vec<Value>) -> Value {
        self.draft.emit(self.at, op, ty, args)
    }

    pub(super) fn constant(&mut self, number: i64, ty: Type) -> Value {
        self.emit(Op::Constant(number), ty, Vec::new())
    }

    pub(super) fn binary(&mut self, op: BinaryOp, ty: Type, a: Value, b: Value) -> Value {
        self.emit(Op::Binary(op), ty, vec![a, b])
    }

    pub(super) fn binary_with(&mut self, op: BinaryOp, ty: Type, a: Value, number: i64) -> Value {
        let b = self.constant(number, ty);
        self.binary(op, ty, a, b)
    }

    /// The size that an operand has of itself.
    pub(super) fn natural_size(&self, operand: &Operand<'_>) -> u8 {
        match *operand {
            Operand::Register(register) => self.draft.sizes[self.names.register(register).index()],
            Operand::Not(_) => 0,
            Operand::Special(_) => 4,
            Operand::Float(text) if text.starts_with("0f") || text.starts_with("0F") => 4,
            _ => self.draft.address_size,
        }
    }

    pub(super) fn natural(&mut self, operand: &Operand<'_>) -> Value {
        self.read(operand, bits(self.natural_size(operand)))
    }

    /// Reads everything that some operands mention.
    pub(super) fn leaves(&mut self, operands: &[Operand<'_>]) -> Vec<Value> {
        let mut values = Vec::with_capacity(operands.len());
        for operand in operands {
            match operand {
                &Operand::Register(register) => values.push(self.names.register(register)),
                Operand::Not(_) => values.push(self.natural(operand)),
                _ => operand.each(&mut |leaf| values.push(self.natural(leaf))),
            }
        }
        values
    }

    /// Reads an operand as a value of this type. A wider register is cut.
    pub(super) fn read(&mut self, operand: &Operand<'_>, ty: Type) -> Value {
        match *operand {
            Operand::Register(register) => {
                let register = self.names.register(register);
                self.resize(register, bits(self.draft.sizes[register.index()]), ty)
            }
            Operand::Not(register) => {
                let predicate = self.read(&Operand::Register(register), PREDICATE);
                let negated = self.binary_with(BinaryOp::Xor, PREDICATE, predicate, 1);
                self.resize(negated, PREDICATE, ty)
            }
            Operand::Integer(number) if ty.size == 0 => self.constant((number != 0).into(), ty),
            Operand::Integer(number) => self.constant(number, ty),
            Operand::Float(text) => match float_bits(text, ty) {
                Some(number) => self.constant(number, ty),
                None => self.emit(Op::Compute, ty, Vec::new()),
            },
            Operand::Variable(variable, offset) => {
                self.address(self.names.objects[variable], offset, ty)
            }
            Operand::Symbol(name, offset) => match self.module_variable(name) {
                Some(object) => self.address(object, offset, ty),
                // The address of a function.
                None => self.emit(Op::Compute, ty, Vec::new()),
            },
            Operand::Special(name) => {
                if let Some(object) = self.module_variable(name) {
                    return self.address(object, 0, ty);
                }
                let special = Special::named(name);
                let own = if special.is_fixed() { bits(4) } else { ty };
                let value = self.emit(Op::Special(special), own, Vec::new());
                self.resize(value, own, ty)
            }
            _ => {
                let mut parts = Vec::new();
                operand.each(&mut |leaf| {
                    if !matches!(leaf, Operand::Sink | Operand::Label(_)) {
                        parts.push(self.natural(leaf));
                    }
                });
                self.emit(Op::Compute, ty, parts)
            }
        }
    }

    pub(super) fn resize(&mut self, value: Value, from: Type, to: Type) -> Value {
        if from.size == to.size {
            return value;
        }
        self.emit(Op::Convert(from), to, vec![value])
    }

    fn module_variable(&mut self, name: &str) -> Option<ObjectId> {
        let module = self.names.module;
        let item = module.find(name)?;
        let ItemKind::Variable(variable) = &module.items()[item].kind else {
            return None;
        };
        let add = || add_object(self.draft, module, variable, item, None);
        Some(*self.statics.entry((item, None)).or_insert_with(add))
    }

    fn address(&mut self, object: ObjectId, offset: i64, ty: Type) -> Value {
        self.draft.uses_stack |= self.draft.objects[object.index()].is_on_stack();
        let address = self.emit(Op::Address(object), ty, Vec::new());
        match offset {
            0 => address,
            _ => self.binary_with(BinaryOp::Add, ty, address, offset),
        }
    }

    /// The parameter of the entry that an operand names, and the offset into it.
    pub(super) fn entry_param(&self, operand: &Operand<'_>) -> Option<(&Object, i64)> {
        let Operand::Variable(variable, offset) = *operand else {
            return None;
        };
        let object = &self.draft.objects[self.names.objects[variable].index()];
        object.param.map(|_| (object, offset))
    }

    /// Writes a value of this type to an operand. A wider register gets it extended.
    pub(super) fn assign(&mut self, operand: &Operand<'_>, value: Value, ty: Type) {
        let Operand::Register(register) = *operand else {
            return self.define(operand, Op::Compute, ty, vec![value]);
        };
        let register = self.names.register(register);
        let value = self.resize(value, ty, bits(self.draft.sizes[register.index()]));
        self.give(register, value);
    }

    /// Moves a value that has no other use into a register.
    fn give(&mut self, register: Value, value: Value) {
        let is_newest = value.0 as usize + 1 == self.draft.sizes.len();
        match self.draft.blocks[self.at.block.index()].code.last_mut() {
            // Most statements then need no move, which would double the draft.
            Some((to, _)) if is_newest && to.0 == value.0 && self.at.guard.is_none() => {
                *to = register;
                self.draft.sizes.pop();
            }
            _ => self.draft.copy(self.at, register, value),
        }
    }

    /// Gives each register of an operand its own result of a pure operation.
    pub(super) fn define(&mut self, operand: &Operand<'_>, op: Op, ty: Type, mut args: Vec<Value>) {
        const MAX_REGISTERS: usize = 8;
        if let Operand::Register(register) = *operand {
            let register = self.names.register(register);
            let size = self.draft.sizes[register.index()];
            let value = self.emit(op, if size == ty.size { ty } else { bits(size) }, args);
            return self.give(register, value);
        }
        let registers = self.registers(operand);

        if matches!(operand, Operand::Other(_)) {
            // It is a part of a register, and the rest stays.
            args.extend(registers.iter().flatten());
        }
        if registers.len() > MAX_REGISTERS {
            args = vec![self.emit(Op::Compute, ty, args)];
        }
        let mut values = Vec::new();
        for &register in registers.iter().flatten() {
            let size = self.draft.sizes[register.index()];
            let ty = if size == ty.size { ty } else { bits(size) };
            values.push((register, self.emit(op, ty, args.clone())));
        }
        for (register, value) in values {
            self.draft.copy(self.at, register, value);
        }
    }

    /// Gives each register of an operand a result of `made`, of type `ty` if that is known.
    pub(super) fn results(
        &mut self,
        operand: &Operand<'_>,
        made: Value,
        ty: Option<Type>,
        position: &mut u16,
    ) {
        let mut values = Vec::new();
        for register in self.registers(operand) {
            if let Some(register) = register {
                let ty = ty.unwrap_or(bits(self.draft.sizes[register.index()]));
                values.push((
                    register,
                    self.emit(Op::Result(*position), ty, vec![made]),
                    ty,
                ));
            }
            *position = position.saturating_add(1);
        }
        for (register, value, ty) in values {
            let own = bits(self.draft.sizes[register.index()]);
            let value = match operand {
                Operand::Other(_) => self.emit(Op::Compute, own, vec![value, register]),
                _ => self.resize(value, ty, own),
            };
            self.give(register, value);
        }
    }

    /// The register of each leaf of an operand.
    fn registers(&self, operand: &Operand<'_>) -> Vec<Option<Value>> {
        let mut registers = Vec::new();
        operand.each(&mut |leaf| {
            registers.push(match *leaf {
                Operand::Register(register) => Some(self.names.register(register)),
                _ => None,
            });
        });
        registers
    }
}

/// The bits of a literal such as `0f3F800000`, if it has the size of `ty`.
fn float_bits(text: &str, ty: Type) -> Option<i64> {
    match (text.as_bytes(), ty.size) {
        ([b'0', b'f' | b'F', ..], 4) | ([b'0', b'd' | b'D', ..], 8) => {
            u64::from_str_radix(&text[2..], 16)
                .ok()
                .map(u64::cast_signed)
        }
        _ => None,
    }
}
