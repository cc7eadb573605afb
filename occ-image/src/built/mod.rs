//! What `occ-build` makes of a `.cu` file, as the macro, the runtime and the command read it.
//!
//! Each source has an image and a record, in [`FOLDER`] under `OUT_DIR` or, when shipped, under the crate's root.

mod find;
mod ptx;
mod record;

pub use self::find::{Built, FOLDER, NotBuilt, Unusable, find, is_source, source_name};
pub use self::ptx::ptx_of;
pub use self::record::{Input, Record, fingerprint};
pub use crate::source::{
    Declaration, Declarations, Field, MAX_NESTING, Parameter, SourceType, Struct,
};
