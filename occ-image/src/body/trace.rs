//! Traces each access of an entry to the origins of its address.

use std::collections::BTreeMap;
use std::ops::BitOr;

use super::facts::Line;
use super::flow::calls::Reachable;
use super::flow::graph::{Node, Op, WHOLE_STACK};
use super::flow::lower::solve;
use super::flow::origins::Origin;
use super::flow::program::{Program, Site};
use super::flow::value::{FROM_POINTER, STACK, Set, UNTRACED};
use super::symbol::{CppType, parameter_types};
use crate::ptx::declaration::Space;
use crate::ptx::module::Module;
use crate::ptx::outline::ItemKind;
use crate::ptx::statement::Loc;

/// One memory operand of an instruction, over all the calls that lead to it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Access {
    /// The item of its function.
    pub function: usize,
    /// The position of its instruction in that function.
    pub instruction: usize,
    /// Its position among the operands.
    pub operand: usize,
    /// `None` if the address is generic.
    pub space: Option<Space>,
    /// Whether it reads.
    pub reads: bool,
    /// Whether it writes.
    pub writes: bool,
    /// Its width, for `ld`, `st`, `atom`, `red` and a `cp.async` that is not bulk.
    pub bytes: Option<u32>,
    /// What its address may be an offset from. Of several, some may be mere numbers.
    pub origins: Vec<Origin>,
    /// Whether the address surely comes from one of `origins`.
    pub complete: bool,
}

/// The accesses of an entry and of the functions that it calls directly, in the order of the text.
///
/// Those that name `.local` or `.param` are left out. `None` if there is no such entry.
pub fn accesses(module: &Module, entry: &str) -> Option<Vec<Access>> {
    let traced = Traced::new(module, entry)?;
    let mut merged = BTreeMap::new();
    for (site, trace) in traced.sites() {
        let (_, origins, complete) = merged.entry(site.place).or_insert((site, 0, true));
        *origins |= trace.possible;
        // A function that is called directly may be called through a pointer too.
        let other_callers = traced.program.runs_unknown && site.place.0 != traced.entry;
        let is_global = matches!(site.space, None | Some(Space::Global));
        let address = &traced.program.graph.values[site.address];
        let is_traced = !trace.untraced && (is_global || trace.bases != 0 && !address.number);
        *complete &= is_traced && !traced.stack_is_exposed && !other_callers;
    }
    let access = |(site, origins, complete): (&Site, Set, bool)| Access {
        function: site.place.0,
        instruction: site.place.1,
        operand: site.place.2,
        space: site.space,
        reads: site.reads,
        writes: site.writes,
        bytes: site.bytes,
        origins: traced
            .program
            .origins
            .within(origins)
            .map(|(_, origin)| origin)
            .collect(),
        complete,
    };
    Some(merged.into_values().map(access).collect())
}

/// Where the address of one site comes from.
#[derive(Clone, Copy)]
pub(super) struct Trace {
    /// It is an offset from one of these. Empty if even that is in doubt.
    pub bases: Set,
    /// It may reach these.
    pub possible: Set,
    /// It may also reach whatever has escaped, and memory of no origin.
    pub untraced: bool,
}

impl Trace {
    pub fn is_surely_in(&self, origins: Set) -> bool {
        self.bases != 0 && self.bases & !origins == 0
    }
}

pub(super) struct Traced<'a> {
    pub module: &'a Module,
    pub entry: usize,
    pub reachable: Reachable<'a>,
    pub program: Program,
    traces: Vec<Trace>,
    /// The origins that are surely addresses.
    pub pointers: Set,
    /// The origins that may have been put where they are not followed.
    pub escaped: Set,
    /// Whether the stack may be read or written in ways that are not followed.
    pub stack_is_exposed: bool,
}

impl<'a> Traced<'a> {
    pub fn new(module: &'a Module, symbol: &str) -> Option<Self> {
        let entry = module.find(symbol)?;
        (module.items()[entry].kind == ItemKind::Entry).then_some(())?;
        let reachable = Reachable::from(module, entry)?;
        let mut program = solve(module, &reachable, 0);
        let pointers = sure_pointers(&program, symbol);
        // Knowing which parameters are pointers settles sums of two, and exposes differences.
        let is_open = |site: &Site| {
            let address = &program.graph.values[site.address];
            address.mixed & pointers != 0 || address.bases().count_ones() > 1
        };
        if program.sites.iter().any(is_open) {
            program = solve(module, &reachable, pointers);
        }
        program.unreadable |= !module.has_wide_addresses();

        let divided = divided(&program);
        let traces: Vec<_> = program
            .sites
            .iter()
            .map(|site| trace(&program, site, divided))
            .collect();
        let all_of =
            |node: Node| program.graph.values[node].bases() | program.graph.values[node].mixed;
        let mut escaped = program
            .given_away
            .iter()
            .fold(0, |all, &node| all | all_of(node));
        let (mut any_untraced, mut strays_to_stack) = (program.runs_unknown, false);
        for (site, trace) in program.sites.iter().zip(&traces) {
            if trace.bases != STACK || trace.untraced {
                escaped = site
                    .stored
                    .iter()
                    .fold(escaped, |all, &node| all | all_of(node));
            }
            any_untraced |= trace.untraced;
            strays_to_stack |=
                trace.possible & !program.graph.values[site.address].bases() & STACK != 0;
        }
        let stack_is_exposed = strays_to_stack || any_untraced && escaped & STACK != 0;
        if stack_is_exposed {
            escaped |= all_of(WHOLE_STACK);
        }
        Some(Self {
            module,
            entry,
            reachable,
            program,
            traces,
            pointers,
            escaped,
            stack_is_exposed,
        })
    }

    pub fn sites(&self) -> impl Iterator<Item = (&Site, &Trace)> {
        self.program.sites.iter().zip(&self.traces)
    }

    pub fn line(&self, loc: Option<Loc>) -> Option<Line> {
        Line::at(self.module, loc?)
    }
}

/// The parameters that are divided, which may be how a pointer is rounded.
fn divided(program: &Program) -> Set {
    let bases = |&node: &Node| program.graph.values[node].bases();
    program.dividends.iter().map(bases).fold(0, Set::bitor) & program.origins.params
}

fn trace(program: &Program, site: &Site, divided: Set) -> Trace {
    let address = &program.graph.values[site.address];
    let bases = address.bases();
    if matches!(site.space, Some(Space::Shared | Space::Const)) {
        // Such an address cannot reach global memory, wherever it comes from.
        let variables = program.graph.narrow & !STACK;
        let clean = bases & !variables == 0 && address.mixed & variables & !bases == 0;
        return Trace {
            bases: if clean { bases } else { 0 },
            possible: (bases | address.mixed) & variables,
            untraced: false,
        };
    }
    let untraced = bases == 0 || bases & UNTRACED != 0 || address.number || program.unreadable;
    // In `a / 48 * 48 + b`, either may be the pointer.
    let may_be_rounded = address.pointer == 0 && address.mixed & divided & !bases != 0;
    let may_cross = may_be_rounded
        || address.mixed & FROM_POINTER != 0 && address.mixed & !(bases | FROM_POINTER) != 0;
    let possible = if untraced || may_cross {
        bases | address.mixed
    } else {
        bases
    };
    Trace {
        bases: if may_cross || program.unreadable {
            0
        } else {
            bases
        },
        possible: possible & !FROM_POINTER,
        untraced: untraced || possible & UNTRACED != 0,
    }
}

/// The parameters that are declared as pointers, or are the only base of some address.
fn sure_pointers(program: &Program, symbol: &str) -> Set {
    let mut pointers = 0;
    let mut note = |bases: Set| pointers |= if bases.is_power_of_two() { bases } else { 0 };
    let divided = divided(program);
    for site in &program.sites {
        note(trace(program, site, divided).bases);
    }
    for step in &program.graph.steps {
        let value = &program.graph.values[step.a];
        if matches!(step.op, Op::Convert) && value.mixed & FROM_POINTER == 0 {
            note(value.bases());
        }
    }
    let types = parameter_types(symbol, program.params.len()).unwrap_or_default();
    for (ty, &origins) in types.iter().zip(&program.params) {
        if matches!(ty, CppType::Pointer { .. }) {
            note(origins);
        }
    }
    pointers & program.origins.params
}
