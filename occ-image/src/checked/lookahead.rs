//! Repeats at the start of some straight code the arithmetic that it will do on its way.

use std::collections::{BTreeSet, HashMap};

use crate::ptx::{Operand, Statement};
use crate::rewrite::{Body, emit};

/// An operand that can be read at the start.
#[derive(Clone)]
pub(super) struct Known {
    /// The step that computes it, if one must.
    step: Option<usize>,
    pub text: String,
}

/// The statements so far, as steps that write registers of their own.
pub(super) struct Lookahead<'b> {
    body: &'b Body<'b>,
    /// The registers that were written; `None` if the value is not known at the start.
    written: HashMap<usize, Option<Known>>,
    /// The text of each step, and the steps whose results it reads.
    steps: Vec<(String, Vec<usize>)>,
}

impl<'b> Lookahead<'b> {
    pub fn new(body: &'b Body<'b>) -> Self {
        Self {
            body,
            written: HashMap::new(),
            steps: Vec::new(),
        }
    }

    /// What an operand holds after the statements so far.
    pub fn get(&self, operand: &Operand<'_>) -> Option<Known> {
        let text = match operand {
            Operand::Register(it) if self.written.contains_key(it) => {
                return self.written[it].clone();
            }
            Operand::Address(address) => self.body.text[address.range.clone()].to_owned(),
            _ => self.body.name(operand)?,
        };
        Some(Known { step: None, text })
    }

    /// Goes past a statement.
    pub fn pass(&mut self, statement: &Statement<'_>, can_repeat: bool) {
        let Some(destination) = statement.destination() else {
            return;
        };
        let result = can_repeat
            .then(|| self.repeat(statement, destination))
            .flatten();
        destination.each(&mut |part| {
            if let Operand::Register(register) = *part {
                self.written.insert(register, result.clone());
            }
        });
    }

    fn repeat(&mut self, statement: &Statement<'_>, destination: &Operand<'_>) -> Option<Known> {
        let ty = match self.body.bits(destination)? {
            0 => "pred".to_owned(),
            bits => format!("b{bits}"),
        };
        let sources = statement.sources().iter().map(|source| self.get(source));
        let sources: Vec<_> = sources.collect::<Option<_>>()?;
        let operands: Vec<_> = sources.iter().map(|source| &*source.text).collect();
        let (step, text) = (self.steps.len(), format!("%occ_{}", self.steps.len()));
        let operation = format!("{}.{}", statement.opcode, statement.modifiers.join("."));
        self.steps.push((
            format!(
                ".reg .{ty} {text}; {operation} {text}, {};",
                operands.join(", ")
            ),
            sources.iter().filter_map(|source| source.step).collect(),
        ));
        let step = Some(step);
        Some(Known { step, text })
    }

    /// Writes the steps that these operands need and that are not written yet.
    pub fn write<'k>(&mut self, operands: impl Iterator<Item = &'k Known>, out: &mut String) {
        let mut needed: BTreeSet<_> = operands.filter_map(|it| it.step).collect();
        for (step, (_, inputs)) in self.steps.iter().enumerate().rev() {
            if needed.contains(&step) {
                needed.extend(inputs);
            }
        }
        let texts = needed
            .into_iter()
            .map(|it| std::mem::take(&mut self.steps[it].0));
        for text in texts.filter(|text| !text.is_empty()) {
            emit!(out, "{text}");
        }
    }
}
