//! The driver's C types, declared apart from cudarc's so that they depend on no version feature.
//!
//! The pointer wrappers have no constructor. They only arrive as arguments of an entry point, whose
//! caller promises what the driver's reference asks of that argument.

use std::ffi::{CStr, c_char};

/// A context, module, function, stream, event or graph.
pub(crate) type Handle = usize;

/// The `x`, `y` and `z` of a grid, block or cluster.
pub type Dim = [u32; 3];

pub(crate) fn volume(dim: Dim) -> u64 {
    dim.iter().fold(1, |n, &side| n.saturating_mul(side.into()))
}

pub(crate) type Result<T = ()> = std::result::Result<T, Error>;

macro_rules! errors {
    ($($variant:ident = $code:literal, $name:literal, $text:literal;)*) => {
        /// A failing `CUresult`.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        #[repr(u32)]
        pub enum Error {
            $(#[doc = $text] $variant = $code,)*
        }

        /// The name and the description of a `CUresult`, each ending in a NUL.
        pub(crate) fn describe(code: u32) -> Option<[&'static str; 2]> {
            match code {
                0 => Some(["CUDA_SUCCESS\0", "no error\0"]),
                $($code => Some([concat!("CUDA_ERROR_", $name, "\0"), concat!($text, "\0")]),)*
                _ => None,
            }
        }
    };
}

errors! {
    InvalidValue = 1, "INVALID_VALUE", "invalid argument";
    OutOfMemory = 2, "OUT_OF_MEMORY", "out of memory";
    NoDevice = 100, "NO_DEVICE", "no CUDA-capable device is detected";
    InvalidDevice = 101, "INVALID_DEVICE", "invalid device ordinal";
    InvalidImage = 200, "INVALID_IMAGE", "device kernel image is invalid";
    InvalidContext = 201, "INVALID_CONTEXT", "invalid device context";
    NoBinaryForGpu = 209, "NO_BINARY_FOR_GPU", "no kernel image is available for execution on the device";
    InvalidPtx = 218, "INVALID_PTX", "a PTX JIT compilation failed";
    UnsupportedPtxVersion = 222, "UNSUPPORTED_PTX_VERSION", "the provided PTX was compiled with an unsupported toolchain.";
    InvalidHandle = 400, "INVALID_HANDLE", "invalid resource handle";
    IllegalState = 401, "ILLEGAL_STATE", "the operation cannot be performed in the present state";
    NotFound = 500, "NOT_FOUND", "named symbol not found";
    IllegalAddress = 700, "ILLEGAL_ADDRESS", "an illegal memory access was encountered";
    LaunchOutOfResources = 701, "LAUNCH_OUT_OF_RESOURCES", "too many resources requested for launch";
    ContextIsDestroyed = 709, "CONTEXT_IS_DESTROYED", "context is destroyed";
    LaunchFailed = 719, "LAUNCH_FAILED", "unspecified launch failure";
    CooperativeLaunchTooLarge = 720, "COOPERATIVE_LAUNCH_TOO_LARGE", "too many blocks in cooperative launch";
    NotPermitted = 800, "NOT_PERMITTED", "operation not permitted";
    NotSupported = 801, "NOT_SUPPORTED", "operation not supported";
    CaptureUnsupported = 900, "STREAM_CAPTURE_UNSUPPORTED", "operation not permitted when stream is capturing";
    CaptureInvalidated = 901, "STREAM_CAPTURE_INVALIDATED", "operation failed due to a previous error during capture";
    CaptureIsolation = 905, "STREAM_CAPTURE_ISOLATION", "dependency created on uncaptured work in another stream";
    CaptureImplicit = 906, "STREAM_CAPTURE_IMPLICIT", "operation would make the legacy stream depend on a capturing blocking stream";
    CapturedEvent = 907, "CAPTURED_EVENT", "operation not permitted on an event last recorded in a capturing stream";
    InvalidClusterSize = 912, "INVALID_CLUSTER_SIZE", "a kernel launch error has occurred due to cluster misconfiguration";
    Unknown = 999, "UNKNOWN", "unknown error";
}

/// Fails with `error` unless `condition` holds.
pub(crate) fn require(condition: bool, error: Error) -> Result {
    if condition { Ok(()) } else { Err(error) }
}

/// Where the caller wants a result; may be null.
#[repr(transparent)]
pub(crate) struct Out<T>(*mut T);

impl<T> Out<T> {
    pub(crate) fn set(self, value: T) -> Result {
        require(!self.0.is_null(), Error::InvalidValue)?;
        // SAFETY: the entry point's caller passed room for a `T`.
        unsafe { self.0.write(value) };
        Ok(())
    }

    /// For results that the caller may decline with a null pointer.
    pub(crate) fn offer(self, value: T) {
        self.set(value).ok();
    }
}

/// A string of the caller's; may be null.
#[repr(transparent)]
pub(crate) struct Text(*const c_char);

impl Text {
    pub(crate) fn get(&self) -> Result<&str> {
        require(!self.0.is_null(), Error::InvalidValue)?;
        // SAFETY: the entry point's caller passed a string that ends in a NUL.
        let text = unsafe { CStr::from_ptr(self.0) };
        text.to_str().map_err(|_| Error::InvalidValue)
    }
}

/// Copies as much of `text` as fits, and a NUL. Returns the bytes written.
///
/// # Safety
/// `buffer` is valid for writing `capacity` bytes.
pub(crate) unsafe fn write_text(text: &str, buffer: *mut u8, capacity: usize) -> usize {
    let Some(room) = capacity.checked_sub(1) else {
        return 0;
    };
    let len = text.len().min(room);
    // SAFETY: `len + 1 <= capacity`.
    unsafe {
        buffer.copy_from_nonoverlapping(text.as_ptr(), len);
        buffer.add(len).write(0);
    }
    len + 1
}

/// `CUlaunchConfig`.
#[repr(C)]
pub(crate) struct LaunchConfig {
    pub grid: Dim,
    pub block: Dim,
    pub smem: u32,
    pub stream: Handle,
    attributes: *const LaunchAttribute,
    attribute_count: u32,
}

/// `CUlaunchAttribute`.
#[repr(C, align(8))]
struct LaunchAttribute {
    id: u32,
    padding: std::mem::MaybeUninit<u32>,
    value: LaunchAttributeValue,
}

/// `CUlaunchAttributeValue`, of which the words that its attribute uses are set.
#[repr(transparent)]
pub(crate) struct LaunchAttributeValue([std::mem::MaybeUninit<u32>; 16]);

/// The start of `CUDA_KERNEL_NODE_PARAMS`.
#[repr(C)]
pub(crate) struct KernelParams {
    pub function: Handle,
    pub grid: Dim,
    pub block: Dim,
    pub smem: u32,
    pub params: *const *const u8,
}

/// The launch attributes that the simulator knows.
#[derive(Clone, Copy, Default)]
pub(crate) struct Attributes {
    pub cluster: Option<Dim>,
    pub cooperative: bool,
    pub dependent: bool,
}

impl Attributes {
    pub(crate) fn set(&mut self, id: u32, value: &LaunchAttributeValue) -> Result {
        // SAFETY: each arm below reads only the words that its `id` says are set.
        let word = |n: usize| unsafe { value.0[n].assume_init() };
        match id {
            0 => {}
            2 => self.cooperative = word(0) != 0,
            4 => self.cluster = Some([word(0), word(1), word(2)]),
            6 => self.dependent = word(0) != 0,
            _ => return Err(Error::NotSupported),
        }
        Ok(())
    }
}

impl LaunchConfig {
    pub(crate) fn attributes(&self) -> Result<Attributes> {
        let mut found = Attributes::default();
        for index in 0..self.attribute_count as usize {
            // SAFETY: a configuration points at as many attributes as it counts.
            let attribute = unsafe { &*self.attributes.add(index) };
            found.set(attribute.id, &attribute.value)?;
        }
        Ok(found)
    }
}

/// `CUdevResource` as CUDA 12.4 laid it out; later versions only grew.
#[repr(C)]
pub(crate) struct SmResource {
    kind: u32,
    padding: [u8; 92],
    sm_count: u32,
    rest: [u8; 44],
}

impl SmResource {
    pub(crate) const KIND: u32 = 1;

    pub(crate) fn new(sm_count: u32) -> Self {
        Self {
            kind: Self::KIND,
            padding: [0; 92],
            sm_count,
            rest: [0; 44],
        }
    }
}
