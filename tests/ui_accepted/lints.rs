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

#[derive(occ_runtime::KernelArg)]
struct Pair<'a>([&'a mut dyn occ_runtime::BufferMut<f32>; 2]);

#[derive(occ_runtime::KernelArg)]
#[repr(C)]
struct Length {
    items: i32,
}

#[occ_runtime::kernel(image = "tests/gpu/kernels/parameters.ptx", over = 1)]
unsafe extern "CUDA" {
    safe static launches: Length;

    safe fn product(Both: Pair<'_>, #[value(Length { items: 0 })] n: Length);

    #[kernel(name = "bump_{X}", requires = By.as_ref().is_none_or(|by| by.suffix() == X.suffix()))]
    safe fn bump(X: &mut [_], By: Option<&mut [_]>, #[from(u8)] N: Count);
}

#[test]
fn so_do_statics_structs_and_erased_buffers() {
    let rig = Rig::new();
    let [mut x, mut y] = [1, 1].map(|len| rig.stream.alloc_zeros::<f32>(len).unwrap());
    let launch = rig.launched(product(&rig.stream, Pair([&mut x, &mut y])));
    assert_eq!(launch.args[0].len(), 16);
    let mut bytes = rig.stream.alloc_zeros::<u8>(1).unwrap();
    let launch = rig.launched(bump(&rig.stream, &mut bytes, None, 1));
    assert_eq!([launch.integer(1), launch.integer(2)], [0, 1]);
    launches.write(&rig.stream, &Length { items: 3 }).unwrap();
    assert_eq!(launches.read(&rig.stream).unwrap().items, 3);
}
