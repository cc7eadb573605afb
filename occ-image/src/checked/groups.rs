//! Tests many accesses with few comparisons: a region has no holes, so only the outermost addresses matter.

use std::collections::{BTreeMap, BTreeSet};

use super::code::{Code, Pointer, bits, emit};
use super::copy::Site;
use super::values::{Known, Sum, Value, add};

/// An access whose address is known at the start of its stretch.
#[derive(Clone)]
pub(super) struct Early {
    pub site: usize,
    pub base: Value,
    /// The width of the base's register.
    pub bits: Option<u32>,
    pub offset: i64,
}

/// Accesses of one kind at constant offsets from one sum.
struct Group {
    first: Early,
    /// Each offset from the sum, and width.
    accesses: BTreeSet<(i64, u32)>,
    bounds: Bounds,
    needs_alignment: bool,
}

enum Bounds {
    /// They are tested at the group's own address.
    Own,
    /// Other groups lie on both sides.
    Implied,
    /// It stands for groups that differ in a 32-bit index, and is tested at the least and the greatest.
    Indexed {
        /// Its own comes first.
        indices: Vec<Known>,
        ty: &'static str,
        factor: i64,
    },
}

pub(super) struct Groups(Vec<Group>);

fn are_alike(a: &Site, b: &Site) -> bool {
    (&a.regions, a.space, a.writes, a.whole_words, a.may_be_local)
        == (&b.regions, b.space, b.writes, b.whole_words, b.may_be_local)
}

impl Groups {
    pub fn of(accesses: &[Early], sites: &[Site]) -> Self {
        let mut groups: Vec<Group> = Vec::new();
        for early in accesses {
            let site = &sites[early.site];
            let access = (early.base.constant.wrapping_add(early.offset), site.bytes);
            let is_same = |it: &&mut Group| {
                it.first.base.sum == early.base.sum && are_alike(&sites[it.first.site], site)
            };
            match groups.iter_mut().find(is_same) {
                Some(group) => _ = group.accesses.insert(access),
                None => groups.push(Group {
                    first: early.clone(),
                    accesses: BTreeSet::from([access]),
                    bounds: Bounds::Own,
                    needs_alignment: true,
                }),
            }
        }
        let mut all = Vec::new();
        while let Some(Group {
            first, accesses, ..
        }) = groups.first()
        {
            let (site, accesses) = (&sites[first.site], accesses.clone());
            let is_peer =
                |it: &Group| it.accesses == accesses && are_alike(&sites[it.first.site], site);
            let mut peers;
            (peers, groups) = groups.into_iter().partition(is_peer);
            find_strides(&mut peers);
            find_indices(&mut peers);
            find_phases(&mut peers);
            all.append(&mut peers);
        }
        Self(all)
    }

    /// About how many addresses the tests keep in registers.
    pub fn cost(&self) -> usize {
        let cost = |group: &Group| match &group.bounds {
            Bounds::Indexed { indices, .. } => indices.len().div_ceil(2),
            Bounds::Implied => usize::from(group.needs_alignment),
            Bounds::Own => 1,
        };
        self.0.iter().map(cost).sum()
    }

    /// The operands that [`Self::test`] reads.
    pub fn operands(&self) -> impl Iterator<Item = &Known> {
        self.0.iter().flat_map(|group| {
            let base = &group.first.base.known;
            match &group.bounds {
                Bounds::Implied if !group.needs_alignment => Vec::new(),
                Bounds::Indexed { indices, .. } => indices.iter().chain([base]).collect(),
                _ => vec![base],
            }
        })
    }

    /// Sets `%occ_ok` if all the accesses are right. It ignores their guards, so the reverse does not hold.
    pub fn test(&self, code: &mut Code<'_>) {
        emit!(code, "mov.pred %occ_ok, 1; mov.b32 %occ_site, 0;");
        for group in &self.0 {
            group.test(code);
        }
        emit!(code, "setp.eq.and.u32 %occ_ok, %occ_site, 0, %occ_ok;");
    }
}

/// Of three addresses at equal steps, the middle is between the others, and the last is aligned if they are.
fn find_strides(peers: &mut [Group]) {
    let positions: BTreeMap<Sum, usize> = (peers.iter().enumerate())
        .map(|(at, it)| (it.first.base.sum.clone(), at))
        .collect();
    for middle in 0..peers.len() {
        for first in 0..middle {
            let [from, through] = [first, middle].map(|at| &peers[at].first.base.sum);
            if let Some(&last) = positions.get(&add(through, 1, &add(through, -1, from))) {
                peers[middle].bounds = Bounds::Implied;
                peers[last].needs_alignment &= last < middle;
            }
        }
    }
}

/// Addresses that differ by a multiple of their width are aligned alike.
fn find_phases(peers: &mut [Group]) {
    let mut phases = BTreeSet::new();
    for group in peers {
        let widest = group
            .accesses
            .iter()
            .map(|&(_, bytes)| i64::from(bytes))
            .max()
            .unwrap_or(1);
        let mut phase = group.first.base.sum.clone();
        phase.retain(|_, factor| *factor % widest != 0);
        group.needs_alignment = group.needs_alignment && phases.insert(phase);
    }
}

/// Joins groups whose sums differ only in their latest widened index.
fn find_indices(peers: &mut [Group]) {
    let mut families = BTreeMap::<_, Vec<_>>::new();
    for (at, group) in peers.iter().enumerate() {
        let mut rest = group.first.base.sum.clone();
        let latest = rest.keys().rfind(|(_, ty)| ty.is_some()).cloned();
        if let (Bounds::Own, Some(term @ (_, Some(ty)))) = (&group.bounds, latest)
            && let Some(factor @ 1..=0x7fff_ffff) = rest.remove(&term)
            && group
                .accesses
                .iter()
                .all(|&(_, bytes)| factor % i64::from(bytes) == 0)
        {
            families
                .entry((rest, ty, factor))
                .or_default()
                .push((at, term.0));
        }
    }
    for ((_, ty, factor), members) in families
        .into_iter()
        .filter(|(_, members)| members.len() > 2)
    {
        let (positions, indices): (Vec<_>, _) = members.into_iter().unzip();
        for &at in &positions[1..] {
            (peers[at].bounds, peers[at].needs_alignment) = (Bounds::Implied, false);
        }
        peers[positions[0]].bounds = Bounds::Indexed {
            indices,
            ty,
            factor,
        };
    }
}

impl Group {
    fn test(&self, code: &mut Code<'_>) {
        let site = &code.sites.all[self.first.site];
        let bits = bits(site);
        let at = |offset: i64| Pointer {
            base: self.first.base.known.text.clone(),
            bits: self.first.bits,
            offset: offset.wrapping_sub(self.first.base.constant),
        };
        let accesses = || {
            self.accesses
                .iter()
                .map(|&(offset, bytes)| (offset, i64::from(bytes)))
        };
        let start = accesses().map(|(offset, _)| offset).min().unwrap_or(0);
        let end = accesses()
            .map(|(offset, bytes)| offset.saturating_add(bytes))
            .max()
            .unwrap_or(0);
        let bytes = end.abs_diff(start).min(1 << 62);
        match &self.bounds {
            Bounds::Implied => {}
            Bounds::Own => {
                code.address(&at(start), bits);
                code.require_inside(site, bytes);
            }
            Bounds::Indexed {
                indices,
                ty,
                factor,
            } => {
                let own = &indices[0].text;
                for extreme in ["min", "max"] {
                    emit!(code, "mov.b32 %occ_low, {own};");
                    for index in &indices[1..] {
                        emit!(code, "{extreme}.{ty} %occ_low, %occ_low, {};", index.text);
                    }
                    code.address(&at(start), 64);
                    emit!(
                        code,
                        "mad.wide.{ty} %occ_address64, %occ_low, {factor}, %occ_address64;"
                    );
                    emit!(code, "mul.wide.{ty} %occ_offset64, {own}, {factor};");
                    emit!(
                        code,
                        "sub.s64 %occ_address64, %occ_address64, %occ_offset64;"
                    );
                    if bits == 32 {
                        emit!(code, "cvt.u32.u64 %occ_address32, %occ_address64;");
                    }
                    code.require_inside(site, bytes);
                }
            }
        }
        let phases: BTreeSet<_> = accesses()
            .map(|(offset, bytes)| (bytes, offset.rem_euclid(bytes)))
            .collect();
        for (bytes, phase) in phases
            .into_iter()
            .filter(|&(bytes, _)| bytes > 1 && self.needs_alignment)
        {
            code.address(&at(phase), 32);
            code.low_bits(32, bytes as u32);
            emit!(code, "or.b32 %occ_site, %occ_site, %occ_low;");
        }
    }
}
