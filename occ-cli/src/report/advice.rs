//! Whether `specialize` is likely to pay for a kernel.

use occ_image::specialized::Prospects;
use serde::Serialize;

/// A guess, from the body alone.
#[derive(Serialize)]
pub struct Advice {
    /// The integers to name, counted from 1.
    parameters: Vec<usize>,
    /// Their names, or else their numbers.
    #[serde(skip)]
    names: Vec<String>,
    reason: String,
}

impl Advice {
    /// `None` if nothing points to a gain. `name` gives the declared name of the parameter at a position.
    pub fn new(prospects: &Prospects, name: impl Fn(usize) -> Option<String>) -> Option<Self> {
        let Prospects {
            stores_hold_up_loads,
            divisors,
            counts,
            strides,
        } = prospects;
        let signs = [
            (*stores_hold_up_loads, "a loop's loads wait for its stores"),
            (!counts.is_empty(), "an argument counts a loop"),
            (!divisors.is_empty(), "it divides by an argument"),
        ];
        let reasons = Vec::from_iter(signs.iter().filter(|it| it.0).map(|it| it.1));
        let mut positions = [&divisors[..], counts, strides].concat();
        positions.sort_unstable();
        positions.dedup();
        let name = |&at: &usize| name(at).unwrap_or_else(|| format!("parameter {}", at + 1));
        (!reasons.is_empty()).then(|| Self {
            parameters: positions.iter().map(|at| at + 1).collect(),
            names: positions.iter().map(name).collect(),
            reason: reasons.join(", and "),
        })
    }

    pub fn sentence(&self, kernel: &str) -> String {
        let key = match self.names.join(", ") {
            names if names.is_empty() => "specialize".to_owned(),
            names => format!("specialize({names})"),
        };
        format!("`{key}` is likely to pay for `{kernel}`: {}", self.reason)
    }
}
