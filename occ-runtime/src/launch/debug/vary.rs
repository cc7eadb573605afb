//! `OCC_DEBUG=vary`: each call of a binding gets the next of the shapes that its keys allow.

use std::{cell::RefCell, collections::HashMap};

use crate::{
    planner::{Plan, Work},
    prepare::Prepared,
};

thread_local! {
    /// The calls so far, by the binding's name. Each thread counts its own, so the order does not depend on timing.
    static CALLS: RefCell<HashMap<&'static str, usize>> = RefCell::default();
}

/// The plan whose turn it is. A dry run takes no turn, so it gives the plan of the next launch.
#[cold]
pub(crate) fn vary(kernel: &Prepared, work: &Work, usual: Plan, dry_run: bool) -> Plan {
    let plans = kernel.planner.allowed_plans(work);
    if plans.len() < 2 {
        return usual;
    }
    let earlier = CALLS.try_with(|calls| {
        let mut calls = calls.borrow_mut();
        let count = calls.entry(kernel.binding.name).or_default();
        std::mem::replace(count, *count + usize::from(!dry_run))
    });
    // The usual plan is first in the list, and comes last: a test that makes one call should see another.
    plans[(earlier.unwrap_or(0) + 1) % plans.len()]
}
