//! A report as JSON.

use serde::Serialize;

use super::body::Body;
use super::measure::Source;
use super::{Report, Row, Section};
use crate::explanation::Explanation;
use crate::target::Target;

#[derive(Serialize)]
pub struct Document<'a> {
    file: &'a str,
    devices: Vec<Device<'a>>,
    bodies: &'a [Body],
}

#[derive(Serialize)]
struct Device<'a> {
    #[serde(flatten)]
    target: &'a Target,
    source: Source,
    runs: bool,
    note: Option<&'a str>,
    kernels: Vec<Kernel<'a>>,
}

#[derive(Serialize)]
struct Kernel<'a> {
    name: &'a str,
    symbol: &'a str,
    registers: u32,
    static_smem: usize,
    dynamic_smem: usize,
    local_bytes: usize,
    barriers: Option<u32>,
    block: Option<u32>,
    block_required: bool,
    #[serde(flatten)]
    explanation: Explanation,
}

impl<'a> From<&'a Report> for Document<'a> {
    fn from(report: &'a Report) -> Self {
        Self {
            file: &report.file,
            devices: report.sections.iter().map(Device::from).collect(),
            bodies: &report.bodies,
        }
    }
}

impl<'a> From<&'a Section> for Device<'a> {
    fn from(section: &'a Section) -> Self {
        Self {
            target: &section.target,
            source: section.source,
            runs: section.runs,
            note: section.note.as_deref(),
            kernels: section.rows.iter().map(Kernel::from).collect(),
        }
    }
}

impl<'a> From<&'a Row> for Kernel<'a> {
    fn from(row: &'a Row) -> Self {
        let resources = row.kernel.resources;
        Self {
            name: &row.kernel.name,
            symbol: &row.kernel.symbol,
            registers: resources.registers,
            static_smem: resources.static_smem,
            dynamic_smem: row.dynamic_smem,
            local_bytes: resources.local_bytes,
            barriers: resources.barriers,
            block: row.block(),
            block_required: row.kernel.required_threads.is_some(),
            explanation: Explanation::new(&row.occupancy, row.step_up),
        }
    }
}
