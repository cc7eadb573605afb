//! A call's arguments and plan, as a proof takes them.

use occ_image::bounds::{self, Number, Proof, Span};

use super::call::Arg;
use crate::{driver::word_of, planner::Plan};

/// All that a proof reads of a call's arguments.
#[derive(Default)]
pub(super) struct Inputs {
    pub numbers: Vec<u64>,
    pub spans: Vec<Span>,
}

impl Inputs {
    /// Whether `args` have all the bytes that `proof` reads.
    pub fn are_in(proof: &Proof, args: &[Arg]) -> bool {
        proof.numbers().iter().all(|number| {
            (args.get(number.param))
                .is_some_and(|arg| number.offset + number.size <= arg.bytes().len())
        })
    }

    /// # Panics
    /// Unless they [are in](Self::are_in) `args`.
    pub fn read(&mut self, proof: &Proof, args: &[Arg]) {
        // A copy of a size that the compiler knows is much the quickest, and most numbers are `int`s.
        let bits = |it: &Number| match &args[it.param].bytes()[it.offset..][..it.size] {
            int @ [_, _, _, _] => word_of(int),
            other => word_of(other),
        };
        self.numbers.clear();
        self.numbers.extend(proof.numbers().iter().map(bits));
        self.spans.clear();
        for buffer in args.iter().flat_map(Arg::buffers) {
            let bytes = if buffer.address == 0 { 0 } else { buffer.bytes };
            self.spans.push(Span {
                address: buffer.address,
                bytes: bytes as u64,
            });
        }
    }

    pub fn with(&self, plan: &Plan) -> bounds::Call<'_> {
        bounds::Call {
            numbers: &self.numbers,
            buffers: &self.spans,
            grid: plan.grid.to_array(),
            block: plan.block.to_array(),
            smem: u32::try_from(plan.smem).unwrap_or(u32::MAX),
        }
    }
}
