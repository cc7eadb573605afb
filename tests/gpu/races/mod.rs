//! `OCC_DEBUG=race`: seeded faults are named, and right programs draw no report.

mod limits;
mod reports;
mod rig;
mod right;
mod seeded;

use limits::*;
use reports::*;
use right::*;
use seeded::*;

crate::tests! {
    7: a_race_between_rounds_names_both_lines,
        a_race_between_blocks_names_both_threads,
        races_in_shared_memory_are_named,
        races_between_lanes_are_named,
        races_in_global_memory_are_named,
        races_around_atomics_are_named,
        races_around_flags_and_locks_are_named,
        divergent_barriers_are_named,
        wrong_masks_are_named,
        right_programs_draw_no_report,
        right_waits_draw_no_report,
        what_is_not_followed_is_said_once;
    9: races_around_wide_barriers_are_named,
        races_around_split_barriers_are_named,
        races_with_asynchronous_copies_are_named,
        right_pipelines_draw_no_report;
}
