//! Proves that a polynomial is not negative, by taking its atoms out one by one until only uniform ones are left.
//!
//! Each step subtracts a multiple of a fact, or splits into cases. Which step is tried is a matter of guesswork, but
//! each is sound by itself: the sign of every multiplier becomes part of the claim.

use super::atoms::{Level, Meaning};
use super::claims::Claim;
use super::poly::{Atom, Poly};
use super::prover::{At, Fact, Found, Prover};

const MAX_STEPS: usize = 1200;
const MAX_DEPTH: u32 = 40;
/// Of the ways to take one atom out, only the most promising are tried.
const MAX_WAYS: usize = 4;

const NOT_FOUND: Found = Found {
    claim: Claim::NEVER,
    is_settled: false,
};

/// One step: the goal holds if `rest` and each of `naturals` is not negative.
struct Way {
    rest: Poly,
    naturals: Vec<Poly>,
    given: Claim,
    is_guess: bool,
}

/// One atom of a goal, with the part of its cofactor that is to go and the sign which that is taken to have.
struct Target<'a> {
    goal: &'a Poly,
    atom: Atom,
    part: Poly,
    sign: i128,
    is_guess: bool,
}

impl Prover<'_> {
    /// A claim under which a polynomial is not negative at a place.
    pub fn prove(&mut self, at: At, goal: &Poly) -> Claim {
        match self.find(at, goal, false).claim {
            by if by == Claim::ALWAYS || by == Claim::NEVER || self.atoms.is_uniform(goal) => by,
            by => self.claims.natural(&goal.reduced(), Some((at.0, by))),
        }
    }

    /// Like [`prove`](Self::prove), but only if that is so in any ordinary call. It takes the uniform atoms out too.
    pub fn prove_always(&mut self, at: At, goal: &Poly) -> Option<Claim> {
        Some(self.find(at, goal, true).claim).filter(|&it| it != Claim::NEVER)
    }

    /// A fact that holds wherever `condition` is not negative.
    pub fn fact_if(&mut self, at: At, poly: Poly, condition: &Poly) -> Fact {
        match self.prove_always(at, condition) {
            Some(given) if self.atoms.is_uniform(condition) && given != Claim::ALWAYS => {
                Fact::new(poly, self.prove(at, condition))
            }
            Some(given) => Fact::new(poly, given),
            None => Fact {
                poly,
                given: self.prove(at, condition),
                is_guess: true,
            },
        }
    }

    pub fn find(&mut self, at: At, goal: &Poly, is_closed: bool) -> Found {
        let goal = goal.reduced();
        let range = self.atoms.interval(&goal);
        if range.is_natural() {
            return Found {
                claim: Claim::ALWAYS,
                is_settled: true,
            };
        }
        let Some(atom) = self.atoms.latest(&goal).filter(|_| !range.is_negative()) else {
            return NOT_FOUND;
        };
        if !is_closed && self.atoms.level(atom) == Level::Call {
            return Found {
                claim: self.claims.natural(&goal, None),
                is_settled: false,
            };
        }
        let key = (at, is_closed, goal);
        if let Some(&found) = self.found.get(&key) {
            return found;
        }
        if self.depth == 0 {
            self.stop = self.steps_left.saturating_sub(MAX_STEPS);
        }
        let mut found = NOT_FOUND;
        if self.depth < MAX_DEPTH && self.step() {
            self.depth += 1;
            found = self.take_out(at, &key.2, atom, is_closed);
            self.depth -= 1;
            if self.has_steps() || self.depth == 0 {
                self.found.insert(key, found);
            }
        }
        if self.depth == 0 {
            self.stop = 0;
        }
        found
    }

    fn take_out(&mut self, at: At, goal: &Poly, atom: Atom, is_closed: bool) -> Found {
        let mut facts = self.facts_on(at, atom);
        facts.extend(self.definition(at, atom).iter().cloned());
        facts.extend(self.siblings(goal, atom));
        facts.extend(self.limits(atom));
        facts.retain(|it| it.given != Claim::NEVER && !(is_closed && it.is_guess));
        let targets = self.targets(goal, atom);
        // A step with long polynomials counts as several.
        let work = targets.len() * facts.len() * goal.terms().len();
        self.steps_left = self.steps_left.saturating_sub(work / 12);
        let mut ways = Vec::new();
        for target in &targets {
            for fact in &facts {
                self.add_ways(at, target, fact, is_closed, &mut ways);
            }
        }
        ways.retain(|way| !(way.rest.is_lost || is_closed && way.is_guess));
        ways.sort_by_cached_key(|way| {
            let varying = way.rest.terms().iter().filter(|it| self.atoms.varies(it.0));
            (
                way.is_guess,
                !self.atoms.interval(&way.rest).is_natural(),
                varying.count(),
            )
        });

        let (mut claims, mut tried) = (Vec::new(), Vec::new());
        for way in &ways {
            if claims.len() == MAX_WAYS || tried.contains(&(&way.rest, way.given)) {
                continue;
            }
            tried.push((&way.rest, way.given));
            let mut parts = vec![way.given];
            for natural in &way.naturals {
                parts.push(self.find(at, natural, false).claim);
            }
            if parts.contains(&Claim::NEVER) {
                continue;
            }
            let rest = self.find(at, &way.rest, is_closed);
            parts.insert(0, rest.claim);
            let claim = self.claims.all(parts);
            if claim == Claim::ALWAYS || rest.is_settled && !way.is_guess {
                claims.insert(0, claim);
                return Found {
                    claim: self.claims.any(claims),
                    is_settled: true,
                };
            }
            claims.extend((claim != Claim::NEVER).then_some(claim));
        }
        let by_cases = self.by_cases(at, goal, atom, is_closed);
        claims.insert(
            if by_cases.is_settled { 0 } else { claims.len() },
            by_cases.claim,
        );
        Found {
            claim: self.claims.any(claims),
            is_settled: by_cases.is_settled,
        }
    }

    fn targets<'a>(&self, goal: &'a Poly, atom: Atom) -> Vec<Target<'a>> {
        let whole = goal.cofactor(atom);
        let mut parts = Vec::new();
        // `i - w * (i / w)` is a remainder, which is best bounded apart from the quotient's other uses.
        if let Meaning::Quotient(_, divisor) = self.atoms.meaning(atom) {
            let (times, rest) = whole.divided(divisor);
            if !times.is_zero() && !rest.is_zero() {
                parts.push((&times * divisor, times.sign()));
            }
            let positive = whole.part(|_, times| times > 0);
            if !positive.is_zero()
                && positive != whole
                && (divisor.terms().len() == 1 || rest.is_zero())
            {
                let positive = if rest.is_zero() {
                    &times.part(|_, times| times > 0) * divisor
                } else {
                    positive
                };
                parts.push((positive.clone(), positive.sign()));
            }
        }
        parts.retain(|it| it.1.is_some() && it.0 != whole);
        parts.push((whole.clone(), whole.sign()));
        let mut targets = Vec::new();
        for (part, sign) in parts {
            for own in [1, -1]
                .into_iter()
                .filter(|&it| sign.is_none_or(|sign| sign == it))
            {
                targets.push(Target {
                    goal,
                    atom,
                    part: part.clone(),
                    sign: own,
                    is_guess: sign.is_none(),
                });
            }
        }
        targets
    }

    fn add_ways(
        &mut self,
        at: At,
        target: &Target<'_>,
        fact: &Fact,
        is_closed: bool,
        ways: &mut Vec<Way>,
    ) {
        let Target {
            goal,
            atom,
            ref part,
            sign,
            ..
        } = *target;
        let own = fact.poly.cofactor(atom);
        if own.is_zero() || own.has(atom) || own.sign() == Some(-sign) {
            return;
        }
        let (size, times) = (&own * sign, part * sign);
        let way = |rest, naturals, given| Way {
            rest,
            naturals,
            given,
            is_guess: fact.is_guess || target.is_guess,
        };
        let (others, exact) = (&fact.poly - &(&own * &atom.into()), part.over(&own));
        let is_fixed = self.atoms.is_uniform(&size);
        let can_round = !is_closed && is_fixed && size.as_number() != Some(1);
        let has_varying = !self.atoms.is_uniform(&others);
        if !can_round || has_varying {
            if let Some(factor) = exact {
                let rest = goal - &(&factor * &fact.poly);
                let is_gone =
                    !(others.atoms()).any(|it| self.atoms.level(it) != Level::Call && rest.has(it));
                ways.push(way(rest, vec![factor], fact.given));
                if is_gone {
                    return;
                }
            } else if is_fixed {
                // An integer is not negative if it is greater than -1.
                let rest = &(&(&size * &(goal + 1)) + -1) - &(&times * &fact.poly);
                ways.push(way(rest, vec![&size + -1, times.clone()], fact.given));
            }
        }
        for most in if can_round {
            self.ceilings(at, &others)
        } else {
            Vec::new()
        } {
            let rounded = &(&Poly::from(atom) * sign) + &self.atoms.quotient(&most.poly, &size);
            let given = self.claims.all([fact.given, most.given]);
            ways.push(way(
                goal - &(&times * &rounded),
                vec![&size + -1, times.clone()],
                given,
            ));
        }
    }

    /// A proof for each of the two values that an atom may have.
    fn by_cases(&mut self, at: At, goal: &Poly, atom: Atom, is_closed: bool) -> Found {
        let sign = goal.cofactor(atom).sign();
        let (predicate, arms) = match self.atoms.meaning(atom).clone() {
            Meaning::Choice(predicate, a, b) => (Some(predicate), [a, b]),
            Meaning::Least(a, b) if sign != Some(-1) => (None, [a, b]),
            Meaning::Greatest(a, b) if sign != Some(1) => (None, [a, b]),
            _ => return NOT_FOUND,
        };
        let mut all = Found {
            claim: Claim::ALWAYS,
            is_settled: true,
        };
        for (arm, value) in arms.iter().zip([true, false]) {
            let there = predicate.map_or(at, |it| self.assume(at, it, value));
            let mut found = self.find(there, &goal.with(atom, arm), is_closed);
            if !found.is_settled && !is_closed {
                let unreached = self.unreached(there, Some(at));
                found.claim = self.claims.any([found.claim, unreached]);
            }
            all = Found {
                claim: self.claims.all([all.claim, found.claim]),
                is_settled: all.is_settled && found.is_settled,
            };
            if all.claim == Claim::NEVER {
                return NOT_FOUND;
            }
        }
        all
    }
}
