//! What may flow into each value, even an opaque one: its inputs, and the pointers that it may hold.
//!
//! PTX does not tell a pointer from a number of 64 bits. So each such parameter or loaded value is an
//! origin, until it is scaled, or added to what is surely a pointer.

use std::collections::BTreeSet;

use super::expr::Node;
use super::inputs::Inputs;
use super::origins::{Origin, OriginSet, OriginSets};
use super::solver::Solver;
use crate::hash::QuickMap;
use crate::ir::{
    Access, AccessKind, BinaryOp, Callee, Kernel, ObjectId, Op, Special, Value, WarpOp,
};
use crate::ptx::Class;

/// If the answer has not settled by then, whatever goes round a cycle may be anything.
const MAX_PASSES: usize = 12;
/// A mask below this leaves a number. A shift to the left by fewer bits scales one; a longer one may
/// make room for a tag beside a pointer.
const NUMBER_BITS: i64 = 16;
const WORD: i64 = 8;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Flow {
    pub inputs: Inputs,
    pub origins: OriginSet,
    is_pointer: bool,
    /// It may be a pointer that is divided or cut up, and that is put together again later.
    is_divided: bool,
    /// It may be the distance from a pointer to something else, which leads there if it is added.
    is_distance: bool,
}

impl Flow {
    const ANYTHING: Self = Self {
        inputs: Inputs::ALL,
        origins: OriginSet::OVERFLOW,
        is_pointer: false,
        is_divided: true,
        is_distance: true,
    };

    fn of(inputs: Inputs, origins: OriginSet) -> Self {
        Self {
            inputs,
            origins,
            ..Self::default()
        }
    }
}

/// A part of an object on the stack that did not become values.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Cell {
    Word(i64),
    /// What is stored at computed places.
    Anywhere,
    /// All that is stored.
    Whole,
}

#[derive(Clone, Debug)]
pub(super) struct Flows {
    pub of: Vec<Flow>,
    pub sets: OriginSets,
    pub cells: QuickMap<(ObjectId, Cell), Flow>,
    /// The origins in parameters that are surely pointers.
    pub pointers: BTreeSet<Origin>,
    pub escaped: BTreeSet<Origin>,
}

impl Flows {
    pub fn solve(solver: &mut Solver<'_>) -> Self {
        let kernel = solver.kernel;
        let declared = (0..)
            .zip(&kernel.params)
            .filter(|(_, param)| param.is_pointer);
        let mut flows = Self {
            of: Vec::new(),
            sets: OriginSets::new(),
            cells: QuickMap::default(),
            pointers: declared
                .map(|(index, _)| Origin::Param {
                    index,
                    offset: Some(0),
                })
                .collect(),
            escaped: BTreeSet::new(),
        };
        for value in kernel.values() {
            if let Op::FromGeneric(_) = kernel[value].op
                && let Op::Param { index, offset } = kernel[kernel[value].args[0]].op
            {
                flows.pointers.insert(Origin::Param {
                    index,
                    offset: Some(offset),
                });
            }
        }
        flows.settle(solver);
        if flows.find_pointers(kernel) {
            flows.settle(solver);
        }
        flows.find_escaped(solver);
        flows
    }

    fn settle(&mut self, solver: &mut Solver<'_>) {
        let kernel = solver.kernel;
        self.of = vec![Flow::default(); kernel.instructions.len()];
        self.cells.clear();
        let has_cycles = !kernel.loops.is_empty() || kernel.is_irreducible;
        for pass in 0..=MAX_PASSES {
            let mut walk = Walk {
                flows: self,
                solver,
                gives_up: pass == MAX_PASSES,
                has_changed: false,
            };
            for block in kernel.block_ids() {
                if walk.solver.arrivals[block.index()].is_some() {
                    kernel[block].values().for_each(|value| walk.value(value));
                }
            }
            if !walk.has_changed || !has_cycles && self.cells.is_empty() {
                return;
            }
        }
    }

    /// A parameter is a pointer if it alone can be behind an address. Says whether it found another.
    fn find_pointers(&mut self, kernel: &Kernel) -> bool {
        let known = self.pointers.len();
        for instruction in &kernel.instructions {
            if let Op::Access(_) | Op::FromGeneric(_) = instruction.op
                && let address = self.of[instruction.args[0].index()]
                && let [
                    origin @ Origin::Param {
                        offset: Some(_), ..
                    },
                ] = *self.sets.list(address.origins)
                && kernel[instruction.args[0]].ty.size == kernel.address_size
            {
                self.pointers.insert(origin);
            }
        }
        self.pointers.len() > known
    }

    fn find_escaped(&mut self, solver: &Solver<'_>) {
        let kernel = solver.kernel;
        let is_private = |origin: &Origin| matches!(*origin, Origin::Object(it) if kernel[it].is_on_stack() && !kernel[it].escapes);
        for instruction in &kernel.instructions {
            let origins = |value: &Value| self.sets.list(self.of[value.index()].origins);
            let given = match (instruction.op, &instruction.args[..]) {
                _ if solver.arrivals[instruction.block.index()].is_none() => continue,
                (Op::Access(access), [address, data @ ..]) if access.writes => {
                    let stays =
                        !origins(address).is_empty() && origins(address).iter().all(is_private);
                    if stays { continue } else { data }
                }
                (Op::Texture { writes: true }, args) => args,
                (op, args) if op.runs_unknown_code() => args,
                _ => continue,
            };
            self.escaped.extend(given.iter().flat_map(origins));
        }
        for (id, object) in (0..).zip(&kernel.objects).filter(|(_, it)| it.escapes) {
            let held = self.cells.get(&(ObjectId(id), Cell::Whole));
            self.escaped
                .extend(held.map_or(&[][..], |it| self.sets.list(it.origins)));
            self.escaped.extend(object.param.map(|index| Origin::Param {
                index,
                offset: None,
            }));
        }
    }
}

/// One pass over the instructions.
struct Walk<'w, 'k> {
    flows: &'w mut Flows,
    solver: &'w mut Solver<'k>,
    gives_up: bool,
    has_changed: bool,
}

impl Walk<'_, '_> {
    fn join(&mut self, a: Flow, b: Flow) -> Flow {
        Flow {
            inputs: a.inputs | b.inputs,
            origins: self.flows.sets.union(a.origins, b.origins),
            is_pointer: false,
            is_divided: a.is_divided || b.is_divided,
            is_distance: a.is_distance || b.is_distance,
        }
    }

    fn join_all(&mut self, values: &[Value]) -> Flow {
        let mut all = Flow::default();
        for value in values {
            all = self.join(all, self.flows.of[value.index()]);
        }
        all
    }

    fn constant(&self, value: Value) -> Option<i64> {
        self.solver.exprs.as_constant(self.solver.of[value.index()])
    }

    fn value(&mut self, value: Value) {
        if self.constant(value).is_some() {
            return;
        }
        let (old, new) = (self.flows.of[value.index()], self.transfer(value));
        let grown = Flow {
            is_pointer: new.is_pointer,
            ..self.join(old, new)
        };
        self.has_changed = self.has_changed || grown != old;
        self.flows.of[value.index()] = grown;
    }

    fn transfer(&mut self, value: Value) -> Flow {
        let kernel = self.solver.kernel;
        let (instruction, size) = (&kernel[value], kernel[value].ty.size);
        let args = &instruction.args[..];
        let arg = |position: usize| self.flows.of[args[position].index()];
        match instruction.op {
            Op::Special(special @ (Special::Environment(_) | Special::ReservedSmem)) => {
                Flow::of(Inputs::special(special), OriginSet::LOADED)
            }
            Op::Special(special) => Flow::of(Inputs::special(special), OriginSet::EMPTY),
            Op::Param { index, offset } => self.param(index, offset, size),
            Op::Address(object) => {
                let origins = self.flows.sets.of(vec![Origin::Object(object)]);
                Flow {
                    is_pointer: true,
                    ..Flow::of(Inputs::NONE, origins)
                }
            }
            Op::ToGeneric(_) | Op::FromGeneric(_) => Flow {
                is_pointer: true,
                ..arg(0)
            },
            Op::MapToBlock if !args.is_empty() => Flow {
                is_pointer: true,
                origins: arg(0).origins,
                ..self.join_all(args)
            },
            Op::Phi => self.phi(value),
            Op::Select => {
                let inputs = arg(0).inputs;
                let chosen = match self.constant(args[0]) {
                    Some(0) => self.choice(&args[2..], &[]),
                    Some(_) => self.choice(&args[1..2], &[]),
                    None => self.choice(&args[1..], &[]),
                };
                Flow {
                    inputs: inputs | chosen.inputs,
                    ..chosen
                }
            }
            Op::Binary(op) if size > 0 => self.binary(op, args),
            Op::Convert(from) if from.size < size && !arg(0).is_divided => Flow {
                is_pointer: arg(0).is_pointer,
                ..self.as_number(arg(0))
            },
            Op::Convert(_) => Flow {
                is_pointer: arg(0).is_pointer && self.is_variable(arg(0)),
                ..arg(0)
            },
            Op::Extract(_) => Flow {
                is_pointer: false,
                is_divided: true,
                ..arg(0)
            },
            Op::Compare(..) | Op::Float { .. } | Op::Binary(_) => {
                Flow::of(self.join_all(args).inputs, OriginSet::EMPTY)
            }
            Op::Result(position) => self.result(value, args[0], position),
            Op::Access(access) => {
                if access.writes {
                    self.store(&access, args);
                }
                Flow::default()
            }
            _ => self.join_all(args),
        }
    }

    /// Bytes of a parameter may be a pointer, or a piece of one.
    fn param(&mut self, index: u32, offset: u32, size: u8) -> Flow {
        let kernel = self.solver.kernel;
        let (param, word) = (
            kernel.params[index as usize],
            u32::from(kernel.address_size),
        );
        let is_piece = size < kernel.address_size;
        let first = if is_piece {
            offset / word * word
        } else {
            offset
        };
        let starts = (first..offset.saturating_add(size.into())).step_by(word as usize);
        let origins: Vec<_> = (starts
            .filter(|&start| start as usize + word as usize <= param.size))
        .map(|start| Origin::Param {
            index,
            offset: Some(start),
        })
        .collect();
        Flow {
            is_pointer: !is_piece
                && origins
                    .first()
                    .is_some_and(|it| self.flows.pointers.contains(it)),
            // In a struct, it is more likely a field of its own.
            is_divided: is_piece && !origins.is_empty() && !param.is_array,
            ..Flow::of(Inputs::param(index), self.flows.sets.of(origins))
        }
    }

    /// What a value held before it was widened and masked, which made a number of it.
    fn before_widening(&self, mut value: Value) -> Flow {
        let kernel = self.solver.kernel;
        if kernel[value].op == Op::Binary(BinaryOp::And) {
            value = kernel[value].args[0];
        }
        if let Op::Convert(_) = kernel[value].op {
            value = kernel[value].args[0];
        }
        self.flows.of[value.index()]
    }

    fn phi(&mut self, phi: Value) -> Flow {
        let kernel = self.solver.kernel;
        let (block, mut forward, mut back) = (kernel[phi].block, Vec::new(), Vec::new());
        for (&arg, &from) in kernel[phi].args.iter().zip(&kernel[block].predecessors) {
            if self.solver.may_take(from, block) {
                if from < block {
                    &mut forward
                } else {
                    &mut back
                }
                .push(arg);
            }
        }
        match self.gives_up && !back.is_empty() {
            true => Flow::ANYTHING,
            false => self.choice(&forward, &back),
        }
    }

    /// One of several values. Those that come `back` round a cycle are taken to stay what they were.
    fn choice(&mut self, among: &[Value], back: &[Value]) -> Flow {
        let is_pointer = |arg: &Value| self.flows.of[arg.index()].is_pointer;
        let is_pointer = among.iter().any(is_pointer)
            && among
                .iter()
                .all(|arg| is_pointer(arg) || self.constant(*arg).is_some());
        let (among, back) = (self.join_all(among), self.join_all(back));
        Flow {
            is_pointer,
            ..self.join(among, back)
        }
    }

    fn is_variable(&self, flow: Flow) -> bool {
        (self.flows.sets.list(flow.origins).iter()).all(|it| matches!(it, Origin::Object(_)))
    }

    /// A value that is used as a number. It keeps only those origins that are surely pointers.
    fn as_number(&mut self, flow: Flow) -> Flow {
        let Flows { sets, pointers, .. } = self.flows;
        let stays = |it: &Origin| {
            flow.is_distance || matches!(it, Origin::Object(_)) || pointers.contains(it)
        };
        Flow {
            origins: sets.filter(flow.origins, stays),
            is_pointer: false,
            ..flow
        }
    }

    fn binary(&mut self, op: BinaryOp, args: &[Value]) -> Flow {
        let (a, b) = (
            self.flows.of[args[0].index()],
            self.flows.of[args[1].index()],
        );
        let number = Flow::of(a.inputs | b.inputs, OriginSet::EMPTY);
        let constant = self.constant(args[1]).or(self.constant(args[0]));
        match op {
            // It may become the upper part of a pointer.
            BinaryOp::Shl if self.constant(args[1]).is_some_and(|amount| amount >= 32) => Flow {
                is_divided: true,
                ..self.join(a, self.before_widening(args[0]))
            },
            _ if a.origins == OriginSet::EMPTY && b.origins == OriginSet::EMPTY => number,
            BinaryOp::Add | BinaryOp::Or if a.is_pointer != b.is_pointer => {
                let (pointer, offset) = if a.is_pointer { (a, b) } else { (b, a) };
                let offset = Flow {
                    is_divided: false,
                    ..self.as_number(offset)
                };
                Flow {
                    is_pointer: true,
                    ..self.join(pointer, offset)
                }
            }
            BinaryOp::Sub if b.origins == OriginSet::EMPTY => Flow {
                inputs: number.inputs,
                ..a
            },
            BinaryOp::Sub => {
                let is_distance = b.is_pointer || a.is_distance || b.is_distance;
                Flow {
                    is_distance,
                    ..self.join(a, b)
                }
            }
            BinaryOp::Rem => number,
            BinaryOp::And if constant.is_some_and(|mask| mask >> NUMBER_BITS == 0) => number,
            BinaryOp::And if constant.is_some() => Flow {
                is_pointer: a.is_pointer || b.is_pointer,
                ..self.join(a, b)
            },
            BinaryOp::Div | BinaryOp::Shr | BinaryOp::MulHi => Flow {
                is_divided: true,
                ..self.join(a, b)
            },
            BinaryOp::Shl if constant.is_none_or(|amount| amount >= NUMBER_BITS) => self.join(a, b),
            BinaryOp::Mul | BinaryOp::Shl => {
                let [a, b] = [a, b].map(|it| {
                    if it.is_divided {
                        it
                    } else {
                        self.as_number(it)
                    }
                });
                self.join(a, b)
            }
            _ => self.join(a, b),
        }
    }

    fn result(&mut self, value: Value, of: Value, position: u16) -> Flow {
        let kernel = self.solver.kernel;
        let (args, ty) = (&kernel[of].args, kernel[value].ty);
        let operands = self.join_all(args);
        let flow = match kernel[of].op {
            Op::Access(access) => self.load(&access, args[0], position),
            Op::Warp {
                op: WarpOp::Shuffle,
                ..
            } if !args.is_empty() => Flow {
                inputs: operands.inputs | Inputs::OTHER_THREADS,
                ..self.flows.of[args[0].index()]
            },
            Op::Warp {
                op: WarpOp::GroupMatrix,
                ..
            } => Flow::of(
                operands.inputs | Inputs::OTHER_THREADS | Inputs::MEMORY,
                OriginSet::EMPTY,
            ),
            Op::Warp { .. } | Op::Barrier(_) => {
                Flow::of(operands.inputs | Inputs::OTHER_THREADS, OriginSet::EMPTY)
            }
            Op::Texture { .. } | Op::Hint | Op::Call(Callee::Malloc | Callee::Printf) => {
                Flow::of(operands.inputs | Inputs::MEMORY, OriginSet::LOADED)
            }
            _ => self.join(operands, Flow::of(Inputs::ALL, OriginSet::UNKNOWN)),
        };
        let is_data = ty.size == 0 || ty.class == Class::Float && ty.size < kernel.address_size;
        if is_data {
            Flow::of(flow.inputs, OriginSet::EMPTY)
        } else {
            flow
        }
    }

    /// The words of an object that one lane of an access covers, if its place is fixed.
    fn words(
        &self,
        access: &Access,
        address: Value,
        lane: usize,
    ) -> Option<impl Iterator<Item = Cell> + use<>> {
        let exprs = &self.solver.exprs;
        let (constant, terms) = exprs.terms(self.solver.of[address.index()]);
        let is_base = |&(term, times): &(_, i64)| {
            times == 1 && matches!(exprs.node(term), Node::Address(_) | Node::Window(_))
        };
        let is_plain = matches!(access.kind, AccessKind::Load | AccessKind::Store);
        (is_plain && terms.iter().all(is_base)).then_some(())?;
        let size = i64::from(access.ty?.size);
        let start = constant
            .checked_add(access.offset)?
            .checked_add(lane as i64 * size)?;
        Some((start / WORD..=start.checked_add(size - 1)? / WORD).map(Cell::Word))
    }

    fn store(&mut self, access: &Access, args: &[Value]) {
        let address = self.flows.of[args[0].index()];
        for origin in self.flows.sets.list(address.origins).to_vec() {
            let Origin::Object(object) = origin else {
                continue;
            };
            if !self.solver.kernel[object].is_on_stack() {
                continue;
            }
            for (lane, data) in args[1..].iter().enumerate() {
                let data = self.join(
                    self.flows.of[data.index()],
                    Flow::of(address.inputs, OriginSet::EMPTY),
                );
                let words = self.words(access, args[0], lane);
                let cells = words.map_or(vec![Cell::Anywhere], Vec::from_iter);
                for cell in cells.into_iter().chain([Cell::Whole]) {
                    let old = self.cell(object, cell);
                    let grown = self.join(old, data);
                    self.has_changed |= grown != old;
                    self.flows.cells.insert((object, cell), grown);
                }
            }
        }
    }

    fn cell(&self, object: ObjectId, cell: Cell) -> Flow {
        self.flows
            .cells
            .get(&(object, cell))
            .copied()
            .unwrap_or_default()
    }

    fn load(&mut self, access: &Access, address: Value, lane: u16) -> Flow {
        let kernel = self.solver.kernel;
        let Flow {
            inputs, origins, ..
        } = self.flows.of[address.index()];
        let elsewhere = Flow::of(inputs | Inputs::MEMORY, OriginSet::LOADED);
        let origins = self.flows.sets.list(origins).to_vec();
        let mut all = if origins.is_empty() {
            elsewhere
        } else {
            Flow::of(inputs, OriginSet::EMPTY)
        };
        for origin in origins {
            let object = match origin {
                Origin::Object(object) if kernel[object].is_on_stack() => object,
                // It may be a slot of the stack that has been lost sight of.
                Origin::Unknown if !self.flows.cells.is_empty() => return Flow::ANYTHING,
                _ => {
                    all = self.join(all, elsewhere);
                    continue;
                }
            };
            if let Some(index) = kernel[object].param {
                let origins = self.flows.sets.of(vec![Origin::Param {
                    index,
                    offset: None,
                }]);
                all = self.join(all, Flow::of(Inputs::param(index), origins));
                continue;
            }
            if self.gives_up {
                return Flow::ANYTHING;
            }
            let words = self.words(access, address, lane.into());
            for cell in words.map_or(vec![Cell::Whole], |it| it.chain([Cell::Anywhere]).collect()) {
                all = self.join(all, self.cell(object, cell));
            }
            if kernel[object].escapes {
                all = self.join(all, elsewhere);
            }
        }
        all
    }
}
