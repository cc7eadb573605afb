//! Where a binding's kernel comes from, and finding it there.

use std::sync::Arc;

use cudarc::driver::CudaContext;

use super::{
    context::Context, kernel::Kernel, loaded_function::LoadedFunction, loaded_module::LoadedModule,
    module::Module,
};
use crate::{
    base::{Error, Result},
    binding::{self, Binding, Part},
};

/// A binding's `image` key or `module` argument.
#[derive(Clone, Copy)]
pub enum Source<'a> {
    /// `image = "path"`: the path, and a function that gives the bytes. A warm call needs only its address.
    File(&'static str, fn() -> &'static [u8]),
    /// `image = EXPR`.
    Image(&'static [u8]),
    /// A `module` argument.
    Module(&'a Module),
    /// A `module` argument that is the entry itself.
    Kernel(&'a Kernel),
}

/// Stands for a [`Source`] in the memo.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum SourceId {
    File { code: usize },
    Image { address: usize, len: usize },
    Loaded(u64),
}

impl Source<'_> {
    /// For a binding whose variants name their entries, which one `Kernel` cannot stand for.
    #[inline]
    pub fn whole(self) -> Self {
        match self {
            Self::Kernel(kernel) => Self::Module(&kernel.module),
            other => other,
        }
    }

    /// `image = EXPR`.
    #[inline]
    pub fn image(image: &'static (impl StaticImage + ?Sized)) -> Self {
        Self::Image(image.bytes())
    }

    #[inline]
    pub(crate) fn id(self) -> SourceId {
        match self {
            Self::File(_, bytes) => SourceId::File {
                code: bytes as usize,
            },
            Self::Image(bytes) => SourceId::Image {
                address: bytes.as_ptr().addr(),
                len: bytes.len(),
            },
            Self::Module(module) => SourceId::Loaded(module.loaded.id),
            Self::Kernel(kernel) => SourceId::Loaded(kernel.function.id),
        }
    }

    /// The image, if the binding holds it.
    pub(crate) fn bytes(self) -> Option<&'static [u8]> {
        match self {
            Self::File(_, bytes) => Some(bytes()),
            Self::Image(bytes) => Some(bytes),
            Self::Module(_) | Self::Kernel(_) => None,
        }
    }

    /// What this binding's errors call the image. Other bindings may share the module, and have other words for it.
    pub(crate) fn label(self, binding: &Binding) -> String {
        match self {
            Self::File(path, _) => path.to_owned(),
            Self::Image(_) => format!("the image of `{}`", binding.name),
            Self::Module(module) | Self::Kernel(Kernel { module, .. }) => module.label.to_string(),
        }
    }

    /// Makes `ctx` current and finds the module in it.
    pub(crate) fn module(
        self,
        binding: &Binding,
        ctx: &Arc<CudaContext>,
    ) -> Result<Arc<LoadedModule>> {
        let context = Context::enter(ctx)?;
        match self {
            Self::File(_, bytes) => context.module(bytes(), &self.label(binding)),
            Self::Image(bytes) => context.module(bytes, &self.label(binding)),
            Self::Module(module) | Self::Kernel(Kernel { module, .. })
                if module.loaded.context == context.id =>
            {
                Ok(Arc::clone(&module.loaded))
            }
            _ => Err(Error::foreign(
                binding.name,
                "module",
                "was loaded into another context; load it into the stream's",
            )),
        }
    }

    /// Finds the entry in `module` and checks its signature.
    pub(crate) fn function(
        self,
        binding: &Binding,
        module: &LoadedModule,
        name: &[Part],
    ) -> Result<Arc<LoadedFunction>> {
        let label = self.label(binding);
        let function = match self {
            Self::Kernel(kernel) => Arc::clone(&kernel.function),
            _ => module.function(&binding.entry_name(name), &label)?,
        };
        for found in function.signatures() {
            binding::check(
                binding.params,
                found,
                &binding.label(&function.compiled.name),
                &label,
            )?;
        }
        Ok(function)
    }
}

impl Binding {
    /// The body of a `loader`.
    pub fn load(&self, ctx: &Arc<CudaContext>, source: Source, name: &[Part]) -> Result<Kernel> {
        let loaded = source.module(self, ctx)?;
        let function = source.function(self, &loaded, name)?;
        let module = Module {
            loaded,
            ctx: Arc::clone(ctx),
            label: source.label(self).into(),
        };
        Ok(Kernel { function, module })
    }
}

/// Text or bytes that cannot change, so that their address can stand for them.
#[diagnostic::on_unimplemented(
    message = "an `image` is a `&'static str` or `&'static [u8]`, not `&{Self}`"
)]
pub trait StaticImage {
    fn bytes(&self) -> &[u8];
}

macro_rules! static_images {
    ($([$($generics:tt)*] $ty:ty),*) => {$(
        impl<$($generics)*> StaticImage for $ty {
            #[inline]
            fn bytes(&self) -> &[u8] {
                self.as_ref()
            }
        }
    )*};
}
static_images!([] str, [] String, [] [u8], [] Vec<u8>, [const N: usize] [u8; N]);

mod sealed {
    pub trait Source {}
}

impl sealed::Source for Module {}
impl sealed::Source for Kernel {}
impl<S: KernelSource + ?Sized> sealed::Source for &S {}
impl<S: KernelSource + ?Sized> sealed::Source for Arc<S> {}

/// What a binding's `module` parameter takes: a [`Module`] or a [`Kernel`], also behind a reference or an `Arc`.
///
/// In a `Module`, the binding finds its kernel by name. A `Kernel` is launched whatever its name.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is neither a `Module` nor a `Kernel`",
    note = "a binding without an `image` key takes the module after the stream"
)]
pub trait KernelSource: sealed::Source {
    #[doc(hidden)]
    fn source(&self) -> Source<'_>;
}

impl KernelSource for Module {
    #[inline]
    fn source(&self) -> Source<'_> {
        Source::Module(self)
    }
}

impl KernelSource for Kernel {
    #[inline]
    fn source(&self) -> Source<'_> {
        Source::Kernel(self)
    }
}

impl<S: KernelSource + ?Sized> KernelSource for &S {
    #[inline]
    fn source(&self) -> Source<'_> {
        S::source(self)
    }
}

impl<S: KernelSource + ?Sized> KernelSource for Arc<S> {
    #[inline]
    fn source(&self) -> Source<'_> {
        S::source(self)
    }
}
