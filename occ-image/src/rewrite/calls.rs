//! Gives the functions of a copy further parameters.

use super::body::Body;
use super::needs::{Unsupported, refuse};
use crate::ir::Reachable;
use crate::ptx::Operand;

/// Makes each call of one of the copy's functions pass these registers before its own arguments.
pub(super) fn pass(
    reachable: &Reachable<'_>,
    body: &mut Body<'_>,
    registers: &[&str],
) -> Result<(), Unsupported> {
    for (at, statement) in body.function.statements.iter().enumerate() {
        let ("call", [Operand::Symbol(callee, 0), rest @ ..]) =
            (statement.opcode, statement.sources())
        else {
            continue;
        };
        if reachable.callee(callee).is_none() {
            continue;
        }
        let names = |list: Option<&Operand<'_>>| match list {
            Some(Operand::List(list)) => (list.iter())
                .map(|it| match it {
                    Operand::Float(text) => Some((*text).to_owned()),
                    _ => body.name(it),
                })
                .collect(),
            _ => Some(Vec::new()),
        };
        let (Some(results), Some(own)) = (names(statement.destination()), names(rest.first()))
        else {
            return refuse(format!("it passes an expression to `{callee}`"));
        };
        let results = match results.is_empty() {
            true => String::new(),
            false => format!("({}), ", results.join(", ")),
        };
        let arguments = (registers.iter().copied()).chain(own.iter().map(String::as_str));
        let arguments = Vec::from_iter(arguments).join(", ");
        body.edits.at(at).replacement = Some(format!("call {results}{callee}, ({arguments});"));
    }
    Ok(())
}
