//! Launches an entry, or its copy as the runtime would.

use occ_image::checked::{self, Cell, Checked, Place, REPORT, Region, Report, Setting, TABLE};
use occ_image::ir::{Kernel, Reachable};
use occ_image::ptx::{self, ItemKind};
use occ_image::race::{Fault, Finding, Launch, Layout, PLAN, Side};
use occ_image::values::{Given, Values};

use crate::grid::{Global, Loaded, Shape};
use crate::model::{Model, Party};
use crate::parse::Module;

/// A call of an entry whose parameters are all buffers.
pub struct Call {
    pub module: ptx::Module,
    pub entry: String,
    pub shape: Shape,
    pub buffers: Vec<Vec<u8>>,
}

pub struct Outcome {
    pub model: Model,
    pub buffers: Vec<Vec<u8>>,
    pub race: Option<[Party; 2]>,
    /// Any other fault, or a limit that was reached.
    pub other_report: Option<Finding>,
}

impl Call {
    /// The module must have no other entry.
    pub fn original(&self, schedule: u64) -> Outcome {
        let module = Module::parse(self.module.text());
        let loaded = Loaded::new(self.module.text(), &module);
        let (mut global, addresses) = self.memory(&loaded);
        self.run(&loaded, &mut global, &addresses, schedule)
    }

    pub fn copy(&self, schedules: &[u64]) -> Vec<Outcome> {
        let copy = self.rewrite();
        let module = Module::parse(&copy.ptx);
        let loaded = Loaded::new(&copy.ptx, &module);
        schedules
            .iter()
            .map(|&it| self.run_copy(&copy, &loaded, it))
            .collect()
    }

    fn rewrite(&self) -> Checked {
        let reachable = Reachable::parse(&self.module, &self.entry).unwrap();
        let kernel = Kernel::lower(&reachable).unwrap();
        let values = Values::analyse(&kernel, &Given::default());
        let setting = Setting {
            buffers: (0..self.buffers.len())
                .map(|param| Some(Place { param, offset: 0 }))
                .collect(),
            races: true,
            ..Setting::default()
        };
        let size = |name: &str| match &self.module.items()[self.module.find(name)?].kind {
            ItemKind::Variable(variable) => variable.size,
            _ => None,
        };
        checked::copy(&reachable, &kernel, &values, &setting, &size).unwrap()
    }

    fn run_copy(&self, copy: &Checked, loaded: &Loaded<'_>, schedule: u64) -> Outcome {
        let (detector, shape) = (copy.detector.as_ref().unwrap(), self.shape);
        let (mut global, addresses) = self.memory(loaded);
        let ranges = Vec::from_iter(copy.regions.iter().map(|region| {
            let (start, len) = match *region {
                Region::Buffer(it) => (addresses[it], self.buffers[it].len()),
                Region::Variable { size, .. } => (
                    global.allocate(vec![0; size.unwrap_or(0)]),
                    size.unwrap_or(0),
                ),
            };
            start..start + len as u64
        }));
        let launch = Launch {
            grid: [shape.blocks as u32, 1, 1],
            cluster: [shape.cluster as u32, 1, 1],
            threads: shape.threads as u32,
            resident_blocks: shape.blocks as u32,
            shared_bytes: loaded.shared_bytes(),
            watched: detector
                .watched
                .iter()
                .map(|it| ranges[it.0].clone())
                .collect(),
        };
        let layout = Layout::new(detector, launch, 1 << 30).expect("there is room");
        let shadow = global.allocate(vec![0; layout.bytes as usize]);
        let cell = |cell: &Cell| match cell {
            &Cell::Start { buffer, .. } => addresses[buffer],
            &Cell::Starts { buffer, bytes, .. } => self.buffers[buffer].len() as u64 + 1 - bytes,
            Cell::Variable(name) => {
                let is_it =
                    |it: &Region| matches!(it, Region::Variable { symbol, .. } if symbol == name);
                ranges[copy.regions.iter().position(is_it).unwrap()].start
            }
        };
        global.write(
            loaded.address(TABLE),
            &Vec::from_iter(copy.table.iter().map(cell)),
        );
        global.write(loaded.address(REPORT), &Report::CLEAR.0);
        global.write(loaded.address(PLAN), &layout.plan(shadow));

        let mut outcome = self.run(loaded, &mut global, &addresses, schedule);
        assert_eq!(
            global.read(loaded.address(REPORT), 1),
            [u64::MAX],
            "an access strays"
        );
        let finding = Finding::read(&layout, &global.read(shadow, layout.finding_words()));
        let party = |side: Side| {
            let line = detector.sites[side.site]
                .line
                .as_ref()
                .expect("a line")
                .line;
            (
                side.block[0] as usize * shape.threads + side.thread as usize,
                line,
            )
        };
        match finding.fault {
            None if finding.gaps.is_empty() => {}
            Some(Fault::Race(_, sides)) => outcome.race = Some(sides.map(party)),
            _ => outcome.other_report = Some(finding),
        }
        outcome
    }

    fn memory(&self, loaded: &Loaded<'_>) -> (Global, Vec<u64>) {
        let mut global = loaded.memory();
        let addresses = Vec::from_iter(self.buffers.iter().map(|it| global.allocate(it.clone())));
        (global, addresses)
    }

    fn run(
        &self,
        loaded: &Loaded<'_>,
        global: &mut Global,
        addresses: &[u64],
        schedule: u64,
    ) -> Outcome {
        Outcome {
            model: loaded.launch(self.shape, addresses, global, schedule),
            buffers: addresses
                .iter()
                .map(|&it| global.find(it).0.to_vec())
                .collect(),
            race: None,
            other_report: None,
        }
    }
}
