//! Turns the report of a checked or a guarded copy into the binding's terms.

use std::collections::HashMap;

use occ_image::{
    checked::{Region, Site},
    ptx::Space,
};

use crate::{
    base::{Dim3, Stray, StrayKind},
    driver::CUdeviceptr,
};

/// Where an access may have been meant for memory whose address the host does not know, it is put down to a buffer
/// only if it is within this many bytes.
const NEAR: u64 = 1 << 16;

/// What must be known of a launch to explain its stray access.
pub(crate) struct Scene<'s> {
    pub kernel: &'s str,
    pub regions: &'s [Region],
    /// The address of each variable in global memory.
    pub variables: &'s HashMap<String, CUdeviceptr>,
    pub buffers: &'s [Lent],
    pub smem: usize,
}

/// One buffer of that launch.
#[derive(Clone, Copy)]
pub(crate) struct Lent {
    pub name: &'static str,
    pub address: CUdeviceptr,
    pub bytes: usize,
    pub element_size: usize,
    pub is_mutable: bool,
}

/// A buffer or variable, and the access's place in it.
struct Target {
    name: String,
    offset: i64,
    bytes: usize,
    element_size: usize,
    is_null: bool,
    is_writable: bool,
}

impl Target {
    /// How far outside it the access starts.
    fn distance(&self) -> u64 {
        match u64::try_from(self.offset) {
            Ok(offset) => (offset + 1).saturating_sub(self.bytes as u64),
            Err(_) => self.offset.unsigned_abs(),
        }
    }
}

pub(crate) fn explain(
    scene: &Scene,
    site: &Site,
    address: u64,
    block: [u32; 3],
    thread: [u32; 3],
) -> Stray {
    let target = target(address, site, scene);
    let width = if site.copies_part { 1 } else { site.used_bytes };
    let (kind, offset) = match &target {
        None if address < NEAR && site.space != Some(Space::Shared) => (StrayKind::Null, 0),
        None if !address.is_multiple_of(site.bytes.into()) => (StrayKind::Misaligned, 0),
        None => (StrayKind::OutOfBounds, 0),
        Some(it) if it.is_null => (StrayKind::Null, it.offset),
        Some(it) if it.offset < 0 => (StrayKind::OutOfBounds, it.offset),
        Some(it) if it.offset as u64 + u64::from(width) > it.bytes as u64 => {
            (StrayKind::OutOfBounds, it.offset.max(it.bytes as i64))
        }
        Some(it) if site.writes && !it.is_writable => (StrayKind::ReadOnly, it.offset),
        Some(it) => (StrayKind::Misaligned, it.offset),
    };
    let scalar = site.scalar_bytes as usize;
    let size = target.as_ref().map_or(scalar, |it| it.element_size);
    Stray {
        kernel: scene.kernel.to_owned(),
        kind,
        writes: site.writes,
        element: match target {
            Some(_) => offset.div_euclid(size as i64),
            None => address.cast_signed(),
        },
        len: target.as_ref().map_or(0, |it| it.bytes / size),
        parameter: target.map(|it| it.name),
        block,
        thread,
        line: site.line.clone().map(|line| (line.file, line.line)),
        other: None,
        bytes: site.bytes,
        sizes: (scalar, size),
    }
}

/// The region that the access is traced to, or else the nearest of those that it may touch.
fn target(address: u64, site: &Site, scene: &Scene) -> Option<Target> {
    let regions = scene.regions;
    let is_offset = site.only_variable(regions).is_some();
    let locate = |&region: &usize| match &regions[region] {
        Region::Buffer(position) => scene.buffers.get(*position).map(|buffer| Target {
            name: buffer.name.to_owned(),
            offset: address.wrapping_sub(buffer.address).cast_signed(),
            bytes: buffer.bytes,
            element_size: buffer.element_size.max(1),
            is_null: buffer.address == 0,
            is_writable: buffer.is_mutable,
        }),
        Region::Variable {
            symbol,
            space,
            size,
        } => Some(Target {
            name: source_name(symbol),
            offset: address
                .wrapping_sub(if is_offset {
                    0
                } else {
                    *scene.variables.get(symbol)?
                })
                .cast_signed(),
            bytes: size.unwrap_or(scene.smem),
            element_size: site.scalar_bytes as usize,
            is_null: false,
            is_writable: !matches!(space, Space::Const | Space::Param),
        }),
    };
    let targets: Vec<_> = site.regions.iter().filter_map(locate).collect();
    let are_all = targets.len() == site.regions.len() && !site.is_open && !site.may_be_local;
    let nearest = targets.into_iter().min_by_key(Target::distance);
    // Where the call has declared all that it reaches, some buffer was meant, unless the pointer is null.
    let is_known = match site.is_traced || site.space == Some(Space::Shared) {
        true => are_all,
        false => !site.is_open && address >= NEAR,
    };
    nearest.filter(|it| is_known || it.distance() < NEAR)
}

/// The index of the block or thread of this number, with `x` running fastest.
pub(super) fn position(number: u64, size: Dim3) -> [u32; 3] {
    let [x, y, _] = size.axes();
    [number % x, number / x % y, number / x / y].map(|index| index as u32)
}

/// `tile` for the symbol of `blur(float*)::tile`.
pub(super) fn source_name(symbol: &str) -> String {
    let name = occ_image::demangle(symbol);
    let name = name.as_deref().unwrap_or(symbol);
    name.rsplit("::").next().unwrap_or(name).to_owned()
}
