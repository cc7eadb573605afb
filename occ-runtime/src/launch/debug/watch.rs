//! The host's side of `init` and `nan` in one checked launch.

use std::ops::Range;

use cudarc::driver::CudaStream;
use occ_image::{
    checked::{
        Finding, FindingKind, Region,
        watched::{
            Contents, MAX_EDGES, MAX_SHADOW_BYTES, SHADOW_ALIGN, Shadows, UNWRITTEN, Unfollowed,
            Watched,
        },
    },
    ir::FloatFormat,
};

use super::{
    copy::LoadedCopy,
    describe::name,
    explain::{position, source_name},
    say::say_in_part,
    shadow::{Shadow, Unwritten},
};
use crate::{
    base::{Checks, Fault, Stray, StrayKind},
    binding::{Float, Holds},
    driver::{
        CUdeviceptr,
        memory::{self, Allocation},
    },
    launch::call::{Access, BufferArg, Call},
    memory::unwritten,
};

/// The most shadow memory of a launch for the shared memory of its blocks.
const MAX_SHARED_SHADOW: u64 = 1 << 30;
const SCATTERED: &str = "its unwritten elements are too scattered";

pub(super) struct Watch<'a> {
    call: Call<'a>,
    stream: &'a CudaStream,
    buffers: Vec<Watching<'a>>,
    /// The shadow of the blocks' shared memory.
    shared: Option<Allocation<'a>>,
}

struct Watching<'a> {
    buffer: &'a BufferArg<'a>,
    contents: Contents,
    is_out: bool,
    shadow: Option<Shadow<'a>>,
}

/// From now on, all that a call may write counts as written. It is for a launch that nothing follows.
pub(super) fn forget_writes(call: Call) {
    for buffer in call.buffers().filter(|it| it.access != Access::Read) {
        unwritten::forget(buffer.address, buffer.bytes);
    }
}

fn addresses(buffer: &BufferArg) -> Range<CUdeviceptr> {
    buffer.address..buffer.end()
}

/// Their format, if `nan` looks into such elements.
fn tested_floats(holds: Holds) -> Option<FloatFormat> {
    match holds {
        Holds::Floats(Float::F16) => Some(FloatFormat::F16),
        Holds::Floats(Float::Bf16) => Some(FloatFormat::Bf16),
        Holds::Floats(Float::F32) => Some(FloatFormat::F32),
        Holds::Floats(Float::F64) => Some(FloatFormat::F64),
        _ => None,
    }
}

fn say_unfollowed(call: Call, name: &str, why: &str) {
    say_in_part(
        call,
        &format!("`init` takes `{name}` for written, because {why}"),
    );
}

impl<'a> Watch<'a> {
    /// Gives a shadow to each buffer that needs one. The stream's context is current.
    pub fn new(call: Call<'a>, checks: Checks, stream: &'a CudaStream) -> Self {
        // A pool's copy moves what is unwritten along with the rest, and that is no mistake.
        let follows = checks.has(Checks::INIT) && !call.kernel.binding.is_built_in;
        let (mut room, finds_nan) = (MAX_SHADOW_BYTES, checks.has(Checks::NAN));
        let declared = call
            .declared_buffers()
            .filter(|_| checks.has(Checks::INIT) || finds_nan);
        let buffers = declared.map(|(buffer, param)| {
            let holds = buffer.holds(param);
            let shadow = match follows {
                true => shadow(call, (buffer, param.is_out()), &mut room, stream),
                false => Ok(None),
            };
            let shadow =
                (shadow.inspect_err(|why| say_unfollowed(call, buffer.name, why))).unwrap_or(None);
            let contents = Contents {
                padded: (holds == Holds::Structs).then_some(buffer.element_size as u32),
                has_shadow: shadow.is_some(),
                floats: tested_floats(holds).filter(|_| finds_nan && buffer.access != Access::Read),
            };
            Watching {
                buffer,
                contents,
                is_out: param.is_out(),
                shadow,
            }
        });
        Self {
            call,
            stream,
            buffers: buffers.collect(),
            shared: None,
        }
    }

    /// What the copy must know of each buffer.
    pub fn contents(&self) -> Vec<Contents> {
        self.buffers.iter().map(|it| it.contents).collect()
    }

    /// Readies `copy` for the launch, and says what it leaves out.
    ///
    /// # Safety
    /// It was made for these [`contents`](Self::contents) in the stream's context, and nothing else uses it.
    pub unsafe fn prepare(&mut self, copy: &LoadedCopy) -> Result<(), Fault> {
        let (Some(watched), Some(places)) = (&copy.checked.watched, &copy.watching) else {
            return Ok(());
        };
        self.say_gaps(copy, watched);
        let mut shadows = Shadows::default();
        shadows.buffers.extend(self.buffers.iter().map(|it| {
            let shadow = it.shadow.as_ref().map_or(0, |it| it.address);
            [it.buffer.address, it.buffer.bytes as u64, shadow]
        }));
        if !watched.shared.is_empty() {
            self.shadow_blocks(copy, &mut shadows)?;
        }
        // SAFETY: the copy declares both variables with these sizes.
        unsafe {
            memory::write(places.shadows, &shadows.table(), self.stream)?;
            memory::fill(places.found, 0xff, 8 * watched.found_words(), self.stream)
        }
    }

    fn say_gaps(&self, copy: &LoadedCopy, watched: &Watched) {
        for Unfollowed { region, writer } in &watched.unfollowed {
            let why = format!("it does not follow what {writer} writes");
            say_unfollowed(self.call, &self.name_of(copy, *region), &why);
        }
        for Unfollowed { region, writer } in &watched.untested_floats {
            let name = self.name_of(copy, *region);
            say_in_part(
                self.call,
                &format!("`nan` does not test {writer} to `{name}`"),
            );
        }
        if watched.is_too_large {
            let what = "it has more accesses or buffers than `init` and `nan` can tell apart";
            say_in_part(self.call, what);
        }
    }

    fn name_of(&self, copy: &LoadedCopy, region: usize) -> String {
        match &copy.checked.regions[region] {
            Region::Buffer(position) => self.buffers[*position].buffer.name.to_owned(),
            Region::Variable { symbol, .. } => source_name(symbol),
        }
    }

    /// Gives as many blocks a shadow of their shared memory as there is room for.
    fn shadow_blocks(&mut self, copy: &LoadedCopy, shadows: &mut Shadows) -> Result<(), Fault> {
        let (plan, stream) = (self.call.plan, self.stream);
        // The shadow starts at an aligned address, and padding may lie before the dynamic part.
        let smem = (copy.raw.resources()?.static_smem + plan.smem) as u64;
        let each = smem.next_multiple_of(SHADOW_ALIGN) + 2 * SHADOW_ALIGN;
        let blocks = plan.grid.count().min(MAX_SHARED_SHADOW / each);
        let bytes = (blocks * each) as usize;
        self.shared = Allocation::new(stream, bytes).ok();
        if let Some(Allocation { address, .. }) = self.shared {
            // SAFETY: the memory is ours.
            unsafe { memory::fill(address, UNWRITTEN, bytes, stream) }?;
            (shadows.shared, shadows.shared_bytes, shadows.blocks) = (address, each, blocks);
        }
        if shadows.blocks < plan.grid.count() {
            let what = format!(
                "`init` ran out of shadow memory, and follows the shared memory of only the first {} blocks",
                shadows.blocks
            );
            say_in_part(self.call, &what);
        }
        Ok(())
    }

    /// After the launch, notes what it has written, and gives its first fault.
    ///
    /// # Safety
    /// As for [`Self::prepare`].
    pub unsafe fn conclude(&self, copy: &LoadedCopy) -> Result<Option<Stray>, Fault> {
        let (Some(watched), Some(places)) = (&copy.checked.watched, &copy.watching) else {
            forget_writes(self.call);
            return Ok(None);
        };
        let mut unwritten = None;
        for (region, it) in self.buffers.iter().enumerate() {
            let is_followed = !watched.unfollowed.iter().any(|it| it.region == region);
            match (&it.shadow, places.scan) {
                _ if it.buffer.access == Access::Read => {}
                (Some(shadow), Some(scan)) if is_followed => {
                    // SAFETY: the caller vouches for the copy.
                    let left = unsafe { shadow.scan(scan) }?;
                    self.keep(it, &left);
                    let first = left.first.filter(|_| it.is_out);
                    unwritten = unwritten.or(first.map(|first| self.unwritten(it.buffer, first)));
                }
                _ => unwritten::forget(it.buffer.address, it.buffer.bytes),
            }
        }
        // SAFETY: the copy declares the variable with this size.
        let words =
            unsafe { memory::read_words(places.found, watched.found_words(), self.stream) }?;
        let found = watched.finding(&words);
        Ok((found.map(|it| self.explain(copy, watched, it))).or(unwritten))
    }

    /// Tells the pools which of a buffer's elements are written now.
    fn keep(&self, Watching { buffer, is_out, .. }: &Watching, left: &Unwritten) {
        if left.runs.is_none() && !is_out {
            say_unfollowed(self.call, buffer.name, SCATTERED);
        }
        let address = |element: u64| buffer.address + element * buffer.element_size as u64;
        let mut start = buffer.address;
        for run in left.runs.iter().flatten() {
            unwritten::forget(start, (address(run.start) - start) as usize);
            start = address(run.end);
        }
        unwritten::forget(start, (buffer.end() - start) as usize);
    }

    fn unwritten(&self, buffer: &BufferArg, element: u64) -> Stray {
        let size = buffer.element_size;
        Stray {
            kernel: name(self.call).to_owned(),
            kind: StrayKind::Unwritten,
            writes: false,
            parameter: Some(buffer.name.to_owned()),
            element: element as i64,
            len: buffer.bytes / size,
            block: [0; 3],
            thread: [0; 3],
            line: None,
            other: None,
            bytes: 0,
            sizes: (size, size),
        }
    }

    fn explain(&self, copy: &LoadedCopy, watched: &Watched, found: Finding) -> Stray {
        let (site, plan) = (&watched.sites[found.site], self.call.plan);
        let scalar = site.scalar_bytes as usize;
        let (bytes, size) = match copy.checked.regions[found.region] {
            Region::Buffer(position) => {
                let buffer = self.buffers[position].buffer;
                (buffer.bytes, buffer.element_size.max(1))
            }
            Region::Variable { size, .. } => (size.unwrap_or(plan.smem), scalar),
        };
        Stray {
            kernel: name(self.call).to_owned(),
            kind: match found.kind {
                FindingKind::SharedRead | FindingKind::BufferRead => StrayKind::Uninitialized,
                FindingKind::NaN => StrayKind::NaN,
            },
            writes: site.writes,
            parameter: Some(self.name_of(copy, found.region)),
            element: (found.offset / size as u64) as i64,
            len: bytes / size,
            block: position(found.block, plan.grid),
            thread: position(found.thread.into(), plan.block),
            line: site.line.clone().map(|line| (line.file, line.line)),
            other: None,
            bytes: site.scalar_bytes,
            sizes: (scalar, size),
        }
    }
}

/// The shadow of a buffer that has unwritten parts, which takes some of the `room`. `Err` says why it cannot have one.
fn shadow<'s>(
    call: Call,
    (buffer, is_out): (&BufferArg, bool),
    room: &mut u64,
    stream: &'s CudaStream,
) -> Result<Option<Shadow<'s>>, &'static str> {
    const FULL: &str = "it ran out of shadow memory";
    let ranges = match is_out {
        true => vec![addresses(buffer)],
        false => unwritten::within(addresses(buffer)),
    };
    if buffer.bytes == 0 || ranges.is_empty() {
        return Ok(None);
    }
    if call.is_aliased(buffer) {
        return Err("it overlaps another buffer of the call");
    } else if ranges.len() > MAX_EDGES {
        return Err(SCATTERED);
    }
    *room = room.checked_sub(buffer.bytes as u64).ok_or(FULL)?;
    Shadow::new(buffer, &ranges, stream).map(Some).or(Err(FULL))
}
