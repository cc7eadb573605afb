//! Compares the analysis of values with one thread: each value, address, condition and count of trips.

use fastrand::Rng;
use occ_image::ir::{self, BlockId, Kernel, Op, Source, Terminator, Value};
use occ_image::ptx::Space;
use occ_image::values::{Base, Exit, Expr, Given, Node, Origin, Sign, Values};

use crate::judge::{Disagreement, Verdict, ensure};
use crate::machine::{Access, End, Object, Run, Step, Thread, buffer};
use crate::replay::Replay;

/// How much of what threads did was known, so that "unknown" cannot pass for right.
#[derive(Debug, Default)]
pub struct Known {
    /// Every access that was made.
    pub accesses: usize,
    /// The instructions that made one, counted once for each thread.
    pub sites: usize,
    /// Those of them that have one parameter or variable as their base.
    pub bases: usize,
    /// Those whose address follows from indices, parameters and iterations alone.
    pub addresses: usize,
    /// The loops that ended, counted once for each thread.
    pub loops: usize,
    /// Those of them whose number of trips was foretold.
    pub trips: usize,
}

/// All of a thread's numbers, or some of them.
pub fn given(kernel: &Kernel, thread: &Thread) -> Given {
    let seed = thread
        .arguments
        .iter()
        .flatten()
        .fold(thread.ctaid[0].into(), |seed, word| seed ^ word);
    let (mut given, mut rng) = (Given::default(), Rng::with_seed(seed));
    let gives_all = rng.bool();
    let mut gives = || gives_all || rng.bool();
    for (index, words) in thread.arguments.iter().enumerate() {
        let size = kernel.params[index].size;
        for (word, offset) in words.iter().zip((0..size).step_by(8)) {
            if !(0..64).any(|it| *word == buffer(it)) && gives() {
                given.set_param(
                    index as u32,
                    offset as u32,
                    &word.to_le_bytes()[..(size - offset).min(8)],
                );
            }
        }
    }
    (given.block, given.grid) = (
        gives().then_some(thread.ntid),
        gives().then_some(thread.nctaid),
    );
    given
}

pub fn check(
    kernel: &Kernel,
    values: &Values,
    thread: &Thread,
    run: &Run<'_>,
    known: &mut Known,
) -> Verdict {
    let mut walk = Walk {
        kernel,
        values,
        replay: Replay::new(kernel, thread, run),
        visits: vec![0; kernel.blocks.len()],
        path: Vec::new(),
        known,
    };
    let mut block = BlockId(0);
    // A cycle of blocks that never branch takes no steps.
    for _ in 0..4 * run.steps.len() + 4 {
        let Some(next) = walk.block(block)? else {
            break;
        };
        walk.edge(block, next)?;
        walk.replay.enter(block, next);
        block = next;
    }
    walk.end(block)
}

struct Walk<'a> {
    kernel: &'a Kernel,
    values: &'a Values,
    replay: Replay<'a>,
    visits: Vec<usize>,
    /// The blocks that the thread has come to, in order.
    path: Vec<BlockId>,
    known: &'a mut Known,
}

fn is_on_stack(access: &Access<'_>) -> bool {
    matches!(
        access.object,
        Object::Variable {
            space: "local" | "param",
            ..
        }
    )
}

impl<'a> Walk<'a> {
    fn evaluate(&self, expr: Expr) -> Option<u64> {
        self.values
            .exprs()
            .evaluate(expr, &mut |leaf| self.replay.leaf(leaf))
    }

    /// An expression has this number, if it has any.
    fn agree(
        &self,
        claim: &'static str,
        at: impl std::fmt::Debug,
        expr: Expr,
        real: u64,
    ) -> Verdict {
        match self.evaluate(expr) {
            Some(said) if said != real => Err(Disagreement {
                claim,
                detail: format!(
                    "{at:?}: {} is {said:#x}, not {real:#x}",
                    self.values.show(self.kernel, expr)
                ),
            }),
            _ => Ok(()),
        }
    }

    /// Passes the steps up to this one. The IR may lack their accesses only if these are to the stack.
    fn pass(&mut self, end: usize) -> Verdict {
        for step in &self.replay.run.steps[self.replay.next..end] {
            let Some(access) = step.access.as_ref().filter(|it| !is_on_stack(it)) else {
                continue;
            };
            ensure!(
                self.replay.frames[step.call].is_none(),
                "missing access",
                "{step:?}"
            );
            let mut copies = self.values.addresses().iter().filter(|(value, _)| {
                self.kernel
                    .text(self.kernel[*value].source)
                    .is_some_and(|it| it.start == step.at)
            });
            ensure!(
                copies.any(|it| self.may_point_to(&it.1.origins, access)),
                "recursive access",
                "{step:?}"
            );
        }
        Ok(())
    }

    /// The next step of a statement. `None` if the thread stopped before it.
    fn step(&mut self, source: Source) -> Result<Option<&'a Step<'a>>, Disagreement> {
        let run = self.replay.run;
        let Some(position) = self.replay.find(source) else {
            ensure!(
                run.end != End::Exited || self.exits_in_shared_copy(),
                "path",
                "no step runs {source:?}"
            );
            return Ok(None);
        };
        self.pass(position)?;
        self.replay.next = position + 1;
        Ok(Some(&run.steps[position]))
    }

    fn exits_in_shared_copy(&self) -> bool {
        self.replay
            .run
            .steps
            .last()
            .is_some_and(|it| self.replay.frames[it.call].is_none())
    }

    /// Runs a block, and gives the next.
    fn block(&mut self, block: BlockId) -> Result<Option<BlockId>, Disagreement> {
        let (kernel, values) = (self.kernel, self.values);
        self.visits[block.index()] += 1;
        self.path.push(block);
        ensure!(values.arrival(block).is_some(), "unreachable", "{block:?}");
        for condition in values.conditions(block).take(4).filter_map(|it| it.1) {
            self.agree("condition", block, condition, 1)?;
        }
        let mut loaded: &[Option<u64>] = &[];
        for value in kernel[block].values() {
            let source = kernel[value].source;
            match &kernel[value].op {
                Op::Access(access) if access.space != Some(Space::Param) => {
                    let Some(step) = self
                        .step(source)?
                        .filter(|it| !it.ran || it.access.is_some())
                    else {
                        return Ok(None);
                    };
                    self.access(value, access, step)?;
                    loaded = step.access.as_ref().map_or(&[], |it| &it.loaded);
                }
                op if !op.is_pure() => loaded = &[],
                op => {
                    if *op != Op::Phi {
                        self.replay.compute(value, loaded);
                    }
                    self.value(value)?;
                }
            }
        }
        let (selector, targets) = match &kernel[block].terminator {
            Terminator::Exit | Terminator::Trap => return Ok(None),
            Terminator::Jump(next) => return Ok(Some(*next)),
            // A call of a shared copy, which is passed over.
            Terminator::Branch(enters, [_, after])
                if kernel[*enters].op == Op::Result(u16::MAX) =>
            {
                return Ok(Some(*after));
            }
            Terminator::Branch(predicate, targets) => (predicate, &targets[..]),
            Terminator::Switch(index, targets) => (index, &targets[..]),
        };
        let Some(step) = self.step(kernel[block].source)? else {
            return Ok(None);
        };
        let (real, taken) = match kernel[block].terminator {
            Terminator::Branch(..) => (Some(step.ran.into()), Some(usize::from(!step.ran))),
            _ => (step.case.map(|it| it as u64), step.case),
        };
        let said = self.replay.numbers[selector.index()];
        ensure!(
            said.is_none() || said == real,
            "lowering",
            "{block:?} branches on {said:?}, not {real:?}"
        );
        self.replay.set(*selector, real.map(i128::from));
        Ok(taken.and_then(|it| targets.get(it).copied()))
    }

    fn value(&self, value: Value) -> Verdict {
        let visits = self.visits[self.kernel[value].block.index()];
        // Later trips would take most of the time, and their accesses are checked anyway.
        let Some(real) = self.replay.numbers[value.index()].filter(|_| visits <= 4) else {
            return Ok(());
        };
        let (expr, exprs) = (self.values.of(value), self.values.exprs());
        self.agree("value", value, expr, real)?;
        let (range, zeros) = (exprs.range(expr), u32::from(exprs.trailing_zeros(expr)));
        let signed = Sign::Signed.read(real as i64, exprs.bits(expr));
        ensure!(
            (range.min.into()..=range.max.into()).contains(&signed)
                && real.trailing_zeros() >= zeros,
            "range",
            "{value:?}: {} is {signed}, but has {range:?} and {zeros} zeros",
            self.values.show(self.kernel, expr)
        );
        Ok(())
    }

    fn access(&mut self, value: Value, said: &ir::Access, step: &Step<'_>) -> Verdict {
        let (kernel, values) = (self.kernel, self.values);
        if let Some(guard) = kernel[value].guard {
            self.agree("guard", value, values.of(guard), step.ran.into())?;
        }
        let Some(real) = &step.access else {
            return Ok(());
        };
        let lowered = self.replay.numbers[kernel[value].args[0].index()]
            .map(|it| it.wrapping_add_signed(said.offset));
        ensure!(
            (said.reads, said.writes, said.bytes)
                == (real.reads, real.writes, Some(real.bytes as u32))
                && lowered.is_none_or(|it| it == real.address),
            "lowering",
            "{value:?}: {said:?} at {lowered:?} against {real:?}"
        );
        let address = values
            .address(value)
            .filter(|_| values.may_run(kernel, value));
        ensure!(address.is_some(), "unreachable", "{value:?}");
        let address = address.unwrap();
        ensure!(
            self.may_point_to(&address.origins, real),
            "origins",
            "{value:?}: {address:?} against {real:?}"
        );
        self.agree("address", value, address.whole, real.address)?;
        let has_base = matches!(address.base, Base::Param { .. } | Base::Object(_));
        if has_base {
            self.agree("offset", value, address.offset, real.offset as u64)?;
        }
        for guard in values.guards(kernel, value).take(16) {
            self.agree("guard", value, guard, 1)?;
        }

        self.known.accesses += 1;
        if self.visits[kernel[value].block.index()] == 1 && !is_on_stack(real) {
            self.known.sites += 1;
            self.known.bases += usize::from(has_base);
            self.known.addresses += usize::from(self.is_foretold(address.whole));
        }
        Ok(())
    }

    fn is_foretold(&self, expr: Expr) -> bool {
        !self
            .values
            .exprs()
            .mentions(expr, |it| matches!(it, Node::Opaque(_)))
            && self.evaluate(expr).is_some()
    }

    fn may_point_to(&self, origins: &[Origin], access: &Access<'_>) -> bool {
        let place = match access.object {
            Object::Buffer(number) => self.replay.thread.place(buffer(number)),
            _ => None,
        };
        let names_it = |origin: &Origin| match (*origin, access.object) {
            (Origin::Param { index, offset }, _) => place.is_some_and(|(param, word)| {
                param == index as usize && offset.is_none_or(|it| it as usize == 8 * word)
            }),
            (Origin::Object(object), Object::Variable { name, .. }) => {
                self.kernel[object].name == name
            }
            (Origin::Object(object), Object::DynamicShared) => self.kernel[object].size.is_none(),
            (origin, _) => origin == Origin::Unknown,
        };
        let may_be_loaded = place.is_none() || self.values.escaped().iter().any(names_it);
        origins
            .iter()
            .any(|it| names_it(it) || *it == Origin::Loaded && may_be_loaded)
    }

    /// Checks the trips of the loops that an edge stays in or leaves.
    fn edge(&mut self, from: BlockId, to: BlockId) -> Verdict {
        for of in self.kernel.loops_around(from) {
            let (trips, stays) = (self.values.trips(of), self.kernel[of].contains(to));
            let iteration = self.replay.iterations[of.index()].expect("the loop was entered");
            let mut exits = trips.exits.iter().filter(|it| it.from == from);
            if stays {
                exits
                    .filter_map(|it| it.stays)
                    .try_for_each(|it| self.agree("exit", of, it, 1))?;
                let last = trips
                    .last
                    .filter(|_| to == self.kernel[of].header)
                    .and_then(|it| self.evaluate(it));
                ensure!(
                    last.is_none_or(|it| it > iteration),
                    "trips",
                    "{of:?} goes on after {last:?}"
                );
                continue;
            }
            let is_taken = |it: &Exit| {
                it.stays.and_then(|it| self.evaluate(it)) != Some(1)
                    && it
                        .last
                        .and_then(|it| self.evaluate(it))
                        .is_none_or(|it| it == iteration)
            };
            ensure!(
                exits.any(is_taken),
                "exit",
                "{of:?} is left from {from:?} at iteration {iteration}"
            );
            trips
                .last
                .map_or(Ok(()), |last| self.agree("trips", of, last, iteration))?;
            if self.visits[to.index()] == 0 {
                self.known.loops += 1;
                self.known.trips += usize::from(trips.last.is_some_and(|it| self.is_foretold(it)));
            }
        }
        Ok(())
    }

    fn was_on_last_trip(&self, block: BlockId) -> bool {
        let latest = |block| self.path.iter().rposition(|&it| it == block);
        let mut headers = self
            .kernel
            .loops_around(block)
            .map(|it| self.kernel[it].header);
        latest(block).is_some() && headers.all(|header| latest(header) <= latest(block))
    }

    /// A thread that has ended made no further access, and missed no block whose condition holds.
    fn end(mut self, last: BlockId) -> Verdict {
        let (kernel, run) = (self.kernel, self.replay.run);
        if run.end != End::Exited || self.exits_in_shared_copy() {
            return Ok(());
        }
        ensure!(
            kernel[last].terminator == Terminator::Exit,
            "path",
            "the thread ends in {last:?}"
        );
        self.pass(run.steps.len())?;
        for block in kernel
            .block_ids()
            .filter(|&it| self.visits[it.index()] == 0 && !kernel.may_repeat(it))
        {
            if let Some(arrival) = self.values.arrival(block)
                && let Some((after, condition)) = arrival.after.zip(arrival.condition)
                && self.was_on_last_trip(after)
            {
                self.agree("sufficient condition", block, condition, 0)?;
            }
        }
        Ok(())
    }
}
