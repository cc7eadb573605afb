//! How the phis of a loop change from trip to trip, and how many trips it makes.

use super::expr::{Count, Expr, Exprs, Node, Operator, Sign};
use super::solver::Solver;
use super::trips::{Counter, Exit, Recurrence, Step};
use crate::ir::{BlockId, Comparison, LoopId, Op, Value};

impl Solver<'_> {
    /// The closed form of a header's phi, if an earlier walk has shown how it changes.
    pub fn counter(&mut self, phi: Value, of: LoopId, start: Expr) -> Option<Expr> {
        let recurrence = *self.recurrences.get(&phi)?;
        let (iteration, bits) = (self.iteration(of), self.exprs.bits(start));
        let (step, later) = match recurrence {
            Recurrence::Steps(Step::Add(step), sign) => {
                let step = self.refresh(step);
                let (own, exprs) = (self.exprs.bits(step), &mut self.exprs);
                let (first, trips) = (
                    exprs.resize(sign, start, own),
                    exprs.resize(sign, iteration, own),
                );
                let moved = exprs.mul(step, trips);
                let sum = exprs.add(first, moved);
                (Some(Step::Add(step)), exprs.resize(sign, sum, bits))
            }
            Recurrence::Steps(step @ Step::Shift(operator, by), _) => {
                let amount = self.exprs.scale(iteration, by.into());
                (Some(step), self.exprs.binary(operator, start, amount))
            }
            Recurrence::Follows(next) => {
                let (next, before) = (self.refresh(next), self.exprs.offset(iteration, -1));
                (None, self.at_iteration(next, of, before)?)
            }
        };
        let counter = step.map(|step| Counter { phi, start, step });
        self.trips[of.index()].counters.extend(counter);
        let zero = self.exprs.constant(0, 64);
        let is_whole = matches!(step, Some(Step::Add(step)) if self.exprs.bits(step) == bits);
        if is_whole || self.at_iteration(later, of, zero) == Some(start) {
            return Some(later);
        }
        let is_first = self.exprs.equal(iteration, zero);
        Some(self.exprs.select(is_first, start, later))
    }

    /// Replaces what was opaque in an earlier walk, and is not in this one.
    fn refresh(&mut self, expr: Expr) -> Expr {
        let of = &self.of;
        let with = |leaf: &Node| match *leaf {
            Node::Opaque(value) => Some(of[value.index()]),
            _ => None,
        };
        self.exprs.replace(expr, BlockId(1), &with).unwrap_or(expr)
    }

    /// Learns what a walk over a loop shows.
    pub fn close(&mut self, of: LoopId) {
        let kernel = self.kernel;
        let header = kernel[of].header;
        if self.arrivals[header.index()].is_none() {
            return;
        }
        let mut latches: Vec<_> = kernel[header]
            .predecessors
            .iter()
            .copied()
            .enumerate()
            .collect();
        latches.retain(|&(_, from)| kernel[of].contains(from) && self.may_take(from, header));
        for phi in kernel[header]
            .values()
            .take_while(|&it| kernel[it].op == Op::Phi)
        {
            if !self.recurrences.contains_key(&phi)
                && kernel[phi].ty.size <= 8
                && let Some(recurrence) = self.recurrence(phi, of, &latches)
            {
                self.recurrences.insert(phi, recurrence);
            }
        }

        // Whatever dominates all latches dominates the last block that does.
        let mut common = latches.first().map_or(header, |latch| latch.1);
        for &(_, latch) in &latches {
            while !kernel.dominates(common, latch) {
                common = kernel[common].dominator.unwrap_or(header);
            }
        }
        let mut exits = Vec::new();
        for &(from, to) in &kernel[of].exits {
            if self.may_take(from, to) {
                let stays = self.edge(from, to).map(|leaves| self.exprs.not(leaves));
                let is_on_every_trip = kernel.dominates(from, common);
                let is_counted = is_on_every_trip && kernel[from].in_loop == Some(of);
                let last =
                    (stays.filter(|_| is_counted)).and_then(|stays| self.first_failure(stays, of));
                exits.push(Exit {
                    from,
                    stays,
                    is_on_every_trip,
                    last,
                });
            }
        }
        let last = match latches.is_empty() {
            true => Some(self.exprs.constant(0, 64)),
            false => self.least(exits.iter().map(|exit| exit.last).collect()),
        };
        let trips = &mut self.trips[of.index()];
        (trips.exits, trips.last) = (exits, last);
    }

    fn recurrence(
        &mut self,
        phi: Value,
        of: LoopId,
        latches: &[(usize, BlockId)],
    ) -> Option<Recurrence> {
        let (kernel, own) = (self.kernel, Exprs::opaque(phi));
        let mut nexts =
            (latches.iter()).map(|&(position, from)| self.seen(kernel[phi].args[position], from));
        let next = nexts.next().unwrap_or(own);
        nexts.all(|other| other == next).then_some(())?;

        let (exprs, header) = (&mut self.exprs, kernel[of].header);
        let (sign, sum) = match *exprs.node(next) {
            Node::Extend(sign, narrow) => (sign, narrow),
            _ => (Sign::Signed, next),
        };
        if exprs.bits(sum) > 1 {
            let before = exprs.resize(sign, own, exprs.bits(sum));
            let step = exprs.sub(sum, before);
            if exprs.is_known_before(step, header) {
                return Some(Recurrence::Steps(Step::Add(exprs.kept(step)?), sign));
            }
        }
        if let Some(step) = shift(exprs, own, next) {
            return Some(Recurrence::Steps(step, sign));
        }
        let changes = |leaf: &Node| match *leaf {
            Node::Opaque(value) => kernel[of].contains(kernel[value].block),
            Node::Iteration(other) => other != of && kernel[of].contains(kernel[other].header),
            _ => false,
        };
        (!exprs.mentions(next, changes)).then_some(Recurrence::Follows(next))
    }

    /// The first iteration at which a predicate fails.
    fn first_failure(&mut self, stays: Expr, of: LoopId) -> Option<Expr> {
        let tests = self.exprs.conjuncts(stays);
        let counts = tests.into_iter().map(|test| self.count(test, of)).collect();
        self.least(counts)
    }

    fn least(&mut self, counts: Option<Vec<Expr>>) -> Option<Expr> {
        let counts = counts?;
        counts[1.min(counts.len())..]
            .iter()
            .try_fold(*counts.first()?, |least, &count| {
                let least = self
                    .exprs
                    .binary(Operator::Min(Sign::Unsigned), least, count);
                self.exprs.kept(least)
            })
    }

    fn count(&mut self, test: Expr, of: LoopId) -> Option<Expr> {
        if self.exprs.as_truth(test) == Some(false) {
            return Some(self.exprs.constant(0, 64));
        }
        let (test, sign, a, b) = self.exprs.as_comparison(test)?;
        let is_fixed = |side| self.exprs.is_known_before(side, self.kernel[of].header);
        let (test, counter, bound) = match (test, is_fixed(a), is_fixed(b)) {
            (_, _, true) => (test, a, b),
            (Comparison::Lt, true, _) => (Comparison::Gt, b, a),
            (Comparison::Le, true, _) => (Comparison::Ge, b, a),
            (Comparison::Eq | Comparison::Ne, ..) => (
                test,
                self.exprs.sub(a, b),
                self.exprs.constant(0, self.exprs.bits(a)),
            ),
            _ => return None,
        };
        let (extension, counter) = match *self.exprs.node(counter) {
            Node::Extend(sign, narrow) => (Some(sign), narrow),
            _ => (None, counter),
        };
        let (start, step) = self.affine(counter, of)?;
        let count = self.exprs.count(Count {
            start,
            step,
            bound,
            test,
            sign,
            extension,
        });
        self.exprs.kept(count)
    }

    /// An expression as `start + step * iteration`, of which the loop changes neither part.
    fn affine(&mut self, expr: Expr, of: LoopId) -> Option<(Expr, Expr)> {
        let [zero, one] = [0, 1].map(|number| self.exprs.constant(number, 64));
        let (start, second) = (
            self.at_iteration(expr, of, zero)?,
            self.at_iteration(expr, of, one)?,
        );
        let (iteration, exprs) = (self.iteration(of), &mut self.exprs);
        let step = exprs.sub(second, start);
        let trips = exprs.resize(Sign::Unsigned, iteration, exprs.bits(expr));
        let moved = exprs.mul(step, trips);
        let is_fixed =
            [start, step].map(|part| exprs.is_known_before(part, self.kernel[of].header));
        (is_fixed == [true; 2] && exprs.add(start, moved) == expr).then_some((start, step))
    }
}

/// The shift that makes `next` of `own`.
fn shift(exprs: &Exprs, own: Expr, next: Expr) -> Option<Step> {
    let power =
        |number: i64| (number > 0 && number.count_ones() == 1).then(|| number.trailing_zeros());
    Some(match *exprs.node(next) {
        Node::Sum(0, ref terms) if terms.len() == 1 && terms[0].0 == own => {
            Step::Shift(Operator::Shl, power(terms[0].1)?)
        }
        Node::Binary(Operator::Div(sign @ Sign::Unsigned), a, b) if a == own => {
            Step::Shift(Operator::Shr(sign), power(exprs.as_constant(b)?)?)
        }
        Node::Binary(operator @ Operator::Shr(_), a, b) if a == own => Step::Shift(
            operator,
            u8::try_from(exprs.as_constant(b)?)
                .ok()
                .filter(|&by| by < 64)?
                .into(),
        ),
        _ => return None,
    })
}
