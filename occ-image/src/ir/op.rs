//! What an instruction does.

use super::ids::ObjectId;
use super::special::Special;
use crate::ptx::{Space, Type};

/// An operation. One that is [pure](Self::is_pure) is its own result; the others give theirs
/// through [`Op::Result`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Op {
    /// These bits, cut to the instruction's type. A true predicate is 1.
    Constant(i64),
    /// What a register or a stack slot holds before anything is written to it.
    Undefined,
    /// A special register.
    Special(Special),
    /// Bytes of one of the entry's parameters.
    Param {
        /// The parameter's position.
        index: u32,
        /// Bytes into it.
        offset: u32,
    },
    /// The address of a variable, in its own state space.
    Address(ObjectId),
    /// The argument that matches the predecessor by which the block was entered.
    Phi,
    /// Arithmetic on two integers or predicates, which wraps. The instruction's type gives the sign.
    Binary(BinaryOp),
    /// A comparison of two integers of this type.
    Compare(Comparison, Type),
    /// The second argument if the first is true, and otherwise the third.
    Select,
    /// An integer of this type, cut or extended to the instruction's.
    Convert(Type),
    /// The bytes of the argument from this one on.
    Extract(u8),
    /// The bytes of all arguments, the least significant first.
    Concat,
    /// The generic address of an address in this space.
    ToGeneric(Space),
    /// The address in this space of a generic address.
    FromGeneric(Space),
    /// `mapa`: the same shared address in another block of the cluster.
    MapToBlock,
    /// Floating-point arithmetic.
    Float {
        /// What it computes.
        op: FloatOp,
        /// The format of its arguments, unless they are integers.
        takes: Option<FloatFormat>,
        /// The format of its result, unless that is an integer or a predicate.
        gives: Option<FloatFormat>,
    },
    /// Some other function of its arguments alone, such as `prmt` or `popc`.
    Compute,
    /// The result at this position of the instruction that is its argument.
    Result(u16),
    /// One memory operand. Its arguments are the address and then what [`AccessKind`] lists.
    Access(Access),
    /// An instruction that the threads of a warp execute together.
    Warp {
        /// What it does.
        op: WarpOp,
        /// Whether its last argument is the mask of the lanes that take part.
        has_mask: bool,
    },
    /// A barrier of more than a warp.
    Barrier(Barrier),
    /// `fence` or `membar`.
    Fence,
    /// It commits, or waits for, asynchronous copies or matrix products.
    AsyncGroup,
    /// `griddepcontrol`.
    GridDependency {
        /// Whether it is `wait`, and not `launch_dependents`.
        waits: bool,
    },
    /// It goes through a texture or a surface.
    Texture {
        /// Whether it writes.
        writes: bool,
    },
    /// It changes nothing that a program can see, like `prefetch` and `nanosleep`.
    Hint,
    /// A call that is not inlined. Its arguments are what it passes, in pieces of up to 8 bytes.
    Call(Callee),
    /// An instruction that is not known. It may do anything with its operands, and to memory.
    Unknown,
}

impl Op {
    /// Whether it only computes a value.
    #[inline(always)]
    pub fn is_pure(&self) -> bool {
        !matches!(
            self,
            Self::Access(_)
                | Self::Warp { .. }
                | Self::Barrier(_)
                | Self::Fence
                | Self::AsyncGroup
                | Self::GridDependency { .. }
                | Self::Texture { .. }
                | Self::Hint
                | Self::Call(_)
                | Self::Unknown
        )
    }

    /// Whether it runs code that is not in the kernel, and of which nothing is known.
    pub fn runs_unknown_code(&self) -> bool {
        matches!(
            self,
            Self::Unknown | Self::Call(Callee::External | Callee::Indirect)
        )
    }

    /// Whether it is made for the lanes of a warp together, as a shuffle or a matrix load is.
    pub fn is_warp_wide(&self) -> bool {
        match self {
            Self::Warp { op, .. } => *op != WarpOp::ActiveMask,
            Self::Access(access) => matches!(access.kind, AccessKind::Matrix | AccessKind::Wmma),
            _ => false,
        }
    }
}

/// Arithmetic on two integers. A shift by the width or more shifts everything out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[expect(missing_docs, reason = "these are PTX's own names")]
pub enum BinaryOp {
    Add,
    Sub,
    Mul,
    MulHi,
    Div,
    Rem,
    Min,
    Max,
    And,
    Or,
    Xor,
    Shl,
    Shr,
}

/// How two integers are compared.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[expect(missing_docs, reason = "these are PTX's own names")]
pub enum Comparison {
    Eq,
    Ne,
    Lt,
    Le,
    Gt,
    Ge,
}

/// A kind of floating-point arithmetic.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FloatOp {
    /// `add` or `sub`.
    Add,
    /// `mul`.
    Mul,
    /// `fma` or `mad`.
    Fma,
    /// `min` or `max`.
    Extreme,
    /// `abs`, `neg` or `copysign`.
    Sign,
    /// A division, reciprocal or root that is rounded exactly, and so takes many steps.
    Divide,
    /// What the special function unit computes, such as `ex2` and `div.approx`.
    Approximate,
    /// `setp`, `set` or `testp`.
    Compare,
    /// `cvt`.
    Convert,
}

/// A floating-point format. A value that is larger than its format holds several.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FloatFormat {
    /// One of 8 bits or fewer.
    Narrow,
    /// `.f16`.
    F16,
    /// `.bf16`.
    Bf16,
    /// `.f32` or `.tf32`.
    F32,
    /// `.f64`.
    F64,
}

/// What is done at one memory operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Access {
    /// The kind of instruction.
    pub kind: AccessKind,
    /// `None` if the address is generic.
    pub space: Option<Space>,
    /// Whether it names `.shared::cluster`, and so may reach another block.
    pub in_cluster: bool,
    /// Whether it reads. For a tensor map, whether it reads what the map points to.
    pub reads: bool,
    /// Whether it writes, likewise.
    pub writes: bool,
    /// Bytes to add to the first argument.
    pub offset: i64,
    /// The type of one lane, for a load, a store or an atomic.
    pub ty: Option<Type>,
    /// The format that an atomic computes with, unless that is an integer.
    pub format: Option<FloatFormat>,
    /// The `4` of `.v4`.
    pub lanes: u8,
    /// How many bytes lie at the address, if that is fixed. It is also the alignment that is needed.
    pub bytes: Option<u32>,
    /// What one thread's address leads to, for a matrix of a known form.
    pub tile: Option<Tile>,
    /// Whether it is volatile or has a memory order, and so takes part in synchronization.
    pub is_strong: bool,
    /// Whether it is a load that is volatile or has a memory order, or an atomic that acquires.
    pub is_ordered: bool,
    /// Whether it is a load that passes the L1 cache by, and so sees what other blocks write.
    pub is_uncached: bool,
    /// Its position among the operands of the statement.
    pub operand: u8,
}

/// The rows of a matrix in memory, or its columns if it lies that way.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Tile {
    /// How many there are.
    pub lines: u8,
    /// The elements of each.
    pub length: u8,
    /// The size of an element.
    pub element_bytes: u8,
    /// Whether the last argument says how many elements lie from the start of one to the next. Otherwise they touch.
    pub has_stride: bool,
}

/// A kind of instruction that touches memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AccessKind {
    /// `ld` or `ldu`. It has a result for each lane.
    Load,
    /// `st`. It has an argument for each lane.
    Store,
    /// `atom` or `red`, with its operands as arguments.
    Atomic(AtomicOp),
    /// One side of `cp.async`. A source that is told how many bytes to read has that argument.
    AsyncCopy,
    /// One side of `cp.async.bulk` or `cp.reduce.async.bulk`, with the size as an argument.
    BulkCopy,
    /// The address is that of a tensor map, and the arguments are coordinates.
    TensorMap,
    /// `ldmatrix` or `stmatrix`.
    Matrix,
    /// `wmma.load` or `wmma.store`.
    Wmma,
    /// An `mbarrier` object.
    Mbarrier,
    /// `st.async`, `red.async`, `st.bulk`, `discard`, or a form of another kind that is not known.
    Other,
}

/// What an atomic does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AtomicOp {
    /// `add`, `inc` or `dec`.
    Add,
    /// `min` or `max`.
    Extreme,
    /// `and`, `or` or `xor`.
    Bitwise,
    /// `exch`.
    Exchange,
    /// `cas`.
    CompareAndSwap,
}

/// What the threads of a warp do together.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WarpOp {
    /// `shfl`. Its first argument is the value, and its second the lane or the distance.
    Shuffle,
    /// `vote`, `match` or `elect`.
    Vote,
    /// `redux`.
    Reduce,
    /// `bar.warp.sync`.
    Sync,
    /// `activemask`.
    ActiveMask,
    /// `mma`, `wmma.mma` or `movmatrix`.
    Matrix,
    /// `wgmma.mma_async`, which four warps execute. It reads shared memory through descriptors.
    GroupMatrix,
    /// `setmaxnreg`, which four warps execute.
    SetRegisters,
}

/// A barrier.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Barrier {
    /// Whether it is of the cluster, and not of the block.
    pub of_cluster: bool,
    /// Whether the thread waits there, and does not only arrive.
    pub waits: bool,
    /// Whether its second argument says how many threads take part.
    pub has_count: bool,
}

/// What a call that is not inlined calls.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Callee {
    /// A function that is recursive or past the budget. All such calls of it branch to one shared
    /// [`Frame`](super::Frame), so its accesses are in the kernel, and only its results are unknown.
    Shared,
    /// `vprintf`.
    Printf,
    /// `__assertfail`.
    AssertFail,
    /// `malloc`.
    Malloc,
    /// `free`.
    Free,
    /// Another function whose body is not in the module.
    External,
    /// A function pointer, which is the last argument.
    Indirect,
}
