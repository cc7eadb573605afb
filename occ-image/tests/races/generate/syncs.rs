//! The ways in which programs synchronize.

use super::writer::{Area, Fault, Home, Writer};

impl Writer {
    pub fn block_barrier(&mut self) {
        let statement = match self.rng.u8(..6) {
            0 => "barrier.sync 0".into(),
            1 => format!(
                "bar.red.popc.u32 {}, 0, {}",
                self.name("%r"),
                self.test("%lane lt 5")
            ),
            _ => "bar.sync 0".into(),
        };
        self.mark(&statement);
    }

    pub fn warp_barrier(&mut self, mask: &str) {
        let result = self.name("%r");
        let statement = match self.rng.u8(..4) {
            0 => format!("shfl.sync.idx.b32 {result}, %id, %lane, 31, {mask}"),
            1 => format!(
                "vote.sync.ballot.b32 {result}, {}, {mask}",
                self.test("%lane lt 5")
            ),
            _ => format!("bar.warp.sync {mask}"),
        };
        self.mark(&statement);
    }

    /// Joins each `size` lanes in a row.
    pub fn tile_barrier(&mut self, size: usize) {
        let first = self.value("and.b32", &format!("%lane, {}", 32 - size));
        let mask = self.value("shl.b32", &format!("{}, {first}", (1u64 << size) - 1));
        self.warp_barrier(if size == 32 { "-1" } else { &mask });
    }

    /// A number that no other barrier has, while there are any.
    pub fn barrier_number(&mut self) -> Option<u32> {
        self.barriers += 1;
        (self.barriers < 16).then_some(self.barriers)
    }

    /// One for so many threads, which any may use once this returns.
    pub fn mbarrier(&mut self, count: usize) -> String {
        let name = self.name("barrier");
        self.declarations += &format!(".shared .align 8 .b64 {name};\n");
        self.when("%thread eq 0", |it| {
            it.mark(&format!("mbarrier.init.shared.b64 [{name}], {count}"))
        });
        self.mark("bar.sync 0");
        name
    }

    pub fn mbarrier_arrive(&mut self, name: &str) -> String {
        let state = self.name("%d");
        self.mark(&format!("mbarrier.arrive.shared.b64 {state}, [{name}]"));
        state
    }

    /// `wait` is such as `test_wait`.
    pub fn mbarrier_wait(&mut self, wait: &str, name: &str, phase: &str) {
        self.spin(|it| {
            let done = it.name("%p");
            it.mark(&format!(
                "mbarrier.{wait}.shared.b64 {done}, [{name}], {phase}"
            ));
            done
        });
    }

    pub fn cluster_barrier(&mut self) {
        self.mark("barrier.cluster.arrive");
        self.mark("barrier.cluster.wait");
    }

    /// As cooperative groups do it. The counter starts as zero.
    pub fn grid_barrier(&mut self, counter: &Area) {
        let blocks = self.shape.blocks;
        self.mark("bar.sync 0");
        self.when("%thread eq 0", |it| {
            it.fence(true);
            let ticket = it.steering_atom("", counter, "add.u32", "1");
            let round = it.value("div.u32", &format!("{ticket}, {blocks}"));
            let goal = it.value("mad.lo.u32", &format!("{round}, {blocks}, {blocks}"));
            it.await_flag(counter, &goal);
        });
        self.mark("bar.sync 0");
    }

    /// A fence that is needed, for other blocks or within one.
    pub fn fence(&mut self, is_for_grid: bool) {
        let wide = self.pick(&[
            "membar.gl",
            "membar.sys",
            "fence.acq_rel.gpu",
            "fence.sc.gpu",
        ]);
        let narrow = self.pick(&["membar.cta", "fence.acq_rel.cta"]);
        match (self.fails(Fault::Fence), is_for_grid, self.rng.bool()) {
            (false, false, true) | (true, true, true) => self.mark(narrow),
            (false, ..) => self.mark(wide),
            (true, ..) => {}
        }
    }

    /// Raises a flag from 0 to 1, with no fence.
    pub fn raise_flag(&mut self, flag: &Area) {
        match self.rng.u8(..5) {
            0 => drop(self.atom("", flag, "exch.b32", "1")),
            1 => self.mark(&format!("red{}.add.u32 [{}], 1", flag.space, flag.base)),
            2 => self.store(".relaxed.gpu", flag, 4, "1"),
            _ => self.store(".volatile", flag, 4, "1"),
        }
    }

    /// Raises a flag behind a fence, or with a store that is its own.
    pub fn publish(&mut self, flag: &Area, is_for_grid: bool) {
        if self.rng.u8(..4) > 0 {
            self.fence(is_for_grid);
            return self.raise_flag(flag);
        }
        let kind = if self.fails(Fault::Fence) {
            ".relaxed.gpu"
        } else {
            ".release.gpu"
        };
        match self.rng.bool() {
            true => self.store(kind, flag, 4, "1"),
            false => drop(self.atom(kind, flag, "add.u32", "1")),
        }
    }

    /// Gives a predicate that tells whether the flag has reached `goal`.
    pub fn poll(&mut self, flag: &Area, goal: &str) -> String {
        let seen = match self.pick(&["", ".acquire.gpu", ".relaxed.gpu", ".volatile", ".volatile"])
        {
            "" => self.steering_atom("", flag, "add.u32", "0"),
            kind => {
                let seen = self.name("%r");
                self.mark_flag(&format!(
                    "ld{kind}{}.u32 {seen}, [{}]",
                    flag.space, flag.base
                ));
                seen
            }
        };
        self.test(&format!("{seen} ge {goal}"))
    }

    pub fn await_flag(&mut self, flag: &Area, goal: &str) {
        self.spin(|it| it.poll(flag, goal));
        if self.rng.bool() {
            self.mark("membar.gl");
        }
    }

    /// Runs the body under a spin lock.
    pub fn locked(&mut self, lock: &Area, is_for_grid: bool, body: impl FnOnce(&mut Self)) {
        let scope = if is_for_grid {
            ""
        } else {
            self.pick(&["", ".cta"])
        };
        self.spin(|it| {
            let old = it.steering_atom(scope, lock, "cas.b32", "0, 1");
            it.test(&format!("{old} eq 0"))
        });
        if self.rng.bool() {
            self.mark(if is_for_grid {
                "membar.gl"
            } else {
                "membar.cta"
            });
        }
        body(self);
        self.fence(is_for_grid);
        match self.rng.u8(..3) {
            0 => self.store(".volatile", lock, 4, "0"),
            _ => drop(self.atom(scope, lock, "exch.b32", "0")),
        }
    }
}

pub fn needed_block_barrier(it: &mut Writer) {
    match it.fails(Fault::Barrier) {
        false => it.block_barrier(),
        true if it.rng.bool() => it.tile_barrier(32),
        true => {}
    }
}

/// A word that holds zero.
pub fn cleared(it: &mut Writer, home: Home) -> Area {
    let word = it.area(home, 4);
    if home == Home::Shared {
        it.when("%thread eq 0", |it| it.store("", &word, 4, "0"));
        it.block_barrier();
    }
    word
}
