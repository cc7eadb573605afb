//! The seeds that a test tries.

use std::env;
use std::ops::Range;

/// Those of `OCC_SEEDS`, or the first few.
pub fn seeds(default: u64) -> Range<u64> {
    let Ok(range) = env::var("OCC_SEEDS") else {
        return 0..default;
    };
    let ends = range.split_once("..");
    let ends = ends.and_then(|(start, end)| Some(start.parse().ok()?..end.parse().ok()?));
    ends.expect("OCC_SEEDS is a range such as 0..1000")
}
