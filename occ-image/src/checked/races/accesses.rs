//! Decides which accesses can race, and which of them count as atomic.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::flow::Flow;
use crate::checked::interface::{Region, Setting};
use crate::checked::sites::{Position, Sites, is_surely_right};
use crate::ir::{Access, AccessKind, AtomicOp, Kernel, Value};
use crate::ptx::{Operand, Space, Statement};
use crate::race::{Cells, Detector};
use crate::rewrite::Body;
use crate::values::Values;

/// One memory operand, in all the copies of its function.
pub(super) struct Use {
    pub value: Value,
    pub access: Access,
    /// `None` if the address is generic.
    pub space: Option<Space>,
    pub bytes: u32,
    /// A bit for each of its bytes that is used. A compiler may widen a load over bytes that the program does not read.
    used: u64,
    /// The width of its cells.
    pub cell_bytes: u32,
    pub is_atomic: bool,
    /// Whether the detector records it.
    pub is_watched: bool,
    /// Whether what it reads is used.
    pub has_result: bool,
    /// The regions that it may touch. The one after the last stands for all other memory.
    regions: BTreeSet<usize>,
    /// Whether it is volatile, or otherwise right beside atomics.
    may_be_atomic: bool,
    /// Whether what it reads decides what a thread does.
    steers: bool,
    /// Whether the program makes it. The compiler may load what cannot fault before it knows that it is wanted.
    is_certain: bool,
    /// Whether it may be a part of an atomic on one or two bytes.
    may_be_partial: bool,
}

impl Use {
    /// The offset of each cell that it uses.
    pub fn cells(&self) -> impl Iterator<Item = u32> + use<> {
        let (used, cell) = (self.used, low_bits(self.cell_bytes));
        let offsets = (0..self.bytes).step_by(self.cell_bytes as usize);
        offsets.filter(move |offset| used.unbounded_shr(*offset) & cell != 0)
    }
}

/// What is done in one region.
#[derive(Clone, Copy, Default)]
struct Traffic {
    /// Whether it gets an access of less than a word.
    has_narrow: bool,
    is_written: bool,
    is_stored_to: bool,
    has_others: bool,
    /// Whether it gets an access that some atomics race with.
    has_weak: bool,
    has_flag: bool,
    has_steering: bool,
}

pub(super) struct Accesses {
    pub uses: BTreeMap<Position, Use>,
    /// Whether a thread may store to a counter or a flag because of what it has read there.
    pub may_reset_flag: bool,
}

fn has_order(statement: &Statement<'_>) -> bool {
    let orders = ["relaxed", "acquire", "release", "acq_rel", "mmio"];
    orders.iter().any(|it| statement.has(it))
}

impl Accesses {
    /// It also tells the detector what to watch.
    pub fn find(
        (kernel, values): (&Kernel, &Values),
        bodies: &[Body<'_>],
        sites: &Sites,
        setting: &Setting,
        detector: &mut Detector,
    ) -> Self {
        let mut uses = gather((kernel, values), bodies, sites, setting);
        let mut traffic = vec![Traffic::default(); sites.regions.len() + 1];
        for it in uses.values() {
            for &region in &it.regions {
                let all = &mut traffic[region];
                all.has_narrow |= it.cell_bytes < 4;
                all.has_flag |= it.is_atomic || it.may_be_atomic && it.steers;
            }
        }
        for it in uses.values_mut() {
            it.is_atomic |= it.may_be_atomic && it.regions.iter().any(|&it| traffic[it].has_flag);
        }
        mark_rereads((kernel, values), &mut uses);
        for (&(function, at, _), it) in &mut uses {
            let is_partial =
                it.may_be_partial && it.regions.iter().any(|&it| traffic[it].has_narrow);
            detector.skips_atomics |= is_partial;
            it.is_watched = it.is_certain && !is_partial;
            let is_of_block = bodies[function].function.statements[at].has("cta");
            let is_store = it.access.writes && !it.is_atomic;
            for &region in &it.regions {
                let all = &mut traffic[region];
                all.is_written |= it.access.writes;
                all.is_stored_to |= is_store;
                all.has_others |= !is_store;
                all.has_weak |= !it.is_atomic || is_of_block;
                all.has_steering |= it.is_atomic && it.steers;
            }
        }

        let is_watched = |region: usize| traffic[region].is_written && traffic[region].has_weak;
        for it in uses.values_mut() {
            it.is_watched &= it.regions.iter().any(|&it| is_watched(it));
        }
        let (widths, shared) = choose_cells(&mut uses, sites);
        detector.shared = shared.map(|bytes| Cells {
            bytes,
            has_others: true,
        });
        for (position, region) in sites.regions.iter().enumerate() {
            match (region.space(), widths[position]) {
                (Space::Global, Some(bytes)) if is_watched(position) => {
                    let has_others = traffic[position].has_others;
                    (detector.watched).push((position, Cells { bytes, has_others }));
                }
                (Space::Shared, _) => detector.shared_regions.push(position),
                _ => {}
            }
        }
        Self {
            uses,
            may_reset_flag: traffic.iter().any(|it| it.has_steering && it.is_stored_to),
        }
    }
}

/// Gives the width of the cells of each region and of shared memory, so that every access is made of whole cells of one width.
fn choose_cells(
    uses: &mut BTreeMap<Position, Use>,
    sites: &Sites,
) -> (Vec<Option<u32>>, Option<u32>) {
    let shared = sites.regions.len() + 1;
    let mut widths = vec![None; shared + 1];
    let mut is_settled = false;
    while !std::mem::replace(&mut is_settled, true) {
        for it in uses.values_mut().filter(|it| it.is_watched) {
            let places = it
                .regions
                .iter()
                .map(|&region| match sites.regions.get(region) {
                    Some(known) if known.space() != Space::Shared => region,
                    None if it.space == Some(Space::Global) => region,
                    _ => shared,
                });
            let all = places.clone().filter_map(|it| widths[it]);
            it.cell_bytes = all.fold(it.cell_bytes, u32::min);
            for place in places {
                is_settled &= widths[place].replace(it.cell_bytes) == Some(it.cell_bytes);
            }
        }
    }
    let of_shared = widths[shared];
    (widths, of_shared)
}

/// The bytes at one thread's address, if the detector follows the access.
fn width(access: &Access) -> Option<u32> {
    use AccessKind::{AsyncCopy, Atomic, Load, Matrix, Store};
    match access.kind {
        Load | Store | Atomic(_) | AsyncCopy => access.bytes,
        Matrix => access.tile.map(|_| 16),
        _ => None,
    }
}

fn low_bits(count: u32) -> u64 {
    u64::MAX >> 64u32.saturating_sub(count)
}

/// A bit for each byte of the lanes that are used. A load that has none is made for its own sake.
fn used_bytes(kernel: &Kernel, value: Value, access: &Access, bytes: u32) -> u64 {
    let Some(size) = access
        .ty
        .filter(|_| access.kind == AccessKind::Load)
        .map(|it| u32::from(it.size))
    else {
        return low_bits(bytes);
    };
    let lanes = kernel
        .results(value)
        .map(|(lane, _)| low_bits(size).unbounded_shl(u32::from(lane) * size));
    lanes.reduce(|a, b| a | b).unwrap_or(low_bits(bytes))
}

/// Makes an atomic of each plain load of a flag by which its thread has been steered.
fn mark_rereads((kernel, values): (&Kernel, &Values), uses: &mut BTreeMap<Position, Use>) {
    let address = |it: &Use| values.address(it.value).map(|it| it.whole);
    let mut flags: HashMap<_, Vec<Value>> = HashMap::new();
    for it in uses.values().filter(|it| it.is_atomic && it.steers) {
        flags.entry(address(it)).or_default().push(it.value);
    }
    for it in uses
        .values_mut()
        .filter(|it| it.access.kind == AccessKind::Load)
    {
        let (load, block) = (it.value, kernel[it.value].block);
        let is_before = |&flag: &Value| flag < load && kernel.dominates(kernel[flag].block, block);
        it.is_atomic |= flags
            .get(&address(it))
            .is_some_and(|all| all.iter().any(is_before));
    }
}

fn gather(
    (kernel, values): (&Kernel, &Values),
    bodies: &[Body<'_>],
    sites: &Sites,
    setting: &Setting,
) -> BTreeMap<Position, Use> {
    let (flow, mut uses) = (Flow::new(kernel), BTreeMap::new());
    for (value, &access) in kernel.accesses() {
        let (function, at) = kernel.position(kernel[value].source);
        let statement = &bodies[function].function.statements[at];
        let (Some(address), Some(bytes), None | Some(Space::Global | Space::Shared)) =
            (values.address(value), width(&access), access.space)
        else {
            continue;
        };
        let base = match statement.operands.get(usize::from(access.operand)) {
            Some(Operand::Address(it)) if bodies[function].name(&it.base).is_some() => &it.base,
            _ => continue,
        };
        let Some(traced) = sites.trace(setting, &address.origins, access.space) else {
            continue;
        };
        let regions = match traced.is_whole {
            true => traced.regions,
            false => Vec::from_iter((0..=sites.regions.len()).filter(|&it| {
                let space = sites.regions.get(it).map(Region::space);
                access.space.is_none() || space.is_none_or(|_| space == access.space)
            })),
        };
        let is_load = access.kind == AccessKind::Load;
        let is_compared = is_load && flow.are_compared.contains(&value);
        let is_volatile = ["volatile", "cg", "cv", "wt"]
            .iter()
            .any(|it| statement.has(it))
            && matches!(access.kind, AccessKind::Load | AccessKind::Store);
        let it = uses.entry((function, at, access.operand)).or_insert(Use {
            value,
            access,
            // A variable's name stands for its address in its own space.
            space: match (base, sites.regions.get(regions[0])) {
                (Operand::Variable(..) | Operand::Symbol(..), Some(it)) if traced.is_whole => {
                    Some(it.space())
                }
                _ => access.space,
            },
            bytes,
            used: 0,
            cell_bytes: bytes.min(16),
            is_atomic: matches!(access.kind, AccessKind::Atomic(_)) || has_order(statement),
            is_watched: false,
            has_result: false,
            regions: BTreeSet::new(),
            may_be_atomic: false,
            steers: false,
            is_certain: false,
            may_be_partial: false,
        });
        let stated = bodies[function].gaps[at]
            .used_bytes
            .filter(|&mask| is_load && mask != 0);
        it.used |= used_bytes(kernel, value, &access, bytes) & stated.map_or(u64::MAX, u64::from);
        it.regions
            .extend(regions.iter().flat_map(|&it| aliases(sites, setting, it)));
        it.has_result |= kernel.results(value).next().is_some();
        it.may_be_atomic |= is_volatile || is_compared;
        it.steers |= (is_volatile || it.is_atomic)
            && (flow.steer.contains(&value)
                || access.space != Some(Space::Shared) && flow.are_handed_on.contains(&value));
        it.is_certain |= !is_load
            || access.is_strong
            || flow.are_needed.contains(&value)
            || !is_surely_right(kernel, values, &access, address);
        let changes_bits = matches!(
            access.kind,
            AccessKind::Atomic(AtomicOp::Bitwise | AtomicOp::CompareAndSwap)
        );
        it.may_be_partial |= bytes == 4 && (changes_bits || is_compared);
    }
    uses
}

/// The regions that may have the same bytes as one, itself among them.
fn aliases(sites: &Sites, setting: &Setting, region: usize) -> Vec<usize> {
    let class = |region: &Region| match region {
        Region::Buffer(_) if setting.buffers_overlap => Some(Space::Global),
        Region::Variable {
            space: Space::Shared,
            size: None,
            ..
        } => Some(Space::Shared),
        _ => None,
    };
    match sites.regions.get(region).and_then(class) {
        None => vec![region],
        own => (0..sites.regions.len())
            .filter(|&it| class(&sites.regions[it]) == own)
            .collect(),
    }
}
