//! Where a call runs, and the choices that belong to the call rather than to the binding.

use std::{rc::Rc, sync::Arc};

use cudarc::driver::CudaStream;

use super::preview::Preview;
use crate::base::{Axes, Checks, Shape};

/// The first argument of every binding: a stream, and choices for this call.
///
/// Any reference to a stream converts to it, so most calls just pass `&stream`.
///
/// ```no_run
/// # let stream = occ_runtime::context(0)?.default_stream();
/// let options = occ_runtime::LaunchOptions::on(&stream).block(256).max_sms(100);
/// # Ok::<(), occ_runtime::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct LaunchOptions<'a> {
    pub(crate) target: Target<'a>,
    pub(crate) block: Option<Axes>,
    pub(crate) max_sms: Option<u32>,
    pub(crate) dry_run: bool,
    pub(crate) untuned: bool,
    pub(crate) checks: Checks,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Target<'a> {
    Stream(&'a CudaStream),
    Preview(&'a Preview),
}

impl<'a> LaunchOptions<'a> {
    /// Launches on `stream`, with every choice left to occ.
    #[inline]
    pub fn on(stream: &'a CudaStream) -> Self {
        Self {
            target: Target::Stream(stream),
            block: None,
            max_sms: None,
            dry_run: false,
            untuned: false,
            checks: Checks::NONE,
        }
    }

    /// Uses this block. The call is refused unless the binding's keys, the kernel and the device all allow it.
    /// A `tune` binding does not measure for such a call.
    #[inline]
    pub fn block(self, block: impl Shape) -> Self {
        Self {
            block: Some(block.into_axes()),
            ..self
        }
    }

    /// Sizes a `grid_stride` or `persistent` grid as if there were at most `sms` multiprocessors, to leave room for
    /// other work. It limits the number of blocks, and not where they run. A grid that must cover every item stays
    /// as it is. A `tune` binding does not measure for such a call.
    #[inline]
    pub fn max_sms(self, sms: u32) -> Self {
        Self {
            max_sms: Some(sms),
            ..self
        }
    }

    /// Takes the grid and the block that the binding would get without `tune`. Nothing is measured, and no tuning file is read.
    #[inline]
    pub fn untuned(self) -> Self {
        Self {
            untuned: true,
            ..self
        }
    }

    /// Runs a copy of the kernel that tests each access against this call's buffers, and waits for it, as
    /// `OCC_DEBUG=check` does for every call.
    ///
    /// A stray write is dropped and a stray read gives zero. The call then returns [`Error::Stray`](crate::Error::Stray),
    /// and the context is still usable. What occ cannot check, such as a cubin, runs unchecked and is said once on
    /// standard error.
    #[inline]
    pub fn checked(self) -> Self {
        self.with(Checks::BOUNDS)
    }

    /// A [`checked`](Self::checked) launch that also finds races, barriers that only some threads reach, and wrong masks,
    /// as `OCC_DEBUG=race` does for every call.
    #[inline]
    pub fn find_races(self) -> Self {
        self.with(Checks::RACES)
    }

    /// A [`checked`](Self::checked) launch that also finds reads of memory that nothing has written, and elements of an
    /// `#[out]` buffer that stay unwritten, as `OCC_DEBUG=init` does for every call.
    ///
    /// It follows shared memory and `#[out]` buffers. A [`Pool`](crate::Pool)'s memory is followed from launch to launch,
    /// so that needs `OCC_DEBUG=init`.
    #[inline]
    pub fn find_uninitialized(self) -> Self {
        self.with(Checks::INIT)
    }

    /// A [`checked`](Self::checked) launch that also finds a store of a NaN into a buffer of floats, as `OCC_DEBUG=nan`
    /// does for every call.
    #[inline]
    pub fn find_nan(self) -> Self {
        self.with(Checks::NAN)
    }

    #[inline]
    fn with(self, checks: Checks) -> Self {
        Self {
            checks: self.checks | checks,
            ..self
        }
    }

    /// Loads, checks and plans as usual, but launches nothing and touches no buffer.
    #[inline]
    pub fn dry_run(self) -> Self {
        Self {
            dry_run: true,
            ..self
        }
    }

    /// The stream, if the shape is left to the binding.
    #[inline]
    pub(crate) fn plain_stream(&self) -> Option<&'a CudaStream> {
        match *self {
            Self {
                target: Target::Stream(stream),
                block: None,
                max_sms: None,
                untuned: false,
                ..
            } => Some(stream),
            _ => None,
        }
    }
}

/// A stream, or a pointer to one.
pub trait AsStream {
    fn as_stream(&self) -> &CudaStream;
}

impl AsStream for CudaStream {
    #[inline]
    fn as_stream(&self) -> &CudaStream {
        self
    }
}

macro_rules! pointers {
    ($($pointer:ty),*) => {$(
        impl<S: AsStream> AsStream for $pointer {
            #[inline]
            fn as_stream(&self) -> &CudaStream {
                S::as_stream(self)
            }
        }
    )*};
}
pointers!(&S, &mut S, Arc<S>, Rc<S>, Box<S>);

impl<'a, S: AsStream> From<&'a S> for LaunchOptions<'a> {
    #[inline]
    fn from(stream: &'a S) -> Self {
        Self::on(stream.as_stream())
    }
}

impl<'a, S: AsStream> From<&'a mut S> for LaunchOptions<'a> {
    #[inline]
    fn from(stream: &'a mut S) -> Self {
        Self::on(S::as_stream(stream))
    }
}

impl<'a> From<&'a Preview> for LaunchOptions<'a> {
    fn from(preview: &'a Preview) -> Self {
        Self {
            target: Target::Preview(preview),
            block: None,
            max_sms: None,
            dry_run: true,
            untuned: true,
            checks: Checks::NONE,
        }
    }
}
