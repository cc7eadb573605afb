//! What a proof is made from, what it is asked, and what it answers.

use crate::body::Line;
use crate::ir::Value;
use crate::ptx::Space;
use crate::rewrite::Place;

/// A buffer that a binding passes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Buffer {
    /// `None` if the kernel reaches it only through a table of pointers or a tensor map.
    pub place: Option<Place>,
    /// Whether the kernel may write to it.
    pub is_mutable: bool,
    /// The size of an element.
    pub element_bytes: usize,
}

/// Bytes of the arguments that a proof reads. None is the address of a buffer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Number {
    /// The parameter's position.
    pub param: usize,
    /// Bytes into it.
    pub offset: usize,
    /// How many bytes: 8 at most.
    pub size: usize,
}

/// Where a buffer lies in one call.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Span {
    /// What the kernel is given. At 0 there is no memory, whatever the length.
    pub address: u64,
    /// Its length.
    pub bytes: u64,
}

/// The numbers of one call.
#[derive(Clone, Copy, Debug)]
pub struct Call<'a> {
    /// The bits of each of the proof's [`numbers`](super::Proof::numbers). Higher bits are ignored.
    pub numbers: &'a [u64],
    /// Each of the proof's buffers.
    pub buffers: &'a [Span],
    /// `gridDim`, in blocks.
    pub grid: [u32; 3],
    /// `blockDim`.
    pub block: [u32; 3],
    /// The bytes of dynamic shared memory.
    pub smem: u32,
}

/// A set of one proof's accesses, which [`Proof::accesses`](super::Proof::accesses) lists.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Undecided(pub u64);

impl Undecided {
    /// All is proved.
    pub const NONE: Self = Self(0);
    /// Nothing is relied on.
    pub const ALL: Self = Self(u64::MAX);

    /// Whether a copy that tests `other` tests all of these.
    pub fn is_within(self, other: Self) -> bool {
        self.0 & !other.0 == 0
    }

    /// The accesses of both.
    #[must_use]
    pub fn union(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

/// What is known of one call.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// No access strays.
    Proved,
    /// No access strays before one of these does.
    Undecided(Undecided),
    /// The call must be refused.
    Strays(Box<Witness>),
}

/// Memory whose bounds are known.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Memory {
    /// The buffer at this position.
    Buffer(usize),
    /// A variable or a parameter, by its name in the PTX.
    Variable(String, Space),
    /// The block's dynamic shared memory.
    DynamicShared,
}

/// What is wrong with an access.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// It is not wholly inside.
    Outside,
    /// The buffer is null.
    Null,
    /// Its address is no multiple of this.
    Misaligned(u32),
    /// It writes to what may only be read.
    ReadOnly,
    /// It is inside, but only as a 32-bit product has wrapped. Its offset would otherwise be this, which is inside too.
    Wraps(i128),
}

/// An access that one thread surely makes, and must not.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Witness {
    /// What is wrong.
    pub fault: Fault,
    /// The instruction.
    pub access: Value,
    /// What it is meant for.
    pub memory: Memory,
    /// The size of that in bytes.
    pub size: u64,
    /// The size of one of its elements; for a variable, that of one value of the access.
    pub element_bytes: u64,
    /// Where the access starts, in bytes from the start of that.
    pub offset: i128,
    /// The width of the access.
    pub bytes: u64,
    /// Whether it writes.
    pub writes: bool,
    /// Its source line.
    pub line: Option<Line>,
    /// The thread's `blockIdx`.
    pub block: [u32; 3],
    /// Its `threadIdx`.
    pub thread: [u32; 3],
    /// For [`Fault::Wraps`], the 32-bit product with this thread's numbers, such as `65536 * 69632`.
    pub product: Option<String>,
}

impl Witness {
    /// The first element that it touches outside, or else the first that it touches.
    pub fn element(&self) -> i128 {
        let first = match self.fault {
            Fault::Outside if self.offset >= 0 => self.offset.max(self.size.into()),
            _ => self.offset,
        };
        first.div_euclid(self.element_bytes.max(1).into())
    }
}

/// How much of some memory a kernel needs.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Need {
    /// A buffer, or dynamic shared memory.
    pub memory: Memory,
    /// A formula such as `m * k`, in elements of a buffer or in bytes of shared memory. That much is enough whenever
    /// the numbers in it are positive and no index overflows.
    pub formula: String,
}
