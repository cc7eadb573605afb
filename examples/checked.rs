//! A checked launch finds an off-by-one that stays inside its allocation, where no other tool looks.

mod common;

use std::process::ExitCode;

use occ_runtime::{Error, LaunchOptions, kernel};

#[kernel(image = "kernels/smooth.ptx", strict)]
unsafe extern "CUDA" {
    #[kernel(over = x.len(), requires = out.len() == x.len())]
    unsafe fn smooth(x: &[f32], out: &mut [f32], #[value(x.len())] n: i32);
}

fn main() -> ExitCode {
    common::run(|ctx| {
        let stream = ctx.default_stream();
        let rows = stream.clone_htod(&common::random_floats(2000, 1))?;
        let (first_row, mut out) = (rows.slice(..1000), stream.alloc_zeros(1000)?);

        // SAFETY: what it reads past the first row is the start of the second.
        unsafe { smooth(&stream, &first_row, &mut out) }.map_or_else(
            |error| println!("{error}"),
            |_| println!("A plain launch reports nothing."),
        );

        // `OCC_DEBUG=check` does this to every launch, with no change to the program.
        let options = LaunchOptions::on(&stream).checked();
        // SAFETY: as above.
        match unsafe { smooth(options, &first_row, &mut out) } {
            Err(Error::Stray(stray)) if stray.element == 1000 => {
                println!("A checked launch says: {stray}")
            }
            other => {
                return Err(
                    format!("expected a stray read of element 1000, but got {other:?}").into(),
                );
            }
        }
        Ok(())
    })
}
