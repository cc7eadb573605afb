//! Compares a binding with what its kernel's image shows: reports the findings, and makes up for those that it can.

use std::{collections::BTreeSet, env, sync::Mutex};

use occ_image::{
    Entry, Image,
    body::{self, Facts, Finding, FindingKind},
    fatbin::{self, NoSource},
    holes::{Hole, Layout, Pattern},
};

use super::{alignment::NeededAlignment, request::Request};
use crate::{
    base::{Dim3, Error, Result, lock, warn},
    binding::{self, Binding},
    loading::Source,
    planner::{Compiled, Unit, Work},
};

/// What each call must do beyond what its binding says.
#[derive(Debug, Default)]
pub(crate) struct Remedies {
    /// The binding says `grid_stride`, but the kernel does not loop.
    covers_extent: bool,
    /// The axes along which it does not, if it does along others.
    unlooped: Option<[bool; 3]>,
    /// Empty for most kernels.
    pub buffers: Vec<BufferRule>,
}

impl Remedies {
    /// Whether the grid must cover the extent of a call, in spite of `grid_stride`.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn must_cover(&self, work: &Work) -> bool {
        self.covers_extent
            || (self.unlooped.zip(work.extent)).is_some_and(|(unlooped, items)| {
                (0..3).any(|axis| unlooped[axis] && items[axis] > 1)
            })
    }
}

#[derive(Debug)]
pub(crate) struct BufferRule {
    /// The position of the kernel's parameter.
    pub param: usize,
    /// Where the buffer's address is in that parameter.
    pub offset: usize,
    /// `#[aligned]`, or 1.
    pub align: u64,
    /// What the kernel's accesses need, where that is more.
    pub needed: Option<NeededAlignment>,
    /// The binding says `&[T]`, but the kernel writes.
    pub written: bool,
}

/// Reviews a binding at its first call, and tells `kernel` which blocks its code assumes. With `only_warns`, no finding
/// refuses the call, and the binding has not yet been checked against `entry`.
pub(crate) fn review(
    Request {
        binding,
        work,
        block,
        ..
    }: &Request,
    entry: Option<&Entry>,
    ptx: Option<&body::Module>,
    facts: Option<&Facts>,
    only_warns: bool,
    kernel: &mut Compiled,
) -> Result<Remedies> {
    let (name, slots) = (binding.label(&kernel.name), binding.slots());
    let entry = match entry {
        Some(entry) if only_warns && !fits(binding, entry, &name)? => None,
        entry => entry,
    };
    // An axis of one item may be there or not.
    let axes = std::array::from_fn(|axis| match work.extent {
        Some(_) if axis >= work.rank => Some(false),
        extent => extent.filter(|extent| extent[axis] > 1).map(|_| true),
    });
    let described = body::Binding {
        threads: block.exactly.map(Dim3::count),
        ..binding.describe(&name, &slots, axes)
    };
    let body::Review {
        mut findings,
        remedies,
    } = entry
        .map(|entry| body::review(entry, facts, &described).given_constants(ptx, entry, &described))
        .unwrap_or_default();
    if let (Some(entry), Some(facts)) = (entry, facts) {
        findings.extend(binding::reordered_fields(
            &name,
            binding.params,
            entry,
            facts,
        ));
    }
    for finding in findings
        .into_iter()
        .filter(|finding| binding.heeds(finding.kind))
    {
        if binding.strict && !finding.only_warns && !only_warns {
            return Err(refusal(&name, finding));
        } else if !binding.reported.contains(&finding.kind) {
            report(finding.message);
        }
    }

    kernel.flat = remedies.flat.map(|flat| flat && !block.overrides_flat);
    kernel.assumed_block = match remedies.block.filter(|_| binding.heeds(FindingKind::Block)) {
        Some(block) => Some(Dim3::from_array(block)),
        // Each block takes one item, so a second thread could only repeat it.
        None => (kernel.flat == [true; 3]).then_some(Dim3::ONE),
    };
    // Where a block has rows, its size changes nothing else. A caller who names a block may know that the rows are short.
    let is_free = work.mapping.per == Unit::Block && !block.overrides_flat;
    if let Some(step) =
        (remedies.block_step).filter(|_| is_free && binding.heeds(FindingKind::Block))
    {
        (kernel.assumed_block, kernel.steps_by_block) = (Some(Dim3::linear(step)), true);
    }
    let rules = binding
        .members()
        .enumerate()
        .filter_map(|(position, (slot, param))| {
            let needed = remedies
                .aligned
                .iter()
                .find(|&&(at, _)| at == position)
                .map_or(1, |&(_, align)| align);
            let (align, needed) = param.alignments_to_check(needed);
            let needed = needed.map(NeededAlignment::new);
            // `bounded` lets no such write happen, so the tuner must not take the buffer for an output.
            let written = remedies.written.contains(&position)
                && binding.heeds(FindingKind::Writes)
                && !binding.bounded;
            (align > 1 || needed.is_some() || written).then_some(BufferRule {
                param: slot.param,
                offset: slot.offset.unwrap_or(0),
                align,
                needed,
                written,
            })
        });
    Ok(Remedies {
        covers_extent: remedies.cover_extent && binding.heeds(FindingKind::Stride),
        unlooped: Some(remedies.unlooped)
            .filter(|axes| axes.contains(&true) && binding.heeds(FindingKind::Stride)),
        buffers: rules.collect(),
    })
}

/// Whether `binding` fits `entry`. If not, that is a warning, unless the kernel would read bytes that no call passes.
fn fits(binding: &Binding, entry: &Entry, kernel: &str) -> Result<bool> {
    let Err(error) = binding::check(binding.params, &entry.params, kernel, "its fatbin") else {
        return Ok(true);
    };
    let is_short = |(param, found): (&binding::Param, &occ_image::Param)| {
        !param.is_erased() && param.declared().size.max(1) < found.size
    };
    if binding.params.len() < entry.params.len()
        || binding.params.iter().zip(&entry.params).any(is_short)
    {
        return Err(error);
    }
    if binding.heeds(FindingKind::Types) && !binding.reported.contains(&FindingKind::Types) {
        report(error.to_string());
    }
    Ok(false)
}

fn refusal(kernel: &str, finding: Finding) -> Error {
    Error::Finding {
        kernel: kernel.to_owned(),
        finding: finding.kind.name(),
        reason: finding.message,
    }
}

fn report(message: String) {
    static REPORTED: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());
    let is_wanted =
        cfg!(debug_assertions) || env::var_os("OCC_DEBUG").is_some_and(|words| !words.is_empty());
    if is_wanted && lock(&REPORTED).insert(message.clone()) {
        warn(format_args!("{message}"));
    }
}

impl Binding {
    /// One binding's part of a `checker`. `generics` has, for each parameter whose type is generic, the hole that names it.
    pub fn check(
        &self,
        source: Source,
        holes: &[Hole],
        axes: [Option<bool>; 3],
        generics: &[(usize, Option<usize>)],
    ) -> Result<()> {
        let label = source.label(self);
        let unusable = |reason: String| Error::Image {
            image: label.clone(),
            reason,
        };
        let bytes = source.bytes().unwrap_or_default();
        let member = match fatbin::Source::of(bytes, None) {
            Ok(source) => Some(source.ptx),
            Err(NoSource::NotFatbin) => None,
            Err(reason) => Some(Vec::from(fatbin::machine_code(bytes, None).ok_or_else(
                || {
                    unusable(format!(
                        "this fatbin cannot be checked without a GPU, since {reason}"
                    ))
                },
            )?)),
        };
        let bytes = member.as_deref().unwrap_or(bytes);
        let image = Image::parse(bytes).map_err(|error| unusable(error.to_string()))?;
        let (ptx, slots) = (body::Module::parse(bytes), self.slots());
        let described = self.describe(self.name, &slots, axes);

        let layout = |(index, param): (usize, &binding::Param)| {
            let generic = generics.iter().find(|&&(at, _)| at == index);
            Layout {
                declared: Some(param.declared()).filter(|_| generic.is_none() || param.is_buffer()),
                hole: generic.and_then(|&(_, hole)| hole),
            }
        };
        let layouts: Vec<_> = self.params.iter().enumerate().map(layout).collect();
        let findings = match (holes, generics) {
            ([], []) => {
                let kernel = self.entry_name(&[]);
                let entry = image.find(&kernel).map_err(|error| Error::Entry {
                    kernel,
                    image: label.clone(),
                    reason: error.to_string(),
                })?;
                binding::check(
                    self.params,
                    &entry.params,
                    &self.label(&entry.display_name()),
                    &label,
                )?;
                let facts = ptx.as_ref().and_then(|ptx| Facts::read(ptx, &entry.name));
                let review = body::review(entry, facts.as_ref(), &described);
                let mut findings = review
                    .given_constants(ptx.as_ref(), entry, &described)
                    .findings;
                if let Some(facts) = &facts {
                    findings.extend(binding::reordered_fields(
                        self.name,
                        self.params,
                        entry,
                        facts,
                    ));
                }
                findings
            }
            _ => Pattern {
                pieces: self.entry,
                holes,
                layouts: &layouts,
            }
            .review(&image, ptx.as_ref(), &described, true),
        };
        for finding in findings.into_iter().filter(|it| self.heeds(it.kind)) {
            match finding.only_warns {
                true => report(finding.message),
                false => return Err(refusal(self.name, finding)),
            }
        }
        Ok(())
    }
}
