#![forbid(unused_variables, unused_mut, non_snake_case)]

use occ_runtime::{LaunchOptions, Module, RawBuffer, kernel};

#[kernel]
unsafe extern "CUDA" {
    // No hint names a key of another syntax, or a promise that the author did not try to spell.
    #[kernel(grid = (4, 4))]
    fn exact_grid();
    #[kernel(grid_size = (4, 4))]
    fn value_for_flag();
    #[kernel(stride)]
    fn part_of_a_promise();
    #[kernel(items = 4)]
    fn start_of_a_promise();
    #[kernel(blocked)]
    fn flag_for_value();
    #[kernel(item_per_thread = 4)]
    fn misspeltPromise(N: u32, x: Option<&mut [f32]>);

    fn slices(x: &mut [&mut [f32]]);
    fn optional_references(x: Option<&[Option<&f32>]>);
    fn unsized_element(x: &[[f32]]);
    fn vector_of_slices(x: Vec<&[f32]>);
    fn borrowing_element(x: &[std::slice::Iter<'_, f32>]);
    fn anonymous_element(x: &[impl Copy]);
}

fn calls(on: LaunchOptions, module: &Module, x: &mut RawBuffer<f32>) -> occ_runtime::Result<()> {
    unsafe { slices(on, module, 1, &mut [x]) }?;
    Ok(())
}

fn main() {}
