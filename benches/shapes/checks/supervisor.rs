//! Starts the workers, and sums up what they say.

use std::{
    collections::BTreeMap,
    env, fs,
    io::{self, BufRead, BufReader, ErrorKind, Write},
    path::Path,
    process::{Child, Command, Stdio},
    sync::{Barrier, Mutex},
    thread,
    time::Instant,
};

use super::{
    protocol::{Message, PLAIN, RACE, WAYS},
    worker::Role,
};
use crate::{
    case::Group,
    common::{Outcome, median},
    kernel::Kernel,
};

/// Each has its own inputs and shadow memory on the GPU.
const MOST_WORKERS: usize = 14;
/// Racecheck is so slow that it gets only one kernel in this many.
const RACECHECK_STEP: usize = 6;

/// Microseconds.
#[derive(Clone, Copy)]
struct Time {
    /// The kernel's own, from the log.
    kernel: f64,
    /// Between two events around the call, so with all that occ does before and after the kernel.
    call: f64,
}

/// For each case, its least times in each of [`WAYS`].
type Times = BTreeMap<String, [Time; WAYS.len()]>;

#[derive(Default)]
struct Heard {
    times: Times,
    right: usize,
}

pub fn run(gpu: &str, kernels: &[(Group, &Kernel)], folder: &Path) -> Outcome {
    let start = Instant::now();
    fs::create_dir_all(folder)?;
    let names = Vec::from_iter(kernels.iter().map(|(_, kernel)| kernel.name));
    let Heard { times, right } = run_workers(&names)?;
    fs::write(folder.join("checks.csv"), csv(&times))?;

    println!(
        "\n{gpu}: kernel time over a plain launch's, in {} cases",
        times.len()
    );
    println!(
        "{:24}{:>10}{:>10}{:>10}",
        "", "geom. mean", "median", "worst"
    );
    for (way, (name, _)) in WAYS.iter().enumerate().skip(1) {
        print_row(name, &times, |_, it| it[way].kernel / it[PLAIN].kernel);
    }
    println!(
        "\nMicroseconds of a call besides its kernel: the log, waits, and clearing shadow memory"
    );
    for (way, (name, _)) in WAYS.iter().enumerate() {
        print_row(name, &times, |_, it| it[way].call - it[way].kernel);
    }
    compare_racecheck(&names, times)?;

    let cases: usize = kernels.iter().map(|(_, kernel)| kernel.sizes.len()).sum();
    let tally = format!("{right} of {cases} cases gave the right result and no report");
    if right < cases {
        return Err(format!("only {tally}").into());
    }
    println!("{tally}, in {:.0} s", start.elapsed().as_secs_f64());
    Ok(())
}

fn run_workers(names: &[&str]) -> Outcome<Heard> {
    let count = (thread::available_parallelism()?.get().min(MOST_WORKERS)).min(names.len());
    // With `OCC_DEBUG=all`, proved accesses are tested too.
    let words = env::var("OCC_DEBUG").unwrap_or_default() + ",log,sync";
    let spawn = |share| {
        Command::new(env::current_exe()?)
            .args([Role::CHECK, "."])
            .args(names[share..].iter().step_by(count))
            .env("OCC_DEBUG", &words)
            .stdin(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
    };
    let workers = (0..count).map(spawn).collect::<io::Result<Vec<_>>>()?;
    let (all_ready, heard) = (&Barrier::new(count), Mutex::new(Heard::default()));
    let attend = |mut worker: Child| -> Outcome {
        let mut own = Heard::default();
        let mut lines = lines_of(&mut worker);
        own.listen(&mut lines);
        all_ready.wait();
        // The lock gives it the GPU. A worker that has ended cannot be written to, and its status says why.
        let mut heard = heard.lock().expect("no panic");
        let _ = writeln!(worker.stdin.take().expect("it is piped"));
        heard.listen(&mut lines);
        if worker.wait()?.success() {
            heard.right += own.right;
        }
        Ok(())
    };
    thread::scope(|scope| {
        let threads = Vec::from_iter(workers.into_iter().map(|it| scope.spawn(|| attend(it))));
        (threads.into_iter()).try_for_each(|thread| thread.join().expect("no panic"))
    })?;
    Ok(heard.into_inner()?)
}

fn lines_of(worker: &mut Child) -> impl Iterator<Item = String> + use<> {
    let stderr = worker.stderr.take().expect("it is piped");
    BufReader::new(stderr).lines().map_while(Result::ok)
}

impl Heard {
    /// Until the worker is ready or ends.
    fn listen(&mut self, lines: &mut impl Iterator<Item = String>) {
        let mut kernel = f64::NAN;
        for line in lines {
            match Message::parse(&line) {
                Some(Message::Ready) => return,
                Some(Message::Right) => self.right += 1,
                Some(Message::Took(us)) => kernel = us,
                Some(Message::Called(case, way, call)) => {
                    let least = &mut self.times.entry(case.to_owned()).or_insert(UNTIMED)[way];
                    (least.kernel, least.call) = (least.kernel.min(kernel), least.call.min(call));
                }
                Some(Message::Remark(line)) => println!("{line}"),
                None => {}
            }
        }
    }
}

const UNTIMED: [Time; WAYS.len()] = [Time {
    kernel: f64::NAN,
    call: f64::NAN,
}; WAYS.len()];

fn compare_racecheck(names: &[&str], mut times: Times) -> Outcome {
    let spawned = Command::new("compute-sanitizer")
        .args(["--tool", "racecheck", "--print-limit", "3"])
        .arg(env::current_exe()?)
        .args([Role::RACECHECK, "."])
        .args(names.iter().step_by(RACECHECK_STEP))
        .env_remove("OCC_DEBUG")
        .stderr(Stdio::piped())
        .spawn();
    let mut worker = match spawned {
        Err(error) if error.kind() == ErrorKind::NotFound => {
            println!("compute-sanitizer is not on the PATH, so racecheck is left out.");
            return Ok(());
        }
        spawned => spawned?,
    };
    let mut sanitized = Heard::default();
    sanitized.listen(&mut lines_of(&mut worker));
    worker.wait()?;
    times.retain(|case, _| sanitized.times.contains_key(case));
    println!(
        "\nTime over the plain kernel's, for the middle size of one kernel in {RACECHECK_STEP}, as far as racecheck got: {} of {} cases",
        times.len(),
        names.len().div_ceil(RACECHECK_STEP)
    );
    // Only the whole call can be timed under racecheck.
    let racecheck = |case: &str| sanitized.times[case][PLAIN].call;
    print_row("race", &times, |_, it| it[RACE].kernel / it[PLAIN].kernel);
    print_row("race, whole call", &times, |_, it| {
        it[RACE].call / it[PLAIN].kernel
    });
    print_row("racecheck, whole call", &times, |case, it| {
        racecheck(case) / it[PLAIN].kernel
    });
    Ok(())
}

fn print_row(label: &str, times: &Times, ratio: impl Fn(&str, &[Time]) -> f64) {
    let cases = times.iter().map(|(case, times)| (ratio(case, times), case));
    let Some((most, worst)) = cases.clone().max_by(|a, b| a.0.total_cmp(&b.0)) else {
        return;
    };
    let ratios = Vec::from_iter(cases.map(|(ratio, _)| ratio));
    let mean = (ratios.iter().map(|it| it.ln()).sum::<f64>() / ratios.len() as f64).exp();
    println!(
        "{label:24}{mean:10.2}{:10.2}{most:10.2}  {worst}",
        median(ratios)
    );
}

fn csv(times: &Times) -> String {
    let header = WAYS.map(|(name, _)| format!(",{name}_us,{name}_call_us"));
    let rows = times.iter().map(|(case, times)| {
        let cells = times.map(|it| format!(",{:.1},{:.1}", it.kernel, it.call));
        format!("{case}{}\n", cells.concat())
    });
    format!("case{}\n{}", header.concat(), String::from_iter(rows))
}
