//! What must be so for one access to stay in bounds.

use super::atoms::{Lent, Level, MAX_ADDRESS, Meaning};
use super::claims::Claim;
use super::interval::Interval;
use super::leaves::MAX_ALIGN;
use super::poly::{Atom, Monomial, Poly};
use super::prover::{At, Lifted, Mode, Prover};
use crate::ir::{Access, AccessKind, Kernel, ObjectId, Value};
use crate::ptx::Space;
use crate::values::{Address, Expr, Node, Operator, Sign};

/// No address is followed through more choices between pointers.
const MAX_CHOICES: u32 = 4;

/// What an access is meant for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Region {
    Lent(Lent),
    /// A variable, with its size.
    Variable(ObjectId, u64),
}

/// The region of each of a kernel's variables, if its size is known.
pub(super) type Variables = [Option<Region>];

/// The bytes that an access touches.
struct Footprint {
    align: u32,
    /// From the start of its last piece, which is aligned too.
    bytes: u32,
    /// Where that starts, from its address.
    last: Lifted,
}

/// The parts of a claim that an access stays in bounds.
#[derive(Clone, Copy)]
pub(super) struct Safety {
    pub whole: Claim,
    /// That it does not lie before its region.
    pub start: Claim,
}

const UNSAFE: Safety = Safety {
    whole: Claim::NEVER,
    start: Claim::NEVER,
};

/// The end of the last lane that is used. A compiler may widen a load, and leave the rest unused.
pub(super) fn used_bytes(kernel: &Kernel, value: Value, access: &Access) -> Option<u32> {
    let last = kernel.results(value).map(|(lane, _)| u32::from(lane)).max();
    Some(match (access.kind, access.ty, last) {
        (AccessKind::Load, Some(ty), Some(last)) => {
            access.bytes?.min((last + 1) * u32::from(ty.size))
        }
        _ => access.bytes?,
    })
}

impl Prover<'_> {
    /// What is known whenever an access touches memory.
    pub fn place_of(&mut self, value: Value, access: &Access) -> At {
        let instruction = &self.kernel[value];
        let mut at = self.context(instruction.block);
        if let Some(guard) = instruction.guard {
            at = self.assume(at, self.values.of(guard), true);
        }
        let (AccessKind::AsyncCopy, &[_, size]) = (access.kind, &instruction.args[..]) else {
            return at;
        };
        // A copy that is told to read nothing may be given any address.
        let (size, exprs) = (self.values.of(size), self.exprs);
        match *exprs.node(size) {
            _ if exprs.bits(size) == 1 => self.assume(at, size, false),
            Node::Select(predicate, _, b) if exprs.as_constant(b) == Some(0) => {
                self.assume(at, predicate, true)
            }
            Node::Select(predicate, a, _) if exprs.as_constant(a) == Some(0) => {
                self.assume(at, predicate, false)
            }
            _ => at,
        }
    }

    pub fn safety(
        &mut self,
        at: At,
        value: Value,
        access: &Access,
        address: &Address,
        variables: &Variables,
    ) -> Safety {
        let (kernel, bits) = (self.kernel, self.exprs.bits(address.whole));
        // Each run of a recursive function has variables of its own, which the IR does not tell apart.
        let is_shared = kernel.frames[kernel[value].source.frame as usize].is_shared;
        let is_wide_enough =
            bits == 64 || bits == 32 && !matches!(access.space, None | Some(Space::Global));
        let footprint = self.footprint(at, value, access);
        let Some(footprint) =
            footprint.filter(|it| it.align.is_power_of_two() && it.align <= MAX_ALIGN)
        else {
            return UNSAFE;
        };
        if is_shared || !is_wide_enough || kernel.address_size != 8 {
            return UNSAFE;
        }
        let coarse = self.is_limited(address.whole).then_some(Mode::Coarse);
        let mut safety = UNSAFE;
        for mode in coarse.into_iter().chain([Mode::Precise]) {
            if safety.whole != Claim::ALWAYS {
                let lifted = self.lift(at, address.whole, mode);
                let inside =
                    self.inside(at, &lifted.poly, access, &footprint, variables, MAX_CHOICES);
                let own = self
                    .claims
                    .all([inside.whole, lifted.given, footprint.last.given]);
                let start = self.claims.all([inside.start, lifted.given]);
                safety = Safety {
                    whole: self.claims.any([safety.whole, own]),
                    start: self.claims.any([safety.start, start]),
                };
            }
        }
        safety
    }

    /// Whether an expression has a clamp, a mask or a remainder of something that varies.
    fn is_limited(&self, expr: Expr) -> bool {
        use Operator::{And, Div, Max, Min, Rem};
        let node = self.exprs.node(expr);
        let mut found = matches!(
            node,
            Node::Binary(
                And | Div(Sign::Unsigned) | Rem(Sign::Unsigned) | Min(_) | Max(_),
                ..
            )
        ) && !self.arguments.is_uniform(self.exprs, expr);
        if !matches!(node, Node::Count(_) | Node::Equal(..) | Node::Less(..)) {
            node.each_operand(|it| found = found || self.is_limited(it));
        }
        found
    }

    fn footprint(&mut self, at: At, value: Value, access: &Access) -> Option<Footprint> {
        let args = &self.kernel[value].args;
        let fixed = |align, bytes| Footprint {
            align,
            bytes,
            last: Poly::default().into(),
        };
        Some(match access.kind {
            AccessKind::Load
            | AccessKind::Store
            | AccessKind::Atomic(_)
            | AccessKind::AsyncCopy
            | AccessKind::Mbarrier => fixed(access.bytes?, used_bytes(self.kernel, value, access)?),
            // A tensor map says how much is copied.
            AccessKind::BulkCopy if self.tensor_copies.contains(&self.kernel[value].source) => {
                return None;
            }
            AccessKind::BulkCopy => {
                let size = self.exact(
                    at,
                    self.values.of(*args.get(1)?),
                    Sign::Unsigned,
                    Mode::Precise,
                );
                let is_whole = self.is_multiple(&size.poly, 16);
                let last = Lifted {
                    poly: &size.poly + -16,
                    given: self.claims.all([size.given, is_whole]),
                };
                Footprint {
                    last,
                    ..fixed(16, 16)
                }
            }
            AccessKind::Matrix | AccessKind::Wmma => {
                let tile = access.tile?;
                let stride = match tile.has_stride {
                    true => self.exact(
                        at,
                        self.values.of(*args.last()?),
                        Sign::Signed,
                        Mode::Precise,
                    ),
                    false => Poly::number(tile.length.into()).into(),
                };
                let pitch = &stride.poly * i128::from(tile.element_bytes);
                let given = [
                    stride.given,
                    self.prove(at, &pitch),
                    self.is_multiple(&pitch, 16),
                ];
                let last = Lifted {
                    poly: &pitch * (i128::from(tile.lines) - 1),
                    given: self.claims.all(given),
                };
                Footprint {
                    last,
                    ..fixed(16, u32::from(tile.length) * u32::from(tile.element_bytes))
                }
            }
            AccessKind::TensorMap | AccessKind::Other => return None,
        })
    }

    fn inside(
        &mut self,
        at: At,
        whole: &Poly,
        access: &Access,
        footprint: &Footprint,
        variables: &Variables,
        choices: u32,
    ) -> Safety {
        let is_base = |it: &Atom| {
            matches!(
                self.atoms.meaning(*it),
                Meaning::Buffer(_) | Meaning::Object(_)
            )
        };
        let Some(base) = whole.atoms().find(is_base) else {
            return self.either_base(at, whole, access, footprint, variables, choices);
        };
        let mut offset = whole - &base.into();
        let Footprint { align, bytes, .. } = *footprint;
        let (region, space, is_aligned) = match *self.atoms.meaning(base) {
            Meaning::Buffer(buffer)
                if !access.writes || self.arguments.buffers[buffer].is_mutable =>
            {
                let range = Interval::new(0, (align - 1).into());
                let excess =
                    self.atoms
                        .add(Meaning::Misalignment { buffer, align }, Level::Call, range);
                (
                    Region::Lent(Lent::Buffer(buffer)),
                    Space::Global,
                    self.prove(at, &-&excess),
                )
            }
            Meaning::Object(id) => {
                let object = &self.kernel[id];
                let is_constant = object.space == Space::Const || object.param.is_some();
                let is_allowed =
                    object.align.is_multiple_of(align as usize) && !(access.writes && is_constant);
                let Some(region) = variables[id.index()].filter(|_| is_allowed) else {
                    return UNSAFE;
                };
                (region, object.space, Claim::ALWAYS)
            }
            _ => return UNSAFE,
        };
        match access.space {
            None if space != Space::Global => match self.atoms.find(&Meaning::Window(space)) {
                Some(window) => offset = &offset - &window.into(),
                None => return UNSAFE,
            },
            Some(own) if own != space => return UNSAFE,
            _ => {}
        }
        let is_address = |it| {
            matches!(
                self.atoms.meaning(it),
                Meaning::Buffer(_) | Meaning::Object(_) | Meaning::Window(_)
            )
        };
        if offset.atoms().any(is_address) {
            return UNSAFE;
        }
        let capacity = match region {
            Region::Lent(of) => {
                let range = Interval::new(0, MAX_ADDRESS.into());
                self.atoms
                    .add(Meaning::Capacity { of, align, bytes }, Level::Call, range)
            }
            Region::Variable(_, size) => Poly::number(capacity(size, align, bytes).into()),
        };
        let start = self.prove(at, &offset);
        if start == Claim::NEVER {
            return UNSAFE;
        }
        let room = &(&capacity * i128::from(align)) - &(&offset + &footprint.last.poly);
        let parts = [
            self.prove(at, &(&room + -1)),
            start,
            is_aligned,
            self.is_multiple(&offset, align),
        ];
        Safety {
            whole: self.claims.all(parts),
            start,
        }
    }

    /// An address that is one of two pointers.
    fn either_base(
        &mut self,
        at: At,
        whole: &Poly,
        access: &Access,
        footprint: &Footprint,
        variables: &Variables,
        choices: u32,
    ) -> Safety {
        let is_pointer = |it| {
            matches!(
                self.atoms.meaning(it),
                Meaning::Buffer(_) | Meaning::Object(_) | Meaning::Choice(..)
            )
        };
        let choice = whole
            .atoms()
            .find_map(|atom| match self.atoms.meaning(atom) {
                Meaning::Choice(predicate, a, b) if a.atoms().chain(b.atoms()).any(is_pointer) => {
                    Some((atom, *predicate, [a.clone(), b.clone()]))
                }
                _ => None,
            });
        let Some((atom, predicate, arms)) = choice.filter(|_| choices > 0) else {
            return UNSAFE;
        };
        let parts = [0, 1].map(|arm| {
            let there = self.assume(at, predicate, arm == 0);
            let inside = self.inside(
                there,
                &whole.with(atom, &arms[arm]),
                access,
                footprint,
                variables,
                choices - 1,
            );
            let unreached = self.unreached(there, Some(at));
            self.claims.any([inside.whole, unreached])
        });
        Safety {
            whole: self.claims.all(parts),
            start: Claim::NEVER,
        }
    }

    /// That a polynomial is a multiple of a number, as what multiplies each of its varying parts is.
    fn is_multiple(&mut self, poly: &Poly, unit: u32) -> Claim {
        let unit = i128::from(unit);
        let (mut rest, mut parts) = (poly.part(|_, times| times % unit != 0), Vec::new());
        while let Some(&(monomial, _)) = rest.terms().last() {
            let varying = |it: Monomial| {
                Vec::from_iter(it.atoms().filter(|&it| self.atoms.level(it) != Level::Call))
            };
            let own = varying(monomial);
            let like = rest.part(|other, _| varying(other) == own);
            rest = &rest - &like;
            let factor = own.iter().fold(like, |all, &it| all.cofactor(it));
            let whole = &self.atoms.quotient(&factor, &Poly::number(unit)) * unit;
            parts.push(self.prove(At::START, &(&whole - &factor)));
        }
        if poly.is_lost {
            Claim::NEVER
        } else {
            self.claims.all(parts)
        }
    }
}

/// At how many multiples of `align`, which is a power of 2, an access of `bytes` may start.
#[inline]
pub(super) fn capacity(size: u64, align: u32, bytes: u32) -> u64 {
    size.checked_sub(bytes.into())
        .map_or(0, |last| (last >> align.trailing_zeros()) + 1)
}
