//! How many clusters of each size this GPU runs at once, beside what dividing its SMs suggests.

mod common;

use std::process::ExitCode;

use occ_runtime::{cluster, sm_count};

fn main() -> ExitCode {
    common::run(|ctx| {
        let sms = sm_count(ctx)?;
        println!("{}, {sms} SMs, one block per SM\n", ctx.name()?);
        println!("size  clusters  SMs / size  idle SMs");
        for (size, clusters) in cluster::occupancy_map(ctx)? {
            let idle = sms
                .checked_sub(size * clusters)
                .ok_or("the map holds more blocks than there are SMs")?;
            println!("{size:4}  {clusters:8}  {:10}  {idle:8}", sms / size);
        }
        Ok(())
    })
}
