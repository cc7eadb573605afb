//! What each operation passes on from its arguments.

use super::state::{Flow, Flows, Propagation};
use crate::ir::{BinaryOp, Callee, Op, Special, Value, WarpOp};
use crate::ptx::Class;
use crate::values::inputs::Inputs;
use crate::values::origins::{Origin, OriginSet};

/// A mask below this leaves a number. A shift to the left by fewer bits scales one; a longer one may
/// make room for a tag beside a pointer.
const NUMBER_BITS: i64 = 16;

impl Propagation<'_, '_> {
    pub fn join(&mut self, a: Flow, b: Flow) -> Flow {
        Flow {
            inputs: a.inputs | b.inputs,
            origins: self.flows.sets.union(a.origins, b.origins),
            is_pointer: false,
            is_divided: a.is_divided || b.is_divided,
            is_quotient: a.is_quotient || b.is_quotient,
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

    pub fn value(&mut self, value: Value) {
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
                    is_quotient: false,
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
            BinaryOp::Div if self.constant(args[1]).is_none() => Flow {
                is_quotient: true,
                ..self.join(a, b)
            },
            BinaryOp::Div | BinaryOp::Shr | BinaryOp::MulHi => Flow {
                is_divided: true,
                ..self.join(a, b)
            },
            BinaryOp::Shl if constant.is_none_or(|amount| amount >= NUMBER_BITS) => self.join(a, b),
            BinaryOp::Mul | BinaryOp::Shl => {
                let [a, b] = [a, b].map(|it| {
                    if it.is_divided || it.is_quotient && constant.is_none() {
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
}
