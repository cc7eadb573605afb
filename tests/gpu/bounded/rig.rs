//! What the tests of `bounded` share.

use occ_runtime::{Error, Plan, Result, cudarc::driver::CudaStream, kernel, synchronize};

pub const N: usize = 1000;

#[kernel(image = "tests/gpu/kernels/bounded.ptx", bounded, over = out.len())]
pub fn pick(x: &[f32], ids: &[i32], out: &mut [f32], #[value(out.len())] n: i32);

pub fn ramp(len: usize) -> Vec<f32> {
    (0..len).map(|at| at as f32).collect()
}

/// Each item's own index, but for item 200.
pub fn ids_with(at: i32) -> Vec<i32> {
    (0..N as i32)
        .map(|i| if i == 200 { at } else { i })
        .collect()
}

/// Checks that a result is a report whose message has these words.
#[track_caller]
pub fn assert_stray<T: std::fmt::Debug>(result: Result<T>, words: &str) {
    let is_right =
        matches!(&result, Err(error @ Error::Stray(_)) if error.to_string().contains(words));
    assert!(
        is_right,
        "expected a report with \"{words}\", but got {result:?}"
    );
}

/// Checks that a call, or else the wait for it, gives one report with these words, and that no other follows.
#[track_caller]
pub fn assert_reported(stream: &CudaStream, call: Result<Plan>, words: &str) {
    let (first, second) = (call.and_then(|_| synchronize(stream)), synchronize(stream));
    assert_stray(first, words);
    assert!(second.is_ok(), "after \"{words}\": {second:?}");
}

/// Checks that a call is refused with these words.
#[track_caller]
pub fn assert_refused(call: Result<Plan>, words: &str) {
    let is_right =
        matches!(&call, Err(error @ Error::Bounds { .. }) if error.to_string().contains(words));
    assert!(
        is_right,
        "expected a refusal with \"{words}\", but got {call:?}"
    );
}
