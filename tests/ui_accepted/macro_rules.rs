//! Bindings that a `macro_rules!` writes, whose fragments arrive in invisible groups.

use crate::{Rig, unmet};

pub(crate) use occ_runtime as renamed;

macro_rules! bind {
    (
        $(#[$meta:meta])* $vis:vis $name:ident = $entry:literal in $image:expr,
        $element:ty, $buffer:ty, $count:ty, $index:ty, $smem:expr, $loader:ident
    ) => {
        #[$crate::macro_rules::renamed::kernel(crate = $crate::macro_rules::renamed, image = $image)]
        unsafe extern "CUDA" {
            $(#[$meta])*
            #[kernel(name = $entry, over = x.len(), index = $index, smem_fn = $smem, loader = $loader)]
            $vis safe fn $name(a: $element, x: $buffer, #[value(x.len())] n: $count);
        }
    };
}

bind! {
    /// Every fragment at once.
    #[kernel(block = 64)]
    pub axpy = "saxpy" in "tests/ui/kernels/stats.ptx", f32, &mut [f32], i32, u32, |threads| threads as usize, load_axpy
}
bind! {
    #[cfg(any())]
    absent = "absent" in "tests/ui/kernels/stats.ptx", f32, &[f32], i32, u32, |_| 0, load_absent
}

#[test]
fn every_part_may_be_a_fragment() {
    let rig = Rig::new();
    let mut x = rig.stream.alloc_zeros(3).unwrap();
    let launch = rig.launched(axpy(&rig.stream, 2.0, &mut x));
    assert_eq!((launch.smem, launch.integer(2)), (64, 3));
    let loaded = load_axpy(rig.stream.context()).unwrap();
    assert_eq!(launch.function, loaded.cu_function() as usize);
}

macro_rules! doubled {
    ($name:ident($n:ident), $runtime:path, $half:expr) => {
        #[occ_runtime::kernel(crate = $runtime, image = crate::PTX, name = "count", block = 1)]
        unsafe extern "CUDA" {
            #[kernel(over = $half * 2, requires = $half * 2 < 100)]
            safe fn $name(#[host] $n: u32, #[value($half * 2)] twice: u32);
        }
    };
}
doubled!(twice_the_next(n), ::occ_runtime, n + 1);

#[test]
fn an_expression_keeps_its_precedence() {
    let rig = Rig::new();
    let launch = rig.launched(twice_the_next(&rig.stream, 10));
    assert_eq!((launch.blocks(), launch.integer(0)), (22, 22));
    assert_eq!(unmet(twice_the_next(&rig.stream, 49)), "(n + 1) * 2 < 100");
}
