//! What the machine code of a cubin shows of a workload, against what the same kernel's PTX shows.

use std::collections::BTreeSet;

use occ_image::body::Module;
use occ_image::workload::{AccessKind, Deal, Sizes, Workload};
use occ_image::{Image, machine};

const PTX: &[u8] = include_bytes!("../../examples/kernels/shapes_common.ptx");
const CUBINS: [&[u8]; 4] = [
    include_bytes!("../../tests/data/cubin/habits-sm75.cubin"),
    include_bytes!("../../tests/data/cubin/habits-sm86.cubin"),
    include_bytes!("../../tests/data/cubin/habits-sm90.cubin"),
    include_bytes!("../../tests/data/cubin/habits-sm120.cubin"),
];

/// Those of a call whose `n`, `m` and `k` are 96, 160 and 512.
fn sizes(workload: &Workload) -> Sizes {
    let unknowns = &workload.unknowns;
    let class = unknowns.class(|at| Some([96, 160, 512][unknowns.arguments()[at] as usize - 4]));
    unknowns.sizes(class, None).0
}

/// Each kind of access and of loop, without the counts that the compiler may change.
fn habits(workload: &Workload) -> BTreeSet<String> {
    let (sizes, mut habits) = (sizes(workload), BTreeSet::new());
    for section in &workload.sections {
        let dealt = match section.deal {
            Deal::Each => "to each".to_owned(),
            Deal::Table(_) => "a table".to_owned(),
            Deal::Row(len) => format!("a row of {}", sizes.of(len)),
        };
        let pace = format!(
            "grid stride {}, tree {}, dealt {dealt}",
            section.grid_stride, section.is_tree
        );
        habits.extend(section.accesses.iter().map(|access| {
            let strides = access.strides.map(|it| sizes.of(it));
            format!(
                "{pace}: {:?} by {:?}, {strides:?}",
                access.kind, access.actors
            )
        }));
        habits.insert(pace);
    }
    habits
}

#[test]
fn every_architecture_shows_the_strides_loops_and_atomics_of_the_ptx() {
    let module = Module::parse(PTX).unwrap();
    for cubin in CUBINS {
        let image = Image::parse(cubin).unwrap();
        assert_eq!(image.entries().len(), 7);
        for entry in image.entries() {
            assert_eq!(
                habits(&machine::workload(cubin, entry).unwrap()),
                habits(&Workload::of(&module, &entry.name).unwrap()),
                "{} for {:?}",
                entry.name,
                image.target()
            );
        }
    }
}

#[test]
fn a_loop_that_is_unrolled_twice_over_is_counted_once() {
    for cubin in CUBINS {
        let image = Image::parse(cubin).unwrap();
        let workload = machine::workload(cubin, image.find("gemm_x_is_row").unwrap()).unwrap();
        let mut loads = 0.0;
        for section in &workload.sections {
            let accesses = section
                .accesses
                .iter()
                .filter(|it| it.kind == AccessKind::Load);
            loads += accesses.map(|it| f64::from(it.count)).sum::<f64>()
                * sizes(&workload).of(section.trips);
        }
        assert!(
            (1000.0..1100.0).contains(&loads),
            "{loads} for {:?}",
            image.target()
        );
    }
}

#[test]
fn only_a_cubin_that_has_the_entry_shows_anything() {
    let image = Image::parse(PTX).unwrap();
    assert_eq!(
        machine::workload(PTX, image.find("layer_norm").unwrap()),
        None
    );
    assert_eq!(
        machine::workload(CUBINS[2], image.find("gemm").unwrap()),
        None
    );
}

#[test]
fn damaged_code_gives_a_finite_workload_or_none() {
    let (mut rng, mut read) = (fastrand::Rng::with_seed(1), 0);
    for cubin in CUBINS {
        let image = Image::parse(cubin).unwrap();
        for _ in 0..20 {
            // The code is most of the middle of the file.
            let mut damaged = cubin.to_vec();
            for _ in 0..300 {
                damaged[rng.usize(cubin.len() / 3..cubin.len() * 2 / 3)] ^= 1 << rng.u32(..8);
            }
            for workload in
                (image.entries().iter()).filter_map(|entry| machine::workload(&damaged, entry))
            {
                let sizes = workload.guessed_sizes();
                let cost = |it: &occ_image::workload::Section| {
                    f64::from(it.instructions) * sizes.of(it.trips)
                };
                assert!(workload.sections.iter().map(cost).all(f64::is_finite));
                read += 1;
            }
        }
    }
    assert!(read > 200, "{read}");
}
