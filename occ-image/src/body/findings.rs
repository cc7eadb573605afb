//! Finds contradictions between a binding and what its image shows. What is unknown is never one.

use std::fmt;

use super::binding::{Binding, Slot};
use super::element::{Expected, Passed};
use super::facts::{Answer, Facts, Line};
use super::order::reordered_params;
use super::types::{expected, type_message, usage_of};
use crate::entry::Entry;
use crate::ptx::Module;

/// The kinds of finding, which `allow` names.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum FindingKind {
    /// The kernel writes through a `&[T]`.
    Writes,
    /// A parameter has another type.
    Types,
    /// The source has the same names in another order. [`review`] gives it for parameters, not for fields.
    Names,
    /// No entry fits a name with holes. [`review`] never gives it.
    Entry,
    /// The binding says `grid_stride`, and the kernel does not stride.
    Stride,
    /// The extent and the kernel have different axes.
    Axes,
    /// The kernel uses dynamic shared memory, and gets none.
    Smem,
    /// The kernel has a block size built in, and the binding states none.
    Block,
    /// The kernel has no code for the image's target.
    Empty,
}

impl FindingKind {
    /// Every kind.
    pub const ALL: [Self; 9] = [
        Self::Writes,
        Self::Types,
        Self::Names,
        Self::Entry,
        Self::Stride,
        Self::Axes,
        Self::Smem,
        Self::Block,
        Self::Empty,
    ];

    /// Its name in `allow(…)`.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Writes => "writes",
            Self::Types => "types",
            Self::Names => "names",
            Self::Entry => "entry",
            Self::Stride => "stride",
            Self::Axes => "axes",
            Self::Smem => "smem",
            Self::Block => "block",
            Self::Empty => "empty",
        }
    }
}

/// A contradiction between a binding and its image.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Finding {
    /// Its kind. `Stride` is about the key `grid_stride`, and `Axes` about the extent.
    pub kind: FindingKind,
    /// The position in [`Binding::slots`] of the parameter that it is about.
    pub slot: Option<usize>,
    /// The kernel, the evidence and the mend.
    pub message: String,
    /// Whether it stays a warning under `strict`, because the launch may still do what its author meant.
    pub only_warns: bool,
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

/// What a launch should do beyond what the binding says.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Remedies {
    /// The slots that are `&[T]` and yet written.
    pub written: Vec<usize>,
    /// The slots whose address must be a multiple of something, with that number of bytes.
    pub aligned: Vec<(usize, usize)>,
    /// The grid must cover the extent, in spite of `grid_stride`.
    pub cover_extent: bool,
    /// The same, for a call that has more than one item along one of these axes.
    pub unlooped: [bool; 3],
    /// The axes on which a block that occ chooses must have one thread.
    pub flat: [bool; 3],
    /// The block to launch with.
    pub block: Option<[u32; 3]>,
    /// The threads that a block must have if it is given rows, even more than `max_block`.
    pub block_step: Option<u32>,
}

/// The outcome of comparing a binding with an entry.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Review {
    /// Those about parameters come first.
    pub findings: Vec<Finding>,
    /// What to do about them.
    pub remedies: Remedies,
}

/// Compares a binding with an entry, and with its facts if the image is PTX.
///
/// The binding is taken to pass [`check`](crate::signature::check).
pub fn review(entry: &Entry, facts: Option<&Facts>, binding: &Binding<'_>) -> Review {
    let mut review = Review::default();
    let expected = expected(entry, facts, binding.slots);
    for (position, (slot, expected)) in binding.slots.iter().zip(expected).enumerate() {
        review.slot(binding.kernel, position, slot, expected, facts);
    }
    if let Some(facts) = facts {
        let names = reordered_params(binding.kernel, entry, &facts.declarations, binding.slots);
        if let Some((slot, message)) = names {
            review.report(FindingKind::Names, Some(slot), message);
        }
        review.stride(facts, binding);
        review.axes(entry, facts, binding);
        review.smem(facts, binding);
        review.block(entry, facts, binding);
        review.block_step(entry, facts, binding);
        review.whole_warps(facts, binding);
        review.empty(facts, binding);
    }
    review
}

impl Review {
    /// Drops the findings that the binding's constants may rule out, and their remedies.
    ///
    /// The entry is read again only if there are both.
    #[must_use]
    pub fn given_constants(
        mut self,
        module: Option<&Module>,
        entry: &Entry,
        binding: &Binding<'_>,
    ) -> Self {
        let Some(facts) = module
            .filter(|_| !self.findings.is_empty() && !binding.constants.is_empty())
            .and_then(|module| Facts::with_constants(module, &entry.name, binding.constants))
        else {
            return self;
        };
        let left = review(entry, Some(&facts), binding);
        // A parameter's type and the want of a loop are the same whatever is passed.
        self.findings.retain(|finding| {
            matches!(finding.kind, FindingKind::Types | FindingKind::Stride)
                || left
                    .findings
                    .iter()
                    .any(|it| (it.kind, it.slot) == (finding.kind, finding.slot))
        });
        // A write that may be switched off may also be switched on.
        let may_write = |&slot: &usize| {
            usage_of(Some(&facts), &binding.slots[slot]).is_none_or(|it| it.written != Answer::No)
        };
        self.remedies.written.retain(may_write);
        self
    }

    pub(super) fn warn(&mut self, kind: FindingKind, slot: Option<usize>, message: String) {
        self.findings.push(Finding {
            kind,
            slot,
            message,
            only_warns: true,
        });
    }

    fn empty(&mut self, facts: &Facts, binding: &Binding<'_>) {
        let output = binding.slots.iter().find(|slot| slot.mutable);
        if let (Some(target), Some(Slot { name, .. })) = (&facts.empty_for, output) {
            let message = format!(
                "`{}` has no code for {target}, so it never writes `{name}`; if its body depends on \
                 `__CUDA_ARCH__`, compile it for the GPU that it needs, as by setting `CUDAARCHS`",
                binding.kernel
            );
            self.warn(FindingKind::Empty, None, message);
        }
    }

    pub(super) fn report(&mut self, kind: FindingKind, slot: Option<usize>, message: String) {
        self.findings.push(Finding {
            kind,
            slot,
            message,
            only_warns: false,
        });
    }

    fn slot(
        &mut self,
        kernel: &str,
        position: usize,
        slot: &Slot<'_>,
        expected: Expected,
        facts: Option<&Facts>,
    ) {
        if !expected.fits(slot.passed) {
            let message = type_message(kernel, slot, expected, facts);
            self.report(FindingKind::Types, Some(position), message);
        }
        let (Some(usage), Passed::Buffer(_)) = (usage_of(facts, slot), slot.passed) else {
            return;
        };
        if usage.align > 1 {
            self.remedies.aligned.push((position, usage.align));
        }
        if (usage.written == Answer::Yes || usage.is_written_by_choice) && !slot.mutable {
            let Slot {
                name,
                spelled,
                param,
                ..
            } = slot;
            let (number, line) = (param + 1, Line::cited(usage.write_line.as_ref()));
            let mend = spelled
                .find('[')
                .map_or("[T]", |bracket| &spelled[bracket..]);
            let message = format!(
                "`{kernel}` writes through parameter {number}{line}, but `{name}` is `{spelled}`; \
                 declare it `&mut {mend}`"
            );
            match usage.written {
                Answer::Yes => self.report(FindingKind::Writes, Some(position), message),
                _ => self.warn(FindingKind::Writes, Some(position), message),
            }
            self.remedies.written.push(position);
        }
    }
}
