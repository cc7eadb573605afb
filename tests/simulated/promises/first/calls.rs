//! What a call evaluates, loads and asks.

use std::cell::Cell;
use std::sync::LazyLock;

use cudarc::driver::{SyncOnDrop, sys::CUdeviceptr};
use occ_runtime::{Buffer, BufferMut, Owner};
use occ_sim::{Call, Op};

use super::*;

thread_local! {
    static ASKED: Cell<u32> = const { Cell::new(0) };
}

fn counted<T>(value: T) -> T {
    ASKED.set(ASKED.get() + 1);
    value
}

/// "An EXPR is evaluated once on every call." A later release asks again about a plan that a condition turned down.
#[test]
fn an_expression_of_the_plan_is_evaluated_once_if_the_plan_passes() {
    #[kernel(image = SIGNATURES, name = "count", over = n)]
    unsafe extern "CUDA" {
        safe fn valued(#[host] n: u32, #[value(|plan| counted(plan.block.x))] threads: u32);

        #[kernel(requires = |plan| counted(plan.grid.x > 0))]
        safe fn guarded(n: u32);
    }
    let rig = Rig::h200();
    for n in [1, LARGE, LARGE] {
        rig.launched(valued(&rig.stream, n));
        assert_eq!(ASKED.take(), 1);
        rig.launched(guarded(&rig.stream, n));
        assert_eq!(ASKED.take(), 1);
    }
}

/// "An `smem_fn` that captures nothing is asked only on the first call", and a new extent needs "no occupancy query".
#[test]
fn new_extents_ask_neither_the_function_nor_the_driver() {
    #[kernel(image = QUICKSTART, over = n, grid_stride, pow2_block)]
    unsafe extern "CUDA" {
        #[kernel(smem_fn = |threads| counted(threads as usize * 4))]
        safe fn sum(total: &mut [f32], x: &[f32], n: i32);
    }
    let rig = Rig::h200();
    let (mut total, x) = (floats(&rig), floats(&rig));
    rig.launched(sum(&rig.stream, &mut total, &x, 1));
    assert_ne!(ASKED.take(), 0);
    for n in (1..30).map(|shift| 1 << shift) {
        let calls = rig
            .gpu
            .calls_during(|| _ = rig.launched(sum(&rig.stream, &mut total, &x, n)));
        assert_eq!((calls, ASKED.get()), ([(Call::Launch, 1)].into(), 0));
    }
}

/// "`loader = load_f` emits a function that loads a kernel ahead of its first call."
#[test]
fn a_loader_leaves_nothing_of_a_large_image_to_the_first_call() {
    static IMAGE: LazyLock<String> = LazyLock::new(large_image);
    #[kernel(image = IMAGE.as_str(), over = 1)]
    unsafe extern "CUDA" {
        #[kernel(name = "entry_{number}", loader = load)]
        safe fn numbered(#[host] number: u32);
    }
    let rig = Rig::h200();
    let functions = [3, 4].map(|number| load(&rig.ctx, number).unwrap().cu_function().addr());
    let loads = rig.gpu.calls(Call::ModuleLoad);
    assert_eq!(
        [3, 4].map(|number| rig.launched(numbered(&rig.stream, number)).function),
        functions
    );
    assert_eq!(rig.gpu.calls(Call::ModuleLoad), loads);
}

struct Wrapped(CudaSlice<u32>);

// SAFETY: it lends what the slice does.
unsafe impl Buffer<u32> for Wrapped {
    fn len(&self) -> usize {
        self.0.len()
    }

    fn owner(&self) -> Owner<'_> {
        Buffer::owner(&self.0)
    }

    fn lend<'a>(&'a self, stream: &'a CudaStream) -> (CUdeviceptr, SyncOnDrop<'a>) {
        self.0.lend(stream)
    }
}

// SAFETY: as for `Buffer`.
unsafe impl BufferMut<u32> for Wrapped {
    fn lend_mut<'a>(&'a mut self, stream: &'a CudaStream) -> (CUdeviceptr, SyncOnDrop<'a>) {
        self.0.lend_mut(stream)
    }
}

/// "To pass a type of your own, forward each method to the buffer inside it."
#[test]
fn a_buffer_type_of_the_users_is_ordered_as_the_one_inside_it() {
    let rig = Rig::tracking();
    let (mut to, from) = (Wrapped(rig.upload(&[0])), Wrapped(rig.upload(&[7])));
    copy(&rig.stream, &mut to.0, &from.0).unwrap();
    rig.gpu.take_log();
    copy(&rig.stream, &mut to.0, &from.0).unwrap();
    let plain = rig.gpu.take_log();
    assert!(
        matches!(plain[..], [Op::Wait { .. }, .., Op::Record { .. }]),
        "{plain:?}"
    );
    copy(&rig.stream, &mut to, &from).unwrap();
    assert_eq!(rig.gpu.take_log(), plain);
}
