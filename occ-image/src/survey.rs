//! What can be said of an entry's bounds before any call. For occ's own crates; no part of the stable interface.

use std::fmt;

use crate::body::{Answer, Facts};
use crate::bounds::{self, Memory, Number, Place};
use crate::entry::Entry;
use crate::guarded::{self, Map};
use crate::reading::Reading;
use crate::signature::Kind;

/// The size and the alignment of a `CUtensorMap`.
const MAP_BYTES: usize = 128;
const MAP_ALIGN: usize = 64;

/// One of the entry's parameters.
#[derive(Clone, Debug)]
pub struct Param {
    /// What stands for it in a formula.
    pub name: String,
    /// What is passed for it.
    pub role: Role,
}

/// What a binding passes.
#[derive(Clone, Copy, Debug)]
pub enum Role {
    /// A buffer's address.
    Buffer {
        /// Whether the kernel may write it.
        is_mutable: bool,
        /// `None` if it is not known, and then its needs are in bytes.
        element_bytes: Option<usize>,
    },
    /// Data that holds no buffer.
    Plain,
    /// A value that may hold buffers and tensor maps. It is taken to hold whichever suit the kernel.
    Unknown,
}

/// How much of some memory a kernel needs.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Need {
    /// The buffer's position among the parameters, and its name. `None` for dynamic shared memory.
    pub param: Option<(usize, String)>,
    /// Such as `m * k`.
    pub formula: String,
    /// `element` or `byte`.
    pub unit: &'static str,
}

impl fmt::Display for Need {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { formula, unit, .. } = self;
        let plural = if formula == "1" { "" } else { "s" };
        match &self.param {
            Some((_, name)) => write!(f, "`{name}`: `{formula}` {unit}{plural}"),
            None => write!(f, "dynamic shared memory: `{formula}` {unit}{plural}"),
        }
    }
}

/// An entry, with one [`Param`] for each of its parameters.
#[derive(Clone, Copy)]
pub struct Survey<'a> {
    /// Its header.
    pub entry: &'a Entry,
    /// Its body.
    pub reading: &'a Reading,
    /// What is passed to it.
    pub params: &'a [Param],
}

impl Survey<'_> {
    /// What the kernel needs, wherever there is a formula.
    pub fn needs(&self) -> Vec<Need> {
        let (mut buffers, mut labels) = (Vec::new(), Vec::new());
        for (param, Param { name, role }) in self.params.iter().enumerate() {
            if let Role::Buffer {
                is_mutable,
                element_bytes,
            } = *role
            {
                buffers.push(bounds::Buffer {
                    place: Some(Place { param, offset: 0 }),
                    is_mutable,
                    element_bytes: element_bytes.unwrap_or(1),
                });
                labels.push((param, name, element_bytes.map_or("byte", |_| "element")));
            }
        }
        let name = |Number { param, offset, .. }| {
            let is_whole = offset == 0 && self.entry.params.get(param)?.kind != Kind::Aggregate;
            Some(self.params.get(param).filter(|_| is_whole)?.name.clone())
        };
        let Ok(proof) = self.reading.proof(&buffers, &|_| None) else {
            return Vec::new();
        };
        let label = |bounds::Need { memory, formula }| {
            let (param, unit) = match memory {
                Memory::Buffer(index) => {
                    let (position, name, unit) = labels[index];
                    (Some((position, name.clone())), unit)
                }
                Memory::DynamicShared => (None, "byte"),
                Memory::Variable(..) => return None,
            };
            Some(Need {
                param,
                formula,
                unit,
            })
        };
        proof.needs(&name).into_iter().filter_map(label).collect()
    }

    /// Why no call can be kept in bounds, if that is so. It is a sentence that starts with "occ cannot".
    pub fn obstacle(&self) -> Option<String> {
        match self.reading.untestable(&self.buffers()) {
            Ok(all) => (all.iter().find(|it| it.unless_proved.is_none())).map(ToString::to_string),
            Err(why) => Some(format!("occ cannot test its accesses, because {why}")),
        }
    }

    fn buffers(&self) -> Vec<guarded::Buffer> {
        let is_unknown = |param: &Param| matches!(param.role, Role::Unknown);
        let facts = (self.params.iter().any(is_unknown)).then(|| self.reading.facts());
        let (facts, mut buffers) = (facts.flatten(), Vec::new());
        for (param, (passed, found)) in self.params.iter().zip(&self.entry.params).enumerate() {
            let at = |offset, is_mutable| guarded::Buffer {
                place: Some(Place { param, offset }),
                is_mutable,
                map: None,
            };
            let map = |offset| guarded::Buffer {
                place: None,
                is_mutable: true,
                map: Some(Map {
                    place: Place { param, offset },
                    rank: 0,
                    box_bytes: 0,
                }),
            };
            match passed.role {
                Role::Buffer { is_mutable, .. } => buffers.push(at(0, is_mutable)),
                Role::Plain => {}
                Role::Unknown => {
                    let pointers = facts.iter().flat_map(|facts| pointers(facts, param));
                    buffers.extend(pointers.map(|offset| at(offset, true)));
                    if found.align.is_some_and(|align| align >= MAP_ALIGN) {
                        let offsets = (MAP_BYTES..=found.size).step_by(MAP_ALIGN);
                        buffers.extend(offsets.map(|end| map(end - MAP_BYTES)));
                    }
                }
            }
        }
        buffers
    }
}

/// Where the kernel takes a part of a parameter for a pointer.
fn pointers(facts: &Facts, param: usize) -> impl Iterator<Item = usize> {
    let fields = facts
        .params
        .get(param)
        .into_iter()
        .flat_map(|it| &it.fields);
    fields
        .filter(|(_, usage)| usage.pointer == Answer::Yes)
        .map(|&(offset, _)| offset)
}
