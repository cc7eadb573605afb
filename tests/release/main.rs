//! Everything that was public in a release. A program that used it must keep working, so add to
//! these files but change nothing in them.
//!
//! `image`, `model` and `runtime` state each name of fe6b9fb with its type, and `second` those that
//! 7c4221d added. Like `auto_traits`, they pass by compiling. The command's flags are in
//! `occ-cli/tests/cli/release.rs`, and `scripts/check-release.sh` runs the releases' own tests.

/// The functions still coerce to these pointer types.
macro_rules! functions {
    ($($function:expr => $pointer:ty;)*) => {
        $(const _: $pointer = $function;)*
    };
}

/// The structs still have these public fields.
macro_rules! fields {
    ($($ty:ty { $($field:ident: $field_ty:ty),* })*) => {
        $(const _: fn(&$ty) = |value| { $(let _: &$field_ty = &value.$field;)* };)*
    };
}

/// The enum still has these variants, with these fields.
macro_rules! variants {
    ($ty:ident: $($variant:ident $({ $($field:tt: $field_ty:ty),* })?),* $(,)?) => {
        $(const _: fn(&$ty) = |value| {
            $($(if let $ty::$variant { $field: field, .. } = value {
                let _: &$field_ty = field;
            })*)?
            let _ = matches!(value, $ty::$variant { .. });
        };)*
    };
}

/// The types still meet these bounds.
macro_rules! implement {
    ($([$($bounds:tt)*] for $($ty:ty),*;)*) => {
        $(const _: () = {
            const fn check<T: $($bounds)* + ?Sized>() {}
            $(check::<$ty>();)*
        };)*
    };
}

mod auto_traits;
mod image;
#[cfg(target_os = "linux")]
mod keys;
mod model;
mod runtime;
mod second;
