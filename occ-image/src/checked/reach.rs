//! Finds the functions and variables that an entry needs, and whether a copy of them would do the same.

use std::collections::{BTreeMap, BTreeSet};

use super::copy::Unsupported;
use crate::body::{Function, ItemKind, Module, Operand, Space, Statement};

/// The driver supplies these, and they work the same from any module.
const SUPPLIED: [&str; 4] = ["vprintf", "__assertfail", "malloc", "free"];

/// Items of the module.
pub(super) struct Reach<'a> {
    pub entry: usize,
    pub functions: BTreeMap<usize, Function<'a>>,
    pub variables: BTreeSet<usize>,
    /// The functions that the driver supplies.
    pub supplied: BTreeSet<usize>,
}

pub(super) fn refuse<T>(reason: impl Into<String>) -> Result<T, Unsupported> {
    Err(Unsupported(reason.into()))
}

impl<'a> Reach<'a> {
    pub fn from(module: &'a Module, symbol: &str) -> Result<Self, Unsupported> {
        let items = module.items();
        let is_entry = |&item: &usize| items[item].kind == ItemKind::Entry;
        let Some(entry) = module.find(symbol).filter(is_entry) else {
            return refuse("its body is not in the PTX");
        };
        if !module.has_wide_addresses() {
            return refuse("its addresses are not 64 bits wide");
        }
        let mut reach = Self {
            entry,
            functions: BTreeMap::new(),
            variables: BTreeSet::new(),
            supplied: BTreeSet::new(),
        };
        let mut pending = vec![entry];
        while let Some(item) = pending.pop() {
            if reach.functions.contains_key(&item) {
                continue;
            }
            let Some(function) = module.function(item) else {
                let name = module.name(item);
                if !SUPPLIED.contains(&name) {
                    return refuse(format!("it calls `{name}`, whose body is not in the PTX"));
                }
                reach.supplied.insert(item);
                continue;
            };
            let keeps_state = |space| matches!(space, Space::Global | Space::Const);
            if function.variables.iter().any(|it| keeps_state(it.space)) {
                return refuse("it declares a `.global` or `.const` variable inside a function");
            }
            for instruction in &function.statements {
                pending.extend(reach.follow(module, instruction)?);
            }
            reach.functions.insert(item, function);
        }
        Ok(reach)
    }

    /// Notes the variables that an instruction names, and gives the function that it calls.
    fn follow(
        &mut self,
        module: &Module,
        instruction: &Statement<'_>,
    ) -> Result<Option<usize>, Unsupported> {
        let unreadable = || {
            let text = &module.text()[instruction.range.clone()];
            refuse(format!("occ cannot read `{text:.80}`"))
        };
        match (instruction.opcode, instruction.sources()) {
            ("call", [Operand::Symbol(name, 0), ..]) => {
                return module.find(name).map_or_else(unreadable, |it| Ok(Some(it)));
            }
            // Such a pointer may lead to the original's functions, and the original may call one that the copy made.
            ("call", _) => return refuse("it calls through a function pointer"),
            ("bra", [Operand::Label(_)]) | ("brx", _) => return Ok(None),
            ("" | "bra", _) => return unreadable(),
            _ => {}
        }
        let mut named = Vec::new();
        for operand in &instruction.operands {
            operand.each(&mut |leaf| {
                if let Operand::Symbol(name, _) | Operand::Special(name) = leaf {
                    named.extend(module.find(name));
                }
            });
        }
        for item in named {
            let name = module.name(item);
            match &module.items()[item].kind {
                ItemKind::Variable(variable) if variable.element.is_some() => {
                    self.variables.insert(item);
                }
                ItemKind::Variable(_) => {
                    return refuse(format!("it uses the texture or surface `{name}`"));
                }
                _ => return refuse(format!("it takes the address of the function `{name}`")),
            }
        }
        Ok(None)
    }

    pub fn instructions(&self) -> impl Iterator<Item = &Statement<'a>> {
        self.functions.values().flat_map(|it| &it.statements)
    }
}
