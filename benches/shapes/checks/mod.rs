//! `--checks`: kernel time under `check`, `race`, `init` and `nan`, and under compute-sanitizer's racecheck.
//!
//! Compiling the copies takes most of the time, so several processes share the kernels. Each verifies its cases, which
//! compiles their copies. When all have done so, they time their cases one after another, with the GPU to themselves.

mod protocol;
pub mod supervisor;
pub mod worker;
