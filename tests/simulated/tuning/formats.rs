//! Files of each released format keep opening whole. Never regenerate one; add the next format's beside it.

use std::fs;

use occ_runtime::{LaunchOptions, set_tune_file};

use super::*;
use crate::support::process::Scratch;

/// Stored results name this text by its hash, so it must not change.
const IMAGE: &str = ".version 8.0\n.target sm_90\n.address_size 64\n.visible .entry count(.param .u32 n) { ret; }\n";
const FORMAT_1: &str = include_str!("../../data/tuning/format-1.toml");

#[kernel(image = IMAGE, name = "count", tune)]
unsafe extern "CUDA" {
    #[kernel(over = n, grid_stride, smem = 2048, max_grid = 5000, items_per_thread = 4)]
    safe fn line(n: u32);

    #[kernel(over = (n, 1000), index = u64, pow2_block, smem_fn = |threads| threads as usize * 4)]
    safe fn image(n: u32);

    #[kernel(over = n, items_per_block = 1, max_block = 768)]
    safe fn rows(n: u32);

    #[kernel(persistent, cluster = 2, cooperative)]
    safe fn resident(n: u32);

    #[kernel(over = n, block = 256)]
    safe fn fixed(n: u32);
}

#[test]
fn format_1_opens_whole_and_unchanged() {
    alone(&[], || {
        let scratch = Scratch::new();
        let path = scratch.path().join("shapes.toml");
        fs::write(&path, FORMAT_1).unwrap();
        set_tune_file(&path).unwrap();

        let rig = tunable(Rig::h200());
        let on = LaunchOptions::on(&rig.stream);
        let plans =
            [line, image, rows, resident, fixed].map(|binding| binding(on, 1_000_000).unwrap());
        assert_eq!(
            plans.map(choice),
            [128, 128, 128, 128, 256].map(|block| (Origin::Stored, block))
        );
        assert_eq!(plans.len(), FORMAT_1.matches("[[shape]]").count());
        assert_eq!(fs::read_to_string(&path).unwrap(), FORMAT_1);
    });
}
