use serde_json::json;

use crate::{Run, occ};

#[test]
fn explains_and_names_a_better_block() {
    assert_eq!(
        occ("calc --device rtx-4090 --regs 32 --block 32x32").text(),
        "RTX 4090 (sm_89, 128 SMs): 1 block of 1024 threads per SM, 32 of 48 warps\n\
         67% occupancy, limited by block size (at 768 threads: 100%)\n\
         best block: 768 threads, 100%\n"
    );
}

#[test]
fn json_holds_the_question_and_the_answer() {
    let line =
        "calc --arch 9.0 --regs 40 --block 256 --static-smem 4k --smem 48KiB --barriers 2 --json";
    let step_up = json!({
        "block": null, "registers": null, "smem": 45568, "barriers": null, "occupancy": 0.625
    });
    let expected = json!({
        "device": null, "arch": "sm_90", "sm_count": null,
        "registers": 40, "static_smem": 4096, "dynamic_smem": 49152, "barriers": 2, "block": 256,
        "blocks_per_sm": 4, "warps_per_sm": 32, "occupancy": 0.5,
        "limited_by": ["shared_memory"], "step_up": step_up, "best_block": 768
    });
    assert_eq!(occ(line).json(), expected);
}

#[test]
fn a_block_that_does_not_fit_is_an_answer() {
    let answer = occ("calc --arch sm86 --regs 128 --block 1024 --json").json();
    assert_eq!(answer["blocks_per_sm"], 0);
    assert_eq!(answer["step_up"]["registers"], 64);
}
