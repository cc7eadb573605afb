//! What the phases before the expansion have learned of a binding.

use crate::{findings::Finding, lower::Slot, name::EntryName};

pub struct Checked<'a> {
    pub name: EntryName,
    pub slots: Vec<Slot<'a>>,
    /// The entry's parameters, if its image is a file that states them.
    pub found: Option<Vec<occ_image::Param>>,
    pub findings: Vec<Finding<'a>>,
    pub needs: Vec<occ_image::survey::Need>,
}
