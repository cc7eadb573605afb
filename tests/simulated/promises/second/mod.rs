//! The promises that 7c4221d added.

mod graphs;
mod keys;
mod launches;
