//! A module's `__constant__` and `__device__` variables.

use std::{fmt, marker::PhantomData, mem::MaybeUninit, ptr, slice, sync::Arc};

use cudarc::driver::{CudaContext, CudaStream, DeviceRepr};

use super::pending::directly;
use crate::{
    base::{Error, Fault, Result},
    binding::{Binding, size_mismatch},
    driver::{self, CUdeviceptr, memory},
    loading::{Module, Source},
};

/// A `__constant__` or `__device__` variable: a `static` in a block of kernels, or what [`Module::global`] gives.
///
/// Each context has its own value, in the very module that the block's kernels run from. `SAFE` is false for a `static`
/// that is not declared `safe`, whose methods are then `unsafe`.
///
/// ```no_run
/// # const PTX: &str = "";
/// #[occ_runtime::kernel(image = PTX)]
/// unsafe extern "CUDA" {
///     safe static WEIGHTS: [f32; 3];
/// }
/// # let stream = occ_runtime::context(0)?.default_stream();
/// WEIGHTS.write(&stream, &[0.25, 0.5, 0.25])?;
/// assert_eq!(WEIGHTS.read(&stream)?[1], 0.5);
/// # Ok::<(), occ_runtime::Error>(())
/// ```
///
/// # Ordering
/// A read or write is ordered with the work on its stream, also inside [`hold`](crate::hold) and
/// [`Graph::run`](crate::Graph::run). Only the calls that another thread's `Graph::run` has pending come later.
///
/// A variable has no events, so only you order it against kernels on other streams:
/// call `stream.join(&other)` before the write for those that must see the old value, and `other.join(&stream)` after it
/// for those that must see the new one.
///
/// # Errors
/// [`Error::Entry`] if the image has no such variable, [`Error::Signature`] if it has another size than `T`, and
/// [`Error::Unsupported`] on a stream that is being captured.
#[derive(Clone)]
pub struct Global<T, const SAFE: bool = true> {
    home: Home,
    value: PhantomData<fn(T) -> T>,
}

#[derive(Clone)]
enum Home {
    Image(&'static str, fn() -> Source<'static>),
    Module(String, Module),
}

impl Home {
    fn name(&self) -> &str {
        match self {
            Self::Image(name, _) => name,
            Self::Module(name, _) => name,
        }
    }
}

/// The value of a `static`.
///
/// # Safety
/// If `SAFE`, the variable always holds a valid `T`, and the image's safe bindings are sound with any `T` in it.
pub const unsafe fn global<T, const SAFE: bool>(
    name: &'static str,
    image: fn() -> Source<'static>,
) -> Global<T, SAFE> {
    Global {
        home: Home::Image(name, image),
        value: PhantomData,
    }
}

impl<T: DeviceRepr> Global<T> {
    /// Sets the variable, after the work that is on `stream` now. `value` is copied before this returns.
    pub fn write(&self, stream: &CudaStream, value: &T) -> Result<()> {
        // SAFETY: the author of the `safe static` vouches for it, and a `Module`'s kernels are all `unsafe` to call.
        unsafe { self.store(stream, value) }
    }

    /// Waits for `stream`, and gives the variable's value.
    pub fn read(&self, stream: &CudaStream) -> Result<T> {
        // SAFETY: the author of the `safe static` vouches for it, or else any bytes are a `T`.
        unsafe { self.load(stream) }
    }

    /// [`read`](Self::read) into the heap, for a value that may be too large for the stack.
    pub fn read_boxed(&self, stream: &CudaStream) -> Result<Box<T>> {
        // SAFETY: as for `read`.
        unsafe { self.load_boxed(stream) }
    }
}

impl<T: DeviceRepr> Global<T, false> {
    /// Sets the variable, after the work that is on `stream` now. `value` is copied before this returns.
    ///
    /// # Safety
    /// The image's `safe` bindings are sound with this value.
    pub unsafe fn write(&self, stream: &CudaStream, value: &T) -> Result<()> {
        // SAFETY: the caller vouches for it.
        unsafe { self.store(stream, value) }
    }

    /// Waits for `stream`, and gives the variable's value.
    ///
    /// # Safety
    /// The variable then holds a valid `T`.
    pub unsafe fn read(&self, stream: &CudaStream) -> Result<T> {
        // SAFETY: the caller vouches for it.
        unsafe { self.load(stream) }
    }

    /// [`read`](Self::read) into the heap, for a value that may be too large for the stack.
    ///
    /// # Safety
    /// The variable then holds a valid `T`.
    pub unsafe fn read_boxed(&self, stream: &CudaStream) -> Result<Box<T>> {
        // SAFETY: the caller vouches for it.
        unsafe { self.load_boxed(stream) }
    }
}

impl<T: DeviceRepr, const SAFE: bool> Global<T, SAFE> {
    /// # Safety
    /// The image's `safe` bindings are sound with this value.
    unsafe fn store(&self, stream: &CudaStream, value: &T) -> Result<()> {
        // `value` may lie in pinned memory, which the driver would read after this returns.
        // SAFETY: any byte is a valid `MaybeUninit`.
        let copy =
            unsafe { slice::from_raw_parts(ptr::from_ref(value).cast::<Byte>(), size_of::<T>()) }
                .to_vec();
        // SAFETY: the variable has that many bytes, and the copy is in ordinary memory.
        self.access(stream, |address| unsafe {
            memory::write(address, &copy, stream)
        })
    }

    /// # Safety
    /// The variable holds a valid `T`.
    unsafe fn load(&self, stream: &CudaStream) -> Result<T> {
        // SAFETY: the variable has the size of a `T`, and the caller vouches for the rest.
        self.access(stream, |address| unsafe { memory::read(address, stream) })
    }

    /// # Safety
    /// The variable holds a valid `T`.
    unsafe fn load_boxed(&self, stream: &CudaStream) -> Result<Box<T>> {
        let mut value = Box::new_uninit();
        // SAFETY: the variable has the size of a `T`.
        self.access(stream, |address| unsafe {
            memory::read_into(&mut value, address, stream)
        })?;
        // SAFETY: all of it was just written, and the caller vouches for the bytes.
        Ok(unsafe { value.assume_init() })
    }

    fn access<R>(
        &self,
        stream: &CudaStream,
        copy: impl FnOnce(CUdeviceptr) -> Result<R, Fault>,
    ) -> Result<R> {
        let blame = |fault: Fault| fault.of(self.home.name());
        directly(stream, || {
            let address = self.address(stream.context())?;
            // A captured copy would keep the host address for its replays.
            if driver::is_capturing(stream).map_err(blame)? {
                return Err(Error::Unsupported {
                    kernel: self.home.name().to_owned(),
                    reason: "cannot be read or written in a graph capture; do it before the capture, or use `Graph::run`".to_owned(),
                });
            }
            copy(address).map_err(blame)
        })
    }

    /// Makes `ctx` current, and checks the variable's size.
    fn address(&self, ctx: &Arc<CudaContext>) -> Result<CUdeviceptr> {
        let (source, name) = match &self.home {
            Home::Image(name, image) => (image(), *name),
            Home::Module(_, module) => (Source::Module(module), "Module::global"),
        };
        let binding = Binding {
            name,
            ..Binding::PLAIN
        };
        let label = source.label(&binding);
        let (address, size) =
            source
                .module(&binding, ctx)?
                .variable(self.home.name(), &label, ctx)?;
        if size != size_of::<T>() {
            return Err(size_mismatch::<T>(size, self.home.name(), &label));
        }
        Ok(address)
    }
}

/// A byte of a value, which may be padding.
#[derive(Clone, Copy)]
#[repr(transparent)]
struct Byte(MaybeUninit<u8>);

// SAFETY: it is plain data.
unsafe impl DeviceRepr for Byte {}

impl<T, const SAFE: bool> fmt::Debug for Global<T, SAFE> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Global").field(&self.home.name()).finish()
    }
}

impl Module {
    /// The variable called `name`, which holds a number or an array of numbers. It keeps the module loaded.
    ///
    /// In PTX the name is plain, mangled or demangled; in other images it is the exact symbol.
    ///
    /// # Errors
    /// [`Error::Entry`] if there is no such variable, and [`Error::Signature`] if it has another size than `T`.
    pub fn global<T: Numbers>(&self, name: &str) -> Result<Global<T>> {
        // SAFETY: any bytes are numbers.
        unsafe { self.global_unchecked(name) }
    }

    /// As [`global`](Self::global), for any type of the variable's size, such as a struct.
    ///
    /// # Safety
    /// Whenever it is read, the variable holds a valid `T`.
    pub unsafe fn global_unchecked<T: DeviceRepr>(&self, name: &str) -> Result<Global<T>> {
        let global = Global {
            home: Home::Module(name.to_owned(), self.clone()),
            value: PhantomData,
        };
        self.enter()?;
        global.address(&self.ctx)?;
        Ok(global)
    }
}

/// A type for which any bytes are a value. It cannot be named outside occ.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a number or an array of numbers",
    note = "for other types, call `global_unchecked` or declare a `static` in a block of kernels"
)]
pub trait Numbers: DeviceRepr {}

macro_rules! numbers {
    ($($(#[$cfg:meta])? $ty:ty),*) => {$($(#[$cfg])? #[diagnostic::do_not_recommend] impl Numbers for $ty {})*};
}
numbers!(
    u8,
    u16,
    u32,
    u64,
    u128,
    usize,
    i8,
    i16,
    i32,
    i64,
    i128,
    isize,
    f32,
    f64,
    #[cfg(feature = "f16")]
    half::f16,
    #[cfg(feature = "f16")]
    half::bf16,
    #[cfg(feature = "f8")]
    float8::F8E4M3,
    #[cfg(feature = "f8")]
    float8::F8E5M2
);

#[diagnostic::do_not_recommend]
impl<T: Numbers, const N: usize> Numbers for [T; N] {}
