//! Finds what an entry assumes about its grid.

use super::code::Code;
use super::facts::{Answer, Axis, BlockLoop};
use crate::ir::{Comparison, LoopId, Op, Special, Terminator, Value};
use crate::values::{Expr, Inputs, Node};

/// A loop that steps by more blocks than this may have the size of its grid built in.
const MAX_UNROLLING: i64 = 8;

/// A comparison of two integers.
pub(super) struct Test {
    pub value: Value,
    pub sides: [Value; 2],
    pub inputs: [Inputs; 2],
    is_order: bool,
    /// Whether a thread may run it more than once.
    repeats: bool,
}

pub(super) fn tests(code: &Code<'_>) -> Vec<Test> {
    let test = |&value: &Value| {
        let instruction = &code.kernel[value];
        let (Op::Compare(comparison, _), &[a, b]) = (instruction.op, &instruction.args[..]) else {
            return None;
        };
        Some(Test {
            value,
            sides: [a, b],
            inputs: [a, b].map(|side| code.values.inputs(side)),
            is_order: !matches!(comparison, Comparison::Eq | Comparison::Ne),
            repeats: code.kernel.may_repeat(instruction.block),
        })
    };
    code.live.iter().filter_map(test).collect()
}

impl Test {
    fn meets(&self, inputs: Inputs) -> bool {
        (self.inputs[0] | self.inputs[1]).meets(inputs)
    }
}

/// The registers that tell blocks apart along an axis.
pub(super) fn block_index(axis: u8) -> Inputs {
    Inputs::special(Special::Ctaid(axis))
        | Inputs::special(Special::ClusterId(axis))
        | Inputs::special(Special::ClusterCtaid(axis))
}

fn grid_size(axis: u8) -> Inputs {
    Inputs::special(Special::Nctaid(axis)) | Inputs::special(Special::NclusterId(axis))
}

pub(super) fn on_any_axis(registers: fn(u8) -> Inputs) -> Inputs {
    registers(0) | registers(1) | registers(2)
}

fn reads(code: &Code<'_>, registers: Inputs) -> Answer {
    Answer::of(code.registers.meets(registers), code.runs_unknown)
}

pub(super) fn reads_lane(code: &Code<'_>) -> bool {
    let lanes = [
        Special::LaneId,
        Special::LaneMask,
        Special::WarpId,
        Special::ClusterRank,
    ];
    (lanes.into_iter()).any(|it| code.registers.meets(Inputs::special(it)))
}

pub(super) fn may_trap(code: &Code<'_>) -> bool {
    (code.kernel.blocks.iter()).any(|block| block.terminator == Terminator::Trap)
}

pub(super) fn axis(code: &Code<'_>, tests: &[Test], axis: u8) -> Axis {
    let [tid, ntid] = [Special::Tid(axis), Special::Ntid(axis)].map(Inputs::special);
    let (ctaid, nctaid) = (reads(code, block_index(axis)), reads(code, grid_size(axis)));
    let own = tid | ntid | block_index(axis) | Inputs::PARAMS;
    let is_bound = |test: &Test, index: usize, bound: usize| {
        let (side, inputs) = (test.sides[bound], test.inputs[bound]);
        let is_argument = match code.values.exprs().as_constant(code.values.of(side)) {
            Some(items) => items > 1 && matches!(code.kernel[side].op, Op::Param { .. }),
            None => inputs.meets(Inputs::PARAMS) && !code.is_fixed(inputs),
        };
        is_argument
            && test.inputs[index].meets(block_index(axis))
            && (test.inputs[index] | inputs).is_within(own)
    };
    let is_limit = |test: &&Test| {
        test.is_order && code.is_sure(test.value) && (is_bound(test, 0, 1) || is_bound(test, 1, 0))
    };
    let limits: Vec<_> = tests.iter().filter(is_limit).collect();
    // The step of a loop may be an argument.
    let may_step =
        |test: &&Test| test.repeats && test.inputs.iter().all(|it| it.meets(Inputs::PARAMS));
    let is_needed = !limits.is_empty() && nctaid == Answer::No && !limits.iter().any(may_step);
    let may_move =
        |test: &Test| test.repeats && test.meets(block_index(axis)) && changes(code, test);
    Axis {
        tid: reads(code, tid),
        ctaid,
        ntid: reads(code, ntid),
        nctaid,
        strides: Answer::of(
            strides_along(code, axis),
            nctaid != Answer::No || tests.iter().any(may_move),
        ),
        needed: Answer::of(is_needed, ctaid != Answer::No),
        line: code.line(limits.first().map(|test| test.value)),
    }
}

/// Whether a test may have other operands each time that a thread runs it.
fn changes(code: &Code<'_>, test: &Test) -> bool {
    let varies = |leaf: &Node| matches!(leaf, Node::Iteration(_) | Node::Opaque(_));
    (test.sides.iter()).any(|&side| code.values.exprs().mentions(code.values.of(side), varies))
}

/// Whether the end of some loop depends on the block's index and on the number of blocks.
fn strides_along(code: &Code<'_>, axis: u8) -> bool {
    let loops = (0..code.kernel.loops.len() as u32).map(LoopId);
    let mut exits = loops.flat_map(|it| &code.values.trips(it).exits);
    exits.any(|exit| {
        let inputs = exit
            .stays
            .map_or(Inputs::NONE, |it| code.values.inputs_of(it));
        inputs != Inputs::ALL && inputs.meets(block_index(axis)) && inputs.meets(grid_size(axis))
    })
}

/// The tests by which a block may go on to the work of others, even without the size of the grid.
fn moving_tests(tests: &[Test]) -> impl Iterator<Item = &Test> {
    let moves = on_any_axis(block_index) | Inputs::MEMORY | Inputs::OTHER_THREADS;
    tests
        .iter()
        .filter(move |test| test.repeats && test.meets(moves))
}

pub(super) fn strides(code: &Code<'_>, tests: &[Test]) -> Answer {
    let knows_grid = reads(code, on_any_axis(grid_size)) != Answer::No;
    Answer::of(
        (0..3).any(|axis| strides_along(code, axis)),
        knows_grid || moving_tests(tests).next().is_some(),
    )
}

pub(super) fn block_loop(code: &Code<'_>, tests: &[Test]) -> Option<BlockLoop> {
    (reads(code, on_any_axis(grid_size)) == Answer::No).then_some(())?;
    let (values, mut found) = (code.values, None);
    for test in moving_tests(tests).filter(|test| changes(code, test)) {
        let mut steps = false;
        for side in test.sides {
            steps |= steps_by_block(code, values.of(side))?;
        }
        let is_confined = test
            .inputs
            .iter()
            .all(|it| it.meets(on_any_axis(block_index)));
        found = match (steps && test.is_order, is_confined) {
            (false, _) => found,
            (true, true) => found.or(Some(BlockLoop::OwnShare)),
            (true, false) if test.sides.iter().any(|&it| is_by_threads(code, it)) => {
                Some(BlockLoop::Overlapping)
            }
            (true, false) => return None,
        };
    }
    found
}

/// Whether a value has the term `blockIdx * blockDim`.
fn is_by_threads(code: &Code<'_>, value: Value) -> bool {
    let exprs = code.values.exprs();
    let terms = exprs.plain(code.values.of(value)).unwrap_or_default();
    terms.keys().any(|factors| {
        let has = |register| {
            factors
                .iter()
                .any(|&it| *exprs.node(it) == Node::Special(register))
        };
        (0..3).any(|axis| has(Special::Ctaid(axis)) && has(Special::Ntid(axis)))
    })
}

/// Whether each trip adds a few blocks of threads to a value. `None` if it may add more.
fn steps_by_block(code: &Code<'_>, expr: Expr) -> Option<bool> {
    let (exprs, mut steps) = (code.values.exprs(), false);
    (!exprs.mentions(expr, |leaf| matches!(leaf, Node::Opaque(_)))).then_some(())?;
    let is_iteration = |leaf: &Node| matches!(leaf, Node::Iteration(_));
    for (factors, times) in exprs.plain(expr)? {
        let (moving, fixed): (Vec<_>, Vec<_>) = factors
            .iter()
            .partition(|&&it| exprs.mentions(it, is_iteration));
        match (
            &moving[..],
            &fixed[..],
            times.unsigned_abs() <= MAX_UNROLLING as u64,
        ) {
            ([], ..) => {}
            (&[&trips], [], true) if is_iteration(exprs.node(trips)) => {}
            (&[&trips], &[&step], true) if is_iteration(exprs.node(trips)) => {
                matches!(exprs.node(step), Node::Special(Special::Ntid(_))).then_some(())?;
                steps = true;
            }
            _ => return None,
        }
    }
    Some(steps)
}
