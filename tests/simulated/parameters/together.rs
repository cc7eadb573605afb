//! Variables, structs and pinned memory, with graphs, tuning, checked launches and images in parts.

use std::sync::LazyLock;

use occ_runtime::{Graph, LaunchOptions, Origin, kernel};
use occ_sim::{Call, KernelSpec};

use super::{bindings::*, tracking::counting};
use crate::support::{process::alone, *};

/// Long enough to be loaded in parts.
static LONG: LazyLock<String> = LazyLock::new(|| {
    include_str!("../../gpu/kernels/parameters.ptx").to_owned() + &"// padding\n".repeat(30_000)
});

#[kernel(image = LONG.as_str(), over = x.len(), grid_stride)]
unsafe extern "CUDA" {
    #[kernel(name = "weigh")]
    safe fn weigh_part(x: &mut [u32], #[value(x.len())] n: i32);
    #[kernel(name = "add_u32", requires = out.len() == x.len())]
    safe fn add_part(out: &mut [u32], x: &[u32], #[value(x.len())] n: i32);
    #[kernel(name = "WEIGHTS")]
    safe static PART_WEIGHTS: [u32; 4];
}

#[test]
fn a_variable_is_in_the_part_of_its_kernels_whichever_comes_first() {
    for is_variable_first in [true, false] {
        let rig = Rig::h200();
        let (mut x, y) = (rig.upload(&[0; 4]), rig.upload(&[0; 4]));
        let loads = || rig.gpu.calls(Call::ModuleLoad);
        add_part(&rig.stream, &mut x, &y).unwrap();
        if !is_variable_first {
            weigh_part(&rig.stream, &mut x).unwrap();
        }
        PART_WEIGHTS.write(&rig.stream, &[1, 2, 3, 4]).unwrap();
        weigh_part(&rig.stream, &mut x).unwrap();
        assert_eq!(loads(), 2);
        let usual = rig.gpu.take_launches().pop().unwrap();
        let copy = rig.launched(weigh_part(LaunchOptions::on(&rig.stream).checked(), &mut x));
        assert!(copy.function != usual.function && loads() == 3);
        assert_eq!(PART_WEIGHTS.read(&rig.stream).unwrap(), [1, 2, 3, 4]);
    }
}

#[test]
fn a_tuned_struct_with_pinned_memory_takes_effect_once_in_a_graph() {
    for words in ["", "check"] {
        alone(&[("OCC_DEBUG", &words)], || {
            let (rig, mut graph) = (Rig::tracking(), Graph::new());
            rig.gpu.define("blend", counting(8));
            rig.gpu.define("weigh", KernelSpec::new());
            // SAFETY: it is filled before it is read.
            let mut pinned = unsafe { rig.ctx.alloc_pinned::<u32>(10_000) }.unwrap();
            pinned.as_mut_slice().unwrap().fill(0);
            let a = rig.upload(&[0; 10_000]);
            for run in 1..4 {
                let plan = graph.run(&rig.stream, (&mut pinned, &a), |(out, a)| {
                    WEIGHTS.write(&rig.stream, &[run; 4])?;
                    increment(&rig.stream, out)?;
                    weigh(&rig.stream, out)?;
                    blend_tuned(&rig.stream, Blend::new(out, a, a))
                });
                assert_eq!(plan.unwrap().origin, Origin::Measured);
                assert_eq!(pinned.as_slice().unwrap()[..2], [2 * run, run]);
            }
        });
    }
}
