//! Time to the first call into 5 MB of PTX: occ beside cudarc, which compiles the whole file.
//!
//! Each measurement is a process of its own, with its own folder for the driver's JIT cache. The clock runs from a
//! ready context until the kernels are done. Both ways must compute the same values.
//!
//! With `--quick`, the cold compilations run side by side, and the processes of the warm ones start meanwhile. That
//! takes as long as one cold load, and needs three cores and memory for 16 contexts.

#[path = "../examples/common/mod.rs"]
mod common;

use std::{
    env, fs,
    io::{self, BufRead, BufReader, Write},
    ops::Range,
    path::Path,
    process::{self, Child, ChildStdout, Command, ExitCode, Stdio},
    sync::{Arc, LazyLock},
    time::Instant,
};

use common::{Outcome, median};
use occ_runtime::{
    cudarc::{
        driver::{CudaContext, LaunchConfig, PushKernelArg},
        nvrtc::Ptx,
    },
    kernel,
};

const ENTRIES: usize = 128;
const STEPS: usize = 148;
const THREADS: u32 = 32;
const WORDS: usize = 1024;
const WARM_ROUNDS: usize = 5;
const QUICK_ROUNDS: usize = 3;

static PTX: LazyLock<String> = LazyLock::new(library);

#[kernel(image = PTX.as_str(), name = "mix_{number}", over = THREADS, block = THREADS)]
#[kernel(requires = out.len() == THREADS as usize && table.len() == WORDS)]
unsafe extern "CUDA" {
    safe fn mix(out: &mut [f32], table: &[f32], #[host] number: usize);
}

/// Entries of unrolled loads, arithmetic and branches, as in a library of templates. No two are alike.
fn library() -> String {
    let mut rng = fastrand::Rng::with_seed(1);
    let mut ptx = ".version 7.0\n.target sm_75\n.address_size 64\n".to_owned();
    for number in 0..ENTRIES {
        ptx += &format!(
            "\n.visible .entry mix_{number}(.param .u64 out, .param .u64 table)\n{{
    .reg .pred %p<{STEPS}>;
    .reg .b32 %thread, %r<{STEPS}>;
    .reg .b64 %out, %table, %rd<{STEPS}>;
    .reg .f32 %sum, %f<{STEPS}>;
    ld.param.u64 %out, [out];
    ld.param.u64 %table, [table];
    mov.u32 %thread, %tid.x;
    mad.wide.u32 %out, %thread, 4, %out;
    ld.global.f32 %sum, [%out];\n"
        );
        for n in 0..STEPS {
            let (stride, start, weight) = (rng.u32(3..999), rng.u32(..999), rng.f32().to_bits());
            let last = WORDS - 1;
            ptx += &format!(
                "    mad.lo.s32 %r{n}, %thread, {stride}, {start};
    and.b32 %r{n}, %r{n}, {last};
    setp.lt.u32 %p{n}, %r{n}, {stride};
    @%p{n} bra $L__BB{number}_{n};
    mad.wide.u32 %rd{n}, %r{n}, 4, %table;
    ld.global.nc.f32 %f{n}, [%rd{n}];
    fma.rn.f32 %sum, %f{n}, 0f{weight:08X}, %sum;
$L__BB{number}_{n}:\n"
            );
        }
        ptx += "    st.global.f32 [%out], %sum;\n    ret;\n}\n";
    }
    ptx
}

/// Calls `entries` in this process once a line comes in, and prints the seconds and what they computed.
fn measure(ctx: &Arc<CudaContext>, way: &str, entries: Range<usize>) -> Outcome {
    let stream = ctx.default_stream();
    let table = stream.clone_htod(&common::random_floats(WORDS, 2))?;
    let mut out = stream.alloc_zeros::<f32>(THREADS as usize)?;
    let source = Ptx::from_src(PTX.as_str());
    stream.synchronize()?;
    println!("ready");
    if io::stdin().read_line(&mut String::new())? == 0 {
        return Ok(());
    }

    let start = Instant::now();
    let module = (way == "cudarc")
        .then(|| ctx.load_module(source))
        .transpose()?;
    for number in entries {
        let Some(module) = &module else {
            mix(&stream, &mut out, &table, number)?;
            continue;
        };
        let function = module.load_function(&format!("mix_{number}"))?;
        let config = LaunchConfig {
            grid_dim: (1, 1, 1),
            block_dim: (THREADS, 1, 1),
            shared_mem_bytes: 0,
        };
        // SAFETY: these are the arguments and the shape of the binding `mix`.
        unsafe {
            stream
                .launch_builder(&function)
                .arg(&mut out)
                .arg(&table)
                .launch(config)
        }?;
    }
    stream.synchronize()?;
    println!(
        "{} {:?}",
        start.elapsed().as_secs_f64(),
        stream.clone_dtoh(&out)?
    );
    // The end of a context would disturb the next measurement.
    io::stdin().read_line(&mut String::new())?;
    Ok(())
}

/// A process that runs `measure`.
struct Process {
    child: Child,
    output: BufReader<ChildStdout>,
}

impl Process {
    fn new(way: &str, entries: usize, cache: &Path) -> Outcome<Self> {
        let mut child = Command::new(env::current_exe()?)
            .args([way, "0", &entries.to_string()])
            .env("CUDA_CACHE_PATH", cache)
            .env_remove("CUDA_CACHE_DISABLE")
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()?;
        let output = BufReader::new(child.stdout.take().ok_or("no pipe")?);
        Ok(Self { child, output })
    }

    fn line(&mut self) -> Outcome<String> {
        let mut line = String::new();
        self.output.read_line(&mut line)?;
        Ok(line)
    }

    fn start(&mut self) -> Outcome {
        match self.line()?.trim() {
            "ready" => Ok(writeln!(self.child.stdin.as_mut().ok_or("no pipe")?)?),
            other => Err(format!("a measurement did not start: {other}").into()),
        }
    }

    /// Its milliseconds and its values.
    fn result(&mut self) -> Outcome<(f64, String)> {
        let line = self.line()?;
        let (seconds, values) = line.split_once(' ').ok_or("a measurement failed")?;
        Ok((seconds.parse::<f64>()? * 1e3, values.to_owned()))
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        // This closes its input, which ends it.
        let _ = self.child.wait();
    }
}

/// The results of these measurements in their order, of which the first `cold` fill the caches.
fn run_all(
    cases: &[(&str, usize, &Path)],
    cold: usize,
    is_quick: bool,
) -> Outcome<Vec<(f64, String)>> {
    let spawn = |&(way, entries, cache): &(&str, usize, &Path)| Process::new(way, entries, cache);
    let run = |process: &mut Process| process.start().and_then(|()| process.result());
    if !is_quick {
        return cases.iter().map(|case| run(&mut spawn(case)?)).collect();
    }
    let mut filling = cases[..cold]
        .iter()
        .map(spawn)
        .collect::<Outcome<Vec<_>>>()?;
    filling.iter_mut().try_for_each(Process::start)?;
    // The first is over soon, and other contexts that start would slow it.
    let first = filling[0].result();
    let mut warm = cases[cold..]
        .iter()
        .map(spawn)
        .collect::<Outcome<Vec<_>>>()?;
    let filled = [first]
        .into_iter()
        .chain(filling[1..].iter_mut().map(Process::result));
    let results = filled.chain(warm.iter_mut().map(run)).collect();
    // They end together.
    filling
        .iter_mut()
        .chain(&mut warm)
        .for_each(|it| it.child.stdin = None);
    results
}

fn compare(ctx: &CudaContext, folder: &Path, is_quick: bool) -> Outcome {
    let [cudarc, first, every] = ["cudarc", "first", "every"].map(|name| folder.join(name));
    let round = [
        ("occ", 1, &*first),
        ("cudarc", 1, &*cudarc),
        ("occ", ENTRIES, &*every),
        ("cudarc", ENTRIES, &*cudarc),
    ];
    // The cold round lacks the last case, since cudarc's one cold load serves both rows.
    let rounds = if is_quick { QUICK_ROUNDS } else { WARM_ROUNDS };
    let cases = [&round[..3], &round.repeat(rounds)].concat();
    let results = run_all(&cases, 3, is_quick)?;
    let (cold, warm) = results.split_at(3);
    for ((way, entries, _), (_, values)) in cases.iter().zip(&results) {
        let (_, expected) = &warm[if *entries == 1 { 1 } else { 3 }];
        if values != expected {
            return Err(format!("{way} computed {values}, and cudarc {expected}").into());
        }
    }
    let warm = |case: usize| median(warm[case..].iter().step_by(4).map(|it| it.0).collect());
    let row = |case: &str, [cudarc, occ]: [f64; 2]| {
        println!("{case:<26}{cudarc:>10.1}{occ:>10.1}{:>14.3}", occ / cudarc);
    };

    println!(
        "{}: {ENTRIES} entries in {} B of PTX",
        ctx.name()?,
        PTX.len()
    );
    println!(
        "{:<26}{:>10}{:>10}{:>14}",
        "", "cudarc ms", "occ ms", "occ / cudarc"
    );
    row("first call, cold cache", [cold[1].0, cold[0].0]);
    row("first call, warm cache", [warm(1), warm(0)]);
    row("every entry, cold cache", [cold[1].0, cold[2].0]);
    row("every entry, warm cache", [warm(3), warm(2)]);
    Ok(())
}

fn main() -> ExitCode {
    common::run(|ctx| {
        let arguments = Vec::from_iter(env::args().skip(1));
        if let [way, first, end] = &arguments[..] {
            return measure(ctx, way, first.parse()?..end.parse()?);
        }
        let folder = env::temp_dir().join(format!("occ-bench-load-{}", process::id()));
        fs::create_dir(&folder)?;
        let outcome = compare(ctx, &folder, arguments.iter().any(|it| it == "--quick"));
        fs::remove_dir_all(&folder)?;
        outcome
    })
}
