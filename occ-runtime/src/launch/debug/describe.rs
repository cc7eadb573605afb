//! The log: a line for each launch, to standard error or as a `tracing` event.

use super::{scalar::Scalar, words::words};
use crate::{
    base::warn,
    launch::call::{Access, BufferArg, Call},
    prepare::Prepared,
};

/// Whether anyone would see a line.
#[inline]
pub(super) fn is_wanted() -> bool {
    #[cfg(feature = "tracing")]
    if tracing::enabled!(target: "occ", tracing::Level::DEBUG) {
        return true;
    }
    words().log
}

pub(super) fn log(call: Call) {
    let (kernel, plan, reason) = (name(call), call.plan, call.plan.reason());
    let arguments = arguments(call);
    #[cfg(feature = "tracing")]
    tracing::debug!(target: "occ", kernel, arguments, %plan, %reason, "launch");
    if words().log {
        let copy = call.copy.map_or("", |_| "; specialized");
        let bounds = match (call.kernel.binding.bounded, call.guard) {
            (_, Some(_)) => "; guarded",
            (true, None) => "; proved in bounds",
            (false, None) => "",
        };
        warn(format_args!(
            "`{kernel}`({arguments}): {plan}; {reason}{bounds}{copy}"
        ));
    }
}

/// Says why a call of a `specialize` binding runs no copy.
#[inline]
pub(crate) fn log_original(kernel: &Prepared, why: &str) {
    if words().log {
        let name = &kernel.planner.kernel.name;
        warn(format_args!("`{name}` runs unspecialized, because {why}"));
    }
}

/// What messages call the kernel.
pub(super) fn name<'a>(call: Call<'a>) -> &'a str {
    &call.kernel.planner.kernel.name
}

/// `a: 2.0, x: &[1000], y: &mut [1000]`
fn arguments(call: Call) -> String {
    let binding = call.kernel.binding;
    let params = binding.params.iter().chain(binding.reached).zip(call.args);
    let described = params.flat_map(|(param, arg)| {
        let name = param.name();
        match (Scalar::of(param, arg), arg.buffers()) {
            (Some(scalar), _) => vec![format!("{name}: {scalar}")],
            (None, []) if param.is_erased() => vec![format!("{name}: _")],
            (None, []) => vec![format!("{name}: {} bytes", arg.bytes().len())],
            (None, buffers) => buffers.iter().map(buffer).collect(),
        }
    });
    described.collect::<Vec<_>>().join(", ")
}

fn buffer(buffer: &BufferArg) -> String {
    let (name, len) = (buffer.name, buffer.bytes / buffer.element_size.max(1));
    match (buffer.address, buffer.access) {
        (0, _) => format!("{name}: null"),
        (_, Access::Write) => format!("{name}: &mut [{len}]"),
        _ => format!("{name}: &[{len}]"),
    }
}
