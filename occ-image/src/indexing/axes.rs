//! What each axis of the grid stands for, and where its work ends.

use std::collections::{BTreeMap, BTreeSet};

use super::formula::{Formula, Test};
use super::probe::{Index, Share, Thread};
use crate::ir::{Kernel, Op, Special, Value};
use crate::ptx::Space;
use crate::values::{Expr, Exprs, Inputs, Origin, Polynomial, Values};

/// Of the conditions on the way to an access, only so many are looked at.
const MAX_GUARDS: usize = 256;

/// One axis of the grid.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct GridAxis {
    /// Without a limit, each thread, warp or block counts as one item.
    pub share: Share,
    /// How many items there are, if the kernel tests that.
    pub limit: Option<Limit>,
}

/// The `n` of a guard such as `if (i < n)`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Limit {
    /// At least as many items as pass the guard.
    pub items: Formula,
    /// Whether the kernel compares 64 bits.
    pub is_wide: bool,
    /// Whether the kernel writes nothing unless the guard holds.
    pub guards_all_writes: bool,
    /// Whether the guard lets more through than its arguments say, as `i <= n` does.
    pub has_excess: bool,
}

/// What a guard says about one axis, apart from its constant.
#[derive(Clone, PartialEq)]
struct Guard {
    axis: u8,
    share: Share,
    bound: Polynomial,
    /// The other axes that only go on where this one ends.
    continued: [bool; 3],
}

/// A guard, with all that its uses have shown.
struct Uses {
    guard: Guard,
    constant: i64,
    is_wide: bool,
    /// The accesses that it guards.
    accesses: BTreeSet<Value>,
}

/// The axes x, y and z. `None` for one that needs only one block.
pub fn grid_axes(kernel: &Kernel, values: &Values) -> [Option<GridAxis>; 3] {
    let (writes, all) = (writes(kernel, values), guards(kernel, values));
    let limits = [0, 1, 2].map(|axis| limit(values.exprs(), &all, &writes, axis));
    let continued = (limits[0].as_ref()).map_or([false; 3], |(guard, _)| guard.continued);
    let mut axes = 0..;
    limits.map(|limit| {
        let axis = axes.next()?;
        match limit {
            Some((guard, limit)) => Some(GridAxis {
                share: guard.share,
                limit: Some(limit),
            }),
            None if continued[usize::from(axis)] => None,
            None => unguarded(kernel, values, axis).map(|share| GridAxis { share, limit: None }),
        }
    })
}

/// The writes that outlast a launch.
pub(super) fn writes(kernel: &Kernel, values: &Values) -> BTreeSet<Value> {
    let is_own = |origin: &Origin| matches!(*origin, Origin::Object(it) if kernel[it].space != Space::Global);
    let writes = kernel.accesses().filter(|&(value, access)| {
        let is_global = matches!(access.space, None | Some(Space::Global));
        let address = values.address(value).filter(|_| access.writes && is_global);
        address.is_some_and(|it| !it.origins.iter().all(is_own))
    });
    writes.map(|(value, _)| value).collect()
}

/// Every test of an index that stands before an access.
fn guards(kernel: &Kernel, values: &Values) -> Vec<Uses> {
    let (mut all, mut positions) = (Vec::<Uses>::new(), BTreeMap::new());
    for &(access, _) in values.addresses() {
        for predicate in values.guards(kernel, access).take(MAX_GUARDS) {
            let position = *positions.entry(predicate).or_insert_with(|| {
                let found = read(values.exprs(), predicate)?;
                let Some(position) = all.iter().position(|it| it.guard == found.guard) else {
                    return (all.len() < MAX_GUARDS).then(|| {
                        all.push(found);
                        all.len() - 1
                    });
                };
                all[position].constant = all[position].constant.max(found.constant);
                Some(position)
            });
            if let Some(position) = position {
                all[position].accesses.insert(access);
            }
        }
    }
    all
}

fn read(exprs: &Exprs, predicate: Expr) -> Option<Uses> {
    let test = Test::of(exprs, predicate)?;
    let terms = test.index;
    let index = Index { exprs, terms };
    let moves = |axis: u8| index.steps(axis) != Some([0; 2]);
    let axis = (0..3).find(|&axis| moves(axis))?;
    let continued = [0, 1, 2].map(|other| other > axis && moves(other));
    let is_apart = |other: u8| continued[usize::from(other)] && !index.continues_along(other);
    (!(0..3).any(is_apart)).then_some(())?;
    // What the first thread adds to its index may depend on the launch, as long as it takes items away.
    let [a, b] = Thread::firsts().map(|first| test.constant.checked_sub(index.of(first)?));
    let (a, b) = (a?, b?);
    (a == b || a.max(b) <= 0).then_some(())?;
    Some(Uses {
        guard: Guard {
            axis,
            share: index.share(axis)?,
            bound: test.bound,
            continued,
        },
        constant: a.max(b),
        is_wide: test.is_wide,
        accesses: BTreeSet::new(),
    })
}

/// A guard that stands before every write, or else the only one on this axis that reads an argument.
fn limit<'a>(
    exprs: &Exprs,
    all: &'a [Uses],
    writes: &BTreeSet<Value>,
    axis: u8,
) -> Option<(&'a Guard, Limit)> {
    let limit = |uses: &'a Uses| {
        let mut terms = uses.guard.bound.clone();
        // More items do no harm, since the guard stops them, and a difference could fall below zero.
        if uses.constant > 0 {
            terms.insert(Vec::new(), uses.constant);
        }
        let limit = Limit {
            items: Formula::of(exprs, &terms)?,
            is_wide: uses.is_wide,
            guards_all_writes: !writes.is_empty() && writes.is_subset(&uses.accesses),
            has_excess: uses.constant > 0 && terms.len() > 1,
        };
        Some((&uses.guard, limit))
    };
    let on_axis = all.iter().filter(|uses| uses.guard.axis == axis);
    let (sure, mut others): (Vec<_>, Vec<_>) = on_axis
        .filter_map(limit)
        .partition(|(_, limit)| limit.guards_all_writes);
    others.retain(|(guard, _)| !guard.bound.is_empty());
    let sure = sure.into_iter().min_by_key(|(guard, limit)| {
        let params = limit.items.params();
        (guard.bound.is_empty(), limit.has_excess, params.len())
    });
    sure.or_else(|| (others.len() == 1).then(|| others.remove(0)))
}

/// The finest unit that the kernel numbers along an axis. `None` if it does not tell blocks apart there.
fn unguarded(kernel: &Kernel, values: &Values, axis: u8) -> Option<Share> {
    let is_warp_wide = kernel.instructions.iter().any(|it| it.op.is_warp_wide());
    let indices = Index::all(kernel, values, Inputs::special(Special::Ctaid(axis)));
    let ranked = indices.map(|index| match index.share(axis) {
        Some(Share::Across(side, _)) => (4, Share::Across(side, 1)),
        Some(Share::Warp(_)) if is_warp_wide || index.counts_warps() => (3, Share::Warp(1)),
        Some(Share::Thread(_) | Share::Warp(_)) => (2, Share::Thread(1)),
        Some(share @ Share::BlockOfWarps(_)) if is_warp_wide => (1, share),
        _ => (0, Share::Block(1)),
    });
    let is_of_cluster = |op: Op| match op {
        Op::Special(Special::ClusterId(own) | Special::ClusterCtaid(own)) => own == axis,
        op => op == Op::Special(Special::ClusterRank) && axis == 0,
    };
    let is_clustered = kernel.instructions.iter().any(|it| is_of_cluster(it.op));
    let finest = ranked.max_by_key(|it| it.0).map(|it| it.1);
    finest.or(is_clustered.then_some(Share::Block(1)))
}
