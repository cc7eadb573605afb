//! The names of `occ_runtime`, apart from `model`.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt::{Debug, Display};
use std::hash::Hash;
use std::path::PathBuf;
use std::rc::Rc;
use std::sync::Arc;

use occ_runtime::cudarc::driver::sys::{CUdeviceptr, CUfunction};
use occ_runtime::cudarc::driver::{
    CudaContext, CudaFunction, CudaModule, CudaSlice, CudaStream, CudaView, CudaViewMut,
    DeviceRepr, DriverError, LaunchConfig, SyncOnDrop, UnifiedSlice, UnifiedView, UnifiedViewMut,
};
use occ_runtime::cudarc::nvrtc::Ptx;
use occ_runtime::{
    BestBlock, Buffer, BufferMut, Dim3, Error, Held, Holdable, ImageData, Kernel, KernelSource,
    KernelType, LaunchOptions, Module, Origin, Owner, Plan, RawBuffer, Resources, Result, Shape,
    Smem, cluster, context, device_count, hold, set_tune_file, sm_count,
};

type Context = Arc<CudaContext>;
type Slice = CudaSlice<u8>;

functions! {
    context => fn(usize) -> Result<Context>;
    device_count => fn() -> Result<usize>;
    sm_count => fn(&Context) -> Result<u32>;
    set_tune_file => fn(&'static str) -> Result<()>;
    cluster::occupancy_map => fn(&Context) -> Result<BTreeMap<u32, u32>>;
    cluster::max_active_clusters => fn(&Context, u32) -> Result<u32>;

    Module::load => fn(&Context, String) -> Result<Module>;
    Module::from_cudarc => fn(&Context, Arc<CudaModule>) -> Result<Module>;
    Module::kernel => fn(&Module, &str) -> Result<Kernel>;
    Module::entries => fn(&Module) -> Vec<String>;

    Kernel::from_cudarc => fn(&Context, CudaFunction) -> Result<Kernel>;
    Kernel::name => fn(&Kernel) -> &str;
    Kernel::cu_function => fn(&Kernel) -> CUfunction;
    Kernel::resources => fn(&Kernel) -> Resources;
    Kernel::best_block => fn(&Kernel, Smem<'_>, Option<u32>) -> Result<BestBlock>;
    Kernel::active_blocks_per_sm => fn(&Kernel, u32, Smem<'_>) -> Result<u32>;
    Kernel::available_dynamic_smem => fn(&Kernel, u32, Dim3) -> Result<usize>;
    Kernel::active_clusters => fn(&Kernel, u32, Dim3, Smem<'_>) -> Result<u32>;
    Kernel::max_cluster_size => fn(&Kernel, u32, Smem<'_>) -> Result<u32>;

    |on| LaunchOptions::on(on).block((8, 8)).max_sms(1_u32).dry_run() => fn(&CudaStream) -> LaunchOptions<'_>;
    |on| on.into() => fn(&Arc<CudaStream>) -> LaunchOptions<'_>;
    |on| on.into() => fn(&mut Arc<CudaStream>) -> LaunchOptions<'_>;
    Plan::is_empty => fn(&Plan) -> bool;
    Plan::into => fn(Plan) -> LaunchConfig;
    Dim3::into => fn(Dim3) -> (u32, u32, u32);
    Error::from => fn(DriverError) -> Error;
    RawBuffer::new => unsafe fn(CUdeviceptr, usize) -> RawBuffer<u8>;

    |on, a, b| hold(on, (a, b), |(a, b)| Ok(a.len() + b.len())) => fn(&CudaStream, &Slice, &mut Slice) -> Result<usize>;
    Held::is_empty => fn(&Held<'static, u8>) -> bool;
    <Slice as Buffer<u8>>::is_empty => fn(&Slice) -> bool;
}

const _: () = assert!(Dim3::new(2, 3, 4).count() == 24 && Resources::new(40).registers == 40);

// These are exhaustive, so they cannot even grow.
const _: Dim3 = Dim3 { x: 1, y: 1, z: 1 };
const _: fn(Smem<'_>) -> usize = |smem| match smem {
    Smem::Fixed(bytes) => bytes,
    Smem::Fn(bytes) => bytes(32_u32),
};

fields! {
    Dim3 { x: u32, y: u32, z: u32 }
    BestBlock { threads: u32, smem: usize, resident_blocks: u32 }
    Plan {
        grid: Dim3, block: Dim3, smem: usize, cluster: Option<Dim3>, blocks_per_sm: u32,
        resident_blocks: u32, occupancy: f32, origin: Origin
    }
    Resources {
        registers: u32, static_smem: usize, local_bytes: usize, barriers: Option<u32>, max_threads: u32
    }
}

variants! { Origin: Occupancy, Caller, Measured, Stored }
variants! {
    Error:
    NoDriver,
    OldDriver { version: (u32, u32) },
    NoDevice { ordinal: usize, count: usize },
    Driver { kernel: Option<String>, action: &'static str, source: DriverError },
    Image { image: String, reason: String },
    PtxVersion { image: String, version: (u32, u32), driver: (u32, u32), log: String },
    Load { image: String, reason: String, source: DriverError },
    Entry { kernel: String, image: String, reason: String },
    Signature { kernel: String, reason: String },
    Requires { kernel: String, condition: &'static str },
    Value { kernel: String, name: &'static str, value: String, expected: &'static str },
    SharedMemory { kernel: String, requested: usize, limit: usize, device: String },
    Block { kernel: String, block: Dim3, reason: String },
    Grid { kernel: String, axis: char, blocks: u64, limit: u32 },
    Index { kernel: String, index: &'static str, reaches: u128, limit: u64 },
    NotResident { kernel: String, blocks: u64, resident: u32 },
    Cluster { kernel: String, cluster: Dim3, reason: String },
    ClusterSize { kernel: Option<String>, size: u64 },
    ClusterDoesNotFit { kernel: Option<String>, size: u32, device: String },
    Foreign { kernel: String, parameter: &'static str, reason: &'static str },
    Unsupported { kernel: String, reason: String },
    TuneFile { path: PathBuf, reason: String },
}

/// A user's own type, with just the items that the traits required.
struct Own(RawBuffer<u8>);

// SAFETY: it lends what the `RawBuffer` does.
unsafe impl Buffer<u8> for Own {
    fn len(&self) -> usize {
        self.0.len()
    }

    fn owner(&self) -> Owner<'_> {
        Owner::UNTRACKED
    }

    fn lend<'a>(&'a self, stream: &'a CudaStream) -> (CUdeviceptr, SyncOnDrop<'a>) {
        self.0.lend(stream)
    }
}

// SAFETY: as for `Buffer`.
unsafe impl BufferMut<u8> for Own {
    fn lend_mut<'a>(&'a mut self, stream: &'a CudaStream) -> (CUdeviceptr, SyncOnDrop<'a>) {
        self.0.lend_mut(stream)
    }
}

// SAFETY: it is an address and a length.
unsafe impl DeviceRepr for Own {}

impl KernelType for Own {
    const SUFFIX: &'static str = "own";
}

const _: () = assert!(Own::CPP_NAME.len() == Own::SUFFIX.len());

type Ref = &'static Slice;

implement! {
    [Send + Sync + Debug + Clone + KernelSource] for Module, Kernel;
    [KernelSource] for &Module, Arc<Kernel>;
    [Send + Sync + Debug + Copy] for Owner<'_>, RawBuffer<u8>, LaunchOptions<'_>;
    [Send + Sync + Debug + Copy + Eq] for Dim3, BestBlock, Origin, Resources;
    [Send + Sync + Debug + Copy + PartialEq + Display] for Plan, Dim3;
    [Send + Sync + Clone + std::error::Error] for Error;
    [Debug + Copy] for Smem<'_>;
    [Hash] for Dim3;
    [Shape] for u8, u16, u32, u64, usize, i8, i16, i32, i64, isize, (u8, i64), (u8, u32, usize), Dim3;
    [KernelType] for bool, u8, u16, u32, u64, i8, i16, i32, i64, f32, f64,
        half::f16, half::bf16, float8::F8E4M3, float8::F8E5M2;
    [ImageData] for str, String, Cow<'_, str>, Box<str>, Arc<str>, &str, Ptx,
        [u8], Vec<u8>, Cow<'_, [u8]>, Box<[u8]>, Arc<[u8]>, [u8; 4];
    [Buffer<u8>] for CudaView<'_, u8>, UnifiedView<'_, u8>, &Slice, Rc<Slice>, Arc<Slice>;
    [BufferMut<u8>] for Slice, CudaViewMut<'_, u8>, UnifiedSlice<u8>, UnifiedViewMut<'_, u8>,
        &mut Slice, Box<Slice>, RawBuffer<u8>, Held<'_, u8>, Own;
    [Holdable<'static, u8>] for Ref, &'static mut Slice, Vec<Ref>, [Ref; 2];
    [Holdable<'static, (u8, u8, u8)>] for (Ref, Ref, Ref);
}
