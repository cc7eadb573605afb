//! Every access to shared or global memory, proved or not, with the regions that it may touch.

use std::collections::{BTreeMap, BTreeSet};

use crate::body::Line;
use crate::checked::bounds::Pointer;
use crate::checked::interface::Setting;
use crate::checked::sites::{Sites, family};
use crate::checked::watched::SHADOW_ALIGN;
use crate::ir::{Access, AccessKind, AtomicOp, Kernel, Op, Value};
use crate::ptx::{Module, Operand, Space};
use crate::rewrite::Body;
use crate::values::Values;

/// One memory operand whose bytes are known, in all the copies of its function.
pub(super) struct Touch {
    pub function: usize,
    pub at: usize,
    pub access: Access,
    pub bytes: u32,
    pub pointer: Pointer,
    /// Its instruction in each copy.
    pub values: Vec<Value>,
    pub reach: Reach,
    /// Whether its address is traced to those.
    pub is_traced: bool,
    pub line: Option<Line>,
}

/// The regions that an access may touch.
#[derive(Clone, Default)]
pub(super) struct Reach {
    pub buffers: BTreeSet<usize>,
    /// Those in shared memory.
    pub variables: BTreeSet<usize>,
}

pub(super) struct Touches {
    pub all: Vec<Touch>,
    /// The regions in shared memory.
    pub variables: BTreeSet<usize>,
    /// The regions with other writes, and what makes the first.
    pub unfollowed: BTreeMap<usize, String>,
}

impl Touch {
    /// Whether what it leaves in memory counts as written. An addition needs its memory to be written already.
    pub fn marks(&self) -> bool {
        marks(&self.access)
    }

    /// Whether it is an atomic whose effect depends on what was there.
    pub fn updates(&self) -> bool {
        matches!(self.access.kind, AccessKind::Atomic(op) if op != AtomicOp::Exchange)
    }

    /// The width of one of its values.
    pub fn scalar_bytes(&self) -> u32 {
        self.access.ty.map_or(4, |ty| ty.size.into())
    }
}

fn marks(access: &Access) -> bool {
    let adds = matches!(
        access.kind,
        AccessKind::Atomic(AtomicOp::Add | AtomicOp::Extreme)
    );
    access.writes && !adds
}

impl Touches {
    pub fn find(
        (module, kernel, values): (&Module, &Kernel, &Values),
        sites: &Sites,
        setting: &Setting,
        bodies: &[Body<'_>],
    ) -> Self {
        let is_shared = |&it: &usize| sites.regions[it].space() == Space::Shared;
        let anywhere = Reach {
            buffers: (0..setting.buffers.len()).collect(),
            variables: (0..sites.regions.len()).filter(is_shared).collect(),
        };
        let (mut all, mut unfollowed) = (BTreeMap::new(), BTreeMap::new());
        let mut lose = |regions: &BTreeSet<usize>, writer: &str| {
            for &region in regions {
                (unfollowed.entry(region)).or_insert_with(|| writer.to_owned());
            }
        };
        for value in kernel.values().filter(|&it| !kernel[it].op.is_pure()) {
            let (op, (function, at)) = (kernel[value].op, kernel.position(kernel[value].source));
            let body = &bodies[function];
            let statement = &body.function.statements[at];
            let writer = || format!("`{}`", family(op, statement));
            let (access, address) = match (op, values.address(value)) {
                (Op::Access(access), Some(address)) => (access, address),
                (Op::Unknown, _) if statement.addresses().next().is_some() => {
                    lose(&anywhere.buffers, &writer());
                    lose(&anywhere.variables, &writer());
                    continue;
                }
                _ => continue,
            };
            let traced = match sites.trace(setting, &address.origins, access.space) {
                Some(traced) => traced.is_whole.then_some(traced.regions),
                None => Some(Vec::new()),
            };
            let (reach, is_traced) = (
                anywhere.narrowed(access.space, traced.as_deref()),
                traced.is_some(),
            );
            let pointer = match &statement.operands[usize::from(access.operand)] {
                Operand::Address(address) => Pointer::of(body, address),
                _ => None,
            };
            let bytes = (access.bytes).filter(|&it| SHADOW_ALIGN.is_multiple_of(it.into()));
            let (bytes, pointer) = match (access.kind, bytes.zip(pointer)) {
                // Only its own instructions change it later.
                (AccessKind::Mbarrier, _) if !statement.has("init") => continue,
                (AccessKind::TensorMap, _) if access.writes => {
                    lose(&anywhere.buffers, &writer());
                    continue;
                }
                (_, Some(known)) => known,
                _ if access.writes => {
                    lose(&reach.buffers, &writer());
                    lose(&reach.variables, &writer());
                    continue;
                }
                _ => continue,
            };
            let may_be_remote = access.in_cluster || access.space.is_none();
            if sites.reaches_cluster && may_be_remote && marks(&access) {
                lose(&reach.variables, "another block of the cluster");
            }
            let touch = all.entry((function, at, access.operand));
            let touch = touch.or_insert_with(|| Touch {
                function,
                at,
                access,
                bytes,
                pointer,
                values: Vec::new(),
                reach: Reach::default(),
                is_traced,
                line: statement.inner_loc.and_then(|it| Line::at(module, it)),
            });
            touch.values.push(value);
            touch.is_traced &= is_traced;
            touch.reach.buffers.extend(reach.buffers);
            touch.reach.variables.extend(reach.variables);
        }
        Self {
            all: all.into_values().collect(),
            variables: anywhere.variables,
            unfollowed,
        }
    }
}

impl Reach {
    /// What of it is left for an access in `space` that is traced to some regions, or else may go anywhere.
    fn narrowed(&self, space: Option<Space>, traced: Option<&[usize]>) -> Self {
        let within = |all: &BTreeSet<usize>, own| {
            let is_there = space.is_none_or(|space| space == own);
            let is_reached =
                |it: &usize| is_there && traced.is_none_or(|traced| traced.contains(it));
            all.iter().copied().filter(is_reached).collect()
        };
        Self {
            buffers: within(&self.buffers, Space::Global),
            variables: within(&self.variables, Space::Shared),
        }
    }
}
