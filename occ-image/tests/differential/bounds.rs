//! Compares the verdicts of proofs with what the threads of a launch do.
//!
//! The interpreter's buffers have no ends, so one run of a launch is compared with verdicts for many lengths.

use std::collections::BTreeMap;
use std::sync::Arc;

use fastrand::Rng;
use occ_image::bounds::{Buffer, Call, Fault, Place, Proof, Span, Undecided, Verdict, Witness};
use occ_image::ir::{Kernel, Value};
use occ_image::reading::Reading;

use crate::compiler::Compiler;
use crate::generate::program::Program;
use crate::generate::{self, ptx, tangle, tidy};
use crate::judge::Parsed;
use crate::machine::{Access, End, Object, Run, TABLE, Thread, buffer, run};

/// Of a larger launch, only some threads are run.
const MAX_THREADS: usize = 36;
const MAX_STEPS: usize = 3000;
/// The interpreter's dynamic shared memory ends here.
const MAX_SMEM: u64 = 1 << 16;

/// How many verdicts there were of each kind.
#[derive(Debug, Default)]
struct Tally {
    launches: usize,
    proved: usize,
    /// Those in which each buffer that is used had not an element to spare.
    proved_exactly: usize,
    undecided: usize,
    /// Those for which the interpreter ran the witness's access.
    refused: usize,
    unconfirmed: usize,
    /// The stray accesses that were rightly not proved.
    strays: usize,
}

impl Tally {
    fn conclude(&self, percent_exact: usize) {
        println!("{self:?}");
        let is_lively = 100 * self.proved_exactly >= percent_exact * self.launches
            && self.refused > self.unconfirmed;
        assert!(
            is_lively && self.strays > 0,
            "too little was tested: {self:?}"
        );
    }
}

/// An entry, and where its buffers are passed: the interpreter's number of each, and its place.
struct Subject<'a> {
    module: &'a Parsed<'a>,
    entry: &'a str,
    kernel: &'a Kernel,
    buffers: Vec<(usize, Buffer)>,
    proof: Proof,
}

/// The sizes of one call's memory.
#[derive(Clone, Debug)]
struct Memory {
    spans: Vec<Span>,
    smem: u32,
}

impl Subject<'_> {
    /// How many bytes an access needs. A vector load need not use its last lanes.
    fn needed(&self, at: usize, access: &Access<'_>) -> i64 {
        let lanes = access.loaded.len() as i64;
        if access.writes || lanes == 1 {
            return access.bytes;
        }
        let copies = self.kernel.accesses().filter(|it| self.is_at(it.0, at));
        let last = copies
            .flat_map(|it| self.kernel.results(it.0))
            .map(|it| it.0)
            .max();
        last.map_or(lanes, |last| i64::from(last) + 1) * (access.bytes / lanes)
    }

    fn is_stray(&self, at: usize, access: &Access<'_>, memory: &Memory) -> bool {
        let end = access.offset + self.needed(at, access);
        match access.object {
            Object::Variable { .. } => false,
            Object::DynamicShared => end > memory.smem.into(),
            Object::Buffer(number) => !self.buffers.iter().zip(&memory.spans).any(|(it, span)| {
                let start = span.address.wrapping_sub(buffer(number)) as i64;
                let is_inside = it.0 == number
                    && span.address != 0
                    && start <= access.offset
                    && end <= start + span.bytes as i64;
                is_inside && (it.1.is_mutable || !access.writes)
            }),
        }
    }

    /// The statement at which a thread stopped, if its address was in no object or was misaligned.
    fn faulted_at(&self, run: &Run<'_>) -> Option<usize> {
        let at = run
            .steps
            .last()
            .filter(|_| matches!(run.end, End::Faulted | End::Misaligned))?
            .at;
        let words = self.module.text[at..]
            .split_whitespace()
            .find(|it| !it.starts_with('@'))?;
        let is_access = ["ld", "st.", "atom", "red."]
            .iter()
            .any(|it| words.starts_with(it));
        // A stack slot that has become a value is inside its variable, but need not be aligned.
        let is_slot =
            run.end == End::Misaligned && !self.kernel.accesses().any(|it| self.is_at(it.0, at));
        (is_access && !is_slot).then_some(at)
    }

    fn is_at(&self, access: Value, at: usize) -> bool {
        self.kernel
            .text(self.kernel[access].source)
            .is_some_and(|it| it.contains(&at))
    }

    /// The least memory that holds what these threads touch.
    fn exact(&self, thread: &Thread, runs: &[Run<'_>]) -> Memory {
        let mut ends = BTreeMap::new();
        for access in runs.iter().flat_map(Run::accesses) {
            let end = ends.entry(access.object).or_insert(0);
            *end = (access.offset + access.bytes).max(*end);
        }
        let span = |&(number, it): &(usize, Buffer)| {
            let Place { param, offset } = it.place.unwrap();
            let address = thread.arguments[param][offset / 8];
            let end = ends
                .get(&Object::Buffer(number))
                .map_or(0, |&end| end as u64);
            Span {
                address,
                bytes: if address == 0 {
                    0
                } else {
                    (buffer(number) + end).saturating_sub(address)
                },
            }
        };
        Memory {
            spans: self.buffers.iter().map(span).collect(),
            smem: ends.get(&Object::DynamicShared).map_or(0, |&it| it as u32),
        }
    }

    fn examine(&self, rng: &mut Rng, launch: &Thread, tally: &mut Tally) {
        let threads = threads(rng, launch);
        let runs = Vec::from_iter(
            threads
                .iter()
                .map(|it| run(&self.module.interpreted, self.entry, it, MAX_STEPS)),
        );
        let exact = self.exact(launch, &runs);
        tally.launches += 1;
        tally.proved_exactly += usize::from(
            self.check(launch, &runs, &exact, tally) && exact.spans.iter().any(|it| it.bytes > 0),
        );
        let ample = Memory {
            spans: exact
                .spans
                .iter()
                .map(|it| Span {
                    bytes: 1 << 39,
                    ..*it
                })
                .collect(),
            smem: MAX_SMEM as u32,
        };
        self.check(launch, &runs, &ample, tally);
        for less in [4, rng.u64(1..40)] {
            for (at, span) in exact
                .spans
                .iter()
                .enumerate()
                .filter(|it| it.1.bytes >= less)
            {
                let mut memory = ample.clone();
                memory.spans[at].bytes = span.bytes - less;
                self.check(launch, &runs, &memory, tally);
            }
            if let Some(smem) = exact.smem.checked_sub(less as u32) {
                self.check(
                    launch,
                    &runs,
                    &Memory {
                        smem,
                        ..ample.clone()
                    },
                    tally,
                );
            }
        }
    }

    /// Whether the call is proved.
    fn check(&self, launch: &Thread, runs: &[Run<'_>], memory: &Memory, tally: &mut Tally) -> bool {
        let numbers = self.proof.numbers().iter();
        let numbers = Vec::from_iter(numbers.map(|it| {
            launch
                .param(it.param as u32, it.offset as u32, it.size as u8)
                .unwrap()
        }));
        let call = Call {
            numbers: &numbers,
            buffers: &memory.spans,
            grid: launch.nctaid,
            block: launch.ntid,
            smem: memory.smem,
        };
        let context = || format!("{} with {launch:?} and {memory:?}", self.entry);
        let (undecided, verdict) = (self.proof.undecided(&call), self.proof.judge(&call));
        let unproved = self.proof.accesses(undecided);
        let mut strays = Vec::new();
        for run in runs {
            let steps = run.steps.iter().filter(|it| {
                it.access
                    .as_ref()
                    .is_some_and(|access| self.is_stray(it.at, access, memory))
            });
            strays.extend(steps.map(|it| it.at).chain(self.faulted_at(run)));
        }
        strays.sort_unstable();
        strays.dedup();
        for &at in &strays {
            let statement = self.module.text[at..].lines().next().unwrap();
            assert!(
                unproved.iter().any(|&it| self.is_at(it, at)),
                "`{statement}` is proved, and strays: {}",
                context()
            );
        }
        tally.strays += strays.len();
        assert_eq!(verdict == Verdict::Proved, undecided == Undecided::NONE);
        match &verdict {
            Verdict::Proved => tally.proved += 1,
            Verdict::Undecided(_) => tally.undecided += 1,
            Verdict::Strays(witness) => match self.confirm(launch, witness, memory) {
                Some(true) => tally.refused += 1,
                Some(false) => panic!("{witness:?} is not made: {}", context()),
                None => tally.unconfirmed += 1,
            },
        }
        verdict == Verdict::Proved
    }

    /// Whether the witness's thread makes its access. `None` if the interpreter cannot follow it that far.
    fn confirm(&self, launch: &Thread, witness: &Witness, memory: &Memory) -> Option<bool> {
        let thread = Thread {
            tid: witness.thread,
            ctaid: witness.block,
            ..launch.clone()
        };
        assert!(
            (0..3)
                .all(|it| thread.tid[it] < thread.ntid[it] && thread.ctaid[it] < thread.nctaid[it])
        );
        let run = run(&self.module.interpreted, self.entry, &thread, MAX_STEPS);
        let is_meant = |at, access: &Access<'_>| {
            let start = match witness.memory {
                occ_image::bounds::Memory::Buffer(at) => memory.spans[at]
                    .address
                    .wrapping_sub(buffer(self.buffers[at].0))
                    as i64,
                _ => 0,
            };
            let is_wrong =
                matches!(witness.fault, Fault::Wraps(_)) || self.is_stray(at, access, memory);
            is_wrong && i128::from(access.offset - start) == witness.offset
        };
        let mut steps = run
            .steps
            .iter()
            .filter(|it| self.is_at(witness.access, it.at));
        match (self.faulted_at(&run), run.end) {
            _ if steps.any(|it| {
                it.access
                    .as_ref()
                    .is_some_and(|access| is_meant(it.at, access))
            }) =>
            {
                Some(true)
            }
            (Some(at), _) => self.is_at(witness.access, at).then_some(true),
            (None, End::Exited) => Some(false),
            // A thread that traps makes no later access, but one whose stack is too deep for the interpreter might.
            (None, End::Faulted) => self.module.text[run.steps.last()?.at..]
                .lines()
                .next()?
                .contains("trap")
                .then_some(false),
            _ => None,
        }
    }
}

/// All threads of a small launch, or some of a large one with its first and its last.
fn threads(rng: &mut Rng, launch: &Thread) -> Vec<Thread> {
    let sizes = [launch.ntid, launch.nctaid].concat();
    let count = sizes.iter().map(|&it| u128::from(it)).product::<u128>();
    let thread = |mut position: u128| {
        let mut digits = sizes.iter().map(|&size| {
            let digit = position % u128::from(size);
            position /= u128::from(size);
            digit as u32
        });
        let [tid, ctaid] = [(); 2].map(|()| [(); 3].map(|()| digits.next().unwrap()));
        Thread {
            tid,
            ctaid,
            ..launch.clone()
        }
    };
    match count <= MAX_THREADS as u128 {
        true => (0..count).map(thread).collect(),
        false => [0, count - 1]
            .into_iter()
            .chain((0..6).map(|_| rng.u128(..count)))
            .map(thread)
            .collect(),
    }
}

/// Gives a launch a shape that is mostly small, and now and then a buffer that is null or not aligned to 16 bytes.
fn vary(rng: &mut Rng, mut launch: Thread) -> Thread {
    if rng.u8(..5) > 0 {
        (launch.ntid, launch.nctaid) = ([rng.u32(1..7), rng.u32(1..3), 1], [rng.u32(1..4), 1, 1]);
        launch.nctaid[1] += u32::from(launch.ntid[1] == 1 && rng.bool());
    }
    match rng.u8(..16) {
        0 => launch.arguments[rng.usize(..2)][0] = 0,
        1 | 2 => launch.arguments[rng.usize(..2)][0] += 4,
        _ => {}
    }
    launch
}

/// `places` has the interpreter's number of each buffer, its parameter, and whether it is mutable.
fn examine(
    module: &Parsed<'_>,
    entry: &str,
    places: &[(usize, usize, bool)],
    launches: &[Thread],
    tally: &mut Tally,
) {
    let described = |&(number, param, is_mutable)| {
        (
            number,
            Buffer {
                place: Some(Place { param, offset: 0 }),
                is_mutable,
                element_bytes: 4,
            },
        )
    };
    let buffers = Vec::from_iter(places.iter().map(described));
    let read = occ_image::ptx::Module::parse(module.text.as_bytes()).unwrap();
    let reading = Reading::new(Arc::new(read), entry);
    let proof = reading
        .proof(&Vec::from_iter(buffers.iter().map(|it| it.1)), &|_| None)
        .unwrap();
    let subject = Subject {
        module,
        entry,
        kernel: reading.analysis().unwrap().0,
        buffers,
        proof,
    };
    let rng = &mut Rng::with_seed(tally.launches as u64);
    launches
        .iter()
        .for_each(|launch| subject.examine(rng, launch, tally));
}

fn examine_generated(module: &Parsed<'_>, seed: u64, tally: &mut Tally) {
    let rng = &mut Rng::with_seed(seed);
    let launches = [(); 5].map(|()| {
        let launch = generate::thread(rng);
        vary(rng, launch)
    });
    let places = [
        (0, 0, true),
        (1, 1, seed % 16 != 7),
        (2, 2, false),
        (3, 3, true),
        (TABLE, 4, true),
        (4, 9, true),
    ];
    examine(module, &format!("k{seed}"), &places, &launches, tally);
}

fn generated(source: fn(u64) -> String, count: u64, percent_exact: usize) {
    let mut tally = Tally::default();
    for seed in crate::seeds(count) {
        examine_generated(&Parsed::new(&source(seed)), seed, &mut tally);
    }
    tally.conclude(percent_exact);
}

pub fn tidy_ptx() {
    generated(|seed| ptx::source(&tidy::program(seed)), 40, 5);
}

pub fn structured_ptx() {
    generated(|seed| ptx::source(&Program::new(seed)), 12, 0);
}

pub fn tangled_ptx() {
    generated(
        |seed| [tangle::source, tangle::extreme][seed as usize % 2](seed),
        30,
        0,
    );
}

pub fn compiled(compiler: Compiler, level: &str) {
    let (mut tally, seeds) = (Tally::default(), Vec::from_iter(crate::seeds(24)));
    for seeds in seeds.chunks(50) {
        let programs = seeds.iter().map(|&seed| {
            if seed % 4 == 3 {
                Program::new(seed)
            } else {
                tidy::program(seed)
            }
        });
        let text = compiler.compile("bounds", level, programs);
        let module = Parsed::new(&text);
        seeds
            .iter()
            .for_each(|&seed| examine_generated(&module, seed, &mut tally));
    }
    tally.conclude(3);
}

/// The benchmark's kernels, as nvcc compiled them. All take three inputs, an output and three sizes.
pub fn shapes() {
    let read = |group| {
        std::fs::read_to_string(format!(
            "{}/../examples/kernels/shapes{group}.ptx",
            env!("CARGO_MANIFEST_DIR")
        ))
    };
    let texts = ["", "_common", "_varied", "_awkward", "_set_aside"].map(|it| read(it).unwrap());
    let modules = texts.each_ref().map(|it| Parsed::new(it));
    let entries = modules.iter().flat_map(|module| {
        module
            .interpreted
            .functions
            .iter()
            .filter(|it| it.is_entry)
            .map(move |it| (module, it.name))
    });
    let (entries, mut tally) = (Vec::from_iter(entries), Tally::default());
    for seed in crate::seeds(16) {
        let (rng, (module, entry)) = (
            &mut Rng::with_seed(seed),
            entries[seed as usize * 17 % entries.len()],
        );
        let launches = [(); 2].map(|()| {
            let most = [6, 12, 200][rng.usize(..3)];
            let sizes = [most, 10, 10].map(|most| u64::from(rng.i32(-1..most) as u32));
            let arguments = [0, 1, 2, 3]
                .map(buffer)
                .into_iter()
                .chain(sizes)
                .map(|it| vec![it])
                .collect();
            let launch = Thread {
                arguments,
                ntid: [32, 1, 1],
                nctaid: [1; 3],
                ..Thread::default()
            };
            vary(rng, launch)
        });
        examine(
            module,
            entry,
            &[(0, 0, false), (1, 1, false), (2, 2, false), (3, 3, true)],
            &launches,
            &mut tally,
        );
    }
    tally.conclude(20);
}
