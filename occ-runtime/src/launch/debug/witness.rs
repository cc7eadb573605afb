//! The words for an access that is certain to stray.

use occ_image::bounds::{Fault, Memory, Witness};

use super::explain::source_name;
use crate::{base::Error, launch::call::Arg, planner::Plan};

#[cold]
pub(crate) fn out_of_bounds(kernel: &str, witness: &Witness, args: &[Arg], plan: &Plan) -> Error {
    let (parameter, element_bytes) = match &witness.memory {
        Memory::Buffer(position) => {
            let buffer = args.iter().flat_map(Arg::buffers).nth(*position);
            let buffer = buffer.expect("a proof has the call's buffers");
            (Some(buffer.name.to_owned()), buffer.element_size as u64)
        }
        Memory::Variable(symbol, _) => (Some(source_name(symbol)), witness.element_bytes),
        Memory::DynamicShared => (None, witness.element_bytes),
    };
    // Each call chooses the elements of a `&[_]`.
    let element_bytes = element_bytes.max(1);
    let element = Witness {
        element_bytes,
        ..witness.clone()
    }
    .element();

    let verb = if witness.writes { "writes" } else { "reads" };
    let memory = match &parameter {
        Some(name) => format!("`{name}`"),
        None => "its dynamic shared memory".to_owned(),
    };
    let line =
        (witness.line.as_ref()).map_or(String::new(), |it| format!(" ({}:{})", it.file, it.line));
    let len = witness.size / element_bytes;
    let fault = match witness.fault {
        Fault::Outside if parameter.is_none() => {
            format!(", which has {len} in {} B; raise `smem`", plan.smem)
        }
        Fault::Outside => format!(", which has {len}"),
        Fault::Null => ", which is null".to_owned(),
        Fault::ReadOnly => ", which is read-only".to_owned(),
        Fault::Misaligned(align) => {
            format!(" with an access that must be aligned to {align} bytes, and is not")
        }
        Fault::Wraps(offset) => format!(
            " in place of element {}, because {} does not fit in 32 bits",
            offset.div_euclid(element_bytes.into()),
            (witness.product.as_ref())
                .map_or("its index".to_owned(), |it| format!("the product {it}")),
        ),
    };
    Error::Bounds {
        kernel: kernel.to_owned(),
        reason: format!("{verb} element {element} of {memory}{line}{fault}"),
        parameter,
    }
}
