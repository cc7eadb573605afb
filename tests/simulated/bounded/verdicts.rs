//! The four outcomes, the choice of a shape, and what a warm call costs.

use occ_runtime::{
    LaunchOptions, Module, RawBuffer,
    model::{Preview, Profile},
};
use occ_sim::Call;

use super::*;
use crate::support::heap::allocations;

#[kernel(bounded, name = "{entry}", over = n)]
fn from_module(#[host] entry: &str, to: &mut [u32], from: &[u32], n: i32, unread: f32);

#[test]
fn a_proved_call_runs_the_original_and_one_element_less_is_refused() {
    let rig = Rig::h200();
    let (mut to, from) = (rig.words(1000), rig.words(1000));
    // Each of these follows a call that was proved, and differs from it in one thing.
    for (len, n, message) in [
        (
            999,
            1000,
            "element 999 of `from` (bounded.cu:8), which has 999",
        ),
        (
            1000,
            1001,
            "element 1000 of `from` (bounded.cu:8), which has 1000",
        ),
    ] {
        for _ in 0..2 {
            assert!(rig.runs_original(add_one(&rig.stream, &mut to, &from, 1000, 0.0)));
        }
        let error = rig.refused(add_one(&rig.stream, &mut to, &from.slice(..len), n, 0.0));
        assert_eq!(error.to_string(), format!("`add_one` reads {message}"));
        assert!(matches!(error, Error::Bounds { parameter: Some(name), .. } if name == "from"));
    }
    assert_eq!(rig.gpu.calls(Call::ModuleLoad), 2);
}

#[test]
fn null_read_only_and_misaligned_buffers_are_refused() {
    #[kernel(image = PTX, name = "add_one", over = n, bounded, allow(writes))]
    extern "CUDA" {
        fn optional(to: &mut [u32], from: Option<&[u32]>, n: i32, unread: f32);
        fn shared(to: &[u32], from: &[u32], n: i32, unread: f32);
    }
    let rig = Rig::h200();
    let (stream, mut to, from) = (&rig.stream, rig.words(8), rig.words(9));
    let error = rig.refused(optional(stream, &mut to, None, 8, 0.0));
    assert_error!(error, Error::Bounds { .. }, "`from`", "which is null");
    let error = rig.refused(shared(stream, &to, &from, 8, 0.0));
    assert_error!(error, Error::Bounds { .. }, "writes", "`to`", "read-only");

    for offset in [0, 0, 2] {
        // SAFETY: the simulator runs nothing.
        let raw = unsafe { RawBuffer::new(address_of(&from) + offset, 8) };
        match add_one(stream, &mut to, &raw, 8, 0.0) {
            result if offset == 0 => assert!(rig.runs_original(result)),
            result => assert_error!(
                rig.refused(result),
                Error::Bounds { .. },
                "aligned to 4 bytes"
            ),
        }
    }
}

#[test]
fn too_little_shared_memory_and_a_wrapped_product_are_refused() {
    #[kernel(image = PTX, bounded)]
    extern "CUDA" {
        #[kernel(grid = 1, block = 64, smem = bytes)]
        fn reverse(data: &mut [u32], #[host] bytes: usize);

        #[kernel(over = rows, items_per_block = 1, max_block = 256)]
        fn bump_rows(x: &mut [u8], cols: i32, #[host] rows: u32);
    }
    let rig = Rig::h200();
    let mut data = rig.words(64);
    assert!(rig.runs_original(reverse(&rig.stream, &mut data, 256)));
    let error = rig.refused(reverse(&rig.stream, &mut data, 252));
    assert_error!(
        error,
        Error::Bounds {
            parameter: None,
            ..
        },
        "element 63 of its dynamic shared memory",
        "raise `smem`"
    );

    // SAFETY: the simulator runs nothing.
    let mut huge = unsafe { RawBuffer::new(1 << 40, 17 << 28) };
    assert!(rig.runs_original(bump_rows(&rig.stream, &mut huge, 1 << 16, 1 << 16)));
    let error = rig.refused(bump_rows(&rig.stream, &mut huge, 1 << 16, 17 << 12));
    assert_error!(error, Error::Bounds { .. }, "product", "65536", "32 bits");
}

#[test]
fn a_kernel_with_no_guard_gets_a_block_that_fits_if_there_is_one() {
    let rig = Rig::h200();
    let on = LaunchOptions::on(&rig.stream);
    for len in [32 * 3001, 96 * 1001, 1 << 16] {
        let mut data = rig.words(len);
        let dry = no_guard(on.dry_run(), &mut data).unwrap();
        for _ in 0..3 {
            let plan = no_guard(on, &mut data);
            assert_eq!(plan.clone().unwrap(), dry);
            assert!(rig.runs_original(plan));
        }
        assert_eq!(dry.grid.count() * dry.block.count(), len as u64);
    }
    let mut data = rig.words(32 * 3001);
    let error = rig.refused(no_guard(on.block(64), &mut data));
    assert_error!(error, Error::Bounds { .. }, "which has 96032");
    for on in [on, on.dry_run()] {
        let error = rig.refused(no_guard(on, &mut data.slice_mut(..1000)));
        assert_error!(error, Error::Bounds { .. }, "which has 1000");
    }
}

#[test]
fn keys_that_pin_the_shape_are_kept() {
    #[kernel(image = PTX, name = "no_guard", over = data.len(), bounded)]
    extern "CUDA" {
        #[kernel(batch_invariant)]
        fn invariant(data: &mut [u32]);

        #[kernel(requires = |plan| plan.block.x >= 64)]
        fn wide(data: &mut [u32]);
    }
    let rig = Rig::h200();
    let mut data = rig.words(32 * 3001);
    assert_error!(
        rig.refused(invariant(&rig.stream, &mut data)),
        Error::Bounds { .. }
    );
    assert_error!(
        rig.refused(wide(&rig.stream, &mut data)),
        Error::Bounds { .. }
    );
}

#[test]
fn a_preview_refuses_as_a_launch_does() {
    #[kernel(image = "examples/kernels/quickstart.ptx", over = n, grid_stride, bounded)]
    fn saxpy(a: f32, x: &[f32], y: &mut [f32], n: i32);

    let cubin = include_bytes!("../../../examples/kernels/quickstart.sm_90.cubin");
    let h200 = Preview::new(&Profile::named("H200").unwrap(), cubin).unwrap();
    let (x, mut y) = (Preview::buffer(1000), Preview::buffer(1001));
    assert!(!saxpy(&h200, 1.0, &x, &mut y, 1000).unwrap().is_empty());
    let error = saxpy(&h200, 1.0, &x, &mut y, 1001).unwrap_err();
    assert_error!(error, Error::Bounds { .. }, "reads element 1000 of `x`");
}

#[test]
fn an_undecided_call_runs_a_copy_that_is_told_its_buffers_and_nobody_waits() {
    let rig = Rig::h200().gathering();
    let (mut to, table, ids) = (rig.words(2), rig.upload(&[10, 11, 12]), rig.upload(&[2, 0]));
    rig.launched(gather(&rig.stream, &mut to, &table, &ids));
    let mut launch = None;
    let calls = (rig.gpu)
        .calls_during(|| launch = Some(rig.launched(gather(&rig.stream, &mut to, &table, &ids))));
    let plain = rig
        .gpu
        .calls_during(|| _ = add_one(&rig.stream, &mut to, &table, 2, 0.0));
    let warm = rig
        .gpu
        .calls_during(|| _ = add_one(&rig.stream, &mut to, &table, 2, 0.0));
    assert!(calls == warm && plain != warm, "{calls:?} {warm:?}");
    let spans = [
        address_of(&to),
        8,
        address_of(&table),
        12,
        address_of(&ids),
        8,
    ];
    assert_eq!(bounds(&launch.unwrap(), 4).unwrap()[2..], spans);
    assert_eq!(rig.download(&to), [12, 10]);
}

#[test]
fn a_jump_table_is_guarded_though_no_access_is_undecided() {
    const JUMP: &str = ".version 8.0\n.target sm_90\n.address_size 64
        .visible .entry jump(.param .u32 to) {
            .reg .b32 %to;
            ld.param.u32 %to, [to];
            targets: .branchtargets first, second;
            brx.idx %to, targets;
            first: ret;
            second: ret;
        }";
    #[kernel(image = JUMP, grid = 1, block = 1, bounded)]
    fn jump(to: u32);

    let rig = Rig::h200();
    for _ in 0..3 {
        assert!(bounds(&rig.launched(jump(&rig.stream, 2)), 1).is_some());
    }
}

#[test]
fn copies_widen_until_one_tests_all() {
    #[kernel(image = PTX, grid = 1, block = 1, bounded)]
    #[expect(clippy::too_many_arguments)]
    fn lookups(
        to: &mut [u32],
        ids: &[u8],
        a: &[u32],
        b: &[u32],
        c: &[u32],
        d: &[u32],
        e: &[u32],
        f: &[u32],
    );

    let rig = Rig::h200();
    let (mut to, table) = (rig.words(1), rig.words(256));
    let ids = rig.stream.alloc_zeros::<u8>(6).unwrap();
    let mut call = |short: u32| {
        let [a, b, c, d, e, f] =
            [0, 1, 2, 3, 4, 5].map(|at| table.slice((short >> at & 1) as usize..));
        rig.runs_original(lookups(&rig.stream, &mut to, &ids, &a, &b, &c, &d, &e, &f))
    };
    for short in (0..64).chain(0..64) {
        assert_eq!(call(short), short == 0);
    }
    assert_eq!(rig.gpu.calls(Call::ModuleLoad), 1 + 4);
}

#[test]
fn what_cannot_be_tested_or_read_never_runs() {
    #[kernel(bounded, grid = 1, block = 1)]
    fn sample(to: &mut [f32], texture: u64);

    let rig = Rig::h200();
    let (stream, module) = (&rig.stream, rig.module(PTX));
    let error = rig.refused(sample(
        stream,
        &module,
        &mut stream.alloc_zeros(1).unwrap(),
        1,
    ));
    assert_error!(
        error,
        Error::Unsupported { .. },
        "`sample` cannot be `bounded`",
        "`tex"
    );

    let (mut to, from) = (rig.words(4), rig.words(4));
    assert!(rig.runs_original(from_module(
        stream, &module, "add_one", &mut to, &from, 4, 0.0
    )));
    let cudarc = Module::from_cudarc(&rig.ctx, rig.ctx.load_module(PTX.into()).unwrap()).unwrap();
    for _ in 0..2 {
        let error = rig.refused(from_module(
            stream, &cudarc, "add_one", &mut to, &from, 4, 0.0,
        ));
        assert_error!(error, Error::Unsupported { .. }, "cudarc loaded it");
    }

    rig.gather(&[]).unwrap();
    add_one(stream, &mut to, &from, 4, 0.0).unwrap();
    rig.gpu.reject_instruction("occ_");
    for _ in 0..2 {
        assert_error!(
            rig.refused(rig.gather(&[0])),
            Error::Unsupported { .. },
            "refused its copy"
        );
    }
}

#[test]
fn a_cubin_is_refused() {
    #[kernel(over = n, grid_stride, bounded)]
    fn saxpy(a: f32, x: &[f32], y: &mut [f32], n: i32);

    let rig = Rig::h200();
    let cubin = include_bytes!("../../../examples/kernels/quickstart.sm_90.cubin");
    let module = Module::load(&rig.ctx, &cubin[..]).unwrap();
    let [x, mut y] = [0, 1].map(|_| rig.stream.alloc_zeros(4).unwrap());
    let error = rig.refused(saxpy(&rig.stream, &module, 1.0, &x, &mut y, 4));
    assert_error!(
        error,
        Error::Unsupported { .. },
        "cannot be `bounded`",
        "not PTX"
    );
}

#[test]
fn a_warm_call_allocates_nothing() {
    for rig in [Rig::h200(), Rig::tracking()] {
        let (stream, mut to, from) = (&rig.stream, rig.words(32 * 3001), rig.words(32 * 3001));
        let mut calls = |n: usize| {
            add_one(stream, &mut to, &from, 4000, n as f32).unwrap();
            add_one(stream, &mut to, &from, n as i32, 0.0).unwrap();
            gather(stream, &mut to, &from, &from.slice(..n)).unwrap();
            no_guard(stream, &mut to.slice_mut(..32 * (n - 1000))).unwrap();
        };
        (3980..4000).for_each(&mut calls);
        assert_eq!(allocations(|| (3980..4000).for_each(&mut calls)), 0);
    }
}
