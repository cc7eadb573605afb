//! A kernel with 100 KiB of shared memory. occ raises the 48 KiB default by itself.

mod common;

use std::process::ExitCode;

use occ_runtime::kernel;

#[kernel(image = "kernels/basics.ptx", strict)]
unsafe extern "CUDA" {
    #[kernel(smem = bins.len() * size_of::<u32>(), over = data.len(), grid_stride, requires = !bins.is_empty())]
    safe fn wide_histogram(
        bins: &mut [u32],
        #[value(bins.len())] bin_count: i32,
        data: &[u32],
        #[value(data.len())] n: i32,
    );
}

const BINS: usize = 100 * 1024 / size_of::<u32>();

fn main() -> ExitCode {
    common::run(|ctx| {
        let stream = ctx.default_stream();
        let values = common::random_words(10_000_000, 1);
        let (data, mut bins) = (stream.clone_htod(&values)?, stream.alloc_zeros(BINS)?);

        // On a card with less, such as a T4, the error says how much it has.
        let plan = wide_histogram(&stream, &mut bins, &data)?;
        println!("{plan}");

        common::check_equal(
            &stream.clone_dtoh(&bins)?,
            &common::count_bins(&values, BINS),
        )
    })
}
