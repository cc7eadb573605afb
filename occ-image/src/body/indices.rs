//! Finds what an entry assumes about its grid, its block and its shared memory.

use super::facts::{Answer, Axis, BlockEvidence, BuiltInBlock};
use super::flow::graph::Op;
use super::flow::program::{Comparison, Site};
use super::flow::value::{
    ALL_AXES, CTAID, DATA, Form, Inputs, NCTAID, NTID, PARAM, SMEM_SIZE, Set, TID,
};
use super::trace::Traced;
use super::usage::declaration;
use crate::ptx::declaration::Space;

const MAX_THREADS: u32 = 1024;
const WARP: u32 = 32;

fn reads(traced: &Traced<'_>, inputs: Inputs) -> Answer {
    Answer::of(
        traced.program.inputs & inputs != 0,
        traced.program.runs_unknown,
    )
}

fn inputs(traced: &Traced<'_>, comparison: &Comparison) -> [Inputs; 2] {
    comparison
        .sides
        .map(|side| traced.program.graph.values[side].inputs)
}

pub(super) fn axis(traced: &Traced<'_>, axis: usize) -> Axis {
    let (ctaid, nctaid) = (reads(traced, CTAID << axis), reads(traced, NCTAID << axis));
    let own = (TID | CTAID | NTID) << axis | PARAM;
    let is_bound = |index: Inputs, bound: Inputs| {
        index & CTAID << axis != 0 && (index | bound) & !own == 0 && bound & PARAM != 0
    };
    let tests = traced.program.comparisons.iter().filter(|comparison| {
        let [a, b] = inputs(traced, comparison);
        comparison.ordered && (is_bound(a, b) || is_bound(b, a))
    });
    let tests: Vec<_> = tests.collect();
    let is_needed = !tests.is_empty() && nctaid == Answer::No && !steps_in_loop(traced, &tests);
    Axis {
        tid: reads(traced, TID << axis),
        ctaid,
        ntid: reads(traced, NTID << axis),
        nctaid,
        needed: Answer::of(is_needed, ctaid != Answer::No),
        line: traced.line(tests.first().and_then(|test| test.loc)),
    }
}

/// Whether one of these tests may end a loop whose step is an argument.
fn steps_in_loop(traced: &Traced<'_>, tests: &[&Comparison]) -> bool {
    let both_vary = |test| inputs(traced, test).iter().all(|side| side & PARAM != 0);
    tests.iter().any(|test| test.in_loop && both_vary(test))
}

pub(super) fn strides(traced: &Traced<'_>) -> Answer {
    let program = &traced.program;
    let in_loops = || {
        let tests = program.comparisons.iter().filter(|test| test.in_loop);
        tests.map(|test| inputs(traced, test)).map(|[a, b]| a | b)
    };
    let by_grid = |inputs: Inputs| inputs & (inputs << 6) & (NCTAID * ALL_AXES) != 0;
    let may_move_on = |inputs: Inputs| inputs & ((CTAID * ALL_AXES) | DATA) != 0;
    let possibly = reads(traced, NCTAID * ALL_AXES) != Answer::No || in_loops().any(may_move_on);
    Answer::of(in_loops().any(by_grid), possibly)
}

pub(super) fn dynamic_smem(traced: &Traced<'_>) -> Answer {
    let program = &traced.program;
    let mut dynamic: Set = 0;
    for (bit, origin) in program.origins.within(Set::MAX) {
        if let Some((variable, Space::Shared)) = declaration(traced, origin) {
            dynamic |= if variable.size.is_none() { bit } else { 0 };
        }
    }
    let is_used = traced.sites().any(|(_, trace)| trace.is_surely_in(dynamic));
    let possibly = dynamic != 0 || program.runs_unknown || program.origins.overflowed;
    Answer::of(is_used && program.inputs & SMEM_SIZE == 0, possibly)
}

pub(super) fn block(traced: &Traced<'_>) -> Option<BuiltInBlock> {
    let program = &traced.program;
    if program.runs_unknown {
        return None;
    }
    let tests_thread = |comparison: &Comparison| {
        let is_thread =
            |side: Inputs| side & (TID * ALL_AXES) != 0 && side & (CTAID * ALL_AXES) == 0;
        inputs(traced, comparison).into_iter().any(is_thread)
    };
    let first_guard = program.comparisons.iter().position(tests_thread);
    let guarded = first_guard.is_some();

    let factors = [0, 1, 2].map(|axis| factor(traced, axis));
    let threads = factors.map(|factor| factor.unwrap_or(1));
    if factors.iter().any(Option::is_some) {
        let is_whole =
            (0..3).all(|axis| factors[axis].is_some() || program.inputs & TID << axis == 0);
        let fits = (WARP..=MAX_THREADS).contains(&threads.iter().product());
        let certain = is_whole && fits && takes_one_item(traced);
        return Some(BuiltInBlock {
            threads,
            evidence: BlockEvidence::Index,
            certain,
            guarded,
        });
    }

    let unguarded = |site: &Site| first_guard.is_none_or(|first| site.comparisons_before <= first);
    let mut lengths = Vec::new();
    for (bit, origin) in program.origins.within(program.graph.narrow) {
        let Some((variable, Space::Shared)) = declaration(traced, origin) else {
            continue;
        };
        for (site, _) in traced
            .sites()
            .filter(|(site, trace)| trace.bases == bit && unguarded(site))
        {
            if let Form::Index(TID, step @ 1..) = program.graph.values[site.address].form
                && let (Some(size), 0) = (variable.size, site.offset)
            {
                lengths.push(size as u64 / step as u64);
            }
        }
    }
    let length = u32::try_from(lengths.into_iter().min()?).ok()?;
    (WARP..MAX_THREADS)
        .contains(&length)
        .then_some(BuiltInBlock {
            threads: [length, 1, 1],
            evidence: BlockEvidence::SharedArray,
            certain: false,
            guarded,
        })
}

/// The `n` of `blockIdx * n + threadIdx`, if there is just one and `blockDim` is never read.
fn factor(traced: &Traced<'_>, axis: usize) -> Option<u32> {
    let (graph, mut found) = (&traced.program.graph, None);
    if traced.program.inputs & ((NTID | TID) << axis) != TID << axis {
        return None;
    }
    for step in graph
        .steps
        .iter()
        .filter(|step| matches!(step.op, Op::Add | Op::Bitwise))
    {
        let (a, b) = (&graph.values[step.a], &graph.values[step.b]);
        // In an address, the factor may be the size of a struct.
        if a.bases() | b.bases() != 0 {
            continue;
        }
        for pair in [(a.form, b.form), (b.form, a.form)] {
            if let (Form::Index(block, factor), Form::Index(thread, 1)) = pair
                && (block, thread) == (CTAID << axis, TID << axis)
                && *found.get_or_insert(factor) != factor
            {
                return None;
            }
        }
    }
    u32::try_from(found?)
        .ok()
        .filter(|factor| (2..=MAX_THREADS).contains(factor))
}

/// Whether a thread reads and writes each buffer at most once at a place of its own.
fn takes_one_item(traced: &Traced<'_>) -> bool {
    let (mut read, mut written): (Set, Set) = (0, 0);
    for (site, trace) in traced.sites() {
        let inputs = traced.program.graph.values[site.address].inputs;
        let buffers = trace.possible & traced.program.origins.params;
        if inputs & (TID * ALL_AXES) == 0 || buffers == 0 && !trace.untraced {
            continue;
        }
        let seen = if site.writes { &mut written } else { &mut read };
        if site.in_loop || trace.untraced || *seen & buffers != 0 {
            return false;
        }
        *seen |= buffers;
    }
    true
}
