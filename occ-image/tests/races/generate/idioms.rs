//! Programs that are right by construction, and the same with one synchronization weakened.

use fastrand::Rng;

use super::Program;
use super::flags::{last_block, lock, look_back, message};
use super::syncs::{cleared, needed_block_barrier};
pub use super::writer::Fault;
use super::writer::{Area, Home, Writer};
use crate::grid::Shape;

#[derive(Clone, Copy)]
pub struct Idiom {
    pub name: &'static str,
    write: fn(&mut Writer),
    /// Whether it synchronizes with nothing but barriers of whole blocks and whole warps.
    pub is_simple: bool,
    /// Whether a block fences again and again, so that the detector may take a later fence for one that is missing.
    pub repeats_fences: bool,
}

const fn idiom(name: &'static str, is_simple: bool, write: fn(&mut Writer)) -> Idiom {
    Idiom {
        name,
        write,
        is_simple,
        repeats_fences: false,
    }
}

pub const IDIOMS: &[Idiom] = &[
    idiom("block exchange", true, block_exchange),
    idiom("warp exchange", true, |it| tile_exchange(it, 32)),
    idiom("tree", true, tree),
    idiom("broadcast", true, broadcast),
    idiom("warp readers", true, warp_readers),
    idiom("counter", true, counter),
    idiom("same value", true, same_value),
    idiom("compare and swap", false, compare_and_swap),
    idiom("pipeline", true, pipeline),
    idiom("tile exchange", false, |it| {
        let size = it.pick(&[2, 8, 16]);
        tile_exchange(it, size)
    }),
    idiom("named exchange", false, named_exchange),
    idiom("mbarrier exchange", false, mbarrier_exchange),
    idiom("cluster exchange", false, cluster_exchange),
    idiom("cluster neighbour", false, cluster_neighbour),
    Idiom {
        repeats_fences: true,
        ..idiom("grid exchange", false, grid_exchange)
    },
    idiom("producer", false, producer),
    idiom("message", false, message),
    idiom("look-back", false, look_back),
    idiom("last block", false, last_block),
    Idiom {
        repeats_fences: true,
        ..idiom("lock", false, lock)
    },
];

/// The idioms in a row, each with memory of its own. Gives the right program, and one with a fault.
pub fn twins(idioms: &[Idiom], seed: u64) -> (Program, Program, Fault) {
    let write = |weakened| {
        let mut rng = Rng::with_seed(seed);
        let is_clustered = idioms.iter().any(|it| it.name.starts_with("cluster"));
        let shape = Shape {
            blocks: if is_clustered {
                2 * rng.usize(1..3)
            } else {
                rng.usize(2..4)
            },
            threads: [64, 64, 64, 128][rng.usize(..4)],
            cluster: if is_clustered { 2 } else { 1 },
        };
        let mut writer = Writer::new(rng, shape);
        writer.weakened = weakened;
        for idiom in idioms {
            (idiom.write)(&mut writer);
            writer.end_step();
        }
        writer
    };
    let right = write(None);
    let wrong = write(Some(Rng::with_seed(!seed).usize(..right.needed)));
    let fault = wrong.fault.unwrap();
    (right.finish(), wrong.finish(), fault)
}

fn block_home(it: &mut Writer) -> Home {
    it.pick(&[Home::Shared, Home::Shared, Home::Block])
}

/// In two rounds each thread writes an element, and reads from that of another in its group of `size` threads.
fn exchange(it: &mut Writer, home: Home, size: usize, sync: &dyn Fn(&mut Writer)) {
    let (own, count) = match home {
        Home::Grid => ("%id", it.shape.blocks * it.shape.threads),
        _ => ("%thread", it.shape.threads),
    };
    let width: usize = it.pick(&[1, 2, 4, 4, 8, 16][..if count > 128 { 4 } else { 6 }]);
    let read = it.pick(&[width, width, width.div_ceil(2)]);
    let kind = if width <= 4 {
        it.pick(&["", "", ".volatile"])
    } else {
        ""
    };
    let area = it.area(home, count * width);
    let distance = it.rng.usize(size / 2..size);
    let partner = match size.is_power_of_two() {
        true => it.value("xor.b32", &format!("{own}, {distance}")),
        false => it.value("sub.u32", &format!("{}, {own}", size - 1)),
    };
    let (to, from) = (
        it.element(&area, own, width),
        it.element(&area, &partner, width),
    );
    it.repeat(2, |it, round| {
        let value = it.value("add.u32", &format!("%id, {round}"));
        it.store(kind, &to, width, &value);
        sync(it);
        it.load(kind, &from, read);
        sync(it);
    });
}

fn block_exchange(it: &mut Writer) {
    let home = block_home(it);
    exchange(it, home, it.shape.threads, &needed_block_barrier);
}

fn tile_exchange(it: &mut Writer, size: usize) {
    let home = block_home(it);
    exchange(it, home, size, &|it| match it.fails(Fault::Barrier) {
        false => it.tile_barrier(size),
        true if size < 32 && it.rng.bool() => it.tile_barrier(size / 2),
        true => {}
    });
}

/// Each two warps have a barrier of their own.
fn named_exchange(it: &mut Writer) {
    let (home, first, _) = (
        block_home(it),
        it.barrier_number().unwrap(),
        it.barrier_number(),
    );
    let pair = it.value("shr.u32", "%warp, 1");
    let number = it.value("add.u32", &format!("{pair}, {first}"));
    exchange(it, home, 64, &|it| match it.fails(Fault::Barrier) {
        false => it.mark(&format!("bar.sync {number}, 64")),
        true => it.tile_barrier(32),
    });
}

fn mbarrier_exchange(it: &mut Writer) {
    let (home, barrier) = (block_home(it), it.mbarrier(it.shape.threads));
    exchange(it, home, it.shape.threads, &|it| {
        if !it.fails(Fault::Barrier) {
            let (state, wait) = (
                it.mbarrier_arrive(&barrier),
                it.pick(&["test_wait", "try_wait"]),
            );
            it.mbarrier_wait(wait, &barrier, &state);
        }
    });
}

fn cluster_exchange(it: &mut Writer) {
    exchange(
        it,
        Home::Grid,
        2 * it.shape.threads,
        &|it| match it.fails(Fault::Barrier) {
            false => it.cluster_barrier(),
            true => it.block_barrier(),
        },
    );
}

/// Each block writes the shared memory of the other in its cluster.
fn cluster_neighbour(it: &mut Writer) {
    let area = it.area(Home::Shared, 4 * it.shape.threads);
    let own = it.element(&area, "%thread", 4);
    let rank = it.value("mov.u32", "%cluster_ctarank");
    let operands = format!(
        "{}, {}",
        own.base,
        it.value("xor.b32", &format!("{rank}, 1"))
    );
    let theirs = match own.space {
        "" => Area {
            space: "",
            base: it.value("mapa.u64", &operands),
        },
        _ => Area {
            space: ".shared::cluster",
            base: it.value("mapa.shared::cluster.u32", &operands),
        },
    };
    let sync = |it: &mut Writer| match it.fails(Fault::Barrier) {
        false => it.cluster_barrier(),
        true => it.block_barrier(),
    };
    it.store("", &own, 4, "%id");
    sync(it);
    it.store("", &theirs, 4, "%id");
    sync(it);
    it.load("", &own, 4);
}

fn grid_exchange(it: &mut Writer) {
    let (counter, size) = (it.area(Home::Grid, 4), it.shape.blocks * it.shape.threads);
    exchange(it, Home::Grid, size, &|it| match it.fails(Fault::Barrier) {
        false => it.grid_barrier(&counter),
        true => it.block_barrier(),
    });
}

/// A sum by halves, whose last steps are within the first warp. The others may have exited by then.
fn tree(it: &mut Writer) {
    let (home, threads) = (block_home(it), it.shape.threads);
    let area = it.area(home, 4 * threads);
    let own = it.element(&area, "%thread", 4);
    let halve = |it: &mut Writer, half: usize| {
        it.when(&format!("%thread lt {half}"), |it| {
            let other = it.element(&own, &half.to_string(), 4);
            let (a, b) = (it.load_word("", &own), it.load_word("", &other));
            let sum = it.value("add.u32", &format!("{a}, {b}"));
            it.store("", &own, 4, &sum);
        });
    };
    it.store("", &own, 4, "%id");
    for half in [64, 32].into_iter().filter(|&half| half < threads) {
        needed_block_barrier(it);
        halve(it, half);
    }
    it.when("%warp eq 0", |it| {
        for half in [16, 8, 4] {
            if !it.fails(Fault::Barrier) {
                it.tile_barrier(32);
            }
            halve(it, half);
        }
        it.load("", &own, 4);
    });
}

/// All read what one wrote, before one writes again.
fn broadcast(it: &mut Writer) {
    let home = block_home(it);
    let (word, writer) = (it.area(home, 4), it.rng.usize(..it.shape.threads));
    it.repeat(2, |it, round| {
        it.when(&format!("%thread eq {writer}"), |it| {
            it.store("", &word, 4, round)
        });
        needed_block_barrier(it);
        it.load("", &word, 4);
        needed_block_barrier(it);
    });
}

/// Lanes read a word before one of them writes it. The detector must forget those of the first round, and not the others.
fn warp_readers(it: &mut Writer) {
    let (home, kind) = (block_home(it), it.pick(&["", ".relaxed.gpu"]));
    let area = it.area(home, 4 * it.shape.threads / 32);
    let word = it.element(&area, "%warp", 4);
    it.when("%lane lt 2", |it| it.load(kind, &word, 4));
    it.tile_barrier(32);
    it.when("%lane gt 29", |it| it.load(kind, &word, 4));
    if !it.fails(Fault::Barrier) {
        it.tile_barrier(32);
    }
    it.when("%lane eq 31", |it| it.store("", &word, 4, "%id"));
}

/// Counts in the block, and then in the grid.
fn counter(it: &mut Writer) {
    let home = block_home(it);
    let (own, total) = (it.area(home, 4), it.area(Home::Grid, 4));
    it.when("%thread eq 1", |it| it.store("", &own, 4, "7"));
    needed_block_barrier(it);
    let scope = it.pick(&["", ".cta"]);
    it.when("%lane lt 3", |it| {
        drop(it.atom(scope, &own, "add.u32", "%thread"))
    });
    needed_block_barrier(it);
    it.when("%thread eq 33", |it| {
        let (count, scope) = (it.load_word("", &own), it.pick(&["", ".gpu", ".sys"]));
        match it.fails(Fault::Atomic) {
            false => drop(it.atom(scope, &total, "add.u32", &count)),
            true if it.rng.bool() => drop(it.atom(".cta", &total, "add.u32", &count)),
            true => it.store("", &total, 4, "%id"),
        }
    });
}

/// Many store one value and read it back, and after a barrier others read it.
fn same_value(it: &mut Writer) {
    let (home, width) = (block_home(it), it.pick(&[1, 2, 4, 8, 16]));
    let (own, common) = (it.area(home, width), it.area(Home::Grid, width));
    let value = it.value("mov.u32", "0x12345");
    it.when("%thread gt 59", |it| {
        for area in [&own, &common] {
            it.store("", area, width, &value);
            if it.rng.bool() {
                it.load("", area, width);
            }
        }
    });
    needed_block_barrier(it);
    it.when("%lane lt 2", |it| it.load("", &own, width));
}

/// An atomic that is made of a plain load and a loop of `atom.cas`.
fn compare_and_swap(it: &mut Writer) {
    let home = it.pick(&[Home::Shared, Home::Grid]);
    let word = cleared(it, home);
    it.when("%lane lt 2", |it| {
        let (old, again) = (it.name("%r"), it.name("$again"));
        it.mark_flag(&format!("ld{}.u32 {old}, [{}]", word.space, word.base));
        it.put(&format!("\n{again}:"));
        let new = it.value("add.u32", &format!("{old}, %id"));
        let seen = it.steering_atom("", &word, "cas.b32", &format!("{old}, {new}"));
        let differs = it.test(&format!("{seen} ne {old}"));
        it.put(&format!("mov.u32 {old}, {seen}; @{differs} bra {again};"));
    });
    if it.fails(Fault::Atomic) {
        it.when("%id eq 37", |it| it.load("", &word, 4));
    }
}

/// Two stages of asynchronous copies, each read by its own thread or by another.
fn pipeline(it: &mut Writer) {
    let (threads, width, is_own) = (it.shape.threads, it.pick(&[4, 8, 16]), it.rng.bool());
    let source = it.area(Home::Block, threads * width);
    let source = it.element(&source, "%thread", width);
    let value = it.own_value();
    it.store("", &source, width, &value);
    let reader = it.value("xor.b32", if is_own { "%thread, 0" } else { "%thread, 33" });
    let stages = [(); 2].map(|()| {
        let stage = it.area(Home::Shared, threads * width);
        let to = it.element(&stage, "%thread", width);
        it.copy_async(&to, &source, width);
        it.mark("cp.async.commit_group");
        it.element(&stage, &reader, width)
    });
    for (stage, pending) in stages.iter().zip([1, 0]) {
        match it.fails(Fault::Wait) {
            false if pending == 0 && it.rng.bool() => it.mark("cp.async.wait_all"),
            fails => it.mark(&format!(
                "cp.async.wait_group {}",
                pending + u8::from(fails)
            )),
        }
        if !is_own {
            needed_block_barrier(it);
        }
        it.load("", stage, width);
    }
}

/// One warp fills a buffer that another empties, with `bar.arrive` both ways.
fn producer(it: &mut Writer) {
    let home = block_home(it);
    let area = it.area(home, 128);
    let own = it.element(&area, "%lane", 4);
    let [full, empty] = [(); 2].map(|()| it.barrier_number().unwrap());
    let signal = |it: &mut Writer, number: u32, body: &dyn Fn(&mut Writer)| {
        let is_early = it.fails(Fault::Barrier);
        for is_before in [true, false] {
            match is_before == is_early {
                true => it.mark(&format!("bar.arrive {number}, 64")),
                false => body(it),
            }
        }
    };
    it.repeat(2, |it, round| {
        it.when("%warp eq 0", |it| {
            signal(it, full, &|it| it.store("", &own, 4, round));
            it.mark(&format!("bar.sync {empty}, 64"));
        });
        it.when("%warp eq 1", |it| {
            it.mark(&format!("bar.sync {full}, 64"));
            signal(it, empty, &|it| it.load("", &own, 4));
        });
    });
}
