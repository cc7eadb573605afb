//! Waiting for a stream, and for what its kernels report.

use cudarc::driver::CudaStream;

use super::inbox::Inbox;
use crate::{
    base::{Error, Result},
    driver,
    launch::pending::directly,
};

/// Waits for the work on `stream`, and fails if a `bounded` kernel on it tried to go out of bounds.
///
/// A `bounded` call does not wait for its kernel. So call this before you trust a result.
/// Inside [`Graph::run`](crate::Graph::run), it first launches the calls that are pending.
///
/// # Errors
/// [`Error::Stray`] is one kernel's report. If several kernels have reports, each further call gives the next. A later
/// `bounded` call on the stream may return one too. A graph that you captured may be replayed on any stream, so this
/// function returns its reports for every stream of the context.
///
/// [`Error::Unsupported`] if the stream is being captured, and [`Error::Driver`] if a kernel faulted.
pub fn synchronize(stream: &CudaStream) -> Result<()> {
    directly(stream, || {
        let context = driver::enter(stream.context())?;
        if driver::is_capturing(stream)? {
            return Err(Error::Unsupported {
                kernel: "synchronize".to_owned(),
                reason: "cannot wait for a stream that is being captured".to_owned(),
            });
        }
        stream.synchronize()?;
        Inbox::find(context).map_or(Ok(()), |inbox| inbox.collect(stream, true))
    })
}
