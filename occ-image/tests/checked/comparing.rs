//! Runs a guarded copy in the interpreter, and compares it with its original.

use std::collections::BTreeMap;

use fastrand::Rng;
use occ_image::guarded::{Buffer, Guarded, Place, Report, Setting, mailbox_words};
use occ_image::ptx::{Module, Statement};

use crate::machine::Machine;
use crate::properties::BUFFERS;
use crate::samples::{guarded, reading};

/// The memory of the copy itself lies from here on, with a page for each variable.
const OWN: u64 = 1 << 50;
pub const OWN_NAMES: [&str; 5] = [
    "mailbox",
    "bell",
    "occ_lock",
    "occ_bounds",
    "occ_all_bounds",
];
/// Two neighbouring arrays on the stack.
pub const ARRAYS: [(u64, u64); 2] = [(0x1000, 32), (0x1020, 32)];

pub fn symbol(name: &str) -> u64 {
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

/// The guarded copy of `k`, with that setting.
pub fn copy_of(original: &Module) -> Guarded {
    guarded(original, &reading(original, "k"), &setting()).unwrap()
}

pub type Memory = BTreeMap<u64, u8>;

pub fn random_memory(rng: &mut Rng) -> Memory {
    let regions = BUFFERS.iter().chain(&ARRAYS);
    let addresses = regions.flat_map(|&(start, size)| start..start + size);
    addresses.map(|at| (at, rng.u8(..))).collect()
}

pub fn is_inside((start, size): (u64, u64), address: u64, bytes: u64) -> bool {
    address.wrapping_sub(start) <= size - bytes && address.is_multiple_of(bytes)
}

/// Runs a copy with nothing to stop it, and gives the kernel's memory and the report. An access to memory that is not
/// there panics.
pub fn run_copy(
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
pub fn compare(
    original: &Module,
    copy: &Guarded,
    params: &[u64],
    rng: &mut Rng,
    meant: &dyn Fn(&Statement<'_>) -> Vec<(u64, u64)>,
) -> bool {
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
    let (memory, report) = run_copy(copy, params, memory, false);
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
