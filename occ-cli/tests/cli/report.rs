use std::fs;

use serde_json::{Value, json};

use crate::{Run, data, occ};

const REPORT: &str = "report cubin/resources-sm90.cubin";

/// Some fields of the only kernel on the only device of a JSON report.
fn fields<const N: usize>(line: &str, names: [&str; N]) -> Value {
    let report = occ(&format!("{line} --json")).json();
    let kernels = report["devices"][0]["kernels"].as_array().unwrap();
    assert_eq!(kernels.len(), 1);
    names
        .map(|name| kernels[0][name].clone())
        .into_iter()
        .collect()
}

#[test]
fn a_cubin_needs_nothing_else() {
    assert_eq!(
        occ(&format!(
            "{REPORT} --kernel many --kernel *_1638? --kernel local_2"
        ))
        .text(),
        "\
cubin/resources-sm90.cubin on sm_90: 3 kernels, read from the cubin
kernel          regs   smem  local  block  blocks/SM  occupancy  limited by
local_256          9      0    256   1024          2       100%  -
many_registers    80      0      0    768          1        38%  registers (at 40 registers: 75%)
shared_16384      10  16384      0   1024          2       100%  -
"
    );
}

#[test]
fn names_are_demangled() {
    let line = "report cubin/signatures-sm90.cubin --kernel scale<float,2>";
    assert_eq!(
        fields(line, ["name", "symbol"]),
        json!(["scale<float, 2>", "_Z5scaleIfLi2EEvPT_"])
    );
}

#[test]
fn launch_directives_bind_the_block() {
    let block = |kernel| {
        let line = format!("report cubin/directives-sm90.cubin --kernel {kernel}");
        fields(&line, ["block", "block_required"])
    };
    assert_eq!(block("required_16x8"), json!([128, true]));
    assert_eq!(block("bounded_8x4x2"), json!([64, false]));
}

#[test]
fn dynamic_shared_memory_counts() {
    let with = |smem| {
        let line = format!("{REPORT} --kernel plain {smem}");
        fields(&line, ["block", "dynamic_smem", "blocks_per_sm"])
    };
    assert_eq!(with("--smem 200k"), json!([1024, 204_800, 1]));
    assert_eq!(with("--smem-per-thread 128"), json!([896, 114_688, 2]));
    assert_eq!(with("--smem 228k"), json!([null, 233_472, 0]));
}

#[test]
fn a_step_to_a_larger_block_says_that_shared_memory_must_not_grow() {
    let text = occ(&format!(
        "{REPORT} --device l4 --kernel bounded --smem-per-thread 64"
    ))
    .text();
    assert!(
        text.contains("(at 192 threads and 10240 B of shared memory: 100%)"),
        "{text}"
    );
}

#[test]
fn a_cubin_of_another_architecture_is_an_estimate() {
    let line = format!("{REPORT} --device h100 --device rtx-4090");
    let report = occ(&format!("{line} --json")).json();
    assert_eq!(
        [0, 1].map(|n| report["devices"][n]["runs"].clone()),
        [true, false]
    );
    assert!(
        occ(&line)
            .text()
            .contains("this cubin is for sm_90 and does not run on sm_89")
    );
    assert_eq!(
        occ(&format!("{line} --min-occupancy 1")).outcome().0,
        Some(1)
    );
}

#[test]
fn a_cubin_for_the_newest_architecture_or_for_the_linker_is_read() {
    let text = occ("report cubin/resources-sm107.cubin").text();
    assert!(text.contains(" on sm_107: 12 kernels"), "{text}");
    let text = occ("report cubin/relocatable-sm90.cubin").text();
    assert!(text.contains("note: this cubin needs linking"), "{text}");
}

#[test]
fn min_occupancy_fails_after_the_report() {
    let (status, stdout, stderr) = occ(&format!("{REPORT} --min-occupancy 50%")).outcome();
    assert_eq!(status, Some(1));
    assert_eq!(stdout, occ(&format!("{REPORT} --min-occupancy 38")).text());
    assert_eq!(
        stderr,
        "error: 1 kernel below 50% occupancy on sm_90: `many_registers` (38%)\n"
    );
}

#[test]
fn names_stay_text_on_the_page_and_the_terminal() {
    let cubin = crate::renamed_cubin(b"<script>\x1b[2J&'");
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("a&b.cubin"), &cubin).unwrap();

    let text = occ("report a&b.cubin --html page.html")
        .current_dir(&folder)
        .text();
    assert!(text.contains(r"<script>\u{1b}[2J&'"), "{text}");
    let page = fs::read_to_string(folder.path().join("page.html")).unwrap();
    assert!(page.contains("<h3>&lt;script&gt;") && page.contains("a&amp;b.cubin"));
    assert!(!page.contains("<script") && !page.contains("://"));
    assert_eq!(page.matches("<svg").count(), 3 * 12);

    occ("report a&b.cubin --html ./a&b.cubin")
        .current_dir(&folder)
        .fails_with("would overwrite");
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 2);
}

#[cfg(unix)]
#[test]
fn ptx_goes_through_ptxas() {
    let toolkit = crate::own_data("toolkit");
    let cubin = data().join("cubin/resources-sm90.cubin");
    let expected = occ(&format!("{REPORT} --json")).json();
    for (variable, folder) in [
        ("PATH", toolkit.join("bin")),
        ("CUDA_HOME", toolkit.clone()),
    ] {
        let mut command = occ("report ptx/resources-sm90.ptx --json");
        let report = command.env(variable, folder).env("CUBIN", &cubin).json();
        assert_eq!(report["devices"][0]["source"], "ptxas");
        assert_eq!(
            report["devices"][0]["kernels"],
            expected["devices"][0]["kernels"]
        );
    }
    occ("report ptx/resources-sm90.ptx --device b200")
        .env("CUDA_PATH", &toolkit)
        .fails_with("for sm_100: ptxas: fatal: Value 'sm_100' is not defined");

    // This ptxas has dropped the file's own target.
    let folder = tempfile::tempdir().unwrap();
    let ptx = ".version 6.0 .target sm_52 .visible .entry plain() { ret; }";
    fs::write(folder.path().join("old.ptx"), ptx).unwrap();
    let mut command = occ("report old.ptx");
    let text = command
        .current_dir(&folder)
        .env("CUDA_HOME", &toolkit)
        .env("CUBIN", cubin)
        .text();
    assert!(text.starts_with("old.ptx on sm_90: "), "{text}");
}

#[cfg(target_os = "linux")]
#[test]
fn what_the_bodies_show_follows_the_figures() {
    let line = "report ptx/launches-sm75.ptx --kernel scale_f32 --kernel brighten --kernel by_128";
    let text = occ(line).gpus("t4").text();
    let expected = "
What the kernels need
kernel     needs
brighten   `p1`: `p2 * p3` elements
by_128     `p1`: `p2` elements
scale_f32  `p1`: `p4` elements; `p2`: `p4` elements

What the PTX shows
kernel     axes  launch       pointers, by parameter     shape
brighten   xy    -            1 updates f32              `x` is the contiguous axis
by_128     x     block 128    1 updates f32              -
scale_f32  x     grid stride  1 writes f32; 2 reads f32  -
";
    assert!(text.ends_with(expected), "{text}");

    let page = tempfile::NamedTempFile::new().unwrap();
    let report = occ(&format!("{line} --json --html"))
        .arg(page.path())
        .gpus("t4")
        .json();
    let scale = &report["bodies"][2];
    assert_eq!(scale["grid_stride"], true);
    assert_eq!(
        scale["pointers"][1],
        json!({"parameter": 2, "read": true, "written": false, "element": "f32", "align": 4})
    );
    assert_eq!(
        report["bodies"][0]["needs"],
        json!([{"parameter": 1, "formula": "p2 * p3", "unit": "element"}])
    );
    let page = fs::read_to_string(&page).unwrap();
    assert!(page.contains("<td>1 writes f32; 2 reads f32</td>"));
    assert!(page.contains("<td>`p1`: `p2 * p3` elements</td>"));
}

#[cfg(target_os = "linux")]
#[test]
fn ptx_and_fatbins_go_through_a_gpu_of_the_right_architecture() {
    let report = occ("report ptx/triton-sm90.ptx --json")
        .gpus("t4,h200")
        .json();
    let device = &report["devices"][0];
    assert_eq!(
        [&device["device"], &device["source"]],
        ["NVIDIA H200", "driver"]
    );
    assert_eq!(device["kernels"][0]["block"], 128);

    let text = occ("report fatbin/packed-large.fatbin --device h100")
        .gpus("h200")
        .text();
    assert!(
        text.contains("\nreverse ") && text.contains("loaded by the driver"),
        "{text}"
    );
    occ("report ptx/nvcc-sm75.ptx --device a100")
        .gpus("h200")
        .fails_with("neither an sm_80 GPU");
}

#[cfg(target_os = "linux")]
#[test]
fn specialize_is_suggested_only_where_the_body_points_to_a_gain() {
    let line = "report ../gpu/kernels/specialized.ptx --kernel add_rows --kernel weigh --kernel when_ready";
    let text = occ(line).gpus("t4").text();
    let notes = Vec::from_iter(text.lines().filter(|line| line.contains("`specialize")));
    let expected = "note: `specialize(parameter 4)` is likely to pay for `add_rows`: \
                    a loop's loads wait for its stores, and an argument counts a loop";
    assert_eq!(notes, [expected]);
    let report = occ(&format!("{line} --json")).gpus("t4").json();
    assert_eq!(report["bodies"][0]["specialize"]["parameters"], json!([4]));
    assert_eq!(report["bodies"][1]["specialize"], json!(null));
}

#[test]
fn a_fatbin_needs_no_gpu_and_shows_the_bodies_that_are_certain() {
    let text = occ("report fatbin/packed-size.fatbin").text();
    assert!(
        text.contains("read from the cubin") && text.contains("updates f32"),
        "{text}"
    );

    let text = occ("report fatbin/packed-older-ptx.fatbin --device h100").text();
    assert!(
        text.contains("lacks the PTX for sm_90") && !text.contains("writes"),
        "{text}"
    );

    let text = occ("bind fatbin/packed-default.fatbin --kernel loops").text();
    assert!(
        text.contains("grid_stride") && text.contains("&mut [f32]"),
        "{text}"
    );
    let text = occ("bind fatbin/packed-older-ptx.fatbin --kernel loops").text();
    assert!(text.contains("a cubin does not show"), "{text}");
}
