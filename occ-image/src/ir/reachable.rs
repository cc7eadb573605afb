//! Parses an entry and the functions that it can call.

use std::collections::HashMap;

use super::call::Call;
use super::error::Unreadable;
use crate::ptx::{Function, ItemKind, Module};

/// An entry and the functions that it can call by name, each parsed once.
#[derive(Debug)]
pub struct Reachable<'m> {
    /// Their module.
    pub module: &'m Module,
    /// Each with its item. The entry comes first.
    pub functions: Vec<(usize, Function<'m>)>,
    by_symbol: HashMap<&'m str, usize>,
}

impl<'m> Reachable<'m> {
    /// Parses the entry with this symbol, and all that it calls.
    pub fn parse(module: &'m Module, entry: &str) -> Result<Self, Unreadable> {
        let parse = |item| Ok((item, module.function(item).ok_or(Unreadable::NoBody)?));
        let entry = module.find(entry);
        let entry = entry.filter(|&item| module.items()[item].kind == ItemKind::Entry);
        let mut functions = vec![parse(entry.ok_or(Unreadable::NoBody)?)?];
        let (mut by_symbol, mut by_item) = (HashMap::new(), HashMap::new());
        let mut next = 0;
        while let Some((_, caller)) = functions.get(next) {
            let calls = caller.statements.iter().filter_map(Call::of);
            let symbols: Vec<_> = calls.filter_map(|call| call.symbol()).collect();
            for symbol in symbols {
                let Some(item) = definition(module, symbol) else {
                    continue;
                };
                let position = *by_item.entry(item).or_insert(functions.len());
                if position == functions.len() {
                    functions.push(parse(item)?);
                }
                by_symbol.insert(symbol, position);
            }
            next += 1;
        }
        Ok(Self {
            module,
            functions,
            by_symbol,
        })
    }

    /// The position of the function that a call of `symbol` runs, if its body is in the module.
    pub fn callee(&self, symbol: &str) -> Option<usize> {
        self.by_symbol.get(symbol).copied()
    }

    /// The position of the function that is this item of the module.
    pub fn position(&self, item: usize) -> Option<usize> {
        self.functions.iter().position(|it| it.0 == item)
    }
}

fn definition(module: &Module, symbol: &str) -> Option<usize> {
    let mut item = module.find(symbol)?;
    if let ItemKind::Alias { target } = &module.items()[item].kind {
        item = module.find(&module.text()[target.clone()])?;
    }
    (module.items()[item].kind == ItemKind::Func).then_some(item)
}
