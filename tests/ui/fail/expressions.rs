use occ_runtime::{cudarc::driver::DeviceRepr, kernel};

struct Plain(u32);

fn wrong_argument(threads: usize) -> usize {
    threads
}

#[kernel]
unsafe extern "CUDA" {
    #[kernel(over = 1.5)]
    fn float_extent();
    #[kernel(block = [16, 16])]
    fn array_block();
    #[kernel(smem = "2 KiB")]
    fn text_bytes();
    #[kernel(smem_fn = wrong_argument)]
    fn wrong_function();
    #[kernel(smem_fn = |threads| threads * 4)]
    fn wrong_result();
    #[kernel(image = &7)]
    fn number_image();
    #[kernel(image = text)]
    fn borrowed_image(#[host] text: &str);
    #[kernel(requires = x.len())]
    fn number_condition(x: &[f32]);
    #[kernel(requires = |plan| plan.grid.x)]
    fn number_condition_of_plan();
    #[kernel(over = y.len())]
    fn unknown_name(x: &[f32]);
    #[kernel(over = threads)]
    fn extent_from_plan(#[value(|plan| plan.block.x)] threads: u32);

    fn float_from_length(x: &[f32], #[value(x.len())] n: f32);
    fn integer_from_float(#[value(1.5)] n: u32);
    fn float_from_plan(#[value(|plan| plan.block.x)] n: f32);
    fn circular(#[value(b)] a: u32, #[value(a)] b: u32);
    fn not_device_repr(value: Plain);
    fn unknown_type(n: Missing);

    #[kernel(name = "fill_{T}", loader = load_unnamed)]
    fn unnamed_type<T: DeviceRepr>(value: T);
    #[kernel(name = "fill_{mode}")]
    fn unprintable(#[host] mode: Plain);
}

#[kernel(image = "$OUT_DIR/stats.ptx")]
unsafe fn count(n: Absent);

fn main() {}
