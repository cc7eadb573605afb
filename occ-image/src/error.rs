//! Why bytes are not a usable image.

use std::fmt;

use crate::{Format, MAX_IMAGE_BYTES};

/// Why bytes are not a usable image.
///
/// It displays as a clause to follow "cannot use \`file\`: ".
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Error {
    /// There is nothing but white space.
    Empty,
    /// The image is larger than [`MAX_IMAGE_BYTES`].
    TooLarge {
        /// Its size.
        bytes: usize,
    },
    /// It is CUDA C++ that has not been compiled.
    CudaSource,
    /// It is the stand-in that Git LFS leaves for a file that was not fetched.
    LfsPointer,
    /// It is the name of an image, not its contents.
    FileName,
    /// It is an object file, library or program for a CPU.
    HostObject,
    /// It is nothing that this crate knows.
    Unrecognized,
    /// It ends before its own structure does.
    CutOff(Format),
    /// A cubin or fatbin contradicts itself, or is of a form that cannot be read.
    Malformed {
        /// Which of the two it is.
        format: Format,
        /// What is wrong.
        problem: &'static str,
    },
    /// PTX is wrong outside the bodies of its functions.
    Ptx {
        /// The line, from 1.
        line: usize,
        /// What is wrong.
        problem: String,
    },
}

impl Error {
    /// An error at byte `offset` of PTX. Lines are counted only here, to keep reading fast.
    pub(crate) fn in_ptx(text: &[u8], offset: usize, problem: impl Into<String>) -> Self {
        Self::Ptx {
            line: 1 + memchr::memchr_iter(b'\n', &text[..offset]).count(),
            problem: problem.into(),
        }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Empty => f.write_str("it is empty"),
            Self::TooLarge { bytes } => {
                write!(
                    f,
                    "it is {bytes} B, but an image may be at most {} MiB",
                    MAX_IMAGE_BYTES >> 20
                )
            }
            Self::CudaSource => {
                f.write_str("it looks like CUDA C++ source; compile it with `nvcc -ptx`")
            }
            Self::LfsPointer => {
                f.write_str("it is a Git LFS pointer; fetch the file with `git lfs pull`")
            }
            Self::FileName => {
                f.write_str("it looks like a file name; pass the contents of the file")
            }
            Self::HostObject => f.write_str(
                "it looks like a host object file; compile with `nvcc -ptx`, `-cubin` or `-fatbin`",
            ),
            Self::Unrecognized => f.write_str("it is not PTX, a cubin or a fatbin"),
            Self::CutOff(format) => write!(
                f,
                "it looks like a cut-off {format} file; copy or build it again"
            ),
            Self::Malformed { format, problem } => {
                write!(f, "it is not a valid {format}: {problem}")
            }
            Self::Ptx { line, problem } => {
                write!(f, "it is not valid PTX at line {line}: {problem}")
            }
        }
    }
}

impl std::error::Error for Error {}
