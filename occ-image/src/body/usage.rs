//! Sums up what an entry does with its parameters and its module's variables.

use std::collections::BTreeSet;

use super::element::Element;
use super::facts::{Answer, ParamFacts, Usage, VariableFacts};
use super::flow::computed::Computed;
use super::flow::graph::{Op, WHOLE_STACK};
use super::flow::origins::Origin;
use super::flow::program::Program;
use super::flow::value::{ANY_OBJECT, Form, NO_OBJECT, STACK, Set, UNTRACED, Value};
use super::trace::Traced;
use crate::ptx::declaration::{Class, Space, Variable};
use crate::ptx::outline::ItemKind;
use crate::ptx::statement::Operand;

/// What holds for all origins at once.
pub(super) struct Summary<'t, 'a> {
    traced: &'t Traced<'a>,
    may_read: Set,
    may_write: Set,
    /// Origins that are surely stored.
    stored: Set,
    /// Origins whose bits are looked at, as in a test of their alignment.
    inspected: Set,
    /// Origins that are used as only a number is: scaled, or compared with an index.
    counted: Set,
}

impl<'t, 'a> Summary<'t, 'a> {
    pub fn new(traced: &'t Traced<'a>) -> Self {
        let program = &traced.program;
        let (graph, values) = (&program.graph, &program.graph.values);
        let alone = |value: &Value| {
            if value.bases().is_power_of_two() {
                value.bases()
            } else {
                0
            }
        };

        // The address of a variable may be in memory already.
        let elsewhere = traced.escaped | !program.origins.params;
        let unknown = match (program.unreadable, program.runs_unknown) {
            (true, _) => Set::MAX,
            (false, true) => elsewhere,
            (false, false) => 0,
        };
        let (mut may_read, mut may_write, mut stored) = (unknown, unknown, 0);
        for (site, trace) in traced.sites() {
            let possible = trace.possible | if trace.untraced { elsewhere } else { 0 };
            may_read |= if site.reads { possible } else { 0 };
            may_write |= if site.writes { possible } else { 0 };
            if trace.possible & STACK == 0 {
                stored = site
                    .stored
                    .iter()
                    .fold(stored, |all, &node| all | alone(&values[node]));
            }
        }
        // `printf` finds its arguments on the stack, and reads those that are strings.
        for &node in &program.printed {
            let arguments = match values[node].object {
                NO_OBJECT => node,
                ANY_OBJECT => WHOLE_STACK,
                object => graph.objects[object as usize].whole,
            };
            may_read |= values[node].bases() | values[arguments].bases();
        }

        let mut inspected = 0;
        for step in &graph.steps {
            match step.op {
                Op::Move | Op::Add | Op::Convert | Op::Load(_) | Op::Store(_) => {}
                _ => inspected |= values[step.a].bases() | values[step.b].bases(),
            }
        }
        let counted = counted(program);
        Self {
            traced,
            may_read,
            may_write,
            stored,
            inspected,
            counted,
        }
    }

    pub fn params(&self) -> Vec<ParamFacts> {
        let Traced {
            reachable, program, ..
        } = self.traced;
        let entry = &reachable.functions[0].function;
        let param = |(param, &origins): (&Operand<'_>, &Set)| {
            let declared = match *param {
                Operand::Variable(position, _) => Some(&entry.variables[position]),
                _ => None,
            };
            let field = |(bit, origin)| match origin {
                Origin::Param { offset, .. } => Some((offset?, self.usage(bit, None))),
                _ => None,
            };
            let is_array = declared.is_some_and(|variable| variable.is_array);
            let fields = program.origins.within(if is_array { origins } else { 0 });
            ParamFacts {
                usage: self.usage(origins, declared),
                fields: fields.filter_map(field).collect(),
            }
        };
        entry
            .params
            .iter()
            .zip(&program.params)
            .map(param)
            .collect()
    }

    fn usage(&self, origins: Set, declared: Option<&Variable>) -> Usage {
        let traced = self.traced;
        // What found no bit of its own is one with all that is loaded from memory.
        let lost = origins & UNTRACED != 0 || traced.program.unreadable;
        let origins = origins & !UNTRACED;
        let (mut first, mut first_write, mut read) = (None, None, false);
        let (mut accesses, mut computed, mut align) = (Vec::new(), Computed::Never, usize::MAX);
        // The classes of the loads whose values are only passed on.
        let mut copied = BTreeSet::new();
        let sites = traced
            .sites()
            .take(if origins == 0 { 0 } else { usize::MAX });
        for (site, trace) in sites.filter(|(_, trace)| trace.possible & origins != 0) {
            if !trace.is_surely_in(origins) {
                (computed, align) = (Computed::Variously, 1);
                continue;
            }
            read |= site.reads;
            first = first.or(Some(site));
            first_write = first_write.or(site.writes.then_some(site));
            computed = computed.and(site.computed);
            if site.reads && site.computed == Computed::Never {
                copied.extend(site.ty.map(|ty| ty.class));
            }
            if let (Some(ty), Some(bytes)) = (site.ty, site.bytes) {
                let access = (ty, (bytes / u32::from(ty.size.max(1))) as u8);
                if let Err(position) = accesses.binary_search(&access) {
                    accesses.insert(position, access);
                }
            }
            let zeros = traced.program.graph.values[site.address].zeros;
            let width = site.bytes.unwrap_or(1).max(1);
            let keeps_alignment = width <= 1 << zeros && site.offset % i64::from(width) == 0;
            align = align.min(if keeps_alignment { width as usize } else { 1 });
        }

        let has = |set: Set| set & origins != 0;
        let is_pointer =
            first.is_some() || has(traced.pointers) || declared.is_some_and(|v| v.is_pointer);
        let is_float = declared
            .is_some_and(|v| !v.is_array && v.element.is_some_and(|ty| ty.class == Class::Float));
        let may_be_used = lost || has(self.may_read | self.may_write);
        let is_number = origins & !self.counted == 0 || is_float;
        // Narrower accesses, or integers beside floats, mean that the elements may be structs.
        let is_uniform = |element: Element| {
            let may_be_float =
                |class: &Class| *class == Class::Float || *class == Class::Bits && element.size > 2;
            accesses
                .iter()
                .all(|(ty, _)| usize::from(ty.size) >= element.size)
                && (element.is_integer() || copied.iter().all(may_be_float))
        };
        let element = match computed {
            Computed::As(element) if is_uniform(element) => Some(element),
            _ => None,
        };
        let is_plain =
            first.is_some() && origins.is_power_of_two() && !has(self.inspected | traced.escaped);
        Usage {
            pointer: Answer::of(is_pointer, may_be_used || !is_number),
            read: Answer::of(read, lost || has(self.may_read)),
            written: Answer::of(first_write.is_some(), lost || has(self.may_write)),
            escapes: Answer::of(is_pointer && has(self.stored), lost || has(traced.escaped)),
            accesses,
            element: element.filter(|_| origins.is_power_of_two()),
            align: if is_plain { align } else { 1 },
            access_line: traced.line(first.and_then(|site| site.loc)),
            write_line: traced.line(first_write.and_then(|site| site.loc)),
        }
    }

    pub fn variables(&self) -> Vec<VariableFacts> {
        let variable = |(bit, origin)| {
            let (variable, space @ (Space::Global | Space::Const)) =
                declaration(self.traced, origin)?
            else {
                return None;
            };
            let Usage { read, written, .. } = self.usage(bit, None);
            Some(VariableFacts {
                name: self.traced.module.text()[variable.name.clone()].to_owned(),
                space,
                read,
                written: if space == Space::Const {
                    Answer::No
                } else {
                    written
                },
            })
        };
        self.traced
            .program
            .origins
            .within(Set::MAX)
            .filter_map(variable)
            .collect()
    }

    pub fn reaches_further(&self) -> Answer {
        let program = &self.traced.program;
        let surely = program.has_side_effects || program.hidden_reads || program.hidden_writes;
        let untraced = (self.may_read | self.may_write) & UNTRACED != 0;
        Answer::of(surely, untraced || program.origins.overflowed)
    }
}

/// The origins that are multiplied, or compared in size with a number. No address is.
fn counted(program: &Program) -> Set {
    let values = &program.graph.values;
    // The difference of two pointers is a number, and has one of them in `mixed`.
    let alone = |value: &Value| match value.mixed == 0 && value.bases().is_power_of_two() {
        true => value.bases(),
        false => 0,
    };
    let mut counted = 0;
    for step in &program.graph.steps {
        let (a, b) = (&values[step.a], &values[step.b]);
        // An address may be shifted far, to make room for a tag.
        if matches!(step.op, Op::Multiply) && !matches!(b.form, Form::Constant(17..)) {
            counted |= alone(a) | alone(b);
        }
    }
    for comparison in program.comparisons.iter().filter(|test| test.ordered) {
        let [a, b] = comparison.sides.map(|side| &values[side]);
        for (value, bound) in [(a, b), (b, a)] {
            if value.number && value.bases() == 0 {
                counted |= alone(bound);
            }
        }
    }
    counted
}

/// The declaration of an origin that is a variable, and its space.
pub(super) fn declaration<'t>(
    traced: &'t Traced<'_>,
    origin: Origin,
) -> Option<(&'t Variable, Space)> {
    let Origin::Variable { item, local, space } = origin else {
        return None;
    };
    let variable = match (local, &traced.module.items()[item].kind) {
        (None, ItemKind::Variable(variable)) => variable,
        _ => {
            let parsed = traced
                .reachable
                .functions
                .iter()
                .find(|parsed| parsed.item == item)?;
            &parsed.function.variables[local?]
        }
    };
    Some((variable, space))
}
