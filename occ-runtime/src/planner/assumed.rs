//! What the cost model takes a kernel for whose code is unknown.
//!
//! A shape must do well both for a light kernel, which copies its items, and for a heavy one, which has the habits that
//! make a shape lose badly. So it is seldom the best for either, and not far from it for both.

use occ_image::workload::{Access, AccessKind, Actors, Amount, Deal, Section, Workload};

use super::work::{Unit, Work};

/// The strides of a row-major array of `f32`.
const ROW_MAJOR: [f32; 3] = [4.0, 2048.0, 262_144.0];
/// Of the heavy kernel's loop.
const TRIPS: f32 = 64.0;
/// A block may have this much shared memory for each thread without having a table.
const SMEM_PER_THREAD: usize = 8;

/// A light and a heavy workload for each kind of work.
#[derive(Debug)]
pub(super) struct Assumed {
    /// With a thread for each item, by the last axis that has several.
    items: [[Workload; 2]; 3],
    warp_rows: [Workload; 2],
    block_rows: [Workload; 2],
}

impl Assumed {
    /// For a kernel whose smallest block has so many threads, and so many bytes of shared memory.
    pub fn new(threads: u32, smem: usize) -> Self {
        let table = smem.saturating_sub(SMEM_PER_THREAD * threads as usize) / size_of::<f32>();
        let pair = |strides| {
            [0.0, TRIPS].map(|trips| {
                let sections = [
                    Some(item(strides, trips)),
                    (smem > 0).then(total),
                    (table > 0).then(|| flush(table)),
                ];
                Workload {
                    sections: sections.into_iter().flatten().collect(),
                    ..Workload::default()
                }
            })
        };
        // In a line, each thread may walk a row of its own. In a box, the last axis may be the contiguous one.
        let [x, y, z] = ROW_MAJOR;
        Self {
            items: [[y, 0.0, 0.0], [y, x, 0.0], [z, y, x]].map(pair),
            warp_rows: pair(ROW_MAJOR),
            block_rows: [1.0, 2.0].map(row),
        }
    }

    pub fn of(&self, work: &Work) -> &[Workload; 2] {
        let last = work
            .extent
            .and_then(|extent| extent.iter().rposition(|&items| items > 1));
        match work.mapping.per {
            Unit::Thread => &self.items[last.unwrap_or(0)],
            Unit::Warp => &self.warp_rows,
            Unit::Block => &self.block_rows,
        }
    }
}

fn access(kind: AccessKind, strides: [f32; 3], count: f32) -> Access {
    let mut access = Access::new(kind, 4, strides.map(Amount::fixed));
    access.count = count;
    access
}

/// Copies an item, after a loop that loads both from a row-major array and with these `strides`.
fn item(strides: [f32; 3], trips: f32) -> Section {
    let mut accesses = vec![
        access(AccessKind::Load, ROW_MAJOR, 1.0 + trips),
        access(AccessKind::Store, ROW_MAJOR, 1.0),
    ];
    accesses.extend((trips > 0.0).then(|| access(AccessKind::Load, strides, trips)));
    Section {
        grid_stride: true,
        instructions: 24.0 + 8.0 * trips,
        waits: 1.0 + trips / 4.0,
        accesses,
        ..Section::default()
    }
}

/// A block that has shared memory mostly adds what it has gathered there to a total.
fn total() -> Section {
    let mut add = access(AccessKind::Atomic, [0.0; 3], 1.0);
    add.follows_block = false;
    add.actors = Actors {
        one_lane: true,
        one_warp: true,
    };
    Section {
        accesses: vec![add],
        ..Section::default()
    }
}

/// Each block clears a table of so many words, and writes it out.
fn flush(words: usize) -> Section {
    let mut write = access(AccessKind::Store, ROW_MAJOR, 1.0);
    write.follows_block = false;
    Section {
        deal: Deal::Table(words as u32),
        instructions: 16.0,
        exchanges: 2.0,
        accesses: vec![write],
        ..Section::default()
    }
}

/// A block goes over its row so many times, and its threads combine their results after each pass.
fn row(passes: f32) -> Workload {
    let mut workload = Workload::default();
    let mut accesses = vec![access(AccessKind::Load, ROW_MAJOR, 1.0)];
    if passes > 1.0 {
        let mut again = access(AccessKind::Load, ROW_MAJOR, passes - 1.0);
        again.is_again = true;
        accesses.extend([again, access(AccessKind::Store, ROW_MAJOR, 1.0)]);
    }
    let walk = Section {
        deal: Deal::Row(workload.unknowns.row_length()),
        instructions: 12.0 * passes,
        waits: passes,
        accesses,
        ..Section::default()
    };
    let combine = Section {
        instructions: 24.0 * passes,
        exchanges: 6.0 * passes,
        barriers: 1.5 * passes,
        ..Section::default()
    };
    workload.sections = vec![walk, combine];
    workload
}
