//! Cuts functions into blocks, and puts a copy of each in the place of its call.
//!
//! Once the copies grow too deep or too many, all further calls of a function share one copy, so
//! the draft stays linear in the text.

use std::collections::HashMap;

use super::call::Call;
use super::decode::{Control, Decoder, FrameNames};
use super::draft::{Cursor, Draft, PREDICATE};
use super::error::Unreadable;
use super::ids::{BlockId, ObjectId};
use super::kernel::{EntryParam, Frame, Source, SourceFunction, Terminator};
use super::op::{Callee, Op};
use super::reachable::Reachable;
use crate::ptx::{Function, Operand, Statement};

const MAX_DEPTH: usize = 48;
/// Copies may hold this many times the statements of the functions themselves, within these bounds.
const GROWTH: usize = 4;
const MIN_BUDGET: usize = 20_000;
const MAX_BUDGET: usize = 400_000;

pub(super) fn draft(reachable: &Reachable<'_>) -> Result<Draft, Unreadable> {
    let functions = &reachable.functions;
    let entry = &functions[0].1;
    let source_function = |(item, function): &(usize, Function<'_>)| SourceFunction {
        item: *item,
        statements: (function.statements.iter())
            .map(|statement| (statement.range.clone(), statement.loc))
            .collect(),
    };
    let mut inliner = Inliner {
        reachable,
        draft: Draft {
            params: entry.params.iter().map(|it| param(entry, it)).collect(),
            address_size: if reachable.module.has_wide_addresses() {
                8
            } else {
                4
            },
            functions: functions.iter().map(source_function).collect(),
            ..Draft::default()
        },
        statics: HashMap::new(),
        budget: (MIN_BUDGET + GROWTH * functions.iter().map(|it| cost(&it.1)).sum::<usize>())
            .min(MAX_BUDGET),
        active: Vec::new(),
        shared: vec![None; functions.len()],
        pending: Vec::new(),
    };
    let (names, start) = inliner.frame(0, None);
    inliner.body(&names, start, None)?;
    while let Some((names, start)) = inliner.pending.pop() {
        inliner.body(&names, start, None)?;
    }
    Ok(inliner.draft)
}

fn param(entry: &Function<'_>, param: &Operand<'_>) -> EntryParam {
    let variable = match *param {
        Operand::Variable(position, _) => Some(&entry.variables[position]),
        _ => None,
    };
    EntryParam {
        element: variable.and_then(|it| it.element),
        size: variable.and_then(|it| it.size).unwrap_or(0),
        is_array: variable.is_some_and(|it| it.is_array),
        is_pointer: variable.is_some_and(|it| it.is_pointer),
    }
}

/// The size of a copy of a function.
fn cost(function: &Function<'_>) -> usize {
    let names = function.variables.len() + function.labels.len();
    function.statements.len() + names + function.body.len() / 256 + 1
}

struct Inliner<'r, 'm> {
    reachable: &'r Reachable<'m>,
    draft: Draft,
    /// The objects that all frames share, by their item and their position in that function.
    statics: HashMap<(usize, Option<usize>), ObjectId>,
    budget: usize,
    /// The functions that are being copied, so that a call of one is recursive.
    active: Vec<usize>,
    /// The shared copy of each function, once it has one.
    shared: Vec<Option<(FrameNames<'r, 'm>, BlockId)>>,
    pending: Vec<(FrameNames<'r, 'm>, BlockId)>,
}

impl<'r, 'm> Inliner<'r, 'm> {
    /// Makes the registers, the variables and the first block of a copy.
    fn frame(&mut self, function: usize, call: Option<Source>) -> (FrameNames<'r, 'm>, BlockId) {
        let draft = &mut self.draft;
        let caller = call.map(|call| (draft.frames[call.frame as usize], call.statement as usize));
        draft.frames.push(Frame {
            function,
            call,
            is_shared: caller.map_or(function != 0, |(frame, _)| frame.is_shared),
            loc: caller.and_then(|(frame, statement)| {
                (frame.loc).or(draft.functions[frame.function].statements[statement].1)
            }),
        });
        let names = FrameNames::new(self.reachable, draft, &mut self.statics);
        let start = draft.block(names.source(0));
        (names, start)
    }

    fn decoder<'d>(&'d mut self, names: &'d FrameNames<'r, 'm>, at: Cursor) -> Decoder<'d, 'm> {
        Decoder {
            draft: &mut self.draft,
            statics: &mut self.statics,
            names,
            at,
        }
    }

    fn end(&mut self, at: Cursor, terminator: Terminator) {
        let block = &mut self.draft.blocks[at.block.index()];
        (block.terminator, block.source) = (terminator, at.source);
    }

    /// `after` is where a `ret` goes.
    fn body(
        &mut self,
        names: &FrameNames<'r, 'm>,
        start: BlockId,
        after: Option<BlockId>,
    ) -> Result<(), Unreadable> {
        let statements = &names.function.statements;
        let returning = after.map_or(Terminator::Exit, Terminator::Jump);
        let mut starts = vec![None; statements.len() + 1];
        let controls: Vec<_> = (statements.iter())
            .map(|statement| Control::of(statement, names.function))
            .collect();
        for control in &controls {
            if let Control::Branch(targets) | Control::Switch(targets) = control {
                for &target in targets {
                    starts[target].get_or_insert_with(|| self.draft.block(names.source(target)));
                }
            }
        }
        let blocks = |targets: &[usize]| targets.iter().filter_map(|&it| starts[it]).collect();

        self.active.push(names.position);
        let mut block = start;
        for (position, start) in starts.iter().enumerate() {
            let mut at = Cursor {
                block,
                source: names.source(position),
                guard: None,
            };
            if let Some(next) = *start {
                self.end(at, Terminator::Jump(next));
                at.block = next;
            }
            let Some(statement) = statements.get(position) else {
                self.end(at, returning);
                break;
            };
            let mut decoder = self.decoder(names, at);
            let guard = decoder.guard(statement);
            if let Control::Next = controls[position] {
                decoder.at.guard = guard;
                decoder.statement(statement);
                block = at.block;
                continue;
            }
            block = self.draft.block(names.source(position + 1));
            if let Some(guard) = guard {
                let taken = match &controls[position] {
                    Control::Branch(target) => starts[target[0]],
                    _ => None,
                };
                let through = taken.unwrap_or_else(|| self.draft.block(at.source));
                self.end(at, Terminator::Branch(guard, [through, block]));
                if taken.is_some() {
                    continue;
                }
                at.block = through;
            }
            let terminator = match &controls[position] {
                Control::Branch(target) => Terminator::Jump(starts[target[0]].unwrap_or(block)),
                Control::Switch(targets) => {
                    let index = self.decoder(names, at).index(statement);
                    Terminator::Switch(index, blocks(targets))
                }
                Control::Return => returning.clone(),
                Control::Exit => Terminator::Exit,
                Control::Trap => Terminator::Trap,
                Control::Call(call) => {
                    at.block = self.call(names, at, statement, call)?;
                    Terminator::Jump(block)
                }
                Control::Next | Control::Unreadable => return Err(self.unreadable(statement)),
            };
            self.end(at, terminator);
        }
        self.active.pop();
        Ok(())
    }

    fn unreadable(&self, statement: &Statement<'_>) -> Unreadable {
        let text = &self.reachable.module.text()[statement.range.clone()];
        Unreadable::Statement(format!("{text:.80}"))
    }

    /// Gives the block in which the caller goes on.
    fn call(
        &mut self,
        caller: &FrameNames<'r, 'm>,
        at: Cursor,
        statement: &Statement<'m>,
        call: &Call<'_, 'm>,
    ) -> Result<BlockId, Unreadable> {
        let reachable = self.reachable;
        let Some(function) = call.symbol().and_then(|symbol| reachable.callee(symbol)) else {
            self.decoder(caller, at).call(call, call.unseen_callee());
            return Ok(at.block);
        };
        let formal = &reachable.functions[function].1;
        if formal.params.len() != call.arguments.len() {
            return Err(self.unreadable(statement));
        }
        let after = self.draft.block(at.source);
        let fits = self.active.len() < MAX_DEPTH && cost(formal) <= self.budget;
        if !fits || self.active.contains(&function) {
            self.call_shared(caller, at, call, function, after);
            return Ok(after);
        }
        self.budget -= cost(formal);
        let (mut callee, start) = self.frame(function, Some(at.source));
        for (param, argument) in formal.params.iter().zip(call.arguments) {
            if !callee.alias(param, caller, argument) {
                let pieces = self.decoder(caller, at).load_passed(argument);
                self.decoder(&callee, at).store_passed(param, &pieces);
            }
        }
        let mut results: Vec<_> = formal.returns.iter().zip(call.results).collect();
        results.retain(|(returned, result)| !callee.alias(returned, caller, result));
        self.end(at, Terminator::Jump(start));
        self.body(&callee, start, Some(after))?;
        let at = Cursor { block: after, ..at };
        for (returned, result) in results {
            let pieces = self.decoder(&callee, at).load_passed(returned);
            self.decoder(caller, at).store_passed(result, &pieces);
        }
        Ok(after)
    }

    /// A thread either goes into the shared copy for good, or goes on with unknown results.
    /// Whatever really happens in the call or after it then happens on some path.
    fn call_shared(
        &mut self,
        caller: &FrameNames<'r, 'm>,
        at: Cursor,
        call: &Call<'_, 'm>,
        function: usize,
        after: BlockId,
    ) {
        let (callee, start) = self.shared[function].take().unwrap_or_else(|| {
            let shared = self.frame(function, None);
            self.pending.push(shared.clone());
            shared
        });
        let block = self.draft.block(at.source);
        let entering = Cursor { block, ..at };
        // In recursion, one parameter may be passed as another, so all are read first.
        let arguments: Vec<_> = (call.arguments.iter())
            .map(|argument| self.decoder(caller, at).load_passed(argument))
            .collect();
        for (param, pieces) in callee.function.params.iter().zip(&arguments) {
            self.decoder(&callee, entering).store_passed(param, pieces);
        }
        self.end(entering, Terminator::Jump(start));
        let made = self.decoder(caller, at).call(call, Callee::Shared);
        let enters = (self.draft).emit(at, Op::Result(u16::MAX), PREDICATE, vec![made]);
        self.end(at, Terminator::Branch(enters, [block, after]));
        self.shared[function] = Some((callee, start));
    }
}
