//! What the estimate of a kernel's workload finds in kernels whose source is known.

use occ_image::body::{ItemKind, Module};
use occ_image::workload::{Access, AccessKind, Deal, Workload};

const COMMON: &[u8] = include_bytes!("../../examples/kernels/shapes_common.ptx");

fn workload(name: &str) -> Workload {
    Workload::of(&Module::parse(COMMON).unwrap(), name).unwrap()
}

fn first(name: &str, kind: AccessKind) -> Access {
    *workload(name)
        .accesses()
        .find(|access| access.kind == kind)
        .unwrap()
}

fn of_body(body: &str) -> Option<Workload> {
    let text = format!(
        ".version 8.0\n.target sm_90\n.address_size 64\n.visible .entry k(.param .u64 out) {{
         .reg .b32 %r<9>; .reg .b64 %rd<3>; .reg .pred %p;
         ld.param.u64 %rd0, [out]; mov.u32 %r0, %tid.x;
         mul.wide.u32 %rd1, %r0, 4; add.s64 %rd2, %rd0, %rd1;
         {body} ret; }}"
    );
    Workload::of(&Module::parse(text.as_bytes()).unwrap(), "k")
}

#[test]
fn strides_show_the_contiguous_axis() {
    for (name, axis) in [
        ("jacobi_2d", 0),
        ("jacobi_2d_x_is_row", 1),
        ("upwind_z_is_inner", 2),
    ] {
        for access in workload(name).accesses() {
            let is_near = access.strides.map(|stride| (1..128).contains(&stride));
            assert_eq!(is_near, [0, 1, 2].map(|other| other == axis), "{name}");
            assert_eq!(access.strides[axis], 4);
        }
    }
    assert_eq!(first("rgb_to_grey", AccessKind::Load).strides[0], 12);
    assert!(first("histogram_global", AccessKind::Atomic).strides[0] >= 128);
}

#[test]
fn atomics_know_who_makes_them() {
    for (name, one_lane, one_warp) in [
        ("sum_thread_atomics", false, false),
        ("dot_warp_atomics", true, false),
        ("norm_block_atomics", true, true),
    ] {
        let Access {
            actors,
            follows_block,
            ..
        } = first(name, AccessKind::Atomic);
        assert_eq!(
            (actors.one_lane, actors.one_warp, follows_block),
            (one_lane, one_warp, false),
            "{name}"
        );
    }
    assert!(first("column_sum_atomics", AccessKind::Atomic).follows_block);
}

#[test]
fn loops_are_told_apart_by_their_step() {
    let kinds = |name| {
        Vec::from_iter(
            workload(name)
                .sections
                .iter()
                .map(|section| (section.grid_stride, section.deal)),
        )
    };
    let (items, once) = ((true, Deal::Each), (false, Deal::Each));
    assert_eq!(kinds("gelu"), [items, once]);
    assert_eq!(
        kinds("histogram_shared"),
        [(false, Deal::Table(256)), items, once]
    );
    assert_eq!(kinds("softmax"), [(false, Deal::Row), once]);
    assert_eq!(kinds("gemm"), [once]);
    assert!(
        workload("histogram_shared").has_work_per_block() && !workload("gelu").has_work_per_block()
    );
}

#[test]
fn constant_trips_are_counted_and_others_guessed_both_ways() {
    assert_eq!(first("attention_scores", AccessKind::Load).count, 64.0);
    assert_eq!(workload("attention_scores").with_short_loops, None);
    let loads = |workload: &Workload| workload.accesses().next().unwrap().count;
    let gemm = workload("gemm");
    assert!(loads(&gemm) > 8.0 * loads(gemm.with_short_loops.as_ref().unwrap()));
}

#[test]
fn only_loops_that_differ_between_blocks_are_uneven() {
    let module = Module::parse(COMMON).unwrap();
    let entries = (0..module.items().len())
        .filter(|&item| matches!(module.items()[item].kind, ItemKind::Entry));
    let uneven = entries
        .map(|item| module.name(item))
        .filter(|name| Workload::of(&module, name).unwrap().is_uneven);
    assert_eq!(
        Vec::from_iter(uneven),
        ["triangular_product", "csr_thread", "csr_warp"]
    );
}

#[test]
fn a_branch_back_from_a_rare_path_is_no_loop() {
    let body = "setp.gt.u32 %p, %r0, 99; @%p bra RARE; BACK: st.global.u32 [%rd2], %r0; ret; RARE: bra BACK;";
    assert_eq!(of_body(body).unwrap().accesses().next().unwrap().count, 1.0);
}

#[test]
fn a_body_with_no_access_shows_nothing() {
    assert_eq!(of_body(""), None);
}

#[test]
fn any_nest_of_loops_has_a_finite_cost() {
    let heads: String = (0..60)
        .map(|depth| format!("mov.u32 %r1, 0; L{depth}: add.s32 %r1, %r1, 1;"))
        .collect();
    let ends: String = (0..60)
        .rev()
        .map(|depth| format!("setp.lt.s32 %p, %r1, 2000000000; @%p bra L{depth};"))
        .collect();
    let workload = of_body(&format!("{heads} st.global.u32 [%rd2], %r0; {ends}")).unwrap();
    assert!(
        workload
            .sections
            .iter()
            .all(|section| section.instructions.is_finite())
    );
    assert!(workload.accesses().all(|access| access.count.is_finite()));
}
