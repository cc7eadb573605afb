//! What a guarded copy does only to be quick changes no result: trips that may be taken back, and unwaited atomics.

use std::fmt::Write;

use fastrand::Rng;
use occ_image::bounds::{self, Span};
use occ_image::guarded::Setting;

use crate::comparing::{compare, copy_of, random_memory, run_copy, setting};
use crate::properties::BUFFERS;
use crate::samples::{guarded, module, reading};

crate::tests![
    trips_that_follow_loaded_indices_are_taken_back_if_one_strays,
    trips_that_fail_leave_the_default_of_a_masked_load_to_a_proved_access,
    only_an_atomic_that_nothing_waits_for_becomes_a_reduction,
];

/// A loop whose loads use what others have loaded, in this trip or the last. Now and then it also does what cannot be
/// taken back.
fn gathering_loop(rng: &mut Rng) -> String {
    let mut body = String::new();
    for _ in 0..rng.u8(1..5) {
        let (r, s, b) = (rng.u8(..3), rng.u8(..3), rng.usize(..2));
        let (mark, guard) = ([".volatile", ""][b], ["", "", "", "@%q "][rng.usize(..4)]);
        let (ty, size) = [("u32", 4), ("u16", 2), ("u8", 1)][rng.usize(..3)];
        // Most indices stay inside, so that whole runs of trips do.
        let mask = [7, 7, 7, 15, 31][rng.usize(..5)];
        let step = if rng.u8(..12) == 0 { 1 } else { size };
        let load = |offset| format!("{guard}ld{mark}.global.{ty} %r{r}, [%t+{offset}];");
        let at = format!(
            "and.b32 %i, %r{s}, {mask}; mul.wide.s32 %t, %i, {step}; add.s64 %t, %base{b}, %t;"
        );
        let line = match rng.u8(..16) {
            0 if b == 0 => "st.global.u32 [%base1+4], %sum;".to_owned(),
            0 => "atom.global.exch.b32 %r2, [%base1], %sum;".to_owned(),
            1 => "{ .reg .b32 %own; mov.b32 %own, %r0; add.s32 %r1, %r1, %own; }".to_owned(),
            2 | 3 => format!("setp.lt.u32 %q, %r{r}, %r{s}; @%q add.s32 %r{s}, %r{s}, 1;"),
            4 | 5 => format!("{at} {} add.s32 %sum, %sum, %r{r}; {}", load(size), load(0)),
            _ => format!("{at} {}", load(size * rng.u8(..3))),
        };
        writeln!(body, "{line} mad.lo.s32 %sum, %sum, 3, %r{r};").unwrap();
    }
    format!(
        ".visible .entry k(.param .u64 x, .param .u64 y, .param .u32 trips) {{
         .reg .b64 %base<2>, %next, %t; .reg .b32 %r<3>, %i, %left, %sum; .reg .pred %p, %q;
         ld.param.u64 %base0, [x]; ld.param.u64 %base1, [y]; ld.param.u32 %left, [trips]; add.s64 %next, %base0, 40;
         mov.b32 %r0, 0; mov.b32 %r1, 1; mov.b32 %r2, 2; mov.b32 %sum, 0; setp.eq.u32 %q, %left, %left;
         $loop: ld.volatile.global.u8 %r0, [%next];
         {body} add.s64 %next, %next, 1; sub.s32 %left, %left, 1; setp.ne.u32 %p, %left, 0; @%p bra $loop;
         st.global.u32 [%base1+40], %sum; st.global.u32 [%base1+44], %r1; st.global.u32 [%base1+48], %r2; ret; }}"
    )
}

fn trips_that_follow_loaded_indices_are_taken_back_if_one_strays() {
    // By whether the copy has such trips, and whether an access strays.
    let mut counts = [[0; 2]; 2];
    for seed in 0..600 {
        let rng = &mut Rng::with_seed(seed);
        let original = module(&gathering_loop(rng));
        let params = [BUFFERS[0].0, BUFFERS[1].0, rng.u64(1..28)];
        let copy = copy_of(&original);
        let strays = compare(&original, &copy, &params, rng, &|it| {
            vec![BUFFERS[usize::from(!it.has("volatile"))]]
        });
        let is_tentative = copy.ptx.contains("_saved_");
        assert!(!(is_tentative && copy.ptx.contains("%own")), "{}", copy.ptx);
        counts[usize::from(is_tentative)][usize::from(strays)] += 1;
    }
    assert!(
        counts.as_flattened().iter().all(|&it| it > 30),
        "{counts:?}"
    );
}

fn trips_that_fail_leave_the_default_of_a_masked_load_to_a_proved_access() {
    let original = module(
        ".entry k(.param .u64 x, .param .u64 y) { .reg .b64 %x, %y, %t; .reg .b32 %i, %r, %left; .reg .pred %p, %q;
         ld.param.u64 %x, [x]; ld.param.u64 %y, [y]; mov.b32 %left, 8; mov.b32 %i, 5;
         $loop: mul.wide.u32 %t, %i, 4; add.s64 %t, %x, %t; setp.lt.u32 %q, %i, 3;
         ld.global.u32 %i, [%t]; mov.b32 %r, 100; @%q ld.global.u32 %r, [%t+4];
         mul.wide.u32 %t, %r, 4; add.s64 %t, %y, %t; @!%q ld.global.u32 %r, [%t+-400]; add.s32 %i, %i, %r;
         sub.s32 %left, %left, 1; setp.ne.u32 %p, %left, 0; @%p bra $loop;
         st.global.u32 [%y+4], %i; ret; }",
    );
    let reading = reading(&original, "k");
    let buffers = setting().buffers.into_iter().map(|it| bounds::Buffer {
        place: it.place,
        is_mutable: it.is_mutable,
        element_bytes: 4,
    });
    let proof = reading.proof(&Vec::from_iter(buffers), &|_| None).unwrap();
    let undecided = proof.undecided(&bounds::Call {
        numbers: &[],
        buffers: &BUFFERS.map(|(address, bytes)| Span { address, bytes }),
        grid: [1; 3],
        block: [1; 3],
        smem: 0,
    });
    let setting = Setting {
        tested: Some(proof.accesses(undecided)),
        ..setting()
    };
    let copy = guarded(&original, &reading, &setting).unwrap();
    assert!(copy.sites.len() == 2 && copy.ptx.contains("_saved_"));
    // The second trip strays.
    let mut memory = random_memory(&mut Rng::with_seed(0));
    memory.values_mut().for_each(|it| *it = 0);
    memory.insert(BUFFERS[0].0 + 20, 200);
    let (_, report) = run_copy(&copy, &[BUFFERS[0].0, BUFFERS[1].0], memory, false);
    assert_eq!(report.unwrap().address, BUFFERS[0].0 + 800);
}

fn only_an_atomic_that_nothing_waits_for_becomes_a_reduction() {
    for (statements, reduction) in [
        (
            "atom.global.add.u32 %r, [%p+4], 1;",
            Some("red.global.add.u32 [%p+4], 1;"),
        ),
        (
            "@%q atom.release.gpu.max.s32 %r, [%p], 2;",
            Some("red.release.gpu.max.s32 [%p], 2;"),
        ),
        (
            "atom.global.add.u32 %r, [%p], 1; st.global.u32 [%p], %r;",
            None,
        ),
        ("atom.global.add.u32 %r, [%p], 1; membar.gl;", None),
        ("atom.acquire.gpu.global.add.u32 %r, [%p], 1;", None),
        ("atom.global.exch.b32 %r, [%p], 1;", None),
        ("call (%r), count, (%p); st.global.u32 [%p], %r;", None),
    ] {
        let original = module(&format!(
            ".func (.reg .b32 %old) count(.reg .b64 %at) {{ atom.global.add.u32 %old, [%at], 1; ret; }}
             .entry k(.param .u64 x, .param .u64 y) {{ .reg .b64 %p; .reg .b32 %r; .reg .pred %q;
             ld.param.u64 %p, [y]; setp.ne.u64 %q, %p, 0; {statements} ret; }}"
        ));
        let ptx = copy_of(&original).ptx;
        let found = ptx
            .find(" red.")
            .and_then(|at| ptx[at + 1..].split_inclusive(';').next());
        assert_eq!(found, reduction, "{statements}");
    }
}
