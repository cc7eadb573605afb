//! Tests that run against the simulated driver, with no GPU or toolkit.
//!
//! Each test adds devices of its own before it touches cudarc, so the tests share a process and
//! never reach a real GPU.

#![cfg(target_os = "linux")]

mod allocations;
mod arguments;
mod blocks;
mod bounded;
mod capture;
mod cluster_map;
mod clusters;
mod contexts;
mod cost_model;
mod debugging;
mod drafts;
mod drivers;
mod expressions;
mod fatbins;
mod fidelity;
mod findings;
mod graphs;
mod grids;
mod holding;
mod images;
mod lifetimes;
mod machine_code;
mod memo;
mod messages;
mod names;
mod ordering;
mod parameters;
mod pools;
mod preview;
mod promises;
mod queries;
mod residency;
mod shared_memory;
mod signatures;
mod sized;
mod sources;
mod specialized;
mod streams;
mod support;
mod tuning;
mod variants;
