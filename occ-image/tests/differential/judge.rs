//! Reads an entry, runs its threads, and reports where the two disagree.

use std::collections::BTreeMap;

use occ_image::body::{self, Facts};

use crate::machine::{End, Module, Run, Thread, run};
use crate::{facts, shrink};

const MAX_STEPS: usize = 2000;

pub struct Disagreement {
    /// The kind of claim that is wrong.
    pub claim: &'static str,
    pub detail: String,
}

pub type Verdict = Result<(), Disagreement>;

macro_rules! ensure {
    ($holds:expr, $claim:literal, $($detail:tt)+) => {
        if !$holds {
            return Err($crate::judge::Disagreement { claim: $claim, detail: format!($($detail)+) });
        }
    };
}
pub(crate) use ensure;

/// A module as the interpreter and as the reader each parse it.
pub struct Parsed<'a> {
    pub text: &'a str,
    pub interpreted: Module<'a>,
    pub read: body::Module,
}

impl<'a> Parsed<'a> {
    pub fn new(text: &'a str) -> Self {
        Self {
            text,
            interpreted: Module::parse(text),
            read: body::Module::parse(text.as_bytes()).expect("it is PTX"),
        }
    }
}

pub struct Kernel<'a> {
    pub module: &'a Parsed<'a>,
    pub entry: &'a str,
    pub is_generated: bool,
}

impl<'a> Kernel<'a> {
    pub fn run(&self, thread: &Thread) -> Run<'a> {
        run(&self.module.interpreted, self.entry, thread, MAX_STEPS)
    }

    pub fn facts(&self) -> Facts {
        Facts::read(&self.module.read, self.entry).expect("the entry exists")
    }

    fn check(&self, facts: &Facts, thread: &Thread, tally: &mut Tally) -> Verdict {
        let run = self.run(thread);
        tally.threads += 1;
        tally.finished += usize::from(run.end == End::Exited);
        if self.is_generated {
            facts::check_signature(facts)?;
        }
        facts::check(self, facts, thread, &run)
    }
}

#[derive(Debug, Default)]
pub struct Tally {
    pub kernels: usize,
    pub threads: usize,
    /// The threads that ran to their end.
    pub finished: usize,
}

#[derive(Default)]
pub struct Judge {
    tally: Tally,
    /// For each kind of claim, the kernels in which it is wrong, and the first of them cut down.
    failures: BTreeMap<&'static str, (Vec<String>, String)>,
}

impl Judge {
    pub fn examine(&mut self, kernel: &Kernel<'_>, threads: &[Thread]) {
        self.tally.kernels += 1;
        let facts = kernel.facts();
        for thread in threads {
            let Err(Disagreement { claim, .. }) = kernel.check(&facts, thread, &mut self.tally)
            else {
                continue;
            };
            let again = |text: &str| {
                let module = &Parsed::new(text);
                let kernel = Kernel { module, ..*kernel };
                let verdict = kernel.check(&kernel.facts(), thread, &mut Tally::default());
                verdict
                    .err()
                    .filter(|it| it.claim == claim)
                    .map(|it| it.detail)
            };
            let (entries, _) = self.failures.entry(claim).or_insert_with(|| {
                let small =
                    shrink::shrink(kernel.module.text, kernel.entry, |it| again(it).is_some());
                let detail = again(&small).unwrap_or_default();
                (Vec::new(), format!("{detail}\n{thread:?}\n{small}"))
            });
            entries.push(kernel.entry.to_owned());
            break;
        }
    }

    /// Fails if anything disagreed.
    pub fn conclude(self) -> Tally {
        println!("{:?}", self.tally);
        let failures = self.failures.iter();
        let report = failures.map(|(claim, (entries, first))| {
            format!("`{claim}` is wrong in {entries:?}: {first}\n")
        });
        assert!(self.failures.is_empty(), "{}", report.collect::<String>());
        self.tally
    }
}
