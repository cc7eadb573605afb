//! Tests of parameters.

pub const TESTS: &[crate::Test] = &[];
