//! The rulings that one thread has had for one kernel, so that a call which repeats needs no proof.

use std::hash::Hasher;

use occ_image::bounds::Number;
use rustc_hash::FxHasher;

use super::judge::{Choice, Ruling};
use crate::{
    base::{Dim3, Result},
    binding::Param,
    driver::{CUdeviceptr, word_of},
    launch::{call::Arg, inputs::Inputs},
    planner::{Plan, Work},
};

/// Enough for the calls that the layers of a model take turns to make.
const RULINGS: usize = 8;

type Shape = (Dim3, Dim3, usize);

#[inline]
fn shape(plan: &Plan) -> Shape {
    (plan.grid, plan.block, plan.smem)
}

/// All of an address that a verdict depends on.
#[inline]
fn class(address: CUdeviceptr) -> u64 {
    address & 0xff | u64::from(address == 0) << 8
}

/// The last call that was proved whole, in a form that a wrapper compares with its own arguments.
pub(super) struct LastProved {
    shape: Option<Shape>,
    /// For each argument: the bits of its first word that matter, and its [`words`]. Empty if others matter too.
    args: Box<[[u64; 3]]>,
}

/// `None` for an argument with buffers inside.
#[cfg_attr(not(debug_assertions), inline(always))]
fn words(arg: &Arg) -> Option<[u64; 2]> {
    match *arg {
        Arg::Value(bytes) => Some([word_of(&bytes[..bytes.len().min(size_of::<u64>())]), 0]),
        Arg::Buffer(buffer) => Some([class(buffer.address), buffer.bytes as u64]),
        Arg::Packed(..) => None,
    }
}

impl LastProved {
    pub fn new(numbers: &[Number], params: &[Param], args: &[Arg]) -> Self {
        let mask = |(param, arg): (usize, &Arg)| {
            let mut read = numbers.iter().filter(|it| it.param == param);
            let mask = match arg {
                Arg::Value(_) => read.try_fold([0; size_of::<u64>()], |mut mask, it| {
                    // In a wrapper, padding need not read as the bytes that the driver will get.
                    let mut bytes = it.offset..it.offset + it.size;
                    mask.get_mut(bytes.clone())?.fill(u8::MAX);
                    bytes
                        .all(|at| params[param].is_initialized(at))
                        .then_some(mask)
                })?,
                Arg::Buffer(_) if read.next().is_none() => [u8::MAX; _],
                _ => return None,
            };
            Some([u64::from_ne_bytes(mask), 0, 0])
        };
        let masks: Option<_> = args.iter().enumerate().map(mask).collect();
        Self {
            shape: None,
            args: masks.unwrap_or_default(),
        }
    }

    pub fn set(&mut self, plan: &Plan, args: &[Arg]) {
        self.shape = Some(shape(plan));
        self.set_args(args);
    }

    fn set_args(&mut self, args: &[Arg]) {
        for ([_, kept @ ..], arg) in self.args.iter_mut().zip(args) {
            *kept = words(arg).unwrap_or_default();
        }
    }

    /// It is inlined into a wrapper, where the loop unrolls.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn is<const N: usize>(&self, plan: &Plan, args: &[Arg; N]) -> bool {
        let Some((grid, block, smem)) = self.shape else {
            return false;
        };
        self.has_args(args) && grid == plan.grid && block == plan.block && smem == plan.smem
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn has_args<const N: usize>(&self, args: &[Arg; N]) -> bool {
        let Ok(kept) = <&[_; N]>::try_from(&*self.args) else {
            return false;
        };
        let mut differences = 0;
        for (&[mask, word, bytes], arg) in kept.iter().zip(args) {
            differences |= words(arg).map_or(1, |now| (now[0] ^ word) & mask | now[1] ^ bytes);
        }
        differences == 0
    }
}

/// The latest rulings of any kind. It allocates only when it is made.
pub(super) struct Rulings {
    /// A hash of each entry's key, so that a new call reads nothing else.
    digests: [u64; RULINGS],
    entries: [Option<Entry>; RULINGS],
    /// Each entry's key, one after the other.
    keys: Box<[u64]>,
    /// Room for the key of the call at hand: its numbers, and the size and [`class`] of each buffer.
    key: Box<[u64]>,
    next: usize,
    /// Whether any call has needed another shape.
    has_steered: bool,
}

struct Entry {
    shape: Shape,
    /// The work whose other shapes were considered, unless none could be better.
    choice: Option<Option<Work>>,
    ruling: Ruling,
}

impl Rulings {
    pub fn new(inputs: &Inputs) -> Self {
        let width = inputs.numbers.len() + 2 * inputs.spans.len();
        Self {
            digests: [0; _],
            entries: [const { None }; _],
            keys: vec![0; RULINGS * width].into(),
            key: vec![0; width].into(),
            next: 0,
            has_steered: false,
        }
    }

    /// The ruling that such a call has had, or else that of `rule`.
    ///
    /// That is told whether any call has needed another shape. It also says whether `plan` left nothing to gain from one.
    #[inline]
    pub fn find_or_add(
        &mut self,
        (inputs, plan, choice): (&Inputs, &Plan, Option<Choice>),
        rule: impl FnOnce(bool) -> Result<(Ruling, bool)>,
    ) -> Result<Ruling> {
        let (digest, width) = (self.read_key(inputs), self.key.len());
        for at in 0..RULINGS {
            if self.digests[at] == digest
                && let Some(entry) = &self.entries[at]
                && self.keys[at * width..][..width] == *self.key
                && entry.is_for(plan, choice)
            {
                return Ok(entry.ruling);
            }
        }
        let (ruling, is_least) = rule(self.has_steered)?;
        self.keys[self.next * width..][..width].copy_from_slice(&self.key);
        self.digests[self.next] = digest;
        self.entries[self.next] = Some(Entry {
            shape: shape(plan),
            choice: (!is_least).then(|| choice.map(|it| *it.work)),
            ruling,
        });
        self.next = (self.next + 1) % RULINGS;
        self.has_steered |= ruling.steered.is_some();
        Ok(ruling)
    }

    /// Fills `key`, and gives its hash.
    #[inline]
    fn read_key(&mut self, inputs: &Inputs) -> u64 {
        let (numbers, spans) = self.key.split_at_mut(inputs.numbers.len());
        numbers.copy_from_slice(&inputs.numbers);
        for (words, span) in spans.as_chunks_mut().0.iter_mut().zip(&inputs.spans) {
            *words = [span.bytes, class(span.address)];
        }
        let mut hasher = FxHasher::default();
        self.key.iter().for_each(|&word| hasher.write_u64(word));
        hasher.finish()
    }
}

impl Entry {
    fn is_for(&self, plan: &Plan, choice: Option<Choice>) -> bool {
        self.shape == shape(plan)
            && match (&self.choice, choice) {
                (None, _) | (Some(None), None) => true,
                (Some(Some(work)), Some(choice)) => work.is(choice.work),
                _ => false,
            }
    }
}

#[cfg(test)]
mod tests {
    use std::mem::MaybeUninit;

    use super::*;
    use crate::binding::laid_out;

    /// Its second byte is padding.
    #[repr(C)]
    struct Padded(u8, u16);

    const FIELDS: [Param; 2] = laid_out([Param::value::<u8>("", ""), Param::value::<u16>("", "")]);

    /// Whether a call with the bytes `now` repeats one with `[1, 0, 2, 0]`, if the proof reads each offset and size in `read`.
    fn repeats(param: Param, read: &[(usize, usize)], now: [u8; 4]) -> bool {
        let number = |&(offset, size): &_| Number {
            param: 0,
            offset,
            size,
        };
        let [proved, now] = [[1, 0, 2, 0], now].map(|bytes| bytes.map(MaybeUninit::new));
        let (numbers, proved) = (
            Vec::from_iter(read.iter().map(number)),
            [Arg::Value(&proved)],
        );
        let mut last = LastProved::new(&numbers, &[param], &proved);
        last.set_args(&proved);
        last.has_args(&[Arg::Value(&now)])
    }

    #[test]
    fn the_fields_of_a_struct_are_compared_and_its_padding_is_not() {
        let repeats = |now| {
            repeats(
                Param::structure::<Padded>(&FIELDS, 1),
                &[(0, 1), (2, 2)],
                now,
            )
        };
        assert!(repeats([1, 0, 2, 0]) && repeats([1, 0xff, 2, 0]));
        assert!(!repeats([9, 0, 2, 0]) && !repeats([1, 0, 2, 9]));
    }

    #[test]
    fn no_call_repeats_another_if_the_proof_reads_what_may_be_padding() {
        let repeats = |param, read| repeats(param, &[read], [1, 0, 2, 0]);
        assert!(repeats(Param::value::<u32>("", ""), (0, 4)));
        for read in [(0, 4), (0, 2), (1, 1)] {
            assert!(!repeats(Param::structure::<Padded>(&FIELDS, 1), read));
        }
        // Without the derive, any byte may be.
        assert!(!repeats(Param::value::<Padded>("", ""), (0, 1)));
    }
}
