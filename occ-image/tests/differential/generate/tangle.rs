//! PTX that no compiler would write: any instruction on a few registers, with jumps into and out of loops.

use fastrand::Rng;

use super::ptx::{HEAD, PARAMS};

const START: &str = "\
.reg .pred %p<3>;
.reg .b16 %rs<2>;
.reg .b32 %r<4>;
.reg .b64 %rd<3>, %a<2>, %at, %by;
.local .align 8 .b8 stack[16];
.local .align 16 .b8 slots[16];
.reg .b32 %low, %high;
ld.param.u32 %r0, [n];
ld.param.u32 %r1, [u];
mov.u32 %r2, %tid.x;
mov.u32 %r3, 0;
ld.param.u16 %rs0, [m];
ld.param.s8 %rs1, [m+1];
ld.param.u64 %rd0, [w];
ld.param.s32 %rd1, [m];
mov.u64 %rd2, 0;
ld.param.u64 %a0, [a];
ld.param.u64 %a1, [b];
setp.lt.s32 %p0, %r2, %r0;
setp.eq.u32 %p1, %r1, 0;
mov.pred %p2, 1;
st.local.u64 [stack], %rd0;
st.local.v2.u32 [stack+8], {%r0, %r2};
st.local.v2.u64 [slots], {%a1, %a0};
";

/// Instructions with holes. `R`, `D`, `H`, `P` and `A` are registers of 32, 64 and 16 bits, predicates and pointers.
/// `K` is a constant, `X` and `Y` are a constant or an `R` and a `D`, `N` counts bits, `S` is a sign, `C` a comparison,
/// `O` a logical operation and `L` a label. `T` is the same `R` throughout.
#[rustfmt::skip]
const FORMS: &[&str] = &[
    "add.s32 T, T, K", "add.s32 T, T, K", "add.s32 T, T, R", "add.s32 R, R, X", "sub.s32 R, X, R", "mov.b32 R, X",
    "mul.lo.s32 R, R, X", "mad.lo.s32 R, R, X, X", "mul.hi.S32 R, R, X", "mad.hi.S32 R, R, X, R", "neg.s32 R, R",
    "div.S32 R, R, X", "rem.S32 R, R, X", "min.S32 R, R, X", "max.S32 R, R, X", "abs.s32 R, R", "not.b32 R, R",
    "O.b32 R, R, X", "and.b32 R, R, K", "shl.b32 R, R, N", "shr.S32 R, R, N", "shl.b32 R, X, R", "shr.S32 R, X, R",
    "selp.b32 R, X, X, P", "bfe.S32 R, R, N, N", "bfi.b32 R, R, R, N, N", "shf.l.wrap.b32 R, R, R, N",
    "add.sat.s32 R, R, X", "cvt.sat.u32.s32 R, R", "cvt.sat.s32.S64 R, D", "set.C.u32.S32 R, R, X", "popc.b32 R, R",
    "mov.u32 R, %ctaid.x", "mov.u32 R, %ntid.x", "mov.u32 R, %nctaid.x", "mov.u32 R, %tid.y", "mov.u32 R, %laneid",
    "cvt.S32.S16 R, H", "cvt.S32.S8 R, R", "cvt.S8.S32 R, R", "cvt.u16.u32 H, R", "add.s16 H, H, N", "mul.wide.S16 R, H, H",
    "mul.lo.s16 H, H, 77", "shr.S16 H, H, N", "mov.b32 R, {H, H}", "mov.b64 D, {R, R}", "mov.b64 {%r2, %r3}, D",
    "cvt.S64.S32 D, R", "cvt.S64.S32 D, D", "cvt.u32.u64 R, D", "mul.wide.S32 D, R, X", "mad.wide.S32 D, R, X, D",
    "add.s64 D, D, Y", "sub.s64 D, Y, D", "mul.lo.s64 D, D, Y", "mul.hi.S64 D, D, Y", "shl.b64 D, D, N",
    "shr.S64 D, D, N", "O.b64 D, D, Y", "min.S64 D, D, Y", "div.S64 D, D, Y", "selp.b64 D, Y, Y, P",
    "setp.C.S32 P, R, X", "setp.C.S32 P, R, X", "setp.C.S64 P, D, Y", "setp.C.S16 P, H, H", "setp.C.u64 P, A, A",
    "setp.C.O.S32 P, R, X, !P", "setp.C.O.S32 %p0|%p1, R, X, P", "O.pred P, P, P", "not.pred P, P",
    "add.s64 A, A, N", "mad.wide.S32 A, R, 4, A", "selp.b64 A, A, A, P", "mov.b64 A, A", "and.b64 A, A, -16",
    "ld.global.S8 R, [A]", "st.local.u32 [stack+4], R", "st.local.u8 [stack+9], R", "st.local.u64 [stack+8], D",
    "ld.local.S32 R, [stack+8]", "ld.local.S16 R, [stack+2]", "ld.local.u64 D, [stack]", "ld.local.S32 D, [stack+4]",
    "ld.local.v2.u32 {%r0, %r1}, [stack]", "cvt.rn.f32.S32 T, R;\ncvt.rzi.S32.f32 T, T",
    "shl.b64 %by, D, 32;\nshr.S64 D, %by, N", "and.b32 T, R, 31;\nadd.s32 T, T, K", "shl.b32 T, R, N;\nO.b32 R, T, X",
    "st.local.u64 [slots+8], A", "ld.local.u64 A, [slots]", "ld.local.v2.u64 {%a0, %a1}, [slots]",
];

/// Ways for a pointer or a number to get somewhere unseen.
#[rustfmt::skip]
const DETOURS: &[&str] = &[
    "and.b64 %at, D, 8;\nmov.u64 %by, slots;\nadd.s64 %at, %by, %at;\nst.local.u64 [%at], A;\nld.local.u64 A, [slots]",
    "and.b64 %at, D, 8;\ncvta.local.u64 %by, slots;\nadd.s64 %at, %by, %at;\nld.u64 A, [%at]",
    "and.b64 %at, D, 12;\ncvta.local.u64 %by, stack;\nadd.s64 %at, %at, %by;\nst.u32 [%at], R;\nld.local.u32 R, [stack+8]",
    "cvta.local.u64 %by, stack;\nselp.b64 %at, %by, A, P;\nst.u8 [%at+4], R;\nld.local.u32 R, [stack+4]",
    "cvta.local.u64 %by, stack;\nld.param.u64 %at, [t];\nst.u64 [%at], %by;\nld.u64 %at, [%at];\nst.u8 [%at], R;\n\
     ld.local.u32 R, [stack]",
    "ld.param.u64 %at, [t];\n@P st.u64 [%at+8], A;\nld.u64 A, [%at+8]",
    "mov.u64 %at, global_array;\nst.global.u64 [%at], A;\nld.global.u64 A, [global_array]",
    "mov.u64 %at, dynamic_array;\nst.shared.u64 [%at], A;\nld.shared.u64 A, [%at]",
    "mov.b64 {%low, %high}, A;\nmov.b64 A, {%low, %high}",
    "mov.b64 {%low, %high}, A;\nst.local.u32 [slots], %low;\nst.local.u32 [slots+4], %high;\nld.local.u64 A, [slots]",
    "sub.s64 %at, %a1, %a0;\nselp.b64 %at, %at, 0, P;\nadd.s64 A, %a0, %at",
    "xor.b64 %a0, %a0, %a1;\nxor.b64 %a1, %a0, %a1;\nxor.b64 %a0, %a0, %a1",
    "add.s64 %at, A, 15;\nshr.u64 %at, %at, 4;\nshl.b64 A, %at, 4",
    "add.s64 %at, A, 11;\ndiv.u64 %at, %at, 12;\nmul.lo.u64 A, %at, 12",
    "min.u64 A, A, A",
    "mov.u64 %by, v;\nld.param.u64 A, [%by]",
];

#[rustfmt::skip]
const ACCESSES: &[&str] = &[
    "cvt.S64.S32 %at, R;\nadd.s64 %at, A, %at;\nst.global.u8 [%at+N], 1",
    "mad.wide.S32 %at, R, 1, A;\n@P st.u8 [%at+-N], 1",
    "add.s64 %at, D, A;\nst.global.u8 [%at], 1",
    "@!P st.global.u8 [A], 1",
];

#[rustfmt::skip]
const JUMPS: &[&str] = &[
    "add.s32 T, T, K;\nsetp.C.S32 %p2, T, X;\n@%p2 bra L", "setp.C.S32 %p2, T, X;\nadd.s32 T, T, K;\n@!%p2 bra L",
    "setp.C.S32 %p2, R, X;\n@%p2 bra L", "@P bra L", "@!P bra L", "@P ret",
];

fn fill(rng: &mut Rng, forms: &[&str], labels: usize) -> String {
    let (form, same) = (forms[rng.usize(..forms.len())], rng.u8(..4));
    let hole = |letter| {
        let constant = match rng.u8(..4) {
            0 => rng.choice([255, 65_535, 1 << 30, i32::MAX, i32::MIN, -1_431_655_765, -8]),
            _ => rng.choice([0, 1, 1, 1, 2, 3, 4, 7, 8, -1, -1, -2]),
        };
        match letter {
            'R' | 'X' if letter == 'R' || rng.bool() => format!("%r{}", rng.u8(..4)),
            'D' | 'Y' if letter == 'D' || rng.bool() => format!("%rd{}", rng.u8(..3)),
            'K' | 'X' | 'Y' => constant.unwrap().to_string(),
            'T' => format!("%r{same}"),
            'H' => format!("%rs{}", rng.u8(..2)),
            'P' => format!("%p{}", rng.u8(..3)),
            'A' => format!("%a{}", rng.u8(..2)),
            'N' => rng
                .choice([0, 1, 2, 4, 8, 15, 31, 32, 33, 64])
                .unwrap()
                .to_string(),
            'S' => rng.choice(["s", "u"]).unwrap().into(),
            'C' => rng
                .choice(["eq", "ne", "lt", "le", "gt", "ge"])
                .unwrap()
                .into(),
            'O' => rng.choice(["and", "or", "xor"]).unwrap().into(),
            'L' => format!("$l{}", rng.usize(..=labels)),
            other => other.into(),
        }
    };
    form.chars().map(hole).collect::<String>() + ";\n"
}

/// A division as compilers write it, often with a multiplier or a shift that is a little off.
fn division(rng: &mut Rng) -> String {
    let divisor = rng.choice([3_u64, 5, 6, 7, 7, 9, 10, 14]).unwrap();
    let shift = divisor.ilog2() + rng.u32(..3) - 1;
    let multiplier = ((1 << (32 + shift)) / divisor + rng.choice([0, 1, 1, 1, 2]).unwrap()) as u32;
    let (less, bias, wide) = (shift.saturating_sub(1), 32 - shift, 32 + shift);
    let rounded =
        format!("shr.u32 %high, %low, 31;\nshr.s32 %low, %low, {shift};\nadd.s32 R, %low, %high");
    match rng.u8(..7) {
        0 => format!("mul.hi.S32 %low, R, {multiplier};\nshr.S32 R, %low, {shift}"),
        1 => format!("mul.wide.S32 %by, R, {multiplier};\nshr.S64 %by, %by, {wide};\ncvt.u32.u64 R, %by"),
        2 => format!(
            "mul.hi.u32 %high, T, {multiplier};\nsub.s32 %low, T, %high;\nshr.u32 %low, %low, 1;\n\
             add.s32 %low, %low, %high;\nshr.u32 R, %low, {less}"
        ),
        3 => format!("mul.hi.s32 %low, R, {multiplier};\n{rounded}"),
        4 => format!("mad.hi.s32 %low, T, {multiplier}, T;\n{rounded}"),
        5 => format!("shr.s32 %low, T, 31;\nshr.u32 %low, %low, {bias};\nadd.s32 %low, %low, T;\nshr.s32 R, %low, {shift}"),
        _ => "or.b64 %by, %rd0, D;\nand.b64 %by, %by, -4294967296;\nsetp.eq.s64 %p2, %by, 0;\n\
              cvt.u32.u64 %low, %rd0;\ncvt.u32.u64 %high, %rd1;\ndiv.S32 %low, %low, %high;\ncvt.S64.S32 %by, %low;\n\
              div.S64 %rd2, %rd0, %rd1;\nselp.b64 %rd2, %by, %rd2, %p2"
            .into(),
    }
}

/// A module with the kernel `k{seed}`.
pub fn source(seed: u64) -> String {
    let rng = &mut Rng::with_seed(seed);
    let (mut body, blocks) = (String::new(), rng.usize(1..6));
    for block in 0..blocks {
        body += &format!("$l{block}:\n");
        for _ in 0..rng.u8(1..7) {
            match rng.u8(..8) {
                0 | 1 => body += &fill(rng, ACCESSES, blocks),
                3 if rng.u8(..3) == 0 => body += &fill(rng, DETOURS, blocks),
                4 if rng.u8(..3) == 0 => {
                    let form = division(rng);
                    body += &fill(rng, &[&form], blocks);
                }
                2 => body += &format!("@%p{} {}", rng.u8(..3), fill(rng, FORMS, blocks)),
                _ => body += &fill(rng, FORMS, blocks),
            }
        }
        body += &(fill(rng, ACCESSES, blocks) + &fill(rng, JUMPS, blocks));
    }
    let last: String = (0..3).map(|_| fill(rng, ACCESSES, blocks)).collect();
    kernel(seed, &format!("{body}$l{blocks}:\n{last}"))
}

/// A module whose kernel only divides a number near an end of its type, or only counts in steps so long that they wrap.
pub fn extreme(seed: u64) -> String {
    let rng = &mut Rng::with_seed(seed);
    let form = if rng.bool() {
        let flip = rng.choice([-1, i32::MAX, i32::MIN]).unwrap();
        let division = division(rng).replace(['R', 'T'], "%r3");
        format!("and.b32 %r3, %r1, 15;\nxor.b32 %r3, %r3, {flip};\n{division}")
    } else {
        let step = rng.choice([1, -1, 3, -3, 5]).unwrap() << 28 | rng.i32(0..2);
        let test = match rng.bool() {
            true => "setp.C.S32 %p2, %r3, %r0",
            false => "cvt.S64.S32 %by, %r3;\nsetp.C.S64 %p2, %by, %rd1",
        };
        format!(
            "mul.lo.s32 %r3, %r1, 333333333;\n$l0:\nadd.s32 %r3, %r3, {step};\n{test};\n@%p2 bra $l0"
        )
    };
    let form = form + ";\nmad.wide.S32 %at, %r3, 1, A;\nst.u8 [%at], 1";
    kernel(seed, &fill(rng, &[&form], 0))
}

fn kernel(seed: u64, body: &str) -> String {
    format!("{HEAD}.visible .entry k{seed}({PARAMS})\n{{\n{START}{body}ret;\n}}\n")
}
