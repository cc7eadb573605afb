//! `OCC_DEBUG` and checked launches.
