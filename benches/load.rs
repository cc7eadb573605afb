//! Time to the first call into 5 MB of PTX: occ beside cudarc, which compiles the whole file.
//!
//! Each measurement is a process of its own, with its own folder for the driver's JIT cache. The clock runs from a
//! ready context until the kernels are done. Both ways must compute the same values.

#[path = "../examples/common/mod.rs"]
mod common;

use std::{
    env, fs,
    path::Path,
    process::{self, Command, ExitCode},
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

/// Calls the first `entries` in this process, and prints the seconds and what they computed.
fn measure(ctx: &Arc<CudaContext>, way: &str, entries: usize) -> Outcome {
    let stream = ctx.default_stream();
    let table = stream.clone_htod(&common::random_floats(WORDS, 2))?;
    let mut out = stream.alloc_zeros::<f32>(THREADS as usize)?;
    let source = Ptx::from_src(PTX.as_str());
    stream.synchronize()?;

    let start = Instant::now();
    let module = (way == "cudarc")
        .then(|| ctx.load_module(source))
        .transpose()?;
    for number in 0..entries {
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
    Ok(())
}

/// Runs `measure` in a new process, and returns its milliseconds and its values.
fn in_process(way: &str, entries: usize, cache: &Path) -> Outcome<(f64, String)> {
    let output = Command::new(env::current_exe()?)
        .args([way, &entries.to_string()])
        .env("CUDA_CACHE_PATH", cache)
        .env_remove("CUDA_CACHE_DISABLE")
        .output()?;
    if !output.status.success() {
        return Err(String::from_utf8_lossy(&output.stderr).into());
    }
    let text = String::from_utf8(output.stdout)?;
    let (seconds, values) = text
        .split_once(' ')
        .ok_or("a measurement printed nothing")?;
    Ok((seconds.parse::<f64>()? * 1e3, values.to_owned()))
}

/// The milliseconds of cudarc and of occ, which take their caches from under `caches`.
fn both(entries: usize, caches: [&Path; 2]) -> Outcome<[f64; 2]> {
    let (cudarc, expected) = in_process("cudarc", entries, caches[0])?;
    let (occ, values) = in_process("occ", entries, caches[1])?;
    if values != expected {
        return Err(format!("occ computed {values}, and cudarc {expected}").into());
    }
    Ok([cudarc, occ])
}

fn compare(ctx: &CudaContext, folder: &Path) -> Outcome {
    let [cudarc, first, every] = ["cudarc", "first", "every"].map(|name| folder.join(name));
    let warm = |entries, occ: &Path| -> Outcome<[f64; 2]> {
        let rounds = (0..WARM_ROUNDS).map(|_| both(entries, [&cudarc, occ]));
        let rounds = rounds.collect::<Outcome<Vec<_>>>()?;
        Ok([0, 1].map(|way| median(rounds.iter().map(|round| round[way]).collect())))
    };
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
    let [whole_load, first_call] = both(1, [&cudarc, &first])?;
    row("first call, cold cache", [whole_load, first_call]);
    row("first call, warm cache", warm(1, &first)?);
    // The peer is cudarc's one cold load, from above.
    row(
        "every entry, cold cache",
        [whole_load, both(ENTRIES, [&cudarc, &every])?[1]],
    );
    row("every entry, warm cache", warm(ENTRIES, &every)?);
    Ok(())
}

fn main() -> ExitCode {
    common::run(|ctx| {
        if let [way, entries] = &Vec::from_iter(env::args().skip(1))[..] {
            return measure(ctx, way, entries.parse()?);
        }
        let folder = env::temp_dir().join(format!("occ-bench-load-{}", process::id()));
        fs::create_dir(&folder)?;
        let outcome = compare(ctx, &folder);
        fs::remove_dir_all(&folder)?;
        outcome
    })
}
