//! Finds dominators and loops, and puts the blocks in order.

use super::dominators::{self, Dominators};
use super::draft::Draft;
use super::error::Unreadable;
use super::ids::{BlockId, LoopId};
use super::kernel::{Loop, Terminator};

/// This bounds every walk over the loops around a block.
const MAX_LOOP_DEPTH: usize = 64;
const NONE: usize = usize::MAX;

pub(super) struct Graph {
    pub predecessors: Vec<Vec<BlockId>>,
    pub dominators: Dominators,
    pub loops: Vec<Loop>,
    pub in_loop: Vec<Option<LoopId>>,
    pub is_irreducible: bool,
}

/// Drops the blocks that nothing reaches, and orders the others as a kernel's are.
pub(super) fn arrange(draft: &mut Draft) -> Result<Graph, Unreadable> {
    for block in &mut draft.blocks {
        if let Terminator::Branch(_, [a, b]) = block.terminator
            && a == b
        {
            block.terminator = Terminator::Jump(a);
        }
    }
    let search = Search::run(draft);
    reorder(draft, &search.preorder);
    let predecessors: Vec<Vec<_>> = (predecessors(draft).iter())
        .map(|list| list.iter().map(|block| block.index()).collect())
        .collect();
    let immediate = dominators::immediate(&search.parents, &predecessors);
    let parent = |node: usize, position: &dyn Fn(usize) -> usize| {
        (node > 0).then(|| BlockId(position(immediate[node]) as u32))
    };
    let tree = Dominators::new(
        (0..immediate.len())
            .map(|it| parent(it, &|at| at))
            .collect(),
    );

    let (is_header, enclosing) = nest(&predecessors, &tree);
    let mut members = vec![Vec::new(); immediate.len() + 1];
    for &node in search.postorder.iter().rev() {
        members[enclosing[node].min(immediate.len())].push(node);
    }
    let (mut order, mut in_loop, mut loops) = (Vec::new(), Vec::new(), Vec::<Loop>::new());
    let mut open = vec![(None::<LoopId>, members[immediate.len()].iter())];
    while let Some((current, rest)) = open.last_mut() {
        let (mut current, here) = (*current, BlockId(order.len() as u32));
        let Some(&node) = rest.next() else {
            if let Some(closed) = current {
                loops[closed.index()].end = here;
            }
            open.pop();
            continue;
        };
        if is_header[node] {
            loops.push(Loop {
                header: here,
                end: here,
                parent: current,
                latches: Vec::new(),
                exits: Vec::new(),
            });
            current = Some(LoopId(loops.len() as u32 - 1));
            open.push((current, members[node].iter()));
            if open.len() > MAX_LOOP_DEPTH {
                return Err(Unreadable::TooIntricate);
            }
        }
        order.push(node);
        in_loop.push(current);
    }

    let positions = reorder(draft, &order);
    let parents = order.iter().map(|&it| parent(it, &|at| positions[at]));
    let mut graph = Graph {
        predecessors: self::predecessors(draft),
        dominators: Dominators::new(parents.collect()),
        loops,
        in_loop,
        is_irreducible: false,
    };
    graph.classify_edges();
    Ok(graph)
}

impl Graph {
    fn classify_edges(&mut self) {
        for (to, predecessors) in self.predecessors.iter().enumerate() {
            let to = BlockId(to as u32);
            for &from in predecessors {
                if from >= to {
                    match self.in_loop[to.index()] {
                        Some(closed) if self.dominators.dominates(to, from) => {
                            self.loops[closed.index()].latches.push(from);
                        }
                        _ => self.is_irreducible = true,
                    }
                }
                let mut around = self.in_loop[from.index()];
                while let Some(left) = around.map(|it| &mut self.loops[it.index()])
                    && !left.contains(to)
                {
                    left.exits.push((from, to));
                    around = left.parent;
                }
            }
        }
    }
}

/// A depth-first search from the first block.
struct Search {
    /// The blocks as they were found. The other lists hold positions in this one.
    preorder: Vec<usize>,
    parents: Vec<usize>,
    postorder: Vec<usize>,
}

impl Search {
    fn run(draft: &Draft) -> Self {
        let mut search = Self {
            preorder: vec![0],
            parents: vec![0],
            postorder: Vec::new(),
        };
        let mut is_found = vec![false; draft.blocks.len()];
        is_found[0] = true;
        // A branch's target is searched before the next statement, and so comes after it in the end.
        let successors = |block: usize| draft.blocks[block].terminator.successors().iter();
        let mut path = vec![(0, successors(0))];
        while let Some((node, rest)) = path.last_mut() {
            let node = *node;
            match rest.next().map(|next| next.index()) {
                Some(next) if is_found[next] => {}
                Some(next) => {
                    is_found[next] = true;
                    path.push((search.preorder.len(), successors(next)));
                    search.preorder.push(next);
                    search.parents.push(node);
                }
                None => {
                    search.postorder.push(node);
                    path.pop();
                }
            }
        }
        search
    }
}

/// Keeps the blocks of `order`, and gives the position to which each has moved.
fn reorder(draft: &mut Draft, order: &[usize]) -> Vec<usize> {
    let mut positions = vec![NONE; draft.blocks.len()];
    for (position, &block) in order.iter().enumerate() {
        positions[block] = position;
    }
    let mut blocks: Vec<_> = draft.blocks.drain(..).map(Some).collect();
    (draft.blocks).extend(order.iter().filter_map(|&block| blocks[block].take()));
    for block in &mut draft.blocks {
        for target in block.terminator.successors_mut() {
            target.0 = positions[target.index()] as u32;
        }
    }
    positions
}

fn predecessors(draft: &Draft) -> Vec<Vec<BlockId>> {
    let mut lists = vec![Vec::new(); draft.blocks.len()];
    for (from, block) in draft.blocks.iter().enumerate() {
        let from = BlockId(from as u32);
        for to in block.terminator.successors() {
            if lists[to.index()].last() != Some(&from) {
                lists[to.index()].push(from);
            }
        }
    }
    lists
}

/// Whether each node is a header, and the header of the innermost loop around it, other than its own.
fn nest(predecessors: &[Vec<usize>], tree: &Dominators) -> (Vec<bool>, Vec<usize>) {
    let count = predecessors.len();
    let (mut is_header, mut enclosing) = (vec![false; count], vec![NONE; count]);
    // A union-find forest, whose roots are the outermost loops found so far.
    let mut merged: Vec<_> = (0..count).collect();
    for header in (0..count).rev() {
        let is_latch = |&node: &usize| tree.dominates(BlockId(header as u32), BlockId(node as u32));
        let mut pending: Vec<_> = predecessors[header]
            .iter()
            .copied()
            .filter(is_latch)
            .collect();
        is_header[header] = !pending.is_empty();
        while let Some(mut node) = pending.pop() {
            while merged[node] != node {
                merged[node] = merged[merged[node]];
                node = merged[node];
            }
            if node != header {
                (merged[node], enclosing[node]) = (header, header);
                pending.extend(&predecessors[node]);
            }
        }
    }
    (is_header, enclosing)
}
