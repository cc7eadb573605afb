//! `bounded` bindings, none of which needs `unsafe`.

mod guards;
mod refusals;
mod reports;
mod rig;
mod seeded;

use guards::*;
use refusals::*;
use reports::*;
use seeded::*;

crate::tests! {
    7: a_kernel_with_no_guard_gets_a_block_that_fits,
        a_misaligned_row_and_too_little_smem_are_refused,
        a_wrapped_index_is_refused_with_its_product,
        seeded_faults_are_refused_or_reported,
        right_kernels_give_the_same_results,
        a_stray_access_is_reported_by_a_later_call,
        each_report_names_its_own_kernel_and_launch,
        a_million_stray_accesses_make_one_report,
        a_report_arrives_from_a_hold_and_from_a_graph,
        a_report_arrives_from_tuned_and_specialized_calls,
        a_pointer_from_a_table_reaches_only_what_is_declared,
        arrays_on_the_stack_and_in_parameters_are_guarded,
        an_indexed_branch_is_guarded,
        a_long_row_loses_only_its_stray_item,
        a_barrier_of_the_grid_works_in_a_copy;
    8: a_warp_skips_a_stray_matrix_together;
    9: seeded_faults_of_hopper_are_refused_or_reported,
        a_box_must_fit_its_shared_memory,
        a_stray_bulk_copy_still_tells_its_barrier;
}
