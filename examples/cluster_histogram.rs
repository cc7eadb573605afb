//! A histogram of 256 KiB, spread over the shared memory of the four blocks of a cluster.

mod common;

use std::process::ExitCode;

use occ_runtime::kernel;

const CLUSTER: usize = 4;
const BINS: usize = 65_536;

#[kernel(image = "kernels/hopper.ptx", strict)]
unsafe extern "CUDA" {
    #[kernel(cluster = CLUSTER, smem = share as usize * size_of::<u32>(), over = data.len(), grid_stride)]
    #[kernel(requires = !bins.is_empty() && bins.len().is_multiple_of(CLUSTER))]
    safe fn cluster_histogram(
        bins: &mut [u32],
        #[value(bins.len() / CLUSTER)] share: i32,
        data: &[u32],
        #[value(data.len())] n: i32,
    );
}

fn main() -> ExitCode {
    common::run(|ctx| {
        if !common::is_hopper_or_later(ctx)? {
            return Ok(());
        }
        let stream = ctx.default_stream();
        let values = common::random_words(10_000_000, 1);
        let (data, mut bins) = (stream.clone_htod(&values)?, stream.alloc_zeros(BINS)?);

        let plan = cluster_histogram(&stream, &mut bins, &data)?;
        println!("{plan}");

        common::check_equal(
            &stream.clone_dtoh(&bins)?,
            &common::count_bins(&values, BINS),
        )
    })
}
