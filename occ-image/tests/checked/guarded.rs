//! A guarded copy touches nothing outside its call's memory, and reports the first access that would.

use std::collections::BTreeMap;
use std::fmt::Write;

use fastrand::Rng;
use occ_image::bounds::{self, Span};
use occ_image::checked::Cell;
use occ_image::guarded::{Buffer, Guarded, Place, Report, Setting, mailbox_words};
use occ_image::ptx::{Module, Space, Statement};

use crate::machine::Machine;
use crate::properties::{BUFFERS, random_program};
use crate::samples::{checked, guarded, module, reading};

crate::tests![
    a_copy_drops_and_reports_exactly_the_stray_accesses_of_a_random_program,
    trips_that_follow_loaded_indices_are_taken_back_if_one_strays,
    trips_that_fail_leave_the_default_of_a_masked_load_to_a_proved_access,
    only_an_atomic_that_nothing_waits_for_becomes_a_reduction,
    a_copy_keeps_calls_arrays_and_branches_within_bounds,
    a_checked_copy_in_a_guards_place_keeps_arrays_within_bounds,
    a_wild_pointer_reaches_only_the_calls_memory,
    a_full_mailbox_is_left_as_it_is,
    an_address_of_the_stack_is_tested_in_any_other_space,
    only_what_is_asked_for_is_tested,
    a_checked_copy_trusts_no_proof_beside_a_store_to_the_stack,
];

/// The memory of the copy itself lies from here on, with a page for each variable.
const OWN: u64 = 1 << 50;
const OWN_NAMES: [&str; 5] = [
    "mailbox",
    "bell",
    "occ_lock",
    "occ_bounds",
    "occ_all_bounds",
];
/// Two neighbouring arrays on the stack.
const ARRAYS: [(u64, u64); 2] = [(0x1000, 32), (0x1020, 32)];

fn symbol(name: &str) -> u64 {
    match (name, OWN_NAMES.iter().position(|it| *it == name)) {
        (_, Some(page)) => OWN + 4096 * page as u64,
        ("first", _) => ARRAYS[0].0,
        ("second", _) => ARRAYS[1].0,
        ("%tid.y", _) => 5,
        _ if name.starts_with('%') => 0,
        _ => panic!("{name}"),
    }
}

pub fn setting() -> Setting {
    let buffer = |param| Buffer {
        place: Some(Place { param, offset: 0 }),
        is_mutable: param == 1,
        map: None,
    };
    Setting {
        buffers: vec![buffer(0), buffer(1)],
        ..Setting::default()
    }
}

type Memory = BTreeMap<u64, u8>;

fn random_memory(rng: &mut Rng) -> Memory {
    let regions = BUFFERS.iter().chain(&ARRAYS);
    let addresses = regions.flat_map(|&(start, size)| start..start + size);
    addresses.map(|at| (at, rng.u8(..))).collect()
}

fn is_inside((start, size): (u64, u64), address: u64, bytes: u64) -> bool {
    address.wrapping_sub(start) <= size - bytes && address.is_multiple_of(bytes)
}

/// Runs a copy with nothing to stop it, and gives the kernel's memory and the report. An access to memory that is not
/// there panics.
fn run_copy(
    copy: &Guarded,
    params: &[u64],
    mut memory: Memory,
    is_full: bool,
) -> (Memory, Option<Report>) {
    let bounds = [(symbol("mailbox"), symbol("bell")), BUFFERS[0], BUFFERS[1]];
    for name in OWN_NAMES {
        memory.extend((0..128).map(|at| (symbol(name) + at, 0)));
    }
    let bytes = bounds
        .iter()
        .flat_map(|it| [it.0, it.1])
        .flat_map(u64::to_le_bytes);
    memory.extend((symbol("occ_bounds")..).zip(bytes));
    memory.insert(symbol("mailbox"), is_full.into());
    let machine = Machine {
        module: &Module::parse(copy.ptx.as_bytes()).unwrap(),
        table: &[],
        symbol: &symbol,
        allows: &|_, _, _| true,
    };
    let outcome = machine.run(params, memory);
    assert_eq!(outcome.stray, None, "it took a branch that is not there");
    let mut memory = outcome.memory;
    let own = memory.split_off(&OWN);
    let word = |at: u64| u64::from_le_bytes(std::array::from_fn(|it| own[&(at + it as u64)]));
    let words = (0..mailbox_words(2) as u64).map(|it| word(symbol("mailbox") + 8 * it));
    let report = Report::read(&Vec::from_iter(words));
    assert_eq!(word(symbol("occ_lock")), 0);
    assert_eq!(word(symbol("bell")) == 1, report.is_some() && !is_full);
    (memory, report)
}

/// Compares a copy with its original, whose accesses are skipped unless they lie in the region that `meant` gives. It says
/// whether any was.
fn compare(
    original: &Module,
    params: &[u64],
    rng: &mut Rng,
    meant: &dyn Fn(&Statement<'_>) -> Vec<(u64, u64)>,
) -> bool {
    let copy = guarded(original, &reading(original, "k"), &setting()).unwrap();
    let memory = random_memory(rng);
    let machine = Machine {
        module: original,
        table: &[],
        symbol: &symbol,
        allows: &|statement, address, bytes| {
            let may_touch = |&it: &(u64, u64)| it != BUFFERS[0] || statement.opcode == "ld";
            (meant(statement).into_iter().filter(may_touch)).any(|it| is_inside(it, address, bytes))
        },
    };
    let expected = machine.run(params, memory.clone());
    let (memory, report) = run_copy(&copy, params, memory, false);
    assert_eq!(memory, expected.memory, "{params:x?}\n{}", copy.ptx);
    assert_eq!(
        report.is_some(),
        expected.stray.is_some(),
        "{params:x?}\n{}",
        copy.ptx
    );
    if let Some(report) = &report {
        assert_eq!(
            (&report.buffers[..], report.thread),
            (&BUFFERS[..], [0, 5, 0])
        );
        if copy.sites[report.site]
            .only_variable(&copy.regions)
            .is_none()
            && !copy.ptx.contains("call put")
        {
            assert_eq!(
                Some(report.address),
                expected.stray,
                "{params:x?}\n{}",
                copy.ptx
            );
        }
    }
    report.is_some()
}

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
        compare(&original, &params, rng, &|it| {
            vec![BUFFERS[usize::from(!it.has("volatile"))]]
        })
    });
    assert!((40..360).contains(&strays.count()));
}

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
        let strays = compare(&original, &params, rng, &|it| {
            vec![BUFFERS[usize::from(!it.has("volatile"))]]
        });
        let copy = guarded(&original, &reading(&original, "k"), &setting()).unwrap();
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
        let ptx = guarded(&original, &reading(&original, "k"), &setting())
            .unwrap()
            .ptx;
        let found = ptx
            .find(" red.")
            .and_then(|at| ptx[at + 1..].split_inclusive(';').next());
        assert_eq!(found, reduction, "{statements}");
    }
}

/// Indexes arrays on the stack and the targets of a branch, by numbers that come from the parameter `index`.
fn program_with_arrays(rng: &mut Rng) -> String {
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
        compare(&original, &params, rng, &|it| match it.space {
            Some(Space::Global) => vec![BUFFERS[1]],
            _ => vec![ARRAYS[usize::from(!it.has("volatile"))]],
        })
    });
    assert!((40..360).contains(&strays.count()));
}

fn a_checked_copy_in_a_guards_place_keeps_arrays_within_bounds() {
    let setting = occ_image::checked::Setting {
        buffers: Vec::from([0, 1].map(|param| Some(Place { param, offset: 0 }))),
        numbers: vec![2],
        is_closed: true,
        must_test_all: true,
        ..Default::default()
    };
    let strays = Vec::from_iter((0..1000).filter_map(|seed| {
        let rng = &mut Rng::with_seed(seed);
        let original = module(&program_with_arrays(rng));
        let copy = checked(&original, "k", &setting).ok()?;
        let params = [BUFFERS[0].0, BUFFERS[1].0, rng.i64(-2..9) as u64];
        let memory = random_memory(rng);
        let expected = Machine {
            module: &original,
            table: &[],
            symbol: &symbol,
            allows: &|it, address, bytes| {
                let array = ARRAYS[usize::from(!it.has("volatile"))];
                it.space == Some(Space::Global) || is_inside(array, address, bytes)
            },
        };
        let cell = |cell: &Cell| match *cell {
            Cell::Start { buffer, .. } => BUFFERS[buffer].0,
            Cell::Starts { buffer, bytes, .. } => BUFFERS[buffer].1 + 1 - bytes,
            Cell::Variable(_) => unreachable!("it has none"),
        };
        let found = Machine {
            module: &Module::parse(copy.ptx.as_bytes()).unwrap(),
            table: &Vec::from_iter(copy.table.iter().map(cell)),
            symbol: &symbol,
            allows: &|_, _, _| true,
        };
        let [expected, found] = [expected, found].map(|it| it.run(&params, memory.clone()));
        assert_eq!(found.memory, expected.memory, "seed {seed}");
        assert_eq!(
            found.stray.is_some(),
            expected.stray.is_some(),
            "seed {seed}"
        );
        Some(found.stray.is_some())
    }));
    let count = |has_strayed| strays.iter().filter(|&&it| it == has_strayed).count();
    assert!(count(true) > 20 && count(false) > 20, "{strays:?}");
}

/// `second` escapes and `first` does not, so the IR knows what `first` holds.
const WILD: &str = ".entry k(.param .u64 x, .param .u64 y, .param .u64 wild) {
    .local .align 4 .b8 first[32]; .local .align 4 .b8 second[32]; .reg .b64 %y, %p; .reg .b32 %r;
    st.local.u32 [first], 7; ld.param.u64 %y, [y]; cvta.local.u64 %p, second; st.global.u64 [%y+8], %p;
    ld.param.u64 %p, [wild]; ld.u32 %r, [%p]; add.s32 %r, %r, 1; st.u32 [%p], %r;
    ld.local.u32 %r, [first]; st.global.u32 [%y], %r; ret; }";

fn a_wild_pointer_reaches_only_the_calls_memory() {
    let (original, rng) = (module(WILD), &mut Rng::with_seed(0));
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
    let copy = guarded(&original, &reading(&original, "k"), &setting()).unwrap();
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

fn a_checked_copy_trusts_no_proof_beside_a_store_to_the_stack() {
    let original = module(WILD);
    let reading = reading(&original, "k");
    let count = |writes| {
        let accesses = reading.analysis().unwrap().0.accesses();
        let generic = accesses.filter(|it| it.1.space.is_none() && it.1.writes == writes);
        let setting = occ_image::checked::Setting {
            tested: Some(generic.map(|it| it.0).collect()),
            ..Default::default()
        };
        checked(&original, "k", &setting).unwrap().sites.len()
    };
    assert_eq!([count(false), count(true)], [1, 4]);
}
