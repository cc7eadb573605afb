//! The simulator behaves as the real driver was seen to. These tests use plain cudarc, not occ.

mod recorded;
mod refusals;

use std::sync::Arc;

use cudarc::driver::sys::{self, CUfunction_attribute as Attribute, CUresult};
use cudarc::driver::{CudaContext, CudaFunction};
use occ_sim::{Gpu, KernelSpec, Profile};

const DYNAMIC_LIMIT: Attribute = Attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
const NON_PORTABLE: Attribute = Attribute::CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED;

fn open(profile: Profile) -> (Gpu, Arc<CudaContext>) {
    let gpu = Gpu::new(profile);
    (gpu, CudaContext::new(gpu.ordinal()).unwrap())
}

fn ptx(directives: &str) -> String {
    format!(".version 8.0\n.target sm_75\n.visible .entry k() {directives} {{ ret; }}\n")
}

/// Loads a kernel with no parameters.
fn load(gpu: Gpu, ctx: &Arc<CudaContext>, directives: &str, spec: KernelSpec) -> CudaFunction {
    gpu.define("k", spec);
    ctx.load_module(ptx(directives).into())
        .unwrap()
        .load_function("k")
        .unwrap()
}

fn raise_limit(ctx: &CudaContext, function: &CudaFunction) {
    let opt_in = sys::CUdevice_attribute::CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN;
    let most = ctx.attribute(opt_in).unwrap() - function.shared_size_bytes().unwrap();
    function.set_attribute(DYNAMIC_LIMIT, most).unwrap();
}

/// The grid and block of `cuOccupancyMaxPotentialBlockSize`.
fn best_block(
    function: &CudaFunction,
    callback: sys::CUoccupancyB2DSize,
    smem: usize,
    limit: i32,
) -> (i32, i32) {
    let (mut grid, mut block) = (0, 0);
    // SAFETY: the function is loaded, and both outputs are valid places.
    let status = unsafe {
        sys::cuOccupancyMaxPotentialBlockSize(
            &mut grid,
            &mut block,
            function.cu_function(),
            callback,
            smem,
            limit,
        )
    };
    status.result().unwrap();
    (grid, block)
}

extern "C" fn per_thread<const BYTES: usize>(threads: i32) -> usize {
    threads as usize * BYTES
}

#[derive(Clone, Copy)]
struct Shape {
    grid: [u32; 2],
    block: u32,
    smem: u32,
    cluster: Option<u32>,
    cooperative: bool,
}

const SMALL: Shape = Shape {
    grid: [1, 1],
    block: 128,
    smem: 0,
    cluster: None,
    cooperative: false,
};

impl Shape {
    fn with_config(
        self,
        call: impl FnOnce(&sys::CUlaunchConfig) -> CUresult,
    ) -> Result<(), CUresult> {
        use sys::CUlaunchAttributeID as Id;
        let attribute = |id| sys::CUlaunchAttribute {
            id,
            pad: [0; 4],
            value: sys::CUlaunchAttributeValue { pad: [0; 64] },
        };
        let mut attributes = vec![attribute(Id::CU_LAUNCH_ATTRIBUTE_COOPERATIVE)];
        attributes[0].value.cooperative = self.cooperative.into();
        if let Some(size) = self.cluster {
            let mut cluster = attribute(Id::CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION);
            cluster.value.clusterDim.x = size;
            cluster.value.clusterDim.y = 1;
            cluster.value.clusterDim.z = 1;
            attributes.push(cluster);
        }
        let status = call(&sys::CUlaunchConfig {
            gridDimX: self.grid[0],
            gridDimY: self.grid[1],
            gridDimZ: 1,
            blockDimX: self.block,
            blockDimY: 1,
            blockDimZ: 1,
            sharedMemBytes: self.smem,
            hStream: std::ptr::null_mut(),
            attrs: attributes.as_mut_ptr(),
            numAttrs: attributes.len() as u32,
        });
        status.result().map_err(|error| error.0)
    }

    fn launch(self, function: &CudaFunction) -> Result<(), CUresult> {
        let none = std::ptr::null_mut();
        // SAFETY: the kernel has no parameters and runs no code.
        self.with_config(|config| unsafe {
            sys::cuLaunchKernelEx(config, function.cu_function(), none, none)
        })
    }

    fn active_clusters(self, function: &CudaFunction) -> Result<i32, CUresult> {
        let mut count = 0;
        // SAFETY: the function is loaded, and `count` is a valid place.
        self.with_config(|config| unsafe {
            sys::cuOccupancyMaxActiveClusters(&mut count, function.cu_function(), config)
        })?;
        Ok(count)
    }

    fn one_cluster_of(self, size: u32) -> Self {
        Self {
            grid: [size, 1],
            cluster: Some(size),
            ..self
        }
    }
}
