//! Replays the recorded answers.

use std::collections::HashMap;

use super::*;

fn numbers<const N: usize>(row: &str) -> [usize; N] {
    let fields: Vec<_> = row.split(',').map(|field| field.parse().unwrap()).collect();
    fields.try_into().unwrap()
}

/// The kernels of a table, each loaded once and with its limit raised, as when it was recorded.
struct Kernels {
    gpu: Gpu,
    ctx: Arc<CudaContext>,
    loaded: HashMap<[usize; 4], CudaFunction>,
}

impl Kernels {
    fn new(profile: Profile) -> Self {
        let (gpu, ctx) = open(profile);
        Self {
            gpu,
            ctx,
            loaded: HashMap::new(),
        }
    }

    fn get(
        &mut self,
        key @ [registers, static_smem, barriers, max_threads]: [usize; 4],
    ) -> &CudaFunction {
        self.loaded.entry(key).or_insert_with(|| {
            let spec = KernelSpec::new()
                .registers(registers as u32)
                .static_smem(static_smem)
                .barriers(barriers as u32);
            // Only this limit came from `__launch_bounds__`; the others follow from the registers.
            let directives = if max_threads == 200 {
                ".maxntid 200"
            } else {
                ""
            };
            let function = load(self.gpu, &self.ctx, directives, spec);
            raise_limit(&self.ctx, &function);
            function
        })
    }
}

fn active_blocks(function: &CudaFunction, block: usize, smem: usize) -> usize {
    function
        .occupancy_max_active_blocks_per_multiprocessor(block as u32, smem, None)
        .unwrap() as usize
}

#[test]
fn active_blocks_are_the_h200s() {
    let mut kernels = Kernels::new(Profile::h200());
    let rows: Vec<_> = include_str!("../../data/h200/active-blocks.csv")
        .lines()
        .skip(1)
        .collect();
    assert_eq!(rows.len(), 4212);
    for row in rows {
        let [kernel @ .., block, smem, blocks] = numbers::<7>(row);
        let function = kernels.get(kernel);
        assert_eq!(
            function.max_threads_per_block(),
            Ok(kernel[3] as i32),
            "{row}"
        );
        assert_eq!(active_blocks(function, block, smem), blocks, "{row}");
    }
}

#[test]
fn best_blocks_are_the_h200s() {
    let mut kernels = Kernels::new(Profile::h200());
    let rows: Vec<_> = include_str!("../../data/h200/potential-block-size.csv")
        .lines()
        .skip(1)
        .collect();
    assert_eq!(rows.len(), 648);
    for row in rows {
        let [kernel @ .., fixed, each, limit, grid, block] = numbers::<9>(row);
        let callback: sys::CUoccupancyB2DSize = match each {
            0 => None,
            4 => Some(per_thread::<4>),
            100 => Some(per_thread::<100>),
            128 => Some(per_thread::<128>),
            300 => Some(per_thread::<300>),
            1024 => Some(per_thread::<1024>),
            8000 => Some(per_thread::<8000>),
            _ => panic!("no callback for {row}"),
        };
        let answer = best_block(kernels.get(kernel), callback, fixed, limit as i32);
        assert_eq!(answer, (grid as i32, block as i32), "{row}");
    }
}

#[test]
fn other_generations_agree_with_nvidias_calculator() {
    let models = [
        ("sm_75,", "t4"),
        ("sm_80,", "a100"),
        ("sm_86,", "rtx3090"),
        ("sm_89,", "l4"),
        ("sm_90,", "h100_pcie"),
    ];
    for (arch, model) in models {
        let mut kernels = Kernels::new(Profile::named(model).unwrap());
        let table = include_str!("../../data/occupancy-by-arch.csv");
        let rows: Vec<_> = table
            .lines()
            .filter_map(|row| row.strip_prefix(arch))
            .collect();
        assert_eq!(rows.len(), 250);
        for row in rows {
            let [registers, static_smem, barriers, block, smem, blocks] = numbers(row);
            let function = kernels.get([registers, static_smem, barriers, 1024]);
            assert_eq!(active_blocks(function, block, smem), blocks, "{arch}{row}");
        }
    }
}

#[test]
fn attributes_are_the_h200s() {
    let (_, ctx) = open(Profile::h200());
    assert_eq!(ctx.name().unwrap(), "NVIDIA H200");
    assert_eq!(ctx.compute_capability(), Ok((9, 0)));

    // Through a plain integer, since cudarc's enum lacks some of these under older version features.
    type Get = unsafe extern "C" fn(*mut i32, u32, i32) -> CUresult;
    let mut address = std::ptr::null_mut();
    // SAFETY: the name is a C string, `address` a valid place, and `Get` the function's signature.
    let get = unsafe {
        let name = c"cuDeviceGetAttribute".as_ptr();
        sys::cuGetProcAddress_v2(name, &mut address, 12000, 0, std::ptr::null_mut())
            .result()
            .unwrap();
        std::mem::transmute::<*mut std::ffi::c_void, Option<Get>>(address).unwrap()
    };
    for row in include_str!("../../data/h200/device-attributes.csv")
        .lines()
        .skip(1)
    {
        let fields: Vec<_> = row.split(',').collect();
        let mut value = 0;
        // SAFETY: `value` is a valid place.
        unsafe { get(&mut value, fields[0].parse().unwrap(), ctx.cu_device()) }
            .result()
            .unwrap();
        assert_eq!(value.to_string(), fields[2], "{row}");
    }
}

fn cluster_table(function: &CudaFunction, block: u32, smem: u32) -> [i32; 16] {
    let shape = Shape {
        block,
        smem,
        ..SMALL
    };
    std::array::from_fn(|n| {
        shape
            .one_cluster_of(n as u32 + 1)
            .active_clusters(function)
            .unwrap()
    })
}

#[test]
fn clusters_are_the_h200s() {
    let (gpu, ctx) = open(Profile::h200());
    let function = load(gpu, &ctx, "", KernelSpec::new());
    raise_limit(&ctx, &function);
    assert_eq!(SMALL.active_clusters(&function), Ok(0));
    assert_eq!(SMALL.one_cluster_of(8).active_clusters(&function), Ok(124));
    assert_eq!(
        SMALL.one_cluster_of(9).active_clusters(&function),
        Err(CUresult::CUDA_ERROR_INVALID_CLUSTER_SIZE)
    );

    function.set_attribute(NON_PORTABLE, 1).unwrap();
    assert_eq!(
        cluster_table(&function, 256, 232_448),
        [132, 66, 39, 30, 22, 17, 15, 15, 9, 7, 7, 7, 7, 7, 7, 7]
    );
    assert_eq!(
        cluster_table(&function, 1024, 4096),
        [
            264, 132, 79, 62, 47, 39, 32, 30, 23, 21, 16, 16, 14, 14, 14, 14
        ]
    );
    for block in [128, 256] {
        let recorded = [
            1056, 528, 327, 248, 193, 163, 139, 124, 102, 88, 81, 74, 67, 65, 58, 58,
        ];
        assert_eq!(cluster_table(&function, block, 1024), recorded);
    }
    assert!(SMALL.one_cluster_of(17).active_clusters(&function).unwrap() > 0);
}

#[test]
fn a_green_context_has_fewer_clusters_but_the_same_attribute() {
    let gpu = Gpu::new(Profile::h200());
    let (ordinal, raw) = (gpu.ordinal(), gpu.green_context(32));
    // SAFETY: the context is new, on this device, and has no other owner.
    let ctx =
        unsafe { CudaContext::from_raw_context(ordinal, ordinal as i32, raw.cast()) }.unwrap();
    let function = load(gpu, &ctx, "", KernelSpec::new());
    raise_limit(&ctx, &function);
    function.set_attribute(NON_PORTABLE, 1).unwrap();
    assert_eq!(
        cluster_table(&function, 256, 232_448),
        [32, 16, 8, 8, 4, 4, 4, 4, 0, 0, 0, 0, 0, 0, 0, 0]
    );
    assert_eq!(
        ctx.attribute(sys::CUdevice_attribute::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT),
        Ok(132)
    );
}
