//! Sorts all that may touch memory into what a copy can test and what it cannot.

use super::entry::Entry;
use super::extent::{Extent, Obstacle, extent, obstacle};
use super::interface::{Buffer, Untestable};
use super::strings::{admit_assert, admit_printf};
use crate::checked::{family, is_surely_right};
use crate::ir::{Access, Callee, ObjectId, Op, Value, WarpOp};
use crate::ptx::{Operand, Space, Statement, is_literal};
use crate::values::{Address, Base, Node, Origin};

#[derive(Default)]
pub(super) struct Survey {
    /// The accesses that may stray and can be tested, in order.
    pub testable: Vec<(Value, Access, Extent)>,
    pub untestable: Vec<Untestable>,
}

impl Survey {
    pub fn of(entry: Entry<'_>, buffers: &[Buffer]) -> Self {
        let (kernel, values, mut survey) = (entry.kernel, entry.values, Self::default());
        for value in kernel.values().filter(|&it| !kernel[it].op.is_pure()) {
            let Some(statement) = entry.statement(value) else {
                continue;
            };
            let (op, mut instruction) = (kernel[value].op, None);
            let found = match (op, values.address(value)) {
                // Passing an argument stays within its variable.
                (Op::Access(_), _) if statement.opcode == "call" => Ok(()),
                (Op::Access(access), Some(address)) => {
                    let test = test_of(entry, value, &access, address, buffers);
                    test.map(|it| (survey.testable).extend(it.map(|it| (value, access, it))))
                }
                _ if !values.may_run(kernel, value) => Ok(()),
                (Op::Call(callee), _) => {
                    instruction = called(statement);
                    admit_call(entry, value, callee).or_else(|reason| obstacle(reason, true))
                }
                (
                    Op::Warp {
                        op: WarpOp::GroupMatrix,
                        ..
                    },
                    _,
                ) => obstacle("descriptors hide its addresses", true),
                (Op::Texture { .. }, _) => obstacle("a handle hides its memory", true),
                (Op::Unknown, _) => obstacle("occ does not know what it does", true),
                _ => Ok(()),
            };
            if let Err(Obstacle { reason, is_final }) = found {
                let instruction = instruction.unwrap_or_else(|| family(op, statement));
                survey.refuse(
                    entry,
                    statement,
                    instruction,
                    reason,
                    (!is_final).then_some(value),
                );
            }
        }
        // These may leave no trace in the IR.
        let functions = entry.reachable.functions.iter();
        for statement in functions.flat_map(|it| &it.1.statements) {
            if matches!(statement.opcode, "alloca" | "stackrestore") {
                let reason = "it changes the size of the stack";
                survey.refuse(entry, statement, statement.opcode.to_owned(), reason, None);
            } else if writes_unknown_name(statement) {
                let reason = "occ does not find the register that it writes";
                survey.refuse(entry, statement, statement.opcode.to_owned(), reason, None);
            }
        }
        survey.untestable.dedup();
        survey
    }

    fn refuse(
        &mut self,
        entry: Entry<'_>,
        statement: &Statement<'_>,
        instruction: String,
        reason: &str,
        unless_proved: Option<Value>,
    ) {
        self.untestable.push(Untestable {
            instruction: if instruction.is_empty() {
                "?".to_owned()
            } else {
                instruction
            },
            line: entry.line(statement),
            reason: reason.to_owned(),
            unless_proved,
        });
    }
}

/// As when a function declares more names than the parser follows.
fn writes_unknown_name(statement: &Statement<'_>) -> bool {
    let mut found = false;
    if let Some(destination) = statement.destination() {
        destination
            .each(&mut |it| found |= matches!(it, Operand::Symbol(..) | Operand::Special(_)));
    }
    found
}

/// What the source calls.
fn called(statement: &Statement<'_>) -> Option<String> {
    match *statement.sources().first()? {
        Operand::Symbol("vprintf", _) => Some("printf".to_owned()),
        Operand::Symbol("__assertfail", _) => Some("assert".to_owned()),
        Operand::Symbol(name, _) => Some(format!("call {name}")),
        _ => None,
    }
}

fn admit_call(entry: Entry<'_>, call: Value, callee: Callee) -> Result<(), &'static str> {
    match callee {
        Callee::Printf => admit_printf(entry, call),
        Callee::AssertFail => admit_assert(entry, call),
        Callee::Shared => Err("the call is recursive, or one of too many to follow"),
        Callee::Malloc | Callee::Free => Err("the heap is none of the call's buffers"),
        Callee::External => Err("that function's body is not in the PTX"),
        Callee::Indirect => Err("it goes through a function pointer"),
    }
}

/// `None` if the access needs no test.
fn test_of(
    entry: Entry<'_>,
    value: Value,
    access: &Access,
    address: &Address,
    buffers: &[Buffer],
) -> Result<Option<Extent>, Obstacle> {
    let kernel = entry.kernel;
    let statement = entry.statement(value).expect("an access has a statement");
    let Some(extent) = extent(entry, value, access, statement, buffers)? else {
        return Ok(None);
    };
    // The IR takes the parameters as fixed, and `printf` its strings.
    let is_fixed = |id: ObjectId| kernel[id].param.is_some() || is_literal(&kernel[id].name);
    let names_fixed = |node: &Node| matches!(*node, Node::Address(id) if is_fixed(id));
    if access.writes && entry.values.exprs().mentions(address.whole, names_fixed) {
        return obstacle("it writes to a parameter or a string literal", true);
    }
    if matches!(extent, Extent::Fixed(_)) && is_right(entry, access, address) {
        return Ok(None);
    }
    let (function, _) = entry.kernel.position(kernel[value].source);
    if access.space == Some(Space::Param) && (function != 0 || access.writes) {
        return obstacle("it is at a computed place in a function's parameter", false);
    }
    let is_hidden = |origin: &Origin| match *origin {
        Origin::Object(object) => kernel[object].is_on_stack() && !can_name(entry, object),
        _ => false,
    };
    match address.origins.iter().any(is_hidden) {
        true => obstacle(
            "it is at a computed place in an argument, or in a variable of an inner scope",
            false,
        ),
        false => Ok(Some(extent)),
    }
}

/// Whether an access of a fixed width lies within a variable, whatever the call.
fn is_right(entry: Entry<'_>, access: &Access, address: &Address) -> bool {
    let (Base::Object(id), kernel) = (address.base, entry.kernel) else {
        return false;
    };
    let object = &kernel[id];
    // The IR takes a store to a fixed place on the stack as done, so it must not be dropped even if it is misaligned.
    let end = entry.fixed(address.whole, access.space).zip(access.bytes);
    let fits = end.is_some_and(|((_, start), bytes)| Some(start + bytes as usize) <= object.size);
    object.is_on_stack() && fits || is_surely_right(kernel, entry.values, access, address)
}

/// Whether a variable on the stack has a name that means it in all of its function.
pub(super) fn can_name(entry: Entry<'_>, id: ObjectId) -> bool {
    let object = &entry.kernel[id];
    let (Some(owner), Some(local), Some(_)) = (entry.owner(id), object.local, object.size) else {
        return false;
    };
    let (function, text) = (entry.function(owner), entry.reachable.module.text());
    let declared = function.variables[local].name.start;
    let first = (function.statements.first()).map_or(0, |it| it.range.start);
    let variables = function.variables.iter().map(|it| &text[it.name.clone()]);
    let names = variables.chain(function.registers.iter().map(|it| it.name));
    let is_outermost =
        || declared < first && !text[function.body.start + 1..declared].contains('{');
    (object.param.is_some() || object.space == Space::Local && is_outermost())
        && names.filter(|name| *name == object.name).count() == 1
}
