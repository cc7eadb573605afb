//! Programs of random accesses and random synchronization.
//!
//! A few threads do most of the accesses, to a few bytes. All threads pass the steps in one order, so none hangs.

use fastrand::Rng;

use super::Program;
use super::writer::{Area, Home, Writer};
use crate::grid::Shape;

/// The bytes that single threads touch, at the start of each area.
const HOT_BYTES: usize = 16;

struct Generator {
    /// Numbers in the grid.
    actors: Vec<usize>,
    shared: Area,
    global: Area,
    locks: Area,
    /// The modifiers of the words that are not plain.
    kinds: &'static [&'static str],
}

/// With `is_simple`, it synchronizes with nothing but barriers of whole blocks and whole warps.
pub fn program(seed: u64, is_simple: bool) -> Program {
    let mut rng = Rng::with_seed(seed);
    let (blocks, threads) = (rng.usize(1..4), [32, 40, 64, 64, 96][rng.usize(..5)]);
    let cluster = if !is_simple && blocks == 2 && rng.bool() {
        2
    } else {
        1
    };
    let mut it = Writer::new(
        rng,
        Shape {
            blocks,
            threads,
            cluster,
        },
    );
    let mut actors = vec![it.rng.usize(..blocks * threads)];
    for _ in 0..it.rng.usize(2..6) {
        let near = it.pick(&actors);
        let (warp, block) = (it.shape.warp(near), near - near % threads);
        let among = it.pick(&[warp, block..block + threads, 0..blocks * threads]);
        actors.push(it.rng.usize(among));
    }
    // Beside an atomic, the detector takes a volatile access for one too, and so misses its races.
    let kinds: &[&str] = match (is_simple, it.rng.u8(..3)) {
        (true, 0) => &[".volatile"],
        (true, _) => &[".relaxed.gpu", ".relaxed.cta", "atom", "atom.cta"],
        _ => &[
            ".volatile",
            ".relaxed.gpu",
            ".relaxed.cta",
            "atom",
            "atom.cta",
        ],
    };
    let generator = Generator {
        kinds,
        actors,
        shared: it.area(Home::Shared, 4 * threads),
        global: it.area(Home::Grid, 4 * blocks * threads),
        locks: it.area(Home::Grid, 8),
    };
    it.end_step();
    for _ in 0..it.rng.usize(8..40) {
        match it.rng.u8(..10) {
            0..6 => generator.access(&mut it, is_simple),
            _ if is_simple => generator.simple_sync(&mut it),
            _ => generator.sync(&mut it),
        }
        it.end_step();
    }
    it.finish()
}

impl Generator {
    fn access(&self, it: &mut Writer, is_simple: bool) {
        let (actor, is_shared) = (it.pick(&self.actors), it.rng.bool());
        let area = if is_shared {
            &self.shared
        } else {
            &self.global
        };
        match it.rng.u8(..12) {
            0 => {
                // Each thread has an element, which is one of the hot ones for some.
                let (own, count) = match is_shared {
                    true => ("%thread", it.shape.threads),
                    false => ("%id", it.shape.blocks * it.shape.threads),
                };
                let (shift, width) = (count - actor % count, it.pick(&[1, 2, 4, 4]));
                let shifted = it.value("add.u32", &format!("{own}, {shift}"));
                let index = it.value("rem.u32", &format!("{shifted}, {count}"));
                let at = it.element(area, &index, width);
                self.touch(it, &at, width);
            }
            1 => it.when(&format!("%lane eq {}", actor % 32), |it| self.hot(it, area)),
            2 if !is_simple => it.when(&format!("%id eq {actor}"), |it| {
                let (to, from) = (it.rng.u8(..4).to_string(), it.rng.u8(..8).to_string());
                let (to, from) = (
                    it.element(&self.shared, &to, 4),
                    it.element(&self.global, &from, 4),
                );
                it.copy_async(&to, &from, 4);
                it.mark("cp.async.commit_group");
            }),
            3 if !is_simple => it.when(&format!("%id eq {actor}"), |it| {
                let number = it.rng.u8(..2).to_string();
                let lock = it.element(&self.locks, &number, 4);
                it.locked(&lock, true, |it| self.hot(it, area));
            }),
            _ => it.when(&format!("%id eq {actor}"), |it| self.hot(it, area)),
        }
    }

    fn simple_sync(&self, it: &mut Writer) {
        let (actor, threads) = (it.pick(&self.actors), it.shape.threads);
        match it.rng.u8(..6) {
            0 | 1 => it.block_barrier(),
            2 => it.when(
                &format!("%block eq {}", actor / threads),
                Writer::block_barrier,
            ),
            3 => it.when(&format!("%warp eq {}", actor % threads / 32), |it| {
                it.tile_barrier(32)
            }),
            4 if it.rng.u8(..4) == 0 => {
                // A thread, or it and all after it in its block, return early.
                let comparison = it.pick(&["eq", "ge"]);
                let leaves = it.test(&format!(
                    "%thread {comparison} {}",
                    (actor % threads).max(1)
                ));
                it.put(&format!("@{leaves} ret;"));
            }
            _ => it.tile_barrier(32),
        }
    }

    fn sync(&self, it: &mut Writer) {
        let (a, b, threads) = (
            it.pick(&self.actors),
            it.pick(&self.actors),
            it.shape.threads,
        );
        let (warp_a, warp_b) = (a % threads / 32, b % threads / 32);
        let in_one_block = a / threads == b / threads;
        match it.rng.u8(..12) {
            0 => it.block_barrier(),
            1 => it.tile_barrier(32),
            2 | 3 => {
                let mask = it.rng.u32(..) & it.rng.u32(..)
                    | 1 << (a % threads % 32)
                    | 1 << (b % threads % 32);
                let shifted = it.value("shr.u32", &format!("{mask}, %lane"));
                let bit = it.value("and.b32", &format!("{shifted}, 1"));
                it.when(&format!("{bit} eq 1"), |it| {
                    it.warp_barrier(&mask.to_string())
                });
            }
            4 if warp_a != warp_b => {
                let (first, Some(number)) = (it.pick(&["sync", "arrive"]), it.barrier_number())
                else {
                    return;
                };
                for (warp, kind) in [(warp_a, first), (warp_b, "sync")] {
                    it.when(&format!("%warp eq {warp}"), |it| {
                        it.mark(&format!("bar.{kind} {number}, 64"))
                    });
                }
            }
            5 if in_one_block && it.rng.bool() => {
                // Its own barrier orders all before it, so the access that it is for comes after that.
                let barrier = it.mbarrier(1);
                it.when(&format!("%id eq {a}"), |it| {
                    self.hot(it, &self.shared);
                    it.mbarrier_arrive(&barrier);
                });
                it.when(&format!("%id eq {b}"), |it| {
                    it.mbarrier_wait("try_wait.parity", &barrier, "0")
                });
            }
            6 if it.shape.cluster > 1 => it.cluster_barrier(),
            6 if it.rng.u8(..3) == 0 => {
                let counter = it.area(Home::Grid, 4);
                it.grid_barrier(&counter);
            }
            7 => {
                let wait = it.pick(&["wait_all", "wait_group 0", "wait_group 1"]);
                it.mark(&format!("cp.async.{wait}"));
            }
            8 => {
                let fence = it.pick(&["membar.gl", "membar.cta"]);
                it.when(&format!("%id eq {a}"), |it| it.mark(fence));
            }
            _ => {
                let flag = it.area(Home::Grid, 4);
                it.when(&format!("%id eq {a}"), |it| match it.rng.u8(..5) {
                    0 => it.raise_flag(&flag),
                    1 => it.publish(&flag, false),
                    _ => it.publish(&flag, !in_one_block),
                });
                it.when(&format!("%id eq {b}"), |it| it.await_flag(&flag, "1"));
            }
        }
    }

    fn hot(&self, it: &mut Writer, area: &Area) {
        let width = it.pick(&[1, 2, 4, 4, 4, 4, 8, 16]);
        let index = it.rng.usize(..HOT_BYTES / width).to_string();
        let at = it.element(area, &index, width);
        self.touch(it, &at, width);
    }

    fn touch(&self, it: &mut Writer, at: &Area, width: usize) {
        let kind = if width == 4 && it.rng.u8(..3) == 0 {
            it.pick(self.kinds)
        } else {
            ""
        };
        if let Some(scope) = kind.strip_prefix("atom") {
            return drop(it.atom(scope, at, "add.u32", "5"));
        }
        match it.rng.u8(..10) {
            0..5 => it.load(kind, at, width),
            5 => {
                let value = it.value("mov.u32", "0x07070707");
                it.store(kind, at, width, &value);
            }
            _ => {
                let value = it.own_value();
                it.store(kind, at, width, &value);
            }
        }
    }
}
