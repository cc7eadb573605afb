//! The PTX from which the code that a device runs is compiled.

use std::borrow::Cow;
use std::collections::BTreeMap;

use super::choice::{Choice, NoSource, at_most_one, runs_on};
use super::container::{MAGIC, Member, Target, split};
use super::options::PtxasOptions;
use crate::contents::Contents;
use crate::error::Error;
use crate::source::comment_for;
use crate::{cubin, ptx};

/// A fatbin's PTX for one device.
#[derive(Clone, Debug)]
pub struct Source {
    /// The text, followed by its declarations if `occ-build` has added them.
    pub ptx: Vec<u8>,
    /// Its virtual architecture: 90 for `compute_90` and `compute_90a`.
    pub arch: u32,
    /// What it is compiled with.
    pub options: PtxasOptions,
    /// Whether `occ-build` made the fatbin.
    pub is_built: bool,
    /// Whether the driver is certain to compile all of this PTX, since the fatbin has nothing else for the device.
    pub is_compiled_at_load: bool,
}

impl Source {
    /// The source of the code that a device of this compute capability runs. With no device, that of the newest code.
    pub fn of(image: &[u8], device: Option<(u32, u32)>) -> Result<Self, NoSource> {
        let (members, rest) = open(image)?;
        let choice = Choice::of(&members, device)?;
        let declarations = |target: Target| {
            comment_for(
                str::from_utf8(rest).ok()?,
                target.to_string().strip_prefix("sm_")?,
            )
        };
        let (target, compiled) = match (choice.cubin, choice.ptx) {
            // `occ-build` makes each cubin of the PTX beside it, whatever the cubin shows.
            (Some(cubin), _) if declarations(cubin.target()).is_some() => {
                (cubin.target(), Compiled::read(cubin).ok())
            }
            (Some(cubin), _) => Compiled::read(cubin).map(|it| (it.source, Some(it)))?,
            (None, Some(ptx)) => (ptx.target(), None),
            (None, None) => return Err(NoSource::NoPtx),
        };
        let is_source = |member: &&Member<'_>| member.is_ptx() && member.target() == target;
        let member = at_most_one(members.iter().filter(is_source))?
            .ok_or_else(|| NoSource::OtherArchitecture(target.to_string()))?;
        if choice.ptx.is_some_and(|other| other.target() != target) {
            return Err(NoSource::Choice);
        }
        let options = PtxasOptions::new(member.options().ok_or(NoSource::Mismatch)?);
        if options.has_any(&["-c", "--compile-only"]) {
            return Err(NoSource::Linked);
        }

        let mut text = member.contents()?.into_owned();
        text.truncate(
            text.iter()
                .rposition(|&byte| byte != 0)
                .map_or(0, |last| last + 1),
        );
        let (_, stated) = ptx::version_and_target(&text)?;
        if stated.as_deref().and_then(Target::parse) != Some(target) {
            return Err(NoSource::Mismatch);
        }
        let declarations = declarations(target);
        match (declarations, &compiled) {
            (Some(comment), _) => text.extend(format!("\n{comment}\n").bytes()),
            (None, Some(compiled)) if !compiled.matches(&ptx::read(&text)?) => {
                return Err(NoSource::Mismatch);
            }
            _ => {}
        }

        // A driver that is too old for this PTX may take older PTX in its place.
        let has_fallback =
            (members.iter()).any(|it| runs_on(it, device) && it.isa() != member.isa());
        let is_whole = !options.has_any(&["-e", "--entry"]);
        Ok(Self {
            ptx: text,
            arch: target.number,
            is_built: declarations.is_some(),
            is_compiled_at_load: choice.cubin.is_none() && !has_fallback && is_whole,
            options: match compiled {
                // Only nvcc puts the options into the fatbin, and others pack fatbins too.
                Some(compiled) if options.is_empty() => compiled.options,
                _ => options,
            },
        })
    }
}

/// The cubin for a device of this compute capability, unless the driver may prefer newer PTX. With no device, the
/// newest cubin.
pub fn machine_code(image: &[u8], device: Option<(u32, u32)>) -> Option<Cow<'_, [u8]>> {
    let (mut members, _) = open(image).ok()?;
    members.retain(|it| device.is_some() || it.is_cubin());
    let Choice { cubin, ptx } = Choice::of(&members, device).ok()?;
    let cubin = cubin.filter(|cubin| ptx.is_none_or(|it| it.target() <= cubin.target()))?;
    cubin.contents().ok()
}

fn open(image: &[u8]) -> Result<(Vec<Member<'_>>, &[u8]), NoSource> {
    match image.starts_with(MAGIC) {
        true => Ok(split(image)?),
        false => Err(NoSource::NotFatbin),
    }
}

/// What a cubin shows of the PTX that it came from.
struct Compiled {
    source: Target,
    options: PtxasOptions,
    contents: Contents,
}

impl Compiled {
    fn read(member: &Member<'_>) -> Result<Self, NoSource> {
        let bytes = member.contents()?;
        let elf = cubin::Elf::parse(&bytes)?;
        let (origin, contents) = (cubin::Origin::read(&elf), cubin::read(&elf)?);
        if contents.relocatable || origin.is_from_linker {
            return Err(NoSource::Linked);
        }
        let unrecorded = Error::in_cubin("it does not record its virtual architecture");
        Ok(Self {
            // A cubin records the number alone. nvcc keeps the suffix, unless it is told to add one.
            source: Target {
                number: origin.virtual_arch.ok_or(unrecorded)?,
                scope: member.target().scope,
            },
            options: PtxasOptions::of_command(origin.command),
            contents,
        })
    }

    /// Whether `ptx` has the same entries, with the same sizes of parameters and the same required shapes.
    fn matches(&self, ptx: &Contents) -> bool {
        let [ours, theirs] = [&self.contents, ptx].map(|contents| {
            BTreeMap::from_iter(contents.entries.iter().map(|entry| {
                let sizes = Vec::from_iter(entry.params.iter().map(|param| param.size));
                (&entry.name, (sizes, entry.required_threads, entry.cluster))
            }))
        });
        ours == theirs && ptx.first_error.is_none()
    }
}
