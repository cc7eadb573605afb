//! How a guarded copy tells the host of a stray access, with nobody waiting.
//!
//! A mailbox is zeroed, mapped host memory, which serves one copy. Its first word says whether it is full. A thread
//! fills it only while it is empty, and sets that word last. The host reads it only while it is full, and then clears
//! that word. So no report is torn, and a stray access goes unreported only while another waits in the same mailbox.

/// The words before those that repeat the launch's last parameter.
const HEADER_WORDS: usize = 10;

/// The `u64`s in the last parameter of a copy.
pub const fn bounds_words(buffers: usize) -> usize {
    1 + 2 * buffers
}

/// The `u64`s in a mailbox.
pub const fn mailbox_words(buffers: usize) -> usize {
    HEADER_WORDS + bounds_words(buffers)
}

/// An access that was skipped, with what must be known of its launch to explain it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Report {
    /// Its position in [`Guarded::sites`](super::Guarded::sites).
    pub site: usize,
    /// Its address, or an offset: see [`Site::only_variable`](crate::checked::Site::only_variable).
    pub address: u64,
    /// The bytes of dynamic shared memory.
    pub smem: usize,
    /// `blockIdx`.
    pub block: [u32; 3],
    /// `threadIdx`.
    pub thread: [u32; 3],
    /// The address and the length in bytes of each buffer.
    pub buffers: Vec<(u64, u64)>,
}

impl Report {
    /// Reads the words of a mailbox. `None` if it is empty.
    pub fn read(words: &[u64]) -> Option<Self> {
        let (&[full, site, address, smem, bx, by, bz, tx, ty, tz], bounds) =
            words.split_first_chunk::<HEADER_WORDS>()?;
        let pairs = bounds.get(1..)?.chunks_exact(2);
        (full != 0).then(|| Self {
            site: site as usize,
            address,
            smem: smem as usize,
            block: [bx, by, bz].map(|it| it as u32),
            thread: [tx, ty, tz].map(|it| it as u32),
            buffers: pairs.map(|pair| (pair[0], pair[1])).collect(),
        })
    }
}
