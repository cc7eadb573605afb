//! Finds how much of each buffer a case uses. A proof suggests the length, and checked launches decide it.

use std::sync::Arc;

use occ_image::{
    bounds::{Buffer, Call, Place, Span},
    ptx::Module,
    reading::Reading,
};
use occ_runtime::{Dim3, Error, LaunchOptions, Plan, Stray};

use crate::{
    case::Case,
    common::Outcome,
    rig::{Lens, Mode, Rig},
};

pub const BUFFERS: [&str; 4] = ["a", "b", "words", "out"];
const ELEMENT: usize = size_of::<f32>();

/// What a checked launch finds.
pub fn check(
    rig: &mut Rig,
    case: &Case,
    lens: Lens,
    block: Option<Dim3>,
) -> Outcome<Option<Box<Stray>>> {
    let launched = rig.call_with(case, Mode::Untuned, lens, |on: LaunchOptions| match block {
        Some(block) => on.checked().block(block),
        None => on.checked(),
    });
    match launched {
        Ok(_) => Ok(None),
        Err(Error::Stray(stray)) => Ok(Some(stray)),
        Err(other) => Err(other.into()),
    }
}

/// The shortest buffers with which a checked launch finds nothing.
pub fn lens(rig: &mut Rig, case: &Case, plan: &Plan) -> Outcome<Lens> {
    let whole = rig.lens(case);
    let (suggested, mut lens) = (suggest(case, plan, whole)?, whole);
    for buffer in 0..BUFFERS.len() {
        let mut is_enough = |len| {
            let mut lens = lens;
            lens[buffer] = len;
            Ok(check(rig, case, lens, None)?.is_none())
        };
        let (likely, most) = (suggested[buffer], whole[buffer]);
        let guesses = [likely, likely.saturating_sub(1)].into_iter();
        lens[buffer] = least(most, guesses, &mut is_enough)?;
    }
    Ok(lens)
}

/// The least number that `is_enough`, given that `most` is. It bisects once the `guesses` are spent.
fn least(
    mut most: usize,
    mut guesses: impl Iterator<Item = usize>,
    is_enough: &mut dyn FnMut(usize) -> Outcome<bool>,
) -> Outcome<usize> {
    let mut low = 0;
    while low < most {
        let guess = guesses.find(|it| (low..most).contains(it));
        let next = guess.unwrap_or(low.midpoint(most));
        match is_enough(next)? {
            true => most = next,
            false => low = next + 1,
        }
    }
    Ok(most)
}

/// For each buffer, the least length with which as much is proved as with the `whole` of it.
fn suggest(case: &Case, plan: &Plan, whole: Lens) -> Outcome<Lens> {
    let module = Module::parse(case.group.ptx().as_bytes()).ok_or("the PTX cannot be read")?;
    let buffers = [0, 1, 2, 3].map(|param| Buffer {
        place: Some(Place { param, offset: 0 }),
        is_mutable: BUFFERS[param] == "out",
        element_bytes: ELEMENT,
    });
    let proof = Reading::new(Arc::new(module), case.kernel.name).proof(&buffers, &|_| None);
    let proof = proof.map_err(|why| why.to_string())?;
    let number = |param: usize| {
        param
            .checked_sub(BUFFERS.len())
            .map_or(0, |at| case.size[at] as u64)
    };
    let numbers = Vec::from_iter(
        proof
            .numbers()
            .iter()
            .map(|it| number(it.param) >> (8 * it.offset)),
    );
    let axes = |Dim3 { x, y, z }| [x, y, z];
    let undecided = |lens: Lens| {
        proof.undecided(&Call {
            numbers: &numbers,
            buffers: &lens.map(|len| Span {
                address: 1 << 40,
                bytes: (len * ELEMENT) as u64,
            }),
            grid: axes(plan.grid),
            block: axes(plan.block),
            smem: plan.smem as u32,
        })
    };
    let mut suggested = whole;
    for (buffer, suggested) in suggested.iter_mut().enumerate() {
        *suggested = least(whole[buffer], [].into_iter(), &mut |len| {
            let mut lens = whole;
            lens[buffer] = len;
            Ok(undecided(lens).is_within(undecided(whole)))
        })?;
    }
    Ok(suggested)
}
