//! Times reading PTX: `cargo run --release -p occ-image --example bench_read [MEGABYTES]`.
//!
//! Each text is also read at a tenth of the size. Linear time shows as a ratio near 10.

use std::fmt::Write;
use std::hint::black_box;
use std::num::ParseIntError;
use std::time::{Duration, Instant};

use occ_image::Image;

const HEADER: &str = ".version 8.0\n.target sm_90\n.address_size 64\n";

/// Ten lines of a body, as nvcc writes them.
const CODE: &str = "\
\tld.param.u64 \t%rd1, [kernel_param_0];
\tcvta.to.global.u64 \t%rd2, %rd1;
\tmov.u32 \t%r1, %tid.y;
\tmul.wide.u32 \t%rd3, %r1, 16;
\tld.global.v4.f32 \t{%f1, %f2, %f3, %f4}, [%rd3];
\t// begin inline asm
\t{ cvt.rn.f16.f32 %rs1, %f1; }
\t// end inline asm
\tbar.sync \t0;
\t@%p1 bra \t$L__BB0_2;
";

/// A label, how the text starts, what then repeats (with a counter for `#`), and how it ends.
type Case<'a> = (&'a str, &'a str, &'a str, &'a str);

fn main() -> Result<(), ParseIntError> {
    let megabytes: usize = std::env::args().nth(1).map_or(Ok(100), |arg| arg.parse())?;
    let kernel = format!(
        ".visible .entry kernel_#(\n{}\t.param .f32 last\n)\n{{\n{}}}\n",
        "\t.param .u64 .ptr .align 1 kernel_param,\n".repeat(5),
        CODE.repeat(20),
    );
    let cases: [Case<'_>; 9] = [
        ("kernels of 200 lines", "", &kernel, ""),
        ("nested braces", ".entry k()", "{", "}"),
        ("comment openers", "/*", "/* ", "*/"),
        ("empty comments", "", "/**/", ""),
        ("quotes", "", "\"", ""),
        ("near misses of .entry", "", "x.entry", ""),
        ("unknown directives", ".entry k()", " .next 1", "{}"),
        (
            "parameters",
            ".entry k(",
            ".param .u8 p,",
            ".param .u8 p){}",
        ),
        ("empty kernels", "", ".entry k#(){}\n", ""),
    ];
    for case in cases {
        let [tenth, whole] = [100_000, 1_000_000].map(|unit| time(&text(case, megabytes * unit)));
        let (label, ratio) = (case.0, whole.div_duration_f64(tenth));
        println!(
            "{label:<22} {megabytes} MB in {:.3} s, ratio {ratio:.1}",
            whole.as_secs_f64()
        );
    }
    Ok(())
}

fn text((_, start, repeated, end): Case<'_>, bytes: usize) -> String {
    let mut text = format!("{HEADER}{start}");
    match repeated.split_once('#') {
        None => text += &repeated.repeat(bytes / repeated.len()),
        Some((before, after)) => {
            while text.len() < bytes {
                let counter = text.len();
                write!(text, "{before}{counter}{after}").expect("a string takes any text");
            }
        }
    }
    text + end
}

/// The best of three runs.
fn time(text: &str) -> Duration {
    let once = |_| {
        let start = Instant::now();
        let image = Image::parse(black_box(text.as_bytes()));
        let elapsed = start.elapsed();
        image.expect("every case is readable");
        elapsed
    };
    (0..3).map(once).fold(Duration::MAX, Duration::min)
}
