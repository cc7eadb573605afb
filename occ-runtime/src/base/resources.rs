//! What a compiled kernel takes from a multiprocessor.

/// The resources of a compiled kernel, which decide its occupancy.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Resources {
    /// Registers per thread.
    pub registers: u32,
    /// Bytes of `__shared__` memory per block, not counting the dynamic part.
    pub static_smem: usize,
    /// Bytes of local memory (stack and spills) per thread.
    pub local_bytes: usize,
    /// Hardware barriers per block. Only a cubin states them; the driver does not.
    pub barriers: Option<u32>,
    /// The most threads in a block that the kernel allows.
    pub max_threads: u32,
}

impl Resources {
    /// A kernel that uses `registers` per thread and nothing else; set the other fields as needed.
    pub const fn new(registers: u32) -> Self {
        Self {
            registers,
            static_smem: 0,
            local_bytes: 0,
            barriers: None,
            max_threads: 1024,
        }
    }
}
