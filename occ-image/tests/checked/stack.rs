//! What a checked copy tests of a thread's stack.

use fastrand::Rng;
use occ_image::checked::{Cell, Place, Setting};
use occ_image::ptx::{Module, Space};

use crate::comparing::{ARRAYS, is_inside, random_memory, symbol};
use crate::guarded::{WILD, program_with_arrays};
use crate::machine::Machine;
use crate::properties::BUFFERS;
use crate::samples::{checked, module, reading};

crate::tests![
    a_checked_copy_in_a_guards_place_keeps_arrays_within_bounds,
    a_checked_copy_trusts_no_proof_beside_a_store_to_the_stack,
];

fn a_checked_copy_in_a_guards_place_keeps_arrays_within_bounds() {
    let setting = Setting {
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

fn a_checked_copy_trusts_no_proof_beside_a_store_to_the_stack() {
    let original = module(WILD);
    let reading = reading(&original, "k");
    let count = |writes| {
        let accesses = reading.analysis().unwrap().0.accesses();
        let generic = accesses.filter(|it| it.1.space.is_none() && it.1.writes == writes);
        let setting = Setting {
            tested: Some(generic.map(|it| it.0).collect()),
            ..Default::default()
        };
        checked(&original, "k", &setting).unwrap().sites.len()
    };
    assert_eq!([count(false), count(true)], [1, 4]);
}
