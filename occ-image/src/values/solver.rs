//! Gives each value its expression, in one walk over the blocks.
//!
//! A loop's phis are opaque at first. Where the walk then shows how one changes, the nest of loops
//! is walked again with that phi in closed form. Whatever any walk finds is true, so it may stop early.

use super::arrival::{Arrival, Way};
use super::expr::{Expr, Exprs, Node, Operator, Range, Sign, bits_of};
use super::given::Given;
use super::trips::{Recurrence, Trips};
use crate::hash::QuickMap;
use crate::ir::{BinaryOp, BlockId, Instruction, Kernel, LoopId, ObjectId, Op, Special, Value};
use crate::ptx::{Class, Space, Type};

const MAX_WALKS: usize = 5;
/// A window starts on a page. No variable is taken to be aligned to more.
const PAGE_BITS: u8 = 12;
/// No address of shared memory, even of a cluster's, is larger.
const MAX_SHARED_ADDRESS: i64 = 1 << 30;

pub(super) struct Solver<'k> {
    pub kernel: &'k Kernel,
    given: &'k Given,
    pub exprs: Exprs,
    pub of: Vec<Expr>,
    /// `None` for a block that no thread reaches.
    pub arrivals: Vec<Option<Arrival>>,
    pub recurrences: QuickMap<Value, Recurrence>,
    pub trips: Vec<Trips>,
}

impl<'k> Solver<'k> {
    pub fn solve(kernel: &'k Kernel, given: &'k Given) -> Self {
        let mut solver = Self {
            kernel,
            given,
            exprs: Exprs::new(kernel),
            of: kernel.values().map(Exprs::opaque).collect(),
            arrivals: vec![None; kernel.blocks.len()],
            recurrences: QuickMap::default(),
            trips: vec![Trips::default(); kernel.loops.len()],
        };
        let (mut block, mut walks, mut known) = (BlockId(0), 1, 0);
        while block.index() < kernel.blocks.len() {
            solver.block(block);
            let mut next = BlockId(block.0 + 1);
            for closed in kernel
                .loops_around(block)
                .take_while(|&it| kernel[it].end.0 == block.0 + 1)
            {
                solver.close(closed);
                if kernel[closed].parent.is_none() {
                    let again = solver.recurrences.len() > known && walks < MAX_WALKS;
                    (next, walks) = if again {
                        (kernel[closed].header, walks + 1)
                    } else {
                        (next, 1)
                    };
                    known = solver.recurrences.len();
                }
            }
            block = next;
        }
        solver
    }

    fn block(&mut self, block: BlockId) {
        let kernel = self.kernel;
        let ways = self.arrive(block);
        let heads = kernel.loop_at(block);
        if let Some(entered) = heads {
            self.trips[entered.index()] = Trips::default();
        }
        let is_reached = self.arrivals[block.index()].is_some();
        for value in kernel[block].values() {
            let instruction = &kernel[value];
            let expr = match (instruction.op, heads) {
                _ if !is_reached || instruction.ty.size > 8 => None,
                (Op::Phi, None) => self.merge(instruction, &ways),
                (Op::Phi, Some(entered)) => (self.merge(instruction, &ways))
                    .and_then(|start| self.counter(value, entered, start)),
                _ => self.compute(instruction),
            };
            let expr = expr.and_then(|expr| self.exprs.kept(expr));
            self.of[value.index()] = expr.unwrap_or(Exprs::opaque(value));
        }
    }

    /// A value as it is seen in a block, which may lie after the loops that compute it.
    pub fn seen(&mut self, value: Value, from: BlockId) -> Expr {
        self.after_loops(self.of[value.index()], self.kernel[value].block, from)
    }

    /// Puts counts in the place of the iterations of the loops that hold `made` but not `from`.
    pub fn after_loops(&mut self, mut expr: Expr, made: BlockId, from: BlockId) -> Expr {
        let kernel = self.kernel;
        let mut around = kernel[made].in_loop;
        while let Some(left) = around
            && !kernel[left].contains(from)
        {
            if let Some(last) = self.trips[left.index()].last {
                expr = self.at_iteration(expr, left, last).unwrap_or(expr);
            }
            around = kernel[left].parent;
        }
        expr
    }

    pub fn at_iteration(&mut self, expr: Expr, of: LoopId, iteration: Expr) -> Option<Expr> {
        let with = |leaf: &Node| (*leaf == Node::Iteration(of)).then_some(iteration);
        self.exprs.replace(expr, self.kernel[of].header, &with)
    }

    pub fn iteration(&mut self, of: LoopId) -> Expr {
        let range = Range {
            min: 0,
            max: i64::MAX,
        };
        (self.exprs).leaf(Node::Iteration(of), 64, range, 0, self.kernel[of].header)
    }

    /// What a phi gives on the ways into its block, apart from those back from a loop.
    fn merge(&mut self, phi: &Instruction, ways: &[Way]) -> Option<Expr> {
        let (last, others) = ways.split_last()?;
        let mut merged = self.seen(phi.args[last.position], phi.block);
        for way in others.iter().rev() {
            let own = self.seen(phi.args[way.position], phi.block);
            if own != merged {
                merged = self.exprs.select(way.condition?, own, merged);
            }
        }
        Some(merged)
    }

    fn compute(&mut self, instruction: &Instruction) -> Option<Expr> {
        let Instruction {
            op,
            ty,
            ref args,
            block,
            ..
        } = *instruction;
        let bits = bits_of(ty.size);
        let arg = |solver: &mut Self, position: usize| {
            let value = args[position];
            (solver.kernel[value].ty.size <= 8).then(|| solver.seen(value, block))
        };
        Some(match op {
            Op::Constant(number) => self.exprs.constant(number, bits),
            Op::Special(special) if special.is_fixed() => self.special(special),
            Op::Param { index, offset } => match self.given.param(index, offset, ty.size) {
                Some(number) => self.exprs.constant(number, bits),
                None => self.exprs.param(index, offset, ty.size),
            },
            Op::Address(object) if bits > 1 => self.address(object, bits),
            Op::Binary(op) => {
                let (a, b) = (arg(self, 0)?, arg(self, 1)?);
                self.binary(op, sign(ty), a, b)?
            }
            Op::Compare(test, ty) if ty.size > 0 => {
                let (a, b) = (arg(self, 0)?, arg(self, 1)?);
                self.exprs.compare(test, sign(ty), a, b)
            }
            // Nothing is computed from a float, so a choice of two would only cost time.
            Op::Select if ty.class != Class::Float => {
                let (predicate, a, b) = (arg(self, 0)?, arg(self, 1)?, arg(self, 2)?);
                self.exprs.select(predicate, a, b)
            }
            Op::Convert(from) if from.size > 0 && bits > 1 => {
                arg(self, 0).map(|a| self.exprs.resize(sign(from), a, bits))?
            }
            Op::Extract(start) => {
                let (whole, amount) =
                    (arg(self, 0)?, self.exprs.constant(8 * i64::from(start), 32));
                let shifted = self
                    .exprs
                    .binary(Operator::Shr(Sign::Unsigned), whole, amount);
                self.exprs.resize(Sign::Unsigned, shifted, bits)
            }
            Op::Concat => {
                let (mut parts, mut start) = (Vec::new(), 0);
                for position in 0..args.len() {
                    let part = arg(self, position)?;
                    parts.push((self.exprs.resize(Sign::Unsigned, part, bits), 1 << start));
                    start += self.exprs.bits(part);
                }
                self.exprs.sum(0, &parts, bits)
            }
            Op::ToGeneric(Space::Global) | Op::FromGeneric(Space::Global) => arg(self, 0)?,
            Op::ToGeneric(space) | Op::FromGeneric(space) if bits > 1 => {
                let window = self.window(space, bits);
                let direction = if matches!(op, Op::ToGeneric(_)) {
                    1
                } else {
                    -1
                };
                arg(self, 0).map(|a| self.exprs.sum(0, &[(a, 1), (window, direction)], bits))?
            }
            _ => return None,
        })
    }

    fn binary(&mut self, op: BinaryOp, sign: Sign, a: Expr, b: Expr) -> Option<Expr> {
        let exprs = &mut self.exprs;
        if exprs.bits(a) == 1 {
            return match op {
                BinaryOp::And => Some(exprs.both(a, b)),
                BinaryOp::Or => Some(exprs.either(a, b)),
                BinaryOp::Xor => {
                    let opposite = exprs.not(a);
                    Some(exprs.select(b, opposite, a))
                }
                _ => None,
            };
        }
        let operator = match op {
            BinaryOp::Add => return Some(exprs.add_or_divide(a, b)),
            BinaryOp::Sub => return Some(exprs.sub(a, b)),
            BinaryOp::Mul => return Some(exprs.mul(a, b)),
            BinaryOp::MulHi => Operator::MulHi(sign),
            BinaryOp::Div => Operator::Div(sign),
            BinaryOp::Rem => Operator::Rem(sign),
            BinaryOp::Min => Operator::Min(sign),
            BinaryOp::Max => Operator::Max(sign),
            BinaryOp::And => Operator::And,
            BinaryOp::Or => Operator::Or,
            BinaryOp::Xor => Operator::Xor,
            BinaryOp::Shl => Operator::Shl,
            BinaryOp::Shr => Operator::Shr(sign),
        };
        Some(exprs.binary(operator, a, b))
    }

    fn special(&mut self, special: Special) -> Expr {
        let sizes = |given: Option<[u32; 3]>, limits: [u32; 3], axis: u8| match given {
            Some(sizes) => {
                Range::exactly(sizes[usize::from(axis)].clamp(1, i32::MAX as u32).into())
            }
            None => Range {
                min: 1,
                max: limits[usize::from(axis)].into(),
            },
        };
        let block = |axis| sizes(self.given.block, [1024, 1024, 64], axis);
        let grid = |axis| sizes(self.given.grid, [i32::MAX as u32, 65535, 65535], axis);
        let below = |sizes: Range| Range {
            min: 0,
            max: sizes.max - 1,
        };
        let range = match special {
            Special::Tid(axis) => below(block(axis)),
            Special::Ntid(axis) => block(axis),
            Special::Ctaid(axis) => below(grid(axis)),
            Special::Nctaid(axis) => grid(axis),
            Special::LaneId => Range { min: 0, max: 31 },
            _ => Range::full(32),
        };
        match range.min == range.max {
            true => self.exprs.constant(range.min, 32),
            false => (self.exprs).leaf(Node::Special(special), 32, range, 0, BlockId(0)),
        }
    }

    pub fn window(&mut self, space: Space, bits: u8) -> Expr {
        let window = (self.exprs).leaf(
            Node::Window(space),
            64,
            Range::full(64),
            PAGE_BITS,
            BlockId(0),
        );
        self.exprs.resize(Sign::Unsigned, window, bits)
    }

    pub fn address(&mut self, object: ObjectId, bits: u8) -> Expr {
        let range = match self.kernel[object].space {
            Space::Shared => Range {
                min: 0,
                max: MAX_SHARED_ADDRESS,
            },
            _ => Range::full(64),
        };
        let zeros = self.kernel[object]
            .align
            .max(1)
            .trailing_zeros()
            .min(PAGE_BITS.into()) as u8;
        let address = (self.exprs).leaf(Node::Address(object), 64, range, zeros, BlockId(0));
        self.exprs.resize(Sign::Unsigned, address, bits)
    }
}

fn sign(ty: Type) -> Sign {
    match ty.class {
        Class::Signed => Sign::Signed,
        _ => Sign::Unsigned,
    }
}
