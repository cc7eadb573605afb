//! The rulings that one thread has had for one kernel, so that a call which repeats needs no proof.

use std::hash::Hasher;

use occ_image::bounds::Number;
use rustc_hash::FxHasher;

use super::judge::{Choice, Ruling};
use crate::{
    base::Dim3,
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
        for ([_, kept @ ..], arg) in self.args.iter_mut().zip(args) {
            *kept = words(arg).unwrap_or_default();
        }
    }

    /// It is inlined into a wrapper, where the loop unrolls.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn is<const N: usize>(&self, plan: &Plan, args: &[Arg; N]) -> bool {
        let Ok(kept) = <&[_; N]>::try_from(&*self.args) else {
            return false;
        };
        let mut differences = 0;
        for (&[mask, word, bytes], arg) in kept.iter().zip(args) {
            differences |= words(arg).map_or(1, |now| (now[0] ^ word) & mask | now[1] ^ bytes);
        }
        differences == 0 && self.shape == Some(shape(plan))
    }
}

/// The latest rulings of any kind. It allocates only when it is made.
pub(super) struct Rulings {
    /// Each entry's [`digest`], so that a new call reads nothing else.
    digests: [u64; RULINGS],
    entries: [Option<Entry>; RULINGS],
    /// Each entry's [`key`], one after the other.
    keys: Box<[u64]>,
    next: usize,
    /// Whether any call has needed another shape.
    pub has_steered: bool,
}

struct Entry {
    shape: Shape,
    /// The work whose other shapes were considered, unless none could be better.
    choice: Option<Option<Work>>,
    ruling: Ruling,
}

fn key(inputs: &Inputs) -> impl Iterator<Item = u64> {
    let spans = (inputs.spans.iter()).flat_map(|span| [span.bytes, class(span.address)]);
    inputs.numbers.iter().copied().chain(spans)
}

#[inline]
fn digest(inputs: &Inputs) -> u64 {
    let mut hasher = FxHasher::default();
    key(inputs).for_each(|word| hasher.write_u64(word));
    hasher.finish()
}

impl Rulings {
    pub fn new(inputs: &Inputs) -> Self {
        Self {
            digests: [0; _],
            entries: [const { None }; _],
            keys: vec![0; RULINGS * key(inputs).count()].into(),
            next: 0,
            has_steered: false,
        }
    }

    pub fn find(&self, inputs: &Inputs, plan: &Plan, choice: Option<Choice>) -> Option<Ruling> {
        let width = self.keys.len() / RULINGS;
        let digest = digest(inputs);
        let mut alike = (0..RULINGS).filter(|&at| self.digests[at] == digest);
        alike.find_map(|at| {
            let entry = self.entries[at].as_ref()?;
            let is_same = key(inputs).eq(self.keys[at * width..][..width].iter().copied())
                && entry.shape == shape(plan)
                && match (&entry.choice, choice) {
                    (None, _) | (Some(None), None) => true,
                    (Some(Some(work)), Some(choice)) => work.is(choice.work),
                    _ => false,
                };
            is_same.then_some(entry.ruling)
        })
    }

    /// `is_least` says whether `plan` itself left nothing to gain from another shape.
    pub fn add(
        &mut self,
        (inputs, plan, choice): (&Inputs, &Plan, Option<Choice>),
        ruling: Ruling,
        is_least: bool,
    ) {
        let width = self.keys.len() / RULINGS;
        let kept = &mut self.keys[self.next * width..];
        key(inputs).enumerate().for_each(|(at, now)| kept[at] = now);
        self.digests[self.next] = digest(inputs);
        self.entries[self.next] = Some(Entry {
            shape: shape(plan),
            choice: (!is_least).then(|| choice.map(|it| *it.work)),
            ruling,
        });
        self.next = (self.next + 1) % RULINGS;
        self.has_steered |= ruling.steered.is_some();
    }
}
