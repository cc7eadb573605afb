//! A module's `__constant__` and `__device__` variables.

use std::{
    fmt,
    marker::PhantomData,
    panic::{self, AssertUnwindSafe},
    slice,
    sync::Arc,
};

use cudarc::driver::{CudaContext, CudaStream, DeviceRepr};

use super::{pending::directly, turns::take_turn};
use crate::{
    base::{Error, Fault, Result},
    binding::{AnyBits, Binding, size_mismatch},
    driver::{self, CUdeviceptr, memory},
    loading::{LoadedModule, Module, Source},
};

/// A `__constant__` or `__device__` variable. Declare it as a `static` in an `extern` block, or call [`Module::global`].
///
/// Each context has its own value. A `static` that is neither `safe` nor `bounded` has `SAFE = false`, and its methods
/// are `unsafe`.
///
/// ```no_run
/// # const PTX: &str = "";
/// #[occ_runtime::kernel(image = PTX)]
/// unsafe extern "CUDA" {
///     safe static WEIGHTS: [f32; 3];
/// }
/// # let stream = occ_runtime::context(0)?.default_stream();
/// WEIGHTS.with(&stream, &[0.0, 1.0, 0.0], || {
///     // The kernels that are launched here see this value.
///     Ok(())
/// })?;
/// WEIGHTS.write(&stream, &[0.25, 0.5, 0.25])?;
/// assert_eq!(WEIGHTS.read(&stream)?[1], 0.5);
/// # Ok::<(), occ_runtime::Error>(())
/// ```
///
/// # Ordering
/// A read or write is ordered with the work on its stream, also inside [`hold`](crate::hold) and
/// [`Graph::run`](crate::Graph::run). It does not wait for calls that are pending in another thread's `Graph::run`.
///
/// Where threads or streams need different values, use [`with`](Self::with). A plain `write` is not ordered
/// against kernels on other streams. If those must see the old value, call `stream.join(&other)` before the write. If
/// they must see the new one, call `other.join(&stream)` after it.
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
        // SAFETY: the author of the `safe static` vouches for it. Other variables are those of kernels that are `unsafe` to
        // call or `bounded`, which relies on no variable's value.
        unsafe { self.store(stream, value) }
    }

    /// Gives the variable this value for just the launches that `body` makes on `stream`, and then its old value again.
    ///
    /// Another thread that calls `with` for this variable waits until `body` has returned. Its stream waits until these
    /// kernels have ended. So each thread's kernels see its own value. If threads nest `with` for several variables,
    /// they must all do so in the same order.
    pub fn with<R>(
        &self,
        stream: &CudaStream,
        value: &T,
        body: impl FnOnce() -> Result<R>,
    ) -> Result<R> {
        // SAFETY: as for `write`.
        unsafe { self.store_during(stream, value, body) }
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

    /// Gives the variable this value for just the launches that `body` makes on `stream`, and then its old value again.
    ///
    /// # Safety
    /// The image's `safe` bindings are sound with this value.
    pub unsafe fn with<R>(
        &self,
        stream: &CudaStream,
        value: &T,
        body: impl FnOnce() -> Result<R>,
    ) -> Result<R> {
        // SAFETY: the caller vouches for it.
        unsafe { self.store_during(stream, value, body) }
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
        let copy = driver::bytes_of(slice::from_ref(value)).to_vec();
        // SAFETY: the variable has that many bytes, and the copy is in ordinary memory.
        self.access(stream, |address| unsafe {
            memory::write(address, &copy, stream)
        })
    }

    /// # Safety
    /// The image's `safe` bindings are sound with this value.
    unsafe fn store_during<R>(
        &self,
        stream: &CudaStream,
        value: &T,
        body: impl FnOnce() -> Result<R>,
    ) -> Result<R> {
        let (module, address) = self.locate(stream.context())?;
        take_turn(&module, address, stream, || {
            let (bytes, raw) = (size_of::<T>().max(1), stream.cu_stream());
            let old = self.access(stream, |address| {
                let old = memory::Allocation::new(stream, bytes)?;
                // SAFETY: both have that many bytes.
                unsafe {
                    memory::copy(
                        "saving a variable",
                        old.address,
                        address,
                        size_of::<T>(),
                        raw,
                    )
                }
                .map(|()| old)
            })?;
            // SAFETY: the caller vouches for it.
            unsafe { self.store(stream, value) }?;
            let result = panic::catch_unwind(AssertUnwindSafe(body));
            // SAFETY: as above.
            let restored = self.access(stream, |address| unsafe {
                memory::copy(
                    "restoring a variable",
                    address,
                    old.address,
                    size_of::<T>(),
                    raw,
                )
            });
            let result = result.unwrap_or_else(|payload| panic::resume_unwind(payload))?;
            restored.map(|()| result)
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
            let address = self.locate(stream.context())?.1;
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
    fn locate(&self, ctx: &Arc<CudaContext>) -> Result<(Arc<LoadedModule>, CUdeviceptr)> {
        let (source, name) = match &self.home {
            Home::Image(name, image) => (image(), *name),
            Home::Module(_, module) => (Source::Module(module), "Module::global"),
        };
        let binding = Binding {
            name,
            ..Binding::PLAIN
        };
        let label = source.label(&binding);
        let module = source.module(&binding, ctx)?;
        let variable = module.variable(self.home.name(), &label, ctx)?;
        // With another format, the `printf` of a `bounded` kernel could read any memory.
        if variable.is_literal {
            return Err(Error::Unsupported {
                kernel: self.home.name().to_owned(),
                reason: "is one of the compiler's strings, and no variable".to_owned(),
            });
        }
        if variable.size != size_of::<T>() {
            return Err(size_mismatch::<T>(variable.size, self.home.name(), &label));
        }
        Ok((module, variable.address))
    }
}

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
    pub fn global<T: AnyBits>(&self, name: &str) -> Result<Global<T>> {
        // SAFETY: any bytes are a `T`.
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
        global.locate(&self.ctx)?;
        Ok(global)
    }
}
