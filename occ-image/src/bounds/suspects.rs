//! The accesses for which a witness can be found: those whose way and address a thread's numbers decide.

use super::accesses::{Region, Variables, used_bytes};
use super::atoms::Lent;
use super::interface::Memory;
use super::leaves::{Argument, Arguments};
use crate::body::Line;
use crate::ir::{Access, AccessKind, BlockId, Callee, Kernel, LoopId, Op, Special, Value};
use crate::ptx::{Module, Space};
use crate::values::{Address, Base, Expr, Node, Values};

const MAX_CONDITIONS: usize = 32;
const MAX_BLOCKS_BETWEEN: usize = 48;
const MAX_HAZARDS: usize = 8;
pub(super) const MAX_LOOPS: usize = 8;

/// How to tell whether a loop gets as far as some iteration.
#[derive(Clone, Debug)]
pub(super) enum Course {
    /// It goes up to this one.
    Until(Expr),
    /// It goes on while these hold.
    While(Vec<Expr>),
    /// Only the first trip is sure.
    Unknown,
}

/// An access, and all that a thread must pass to make it.
#[derive(Clone, Debug)]
pub(super) struct Suspect {
    pub value: Value,
    pub access: Access,
    pub region: Region,
    pub memory: Memory,
    pub line: Option<Line>,
    pub is_read_only: bool,
    /// What its region is surely aligned to; for a buffer, the call tells.
    pub align: u64,
    /// How many of its bytes must be inside.
    pub needed_bytes: u32,
    pub offset: Expr,
    /// Those that are the same for all threads, and the others.
    pub conditions: [Vec<Expr>; 2],
    /// From the outermost.
    pub loops: Vec<(LoopId, Course)>,
    /// For each earlier instruction that may not come back, conditions of which one must fail.
    pub hazards: Vec<Vec<Expr>>,
    /// Whether anything here depends on a thread's place along each axis.
    pub axes: [bool; 3],
}

pub(super) struct Suspects<'k> {
    module: &'k Module,
    kernel: &'k Kernel,
    values: &'k Values,
    variables: &'k Variables,
    /// The first few instructions that may not come back, such as a failed `assert`.
    hazards: Vec<Value>,
}

/// What an address is an offset from, if that is one region.
pub(super) fn region(
    address: &Address,
    arguments: &Arguments,
    variables: &Variables,
) -> Option<Region> {
    match address.base {
        Base::Param { index, offset } => match arguments.at(index, offset, 8) {
            Argument::Buffer(buffer) => Some(Region::Lent(Lent::Buffer(buffer))),
            _ => None,
        },
        Base::Object(object) => variables[object.index()],
        _ => None,
    }
}

impl<'k> Suspects<'k> {
    pub fn new(
        module: &'k Module,
        kernel: &'k Kernel,
        values: &'k Values,
        variables: &'k Variables,
    ) -> Self {
        let is_hazard = |&it: &Value| {
            let op = kernel[it].op;
            (op.runs_unknown_code() || matches!(op, Op::Call(Callee::AssertFail | Callee::Shared)))
                && values.may_run(kernel, it)
        };
        let hazards = kernel
            .values()
            .filter(is_hazard)
            .take(MAX_HAZARDS + 1)
            .collect();
        Self {
            module,
            kernel,
            values,
            variables,
            hazards,
        }
    }

    pub fn of(
        &self,
        value: Value,
        access: &Access,
        address: &Address,
        arguments: &mut Arguments,
    ) -> Option<Suspect> {
        let (kernel, exprs, instruction) = (self.kernel, self.values.exprs(), &self.kernel[value]);
        let is_plain = match access.kind {
            AccessKind::Load | AccessKind::Store | AccessKind::Atomic(_) => true,
            AccessKind::AsyncCopy => instruction.args.len() == 1,
            _ => false,
        };
        let is_shared = kernel.frames[instruction.source.frame as usize].is_shared;
        (is_plain && !is_shared && !kernel.is_irreducible && !access.in_cluster).then_some(())?;
        let region = region(address, arguments, self.variables)?;
        let (memory, space, align, is_read_only) = match (region, address.base) {
            (Region::Lent(Lent::Buffer(buffer)), _) => (
                Memory::Buffer(buffer),
                Space::Global,
                1,
                !arguments.buffers[buffer].is_mutable,
            ),
            (_, Base::Object(id)) => {
                let object = &kernel[id];
                let memory = match region {
                    Region::Lent(_) => Memory::DynamicShared,
                    Region::Variable(..) => Memory::Variable(object.name.clone(), object.space),
                };
                (
                    memory,
                    object.space,
                    object.align as u64,
                    object.space == Space::Const,
                )
            }
            _ => return None,
        };
        access.space.is_none_or(|it| it == space).then_some(())?;

        let around = Vec::from_iter(kernel.loops_around(instruction.block));
        let is_known = |leaf: &Node| match *leaf {
            Node::Special(special) => {
                use Special::{Ctaid, DynamicSmemSize, LaneId, Nctaid, Ntid, Tid};
                matches!(
                    special,
                    Tid(_) | Ntid(_) | Ctaid(_) | Nctaid(_) | LaneId | DynamicSmemSize
                )
            }
            Node::Param { .. } => true,
            Node::Iteration(of) => around.contains(&of),
            _ => false,
        };
        let is_decided = |&expr: &Expr| !exprs.mentions(expr, |leaf| !is_known(leaf));
        let is_address = |leaf: &Node| matches!(*leaf, Node::Param { index, offset, size } if !matches!(arguments.at(index, offset, size), Argument::Number(_)));
        // `table == nullptr || is_dense(table)` holds for a null table, whatever the rest would give.
        let is_steady = |&it: &Expr| {
            let may_hold = matches!(*exprs.node(it), Node::Not(all) if matches!(exprs.node(all), Node::Both(..)));
            let is_of_thread = |leaf: &Node| {
                matches!(
                    leaf,
                    Node::Special(Special::Tid(_) | Special::Ctaid(_) | Special::LaneId)
                        | Node::Iteration(_)
                )
            };
            (may_hold || is_decided(&it)) && !exprs.mentions(it, is_of_thread)
        };
        let (steady, conditions): (Vec<_>, Vec<_>) =
            self.conditions(value)?.into_iter().partition(is_steady);
        let is_sure = is_decided(&address.offset) && !exprs.mentions(address.offset, is_address);
        (is_sure && conditions.iter().all(is_decided) && around.len() <= MAX_LOOPS).then_some(())?;
        let course = |&of: &LoopId| {
            let trips = self.values.trips(of);
            let stays: Option<Vec<_>> = trips
                .exits
                .iter()
                .map(|it| it.stays.filter(is_decided))
                .collect();
            let stays = stays.filter(|it| it.len() <= MAX_CONDITIONS);
            (
                of,
                (trips.last.filter(is_decided).map(Course::Until))
                    .or(stays.map(Course::While))
                    .unwrap_or(Course::Unknown),
            )
        };
        let loops = Vec::from_iter(around.iter().rev().map(course));
        let hazards = self.hazards_before(value, around.last().map(|&it| kernel[it].end))?;

        let mut axes = [false; 3];
        let of_loops = loops.iter().flat_map(|it| match &it.1 {
            Course::Until(last) => std::slice::from_ref(last),
            Course::While(tests) => tests,
            Course::Unknown => &[],
        });
        for &expr in [&address.offset]
            .into_iter()
            .chain(&steady)
            .chain(&conditions)
            .chain(of_loops)
            .chain(hazards.iter().flatten())
        {
            arguments.require_all(exprs, expr);
            exprs.each_leaf(expr, &mut |leaf| match *leaf {
                Node::Special(Special::Tid(axis) | Special::Ctaid(axis)) => {
                    axes[usize::from(axis)] = true
                }
                Node::Special(Special::LaneId) => axes[0] = true,
                _ => {}
            });
        }
        // A load of a word may be one of fewer bytes that a compiler has widened.
        let unsure = access
            .ty
            .filter(|_| access.kind == AccessKind::Load)
            .map_or(0, |ty| u32::from(ty.size) - 1);
        Some(Suspect {
            value,
            access: *access,
            region,
            memory,
            line: kernel
                .loc(instruction.source)
                .and_then(|it| Line::at(self.module, it)),
            is_read_only,
            align,
            needed_bytes: used_bytes(kernel, value, access)? - unsure,
            offset: address.offset,
            conditions: [steady, conditions],
            loops,
            hazards,
            axes,
        })
    }

    /// What is enough for a thread to run an instruction on a trip that it makes.
    fn conditions(&self, value: Value) -> Option<Vec<Expr>> {
        let guard = self.kernel[value].guard.map(|it| Some(self.values.of(it)));
        let on_the_way = self
            .values
            .conditions(self.kernel[value].block)
            .take(MAX_CONDITIONS + 1);
        let all = on_the_way
            .map(|(block, condition)| (!self.is_inevitable(block)).then_some(condition))
            .chain(guard.map(Some));
        let all = Vec::from_iter(all);
        (all.len() <= MAX_CONDITIONS).then_some(())?;
        let tests: Vec<_> = all.into_iter().flatten().collect::<Option<_>>()?;
        Some(
            tests
                .iter()
                .flat_map(|&it| self.values.exprs().conjuncts(it))
                .collect(),
        )
    }

    /// Whether all ways lead to a block from the one that it comes after, as those out of a loop with a `break` do.
    fn is_inevitable(&self, block: BlockId) -> bool {
        let kernel = self.kernel;
        let mut seen = Vec::from_iter(self.values.arrival(block).and_then(|it| it.after));
        let mut next = 0;
        while let Some(&from) = seen.get(next) {
            next += 1;
            let successors = kernel[from].terminator.successors();
            let passes_by = |&to: &BlockId| {
                to > block
                    || to != block
                        && kernel
                            .loop_at(to)
                            .is_some_and(|it| kernel[it].contains(block))
            };
            if successors.is_empty()
                || successors.iter().any(passes_by)
                || seen.len() > MAX_BLOCKS_BETWEEN
            {
                return false;
            }
            for &to in successors {
                if to != block && !seen.contains(&to) {
                    seen.push(to);
                }
            }
        }
        true
    }

    /// `end` is the block after the outermost loop around the instruction.
    fn hazards_before(&self, value: Value, end: Option<BlockId>) -> Option<Vec<Vec<Expr>>> {
        let (kernel, exprs) = (self.kernel, self.values.exprs());
        let may_precede = |&&it: &&Value| it < value || Some(kernel[it].block) < end;
        let earlier = Vec::from_iter(self.hazards.iter().filter(may_precede));
        let is_steady = |&it: &Expr| {
            !exprs.mentions(it, |leaf| {
                matches!(leaf, Node::Iteration(_) | Node::Opaque(_))
            })
        };
        let avoided = |&hazard: &Value| {
            let tests = Vec::from_iter(
                self.values
                    .guards(kernel, hazard)
                    .take(MAX_CONDITIONS)
                    .filter(is_steady),
            );
            (!tests.is_empty()).then_some(tests)
        };
        (earlier.len() <= MAX_HAZARDS).then(|| earlier.into_iter().map(avoided).collect())?
    }
}
