//! Prints expressions, and what an analysis has found.

use std::fmt::Write;

use super::address::Base;
use super::analysis::Values;
use super::expr::{Expr, Node, Operator, Sign};
use super::origins::Origin;
use super::trips::Step;
use crate::ir::{Comparison, Kernel, LoopId};

fn letter(sign: Sign) -> char {
    match sign {
        Sign::Signed => 's',
        Sign::Unsigned => 'u',
    }
}

fn test(comparison: Comparison, sign: Sign) -> String {
    let order = match comparison {
        Comparison::Eq => return "==".to_owned(),
        Comparison::Ne => return "!=".to_owned(),
        Comparison::Lt => "<",
        Comparison::Le => "<=",
        Comparison::Gt => ">",
        Comparison::Ge => ">=",
    };
    format!("{order}{}", letter(sign))
}

fn name(operator: Operator) -> String {
    let name = format!("{operator:?}").to_lowercase();
    name.replace("(signed)", ".s").replace("(unsigned)", ".u")
}

fn param(index: u32, offset: u32) -> String {
    match offset {
        0 => format!("param{index}"),
        _ => format!("param{index}@{offset}"),
    }
}

impl Values {
    /// An expression as text. `i0` is the iteration of `loop0`, `s64(x)` and `u64(x)` extend, and
    /// `b32(x)` cuts. A change of width is left out where it keeps a number that is not negative.
    pub fn show(&self, kernel: &Kernel, expr: Expr) -> String {
        let (exprs, show) = (self.exprs(), |operand| self.show(kernel, operand));
        let bits = exprs.bits(expr);
        let tight = |operand| match show(operand) {
            text if matches!(exprs.node(operand), Node::Sum(..) | Node::Both(..)) => {
                format!("({text})")
            }
            text => text,
        };
        if let Some((comparison, sign, a, b)) = exprs.as_comparison(expr) {
            return format!("{} {} {}", show(a), test(comparison, sign), show(b));
        }
        match *exprs.node(expr) {
            Node::Constant(number) if bits == 1 => (number != 0).to_string(),
            Node::Constant(number) => number.to_string(),
            Node::Special(special) => special.to_string(),
            Node::Param { index, offset, .. } => param(index, offset),
            Node::Address(object) => format!("&{}", kernel[object].name),
            Node::Window(space) => format!("{space:?}_window").to_lowercase(),
            Node::Iteration(of) => format!("i{}", of.0),
            Node::Opaque(value) => value.to_string(),
            Node::Sum(constant, ref terms) => {
                let terms = terms.iter().map(|&(term, times)| match times {
                    1 => show(term),
                    -1 => format!("-{}", show(term)),
                    _ => format!("{times}*{}", show(term)),
                });
                let constant = (constant != 0).then(|| constant.to_string());
                Vec::from_iter(terms.chain(constant))
                    .join(" + ")
                    .replace("+ -", "- ")
            }
            Node::Product(ref factors) => {
                Vec::from_iter(factors.iter().map(|&it| tight(it))).join("*")
            }
            Node::Extend(_, a) | Node::Truncate(a)
                if exprs.range(a).min >= 0 && exprs.range(a) == exprs.range(expr) =>
            {
                tight(a)
            }
            Node::Extend(sign, a) => format!("{}{bits}({})", letter(sign), show(a)),
            Node::Truncate(a) => format!("b{bits}({})", show(a)),
            Node::Binary(operator, a, b) => format!("{}({}, {})", name(operator), show(a), show(b)),
            Node::Not(a) => format!("!{}", tight(a)),
            Node::Both(a, b) => format!("{} && {}", show(a), show(b)),
            Node::Select(predicate, a, b) => {
                format!("({} ? {} : {})", show(predicate), show(a), show(b))
            }
            Node::Count(count) => {
                let [start, step, bound] = [count.start, count.step, count.bound].map(show);
                format!(
                    "count({start} by {step} while {} {bound})",
                    test(count.test, count.sign)
                )
            }
            Node::Equal(..) | Node::Less(..) => unreachable!("it is a comparison"),
        }
    }

    /// The loops and the accesses of a kernel, as text.
    pub fn print(&self, kernel: &Kernel) -> String {
        let show = |expr| self.show(kernel, expr);
        let known = |expr: Option<Expr>| expr.map_or("?".to_owned(), show);
        let mut lines = Vec::new();
        for id in (0..kernel.loops.len() as u32).map(LoopId) {
            if self.arrival(kernel[id].header).is_none() {
                continue;
            }
            let trips = self.trips(id);
            lines.push(format!("{id}: last {}", known(trips.last)));
            for counter in &trips.counters {
                let step = match counter.step {
                    Step::Add(step) => show(step),
                    Step::Shift(operator, by) => format!("{} {by}", name(operator)),
                };
                lines.push(format!(
                    "  {} from {} by {step}",
                    counter.phi,
                    show(counter.start)
                ));
            }
            lines.extend(
                trips
                    .exits
                    .iter()
                    .map(|exit| format!("  while {}", known(exit.stays))),
            );
        }
        for (value, access) in kernel.accesses() {
            let Some(address) = self.address(value) else {
                continue;
            };
            let origins = address.origins.iter().map(|origin| match *origin {
                Origin::Param {
                    index,
                    offset: Some(offset),
                } => param(index, offset),
                Origin::Param { index, .. } => format!("param{index}@?"),
                Origin::Object(object) => kernel[object].name.clone(),
                Origin::Loaded => "loaded".to_owned(),
                Origin::Unknown => "unknown".to_owned(),
            });
            let mut line = format!("{value}: {access} {}", Vec::from_iter(origins).join("|"));
            if !matches!(address.base, Base::Param { .. } | Base::Object(_)) {
                _ = write!(line, " at {}", show(address.pointer));
            }
            lines.push(format!("{line} [{}]", show(address.offset)));
            let own = kernel[value].guard.map(|guard| Some(self.of(guard)));
            let guards = own
                .into_iter()
                .chain(self.conditions(kernel[value].block).map(|it| it.1));
            lines.extend(guards.map(|guard| format!("  if {}", known(guard))));
        }
        lines.into_iter().map(|line| line + "\n").collect()
    }
}
