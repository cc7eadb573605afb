//! Checks a binding whose entry name has holes, such as `add_{T}`, against the entries that it can match.

use crate::body::{
    self, Binding, Element, ElementClass, Facts, Finding, FindingKind, Module, Passed,
};
use crate::entry::Entry;
use crate::image::Image;
use crate::signature::{Declared, DeclaredKind};

/// What can fill a hole.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Hole {
    /// The name of a type.
    Type,
    /// An integer.
    Number,
    /// Any text.
    Text,
}

/// How one of the kernel's parameters is passed.
#[derive(Clone, Copy, Debug)]
pub struct Layout {
    /// `None` if only rustc can tell.
    pub declared: Option<Declared>,
    /// The hole that names its type, or its element's.
    pub hole: Option<usize>,
}

/// A name with holes, and the parameters of its binding.
#[derive(Clone, Copy, Debug)]
pub struct Pattern<'a> {
    /// The text around the holes.
    pub pieces: &'a [&'a str],
    /// One fewer than the pieces.
    pub holes: &'a [Hole],
    /// One for each of the kernel's parameters.
    pub layouts: &'a [Layout],
}

/// An entry that a pattern may mean.
struct Match<'a> {
    entry: &'a Entry,
    /// The type in each hole, where the name shows a built-in one.
    types: Vec<Option<Element>>,
    /// Whether each hole has a built-in type or a number, so that the entry is no chance match.
    is_meant: bool,
}

impl Pattern<'_> {
    /// The findings that hold whichever entry a call means. With `each`, also those of any one entry that is surely meant.
    pub fn review(
        &self,
        image: &Image,
        ptx: Option<&Module>,
        binding: &Binding<'_>,
        each: bool,
    ) -> Vec<Finding> {
        let name = self.pieces.join("{…}");
        let entry_finding = |message| {
            vec![Finding {
                kind: FindingKind::Entry,
                slot: None,
                message,
                only_warns: false,
            }]
        };
        let matches: Vec<_> = image
            .entries()
            .iter()
            .filter_map(|entry| self.find(entry))
            .collect();
        let misfit = |found: &Match<'_>| {
            let reason = self.misfit(found)?;
            Some(format!("`{}` {reason}", found.entry.display_name()))
        };
        let Some(first) = matches.first() else {
            return entry_finding(format!(
                "no entry can match the name `{name}` of `{}`",
                binding.kernel
            ));
        };
        if let Some(reason) =
            misfit(first).filter(|_| matches.iter().all(|it| self.misfit(it).is_some()))
        {
            return entry_finding(format!(
                "no entry that matches `{name}` fits `{}`: {reason}",
                binding.kernel
            ));
        }

        let mut findings = Vec::new();
        for found in matches.iter().filter(|found| each && found.is_meant) {
            findings.extend(
                misfit(found).map_or_else(|| self.findings(found, ptx, binding), entry_finding),
            );
        }
        let mut fitting = matches.iter().filter(|found| self.misfit(found).is_none());
        let mut common = fitting
            .next()
            .map_or(Vec::new(), |found| self.findings(found, ptx, binding));
        // Bodies are read only while some finding is left, which for a right binding is after the first.
        while let Some(found) = fitting.next().filter(|_| !common.is_empty()) {
            let others = self.findings(found, ptx, binding);
            common.retain_mut(|it| {
                let same =
                    (others.iter()).find(|other| (other.kind, other.slot) == (it.kind, it.slot));
                it.only_warns |= same.is_some_and(|other| other.only_warns);
                same.is_some()
            });
        }
        common.retain(|finding| !findings.contains(finding));
        findings.extend(common);
        findings
    }

    fn find<'e>(&self, entry: &'e Entry) -> Option<Match<'e>> {
        let shown = entry.display_name();
        let names = [entry.name.as_str(), &shown];
        let exact = |name| self.fill(name, self.pieces, self.holes, &mut 10_000);
        if let Some(fillings) = names.into_iter().find_map(exact) {
            let types: Vec<_> = fillings.iter().map(|text| element(text)).collect();
            let is_meant = (self.holes.iter().zip(&types).zip(&fillings)).all(
                |((hole, ty), text)| match hole {
                    Hole::Type => ty.is_some(),
                    _ => text.parse::<i128>().is_ok(),
                },
            );
            return Some(Match {
                entry,
                types,
                is_meant,
            });
        }
        // C++ has many spellings of arguments, and a hole may hold a whole list, so only the function's own name counts.
        let is_list = |c: char| c == '<' || c == '(';
        let whole = self.pieces.join("\0");
        let stem = whole
            .split(is_list)
            .next()?
            .split_whitespace()
            .next_back()?
            .trim_start_matches("::");
        let pieces: Vec<_> = stem.split('\0').collect();
        let holes = vec![Hole::Text; pieces.len() - 1];
        let own = shown.replace("(anonymous namespace)::", "");
        let own = own.split(is_list).next()?;
        let is_cpp = shown != entry.name && (stem.len() < whole.len() || stem.ends_with('\0'));
        let fits = |name| self.fill(name, &pieces, &holes, &mut 10_000).is_some();
        (is_cpp && (fits(own) || own.rsplit("::").next().is_some_and(fits) || stem.contains("::")))
            .then(|| Match {
                entry,
                types: vec![None; self.holes.len()],
                is_meant: false,
            })
    }

    /// The text in each hole, if `name` matches. It gives up when `steps` runs out, on names that no program has.
    fn fill<'n>(
        &self,
        name: &'n str,
        pieces: &[&str],
        holes: &[Hole],
        steps: &mut u32,
    ) -> Option<Vec<&'n str>> {
        *steps = steps.checked_sub(1)?;
        let rest = name.strip_prefix(pieces.first()?)?;
        let Some(hole) = holes.first() else {
            return rest.is_empty().then(Vec::new);
        };
        (0..=rest.len())
            .filter_map(|end| rest.split_at_checked(end))
            .find_map(|(text, rest)| {
                let suits = rest.starts_with(pieces[1])
                    && (*hole != Hole::Number || text.parse::<i128>().is_ok());
                let mut fillings =
                    suits.then(|| self.fill(rest, &pieces[1..], &holes[1..], steps))??;
                fillings.insert(0, text);
                Some(fillings)
            })
    }

    fn misfit(&self, found: &Match<'_>) -> Option<String> {
        let (params, declared) = (&found.entry.params, self.layouts.len());
        if params.len() != declared {
            let plural = if params.len() == 1 { "" } else { "s" };
            return Some(format!(
                "has {} parameter{plural}, but the binding declares {declared}",
                params.len()
            ));
        }
        let index = params
            .iter()
            .zip(self.layouts)
            .position(|(param, layout)| {
                let by_name = |Element { size, .. }| Declared {
                    size,
                    align: size,
                    kind: DeclaredKind::Other,
                };
                let declared = layout
                    .declared
                    .or_else(|| found.types[layout.hole?].map(by_name));
                declared.is_some_and(|declared| param.mismatch(&declared).is_some())
            })?;
        Some(format!(
            "has another type of parameter {} than the binding",
            index + 1
        ))
    }

    fn findings(
        &self,
        found: &Match<'_>,
        ptx: Option<&Module>,
        binding: &Binding<'_>,
    ) -> Vec<Finding> {
        let mut slots = binding.slots.to_vec();
        for slot in slots
            .iter_mut()
            .filter(|slot| slot.passed == Passed::Buffer(None))
        {
            slot.passed = Passed::Buffer(
                self.layouts[slot.param]
                    .hole
                    .and_then(|hole| found.types[hole]),
            );
        }
        let (kernel, facts) = (
            found.entry.display_name(),
            ptx.and_then(|ptx| Facts::read(ptx, &found.entry.name)),
        );
        let binding = Binding {
            kernel: &kernel,
            slots: &slots,
            ..*binding
        };
        let review = body::review(found.entry, facts.as_ref(), &binding);
        review.given_constants(ptx, found.entry, &binding).findings
    }
}

/// The number type that Rust, or else C++, calls `name`.
pub fn element(name: &str) -> Option<Element> {
    let classes = [
        ElementClass::Signed,
        ElementClass::Unsigned,
        ElementClass::Float,
        ElementClass::BFloat,
    ];
    let mut all = classes
        .into_iter()
        .flat_map(|class| [1, 2, 4, 8].map(|size| Element { class, size }));
    // There are several 8-bit floats.
    all.find(|element| element.to_string() == name && name != "f8")
        .or_else(|| body::cpp_element(name))
}
