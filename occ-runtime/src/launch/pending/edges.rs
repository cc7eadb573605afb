//! Which calls of a sequence wait for which.

/// The most calls in one graph, so that a position is a `u8`.
pub(super) const MAX_CALLS: usize = 256;

/// The order of a graph's nodes.
pub(super) struct Edges {
    /// For each call, those that it follows directly. No edge is implied by others.
    pub parents: Vec<Vec<u8>>,
    /// For each call, those that may run at the same time.
    pub beside: Vec<Vec<u8>>,
}

impl Edges {
    /// The fewest edges that order each pair for which `ordered(earlier, later)` holds.
    pub fn new(len: usize, ordered: impl Fn(usize, usize) -> bool) -> Self {
        assert!(len <= MAX_CALLS);
        let mut ancestors: Vec<[bool; MAX_CALLS]> = Vec::with_capacity(len);
        let (mut parents, mut beside) = (vec![Vec::new(); len], vec![Vec::new(); len]);
        for later in 0..len {
            let mut before = [false; MAX_CALLS];
            for earlier in (0..later).rev() {
                if before[earlier] {
                    continue;
                }
                if ordered(earlier, later) {
                    parents[later].push(earlier as u8);
                    before[earlier] = true;
                    let inherited = before.iter_mut().zip(&ancestors[earlier]);
                    inherited.for_each(|(ours, theirs)| *ours |= theirs);
                } else {
                    beside[later].push(earlier as u8);
                    beside[earlier].push(later as u8);
                }
            }
            ancestors.push(before);
        }
        Self { parents, beside }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_diamond_has_four_edges_and_one_pair_side_by_side() {
        let edges = Edges::new(4, |earlier, later| (earlier, later) != (1, 2));
        assert_eq!(edges.parents, [vec![], vec![0], vec![0], vec![2, 1]]);
        assert_eq!(edges.beside, [vec![], vec![2], vec![1], vec![]]);
    }

    #[test]
    fn an_order_that_others_imply_is_not_side_by_side() {
        let edges = Edges::new(MAX_CALLS, |earlier, later| earlier + 1 == later);
        assert_eq!(edges.parents[255], [254]);
        assert!(edges.beside.iter().all(Vec::is_empty));
    }
}
