//! What a generated wrapper calls, in this order: a [`Binding`] checks `requires` and converts values, a [`Request`]
//! gathers the evaluated keys and plans, and a [`Launch`] takes the arguments and launches.

pub(crate) mod fit;
mod launch;
mod lookup;
pub(crate) mod name;
mod request;
mod value;

use std::sync::Arc;

use cudarc::driver::CudaContext;
pub use fit::Param;
pub use launch::Launch;
pub(crate) use launch::Planned;
#[cfg(feature = "tune")]
pub(crate) use launch::{Access, Arg, Payload};
use name::{Name, Part};
pub use request::Request;
use value::Convert;

use crate::{
    Error, Kernel, Module, Result,
    context::Context,
    loaded::{LoadedFunction, LoadedModule},
    loan::foreign,
    planner::Index,
};

/// What is constant about one instantiation of a binding.
#[derive(Debug)]
pub struct Binding {
    /// The Rust function's name.
    pub name: &'static str,
    /// The entry's name, cut at each `{x}`.
    pub entry: &'static [&'static str],
    /// The parameters that the kernel gets.
    pub params: &'static [Param],
    /// The `index` key.
    pub index: Index,
    /// The `grid_stride` key.
    pub grid_stride: bool,
    /// The `pow2_block` key.
    pub pow2_block: bool,
    /// The `cooperative` key.
    pub cooperative: bool,
    /// The `dependent_launch` key.
    pub dependent_launch: bool,
    /// `items_per_block` was given with neither `block` nor `max_block`.
    pub needs_reqntid: bool,
    /// The binding is tuned, and a `requires` or `#[value]` depends on the plan.
    pub sees_plan: bool,
}

impl Binding {
    /// A binding with no keys.
    pub const PLAIN: Self = Self {
        name: "",
        entry: &[],
        params: &[],
        index: Index::I32,
        grid_stride: false,
        pow2_block: false,
        cooperative: false,
        dependent_launch: false,
        needs_reqntid: false,
        sees_plan: false,
    };

    /// Checks one `requires`.
    #[inline(always)]
    pub fn require(&self, holds: bool, condition: &'static str) -> Result<()> {
        if holds {
            Ok(())
        } else {
            Err(self.unmet(condition))
        }
    }

    #[cold]
    fn unmet(&self, condition: &'static str) -> Error {
        Error::Requires {
            kernel: self.name.to_owned(),
            condition,
        }
    }

    /// Converts one `#[value]`.
    #[inline(always)]
    pub fn value<T>(&self, name: &'static str, value: impl Convert<T>) -> Result<T> {
        value
            .convert()
            .map_err(|(value, expected)| Error::value(self.name, name, value, expected))
    }

    /// The body of a `loader`.
    pub fn load(&self, ctx: &Arc<CudaContext>, source: Source, name: &[Part]) -> Result<Kernel> {
        let loaded = self.module(ctx, source)?;
        let function = self.function(&loaded, source, Name(name))?;
        Ok(Kernel {
            function,
            module: Module {
                loaded,
                ctx: Arc::clone(ctx),
            },
        })
    }

    /// Makes `ctx` current and finds the module in it.
    fn module(&self, ctx: &Arc<CudaContext>, source: Source) -> Result<Arc<LoadedModule>> {
        let context = Context::enter(ctx)?;
        match source {
            Source::File(path, bytes) => context.module(bytes(), || path.to_owned()),
            Source::Image(bytes) => {
                context.module(bytes, || format!("the image of `{}`", self.name))
            }
            Source::Module(module) | Source::Kernel(Kernel { module, .. })
                if module.loaded.context == context.id =>
            {
                Ok(Arc::clone(&module.loaded))
            }
            _ => Err(foreign(
                self.name,
                "module",
                "was loaded into another context; load it into the stream's",
            )),
        }
    }

    /// Finds the entry and checks its signature.
    fn function(
        &self,
        module: &LoadedModule,
        source: Source,
        name: Name,
    ) -> Result<Arc<LoadedFunction>> {
        let function = match source {
            Source::Kernel(kernel) => Arc::clone(&kernel.function),
            _ => module.function(&name.render(self.entry))?,
        };
        for found in function.signatures.iter().flatten() {
            fit::check(
                self,
                found,
                &self.label(&function.compiled.name),
                &module.label,
            )?;
        }
        Ok(function)
    }

    /// What errors call the kernel, once its entry is known.
    pub(crate) fn label(&self, entry: &str) -> String {
        if entry == self.name {
            entry.to_owned()
        } else {
            format!("{} ({entry})", self.name)
        }
    }
}

/// Where a binding's kernel comes from.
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

impl Source<'_> {
    /// `image = EXPR`.
    #[inline]
    pub fn image(image: &'static (impl StaticImage + ?Sized)) -> Self {
        Self::Image(image.bytes())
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
