//! What a call says before a variant is chosen.

use super::lists::Lists;
use crate::{
    binding::{Binding, Part},
    loading::Source,
    wrapper::tune::class::{Size, describe_size},
};

/// All variants of one call. Calls that agree in this share a measurement, as far as their size class goes.
#[derive(Clone, Copy)]
pub struct Family<'a> {
    /// The binding.
    pub binding: &'static Binding,
    /// Its names and values.
    pub lists: Lists<'a>,
    /// The first variant's image.
    pub source: Source<'a>,
    /// The holes of the entry's name. One that a variant fills has its own text, such as `{tile}`.
    pub name: &'a [Part<'a>],
    /// A hash of how the keys that read a variant are written.
    pub keys: u64,
    /// Whether it depends on the call which variants meet their `requires`.
    pub requires_call: bool,
    /// The size.
    pub size: Size,
    /// The key of this name.
    pub tolerance: Option<f64>,
}

impl Family<'_> {
    /// The `entry`, `keys` and `size` of the file format.
    pub(super) fn describe(&self) -> [String; 3] {
        let mut keys = vec![format!("{:016x}", self.keys)];
        keys.extend(self.tolerance.map(|it| format!("tolerance={it:e}")));
        keys.extend(Some(self.binding.specialize.to_owned()).filter(|it| !it.is_empty()));
        [
            self.binding.entry_name(self.name),
            keys.join(" "),
            describe_size(self.size.class),
        ]
    }
}
