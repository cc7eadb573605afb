//! The kernels of `kernels.cu`.

use occ_image::bounds::{Fault, Memory, Verdict};

use crate::Arg::{self, Int, Null, Reads, Writes};
use crate::{Shape, judge, line, prove, read};

fn verdict(entry: &str, shape: Shape, args: &[Arg]) -> Verdict {
    judge(
        &prove(&read(include_str!("kernels.ptx"), entry), args),
        shape,
        args,
    )
}

/// A verdict in a few words.
fn outcome(entry: &str, shape: Shape, args: &[Arg]) -> String {
    match verdict(entry, shape, args) {
        Verdict::Proved => "proved".to_owned(),
        Verdict::Undecided(_) => "undecided".to_owned(),
        Verdict::Strays(witness) => {
            let memory = match &witness.memory {
                Memory::Buffer(at) => format!("buffer {at}"),
                Memory::Variable(_, space) => format!("{space:?}"),
                Memory::DynamicShared => "smem".to_owned(),
            };
            format!("{:?}: {} of {memory}", witness.fault, witness.element())
        }
    }
}

#[test]
fn a_kernel_with_no_guard_needs_a_grid_that_fits() {
    assert_eq!(
        outcome("no_guard", line(4, 250), &[Writes(4, 1000)]),
        "proved"
    );
    let Verdict::Strays(witness) = verdict("no_guard", line(4, 256), &[Writes(4, 1000)]) else {
        panic!("it is not refused");
    };
    assert_eq!((witness.element(), witness.writes), (1023, false));
    assert_eq!((witness.block, witness.thread), ([3, 0, 0], [255, 0, 0]));
    assert_eq!(witness.line.unwrap().to_string(), "kernels.cu:7");
}

#[test]
fn a_write_needs_a_mutable_buffer() {
    assert_eq!(
        outcome("no_guard", line(1, 8), &[Reads(4, 8)]),
        "ReadOnly: 7 of buffer 0"
    );
}

#[test]
fn a_null_buffer_is_right_where_it_is_tested_or_not_reached() {
    assert_eq!(
        outcome("optional_bias", line(1, 32), &[Writes(4, 9), Null, Int(9)]),
        "proved"
    );
    assert_eq!(
        outcome("optional_bias", line(1, 32), &[Null, Null, Int(0)]),
        "proved"
    );
    assert_eq!(
        outcome("optional_bias", line(1, 32), &[Null, Null, Int(1)]),
        "Null: 0 of buffer 0"
    );
    assert_eq!(
        outcome(
            "optional_bias",
            line(1, 32),
            &[Writes(4, 9), Reads(4, 8), Int(9)]
        ),
        "Outside: 8 of buffer 1"
    );
}

#[test]
fn rows_of_vectors_must_be_aligned() {
    let rows = |cols: i64| {
        outcome(
            "halve_rows",
            line(8, 64),
            &[Writes(4, 8 * cols as u64), Int(cols)],
        )
    };
    assert_eq!(rows(1000), "proved");
    assert!(rows(1001).starts_with("Misaligned(16)"), "{}", rows(1001));
}

#[test]
fn a_product_that_wraps_into_a_large_buffer_is_named() {
    let rows = |rows: u32| {
        verdict(
            "bump_rows",
            line(rows, 256),
            &[Writes(1, u64::from(rows) << 16), Int(1 << 16)],
        )
    };
    assert_eq!(rows(65_536), Verdict::Proved);
    let Verdict::Strays(witness) = rows(69_632) else {
        panic!("it is not refused");
    };
    assert_eq!(witness.fault, Fault::Wraps((69_632 << 16) - 1));
    assert_eq!(witness.product.as_deref(), Some("65536 * 69631"));
}

#[test]
fn an_index_that_is_meant_to_wrap_is_not_refused() {
    let huge = Writes(1, 1 << 35);
    for (entry, args) in [
        ("hash", &[huge][..]),
        ("ring", &[huge, Int(0xffff_fffc)]),
        ("step_back", &[huge, Int(100), Int(0xffff_ffff)]),
    ] {
        assert!(
            !matches!(verdict(entry, line(1, 8), args), Verdict::Strays(_)),
            "{entry}"
        );
    }
    assert_eq!(
        outcome("hash_slot", line(9000, 256), &[Writes(4, 1000), Int(1000)]),
        "proved"
    );
}

#[test]
fn a_counter_that_may_wrap_is_not_proved() {
    let up_to = |n: i64| {
        outcome(
            "wrapping_stride",
            line(100, 256),
            &[Writes(1, 1 << 31), Int(n)],
        )
    };
    assert_eq!(up_to((1 << 31) - 25_600), "proved");
    assert_ne!(up_to((1 << 31) - 25_599), "proved");
}

#[test]
fn a_gather_is_undecided_unless_it_tests_its_index() {
    let args = [Reads(4, 32), Reads(4, 10), Writes(4, 32), Int(10)];
    let proof = prove(&read(include_str!("kernels.ptx"), "gather"), &args);
    assert_eq!(
        judge(&proof, line(1, 32), &args),
        Verdict::Undecided(proof.never_proved())
    );
    assert_eq!(proof.accesses(proof.never_proved()).len(), 1);
    assert_eq!(outcome("tested_gather", line(1, 32), &args), "proved");
    assert_eq!(
        outcome(
            "tested_gather",
            line(1, 32),
            &[args[0], Reads(4, 9), args[2], args[3]]
        ),
        "undecided"
    );
}

#[test]
fn a_choice_of_buffers_needs_both() {
    assert_eq!(
        outcome("either", line(1, 32), &[Writes(4, 16), Writes(4, 16)]),
        "proved"
    );
    assert_ne!(
        outcome("either", line(1, 32), &[Writes(4, 16), Writes(4, 15)]),
        "proved"
    );
}

#[test]
fn only_what_surely_runs_is_refused() {
    assert_eq!(
        outcome("asserted", line(1, 32), &[Writes(4, 8), Int(9), Int(8)]),
        "undecided"
    );
    assert_eq!(
        outcome("asserted", line(1, 32), &[Writes(4, 8), Int(9), Int(9)]),
        "Outside: 8 of buffer 0"
    );
    assert_eq!(
        outcome("until_zero", line(1, 1), &[Reads(4, 1), Writes(4, 1)]),
        "undecided"
    );
    assert_eq!(
        outcome("until_zero", line(1, 1), &[Reads(4, 0), Writes(4, 1)]),
        "Outside: 0 of buffer 0"
    );
}

#[test]
fn a_tree_needs_its_shared_memory() {
    let with = |smem| {
        outcome(
            "tree",
            Shape {
                smem,
                ..line(2, 128)
            },
            &[Writes(4, 2)],
        )
    };
    assert_eq!([with(512), with(508)], ["proved", "Outside: 127 of smem"]);
}

#[test]
fn variables_and_parameters_have_bounds() {
    let arrays = |threads, count, pick| {
        outcome(
            "fixed_arrays",
            line(1, threads),
            &[Writes(4, 1), Int(count), Int(pick)],
        )
    };
    assert_eq!(arrays(128, 8, 15), "proved");
    assert_eq!(arrays(129, 8, 15), "Outside: 128 of Shared");
    assert_eq!(arrays(128, 9, 15), "Outside: 8 of Const");
    assert_eq!(arrays(128, 8, 16), "Outside: 16 of Local");
    assert_eq!(arrays(128, 8, -1), "Outside: -1 of Local");
    let weights = |threads| outcome("indexed_param", line(1, threads), &[Writes(4, 1), Int(0)]);
    assert_eq!([weights(6), weights(7)], ["proved", "Outside: 6 of Param"]);
}

#[test]
fn a_matrix_reaches_to_the_end_of_its_last_row() {
    let product = |a, c, pitch| {
        outcome(
            "tensor_cores",
            line(1, 32),
            &[Reads(2, a), Writes(4, c), Int(pitch)],
        )
    };
    assert_eq!(product(31 * 24 + 16, 256, 24), "proved");
    for (a, c, pitch) in [
        (31 * 24 + 15, 256, 24),
        (1000, 255, 24),
        (1000, 256, 20),
        (1000, 256, -8),
    ] {
        assert_eq!(product(a, c, pitch), "undecided");
    }
}

#[test]
fn a_bulk_copy_has_its_size_and_a_tensor_copy_has_none() {
    let copy = |len, smem, bytes| {
        outcome(
            "bulk_copy",
            Shape {
                smem,
                ..line(1, 32)
            },
            &[Reads(1, len), Writes(4, 1), Int(bytes)],
        )
    };
    assert_eq!(copy(1024, 1024, 1024), "proved");
    for (len, smem, bytes) in [
        (1023, 1024, 1024),
        (1024, 1023, 1024),
        (1024, 1024, 1000),
        (16, 511, 16),
    ] {
        assert_eq!(copy(len, smem, bytes), "undecided");
    }
    let proof = prove(
        &read(include_str!("kernels.ptx"), "tensor_copy"),
        &[Reads(1, 128)],
    );
    assert_eq!(proof.accesses(proof.never_proved()).len(), 2);
}

#[test]
fn a_long_kernel_is_given_up_on_and_not_proved() {
    let step = "mad.lo.u32 %i, %i, %n, %t; rem.u32 %i, %i, %n; setp.ge.u32 %p, %i, %t; @%p bra end;
                mad.wide.u32 %to, %i, 4, %x; st.global.u32 [%to], 0;";
    let ptx = format!(
        ".version 8.0 .target sm_75 .address_size 64 .entry k(.param .u64 x, .param .u32 n) {{
         .reg .b32 %i, %n, %t; .reg .b64 %x, %to; .reg .pred %p;
         ld.param.u64 %x, [x]; ld.param.u32 %n, [n]; mov.u32 %t, %tid.x; mov.u32 %i, %t; {}
         st.global.u32 [%to+4000], 0; end: ret; }}",
        step.repeat(40)
    );
    let args = [Writes(4, 1000), Int(7)];
    assert_ne!(
        judge(&prove(&read(&ptx, "k"), &args), line(1, 32), &args),
        Verdict::Proved
    );
}
