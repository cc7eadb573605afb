use occ_runtime::kernel;

#[kernel(over = 1)]
unsafe extern "CUDA" {
    fn read_only(#[out] x: &[f32]);
    fn number(#[out] n: i32);
    fn with_arguments(#[out(all)] y: &mut [f32]);
    fn twice(#[out] #[out] y: &mut [f32]);
}

fn main() {}
