//! The shortest tour of occ.

fn main() {}
