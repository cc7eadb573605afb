//! Which code a call of a `specialize` binding runs.

#[path = "../gpu/specialized/bindings.rs"]
mod bindings;

use std::{collections::HashSet, mem::ManuallyDrop, thread};

use cudarc::driver::CudaSlice;
use occ_runtime::{Graph, LaunchOptions, Module, Plan, Pool, RawBuffer, Result, hold, kernel};
use occ_sim::{Call, KernelSpec};

use crate::support::{heap::allocations, process::stderr_of, *};
use bindings::*;

const PTX: &str = include_str!("../gpu/kernels/specialized.ptx");

#[kernel(name = "count_on", over = 1, specialize(n))]
unsafe fn from_module(to: &mut [u32], from: &[u32], n: i32);

impl Rig {
    fn floats(&self, len: usize) -> CudaSlice<f32> {
        self.stream.alloc_zeros(len).unwrap()
    }

    /// The text of the copy that a call ran, or `None` if it ran the original.
    #[track_caller]
    fn copy_of(&self, result: Result<Plan>) -> Option<String> {
        let text = self.gpu.image_of(&self.launched(result));
        text.contains("%occ_guard").then_some(text)
    }

    #[track_caller]
    fn add_rows(&self, rows: usize, cols: usize, offset: usize) -> Option<String> {
        let (mut sums, matrix) = (self.floats(rows), self.floats(offset + rows * cols));
        self.copy_of(add_rows(
            &self.stream,
            &mut sums,
            &matrix.slice(offset..),
            cols as i32,
        ))
    }
}

#[test]
fn a_copy_gets_the_originals_plan_and_arguments() {
    let rig = Rig::tracking();
    let (mut sums, matrix) = (rig.floats(100), rig.floats(800));
    let plain = rig.launched(add_rows_plainly(&rig.stream, &mut sums, &matrix, 8));
    let copy = rig.launched(add_any_rows(&rig.stream, &mut sums, &matrix, 8));
    assert!(rig.gpu.image_of(&copy).contains("ld.global.nc"));
    let function = plain.function;
    assert_eq!(occ_sim::Launch { function, ..copy }, plain);
}

#[test]
fn each_set_of_values_is_compiled_once_up_to_the_bound() {
    let rig = Rig::h200();
    for _ in 0..2 {
        for cols in 1000..1040 {
            let knows = rig
                .add_rows(1, cols, 0)
                .map(|text| text.contains(&format!("{cols:#x};")));
            assert_eq!(knows, (cols < 1032).then_some(true), "{cols}");
        }
    }
    assert_eq!(rig.gpu.calls(Call::ModuleLoad), 1 + 32);
}

#[test]
fn a_grid_that_keeps_changing_costs_one_more_copy() {
    let rig = Rig::h200();
    let texts = Vec::from_iter((1..20).map(|blocks| rig.add_rows(64 * blocks, 4, 0).unwrap()));
    assert!(!texts[0].contains("%nctaid") && texts[1].contains("%nctaid"));
    assert_eq!(HashSet::<String>::from_iter(texts).len(), 2);
}

#[test]
fn only_an_aligned_buffer_is_said_to_be() {
    let rig = Rig::h200();
    let aligned = |offset| {
        rig.add_rows(8, 8, offset)
            .unwrap()
            .matches(", -16;")
            .count()
    };
    assert_eq!([0, 1, 2, 4].map(aligned), [2, 1, 1, 2]);
    assert_eq!(rig.gpu.calls(Call::ModuleLoad), 1 + 2);
}

#[test]
fn a_null_pointer_has_a_copy_of_its_own() {
    let rig = Rig::h200();
    let (mut out, bias) = (
        rig.stream.alloc_zeros(1).unwrap(),
        rig.stream.alloc_zeros::<i32>(1).unwrap(),
    );
    for bias in [None, Some(&bias as &dyn occ_runtime::Buffer<i32>), None] {
        // SAFETY: the simulator runs nothing.
        let text =
            rig.copy_of(unsafe { every_width(&rig.stream, &mut out, bias, 1, 2, 3, 4, true) });
        assert_eq!(
            text.unwrap().contains("[every_width_param_1]"),
            bias.is_some()
        );
    }
}

#[test]
fn a_call_that_may_break_an_assumption_runs_the_original_and_the_log_says_why() {
    #[kernel(image = PTX, name = "count_on", over = 1, dependent_launch, specialize)]
    unsafe fn dependent(to: &mut [u32], from: &[u32], n: i32);

    let Some(said) = stderr_of(&[("OCC_DEBUG", &"log")], || {
        let rig = Rig::untracked();
        let (stream, mut to, from) = (&rig.stream, rig.upload(&[0; 4]), rig.upload(&[0; 4]));
        assert!(rig.copy_of(count_on(stream, &mut to, &from)).is_some());
        let is_original = |result| assert_eq!(rig.copy_of(result), None);
        // SAFETY: the simulator runs nothing, and the second slice is never freed.
        unsafe {
            let raw = RawBuffer::new(address_of(&from), 4);
            is_original(count_on(stream, &mut to, &raw));
            is_original(hold(stream, (&mut to, &raw), |(to, raw)| {
                count_on(stream, to, raw)
            }));
            let unified = rig.ctx.alloc_unified::<u32>(4, true).unwrap();
            is_original(count_on(stream, &mut to, &unified));
            is_original(hold(stream, (&mut to, &unified), |(to, from)| {
                count_on(stream, to, &from.slice(..))
            }));
            let alias = ManuallyDrop::new(stream.upgrade_device_ptr(address_of(&to) + 12, 4));
            is_original(count_on(stream, &mut to, &*alias));
            is_original(dependent(stream, &mut to, &from, 4));
            is_original(when_ready(stream, &mut to, &from, &from));
            let cudarc =
                Module::from_cudarc(&rig.ctx, rig.ctx.load_module(PTX.into()).unwrap()).unwrap();
            is_original(from_module(stream, &cudarc, &mut to, &from, 4));

            let module = rig.module(PTX);
            module.kernel("count_on").unwrap();
            rig.gpu
                .define("count_on", KernelSpec::new().static_smem(64));
            is_original(from_module(stream, &module, &mut to, &from, 4));
            rig.gpu.reject_instruction("%occ_guard");
            is_original(from_module(stream, &module, &mut to, &from, 3));
        }
    }) else {
        return;
    };
    let reasons = [
        "RawBuffer",
        "RawBuffer",
        "unified",
        "unified",
        "overlaps",
        "dependent_launch",
        "volatile",
        "cudarc loaded it",
        "fewer blocks resident",
        "the driver refused",
    ];
    let lines = Vec::from_iter(
        said.lines()
            .filter(|line| line.contains("runs unspecialized, because")),
    );
    assert_eq!(lines.len(), reasons.len(), "{said}");
    for (line, reason) in lines.iter().zip(reasons) {
        assert!(line.contains(reason), "{line}");
    }
    assert_eq!(said.matches("; specialized").count(), 1, "{said}");
}

#[test]
fn a_warm_call_sees_an_overlap_inside_a_struct_or_outside() {
    #[derive(occ_runtime::KernelArg)]
    struct Pair<'a> {
        from: [&'a CudaSlice<u32>; 2],
        n: i32,
    }
    #[kernel(image = "tests/simulated/kernels/bounded.ptx", over = 4, specialize)]
    unsafe extern "CUDA" {
        safe fn add_pair(to: &mut [u32], pair: Pair<'_>);
        safe fn add_one(to: &mut [u32], from: &[u32], n: i32, unread: f32);
    }
    let rig = Rig::untracked();
    let (stream, mut to, apart) = (&rig.stream, rig.upload(&[0; 4]), rig.upload(&[0; 4]));
    // SAFETY: the simulator runs nothing, and the slice is never freed.
    let alias = ManuallyDrop::new(unsafe { stream.upgrade_device_ptr(address_of(&to), 4) });
    let is_copy = |plan| {
        rig.gpu
            .image_of(&rig.launched(plan))
            .contains("ld.global.nc")
    };
    for (last, is_apart) in [
        (&apart, true),
        (&apart, true),
        (&*alias, false),
        (&apart, true),
    ] {
        let from = [&apart, last];
        assert_eq!(
            is_copy(add_pair(stream, &mut to, Pair { from, n: 4 })),
            is_apart
        );
        assert_eq!(is_copy(add_one(stream, &mut to, last, 4, 0.0)), is_apart);
    }
}

#[test]
fn a_copy_never_keeps_fewer_blocks_resident() {
    let rig = Rig::h200();
    let (mut sums, matrix) = (rig.floats(1 << 20), rig.floats(1 << 20));
    rig.launched(add_rows_plainly(&rig.stream, &mut sums, &matrix, 1));
    // Only the copies get these registers.
    rig.gpu.define("add_rows", KernelSpec::new().registers(250));
    assert_eq!(rig.add_rows(1 << 20, 1, 0), None);
    assert_eq!(rig.gpu.live().modules, 1);
    // A small grid has room for them.
    assert!(rig.add_rows(64, 2, 0).is_some());
}

#[test]
fn held_and_pooled_buffers_are_specialized_in_a_graph() {
    let rig = Rig::tracking();
    let (pool, mut graph, matrix) = (Pool::new(&rig.stream), Graph::new(), rig.floats(64));
    let mut sums = pool.adopt(rig.floats(1)).unwrap();
    for cols in [[17, 18], [17, 18], [19, 17], [19, 17], [17, 18]] {
        let run = graph.run(&rig.stream, &matrix, |matrix| {
            (cols.iter()).try_for_each(|&cols| {
                add_rows(&rig.stream, &mut sums, &matrix.slice(..cols), cols as i32).map(drop)
            })
        });
        run.unwrap();
        let launches: [_; 2] = rig.gpu.take_launches().try_into().unwrap();
        for (launch, cols) in launches.iter().zip(cols) {
            assert!(rig.gpu.image_of(launch).contains(&format!("{cols:#x};")));
        }
    }
    assert!(rig.gpu.take_graphs().len() >= 3);
}

#[test]
fn a_copy_uses_the_originals_variables_and_its_text_has_no_address() {
    let texts = [(); 2].map(|()| {
        let rig = Rig::h200();
        WEIGHTS.write(&rig.stream, &[1, 2, 3, 4]).unwrap();
        assert_eq!(calls.read(&rig.stream).unwrap(), 0);
        rig.copy_of(weigh(&rig.stream, &mut rig.upload(&[1])))
            .unwrap()
    });
    assert_eq!(texts[0], texts[1]);
    assert!(texts[0].contains(".reg .u64 WEIGHTS;") && texts[0].contains(".reg .u64 calls;"));
}

#[test]
fn a_checked_call_checks_the_copy() {
    let rig = Rig::h200();
    let (mut to, from) = (rig.upload(&[0; 77]), rig.upload(&[0; 77]));
    let text = rig
        .copy_of(reverse(
            LaunchOptions::on(&rig.stream).checked(),
            &mut to,
            &from,
        ))
        .unwrap();
    assert!(
        ["occ_record", "ld.global.nc", "0x4d;"]
            .iter()
            .all(|it| text.contains(it))
    );
}

#[test]
fn copies_are_unloaded_with_their_module_unless_a_capture_has_them() {
    let rig = Rig::untracked();
    let (mut to, from) = (rig.upload(&[0; 4]), rig.upload(&[0; 4]));
    // SAFETY: the simulator runs nothing.
    let mut call =
        |module: &Module, n| unsafe { from_module(&rig.stream, module, &mut to, &from, n) };
    let module = rig.module(PTX);
    (1..4).for_each(|n| _ = rig.launched(call(&module, n)));
    assert_eq!(rig.gpu.live().modules, 4);
    drop(module);
    assert_eq!(rig.gpu.live().modules, 0);

    let graph = capture(&rig.stream, || _ = call(&rig.module(PTX), 1).unwrap());
    graph.launch().unwrap();
    assert!(
        rig.gpu
            .image_of(&rig.gpu.take_launches()[0])
            .contains("%occ_guard")
    );
}

#[test]
fn threads_that_arrive_together_compile_once() {
    let rig = Rig::h200();
    rig.gpu
        .delay(Call::ModuleLoad, std::time::Duration::from_millis(20));
    thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| add_rows(&rig.stream, &mut rig.floats(2), &rig.floats(6), 3).unwrap());
        }
    });
    assert_eq!(rig.gpu.calls(Call::ModuleLoad), 2);
}

#[test]
fn a_warm_call_allocates_nothing_whichever_copy_it_needs() {
    let rig = Rig::h200();
    let (mut sums, matrix) = (rig.floats(1), rig.floats(64));
    let parts = Vec::from_iter((1..40).map(|cols| matrix.slice(..cols)));
    let mut all = || {
        parts
            .iter()
            .for_each(|part| _ = add_rows(&rig.stream, &mut sums, part, part.len() as i32).unwrap())
    };
    all();
    assert_eq!(allocations(all), 0);
}
