//! The passes of a checked copy that look at what memory holds: reads of what nothing has written, and stores of a NaN.
//!
//! They change nothing that the kernel does. Each tests its own addresses, so a stray access is never followed into
//! shadow memory. A thread keeps its least [`Finding`] in a register, and records it when it leaves a function.

mod finding;
mod global;
mod nan;
mod shadow;
mod shared;
mod taint;
mod touches;

pub use finding::{FOUND, Finding, FindingKind};

use self::touches::Touches;
use crate::checked::interface::Setting;
use crate::checked::sites::Sites;
use crate::checked::watched::{SHADOWS, Shadows, Watched};
use crate::ir::Kernel;
use crate::ptx::Module;
use crate::rewrite::{Rewriter, emit};
use crate::values::Values;

/// Adds the edits of the passes that the setting asks for. `None` if there is none.
pub(super) fn add(
    rewriter: &mut Rewriter<'_>,
    (module, kernel, values): (&Module, &Kernel, &Values),
    sites: &Sites,
    setting: &Setting,
) -> Option<Watched> {
    let contents = &setting.contents[..];
    if contents.is_empty() && !setting.follows_shared {
        return None;
    }
    let touches = Touches::find((module, kernel, values), sites, setting, &rewriter.bodies);
    let mut watched = Watched::default();
    if setting.follows_shared {
        shared::add(rewriter, kernel, sites, &touches, contents, &mut watched);
    }
    global::add(rewriter, kernel, &touches, contents, &mut watched);
    nan::add(rewriter, &touches, contents, &mut watched);
    finding::add(rewriter, sites, &watched);
    let cells = Shadows::words(contents.len());
    emit!(
        rewriter.declarations,
        ".visible .const .align 8 .b64 {SHADOWS}[{cells}];"
    );
    Some(watched)
}
