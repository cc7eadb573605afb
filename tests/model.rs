//! The occupancy model against recorded answers of the driver and of NVIDIA's calculator.

use occ_runtime::Resources;
use occ_runtime::model::{Arch, Limiter, Limits, Profile};

const H200_SMS: u32 = 132;

fn limits(arch: &str) -> Limits {
    arch.parse::<Arch>().unwrap().limits().unwrap()
}

fn kernel(registers: u32, static_smem: u32, barriers: u32, max_threads: u32) -> Resources {
    let mut kernel = Resources::new(registers);
    kernel.static_smem = static_smem as usize;
    kernel.barriers = Some(barriers);
    kernel.max_threads = max_threads;
    kernel
}

/// The rows below a table's header, with `sm_86` read as 86.
fn rows<const N: usize>(table: &str, count: usize) -> Vec<[u32; N]> {
    let cell = |cell: &str| cell.trim_start_matches("sm_").parse().unwrap();
    let row = |line: &str| {
        line.split(',')
            .map(cell)
            .collect::<Vec<_>>()
            .try_into()
            .unwrap()
    };
    let rows: Vec<_> = table.lines().skip(1).map(row).collect();
    assert_eq!(rows.len(), count);
    rows
}

#[test]
fn active_blocks_equal_the_drivers() {
    for row in rows(include_str!("data/h200/active-blocks.csv"), 4212) {
        let [
            regs,
            static_smem,
            barriers,
            max_threads,
            block,
            smem,
            blocks,
        ] = row;
        let kernel = kernel(regs, static_smem, barriers, max_threads);
        let occupancy = limits("sm_90").occupancy(&kernel, block, smem as usize);
        assert_eq!(occupancy.blocks_per_sm, blocks, "{row:?}");
    }
}

#[test]
fn best_blocks_equal_the_drivers() {
    for row in rows(include_str!("data/h200/potential-block-size.csv"), 648) {
        let [
            regs,
            static_smem,
            barriers,
            max_threads,
            fixed,
            each,
            limit,
            grid,
            block,
        ] = row;
        let kernel = kernel(regs, static_smem, barriers, max_threads);
        let best =
            limits("sm_90").best_block(&kernel, Some(limit), |n| (fixed + each * n) as usize);
        assert_eq!(
            best,
            (block > 0).then_some((block, grid / H200_SMS)),
            "{row:?}"
        );
    }
}

#[test]
fn every_architecture_equals_nvidias_calculator() {
    for row in rows(include_str!("data/occupancy-by-arch.csv"), 3250) {
        let [arch, regs, static_smem, barriers, block, smem, blocks] = row;
        let kernel = kernel(regs, static_smem, barriers, 1024);
        let occupancy = limits(&arch.to_string()).occupancy(&kernel, block, smem as usize);
        assert_eq!(occupancy.blocks_per_sm, blocks, "{row:?}");
    }
}

#[test]
fn a_step_up_delivers_and_asks_no_more_than_it_must() {
    for row in rows(include_str!("data/occupancy-by-arch.csv"), 3250) {
        let [arch, regs, static_smem, barriers, block, smem, _] = row;
        let limits = limits(&arch.to_string());
        let at = |[threads, regs, smem, barriers]: [u32; 4]| {
            limits.occupancy(&kernel(regs, smem, barriers, 1024), threads, 0)
        };
        let before = [block, regs, static_smem + smem, barriers];
        let now = at(before);
        let Some(step) = now.step_up() else {
            assert_eq!((now.fraction, now.limiter), (1.0, Limiter::None), "{row:?}");
            continue;
        };
        let changes = [
            step.threads,
            step.registers,
            step.smem.map(|n| n as u32),
            step.barriers,
        ];
        let after = std::array::from_fn(|i| changes[i].unwrap_or(before[i]));
        assert!(step.fraction > now.fraction, "{row:?}");
        assert_eq!(at(after).fraction, step.fraction, "{row:?}");
        for cut in (1..4).filter(|&i| changes[i].is_some()) {
            let mut milder = after;
            milder[cut] += 1;
            assert!(at(milder).fraction <= now.fraction, "{row:?}");
        }
    }
}

#[test]
fn occupancy_explains_itself() {
    let explain = |arch, regs, barriers, block, smem| {
        limits(arch)
            .occupancy(&kernel(regs, 0, barriers, 1024), block, smem)
            .to_string()
    };
    assert_eq!(explain("sm_90", 32, 1, 256, 0), "100% occupancy");
    assert_eq!(
        explain("sm_90", 40, 1, 256, 36_000),
        "75% occupancy, limited by registers and shared memory \
         (at 32 registers and 32256 B of shared memory: 88%)"
    );
    assert_eq!(
        explain("sm_86", 32, 1, 1024, 0),
        "67% occupancy, limited by block size (at 768 threads: 100%)"
    );
    assert_eq!(
        explain("sm_90", 32, 1, 32, 0),
        "50% occupancy, limited by block slots (at 64 threads: 100%)"
    );
    assert_eq!(
        explain("sm_120", 32, 2, 64, 0),
        "50% occupancy, limited by barriers (at 1 barrier: 100%)"
    );
    assert_eq!(
        explain("sm_90", 128, 1, 1024, 0),
        "0% occupancy, limited by registers (at 64 registers: 50%)"
    );
}

#[test]
fn absurd_requests_do_not_fit() {
    let huge = kernel(u32::MAX, u32::MAX, u32::MAX, u32::MAX);
    for limits in Arch::known().map(|arch| arch.limits().unwrap()) {
        for threads in [0, 1, 1025, u32::MAX] {
            let occupancy = limits.occupancy(&huge, threads, usize::MAX);
            assert_eq!(occupancy.blocks_per_sm, 0);
            assert!(occupancy.step_up().unwrap().fraction > 0.0);
        }
        assert_eq!(
            limits.best_block(&Resources::new(8), None, |_| usize::MAX),
            None
        );
        assert_eq!(limits.best_block(&kernel(8, 0, 1, 0), None, |_| 0), None);
    }
}

#[test]
fn architectures_parse_as_people_type_them() {
    for text in [
        "8.6",
        "86",
        "sm86",
        "SM_86",
        " sm-86 ",
        "compute_86",
        "sm_8.6",
        "cc 8.6",
    ] {
        assert_eq!(text.parse(), Ok(Arch::new(8, 6)), "{text}");
    }
    assert_eq!("sm_90a".parse(), Ok(Arch::new(9, 0)));
    assert_eq!("compute_100f".parse(), Ok(Arch::new(10, 0)));
    for text in ["", "9", "sm_", "8.", "8.60", "4090", "+86", "8é", "H100"] {
        assert!(text.parse::<Arch>().is_err(), "{text}");
    }
    let unknown = Arch::new(6, 1).limits().unwrap_err().to_string();
    assert!(
        unknown.contains("does not know sm_61; it knows sm_70, "),
        "{unknown}"
    );
}

#[test]
fn profiles_are_found_as_people_type_them() {
    for (text, name) in [
        ("rtx-4090", "RTX 4090"),
        ("RTX4090", "RTX 4090"),
        ("4090", "RTX 4090"),
        ("NVIDIA GeForce RTX 4090", "RTX 4090"),
        ("Tesla T4", "T4"),
        ("NVIDIA A100-PCIE-40GB", "A100"),
        ("NVIDIA H100 80GB HBM3", "H100"),
        ("NVIDIA H100 PCIe", "H100 PCIe"),
    ] {
        assert_eq!(Profile::named(text).unwrap().name, name);
    }
    for profile in Profile::all() {
        assert!(profile.arch.limits().is_ok());
        assert_eq!(Profile::named(&profile.name), Ok(profile));
    }
    let error = |text| Profile::named(text).unwrap_err().to_string();
    assert!(error("RTX 3090 Ti").contains("did you mean RTX 3090?"));
    assert!(error("toaster").starts_with("unknown device `toaster`; the built-in ones are V100"));
}
