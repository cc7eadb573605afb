//! What a test says about a kernel, in place of compiling and running it.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use crate::driver::memory::Memory;
use crate::log::Launch;

type Effect = dyn Fn(&mut Running<'_>) + Send + Sync;
type Timing = dyn Fn(&Launch) -> Duration + Send + Sync;

/// How an entry behaves. By default it has the resources that a cubin states, or else 16 registers
/// and one barrier; it changes nothing and takes 10 µs.
#[derive(Clone, Default)]
#[must_use]
pub struct KernelSpec {
    pub(crate) registers: Option<u32>,
    pub(crate) static_smem: Option<usize>,
    pub(crate) barriers: Option<u32>,
    pub(crate) effect: Option<Arc<Effect>>,
    timing: Option<Arc<Timing>>,
}

impl KernelSpec {
    /// The default behaviour.
    pub fn new() -> Self {
        Self::default()
    }

    /// Registers per thread.
    pub fn registers(self, registers: u32) -> Self {
        Self {
            registers: Some(registers),
            ..self
        }
    }

    /// Bytes of static shared memory.
    pub fn static_smem(self, bytes: usize) -> Self {
        Self {
            static_smem: Some(bytes),
            ..self
        }
    }

    /// Hardware barriers per block.
    pub fn barriers(self, barriers: u32) -> Self {
        Self {
            barriers: Some(barriers),
            ..self
        }
    }

    /// Runs once for each launch, and must not call the driver. If it panics, the launch fails
    /// with `ILLEGAL_ADDRESS`.
    pub fn effect(self, effect: impl Fn(&mut Running<'_>) + Send + Sync + 'static) -> Self {
        Self {
            effect: Some(Arc::new(effect)),
            ..self
        }
    }

    /// How far a launch moves the device's clock, which timed events read.
    pub fn duration(self, timing: impl Fn(&Launch) -> Duration + Send + Sync + 'static) -> Self {
        Self {
            timing: Some(Arc::new(timing)),
            ..self
        }
    }

    /// What the kernels in occ's own `pool.ptx` do, by entry.
    pub(crate) fn built_in() -> HashMap<String, Self> {
        fn fill(run: &mut Running, bytes: &[u8]) {
            let to = run.launch.integer(0);
            run.bytes(to, bytes.len()).copy_from_slice(bytes);
        }
        // Only a copy looks at the alignment before it moves 16 bytes at a time.
        let aligned = |run: &mut Running, bytes: &[u8]| {
            assert!(run.launch.integer(0).is_multiple_of(16), "misaligned");
            fill(run, bytes);
        };
        let clear =
            Self::new().effect(move |run| aligned(run, &vec![0; run.launch.integer(1) as usize]));
        let put = Self::new().effect(move |run| {
            let launch = run.launch;
            aligned(run, &launch.args[2][..launch.integer(1) as usize]);
        });
        let copy = Self::new().effect(|run| {
            let (from, len) = (run.launch.integer(1), run.launch.integer(2) as usize);
            let bytes = run.bytes(from, len).to_vec();
            fill(run, &bytes);
        });
        HashMap::from([
            ("occ_clear".into(), clear),
            ("occ_copy".into(), copy),
            ("occ_put_short".into(), put.clone()),
            ("occ_put_long".into(), put),
        ])
    }

    pub(crate) fn duration_of(&self, launch: &Launch) -> Duration {
        self.timing
            .as_ref()
            .map_or(Duration::from_micros(10), |timing| timing(launch))
    }
}

/// A launch in progress, as its effect sees it.
pub struct Running<'a> {
    /// The shape and the arguments.
    pub launch: &'a Launch,
    pub(crate) memory: &'a mut Memory,
}

impl Running<'_> {
    /// The `len` bytes at `address`. Panics unless they lie inside one live allocation.
    pub fn bytes(&mut self, address: u64, len: usize) -> &mut [u8] {
        let bytes = self.memory.bytes(address, len);
        bytes.expect("access outside an allocation")
    }

    /// The first `len` 32-bit words behind pointer parameter `index`. Panics unless they are
    /// aligned and lie inside one live allocation.
    pub fn words(&mut self, index: usize, len: usize) -> &mut [u32] {
        self.words_at(index, 0, len)
    }

    /// The same for the pointer at byte `offset` of a struct or an array.
    pub fn words_at(&mut self, index: usize, offset: usize, len: usize) -> &mut [u32] {
        let address = self.launch.args[index][offset..]
            .first_chunk()
            .expect("a pointer");
        let bytes = self
            .memory
            .bytes(u64::from_le_bytes(*address), len * size_of::<u32>());
        // SAFETY: any four bytes are a `u32`.
        let (before, words, _) =
            unsafe { bytes.expect("access outside an allocation").align_to_mut() };
        assert!(before.is_empty(), "misaligned access");
        words
    }
}
