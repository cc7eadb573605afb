//! Times reading one entry: `cargo run --release -p occ-image --example bench_body [INSTRUCTIONS]`.
//!
//! Each kernel is also read at a tenth of the size. Linear time and memory show as ratios near 10.
//! Memory is what the process has had resident at most, which only Linux tells, so each reading
//! runs in a process of its own.

use std::error::Error;
use std::hint::black_box;
use std::process::Command;
use std::time::Instant;

use occ_image::ptx::Module;
use occ_image::reading::Reading;

const HEADER: &str = ".version 8.0\n.target sm_90\n.address_size 64\n";
const START: &str = "\
.entry k(.param .u64 out, .param .u32 n) {
.reg .pred %p; .reg .b32 %r<4>, %v<1000000>; .reg .b64 %rd<4>; .reg .f32 %f;
.local .align 8 .b8 depot[8000000];
ld.param.u64 %rd0, [out]; ld.param.u32 %r0, [n]; mov.u32 %r1, %tid.x; mov.u32 %r2, 0;
";
const STORE: &str = "mad.wide.s32 %rd1, %r1, 4, %rd0; st.global.u32 [%rd1], %r2;";

/// A label, what repeats, and what then repeats in reverse. `#` counts, and `^` is one more.
const CASES: [(&str, &str, &str); 10] = [
    ("straight code", "mad.lo.s32 %r1, %r1, %r0, #; STORE", ""),
    (
        "a sum of loads",
        "ld.global.u32 %v#, [%rd0+#0]; add.s32 %r1, %r1, %v#; STORE",
        "",
    ),
    (
        "early exits",
        "setp.ge.s32 %p, %r1, #; @%p bra END; add.s32 %r2, %r2, 1; STORE",
        "",
    ),
    (
        "choices",
        "setp.eq.s32 %p, %r0, #; @%p bra L#; add.s32 %r1, %r1, #; L#: STORE",
        "",
    ),
    (
        "nested choices",
        "setp.eq.s32 %p, %r0, #; @%p bra L#; add.s32 %r1, %r1, 1;",
        "L#: STORE",
    ),
    (
        "loops",
        "mov.u32 %r1, #; L#: STORE add.s32 %r1, %r1, 1; setp.lt.s32 %p, %r1, %r0; @%p bra L#;",
        "",
    ),
    (
        "nested loops",
        "L#: add.s32 %r1, %r1, 1; STORE",
        "setp.lt.s32 %p, %r1, %r0; @%p bra L#;",
    ),
    (
        "a ring of registers",
        "mov.u32 %v#, %v^; mov.u32 %r2, %v#; STORE",
        "",
    ),
    (
        "stack slots",
        "st.local.u64 [depot+#0], %rd0; ld.local.u64 %rd0, [depot+#0]; STORE",
        "",
    ),
    ("calls that double", "", ""),
];

fn main() -> Result<(), Box<dyn Error>> {
    let args: Vec<_> = std::env::args().skip(1).collect();
    let instructions: usize = args.first().map_or(Ok(500_000), |arg| arg.parse())?;
    if let Some(case) = args.get(1) {
        read(&text(CASES[case.parse::<usize>()?], instructions));
        return Ok(());
    }
    for (case, (label, ..)) in CASES.iter().enumerate() {
        let run = |size: usize| -> Result<_, Box<dyn Error>> {
            let mut child = Command::new(std::env::current_exe()?);
            let output = child.args([size.to_string(), case.to_string()]).output()?;
            let output = String::from_utf8(output.stdout)?;
            let [seconds, megabytes, outcome] = Vec::from_iter(output.splitn(3, ' '))[..] else {
                return Err("a reading failed".into());
            };
            Ok((
                seconds.parse::<f64>()?,
                megabytes.parse::<f64>()?,
                outcome.to_owned(),
            ))
        };
        let (tenth, (seconds, megabytes, outcome)) = (run(instructions / 10)?, run(instructions)?);
        let ratios = (seconds / tenth.0, megabytes / tenth.1);
        print!(
            "{label:<20} {seconds:6.3} s, ratio {:4.1}; {megabytes:4.0} MB, ratio {:4.1}; {outcome}",
            ratios.0, ratios.1
        );
    }
    Ok(())
}

fn text((_, forward, backward): (&str, &str, &str), instructions: usize) -> String {
    let part = |pattern: &str, number: usize| {
        let pattern = pattern
            .replace("STORE", STORE)
            .replace('#', &number.to_string());
        pattern.replace('^', &(number + 1).to_string()) + "\n"
    };
    let mut text = HEADER.to_owned();
    if forward.is_empty() {
        let count = instructions / 4;
        text += &part(".func f#() { bar.sync 0; }", count);
        let function = ".func f#() { call f^; call f^; bar.sync 0; ret; }";
        text.extend((0..count).rev().map(|number| part(function, number)));
        return format!("{text}{START} call f0; {STORE} }}");
    }
    let count = instructions
        / part(&format!("{forward}{backward}"), 0)
            .matches(';')
            .count();
    text += START;
    text += "AGAIN:";
    text.extend((0..count).map(|number| part(forward, number)));
    text.extend((0..count).rev().map(|number| part(backward, number)));
    text + "setp.ne.s32 %p, %r2, 0; @%p bra AGAIN; END: ret; }"
}

/// Prints the seconds, the megabytes and the outcome.
fn read(text: &str) {
    let start = Instant::now();
    let module = Module::parse(text.as_bytes()).expect("every case is PTX");
    let reading = Reading::new(module.into(), "k");
    black_box((reading.facts(), reading.workload()));
    let seconds = start.elapsed().as_secs_f64();
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:"));
    let kilobytes = peak.and_then(|it| it.split_whitespace().next()?.parse().ok());
    let outcome = reading
        .analysis()
        .map_or_else(|why| why.to_string(), |_| "read".to_owned());
    println!(
        "{seconds} {} {outcome}",
        kilobytes.unwrap_or(f64::NAN) / 1024.0
    );
}
