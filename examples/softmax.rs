//! A block per row: the extent counts rows, and the row length limits the block.

mod common;

use std::process::ExitCode;

use occ_runtime::kernel;

#[kernel(image = "kernels/basics.ptx", bounded, strict)]
extern "CUDA" {
    #[kernel(over = x.len() / cols as usize, items_per_block = 1, max_block = cols)]
    #[kernel(requires = cols > 0 && x.len().is_multiple_of(cols as usize))]
    fn softmax(out: &mut [f32], x: &[f32], cols: i32);
}

fn softmax_on_cpu(row: &[f32]) -> impl Iterator<Item = f32> {
    let sum: f64 = row.iter().map(|&value| f64::from(value).exp()).sum();
    row.iter()
        .map(move |&value| (f64::from(value).exp() / sum) as f32)
}

fn main() -> ExitCode {
    common::run(|ctx| {
        let stream = ctx.default_stream();
        for (rows, cols) in [(8, 4096), (4096, 1000), (1000, 10)] {
            let values = common::random_floats(rows * cols, 1);
            let (x, mut out) = (
                stream.clone_htod(&values)?,
                stream.alloc_zeros(values.len())?,
            );

            let plan = softmax(&stream, &mut out, &x, cols as i32)?;
            println!("{rows} rows of {cols}: {plan}");

            let expected: Vec<f32> = values.chunks(cols).flat_map(softmax_on_cpu).collect();
            common::check_close(&stream.clone_dtoh(&out)?, &expected)?;
        }
        Ok(())
    })
}
