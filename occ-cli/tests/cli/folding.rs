//! How `occ bind` names kernels, and folds them into families.

use std::fs;

use crate::{Run, data, occ};

const DRAFTS: &str = "built/occ-images/kernels/drafts.cu.image";

/// The bindings of PTX with these entries.
fn bindings(entries: impl IntoIterator<Item = String>, flags: &str) -> String {
    let folder = tempfile::tempdir().unwrap();
    let entries = String::from_iter(entries);
    let ptx = format!(".version 8.0 .target sm_80 .address_size 64\n{entries}");
    fs::write(folder.path().join("library.ptx"), ptx).unwrap();
    let mut command = occ(&format!("bind library.ptx {flags}"));
    command.current_dir(&folder).text()
}

/// An entry that clears one byte in each thread, where `blockIdx.x * block + threadIdx.x < n`.
fn clearing(symbol: &str, block: &str) -> String {
    format!(
        ".entry {symbol}(.param .u64 x, .param .u32 n) {{
            .reg .b32 b, t, s, i, m; .reg .b64 p, q; .reg .pred out;
            mov.u32 b, %ctaid.x; mov.u32 t, %tid.x; mov.u32 s, {block};
            mad.lo.u32 i, b, s, t; ld.param.u32 m, [n]; setp.ge.u32 out, i, m; @out ret;
            ld.param.u64 p, [x]; cvt.u64.u32 q, i; add.u64 p, p, q; st.global.u8 [p], 0; ret;
        }}\n"
    )
}

fn functions(bindings: &str) -> Vec<&str> {
    let lines = bindings
        .lines()
        .filter_map(|it| it.strip_prefix("    pub fn "));
    lines.filter_map(|it| it.split(['<', '(']).next()).collect()
}

#[test]
fn the_instances_of_each_template_get_one_function() {
    let mut entries = Vec::new();
    for template in ["4scan", "4sort", "4pack"] {
        for ty in "fdijsth".chars() {
            for (threads, flag) in (1..=7).flat_map(|warps| [(warps * 32, 0), (warps * 32, 1)]) {
                let symbol = format!("_Z{template}I{ty}Li{threads}ELb{flag}EEvPT_j");
                entries.push(clearing(&symbol, &threads.to_string()));
            }
        }
    }
    assert_eq!(entries.len(), 294);
    let folded = bindings(entries.clone(), "");
    assert_eq!(functions(&folded), ["scan", "sort", "pack"]);
    let expected = r#"
    /// Launches one of 98 kernels.
    /// - `T`: `f32`, `f64`, `i32`, `u32`, `i16`, `u16`, `u8`
    /// - `t1`: `32`, `64`, `96`, `128`, `160`, `192`, `224`
    /// - `t2`: `false`, `true`
    #[kernel(name = "scan<{T}, {t1}, {t2}>", over = arg1, block = t1)]
    pub fn scan<T: KernelType>(#[host] t1: u32, #[host] t2: bool, arg0: &mut [T], arg1: u32);
"#;
    assert!(folded.contains(expected), "{folded}");
    assert_eq!(functions(&bindings(entries, "--no-fold")).len(), 294);
}

#[test]
fn blocks_that_follow_no_argument_are_left_to_the_caller() {
    let entries = [(1, "64"), (2, "256"), (3, "96")];
    let entries = entries.map(|(mode, block)| clearing(&format!("_Z4fillILi{mode}EEvPhj"), block));
    let folded = bindings(entries, "");
    let expected = r#"
    // TODO: its kernels are not launched alike; `--no-fold` shows the keys of each
    #[kernel(name = "fill<{t0}>", over = arg1, block = block)]
"#;
    assert!(folded.contains(expected), "{folded}");
}

#[test]
fn one_odd_member_does_not_break_up_its_family() {
    let alike = ["u8", "i8"].map(|ty| clearing(&format!("clear_{ty}"), "%ntid.x"));
    let odd = ".entry clear_f32(.param .f32 a, .param .f32 b) { ret; }".to_owned();
    let folded = bindings(alike.into_iter().chain([odd]), "");
    assert_eq!(functions(&folded), ["clear", "clear_f32"]);
}

#[test]
fn operations_are_folded_only_if_three_have_the_same_keys_and_a_word_in_common() {
    let folded = |entries: &[(&str, &str)]| {
        let entries = entries.iter().map(|(name, block)| clearing(name, block));
        functions(&bindings(entries, "")).join(" ")
    };
    let [a, b, c] = ["row_min", "row_max", "row_arg_max"].map(|name| (name, "64"));
    assert_eq!(folded(&[a, b, c]), "row");
    assert_eq!(folded(&[a, b]), "row_min row_max");
    assert_eq!(
        folded(&[a, b, ("row_sum", "96")]),
        "row_min row_max row_sum"
    );
    assert_eq!(folded(&[a, b, ("clear", "64")]), "row_min row_max clear");
    let suffixed = ["a_kernel", "b_kernel", "c_kernel"].map(|name| (name, "64"));
    assert_eq!(folded(&suffixed), "library_kernel");
}

/// nvcc puts a hash of the source's path into the symbols of what is `static` or in an anonymous namespace.
#[test]
fn a_draft_is_the_same_wherever_its_source_lies() {
    let image = fs::read(data().join(DRAFTS)).unwrap();
    let ptx = String::from_utf8(occ_image::built::ptx_of(&image, None).unwrap()).unwrap();
    let hash = &ptx.split_once("_GLOBAL__N__").unwrap().1[..8];
    let folder = tempfile::tempdir().unwrap();
    let [here, moved] = [ptx.clone(), ptx.replace(hash, "0123abcd")].map(|ptx| {
        fs::write(folder.path().join("drafts.ptx"), ptx).unwrap();
        occ("bind drafts.ptx").current_dir(&folder).text()
    });
    assert_eq!(here, moved);
    assert!(functions(&here).ends_with(&["hidden", "apply"]), "{here}");
    assert!(!here.contains("_Z"), "{here}");
}

#[test]
fn a_chosen_overload_is_still_told_from_the_others() {
    let entries = ["_Z4fillPhj", "_Z4fillPaj"].map(|symbol| clearing(symbol, "%ntid.x"));
    let chosen = bindings(entries, "--kernel Phj");
    assert!(
        chosen.contains(r#"name = "fill(unsigned char*, unsigned int)""#),
        "{chosen}"
    );
}
