//! A tile is never taken for a block, and no block is guessed in silence. The kernels, each with its true block, are in `tests/data/tiles.cu`.

use crate::{Run, occ, own_data};

fn draft_of(kernel: &str) -> String {
    let mut command = occ(&format!("bind tiles.ptx --kernel {kernel}"));
    command.current_dir(own_data("")).text()
}

/// The value of `block` in a kernel's draft, and whether a TODO speaks of it.
fn drafted_block(kernel: &str) -> (String, bool) {
    let draft = draft_of(kernel);
    let block = draft
        .split_once(" block = ")
        .or(draft.split_once("(block = "));
    let block = block.unwrap_or_else(|| panic!("{draft}")).1;
    let mut todos = draft.lines().filter(|it| it.starts_with("    //"));
    (
        block.split_once(")]").unwrap().0.to_owned(),
        todos.any(|it| it.contains("`block`")),
    )
}

#[test]
fn a_draft_asks_for_a_block_that_differs_from_the_tile() {
    for kernel in ["transpose", "unrolled", "halo_1d", "halo_2d", "two_each"] {
        assert_eq!(drafted_block(kernel), ("block".into(), true), "{kernel}");
    }
}

#[test]
fn a_draft_states_a_block_that_shows_and_marks_a_guess() {
    for (kernel, block, is_guess) in [
        ("spare_threads", "128", false),
        ("first_thread", "128", false),
        ("one_each", "256", true),
        ("warp_row", "32", true),
    ] {
        assert_eq!(drafted_block(kernel), (block.into(), is_guess), "{kernel}");
    }
}

#[test]
fn a_draft_doubts_a_free_block_unless_only_the_index_in_the_grid_is_used() {
    const DOUBT: &str = "TODO: check that it is right with every block";
    for kind in ["gap", "step", "table", "scales", "value", "last", "rows"] {
        let draft = draft_of(&format!("fixed_{kind}"));
        assert!(draft.contains(DOUBT), "{draft}");
    }
    for kind in ["gap", "scales", "step"] {
        let draft = draft_of(&format!("free_{kind}"));
        assert!(!draft.contains("    // TODO"), "{draft}");
    }
}

#[test]
fn a_loop_that_data_can_end_gets_a_grid_that_covers_its_items() {
    for (kernel, keys) in [
        ("first_above", "#[kernel(over = arg2)]"),
        ("free_step", "#[kernel(over = arg1, grid_stride)]"),
    ] {
        let draft = draft_of(kernel);
        assert!(draft.contains(keys), "{draft}");
    }
}

#[cfg(target_os = "linux")]
#[test]
fn a_report_calls_only_a_certain_size_a_block() {
    let report = |flags: &str| {
        let mut command = occ(&format!("report tiles.ptx {flags}"));
        command.current_dir(own_data("")).gpus("t4");
        command
    };
    let text = report("").text();
    let table = text.split_once("What the PTX shows").unwrap().1;
    for (kernel, launch) in [
        ("transpose", "tile (32, 32)"),
        ("unrolled", "tile 1024"),
        ("halo_1d", "tile 128"),
        ("halo_2d", "tile (16, 16)"),
        ("two_each", "block at most 256"),
        ("first_thread", "block 128"),
    ] {
        let row = table.lines().find(|it| it.starts_with(kernel)).unwrap();
        let mut cells = row.split("  ").map(str::trim).filter(|it| !it.is_empty());
        assert_eq!(cells.nth(2), Some(launch), "{row}");
    }
    let body = &report("--kernel unrolled --json").json()["bodies"][0];
    assert!(body["built_in_block"].is_null(), "{body}");
    assert_eq!(body["tile"], serde_json::json!([1024, 1, 1]));
}
