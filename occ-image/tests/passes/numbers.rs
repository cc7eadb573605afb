//! The analysis with a call's numbers.

use occ_image::ir::{Kernel, LoopId};
use occ_image::ptx::Module;
use occ_image::values::{Given, Node, Values};

use crate::module_of;

fn read(body: &str, n: Option<u32>) -> (Kernel, Values) {
    let kernel = Kernel::read(&module_of("", body), "k").unwrap();
    let mut given = Given::default();
    if let Some(n) = n {
        given.set_param(1, 0, &n.to_le_bytes());
    }
    let values = Values::analyse(&kernel, &given);
    (kernel, values)
}

#[test]
fn a_given_number_prunes_what_cannot_run() {
    let body = "setp.eq.u32 %p, %r0, 0; @%p bra SKIP; st.global.u32 [%rd0], 1; SKIP: @%p st.global.u32 [%rd0+4], 2;";
    let offsets = |n| {
        let (kernel, values) = read(body, n);
        let addresses = values.addresses().iter();
        Vec::from_iter(addresses.map(|(_, it)| values.show(&kernel, it.offset)))
    };
    assert_eq!(offsets(None), ["0", "4"]);
    assert_eq!(offsets(Some(0)), ["4"]);
    assert_eq!(offsets(Some(1)), ["0"]);
}

#[test]
fn an_unrolled_loop_and_its_remainder_make_all_trips() {
    let module = Module::parse(include_bytes!(
        "../../../examples/kernels/shapes_common.ptx"
    ));
    let kernel = Kernel::read(&module.unwrap(), "gemm").unwrap();
    for k in 0..13_i32 {
        let mut given = Given::default();
        given.set_param(6, 0, &k.to_le_bytes());
        let values = Values::analyse(&kernel, &given);
        let [unrolled, left] = [LoopId(0), LoopId(1)].map(|it| {
            let last = || values.exprs().as_constant(values.trips(it).last.unwrap());
            values
                .arrival(kernel[it].header)
                .map_or(0, |_| last().unwrap() + 1)
        });
        assert_eq!((unrolled, left), ((k / 4).into(), (k % 4).into()));
    }
}

#[test]
fn a_counter_that_wraps_past_its_bound_has_no_count() {
    let body = "mov.u32 %r1, 0; L: add.u32 %r1, %r1, 16; setp.lt.u32 %p, %r1, %r0; @%p bra L;";
    let (_, values) = read(body, None);
    let last = values.trips(LoopId(0)).last.unwrap();
    let with = |n: u32| values.exprs().evaluate(last, &mut |_| Some(n.into()));
    assert_eq!(with(33), Some(2));
    assert_eq!(with(u32::MAX - 15), Some((1 << 28) - 2));
    assert_eq!(with(u32::MAX - 14), None);
}

/// A multiplier that is nearly right is wrong only for a few large dividends, which these include.
#[test]
fn a_multiplication_is_a_division_only_where_it_is_exact() {
    let mut rng = fastrand::Rng::with_seed(1);
    let mut divisions = 0;
    for _ in 0..600 {
        let (by, is_signed) = (rng.u32(3..2000), rng.bool());
        let shift = by.ilog2() - rng.u32(0..2);
        let multiplier = (1_u64 << (32 + shift)).div_ceil(by.into()) as u32 + rng.u32(0..2);
        let carry = if multiplier >> 31 == 1 { "%r0" } else { "0" };
        let quotient = match is_signed {
            true => format!(
                "mad.hi.s32 %r1, %r0, {multiplier}, {carry}; shr.u32 %r2, %r1, 31;
                 shr.s32 %r1, %r1, {shift}; add.s32 %r1, %r1, %r2;"
            ),
            false => format!("mul.hi.u32 %r1, %r0, {multiplier}; shr.u32 %r1, %r1, {shift};"),
        };
        let (kernel, values) = read(&format!("{quotient} st.shared.u8 [%r1], 0;"), None);
        let whole = values.addresses()[0].1.whole;
        divisions += usize::from(
            values
                .show(&kernel, whole)
                .ends_with(&format!("(param1, {by})")),
        );

        let (top, signed_top) = (u32::MAX / by * by, i32::MAX as u32 / by * by);
        for x in [0, by, top, signed_top, signed_top.wrapping_neg(), 1 << 31] {
            for x in [x.wrapping_sub(1), x, x.wrapping_add(1)] {
                let signed = (i128::from(x.cast_signed()) * i128::from(multiplier)) >> 32;
                let expected = match is_signed {
                    true => ((signed >> shift) + i128::from(signed < 0)) as u64 & 0xffff_ffff,
                    false => (u64::from(x) * u64::from(multiplier)) >> (32 + shift),
                };
                let mut leaves =
                    |leaf: &Node| matches!(leaf, Node::Param { .. }).then_some(x.into());
                assert_eq!(
                    values.exprs().evaluate(whole, &mut leaves),
                    Some(expected),
                    "{x} in {quotient}"
                );
            }
        }
    }
    assert!(divisions > 100, "{divisions}");
}
