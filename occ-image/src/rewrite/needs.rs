//! Finds the items that an entry needs, and whether a copy of them would do the same.

use std::collections::{BTreeSet, HashMap, HashSet};

use crate::ir::{Callee, Kernel, Op, Reachable, Unreadable};
use crate::ptx::{ItemKind, Operand, Space};
use crate::values::{Origin, Values};

/// Gives the size of a `.global` or `.const` variable, if the driver finds it in the original module.
pub type VariableSize<'a> = &'a dyn Fn(&str) -> Option<usize>;

/// Why an entry has no copy.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Unsupported(pub String);

impl From<Unreadable> for Unsupported {
    fn from(why: Unreadable) -> Self {
        Self(why.to_string())
    }
}

pub(crate) fn refuse<T>(reason: impl Into<String>) -> Result<T, Unsupported> {
    Err(Unsupported(reason.into()))
}

#[derive(Default)]
pub(super) struct Needs {
    /// The functions and variables that it names.
    pub items: HashSet<usize>,
    /// The position of each function among those that are reachable, by its item.
    pub functions: HashMap<usize, usize>,
    /// The sizes of the variables that the copy shares with the original, by item.
    pub borrowed: HashMap<usize, usize>,
    /// For each function, the items of those among them that it names.
    pub named: Vec<BTreeSet<usize>>,
}

impl Needs {
    pub fn find(
        reachable: &Reachable<'_>,
        kernel: &Kernel,
        values: &Values,
        variable_size: VariableSize<'_>,
    ) -> Result<Self, Unsupported> {
        if kernel.address_size != 8 {
            return refuse("its addresses are not 64 bits wide");
        }
        let mut needs = Self::default();
        needs.add_variables(reachable, kernel, values, variable_size)?;
        needs.add_functions(reachable, kernel)?;
        Ok(needs)
    }

    fn add_variables(
        &mut self,
        reachable: &Reachable<'_>,
        kernel: &Kernel,
        values: &Values,
        variable_size: VariableSize<'_>,
    ) -> Result<(), Unsupported> {
        let module = reachable.module;
        let writes = kernel.accesses().filter(|(_, access)| access.writes);
        let written: HashSet<_> = (writes.filter_map(|(value, _)| values.address(value)))
            .flat_map(|address| &address.origins)
            .filter_map(|origin| match *origin {
                Origin::Object(object) => Some(kernel[object].item),
                _ => None,
            })
            .collect();
        let mut moved = HashSet::new();
        for object in &kernel.objects {
            let (name, item) = (&object.name, object.item);
            match (&module.items()[item].kind, object.space) {
                (ItemKind::Variable(variable), _) if variable.element.is_none() => {
                    return refuse(format!("it uses the texture or surface `{name}`"));
                }
                (ItemKind::Variable(variable), Space::Global | Space::Const) => {
                    // The driver need not list a string or a table that the compiler made.
                    let is_fixed = || {
                        variable.initializer.is_some()
                            && variable.size.is_some()
                            && module.references(item).is_empty()
                            && !written.contains(&item)
                    };
                    match variable_size(name) {
                        Some(size) => _ = self.borrowed.insert(item, size),
                        None if is_fixed() => {}
                        None => return refuse(format!("the driver hides its variable `{name}`")),
                    }
                }
                (ItemKind::Variable(_), _) => {}
                // The host cannot ask where the original's is, and other entries may share that.
                (_, Space::Global | Space::Const) => {
                    return refuse(
                        "it declares a `.global` or `.const` variable inside a function",
                    );
                }
                (_, Space::Shared) if !moved.insert(name) || module.find(name).is_some() => {
                    return refuse(format!("it has two variables called `{name}`"));
                }
                _ => continue,
            }
            self.items.insert(item);
        }
        Ok(())
    }

    fn add_functions(
        &mut self,
        reachable: &Reachable<'_>,
        kernel: &Kernel,
    ) -> Result<(), Unsupported> {
        let inlined = kernel.frames.iter().filter_map(|frame| frame.call);
        let mut calls: HashMap<_, _> = inlined.map(|call| (kernel.position(call), None)).collect();
        for instruction in &kernel.instructions {
            match instruction.op {
                // Such a pointer may lead to the original's functions, and the original may call one that the copy made.
                Op::Call(Callee::Indirect) => return refuse("it calls through a function pointer"),
                Op::Call(callee) => {
                    _ = calls.insert(kernel.position(instruction.source), Some(callee))
                }
                _ => {}
            }
        }
        let module = reachable.module;
        for (position, (item, function)) in reachable.functions.iter().enumerate() {
            self.functions.insert(*item, position);
            self.items.insert(*item);
            let (mut named, mut variables) = (Vec::new(), BTreeSet::new());
            for (at, statement) in function.statements.iter().enumerate() {
                for operand in &statement.operands {
                    operand.each(&mut |leaf| {
                        if let Operand::Symbol(name, _) | Operand::Special(name) = leaf {
                            named.extend(module.find(name).map(|item| (at, item)));
                        }
                    });
                }
            }
            for (at, item) in named {
                let name = module.name(item);
                match (&module.items()[item].kind, calls.get(&(position, at))) {
                    (ItemKind::Variable(_), _) => {
                        variables.extend(self.borrowed.contains_key(&item).then_some(item));
                    }
                    (_, Some(Some(Callee::External))) => {
                        return refuse(format!("it calls `{name}`, whose body is not in the PTX"));
                    }
                    (_, None) => {
                        return refuse(format!("it takes the address of the function `{name}`"));
                    }
                    // Those that the driver supplies, such as `malloc`, work the same from any module.
                    _ => _ = self.items.insert(item),
                }
            }
            self.named.push(variables);
        }
        Ok(())
    }
}
