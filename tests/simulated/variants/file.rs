//! Variants in the tuning file. A new device stands for a new run: it shares nothing with the last but the file.

use std::{fs, path::PathBuf};

use occ_runtime::set_tune_file;

use super::*;
use crate::support::process::Scratch;

/// A binding as a program has it at some time. All have one name.
macro_rules! version {
    ($($keys:tt)*) => {{
        #[kernel(name = "add_{width}", over = data.len(), block = 64, $($keys)*)]
        unsafe fn add(data: &mut [u32], #[value(data.len())] n: i32, #[value(3)] depth: u32);

        |rig: &Rig, image: &str| {
            // SAFETY: the simulated kernel stays within its buffer.
            let plan = unsafe { add(&rig.stream, &rig.module(image), &mut zeros(rig, ITEMS)) };
            let (tried, (width, _), origin) = ran(rig, plan);
            (Vec::from_iter(tried.into_iter().map(|it| it.0)), width, origin)
        }
    }};
}

fn new_file(text: &str) -> (Scratch, PathBuf) {
    let scratch = Scratch::new();
    let path = scratch.path().join("shapes.toml");
    fs::write(&path, text).unwrap();
    set_tune_file(&path).unwrap();
    (scratch, path)
}

fn with_wrong(width: u32) -> Rig {
    let rig = h200();
    rig.gpu.define(&format!("add_{width}"), KernelSpec::new());
    rig
}

#[test]
fn the_winner_serves_the_next_run_which_loads_nothing_else() {
    alone(&[], || {
        let _file = new_file("");
        for expected in [(12, BEST, Origin::Measured), (0, BEST, Origin::Stored)] {
            let rig = h200();
            assert_eq!(
                chose(&rig, add(&rig.stream, &mut zeros(&rig, ITEMS))),
                expected
            );
            assert_eq!(rig.gpu.calls(Call::GetFunction) == 1, expected.0 == 0);
        }
        let rig = h200();
        let dry = add(
            LaunchOptions::on(&rig.stream).dry_run(),
            &mut zeros(&rig, ITEMS),
        );
        assert_eq!(dry.unwrap().origin, Origin::Stored);
        assert_eq!(
            chose(&rig, add(&rig.stream, &mut zeros(&rig, 2 * ITEMS))).0,
            12
        );
    });
}

#[test]
fn adding_a_value_times_only_that_against_the_winner() {
    alone(&[], || {
        let _file = new_file("");
        let (measured, stored) = (Origin::Measured, Origin::Stored);
        let without_4 = PTX.replace("add_4", "other");
        assert_eq!(
            version!(tune(width = [1, 8, 2]))(&h200(), &without_4),
            (vec![1, 2, 8], 2, measured)
        );

        // The first variant runs once, to show what the outputs should be.
        let (rig, longer) = (h200(), version!(tune(width = [1, 8, 2, 4])));
        assert_eq!(longer(&rig, PTX), (vec![1, 2, 4], 4, measured));
        assert_eq!(longer(&h200(), PTX), (vec![], 4, stored));
        assert_eq!(
            version!(tune(width = [8, 2]))(&h200(), PTX),
            (vec![], 2, stored)
        );

        let edited = PTX.replace(
            "add_8(.param .u64 data, .param .u32 n, .param .u32 stages) { ret; }",
            "add_8(.param .u64 data, .param .u32 n, .param .u32 stages) { exit; }",
        );
        assert_eq!(longer(&h200(), &edited), (vec![1, 4, 8], 4, measured));
        let other_keys = version!(tune(width = [1, 8, 2, 4]), smem = width);
        assert_eq!(other_keys(&h200(), PTX).0, WIDTHS);
    });
}

#[test]
fn a_dropped_variant_stays_dropped_until_the_first_one_changes() {
    alone(&[], || {
        let (_scratch, path) = new_file("");
        let all = version!(tune(width = [1, 2, 4]));
        assert_eq!(
            all(&with_wrong(1), PTX),
            (vec![1, 2, 4], 1, Origin::Measured)
        );
        assert_eq!(all(&with_wrong(1), PTX), (vec![], 1, Origin::Stored));
        let text = fs::read_to_string(&path).unwrap();
        assert_eq!(
            text.matches("dropped = \"element 0 of `data`").count(),
            2,
            "{text}"
        );

        // The first variant was the wrong one. It is removed, or another comes before it.
        assert_eq!(version!(tune(width = [2, 4]))(&with_wrong(1), PTX).1, 4);
        fs::write(&path, text).unwrap();
        let preceded = version!(tune(width = [8, 1, 2, 4]));
        assert_eq!(
            preceded(&with_wrong(1), PTX),
            (WIDTHS.to_vec(), 4, Origin::Measured)
        );
    });
}

#[test]
fn a_file_of_format_1_keeps_every_byte_but_its_number() {
    alone(&[], || {
        let old = include_str!("../../data/tuning/format-1.toml");
        for old in [
            old.to_owned(),
            format!("\u{feff}{}", old.replace('\n', "\r\n")),
        ] {
            let (_scratch, path) = new_file(&old);
            let run = version!(tune(width = [1, 4]));
            assert_eq!(
                [run(&h200(), PTX).2, run(&h200(), PTX).2],
                [Origin::Measured, Origin::Stored]
            );
            let text = fs::read_to_string(&path).unwrap();
            assert!(
                text.starts_with(&old.replace("format = 1", "format = 2")),
                "{text}"
            );
        }
    });
}
