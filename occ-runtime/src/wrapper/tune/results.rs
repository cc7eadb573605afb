//! What is known about each size class of a kernel, from this process or the tuning file.

use std::{
    collections::HashMap,
    hash::BuildHasher,
    sync::{
        Mutex, OnceLock,
        atomic::{AtomicU32, AtomicU64, Ordering},
    },
};

use rustc_hash::FxBuildHasher;

use super::{
    class::{Class, image_hash},
    record::{Integers, Record, Subject, Winner},
    store,
};
use crate::{
    base::lock,
    planner::{Origin, Plan, Work},
    prepare::Prepared,
};

/// The outcome for one size class.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Choice {
    pub winner: Winner,
    pub origin: Origin,
}

impl Choice {
    /// `None` if the shape does not suit this very extent, or never suited the binding.
    #[inline]
    pub fn plan(self, kernel: &Prepared, work: &Work) -> Option<Plan> {
        let plan = match self.winner.shape {
            Some(shape) => kernel.planner.plan_candidate(work, shape)?,
            None => kernel.planner.plan(work).ok()?,
        };
        Some(Plan {
            origin: self.origin,
            keeps_original: self.winner.keeps_original,
            ..plan
        })
    }
}

/// One loaded function's measurements. They outlive its place in the memo.
#[derive(Default)]
struct Measurements {
    image_hash: OnceLock<Option<u64>>,
    /// By keys and size class.
    choices: Mutex<HashMap<(String, String, Integers), Choice>>,
    /// Held while measuring, so that threads neither repeat nor disturb each other's trials.
    measuring: Mutex<()>,
}

/// A prepared kernel's size classes, as lists that only grow, so that reading them takes no lock.
#[derive(Default)]
struct Classes([OnceLock<Box<ClassState>>; 32]);

#[derive(Default)]
struct ClassState {
    class: Class,
    choice: OnceLock<Choice>,
    /// The generation of the tuning file in which nothing was found.
    searched: AtomicU64,
    attempts: Attempts,
    next: OnceLock<Box<ClassState>>,
}

/// Counts the calls that wanted to measure.
#[derive(Default)]
pub(super) struct Attempts(AtomicU32);

impl Attempts {
    /// After a failure, such as no memory for the copies, measuring is tried again less and less often.
    pub fn is_time_for_another(&self) -> bool {
        let earlier = self.0.fetch_add(1, Ordering::Relaxed);
        earlier.wrapping_add(1).is_power_of_two()
    }

    pub fn reset(&self) {
        self.0.store(0, Ordering::Relaxed);
    }
}

/// The size class of one call.
pub(super) struct Results<'a> {
    kernel: &'a Prepared,
    work: &'a Work,
    state: &'a ClassState,
}

impl<'a> Results<'a> {
    #[inline]
    pub fn of(kernel: &'a Prepared, work: &'a Work, by: u64) -> Self {
        let (Classes(lists), class) = (kernel.attachments.get(), Class::of(work, by));
        let mut link = &lists[FxBuildHasher.hash_one(class) as usize % lists.len()];
        loop {
            let state = link.get_or_init(|| {
                Box::new(ClassState {
                    class,
                    ..ClassState::default()
                })
            });
            if state.class == class {
                return Self {
                    kernel,
                    work,
                    state,
                };
            }
            link = &state.next;
        }
    }

    /// An earlier measurement. Calls that cannot measure look in the file only once.
    #[inline]
    pub fn known(&self) -> Option<Choice> {
        self.state.choice.get().copied().or_else(|| self.look_up())
    }

    fn look_up(&self) -> Option<Choice> {
        let generation = store::generation();
        if self.state.searched.load(Ordering::Relaxed) == generation {
            return None;
        }
        let found = self.measured().or_else(|| {
            let stored = Choice {
                winner: store::find_shape(&self.subject()?, &self.integers())?,
                origin: Origin::Stored,
            };
            stored.plan(self.kernel, self.work).map(|_| stored)
        });
        if found.is_none() {
            self.state.searched.store(generation, Ordering::Relaxed);
        }
        found.map(|choice| *self.state.choice.get_or_init(|| choice))
    }

    pub fn is_time_to_measure(&self) -> bool {
        self.state.attempts.is_time_for_another()
    }

    /// Runs `measure` and keeps its answer, unless another thread has one by now.
    pub fn measure<E>(
        &self,
        measure: impl FnOnce() -> Result<Option<Choice>, E>,
    ) -> Result<Option<Choice>, E> {
        let alone = lock(&self.measurements().measuring);
        let choice = match self.measured() {
            Some(choice) => choice,
            None => {
                let Some(choice) = measure()? else {
                    return Ok(None);
                };
                lock(&self.measurements().choices).insert(self.class_as_text(), choice);
                drop(alone);
                if let Some(subject) = self.subject() {
                    store::save(Record::Shape(subject, self.integers(), choice.winner));
                }
                choice
            }
        };
        Ok(Some(*self.state.choice.get_or_init(|| choice)))
    }

    fn measurements(&self) -> &'a Measurements {
        self.kernel.function.attachments.get()
    }

    fn measured(&self) -> Option<Choice> {
        lock(&self.measurements().choices)
            .get(&self.class_as_text())
            .copied()
    }

    fn class_as_text(&self) -> (String, String, Integers) {
        let class = self.state.class;
        (
            class.keys(self.kernel.binding, &self.kernel.planner, self.work),
            class.size(),
            self.integers(),
        )
    }

    fn integers(&self) -> Integers {
        self.state.class.integers(&self.kernel.planner)
    }

    /// `None` if occ never saw the image; such results stay out of the file.
    fn subject(&self) -> Option<Subject> {
        let (function, (keys, size, _)) = (&self.kernel.function, self.class_as_text());
        let image = self
            .measurements()
            .image_hash
            .get_or_init(|| Some(image_hash(function.image.as_ref()?.bytes.as_bytes())));
        Some(Subject {
            gpu: function.device.name.clone(),
            sms: function.device.sm_count,
            image: format!("{:016x}", (*image)?),
            entry: function.symbol.clone(),
            keys,
            size,
        })
    }
}
