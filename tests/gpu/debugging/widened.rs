//! A compiler's wider accesses get no report, and neither do a module's many variables.

use std::sync::Arc;

use occ_runtime::{Module, StrayKind, cudarc::driver::CudaStream, kernel};

use super::rig::{checked, stray};
use crate::Outcome;

const WIDENED: &str = include_str!("../kernels/widened.ptx");

pub fn an_unused_lane_is_no_read(stream: Arc<CudaStream>) -> Outcome {
    #[kernel(over = 96, block = 96, smem = bytes, allow(axes))]
    unsafe fn three_sums(#[host] bytes: usize, out: &mut [f32]);

    let module = Module::load(stream.context(), WIDENED)?;
    let mut out = stream.alloc_zeros(96)?;
    // SAFETY: the launches are checked.
    unsafe {
        three_sums(checked(&stream), &module, 12, &mut out)?;
        assert_eq!(stream.clone_dtoh(&out)?, [6.0; 96]);
        let short = stray(three_sums(checked(&stream), &module, 8, &mut out));
        assert_eq!(
            (
                short.parameter.as_deref(),
                short.element,
                short.len,
                short.writes
            ),
            (Some("part"), 2, 2, false)
        );
    }
    Ok(())
}

pub fn an_atomic_on_a_byte_may_touch_the_words_of_its_variable(stream: Arc<CudaStream>) -> Outcome {
    #[kernel(over = 128, block = 128, allow(axes))]
    unsafe fn byte_counts(out: &mut [u32], first: i32);

    let module = Module::load(stream.context(), WIDENED)?;
    let mut out = stream.alloc_zeros(8)?;
    // SAFETY: the launches are checked.
    unsafe {
        byte_counts(checked(&stream), &module, &mut out, 0)?;
        assert_eq!(
            stream.clone_dtoh(&out)?,
            [16, 116, 216, 316, 416, 16, 116, 216]
        );
        let past = stray(byte_counts(checked(&stream), &module, &mut out, 16));
        assert_eq!(
            (past.kind, past.parameter.as_deref()),
            (StrayKind::OutOfBounds, Some("counts"))
        );
    }
    Ok(())
}

pub fn a_pointer_is_searched_for_among_many_variables(stream: Arc<CudaStream>) -> Outcome {
    #[kernel(over = 1, block = 1)]
    unsafe fn many(out: &mut [u32], offset: u32);

    // It adds 1 to each variable through a pointer that it loads, and sums them.
    let each = |text: &dyn Fn(usize) -> String| (0..200).map(text).collect::<String>();
    let variables = each(&|n| format!(".global .align 4 .u32 v{n};\n"));
    let steps = each(&|n| {
        format!(
            "mov.u64 %a, v{n}; st.volatile.global.u64 [slot], %a; ld.volatile.global.u64 %a, [slot];
             add.u64 %a, %a, %offset; red.global.add.u32 [%a], 1;
             ld.volatile.global.u32 %v, [v{n}]; add.u32 %sum, %sum, %v;\n"
        )
    });
    let ptx = format!(
        ".version 7.0\n.target sm_70\n.address_size 64\n.global .align 8 .u64 slot;\n{variables}
         .visible .entry many(.param .u64 out, .param .u32 offset) {{
         .reg .b64 %a, %offset; .reg .b32 %v, %sum;
         ld.param.u32 %v, [offset]; cvt.u64.u32 %offset, %v; mov.u32 %sum, 0;
         {steps} ld.param.u64 %a, [out]; st.u32 [%a], %sum; ret; }}"
    );
    let module = Module::load(stream.context(), ptx)?;
    let mut out = stream.alloc_zeros(1)?;
    // SAFETY: the launches are checked.
    unsafe {
        many(checked(&stream), &module, &mut out, 0)?;
        assert_eq!(stream.clone_dtoh(&out)?, [200]);
        let askew = stray(many(checked(&stream), &module, &mut out, 1));
        assert_eq!(askew.parameter.as_deref(), Some("v0"));
        assert_eq!(stream.clone_dtoh(&out)?, [200]);
    }
    Ok(())
}
