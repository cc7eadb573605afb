//! Finds contradictions between a binding and what its image shows. What is unknown is never one.

use std::fmt;

use super::binding::{Binding, Slot};
use super::element::{Expected, Passed};
use super::facts::{Answer, BlockEvidence, Facts, Line};
use super::order::reordered_params;
use super::types::{expected, type_message, usage_of};
use crate::entry::Entry;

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
}

impl FindingKind {
    /// Every kind.
    pub const ALL: [Self; 8] = [
        Self::Writes,
        Self::Types,
        Self::Names,
        Self::Entry,
        Self::Stride,
        Self::Axes,
        Self::Smem,
        Self::Block,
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
    /// The axes on which a block that occ chooses must have one thread.
    pub flat: [bool; 3],
    /// The block to launch with.
    pub block: Option<[u32; 3]>,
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
    }
    review
}

/// A block as a key states it: `256` or `(16, 8)`.
pub fn shape(threads: [u32; 3]) -> String {
    match threads {
        [x, 1, 1] => x.to_string(),
        [x, y, 1] => format!("({x}, {y})"),
        [x, y, z] => format!("({x}, {y}, {z})"),
    }
}

const AXES: [char; 3] = ['x', 'y', 'z'];

impl Review {
    fn report(&mut self, kind: FindingKind, slot: Option<usize>, message: String) {
        self.findings.push(Finding {
            kind,
            slot,
            message,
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
        if usage.written == Answer::Yes && !slot.mutable {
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
            self.report(FindingKind::Writes, Some(position), message);
            self.remedies.written.push(position);
        }
    }

    fn stride(&mut self, facts: &Facts, binding: &Binding<'_>) {
        let tells_blocks_apart = facts.axes.iter().any(|axis| axis.ctaid == Answer::Yes);
        if binding.grid_stride && facts.strides == Answer::No && tells_blocks_apart {
            let message = format!(
                "`{}` never reads `gridDim` and has no loop over the grid, but the binding says \
                 `grid_stride`; remove that key",
                binding.kernel
            );
            self.report(FindingKind::Stride, None, message);
            self.remedies.cover_extent = true;
        }
    }

    fn axes(&mut self, entry: &Entry, facts: &Facts, binding: &Binding<'_>) {
        let mut indices = facts.axes.iter().flat_map(|axis| [axis.tid, axis.ctaid]);
        if !indices.any(|read| read == Answer::Yes) {
            return;
        }
        let kernel = binding.kernel;
        for (position, (axis, name)) in facts.axes.iter().zip(AXES).enumerate() {
            // Along x, threads may work together as a warp or a block without asking for an index.
            let may_be_flat = position > 0
                || axis.ctaid == Answer::Yes
                    && axis.ntid == Answer::No
                    && !facts.reads_lane
                    && binding.one_item_per_thread;
            self.remedies.flat[position] =
                axis.tid == Answer::No && may_be_flat && entry.required_threads.is_none();

            let is_unread = axis.tid == Answer::No && axis.ctaid == Answer::No && !facts.reads_lane;
            let message = match binding.axes[position].filter(|_| position > 0) {
                Some(false) if axis.needed == Answer::Yes => format!(
                    "`{kernel}` tests its index along {name} against an argument{}, but the extent has no \
                     {name} axis; add that axis",
                    Line::cited(axis.line.as_ref())
                ),
                Some(true) if is_unread => format!(
                    "`{kernel}` never reads `threadIdx.{name}` or `blockIdx.{name}`, but the extent has a \
                     {name} axis; remove that axis, or multiply it into x"
                ),
                _ => continue,
            };
            self.report(FindingKind::Axes, None, message);
        }
    }

    fn smem(&mut self, facts: &Facts, binding: &Binding<'_>) {
        if facts.dynamic_smem == Answer::Yes && !binding.has_smem {
            let message = format!(
                "`{}` uses dynamic shared memory, but the binding gives it none; add `smem` or `smem_fn`",
                binding.kernel
            );
            self.report(FindingKind::Smem, None, message);
        }
    }

    fn block(&mut self, entry: &Entry, facts: &Facts, binding: &Binding<'_>) {
        let Some(block) = facts
            .block
            .filter(|_| !binding.limits_block && entry.required_threads.is_none())
        else {
            return;
        };
        let count = |shape: [u32; 3]| shape.iter().map(|&n| u128::from(n)).product::<u128>();
        let most = entry.max_threads.map_or(u128::MAX, count);
        let shape = shape(block.threads);
        let evidence = match block.evidence {
            BlockEvidence::Index if block.guarded && !binding.one_item_per_thread => return,
            BlockEvidence::Index => {
                format!("multiplies `blockIdx` by {shape} and never reads `blockDim`")
            }
            BlockEvidence::SharedArray if most <= count(block.threads) => return,
            BlockEvidence::SharedArray => {
                format!("indexes a shared array of {shape} elements by `threadIdx.x`")
            }
        };
        let certain = block.certain && binding.one_item_per_thread && count(block.threads) <= most;
        let mend = match certain {
            true => format!("add `block = {shape}`"),
            false => "add the `block` that it was written for".to_owned(),
        };
        let message = format!(
            "`{}` {evidence}, but the binding leaves the block to occ; {mend}",
            binding.kernel
        );
        self.report(FindingKind::Block, None, message);
        self.remedies.block = certain.then_some(block.threads);
    }
}
