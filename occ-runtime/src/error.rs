//! Everything that can go wrong, and how it is worded.

use std::fmt;

use cudarc::driver::DriverError;

use crate::{Dim3, driver};

/// The result of every fallible call in occ.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call failed.
///
/// Unless it is [`Error::Driver`], nothing was launched, no buffer changed and the context is still usable.
/// A `kernel` field holds the binding's name, followed by the entry's where they differ.
#[derive(Clone, Debug)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each variant's comment covers its fields")]
pub enum Error {
    /// The CUDA driver library is not installed.
    NoDriver,
    /// The driver supports only CUDA `version` (major, minor), which is older than 12.0.
    #[non_exhaustive]
    OldDriver { version: (u32, u32) },
    /// There is no GPU `ordinal` among the `count` present.
    #[non_exhaustive]
    NoDevice { ordinal: usize, count: usize },
    /// The driver failed while occ was doing `action`.
    #[non_exhaustive]
    Driver {
        kernel: Option<String>,
        action: &'static str,
        source: DriverError,
    },
    /// The `image` is no PTX, cubin or fatbin, or is damaged. The driver never saw it.
    #[non_exhaustive]
    Image { image: String, reason: String },
    /// The `image` has PTX `version`, which a driver for CUDA `driver` cannot compile; `log` is the driver's.
    #[non_exhaustive]
    PtxVersion {
        image: String,
        version: (u32, u32),
        driver: (u32, u32),
        log: String,
    },
    /// The driver refused to load the `image`; `reason` holds the target, the device and the JIT log.
    #[non_exhaustive]
    Load {
        image: String,
        reason: String,
        source: DriverError,
    },
    /// The `image` has no entry `kernel`, or several.
    #[non_exhaustive]
    Entry {
        kernel: String,
        image: String,
        reason: String,
    },
    /// The binding's parameters differ from the compiled kernel's.
    #[non_exhaustive]
    Signature { kernel: String, reason: String },
    /// A `requires` key, quoted in `condition`, is false.
    #[non_exhaustive]
    Requires {
        kernel: String,
        condition: &'static str,
    },
    /// The key or parameter `name` evaluated to `value`, which is not `expected`.
    #[non_exhaustive]
    Value {
        kernel: String,
        name: &'static str,
        value: String,
        expected: &'static str,
    },
    /// The `requested` bytes of dynamic shared memory exceed the `limit` that `device` leaves this kernel.
    #[non_exhaustive]
    SharedMemory {
        kernel: String,
        requested: usize,
        limit: usize,
        device: String,
    },
    /// The kernel cannot run with this `block`.
    #[non_exhaustive]
    Block {
        kernel: String,
        block: Dim3,
        reason: String,
    },
    /// The work needs more `blocks` on an `axis` than the device's `limit`.
    #[non_exhaustive]
    Grid {
        kernel: String,
        axis: char,
        blocks: u64,
        limit: u32,
    },
    /// The kernel would compute the value `reaches`, past the `limit` of its `index` type.
    #[non_exhaustive]
    Index {
        kernel: String,
        index: &'static str,
        reaches: u128,
        limit: u64,
    },
    /// A cooperative launch needs more `blocks` than can be `resident` together.
    #[non_exhaustive]
    NotResident {
        kernel: String,
        blocks: u64,
        resident: u32,
    },
    /// The kernel cannot run with this `cluster`.
    #[non_exhaustive]
    Cluster {
        kernel: String,
        cluster: Dim3,
        reason: String,
    },
    /// A cluster's `size` is outside 1 to 16.
    #[non_exhaustive]
    ClusterSize { kernel: Option<String>, size: u64 },
    /// Not even one cluster of this `size` fits on `device`.
    #[non_exhaustive]
    ClusterDoesNotFit {
        kernel: Option<String>,
        size: u32,
        device: String,
    },
    /// The buffer or module passed as `parameter` cannot be used on this stream.
    #[non_exhaustive]
    Foreign {
        kernel: String,
        parameter: &'static str,
        reason: &'static str,
    },
    /// The kernel, or the device, cannot be used in this way.
    #[non_exhaustive]
    Unsupported { kernel: String, reason: String },
    /// The tuning file at `path` is unreadable, damaged or of a newer format. It was left untouched.
    #[non_exhaustive]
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
}

/// "`name`: " where there is a name.
struct Subject<'a>(&'a Option<String>);

impl fmt::Display for Subject<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0
            .iter()
            .try_for_each(|kernel| write!(f, "`{kernel}`: "))
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NoDriver => f.write_str("no CUDA driver is installed on this machine"),
            Self::OldDriver {
                version: (major, minor),
            } => {
                write!(
                    f,
                    "the driver supports CUDA {major}.{minor}, but occ needs 12.0; update the driver"
                )
            }
            Self::NoDevice { count: 0, .. } => f.write_str("the CUDA driver finds no GPU"),
            Self::NoDevice { ordinal, count } => {
                write!(
                    f,
                    "there is no GPU {ordinal}: the CUDA driver finds {count}, numbered from 0"
                )
            }
            Self::Driver {
                kernel,
                action,
                source,
            } => {
                write!(
                    f,
                    "{}{action} failed: {}",
                    Subject(kernel),
                    driver::describe(*source)
                )?;
                driver::advice(action, *source).map_or(Ok(()), |advice| write!(f, "; {advice}"))
            }
            Self::Image { image, reason } => write!(f, "cannot use {image}: {reason}"),
            Self::PtxVersion {
                image,
                version,
                driver,
                log,
            } => write!(
                f,
                "{image} is PTX {}.{}, too new for this driver (CUDA {}.{}); \
                 update the driver, or compile with an older toolkit or to a cubin\n{log}",
                version.0, version.1, driver.0, driver.1
            ),
            Self::Load { image, reason, .. } => write!(f, "cannot load {image}{reason}"),
            Self::Entry {
                kernel,
                image,
                reason,
            } => write!(f, "cannot find `{kernel}` in {image}: {reason}"),
            Self::Signature { reason, .. } => f.write_str(reason),
            Self::Requires { kernel, condition } => {
                write!(f, "`{kernel}` requires `{condition}`, which is false")
            }
            Self::Value {
                kernel,
                name,
                value,
                expected,
            } => {
                write!(
                    f,
                    "`{name}` of `{kernel}` is {value}, but must be {expected}"
                )
            }
            Self::SharedMemory {
                kernel,
                requested,
                limit,
                device,
            } => write!(
                f,
                "`{kernel}` needs {requested} B of dynamic shared memory, but {device} allows {limit} B per block"
            ),
            Self::Block {
                kernel,
                block,
                reason,
            } => {
                write!(f, "`{kernel}` cannot run with a block of {block}: {reason}")
            }
            Self::Grid {
                kernel,
                axis,
                blocks,
                limit,
            } => write!(
                f,
                "`{kernel}` needs {blocks} blocks on axis {axis}, but the device allows {limit}; \
                 split the work, or let the kernel loop and add `grid_stride`"
            ),
            Self::Index {
                kernel,
                index,
                reaches,
                limit,
            } => write!(
                f,
                "the indices of `{kernel}` would reach {reaches}, but `{index}` ends at {limit}; \
                 split the work, or widen the kernel's index and say so with `index`"
            ),
            Self::NotResident {
                kernel,
                blocks,
                resident,
            } => write!(
                f,
                "`{kernel}` is cooperative and needs {blocks} blocks, but only {resident} can be resident together; \
                 let the kernel loop and add `grid_stride`"
            ),
            Self::Cluster {
                kernel,
                cluster,
                reason,
            } => {
                write!(
                    f,
                    "`{kernel}` cannot run with a cluster of {cluster}: {reason}"
                )
            }
            Self::ClusterSize { kernel, size } => {
                write!(
                    f,
                    "{}a cluster has 1 to 16 blocks, not {size}",
                    Subject(kernel)
                )
            }
            Self::ClusterDoesNotFit {
                kernel,
                size,
                device,
            } => {
                write!(
                    f,
                    "{}no cluster of {size} blocks fits on {device}; use a smaller cluster",
                    Subject(kernel)
                )
            }
            Self::Foreign {
                kernel,
                parameter,
                reason,
            } => write!(f, "`{parameter}` of `{kernel}` {reason}"),
            Self::Unsupported { kernel, reason } => write!(f, "`{kernel}` {reason}"),
            Self::TuneFile { path, reason } => {
                write!(f, "cannot use the tuning file {}: {reason}", path.display())
            }
        }
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        match self {
            Self::Driver { source, .. } | Self::Load { source, .. } => Some(source),
            _ => None,
        }
    }
}

/// Lets `?` mix cudarc's calls with occ's.
impl From<DriverError> for Error {
    fn from(source: DriverError) -> Self {
        Self::Driver {
            kernel: None,
            action: "a driver call",
            source,
        }
    }
}

/// A failed driver call, before anyone has said which kernel it was for.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Fault {
    pub action: &'static str,
    pub source: DriverError,
}

impl Fault {
    #[cold]
    pub fn of(self, kernel: &str) -> Error {
        Error::Driver {
            kernel: Some(kernel.to_owned()),
            action: self.action,
            source: self.source,
        }
    }
}

impl From<Fault> for Error {
    fn from(fault: Fault) -> Self {
        Self::Driver {
            kernel: None,
            action: fault.action,
            source: fault.source,
        }
    }
}
