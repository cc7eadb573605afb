//! One reading of an entry, from which all answers about it come. For occ's own crates; no part of
//! the stable interface.

use std::sync::Arc;

use crate::body::{self, Facts};
use crate::checked::{self, Checked, Setting, Unsupported, VariableSize};
use crate::ir::{Kernel, Reachable, Unreadable};
use crate::ptx::Module;
use crate::specialized::{self, Assumptions, Prospects, Specialized};
use crate::values::{Given, Values};
use crate::workload::Workload;

/// An entry's IR and its values. Whoever needs more than one answer about an entry keeps this.
#[derive(Clone, Debug)]
pub struct Reading {
    module: Arc<Module>,
    symbol: String,
    analysed: Result<(Arc<Kernel>, Values), Unreadable>,
}

impl Reading {
    /// Reads the entry with this symbol, for any launch.
    pub fn new(module: Arc<Module>, symbol: &str) -> Self {
        let kernel = Kernel::read(&module, symbol).map(Arc::new);
        Self {
            analysed: kernel.map(|kernel| analyse(kernel, &Given::default())),
            symbol: symbol.to_owned(),
            module,
        }
    }

    /// The same entry, for the launches that agree with `given`. Only its values are worked out again.
    pub fn given(&self, given: &Given) -> Self {
        let analysed = self.analysed.as_ref().map_err(Unreadable::clone);
        Self {
            module: self.module.clone(),
            symbol: self.symbol.clone(),
            analysed: analysed.map(|(kernel, _)| analyse(kernel.clone(), given)),
        }
    }

    /// Its IR and its values, or why it has none.
    pub fn analysis(&self) -> Result<(&Kernel, &Values), &Unreadable> {
        (self.analysed.as_ref()).map(|(kernel, values)| (&**kernel, values))
    }

    /// What it does. `None` if the module defines no such entry.
    pub fn facts(&self) -> Option<Facts> {
        match &self.analysed {
            Ok((kernel, values)) => Some(Facts::of(&self.module, kernel, values)),
            Err(_) => Facts::unknown(&self.module, &self.symbol),
        }
    }

    /// See [`body::suits_any_grid`].
    pub fn suits_any_grid(&self) -> bool {
        (self.analysed.as_ref()).is_ok_and(|(kernel, values)| body::suits_any_grid(kernel, values))
    }

    /// What it asks of a GPU, if its body shows that.
    pub fn workload(&self) -> Option<Workload> {
        let (kernel, values) = self.analysed.as_ref().ok()?;
        Workload::estimate(kernel, values)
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

fn analyse(kernel: Arc<Kernel>, given: &Given) -> (Arc<Kernel>, Values) {
    let values = Values::analyse(&kernel, given);
    (kernel, values)
}
