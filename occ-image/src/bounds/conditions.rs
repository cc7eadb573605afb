//! The facts that the conditions on the way to a block give.

use super::atoms::{Level, Meaning};
use super::claims::{Claim, Form};
use super::poly::{Atom, Poly};
use super::prover::{At, Context, Fact, Lifted, Mode, Prover};
use crate::ir::{BlockId, Comparison};
use crate::values::{Expr, Node, Sign};

/// One test gives no more facts, with those that follow from it.
const MAX_FACTS: usize = 12;
/// Of the tests on the way to a place, only the nearest can show that no thread gets there.
const MAX_TESTS: usize = 24;

impl Prover<'_> {
    /// What is known in a block.
    pub fn context(&mut self, block: BlockId) -> At {
        let after = |it: &BlockId| self.values.arrival(*it)?.after;
        let way = std::iter::successors(Some(block), after);
        let new = Vec::from_iter(way.take_while(|it| self.of_block[it.index()].is_none()));
        for &block in new.iter().rev() {
            let arrival = self.values.arrival(block);
            let mut at = arrival
                .and_then(|it| self.of_block[it.after?.index()])
                .unwrap_or(At::START);
            if let Some(condition) = arrival.and_then(|it| it.condition) {
                at = self.assume(at, condition, true);
            }
            if let Some(entered) = self.kernel.loop_at(block) {
                at = self.enter(at, entered);
            }
            self.of_block[block.index()] = Some(at);
        }
        self.of_block[block.index()].unwrap_or(At::START)
    }

    /// The place where a predicate has a value too.
    pub fn assume(&mut self, at: At, predicate: Expr, value: bool) -> At {
        match *self.exprs.node(predicate) {
            Node::Constant(_) => return at,
            Node::Not(opposite) if !(value && self.stays.contains_key(&predicate)) => {
                return self.assume(at, opposite, !value);
            }
            Node::Both(a, b) if value => {
                let at = self.assume(at, a, true);
                return self.assume(at, b, true);
            }
            _ => {}
        }
        if let Some(&known) = self.assumed.get(&(at, predicate, value)) {
            return known;
        }
        let facts = match self.stays.get(&predicate).filter(|_| value) {
            Some(facts) => facts.clone(),
            None => self.facts_of(at, predicate, value, Mode::Precise),
        };
        let new = self.with_facts(at, facts.clone());
        self.contexts[new.0 as usize].test = Some((predicate, value, facts));
        self.assumed.insert((at, predicate, value), new);
        new
    }

    /// A new place, where these hold too.
    pub fn with_facts(&mut self, at: At, facts: Vec<Fact>) -> At {
        let (mut pending, mut kept) = (facts, Vec::new());
        let mut next = 0;
        while let Some(fact) = pending.get(next).filter(|_| kept.len() < MAX_FACTS) {
            next += 1;
            let fact = Fact {
                poly: self.tightened(&fact.poly),
                ..*fact
            };
            let says_nothing =
                fact.given == Claim::NEVER || self.atoms.interval(&fact.poly).is_natural();
            if let Some(atom) = self.atoms.latest(&fact.poly).filter(|_| !says_nothing) {
                pending.extend(self.consequences(at, &fact, atom));
                kept.push((atom, fact));
            }
        }
        self.contexts.push(Context {
            parent: Some(at),
            facts: kept,
            ..Context::default()
        });
        At(self.contexts.len() as u32 - 1)
    }

    /// `4 * i <= n` says that `i <= n / 4`, rounded down.
    pub fn tightened(&mut self, poly: &Poly) -> Poly {
        let poly = poly.reduced();
        let varying = poly.part(|it, _| self.atoms.varies(it));
        match varying.content() {
            0 | 1 => poly,
            unit => {
                &varying.floored(unit)
                    + &self
                        .atoms
                        .quotient(&(&poly - &varying), &Poly::number(unit))
            }
        }
    }

    /// What a fact says of earlier atoms, as `t < s` does of `t` if `s <= n`.
    fn consequences(&mut self, at: At, fact: &Fact, atom: Atom) -> Vec<Fact> {
        let own = fact.poly.cofactor(atom);
        let Some(sign) = own
            .sign()
            .filter(|_| self.atoms.level(atom) != Level::Call && !own.has(atom))
        else {
            return Vec::new();
        };
        let mut others = self.facts_on(at, atom);
        if !matches!(self.atoms.meaning(atom), Meaning::Block(_)) {
            others.extend(self.definition(at, atom).iter().cloned());
            others.extend(
                self.limits(atom)
                    .filter(|_| sign < 0 && self.atoms.range(atom).is_natural()),
            );
        }
        let mut all = Vec::new();
        for other in others {
            let (a, b) = (&own * sign, &other.poly.cofactor(atom) * -sign);
            if b.sign() != Some(1) || b.has(atom) {
                continue;
            }
            let (x, y) = match (b.over(&a), a.over(&b)) {
                (Some(x), _) => (x, Poly::number(1)),
                (_, Some(y)) => (Poly::number(1), y),
                _ => (b, a),
            };
            let poly = &(&x * &fact.poly) + &(&y * &other.poly);
            if !self.atoms.is_uniform(&poly)
                && self.atoms.is_uniform(&x)
                && self.atoms.is_uniform(&y)
            {
                let given = [
                    fact.given,
                    other.given,
                    self.prove(at, &x),
                    self.prove(at, &y),
                ];
                all.push(Fact {
                    poly,
                    given: self.claims.all(given),
                    is_guess: fact.is_guess || other.is_guess,
                });
            }
        }
        all
    }

    /// A predicate with a value, as one comparison.
    pub fn comparison(
        &self,
        predicate: Expr,
        value: bool,
    ) -> Option<(Comparison, Sign, Expr, Expr)> {
        let (test, sign, a, b) = self.exprs.as_comparison(predicate)?;
        Some(match (test, value) {
            (_, true) => (test, sign, a, b),
            (Comparison::Eq, _) => (Comparison::Ne, sign, a, b),
            (Comparison::Ne, _) => (Comparison::Eq, sign, a, b),
            (Comparison::Lt, _) => (Comparison::Le, sign, b, a),
            _ => (Comparison::Lt, sign, b, a),
        })
    }

    /// What a comparison says. For an order, the first fact is that order.
    pub fn facts_of(&mut self, at: At, predicate: Expr, value: bool, mode: Mode) -> Vec<Fact> {
        let Some((test, sign, a, b)) = self.comparison(predicate, value).filter(|_| self.step())
        else {
            return Vec::new();
        };
        if matches!(test, Comparison::Eq | Comparison::Ne) {
            return self.of_equality(at, test == Comparison::Eq, [a, b], mode);
        }
        let (gap, modulus) = (
            i128::from(test == Comparison::Lt),
            1_i128 << self.exprs.bits(a),
        );
        let large = self.exact(at, b, sign, mode);
        let is_hoped = matches!(self.mode_for(a, mode), Mode::Hopeful(_));
        if sign == Sign::Unsigned && !is_hoped && self.exprs.as_constant(a).is_none() {
            // `0 <= i && i < n` is one unsigned test, so a negative number must not be taken for one that wraps.
            for small in [self.lift(at, a, mode), self.bits(a, Sign::Signed).into()] {
                let below = self.prove(at, &(&-&small.poly + (modulus - 1)));
                let given = self.claims.all([small.given, large.given, below]);
                let is_natural = self.prove_always(at, &small.poly).is_some();
                let fails = if is_natural {
                    Claim::ALWAYS
                } else {
                    self.prove(at, &(&(&small.poly - &large.poly) + (modulus - 1 + gap)))
                };
                if given != Claim::NEVER && fails != Claim::NEVER {
                    let order = Fact::new(&(&large.poly - &small.poly) + -gap, given);
                    let natural = (!is_natural)
                        .then(|| Fact::new(small.poly, self.claims.all([given, fails])));
                    return [order].into_iter().chain(natural).collect();
                }
            }
        }
        let small = self.exact(at, a, sign, mode);
        vec![Fact::new(
            &(&large.poly - &small.poly) + -gap,
            self.claims.all([small.given, large.given]),
        )]
    }

    fn of_equality(&mut self, at: At, is_equal: bool, sides: [Expr; 2], mode: Mode) -> Vec<Fact> {
        let Lifted { poly, given } = self.difference(at, sides, mode);
        let both = [poly.clone(), -&poly];
        if is_equal {
            let most = (1_i128 << self.exprs.bits(sides[0])) - 1;
            return Vec::from(both.map(|it| {
                let is_near = self.prove(at, &(&it + most));
                Fact::new(it, self.claims.all([given, is_near]))
            }));
        }
        let mut facts = Vec::new();
        for side in both {
            let mut fact = self.fact_if(at, &side + -1, &side);
            fact.given = self.claims.all([fact.given, given]);
            if !fact.is_guess {
                return vec![fact];
            }
            facts.push(fact);
        }
        facts
    }

    /// A polynomial with the low bits of the difference of two expressions.
    pub fn difference(&mut self, at: At, sides: [Expr; 2], mode: Mode) -> Lifted {
        let [a, b] = sides.map(|it| self.lift(at, it, mode));
        Lifted {
            poly: &a.poly - &b.poly,
            given: self.claims.all([a.given, b.given]),
        }
    }

    /// That no thread gets to a place, as it fails one of the tests since an earlier place.
    pub fn unreached(&mut self, at: At, since: Option<At>) -> Claim {
        let way = Vec::from_iter(
            self.way_to(at)
                .take_while(|&it| Some(it) != since)
                .take(MAX_TESTS),
        );
        let mut claims = Vec::from_iter(way.into_iter().map(|it| self.fails(it)));
        claims.sort_by_key(|&it| !matches!(self.claims.form(it), Form::Is(..)));
        self.claims.any(claims)
    }

    fn fails(&mut self, at: At) -> Claim {
        let context = &self.contexts[at.0 as usize];
        let (None, Some(parent), Some((predicate, value, facts))) =
            (context.unreached, context.parent, context.test.clone())
        else {
            return context.unreached.unwrap_or(Claim::NEVER);
        };
        let claim = if self.arguments.is_uniform(self.exprs, predicate) {
            self.claims.is(predicate, !value)
        } else {
            let each = Vec::from_iter(facts.iter().map(|fact| {
                let opposite = self.find(parent, &(&-&fact.poly + -1), false).claim;
                self.claims.all([opposite, fact.given])
            }));
            self.claims.any(each)
        };
        self.contexts[at.0 as usize].unreached = Some(claim);
        claim
    }
}
