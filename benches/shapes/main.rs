//! Kernel time under occ's shapes, beside the usual hand-written choices and a sweep of shapes. See [`USAGE`].

mod awkward;
mod basic;
mod bindings;
mod bounded;
mod case;
mod checks;
#[path = "../../examples/common/mod.rs"]
mod common;
mod common_kinds;
mod cubins;
mod exact;
mod files;
mod inputs;
mod kernel;
mod measure;
mod replay;
mod report;
mod rig;
mod set_aside;
mod shapes;
mod specialized;
mod varied;

use std::{env, path::PathBuf, process::ExitCode, sync::Arc, thread, time::Instant};

use bounded::Verdicts;
use case::{Case, Group};
use checks::worker::Role;
use common::Outcome;
use cubins::Cubins;
use files::Files;
use inputs::Inputs;
use kernel::Kernel;
use occ_runtime::cudarc::driver::CudaContext;
use rig::{Mode, Rig};
use specialized::Speedups;

const USAGE: &str = "\
usage: shapes [FLAG]... [FOLDER [KERNEL]...]

Prints a table, and writes shapes.csv, sweep.csv and shapes.svg into FOLDER (by default the current one).
Naming kernels runs only those.

  --group NAME      run only this group: basic, common, varied, awkward or set_aside; may be repeated
  --time-set-aside  time the group set_aside too; otherwise only its results are checked
  --no-tune         skip tuning
  --specialize      time the `specialize` key in place of the shapes; write no file
  --bounded         likewise the `bounded` key, and compare its verdicts with checked launches
  --checks          likewise `check`, `race`, `init` and `nan`, and racecheck if it is on the PATH; write checks.csv
  --quick           launch each case once in occ's shape, check it and print its time; write no file";

struct Options {
    folder: PathBuf,
    kernels: Vec<(Group, &'static Kernel)>,
    time_set_aside: bool,
    tune: bool,
    quick: bool,
    specialize: bool,
    bounded: bool,
    checks: bool,
    /// What this process does for another's `--checks`.
    role: Option<Role>,
}

fn main() -> ExitCode {
    match parse(env::args().skip(1)) {
        Ok(options) if options.checks => common::run(|ctx| {
            checks::supervisor::run(&ctx.name()?, &options.kernels, &options.folder)
        }),
        Ok(options) => {
            if options.bounded {
                // Checked launches are to judge the proofs, so they must not rely on them.
                let words = env::var("OCC_DEBUG").unwrap_or_default() + ",all";
                // SAFETY: there is no other thread yet.
                unsafe { env::set_var("OCC_DEBUG", words) };
            }
            common::run(|ctx| run(ctx, &options))
        }
        Err(error) => {
            eprintln!("error: {error}\n\n{USAGE}");
            ExitCode::from(2)
        }
    }
}

fn parse(mut args: impl Iterator<Item = String>) -> Outcome<Options> {
    let (mut groups, mut words) = (Vec::new(), Vec::new());
    let (mut time_set_aside, mut tune, mut quick) = (false, true, false);
    let (mut specialize, mut bounded, mut checks, mut role) = (false, false, false, None);
    while let Some(arg) = args.next() {
        match arg.as_str() {
            "--group" => {
                let name = args.next().ok_or("`--group` needs a name")?;
                let group = Group::ALL.into_iter().find(|group| group.name() == name);
                groups.push(group.ok_or(format!("there is no group `{name}`"))?);
            }
            "--time-set-aside" => time_set_aside = true,
            "--no-tune" => tune = false,
            "--quick" => quick = true,
            "--specialize" => specialize = true,
            "--bounded" => bounded = true,
            "--checks" => checks = true,
            Role::CHECK => role = Some(Role::Check),
            Role::RACECHECK => role = Some(Role::Racecheck),
            // `cargo bench` adds it.
            "--bench" => {}
            flag if flag.starts_with('-') => {
                return Err(format!("there is no flag `{flag}`").into());
            }
            _ => words.push(arg),
        }
    }
    let names = words.get(1..).unwrap_or_default();
    if groups.is_empty() {
        groups.extend(Group::ALL);
    }
    let kernels: Vec<_> = groups
        .into_iter()
        .flat_map(|group| group.kernels().iter().map(move |kernel| (group, kernel)))
        .filter(|(_, kernel)| names.is_empty() || names.iter().any(|name| name == kernel.name))
        .collect();
    if let Some(unknown) = names
        .iter()
        .find(|name| kernels.iter().all(|(_, kernel)| kernel.name != *name))
    {
        return Err(format!("there is no kernel `{unknown}` in these groups").into());
    }
    let folder = words.first().map_or(".", String::as_str).into();
    Ok(Options {
        folder,
        kernels,
        time_set_aside,
        tune,
        quick,
        specialize,
        bounded,
        checks,
        role,
    })
}

fn run(ctx: &Arc<CudaContext>, options: &Options) -> Outcome {
    let start = Instant::now();
    let sweeps =
        !options.quick && !options.specialize && !options.bounded && options.role.is_none();
    let mut files = sweeps.then(|| Files::create(&options.folder)).transpose()?;
    let (cases, rig, cubins) = thread::scope(|scope| {
        let cubins = scope.spawn(|| sweeps.then(|| Cubins::link(ctx)));
        let inputs = Inputs::random();
        let (cases, rig) = thread::scope(|scope| {
            let cases = scope.spawn(|| Case::all(&options.kernels, &inputs));
            let rig = Rig::new(ctx, &inputs);
            (cases.join().expect("a reference panicked"), rig)
        });
        (cases, rig, cubins.join().expect("linking panicked"))
    });
    let mut rig = rig?;
    if let Some(role) = options.role {
        return role.play(&mut rig, &cases);
    }
    let cubins = cubins.transpose().unwrap_or_else(|error| {
        println!("There are no cubins, so their column is empty: {error}");
        None
    });

    if sweeps {
        report::print_header();
    }
    let mut speedups = (options.specialize).then(|| Speedups::new(options.tune, !options.quick));
    let mut verdicts = (options.bounded).then(|| Verdicts::new(!options.quick));
    let (mut measured, mut passed) = (Vec::new(), 0);
    for case in &cases {
        let is_timed = case.group != Group::SetAside || options.time_set_aside;
        let outcome = match (&mut verdicts, &mut speedups, &mut files) {
            (Some(verdicts), ..) => verdicts.add(&mut rig, case),
            (_, Some(speedups), _) => speedups.add(&mut rig, case),
            _ if !is_timed => rig
                .checked(case, |rig| rig.call(case, Mode::Untuned))
                .map(drop),
            (.., None) => launch_once(&mut rig, case),
            (.., Some(files)) => measure::measure(&mut rig, cubins.as_ref(), case, options.tune)
                .and_then(|result| {
                    report::print_case(&result);
                    files.add(&result)?;
                    measured.push(result);
                    Ok(())
                }),
        };
        match outcome {
            Ok(()) => passed += 1,
            Err(error) => {
                println!("FAILED {case}: {error}");
                if rig.stream.synchronize().is_err() {
                    println!("The context is lost, so the remaining cases cannot run.");
                    break;
                }
            }
        }
    }

    if let (Some(files), false) = (files, measured.is_empty()) {
        let gpu = ctx.name()?;
        report::print_summary(&gpu, &measured);
        files.write_chart(&gpu, &measured)?;
    }
    speedups.into_iter().for_each(Speedups::print_summary);
    verdicts.into_iter().for_each(Verdicts::print_summary);
    let tally = format!("{passed} of {} cases gave the right result", cases.len());
    if passed < cases.len() {
        return Err(format!("only {tally}").into());
    }
    println!("{tally}, in {:.0} s", start.elapsed().as_secs_f64());
    Ok(())
}

fn launch_once(rig: &mut Rig, case: &Case) -> Outcome {
    // Loading and planning stay out of the time: a kernel's first case gets one launch more.
    let is_first = case.size == case.kernel.sizes[0];
    let plan = rig.call(
        case,
        if is_first {
            Mode::Untuned
        } else {
            Mode::DryRun
        },
    )?;
    let us = rig.checked(case, |rig| {
        rig.time(|rig| rig.call(case, Mode::Untuned).map(drop))
    })?;
    println!("{case:36}{us:12.1} us  {plan}");
    Ok(())
}
