//! The facts that hold on every trip of a loop, which are shown by induction.

use super::atoms::{Level, Meaning};
use super::claims::Claim;
use super::poly::{Atom, Poly};
use super::prover::{At, Fact, Mode, Prover};
use crate::ir::{Comparison, LoopId, Op, Value};
use crate::values::{Expr, Node};

/// Of a loop's tests, only so many are used.
const MAX_TESTS: usize = 4;

/// The one atom of a test that its loop changes.
#[derive(Clone, Copy)]
struct Clock {
    atom: Atom,
    /// What each trip multiplies it by. `None` for the iteration itself.
    factor: Option<i128>,
}

impl Clock {
    fn first(self) -> Poly {
        Poly::number(self.factor.map_or(0, |_| 1))
    }

    /// A positive multiple of what a polynomial was on the trip before.
    fn before(self, poly: &Poly) -> Poly {
        let times = poly.cofactor(self.atom);
        match self.factor {
            None => poly - &times,
            Some(factor) => &(poly * factor) - &(&(&times * &self.atom.into()) * (factor - 1)),
        }
    }
}

impl Prover<'_> {
    /// What is known at a loop's header, given what is known on the way in.
    pub fn enter(&mut self, mut at: At, of: LoopId) -> At {
        let (kernel, exprs) = (self.kernel, self.exprs);
        self.index(Meaning::Iteration(of));
        let exits = self
            .values
            .trips(of)
            .exits
            .iter()
            .filter(|it| it.is_on_every_trip);
        let tests = exits
            .filter_map(|it| it.stays)
            .flat_map(|it| exprs.conjuncts(it));
        let header = kernel[of].header;
        let changes = |leaf: &Node| match *leaf {
            Node::Opaque(value) => kernel[value].block >= header,
            Node::Iteration(other) => kernel[other].header > header,
            _ => false,
        };
        let is_counted =
            |&test: &Expr| !exprs.is_known_before(test, header) && !exprs.mentions(test, changes);
        for test in tests.filter(is_counted).take(MAX_TESTS) {
            let fact = match self.comparison(test, true) {
                Some((Comparison::Ne, _, a, b)) => self.until_equal(at, of, [a, b]),
                Some((Comparison::Lt | Comparison::Le, ..)) => self.while_ordered(at, of, test),
                _ => None,
            };
            at = fact.map_or(at, |fact| self.with_facts(at, vec![fact]));
        }
        for phi in kernel[header]
            .values()
            .take_while(|&it| kernel[it].op == Op::Phi)
        {
            at = self
                .shrinks(at, of, phi)
                .map_or(at, |facts| self.with_facts(at, facts));
        }
        at
    }

    /// The clock of a polynomial that is linear in it.
    fn clock(&mut self, poly: &Poly, of: LoopId) -> Option<Clock> {
        let (atom, level) = (
            self.atoms.latest(poly)?,
            Level::Code(self.kernel[of].header.0, false),
        );
        let is_alone = poly
            .atoms()
            .all(|it| it == atom || self.atoms.level(it) < level);
        (is_alone && !poly.cofactor(atom).has(atom)).then_some(())?;
        let iteration = self.index(Meaning::Iteration(of));
        let factor = match self.atoms.meaning(atom) {
            &Meaning::Iteration(own) if own == of => None,
            Meaning::Power(amount) => Some(
                1 << amount
                    .over(&iteration)?
                    .as_number()
                    .filter(|it| (1..32).contains(it))?,
            ),
            _ => return None,
        };
        Some(Clock { atom, factor })
    }

    /// A counter that is tested against one value gets no further than that.
    fn until_equal(&mut self, at: At, of: LoopId, sides: [Expr; 2]) -> Option<Fact> {
        let gap = self
            .difference(at, sides, Mode::Hopeful(self.kernel[of].header))
            .poly;
        let clock = self.clock(&gap, of).filter(|it| it.factor.is_none())?;
        let last = self.steps_to_zero(
            at,
            &gap.with(clock.atom, &clock.first()),
            &gap.cofactor(clock.atom),
        )?;
        let poly = &last.poly - &clock.atom.into();
        let inside = self.with_facts(at, vec![Fact::new(poly.clone(), last.given)]);
        let checked = self.difference(inside, sides, Mode::Precise);
        (checked.poly == gap).then(|| Fact::new(poly, self.claims.all([last.given, checked.given])))
    }

    /// The test held on the trip before. If that keeps it from wrapping on this one, it never wraps.
    fn while_ordered(&mut self, at: At, of: LoopId, test: Expr) -> Option<Fact> {
        let hopeful = Mode::Hopeful(self.kernel[of].header);
        let order = self.facts_of(at, test, true, hopeful).first()?.poly.clone();
        let clock = self.clock(&order, of)?;
        let (before, moved) = (
            clock.before(&order),
            &Poly::from(clock.atom) - &clock.first(),
        );
        let first_trip = vec![-&moved];
        let later_trips = vec![before.clone(), &moved + (1 - clock.factor.unwrap_or(2))];
        let mut given = Vec::new();
        for known in [first_trip, later_trips] {
            let there = self.with_facts(
                at,
                known
                    .into_iter()
                    .map(|it| Fact::new(it, Claim::ALWAYS))
                    .collect(),
            );
            let facts = self.facts_of(there, test, true, Mode::Precise);
            given.push(facts.first().filter(|it| it.poly == order)?.given);
        }
        let given = self.claims.all(given);
        self.stays.insert(test, vec![Fact::new(order, given)]);

        // Compilers test before the loop what would have been tested on a trip before the first.
        let (before, is_rounded) = self.rounded(at, &before.reduced(), clock);
        let mut fact = self.fact_if(at, before.clone(), &before.with(clock.atom, &clock.first()));
        fact.given = self.claims.all([fact.given, given, is_rounded]);
        Some(fact)
    }

    /// A loop that is unrolled after its remainder has its bound in whole trips, though no test says so.
    fn rounded(&mut self, at: At, poly: &Poly, clock: Clock) -> (Poly, Claim) {
        let stride = -&poly.cofactor(clock.atom);
        let (trips, rest) = poly.divided(&stride);
        let has_quotient = trips
            .atoms()
            .any(|it| matches!(self.atoms.meaning(it), Meaning::Quotient(..)));
        if has_quotient && !rest.is_zero() && stride.sign() == Some(1) {
            for most in [-1, 0] {
                if let Some(is_below) =
                    self.prove_always(at, &(&(&(&stride * (most + 1)) - &rest) + -1))
                {
                    let moves = self.prove(at, &(&stride + -1));
                    return (&trips + most, self.claims.all([is_below, moves]));
                }
            }
        }
        (poly.clone(), Claim::ALWAYS)
    }

    /// A phi with no closed form may still lie between 0 and its start, as `live = (live + 1) / 2` does.
    fn shrinks(&mut self, at: At, of: LoopId, phi: Value) -> Option<Vec<Fact>> {
        let (kernel, exprs, own) = (self.kernel, self.exprs, self.values.of(phi));
        (*exprs.node(own) == Node::Opaque(phi) && (2..=8).contains(&kernel[phi].ty.size))
            .then_some(())?;
        let header = kernel[of].header;
        let ways = kernel[header].predecessors.iter().zip(&kernel[phi].args);
        let (back, entering): (Vec<_>, Vec<_>) = ways.partition(|it| kernel[of].contains(*it.0));
        let ([(_, start)], [(_, next)]) = (&entering[..], &back[..]) else {
            return None;
        };
        let (start, next) = (self.values.of(**start), self.values.of(**next));
        let is_other = |leaf: &Node| matches!(*leaf, Node::Opaque(value) if value != phi && kernel[value].block >= header);
        (exprs.is_known_before(start, header) && !exprs.mentions(next, is_other)).then_some(())?;

        let sign = self.reading(own);
        let (now, start) = (
            self.bits(own, sign),
            self.exact(at, start, sign, Mode::Precise),
        );
        let facts = |value: &Poly, given| {
            vec![
                Fact::new(value.clone(), given),
                Fact::new(&start.poly - value, given),
            ]
        };
        let inside = self.with_facts(at, facts(&now, Claim::ALWAYS));
        let next = self.lift(inside, next, Mode::Precise);
        let mut given = vec![start.given, next.given, self.prove(at, &start.poly)];
        for kept in facts(&next.poly, Claim::ALWAYS) {
            given.push(self.prove_always(inside, &kept.poly)?);
        }
        Some(facts(&now, self.claims.all(given)))
    }
}
