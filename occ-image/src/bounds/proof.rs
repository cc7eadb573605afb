//! What is worked out once for an entry and a binding.

use std::cell::Cell;

use super::accesses::Region;
use super::assemble::Assembler;
use super::atoms::{Lent, MAX_ADDRESS};
use super::claims::Claim;
use super::formula::Formula;
use super::interface::{Buffer, Call, Number, Undecided, Verdict};
use super::leaves::Arguments;
use super::program::{Evaluation, Program};
use super::prover::{At, MAX_BLOCK, MAX_GRID, Prover};
use super::suspects::{Suspect, Suspects, region};
use super::witness::Search;
use crate::hash::QuickMap;
use crate::ir::{AccessKind, Kernel, Object, ObjectId, Value};
use crate::ptx::{Module, Space};
use crate::rewrite::VariableSize;
use crate::values::{Address, Exprs, Origin, Values};

/// The accesses of any further kind share the last bit of a set.
const MAX_GROUPS: usize = 64;
const MAX_SUSPECTS: usize = 512;
/// The search for a witness evaluates about so many leaves of expressions in one call.
const MAX_LEAVES: u32 = 20_000;

/// Decides which accesses of an entry stay in bounds in a call.
///
/// It speaks only of [`Op::Access`](crate::ir::Op::Access). Whatever else may touch memory, such as a call or an
/// instruction that is not known, is for the caller to refuse.
#[derive(Clone, Debug)]
pub struct Proof {
    exprs: Exprs,
    pub(super) arguments: Arguments,
    pub(super) program: Program,
    pub(super) groups: Vec<Group>,
    suspects: Vec<Watched>,
    /// What may be the sizes that it needs.
    pub(super) formulas: Vec<(Lent, Formula)>,
}

/// Accesses that are proved together or not at all. They are one bit of an [`Undecided`].
#[derive(Clone, Debug)]
pub(super) struct Group {
    pub kind: Kind,
    pub test: u16,
    /// Whether no witness can be found for one of them.
    pub has_unwatched: bool,
    accesses: Vec<Value>,
}

/// What the accesses of a group have in common. A copy is compiled for each set, so there are few.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Kind {
    /// What they may touch of the memory that a call lends.
    pub reach: Vec<Lent>,
    /// Whether there is a bound, and not only calls that make none of them.
    has_bound: bool,
    /// Whether each is a load, a store or an atomic, which are cheap to test.
    is_plain: bool,
}

/// An access for which a witness can be found.
#[derive(Clone, Debug)]
struct Watched {
    suspect: Suspect,
    group: usize,
    /// The tests that it stays in bounds, and that it does not lie before its region.
    tests: [u16; 2],
}

/// A group while its claims are gathered, by the places at which they are made.
struct Gathered {
    kind: Kind,
    accesses: Vec<Value>,
    claims: Vec<(At, Claim)>,
}

impl Proof {
    pub(crate) fn new(
        module: &Module,
        kernel: &Kernel,
        values: &Values,
        buffers: &[Buffer],
        variable_size: VariableSize<'_>,
    ) -> Self {
        let variables = Vec::from_iter(
            (0..)
                .zip(&kernel.objects)
                .map(|(id, it)| variable(ObjectId(id), it, variable_size)),
        );
        let (mut prover, finder) = (
            Prover::new(kernel, values, buffers),
            Suspects::new(module, kernel, values, &variables),
        );
        let (mut gathered, mut positions, mut suspects) =
            (Vec::new(), QuickMap::default(), Vec::new());
        for (value, access) in kernel.accesses() {
            let Some(address) = values.address(value) else {
                continue;
            };
            prover.start_access();
            let at = prover.place_of(value, access);
            let safety = prover.safety(at, value, access, address, &variables);
            if safety.whole == Claim::ALWAYS {
                continue;
            }
            let kind = Kind {
                reach: reach(address, access.space, &prover.arguments, &variables),
                has_bound: safety.whole != Claim::NEVER,
                is_plain: matches!(
                    access.kind,
                    AccessKind::Load | AccessKind::Store | AccessKind::Atomic(_)
                ),
            };
            let group = *positions.entry(kind).or_insert_with_key(|kind| {
                gathered.push(Gathered {
                    kind: kind.clone(),
                    accesses: Vec::new(),
                    claims: Vec::new(),
                });
                gathered.len() - 1
            });
            gathered[group].accesses.push(value);
            gathered[group].claims.push((at, safety.whole));
            if suspects.len() < MAX_SUSPECTS {
                suspects.extend(
                    finder
                        .of(value, access, address, &mut prover.arguments)
                        .map(|it| (it, group, safety)),
                );
            }
        }
        let claims = Vec::from_iter(
            gathered
                .iter_mut()
                .map(|it| joined(&mut prover, &mut it.claims)),
        );

        let mut assembler = Assembler::new(&mut prover);
        let is_watched = |access: &Value| {
            suspects
                .binary_search_by_key(access, |it| it.0.value)
                .is_ok()
        };
        let groups = (gathered.into_iter().zip(claims))
            .map(|(Gathered { kind, accesses, .. }, claim)| Group {
                kind,
                test: assembler.add(claim),
                has_unwatched: !accesses.iter().all(is_watched),
                accesses,
            })
            .collect();
        let suspects = (suspects.into_iter())
            .map(|(suspect, group, safety)| Watched {
                suspect,
                group,
                tests: [safety.whole, safety.start].map(|it| assembler.add(it)),
            })
            .collect();
        let Assembler {
            program, naturals, ..
        } = assembler;
        Self {
            exprs: values.exprs().clone(),
            formulas: Formula::candidates(&naturals, &prover.atoms, buffers),
            arguments: prover.arguments,
            program,
            groups,
            suspects,
        }
    }

    /// The bytes of the arguments on which a verdict depends.
    pub fn numbers(&self) -> &[Number] {
        &self.arguments.numbers
    }

    /// The accesses that a call's numbers do not prove. It is quick, and allocates nothing.
    pub fn undecided(&self, call: &Call<'_>) -> Undecided {
        self.evaluate(call, |evaluation| self.failures(evaluation))
            .unwrap_or_else(|| self.set(|_| true))
    }

    /// Like [`undecided`](Self::undecided), and it looks for a witness where a bound fails. It allocates only for one that it finds.
    pub fn judge(&self, call: &Call<'_>) -> Verdict {
        let verdict = self.evaluate(call, |evaluation| {
            let undecided = self.failures(evaluation);
            if undecided == Undecided::NONE {
                return Verdict::Proved;
            }
            let (exprs, arguments, budget) = (&self.exprs, &self.arguments, &Cell::new(MAX_LEAVES));
            let mut suspects = self
                .suspects
                .iter()
                .filter(|it| bit(it.group).is_within(undecided));
            let witness = suspects.find_map(|Watched { suspect, tests, .. }| {
                (budget.get() > 0 && !evaluation.holds(tests[0])).then_some(())?;
                Search {
                    exprs,
                    arguments,
                    call,
                    suspect,
                    budget,
                    first_fault: None,
                }
                .run(!evaluation.holds(tests[1]))
            });
            witness.map_or(Verdict::Undecided(undecided), |it| {
                Verdict::Strays(Box::new(it))
            })
        });
        verdict.unwrap_or_else(|| match self.set(|_| true) {
            Undecided::NONE => Verdict::Proved,
            all => Verdict::Undecided(all),
        })
    }

    /// The accesses that are undecided in every call that may make them.
    pub fn never_proved(&self) -> Undecided {
        self.set(|group| !group.kind.has_bound)
    }

    /// The accesses in a set, in order. [`Undecided::ALL`] leaves out those that no call can make stray.
    pub fn accesses(&self, set: Undecided) -> Vec<Value> {
        let groups = self
            .groups
            .iter()
            .enumerate()
            .filter(|it| bit(it.0).is_within(set));
        let mut all = Vec::from_iter(groups.flat_map(|it| it.1.accesses.iter().copied()));
        all.sort_unstable();
        all
    }

    /// `None` for a call past the limits that the proof relies on, which no GPU would run.
    pub(super) fn evaluate<T>(
        &self,
        call: &Call<'_>,
        ask: impl FnOnce(&mut Evaluation<'_>) -> T,
    ) -> Option<T> {
        let fits = |sizes: [u32; 3], limits: [u32; 3]| {
            (0..3).all(|axis| (1..=limits[axis]).contains(&sizes[axis]))
        };
        let highest = call
            .buffers
            .iter()
            .fold(0, |all, it| all | it.address | it.bytes);
        let is_usual =
            fits(call.block, MAX_BLOCK) && fits(call.grid, MAX_GRID) && highest <= MAX_ADDRESS;
        is_usual.then(|| {
            self.program
                .evaluate(&self.exprs, &self.arguments, call, ask)
        })
    }

    fn failures(&self, evaluation: &mut Evaluation<'_>) -> Undecided {
        self.set(|group| !evaluation.holds(group.test))
    }

    fn set(&self, mut has: impl FnMut(&Group) -> bool) -> Undecided {
        let groups = self.groups.iter().enumerate().filter(|it| has(it.1));
        groups.fold(Undecided::NONE, |all, it| all.union(bit(it.0)))
    }
}

fn bit(group: usize) -> Undecided {
    Undecided(1 << group.min(MAX_GROUPS - 1))
}

fn variable(id: ObjectId, object: &Object, variable_size: VariableSize<'_>) -> Option<Region> {
    let is_of_module =
        object.local.is_none() && matches!(object.space, Space::Global | Space::Const);
    let loaded = is_of_module.then(|| variable_size(&object.name)).flatten();
    match loaded.or(object.size) {
        Some(size) => Some(Region::Variable(id, size as u64)),
        None => (object.space == Space::Shared).then_some(Region::Lent(Lent::DynamicShared)),
    }
}

/// The lent memory that an address may lead into.
fn reach(
    address: &Address,
    space: Option<Space>,
    arguments: &Arguments,
    variables: &[Option<Region>],
) -> Vec<Lent> {
    if let Some(region) = region(address, arguments, variables) {
        return Vec::from_iter(if let Region::Lent(lent) = region {
            Some(lent)
        } else {
            None
        });
    }
    let leads_to = |lent: Lent, origin: &Origin| match (*origin, lent) {
        (Origin::Param { index, .. }, Lent::Buffer(buffer)) => arguments.buffers[buffer]
            .place
            .is_some_and(|it| it.param == index as usize),
        (Origin::Param { .. }, Lent::DynamicShared) => false,
        (Origin::Object(object), _) => variables[object.index()] == Some(Region::Lent(lent)),
        (Origin::Loaded | Origin::Unknown, _) => true,
    };
    let buffers = (0..arguments.buffers.len()).map(|it| (Lent::Buffer(it), Space::Global));
    let all = buffers.chain([(Lent::DynamicShared, Space::Shared)]);
    let reached = all.filter(|&(lent, own)| {
        space.is_none_or(|it| it == own) && address.origins.iter().any(|it| leads_to(lent, it))
    });
    reached.map(|it| it.0).collect()
}

/// That at each place, all its accesses stay in bounds or no thread gets there.
fn joined(prover: &mut Prover<'_>, claims: &mut [(At, Claim)]) -> Claim {
    claims.sort_by_key(|it| it.0.0);
    let places = Vec::from_iter(claims.chunk_by(|a, b| a.0 == b.0).map(|here| {
        prover.start_access();
        let (inside, unreached) = (
            prover.claims.all(here.iter().map(|it| it.1)),
            prover.unreached(here[0].0, None),
        );
        prover.claims.any([inside, unreached])
    }));
    prover.claims.all(places)
}
