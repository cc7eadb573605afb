//! Shapes that keep a `bounded` kernel inside its memory.

use super::{plan::Plan, reason::Reason, table::Planner, work::Work};

impl Planner {
    /// The best plan that `fits`, given that the `usual` one does not.
    pub fn steer_into_bounds(
        &self,
        work: &Work,
        usual: &Plan,
        fits: &mut dyn FnMut(&Plan) -> bool,
    ) -> Option<Plan> {
        self.steer(work, usual, fits).map(|plan| Plan {
            reason: Reason::Bounds,
            ..plan
        })
    }

    /// Whether any block of the smallest size passes. Such a block overshoots an extent least, and needs least shared memory.
    pub fn smallest_passes(&self, work: &Work, passes: &mut dyn FnMut(&Plan) -> bool) -> bool {
        self.sizes.first().is_some_and(|size| {
            self.arrangements(work, size, false).any(|block| {
                let plan = self.cover(work, size, block, self.wave(size, work));
                plan.is_ok_and(|plan| passes(&plan))
            })
        })
    }
}
