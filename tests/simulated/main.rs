//! Tests that run against the simulated driver, with no GPU or toolkit.

#![cfg(target_os = "linux")]

mod fidelity;
