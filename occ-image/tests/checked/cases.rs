//! Kernels that a check could mistake, and what their copies do.

use std::collections::BTreeMap;

use occ_image::checked::{Cell, Checked, Place, Setting};
use occ_image::ptx::Module;

use crate::machine::{Machine, Outcome};
use crate::samples::{checked, module, setting};

crate::tests![
    the_unused_end_of_a_widened_load_is_no_read,
    an_atomic_on_a_byte_may_touch_the_words_of_its_variable,
    a_loaded_pointer_may_lead_to_any_buffer_or_variable,
    many_variables_give_a_copy_of_linear_size,
    addresses_between_two_buffers_are_tested,
    a_function_is_checked_for_each_of_its_calls,
    recursion_and_bulk_copies_leave_a_copy,
    a_copy_that_stands_in_for_a_guard_is_as_strict,
];

/// Buffer `n` starts `64 * n` bytes after this, and the variable `vn` `8 * n` bytes after the next.
const BUFFERS: u64 = 1 << 20;
const VARIABLES: u64 = BUFFERS + 256;
/// The address of every shared variable.
const TILE: u64 = 5;

/// The entry `k`, with the parameters `x`, `y` and `n` in registers.
fn entry(items: &str, body: &str) -> Module {
    module(&format!(
        "{items}\n.entry k(.param .u64 x, .param .u64 y, .param .u64 n) {{
         .reg .b64 %x, %y, %n, %a; .reg .b32 %r<5>; .reg .pred %p;
         ld.param.u64 %x, [x]; ld.param.u64 %y, [y]; ld.param.u64 %n, [n];\n{body} ret; }}"
    ))
}

/// `x` and `y` are buffers.
fn two_buffers() -> Setting {
    Setting {
        buffers: Vec::from([0, 1].map(|param| Some(Place { param, offset: 0 }))),
        numbers: vec![2],
        ..Setting::default()
    }
}

/// Each buffer has `bytes`, and so has the dynamic shared memory. The first starts with `n`; all else holds ones.
fn run(copy: &Checked, bytes: u64, n: u64) -> Outcome {
    let value = |cell: &Cell| match *cell {
        Cell::Start { buffer, .. } => BUFFERS + 64 * buffer as u64,
        Cell::Starts { bytes: width, .. } => bytes.saturating_sub(width - 1),
        Cell::Variable(ref name) => VARIABLES + 8 * name[1..].parse::<u64>().unwrap(),
    };
    let machine = Machine {
        module: &Module::parse(copy.ptx.as_bytes()).unwrap(),
        table: &Vec::from_iter(copy.table.iter().map(value)),
        symbol: &|name| match name {
            "%dynamic_smem_size" => bytes,
            "dynamic" => 16,
            _ => TILE,
        },
        allows: &|_, _, _| true,
    };
    let addresses = (0..64).chain(BUFFERS..VARIABLES + 1024);
    let mut memory: BTreeMap<_, _> = addresses.map(|address| (address, 1)).collect();
    memory.extend((BUFFERS..).zip(n.to_le_bytes()));
    machine.run(&[BUFFERS, BUFFERS + 64, n], memory)
}

fn the_unused_end_of_a_widened_load_is_no_read() {
    let sum = "add.u32 %r0, %r0, %r1; add.u32 %r0, %r0, %r2; st.global.u8 [%y], %r0;";
    for (load, needed, result) in [
        ("ld.shared.v4.u32 {%r0, %r1, %r2, %r3}, [dynamic];", 12, 3),
        ("ld.global.v4.u32 {%r0, %r1, %r2, _}, [%y];", 12, 3),
        ("ld.global.v4.u32 {%r3, %r0, %r1, %r2}, [%y];", 16, 3),
        (
            ".pragma \"used_bytes_mask 7\"; ld.shared.u32 %r0, [dynamic]; mov.b32 %r1, 0; mov.b32 %r2, 0;",
            3,
            1,
        ),
    ] {
        let module = entry(
            ".extern .shared .align 16 .b8 dynamic[];",
            &format!("{load} {sum}"),
        );
        let copy = checked(&module, "k", &two_buffers()).unwrap();
        let [right, short] = [needed, needed - 1].map(|bytes| run(&copy, bytes, 0));
        assert_eq!(
            (right.stray, right.memory[&(BUFFERS + 64)]),
            (None, result),
            "{load}"
        );
        assert!(short.stray.is_some(), "{load}");
    }
}

fn an_atomic_on_a_byte_may_touch_the_words_of_its_variable() {
    let module = entry(
        "",
        ".shared .align 1 .b8 counts[8];
         mov.u64 %a, counts; add.u64 %a, %a, %n; and.b64 %a, %a, -4; red.shared.or.b32 [%a], 2;",
    );
    let copy = checked(&module, "k", &two_buffers()).unwrap();
    for byte in 0..8 {
        let outcome = run(&copy, 0, byte);
        assert_eq!(
            (outcome.stray, outcome.memory[&((TILE + byte) & !3)]),
            (None, 3)
        );
    }
    assert_eq!(run(&copy, 0, 11).stray, Some(11));
    assert_eq!(run(&copy, 0, -2_i64 as u64).stray, Some(-5_i64 as u64));
}

fn a_copy_that_stands_in_for_a_guard_is_as_strict() {
    let strict = Setting {
        must_test_all: true,
        is_closed: true,
        ..two_buffers()
    };
    let copy = |items, body| checked(&entry(items, body), "k", &strict);

    let byte_atomic = ".shared .align 1 .b8 counts[8];
        mov.u64 %a, counts; add.u64 %a, %a, %n; and.b64 %a, %a, -4; red.shared.or.b32 [%a], 2;";
    let word_before = run(&copy("", byte_atomic).unwrap(), 0, 0);
    assert_eq!(word_before.stray, Some(-1_i64 as u64));

    let widened =
        ".pragma \"used_bytes_mask 7\"; ld.global.u32 %r0, [%y]; st.global.u32 [%x], %r0;";
    let outcome = run(&copy("", widened).unwrap(), 4, 0);
    let stored = [2, 3].map(|byte| outcome.memory[&(BUFFERS + byte)]);
    assert_eq!((outcome.stray, stored), (None, [1, 0]));

    let (literal, load) = (
        ".global .b8 $str[2] = {97, 0};",
        "mov.u64 %n, $str; ld.global.u64 %a, [%x];",
    );
    let [read, write] = [
        "ld.global.u8 %r0, [%a]; st.global.u8 [%y], %r0;",
        "st.global.u8 [%a], 1;",
    ]
    .map(|access| checked(&entry(literal, &format!("{load} {access}")), "k", &strict));
    assert!(read.is_ok() && write.is_err());

    let tile = ".shared .align 16 .b8 tile[16];";
    assert!(copy(tile, "cp.async.ca.shared.global [tile], [%x], 16;").is_ok());
    assert!(
        copy(
            tile,
            "cvt.u32.u64 %r0, %n; cp.async.ca.shared.global [tile], [%x], 16, %r0;"
        )
        .is_err()
    );
}

fn a_loaded_pointer_may_lead_to_any_buffer_or_variable() {
    let module = entry(
        ".global .u64 v0;",
        "ld.global.u64 %a, [%x]; st.global.u32 [%a], 7;",
    );
    let mut setting = two_buffers();
    setting.buffers.push(None);
    let hidden = BUFFERS + 128;
    for is_closed in [false, true] {
        setting.is_closed = is_closed;
        let copy = checked(&module, "k", &setting).unwrap();
        let seen = |address| {
            let outcome = run(&copy, 16, address);
            let is_written = outcome.memory[&address] == 7;
            (outcome.stray, outcome.touched_unknown_memory, is_written)
        };
        assert_eq!(seen(hidden + 12), (None, false, true));
        assert_eq!(seen(VARIABLES), (None, !is_closed, true));
        let past = hidden + 16;
        assert_eq!(
            seen(past),
            (is_closed.then_some(past), !is_closed, !is_closed)
        );
    }
}

fn many_variables_give_a_copy_of_linear_size() {
    let copy = |count: usize| {
        let each = |text: &dyn Fn(usize) -> String| (0..count).map(text).collect::<String>();
        let module = entry(
            &each(&|n| format!(".global .u32 v{n};")),
            &each(&|n| {
                format!("st.global.u32 [v{n}], 2; ld.global.u64 %a, [%x]; st.global.u32 [%a], 7;")
            }),
        );
        let is_closed = true;
        checked(
            &module,
            "k",
            &Setting {
                is_closed,
                ..two_buffers()
            },
        )
        .unwrap()
    };
    let (few, many) = (copy(40), copy(400));
    assert!(many.ptx.len() < 11 * few.ptx.len());
    let last = VARIABLES + 8 * 39;
    let [inside, between] = [last, last - 4].map(|address| run(&few, 16, address));
    assert_eq!((inside.stray, inside.memory[&last]), (None, 7));
    assert_eq!(
        (between.stray, between.memory[&(last - 4)]),
        (Some(last - 4), 1)
    );
}

fn addresses_between_two_buffers_are_tested() {
    let store = "st.global.u32 [%a], 7; add.u64 %a, %a, %n;".repeat(3);
    let module = entry(
        "",
        &format!("setp.ne.u64 %p, %n, 0; selp.b64 %a, %x, %y, %p; {store}"),
    );
    let copy = checked(&module, "k", &two_buffers()).unwrap();
    assert_eq!(run(&copy, 16, 4).stray, None);
    assert_eq!(run(&copy, 16, 32).stray, Some(BUFFERS + 32));
}

fn a_function_is_checked_for_each_of_its_calls() {
    // In the first call the two addresses are neighbours.
    let module = entry(
        ".func (.reg .b32 %v) pair(.reg .b64 %from) { .reg .b64 %to; .reg .b32 %u;
         and.b64 %to, %from, 4; mad.lo.u64 %to, %to, 8, %from;
         ld.shared.u32 %u, [%from]; ld.shared.u32 %v, [%to+4]; add.u32 %v, %v, %u; ret; }
         .extern .shared .align 16 .b8 dynamic[];",
        "mov.u64 %a, dynamic; call (%r0), pair, (%a); add.u64 %a, %a, %n; call (%r1), pair, (%a);",
    );
    let copy = checked(&module, "k", &two_buffers()).unwrap();
    assert_eq!(run(&copy, 16, 8).stray, None);
    assert_eq!(run(&copy, 16, 4).stray, Some(40));
}

fn recursion_and_bulk_copies_leave_a_copy() {
    let copy = |text: &[u8], entry| {
        let module = Module::parse(text).unwrap();
        checked(&module, entry, &setting(&module, entry)).unwrap()
    };
    let descend = copy(
        include_bytes!("../../../tests/gpu/kernels/habits.ptx"),
        "descend",
    );
    assert_eq!((descend.sites.len(), descend.untested.len()), (1, 0));
    let tiles = copy(include_bytes!("tiles.ptx"), "tiles");
    assert_eq!(
        tiles.untested,
        ["cp.async.bulk", "cp.async.bulk.tensor", "mbarrier", "wgmma"]
    );
    assert!(tiles.sites.iter().all(|site| site.is_traced) && tiles.sites.len() == 2);
}
