//! Which members the driver may load on a device, judged from their headers.

use super::container::{Member, Scope, Target};
use crate::error::Error;
use crate::format::Format;
use crate::target;

/// Why no PTX in an image is certain to be the source of what runs. It displays as a clause about the image.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum NoSource {
    /// The image is something else.
    #[error("it is not a fatbin")]
    NotFatbin,
    /// No member that is PTX runs on the device.
    #[error("it has no PTX for this GPU")]
    NoPtx,
    /// The machine code came from this virtual architecture, whose PTX was not kept.
    #[error("it lacks the PTX for {0}, from which its machine code was compiled")]
    OtherArchitecture(String),
    /// Several members fit the device, and they come from different PTX.
    #[error("it leaves the driver a choice between different code")]
    Choice,
    /// The linker may replace or add functions.
    #[error("it was compiled for linking (`-rdc=true`)")]
    Linked,
    /// The members were packed by hand, or one is not what its header says.
    #[error("its PTX does not match its machine code or its header")]
    Mismatch,
    /// A member that matters cannot be read.
    #[error("a member cannot be read: {0}")]
    Unreadable(#[from] Error),
}

/// The members of which the driver loads one.
pub(super) struct Choice<'m, 'a> {
    pub cubin: Option<&'m Member<'a>>,
    pub ptx: Option<&'m Member<'a>>,
}

impl<'m, 'a> Choice<'m, 'a> {
    /// For a device of this compute capability or, with none, for the newest one that the fatbin has code for.
    pub fn of(members: &'m [Member<'a>], device: Option<(u32, u32)>) -> Result<Self, NoSource> {
        let fitting = || members.iter().filter(move |it| runs_on(it, device));
        let cubins = newest(fitting().filter(|it| it.is_cubin()));
        let mut ptx = newest(fitting().filter(|it| it.is_ptx()));
        // nvcc puts portable PTX beside that for one architecture, and the driver takes it only on other GPUs.
        let is_specific = |member: &&Member<'_>| member.target().scope == Scope::Specific;
        if ptx.iter().any(is_specific) {
            ptx.retain(is_specific);
        }
        let best = |members: &[&Member<'_>]| members.iter().map(|it| it.target()).max();

        let Some((major, minor)) = device else {
            let newest = best(&cubins).max(best(&ptx));
            let is_newest = |member: &&Member<'_>| Some(member.target()) == newest;
            return Ok(Self {
                cubin: at_most_one(cubins.into_iter().filter(is_newest))?,
                ptx: at_most_one(ptx.into_iter().filter(is_newest))?,
            });
        };
        // Only machine code for this very device is sure to be preferred to compiling.
        let is_exact = |cubin: Target| cubin.number == major * 10 + minor;
        if best(&cubins).is_some_and(is_exact) && best(&cubins) >= best(&ptx) {
            let cubin = at_most_one(cubins)?;
            return Ok(Self { cubin, ptx: None });
        }
        if members.iter().any(|it| !it.is_cubin() && !it.is_ptx()) {
            return Err(NoSource::Choice);
        }
        Ok(Self {
            cubin: at_most_one(cubins)?,
            ptx: at_most_one(ptx)?,
        })
    }
}

/// Whether a device can load a member. With no device, each counts.
pub(super) fn runs_on(member: &Member<'_>, device: Option<(u32, u32)>) -> bool {
    let format = match member.is_ptx() {
        true => Format::Ptx,
        false => Format::Cubin,
    };
    device.is_none_or(|it| target::runs_on(&member.target().to_string(), format, it) == Some(true))
}

/// Those of the highest architecture, whatever their suffixes.
fn newest<'m, 'a>(members: impl Iterator<Item = &'m Member<'a>> + Clone) -> Vec<&'m Member<'a>> {
    let highest = members.clone().map(|it| it.target().number).max();
    Vec::from_iter(members.filter(|it| Some(it.target().number) == highest))
}

pub(super) fn at_most_one<T>(all: impl IntoIterator<Item = T>) -> Result<Option<T>, NoSource> {
    let mut all = all.into_iter();
    match (all.next(), all.next()) {
        (first, None) => Ok(first),
        _ => Err(NoSource::Choice),
    }
}
