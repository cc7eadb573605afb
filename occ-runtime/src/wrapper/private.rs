//! The names in generated code. They are no part of the public API, and change with the macro.

pub use occ_image::{
    Kind,
    body::{Constant, Element, ElementClass, Expected, FindingKind},
    holes::Hole,
};
pub use occ_macros::built_image;

// Imported through this longer path, a wrong `crate` key fails as the wrapper's other paths do: with one error.
pub use super::private as __occ;
#[cfg(feature = "tune")]
pub use super::tune::{Chooser, Family, Lists, Size, Tuner, Variant};
pub use super::{
    any::{read_any, require_numbers, write_any},
    argument::{At, FromPlan, read, read_or_null, value, write, write_or_null},
    code::{Bounded, Original, Specialize, integer},
    dispatch::ask,
    integer::MaybeInteger,
    packed::{
        Each, Marker, Member, Packer, Visit, Writes, assert_writes, field, member, packed, pointer,
    },
    upload::upload,
};
pub use crate::{
    binding::{
        Binding, Param, Part, Plain, Probe, Shown, Unprobed, Word, assert_any_bits, assert_size,
        deny_unless, laid_out,
    },
    launch::global,
    loading::{Embedded, Source},
    planner::{IndexType, NO_INTEGER, reason_of},
    prepare::Request,
};
