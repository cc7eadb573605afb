//! Turns an entry into a solved graph, with a copy of each function in the place of its call.
//!
//! Copies keep one caller's pointers apart from another's. Once they grow too deep or too many,
//! all further calls of a function share one copy, so the graph stays linear in the text.

use super::arithmetic::{self, give};
use super::builder::{Builder, Frame};
use super::calls::{Call, Reachable};
use super::graph::{Node, WORD};
use super::memory;
use super::opcodes::{Effect, effect};
use super::program::Program;
use super::value::{ANY_OBJECT, STACK, Set, Value};
use crate::ptx::declaration::Space;
use crate::ptx::module::Module;
use crate::ptx::statement::Operand;

const MAX_DEPTH: usize = 24;
/// Copies may hold this many times the instructions of the functions themselves, and some more.
const GROWTH: usize = 4;
const SPARE_INSTRUCTIONS: usize = 20_000;
/// A larger argument is passed as a whole, and not word by word.
const MAX_ARGUMENT_WORDS: usize = 32;

/// `pointers` are the origins in parameters that are known to be addresses.
pub fn solve<'a>(module: &'a Module, reachable: &Reachable<'a>, pointers: Set) -> Program {
    let instructions: usize = (0..reachable.functions.len())
        .map(|f| cost(reachable, f))
        .sum();
    let mut lowering = Lowering {
        builder: Builder::new(module, reachable),
        budget: GROWTH * instructions + SPARE_INSTRUCTIONS,
        shared: vec![None; reachable.functions.len()],
        active: vec![false; reachable.functions.len()],
        pending: Vec::new(),
    };
    let entry = lowering.builder.frame(0);
    lowering.builder.fill_params(&entry, pointers);
    lowering.pending.push(entry);
    while let Some(frame) = lowering.pending.pop() {
        lowering.body(&frame);
    }
    let mut program = lowering.builder.program;
    program.graph.solve();
    program
}

/// The size of a copy of a function.
fn cost(reachable: &Reachable<'_>, function: usize) -> usize {
    let function = &reachable.functions[function].function;
    function.statements.len() + function.variables.len() + function.body.len() / 256 + 1
}

struct Lowering<'r, 'a> {
    builder: Builder<'r, 'a>,
    budget: usize,
    /// The shared copy of each function, once it has one.
    shared: Vec<Option<Frame<'r, 'a>>>,
    /// Whether each function is being copied, so that a call of it is recursive.
    active: Vec<bool>,
    pending: Vec<Frame<'r, 'a>>,
}

/// Where an argument or a result is.
#[derive(Clone, Copy)]
enum Passed {
    Node(Node),
    Object { object: u32, words: usize },
}

impl<'r, 'a> Lowering<'r, 'a> {
    fn body(&mut self, frame: &Frame<'r, 'a>) {
        for (at, instruction) in frame.parsed.function.statements.iter().enumerate() {
            let builder = &mut self.builder;
            let result = match effect(instruction) {
                Effect::Computes => {
                    arithmetic::lower(builder, frame, at);
                    continue;
                }
                Effect::Accesses => {
                    memory::lower(builder, frame, at);
                    continue;
                }
                Effect::None => continue,
                Effect::GivesData => Value::DATA,
                Effect::Coordinates => {
                    builder.program.has_side_effects = true;
                    continue;
                }
                Effect::Texture { writes } => {
                    builder.program.hidden_reads = true;
                    builder.program.hidden_writes |= writes;
                    if writes {
                        for operand in &instruction.operands[1.min(instruction.operands.len())..] {
                            let parts = builder.parts(frame, operand);
                            builder.program.given_away.extend(parts);
                        }
                    }
                    Value::WIDE_DATA
                }
                Effect::Unknown => {
                    self.other(frame, at);
                    continue;
                }
            };
            if let Some(destination) = instruction.destination() {
                give(builder, frame, destination, &result);
            }
        }
    }

    fn other(&mut self, frame: &Frame<'r, 'a>, at: usize) {
        let instruction = &frame.parsed.function.statements[at];
        if let Some(call) = Call::of(instruction) {
            return self.call(frame, at, &call);
        }
        let builder = &mut self.builder;
        if let ("alloca", Some(destination)) = (instruction.opcode, instruction.destination()) {
            let address = Value {
                object: ANY_OBJECT,
                ..Value::address(STACK, 0)
            };
            return give(builder, frame, destination, &address);
        }
        builder.program.runs_unknown = true;
        builder.program.unreadable |= instruction.opcode.is_empty();
        for operand in &instruction.operands {
            let parts = builder.parts(frame, operand);
            builder.program.given_away.extend(parts);
            if !matches!(operand, Operand::Address(_)) {
                give(builder, frame, operand, &Value::WIDE_DATA);
            }
        }
    }

    fn call(&mut self, caller: &Frame<'r, 'a>, at: usize, call: &Call<'_, 'a>) {
        let reachable = self.builder.reachable;
        let function = call
            .symbol
            .and_then(|symbol| reachable.by_symbol.get(symbol));
        let Some(&function) = function else {
            return self.call_unseen(caller, call);
        };
        let cost = cost(reachable, function);
        let copied = caller.depth < MAX_DEPTH && !self.active[function] && cost <= self.budget;
        let callee = if copied {
            self.budget -= cost;
            Frame {
                depth: caller.depth + 1,
                in_loop: caller.in_loop || caller.parsed.in_loop[at],
                loc: caller.loc.or(caller.parsed.function.statements[at].loc),
                ..self.builder.frame(function)
            }
        } else {
            self.shared_frame(function)
        };
        let formal = &callee.parsed.function;
        self.builder.program.unreadable |= formal.params.len() != call.arguments.len();
        for (param, argument) in formal.params.iter().zip(call.arguments) {
            let (to, from) = (self.passed(&callee, param), self.passed(caller, argument));
            self.pass(to, from);
        }
        if copied {
            self.active[function] = true;
            self.body(&callee);
            self.active[function] = false;
        }
        for (result, returned) in call.results.iter().zip(&formal.returns) {
            let (to, from) = (self.passed(caller, result), self.passed(&callee, returned));
            self.pass(to, from);
        }
    }

    fn shared_frame(&mut self, function: usize) -> Frame<'r, 'a> {
        let frame = self.shared[function].get_or_insert_with(|| {
            let frame = Frame {
                depth: MAX_DEPTH,
                in_loop: true,
                ..self.builder.frame(function)
            };
            self.pending.push(frame.clone());
            frame
        });
        frame.clone()
    }

    /// An indirect call, or one of a function that the driver or the linker supplies.
    fn call_unseen(&mut self, caller: &Frame<'r, 'a>, call: &Call<'_, 'a>) {
        for argument in call.arguments {
            let node = match self.passed(caller, argument) {
                Passed::Node(node) => node,
                Passed::Object { object, .. } => {
                    self.builder.program.graph.objects[object as usize].whole
                }
            };
            let program = &mut self.builder.program;
            match call.symbol {
                Some("vprintf" | "__assertfail") => program.printed.push(node),
                Some("malloc") => {}
                _ => program.given_away.push(node),
            }
        }
        let program = &mut self.builder.program;
        match call.symbol {
            // A failed assertion ends the context, and no order can matter after that.
            Some("__assertfail") => {}
            Some("vprintf" | "malloc" | "free") => program.has_side_effects = true,
            _ => program.runs_unknown = true,
        }
        let unknown = Passed::Node(program.graph.node(Value::WIDE_DATA));
        for result in call.results {
            let to = self.passed(caller, result);
            self.pass(to, unknown);
        }
    }

    fn passed(&mut self, frame: &Frame<'_, '_>, operand: &Operand<'_>) -> Passed {
        if let Operand::Variable(position, _) = *operand
            && let variable = &frame.parsed.function.variables[position]
            && variable.space == Space::Param
        {
            return Passed::Object {
                object: frame.objects + position as u32,
                words: variable.size.unwrap_or(usize::MAX).div_ceil(WORD as usize),
            };
        }
        Passed::Node(self.builder.operand(frame, operand))
    }

    fn pass(&mut self, to: Passed, from: Passed) {
        let graph = &mut self.builder.program.graph;
        if let (
            Passed::Object { object: to, .. },
            Passed::Object {
                object: from,
                words,
            },
        ) = (to, from)
            && words <= MAX_ARGUMENT_WORDS
        {
            for word in 0..words as i64 {
                let (to, from) = (graph.word(to, word), graph.word(from, word));
                graph.copy(to, from);
            }
            let anywhere = |object: u32| graph.objects[object as usize].anywhere;
            return graph.copy(anywhere(to), anywhere(from));
        }
        let to = match to {
            Passed::Node(node) => node,
            Passed::Object { object, .. } => graph.objects[object as usize].anywhere,
        };
        let from = match from {
            Passed::Node(node) => node,
            Passed::Object { object, .. } => graph.objects[object as usize].whole,
        };
        graph.copy(to, from);
    }
}
