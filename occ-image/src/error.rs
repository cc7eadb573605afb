//! Why bytes are not a usable image.

use crate::format::{Format, MAX_IMAGE_BYTES};

/// Why bytes are not a usable image.
///
/// It displays as a clause to follow "cannot use \`file\`: ".
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// There is nothing but white space.
    #[error("it is empty")]
    Empty,
    /// The image is larger than [`MAX_IMAGE_BYTES`].
    #[error("it is {bytes} B, but an image may be at most {} MiB", MAX_IMAGE_BYTES >> 20)]
    TooLarge {
        /// Its size.
        bytes: usize,
    },
    /// It is CUDA C++ that has not been compiled.
    #[error("it looks like CUDA C++ source; compile it with `nvcc -ptx`")]
    CudaSource,
    /// It is the stand-in that Git LFS leaves for a file that was not fetched.
    #[error("it is a Git LFS pointer; fetch the file with `git lfs pull`")]
    LfsPointer,
    /// It is the name of an image, not its contents.
    #[error("it looks like a file name; pass the contents of the file")]
    FileName,
    /// It is an object file, library or program for a CPU.
    #[error("it looks like a host object file; compile with `nvcc -ptx`, `-cubin` or `-fatbin`")]
    HostObject,
    /// It is nothing that this crate knows.
    #[error("it is not PTX, a cubin or a fatbin")]
    Unrecognized,
    /// It ends before its own structure does.
    #[error("it looks like a cut-off {0} file; copy or build it again")]
    CutOff(Format),
    /// A cubin or fatbin contradicts itself, or is of a form that cannot be read.
    #[error("it is not a valid {format}: {problem}")]
    Malformed {
        /// Which of the two it is.
        format: Format,
        /// What is wrong.
        problem: &'static str,
    },
    /// PTX is wrong outside the bodies of its functions.
    #[error("it is not valid PTX at line {line}: {problem}")]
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
        let problem = problem.into();
        Self::Ptx { line: 1, problem }.after(&text[..offset])
    }

    /// The same error, for PTX that has `text` before it.
    pub(crate) fn after(mut self, text: &[u8]) -> Self {
        if let Self::Ptx { line, .. } = &mut self {
            *line += memchr::memchr_iter(b'\n', text).count();
        }
        self
    }

    pub(crate) fn in_cubin(problem: &'static str) -> Self {
        let format = Format::Cubin;
        Self::Malformed { format, problem }
    }

    pub(crate) fn in_fatbin(problem: &'static str) -> Self {
        let format = Format::Fatbin;
        Self::Malformed { format, problem }
    }
}
