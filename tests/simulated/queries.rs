//! `Module` and `Kernel`, without the macro.

use std::panic::{AssertUnwindSafe, catch_unwind};

use cudarc::driver::LaunchConfig;
use occ_runtime::{BestBlock, Error, Kernel, Module, Smem, kernel};
use occ_sim::{KernelSpec, Live, Profile};

use crate::support::*;

const NONE: Smem = Smem::Fixed(0);

#[kernel(name = "{entry}", over = 5 * 1024)]
unsafe fn by_name(#[host] entry: &str);

fn load(rig: &Rig, entry: &str) -> Kernel {
    rig.module(SHAPES).kernel(entry).unwrap()
}

fn parts(best: occ_runtime::Result<BestBlock>) -> (u32, usize, u32) {
    best.map(|best| (best.threads, best.smem, best.resident_blocks))
        .unwrap()
}

#[test]
fn the_best_block_is_the_recorded_one() {
    let table = include_str!("../data/h200/potential-block-size.csv")
        .lines()
        .skip(1);
    let rig = Rig::h200();
    for row in table {
        let fields: Vec<u32> = row.split(',').map(|field| field.parse().unwrap()).collect();
        let [
            registers,
            static_smem,
            barriers,
            bound,
            fixed,
            each,
            limit,
            grid,
            block,
        ] = fields.try_into().unwrap();
        let spec = KernelSpec::new()
            .registers(registers)
            .static_smem(static_smem as usize)
            .barriers(barriers);
        let entry = if bound == 200 { "bounded_200" } else { "plain" };
        rig.gpu.define(entry, spec);

        let per_thread = |threads| (threads * each) as usize;
        let smem = if each == 0 {
            Smem::Fixed(fixed as usize)
        } else {
            Smem::Fn(&per_thread)
        };
        match load(&rig, entry).best_block(smem, Some(limit).filter(|&limit| limit > 0)) {
            Err(Error::SharedMemory { .. }) => assert_eq!(block, 0, "{row}"),
            best => assert_eq!(
                parts(best),
                (block, (fixed + each * block) as usize, grid),
                "{row}"
            ),
        }
    }
}

#[test]
fn the_best_block_obeys_what_the_driver_hides() {
    assert_eq!(
        parts(load(&Rig::h200(), "exactly_128").best_block(NONE, None)),
        (128, 0, 16 * SMS)
    );
    assert_eq!(
        parts(load(&Rig::green(32), "plain").best_block(NONE, None)),
        (1024, 0, 64)
    );
}

#[test]
fn a_panic_in_a_query_reaches_the_caller() {
    let kernel = load(&Rig::h200(), "plain");
    let panic = catch_unwind(AssertUnwindSafe(|| {
        kernel.best_block(Smem::Fn(&|_| panic!("no size")), None)
    }));
    assert_eq!(panic.unwrap_err().downcast_ref(), Some(&"no size"));
    assert_eq!(parts(kernel.best_block(NONE, None)), (1024, 0, 264));
}

#[test]
fn active_blocks_count_shared_memory_of_either_kind() {
    let kernel = load(&Rig::h200(), "plain");
    assert_eq!(kernel.active_blocks_per_sm(128, NONE).unwrap(), 16);
    assert_eq!(
        kernel
            .active_blocks_per_sm((16, 8), Smem::Fixed(40_000))
            .unwrap(),
        5
    );
    assert_eq!(
        kernel
            .active_blocks_per_sm(128, Smem::Fn(&|threads| threads as usize * 512))
            .unwrap(),
        3
    );
    assert_eq!(
        kernel
            .active_blocks_per_sm(128, Smem::Fixed(1 << 32))
            .unwrap(),
        0
    );
}

#[test]
fn a_block_that_cannot_launch_has_no_count() {
    let rig = Rig::h200();
    // The driver says 8.
    assert_error!(
        load(&rig, "bounded_200")
            .active_blocks_per_sm(256, NONE)
            .unwrap_err(),
        Error::Block { .. },
        "200"
    );
    assert_error!(
        load(&rig, "plain")
            .active_blocks_per_sm(0, NONE)
            .unwrap_err(),
        Error::Value { .. }
    );
    assert_error!(
        load(&rig, "plain").best_block(NONE, Some(0)).unwrap_err(),
        Error::Value { .. }
    );
}

#[test]
fn available_memory_is_the_most_that_keeps_the_blocks() {
    let rig = Rig::h200();
    rig.gpu.define("plain", KernelSpec::new().static_smem(1000));
    let kernel = load(&rig, "plain");
    for blocks in 1..=8 {
        let bytes = kernel.available_dynamic_smem(blocks, 256).unwrap();
        let active = |bytes| {
            kernel
                .active_blocks_per_sm(256, Smem::Fixed(bytes))
                .unwrap()
        };
        assert_eq!((active(bytes), active(bytes + 1)), (blocks, blocks - 1));
    }
    assert_error!(
        kernel.available_dynamic_smem(9, 256).unwrap_err(),
        Error::Block { .. },
        "8",
        "9"
    );
    assert_error!(
        kernel.available_dynamic_smem(0, 256).unwrap_err(),
        Error::Value { .. }
    );
}

#[test]
fn cluster_questions_get_the_recorded_answers() {
    let rig = Rig::h200();
    let kernel = load(&rig, "plain");
    assert_eq!(kernel.max_cluster_size(256, NONE).unwrap(), 16);
    let counts: Vec<_> = (1..=16)
        .map(|size| {
            kernel
                .active_clusters(size, 1024, Smem::Fixed(4096))
                .unwrap()
        })
        .collect();
    assert_eq!(
        counts,
        [
            264, 132, 79, 62, 47, 39, 32, 30, 23, 21, 16, 16, 14, 14, 14, 14
        ]
    );
    assert_eq!(
        kernel
            .active_clusters((2, 2), 256, Smem::Fixed(232_448))
            .unwrap(),
        30
    );
    assert_error!(
        kernel.active_clusters(17, 256, NONE).unwrap_err(),
        Error::ClusterSize { size: 17, .. }
    );

    let compiled = rig.module(HOPPER).kernel("in_fours").unwrap();
    assert_eq!(compiled.max_cluster_size(256, NONE).unwrap(), 4);
    assert_error!(
        compiled.active_clusters(2, 256, NONE).unwrap_err(),
        Error::Cluster { .. }
    );
}

#[test]
fn cluster_questions_know_smaller_and_older_devices() {
    assert_eq!(
        load(&Rig::green(32), "plain")
            .max_cluster_size(256, NONE)
            .unwrap(),
        8
    );
    let kernel = load(&Rig::new(Profile::a100()), "plain");
    assert_eq!(kernel.max_cluster_size(256, NONE).unwrap(), 1);
    assert_eq!(kernel.active_clusters(1, 256, NONE).unwrap(), 8 * 108);
    assert_error!(
        kernel.active_clusters(2, 256, NONE).unwrap_err(),
        Error::Cluster { .. },
        "sm_80"
    );
}

#[test]
fn resources_are_the_drivers() {
    let rig = Rig::h200();
    rig.gpu
        .define("plain", KernelSpec::new().registers(168).static_smem(512));
    let resources = load(&rig, "plain").resources();
    assert_eq!(
        (
            resources.registers,
            resources.static_smem,
            resources.max_threads
        ),
        (168, 512, 384)
    );
}

#[test]
fn queries_work_on_a_thread_with_no_context() {
    let kernel = load(&Rig::h200(), "plain");
    let queries: [fn(&Kernel) -> u32; 5] = [
        |kernel| kernel.best_block(NONE, None).unwrap().threads,
        |kernel| kernel.active_blocks_per_sm(256, NONE).unwrap(),
        |kernel| kernel.available_dynamic_smem(1, 256).unwrap() as u32,
        |kernel| kernel.active_clusters(4, 256, NONE).unwrap(),
        |kernel| kernel.max_cluster_size(256, NONE).unwrap(),
    ];
    let answers = std::thread::scope(|scope| {
        let kernel = &kernel;
        queries.map(|query| scope.spawn(move || query(kernel)).join().unwrap())
    });
    assert_eq!(answers, [1024, 8, 232_448, 248, 16]);
}

#[test]
fn a_kernel_keeps_its_module_and_context_until_it_drops() {
    let rig = Rig::h200();
    let (gpu, kernel) = (rig.gpu, load(&rig, "plain"));
    drop(rig);
    assert_eq!(
        gpu.live(),
        Live {
            contexts: 1,
            modules: 1,
            ..Live::default()
        }
    );
    assert_eq!(kernel.active_blocks_per_sm(256, NONE).unwrap(), 8);
    drop(kernel);
    assert_eq!(gpu.live(), Live::default());
}

#[test]
fn a_module_lists_its_entries() {
    let rig = Rig::h200();
    for module in [
        rig.module(HOPPER),
        Module::load(&rig.ctx, fatbin(&[HOPPER])).unwrap(),
    ] {
        assert_eq!(
            module.entries(),
            ["in_fours", "in_any_cluster", "in_pairs_at_most"]
        );
    }
}

#[test]
fn an_answer_for_a_cudarc_function_launches_through_cudarc() {
    let rig = Rig::h200();
    let function = rig
        .ctx
        .load_module(SHAPES.into())
        .unwrap()
        .load_function("plain")
        .unwrap();
    let kernel = Kernel::from_cudarc(&rig.ctx, function.clone()).unwrap();
    assert_eq!(
        (kernel.name(), kernel.cu_function()),
        ("plain", function.cu_function())
    );

    let (threads, smem, blocks) = parts(kernel.best_block(Smem::Fixed(65_536), Some(128)));
    assert_eq!((threads, blocks), (128, 3 * SMS));
    let config = LaunchConfig {
        grid_dim: (blocks, 1, 1),
        block_dim: (threads, 1, 1),
        shared_mem_bytes: smem as u32,
    };
    // SAFETY: the kernel has no parameters and does nothing.
    unsafe { rig.stream.launch_builder(&function).launch(config) }.unwrap();
}

#[test]
fn a_cudarc_module_shows_its_compiled_cluster_through_the_driver() {
    let rig = Rig::h200();
    let module =
        Module::from_cudarc(&rig.ctx, rig.ctx.load_module(HOPPER.into()).unwrap()).unwrap();
    // SAFETY: the kernel does nothing.
    let plan = rig.planned(unsafe { by_name(&rig.stream, &module, "in_fours") });
    assert_eq!(
        (plan.cluster.map(axes), plan.grid.x % 4),
        (Some([4, 1, 1]), 0)
    );
    drop(module);
    assert_eq!(rig.gpu.live().modules, 0);
}

#[test]
fn cudarc_handles_of_another_context_are_refused() {
    let (rig, other) = (Rig::h200(), Rig::h200());
    let foreign = other.ctx.load_module(SHAPES.into()).unwrap();
    let function = foreign.load_function("plain").unwrap();
    assert!(
        rig.refused(Kernel::from_cudarc(&rig.ctx, function))
            .to_string()
            .contains("context")
    );
    let kernel = Module::from_cudarc(&rig.ctx, foreign).and_then(|module| module.kernel("plain"));
    assert!(rig.refused(kernel).to_string().contains("context"));
}

#[test]
fn the_best_block_keeps_the_limit_and_counts_whole_clusters() {
    let rig = Rig::h200();
    let exact = rig.module(SHAPES).kernel("exactly_128").unwrap();
    assert_error!(
        exact.best_block(Smem::Fixed(0), Some(100)).unwrap_err(),
        Error::Block { .. },
        "100"
    );

    let ptx = ".version 8.0\n.target sm_90\n.address_size 64\n.entry four() .reqnctapercluster 4 { ret; }";
    let best = rig
        .module(ptx)
        .kernel("four")
        .unwrap()
        .best_block(Smem::Fixed(0), None)
        .unwrap();
    assert_eq!((best.threads, best.resident_blocks), (1024, 4 * 62));
}
