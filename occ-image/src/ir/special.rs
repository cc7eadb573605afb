//! The special registers.

/// A special register. A number is an axis, from 0 for x.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Special {
    /// `threadIdx`.
    Tid(u8),
    /// `blockDim`.
    Ntid(u8),
    /// `blockIdx`.
    Ctaid(u8),
    /// `gridDim`.
    Nctaid(u8),
    /// The cluster's index in the grid.
    ClusterId(u8),
    /// The number of clusters.
    NclusterId(u8),
    /// The block's index in its cluster.
    ClusterCtaid(u8),
    /// The size of a cluster.
    ClusterNctaid(u8),
    /// `%cluster_ctarank`.
    ClusterRank,
    /// `%cluster_nctarank`.
    ClusterSize,
    /// `%laneid`.
    LaneId,
    /// `%lanemask_lt` and its like.
    LaneMask,
    /// `%warpid`, which may change while a thread runs.
    WarpId,
    /// `%dynamic_smem_size`.
    DynamicSmemSize,
    /// `%total_smem_size` or `%aggr_smem_size`.
    TotalSmemSize,
    /// The offsets of the shared memory that the system reserves.
    ReservedSmem,
    /// `%envreg1` and its like. The driver passes the memory of a grid's barrier in these.
    Environment(u8),
    /// A clock, a counter or a number of the device, none of which tells threads apart.
    Device,
    /// One that is not known. It may stand for any other.
    Unknown,
}

impl Special {
    /// Whether the name stands for one register, which keeps its value while a thread runs.
    pub fn is_fixed(self) -> bool {
        !matches!(
            self,
            Self::LaneMask
                | Self::WarpId
                | Self::TotalSmemSize
                | Self::ReservedSmem
                | Self::Device
                | Self::Unknown
        )
    }

    pub(crate) fn named(name: &str) -> Self {
        if let [register @ .., b'.', axis @ b'x'..=b'z'] = name.as_bytes() {
            let axis = axis - b'x';
            return match register {
                b"%tid" => Self::Tid(axis),
                b"%ntid" => Self::Ntid(axis),
                b"%ctaid" => Self::Ctaid(axis),
                b"%nctaid" => Self::Nctaid(axis),
                b"%clusterid" => Self::ClusterId(axis),
                b"%nclusterid" => Self::NclusterId(axis),
                b"%cluster_ctaid" => Self::ClusterCtaid(axis),
                b"%cluster_nctaid" => Self::ClusterNctaid(axis),
                _ => Self::Unknown,
            };
        }
        let starts = |prefixes: &[&str]| prefixes.iter().any(|prefix| name.starts_with(prefix));
        match name {
            "%cluster_ctarank" => Self::ClusterRank,
            "%cluster_nctarank" => Self::ClusterSize,
            "%laneid" => Self::LaneId,
            "%warpid" => Self::WarpId,
            "%dynamic_smem_size" => Self::DynamicSmemSize,
            "%total_smem_size" | "%aggr_smem_size" => Self::TotalSmemSize,
            "%smid" | "%nsmid" | "%nwarpid" | "%gridid" => Self::Device,
            "%is_explicit_cluster" | "%current_graph_exec" => Self::Device,
            _ if starts(&["%lanemask_"]) => Self::LaneMask,
            _ if starts(&["%reserved_smem"]) => Self::ReservedSmem,
            _ if starts(&["%clock", "%globaltimer", "%pm"]) => Self::Device,
            _ => (name.strip_prefix("%envreg"))
                .and_then(|number| number.parse().ok())
                .map_or(Self::Unknown, Self::Environment),
        }
    }
}
