//! Structs, arrays, erased and pinned buffers, `#[spread]`, `#[from]` and statics.

#[path = "../../gpu/parameters/bindings.rs"]
mod bindings;
mod bytes;
mod findings;
mod previews;
mod statics;
mod together;
mod tracking;
