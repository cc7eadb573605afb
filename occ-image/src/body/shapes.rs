//! Finds contradictions between a binding's keys and the grid and block that its kernel assumes.

use super::binding::Binding;
use super::facts::{Answer, BlockEvidence, BlockLoop, Facts, Line};
use super::findings::{FindingKind, Review};
use crate::entry::Entry;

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
    pub(super) fn stride(&mut self, facts: &Facts, binding: &Binding<'_>) {
        let tells_blocks_apart = facts.axes.iter().any(|axis| axis.ctaid == Answer::Yes);
        if binding.grid_stride && facts.strides == Answer::No && tells_blocks_apart {
            let message = format!(
                "`{}` never reads `gridDim` and has no loop over the grid, but the binding says \
                 `grid_stride`; remove that key",
                binding.kernel
            );
            self.report(FindingKind::Stride, None, message);
            self.remedies.cover_extent = true;
        } else if binding.grid_stride && !binding.knows_grid {
            self.partial_stride(facts, binding);
        }
    }

    /// Finds loops that do not make up for a smaller grid. A binding that knows its grid may see to it that they do.
    fn partial_stride(&mut self, facts: &Facts, binding: &Binding<'_>) {
        let kernel = binding.kernel;
        self.remedies.unlooped = facts.axes.each_ref().map(|axis| {
            (facts.strides, axis.ctaid, axis.strides) == (Answer::Yes, Answer::Yes, Answer::No)
        });
        let unlooped =
            (0..3).find(|&axis| self.remedies.unlooped[axis] && binding.axes[axis] == Some(true));
        let message = match (facts.block_loop, unlooped.map(|axis| AXES[axis])) {
            (Some(BlockLoop::Overlapping), _) => format!(
                "`{kernel}` has a loop that steps by `blockDim` and never reads `gridDim`, so its blocks repeat each \
                 other's work, but the binding says `grid_stride`; step by `blockDim * gridDim`"
            ),
            (Some(BlockLoop::OwnShare), _) => format!(
                "`{kernel}` loops only over the items of its own block and never reads `gridDim`, but the binding \
                 says `grid_stride`; remove that key"
            ),
            (None, Some(name)) => format!(
                "`{kernel}` never reads `gridDim.{name}` and has no loop along {name}, but the binding says \
                 `grid_stride`, which promises one on every axis; remove that key"
            ),
            _ => return,
        };
        self.warn(FindingKind::Stride, None, message);
        self.remedies.cover_extent = facts.block_loop == Some(BlockLoop::OwnShare);
    }

    pub(super) fn axes(&mut self, entry: &Entry, facts: &Facts, binding: &Binding<'_>) {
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
        // The lanes of a warp must lie along some axis. On the others, more threads would still leave items undone.
        if facts.is_warp_wide && self.remedies.flat == [true; 3] {
            self.remedies.flat[0] = false;
        }
    }

    pub(super) fn smem(&mut self, facts: &Facts, binding: &Binding<'_>) {
        if facts.dynamic_smem == Answer::Yes && !binding.has_smem {
            let message = format!(
                "`{}` uses dynamic shared memory, but the binding gives it none; add `smem` or `smem_fn`",
                binding.kernel
            );
            self.report(FindingKind::Smem, None, message);
        }
    }

    pub(super) fn block(&mut self, entry: &Entry, facts: &Facts, binding: &Binding<'_>) {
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

    /// Finds a block size in the step of a loop, for which a mere limit on the block does not do.
    pub(super) fn block_step(&mut self, entry: &Entry, facts: &Facts, binding: &Binding<'_>) {
        let is_open = !binding.states_block && entry.required_threads.is_none();
        let most = entry.max_threads.map_or(u32::MAX, |[x, ..]| x);
        let agrees = |step: u32| facts.block.is_none_or(|it| it.threads == [step, 1, 1]);
        let Some(step) = facts
            .block_step
            .filter(|&it| is_open && it <= most && agrees(it))
        else {
            return;
        };
        if !self.findings.iter().any(|it| it.kind == FindingKind::Block) {
            let message = format!(
                "`{}` steps from `threadIdx.x` by {step} and never reads `blockDim`, but the binding leaves the \
                 block to occ; add `block = {step}`",
                binding.kernel
            );
            self.warn(FindingKind::Block, None, message);
        }
        self.remedies.block_step = Some(step);
    }

    pub(super) fn whole_warps(&mut self, facts: &Facts, binding: &Binding<'_>) {
        if let (Some(width), Some(threads)) = (facts.shuffle_width, binding.threads)
            && !threads.is_multiple_of(width.into())
        {
            let message = format!(
                "`{}` shuffles across {width} lanes with a full mask, but its block has {threads} threads, so some \
                 of those lanes are missing; round `block` up to a multiple of {width}",
                binding.kernel
            );
            self.warn(FindingKind::Block, None, message);
        }
    }
}
