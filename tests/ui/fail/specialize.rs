use occ_runtime::kernel;

const PTX: &str = "";

#[kernel(image = PTX, over = 1)]
unsafe extern "CUDA" {
    #[kernel(specialize(col))]
    fn misspelt(cols: i32);

    #[kernel(specialize(n, n))]
    fn twice(n: i32);

    #[kernel(specialize(x))]
    fn buffer(x: &[i32]);

    #[kernel(specialize(len))]
    fn not_passed(#[host] len: usize, #[value(len)] n: i32);

    #[kernel(specialize(n), batch_invariant)]
    fn invariant(n: i32);

    #[kernel(specialize(n = 4))]
    fn with_a_value(n: i32);

    #[kernel(specialize(scale))]
    fn float(scale: f32);
}

fn main() {}
