//! Chooses how the accesses of one block are tested.
//!
//! Where several can be tested at once, their statements are written twice: as they were, so that the compiler can
//! still reorder and widen them, and with a guard on each, for when that test fails. The compiler would not unroll a
//! loop with a test in it, so a short loop is also tested for several trips at once.

use std::ops::Range;

use super::bounds::{Bounds, MAX_INLINE_REGIONS, Pointer};
use super::groups::{Early, Groups, Index, Indices, Sum};
use super::guard::guard_each;
use super::lookahead::{Known, Lookahead};
use super::sites::Sites;
use super::tentative::{Late, Written};
use crate::ir::{AccessKind, BinaryOp, BlockId, Kernel, LoopId, Op, Terminator, Value};
use crate::ptx::{Class, Operand, Space};
use crate::rewrite::{Body, Edits, Version, Versions, emit};
use crate::values::{Expr, Node, Values};

/// These bound the work of looking ahead.
const MAX_STATEMENTS: usize = 512;
const MAX_ACCESSES: usize = 64;
/// Bounds [`Groups::cost`].
const MAX_COST: usize = 8;
/// The trips of a loop that are tested at once, if it has no more statements and accesses than these.
const TRIPS: u8 = 4;
const MAX_LOOP_STATEMENTS: usize = 48;
const MAX_LOOP_ACCESSES: usize = 8;

/// What may be done with a statement, from the most to the least.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Freedom {
    /// It is cheap, and gives the same result when it is done earlier too.
    Repeatable,
    /// A thread does it without the others, so they may run different versions of it.
    Private,
    Fixed,
}

/// The statements of a block, without the one that ends it.
pub(super) struct Straight<'b> {
    body: &'b Body<'b>,
    kernel: &'b Kernel,
    values: &'b Values,
    sites: &'b Sites,
    block: BlockId,
    function: usize,
    range: Range<usize>,
    /// For each statement, also the instruction by which it widens a 32-bit index.
    statements: Vec<(Freedom, Option<Value>)>,
}

/// Statements whose accesses are tested at their start.
struct Batch<'b> {
    range: Range<usize>,
    /// The positions of those accesses, in order.
    tested: Vec<usize>,
    groups: Groups,
    lookahead: Lookahead<'b>,
}

/// Several trips of a loop.
struct Trips<'b> {
    batch: Batch<'b>,
    /// For each trip but the last, the predicate of the branch and whether that is negated.
    conditions: Vec<(Known, bool)>,
    /// The accesses that the batch cannot test, and what the trips change.
    late: Option<(Vec<Late>, Written)>,
}

fn freedom(op: Op) -> Freedom {
    match op {
        Op::Binary(BinaryOp::Div | BinaryOp::Rem) => Freedom::Private,
        Op::Float { .. } | Op::Compute | Op::MapToBlock | Op::Result(_) => Freedom::Private,
        Op::Special(special) if !special.is_fixed() => Freedom::Private,
        Op::Access(access) => match access.kind {
            AccessKind::Load | AccessKind::Store | AccessKind::Atomic(_) => Freedom::Private,
            _ => Freedom::Fixed,
        },
        _ if op.is_pure() => Freedom::Repeatable,
        _ => Freedom::Fixed,
    }
}

impl<'b> Straight<'b> {
    pub fn new(
        body: &'b Body<'b>,
        kernel: &'b Kernel,
        values: &'b Values,
        sites: &'b Sites,
        block: BlockId,
    ) -> Self {
        let (start, end) = (kernel[block].start, kernel[block].source);
        let (function, first) = kernel.position(start);
        let range = first..end.statement as usize;
        let of_syntax = |at: usize| {
            let (statement, params) = (&body.function.statements[at], &body.function.params);
            // Of all memory, only the entry's parameters never change.
            let is_fixed = |base| function == 0 && params.contains(base);
            // A carry passes unseen from one statement to another, and a copy may move the constants.
            let is_plain = !statement.has("cc")
                && !matches!(statement.opcode, "addc" | "subc" | "madc")
                && statement.space != Some(Space::Const);
            match is_plain
                && statement.guard.is_none()
                && statement.addresses().all(|it| is_fixed(&it.1.base))
            {
                // How addresses are related in one copy of a function need not hold in another.
                _ if sites.frames[function] > 1 => (Freedom::Fixed, None),
                true => (Freedom::Repeatable, None),
                false => (Freedom::Private, None),
            }
        };
        let mut statements: Vec<_> = range.clone().map(of_syntax).collect();
        for value in kernel[block].values() {
            let (instruction, at) = (&kernel[value], kernel[value].source.statement as usize);
            if instruction.source.frame == start.frame && range.contains(&at) {
                let (least, widening) = &mut statements[at - range.start];
                *least = freedom(instruction.op).max(*least);
                if matches!(instruction.op, Op::Convert(from) if from.size == 4) {
                    widening.get_or_insert(value);
                }
            }
        }
        Self {
            body,
            kernel,
            values,
            sites,
            block,
            function,
            range,
            statements,
        }
    }

    /// Adds the edits that test all its accesses.
    pub fn check(&self, bounds: &mut Bounds<'_>, edits: &mut Edits) {
        let Some(Trips {
            mut batch,
            conditions,
            late,
        }) = self.trips(bounds.channel.may_load_again())
        else {
            return self.check_one_trip(bounds, edits);
        };
        let label = format!("$occ_loop_{}", self.range.start);
        emit!(bounds.text, "{{\nmov.pred %occ_ok, 1;");
        (batch.lookahead).write(conditions.iter().map(|it| &it.0), &mut bounds.text);
        for (condition, is_negated) in conditions {
            let operation = if is_negated { "not" } else { "mov" };
            emit!(
                bounds.text,
                "{operation}.pred %occ_p, {}; and.pred %occ_ok, %occ_ok, %occ_p;",
                condition.text
            );
        }
        emit!(bounds.text, "@!%occ_ok bra {label}_one_trip;");
        let mut each: Vec<_> = (0..TRIPS).map(|_| Version::default()).collect();
        let otherwise = format!("{label}_one_trip");
        each[0].head = batch.test(bounds, &otherwise);
        if let Some((loads, written)) = late {
            let code = (self.body, self.values.exprs());
            written.try_out(code, (&mut each, &loads), (&label, &otherwise), bounds);
        }
        let mut slow = fallback(&label, "one_trip");
        self.check_one_trip(bounds, &mut slow.edits);
        each.push(slow);
        let end = self.range.end;
        edits
            .versions
            .insert(self.range.start, Versions { end, each });
    }

    fn check_one_trip(&self, bounds: &mut Bounds<'_>, edits: &mut Edits) {
        let (body, function) = (self.body, self.function);
        let (mut done, mut at) = (self.range.start, self.range.start);
        while at < self.range.end {
            let Some(mut batch) = self.batch(at) else {
                at += 1;
                continue;
            };
            guard_each(body, function, done..at, bounds, edits);
            let (label, end) = (format!("$occ_{at}"), self.end_of(&batch));
            let (mut fast, mut slow) = (Version::default(), fallback(&label, "one_by_one"));
            emit!(bounds.text, "{{");
            fast.head = batch.test(bounds, &format!("{label}_one_by_one"));
            let others = (at..end).filter(|it| !batch.tested.contains(it));
            guard_each(body, function, others, bounds, &mut fast.edits);
            guard_each(body, function, at..end, bounds, &mut slow.edits);
            let each = vec![fast, slow];
            edits.versions.insert(at, Versions { end, each });
            (done, at) = (end, end);
        }
        guard_each(body, function, done..self.range.end, bounds, edits);
    }

    /// Where the versions of a batch end. If it has guards anyway, it takes in the lone accesses that follow, so that no
    /// report stands between them.
    fn end_of(&self, batch: &Batch<'_>) -> usize {
        let Range { start, end } = batch.range;
        let is_access = |at: usize| !self.sites.at(self.function, at).is_empty();
        if (start..end).all(|at| !is_access(at) || batch.tested.contains(&at)) {
            return end;
        }
        let following = self.ahead(start).take(MAX_STATEMENTS).skip(end - start);
        let lone = following.take_while(|&(at, _)| self.batch(at).is_none());
        let last = lone
            .filter(|&(at, may_end)| may_end && is_access(at))
            .last();
        last.map_or(end, |(at, _)| at + 1)
    }

    /// The statements from `first` on that may have versions, each with whether those may end there.
    fn ahead(&self, first: usize) -> impl Iterator<Item = (usize, bool)> {
        let is_free = move |at: usize| self.statements[at - self.range.start].0 != Freedom::Fixed;
        (self.body.repeatable(first)).take_while(move |&(at, _)| at < self.range.end && is_free(at))
    }

    /// The batch that starts with the access at `first`, if it has another.
    fn batch(&self, first: usize) -> Option<Batch<'b>> {
        let (mut lookahead, mut indices) = (Lookahead::new(self.body), Indices::new());
        self.early(first, 0, &lookahead)?;
        let (mut accesses, mut places) = (Vec::new(), Vec::new());
        for (at, may_end) in self.ahead(first).take(MAX_STATEMENTS) {
            if let Some(early) = self.early(at, 0, &lookahead) {
                accesses.push(early);
                places.push((at, may_end));
            }
            self.pass(at, 0, &mut lookahead, &mut indices);
        }
        let mut most = places.len().min(MAX_ACCESSES);
        loop {
            let last = places[..most]
                .iter()
                .rposition(|it| it.1)
                .filter(|&it| it > 0)?;
            let groups = Groups::of(
                &accesses[..=last],
                &indices,
                self.sites,
                self.values.exprs(),
            );
            if groups.cost() <= MAX_COST {
                let tested = places[..=last].iter().map(|it| it.0).collect();
                let range = first..places[last].0 + 1;
                return Some(Batch {
                    range,
                    tested,
                    groups,
                    lookahead,
                });
            }
            most = (last + 1) * 3 / 4;
        }
    }

    /// Several trips, if the block is a short loop whose addresses are all known, or one that can be taken back.
    fn trips(&self, may_load_again: bool) -> Option<Trips<'b>> {
        let (range, block) = (self.range.clone(), &self.kernel[self.block]);
        let is_loop =
            matches!(block.terminator, Terminator::Branch(_, [to, _]) if to == self.block);
        (is_loop && range.len() < MAX_LOOP_STATEMENTS).then_some(())?;
        let guard = self.body.function.statements[range.end].guard?;
        let is_access = |&at: &usize| !self.sites.at(self.function, at).is_empty();
        let tested: Vec<_> = range.clone().filter(is_access).collect();
        if self.ahead(range.start).last()? != (range.end - 1, true)
            || self.body.repeatable(range.start).nth(range.len())? != (range.end, true)
            || self.kernel[self.kernel.loop_at(self.block)?].latches != [self.block]
            || self.body.gaps[range.start].forbids_unrolling
        {
            return None;
        }
        let (mut lookahead, mut indices) = (Lookahead::new(self.body), Indices::new());
        let (mut accesses, mut late, mut conditions) = (Vec::new(), Vec::new(), Vec::new());
        for trip in 0..TRIPS {
            if trip > 0 {
                conditions.push((
                    lookahead.get(&Operand::Register(guard.register))?,
                    guard.negated,
                ));
            }
            for at in range.clone() {
                if tested.contains(&at) {
                    match self.early(at, trip, &lookahead) {
                        Some(access) => accesses.push(access),
                        None => late.push(Late {
                            trip: trip.into(),
                            at,
                            access: self.early(at, trip, &Lookahead::new(self.body))?,
                        }),
                    }
                }
                self.pass(at, trip, &mut lookahead, &mut indices);
            }
        }
        let groups = Groups::of(&accesses, &indices, self.sites, self.values.exprs());
        let most = MAX_LOOP_ACCESSES * usize::from(TRIPS);
        (groups.cost() <= MAX_COST && accesses.len().max(late.len()) <= most).then_some(())?;
        let late = match late.is_empty() {
            true => None,
            false => Some((
                late,
                Written::by(self.body, range.clone()).filter(|_| may_load_again)?,
            )),
        };
        let batch = Batch {
            range,
            tested,
            groups,
            lookahead,
        };
        Some(Trips {
            batch,
            conditions,
            late,
        })
    }

    fn pass(&self, at: usize, trip: u8, lookahead: &mut Lookahead<'_>, indices: &mut Indices) {
        let statement = &self.body.function.statements[at];
        let (freedom, widening) = self.statements[at - self.range.start];
        if let (Freedom::Repeatable, Some(value)) = (freedom, widening)
            && let [index] | [index, Operand::Integer(_)] = statement.sources()
            && let (Op::Convert(from), 8) = (self.kernel[value].op, self.kernel[value].ty.size)
            && let (Some(32), Some(known)) = (self.body.bits(index), lookahead.get(index))
            && let (0, sum) = self.sum(self.values.of(value), trip)
            && let [(term, 1)] = &Vec::from_iter(sum)[..]
        {
            let ty = if from.class == Class::Signed {
                "s32"
            } else {
                "u32"
            };
            let term = term.clone();
            indices.push(Index { term, known, ty });
        }
        lookahead.pass(statement, freedom == Freedom::Repeatable);
    }

    /// The access of a statement, if its address is known at the start.
    fn early(&self, at: usize, trip: u8, lookahead: &Lookahead<'_>) -> Option<Early> {
        let [(operand, site, value)] = self.sites.at(self.function, at)[..] else {
            return None;
        };
        let Operand::Address(operand) = &self.body.function.statements[at].operands[operand] else {
            return None;
        };
        let (whole, tested) = (self.values.address(value)?.whole, &self.sites.all[site]);
        let is_wide_enough = u32::from(self.values.exprs().bits(whole)) >= tested.bits();
        (is_wide_enough
            && !tested.is_open
            && !tested.copies_part
            && tested.regions.len() <= MAX_INLINE_REGIONS)
            .then_some(())?;
        let ((constant, sum), base) = (self.sum(whole, trip), lookahead.get(&operand.base)?);
        let pointer = Pointer {
            base: base.text.clone(),
            bits: self.body.bits(&operand.base),
            offset: operand.offset.wrapping_sub(constant),
        };
        Some(Early {
            site,
            sum,
            constant,
            base,
            pointer,
        })
    }

    /// What an expression is, so many trips of the block's loop later.
    fn sum(&self, expr: Expr, trip: u8) -> (i64, Sum) {
        let exprs = self.values.exprs();
        let ((mut constant, terms), mut sum) = (exprs.terms(expr), Sum::new());
        let own = self.kernel.loop_at(self.block);
        let mut add = |factors: Vec<Expr>, trip: u8, times: i64| {
            let total = match factors.is_empty() {
                true => &mut constant,
                false => sum.entry((factors, trip)).or_default(),
            };
            *total = total.wrapping_add(times);
        };
        for (term, times) in terms {
            let factors = match exprs.node(term) {
                Node::Product(factors) => factors.clone(),
                _ => vec![term],
            };
            let (fixed, changing): (Vec<_>, Vec<_>) =
                (factors.iter()).partition(|&&it| exprs.is_known_before(it, self.block));
            match changing[..] {
                [] => add(factors, 0, times),
                [only] if own.is_some_and(|own| self.is_iteration(only, own)) => {
                    add(factors, 0, times);
                    add(fixed, 0, times.wrapping_mul(trip.into()));
                }
                _ => add(factors, trip, times),
            }
        }
        sum.retain(|_, times| *times != 0);
        (constant, sum)
    }

    fn is_iteration(&self, expr: Expr, of: LoopId) -> bool {
        match *self.values.exprs().node(expr) {
            Node::Truncate(wider) => self.is_iteration(wider, of),
            ref node => *node == Node::Iteration(of),
        }
    }
}

/// The version that the others jump over.
fn fallback(label: &str, name: &str) -> Version {
    Version {
        head: format!("bra {label}_done;\n{label}_{name}:\n"),
        edits: Edits::default(),
        tail: format!("\n{label}_done:"),
    }
}

impl Batch<'_> {
    /// Ends the scope of a test that goes to `otherwise` unless all the accesses are right, and gives its text.
    fn test(&mut self, bounds: &mut Bounds<'_>, otherwise: &str) -> String {
        self.lookahead
            .write(self.groups.operands(), &mut bounds.text);
        self.groups.test(bounds);
        emit!(bounds.text, "@!%occ_ok bra {otherwise};\n}}");
        bounds.take()
    }
}
