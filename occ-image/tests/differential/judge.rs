//! Reads an entry, runs its threads, and reports where the two disagree.

use std::collections::BTreeMap;

use occ_image::body::{self, Facts};
use occ_image::ir::Kernel;
use occ_image::values::{Given, Values};

use crate::machine::{End, Module, Run, Thread, run};
use crate::values::{self, Known};
use crate::{facts, launch, shrink};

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

pub struct Subject<'a> {
    pub module: &'a Parsed<'a>,
    pub entry: &'a str,
    pub is_generated: bool,
    /// Many loops never end, and what a thread did until then is checked all the same.
    pub max_steps: usize,
}

impl<'a> Subject<'a> {
    pub fn run(&self, thread: &Thread) -> Run<'a> {
        run(&self.module.interpreted, self.entry, thread, self.max_steps)
    }

    pub fn facts(&self) -> Facts {
        Facts::read(&self.module.read, self.entry).expect("the entry exists")
    }

    fn claims(&self) -> Claims {
        let kernel = Kernel::read(&self.module.read, self.entry).expect("the entry can be read");
        Claims {
            facts: self.facts(),
            values: Values::analyse(&kernel, &Given::default()),
            kernel,
        }
    }

    fn check(&self, claims: &Claims, thread: &Thread, tally: &mut Tally) -> Verdict {
        let (
            Claims {
                facts,
                kernel,
                values,
            },
            run,
        ) = (claims, self.run(thread));
        tally.threads += 1;
        tally.finished += usize::from(run.end == End::Exited);
        values::check(kernel, values, thread, &run, &mut tally.symbolic)?;
        let given = Values::analyse(kernel, &values::given(kernel, thread));
        values::check(kernel, &given, thread, &run, &mut tally.given)?;
        if self.is_generated {
            facts::check_signature(facts)?;
        }
        facts::check(self, facts, thread, &run)?;
        facts::check_accesses(&Facts::of(&self.module.read, kernel, &given), thread, &run)?;
        launch::check_strides(self, facts, thread)?;
        launch::check_reach(self, kernel, values, thread)?;
        launch::check_uses(self, kernel, values, thread, &run)
    }
}

struct Claims {
    facts: Facts,
    kernel: Kernel,
    values: Values,
}

#[derive(Debug, Default)]
pub struct Tally {
    pub kernels: usize,
    pub threads: usize,
    /// The threads that ran to their end.
    pub finished: usize,
    /// What was known without any of a call's numbers.
    pub symbolic: Known,
    /// What was known with some or all of them.
    pub given: Known,
}

#[derive(Default)]
pub struct Judge {
    tally: Tally,
    /// For each kind of claim, the kernels in which it is wrong, and the first of them cut down.
    failures: BTreeMap<&'static str, (Vec<String>, String)>,
}

impl Judge {
    pub fn examine(&mut self, subject: &Subject<'_>, threads: &[Thread]) {
        self.tally.kernels += 1;
        let claims = subject.claims();
        for thread in threads {
            let Err(Disagreement { claim, .. }) = subject.check(&claims, thread, &mut self.tally)
            else {
                continue;
            };
            // A kernel that has lost an instruction that it needs would show nothing.
            let is_defined = |subject: &Subject<'_>| subject.run(thread).end != End::Undefined;
            let was_defined = is_defined(subject);
            let again = |text: &str| {
                let module = &Parsed::new(text);
                let subject = Subject { module, ..*subject };
                let verdict = subject.check(&subject.claims(), thread, &mut Tally::default());
                verdict
                    .err()
                    .filter(|it| it.claim == claim && (is_defined(&subject) || !was_defined))
                    .map(|it| it.detail)
            };
            let (entries, _) = self.failures.entry(claim).or_insert_with(|| {
                let small =
                    shrink::shrink(subject.module.text, subject.entry, |it| again(it).is_some());
                let detail = again(&small).unwrap_or_default();
                (Vec::new(), format!("{detail}\n{thread:?}\n{small}"))
            });
            entries.push(subject.entry.to_owned());
            break;
        }
    }

    /// Fails if anything disagreed, or if fewer than these percentages of addresses and of trips were known.
    pub fn conclude(self, addresses: usize, trips: usize) {
        println!("{:?}", self.tally);
        let failures = self.failures.iter();
        let report = failures.map(|(claim, (entries, first))| {
            format!("`{claim}` is wrong in {entries:?}: {first}\n")
        });
        assert!(self.failures.is_empty(), "{}", report.collect::<String>());
        let Tally {
            threads,
            finished,
            symbolic,
            given,
            ..
        } = self.tally;
        assert!(2 * finished > threads, "too few threads ran to their end");
        for known in [symbolic, given] {
            assert!(
                100 * known.bases > 75 * known.sites,
                "too few bases are known"
            );
            assert!(
                100 * known.addresses > addresses * known.sites,
                "too few addresses are known"
            );
            assert!(
                100 * known.trips > trips * known.loops,
                "too few trips are known"
            );
        }
    }
}
