//! The copy of an entry that tests each access. For occ's own crates; no part of the stable interface.
//!
//! Before a launch the host fills the copy's [`TABLE`] with the bounds of the call's buffers and clears its
//! [`REPORT`], which afterwards names the first stray access of the first thread that made one.
//!
//! A stray access is skipped by a predicate. No thread leaves early or takes another way to a barrier.

mod bounds;
mod channel;
mod complete;
mod contents;
mod groups;
mod guard;
mod interface;
mod lookahead;
mod races;
mod report;
mod sites;
mod stack;
mod straight;
mod tentative;
pub mod watched;

pub use contents::{FOUND, Finding, FindingKind};
pub use interface::{Checked, REPORT, Region, Setting, Site};
pub use report::{Report, Stray};

pub(crate) use channel::{Channel, Reach, count_starts};
pub(crate) use sites::{Extra, Sites, clear_unused_bytes, family, is_surely_right, used_bytes};
pub(crate) use stack::can_name;

use self::bounds::{Bounds, REGISTERS};
use self::report::Waiting;
use self::straight::Straight;
use crate::ir::{AccessKind, Kernel, Op, Reachable};
use crate::ptx::Space;
pub use crate::rewrite::{Cell, Place, TABLE, Unsupported, VariableSize};
use crate::rewrite::{Rewriter, refuse};
use crate::specialized;
use crate::values::Values;

/// The checked copy of an entry, for the launches of which `values` holds.
pub fn copy(
    reachable: &Reachable<'_>,
    kernel: &Kernel,
    values: &Values,
    setting: &Setting,
    variable_size: VariableSize<'_>,
) -> Result<Checked, Unsupported> {
    let mut rewriter = Rewriter::new(reachable, kernel, values, variable_size)?;
    if let Some(assumptions) = &setting.assumptions {
        specialized::edit(&mut rewriter, reachable, kernel, values, assumptions);
    }
    let module = reachable.module;
    let mut sites = Sites::find(
        module,
        kernel,
        values,
        setting,
        variable_size,
        &mut rewriter,
    );
    if setting.must_test_all {
        let tested = setting.tested.as_deref();
        stack::add(&mut sites, (reachable, kernel, values), tested);
        if !complete::tests_all(kernel, values, &sites, tested) {
            return refuse("only its guarded copy can keep it in bounds");
        }
    }

    let detector = (setting.races)
        .then(|| races::add(&mut rewriter, (module, kernel, values), &sites, setting))
        .transpose()?;
    rewriter.declarations += &report::declarations();
    add_tests(&mut rewriter, kernel, values, &sites, &Waiting);
    let watched = contents::add(&mut rewriter, (module, kernel, values), &sites, setting);
    rewriter.max_registers = setting.max_registers;

    let rewritten = rewriter.finish();
    Ok(Checked {
        ptx: rewritten.ptx,
        detector,
        table: rewritten.table,
        constants: rewritten.constants,
        may_wait: may_wait(kernel),
        watched,
        regions: sites.regions,
        sites: sites.all,
        untested: sites.untested.into_iter().collect(),
    })
}

/// Tests each site, and skips it if it strays.
pub(crate) fn add_tests(
    rewriter: &mut Rewriter<'_>,
    kernel: &Kernel,
    values: &Values,
    sites: &Sites,
    channel: &dyn Channel,
) {
    let mut bounds = Bounds::new(sites, &mut rewriter.table, channel);
    for (position, body) in rewriter.bodies.iter_mut().enumerate() {
        body.start += REGISTERS;
        bounds.function = position;
        let mut edits = std::mem::take(&mut body.edits);
        for &block in sites.blocks[position].values() {
            Straight::new(body, kernel, values, sites, block).check(&mut bounds, &mut edits);
        }
        body.edits = edits;
    }
    rewriter.declarations += &bounds.functions;
}

/// Whether it has what a block needs to wait for another.
pub(crate) fn may_wait(kernel: &Kernel) -> bool {
    kernel.instructions.iter().any(|it| match it.op {
        Op::Access(access) if access.space != Some(Space::Shared) => match access.kind {
            AccessKind::Atomic(_) => true,
            AccessKind::Load => access.is_strong || access.is_uncached,
            _ => false,
        },
        op => op == Op::Fence,
    })
}
