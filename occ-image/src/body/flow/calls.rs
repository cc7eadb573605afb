//! Parses an entry and the functions that it can call.

use std::collections::HashMap;

use super::computed::{self, Computed};
use crate::ptx::function::Function;
use crate::ptx::module::Module;
use crate::ptx::outline::ItemKind;
use crate::ptx::statement::{Operand, Statement};

/// A function, and what holds for it wherever it is called.
pub struct Parsed<'a> {
    pub item: usize,
    pub function: Function<'a>,
    pub computed: Vec<Computed>,
    /// Whether each instruction lies between a branch back and its target.
    pub in_loop: Vec<bool>,
}

pub struct Reachable<'a> {
    /// The entry comes first.
    pub functions: Vec<Parsed<'a>>,
    /// The position in `functions` of each called symbol that has a body.
    pub by_symbol: HashMap<&'a str, usize>,
}

impl<'a> Reachable<'a> {
    pub fn from(module: &'a Module, entry: usize) -> Option<Self> {
        let mut functions = vec![parse(module, entry)?];
        let (mut by_symbol, mut by_item) = (HashMap::new(), HashMap::new());
        let mut next = 0;
        while let Some(caller) = functions.get(next) {
            let calls = caller.function.statements.iter().filter_map(Call::of);
            let symbols: Vec<_> = calls.filter_map(|call| call.symbol).collect();
            for symbol in symbols {
                let Some(item) = definition(module, symbol) else {
                    continue;
                };
                let position = *by_item.entry(item).or_insert(functions.len());
                if position == functions.len() {
                    functions.push(parse(module, item)?);
                }
                by_symbol.insert(symbol, position);
            }
            next += 1;
        }
        Some(Self {
            functions,
            by_symbol,
        })
    }
}

fn definition(module: &Module, symbol: &str) -> Option<usize> {
    let mut item = module.find(symbol)?;
    if let ItemKind::Alias { target } = &module.items()[item].kind {
        item = module.find(&module.text()[target.clone()])?;
    }
    (module.items()[item].kind == ItemKind::Func).then_some(item)
}

fn parse(module: &Module, item: usize) -> Option<Parsed<'_>> {
    let function = module.function(item)?;
    let mut in_loop = vec![false; function.statements.len()];
    let mut earliest = usize::MAX;
    for (at, instruction) in function.statements.iter().enumerate().rev() {
        if let (b"bra" | b"brx", [.., target]) =
            (instruction.opcode.as_bytes(), &instruction.operands[..])
        {
            target.each(&mut |target| {
                earliest = earliest.min(match *target {
                    Operand::Label(label) => function.labels[label].statement,
                    _ => 0,
                });
            });
        }
        in_loop[at] = earliest <= at;
    }
    Some(Parsed {
        item,
        computed: computed::registers(&function),
        function,
        in_loop,
    })
}

/// The parts of a `call`.
pub struct Call<'i, 'a> {
    pub results: &'i [Operand<'a>],
    /// `None` if the call is indirect.
    pub symbol: Option<&'a str>,
    pub arguments: &'i [Operand<'a>],
}

impl<'i, 'a> Call<'i, 'a> {
    pub fn of(instruction: &'i Statement<'a>) -> Option<Self> {
        if !matches!(instruction.opcode.as_bytes(), b"call") {
            return None;
        }
        let list = |operand: Option<&'i Operand<'a>>| match operand {
            Some(Operand::List(list)) => &list[..],
            _ => &[],
        };
        let sources = instruction.sources();
        Some(Self {
            results: list(instruction.destination()),
            symbol: match sources.first() {
                Some(&Operand::Symbol(symbol, 0)) => Some(symbol),
                _ => None,
            },
            arguments: list(sources.get(1)),
        })
    }
}
