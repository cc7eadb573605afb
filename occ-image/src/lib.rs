//! Reads kernel signatures and resources from PTX and cubin images, with no CUDA toolkit or driver.
//!
//! ```
//! use occ_image::{Declared, DeclaredKind, Difference, Image, Mismatch, check};
//!
//! let image = Image::parse(
//!     b".version 8.0
//!       .target sm_75
//!       .visible .entry _Z5scaleIfLi2EEvT_(.param .f32 factor) { ret; }",
//! )?;
//! let entry = image.find("scale<float, 2>")?;
//!
//! let int = Declared { size: 4, align: 4, kind: DeclaredKind::Integer };
//! let mismatch = Mismatch::Param { index: 0, difference: Difference::Kind };
//! assert_eq!(check(&entry.params, &[int]), Err(mismatch));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! # Reading a body
//!
//! occ's own crates also read what an entry does. Those modules are hidden, and form one pipeline:
//!
//! ```text
//! ptx        the outline of a module, and the statements of a function
//! ir         typed operations in SSA form, with calls inlined, dominators and loops
//! values     each address as a base plus an expression, with the conditions that guard it
//!   -> body                facts and findings
//!   -> bounds              which accesses a call's numbers prove
//!   -> indexing            how work is dealt out, for the drafts of `occ bind`
//!   -> workload            what the planner ranks shapes by
//!   -> rewrite             copies of the entry: `checked`, `guarded` and `specialized` ones
//! ```
//!
//! `reading` keeps one entry's IR and values for all of them. `machine` sketches a cubin's code in PTX, for a workload alone.

#![forbid(unsafe_code)]

#[doc(hidden)]
pub mod body;
#[doc(hidden)]
pub mod bounds;
#[doc(hidden)]
pub mod built;
#[doc(hidden)]
pub mod checked;
mod contents;
mod cubin;
mod entry;
mod error;
#[doc(hidden)]
pub mod fatbin;
mod format;
#[doc(hidden)]
pub mod guarded;
mod hash;
#[doc(hidden)]
pub mod holes;
mod identify;
mod image;
#[doc(hidden)]
pub mod indexing;
#[doc(hidden)]
pub mod ir;
mod loadable;
#[doc(hidden)]
pub mod machine;
mod names;
mod parts;
#[doc(hidden)]
pub mod ptx;
#[doc(hidden)]
pub mod race;
#[doc(hidden)]
pub mod reading;
mod rewrite;
mod signature;
mod source;
#[doc(hidden)]
pub mod specialized;
#[doc(hidden)]
pub mod survey;
mod target;
#[doc(hidden)]
pub mod values;
#[doc(hidden)]
pub mod workload;

pub use entry::{Entry, ResourceUsage as Resources};
pub use error::Error;
pub use format::{Format, MAX_IMAGE_BYTES};
pub use image::Image;
pub use loadable::Loadable;
pub use names::{LookupError, demangle, resolve};
#[doc(hidden)]
pub use names::{builtin_size, source_spelling};
#[doc(hidden)]
pub use parts::Parts;
pub use signature::{Declared, DeclaredKind, Difference, Kind, Mismatch, Param, check};
