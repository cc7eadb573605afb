//! Makes each driver call of a tuned launch fail in turn.

use std::collections::BTreeMap;

use occ_runtime::{Plan, Result};
use occ_sim::Call;

use super::Rig;

/// Each of these calls by its kind and its number from 1, and whether it is the last of its kind.
pub fn each_fault(calls: BTreeMap<Call, u64>) -> impl Iterator<Item = (Call, u64, bool)> {
    // Nothing can be done about memory that cannot be freed.
    (calls.into_iter().filter(|it| it.0 != Call::Free))
        .flat_map(|(call, count)| (1..=count).map(move |nth| (call, nth, nth == count)))
}

impl Rig {
    /// Launches with this fault, and asserts that nothing leaks. Also gives the driver calls that were made.
    pub fn with_fault(
        &self,
        fault: Option<(Call, u64)>,
        launch: impl FnOnce() -> Result<Plan>,
    ) -> (BTreeMap<Call, u64>, Result<Plan>) {
        let (before, mut result) = (self.gpu.live(), None);
        fault.inspect(|&(call, nth)| self.gpu.fail_nth(call, nth, occ_sim::Error::Unknown));
        let calls = self.gpu.calls_during(|| result = Some(launch()));
        assert_eq!(self.gpu.live(), before, "{fault:?}");
        (calls, result.unwrap())
    }
}
