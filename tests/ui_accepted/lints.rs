//! The expansion neither allows nor trips a lint, so any may be forbidden.

#![forbid(nonstandard_style, unused, rust_2018_idioms)]
#![forbid(
    non_snake_case,
    unused_imports,
    unused_variables,
    unused_mut,
    unused_results
)]
#![forbid(
    unused_qualifications,
    unused_lifetimes,
    single_use_lifetimes,
    trivial_casts
)]
#![forbid(
    unsafe_code,
    unsafe_op_in_unsafe_fn,
    non_local_definitions,
    let_underscore_drop
)]
#![forbid(
    clippy::too_many_arguments,
    clippy::missing_safety_doc,
    clippy::allow_attributes
)]

use crate::Rig;

type Count = u32;

#[occ_runtime::kernel(image = "tests/ui/kernels/stats.ptx", over = 1)]
unsafe extern "CUDA" {
    safe fn count(n: Count);

    #[kernel(name = "{Entry}", loader = loadCount, tune, requires = |_| N > 0)]
    safe fn countAny(#[host] Entry: &str, N: u32);

    #[kernel(name = "count", smem_fn = |_| 0)]
    safe fn count__twice(#[host] half: u32, #[value(half * 2)] N: u32);
}

#[test]
fn a_binding_compiles_whatever_is_forbidden() {
    let rig = Rig::new();
    assert_eq!(rig.launched(count(&rig.stream, 7)).integer(0), 7);
    assert_eq!(rig.launched(count__twice(&rig.stream, 4)).integer(0), 8);
    assert_eq!(crate::unmet(countAny(&rig.stream, "count", 0)), "|_| N > 0");
    assert!(loadCount(rig.stream.context(), "count").is_ok());
}

/// The name comes from outside the macro that holds the attribute.
macro_rules! bind {
    ($n:ident, $condition:expr) => {
        #[occ_runtime::kernel(image = crate::PTX, name = "count", over = 1, requires = $condition)]
        unsafe extern "CUDA" {
            safe fn bound($n: u32);
        }
    };
}
bind!(N, N > 1);

#[test]
fn a_name_in_capitals_may_be_a_fragment() {
    let rig = Rig::new();
    assert_eq!(crate::unmet(bound(&rig.stream, 1)), "N > 1");
}
