//! What a checked or guarded launch found.

use std::fmt;

/// An access that a checked or `bounded` launch skipped. Of a checked launch, it is the first of the first thread that made one.
///
/// ```text
/// `blur` wrote element 1000 of `out`, which has 1000 (block 3, thread 232, blur.cu:14); the write was dropped
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Stray {
    /// The binding's name, followed by the entry's where they differ.
    pub kernel: String,
    /// What was wrong.
    pub kind: StrayKind,
    /// Whether it was a store or an atomic.
    pub writes: bool,
    /// The parameter, or the kernel's variable, that the access belongs to. `None` if occ cannot tell.
    pub parameter: Option<String>,
    /// The first element that it should not have touched, which is negative before the start.
    ///
    /// A buffer counts in the binding's elements, and a variable in the values that the instruction moves.
    /// Without a `parameter`, this is the address.
    pub element: i64,
    /// How many elements the parameter or variable has.
    pub len: usize,
    /// `blockIdx`.
    pub block: [u32; 3],
    /// `threadIdx`.
    pub thread: [u32; 3],
    /// The source file and line, if the PTX was compiled with `-lineinfo`.
    pub line: Option<(String, u32)>,
    /// The width of the access.
    pub(crate) bytes: u32,
    /// The width of the values that it moves, and that of an element.
    pub(crate) sizes: (usize, usize),
}

/// What was wrong with a [`Stray`] access.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum StrayKind {
    /// It reached outside its buffer or variable.
    OutOfBounds,
    /// Its address is no multiple of its width.
    Misaligned,
    /// It went through a null pointer, such as a buffer that is `None`.
    Null,
    /// It wrote to a `&[T]`.
    ReadOnly,
}

impl fmt::Display for Stray {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            kernel,
            element,
            len,
            bytes,
            ..
        } = self;
        write!(
            f,
            "`{kernel}` {} ",
            if self.writes { "wrote" } else { "read" }
        )?;
        match &self.parameter {
            Some(name) => write!(f, "element {element} of `{name}`")?,
            None => write!(f, "address {element:#x}")?,
        }
        match (self.kind, &self.parameter) {
            (StrayKind::OutOfBounds, Some(_)) => write!(f, ", which has {len}")?,
            (StrayKind::OutOfBounds, None) => {
                f.write_str(", which is in none of the buffers and variables that it may use")?
            }
            (StrayKind::Misaligned, _) => {
                write!(f, " with an access of {bytes} bytes, which is misaligned")?
            }
            (StrayKind::Null, Some(_)) => f.write_str(", which is null")?,
            (StrayKind::Null, None) => f.write_str(" through a null pointer")?,
            (StrayKind::ReadOnly, _) => f.write_str(", which is read-only")?,
        }
        write!(
            f,
            " (block {}, thread {}",
            index(self.block),
            index(self.thread)
        )?;
        if let Some((file, line)) = &self.line {
            write!(f, ", {file}:{line}")?;
        }
        f.write_str(if self.writes {
            "); the write was dropped"
        } else {
            "); the read gave zero"
        })?;
        match self.sizes {
            (value, element) if value > element && self.kind == StrayKind::OutOfBounds => write!(
                f,
                ". The kernel moves values of {value} bytes there, and an element has {element}"
            ),
            _ => Ok(()),
        }
    }
}

fn index(axes: [u32; 3]) -> String {
    match axes {
        [x, 0, 0] => x.to_string(),
        [x, y, 0] => format!("({x}, {y})"),
        [x, y, z] => format!("({x}, {y}, {z})"),
    }
}
