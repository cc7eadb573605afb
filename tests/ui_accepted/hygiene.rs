//! The user's names and the expansion's own never meet.

use crate::Rig;

#[occ_runtime::kernel(image = "tests/ui/kernels/stats.ptx", name = "five", over = 1)]
unsafe extern "CUDA" {
    safe fn like_the_signature(stream: u32, module: u32, on: u32, extent: u32, ctx: u32);

    #[kernel(smem_fn = |_| smem_fn(), requires = name() == "mine")]
    safe fn like_the_body(binding: u32, request: u32, launch: u32, source: u32, args: u32);

    #[kernel(name = "{type}", requires = r#fn > 0, loader = r#use)]
    safe fn r#loop(#[host] r#type: &str, r#fn: u32);
}

#[occ_runtime::kernel]
unsafe fn r#type(#[value(module + extent)] on: u32, #[host] module: u32, #[host] extent: u32);

fn name() -> &'static str {
    "mine"
}

fn smem_fn() -> usize {
    16
}

#[test]
fn parameters_may_have_the_names_of_the_wrappers_own() {
    let rig = Rig::new();
    for call in [like_the_signature, like_the_body] {
        let launch = rig.launched(call(&rig.stream, 1, 2, 3, 4, 5));
        assert_eq!(
            [0, 1, 2, 3, 4].map(|at| launch.integer(at)),
            [1, 2, 3, 4, 5]
        );
    }
}

#[test]
fn raw_identifiers_name_plain_entries() {
    let rig = Rig::new();
    // SAFETY: the kernel does nothing.
    let launch = rig.launched(unsafe { r#type(&rig.stream, &rig.module, 1, 20, 3) });
    assert_eq!((launch.entry.as_str(), launch.integer(0)), ("type", 23));

    let loaded = r#use(rig.stream.context(), "count").unwrap();
    let launch = rig.launched(r#loop(&rig.stream, "count", 1));
    assert_eq!(launch.function, loaded.cu_function() as usize);
}

#[no_implicit_prelude]
#[allow(dead_code, non_camel_case_types, unused_macros)]
mod shadowed {
    mod core {}
    mod std {}
    mod occ_runtime {}
    struct Result;
    struct Option;
    struct Ok;
    struct Into;
    struct Sized;
    struct u8;
    macro_rules! include_bytes {
        () => {};
    }

    #[::occ_runtime::kernel(image = "tests/ui/kernels/stats.ptx", over = x.len())]
    unsafe extern "CUDA" {
        #[kernel(loader = load, requires = |plan| plan.smem == 0)]
        pub(super) safe fn sum(
            total: ::core::option::Option<&mut [f32]>,
            x: &[f32],
            #[value(x.len())] n: usize,
        );
    }
}

#[test]
fn the_prelude_may_be_shadowed() {
    let rig = Rig::new();
    let x = rig.stream.alloc_zeros(3).unwrap();
    let launch = rig.launched(shadowed::sum(&rig.stream, None, &x));
    assert_eq!((launch.integer(0), launch.integer(2)), (0, 3));
}

/// No pattern may have the name of one of these items.
macro_rules! beside_items {
    ($($test:ident: $item:ident;)*) => {$(
        #[test]
        #[allow(dead_code, nonstandard_style)]
        fn $test() {
            $item!(on module extent ctx arg1 binding source name request launch args smem_fn tuner Embed);
            #[occ_runtime::kernel(name = "{entry}", smem_fn = |_| size_of_val(&name), loader = load, tune)]
            unsafe fn any(_: u32, #[host] entry: &str);
            #[occ_runtime::kernel(image = "tests/ui/kernels/stats.ptx", over = 1)]
            unsafe fn count(n: u32);

            let rig = Rig::new();
            load(rig.stream.context(), &rig.module, "count").unwrap();
            // SAFETY: the kernel does nothing.
            assert_eq!(rig.launched(unsafe { count(&rig.stream, 7) }).integer(0), 7);
        }
    )*};
}
macro_rules! statics {
    ($($name:ident)*) => { $(static $name: u8 = 0;)* };
}
macro_rules! constants {
    ($($name:ident)*) => { $(const $name: u8 = 0;)* };
}
macro_rules! unit_structs {
    ($($name:ident)*) => { $(struct $name;)* };
}
beside_items! {
    statics_may_have_any_name: statics;
    constants_may_have_any_name: constants;
    unit_structs_may_have_any_name: unit_structs;
}
