//! What the estimate of a kernel's workload finds in kernels whose source is known.

use occ_image::body::{ItemKind, Module};
use occ_image::workload::{Access, AccessKind, Class, Deal, Section, Sizes, Workload};

const COMMON: &[u8] = include_bytes!("../../examples/kernels/shapes_common.ptx");
const AWKWARD: &[u8] = include_bytes!("../../examples/kernels/shapes_awkward.ptx");

fn workload(name: &str) -> Workload {
    let of = |ptx| Workload::of(&Module::parse(ptx).unwrap(), name);
    of(COMMON).or_else(|| of(AWKWARD)).unwrap()
}

/// The class of a call with the arguments `n`, `m` and `k`, which follow four pointers.
fn class(workload: &Workload, numbers: [i64; 3]) -> Class {
    let unknowns = &workload.unknowns;
    unknowns.class(|at| Some(numbers[unknowns.arguments()[at] as usize - 4]))
}

/// Those of a call that leaves no loop open.
fn sizes(workload: &Workload, numbers: [i64; 3]) -> Sizes {
    let (sizes, short) = workload.unknowns.sizes(class(workload, numbers), None);
    assert_eq!(short, None);
    sizes
}

/// The strides of the first such access, where no argument is known.
fn guessed_strides(name: &str, kind: AccessKind) -> [f64; 3] {
    let sizes = workload(name).guessed_sizes();
    first(name, kind).strides.map(|it| sizes.of(it))
}

/// All that a thread makes, apart from the trips that the shape decides.
fn loads(workload: &Workload, sizes: &Sizes) -> f64 {
    let of_section = |section: &Section| {
        let loads = section
            .accesses
            .iter()
            .filter(|it| it.kind == AccessKind::Load);
        loads.map(|it| f64::from(it.count)).sum::<f64>() * sizes.of(section.trips)
    };
    workload.sections.iter().map(of_section).sum()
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
        let workload = workload(name);
        for access in workload.accesses() {
            let strides = access.strides.map(|it| workload.guessed_sizes().of(it));
            let is_near = strides.map(|stride| (1.0..128.0).contains(&stride));
            assert_eq!(is_near, [0, 1, 2].map(|other| other == axis), "{name}");
            assert_eq!(strides[axis], 4.0);
        }
    }
    assert_eq!(guessed_strides("rgb_to_grey", AccessKind::Load)[0], 12.0);
    assert!(guessed_strides("histogram_global", AccessKind::Atomic)[0] >= 128.0);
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
    assert!(matches!(kinds("softmax")[..], [(false, Deal::Row(_)), rest] if rest == once));
    assert_eq!(kinds("jacobi_2d"), [once]);
    assert!(
        workload("histogram_shared").has_work_per_block() && !workload("gelu").has_work_per_block()
    );
}

#[test]
fn constant_trips_are_counted_and_others_guessed_both_ways() {
    assert_eq!(first("attention_scores", AccessKind::Load).count, 64.0);
    let both = |workload: &Workload| workload.unknowns.sizes(Class::default(), None);
    assert_eq!(both(&workload("attention_scores")).1, None);
    let gemm = workload("gemm");
    let (long, short) = both(&gemm);
    assert!(loads(&gemm, &long) > 8.0 * loads(&gemm, &short.unwrap()));
}

#[test]
fn arguments_give_the_trips_of_loops_however_they_are_unrolled() {
    for (name, numbers, expected) in [
        ("gemm", [9, 9, 512], 1024.0),
        ("gemm", [9, 9, 3], 6.0),
        ("convolve", [99, 99, 8], 128.0),
        ("thread_layer_norm", [9, 48, 1], 192.0),
        // The lanes of a warp share a row.
        ("gemv_warp", [4096, 9, 1], 256.0),
    ] {
        let workload = workload(name);
        assert_eq!(
            loads(&workload, &sizes(&workload, numbers)),
            expected,
            "{name}"
        );
    }
}

#[test]
fn arguments_give_strides_and_the_length_of_a_row() {
    let view = workload("scale_view");
    let strides = |numbers| {
        view.accesses()
            .next()
            .unwrap()
            .strides
            .map(|it| sizes(&view, numbers).of(it))
    };
    assert_eq!(strides([64, 32, 1]), [4.0, 256.0, 0.0]);
    assert_eq!(strides([64, 32, 32]), [128.0, 4.0, 0.0]);

    let scan = workload("running_max");
    let tree = scan.sections.iter().find(|it| it.is_tree).unwrap();
    assert!(
        matches!(tree.deal, Deal::Row(len) if sizes(&scan, [20_480, 8, 1]).of(len) == 20_480.0)
    );
}

#[test]
fn only_arguments_that_decide_a_stride_or_a_loop_count() {
    assert_eq!(workload("gelu").unknowns.arguments(), []);
    assert_eq!(workload("fir_filter").unknowns.arguments(), [6]);
    assert_eq!(workload("jacobi_2d").unknowns.arguments(), [4]);
}

#[test]
fn any_numbers_make_few_classes() {
    let filter = workload("fir_filter");
    let taps = (-9..5000).chain([i64::MIN, i64::MAX, 1 << 40]);
    let mut classes = Vec::from_iter(taps.map(|taps| class(&filter, [0, 0, taps])));
    classes.dedup();
    assert!((10..50).contains(&classes.len()), "{}", classes.len());
    for class in classes {
        assert!(loads(&filter, &filter.unknowns.sizes(class, None).0).is_finite());
    }
}

#[test]
fn a_later_pass_over_a_row_is_told_from_the_first() {
    let again = |name| {
        workload(name)
            .accesses()
            .filter(|it| it.is_again)
            .map(|it| it.count)
            .sum::<f32>()
    };
    assert_eq!(
        [
            again("softmax"),
            again("softmax_backward"),
            again("embedding")
        ],
        [2.0, 2.0, 0.0]
    );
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
