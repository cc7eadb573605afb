//! The keys that describe how a kernel must be launched.

use std::collections::BTreeSet;

use occ_image::Entry;
use occ_image::body::{Answer, Facts};
use occ_image::indexing::{GridAxis, Share};

use super::arguments::Arguments;
use super::block::{Block, Evidence, WARP};
use super::names::Names;
use crate::output::printable;

const AXES: [char; 3] = ['x', 'y', 'z'];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Unit {
    Thread,
    Warp,
    Block,
}

impl Unit {
    fn name(self) -> &'static str {
        match self {
            Self::Thread => "thread",
            Self::Warp => "warp",
            Self::Block => "block",
        }
    }
}

/// One axis of the extent.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Axis {
    /// An expression, or else a word for what the caller has to count.
    pub size: Result<String, &'static str>,
    /// The items that one [`Keys::unit`] takes.
    pub items: String,
    pub doubt: Option<String>,
}

impl Axis {
    pub fn asked(unit: Unit) -> Self {
        Self {
            size: Err(unit.name()),
            items: "1".to_owned(),
            doubt: None,
        }
    }
}

/// The keys of one binding, apart from `name`.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Keys {
    /// None for a kernel that is launched as one block.
    pub axes: Vec<Axis>,
    pub unit: Unit,
    pub grid_stride: bool,
    pub block: Block,
    pub block_doubt: Option<String>,
    /// The parameter for a block that the caller passes.
    pub block_name: String,
    pub has_smem: bool,
    pub needs_cluster: bool,
    pub is_cooperative: bool,
    pub is_empty: bool,
    /// Whether the kernel reads no index, so that any grid and block will do.
    pub is_blind: bool,
    /// The positions of the kernel's parameters that the keys read.
    pub read: BTreeSet<usize>,
    pub doubts: Vec<String>,
}

/// Keys as the source has them.
#[derive(Default)]
pub struct Written {
    pub keys: Vec<String>,
    /// The `#[host]` parameters that the keys read, with their types.
    pub host: Vec<(String, &'static str)>,
    pub doubts: Vec<String>,
}

impl Keys {
    /// What an entry's header alone shows. `names` has those of the kernel's own parameters.
    pub fn new(entry: &Entry, names: &mut Names) -> Self {
        Self {
            axes: vec![Axis::asked(Unit::Thread)],
            unit: Unit::Thread,
            grid_stride: false,
            block: entry.required_threads.map_or(Block::ANY, Block::of),
            block_name: names.of_value(Some("block"), 0),
            has_smem: false,
            needs_cluster: entry.explicit_cluster && entry.cluster.is_none(),
            is_cooperative: false,
            is_empty: false,
            is_blind: false,
            block_doubt: None,
            read: BTreeSet::new(),
            doubts: Vec::new(),
        }
    }

    pub fn doubt(&mut self, doubt: impl Into<String>) {
        let doubt = doubt.into();
        if !self.doubts.contains(&doubt) {
            self.doubts.push(doubt);
        }
    }

    /// These keys, without what is said about them.
    pub fn undoubted(&self) -> Self {
        let mut keys = self.clone();
        keys.axes.iter_mut().for_each(|axis| axis.doubt = None);
        (keys.block_doubt, keys.doubts) = (None, Vec::new());
        keys
    }

    /// Adds what the facts show apart from the grid and the block.
    pub fn read_facts(&mut self, facts: &Facts, has_output: bool) {
        self.has_smem = facts.dynamic_smem == Answer::Yes;
        if facts.dynamic_smem == Answer::Unknown {
            self.doubt("add `smem` if it uses dynamic shared memory");
        }
        // A kernel with no code draws a finding if its binding has an output.
        if let Some(target) = facts.empty_for.as_ref().filter(|_| has_output) {
            self.is_empty = true;
            self.doubt(format!(
                "it has no code for {}; compile it for the GPU that it needs, and bind it again",
                printable(target)
            ));
        }
    }

    /// Adds the grid and the block.
    pub fn read_indices(&mut self, evidence: &Evidence<'_>, mut arguments: Arguments<'_>) {
        let Evidence { facts, axes, .. } = *evidence;
        let rank = axes
            .iter()
            .rposition(Option::is_some)
            .map_or(0, |it| it + 1);
        let answers = || facts.axes.iter().flat_map(|axis| [axis.tid, axis.ctaid]);
        if !answers().any(|it| it == Answer::Yes) {
            self.is_blind = answers().all(|it| it == Answer::No) && !facts.reads_lane;
            return;
        }
        (self.block, self.block_doubt) = evidence.block(&mut arguments);
        self.extent(evidence, &axes[..rank], &mut arguments);
        let may_tell_blocks_apart = facts.axes.iter().any(|axis| axis.ctaid != Answer::No);
        if rank == 0 && (may_tell_blocks_apart || facts.strides != Answer::No) {
            self.doubt(
                "`grid` is a guess: it shows no `blockIdx`, but may find its work otherwise",
            );
        }
        // The key promises a loop on every axis, and hides the number of blocks from the caller.
        let mut axes = facts.axes.iter().zip(evidence.habits.steps_by_grid);
        self.grid_stride = rank > 0
            && axes.all(|(it, steps)| it.ctaid == Answer::No || it.strides == Answer::Yes && steps)
            && !evidence.habits.writes_per_block
            && !evidence.habits.leaves_grid_loop;
        self.is_cooperative = evidence.habits.syncs_grid;
        self.read = arguments.read;
    }

    fn extent(
        &mut self,
        evidence: &Evidence<'_>,
        axes: &[Option<GridAxis>],
        arguments: &mut Arguments<'_>,
    ) {
        let built_in = evidence.facts.block.filter(|it| it.certain);
        let built_in = built_in.filter(|it| evidence.certain_block() == Some(it.threads));
        let mut shares = Vec::new();
        self.axes.clear();
        for (position, axis) in axes.iter().enumerate() {
            let limit = axis.as_ref().and_then(|axis| axis.limit.as_ref());
            let size = limit.and_then(|limit| arguments.spell(&limit.items, limit.is_wide));
            let share = axis.as_ref().map_or(Share::Block(1), |axis| axis.share);
            let side = built_in.map(|it| it.threads[position]);
            let share = match share {
                _ if side.is_some_and(|it| it > 1) && size.is_none() => Share::Thread(1),
                Share::Block(items) if side == Some(items) && items > 1 => Share::Thread(1),
                _ if size.is_some() => share,
                Share::Thread(_) => Share::Thread(1),
                Share::Warp(_) => Share::Warp(1),
                Share::Across(side, _) => Share::Across(side, 1),
                Share::Block(_) | Share::BlockOfWarps(_) => Share::Block(1),
            };
            let doubt = match limit.zip(size.as_ref()) {
                Some((limit, size)) if !limit.guards_all_writes => Some(format!(
                    "`over` is a guess: its test against `{size}` does not guard all that it writes"
                )),
                Some((limit, size)) if limit.has_excess => Some(format!(
                    "its guard lets `{size}` items through; check that it means so many"
                )),
                _ => None,
            };
            let counted = match share {
                Share::Thread(_) => Unit::Thread.name(),
                Share::Warp(_) => Unit::Warp.name(),
                Share::Across(..) => "row",
                Share::Block(_) | Share::BlockOfWarps(_) => Unit::Block.name(),
            };
            let size = size.or(axis.is_none().then(|| "1".to_owned()));
            self.axes.push(Axis {
                size: size.ok_or(counted),
                items: String::new(),
                doubt,
            });
            shares.push(share);
        }

        // occ gives a block one thread along an axis whose `threadIdx` is never read.
        let own_items = |(position, &share): (usize, &Share)| match share {
            Share::Thread(items) => Some(items),
            Share::Warp(items) => Some(items),
            Share::Across(_, items) if self.block == Block::WarpRows => Some(items),
            Share::Block(items) if position > 0 && self.side(position) == "1" => Some(items),
            _ => None,
        };
        let own: Option<Vec<_>> = shares.iter().enumerate().map(own_items).collect();
        let is_by_warps = matches!(shares.first(), Some(Share::Warp(_) | Share::Across(..)));
        let own = own.filter(|own| !is_by_warps || own[1..].iter().all(|&it| it == 1));
        if own.is_none()
            && matches!(shares[0], Share::Thread(_) | Share::Warp(_))
            && matches!(self.block, Block::Open { .. })
        {
            self.block = Block::Asked(axes.len());
        }
        self.unit = match own {
            Some(_) if is_by_warps => Unit::Warp,
            Some(_) => Unit::Thread,
            None => Unit::Block,
        };
        for (position, share) in shares.into_iter().enumerate() {
            self.axes[position].items = match (&own, share) {
                (Some(own), _) => own[position].to_string(),
                (_, Share::Thread(items)) => scaled(&self.side(position), items, 1),
                (_, Share::Warp(items)) => scaled(&self.side(0), items, WARP),
                (_, Share::Across(side, items)) => scaled(&self.side(side.into()), items, 1),
                (_, Share::Block(items) | Share::BlockOfWarps(items)) => items.to_string(),
            };
        }
    }

    /// The threads of a block along an axis. One that occ chooses for a block's items lies along x.
    fn side(&self, axis: usize) -> String {
        match &self.block {
            Block::Fixed(sides) if axis < sides.len() => sides[axis].clone(),
            Block::Asked(1) if axis == 0 => self.block_name.clone(),
            &Block::Asked(sides) if axis < sides => format!("{}.{axis}", self.block_name),
            _ => "1".to_owned(),
        }
    }

    /// `names` has those of the binding's other parameters.
    pub fn write(&self, names: &mut Names) -> Written {
        let mut written = Written::default();
        self.write_extent(names, &mut written);
        let doubts = self.block_doubt.iter().chain(&self.doubts);
        written.doubts.extend(doubts.cloned());
        let Written { keys, host, doubts } = &mut written;
        match &self.block {
            Block::Open { most, is_pow2 } => {
                keys.extend(most.iter().map(|most| format!("max_block = {most}")));
                keys.extend(is_pow2.then(|| "pow2_block".to_owned()));
            }
            Block::WarpRows => keys.push(format!("block = ({WARP}, _)")),
            Block::Fixed(sides) => keys.push(format!("block = {}", tuple(sides))),
            Block::Asked(sides) => {
                let ty = ["u32", "(u32, u32)", "(u32, u32, u32)"][sides - 1];
                keys.push(format!("block = {}", self.block_name));
                host.push((self.block_name.clone(), ty));
            }
        }
        if self.has_smem {
            let name = names.of_value(Some("smem_bytes"), 0);
            if matches!(self.block, Block::Open { .. } | Block::WarpRows) {
                doubts.push(
                    "if its shared memory depends on the block, write `smem_fn` for `smem`"
                        .to_owned(),
                );
            }
            keys.push(format!("smem = {name}"));
            host.push((name, "usize"));
        }
        if self.needs_cluster {
            doubts.push("it must be launched in clusters; choose their shape".to_owned());
            keys.push("cluster = 1".to_owned());
        }
        if self.is_cooperative {
            doubts.push("`cooperative` is a guess: it seems to wait for its whole grid".to_owned());
            keys.push("cooperative".to_owned());
        }
        keys.extend(self.is_empty.then(|| "allow(empty)".to_owned()));
        written
    }

    fn write_extent(&self, names: &mut Names, Written { keys, host, doubts }: &mut Written) {
        doubts.extend(self.axes.iter().filter_map(|axis| axis.doubt.clone()));
        match &self.axes[..] {
            [] => return keys.push("grid = 1".to_owned()),
            // It keeps the `extent` parameter that every binding without `over` has.
            [
                Axis {
                    size: Err(unit), ..
                },
            ] => doubts.push(format!(
                "state `over`, or else the caller passes an `extent` of {unit}s"
            )),
            axes => {
                let size = |(axis, letter): (&Axis, char)| {
                    axis.size.clone().unwrap_or_else(|unit| {
                        let name = names.of_value(Some(&format!("{unit}s_{letter}")), 0);
                        host.push((name.clone(), "usize"));
                        name
                    })
                };
                let sizes = Vec::from_iter(axes.iter().zip(AXES).map(size));
                keys.push(format!("over = {}", tuple(&sizes)));
                if axes.iter().any(|axis| axis.size.is_err()) {
                    doubts.push("state the sizes in `over` that the caller now passes".to_owned());
                }
            }
        }
        let mut items = Vec::from_iter(self.axes.iter().map(|axis| axis.items.clone()));
        if self.unit == Unit::Warp {
            items.truncate(1);
        }
        if self.unit != Unit::Thread || items.iter().any(|it| it != "1") {
            keys.push(format!(
                "items_per_{} = {}",
                self.unit.name(),
                tuple(&items)
            ));
        }
        keys.extend(self.grid_stride.then(|| "grid_stride".to_owned()));
    }
}

fn tuple(parts: &[String]) -> String {
    match parts {
        [only] => only.clone(),
        _ => format!("({})", parts.join(", ")),
    }
}

/// An expression for `factor * times / by`.
pub fn scaled(factor: &str, times: u32, by: u32) -> String {
    if let Ok(number) = factor.parse::<u64>() {
        return (number * u64::from(times) / u64::from(by))
            .max(1)
            .to_string();
    }
    let part = |operator, number| match number {
        1 => String::new(),
        _ => format!(" {operator} {number}"),
    };
    format!("{factor}{}{}", part('/', by), part('*', times))
}
