//! An occupancy as JSON, the same for every command.

use heck::ToSnakeCase;
use occ_runtime::model::{self, Limiter, Occupancy};
use serde::Serialize;

#[derive(Serialize)]
pub struct Explanation {
    blocks_per_sm: u32,
    warps_per_sm: u32,
    occupancy: f32,
    limited_by: Vec<String>,
    step_up: Option<StepUp>,
}

#[derive(Serialize)]
struct StepUp {
    block: Option<u32>,
    registers: Option<u32>,
    smem: Option<usize>,
    barriers: Option<u32>,
    occupancy: f32,
}

impl Explanation {
    pub fn new(occupancy: &Occupancy, step_up: Option<model::StepUp>) -> Self {
        let key = |limiter: Limiter| limiter.to_string().to_snake_case();
        Self {
            blocks_per_sm: occupancy.blocks_per_sm,
            warps_per_sm: occupancy.warps_per_sm,
            occupancy: occupancy.fraction,
            limited_by: occupancy.limiters().map(key).collect(),
            step_up: step_up.map(|step| StepUp {
                block: step.threads,
                registers: step.registers,
                smem: step.smem,
                barriers: step.barriers,
                occupancy: step.fraction,
            }),
        }
    }
}
