//! The tuning file. A new device stands for a new run: it shares nothing with the last but the file.

use std::fs;
use std::path::{Path, PathBuf};

use occ_runtime::{Error, LaunchOptions, Module, set_tune_file};
use occ_sim::Profile;

use super::*;
use crate::support::process::{Scratch, stderr_of};

#[kernel(name = "count", over = LARGE, tune)]
unsafe fn from_module(n: u32);

#[kernel(image = "tests/simulated/kernels/signatures.ptx", tune)]
unsafe extern "CUDA" {
    #[kernel(name = "count", over = LARGE, max_block = 256, pow2_block, requires = |plan| plan.block.x != 32)]
    safe fn picky(n: u32);
}

const STORED: (Origin, u32) = (Origin::Stored, FASTEST);
const MEASURED: (Origin, u32) = (Origin::Measured, FASTEST);

/// Names a file that does not exist yet.
fn new_file() -> (Scratch, PathBuf) {
    let scratch = Scratch::new();
    let path = scratch.path().join("shapes.toml");
    set_tune_file(&path).unwrap();
    (scratch, path)
}

fn new_run() -> (Origin, u32) {
    first_call(&tunable(Rig::h200()), LARGE, 1024)
}

fn text(path: &Path) -> String {
    fs::read_to_string(path).unwrap()
}

#[test]
fn nothing_persists_unless_a_file_is_named() {
    alone(&[], || {
        let scratch = Scratch::new();
        std::env::set_current_dir(scratch.path()).unwrap();
        assert_eq!([new_run(), new_run()], [MEASURED; 2]);
        assert_eq!(fs::read_dir(".").unwrap().count(), 0);
    });
}

#[test]
fn a_result_is_readable_and_serves_the_next_run() {
    alone(&[], || {
        let (_scratch, path) = new_file();
        assert_eq!([new_run(), new_run()], [MEASURED, STORED]);
        let text = text(&path);
        for line in [
            "format = 1",
            "gpu = \"NVIDIA H200\"",
            "sms = 132",
            "entry = \"count\"",
            "block = [128, 1, 1]",
        ] {
            assert!(
                text.lines().any(|found| found == line),
                "`{line}` is missing from:\n{text}"
            );
        }
    });
}

#[test]
fn a_win_for_the_occupancy_plan_is_stored_too() {
    alone(&[], || {
        let _file = new_file();
        let rig = Rig::h200();
        rig.gpu.define("count", fastest_at(1024, KernelSpec::new()));
        assert_eq!(first_call(&rig, LARGE, 1024), (Origin::Measured, 1024));
        assert_eq!(new_run(), (Origin::Stored, 1024));
    });
}

#[test]
fn a_result_serves_only_its_gpu_sms_keys_and_size() {
    alone(&[], || {
        let _file = new_file();
        for expected in [MEASURED, STORED] {
            assert_eq!(new_run(), expected);
            assert_eq!(
                first_call(&tunable(Rig::new(Profile::l4())), LARGE, 1024),
                expected
            );
            assert_eq!(first_call(&tunable(Rig::green(32)), LARGE, 1024), expected);
            assert_eq!(first_call(&tunable(Rig::h200()), LARGE, 512), expected);
            assert_eq!(first_call(&tunable(Rig::h200()), LARGE * 2, 1024), expected);
        }
    });
}

#[test]
fn an_edited_image_is_measured_again_but_other_line_ends_are_not() {
    alone(&[], || {
        let _file = new_file();
        let run = |image: &str| {
            let rig = tunable(Rig::h200());
            // SAFETY: the kernel does nothing.
            choice(unsafe { from_module(&rig.stream, &rig.module(image), 0) }.unwrap())
        };
        assert_eq!(run(SIGNATURES), MEASURED);
        assert_eq!(run(&SIGNATURES.replace('\n', "\r\n")), STORED);
        assert_eq!(run(&SIGNATURES.replace("ret;", "exit;")), MEASURED);
    });
}

#[test]
fn a_module_whose_image_is_unknown_stays_out_of_the_file() {
    alone(&[], || {
        let (_scratch, path) = new_file();
        let rig = tunable(Rig::h200());
        let module =
            Module::from_cudarc(&rig.ctx, rig.ctx.load_module(SIGNATURES.into()).unwrap()).unwrap();
        // SAFETY: the kernel does nothing.
        let plan = unsafe { from_module(&rig.stream, &module, 0) }.unwrap();
        assert_eq!(choice(plan), MEASURED);
        assert!(!path.exists());
    });
}

#[test]
fn a_call_that_cannot_measure_uses_the_file() {
    alone(&[], || {
        let _file = new_file();
        new_run();
        let rig = tunable(Rig::h200());
        assert_eq!(
            choice(sized(LaunchOptions::on(&rig.stream).dry_run(), LARGE, 1024).unwrap()),
            STORED
        );
        let rig = tunable(Rig::untracked());
        capture(&rig.stream, || {
            assert_eq!(choice(sized(&rig.stream, LARGE, 1024).unwrap()), STORED)
        });
    });
}

#[test]
fn a_stored_shape_must_pass_the_bindings_checks_again() {
    alone(&[], || {
        let (_scratch, path) = new_file();
        let run = || choice(picky(&tunable(Rig::h200()).stream, 0).unwrap());
        assert_eq!(run(), MEASURED);
        let original = text(&path);
        let run_with = |block: &str| {
            fs::write(&path, original.replace("[128, 1, 1]", block)).unwrap();
            run()
        };
        assert_eq!(run_with("[64, 1, 1]"), (Origin::Stored, 64));
        for block in [
            "[512, 1, 1]",
            "[96, 1, 1]",
            "[32, 1, 1]",
            "[32, 4, 1]",
            "[0, 1, 1]",
            "[4294967295, 4294967295, 2]",
        ] {
            let (origin, threads) = run_with(block);
            assert!(
                origin != Origin::Stored && [128, 256].contains(&threads),
                "{block} gave {origin:?}, {threads}"
            );
        }
    });
}

#[test]
fn a_stored_cap_cannot_shrink_a_grid_that_must_cover_its_extent() {
    alone(&[], || {
        let (_scratch, path) = new_file();
        new_run();
        let entry: Vec<_> = text(&path)
            .lines()
            .filter(|line| !line.starts_with("max_blocks"))
            .map(String::from)
            .collect();
        fs::write(&path, entry.join("\n") + "\nmax_blocks = 1\n").unwrap();
        let plan = sized(&tunable(Rig::h200()).stream, LARGE, 1024).unwrap();
        assert_eq!(plan.grid.count() * plan.block.count(), LARGE.into());
    });
}

#[test]
fn comments_and_other_entries_survive_a_write() {
    alone(&[], || {
        let (_scratch, path) = new_file();
        new_run();
        let edited = format!("# Checked in by hand.\n{}# The end.", text(&path));
        fs::write(&path, &edited).unwrap();
        assert_eq!(first_call(&tunable(Rig::h200()), LARGE * 2, 1024), MEASURED);
        assert!(text(&path).starts_with(&edited) && text(&path).len() > edited.len());
    });
}

#[test]
fn a_damaged_or_newer_file_is_reported_and_left_untouched() {
    let cases: [(&[u8], &str); 4] = [
        (
            b"format = 1\n[[shape]]\ngpu = \"NVIDIA H2",
            "damaged at line 3",
        ),
        (b"format = 3\n[novel]\nthing = true\n", "newer format 3"),
        (
            b"[package]\nname = \"not a tuning file\"\n",
            "no tuning file",
        ),
        (b"\xff\xfe\0\0", "UTF-8"),
    ];
    let stderr = stderr_of(&[], || {
        let (scratch, path) = new_file();
        for (bytes, trouble) in cases {
            fs::write(&path, bytes).unwrap();
            assert_error!(
                set_tune_file(&path).unwrap_err(),
                Error::TuneFile { .. },
                "shapes.toml",
                trouble
            );
            assert_eq!([new_run(), new_run()], [MEASURED; 2]);
            assert_eq!(fs::read(&path).unwrap(), bytes);
            assert_eq!(fs::read_dir(scratch.path()).unwrap().count(), 1);
        }
    });
    if let Some(stderr) = stderr {
        assert_eq!(
            cases.map(|(_, trouble)| stderr.matches(trouble).count()),
            [1; 4],
            "{stderr}"
        );
    }
}

#[test]
fn a_file_that_cannot_be_written_does_not_stop_the_launch() {
    let stderr = stderr_of(&[], || {
        let (_scratch, path) = new_file();
        fs::write(&path, "format = 1\n").unwrap();
        let mut permissions = fs::metadata(&path).unwrap().permissions();
        permissions.set_readonly(true);
        fs::set_permissions(&path, permissions).unwrap();
        assert_eq!(
            (new_run(), text(&path).as_str()),
            (MEASURED, "format = 1\n")
        );
    });
    assert!(stderr.is_none_or(|stderr| stderr.contains("read-only")));
}
