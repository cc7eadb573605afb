//! Finds the accesses of a straight stretch of code that can all be tested at its start.
//!
//! A stretch that passes runs as it was written, so the compiler can still reorder and widen its accesses. Those that
//! differ only in a constant offset share one test.

use std::collections::{BTreeSet, HashMap};
use std::ops::Range;

use super::code::{Code, Pointer, bits, emit};
use crate::body::{Address, Class, Function, Instruction, Operand, Space};

/// Bounds the work of looking ahead, and the addresses that are live at once.
const MAX_INSTRUCTIONS: usize = 768;
/// Arithmetic that gives the same result when it is done twice.
const REPEATABLE: [&str; 20] = [
    "add", "sub", "mul", "mad", "shl", "shr", "and", "or", "xor", "not", "neg", "min", "max",
    "mov", "cvt", "cvta", "selp", "setp", "bfe", "bfi",
];
/// What else a thread does without its warp. Anything not listed ends a stretch.
const PRIVATE: [&str; 31] = [
    "ld", "ldu", "st", "atom", "red", "fma", "div", "rem", "abs", "rcp", "sqrt", "rsqrt", "ex2",
    "lg2", "sin", "cos", "tanh", "copysign", "set", "prmt", "lop3", "shf", "dp4a", "dp2a", "popc",
    "clz", "brev", "mul24", "mad24", "testp", "sad",
];

/// Instructions whose tests come first.
pub(super) struct Stretch {
    pub instructions: Range<usize>,
    /// The positions of the instructions that are tested, in order.
    pub tested: Vec<usize>,
    /// The arithmetic of the stretch again, into registers of its own.
    steps: Vec<Step>,
    groups: Vec<Group>,
}

struct Step {
    text: String,
    /// The steps whose results it reads.
    inputs: Vec<usize>,
}

/// Accesses at constant offsets from one address.
struct Group {
    site: usize,
    base: Value,
    bits: Option<u32>,
    /// Each offset and width.
    accesses: BTreeSet<(i64, u32)>,
}

/// An operand that can be read at the start of the stretch.
#[derive(Clone, PartialEq)]
struct Value {
    text: String,
    step: Option<usize>,
}

/// The code that is searched.
pub(super) struct Search<'f, 'a> {
    pub text: &'a str,
    pub item: usize,
    pub function: &'f Function<'a>,
    /// For each instruction: given the depth of braces before the text that precedes it, the depth after that text.
    /// `None` if a stretch cannot go on through it.
    pub depth_at: &'f dyn Fn(usize, usize) -> Option<usize>,
}

/// The operand as it is written, without an offset of its own.
pub(super) fn name(text: &str, function: &Function<'_>, operand: &Operand<'_>) -> Option<String> {
    Some(match *operand {
        Operand::Register(register) => function.registers[register].name.to_owned(),
        Operand::Integer(value) => value.to_string(),
        Operand::Symbol(name, 0) | Operand::Special(name) => name.to_owned(),
        Operand::Variable(variable, 0) => {
            text[function.variables[variable].name.clone()].to_owned()
        }
        _ => return None,
    })
}

/// The width of a register.
pub(super) fn width(function: &Function<'_>, operand: &Operand<'_>) -> Option<u32> {
    match *operand {
        Operand::Register(register) => Some(u32::from(function.registers[register].ty?.size) * 8),
        _ => None,
    }
}

impl Search<'_, '_> {
    /// The stretch that starts with the access at `first`, if it saves any test.
    pub fn stretch(&self, first: usize, code: &mut Code<'_>) -> Option<Stretch> {
        let mut stretch = Stretch {
            instructions: first..first,
            tested: Vec::new(),
            steps: Vec::new(),
            groups: Vec::new(),
        };
        // The registers written so far; `None` if the value is not known at the start.
        let mut written: HashMap<usize, Option<Value>> = HashMap::new();
        let (mut depth, mut found) = (0, Vec::new());
        let instructions = self.function.instructions.iter().enumerate();
        for (at, instruction) in instructions.skip(first).take(MAX_INSTRUCTIONS) {
            let opcode = instruction.opcode;
            let passes_argument = opcode == "st" && instruction.space == Some(Space::Param);
            let next_depth = if at == first {
                Some(0)
            } else {
                (self.depth_at)(at, depth)
            };
            match next_depth {
                Some(next)
                    if (REPEATABLE.contains(&opcode) || PRIVATE.contains(&opcode))
                        && !passes_argument =>
                {
                    depth = next
                }
                _ => break,
            }
            if let Some(&[(operand, site)]) = code
                .sites
                .by_instruction
                .get(&(self.item, at))
                .map(|it| &it[..])
                && !code.sites.all[site].is_open
                && let Operand::Address(address) = &instruction.operands[operand]
                && let Some(base) = self.value(&address.base, &written)
            {
                found.push((at, site, base, address));
                if depth == 0 {
                    stretch.instructions.end = at + 1;
                }
            } else if at == first {
                return None;
            }
            let result = self
                .repeat(instruction, &written, code.fresh())
                .map(|(text, step)| {
                    stretch.steps.push(step);
                    Value {
                        text,
                        step: Some(stretch.steps.len() - 1),
                    }
                });
            if let Some(destination) = instruction.destination() {
                destination.each(&mut |part| {
                    if let Operand::Register(register) = *part {
                        written.insert(register, result.clone());
                    }
                });
            }
        }
        found.retain(|(at, ..)| stretch.instructions.contains(at));
        for (at, site, base, address) in found {
            stretch.tested.push(at);
            self.group(&mut stretch.groups, code, site, base, address);
        }
        (stretch.tested.len() > 1).then_some(stretch)
    }

    fn value(
        &self,
        operand: &Operand<'_>,
        written: &HashMap<usize, Option<Value>>,
    ) -> Option<Value> {
        match *operand {
            Operand::Register(register) if written.contains_key(&register) => {
                written[&register].clone()
            }
            // The others, such as `%clock`, may change.
            Operand::Special(name)
                if !["%tid", "%ntid", "%ctaid", "%nctaid", "%laneid"]
                    .iter()
                    .any(|it| name.starts_with(it)) =>
            {
                None
            }
            _ => Some(Value {
                text: name(self.text, self.function, operand)?,
                step: None,
            }),
        }
    }

    /// The instruction again with a new destination, and the name of that.
    fn repeat(
        &self,
        instruction: &Instruction<'_>,
        written: &HashMap<usize, Option<Value>>,
        number: usize,
    ) -> Option<(String, Step)> {
        let destination = instruction.destination()?;
        let is_integer = instruction.ty?.class != Class::Float;
        if instruction.guard.is_some() || !is_integer || instruction.has("cc") {
            return None;
        }
        let sources = match (instruction.opcode, instruction.sources()) {
            // A function may write its parameters, but a `st.param` ends the stretch.
            ("ld", [Operand::Address(address)])
                if instruction.space == Some(Space::Param)
                    && self.function.params.contains(&address.base) =>
            {
                let text = self.text[address.range.clone()].to_owned();
                vec![Value { text, step: None }]
            }
            (opcode, sources) if REPEATABLE.contains(&opcode) => {
                (sources.iter().map(|source| self.value(source, written))).collect::<Option<_>>()?
            }
            _ => return None,
        };
        let ty = match width(self.function, destination)? {
            0 => "pred".to_owned(),
            bits => format!("b{bits}"),
        };
        let (register, opcode) = (format!("%occ_{number}"), instruction.opcode);
        let modifiers = instruction.modifiers.join(".");
        let operands: Vec<_> = sources.iter().map(|source| &*source.text).collect();
        let step = Step {
            text: format!(
                ".reg .{ty} {register}; {opcode}.{modifiers} {register}, {};",
                operands.join(", ")
            ),
            inputs: sources.iter().filter_map(|source| source.step).collect(),
        };
        Some((register, step))
    }

    fn group(
        &self,
        groups: &mut Vec<Group>,
        code: &Code<'_>,
        site: usize,
        base: Value,
        address: &Address<'_>,
    ) {
        let kind = |site: usize| {
            let site = &code.sites.all[site];
            (
                &site.regions,
                site.space,
                site.writes,
                site.whole_words,
                site.may_be_local,
            )
        };
        let access = (address.offset, code.sites.all[site].bytes);
        match groups
            .iter_mut()
            .find(|group| group.base == base && kind(group.site) == kind(site))
        {
            Some(group) => _ = group.accesses.insert(access),
            None => groups.push(Group {
                site,
                base,
                bits: width(self.function, &address.base),
                accesses: BTreeSet::from([access]),
            }),
        }
    }
}

impl Stretch {
    /// Sets `%occ_ok` if all of its tested accesses are right. It ignores their guards, so the reverse does not hold.
    pub fn test(&self, code: &mut Code<'_>) {
        let mut needed: BTreeSet<_> = self.groups.iter().filter_map(|it| it.base.step).collect();
        for (position, step) in self.steps.iter().enumerate().rev() {
            if needed.contains(&position) {
                needed.extend(&step.inputs);
            }
        }
        for position in needed {
            emit!(code, "{}", self.steps[position].text);
        }
        emit!(code, "mov.pred %occ_ok, 1; mov.b32 %occ_site, 0;");
        for group in &self.groups {
            let site = &code.sites.all[group.site];
            let at = |offset| Pointer {
                base: group.base.text.clone(),
                bits: group.bits,
                offset,
            };
            let accesses = || {
                group
                    .accesses
                    .iter()
                    .map(|&(offset, bytes)| (offset, i64::from(bytes)))
            };
            let start = accesses().map(|(offset, _)| offset).min().unwrap_or(0);
            let end = accesses()
                .map(|(offset, bytes)| offset.saturating_add(bytes))
                .max()
                .unwrap_or(0);
            code.address(&at(start), bits(site));
            // Two narrow accesses get none of the slack of an atomic's word, since `whole_words` is part of the kind.
            code.inside(site, end.abs_diff(start).min(1 << 30), site.writes);
            emit!(code, "and.pred %occ_ok, %occ_ok, %occ_in;");
            let phases: BTreeSet<_> = accesses()
                .map(|(offset, bytes)| (bytes, offset.rem_euclid(bytes)))
                .collect();
            for (bytes, phase) in phases.into_iter().filter(|&(bytes, _)| bytes > 1) {
                code.address(&at(phase), 32);
                code.low_bits(32, bytes as u32);
                emit!(code, "or.b32 %occ_site, %occ_site, %occ_low;");
            }
        }
        emit!(code, "setp.eq.and.u32 %occ_ok, %occ_site, 0, %occ_ok;");
    }
}
