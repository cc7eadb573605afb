//! The dominator tree, by the simple form of Lengauer and Tarjan's algorithm.

use super::ids::BlockId;

const NONE: usize = usize::MAX;

#[derive(Clone, Debug)]
pub(super) struct Dominators {
    /// The immediate dominator of each block.
    pub parents: Vec<Option<BlockId>>,
    /// Each block's position in a preorder of the tree, and the position after its subtree.
    pub spans: Vec<(u32, u32)>,
}

impl Dominators {
    /// Every block must come after its dominator.
    pub fn new(parents: Vec<Option<BlockId>>) -> Self {
        let mut sizes = vec![1; parents.len()];
        for (block, parent) in parents.iter().enumerate().rev() {
            if let Some(parent) = parent {
                sizes[parent.index()] += sizes[block];
            }
        }
        let (mut spans, mut free) = (Vec::new(), vec![0; parents.len()]);
        for (block, parent) in parents.iter().enumerate() {
            let start = parent.map_or(0, |parent| {
                free[parent.index()] += sizes[block];
                free[parent.index()] - sizes[block]
            });
            free[block] = start + 1;
            spans.push((start, start + sizes[block]));
        }
        Self { parents, spans }
    }

    pub fn dominates(&self, by: BlockId, block: BlockId) -> bool {
        let ((start, end), (at, _)) = (self.spans[by.index()], self.spans[block.index()]);
        start <= at && at < end
    }
}

/// The immediate dominator of each node but the first. Nodes are numbered in the preorder of a
/// depth-first search, whose tree `parents` gives.
pub(super) fn immediate(parents: &[usize], predecessors: &[Vec<usize>]) -> Vec<usize> {
    let count = parents.len();
    let mut forest = Forest {
        ancestors: vec![NONE; count],
        least: (0..count).collect(),
        semi: (0..count).collect(),
        path: Vec::new(),
    };
    let mut dominators = vec![0; count];
    let mut buckets = vec![Vec::new(); count];
    for node in (1..count).rev() {
        for &predecessor in &predecessors[node] {
            let least = forest.least(predecessor);
            forest.semi[node] = forest.semi[node].min(forest.semi[least]);
        }
        buckets[forest.semi[node]].push(node);
        let parent = parents[node];
        forest.ancestors[node] = parent;
        for waiting in std::mem::take(&mut buckets[parent]) {
            let least = forest.least(waiting);
            let is_lower = forest.semi[least] < forest.semi[waiting];
            dominators[waiting] = if is_lower { least } else { parent };
        }
    }
    for node in 1..count {
        if dominators[node] != forest.semi[node] {
            dominators[node] = dominators[dominators[node]];
        }
    }
    dominators
}

struct Forest {
    ancestors: Vec<usize>,
    least: Vec<usize>,
    semi: Vec<usize>,
    path: Vec<usize>,
}

impl Forest {
    /// The node with the least semidominator on the path to the root, which it compresses.
    fn least(&mut self, node: usize) -> usize {
        let mut at = node;
        while self.ancestors[at] != NONE && self.ancestors[self.ancestors[at]] != NONE {
            self.path.push(at);
            at = self.ancestors[at];
        }
        while let Some(below) = self.path.pop() {
            let above = self.ancestors[below];
            if self.semi[self.least[above]] < self.semi[self.least[below]] {
                self.least[below] = self.least[above];
            }
            self.ancestors[below] = self.ancestors[above];
        }
        self.least[node]
    }
}
