//! What the body of a kernel shows.

use occ_image::Entry;
use occ_image::body::{Answer, BlockEvidence, Usage, shape};
use occ_image::reading::Reading;
use occ_image::survey::Survey;
use serde::Serialize;

use super::advice::Advice;
use super::measure::Kernel;
use crate::bind;
use crate::table::Align;

pub const COLUMNS: [(&str, Align); 5] = [
    ("kernel", Align::Left),
    ("axes", Align::Left),
    ("launch", Align::Left),
    ("pointers, by parameter", Align::Left),
    ("shape", Align::Left),
];

pub const NEEDS_COLUMNS: [(&str, Align); 2] = [("kernel", Align::Left), ("needs", Align::Left)];

/// An answer is `None` where the body does not show it.
#[derive(Serialize)]
pub struct Body {
    name: String,
    symbol: String,
    /// The axes whose thread or block index it reads.
    axes: String,
    grid_stride: Option<bool>,
    dynamic_smem: Option<bool>,
    built_in_block: Option<[u32; 3]>,
    /// What `blockIdx` is multiplied by, where that need not be the block.
    tile: Option<[u32; 3]>,
    /// The length of a shared array that each thread indexes.
    max_block: Option<u32>,
    pointers: Vec<Pointer>,
    variables: Vec<String>,
    /// Why it gets its shape, where that does not depend on the call.
    reason: Option<String>,
    specialize: Option<Advice>,
    needs: Vec<Need>,
}

/// How much of a buffer, or of dynamic shared memory, the kernel needs.
#[derive(Serialize)]
struct Need {
    /// From 1. `None` for shared memory.
    parameter: Option<usize>,
    formula: String,
    unit: &'static str,
    #[serde(skip)]
    text: String,
}

#[derive(Serialize)]
struct Pointer {
    /// From 1, as in messages.
    parameter: usize,
    read: Option<bool>,
    written: Option<bool>,
    element: Option<String>,
    align: usize,
}

impl Body {
    pub fn new(kernel: &Kernel, entry: &Entry, reading: &Reading) -> Option<Self> {
        let (facts, workload) = (reading.facts()?, reading.workload());
        let declared = facts
            .declarations
            .kernels
            .get(&kernel.symbol)
            .map(|it| &it.params);
        let declared = declared.filter(|params| params.len() == facts.params.len());
        let name = |at: usize| declared?.get(at)?.name.clone();
        let specialize = (reading.prospects().ok()).and_then(|it| Advice::new(&it, name));
        let mut params = bind::params(entry, &facts);
        for (at, param) in params.iter_mut().enumerate() {
            param.name = name(at).unwrap_or_else(|| format!("p{}", at + 1));
        }
        let survey = Survey {
            entry,
            reading,
            params: &params,
        };
        let needs = survey.needs().into_iter().map(|need| Need {
            text: need.to_string(),
            parameter: need.param.map(|(at, _)| at + 1),
            formula: need.formula,
            unit: need.unit,
        });
        let axes = facts.axes.iter().zip(['x', 'y', 'z']);
        let usages = facts.params.iter().map(|param| &param.usage).zip(1..);
        let unsure = |evidence| {
            let block = facts
                .block
                .filter(|it| !it.certain && it.evidence == evidence);
            block.map(|it| it.threads)
        };
        Some(Self {
            specialize,
            needs: needs.collect(),
            name: kernel.name.clone(),
            symbol: kernel.symbol.clone(),
            axes: axes
                .filter(|(axis, _)| [axis.tid, axis.ctaid].contains(&Answer::Yes))
                .map(|(_, name)| name)
                .collect(),
            reason: workload
                .as_ref()
                .and_then(occ_runtime::__private::reason_of),
            grid_stride: known(facts.strides),
            dynamic_smem: known(facts.dynamic_smem),
            built_in_block: (facts.block.filter(|it| it.certain).map(|it| it.threads))
                .or(facts.block_step.map(|threads| [threads, 1, 1])),
            tile: unsure(BlockEvidence::Index),
            max_block: unsure(BlockEvidence::SharedArray).map(|[length, ..]| length),
            pointers: usages
                .filter(|(usage, _)| usage.pointer == Answer::Yes)
                .map(|(usage, parameter)| Pointer::new(parameter, usage))
                .collect(),
            variables: facts
                .variables
                .into_iter()
                .map(|variable| variable.name)
                .collect(),
        })
    }

    pub fn advice(&self) -> Option<String> {
        Some(self.specialize.as_ref()?.sentence(&self.name))
    }

    /// Its text under each of [`NEEDS_COLUMNS`], if there is a formula.
    pub fn needs(&self) -> Option<[String; 2]> {
        let needs = Vec::from_iter(self.needs.iter().map(|need| need.text.as_str()));
        (!needs.is_empty()).then(|| [self.name.clone(), needs.join("; ")])
    }

    /// Its text under each of [`COLUMNS`].
    pub fn cells(&self) -> [String; 5] {
        let launch = [
            (self.grid_stride == Some(true)).then(|| "grid stride".to_owned()),
            (self.dynamic_smem == Some(true)).then(|| "dynamic smem".to_owned()),
            self.built_in_block
                .map(|block| format!("block {}", shape(block))),
            self.tile.map(|tile| format!("tile {}", shape(tile))),
            self.max_block.map(|most| format!("block at most {most}")),
        ];
        let launch = Vec::from_iter(launch.into_iter().flatten()).join(", ");
        let pointers = Vec::from_iter(self.pointers.iter().map(Pointer::text)).join("; ");
        [
            self.name.clone(),
            self.axes.clone(),
            launch,
            pointers,
            self.reason.clone().unwrap_or_default(),
        ]
        .map(|cell| {
            if cell.is_empty() {
                "-".to_owned()
            } else {
                cell
            }
        })
    }
}

impl Pointer {
    fn new(parameter: usize, usage: &Usage) -> Self {
        Self {
            parameter,
            read: known(usage.read),
            written: known(usage.written),
            element: usage.element.map(|element| match element.is_integer() {
                true => "integers".to_owned(),
                false => element.to_string(),
            }),
            align: usage.align,
        }
    }

    fn text(&self) -> String {
        let verb = match (self.read, self.written) {
            (Some(true), Some(true)) => "updates",
            (_, Some(true)) => "writes",
            (_, None) => "may write",
            (Some(true), Some(false)) => "reads",
            (_, Some(false)) => "never writes",
        };
        let element = self.element.as_deref().unwrap_or_default();
        format!("{} {verb} {element}", self.parameter)
            .trim_end()
            .to_owned()
    }
}

fn known(answer: Answer) -> Option<bool> {
    (answer != Answer::Unknown).then_some(answer == Answer::Yes)
}
