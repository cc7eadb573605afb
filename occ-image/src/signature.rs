//! Compares a kernel's parameters with those of a Rust binding.

/// One parameter of a compiled kernel.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Param {
    /// Bytes from the start of the parameter block.
    ///
    /// From PTX, it is nominal from the first parameter aligned to more than 16 bytes on: the
    /// padding before such a parameter depends on the architecture that the driver compiles for.
    pub offset: usize,
    /// Size in bytes.
    pub size: usize,
    /// The parameter's own alignment, never its pointee's. A cubin does not state it.
    pub align: Option<usize>,
    /// What the image says about the type.
    pub kind: Kind,
}

/// What an image says about a parameter's type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Kind {
    /// `.uN` or `.sN`. Many compilers declare pointers so, too.
    Integer,
    /// `.fN` or `.bf16`.
    Float,
    /// Marked `.ptr`.
    Pointer,
    /// A `.bN` scalar, or any parameter of a cubin.
    Untyped,
    /// An array, struct or vector.
    Aggregate,
}

/// One parameter of a Rust binding, as it is sent to the kernel.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Declared {
    /// Size in bytes.
    pub size: usize,
    /// Alignment in bytes.
    pub align: usize,
    /// The class of the type.
    pub kind: DeclaredKind,
}

/// The class of a Rust parameter's type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum DeclaredKind {
    /// An integer of either sign.
    Integer,
    /// A floating-point number.
    Float,
    /// The address of device memory.
    Buffer,
    /// Anything else; it fits every [`Kind`].
    Other,
}

/// The first respect in which two parameters differ.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Difference {
    /// Their sizes.
    Size,
    /// Their alignments.
    Align,
    /// One is a float, and the other an integer or an address.
    Kind,
}

/// Why a binding does not fit a kernel.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Mismatch {
    /// The numbers of parameters differ.
    Count {
        /// How many the binding has.
        declared: usize,
        /// How many the kernel has.
        found: usize,
    },
    /// A parameter differs.
    Param {
        /// Its position, from 0.
        index: usize,
        /// How it differs.
        difference: Difference,
    },
}

impl Param {
    /// Describes a parameter that is known from elsewhere, such as the driver.
    pub const fn new(offset: usize, size: usize, align: Option<usize>, kind: Kind) -> Self {
        Self {
            offset,
            size,
            align,
            kind,
        }
    }

    /// How `declared` is certain to differ from this parameter. What the image leaves open fits.
    pub const fn mismatch(&self, declared: &Declared) -> Option<Difference> {
        if declared.size == 0 && self.may_be_empty_struct() {
            return None;
        }
        if declared.size != self.size {
            return Some(Difference::Size);
        }
        if self.align_differs(declared.align) {
            return Some(Difference::Align);
        }
        match (self.kind, declared.kind) {
            // Both languages commonly carry a half-precision float as its 16 bits.
            (Kind::Float, DeclaredKind::Integer) | (Kind::Integer, DeclaredKind::Float)
                if self.size == 2 =>
            {
                None
            }
            (Kind::Float, DeclaredKind::Integer | DeclaredKind::Buffer)
            | (Kind::Integer | Kind::Pointer, DeclaredKind::Float) => Some(Difference::Kind),
            _ => None,
        }
    }

    const fn align_differs(&self, declared: usize) -> bool {
        let Some(align) = self.align else {
            return false;
        };
        // No field needs more, so a larger alignment says nothing about the layout. `CUtensorMap`
        // has 64 in CUDA 12 and 128 in CUDA 13.
        const WIDEST_FIELD: usize = 16;
        let both_raised = align > WIDEST_FIELD && declared > WIDEST_FIELD;
        // Rust has no type whose size is not a multiple of its alignment, so there the size decides.
        align != declared && !both_raised && self.size.is_multiple_of(align)
    }

    /// C++ gives an empty struct one byte, which only PTX tells apart from a `char`.
    const fn may_be_empty_struct(&self) -> bool {
        self.size == 1
            && matches!(
                (self.kind, self.align),
                (Kind::Aggregate, _) | (Kind::Untyped, None)
            )
    }
}

/// Compares a kernel's parameters with a binding's, and reports the first mismatch.
pub fn check(params: &[Param], declared: &[Declared]) -> Result<(), Mismatch> {
    if params.len() != declared.len() {
        return Err(Mismatch::Count {
            declared: declared.len(),
            found: params.len(),
        });
    }
    for (index, (param, declared)) in params.iter().zip(declared).enumerate() {
        if let Some(difference) = param.mismatch(declared) {
            return Err(Mismatch::Param { index, difference });
        }
    }
    Ok(())
}
