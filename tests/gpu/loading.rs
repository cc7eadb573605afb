//! What must hold although a large image is loaded in parts.

use std::sync::Arc;

use occ_runtime::{cudarc::driver::CudaStream, kernel};

use crate::{Outcome, process::rerun};

crate::tests! {
    7: under_eager_loading_a_first_call_signals_a_running_kernel, entries_share_the_variable_of_a_function;
}

#[kernel(image = ptx, name = "{entry}", over = 1, block = 1, requires = out.len() == 1)]
unsafe extern "CUDA" {
    safe fn run(#[host] ptx: &'static str, #[host] entry: &str, out: &mut [u32]);
}

fn large(items: &str) -> &'static str {
    let unused = (0..8000).map(|number| format!(".visible .entry unused_{number}() {{ ret; }}\n"));
    format!(
        ".version 7.0\n.target sm_70\n.address_size 64\n{items}\n{}",
        String::from_iter(unused)
    )
    .leak()
}

fn under_eager_loading_a_first_call_signals_a_running_kernel(stream: Arc<CudaStream>) -> Outcome {
    #[kernel(image = ptx, name = "{entry}", over = 1, block = 1)]
    unsafe fn on_flag(#[host] ptx: &'static str, #[host] entry: &str, flag: u64);

    let test = "under_eager_loading_a_first_call_signals_a_running_kernel";
    if rerun(test, ("CUDA_MODULE_LOADING", "EAGER"))?.is_some() {
        return Ok(());
    }
    // `wait` gives up after some seconds, and leaves in the second word what it last saw in the first.
    let ptx = large(
        ".visible .entry signal(.param .u64 p) { .reg .b64 %p; ld.param.u64 %p, [p]; st.volatile.u32 [%p], 1; ret; }
        .visible .entry wait(.param .u64 p) { .reg .b64 %p, %end, %now; .reg .b32 %seen; .reg .pred %more;
            ld.param.u64 %p, [p]; mov.u64 %end, %clock64; add.u64 %end, %end, 8000000000;
        again:
            ld.volatile.u32 %seen, [%p]; mov.u64 %now, %clock64;
            setp.lt.u64 %more, %now, %end; setp.eq.and.u32 %more, %seen, 0, %more; @%more bra again;
            st.u32 [%p+4], %seen; ret; }",
    );
    let flag = stream.alloc_zeros::<u32>(2)?;
    let address = cudarc::driver::DevicePtr::device_ptr(&flag, &stream).0;
    let (first, second) = (
        stream.context().new_stream()?,
        stream.context().new_stream()?,
    );
    // SAFETY: both stay inside `flag`, which outlives them.
    unsafe {
        on_flag(&first, ptx, "wait", address)?;
        on_flag(&second, ptx, "signal", address)?;
    }
    stream.context().synchronize()?;
    assert_eq!(stream.clone_dtoh(&flag)?, [1, 1]);
    Ok(())
}

fn entries_share_the_variable_of_a_function(stream: Arc<CudaStream>) -> Outcome {
    let entry = |name| {
        format!(
            ".visible .entry {name}(.param .u64 p) {{ .reg .b64 %p; ld.param.u64 %p, [p]; call count, (%p); ret; }}"
        )
    };
    let ptx = large(&format!(
        ".func count(.reg .b64 %p) {{ .global .u32 calls; .reg .b32 %n;
            atom.global.add.u32 %n, [calls], 1; st.u32 [%p], %n; ret; }}\n{}\n{}",
        entry("first"),
        entry("second")
    ));
    let mut out = stream.alloc_zeros(1)?;
    for (entry, earlier) in ["first", "second", "first"].into_iter().zip(0..) {
        run(&stream, ptx, entry, &mut out)?;
        assert_eq!(stream.clone_dtoh(&out)?, [earlier]);
    }
    Ok(())
}
