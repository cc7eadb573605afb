//! Makes a checked copy call the [race detector](crate::race).

mod accesses;
mod calls;
mod flow;
mod hooks;

use std::collections::{BTreeMap, HashSet};

use self::accesses::Accesses;
use self::calls::{Calls, REGISTERS, THREAD};
use self::hooks::{Hooks, is_aligned, is_of_block, releases};
use super::interface::{Region, Setting};
use super::sites::Sites;
use crate::ir::{AccessKind, Kernel, Op, Value};
use crate::ptx::{Module, Statement};
use crate::race::{Detector, FUNCTIONS, thread_bytes};
use crate::rewrite::{Body, Rewriter, Unsupported, emit};
use crate::values::Values;

/// Adds the detector, and its calls.
pub(super) fn add(
    rewriter: &mut Rewriter<'_>,
    (module, kernel, values): (&Module, &Kernel, &Values),
    sites: &Sites,
    setting: &Setting,
) -> Result<Detector, Unsupported> {
    let bodies = &mut rewriter.bodies;
    let mut detector = Detector::default();
    let accesses = Accesses::find((kernel, values), bodies, sites, setting, &mut detector);
    let effects: Vec<_> = (kernel.values().filter(|&it| !kernel[it].op.is_pure()))
        .map(|value| (value, kernel[value].op, statement(kernel, bodies, value)))
        .collect();
    let matching = |test: &dyn Fn(Op, &Statement<'_>) -> bool| -> Vec<Value> {
        let all = effects.iter().filter(|it| test(it.1, it.2));
        all.map(|it| it.0).collect()
    };

    let fences = matching(&releases);
    let waits = matching(&|op, _| match op {
        Op::Access(it) => it.kind == AccessKind::Mbarrier,
        Op::Barrier(it) => !is_of_block(it),
        _ => false,
    });
    if accesses.may_reset_flag || !fences.is_empty() || !waits.is_empty() {
        let flags = accesses.uses.values().filter(|it| it.is_atomic);
        detector.flag_bytes = Some(flags.filter_map(|it| it.access.bytes).max().unwrap_or(4));
    }
    let barriers = matching(&|op, _| matches!(op, Op::Barrier(it) if is_of_block(it)));
    let count = |all: &[Value]| {
        (all.iter().all(|&it| !kernel.may_repeat(kernel[it].block))).then_some(all.len() as u32)
    };
    detector.epochs = count(&barriers);
    // A matrix load takes two steps.
    detector.steps =
        count(&[fences, matching(&|op, _| op.is_warp_wide())].concat()).map(|it| 2 * it);

    let aligned =
        matching(&|op, it| matches!(op, Op::Barrier(b) if is_of_block(b) && is_aligned(it)));
    let blocks = |all: &[Value]| HashSet::from_iter(all.iter().map(|&it| kernel[it].block));
    let past_barriers = flow::blocks_past(kernel, &blocks(&aligned), &blocks(&barriers));
    let makes_copies = (kernel.accesses()).any(|it| it.1.kind == AccessKind::AsyncCopy);
    let mut hooks = Hooks {
        module,
        kernel,
        accesses: &accesses,
        detector: &mut detector,
        shared: match sites.reaches_cluster {
            true => "shared::cluster",
            false => "shared",
        },
        may_diverge: aligned.len() > 1 || !past_barriers.is_empty(),
        past_barriers,
    };
    // A statement is edited once, however many copies of its function there are.
    let mut statements: BTreeMap<_, Vec<Value>> = BTreeMap::new();
    for &(value, ..) in &effects {
        let all = (statements.entry(kernel.position(kernel[value].source))).or_default();
        if (all.first()).is_none_or(|&it| kernel[it].source == kernel[value].source) {
            all.push(value);
        }
    }
    for ((function, at), all) in statements {
        edit(&mut bodies[function], at, &all, &mut hooks);
    }

    begin(&mut bodies[0], &detector, sites, makes_copies);
    bodies.iter_mut().for_each(|it| it.start += REGISTERS);
    rewriter.declarations += FUNCTIONS;
    rewriter.needs_activemask = true;
    rewriter.hand_down(".reg .b64 %occ_thread", &[THREAD])?;
    Ok(detector)
}

fn statement<'r>(kernel: &Kernel, bodies: &[Body<'r>], value: Value) -> &'r Statement<'r> {
    let (function, at) = kernel.position(kernel[value].source);
    &bodies[function].function.statements[at]
}

fn edit(body: &mut Body<'_>, at: usize, values: &[Value], hooks: &mut Hooks<'_>) {
    let mut calls = Calls {
        body,
        statement: &body.function.statements[at],
        before: String::new(),
        after: String::new(),
        is_guarded: false,
    };
    values.iter().for_each(|&it| hooks.add(it, &mut calls));
    let (before, after, is_guarded) = (calls.before, calls.after, calls.is_guarded);
    if before.is_empty() && after.is_empty() {
        return;
    }
    let guard = body.guard_into(at, "%occ_race_runs");
    let edit = body.edits.at(at);
    emit!(edit.before, "{guard}\n{before}");
    edit.predicates.extend(is_guarded.then_some("%occ_race_p"));
    edit.after += &after;
}

/// Gives each thread its state, and tells the host where the shared variables lie.
fn begin(entry: &mut Body<'_>, detector: &Detector, sites: &Sites, makes_copies: bool) {
    emit!(
        entry.start,
        ".local .align 8 .b8 occ_race_thread[{}]; .reg .b64 {THREAD}; .reg .b32 %occ_race_variable;
mov.u64 {THREAD}, occ_race_thread; call.uni occ_race_begin, ({THREAD});",
        thread_bytes(makes_copies)
    );
    for (position, &region) in detector.shared_regions.iter().enumerate() {
        if let Region::Variable { symbol, .. } = &sites.regions[region] {
            emit!(
                entry.start,
                "mov.u32 %occ_race_variable, {symbol}; call.uni occ_race_variable, ({THREAD}, {position}, %occ_race_variable);"
            );
        }
    }
}
