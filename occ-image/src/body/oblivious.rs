//! Finds whether a kernel does the same work whatever its memory holds.

use crate::ir::{AccessKind, FloatOp, Kernel, Op, Value};
use crate::values::{Inputs, Values};

/// Whether loaded data decides no address, no branch and no other instruction's running. Such a kernel is as safe and as
/// fast on its own output as on its input.
pub fn is_oblivious(kernel: &Kernel, values: &Values) -> bool {
    let is_fixed = |value: &Value| !values.inputs(*value).meets(Inputs::MEMORY);
    let mut selectors = kernel.blocks.iter().map(|it| it.terminator.selector());
    selectors.all(|selector| selector.iter().all(is_fixed))
        && kernel.instructions.iter().all(|instruction| {
            let args = &instruction.args[..];
            let deciding = match instruction.op {
                Op::Unknown | Op::Call(_) | Op::Texture { .. } => return false,
                Op::Access(access) => match access.kind {
                    AccessKind::Load | AccessKind::Store | AccessKind::Atomic(_) => &args[..1],
                    _ => args,
                },
                Op::Warp { has_mask: true, .. } => &args[args.len().saturating_sub(1)..],
                // An exact division takes a slow path for infinities and tiny numbers.
                Op::Float {
                    op: FloatOp::Divide,
                    ..
                }
                | Op::Barrier(_)
                | Op::Hint => args,
                _ => &[],
            };
            deciding.iter().chain(&instruction.guard).all(is_fixed)
        })
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use crate::ptx::Module;
    use crate::reading::Reading;

    /// Of a kernel that has loaded `%x` from `%at`, and has its thread's index in `%i`.
    fn is_oblivious(rest: &str) -> bool {
        let ptx = format!(
            ".version 8.0\n.target sm_90\n.address_size 64\n.entry k(.param .u64 data) {{\n\
             .reg .pred %p; .reg .b32 %x, %i; .reg .b64 %at;\n\
             ld.param.u64 %at, [data]; mov.u32 %i, %tid.x; ld.global.b32 %x, [%at];\n\
             {rest}\nst.global.b32 [%at], %x;\nEND: ret;\n}}"
        );
        Reading::new(Arc::new(Module::parse(ptx.as_bytes()).unwrap()), "k").is_oblivious()
    }

    #[test]
    fn data_may_be_computed_with_but_may_decide_nothing() {
        for rest in [
            "fma.rn.f32 %x, %x, %x, %x;",
            "setp.gt.u32 %p, %x, 0; selp.b32 %x, %x, %i, %p;",
            "setp.gt.u32 %p, %i, 9; @%p bra END; red.global.add.u32 [%at], %x;",
            "shfl.sync.down.b32 %x, %x, 1, 31, -1;",
        ] {
            assert!(is_oblivious(rest), "{rest}");
        }
        for rest in [
            "mad.wide.u32 %at, %x, 4, %at;",
            "shfl.sync.down.b32 %i, %x, 1, 31, -1; mad.wide.u32 %at, %i, 4, %at;",
            "atom.global.add.u32 %i, [%at], 1; mad.wide.u32 %at, %i, 4, %at;",
            "setp.gt.f32 %p, %x, 0f00000000; @%p bra END;",
            "setp.gt.u32 %p, %x, 9; @%p st.global.b32 [%at+4], %i;",
            "setp.gt.u32 %p, %x, 9; @%p trap;",
            "div.rn.f32 %x, %i, %x;",
            "novel.b32 %i;",
        ] {
            assert!(!is_oblivious(rest), "{rest}");
        }
    }
}
