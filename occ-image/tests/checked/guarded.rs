//! A guarded copy touches nothing outside its call's memory, and reports the first access that would.

use std::fmt::Write;

use fastrand::Rng;
use occ_image::guarded::Setting;
use occ_image::ptx::Space;

use crate::comparing::{
    ARRAYS, OWN_NAMES, compare, copy_of, random_memory, run_copy, setting, symbol,
};
use crate::properties::{BUFFERS, random_program};
use crate::samples::{guarded, module, reading};

crate::tests![
    a_copy_drops_and_reports_exactly_the_stray_accesses_of_a_random_program,
    a_copy_keeps_calls_arrays_and_branches_within_bounds,
    a_wild_pointer_reaches_only_the_calls_memory,
    a_full_mailbox_is_left_as_it_is,
    only_what_is_asked_for_is_tested,
    an_address_of_the_stack_is_tested_in_any_other_space,
];

fn a_copy_drops_and_reports_exactly_the_stray_accesses_of_a_random_program() {
    // Three of the last step take an address once around.
    const STRIDES: [i64; 9] = [4, 4, 4, 0, 8, -4, 2, i64::MIN + 4, 0x5555_5555_5555_555c];
    let strays = (0..400).filter(|&seed| {
        let rng = &mut Rng::with_seed(seed);
        let original = module(&random_program(rng));
        let params = [
            BUFFERS[0].0,
            BUFFERS[1].0,
            STRIDES[rng.usize(..9)] as u64,
            1,
        ];
        compare(&original, &copy_of(&original), &params, rng, &|it| {
            vec![BUFFERS[usize::from(!it.has("volatile"))]]
        })
    });
    assert!((40..360).contains(&strays.count()));
}

/// Indexes arrays on the stack and the targets of a branch, by numbers that come from the parameter `index`.
pub fn program_with_arrays(rng: &mut Rng) -> String {
    let mut body = String::new();
    for step in 0..rng.u8(1..8) {
        let (array, mark) = [("%first", ".volatile"), ("%second", "")][rng.usize(..2)];
        let at = format!(
            "add.s32 %i, %index, {}; mul.wide.s32 %at, %i, 4;",
            rng.i32(0..3)
        );
        let line = match rng.u8(..6) {
            0 => format!("{at} add.s64 %at, {array}, %at; st{mark}.local.u32 [%at], %sum;"),
            1 => format!("{at} add.s64 %at, {array}, %at; ld{mark}.local.u32 %r, [%at]; add.s32 %sum, %sum, %r;"),
            2 => format!("{at} cvta.local.u64 %p, %second; add.s64 %at, %p, %at; call put, (%at, %sum);"),
            3 => "cvta.local.u64 %p, %second; call put, (%p, %sum);".to_owned(),
            4 => format!("st{mark}.local.u32 [{array}+{}], %sum;", 4 * rng.i32(-1..9)),
            _ => format!(
                "$to{step}: .branchtargets $a{step}, $b{step}, $a{step}, $b{step}; brx.idx %index, $to{step};
                 $a{step}: add.s32 %sum, %sum, 3; $b{step}: add.s32 %sum, %sum, 1;"
            ),
        };
        writeln!(body, "{line}").unwrap();
    }
    format!(
        ".func put(.reg .b64 %to, .reg .b32 %value) {{ st.u32 [%to], %value; ret; }}
         .entry k(.param .u64 x, .param .u64 y, .param .u32 index) {{
             .local .align 4 .b8 first[32]; .local .align 4 .b8 second[32];
             .reg .b64 %first, %second, %at, %p; .reg .b32 %index, %i, %r, %sum;
             mov.u64 %first, first; mov.u64 %second, second; ld.param.u32 %index, [index]; mov.b32 %sum, 1;
             {body} ld.param.u64 %p, [y]; st.global.u32 [%p], %sum; ret; }}"
    )
}

fn a_copy_keeps_calls_arrays_and_branches_within_bounds() {
    let strays = (0..400).filter(|&seed| {
        let rng = &mut Rng::with_seed(seed);
        let original = module(&program_with_arrays(rng));
        let params = [BUFFERS[0].0, BUFFERS[1].0, rng.i64(-2..9) as u64];
        compare(
            &original,
            &copy_of(&original),
            &params,
            rng,
            &|it| match it.space {
                Some(Space::Global) => vec![BUFFERS[1]],
                _ => vec![ARRAYS[usize::from(!it.has("volatile"))]],
            },
        )
    });
    assert!((40..360).contains(&strays.count()));
}

/// `second` escapes and `first` does not, so the IR knows what `first` holds.
pub const WILD: &str = ".entry k(.param .u64 x, .param .u64 y, .param .u64 wild) {
    .local .align 4 .b8 first[32]; .local .align 4 .b8 second[32]; .reg .b64 %y, %p; .reg .b32 %r;
    st.local.u32 [first], 7; ld.param.u64 %y, [y]; cvta.local.u64 %p, second; st.global.u64 [%y+8], %p;
    ld.param.u64 %p, [wild]; ld.u32 %r, [%p]; add.s32 %r, %r, 1; st.u32 [%p], %r;
    ld.local.u32 %r, [first]; st.global.u32 [%y], %r; ret; }";

fn a_wild_pointer_reaches_only_the_calls_memory() {
    let (original, rng) = (module(WILD), &mut Rng::with_seed(0));
    let copy = copy_of(&original);
    let starts = [0, u64::MAX, ARRAYS[0].0, BUFFERS[0].0, BUFFERS[1].0].into_iter();
    let starts = starts.chain(OWN_NAMES.map(symbol));
    let wild = starts.flat_map(|start| {
        (-6..70)
            .step_by(2)
            .map(move |it| start.wrapping_add_signed(it))
    });
    let allowed = wild.filter(|&wild| {
        !compare(
            &original,
            &copy,
            &[BUFFERS[0].0, BUFFERS[1].0, wild],
            rng,
            &|it| match it.space {
                Some(Space::Local) => vec![ARRAYS[0]],
                _ => vec![BUFFERS[0], BUFFERS[1], ARRAYS[1]],
            },
        )
    });
    // The words of `second` and of `y`; two of the latter are met twice.
    assert_eq!(allowed.count(), 8 + 15 + 2);
}

fn a_full_mailbox_is_left_as_it_is() {
    let (original, memory) = (module(WILD), random_memory(&mut Rng::with_seed(0)));
    let copy = copy_of(&original);
    let (_, report) = run_copy(&copy, &[BUFFERS[0].0, BUFFERS[1].0, 12], memory, true);
    assert_eq!(
        report.map(|it| (it.address, it.buffers)),
        Some((0, vec![(0, 0); 2]))
    );
}

fn only_what_is_asked_for_is_tested() {
    let original = module(WILD);
    let reading = reading(&original, "k");
    let accesses = reading.analysis().unwrap().0.accesses();
    let generic = accesses.filter(|it| it.1.space.is_none()).map(|it| it.0);
    let count = |tested| {
        guarded(
            &original,
            &reading,
            &Setting {
                tested,
                ..setting()
            },
        )
        .unwrap()
        .sites
        .len()
    };
    assert_eq!(
        [
            count(None),
            count(Some(generic.collect())),
            count(Some(Vec::new()))
        ],
        [4, 2, 0]
    );
}

fn an_address_of_the_stack_is_tested_in_any_other_space() {
    for (statements, sites) in [
        ("st.local.u32 [%p], 0;", 0),
        ("cvta.local.u64 %q, %p; st.u32 [%q], 0;", 0),
        ("st.shared.u32 [%p], 0;", 1),
        ("st.u32 [%p], 0;", 1),
        ("cvta.shared.u64 %q, %p; st.u32 [%q], 0;", 1),
        ("cvta.local.u64 %q, %p; st.local.u32 [%q], 0;", 1),
    ] {
        let original = module(&format!(
            ".entry k() {{ .local .b32 own; .reg .b64 %p, %q; mov.u64 %p, own; {statements} ret; }}"
        ));
        let copy = guarded(&original, &reading(&original, "k"), &Setting::default()).unwrap();
        assert_eq!(copy.sites.len(), sites, "{statements}");
    }
}
