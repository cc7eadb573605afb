//! Everything that can go wrong, and how it is worded.

mod stray;

use std::fmt;

use cudarc::driver::{DriverError, sys::CUresult};

pub use stray::{Rival, Stray, StrayKind};

use super::dim::Dim3;

/// The result of every fallible call in occ.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call failed.
///
/// After most errors, nothing was launched and no buffer has changed. The exceptions are [`Error::Driver`],
/// [`Error::Library`] and [`Error::Stray`]. Only `Error::Driver` may have left the context unusable.
///
/// A `kernel` field holds the binding's name. If the kernel has another name in its image, that follows.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each variant's comment covers its fields")]
pub enum Error {
    /// The CUDA driver library is not installed.
    #[error("no CUDA driver is installed on this machine")]
    NoDriver,
    /// The driver supports only CUDA `version` (major, minor), which is older than 12.0.
    #[non_exhaustive]
    #[error("the driver supports CUDA {}.{}, but occ needs 12.0; update the driver", version.0, version.1)]
    OldDriver { version: (u32, u32) },
    /// There is no GPU `ordinal` among the `count` present.
    #[non_exhaustive]
    #[error(fmt = no_device)]
    NoDevice { ordinal: usize, count: usize },
    /// The driver failed while occ was doing `action`; `detail` says more, or is empty.
    #[non_exhaustive]
    #[error("{}{action} failed: {}{}", prefix(kernel), cause(action, *source), suffix(detail))]
    Driver {
        kernel: Option<String>,
        action: &'static str,
        source: DriverError,
        detail: String,
    },
    /// The `image` is damaged, or is not PTX, a cubin or a fatbin. The driver never saw it.
    #[non_exhaustive]
    #[error("cannot use {image}: {reason}")]
    Image { image: String, reason: String },
    /// The `image` has PTX `version`, which a driver for CUDA `driver` cannot compile; `log` is the driver's.
    #[non_exhaustive]
    #[error("{image} is PTX {}.{}, too new for this driver (CUDA {}.{}); \
         update the driver, or compile with an older toolkit or to a cubin\n{log}",
        version.0, version.1, driver.0, driver.1)]
    PtxVersion {
        image: String,
        version: (u32, u32),
        driver: (u32, u32),
        log: String,
    },
    /// The driver refused to load the `image`; `reason` holds the target, the device and the JIT log.
    #[non_exhaustive]
    #[error("cannot load {image}{reason}")]
    Load {
        image: String,
        reason: String,
        source: DriverError,
    },
    /// The `image` has no kernel or variable of the name `kernel`, or has several.
    #[non_exhaustive]
    #[error("cannot find `{kernel}` in {image}: {reason}")]
    Entry {
        kernel: String,
        image: String,
        reason: String,
    },
    /// The binding's parameters differ from the compiled kernel's.
    #[non_exhaustive]
    #[error("{reason}")]
    Signature { kernel: String, reason: String },
    /// The binding is `strict`, and contradicts what the image shows. `finding` is the name that `allow` takes.
    #[non_exhaustive]
    #[error("{reason}")]
    Finding {
        kernel: String,
        finding: &'static str,
        reason: String,
    },
    /// The buffer passed as `parameter` starts at `address`, but the kernel needs a multiple of `align`.
    #[non_exhaustive]
    #[error(
        "`{parameter}` of `{kernel}` must be aligned to {align} bytes, but starts at {address:#x}; \
         start the view at such a boundary"
    )]
    Misaligned {
        kernel: String,
        parameter: &'static str,
        address: u64,
        align: u64,
    },
    /// A `requires` key, quoted in `condition`, is false; `detail` has the values that it read, and the plan.
    #[non_exhaustive]
    #[error("`{kernel}` requires `{condition}`, which is false{}", suffix(detail))]
    Requires {
        kernel: String,
        condition: &'static str,
        detail: String,
    },
    /// The key or parameter `name` evaluated to `value`, which is not `expected`.
    #[non_exhaustive]
    #[error("`{name}` of `{kernel}` is {value}, but must be {expected}")]
    Value {
        kernel: String,
        name: &'static str,
        value: String,
        expected: &'static str,
    },
    /// The `requested` bytes of dynamic shared memory exceed the `limit` that `device` leaves this kernel.
    #[non_exhaustive]
    #[error(
        "`{kernel}` needs {requested} B of dynamic shared memory, but {device} allows {limit} B per block"
    )]
    SharedMemory {
        kernel: String,
        requested: usize,
        limit: usize,
        device: String,
    },
    /// The kernel cannot run with this `block`.
    #[non_exhaustive]
    #[error("`{kernel}` cannot run with a block of {block}: {reason}")]
    Block {
        kernel: String,
        block: Dim3,
        reason: String,
    },
    /// The work needs more `blocks` on an `axis` than the device's `limit`.
    #[non_exhaustive]
    #[error(
        "`{kernel}` needs {blocks} blocks on axis {axis}, but the device allows {limit}; \
         split the work, or let the kernel loop and add `grid_stride`"
    )]
    Grid {
        kernel: String,
        axis: char,
        blocks: u64,
        limit: u32,
    },
    /// A thread's index would be as large as `reaches`, which is past the `limit` of the binding's `index` type.
    #[non_exhaustive]
    #[error(
        "the indices of `{kernel}` would reach {reaches}, but `{index}` ends at {limit}; \
         split the work, or widen the kernel's index and say so with `index`"
    )]
    Index {
        kernel: String,
        index: &'static str,
        reaches: u128,
        limit: u64,
    },
    /// A cooperative launch needs more `blocks` than can be `resident` together.
    #[non_exhaustive]
    #[error(
        "`{kernel}` is cooperative and needs {blocks} blocks, but only {resident} can be resident together; \
         let the kernel loop and add `grid_stride`"
    )]
    NotResident {
        kernel: String,
        blocks: u64,
        resident: u32,
    },
    /// The kernel cannot run with this `cluster`.
    #[non_exhaustive]
    #[error("`{kernel}` cannot run with a cluster of {cluster}: {reason}")]
    Cluster {
        kernel: String,
        cluster: Dim3,
        reason: String,
    },
    /// A cluster's `size` is outside 1 to 16.
    #[non_exhaustive]
    #[error("{}a cluster has 1 to 16 blocks, not {size}", prefix(kernel))]
    ClusterSize { kernel: Option<String>, size: u64 },
    /// Not even one cluster of this `size` fits on `device`.
    #[non_exhaustive]
    #[error(
        "{}no cluster of {size} blocks fits on {device}; use a smaller cluster",
        prefix(kernel)
    )]
    ClusterDoesNotFit {
        kernel: Option<String>,
        size: u32,
        device: String,
    },
    /// The buffer or module passed as `parameter` cannot be used on this stream.
    #[non_exhaustive]
    #[error("`{parameter}` of `{kernel}` {reason}")]
    Foreign {
        kernel: String,
        parameter: &'static str,
        reason: &'static str,
    },
    /// The kernel, or the device, cannot be used in this way.
    #[non_exhaustive]
    #[error("`{kernel}` {reason}")]
    Unsupported { kernel: String, reason: String },
    /// The call of a `bounded` binding is certain to make a wrong access, such as one out of bounds.
    /// `parameter` names the buffer or variable, and is `None` for dynamic shared memory.
    #[non_exhaustive]
    #[error("`{kernel}` {reason}")]
    Bounds {
        kernel: String,
        parameter: Option<String>,
        reason: String,
    },
    /// A [checked](crate::LaunchOptions::checked) or `bounded` launch skipped an access. The kernel ran to its end.
    ///
    /// From a `bounded` call that is not checked, it is about an earlier launch on the stream, and that call has launched nothing.
    #[error("{0}")]
    Stray(Box<Stray>),
    /// A [`Pool`](crate::Pool) has no room for the `requested` bytes, even with its cache freed. `live` and `reserved` are
    /// its [usage](crate::PoolUsage).
    #[non_exhaustive]
    #[error(
        "the pool cannot allocate {requested} B, because {cause}; its buffers have {live} B of the {reserved} B that it holds"
    )]
    OutOfMemory {
        requested: usize,
        live: usize,
        reserved: usize,
        cause: &'static str,
    },
    /// A [`TensorMap`](crate::TensorMap) breaks this `rule`.
    #[non_exhaustive]
    #[error("in a tensor map, {rule}")]
    TensorMap { rule: String },
    /// The closure of [`library_call`](crate::library_call) failed, and may have queued some of its work.
    #[non_exhaustive]
    #[error("a library call failed: {reason}")]
    Library { reason: String },
    /// The tuning file at `path` is unreadable, damaged or of a newer format. It was left untouched.
    #[non_exhaustive]
    #[error("cannot use the tuning file {}: {reason}", path.display())]
    TuneFile {
        path: std::path::PathBuf,
        reason: String,
    },
}

impl Error {
    #[cold]
    pub(crate) fn value(
        kernel: &str,
        name: &'static str,
        value: impl fmt::Display,
        expected: &'static str,
    ) -> Self {
        Self::Value {
            kernel: kernel.to_owned(),
            name,
            value: value.to_string(),
            expected,
        }
    }

    #[cold]
    pub(crate) fn foreign(kernel: &str, parameter: &'static str, reason: &'static str) -> Self {
        Self::Foreign {
            kernel: kernel.to_owned(),
            parameter,
            reason,
        }
    }

    /// Adds a clause to an error that has a `detail`.
    #[cold]
    pub(crate) fn with_detail(mut self, more: String) -> Self {
        if let Self::Driver { detail, .. } | Self::Requires { detail, .. } = &mut self {
            *detail = if detail.is_empty() {
                more
            } else {
                format!("{detail}; {more}")
            };
        }
        self
    }
}

fn prefix(kernel: &Option<String>) -> String {
    kernel
        .iter()
        .map(|kernel| format!("`{kernel}`: "))
        .collect()
}

fn suffix(detail: &str) -> String {
    if detail.is_empty() {
        String::new()
    } else {
        format!("; {detail}")
    }
}

fn no_device(ordinal: &usize, count: &usize, f: &mut fmt::Formatter) -> fmt::Result {
    match count {
        0 => f.write_str("the CUDA driver finds no GPU"),
        _ => write!(
            f,
            "there is no GPU {ordinal}: the CUDA driver finds {count}, numbered from 0"
        ),
    }
}

/// The action of waiting for a kernel that had its stream to itself.
pub(crate) const RUNNING: &str = "running the kernel";

fn cause(action: &str, error: DriverError) -> String {
    if action == RUNNING && is_kernel_fault(error) {
        return words(error) + "; every later call in its context fails so";
    }
    describe(error)
}

/// The driver's own words for an error, and its code.
fn words(error: DriverError) -> String {
    let code = error.0;
    error.error_string().map_or(format!("{code:?}"), |text| {
        format!("{} ({code:?})", text.to_string_lossy())
    })
}

/// [`words`], and what to do about the fault of an unknown kernel.
pub(crate) fn describe(error: DriverError) -> String {
    if is_kernel_fault(error) {
        return words(error)
            + "; an earlier kernel faulted, and every later call in its context fails so. \
            To find which, run with OCC_DEBUG=sync, or under compute-sanitizer if occ did not launch it";
    }
    words(error)
}

/// Whether only a running kernel gives this error. It ends the context, so an innocent call is the first to see it.
pub(crate) fn is_kernel_fault(error: DriverError) -> bool {
    // As numbers, because older bindings lack some: an illegal address, a timeout, an assertion, a stack error, an
    // illegal instruction, a misaligned address, a wrong address space, a bad program counter, a trap, leaked tensor memory.
    matches!(error.0 as u32, 700 | 702 | 710 | 714..=719 | 721)
}

/// Lets `?` mix cudarc's calls with occ's.
impl From<DriverError> for Error {
    fn from(source: DriverError) -> Self {
        Fault {
            action: "a driver call",
            source,
        }
        .into()
    }
}

/// A failed driver call, before anyone has said which kernel it was for.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Fault {
    pub action: &'static str,
    pub source: DriverError,
}

#[inline]
pub(crate) fn check(action: &'static str, status: CUresult) -> Result<(), Fault> {
    status.result().map_err(|source| Fault { action, source })
}

impl Fault {
    #[cold]
    pub fn of(self, kernel: &str) -> Error {
        Error::Driver {
            kernel: Some(kernel.to_owned()),
            action: self.action,
            source: self.source,
            detail: String::new(),
        }
    }
}

impl From<Fault> for Error {
    fn from(fault: Fault) -> Self {
        Self::Driver {
            kernel: None,
            action: fault.action,
            source: fault.source,
            detail: String::new(),
        }
    }
}
