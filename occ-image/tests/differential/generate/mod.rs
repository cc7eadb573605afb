//! Seeded kernels, and threads to run them with. All kernels have the parameters that [`program`] lists.

pub mod cuda;
pub mod program;
pub mod ptx;
mod random;
pub mod tangle;
pub mod tidy;

use fastrand::Rng;

use crate::machine::{TABLE, Thread, buffer};

/// Some thread of some launch, with no arguments yet.
pub fn place(rng: &mut Rng) -> Thread {
    let mut extent = |most| [1 + rng.u32(..most), rng.u32(1..4), rng.u32(1..3)];
    let (mut ntid, mut nctaid) = (extent(6), extent(3));
    match rng.u8(..8) {
        0 => ntid[0] = 64,
        1 => (ntid, nctaid) = ([1024, 1, 1], [i32::MAX as u32, 65_535, 65_535]),
        _ => {}
    }
    Thread {
        arguments: Vec::new(),
        tid: ntid.map(|count| rng.u32(..count)),
        ctaid: nctaid.map(|count| rng.u32(..count)),
        ntid,
        nctaid,
    }
}

/// A thread of a generated kernel. Its numbers are mostly small, and else often near the ends of their types.
pub fn thread(rng: &mut Rng) -> Thread {
    let rarity = if rng.bool() { 2 } else { 30 };
    let mut number = |mask: u64| {
        let end = [0, 0, 1 << 15, 1 << 16, 1 << 30, 1 << 31, 1 << 31, 1 << 32][rng.usize(..8)];
        mask & match rng.u8(..rarity) {
            0 if rng.u8(..4) == 0 => rng.i64(..) >> rng.u8(..40),
            0 => end + rng.i64(-6..3),
            _ => rng.i64(0..14),
        } as u64
    };
    let mut arguments = Vec::from([0, 1, 2, 3, TABLE].map(|it| vec![buffer(it)]));
    arguments.extend([32, 32, 32, 0].map(|unused| vec![number(u64::MAX >> unused)]));
    arguments.push(vec![buffer(4), number(u32::MAX.into())]);
    Thread {
        arguments,
        ..place(rng)
    }
}
