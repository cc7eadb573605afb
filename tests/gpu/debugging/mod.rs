//! Tests of debugging.

pub const TESTS: &[crate::Test] = &[];
