//! Decides what each access of a guarded copy is tested against. Whatever lies in no region is stray.

use std::collections::{BTreeMap, BTreeSet};

use super::entry::Entry;
use super::extent::Extent;
use super::interface::Buffer;
use super::survey::can_name;
use crate::checked::{Extra, Region, Site, Sites, clear_unused_bytes, used_bytes};
use crate::ir::{Access, AccessKind, ObjectId, Op, Special, Value};
use crate::ptx::Space;
use crate::rewrite::{Body, Place, Rewriter, Unsupported, emit, refuse};
use crate::values::Origin;

/// The most pairs of a site and a region, each of which is a comparison in the text.
const MAX_COMPARISONS: usize = 200_000;
/// Cooperative groups keep a size and a counter at the address in `%envreg1` and `%envreg2`.
const GRID_BARRIER_BYTES: u32 = 8;
/// They keep the scratch of wide tiles in no more than these bytes of the shared memory that the system reserves.
const RESERVED_BYTES: u32 = 512;

/// One operand, in the copies of its function in which it is tested.
struct Use {
    first: (Value, Access, Extent),
    origins: BTreeSet<Origin>,
    frames: BTreeSet<u32>,
    used_bytes: u32,
}

/// Adds sites to a copy.
pub(super) struct Finder<'f, 'r> {
    entry: Entry<'r>,
    buffers: &'f [Buffer],
    sites: &'f mut Sites,
    /// The regions that are not on the stack come first.
    lasting: usize,
    /// The variables on the stack that a pointer from memory may lead to.
    escaping: Vec<ObjectId>,
    has_grid_barrier: bool,
    has_reserved_smem: bool,
    exposes_params: bool,
}

impl<'f, 'r> Finder<'f, 'r> {
    pub fn new(entry: Entry<'r>, buffers: &'f [Buffer], sites: &'f mut Sites) -> Self {
        let kernel = entry.kernel;
        let has = |op| kernel.instructions.iter().any(|it| it.op == op);
        let objects = (0..kernel.objects.len() as u32).map(ObjectId);
        Self {
            entry,
            buffers,
            lasting: sites.regions.len(),
            sites,
            escaping: (objects.filter(|&it| kernel[it].escapes && can_name(entry, it))).collect(),
            has_grid_barrier: has(Op::Special(Special::Environment(2))),
            has_reserved_smem: has(Op::Special(Special::ReservedSmem)),
            exposes_params: has(Op::ToGeneric(Space::Param)),
        }
    }

    /// Adds a site for the operand of each access.
    pub fn add(
        mut self,
        accesses: impl Iterator<Item = (Value, Access, Extent)>,
        rewriter: &mut Rewriter<'_>,
    ) -> Result<(), Unsupported> {
        let (entry, kernel, mut uses) = (self.entry, self.entry.kernel, BTreeMap::new());
        for first @ (value, access, extent) in accesses {
            let (function, at) = entry.kernel.position(kernel[value].source);
            let used = uses.entry((function, at, access.operand)).or_insert(Use {
                first,
                origins: BTreeSet::new(),
                frames: BTreeSet::new(),
                used_bytes: 0,
            });
            (used.origins).extend(
                entry
                    .values
                    .address(value)
                    .iter()
                    .flat_map(|it| &it.origins),
            );
            used.frames.insert(kernel[value].source.frame);
            used.used_bytes = used.used_bytes.max(used_bytes(kernel, value, &access));
            // A function may be given another tensor map in each call.
            if let (Extent::Box(most), Extent::Box(bytes)) = (used.first.2, extent)
                && most != bytes
            {
                return refuse("one of its tensor copies takes boxes of two sizes");
            }
        }
        let (mut comparisons, mut last_copy) = (0, None);
        for (position @ (function, at, _), used) in uses {
            let mut site = self.site(function, &used);
            if site.space == Some(Space::Const) && rewriter.shares_constants {
                site.space = Some(Space::Global);
            }
            comparisons += site.regions.len();
            if comparisons > MAX_COMPARISONS {
                return refuse("it has too many accesses that may touch too many buffers");
            }
            let body = &mut rewriter.bodies[function];
            clear_unused_bytes(body, at, &mut site);
            let extra = self.extra(body, position, &used, &site);
            if body.function.statements[at].has("bulk")
                && last_copy.replace((function, at)) != Some((function, at))
            {
                signal_when_dropped(body, at, used.first.2);
            }
            let number = self.sites.add(kernel, position, used.first.0, site);
            self.sites.extras.insert(number, extra);
            // Tests are added block by block, and none may be missed.
            let start = kernel[kernel[used.first.0].block].start;
            let block = &kernel[self.sites.blocks[function][&start.statement]];
            let [first, end] = [block.start, block.source].map(|it| entry.kernel.position(it));
            if first.0 != end.0 || !(first..end).contains(&(function, at)) {
                return refuse("one of its accesses lies outside its block");
            }
        }
        Ok(())
    }

    /// The region of a variable. One on the stack gets it when it is first needed.
    fn region(&mut self, id: ObjectId) -> usize {
        let (object, regions) = (&self.entry.kernel[id], &mut self.sites.regions);
        *self.sites.of_object.entry(id).or_insert_with(|| {
            regions.push(Region::Variable {
                symbol: object.name.clone(),
                space: object.space,
                size: object.size,
            });
            regions.len() - 1
        })
    }

    fn site(&mut self, function: usize, used: &Use) -> Site {
        let (entry, (value, access, extent)) = (self.entry, used.first);
        let exposes_params = self.exposes_params;
        let reaches = |space: Space| match access.space {
            Some(own) => own == space,
            None => space != Space::Param || exposes_params,
        };
        // While the entry itself runs, no other function has variables.
        let is_alive = |id: ObjectId| {
            let object = &entry.kernel[id];
            reaches(object.space)
                && (!object.is_on_stack() || function != 0 || entry.owner(id) == Some(0))
        };
        let (mut regions, mut is_traced) = (BTreeSet::new(), true);
        for &origin in &used.origins {
            let place = match origin {
                Origin::Object(object) => {
                    regions.extend(is_alive(object).then(|| self.region(object)));
                    continue;
                }
                Origin::Param { index, offset } => offset.map(|offset| Place {
                    param: index as usize,
                    offset: offset as usize,
                }),
                Origin::Loaded | Origin::Unknown => None,
            };
            let buffer = (self.buffers.iter()).position(|it| place.is_some() && it.place == place);
            is_traced &= buffer.is_some();
            regions.extend(buffer.filter(|_| reaches(Space::Global)));
        }
        is_traced &= !regions.is_empty();
        if !is_traced {
            regions.extend((0..self.lasting).filter(|&it| reaches(self.sites.regions[it].space())));
            // The IR has made values of the other variables on the stack, and a proof may rest on those.
            for object in self.escaping.clone().into_iter().filter(|&it| is_alive(it)) {
                regions.insert(self.region(object));
            }
        }
        let (bytes, used_bytes) = match extent {
            Extent::Fixed(bytes) => (bytes, used.used_bytes),
            Extent::Rows(_) => (16, 16),
            Extent::Part(_, bytes) => (bytes, 1),
            Extent::Bulk(_) | Extent::Tile(_) => (16, 1),
            Extent::Box(_) => (128, 1),
        };
        Site {
            regions: regions.into_iter().collect(),
            is_traced,
            is_open: false,
            may_be_local: false,
            space: access.space,
            bytes,
            used_bytes,
            scalar_bytes: access.ty.map_or(4, |ty| ty.size.into()),
            reads: access.reads,
            writes: access.writes,
            whole_words: false,
            copies_part: !matches!(extent, Extent::Fixed(_) | Extent::Rows(_)),
            line: entry.statement(value).and_then(|it| entry.line(it)),
        }
    }

    fn extra(
        &self,
        body: &mut Body<'_>,
        (function, at, _): (usize, usize, u8),
        used: &Use,
        site: &Site,
    ) -> Extra {
        let (statement, (_, access, extent)) = (&body.function.statements[at], used.first);
        let mut verdict = String::new();
        let length = length(body, at, extent);
        match extent {
            Extent::Fixed(_) if !site.is_traced => self.allow_system_memory(site, &mut verdict),
            Extent::Rows(lanes) => emit!(
                verdict,
                "mov.u32 %occ_low, %laneid; setp.ge.or.u32 %occ_ok, %occ_low, {lanes}, %occ_ok;"
            ),
            Extent::Part(_, most) => emit!(
                verdict,
                "setp.le.and.u64 %occ_ok, %occ_length, {most}, %occ_ok; setp.eq.or.u64 %occ_ok, %occ_length, 0, %occ_ok;"
            ),
            Extent::Bulk(_) => emit!(verdict, "setp.eq.or.u64 %occ_ok, %occ_length, 0, %occ_ok;"),
            _ => {}
        }
        // In the other copies of its function it is proved, or the IR has taken it as done.
        if used.frames.len() < self.sites.frames[function] {
            emit!(verdict, "mov.pred %occ_p, 1;");
            for frame in &used.frames {
                emit!(
                    verdict,
                    "setp.ne.and.u32 %occ_p, %occ_frame, {frame}, %occ_p;"
                );
            }
            emit!(verdict, "or.pred %occ_ok, %occ_ok, %occ_p;");
        }
        match access.kind {
            // A warp makes these together, or not at all.
            AccessKind::Matrix | AccessKind::Wmma => {
                emit!(
                    verdict,
                    "mov.pred %occ_all, 1; @%occ_run vote.sync.all.pred %occ_all, %occ_ok, -1;"
                );
                body.edits.at(at).predicates.push("%occ_all");
            }
            AccessKind::Mbarrier if statement.has("bulk") => {
                emit!(verdict, "and.pred %occ_all, %occ_all, %occ_ok;");
            }
            _ => {}
        }
        Extra { length, verdict }
    }

    /// Lets an access that is traced to nothing reach the memory in which cooperative groups keep their barriers.
    fn allow_system_memory(&self, site: &Site, out: &mut String) {
        let bits = site.bits();
        let mut allow = |start: &str, bytes: u32| {
            emit!(
                out,
                "{start}
sub.s{bits} %occ_start{bits}, %occ_address{bits}, %occ_start{bits}; setp.lt.and.u{bits} %occ_p, %occ_start{bits}, {}, %occ_p;
setp.eq.and.u32 %occ_p, %occ_low, 0, %occ_p; or.pred %occ_ok, %occ_ok, %occ_p;",
                (bytes + 1).saturating_sub(site.bytes)
            );
        };
        if self.has_grid_barrier && bits == 64 {
            let start = "mov.b32 %occ_start32, %envreg2; mov.b32 %occ_starts32, %envreg1;
mov.b64 %occ_start64, {%occ_start32, %occ_starts32}; setp.ne.u64 %occ_p, %occ_start64, 0;";
            allow(start, GRID_BARRIER_BYTES);
        }
        if self.has_reserved_smem && matches!(site.space, None | Some(Space::Shared)) {
            let start = "mov.pred %occ_p, 1; mov.u32 %occ_start32, %reserved_smem_offset_1;
cvt.u64.u32 %occ_start64, %occ_start32; cvta.shared.u64 %occ_start64, %occ_start64;";
            allow(start, RESERVED_BYTES);
        }
    }
}

/// Statements that set `%occ_length`, unless the extent is fixed.
fn length(body: &Body<'_>, at: usize, extent: Extent) -> Option<String> {
    let operand = |position: usize| body.function.statements[at].operands.get(position);
    let name = |position| operand(position).and_then(|it| body.name(it));
    let widen = |number: String| {
        format!("mov.b32 %occ_count, {number}; cvt.u64.u32 %occ_length, %occ_count;")
    };
    Some(match extent {
        Extent::Fixed(_) | Extent::Rows(_) => return None,
        // A predicate says that nothing is read.
        Extent::Part(size, bytes) if body.bits(operand(size)?) == Some(0) => {
            format!("selp.b64 %occ_length, 0, {bytes}, {};", name(size)?)
        }
        Extent::Part(size, _) => widen(name(size)?),
        Extent::Bulk(size) => {
            widen(name(size)?)
                + " add.s64 %occ_length, %occ_length, 15; and.b64 %occ_length, %occ_length, -16;"
        }
        Extent::Box(bytes) => widen(bytes.to_string()),
        Extent::Tile(tile) => {
            let [lines, len, size] = [tile.lines, tile.length, tile.element_bytes].map(u32::from);
            format!(
                "{} mad.lo.s64 %occ_length, %occ_length, {}, {};
setp.lt.u32 %occ_p, %occ_count, {}; selp.b64 %occ_length, %occ_length, {}, %occ_p;",
                widen(name(2).unwrap_or(len.to_string())),
                (lines - 1) * size,
                len * size,
                // The hardware's product of a larger stride may wrap.
                i32::MAX.cast_unsigned() / (lines * size),
                1_u64 << 60,
            )
        }
    })
}

/// A bulk copy that is dropped still tells its barrier, if that is there, or else the block would wait for ever.
fn signal_when_dropped(body: &mut Body<'_>, at: usize, extent: Extent) {
    let statement = &body.function.statements[at];
    let guard = body.guard_into(at, "%occ_all");
    emit!(body.edits.at(at).before, "{guard}");
    let bytes = match extent {
        Extent::Box(bytes) => Some(bytes.to_string()),
        Extent::Bulk(size) => body.name(&statement.operands[size]),
        _ => None,
    };
    if let (Some((_, barrier)), Some(bytes)) = (statement.addresses().nth(2), bytes) {
        emit!(
            body.edits.at(at).after,
            "not.pred %occ_p, %occ_run; and.pred %occ_p, %occ_p, %occ_all;
@%occ_p mbarrier.complete_tx.relaxed.cluster.shared::cluster.b64 {}, {bytes};",
            &body.text[barrier.range.clone()]
        );
    }
}
