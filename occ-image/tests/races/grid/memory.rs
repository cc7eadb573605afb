//! The state spaces, and where the variables lie in them.

use std::collections::{HashMap, HashSet};

use crate::parse::{Module, Statement};

/// Constants count as global, and parameters as local.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Space {
    Generic,
    Global,
    Shared,
    Local,
}

/// Shared variables start here, as they do on a GPU of compute capability 8.0 or more.
const RESERVED_SHARED: u64 = 1024;
/// Above its offset, a shared address has the rank of its block in the cluster.
pub const RANK_SHIFT: u32 = 24;
/// Global allocations lie this far apart, from `1 << GAP` on. The first holds the variables.
const GAP: u32 = 36;
/// The second is the driver's, for the barrier of a cooperative launch.
pub const WORKSPACE: u64 = 2 << GAP;
pub const DYNAMIC_SHARED_BYTES: u64 = 1024;

impl Space {
    pub fn of(statement: &Statement<'_>) -> Self {
        let named = |modifier: &&str| Self::named(modifier.split("::").next()?);
        statement
            .modifiers
            .iter()
            .find_map(named)
            .unwrap_or(Self::Generic)
    }

    fn named(name: &str) -> Option<Self> {
        match name {
            "global" | "const" => Some(Self::Global),
            "shared" => Some(Self::Shared),
            "local" | "param" => Some(Self::Local),
            _ => None,
        }
    }

    /// The space of a generic address.
    pub fn at(address: u64) -> Self {
        match address >> 32 {
            1 => Self::Shared,
            2 => Self::Local,
            _ => Self::Global,
        }
    }

    /// The generic address of its first byte.
    pub fn window(self) -> u64 {
        match self {
            Self::Generic | Self::Global => 0,
            Self::Shared => 1 << 32,
            Self::Local => 2 << 32,
        }
    }

    /// The generic address of one of its own.
    pub fn generic(self, address: u64) -> u64 {
        match self {
            Self::Generic | Self::Global => address,
            _ => self.window() | address as u32 as u64,
        }
    }
}

pub struct Variables<'a> {
    /// By function and name, each in its own space. The module's have no function.
    addresses: HashMap<(&'a str, &'a str), u64>,
    pub shared: HashSet<&'a str>,
    pub global_bytes: u64,
    pub shared_bytes: u64,
    pub local_bytes: u64,
}

impl<'a> Variables<'a> {
    pub fn new(module: &Module<'a>) -> Self {
        let mut all = Self {
            addresses: HashMap::new(),
            shared: HashSet::new(),
            global_bytes: 0,
            shared_bytes: RESERVED_SHARED,
            local_bytes: 0,
        };
        let own = module.functions.iter().flat_map(|function| {
            let variables = [&function.params, &function.results, &function.variables];
            variables
                .into_iter()
                .flatten()
                .map(|it| (function.name, it))
        });
        let mut variables = Vec::from_iter(own.chain(module.variables.iter().map(|it| ("", it))));
        // Each site of a call declares the same names again, and the largest declaration serves them all.
        variables.sort_by_key(|(_, it)| std::cmp::Reverse(it.bytes));
        for (function, variable) in variables {
            assert!(!variable.has_initializer, "{variable:?} is not modelled");
            let (start, end) = match Space::named(variable.space) {
                Some(Space::Global) => (1 << GAP, &mut all.global_bytes),
                Some(Space::Shared) => {
                    all.shared.insert(variable.name);
                    (0, &mut all.shared_bytes)
                }
                Some(_) => (0, &mut all.local_bytes),
                None => continue,
            };
            all.addresses
                .entry((function, variable.name))
                .or_insert_with(|| {
                    let offset = end.next_multiple_of(16);
                    *end = offset + variable.bytes.unwrap_or(DYNAMIC_SHARED_BYTES);
                    start + offset
                });
        }
        all
    }

    pub fn address(&self, function: &str, name: &str) -> Option<u64> {
        let find = |function| self.addresses.get(&(function, name)).copied();
        find(function).or_else(|| find(""))
    }
}

/// The allocations of global memory.
pub struct Global(Vec<Vec<u8>>);

impl Global {
    pub fn new(variables: &Variables<'_>) -> Self {
        Self(vec![
            Vec::new(),
            vec![0; variables.global_bytes as usize],
            vec![0; 16],
        ])
    }

    /// Gives its address.
    pub fn allocate(&mut self, contents: Vec<u8>) -> u64 {
        self.0.push(contents);
        (self.0.len() as u64 - 1) << GAP
    }

    /// The allocation that an address is in, and its offset there.
    pub fn find(&mut self, address: u64) -> (&mut [u8], usize) {
        let allocation = self.0.get_mut((address >> GAP) as usize);
        let offset = address as usize & ((1 << GAP) - 1);
        (allocation.map_or(&mut [], |it| it), offset)
    }

    pub fn write(&mut self, address: u64, words: &[u64]) {
        let (allocation, offset) = self.find(address);
        let bytes = Vec::from_iter(words.iter().flat_map(|it| it.to_le_bytes()));
        allocation[offset..][..bytes.len()].copy_from_slice(&bytes);
    }

    pub fn read(&mut self, address: u64, words: usize) -> Vec<u64> {
        let (allocation, offset) = self.find(address);
        let words = allocation[offset..][..8 * words].chunks(8);
        words
            .map(|it| u64::from_le_bytes(it.try_into().unwrap()))
            .collect()
    }
}
