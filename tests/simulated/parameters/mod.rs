//! Structs, arrays, erased and pinned buffers, tensor maps, the marks on a parameter, and statics.

mod any_bits;
#[path = "../../gpu/parameters/bindings.rs"]
mod bindings;
mod bytes;
mod findings;
mod previews;
mod reached;
mod scalars;
mod statics;
mod tensor_maps;
mod together;
mod tracking;
mod turns;
mod uploads;
