//! Finds in a fatbin the machine code that a device runs, and the PTX that this was compiled from. For occ's own
//! crates; no part of the stable interface.

mod choice;
pub(crate) mod container;
mod options;
mod source;
mod unpack;

pub use self::choice::NoSource;
pub use self::container::{Member, members};
pub use self::options::PtxasOptions;
pub use self::source::{Source, machine_code};
