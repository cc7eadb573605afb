//! Tests of graphs.

pub const TESTS: &[crate::Test] = &[];
