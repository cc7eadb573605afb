//! Follows values from unwritten shared memory through the registers of a function, to where they are used.
//!
//! Each register that such a value can reach has a *token* beside it: 0, or the complement of the load's key. A value is
//! used when it is stored, decides a branch, is part of an address or goes into an atomic or a vote. One that is selected
//! away, or is only computed with and dropped, is not. Where the bytes of a value may go separate ways, it counts as written.

use std::collections::HashMap;

use super::touches::{Touch, Touches};
use crate::checked::watched::Contents;
use crate::ir::{BinaryOp, Kernel, Op, Value, WarpOp};
use crate::ptx::{Class, Operand, Statement};
use crate::rewrite::{Body, emit};

/// How far a stored value is followed back through choices, to see whether it was computed.
const CHOICES: u32 = 3;
/// No struct has as much padding in one piece, unless it is aligned to more.
const NO_PADDING_BYTES: u32 = 16;

/// What a statement does with the values that it takes.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Role {
    Computes,
    Shuffles,
    /// It mixes the values of a warp, of whose results only some may be wanted.
    Mixes,
    Uses,
}

struct Taint<'t> {
    body: &'t Body<'t>,
    kernel: &'t Kernel,
    contents: &'t [Contents],
    /// By the position of their statement.
    stores: HashMap<usize, &'t Touch>,
    /// By the position of the register.
    is_tainted: Vec<bool>,
}

/// The name of a register's token.
pub(super) fn token(register: usize) -> String {
    format!("%occ_token{register}")
}

/// Gives a token to all that the registers `seeds` can reach. A load that taints one sets its token after these edits.
pub(super) fn add(
    body: &mut Body<'_>,
    (function, kernel): (usize, &Kernel),
    seeds: &[usize],
    touches: &Touches,
    contents: &[Contents],
) {
    let (statements, roles) = (&body.function.statements, roles(body, function, kernel));
    let own = touches.all.iter().filter(|it| it.function == function);
    let taint = Taint {
        body,
        kernel,
        contents,
        stores: own.map(|it| (it.at, it)).collect(),
        is_tainted: spread(body, &roles, seeds),
    };
    // Lanes may meet at different shuffles, so either all of those pass on tokens or none does.
    let shuffles = (statements.iter().zip(&roles))
        .any(|(it, &role)| role == Role::Shuffles && !taint.tokens(taken(it, role)).is_empty());
    let mut edits = Vec::new();
    for (at, (statement, &role)) in statements.iter().zip(&roles).enumerate() {
        let mut out = String::new();
        taint.uses(at, role, &mut out);
        let results = taint.tokens(statement.destination());
        let result = match role {
            Role::Computes if !results.is_empty() => taint.compute(statement, &mut out),
            Role::Shuffles if shuffles => taint.shuffle(at, &mut out),
            _ => "0",
        };
        for token in results {
            emit!(out, "{}mov.b32 {token}, {result};", taint.guard(at));
        }
        edits.extend((!out.is_empty()).then_some((at, out)));
    }
    let tainted = taint.is_tainted;
    for token in (0..tainted.len()).filter(|&it| tainted[it]).map(token) {
        emit!(body.start, ".reg .b32 {token}; mov.b32 {token}, 0;");
    }
    for (at, text) in edits {
        body.edits.at(at).before += &text;
    }
}

fn roles(body: &Body<'_>, function: usize, kernel: &Kernel) -> Vec<Role> {
    let of_syntax = |it: &Statement<'_>| {
        let is_plain = it.opcode != "call" && it.addresses().next().is_none();
        match is_plain && it.destination().is_some() {
            true => Role::Computes,
            false => Role::Uses,
        }
    };
    let mut roles = Vec::from_iter(body.function.statements.iter().map(of_syntax));
    for instruction in kernel.instructions.iter().filter(|it| !it.op.is_pure()) {
        let (own, at) = kernel.position(instruction.source);
        if own == function {
            roles[at] = match instruction.op {
                Op::Warp { op, .. } => match op {
                    WarpOp::Shuffle => Role::Shuffles,
                    WarpOp::Matrix | WarpOp::GroupMatrix => Role::Mixes,
                    _ => Role::Uses,
                },
                Op::Hint | Op::Unknown => Role::Mixes,
                _ => Role::Uses,
            };
        }
    }
    roles
}

/// The operands whose taint a statement passes on to its result.
fn taken<'s, 'm>(statement: &'s Statement<'m>, role: Role) -> &'s [Operand<'m>] {
    match (role, statement.sources()) {
        (Role::Computes, all) => all,
        (Role::Shuffles, [value, ..]) => std::slice::from_ref(value),
        _ => &[],
    }
}

fn registers<'s>(operands: impl IntoIterator<Item = &'s Operand<'s>>) -> Vec<usize> {
    let mut registers = Vec::new();
    for operand in operands {
        operand.each(&mut |leaf| {
            if let Operand::Register(register) = *leaf {
                registers.push(register);
            }
        });
    }
    registers
}

/// For each register, whether a value can get there from one of the `seeds`.
fn spread(body: &Body<'_>, roles: &[Role], seeds: &[usize]) -> Vec<bool> {
    let statements = &body.function.statements;
    let mut takers = vec![Vec::new(); body.function.registers.len()];
    for (at, statement) in statements.iter().enumerate() {
        for register in registers(taken(statement, roles[at])) {
            takers[register].push(at);
        }
    }
    let (mut is_tainted, mut due) = (vec![false; takers.len()], seeds.to_vec());
    while let Some(register) = due.pop() {
        is_tainted[register] = true;
        for at in std::mem::take(&mut takers[register]) {
            due.extend(match (roles[at], statements[at].destination()) {
                (Role::Shuffles, Some(Operand::Pair(parts))) => registers(parts.first()),
                (_, destination) => registers(destination),
            });
        }
    }
    is_tainted
}

/// Sets `%occ_a` to the `min` or the `max` of some tokens, of which there is one at least.
fn fold(operation: &str, tokens: &[String], out: &mut String) {
    emit!(out, "mov.b32 %occ_a, {};", tokens[0]);
    for token in &tokens[1..] {
        emit!(out, "{operation}.u32 %occ_a, %occ_a, {token};");
    }
}

impl Taint<'_> {
    fn tokens<'s>(&self, operands: impl IntoIterator<Item = &'s Operand<'s>>) -> Vec<String> {
        let registers = registers(operands).into_iter();
        registers
            .filter(|&it| self.is_tainted[it])
            .map(token)
            .collect()
    }

    /// The token of one operand.
    fn token_of(&self, operand: &Operand<'_>) -> String {
        self.tokens([operand])
            .pop()
            .unwrap_or_else(|| "0".to_owned())
    }

    /// The guard of a statement, as it is written.
    fn guard(&self, at: usize) -> &str {
        let statement = &self.body.function.statements[at];
        &self.body.text[statement.range.start..statement.opcode_start]
    }

    /// Keeps the tokens of all that a statement uses.
    fn uses(&self, at: usize, role: Role, out: &mut String) {
        let statement = &self.body.function.statements[at];
        if let Some(guard) = statement.guard.filter(|it| self.is_tainted[it.register]) {
            emit!(
                out,
                "max.u32 %occ_used, %occ_used, {};",
                token(guard.register)
            );
        }
        let used = match (role, statement.opcode, statement.sources()) {
            (Role::Uses, "st", [address, data, ..]) => {
                [self.tokens([address]), self.stored(at, data, out)].concat()
            }
            (Role::Uses, _, all) => self.tokens(all),
            _ => Vec::new(),
        };
        for token in used {
            emit!(
                out,
                "{}max.u32 %occ_used, %occ_used, {token};",
                self.guard(at)
            );
        }
    }

    /// The tokens of the values of a store that cannot be the padding of a struct that it copies.
    fn stored(&self, at: usize, data: &Operand<'_>, out: &mut String) -> Vec<String> {
        let (statement, touch) = (&self.body.function.statements[at], self.stores.get(&at));
        let holds_numbers =
            |&it: &usize| self.contents.get(it).is_some_and(|it| it.padded.is_none());
        let is_to_numbers = touch.is_some_and(|Touch { reach, .. }| {
            let buffers = &reach.buffers;
            reach.variables.is_empty() && !buffers.is_empty() && buffers.iter().all(holds_numbers)
        });
        let is_float =
            statement.lanes == 1 && statement.ty.is_some_and(|it| it.class == Class::Float);
        let lanes = match data {
            Operand::Vector(lanes) => lanes,
            _ => std::slice::from_ref(data),
        };
        let is_number = |lane: usize| {
            let stores = touch.iter().flat_map(|it| &it.values);
            let mut values = stores.filter_map(|&it| self.kernel[it].args.get(1 + lane));
            is_to_numbers || is_float || values.any(|&it| self.is_computed(it, CHOICES))
        };
        let numbers = lanes.iter().enumerate().filter(|it| is_number(it.0));
        let (mut used, all) = (self.tokens(numbers.map(|it| it.1)), self.tokens(lanes));
        if statement.bytes() >= Some(NO_PADDING_BYTES) && all.len() == lanes.len() && used != all {
            fold("min", &all, out);
            used.push("%occ_a".to_owned());
        }
        used
    }

    fn is_computed(&self, value: Value, choices: u32) -> bool {
        use BinaryOp::{And, Or, Shl, Shr};
        match self.kernel[value].op {
            Op::Phi | Op::Select if choices > 0 => {
                let (args, skipped) = (
                    &self.kernel[value].args,
                    self.kernel[value].op == Op::Select,
                );
                let mut choosable = args.iter().skip(skipped.into()).take(4);
                choosable.any(|&it| self.is_computed(it, choices - 1))
            }
            Op::Binary(op) => !matches!(op, And | Or | Shl | Shr),
            op => matches!(op, Op::Float { .. }),
        }
    }

    /// Gives the operand that holds the token of a computation's result.
    fn compute(&self, statement: &Statement<'_>, out: &mut String) -> &'static str {
        let (sources, all) = (statement.sources(), self.tokens(statement.sources()));
        if all.is_empty() {
            return "0";
        }
        let is_logic = statement.has("pred");
        let name = |operand| self.body.name(operand);
        match (statement.opcode, sources) {
            ("selp", [a, b, choice]) if name(choice).is_some() => emit!(
                out,
                "selp.b32 %occ_a, {}, {}, {}; max.u32 %occ_a, %occ_a, {};",
                self.token_of(a),
                self.token_of(b),
                name(choice).unwrap_or_default(),
                self.token_of(choice)
            ),
            // An operand counts only if the other leaves the result open.
            (opcode @ ("and" | "or"), [a, b]) if is_logic || opcode == "and" => {
                let (Some(first), Some(second)) = (name(a), name(b)) else {
                    return "0";
                };
                for (to, own, other) in [("%occ_a", a, second), ("%occ_b", b, first)] {
                    match (opcode, statement.ty.map_or(0, |it| 8 * it.size)) {
                        ("or", _) => emit!(
                            out,
                            "mov.pred %occ_hit, {other}; not.pred %occ_hit, %occ_hit;"
                        ),
                        (_, 0) => emit!(out, "mov.pred %occ_hit, {other};"),
                        (_, bits) => emit!(out, "setp.ne.b{bits} %occ_hit, {other}, 0;"),
                    }
                    emit!(out, "selp.b32 {to}, {}, 0, %occ_hit;", self.token_of(own));
                }
                emit!(out, "max.u32 %occ_a, %occ_a, %occ_b;");
            }
            // These put parts together.
            ("or" | "prmt" | "bfi" | "lop3" | "shf" | "slct", _)
            | ("mov", [Operand::Vector(_)])
            | ("cvt", [_, _, ..]) => match all.len() == registers(sources).len() {
                true => fold("min", &all, out),
                false => return "0",
            },
            _ => fold("max", &all, out),
        }
        "%occ_a"
    }

    /// The same for a shuffle, which is made once more with the token.
    fn shuffle(&self, at: usize, out: &mut String) -> &'static str {
        let statement = &self.body.function.statements[at];
        let Some((value, rest)) = statement.sources().split_first() else {
            return "0";
        };
        let Some(rest) = rest
            .iter()
            .map(|it| self.body.name(it))
            .collect::<Option<Vec<_>>>()
        else {
            return "0";
        };
        emit!(
            out,
            "mov.b32 %occ_a, {}; {}shfl.{} %occ_a, %occ_a, {};",
            self.token_of(value),
            self.guard(at),
            statement.modifiers.join("."),
            rest.join(", ")
        );
        "%occ_a"
    }
}
