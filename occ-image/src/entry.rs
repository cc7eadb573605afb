//! What an image says about one kernel.

use crate::names;
use crate::signature::Param;

/// One kernel of an image. Shapes are `[x, y, z]`, with 1 for an axis that is left out.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Entry {
    /// The symbol that the driver knows it by; mangled, unless it is `extern "C"`.
    pub name: String,
    /// Its parameters, in order.
    pub params: Vec<Param>,
    /// `.maxntid`, from `__launch_bounds__`. Only the product of the axes limits a block.
    pub max_threads: Option<[u32; 3]>,
    /// `.reqntid`: the only block that launches.
    pub required_threads: Option<[u32; 3]>,
    /// `.reqnctapercluster`, from `__cluster_dims__`: the only cluster that launches.
    pub cluster: Option<[u32; 3]>,
    /// `.explicitcluster`: it must be launched in clusters.
    pub explicit_cluster: bool,
    /// `.maxclusterrank`: the most blocks in a cluster.
    pub max_cluster_blocks: Option<u32>,
    /// `.blocksareclusters`: a launch's grid counts clusters, so `cluster` times as many blocks run.
    #[doc(hidden)]
    pub blocks_are_clusters: bool,
    /// What it takes from an SM. Only a cubin says.
    pub resources: Option<ResourceUsage>,
}

/// What a compiled kernel takes from an SM.
///
/// In a relocatable cubin (`nvcc -rdc=true`), it leaves out whatever linking will add.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct ResourceUsage {
    /// Registers per thread.
    pub registers: u32,
    /// Bytes of static shared memory per block, without the part that the system reserves.
    pub static_smem: usize,
    /// Named barriers per block.
    pub barriers: u32,
    /// Bytes of local memory per thread.
    pub local_bytes: usize,
}

impl Entry {
    pub(crate) fn named(name: String) -> Self {
        Self {
            name,
            params: Vec::new(),
            max_threads: None,
            required_threads: None,
            cluster: None,
            explicit_cluster: false,
            max_cluster_blocks: None,
            blocks_are_clusters: false,
            resources: None,
        }
    }

    /// The name as source code spells it, without return type or parameters: `scale<float, 2>`.
    ///
    /// [`Image::find`](crate::Image::find) accepts it, unless overloads share it.
    pub fn display_name(&self) -> String {
        names::display_name(&self.name)
    }
}
