//! Checked launches and `OCC_DEBUG`.

mod contents;
mod environment;
pub mod faults;
mod programs;
pub mod rig;
mod right;
mod widened;

use contents::*;
use environment::*;
use faults::*;
use programs::*;
use right::*;
use widened::*;

crate::tests! {
    7: seeded_faults_are_named_and_harm_nothing,
        a_length_one_too_large_is_named_at_the_end_of_a_view,
        a_null_buffer_and_a_wrong_element_type_are_named,
        a_stray_tuned_call_is_never_measured,
        a_fault_is_named_inside_a_hold,
        a_checked_launch_keeps_its_place_in_a_graph,
        right_kernels_give_the_same_results,
        the_copy_shares_the_variables_of_its_module,
        unknown_memory_is_left_alone,
        an_atomic_on_a_byte_may_touch_its_word,
        an_atomic_on_a_byte_may_touch_the_words_of_its_variable,
        an_unused_lane_is_no_read,
        a_pointer_is_searched_for_among_many_variables,
        the_largest_block_of_the_original_runs,
        sync_blames_the_kernel_that_faulted,
        what_is_not_checked_is_said_once,
        vary_finds_a_kernel_that_needs_one_block;
    8: a_triton_kernel_is_checked,
        seeded_contents_are_named_on_every_run,
        each_mode_finds_only_its_own_faults,
        values_that_are_never_used_are_no_reads,
        a_broken_out_is_named,
        the_first_nan_is_named_with_each_kind_of_binding,
        a_guarded_call_has_every_mode,
        a_pools_memory_is_followed_from_launch_to_launch,
        a_sum_in_halves_gets_the_largest_block;
    9: asynchronous_copies_and_clusters_are_checked,
        writes_that_init_cannot_follow_are_said_once;
}
