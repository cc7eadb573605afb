//! Recognizes an index by computing it for a few threads, so that it does not matter how the compiler has spelled it.

use crate::ir::{Kernel, Special};
use crate::values::{Exprs, Inputs, Node, Polynomial, Sign, Values};

pub(super) const WARP: i64 = 32;

/// Two blocks whose sides, warps and thread counts have no ratio in common.
const BLOCKS: [[i64; 3]; 2] = [[96, 5, 3], [224, 2, 11]];
const GRIDS: [i64; 2] = [1009, 2003];

/// Who takes how many items along one axis of the grid.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Share {
    /// Each thread, as in `blockIdx.x * blockDim.x + threadIdx.x`.
    Thread(u32),
    /// Each warp, as in that index divided by 32.
    Warp(u32),
    /// Each thread along this other axis of the block, as in `blockIdx.x * blockDim.y + threadIdx.y`.
    Across(u8, u32),
    /// Each block, with one item for each warp, as in `blockIdx.x * 4 + threadIdx.x / 32`.
    BlockOfWarps(u32),
    /// Each block, whatever its size, as in `blockIdx.x` or `blockIdx.x * 64 + …`.
    Block(u32),
}

/// A thread on the first trip of each of its loops.
#[derive(Clone, Copy)]
pub(super) struct Thread {
    tid: [i64; 3],
    ctaid: [i64; 3],
    pub ntid: [i64; 3],
    nctaid: i64,
}

impl Thread {
    /// The first thread of each of two unlike launches.
    pub fn firsts() -> [Self; 2] {
        [0, 1].map(|launch| Self {
            tid: [0; 3],
            ctaid: [0; 3],
            ntid: BLOCKS[launch],
            nctaid: GRIDS[launch],
        })
    }

    pub fn at(mut self, axis: u8, tid: i64) -> Self {
        self.tid[usize::from(axis)] = tid;
        self
    }

    fn in_block(mut self, axis: u8, ctaid: i64) -> Self {
        self.ctaid[usize::from(axis)] = ctaid;
        self
    }

    fn leaf(&self, leaf: &Node) -> Option<u64> {
        let number = match *leaf {
            Node::Special(Special::Tid(axis)) => self.tid[usize::from(axis)],
            Node::Special(Special::Ctaid(axis)) => self.ctaid[usize::from(axis)],
            Node::Special(Special::Ntid(axis)) => self.ntid[usize::from(axis)],
            Node::Special(Special::Nctaid(_)) => self.nctaid,
            Node::Special(Special::LaneId) => self.tid[0] % WARP,
            Node::Iteration(_) => 0,
            _ => return None,
        };
        Some(number.cast_unsigned())
    }
}

/// A number that is computed from the indices and sizes of a launch alone.
pub(super) struct Index<'a> {
    pub exprs: &'a Exprs,
    pub terms: Polynomial,
}

impl<'a> Index<'a> {
    /// Every such number that a kernel computes from one of the registers `from`.
    pub fn all(
        kernel: &'a Kernel,
        values: &'a Values,
        from: Inputs,
    ) -> impl Iterator<Item = Self> + use<'a> {
        let registers = [Special::Tid, Special::Ntid, Special::Ctaid, Special::Nctaid];
        let lane = Inputs::special(Special::LaneId);
        let registers = (registers.into_iter()).fold(lane, |all, it| all | Inputs::axes(it));
        let exprs = values.exprs();
        kernel.values().filter_map(move |value| {
            let (inputs, expr) = (values.inputs(value), values.of(value));
            let is_index = inputs.meets(from) && inputs.is_within(registers);
            (is_index && exprs.bits(expr) > 1 && values.may_run(kernel, value)).then_some(())?;
            let terms = exprs.plain(expr)?;
            Some(Self { exprs, terms })
        })
    }

    pub fn of(&self, thread: Thread) -> Option<i64> {
        self.terms.iter().try_fold(0_i64, |sum, (factors, &times)| {
            let product = factors.iter().try_fold(times, |product, &factor| {
                let bits = (self.exprs).evaluate(factor, &mut |leaf| thread.leaf(leaf))?;
                let number = Sign::Signed.read(bits.cast_signed(), self.exprs.bits(factor));
                product.checked_mul(number as i64)
            })?;
            sum.checked_add(product)
        })
    }

    /// By how much it is greater in the thread `to`.
    pub fn rise(&self, from: Thread, to: Thread) -> Option<i64> {
        self.of(to)?.checked_sub(self.of(from)?)
    }

    /// By how much it grows from one block to the next in each launch, if it does so evenly.
    pub fn steps(&self, axis: u8) -> Option<[i64; 2]> {
        const FAR: i64 = 37;
        let [a, b] = Thread::firsts().map(|first| {
            let step = self.rise(first, first.in_block(axis, 1))?;
            (self.rise(first, first.in_block(axis, FAR)) == step.checked_mul(FAR)).then_some(step)
        });
        Some([a?, b?])
    }

    /// Whether it goes on along `axis` where a whole row of blocks has ended, as in `blockIdx.y * gridDim.x + blockIdx.x`.
    pub fn continues_along(&self, axis: u8) -> bool {
        let rows = |launch: usize| GRIDS[launch].pow(axis.into());
        (self.steps(0).zip(self.steps(axis))).is_some_and(|(along_x, steps)| {
            (0..2).all(|it| steps[it] > 0 && along_x[it].checked_mul(rows(it)) == Some(steps[it]))
        })
    }

    /// Whether it is the same in all lanes of a warp, and one more in the next warp.
    pub fn counts_warps(&self) -> bool {
        let [first, _] = Thread::firsts();
        let rise = |tid| self.rise(first, first.at(0, tid));
        [WARP - 1, WARP, 2 * WARP].map(rise) == [0, 1, 2].map(Some)
    }

    /// What its step from block to block says about who takes the items.
    pub fn share(&self, axis: u8) -> Option<Share> {
        let steps = self.steps(axis)?;
        let per = |units: &dyn Fn([i64; 3]) -> i64| {
            let items = steps[0] / units(BLOCKS[0]);
            let fits = (0..2).all(|it| items.checked_mul(units(BLOCKS[it])) == Some(steps[it]));
            u32::try_from(items).ok().filter(|&items| fits && items > 0)
        };
        if let Some(items) = per(&|_| 1) {
            return Some(match self.counts_warps() {
                true => Share::BlockOfWarps(items),
                false => Share::Block(items),
            });
        }
        for side in 0..3 {
            match per(&|block| block[usize::from(side)]) {
                Some(items) if side == axis => return Some(Share::Thread(items)),
                Some(items) => return Some(Share::Across(side, items)),
                None => {}
            }
        }
        // Cooperative groups, among others, count the threads of all axes.
        let threads = |axes: usize, block: [i64; 3]| block[..axes].iter().product::<i64>();
        (1..=3).filter(|_| axis == 0).find_map(|axes| {
            (per(&|block| threads(axes, block)).map(Share::Thread))
                .or_else(|| per(&|block| threads(axes, block) / WARP).map(Share::Warp))
        })
    }
}
