//! Tests many accesses with few comparisons: a region has no holes, so only the outermost addresses matter.

use std::collections::{BTreeMap, BTreeSet};

use super::bounds::{Bounds, Pointer};
use super::interface::Site;
use super::lookahead::Known;
use super::sites::Sites;
use crate::rewrite::emit;
use crate::values::{Expr, Exprs};

/// The product of some expressions, so many trips of a loop later.
type Summand = (Vec<Expr>, u8);
/// Each with its coefficient.
pub(super) type Sum = BTreeMap<Summand, i64>;

/// A term that is a 32-bit operand, widened as the type `s32` or `u32`.
pub(super) struct Index {
    pub term: Summand,
    pub known: Known,
    pub ty: &'static str,
}

/// In the order in which they are computed.
pub(super) type Indices = Vec<Index>;

/// An access whose address, `sum + constant`, is known at the start of its batch.
#[derive(Clone)]
pub(super) struct Early {
    pub site: usize,
    pub sum: Sum,
    pub constant: i64,
    pub base: Known,
    /// It points to `sum`.
    pub pointer: Pointer,
}

/// Accesses of one kind at constant offsets from one sum.
struct Group {
    first: Early,
    /// Each offset from the sum, with the width and the bytes that are used.
    accesses: BTreeSet<(i64, u32, u32)>,
    ends: Ends,
    needs_alignment: bool,
}

/// Where the bounds of a group are tested.
enum Ends {
    Own,
    /// Other groups lie on both sides.
    Implied,
    /// It stands for groups that differ in an index, and is tested at the least and the greatest. It has the indices,
    /// its own first, with their type and their factor.
    Indexed(Vec<Known>, &'static str, i64),
}

pub(super) struct Groups(Vec<Group>);

fn are_alike(a: &Site, b: &Site) -> bool {
    (&a.regions, a.space, a.writes, a.whole_words, a.may_be_local)
        == (&b.regions, b.space, b.writes, b.whole_words, b.may_be_local)
}

impl Groups {
    /// For accesses that are all tested before the first.
    pub fn of(accesses: &[Early], indices: &Indices, sites: &Sites, exprs: &Exprs) -> Self {
        Self::with(accesses, Some(indices), sites, exprs)
    }

    /// For accesses that are tested one after another, so that no test may lean on a later one.
    pub fn in_turn(accesses: &[Early], sites: &Sites, exprs: &Exprs) -> Self {
        Self::with(accesses, None, sites, exprs)
    }

    fn with(accesses: &[Early], indices: Option<&Indices>, sites: &Sites, exprs: &Exprs) -> Self {
        let mut groups: Vec<Group> = Vec::new();
        for early in accesses {
            let site = &sites.all[early.site];
            let access = (early.constant, site.bytes, site.used_bytes);
            let is_same = |it: &&mut Group| {
                it.first.sum == early.sum && are_alike(&sites.all[it.first.site], site)
            };
            match groups.iter_mut().find(is_same) {
                Some(group) => _ = group.accesses.insert(access),
                None => groups.push(Group {
                    first: early.clone(),
                    accesses: BTreeSet::from([access]),
                    ends: Ends::Own,
                    needs_alignment: true,
                }),
            }
        }
        let mut all = Vec::new();
        while let Some(group) = groups.first() {
            let (site, accesses) = (&sites.all[group.first.site], group.accesses.clone());
            let is_peer =
                |it: &Group| it.accesses == accesses && are_alike(&sites.all[it.first.site], site);
            let mut peers;
            (peers, groups) = groups.into_iter().partition(is_peer);
            // What lies between two regions is in neither.
            if let (Some(indices), [_], false) = (indices, &site.regions[..], site.may_be_local) {
                // A step or an index that is large enough takes an address once around, and back into the region.
                if !sites.is_strict {
                    find_strides(&mut peers);
                }
                if !sites.is_strict || site.bits() == 64 {
                    find_indices(&mut peers, indices);
                }
            }
            find_phases(&mut peers, exprs);
            all.append(&mut peers);
        }
        Self(all)
    }

    /// About how many addresses the tests keep in registers.
    pub fn cost(&self) -> usize {
        let cost = |group: &Group| match &group.ends {
            Ends::Indexed(indices, ..) => indices.len().div_ceil(2),
            Ends::Implied => usize::from(group.needs_alignment),
            Ends::Own => 1,
        };
        self.0.iter().map(cost).sum()
    }

    /// The operands that [`Self::test`] reads.
    pub fn operands(&self) -> impl Iterator<Item = &Known> {
        self.0.iter().flat_map(|group| match &group.ends {
            Ends::Implied if !group.needs_alignment => Vec::new(),
            Ends::Indexed(indices, ..) => indices.iter().chain([&group.first.base]).collect(),
            _ => vec![&group.first.base],
        })
    }

    /// Sets `%occ_ok` if all the accesses are right. It ignores their guards, so the reverse does not hold.
    pub fn test(&self, bounds: &mut Bounds<'_>) {
        bounds.text += "mov.pred %occ_ok, 1; ";
        require(self.0.iter(), bounds);
    }

    /// Clears `%occ_ok` unless the group that starts with this access is right, if there is one.
    pub fn test_from(&self, access: &Early, bounds: &mut Bounds<'_>) {
        let is_own = |Group { first, .. }: &&Group| {
            (first.site, first.constant, &first.sum) == (access.site, access.constant, &access.sum)
        };
        require(self.0.iter().filter(is_own), bounds);
    }
}

fn require<'g>(groups: impl Iterator<Item = &'g Group>, bounds: &mut Bounds<'_>) {
    emit!(bounds.text, "mov.b32 %occ_site, 0;");
    groups.for_each(|group| group.test(bounds));
    emit!(
        bounds.text,
        "setp.eq.and.u32 %occ_ok, %occ_site, 0, %occ_ok;"
    );
}

/// Of three addresses at equal steps, the middle is between the others, and the last is aligned if they are.
fn find_strides(peers: &mut [Group]) {
    let sums = peers.iter().map(|it| it.first.sum.clone());
    let positions: BTreeMap<Sum, usize> = sums.zip(0..).collect();
    for middle in 0..peers.len() {
        for first in 0..middle {
            let mut next = Sum::new();
            for (at, factor) in [(middle, 2_i64), (first, -1)] {
                for (term, &times) in &peers[at].first.sum {
                    let total = next.entry(term.clone()).or_default();
                    *total = total.wrapping_add(factor.wrapping_mul(times));
                }
            }
            next.retain(|_, times| *times != 0);
            if let Some(&last) = positions.get(&next) {
                peers[middle].ends = Ends::Implied;
                peers[last].needs_alignment &= last < middle;
            }
        }
    }
}

/// Addresses that differ by a multiple of their width are aligned alike.
fn find_phases(peers: &mut [Group], exprs: &Exprs) {
    let mut phases = BTreeSet::new();
    for group in peers {
        let widest = group.accesses.iter().map(|it| it.1).max().unwrap_or(1);
        let mut phase = group.first.sum.clone();
        phase.retain(|(factors, _), times| {
            let zeros = factors
                .iter()
                .map(|&it| u32::from(exprs.trailing_zeros(it)));
            zeros.sum::<u32>() + times.trailing_zeros() < widest.ilog2()
        });
        let is_aligned = phase.is_empty()
            && (group.accesses.iter()).all(|&(offset, bytes, _)| offset % i64::from(bytes) == 0);
        group.needs_alignment = group.needs_alignment && !is_aligned && phases.insert(phase);
    }
}

/// Joins groups whose sums differ only in their latest index.
fn find_indices(peers: &mut [Group], indices: &Indices) {
    let mut families = BTreeMap::<_, Vec<_>>::new();
    for (at, group) in peers.iter().enumerate() {
        let mut rest = group.first.sum.clone();
        let latest = indices.iter().rfind(|it| rest.contains_key(&it.term));
        if let (Ends::Own, Some(index)) = (&group.ends, latest)
            && let Some(factor @ 1..=0x7fff_ffff) = rest.remove(&index.term)
            && (group.accesses.iter()).all(|it| factor % i64::from(it.1) == 0)
        {
            let members = families.entry((rest, index.ty, factor)).or_default();
            members.push((at, index.known.clone()));
        }
    }
    for ((_, ty, factor), members) in families.into_iter().filter(|it| it.1.len() > 2) {
        let (positions, indices): (Vec<_>, _) = members.into_iter().unzip();
        for &at in &positions[1..] {
            (peers[at].ends, peers[at].needs_alignment) = (Ends::Implied, false);
        }
        peers[positions[0]].ends = Ends::Indexed(indices, ty, factor);
    }
}

impl Group {
    fn test(&self, bounds: &mut Bounds<'_>) {
        let (site, pointer) = (&bounds.sites.all[self.first.site], &self.first.pointer);
        let at = |offset: i64| Pointer {
            offset: offset.wrapping_add(pointer.offset),
            ..pointer.clone()
        };
        let start = self.accesses.first().map_or(0, |it| it.0);
        let ends = self
            .accesses
            .iter()
            .map(|it| it.0.saturating_add(it.2.into()));
        let bytes = ends.max().unwrap_or(0).abs_diff(start).clamp(1, 1 << 62);
        match &self.ends {
            Ends::Implied => {}
            Ends::Own => {
                bounds.address(&at(start), site.bits());
                bounds.require_inside(site, bytes);
            }
            Ends::Indexed(indices, ty, factor) => {
                let own = &indices[0].text;
                for extreme in ["min", "max"] {
                    emit!(bounds.text, "mov.b32 %occ_low, {own};");
                    for Known { text, .. } in &indices[1..] {
                        emit!(bounds.text, "{extreme}.{ty} %occ_low, %occ_low, {text};");
                    }
                    bounds.address(&at(start), 64);
                    emit!(
                        bounds.text,
                        "mad.wide.{ty} %occ_address64, %occ_low, {factor}, %occ_address64;
mul.wide.{ty} %occ_offset64, {own}, {factor}; sub.s64 %occ_address64, %occ_address64, %occ_offset64;
cvt.u32.u64 %occ_address32, %occ_address64;"
                    );
                    bounds.require_inside(site, bytes);
                }
            }
        }
        let phase =
            |&(offset, bytes, _): &(i64, u32, u32)| (bytes, offset.rem_euclid(bytes.into()));
        for (bytes, phase) in BTreeSet::from_iter(self.accesses.iter().map(phase)) {
            if bytes > 1 && self.needs_alignment {
                bounds.address(&at(phase), 32);
                bounds.low_bits(32, bytes);
                emit!(bounds.text, "or.b32 %occ_site, %occ_site, %occ_low;");
            }
        }
    }
}
