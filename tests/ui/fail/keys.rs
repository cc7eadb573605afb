use occ_runtime::{LaunchOptions, Module, kernel};

#[kernel(smme = 2048)]
unsafe fn misspelt();

#[kernel(ovre = n)]
unsafe fn misspelt_extent(n: u32);

#[kernel(extent = n)]
unsafe fn synonym(n: u32);

#[kernel(zzz = (1, 2), over = n)]
unsafe fn unknown(n: u32);

#[kernel("stats.ptx")]
unsafe fn no_key();

#[kernel(smem = 1, smem = 2)]
unsafe fn twice();

#[kernel(grid_stride = true)]
unsafe fn flag_with_value();

#[kernel(over)]
unsafe fn no_value();

#[kernel(smem(2048))]
unsafe fn no_equals();

#[kernel(smem = 1 +)]
unsafe fn no_expression();

#[kernel(smem = 2048 over = n)]
unsafe fn no_comma(n: u32);

#[kernel(name = saxpy)]
unsafe fn name_without_quotes();

#[kernel(loader = "load")]
unsafe fn loader_in_quotes();

#[kernel(crate = "occ_runtime")]
unsafe fn crate_in_quotes();

#[kernel(index = usize)]
unsafe fn wrong_index();

#[kernel(over = (1, 2, 3, 4))]
unsafe fn four_axes();

#[kernel(smem = |threads| threads * 4)]
unsafe fn closure_as_bytes();

#[kernel(smem_fn = 2048)]
unsafe fn bytes_as_function();

#[kernel(over = |plan| plan.grid.x)]
unsafe fn extent_from_plan();

#[kernel(max_grid = 8)]
unsafe fn capped_without_loop();

#[kernel(loader = same)]
unsafe fn same();

#[kernel(image = pick(x.len()), loader = load_by_buffer)]
unsafe fn by_buffer(x: &[f32]);

#[kernel]
unsafe extern "CUDA" {
    #[kernel(smem = 1, smem_fn = |_| 1)]
    fn both_sizes();
    #[kernel(block = 64, max_block = 64)]
    fn limited_block();
    #[kernel(pow2_block, block = 64)]
    fn rounded_block();
    #[kernel(items_per_thread = 2, items_per_block = 2)]
    fn both_items();
    #[kernel(persistent, over = 1)]
    fn persistent_over();
    #[kernel(persistent, grid_stride)]
    fn persistent_stride();
    #[kernel(persistent, items_per_thread = 2)]
    fn persistent_thread();
    #[kernel(persistent, items_per_block = 2)]
    fn persistent_block();
    #[kernel = "smem"]
    fn no_parentheses();
    #[cfg_attr(all(), kernel(smem = 2048))]
    fn conditional_keys();
}

// A block's mistake is reported once, however many functions inherit it.
#[kernel(gridstride)]
unsafe extern "CUDA" {
    fn first();
    fn second();
}

#[kernel(index = u8)]
unsafe extern "CUDA" {
    fn third();
    fn fourth();
}

#[kernel(loader = load)]
unsafe extern "CUDA" {
    fn fifth();
    fn sixth();
}

fn calls(on: LaunchOptions, module: &Module) -> occ_runtime::Result<()> {
    unsafe {
        misspelt(on, module, 1)?;
        misspelt_extent(on, module, 1)?;
        synonym(on, module, 1)?;
        unknown(on, module, 1)?;
        no_value(on, module)?;
        no_comma(on, module, 1)?;
        same(on, module, 1)?;
        both_sizes(on, module, 1)?;
        persistent_over(on, module)?;
        first(on, module, 1)?;
        fourth(on, module, 1)?;
        sixth(on, module, 1)?;
    }
    Ok(())
}

fn main() {}
