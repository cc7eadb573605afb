//! The facts that hold of an atom by its meaning, and uniform bounds on a polynomial.

use std::rc::Rc;

use super::atoms::{Level, Meaning};
use super::claims::{Claim, Form};
use super::interval::Interval;
use super::poly::{Atom, Poly};
use super::prover::{At, Fact, Lifted, Prover};
use crate::hash::QuickMap;
use crate::values::Operator;

const MAX_CEILINGS: usize = 2;

/// The bounds in each claim that has been looked at. `None` if it does not mention what is sought.
type Extracted = QuickMap<Claim, Option<Vec<Lifted>>>;

impl Prover<'_> {
    /// How an atom is related to earlier ones.
    pub fn definition(&mut self, at: At, atom: Atom) -> Rc<[Fact]> {
        if let Some(facts) = self.defined.get(&(at, atom)) {
            return facts.clone();
        }
        let (own, sure) = (&Poly::from(atom), |poly| Fact::new(poly, Claim::ALWAYS));
        let facts: Rc<[Fact]> = match self.atoms.meaning(atom).clone() {
            Meaning::Thread(axis) => {
                vec![sure(&(&self.index(Meaning::BlockSize(axis)) - own) + -1)]
            }
            Meaning::Block(axis) => vec![sure(&(&self.index(Meaning::GridSize(axis)) - own) + -1)],
            Meaning::Least(a, b) => vec![sure(&a - own), sure(&b - own)],
            Meaning::Greatest(a, b) => vec![sure(own - &a), sure(own - &b)],
            Meaning::Quotient(a, b) => self.of_quotient(at, atom, &a, &b),
            Meaning::Bitwise(operator, a, b) => self.of_bitwise(at, own, operator, &a, &b),
            Meaning::Power(exponent) if self.atoms.level(atom) != Level::Call => {
                let ceilings = self.ceilings(at, &exponent).into_iter();
                ceilings
                    .map(|it| Fact::new(&self.atoms.power(&it.poly) - own, it.given))
                    .collect()
            }
            _ => Vec::new(),
        }
        .into();
        if self.has_steps() {
            self.defined.insert((at, atom), facts.clone());
        }
        facts
    }

    fn of_quotient(&mut self, at: At, atom: Atom, dividend: &Poly, divisor: &Poly) -> Vec<Fact> {
        let own = &Poly::from(atom);
        let (remainder, last) = (dividend - &(divisor * own), divisor + -1);
        let given = self.prove(at, &last);
        let mut facts = vec![
            Fact::new(&last - &remainder, given),
            Fact::new(remainder, given),
        ];
        let is_uniform = self.atoms.is_uniform(divisor);
        if !is_uniform || !self.atoms.range(atom).is_natural() {
            let given = self.prove(at, dividend);
            facts.push(Fact::new(own.clone(), given));
            facts.extend((!is_uniform).then(|| Fact::new(dividend - own, given)));
        }
        facts
    }

    fn of_bitwise(
        &mut self,
        at: At,
        own: &Poly,
        operator: Operator,
        a: &Poly,
        b: &Poly,
    ) -> Vec<Fact> {
        let given = [a, b].map(|it| self.prove(at, it));
        if operator == Operator::And {
            return vec![Fact::new(a - own, given[0]), Fact::new(b - own, given[1])];
        }
        let mut facts = vec![Fact::new(&(a + b) - own, self.claims.all(given))];
        if operator == Operator::Or {
            facts.extend([a, b].map(|it| Fact::new(own - it, Claim::ALWAYS)));
        }
        if let (Some(a), Some(b)) = (self.ceilings(at, a).first(), self.ceilings(at, b).first()) {
            let most = self.atoms.greatest(&a.poly, &b.poly);
            facts.push(Fact::new(
                &self.atoms.ones(&most) - own,
                self.claims.all([a.given, b.given]),
            ));
        }
        facts
    }

    /// How `i / 32` is related to an `i / 8` in the same goal. Compilers write `i / 8 % 4` with both.
    pub fn siblings(&self, goal: &Poly, atom: Atom) -> Vec<Fact> {
        let parts = |atom| match self.atoms.meaning(atom) {
            Meaning::Quotient(dividend, divisor) => Some((dividend, divisor.as_number()?)),
            _ => None,
        };
        let mut facts = Vec::new();
        for other in goal.atoms().filter(|&it| it != atom) {
            if let (Some((a, x)), Some((b, y))) = (parts(atom), parts(other))
                && a == b
                && x.max(y) % x.min(y) == 0
            {
                let (fine, coarse) = if x < y { (atom, other) } else { (other, atom) };
                let ratio = x.max(y) / x.min(y);
                let remainder = &Poly::from(fine) - &(&Poly::from(coarse) * ratio);
                facts.extend(
                    [&-&remainder + (ratio - 1), remainder].map(|it| Fact::new(it, Claim::ALWAYS)),
                );
            }
        }
        facts
    }

    /// The ends of an atom's range, unless its definition says more.
    pub fn limits(&self, atom: Atom) -> impl Iterator<Item = Fact> + use<> {
        let (Interval { low, high }, own) = (self.atoms.range(atom), Poly::from(atom));
        let (has_low, has_high) = match self.atoms.meaning(atom) {
            Meaning::Thread(_) | Meaning::Block(_) | Meaning::Quotient(..) => {
                (low >= Some(0), false)
            }
            Meaning::Least(..) | Meaning::Greatest(..) | Meaning::Choice(..) => {
                (low >= Some(0), false)
            }
            _ => (true, true),
        };
        let low = low.filter(|_| has_low).map(|low| &own + -low);
        let high = high.filter(|_| has_high).map(|high| &-&own + high);
        low.into_iter()
            .chain(high)
            .map(|it| Fact::new(it, Claim::ALWAYS))
    }

    /// Uniform polynomials that are no less than this one.
    pub fn ceilings(&mut self, at: At, poly: &Poly) -> Vec<Lifted> {
        if self.atoms.is_uniform(poly) {
            return vec![poly.clone().into()];
        }
        let sought = self
            .atoms
            .add(Meaning::Sought, Level::Call, Interval::default());
        let claim = self.find(at, &(&sought - poly), false).claim;
        let found = (self.atoms.latest(&sought))
            .and_then(|it| self.extract(claim, it, &mut Extracted::default()));
        found.unwrap_or_default()
    }

    /// Values of `sought` from which on a claim is true, each given what else that needs.
    fn extract(&mut self, claim: Claim, sought: Atom, seen: &mut Extracted) -> Option<Vec<Lifted>> {
        if let Some(known) = seen.get(&claim) {
            return known.clone();
        }
        let found = match self.claims.form(claim).clone() {
            Form::Natural {
                goal,
                constant,
                by: None,
            } if self.claims.goal(goal).has(sought) => {
                let whole = self.claims.goal(goal) + constant;
                let (times, rest) = (whole.cofactor(sought), whole.with(sought, &Poly::default()));
                let poly = self.atoms.quotient(&(&(&times - &rest) + -1), &times);
                Some(vec![Lifted {
                    poly,
                    given: self.prove(At::START, &(&times + -1)),
                }])
            }
            Form::Natural { .. } | Form::Is(..) => None,
            Form::Any(parts) => {
                let lists = Vec::from_iter(
                    parts
                        .into_iter()
                        .filter_map(|it| self.extract(it, sought, seen)),
                );
                (!lists.is_empty()).then(|| self.merged(lists.concat()))
            }
            Form::All(parts) => {
                let (mut lists, mut others) = (Vec::new(), Vec::new());
                for part in parts {
                    match self.extract(part, sought, seen) {
                        Some(list) => lists.push(list),
                        None => others.push(part),
                    }
                }
                let others = self.claims.all(others);
                let mut all = lists.into_iter().reduce(|a, b| self.greatest_of(&a, &b));
                for bound in all.iter_mut().flatten() {
                    bound.given = self.claims.all([bound.given, others]);
                }
                all
            }
        };
        seen.insert(claim, found.clone());
        found
    }

    fn merged(&mut self, bounds: Vec<Lifted>) -> Vec<Lifted> {
        let mut kept: Vec<Lifted> = Vec::new();
        for bound in bounds {
            match kept.iter_mut().find(|it| it.poly == bound.poly) {
                Some(same) => same.given = self.claims.any([same.given, bound.given]),
                None => kept.push(bound),
            }
        }
        kept.truncate(MAX_CEILINGS);
        kept
    }

    fn greatest_of(&mut self, a: &[Lifted], b: &[Lifted]) -> Vec<Lifted> {
        let pairs = a
            .iter()
            .flat_map(|a| b.iter().map(move |b| (a, b)))
            .take(MAX_CEILINGS);
        let greatest = |(a, b): (&Lifted, &Lifted)| Lifted {
            poly: self.atoms.greatest(&a.poly, &b.poly),
            given: self.claims.all([a.given, b.given]),
        };
        pairs.map(greatest).collect()
    }
}
