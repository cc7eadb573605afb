//! Launches a program, or its copy as the runtime would.

use occ_image::checked::{self, Cell, Checked, Place, REPORT, Region, Report, Setting, TABLE};
use occ_image::ir::{Kernel, Reachable};
use occ_image::race::{Fault, Finding, Launch, Layout, PLAN, Side};
use occ_image::values::{Given, Values};

use crate::generate::{DATA_BYTES, Program};
use crate::grid::{Global, Loaded};
use crate::model::{Model, Party};
use crate::parse::Module;

/// The sizes of the buffers.
const BYTES: [usize; 2] = [DATA_BYTES, 4096];

pub struct Outcome {
    pub model: Model,
    pub buffers: [Vec<u8>; 2],
    pub race: Option<[Party; 2]>,
    /// Any other fault, or a limit that was reached.
    pub other_report: Option<String>,
}

pub fn original(program: &Program, schedule: u64) -> Outcome {
    let text = program.text();
    let module = Module::parse(&text);
    let loaded = Loaded::new(&text, &module);
    let (mut global, buffers) = memory(&loaded);
    run(&loaded, program, &mut global, buffers, schedule)
}

pub fn copy(program: &Program, schedules: &[u64]) -> Vec<Outcome> {
    let copy = rewrite(program);
    let detector = copy.detector.as_ref().expect("the copy finds races");
    let module = Module::parse(&copy.ptx);
    let (loaded, shape) = (Loaded::new(&copy.ptx, &module), program.shape);
    let outcome = |&schedule| {
        let (mut global, buffers) = memory(&loaded);
        let range = |&(region, _): &(usize, _)| match copy.regions[region] {
            Region::Buffer(it) => buffers[it]..buffers[it] + BYTES[it] as u64,
            _ => unreachable!("no program has a global variable"),
        };
        let launch = Launch {
            grid: [shape.blocks as u32, 1, 1],
            cluster: [shape.cluster as u32, 1, 1],
            threads: shape.threads as u32,
            resident_blocks: shape.blocks as u32,
            shared_bytes: loaded.shared_bytes(),
            watched: detector.watched.iter().map(range).collect(),
        };
        let layout = Layout::new(detector, launch, 1 << 30).expect("there is room");
        let shadow = global.allocate(layout.bytes as usize);
        let cell = |cell: &Cell| match *cell {
            Cell::Start { buffer, .. } => buffers[buffer],
            Cell::Starts { buffer, bytes, .. } => BYTES[buffer] as u64 + 1 - bytes,
            _ => unreachable!("no program needs {cell:?}"),
        };
        global.write(
            loaded.address(TABLE),
            &Vec::from_iter(copy.table.iter().map(cell)),
        );
        global.write(loaded.address(REPORT), &Report::CLEAR.0);
        global.write(loaded.address(PLAN), &layout.plan(shadow));

        let mut outcome = run(&loaded, program, &mut global, buffers, schedule);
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
            _ => outcome.other_report = Some(format!("{finding:?}")),
        }
        outcome
    };
    schedules.iter().map(outcome).collect()
}

fn rewrite(program: &Program) -> Checked {
    let module = occ_image::ptx::Module::parse(program.text().as_bytes()).unwrap();
    let reachable = Reachable::parse(&module, "k").unwrap();
    let kernel = Kernel::lower(&reachable).unwrap();
    let values = Values::analyse(&kernel, &Given::default());
    let setting = Setting {
        buffers: Vec::from([0, 1].map(|param| Some(Place { param, offset: 0 }))),
        is_closed: true,
        races: true,
        ..Setting::default()
    };
    checked::copy(&reachable, &kernel, &values, &setting, &|_| None).unwrap()
}

fn memory(loaded: &Loaded<'_>) -> (Global, [u64; 2]) {
    let mut global = loaded.memory();
    let buffers = BYTES.map(|bytes| global.allocate(bytes));
    (global, buffers)
}

fn run(
    loaded: &Loaded<'_>,
    program: &Program,
    global: &mut Global,
    buffers: [u64; 2],
    schedule: u64,
) -> Outcome {
    Outcome {
        model: loaded.launch(program.shape, &buffers, global, schedule),
        buffers: buffers.map(|it| global.find(it).0.to_vec()),
        race: None,
        other_report: None,
    }
}
