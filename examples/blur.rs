//! A two-dimensional extent: a box filter with one thread per pixel.

mod common;

use std::process::ExitCode;

use occ_runtime::kernel;

#[kernel(image = "kernels/basics.ptx", bounded, strict)]
extern "CUDA" {
    #[kernel(over = (width, height))]
    fn box_blur(out: &mut [u8], image: &[u8], width: u32, height: u32);
}

const WIDTH: usize = 1921;
const HEIGHT: usize = 1081;

fn blur_on_cpu(image: &[u8], at: usize) -> u8 {
    let around =
        |centre: usize, len: usize| [centre.saturating_sub(1), centre, (centre + 1).min(len - 1)];
    let pixels = around(at / WIDTH, HEIGHT)
        .map(|y| around(at % WIDTH, WIDTH).map(|x| u32::from(image[y * WIDTH + x])));
    (pixels.as_flattened().iter().sum::<u32>() / 9) as u8
}

fn main() -> ExitCode {
    common::run(|ctx| {
        let stream = ctx.default_stream();
        let pixels: Vec<u8> = common::random_words(WIDTH * HEIGHT, 1)
            .into_iter()
            .map(|word| word as u8)
            .collect();
        let (image, mut out) = (
            stream.clone_htod(&pixels)?,
            stream.alloc_zeros(pixels.len())?,
        );

        let plan = box_blur(&stream, &mut out, &image, WIDTH as u32, HEIGHT as u32)?;
        println!("{plan}");

        let expected: Vec<u8> = (0..pixels.len())
            .map(|at| blur_on_cpu(&pixels, at))
            .collect();
        common::check_equal(&stream.clone_dtoh(&out)?, &expected)
    })
}
