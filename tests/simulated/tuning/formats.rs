//! Files of each released format keep opening whole. Never regenerate one; add the next format's beside it.

use std::fs;

use occ_runtime::{LaunchOptions, set_tune_file};

use super::*;
use crate::support::process::Scratch;

/// Stored results name this text by its hash, so it must not change.
const IMAGE: &str = ".version 8.0\n.target sm_90\n.address_size 64\n.visible .entry count(.param .u32 n) { ret; }\n";
const FORMAT_1: &str = include_str!("../../data/tuning/format-1.toml");
const FORMAT_2: &str = include_str!("../../data/tuning/format-2.toml");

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

    #[kernel(over = n, tune_by = (n, 3))]
    safe fn by_numbers(n: u32);

    #[kernel(over = n, specialize(n))]
    safe fn specialized(n: u32);

    #[kernel(over = n, tune(width = [1, 2], mode = ["a", "b"]), tolerance = 0.5, items_per_thread = width, smem = mode.len())]
    safe fn variants(n: u32);
}

/// Its loop counts to `m`.
const LOOPING: &str = ".version 8.0\n.target sm_90\n.address_size 64\n.visible .entry walk(.param .u64 x, .param .u32 m) {\n\
    .reg .pred %more; .reg .u32 %i, %m, %tid_x; .reg .u64 %x;\n\
    ld.param.u64 %x, [x]; ld.param.u32 %m, [m]; mov.u32 %tid_x, %tid.x; mad.wide.u32 %x, %tid_x, 4, %x; mov.u32 %i, 0;\n\
    NEXT: st.global.u32 [%x], %i; add.u32 %i, %i, 1; setp.lt.s32 %more, %i, %m; @%more bra NEXT; ret; }\n";

#[kernel(image = LOOPING, over = 1_000_000, tune, allow(axes))]
unsafe fn walk(#[value(0)] x: u64, m: i32);

#[test]
fn format_1_opens_whole_and_unchanged() {
    alone(&[], || {
        let scratch = Scratch::new();
        let path = scratch.path().join("shapes.toml");
        fs::write(&path, FORMAT_1).unwrap();
        set_tune_file(&path).unwrap();

        assert_format_1_applies();
        assert_eq!(fs::read_to_string(&path).unwrap(), FORMAT_1);

        // The first entry that needs format 2 raises the number.
        variants(&tunable(Rig::h200()).stream, 1_000_000).unwrap();
        let text = fs::read_to_string(&path).unwrap();
        assert!(text.starts_with(&FORMAT_1.replace("format = 1", "format = 2")));
        assert_format_1_applies();
        assert_eq!(fs::read_to_string(&path).unwrap(), text);
    });
}

fn assert_format_1_applies() {
    let rig = tunable(Rig::h200());
    let on = LaunchOptions::on(&rig.stream);
    let plans = [line, image, rows, resident, fixed].map(|binding| binding(on, 1_000_000).unwrap());
    assert_eq!(
        plans.map(choice),
        [128, 128, 128, 128, 256].map(|block| (Origin::Stored, block))
    );
    assert_eq!(plans.len(), FORMAT_1.matches("[[shape]]").count());
}

#[test]
fn format_2_opens_whole_and_unchanged() {
    alone(&[], || {
        let scratch = Scratch::new();
        let path = scratch.path().join("shapes.toml");
        fs::write(&path, FORMAT_2).unwrap();
        set_tune_file(&path).unwrap();

        let rig = tunable(Rig::h200());
        let on = LaunchOptions::on(&rig.stream);
        let plans =
            [by_numbers, specialized, variants].map(|binding| binding(on, 1_000_000).unwrap());
        assert_eq!(plans.map(choice), [(Origin::Stored, 128); 3]);
        assert_eq!(plans[2].grid.x, 1_000_000u32.div_ceil(2 * 128));
        // No copy was compiled, and nothing was timed.
        assert_eq!(
            [Call::ModuleLoad, Call::Launch].map(|call| rig.gpu.calls(call)),
            [1, 3]
        );
        // SAFETY: the simulator runs no code.
        let origins = [100, 1000].map(|m| unsafe { walk(on.dry_run(), m) }.unwrap().origin);
        assert_eq!(origins, [Origin::Stored, Origin::Occupancy]);
        assert_eq!(fs::read_to_string(&path).unwrap(), FORMAT_2);
    });
}
