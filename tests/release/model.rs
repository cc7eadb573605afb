//! The names of `occ_runtime::model`.

use std::borrow::Cow;
use std::error::Error;
use std::fmt::{Debug, Display};
use std::hash::Hash;
use std::str::FromStr;
use std::sync::Arc;

use cudarc::driver::CudaContext;
use occ_runtime::model::{
    Arch, Limiter, Limits, Occupancy, ParseArchError, Preview, Profile, StepUp, UnknownArch,
    UnknownDevice,
};
use occ_runtime::{BufferMut, LaunchOptions, Resources, Result};

type SmemFn = fn(u32) -> usize;
type ThreadsAndBlocks = Option<(u32, u32)>;

functions! {
    Arch::limits => fn(Arch) -> Result<Limits, UnknownArch>;
    || Arch::known().collect() => fn() -> Vec<Arch>;
    Limits::occupancy => fn(&Limits, &Resources, u32, usize) -> Occupancy;
    Limits::best_block => fn(&Limits, &Resources, Option<u32>, SmemFn) -> ThreadsAndBlocks;
    |occupancy| occupancy.limiters().collect() => fn(&Occupancy) -> Vec<Limiter>;
    Occupancy::step_up => fn(&Occupancy) -> Option<StepUp>;
    Preview::new => fn(&Profile, &[u8]) -> Result<Preview>;
    |len| len_of(Preview::buffer::<f32>(len)) => fn(usize) -> usize;
    |preview| preview.into() => fn(&Preview) -> LaunchOptions<'_>;
    Profile::of => fn(&Arc<CudaContext>) -> Result<Profile>;
    Profile::new => fn(String, Arch, u32) -> Profile;
    Profile::new => fn(&'static str, Arch, u32) -> Profile;
    || Profile::all().collect() => fn() -> Vec<Profile>;
    Profile::named => fn(&str) -> Result<Profile, UnknownDevice>;
}

fn len_of(buffer: impl BufferMut<f32>) -> usize {
    buffer.len()
}

const _: () = assert!(Arch::new(8, 6).major() == 8 && Arch::new(8, 6).minor() == 6);

fields! {
    Limits {
        max_threads_per_sm: u32, max_blocks_per_sm: u32, registers_per_sm: u32, smem_per_sm: usize,
        max_smem_per_block: usize
    }
    Occupancy { blocks_per_sm: u32, warps_per_sm: u32, fraction: f32, limiter: Limiter }
    Profile { name: Cow<'static, str>, arch: Arch, sm_count: u32 }
    StepUp {
        threads: Option<u32>, registers: Option<u32>, smem: Option<usize>, barriers: Option<u32>,
        fraction: f32
    }
}

variants! { Limiter: None, BlockSize, BlockSlots, Registers, SharedMemory, Barriers }

implement! {
    [Send + Sync + Debug] for Preview;
    [Send + Sync + Debug + Clone + Eq] for Profile, Limits;
    [Send + Sync + Debug + Copy + PartialEq + Display] for Arch, Limiter, Occupancy, StepUp;
    [Send + Sync + Clone + Eq + Error] for ParseArchError, UnknownArch, UnknownDevice;
    [Copy] for Limits, UnknownArch;
    [Eq + Hash] for Arch, Limiter;
    [Ord + FromStr<Err = ParseArchError>] for Arch;
}
