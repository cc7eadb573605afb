//! Copies the body of a function, with a test before each access.

use std::collections::BTreeSet;
use std::ops::Range;

use super::code::{Code, Pointer, bits, emit};
use super::copy::REPORT;
use super::report::RECORD;
use super::stretch::{Search, TURNS};
use super::values::{name, width};
use crate::body::{Function, Operand, Space, Statement};
use crate::ptx::lexer::Lexer;

pub(super) struct Body<'f, 'a> {
    text: &'a str,
    item: usize,
    function: &'f Function<'a>,
    /// The positions of the instructions that a branch may go to.
    targets: BTreeSet<usize>,
    /// Text that is left out, in order: the other labels, which could not be repeated, and shared variables.
    omitted: Vec<Range<usize>>,
}

/// The declarations of the shared variables inside a function.
pub(super) fn shared_declarations(text: &str, function: &Function<'_>) -> Vec<Range<usize>> {
    let shared = function
        .variables
        .iter()
        .filter(|it| it.space == Space::Shared);
    let mut ranges: Vec<_> = shared
        .filter_map(|variable| {
            let name = variable.name.start;
            Some(text[..name].rfind(".shared")?..name + text[name..].find(';')? + 1)
        })
        .collect();
    ranges.dedup();
    ranges
}

impl<'f, 'a> Body<'f, 'a> {
    pub fn new(text: &'a str, item: usize, function: &'f Function<'a>) -> Self {
        let mut is_target = vec![false; function.labels.len()];
        for instruction in &function.statements {
            match (instruction.opcode, &instruction.operands[..]) {
                ("bra", &[Operand::Label(label)]) => is_target[label] = true,
                ("brx", _) => is_target.fill(true),
                _ => {}
            }
        }
        let (targets, others): (Vec<_>, Vec<_>) =
            (function.labels.iter().zip(is_target)).partition(|(_, is_target)| *is_target);
        // The label of a list or a prototype is part of its directive.
        let mut omitted: Vec<_> = (others.into_iter().map(|(label, _)| label.range.clone()))
            .filter(|label| !text[label.end..].trim_start().starts_with(".call"))
            .filter(|label| !text[label.end..].trim_start().starts_with(".branch"))
            .collect();
        omitted.extend(shared_declarations(text, function));
        omitted.sort_by_key(|range| range.start);
        Self {
            text,
            item,
            function,
            targets: targets.iter().map(|(label, _)| label.statement).collect(),
            omitted,
        }
    }

    /// Writes all that follows the opening brace.
    pub fn write(&self, code: &mut Code<'_>) {
        self.copy(code, self.gap(0));
        let search = Search {
            text: self.text,
            item: self.item,
            function: self.function,
            depth_at: &|at, depth| self.depth_at(at, depth),
        };
        let (mut done, len) = (0, self.function.statements.len());
        for &first in self.targets.range(..len) {
            let is_kept_rolled = self.text[self.gap(first)].contains("nounroll");
            let Some(turns) = search.turns(first, code).filter(|_| !is_kept_rolled) else {
                continue;
            };
            self.write_stretches(code, &search, done..first);
            let (turn, label) = (turns.instructions.clone(), format!("$occ_{}", code.fresh()));
            turns.test(code, &format!("{label}_one_turn"));
            for _ in 0..TURNS {
                self.write_guarded(code, turn.clone(), &turns.tested);
            }
            emit!(code, "\nbra {label}_done;\n{label}_one_turn:");
            self.write_stretches(code, &search, turn.clone());
            emit!(code, "\n{label}_done:");
            done = turn.end;
        }
        self.write_stretches(code, &search, done..len);
    }

    /// Writes instructions, each with the text after it. No stretch reaches out of a basic block, so none out of `range`.
    fn write_stretches(&self, code: &mut Code<'_>, search: &Search<'_, '_>, range: Range<usize>) {
        let (mut done, mut at) = (range.start, range.start);
        while at < range.end {
            let Some(stretch) = search.stretch(at, code) else {
                at += 1;
                continue;
            };
            self.write_guarded(code, done..at, &[]);
            let (range, label) = (
                stretch.instructions.clone(),
                format!("$occ_{}", code.fresh()),
            );
            stretch.test(code, &format!("{label}_one_by_one"));
            self.write_within(code, range.clone(), &stretch.tested);
            emit!(code, "\nbra {label}_done;\n{label}_one_by_one:");
            self.write_within(code, range.clone(), &[]);
            emit!(code, "\n{label}_done:");
            self.copy(code, self.gap(range.end));
            (done, at) = (range.end, range.end);
        }
        self.write_guarded(code, done..range.end, &[]);
    }

    /// [`Self::write_within`], and the text that follows.
    fn write_guarded(&self, code: &mut Code<'_>, range: Range<usize>, tested: &[usize]) {
        if !range.is_empty() {
            self.write_within(code, range.clone(), tested);
            self.copy(code, self.gap(range.end));
        }
    }

    /// The text before an instruction, or after the last.
    fn gap(&self, at: usize) -> Range<usize> {
        let Function {
            statements: instructions,
            body,
            ..
        } = self.function;
        let start = at
            .checked_sub(1)
            .map_or(body.start + 1, |before| instructions[before].range.end);
        start..instructions.get(at).map_or(body.end, |it| it.range.start)
    }

    /// See [`Search::depth_at`]. A declaration outside braces could not be repeated.
    fn depth_at(&self, at: usize, mut depth: usize) -> Option<usize> {
        let gap = self.gap(at);
        let mut lexer = Lexer::new(&self.text.as_bytes()[..gap.end], gap.start);
        loop {
            match lexer.first() {
                0 => return (!self.targets.contains(&at)).then_some(depth),
                b'{' => depth += 1,
                b'}' => depth = depth.checked_sub(1)?,
                b';' if depth == 0 => return None,
                _ => {}
            }
            lexer.advance();
        }
    }

    fn copy(&self, code: &mut Code<'_>, mut range: Range<usize>) {
        let first = self.omitted.partition_point(|it| it.start < range.start);
        for omitted in self.omitted[first..]
            .iter()
            .take_while(|it| it.end <= range.end)
        {
            code.text += &self.text[range.start..omitted.start.max(range.start)];
            range.start = omitted.end.max(range.start);
        }
        code.text += &self.text[range];
    }

    /// Writes instructions, with a guard on each access that is not `tested` already.
    ///
    /// The first stray one of a basic block is kept in registers and recorded after its last, since a branch after each
    /// would keep loads from overlapping.
    fn write_within(&self, code: &mut Code<'_>, range: Range<usize>, tested: &[usize]) {
        let (instructions, sites) = (&self.function.statements, code.sites);
        let operands = |at: usize| {
            let operands = sites.by_instruction.get(&(self.item, at));
            operands.filter(|_| tested.binary_search(&at).is_err())
        };
        let starts_block = |at: usize| {
            self.targets.contains(&at)
                || matches!(
                    instructions[at].opcode,
                    "bra" | "brx" | "call" | "ret" | "exit" | "trap"
                )
        };
        let mut is_first = true;
        for at in range.clone() {
            if at > range.start {
                self.copy(code, self.gap(at));
            }
            let Some(these) = operands(at) else {
                code.text += &self.text[instructions[at].range.clone()];
                continue;
            };
            if is_first {
                emit!(code, "mov.pred %occ_any, 0;");
            }
            self.guard(code, &instructions[at], these, is_first);
            let mut rest = (at + 1..range.end).take_while(|&next| !starts_block(next));
            is_first = !rest.any(|next| operands(next).is_some());
            if is_first {
                emit!(code, "@%occ_any call {RECORD}, (%occ_site, %occ_stray);");
            }
        }
    }

    /// Writes one access so that it is skipped if it strays.
    fn guard(
        &self,
        code: &mut Code<'_>,
        instruction: &Statement<'_>,
        operands: &[(usize, usize)],
        is_first: bool,
    ) {
        match instruction.guard {
            Some(guard) => {
                let operation = if guard.negated { "not" } else { "mov" };
                emit!(
                    code,
                    "{operation}.pred %occ_run, {};",
                    self.function.registers[guard.register].name
                );
            }
            None => emit!(code, "mov.pred %occ_run, 1;"),
        }
        for (nth, &(operand, site)) in operands.iter().enumerate() {
            self.test(code, instruction, operand, site);
            // Until there is a stray access, each overwrites the last.
            let unless_found = if is_first && nth == 0 {
                ""
            } else {
                "@!%occ_any "
            };
            let (tested, bits) = (&code.sites.all[site], bits(&code.sites.all[site]));
            let reported = match tested.only_variable(&code.sites.regions) {
                Some(_) => "offset",
                None => "address",
            };
            emit!(
                code,
                "{unless_found}cvt.s64.s{bits} %occ_stray, %occ_{reported}{bits};"
            );
            emit!(code, "{unless_found}mov.b32 %occ_site, {site};");
            emit!(
                code,
                "not.pred %occ_bad, %occ_ok; and.pred %occ_bad, %occ_bad, %occ_run;"
            );
            emit!(
                code,
                "or.pred %occ_any, %occ_any, %occ_bad; and.pred %occ_run, %occ_run, %occ_ok;"
            );
        }

        let (mut results, mut is_read_too) = (Vec::new(), false);
        if let Some(destination) = instruction.destination() {
            destination.each(&mut |part| results.push(part.clone()));
        }
        for source in instruction.sources() {
            source.each(&mut |part| is_read_too |= results.contains(part));
        }
        // Zeroing first is cheaper, and tells the compiler that the old value is dead.
        let zero_first = instruction.guard.is_none() && !is_read_too;
        if zero_first {
            self.zero(code, &results, "");
        }
        emit!(
            code,
            "@%occ_run {}",
            &self.text[instruction.opcode_start..instruction.range.end]
        );
        if !zero_first {
            self.zero(code, &results, "@%occ_bad ");
        }
        if let ("cp", [Operand::Address(to), _, Operand::Integer(bytes), ..], Some((1, _))) = (
            instruction.opcode,
            &instruction.operands[..],
            operands.last(),
        ) {
            // A copy of no bytes fills its destination with zeros.
            let to = &self.text[to.range.clone()];
            emit!(code, "mov.u64 %occ_address64, {REPORT};");
            emit!(
                code,
                "@%occ_bad cp.async.ca.shared.global {to}, [%occ_address64], {bytes}, 0;"
            );
        }
    }

    /// Sets `%occ_ok` for one operand.
    fn test(&self, code: &mut Code<'_>, instruction: &Statement<'_>, operand: usize, site: usize) {
        let Operand::Address(address) = &instruction.operands[operand] else {
            unreachable!("a site is a memory operand");
        };
        let (site, name) = (&code.sites.all[site], |it| {
            name(self.text, self.function, it).unwrap_or_default()
        });
        let pointer = Pointer {
            base: name(&address.base),
            bits: width(self.function, &address.base),
            offset: address.offset,
        };
        code.address(&pointer, bits(site));
        code.low_bits(bits(site), site.bytes);

        // Its size is a number of bytes, or a predicate that means none.
        let size = site.copies_part.then(|| &instruction.operands[3]);
        let size = size.map(|size| (name(size), width(self.function, size) == Some(0)));
        match &size {
            Some((bytes, false)) => {
                emit!(
                    code,
                    "mov.b32 %occ_offset32, {bytes}; cvt.u64.u32 %occ_offset64, %occ_offset32;"
                );
                emit!(
                    code,
                    "add.s64 %occ_address64, %occ_address64, %occ_offset64;"
                );
                emit!(code, "sub.s64 %occ_address64, %occ_address64, 1;");
                code.allowed(site, 1);
            }
            _ => code.allowed(site, site.bytes.into()),
        }
        emit!(code, "setp.eq.and.u32 %occ_ok, %occ_low, 0, %occ_ok;");
        match &size {
            Some((bytes, false)) => emit!(code, "setp.eq.or.u32 %occ_ok, {bytes}, 0, %occ_ok;"),
            Some((reads_nothing, true)) => {
                emit!(code, "or.pred %occ_ok, %occ_ok, {reads_nothing};")
            }
            None => {}
        }
    }

    fn zero(&self, code: &mut Code<'_>, results: &[Operand<'_>], guard: &str) {
        for result in results {
            let register = name(self.text, self.function, result).unwrap_or_default();
            match width(self.function, result) {
                None => {}
                Some(8) => emit!(code, "{guard}cvt.u8.u32 {register}, 0;"),
                Some(128) => emit!(
                    code,
                    "mov.b64 %occ_start64, 0; {guard}mov.b128 {register}, {{%occ_start64, %occ_start64}};"
                ),
                Some(bits) => emit!(code, "{guard}mov.b{bits} {register}, 0;"),
            }
        }
    }
}
