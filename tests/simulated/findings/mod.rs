//! Findings at run time, what occ does about them, and loading a large image in parts.

mod assumptions;
#[path = "../../gpu/findings/bindings.rs"]
mod bindings;

use std::fmt::Write;

use bindings::*;
use cudarc::driver::{CudaSlice, DeviceRepr, ValidAsZeroBits};
use occ_runtime::{Error, KernelType, LaunchOptions, Origin, RawBuffer, kernel};
use occ_sim::{Call, KernelSpec};

use crate::support::{
    process::{alone, stderr_of},
    *,
};

fn zeros<T: DeviceRepr + ValidAsZeroBits>(rig: &Rig, len: usize) -> CudaSlice<T> {
    rig.stream.alloc_zeros(len).unwrap()
}

#[test]
fn a_finding_is_printed_once_and_the_extent_is_covered() {
    let said = stderr_of(&[], || {
        for rig in [Rig::h200(), Rig::h200()] {
            // SAFETY: the simulator runs no code.
            let launch =
                rig.launched(unsafe { not_looping(&rig.stream, &mut zeros(&rig, 1 << 20)) });
            assert!(launch.blocks() * launch.threads() >= 1 << 20);
        }
    });
    said.inspect(|said| {
        assert_eq!(
            said.matches("`grid_stride`; remove that key").count(),
            1,
            "{said}"
        )
    });
}

#[test]
fn a_buffer_that_is_written_after_all_is_restored_and_a_raw_one_is_not_tuned() {
    alone(&[], || {
        let rig = Rig::h200();
        let add = KernelSpec::new().effect(|run| run.words(0, 1)[0] += 1);
        rig.gpu.define("once", add);
        let x = zeros::<f32>(&rig, 10_000);
        // SAFETY: the effect stays within the buffer, which outlives the launches.
        unsafe {
            let raw = RawBuffer::new(address_of(&x), x.len());
            assert_eq!(
                rig.planned(not_mutable(&rig.stream, &raw)).origin,
                Origin::Occupancy
            );
            assert_eq!(
                not_mutable(&rig.stream, &x).unwrap().origin,
                Origin::Measured
            );
        }
        assert_eq!(rig.stream.clone_dtoh(&x).unwrap()[0].to_bits(), 2);
    });
}

#[test]
fn the_block_follows_what_the_kernel_assumes() {
    let rig = Rig::h200();
    let mut x = zeros(&rig, 60_000);
    // SAFETY: the simulator runs no code.
    let launch = rig.launched(unsafe { by_256(&rig.stream, &mut x) });
    assert_eq!(launch.block, [256, 1, 1]);
    let launch = rig.launched(layers(&rig.stream, &mut x));
    assert_eq!((launch.block[1], launch.grid[1]), (1, 12));
    let tall = LaunchOptions::on(&rig.stream).block((32, 8));
    assert_error!(
        rig.refused(layers(tall, &mut x)),
        Error::Block { .. },
        "threadIdx.y"
    );
}

#[test]
fn a_call_may_ask_for_more_threads_than_a_looping_kernel_tells_apart() {
    #[kernel(image = "tests/gpu/kernels/habits.ptx", name = "by_blocks", over = x.len(), grid_stride)]
    unsafe extern "CUDA" {
        safe fn free(x: &mut [f32], #[value(x.len())] n: i32);
        #[kernel(requires = |plan| plan.block.x >= 32)]
        safe fn steered(x: &mut [f32], #[value(x.len())] n: i32);
    }
    let rig = Rig::h200();
    let mut x = zeros(&rig, 1000);
    let wide = LaunchOptions::on(&rig.stream).block(64);
    assert_eq!(rig.launched(free(wide, &mut x)).block, [64, 1, 1]);
    assert_eq!(rig.launched(free(&rig.stream, &mut x)).block, [1, 1, 1]);
    assert!(rig.launched(steered(&rig.stream, &mut x)).block[0] >= 32);
}

#[test]
fn a_misaligned_view_is_refused() {
    let rig = Rig::h200();
    let mut x = zeros(&rig, 64);
    assert_error!(
        rig.refused(wide(&rig.stream, &mut x.slice_mut(1..))),
        Error::Misaligned { .. },
        "`x` of `wide`",
        "16 bytes"
    );
    rig.launched(wide(&rig.stream, &mut x.slice_mut(4..)));
    assert_error!(
        rig.refused(by_lines(&rig.stream, &mut x.slice_mut(4..))),
        Error::Misaligned { align: 64, .. }
    );
    rig.launched(by_lines(&rig.stream, &mut x.slice_mut(16..)));
}

#[test]
fn strict_refuses_and_allow_drops() {
    #[kernel(image = MISTAKES, strict)]
    unsafe extern "CUDA" {
        #[kernel(name = "plane")]
        fn any_extent(x: &mut [f32], w: i32, h: i32);

        #[kernel(name = "once", over = x.len())]
        safe fn generic<T>(x: &mut [T], #[value(x.len())] n: i32);

        #[kernel(name = "once", over = x.len(), allow(types))]
        safe fn allowed(x: &mut [f64], #[value(x.len())] n: i32);
    }
    let rig = Rig::h200();
    let mut x = zeros::<f32>(&rig, 4);
    // SAFETY: the simulator runs no code.
    let (flat, staged) = unsafe {
        (
            any_extent(&rig.stream, 4, &mut x, 2, 2),
            without_smem(&rig.stream, &mut x),
        )
    };
    assert_error!(
        rig.refused(flat),
        Error::Finding {
            finding: "axes",
            ..
        }
    );
    assert_error!(
        rig.refused(staged),
        Error::Finding {
            finding: "smem",
            ..
        }
    );
    rig.launched(generic(&rig.stream, &mut x));
    assert_error!(
        rig.refused(generic(&rig.stream, &mut zeros::<half::f16>(&rig, 4))),
        Error::Finding {
            finding: "types",
            ..
        },
        "`f32`"
    );
    rig.launched(allowed(&rig.stream, &mut zeros(&rig, 4)));
}

#[test]
fn a_checker_needs_no_gpu_and_sees_every_entry() {
    #[kernel(image = MISTAKES, over = x.len(), checker = right)]
    unsafe extern "CUDA" {
        fn once(x: &mut [f32], n: i32);
        #[kernel(name = "{op}")]
        fn any(#[host] op: &str, x: &mut [f32], n: i32);
        fn add<T: DeviceRepr>(y: &mut [T], x: &[T], n: i32);
        #[kernel(name = "twice< {T} >")]
        fn twice<T: KernelType>(x: &mut [T], n: i32);
    }
    #[kernel(image = MISTAKES, over = x.len(), checker = one_entry_is_wrong)]
    unsafe extern "CUDA" {
        #[kernel(name = "once_{T}")]
        fn typed<T: KernelType>(x: &mut [T], n: i32);
    }
    #[kernel(image = MISTAKES, over = x.len(), checker = too_few)]
    unsafe extern "CUDA" {
        fn sized(x: &mut [f32]);
    }
    right().unwrap();
    assert_error!(
        one_entry_is_wrong().unwrap_err(),
        Error::Finding {
            finding: "types",
            ..
        },
        "`once_f64`"
    );
    assert_error!(
        too_few().unwrap_err(),
        Error::Signature { .. },
        "2 parameters"
    );
}

#[test]
fn only_the_called_entries_of_a_large_image_are_compiled() {
    #[kernel(image = ptx, name = "entry_{number}", over = 1)]
    unsafe extern "CUDA" {
        safe fn numbered(#[host] ptx: &'static str, #[host] number: u32);
    }
    let mut ptx = ".version 8.0\n.target sm_75\n.address_size 64\n".to_owned();
    for number in 0..10_000 {
        let body = if number == 500 { "retx" } else { "ret" };
        writeln!(ptx, ".visible .entry entry_{number}() {{ {body}; }}").unwrap();
    }
    let (rig, ptx) = (Rig::h200(), &*ptx.leak());
    rig.gpu.reject_instruction("retx");
    for number in [7, 9, 7] {
        assert_eq!(
            rig.launched(numbered(&rig.stream, ptx, number)).entry,
            format!("entry_{number}")
        );
    }
    assert_eq!(rig.gpu.calls(Call::ModuleLoad), 2);
    assert_error!(
        rig.refused(numbered(&rig.stream, ptx, 500)),
        Error::Load { .. },
        "line 504"
    );
    assert_error!(
        rig.refused(numbered(&rig.stream, ptx, 10_000)),
        Error::Entry { .. }
    );
}

#[test]
fn eager_loading_compiles_a_large_image_whole() {
    #[kernel(image = ptx, name = "entry_{number}", over = 1)]
    unsafe extern "CUDA" {
        safe fn numbered(#[host] ptx: &'static str, #[host] number: u32);
    }
    alone(&[("CUDA_MODULE_LOADING", &"EAGER")], || {
        let entries =
            (0..10_000).map(|number| format!(".visible .entry entry_{number}() {{ ret; }}\n"));
        let ptx = format!(
            ".version 8.0\n.target sm_75\n.address_size 64\n{}",
            String::from_iter(entries)
        );
        let (rig, ptx) = (Rig::h200(), &*ptx.leak());
        (7..9).for_each(|number| _ = rig.launched(numbered(&rig.stream, ptx, number)));
        assert_eq!(rig.gpu.calls(Call::ModuleLoad), 1);
    });
}
