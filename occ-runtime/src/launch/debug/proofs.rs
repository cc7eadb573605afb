//! Which accesses a checked launch must test, given what is proved for its call.

use occ_image::{
    bounds::{self, Fault, Place, Proof, Undecided, Verdict},
    ir::Value,
};

use super::{describe::name, witness::out_of_bounds, words::words};
use crate::{
    base::Result,
    launch::{
        call::{Access, Call},
        inputs::Inputs,
    },
    loading::Original,
};

/// The set that is tested grows this often, and is then all. That bounds the number of copies.
const WIDENINGS: usize = 2;

/// The proofs of one function, one for each kind of buffers that it has been given.
#[derive(Default)]
pub(super) struct Proofs(Vec<Known>);

struct Known {
    buffers: Vec<bounds::Buffer>,
    /// `None` if the entry cannot be read.
    proof: Option<Proof>,
    /// All that any call so far has left undecided, and how many sets that has been.
    tested: Undecided,
    sets: usize,
}

impl Proofs {
    /// The accesses to test, or `None` for all. It fails if an index is certain to wrap, which no test would find.
    ///
    /// # Safety
    /// The call's function is loaded in the current context, and these are its proofs. `places` are those of its buffers.
    pub unsafe fn tested(
        &mut self,
        call: Call,
        places: &[Option<Place>],
    ) -> Result<Option<Vec<Value>>> {
        let buffers =
            Vec::from_iter(
                call.buffers()
                    .zip(places)
                    .map(|(it, &place)| bounds::Buffer {
                        place,
                        is_mutable: it.access == Access::Write,
                        element_bytes: it.element_size,
                    }),
            );
        let position = self.0.iter().position(|it| it.buffers == buffers);
        let position = position.unwrap_or_else(|| {
            // SAFETY: the caller vouches for it.
            let original = unsafe { Original::of(&call.kernel.function) }.ok();
            self.0.push(Known {
                proof: original
                    .and_then(|it| it.reading.proof(&buffers, &|name| it.size(name)).ok()),
                buffers,
                tested: Undecided::NONE,
                sets: 0,
            });
            self.0.len() - 1
        });
        let known = &mut self.0[position];
        let Some(proof) = &known.proof else {
            return Ok(None);
        };
        let undecided = undecided(proof, call)?;
        if known.sets == 0 || !undecided.is_within(known.tested) {
            known.tested = match known.sets > WIDENINGS {
                true => Undecided::ALL,
                false => known.tested.union(undecided),
            };
            known.sets += 1;
        }
        Ok((known.tested != Undecided::ALL && !words().all).then(|| proof.accesses(known.tested)))
    }
}

fn undecided(proof: &Proof, call: Call) -> Result<Undecided> {
    if !Inputs::are_in(proof, call.args) {
        return Ok(Undecided::ALL);
    }
    let mut inputs = Inputs::default();
    inputs.read(proof, call.args);
    match proof.judge(&inputs.with(call.plan)) {
        Verdict::Proved => Ok(Undecided::NONE),
        Verdict::Undecided(some) => Ok(some),
        Verdict::Strays(it) if matches!(it.fault, Fault::Wraps(_)) => {
            Err(out_of_bounds(name(call), &it, call.args, call.plan))
        }
        // The launch says which thread is the first to stray.
        Verdict::Strays(_) => Ok(Undecided::ALL),
    }
}
