//! The block that a kernel was written for.

use occ_image::Entry;
use occ_image::body::{Answer, Binding, BlockEvidence, Facts, review};
use occ_image::indexing::{Formula, GridAxis, Habits, Share};

use super::arguments::Arguments;

pub const WARP: u32 = 32;
pub const MOST_THREADS: u32 = 1024;

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Block {
    /// occ chooses it.
    Open {
        /// The value of `max_block`.
        most: Option<String>,
        is_pow2: bool,
    },
    /// A warp along x, and as many rows as occ chooses.
    WarpRows,
    /// An expression for each side.
    Fixed(Vec<String>),
    /// The caller passes this many sides.
    Asked(usize),
}

impl Block {
    pub const ANY: Self = Self::Open {
        most: None,
        is_pow2: false,
    };

    pub fn of(threads: [u32; 3]) -> Self {
        let sides = threads.iter().rposition(|&it| it != 1).unwrap_or(0);
        Self::Fixed(threads[..=sides].iter().map(u32::to_string).collect())
    }
}

/// A block, and what the user has to settle about it.
type Guess = (Block, Option<String>);

/// All that is known of one kernel.
pub struct Evidence<'a> {
    pub entry: &'a Entry,
    pub facts: &'a Facts,
    pub axes: &'a [Option<GridAxis>; 3],
    pub habits: &'a Habits,
}

impl Evidence<'_> {
    /// The block, if the image leaves no doubt about it.
    pub fn certain_block(&self) -> Option<[u32; 3]> {
        let without_block = Binding {
            has_smem: true,
            ..Binding::PLAIN
        };
        let built_in = || review(self.entry, Some(self.facts), &without_block);
        (self.entry.required_threads).or_else(|| built_in().remedies.block)
    }

    pub fn block(&self, arguments: &mut Arguments<'_>) -> Guess {
        if let Some(threads) = self.certain_block() {
            return (Block::of(threads), None);
        }
        let is_warp_alone = self.facts.is_warp_wide && !self.habits.has_barrier;
        match self.sharing_axes()[..] {
            [] => self.for_own_items(),
            [0] => self.for_shared_items(arguments),
            [1] if is_warp_alone && self.reads_tid(0) => guessed(
                Block::of([1, WARP, 1]),
                "its threads along y share an item, and work together as a warp",
            ),
            [.., last] => self.asked(&format!(
                "its threads along {} share the items of a block",
                ["x", "y", "z"][last]
            )),
        }
    }

    pub fn reads_tid(&self, axis: usize) -> bool {
        self.facts.axes[axis].tid == Answer::Yes || axis == 0 && self.facts.reads_lane
    }

    fn shares(&self) -> impl Iterator<Item = (usize, Share)> {
        let axes = self.axes.iter().enumerate();
        axes.filter_map(|(position, axis)| Some((position, axis.as_ref()?.share)))
    }

    /// The axes along which threads work on the same items, as the threads of a row do.
    fn sharing_axes(&self) -> Vec<usize> {
        let picks_items = |side: usize| {
            self.shares().any(|(axis, share)| match share {
                Share::Thread(_) | Share::Warp(_) => side == axis,
                Share::Across(across, _) => side == usize::from(across),
                Share::Block(_) | Share::BlockOfWarps(_) => false,
            })
        };
        let may_be_one = |side: usize| side > 0 && self.habits.is_flattened;
        let sides = (0..3).filter(|&it| self.reads_tid(it) && !picks_items(it) && !may_be_one(it));
        sides.collect()
    }

    /// Each thread or warp has items of its own.
    fn for_own_items(&self) -> Guess {
        let is_across = self.shares().any(|it| matches!(it.1, Share::Across(..)));
        let needs_one_row = |side: usize| {
            let is_own = matches!(
                self.axes[side],
                Some(GridAxis {
                    share: Share::Thread(_),
                    ..
                })
            );
            self.reads_tid(side) && !is_own && self.axes[side..].iter().any(Option::is_some)
        };
        if !(0..3).any(|side| self.reads_tid(side)) {
            return (Block::of([1; 3]), None);
        }
        if self.habits.writes_per_block {
            self.asked("it writes a result for each block")
        } else if self.habits.has_smem_per_thread {
            self.asked("its dynamic shared memory grows with the block")
        } else if is_across || (1..3).any(needs_one_row) {
            self.asked("the axes of its block are not those of its grid")
        } else {
            // In several dimensions, a warp need not lie in one row.
            let is_unsure = self.habits.has_barrier
                || self.habits.has_static_smem
                || self.facts.is_warp_wide && self.reads_tid(1) && !self.habits.is_flattened;
            let sees_blocks =
                (0..3).any(|it| self.axes[it].is_some() && self.habits.sees_blocks[it]);
            (self.by_shared_array()).unwrap_or_else(|| self.open(None, is_unsure || sees_blocks))
        }
    }

    /// The threads along x share the items of their block.
    fn for_shared_items(&self, arguments: &mut Arguments<'_>) -> Guess {
        let Self { facts, habits, .. } = self;
        let reads_width = facts.axes[0].ntid != Answer::No;
        let is_warp_alone = facts.is_warp_wide && !habits.has_barrier && !reads_width;
        let most = self
            .entry
            .max_threads
            .map(|[x, y, z]| x.saturating_mul(y).saturating_mul(z));
        let is_flat = !self.reads_tid(1) && !self.reads_tid(2);
        let mut spell = |formula: &Option<_>| arguments.spell(formula.as_ref()?, false);

        let step = facts.block_step.map(|it| Formula::Number(it.into()));
        let is_block = |step: &Formula| match *step {
            Formula::Number(step) => {
                !reads_width
                    && step <= most.unwrap_or(MOST_THREADS).into()
                    && (step > WARP.into() || !habits.counts_warps || is_flat)
            }
            _ => true,
        };
        if let Some(step) = spell(&step.or(habits.step.clone().filter(is_block))) {
            let why = format!("its threads step through a loop by `{step}`");
            return match step == WARP.to_string() {
                true => guessed(self.one_warp_wide(), &why),
                false => guessed(Block::Fixed(vec![step]), &why),
            };
        }
        if let Some(most) = most.filter(|_| is_flat && !reads_width) {
            let why = "it never reads `blockDim`, and this is its `__launch_bounds__`";
            return guessed(Block::of([most, 1, 1]), why);
        }
        if let Some((_, Share::BlockOfWarps(warps @ ..=WARP))) = self.shares().next()
            && is_warp_alone
        {
            let why = format!("each of its blocks has {warps} items, and each warp takes one");
            return guessed(Block::of([warps * WARP, 1, 1]), &why);
        }
        if is_warp_alone && !habits.counts_warps {
            let why = "it shuffles within one warp, and never reads `blockDim.x`";
            return guessed(self.one_warp_wide(), why);
        }
        if habits.has_smem_per_thread {
            return self.asked("its dynamic shared memory grows with the block");
        }
        if reads_width && let Some(guess) = self.by_shared_array() {
            return guess;
        }
        // Further warps would have no way to add their parts, and a loop that steps by the block is right with any.
        if habits.steps_by_block
            && facts.is_warp_wide
            && !habits.has_barrier
            && !habits.counts_warps
        {
            let why = "it shuffles within one warp, and has no barrier at which several could meet";
            return guessed(self.one_warp_wide(), why);
        }
        if habits.steps_by_block {
            let limit =
                spell(&habits.row_length).unwrap_or(most.unwrap_or(MOST_THREADS).to_string());
            return self.open(Some(limit), true);
        }
        // Without a loop, each thread has one item of a row. A shuffle would need them in whole warps.
        if !habits.has_thread_loop
            && !facts.is_warp_wide
            && facts.block.is_none()
            && let Some(length) = spell(&habits.row_length)
        {
            let why =
                format!("it tests `threadIdx.x` against `{length}`, and has no loop over that");
            return guessed(Block::Fixed(vec![length]), &why);
        }
        self.asked(
            "its threads share the items of a block, in a way that does not show their number",
        )
    }

    /// Several rows can share a block only if the kernel stops those that are too many.
    fn one_warp_wide(&self) -> Block {
        match self.axes {
            [
                Some(GridAxis {
                    share: Share::Across(1, _),
                    limit: Some(limit),
                }),
                None,
                None,
            ] if limit.guards_all_writes && !limit.has_excess => Block::WarpRows,
            _ => Block::of([WARP, 1, 1]),
        }
    }

    fn by_shared_array(&self) -> Option<Guess> {
        let built_in = self.facts.block?;
        let [length, ..] = built_in.threads;
        let is_allowed = self
            .entry
            .max_threads
            .is_none_or(|[most, ..]| length <= most);
        Some(match built_in.evidence {
            BlockEvidence::SharedArray if !is_allowed => return None,
            BlockEvidence::SharedArray
                if !self.reads_tid(1) && !self.habits.fills_smem_in_pieces =>
            {
                let why =
                    format!("it indexes a shared array of {length} elements by `threadIdx.x`");
                guessed(Block::of(built_in.threads), &why)
            }
            _ => self.asked("it has sizes built in, which may be those of a tile"),
        })
    }

    fn open(&self, most: Option<String>, is_unsure: bool) -> Guess {
        // A tree in shared memory may need it, and nothing else is harmed.
        let is_pow2 = self.habits.has_barrier;
        let doubt = "check that it is right with every block that the keys allow";
        let block = Block::Open { most, is_pow2 };
        (block, is_unsure.then(|| doubt.to_owned()))
    }

    fn asked(&self, why: &str) -> Guess {
        let counts = |side: usize| side == 0 || self.reads_tid(side);
        let sides = (0..3).rposition(counts).unwrap_or(0) + 1;
        let doubt = format!("{why}; pass or state the `block` that it was written for");
        (Block::Asked(sides), Some(doubt))
    }
}

fn guessed(block: Block, why: &str) -> Guess {
    (block, Some(format!("`block` is a guess: {why}")))
}
