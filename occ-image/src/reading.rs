//! One reading of an entry, from which all answers about it come. For occ's own crates; no part of
//! the stable interface.

use std::sync::{Arc, OnceLock};

use crate::body::{self, Answer, Facts};
use crate::bounds::{Buffer, Proof};
use crate::checked::{self, Checked, Setting, Unsupported, VariableSize};
use crate::guarded::{self, Guarded, Untestable};
use crate::ir::{Block, Kernel, Reachable, Terminator, Unreadable};
use crate::ptx::Module;
use crate::specialized::{self, Assumptions, Prospects, Specialized};
use crate::values::{Given, Values};
use crate::workload::Workload;

/// An entry's IR and its values. Whoever needs more than one answer about an entry keeps this.
#[derive(Clone, Debug)]
pub struct Reading {
    module: Arc<Module>,
    symbol: String,
    /// Empty only if it is condensed, until a copy is made. Clones share it.
    analysed: Arc<OnceLock<Analysed>>,
    /// Of a condensed reading.
    answers: Option<Arc<Answers>>,
}

type Analysed = Result<(Arc<Kernel>, Values), Unreadable>;

/// What every launch needs.
#[derive(Debug)]
struct Answers {
    facts: Option<Facts>,
    workload: Option<Workload>,
    /// Known only of a kernel that loops over its grid, since a launch asks of no other.
    suits_any_grid: Option<bool>,
}

impl Reading {
    /// Reads the entry with this symbol, for any launch.
    pub fn new(module: Arc<Module>, symbol: &str) -> Self {
        let analysed = OnceLock::from(read(&module, symbol));
        Self {
            module,
            symbol: symbol.to_owned(),
            analysed: Arc::new(analysed),
            answers: None,
        }
    }

    /// This reading, which is for any launch, in a small part of the memory. It keeps the answers that every launch
    /// needs, and reads the entry again if it is asked for more.
    #[must_use]
    pub fn condensed(self) -> Self {
        let facts = self.facts();
        let strides = facts.as_ref().is_some_and(|it| it.strides == Answer::Yes);
        let answers = Answers {
            facts,
            workload: self.workload(),
            suits_any_grid: strides.then(|| self.suits_any_grid()),
        };
        Self {
            analysed: Arc::default(),
            answers: Some(Arc::new(answers)),
            ..self
        }
    }

    /// The same entry, for the launches that agree with `given`. Only its values are worked out again.
    pub fn given(&self, given: &Given) -> Self {
        let analysed = self.analysed().as_ref().map_err(Unreadable::clone);
        let analysed = analysed.map(|(kernel, _)| analyse(kernel.clone(), given));
        Self {
            module: self.module.clone(),
            symbol: self.symbol.clone(),
            analysed: Arc::new(analysed.into()),
            answers: None,
        }
    }

    fn analysed(&self) -> &Analysed {
        (self.analysed).get_or_init(|| read(&self.module, &self.symbol))
    }

    /// Its IR and its values, or why it has none.
    pub fn analysis(&self) -> Result<(&Kernel, &Values), &Unreadable> {
        (self.analysed().as_ref()).map(|(kernel, values)| (&**kernel, values))
    }

    /// What it does. `None` if the module defines no such entry.
    pub fn facts(&self) -> Option<Facts> {
        if let Some(answers) = &self.answers {
            return answers.facts.clone();
        }
        match self.analysis() {
            Ok((kernel, values)) => Some(Facts::of(&self.module, kernel, values)),
            Err(_) => Facts::unknown(&self.module, &self.symbol),
        }
    }

    /// See [`body::is_oblivious`].
    pub fn is_oblivious(&self) -> bool {
        (self.analysis()).is_ok_and(|(kernel, values)| body::is_oblivious(kernel, values))
    }

    /// See [`body::suits_any_grid`].
    pub fn suits_any_grid(&self) -> bool {
        if let Some(answer) = self.answers.as_ref().and_then(|it| it.suits_any_grid) {
            return answer;
        }
        (self.analysis()).is_ok_and(|(kernel, values)| body::suits_any_grid(kernel, values))
    }

    /// What it asks of a GPU, if its body shows that.
    pub fn workload(&self) -> Option<Workload> {
        if let Some(answers) = &self.answers {
            return answers.workload.clone();
        }
        let (kernel, values) = self.analysis().ok()?;
        Workload::estimate(kernel, values)
    }

    /// What decides, for each call with these buffers, which of its accesses stay in bounds.
    pub fn proof(
        &self,
        buffers: &[Buffer],
        variable_size: VariableSize<'_>,
    ) -> Result<Proof, Unreadable> {
        let (kernel, values) = self.analysis().map_err(Unreadable::clone)?;
        Ok(Proof::new(
            &self.module,
            kernel,
            values,
            buffers,
            variable_size,
        ))
    }

    /// Its checked copy.
    pub fn checked(
        &self,
        setting: &Setting,
        variable_size: VariableSize<'_>,
    ) -> Result<Checked, Unsupported> {
        let (reachable, kernel, values) = self.with_statements()?;
        checked::copy(&reachable, kernel, values, setting, variable_size)
    }

    /// Its guarded copy.
    pub fn guarded(
        &self,
        setting: &guarded::Setting,
        variable_size: VariableSize<'_>,
    ) -> Result<Guarded, Unsupported> {
        let (reachable, kernel, values) = self.with_statements()?;
        guarded::copy(&reachable, kernel, values, setting, variable_size)
    }

    /// The instructions that a guarded copy could not test. Those that no call may run do not depend on `buffers`.
    pub fn untestable(&self, buffers: &[guarded::Buffer]) -> Result<Vec<Untestable>, Unsupported> {
        let (reachable, kernel, values) = self.with_statements()?;
        Ok(guarded::untestable(&reachable, kernel, values, buffers))
    }

    /// Whether it needs a guarded copy even if all its accesses are proved, because it has an indexed branch.
    pub fn must_be_guarded(&self) -> bool {
        let is_indexed = |block: &Block| matches!(block.terminator, Terminator::Switch(..));
        !(self.analysis()).is_ok_and(|(kernel, _)| !kernel.blocks.iter().any(is_indexed))
    }

    /// Its specialized copy.
    pub fn specialized(
        &self,
        assumptions: &Assumptions,
        variable_size: VariableSize<'_>,
    ) -> Result<Specialized, Unsupported> {
        let (reachable, kernel, values) = self.with_statements()?;
        specialized::copy(&reachable, kernel, values, assumptions, variable_size)
    }

    /// What a specialized copy could gain.
    pub fn prospects(&self) -> Result<Prospects, Unsupported> {
        let (reachable, kernel, values) = self.with_statements()?;
        Prospects::of(&reachable, kernel, values)
    }

    /// Statements borrow from the module, so they are not kept.
    fn with_statements(&self) -> Result<(Reachable<'_>, &Kernel, &Values), Unreadable> {
        let (kernel, values) = self.analysis().map_err(Unreadable::clone)?;
        Ok((
            Reachable::parse(&self.module, &self.symbol)?,
            kernel,
            values,
        ))
    }
}

fn read(module: &Module, symbol: &str) -> Analysed {
    Kernel::read(module, symbol).map(|kernel| analyse(Arc::new(kernel), &Given::default()))
}

fn analyse(kernel: Arc<Kernel>, given: &Given) -> (Arc<Kernel>, Values) {
    let values = Values::analyse(&kernel, given);
    (kernel, values)
}
