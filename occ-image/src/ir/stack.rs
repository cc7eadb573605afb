//! Finds where on the stack each register points, without regard to the order of instructions.

use super::draft::Draft;
use super::ids::{ObjectId, Value};
use super::kernel::{Instruction, Object};
use super::op::{Access, AccessKind, BinaryOp, Callee, Op};
use crate::hash::QuickMap;
use crate::ptx::Space;

/// If the answer has not settled by then, every object is taken to escape.
const MAX_PASSES: usize = 16;
const WORD: i64 = 8;

/// All that is ever put into a register, or into a word of the stack.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Held {
    Nothing,
    Constant(i64),
    /// No address of an object that can be followed.
    Other,
    /// An offset into an object, and whether the address is generic.
    At(ObjectId, i64, bool),
    /// It may be any address in this object, or something else.
    Within(ObjectId),
}

/// How an object is used, beyond loads and stores at fixed places.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Exposure {
    Fixed,
    ReadAnywhere,
    WrittenAnywhere,
    Escapes,
}

pub(super) struct Places {
    registers: Vec<Held>,
    pub uses: Vec<Exposure>,
    words: QuickMap<(ObjectId, i64), Held>,
    /// The place that each load reads, by the register that stands for the load.
    loads: QuickMap<Value, (ObjectId, i64)>,
    has_changed: bool,
}

pub(super) fn locate(draft: &mut Draft) -> Places {
    let mut places = Places {
        registers: vec![Held::Nothing; draft.sizes.len()],
        uses: vec![Exposure::Fixed; draft.objects.len()],
        words: QuickMap::default(),
        loads: QuickMap::default(),
        has_changed: true,
    };
    let code = || draft.blocks.iter().flat_map(|block| &block.code);
    let objects = &draft.objects;
    for _ in 0..MAX_PASSES {
        if !std::mem::take(&mut places.has_changed) {
            break;
        }
        for (to, instruction) in code() {
            let held = places.step(*to, instruction, objects);
            places.registers[to.index()] = places.grow(places.registers[to.index()], held);
        }
    }
    if places.has_changed {
        places.uses.fill(Exposure::Escapes);
        places.registers.fill(Held::Other);
    }
    for (object, &used) in draft.objects.iter_mut().zip(&places.uses) {
        object.escapes |= used == Exposure::Escapes && object.is_on_stack();
    }
    places
}

/// A function's parameter whose address is taken lies in local memory.
fn lies_in(object: &Object, space: Space) -> bool {
    space == object.space || space == Space::Local && object.param.is_none()
}

impl Places {
    /// The object and the offset of a load or a store that lies at a fixed place within one.
    pub fn fixed(
        &self,
        access: &Access,
        address: Value,
        objects: &[Object],
    ) -> Option<(ObjectId, i64)> {
        let Held::At(object, offset, is_generic) = self.registers[address.index()] else {
            return None;
        };
        let start = offset.checked_add(access.offset)?;
        let end = start.checked_add(access.bytes?.into())?;
        let is_inside =
            start >= 0 && end <= i64::from(u32::try_from(objects[object.index()].size?).ok()?);
        let is_plain = matches!(access.kind, AccessKind::Load | AccessKind::Store);
        let is_in_space = match access.space {
            Some(space) => !is_generic && lies_in(&objects[object.index()], space),
            None => is_generic,
        };
        (is_inside && is_plain && is_in_space).then_some((object, start))
    }

    fn mark(&mut self, held: Held, used: Exposure) {
        if let Held::At(object, ..) | Held::Within(object) = held
            && self.uses[object.index()] < used
        {
            self.uses[object.index()] = used;
            self.has_changed = true;
        }
    }

    fn join(&mut self, a: Held, b: Held) -> Held {
        use Held::{At, Nothing, Other, Within};
        match (a, b) {
            (Nothing, one) | (one, Nothing) => one,
            _ if a == b => a,
            (At(first, ..) | Within(first), At(second, ..) | Within(second)) if first != second => {
                self.mark(a, Exposure::Escapes);
                self.mark(b, Exposure::Escapes);
                Within(first)
            }
            (At(object, ..) | Within(object), _) | (_, At(object, ..) | Within(object)) => {
                Within(object)
            }
            _ => Other,
        }
    }

    fn grow(&mut self, old: Held, more: Held) -> Held {
        let grown = self.join(old, more);
        self.has_changed |= grown != old;
        grown
    }

    fn step(&mut self, to: Value, instruction: &Instruction, objects: &[Object]) -> Held {
        let args = &instruction.args;
        let arg = |position: usize| self.registers[args[position].index()];
        match instruction.op {
            Op::Constant(number) => return Held::Constant(number),
            Op::Address(object) if objects[object.index()].is_on_stack() => {
                return Held::At(object, 0, false);
            }
            Op::Convert(from) if from.size == instruction.ty.size => return arg(0),
            Op::ToGeneric(space) | Op::FromGeneric(space) => match arg(0) {
                Held::At(object, offset, is_generic)
                    if is_generic == (instruction.op == Op::FromGeneric(space))
                        && lies_in(&objects[object.index()], space) =>
                {
                    return Held::At(object, offset, !is_generic);
                }
                Held::At(..) | Held::Constant(_) => {}
                held => return held,
            },
            Op::Select => return self.join(arg(1), arg(2)),
            Op::Compare(..) | Op::Hint => return Held::Other,
            Op::Binary(op @ (BinaryOp::Add | BinaryOp::Or)) => match (arg(0), arg(1)) {
                (Held::At(object, offset, is_generic), Held::Constant(number))
                | (Held::Constant(number), Held::At(object, offset, is_generic)) => {
                    // Compilers add to an aligned address by setting its low bits.
                    let align = objects[object.index()].align as i64;
                    if op == BinaryOp::Add || (0..align).contains(&number) && offset & number == 0 {
                        return Held::At(object, offset.wrapping_add(number), is_generic);
                    }
                }
                _ => {}
            },
            Op::Result(lane) => return self.loaded(args[0], lane, instruction.ty.size.into()),
            Op::Access(access) => {
                self.access(to, &access, args, objects);
                return Held::Other;
            }
            _ => {}
        }
        let mut held = Held::Other;
        for arg in args {
            let arg = self.registers[arg.index()];
            match instruction.op {
                op if op.is_pure() => held = self.join(held, arg),
                Op::Call(Callee::Printf) => self.mark(arg, Exposure::ReadAnywhere),
                _ => self.mark(arg, Exposure::Escapes),
            }
        }
        held
    }

    fn access(&mut self, to: Value, access: &Access, args: &[Value], objects: &[Object]) {
        let fixed = self.fixed(access, args[0], objects);
        let Some((object, start)) = fixed else {
            let used = match access.writes {
                true => Exposure::WrittenAnywhere,
                false => Exposure::ReadAnywhere,
            };
            self.mark(self.registers[args[0].index()], used);
            for stored in &args[1..] {
                self.mark(self.registers[stored.index()], Exposure::Escapes);
            }
            self.loads.remove(&to);
            return;
        };
        if access.reads {
            self.loads.insert(to, (object, start));
        }
        let size = access.ty.map_or(1, |ty| i64::from(ty.size));
        for (lane, stored) in args[1..].iter().enumerate() {
            let (start, mut held) = (start + lane as i64 * size, self.registers[stored.index()]);
            if size != WORD || start % WORD != 0 || self.uses[object.index()] != Exposure::Fixed {
                self.mark(held, Exposure::Escapes);
                held = Held::Other;
            }
            for word in start / WORD..=(start + size - 1) / WORD {
                let grown = self.grow(self.word(object, word), held);
                self.words.insert((object, word), grown);
            }
        }
    }

    fn word(&self, object: ObjectId, word: i64) -> Held {
        *self.words.get(&(object, word)).unwrap_or(&Held::Nothing)
    }

    fn loaded(&mut self, load: Value, lane: u16, size: i64) -> Held {
        let Some(&(object, start)) = self.loads.get(&load) else {
            return Held::Other;
        };
        let start = start + i64::from(lane) * size;
        if size == WORD && start % WORD == 0 && self.uses[object.index()] == Exposure::Fixed {
            // Nothing is ever stored in a parameter of the entry.
            return *self
                .words
                .get(&(object, start / WORD))
                .unwrap_or(&Held::Other);
        }
        for word in start / WORD..=(start + size - 1) / WORD {
            self.mark(self.word(object, word), Exposure::Escapes);
        }
        Held::Other
    }
}
