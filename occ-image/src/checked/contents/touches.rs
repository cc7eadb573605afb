//! Every access to shared or global memory, proved or not, with the regions that it may touch.

use std::collections::{BTreeMap, BTreeSet};

use crate::body::Line;
use crate::checked::bounds::Pointer;
use crate::checked::sites::{Sites, family};
use crate::ir::{Access, AccessKind, AtomicOp, Kernel, Op, Value};
use crate::ptx::{Module, Operand, Space};
use crate::rewrite::{Body, Place};
use crate::values::{Address, Origin, Values};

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

/// The places of the buffers, and the parameters that are no addresses.
type Params<'s> = (&'s [Option<Place>], &'s [usize]);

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
        params: Params<'_>,
        bodies: &[Body<'_>],
    ) -> Self {
        let is_shared = |&it: &usize| sites.regions[it].space() == Space::Shared;
        let anywhere = Reach {
            buffers: (0..params.0.len()).collect(),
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
            let (reach, is_traced) = Reach::of(&access, address, sites, params, &anywhere);
            let pointer = match &statement.operands[usize::from(access.operand)] {
                Operand::Address(address) => Pointer::of(body, address),
                _ => None,
            };
            let (bytes, pointer) = match (access.kind, access.bytes.zip(pointer)) {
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
                line: statement.loc.and_then(|it| Line::at(module, it)),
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
    /// It also says whether the address is traced.
    fn of(
        access: &Access,
        address: &Address,
        sites: &Sites,
        (places, numbers): Params<'_>,
        anywhere: &Self,
    ) -> (Self, bool) {
        let is_number = |it: &&Origin| matches!(it, Origin::Param { index, .. } if numbers.contains(&(*index as _)));
        // The inner `None` is a variable on the stack.
        let region = |origin: &Origin| match *origin {
            Origin::Param { index, offset } => {
                let (param, offset) = (index as usize, offset? as usize);
                let is_it = |it: &Option<Place>| *it == Some(Place { param, offset });
                places.iter().position(is_it).map(Some)
            }
            Origin::Object(object) => Some(sites.of_object.get(&object).copied()),
            Origin::Loaded | Origin::Unknown => None,
        };
        let pointers = address.origins.iter().filter(|it| !is_number(it));
        let traced: Option<Vec<_>> = pointers.map(region).collect();
        let traced = traced.filter(|it| !it.is_empty());
        let within = |all: &BTreeSet<usize>, space| match &traced {
            _ if access.space.is_some_and(|own| own != space) => BTreeSet::new(),
            None => all.clone(),
            Some(traced) => {
                let own = traced.iter().flatten().filter(|it| all.contains(it));
                let own: BTreeSet<_> = own.copied().collect();
                // It names its space, so it lies there whatever else has gone into its address.
                let is_lost = own.is_empty() && access.space == Some(Space::Shared);
                if is_lost { all.clone() } else { own }
            }
        };
        let reach = Self {
            buffers: within(&anywhere.buffers, Space::Global),
            variables: within(&anywhere.variables, Space::Shared),
        };
        (reach, traced.is_some())
    }
}
