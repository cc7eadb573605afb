//! What compilers seldom write, and hand-written PTX may.

use std::fmt::Write;

use occ_image::body::Answer::{No, Unknown, Yes};
use occ_image::body::{Answer, Facts, Module};

use crate::{module, root};

/// An entry `k` with three pointers, which are in `%rd0` to `%rd2`.
fn kernel(before: &str, body: &str) -> Module {
    module(&format!(
        "{before}
        .entry k(.param .u64 a, .param .u64 b, .param .u64 c) {{
            .reg .b64 %rd<16>; .reg .b32 %r<16>; .reg .pred %p<4>;
            ld.param.u64 %rd0, [a]; ld.param.u64 %rd1, [b]; ld.param.u64 %rd2, [c];
            {body}
        }}"
    ))
}

fn written(module: &Module) -> Vec<Answer> {
    let facts = Facts::read(module, "k").unwrap();
    facts
        .params
        .iter()
        .map(|param| param.usage.written)
        .collect()
}

#[test]
fn an_unknown_instruction_spoils_only_what_it_is_given() {
    let module = kernel(
        "",
        "novel.u32 [%rd0], 1; st.u32 [%rd1], 0; ld.u32 %r0, [%rd2];",
    );
    assert_eq!(written(&module), [Unknown, Yes, No]);
    let facts = Facts::read(&module, "k").unwrap();
    assert_eq!(
        (facts.axes[1].tid, facts.strides, facts.dynamic_smem),
        (Unknown, Unknown, Unknown)
    );
    assert!(!facts.touches_only_params());
}

#[test]
fn a_pointer_that_is_rounded_by_division_is_not_mistaken_for_an_offset() {
    for divide in [
        "shr.u64 %rd3, %rd0, 4",
        "div.u64 %rd3, %rd0, 16",
        "mul.hi.u64 %rd3, %rd0, 1152921504606846976",
    ] {
        let written_from = |base: &str| {
            let sum = format!("{divide}; shl.b64 %rd4, %rd3, 4; add.s64 %rd5, %rd4, {base};");
            let body = format!("cvta.to.global.u64 %rd6, %rd2; {sum} st.u8 [%rd5], 1;");
            written(&kernel("", &body))
        };
        assert_eq!(written_from("%rd1"), [Unknown, Unknown, No], "{divide}");
        // Beside a sure pointer, it is an offset.
        assert_eq!(written_from("%rd6"), [No, No, Yes], "{divide}");
    }
}

#[test]
fn an_unreadable_statement_spoils_everything() {
    assert_eq!(
        written(&kernel("", "st.u32 [%rd1], 0; ?? [%rd0];")),
        [Unknown; 3]
    );
}

#[test]
fn a_pointer_is_not_lost_in_disguise() {
    for body in [
        "mov.b64 {%r0, %r1}, %rd0; mov.b64 %rd3, {%r0, %r1}; st.u32 [%rd3], 0;",
        "shr.u64 %rd3, %rd0, 4; shl.b64 %rd4, %rd3, 4; st.u32 [%rd4], 0;",
        "not.b64 %rd3, %rd0; not.b64 %rd4, %rd3; st.u32 [%rd4], 0;",
        ".shared .b64 s; st.shared.u64 [s], %rd0; ld.shared.u64 %rd3, [s]; st.u32 [%rd3], 0;",
        ".local .b64 s; st.local.u64 [s], %rd0; mov.u64 %rd3, s; cvta.local.u64 %rd4, %rd3;
         .shared .b64 t; st.shared.u64 [t], %rd4; ld.shared.u64 %rd5, [t];
         ld.u64 %rd6, [%rd5]; st.u32 [%rd6], 0;",
        "cvta.to.global.u64 %rd3, %rd1; sub.s64 %rd4, %rd0, %rd3; shr.s64 %rd5, %rd4, 2;
         shl.b64 %rd6, %rd5, 2; add.s64 %rd7, %rd3, %rd6; st.global.u32 [%rd7], 0;",
    ] {
        let written = written(&kernel("", body));
        assert!(written[0] != No && written[1] != Yes, "{written:?}: {body}");
    }
}

#[test]
fn a_bulk_copy_has_a_direction_and_a_tensor_map_hides_its_memory() {
    let shared = ".shared .align 16 .b8 tile[64];";
    let bulk = kernel(
        shared,
        "cp.async.bulk.global.shared::cta.bulk_group [%rd1], [tile], 64;",
    );
    assert_eq!(written(&bulk), [No, Yes, No]);
    assert!(Facts::read(&bulk, "k").unwrap().touches_only_params());

    let copy = "cp.async.bulk.tensor.1d.global.shared::cta.bulk_group [%rd1, {%r0}], [tile];";
    let tensor = kernel(shared, copy);
    assert_eq!(written(&tensor), [No; 3]);
    assert!(!Facts::read(&tensor, "k").unwrap().touches_only_params());
}

#[test]
fn an_access_in_a_function_has_the_origins_of_all_its_callers() {
    let module = kernel(
        ".shared .b32 s; .func put(.reg .b64 p) { st.u32 [p], 0; }",
        "call put, (%rd0); call put, (%rd2); ld.shared.u32 %r0, [s];
         ld.global.u64 %rd3, [%rd1]; st.global.u32 [%rd3], 0;",
    );
    assert_eq!(written(&module), [Yes, No, Yes]);
}

/// Copying each function into each call would take two to the power of the depth.
#[test]
fn deep_and_recursive_calls_give_no_wrong_answer() {
    const DEPTH: usize = 3000;
    let mut functions = String::new();
    for level in 0..DEPTH {
        let next = format!("call (r), f{}, (p);", level + 1);
        writeln!(
            functions,
            ".func (.reg .b64 r) f{level}(.reg .b64 p) {{ {next} {next} }}"
        )
        .unwrap();
    }
    write!(
        functions,
        ".func (.reg .b64 r) f{DEPTH}(.reg .b64 p) {{ call (r), f0, (p); mov.u64 r, p; }}"
    )
    .unwrap();
    let module = kernel(&functions, "call (%rd3), f0, (%rd1); st.u32 [%rd3], 0;");
    let written = written(&module);
    assert!(written[1] != No && written[0] != Yes && written[2] != Yes);
}

#[test]
fn hundreds_of_pointers_give_no_wrong_answer() {
    let params: Vec<_> = (0..300).map(|n| format!(".param .u64 p{n}")).collect();
    let module = module(&format!(
        ".entry k({}) {{ .reg .b64 %rd<2>; ld.param.u64 %rd0, [p1]; ld.param.u64 %rd1, [p299];
            st.u32 [%rd0], 0; st.u32 [%rd1], 0; }}",
        params.join(",")
    ));
    let written = written(&module);
    assert_eq!((written[0], written[1], written[299]), (No, Yes, Yes));
}

#[test]
fn triton_and_numba_are_read() {
    let written = |file: &str| -> Vec<_> {
        let bytes = std::fs::read(root().join("tests/data/ptx").join(file)).unwrap();
        let name = occ_image::Image::parse(&bytes).unwrap().entries()[0]
            .name
            .clone();
        let facts = Facts::read(&Module::parse(&bytes).unwrap(), &name).unwrap();
        facts
            .params
            .iter()
            .map(|param| param.usage.written)
            .collect()
    };
    assert_eq!(written("triton-sm90.ptx"), [No, No, Yes, No, No, No, No]);
    assert_eq!(
        written("numba-sm75.ptx"),
        [No, No, No, No, Yes, No, No, No, No]
    );
}

#[test]
fn line_ends_and_encodings_change_nothing() {
    let text = std::fs::read_to_string(root().join("tests/data/bodies/nvcc.ptx")).unwrap();
    let facts = |bytes: &[u8]| Facts::read(&Module::parse(bytes).unwrap(), "tree_sum").unwrap();
    let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    let utf16: Vec<_> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let latin1 = [b"// \xe9\n", text.as_bytes()].concat();
    for saved in [windows.as_bytes(), &utf16, &latin1] {
        assert_eq!(facts(saved), facts(text.as_bytes()));
    }
}

#[test]
fn a_huge_parameter_is_not_walked() {
    let module = module(
        ".entry k(.param .align 8 .b8 job[4294967295]) {
            .reg .b64 %rd0;
            ld.param.u64 %rd0, [job+8]; st.global.u8 [%rd0], 0;
        }",
    );
    assert_ne!(written(&module), [No]);
}
