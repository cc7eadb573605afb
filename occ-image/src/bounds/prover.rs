//! The state of one proof while it is worked out.

use std::collections::BTreeSet;
use std::rc::Rc;

use super::atoms::{Atoms, Level, Meaning};
use super::claims::{Claim, Claims};
use super::interface::Buffer;
use super::interval::Interval;
use super::leaves::{Arguments, readings};
use super::poly::{Atom, Poly};
use crate::hash::QuickMap;
use crate::ir::{AccessKind, BlockId, Kernel, Source};
use crate::values::{Expr, Exprs, Sign, Values};

/// Steps for a whole entry, and more for each of its instructions. What is left after them is undecided.
const BASE_STEPS: usize = 30_000;
const STEPS_PER_INSTRUCTION: usize = 8;
/// One access takes no more, so that a hard one leaves some for the others.
const STEPS_PER_ACCESS: usize = 6000;

/// A place in the kernel, as all that is known there: a position in [`Prover::contexts`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct At(pub u32);

impl At {
    pub const START: Self = Self(0);
}

/// What is known at one place, beyond what is known at an earlier one.
#[derive(Default)]
pub(super) struct Context {
    pub parent: Option<At>,
    /// Each with its latest atom.
    pub facts: Vec<(Atom, Fact)>,
    /// The predicate that holds here, with the value that it has and the facts that it gives.
    pub test: Option<(Expr, bool, Vec<Fact>)>,
    /// That no thread passes the test, once that is asked.
    pub unreached: Option<Claim>,
}

/// A polynomial that is not negative, in the calls of which a claim is true.
#[derive(Clone, Debug)]
pub(super) struct Fact {
    pub poly: Poly,
    pub given: Claim,
    /// Whether that claim may well be false in an ordinary call.
    pub is_guess: bool,
}

impl Fact {
    pub fn new(poly: Poly, given: Claim) -> Self {
        Self {
            poly,
            given,
            is_guess: false,
        }
    }
}

/// A polynomial for an expression, in the calls of which a claim is true.
#[derive(Clone, Debug)]
pub(super) struct Lifted {
    pub poly: Poly,
    pub given: Claim,
}

impl From<Poly> for Lifted {
    fn from(poly: Poly) -> Self {
        Self {
            poly,
            given: Claim::ALWAYS,
        }
    }
}

/// How an expression becomes a polynomial.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Mode {
    /// It is followed wherever it may not wrap.
    Precise,
    /// What a clamp, a mask or a remainder is applied to may be anything.
    Coarse,
    /// What the loop with this header changes is taken not to wrap. The result is only a guess.
    Hopeful(BlockId),
}

/// A proof that a polynomial is not negative.
#[derive(Clone, Copy, Debug)]
pub(super) struct Found {
    pub claim: Claim,
    /// Whether it rests only on what is true of any ordinary call, so that no other need be looked for.
    pub is_settled: bool,
}

pub(super) struct Prover<'k> {
    pub kernel: &'k Kernel,
    pub values: &'k Values,
    pub exprs: &'k Exprs,
    pub arguments: Arguments,
    pub readings: QuickMap<Expr, Sign>,
    pub tensor_copies: BTreeSet<Source>,
    pub atoms: Atoms,
    pub claims: Claims,
    pub contexts: Vec<Context>,
    pub of_block: Vec<Option<At>>,
    pub assumed: QuickMap<(At, Expr, bool), At>,
    /// What each test that keeps a thread in a loop says, given that induction shows it not to wrap.
    pub stays: QuickMap<Expr, Vec<Fact>>,
    pub lifted: QuickMap<(At, Expr, Mode), Lifted>,
    pub found: QuickMap<(At, bool, Poly), Found>,
    pub defined: QuickMap<(At, Atom), Rc<[Fact]>>,
    pub steps_left: usize,
    /// The values of `steps_left` at which the present access, and the present search, are given up.
    access_stop: usize,
    pub stop: usize,
    pub depth: u32,
}

impl<'k> Prover<'k> {
    pub fn new(kernel: &'k Kernel, values: &'k Values, buffers: &[Buffer]) -> Self {
        let maps = kernel
            .accesses()
            .filter(|it| it.1.kind == AccessKind::TensorMap);
        let mut prover = Self {
            kernel,
            values,
            exprs: values.exprs(),
            arguments: Arguments {
                buffers: buffers.to_vec(),
                numbers: Vec::new(),
            },
            readings: readings(values.exprs()),
            tensor_copies: maps.map(|it| kernel[it.0].source).collect(),
            atoms: Atoms::default(),
            claims: Claims::new(),
            contexts: vec![Context::default()],
            of_block: vec![None; kernel.blocks.len()],
            assumed: QuickMap::default(),
            stays: QuickMap::default(),
            lifted: QuickMap::default(),
            found: QuickMap::default(),
            defined: QuickMap::default(),
            steps_left: BASE_STEPS + STEPS_PER_INSTRUCTION * kernel.instructions.len(),
            access_stop: 0,
            stop: 0,
            depth: 0,
        };
        // They come before whatever else is of their levels.
        for axis in 0..3 {
            prover.index(Meaning::Thread(axis));
            prover.index(Meaning::Block(axis));
        }
        prover
    }

    /// The atom of an index or of a size of the launch.
    pub fn index(&mut self, meaning: Meaning) -> Poly {
        let threads = |axis: u8| MAX_BLOCK[usize::from(axis)].into();
        let blocks = |axis: u8| MAX_GRID[usize::from(axis)].into();
        let (level, range) = match meaning {
            Meaning::BlockSize(axis) => (Level::Call, Interval::new(1, threads(axis))),
            Meaning::GridSize(axis) => (Level::Call, Interval::new(1, blocks(axis))),
            Meaning::SmemSize => (Level::Call, Interval::new(0, u32::MAX.into())),
            Meaning::Thread(axis) => (Level::Thread, Interval::new(0, threads(axis) - 1)),
            Meaning::Block(axis) => (Level::Block, Interval::new(0, blocks(axis) - 1)),
            Meaning::Iteration(of) => {
                let level = Level::Code(self.kernel[of].header.0, false);
                (
                    level,
                    Interval {
                        low: Some(0),
                        high: None,
                    },
                )
            }
            _ => return Poly::LOST,
        };
        self.atoms.add(meaning, level, range)
    }

    /// A place, and the nearest that lead to it.
    pub fn way_to(&self, at: At) -> impl Iterator<Item = At> {
        const MAX_LOOKED_BACK: usize = 128;
        std::iter::successors(Some(at), |it| self.contexts[it.0 as usize].parent)
            .take(MAX_LOOKED_BACK)
    }

    /// The facts of a place whose latest atom this is, from the nearest.
    pub fn facts_on(&self, at: At, atom: Atom) -> Vec<Fact> {
        const MAX_FACTS: usize = 12;
        let all = self
            .way_to(at)
            .flat_map(|it| &self.contexts[it.0 as usize].facts);
        all.filter(|it| it.0 == atom)
            .take(MAX_FACTS)
            .map(|it| it.1.clone())
            .collect()
    }

    /// Gives the next access its share of the steps.
    pub fn start_access(&mut self) {
        self.access_stop = self.steps_left.saturating_sub(STEPS_PER_ACCESS);
    }

    pub fn has_steps(&self) -> bool {
        self.steps_left > self.stop.max(self.access_stop)
    }

    /// Takes one step, unless there are none left.
    pub fn step(&mut self) -> bool {
        let has_more = self.has_steps();
        self.steps_left -= usize::from(has_more);
        has_more
    }
}

/// CUDA's limits, which [`Values`] relies on too.
pub(super) const MAX_BLOCK: [u32; 3] = [1024, 1024, 64];
pub(super) const MAX_GRID: [u32; 3] = [i32::MAX as u32, 65_535, 65_535];
