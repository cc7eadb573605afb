//! Decides what each access is tested against.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::copy::{Place, Region, Setting, Site, Unsupported};
use super::reach::{Reach, refuse};
use crate::body::{
    Access, ItemKind, Line, Linkage, Module, Operand, Origin, Space, Statement, accesses,
};

/// The regions and sites of an entry.
pub(super) struct Sites {
    pub regions: Vec<Region>,
    pub all: Vec<Site>,
    /// By the function's item and the instruction's position: each operand's position and its site's.
    pub by_instruction: BTreeMap<(usize, usize), Vec<(usize, usize)>>,
    /// The variables that the original module has, and that the copy must share with it, by item.
    pub borrowed: BTreeMap<usize, usize>,
    pub untested: BTreeSet<String>,
    /// Whether a shared address may lie in another block of the cluster.
    pub reaches_cluster: bool,
    /// Whether it uses shared memory that no variable declares, as cooperative groups do.
    pub has_hidden_smem: bool,
    /// Whether it uses the memory that the driver provides for a barrier of the whole grid.
    pub has_grid_barrier: bool,
    /// The region of each variable, by its item and its position in that function.
    variables: HashMap<(usize, Option<usize>), usize>,
    /// Whether a generic address may lead to a parameter.
    exposes_params: bool,
}

impl Sites {
    pub fn find(
        module: &Module,
        reach: &Reach<'_>,
        setting: &Setting,
        variable_size: &dyn Fn(&str) -> Option<usize>,
    ) -> Result<Self, Unsupported> {
        let any = |test: &dyn Fn(&Statement<'_>) -> bool| reach.instructions().any(test);
        let reads = |register: &str| {
            let is_it = |operand: &Operand<'_>| matches!(operand, Operand::Special(name) if name.starts_with(register));
            any(&|it| it.operands.iter().any(is_it))
        };
        let mut sites = Self {
            regions: (0..setting.buffers.len()).map(Region::Buffer).collect(),
            all: Vec::new(),
            by_instruction: BTreeMap::new(),
            borrowed: BTreeMap::new(),
            untested: BTreeSet::new(),
            reaches_cluster: any(&|it| it.opcode == "mapa" || it.has("shared::cluster")),
            has_hidden_smem: reads("%reserved_smem"),
            has_grid_barrier: reads("%envreg2"),
            variables: HashMap::new(),
            exposes_params: any(&|it| it.opcode == "cvta" && it.space == Some(Space::Param)),
        };
        let accesses = accesses(module, module.name(reach.entry)).unwrap_or_default();
        sites.add_variables(module, reach, &accesses, variable_size)?;
        sites.has_hidden_smem |= sites.in_space(Some(Space::Shared)).is_empty();

        let mut changed_by_words = BTreeSet::new();
        for access in &accesses {
            let instruction = &reach.functions[&access.function].statements[access.instruction];
            let Some(site) = sites.site(module, setting, access, instruction) else {
                continue;
            };
            if changes_part_of_word(instruction) {
                changed_by_words.extend(site.regions.iter().copied());
            }
            let place = (access.function, access.instruction);
            let operands = sites.by_instruction.entry(place).or_default();
            operands.push((access.operand, sites.all.len()));
            sites.all.push(site);
        }
        for site in &mut sites.all {
            site.whole_words =
                site.bytes == 4 && site.regions.iter().any(|it| changed_by_words.contains(it));
        }
        let untested = reach.instructions().filter(|it| is_untested(it));
        sites.untested.extend(untested.map(family));
        Ok(sites)
    }

    fn add_variables(
        &mut self,
        module: &Module,
        reach: &Reach<'_>,
        accesses: &[Access],
        variable_size: &dyn Fn(&str) -> Option<usize>,
    ) -> Result<(), Unsupported> {
        let mut found = Vec::new();
        for &item in &reach.variables {
            let ItemKind::Variable(variable) = &module.items()[item].kind else {
                continue;
            };
            let (name, space) = (module.name(item), variable.space);
            let is_written = || {
                let origin = Origin::Variable {
                    item,
                    local: None,
                    space,
                };
                (accesses.iter()).any(|it| it.writes && it.origins.contains(&origin))
            };
            let size = match space {
                Space::Shared if module.items()[item].linkage == Linkage::Extern => None,
                Space::Shared => variable.size,
                _ => match variable_size(name) {
                    Some(size) => Some(*self.borrowed.entry(item).or_insert(size)),
                    // The driver need not list a string or a table that the compiler made.
                    None if variable.initializer.is_some()
                        && variable.size.is_some()
                        && module.references(item).is_empty()
                        && !is_written() =>
                    {
                        variable.size
                    }
                    None => return refuse(format!("the driver hides its variable `{name}`")),
                },
            };
            found.push(((item, None), name, space, size));
        }
        // These move to the module's scope, so that a called function can name them.
        let mut moved = BTreeSet::new();
        for (&item, function) in &reach.functions {
            for (position, variable) in function.variables.iter().enumerate() {
                let name = &module.text()[variable.name.clone()];
                if variable.space != Space::Shared {
                    continue;
                }
                if !moved.insert(name) || module.find(name).is_some() {
                    return refuse(format!("it has two variables called `{name}`"));
                }
                found.push(((item, Some(position)), name, Space::Shared, variable.size));
            }
        }
        for (key, name, space, size) in found {
            self.variables.insert(key, self.regions.len());
            self.regions.push(Region::Variable {
                symbol: name.to_owned(),
                space,
                size,
            });
        }
        Ok(())
    }

    /// The regions that an address of this space can reach.
    fn in_space(&self, space: Option<Space>) -> Vec<usize> {
        (0..self.regions.len())
            .filter(|&region| space.is_none_or(|space| self.regions[region].space() == space))
            .collect()
    }

    /// `None` if the access is not to be tested.
    fn site(
        &mut self,
        module: &Module,
        setting: &Setting,
        access: &Access,
        instruction: &Statement<'_>,
    ) -> Option<Site> {
        let bytes = access.bytes.filter(|_| is_testable(instruction))?;
        let (mut regions, mut is_open, mut may_be_local) = (Vec::new(), !access.complete, false);
        for origin in &access.origins {
            let region = match *origin {
                Origin::Param { index, .. } if setting.numbers.contains(&index) => continue,
                Origin::Param { index, offset } => offset.and_then(|offset| {
                    let place = Place {
                        param: index,
                        offset,
                    };
                    setting.buffers.iter().position(|it| *it == Some(place))
                }),
                Origin::Variable { item, local, .. } => self.variables.get(&(item, local)).copied(),
                Origin::Stack => {
                    may_be_local = true;
                    continue;
                }
            };
            is_open |= region.is_none();
            regions.extend(region);
        }
        if may_be_local && !is_open && regions.is_empty() {
            return None;
        }
        let reachable = self.in_space(access.space);
        regions.retain(|region| reachable.contains(region));
        if is_open || regions.is_empty() || may_be_local && self.exposes_params {
            (regions, may_be_local) = (reachable, true);
            is_open = match access.space {
                None | Some(Space::Global) => !setting.is_closed,
                Some(Space::Shared) => self.has_hidden_smem,
                _ => return None,
            };
        }
        let site = Site {
            regions,
            is_open,
            may_be_local: may_be_local && access.space.is_none(),
            space: access.space,
            bytes,
            scalar_bytes: instruction.ty.map_or(4, |ty| ty.size.into()),
            reads: access.reads,
            writes: access.writes,
            whole_words: false,
            copies_part: instruction.opcode == "cp"
                && access.operand == 1
                && instruction.operands.len() > 3 + usize::from(instruction.has("L2::cache_hint")),
            line: instruction.loc.and_then(|loc| Line::at(module, loc)),
        };
        (!self.is_surely_inside(&site, &instruction.operands[access.operand])).then_some(site)
    }

    /// Whether the operand is a variable's name with an offset that is within it.
    fn is_surely_inside(&self, site: &Site, operand: &Operand<'_>) -> bool {
        let (Operand::Address(address), Some(Region::Variable { size, .. })) =
            (operand, site.only_variable(&self.regions))
        else {
            return false;
        };
        let bytes = site.bytes as usize;
        matches!(address.base, Operand::Symbol(..) | Operand::Variable(..))
            && usize::try_from(address.offset)
                .is_ok_and(|offset| offset % bytes == 0 && Some(offset + bytes) <= *size)
    }
}

/// Whether each thread makes the access alone and nothing waits for it, so that it can be skipped.
fn is_testable(instruction: &Statement<'_>) -> bool {
    let is_plain = match (instruction.opcode, &instruction.operands[..]) {
        ("ld" | "ldu" | "st" | "atom" | "red", _) => {
            !instruction.has("async") && instruction.bytes().is_some_and(|bytes| bytes > 0)
        }
        ("cp", [_, _, Operand::Integer(4 | 8 | 16), ..]) => true,
        _ => false,
    };
    is_plain
        && !instruction.has("bulk")
        && (instruction.addresses()).all(|(_, address)| !matches!(address.base, Operand::Other(_)))
}

fn is_untested(instruction: &Statement<'_>) -> bool {
    let is_hint = matches!(
        instruction.opcode,
        "prefetch" | "prefetchu" | "applypriority" | "createpolicy" | "fence"
    ) || instruction.has("prefetch");
    let takes_descriptors = instruction.has("mma_async");
    (instruction.addresses().next().is_some() || takes_descriptors)
        && !is_hint
        && !matches!(instruction.space, Some(Space::Param | Space::Local))
        && !is_testable(instruction)
}

/// The name under which the PTX manual lists an instruction, nearly.
fn family(instruction: &Statement<'_>) -> String {
    let parts = instruction.modifiers.iter().copied();
    let parts = parts.take_while(|it| matches!(*it, "async" | "bulk" | "tensor" | "reduce"));
    let parts: Vec<_> = [instruction.opcode].into_iter().chain(parts).collect();
    parts.join(".")
}

fn changes_part_of_word(instruction: &Statement<'_>) -> bool {
    matches!(instruction.opcode, "atom" | "red")
        && instruction.bytes() == Some(4)
        && (["cas", "and", "or", "xor"].iter()).any(|operation| instruction.has(operation))
}
