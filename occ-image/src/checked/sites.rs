//! Decides what each access is tested against.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use super::interface::{Region, Setting, Site};
use crate::body::Line;
use crate::ir::{
    Access, AccessKind, AtomicOp, BlockId, Callee, Kernel, ObjectId, Op, Special, Value, WarpOp,
};
use crate::ptx::{Module, Operand, Space, Statement};
use crate::rewrite::{Body, Cell, Place, Rewriter, VariableSize, emit};
use crate::values::{Address, Base, Node, Origin, Values};

/// A memory operand: the positions of its function, its statement and itself.
pub(super) type Position = (usize, usize, u8);

/// The regions and sites of an entry.
#[derive(Default)]
pub(crate) struct Sites {
    pub regions: Vec<Region>,
    pub all: Vec<Site>,
    /// The position of each operand's site, and its access in the first copy of its function.
    pub operands: BTreeMap<Position, (usize, Value)>,
    /// For each function, the blocks that have sites, by their first statement.
    pub blocks: Vec<BTreeMap<u32, BlockId>>,
    /// For each function, how many copies of it the kernel has.
    pub frames: Vec<usize>,
    /// By the position of their site.
    pub extras: HashMap<usize, Extra>,
    /// Whether the tests must hold against addresses that were chosen to pass them.
    pub is_strict: bool,
    pub untested: BTreeSet<String>,
    /// Whether a shared address may lie in another block of the cluster.
    pub reaches_cluster: bool,
    /// Whether it uses shared memory that no variable declares, as cooperative groups do.
    pub has_hidden_smem: bool,
    /// Whether it uses the memory that the driver provides for a barrier of the whole grid.
    pub has_grid_barrier: bool,
    /// Whether the regions are all the global memory that it may touch.
    is_closed: bool,
    /// Whether a generic address may lead to a parameter.
    exposes_params: bool,
    pub of_object: HashMap<ObjectId, usize>,
    /// The regions that an address of each space can reach.
    in_space: HashMap<Option<Space>, Arc<[usize]>>,
}

/// What the test of a site has besides the usual.
#[derive(Default)]
pub(crate) struct Extra {
    /// Statements that set `%occ_length` to its width, if that is known only at run time.
    pub length: Option<String>,
    /// Statements that have the last word on `%occ_ok`.
    pub verdict: String,
}

/// What one operand does, in all the copies of its function.
struct Use {
    first: (Value, Access),
    origins: BTreeSet<Origin>,
    /// The end of the last lane that is used.
    used_bytes: u32,
    may_stray: bool,
}

/// Where an address leads.
pub(super) struct Traced {
    pub regions: Vec<usize>,
    /// Whether it leads nowhere else, apart from the stack.
    pub is_whole: bool,
    pub may_be_local: bool,
}

impl Sites {
    /// No sites yet, and as regions the buffers and the variables that are not on the stack.
    pub fn new(
        module: &Module,
        kernel: &Kernel,
        buffers: usize,
        is_closed: bool,
        variable_size: VariableSize<'_>,
        rewriter: &mut Rewriter<'_>,
    ) -> Self {
        let maps = kernel.instructions.iter().any(|it| it.op == Op::MapToBlock);
        let mut sites = Self {
            regions: (0..buffers).map(Region::Buffer).collect(),
            blocks: vec![BTreeMap::new(); kernel.functions.len()],
            frames: vec![0; kernel.functions.len()],
            reaches_cluster: maps || kernel.accesses().any(|it| it.1.in_cluster),
            is_closed,
            ..Self::default()
        };
        (kernel.frames.iter()).for_each(|frame| sites.frames[frame.function] += 1);
        sites.add_variables(module, kernel, variable_size, rewriter);
        sites
    }

    /// Adds the site of an access, and gives its position.
    pub fn add(&mut self, kernel: &Kernel, position: Position, value: Value, site: Site) -> usize {
        let (block, number) = (kernel[value].block, self.all.len());
        (self.blocks[position.0].entry(kernel[block].start.statement)).or_insert(block);
        self.operands.insert(position, (number, value));
        self.all.push(site);
        number
    }

    /// Those of a checked copy.
    pub fn find(
        module: &Module,
        kernel: &Kernel,
        values: &Values,
        setting: &Setting,
        variable_size: VariableSize<'_>,
        rewriter: &mut Rewriter<'_>,
    ) -> Self {
        let has = |op| kernel.instructions.iter().any(|it| it.op == op);
        let is_closed = setting.is_closed && !has(Op::Call(Callee::Malloc));
        let buffers = setting.buffers.len();
        let mut sites = Self {
            has_hidden_smem: has(Op::Special(Special::ReservedSmem))
                || !kernel.objects.iter().any(|it| it.space == Space::Shared),
            has_grid_barrier: has(Op::Special(Special::Environment(2))),
            exposes_params: has(Op::ToGeneric(Space::Param)),
            is_strict: setting.must_test_all,
            ..Self::new(module, kernel, buffers, is_closed, variable_size, rewriter)
        };

        // A proof takes it that no store to the stack strays, and this copy does not test those.
        let may_write_stack = |&value: &Value| match (kernel[value].op, values.address(value)) {
            (Op::Access(it), Some(address)) if it.writes => match it.space {
                Some(space) => space == Space::Local,
                None => address.origins.iter().any(|origin| match *origin {
                    Origin::Object(object) => kernel[object].is_on_stack(),
                    Origin::Param { index, offset } => !(setting.buffers.iter().flatten())
                        .any(|it| (it.param, Some(it.offset as u32)) == (index as usize, offset)),
                    Origin::Loaded | Origin::Unknown => true,
                }),
            },
            _ => false,
        };
        let tested = (setting.tested.as_deref()).filter(|it| !it.iter().any(may_write_stack));

        // The regions in which a bitwise atomic may change part of a word; `None` stands for all.
        let mut changed = BTreeSet::new();
        for (position @ (function, at, _), used) in sites.uses(kernel, values, tested, rewriter) {
            let (body, (value, access)) = (&mut rewriter.bodies[function], used.first);
            let Some(mut site) = sites.site(setting, &used) else {
                continue;
            };
            if let AccessKind::Atomic(AtomicOp::Bitwise | AtomicOp::CompareAndSwap) = access.kind
                && site.bytes == 4
                && !sites.is_strict
            {
                match site.is_traced {
                    true => changed.extend(site.regions.iter().copied().map(Some)),
                    false => _ = changed.insert(None),
                }
            }
            if used.may_stray {
                if sites.is_strict {
                    clear_unused_bytes(body, at, &mut site);
                } else if let (AccessKind::Load, Some(mask @ 1..)) =
                    (access.kind, body.gaps[at].used_bytes)
                {
                    site.used_bytes = site.used_bytes.min(mask.ilog2() + 1);
                }
                site.copies_part =
                    access.kind == AccessKind::AsyncCopy && kernel[value].args.len() > 1;
                site.line = (body.function.statements[at].loc).and_then(|it| Line::at(module, it));
                sites.add(kernel, position, value, site);
            }
        }
        for site in sites.all.iter_mut().filter(|_| !changed.is_empty()) {
            let is_changed = |&region: &usize| changed.contains(&Some(region));
            site.whole_words = site.bytes == 4
                && (changed.contains(&None)
                    || !site.is_traced
                    || site.regions.iter().any(is_changed));
        }
        sites
    }

    /// The sites of a statement, each with its operand's position and its access.
    pub fn at(&self, function: usize, at: usize) -> Vec<(usize, usize, Value)> {
        let operands = self
            .operands
            .range((function, at, 0)..(function, at + 1, 0));
        (operands.map(|(position, &(site, value))| (position.2.into(), site, value))).collect()
    }

    fn add_variables(
        &mut self,
        module: &Module,
        kernel: &Kernel,
        variable_size: VariableSize<'_>,
        rewriter: &mut Rewriter<'_>,
    ) {
        let mut named = BTreeSet::new();
        for (id, object) in (0..).zip(&kernel.objects).filter(|it| !it.1.is_on_stack()) {
            named.insert(&*object.name);
            self.of_object.insert(ObjectId(id), self.regions.len());
            self.regions.push(Region::Variable {
                symbol: object.name.clone(),
                space: object.space,
                size: rewriter.borrowed(object.item).or(object.size),
            });
        }
        // A pointer from memory may also lead to a variable that the entry does not name.
        let was_closed = self.is_closed;
        for (symbol, variable) in module.globals() {
            if was_closed && variable.space == Space::Global && named.insert(symbol) {
                let (size, symbol) = (variable_size(symbol), symbol.to_owned());
                self.is_closed &= size.is_some();
                if size.is_some() {
                    rewriter.table.operand(Cell::Variable(symbol.clone()));
                    let space = Space::Global;
                    (self.regions).push(Region::Variable {
                        symbol,
                        space,
                        size,
                    });
                }
            }
        }
    }

    /// The operands that can be tested. It notes the other instructions that touch memory.
    fn uses(
        &mut self,
        kernel: &Kernel,
        values: &Values,
        tested: Option<&[Value]>,
        rewriter: &Rewriter<'_>,
    ) -> BTreeMap<Position, Use> {
        let (mut uses, mut last_untested) = (BTreeMap::new(), None);
        for value in kernel.values().filter(|&it| !kernel[it].op.is_pure()) {
            let (op, source) = (kernel[value].op, kernel[value].source);
            let (function, at) = kernel.position(source);
            let statement = &rewriter.bodies[function].function.statements[at];
            let is_untested = match (op, values.address(value)) {
                (Op::Access(it), _) if matches!(it.space, Some(Space::Param | Space::Local)) => {
                    false
                }
                (Op::Access(access), Some(address)) if is_testable(&access, statement) => {
                    let used = (uses.entry((function, at, access.operand))).or_insert(Use {
                        first: (value, access),
                        origins: BTreeSet::new(),
                        used_bytes: 0,
                        may_stray: false,
                    });
                    used.origins.extend(&address.origins);
                    used.used_bytes = used.used_bytes.max(used_bytes(kernel, value, &access));
                    used.may_stray |= tested.is_none_or(|it| it.binary_search(&value).is_ok())
                        && !is_surely_right(kernel, values, &access, address);
                    false
                }
                (Op::Access(_), address) => address.is_some(),
                (Op::Warp { op, .. }, _) => op == WarpOp::GroupMatrix,
                (Op::Texture { .. } | Op::Unknown, _) => statement.addresses().next().is_some(),
                _ => false,
            };
            if is_untested && last_untested.replace(source) != Some(source) {
                self.untested.insert(family(op, statement));
            }
        }
        uses
    }

    /// The regions of `space` that some origins stand for. `None` if they all lie on the stack.
    pub(super) fn trace<'o>(
        &self,
        setting: &Setting,
        origins: impl IntoIterator<Item = &'o Origin>,
        space: Option<Space>,
    ) -> Option<Traced> {
        let (mut regions, mut is_traced, mut may_be_local) = (Vec::new(), true, false);
        for &origin in origins {
            let region = match origin {
                Origin::Param { index, .. } if setting.numbers.contains(&(index as _)) => continue,
                Origin::Param { index, offset } => offset.and_then(|offset| {
                    let (param, offset) = (index as usize, offset as usize);
                    (setting.buffers.iter()).position(|it| *it == Some(Place { param, offset }))
                }),
                Origin::Object(object) if !self.of_object.contains_key(&object) => {
                    may_be_local = true;
                    continue;
                }
                Origin::Object(object) => Some(self.of_object[&object]),
                Origin::Loaded | Origin::Unknown => None,
            };
            is_traced &= region.is_some();
            regions.extend(region);
        }
        if may_be_local && is_traced && regions.is_empty() {
            return None;
        }
        regions.retain(|&it| space.is_none_or(|space| self.regions[it].space() == space));
        Some(Traced {
            is_whole: is_traced && !(regions.is_empty() || may_be_local && self.exposes_params),
            regions,
            may_be_local,
        })
    }

    /// `None` if the operand is not to be tested.
    fn site(&mut self, setting: &Setting, used: &Use) -> Option<Site> {
        let (access, space) = (used.first.1, used.first.1.space);
        let Traced {
            regions,
            is_whole: is_traced,
            may_be_local,
        } = self.trace(setting, &used.origins, space)?;
        let is_in_space = |&it: &usize| space.is_none_or(|space| self.regions[it].space() == space);
        let is_open = match space {
            _ if is_traced => false,
            Some(Space::Global) => !self.is_closed,
            Some(Space::Shared) => self.has_hidden_smem,
            None => !self.is_closed || self.exposes_params,
            _ => return None,
        };
        let all = || (0..self.regions.len()).filter(is_in_space).collect();
        Some(Site {
            regions: match is_traced {
                true => regions.into(),
                false => self.in_space.entry(space).or_insert_with(all).clone(),
            },
            is_traced,
            is_open,
            may_be_local: (may_be_local || !is_traced) && space.is_none(),
            space,
            bytes: access.bytes?,
            used_bytes: used.used_bytes,
            scalar_bytes: access.ty.map_or(4, |ty| ty.size.into()),
            reads: access.reads,
            writes: access.writes,
            whole_words: false,
            copies_part: false,
            line: None,
        })
    }
}

/// Whether each thread makes the access alone and nothing waits for it, so that it can be skipped.
fn is_testable(access: &Access, statement: &Statement<'_>) -> bool {
    use AccessKind::{AsyncCopy, Atomic, Load, Store};
    matches!(access.kind, Load | Store | Atomic(_) | AsyncCopy)
        && access.bytes.is_some()
        && (statement.addresses()).all(|(_, address)| !matches!(address.base, Operand::Other(_)))
}

/// The end of the last lane that is used.
pub(crate) fn used_bytes(kernel: &Kernel, value: Value, access: &Access) -> u32 {
    let last = kernel.results(value).map(|(lane, _)| u32::from(lane)).max();
    let bytes = access.bytes.unwrap_or(0);
    match (access.kind, access.ty, last) {
        (AccessKind::Load, Some(ty), Some(last)) => bytes.min((last + 1) * u32::from(ty.size)),
        _ => bytes,
    }
}

/// Where a compiler says that it has widened a load, the last bytes may lie outside. The kernel then never sees them.
pub(crate) fn clear_unused_bytes(body: &mut Body<'_>, at: usize, site: &mut Site) {
    let statement = &body.function.statements[at];
    let (Some(mask @ 1..), "ld", None) =
        (body.gaps[at].used_bytes, statement.opcode, statement.guard)
    else {
        return;
    };
    let lanes = match statement.destination() {
        Some(Operand::Vector(lanes)) => &lanes[..],
        lane => lane.map_or(&[][..], std::slice::from_ref),
    };
    let (used, size, mut text) = (mask.ilog2() + 1, site.scalar_bytes, String::new());
    for (start, lane) in (0..).step_by(size as usize).zip(lanes) {
        let kept = used.saturating_sub(start);
        match (body.name(lane), body.bits(lane)) {
            _ if kept >= size || *lane == Operand::Sink => {}
            (Some(name), Some(bits @ 16..=64)) => {
                emit!(
                    text,
                    "and.b{bits} {name}, {name}, {};",
                    (1_u64 << (8 * kept)) - 1
                );
            }
            _ => return,
        }
    }
    if used < site.used_bytes && lanes.len() == statement.lanes.into() {
        site.used_bytes = used;
        body.edits.at(at).after += &text;
    }
}

/// Whether the address is aligned and within a variable, for every thread of every launch.
pub(crate) fn is_surely_right(
    kernel: &Kernel,
    values: &Values,
    access: &Access,
    address: &Address,
) -> bool {
    let (Base::Object(object), Some(bytes)) = (address.base, access.bytes) else {
        return false;
    };
    let (object, exprs) = (&kernel[object], values.exprs());
    let (offsets, zeros) = (
        exprs.range(address.offset),
        exprs.trailing_zeros(address.offset),
    );
    let last = object
        .size
        .and_then(|size| size.checked_sub(bytes as usize));
    let is_generic = access.space.is_none() && object.space != Space::Global;
    offsets.min >= 0
        && is_generic == exprs.mentions(address.pointer, |it| matches!(it, Node::Window(_)))
        && last.is_some_and(|last| offsets.max as usize <= last)
        && object.align >= bytes as usize
        && u32::from(zeros) >= bytes.ilog2()
        && access.space.is_none_or(|space| space == object.space)
        && !(access.writes && object.space == Space::Const)
}

/// The name under which the PTX manual lists an instruction, nearly.
pub(crate) fn family(op: Op, statement: &Statement<'_>) -> String {
    let has_map = statement.addresses().any(|it| !it.1.rest.is_empty());
    let Op::Access(access) = op else {
        return statement.opcode.to_owned();
    };
    match (access.kind, statement.modifiers.first()) {
        _ if has_map => "cp.async.bulk.tensor".to_owned(),
        (AccessKind::BulkCopy, _) => "cp.async.bulk".to_owned(),
        (AccessKind::Mbarrier, _) => "mbarrier".to_owned(),
        (AccessKind::Other, Some(form)) => format!("{}.{form}", statement.opcode),
        _ => statement.opcode.to_owned(),
    }
}
