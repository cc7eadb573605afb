//! The number of a loop's trips, as a polynomial.

use super::interval::ends;
use super::poly::Poly;
use super::prover::{At, Lifted, Mode, Prover};
use crate::ir::Comparison;
use crate::values::{Count, Expr, Node, Sign};

impl Prover<'_> {
    pub fn has_count(&self, expr: Expr) -> bool {
        let mut found = matches!(self.exprs.node(expr), Node::Count(_));
        self.exprs
            .node(expr)
            .each_operand(|it| found = found || self.has_count(it));
        found
    }

    pub fn count(&mut self, at: At, count: &Count) -> Option<Lifted> {
        let (mode, bits) = (Mode::Precise, self.exprs.bits(count.start));
        let step = self.lift(at, count.step, mode);
        if count.test == Comparison::Ne && count.extension.is_none() {
            let [start, bound] = [count.start, count.bound].map(|it| self.lift(at, it, mode));
            let gap = &start.poly - &bound.poly;
            let last = self.steps_to_zero(at, &gap, &step.poly)?;
            // No earlier value of the counter has the same low bits.
            let direction = step.poly.sign()?;
            let moves = self.prove(at, &(&(&step.poly * direction) + -1));
            let is_first = self.prove(at, &(&(&gap * direction) + ends(Sign::Unsigned, bits).1));
            let given = self.claims.all([
                start.given,
                bound.given,
                step.given,
                last.given,
                moves,
                is_first,
            ]);
            return Some(Lifted {
                poly: last.poly,
                given,
            });
        }
        let (direction, slack) = match count.test {
            Comparison::Lt => (1, 0),
            Comparison::Le => (1, 1),
            Comparison::Gt => (-1, 0),
            Comparison::Ge => (-1, 1),
            Comparison::Eq | Comparison::Ne => return None,
        };
        let own = count.extension.unwrap_or(count.sign);
        let (start, bound) = (
            self.exact(at, count.start, own, mode),
            self.exact(at, count.bound, count.sign, mode),
        );
        let speed = &step.poly * direction;
        let reach = &(&(&(&bound.poly - &start.poly) * direction) + &speed) + (slack - 1);
        // The counter goes no further than this, and the test must see it as the number that it is.
        let furthest = &start.poly + &(&reach * direction);
        let (low, high) = ends(own, bits);
        let low = if count.sign == Sign::Unsigned { 0 } else { low };
        let room = if direction > 0 {
            &-&furthest + high
        } else {
            &furthest + -low
        };
        let needed = [&speed + -1, room, &start.poly + -low].map(|it| self.prove(at, &it));
        let mut given =
            Vec::from_iter(
                needed
                    .into_iter()
                    .chain([start.given, bound.given, step.given]),
            );
        let mut poly = self.atoms.quotient(&reach, &speed);
        match self.prove_always(at, &reach) {
            Some(claim) => given.push(claim),
            None => poly = self.atoms.greatest(&poly, &Poly::default()),
        }
        Some(Lifted {
            poly,
            given: self.claims.all(given),
        })
    }

    /// A number of steps, not negative, that leads from `start` to 0.
    pub fn steps_to_zero(&mut self, at: At, start: &Poly, step: &Poly) -> Option<Lifted> {
        let direction = step.sign()?;
        let (distance, speed) = (start * -direction, step * direction);
        let poly = distance
            .over(&speed)
            .unwrap_or_else(|| self.atoms.quotient(&distance, &speed));
        let missed = &distance - &(&poly * &speed);
        let given = [&poly, &missed, &-&missed].map(|it| self.prove(at, it));
        Some(Lifted {
            poly,
            given: self.claims.all(given),
        })
    }
}
