//! Why a build fails.

use std::io;
use std::path::{Path, PathBuf};

/// Why a build failed. Its text is the whole message.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum Error {
    #[error(
        "cannot find nvcc, which compiles `.cu` files. Install the CUDA toolkit, or just the compiler with\n    \
         `pip install \"cuda-toolkit[nvcc,cccl]==13.0.*\"` or\n    \
         `conda install -c conda-forge cuda-nvcc=13.0`.\n\
         Take a version no newer than the CUDA version of the driver that will run the kernels. Building needs no GPU.\n\
         If nvcc is installed, set NVCC to its path: it is not in CUDA_HOME, CUDA_PATH, the PATH, the usual folders, \
         or the active conda or Python environment."
    )]
    NoNvcc,
    #[error("NVCC is set to `{}`, which is not a program", .0.display())]
    WrongNvcc(PathBuf),
    #[error("the shipped image of {name} is stale, so it must be compiled again: {why}\n{cause}")]
    Stale {
        name: String,
        why: String,
        cause: Box<Error>,
    },
    #[error(
        "`{word}` in {origin} is not an architecture; write one such as `80`, `8.6`, `sm_90a` or `90-virtual`, \
         or `all`, `all-major` or `native`"
    )]
    Architecture { word: String, origin: &'static str },
    #[error("{} cannot compile for sm_{arch}; it knows {known}", nvcc.display())]
    Unsupported {
        nvcc: PathBuf,
        arch: String,
        known: String,
    },
    #[error("the architecture `native` needs a GPU, and none was found; name one, such as `90`")]
    NoGpu,
    #[error("occ-build cannot pass `{flag}` from {origin} to nvcc: {why}")]
    Flag {
        flag: String,
        origin: String,
        why: &'static str,
    },
    #[error(
        "nvcc cannot use its host compiler: {0}\n\
         Install a C++ compiler that this nvcc supports and set NVCC_CCBIN to it, as in NVCC_CCBIN=g++-12."
    )]
    HostCompiler(String),
    #[error("cannot instantiate `{pattern}`: {why}")]
    Pattern { pattern: String, why: String },
    #[error("{0} is not set, so this is not a build script that cargo runs")]
    NotCargo(&'static str),
    #[error("cannot compile `{}`: {why}", path.display())]
    Source { path: PathBuf, why: &'static str },
    #[error("{task} failed:\n{output}")]
    Tool { task: String, output: String },
    #[error("cannot {action} `{}`: {cause}", path.display())]
    Io {
        action: &'static str,
        path: PathBuf,
        cause: io::Error,
    },
}

pub(crate) type Result<T> = std::result::Result<T, Error>;

/// For `map_err`: says what was being done, and to which file.
pub(crate) fn cannot(action: &'static str, path: &Path) -> impl FnOnce(io::Error) -> Error {
    let path = path.to_owned();
    move |cause| Error::Io {
        action,
        path,
        cause,
    }
}
