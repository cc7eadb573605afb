//! Processes that share the file that `OCC_TUNE_FILE` names.

use std::fs;
use std::io::Read;
use std::os::unix::process::ExitStatusExt;
use std::process::Stdio;

use super::*;
use crate::support::process::{Scratch, passes, rerun, role};

const WORKERS: u32 = 8;

/// The eight size classes of one worker, and who chose their shapes.
fn origins(worker: u32) -> [Origin; 8] {
    let rig = tunable(Rig::h200());
    std::array::from_fn(|class| first_call(&rig, 1 << (20 + class), 1024 - 32 * worker).0)
}

#[test]
fn eight_processes_lose_no_entry() {
    match role().as_deref() {
        Some("reader") => {
            (0..WORKERS).for_each(|worker| assert_eq!(origins(worker), [Origin::Stored; 8]))
        }
        Some(worker) => {
            // Waits for the others to start.
            std::io::stdin().read_to_end(&mut Vec::new()).unwrap();
            assert_eq!(origins(worker.parse().unwrap()), [Origin::Measured; 8]);
        }
        None => {
            let scratch = Scratch::new();
            let path = scratch.path().join("shapes.toml");
            let mut workers = Vec::new();
            for worker in 0..WORKERS {
                let mut command = rerun(&|| (), &worker.to_string());
                workers.push(
                    command
                        .env("OCC_TUNE_FILE", &path)
                        .stdin(Stdio::piped())
                        .spawn()
                        .unwrap(),
                );
            }
            workers
                .iter_mut()
                .for_each(|worker| drop(worker.stdin.take()));
            workers
                .into_iter()
                .for_each(|worker| assert_eq!(passes(worker), ""));

            assert_eq!(
                fs::read_to_string(&path)
                    .unwrap()
                    .matches("[[shape]]")
                    .count(),
                64
            );
            passes(
                rerun(&|| (), "reader")
                    .env("OCC_TUNE_FILE", &path)
                    .env("OCC_TUNE", "off")
                    .spawn()
                    .unwrap(),
            );
        }
    }
}

/// Has the system kill this process in the middle of its next long write.
fn die_after_writing(bytes: libc::rlim_t) {
    let limit = |most| libc::rlimit {
        rlim_cur: most,
        rlim_max: most,
    };
    // SAFETY: these take plain values, and change only this process, which runs one test.
    unsafe {
        libc::signal(libc::SIGXFSZ, libc::SIG_DFL);
        assert_eq!(libc::setrlimit(libc::RLIMIT_CORE, &limit(0)), 0);
        assert_eq!(libc::setrlimit(libc::RLIMIT_FSIZE, &limit(bytes)), 0);
    }
}

#[test]
fn a_process_that_is_killed_while_writing_loses_no_entry() {
    match role().as_deref() {
        Some("first") => assert_eq!(origins(0), [Origin::Measured; 8]),
        Some("doomed") => {
            die_after_writing(500);
            origins(1);
        }
        Some(_) => {
            assert_eq!(
                [origins(0), origins(1)],
                [[Origin::Stored; 8], [Origin::Measured; 8]]
            );
            assert_eq!(origins(1), [Origin::Stored; 8]);
        }
        None => {
            let scratch = Scratch::new();
            let path = scratch.path().join("shapes.toml");
            let start = |role| {
                rerun(&|| (), role)
                    .env("OCC_TUNE_FILE", &path)
                    .spawn()
                    .unwrap()
            };
            passes(start("first"));
            let before = fs::read(&path).unwrap();

            assert_eq!(
                start("doomed").wait().unwrap().signal(),
                Some(libc::SIGXFSZ)
            );
            assert_eq!(fs::read(&path).unwrap(), before);
            assert_eq!(passes(start("successor")), "");
        }
    }
}

#[test]
fn a_lock_that_is_never_released_is_waited_for_once() {
    if role().is_some() {
        return assert_eq!(origins(0), [Origin::Measured; 8]);
    }
    let scratch = Scratch::new();
    let lock = fs::File::create(scratch.path().join("shapes.toml.lock")).unwrap();
    lock.lock().unwrap();
    let mut command = rerun(&|| (), "waiter");
    let start = std::time::Instant::now();
    let said = passes(
        command
            .env("OCC_TUNE_FILE", scratch.path().join("shapes.toml"))
            .spawn()
            .unwrap(),
    );
    assert_eq!(said.matches("keeps it locked").count(), 1, "{said}");
    // Eight waits would take 80 s.
    assert!(start.elapsed().as_secs() < 60);
}

#[test]
fn no_trial_of_a_loop_has_more_threads_than_a_32_bit_step_holds() {
    #[kernel(image = SHAPES, name = "plain", over = 1u64 << 32, grid_stride, index = u64, tune)]
    unsafe extern "CUDA" {
        safe fn huge();
    }
    alone(&[], || {
        let rig = Rig::h200();
        rig.gpu
            .define("plain", fastest_at(FASTEST, KernelSpec::new()));
        huge(&rig.stream).unwrap();
        let most = rig
            .gpu
            .take_launches()
            .iter()
            .map(|launch| launch.blocks() * launch.threads())
            .max();
        assert!(most.unwrap() < 1 << 31, "{most:?}");
    });
}
