//! Gathers the facts of an entry.

use super::facts::Facts;
use super::flow::value::LANE;
use super::indices;
use super::trace::Traced;
use super::usage::Summary;
use crate::ptx::module::Module;

impl Facts {
    /// Reads the entry with this symbol, in time linear in its size and that of the functions that
    /// it can call. `None` if the module defines no such entry.
    pub fn read(module: &Module, entry: &str) -> Option<Self> {
        let traced = Traced::new(module, entry)?;
        let summary = Summary::new(&traced);
        Some(Self {
            params: summary.params(),
            axes: [0, 1, 2].map(|axis| indices::axis(&traced, axis)),
            strides: indices::strides(&traced),
            reads_lane: traced.program.inputs & LANE != 0,
            dynamic_smem: indices::dynamic_smem(&traced),
            block: indices::block(&traced),
            variables: summary.variables(),
            reaches_further: summary.reaches_further(),
            declarations: module.declarations().clone(),
        })
    }
}
