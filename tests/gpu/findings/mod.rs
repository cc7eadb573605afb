//! Tests of findings.

pub const TESTS: &[crate::Test] = &[];
