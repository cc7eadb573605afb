//! The host's part of `OCC_DEBUG=race`: shadow memory for one launch, and what the detector found in it.

use cudarc::driver::{CudaStream, sys::CUresult};
use occ_image::{
    checked::Region,
    race::{self, Detector, Finding, Gap, Launch, Layout, Place, Side},
};

use super::{
    copy::LoadedCopy,
    describe::name,
    explain::{position, source_name},
    say::say,
};
use crate::{
    base::{Dim3, Fault, Rival, Stray, StrayKind},
    driver::memory::{self, Allocation},
    launch::call::Call,
};

/// The most shadow memory of a launch. If the GPU has less, it is halved down to the least.
const MOST_BYTES: u64 = 4 << 30;
const LEAST_BYTES: u64 = 1 << 20;
/// The system's part of a block's shared memory, and padding before the dynamic part.
const HIDDEN_SMEM: usize = 2048;

/// The cleared shadow memory of one launch.
pub(super) struct Watcher<'a> {
    call: Call<'a>,
    copy: &'a LoadedCopy,
    detector: &'a Detector,
    layout: Layout<'a>,
    memory: Allocation<'a>,
}

/// A buffer or a variable.
struct Named {
    name: String,
    address: u64,
    bytes: usize,
    /// That of a variable depends on the access.
    element_size: Option<usize>,
}

fn named(call: Call, copy: &LoadedCopy, region: usize) -> Named {
    match &copy.checked.regions[region] {
        Region::Buffer(nth) => {
            let buffer = call.buffers().nth(*nth).expect("the copy is for this call");
            Named {
                name: buffer.name.to_owned(),
                address: buffer.address,
                bytes: buffer.bytes,
                element_size: Some(buffer.element_size.max(1)),
            }
        }
        Region::Variable { symbol, size, .. } => Named {
            name: source_name(symbol),
            address: copy.variables.get(symbol).copied().unwrap_or(0),
            bytes: size.unwrap_or(call.plan.smem),
            element_size: None,
        },
    }
}

impl<'a> Watcher<'a> {
    /// Queues all that the copy's detector needs. `None` if there is no room for it.
    ///
    /// # Safety
    /// The copy is loaded in the stream's context, which is current, and nothing else uses it.
    pub unsafe fn new(
        call: Call<'a>,
        copy: &'a LoadedCopy,
        detector: &'a Detector,
        stream: &'a CudaStream,
    ) -> Result<Option<Self>, Fault> {
        let axes = |size: Dim3| size.axes().map(|it| it as u32);
        let watched = detector.watched.iter().map(|it| named(call, copy, it.0));
        let launch = Launch {
            grid: axes(call.plan.grid),
            cluster: call.plan.cluster.map_or([1; 3], axes),
            threads: call.plan.block.count() as u32,
            resident_blocks: call.plan.resident_blocks,
            shared_bytes: (copy.raw.resources()?.static_smem + call.plan.smem + HIDDEN_SMEM) as u32,
            watched: Vec::from_iter(watched.map(|it| it.address..it.address + it.bytes as u64)),
        };
        let mut most = MOST_BYTES;
        let (layout, memory) = loop {
            let layout = Layout::new(detector, launch.clone(), most);
            let Some(layout) = layout.filter(|_| most >= LEAST_BYTES) else {
                return Ok(None);
            };
            match Allocation::new(stream, layout.bytes as usize) {
                Ok(memory) => break (layout, memory),
                Err(fault) if fault.source.0 == CUresult::CUDA_ERROR_OUT_OF_MEMORY => {
                    most = layout.bytes.min(most) / 2
                }
                Err(fault) => return Err(fault),
            }
        };
        // SAFETY: the memory is the stream's, and the copy declares room for any plan.
        unsafe {
            memory::fill(memory.address, 0, layout.bytes as usize, stream)?;
            memory::write(copy.race_plan, &layout.plan(memory.address), stream)?;
        }
        Ok(Some(Self {
            call,
            copy,
            detector,
            layout,
            memory,
        }))
    }

    /// After the launch, says what was not followed, and gives the fault.
    pub fn finish(self, stream: &CudaStream) -> Result<Option<Stray>, Fault> {
        let count = self.layout.finding_words();
        // SAFETY: the memory starts with so many words.
        let words = unsafe { memory::read_words(self.memory.address, count, stream) }?;
        let finding = Finding::read(&self.layout, &words);

        let in_part = |why: &str| {
            let what = format!("is checked for races only in part: {why}");
            say(self.call, &what);
        };
        for &region in &self.layout.uncovered {
            let name = named(self.call, self.copy, region).name;
            in_part(&format!(
                "the shadow memory has no room for all of `{name}`"
            ));
        }
        if self.detector.skips_atomics {
            in_part("occ does not follow an atomic that may be meant for a part of its word");
        }
        for gap in finding.gaps {
            in_part(match gap {
                Gap::ClockRanOut => "a thread synchronizes more often than occ can count",
                Gap::TooManyCopies => "a thread has more than 64 asynchronous copies in flight",
                Gap::SlotWasShared => {
                    "the shadow memory has no room for all blocks that ran at once"
                }
            });
        }
        Ok(finding.fault.map(|it| self.explain(it)))
    }

    fn rival(&self, side: Side) -> Rival {
        let line = self.detector.sites[side.site].line.clone();
        Rival {
            writes: side.writes,
            block: side.block,
            thread: position(side.thread.into(), self.call.plan.block),
            line: line.map(|it| (it.file, it.line)),
        }
    }

    fn explain(&self, fault: race::Fault) -> Stray {
        let (kind, side, other) = match fault {
            race::Fault::Race(_, [first, second]) => (StrayKind::Race, first, Some(second)),
            race::Fault::DivergentBarrier([first, second]) => {
                (StrayKind::DivergentBarrier, first, Some(second))
            }
            race::Fault::OutsideMask(side) => (StrayKind::WrongMask, side, None),
            race::Fault::AbsentLane(side, thread) => {
                (StrayKind::WrongMask, side, Some(Side { thread, ..side }))
            }
        };
        let scalar = self.detector.sites[side.site].scalar_bytes as usize;
        let (parameter, element, len) = match fault {
            race::Fault::Race(Place::Region { region, offset }, _) => {
                let it = named(self.call, self.copy, region);
                let size = it.element_size.unwrap_or(scalar);
                (Some(it.name), offset / size as u64, it.bytes / size)
            }
            race::Fault::Race(Place::Shared(offset), _) => (None, offset, 0),
            _ => (None, 0, 0),
        };
        let own = self.rival(side);
        Stray {
            kernel: name(self.call).to_owned(),
            kind,
            writes: own.writes,
            parameter,
            element: element.cast_signed(),
            len,
            block: own.block,
            thread: own.thread,
            line: own.line,
            other: other.map(|it| self.rival(it)),
            bytes: scalar as u32,
            sizes: (scalar, scalar),
        }
    }
}
