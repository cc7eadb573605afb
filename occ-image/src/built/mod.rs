//! What `occ-build` makes of a `.cu` file, as the macro, the runtime and the command read it.
//!
//! Each source has an image and a record, in [`FOLDER`] under `OUT_DIR` or, when shipped, under the crate's root.

mod declarations;
mod find;
mod members;
mod record;
mod types;

pub use self::declarations::{Declaration, Declarations, Field, Parameter, Struct};
pub use self::find::{Built, FOLDER, NotBuilt, Unusable, find, is_source, source_name};
pub use self::members::{PtxMember, newest_ptx, ptx_for, ptx_members};
pub use self::record::{Input, Record, fingerprint};
pub use self::types::Type;
