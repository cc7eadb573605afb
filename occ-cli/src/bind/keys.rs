//! The keys that describe how a kernel must be launched.

use occ_image::Entry;
use occ_image::body::{Answer, Binding, Facts, FindingKind, review, shape};

use super::names::Names;
use crate::output::printable;

/// Each axis, with a name for its size, and another in case the kernel has a parameter of that name.
const AXES: [(char, [&str; 2]); 3] = [
    ('x', ["width", "threads_x"]),
    ('y', ["height", "threads_y"]),
    ('z', ["depth", "threads_z"]),
];

/// The keys of one binding, apart from `name`.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Keys {
    pub keys: Vec<String>,
    /// The `#[host]` parameters that the keys read, with their types.
    pub host: Vec<(String, &'static str)>,
    pub doubts: Vec<String>,
}

impl Keys {
    /// `names` has those of the kernel's own parameters.
    pub fn new(entry: &Entry, facts: Option<&Facts>, names: &mut Names) -> Self {
        let mut keys = Self::default();
        if let Some(facts) = facts {
            keys.extent(facts, names);
            keys.smem(facts, names);
        }
        match (entry.required_threads, facts) {
            (Some(block), _) => keys.keys.push(format!("block = {}", shape(block))),
            (None, Some(facts)) => keys.block(entry, facts, names),
            (None, None) => {}
        }
        if entry.explicit_cluster && entry.cluster.is_none() {
            keys.doubt("it must be launched in clusters; choose their shape");
            keys.keys.push("cluster = 1".to_owned());
        }
        keys
    }

    /// A kernel with no code draws a finding if its binding has an output.
    pub fn allow_if_empty(&mut self, facts: &Facts) {
        if let Some(target) = &facts.empty_for {
            self.doubt(format!(
                "it has no code for {}; compile it for the GPU that it needs, and remove `allow`",
                printable(target)
            ));
            self.keys.push("allow(empty)".to_owned());
        }
    }

    fn doubt(&mut self, doubt: impl Into<String>) {
        self.doubts.push(doubt.into());
    }

    /// Adds a `#[host]` parameter, and gives its name.
    fn host(&mut self, wanted: &str, ty: &'static str, names: &mut Names) -> String {
        let name = names.of_value(Some(wanted), 0);
        self.host.push((name.clone(), ty));
        name
    }

    /// A kernel of one axis keeps the `extent` parameter that every binding without `over` has.
    fn extent(&mut self, facts: &Facts, names: &mut Names) {
        let in_grid = facts
            .axes
            .each_ref()
            .map(|axis| axis.ctaid == Answer::Yes || axis.needed == Answer::Yes);
        if let Some(last @ 1..) = in_grid.iter().rposition(|&used| used) {
            let is_taken = AXES.iter().any(|(_, [name, _])| names.has(name));
            let mut sizes = Vec::new();
            for (position, (_, size)) in AXES.into_iter().enumerate().take(last + 1) {
                sizes.push(match position == 0 || in_grid[position] {
                    true => self.host(size[usize::from(is_taken)], "usize", names),
                    false => "1".to_owned(),
                });
            }
            self.keys.push(format!("over = ({})", sizes.join(", ")));
        }
        // The key promises a loop on every axis.
        let mut axes = facts.axes.iter().filter(|axis| axis.ctaid != Answer::No);
        if facts.strides == Answer::Yes
            && axes.all(|axis| axis.nctaid == Answer::Yes && axis.needed != Answer::Yes)
        {
            self.keys.push("grid_stride".to_owned());
        }
    }

    fn smem(&mut self, facts: &Facts, names: &mut Names) {
        match facts.dynamic_smem {
            Answer::Yes => {
                let name = self.host("smem_bytes", "usize", names);
                self.keys.push(format!("smem = {name}"));
            }
            Answer::Unknown => self.doubt("add `smem` if it uses dynamic shared memory"),
            Answer::No => {}
        }
    }

    fn block(&mut self, entry: &Entry, facts: &Facts, names: &mut Names) {
        let without_block = Binding {
            kernel: &entry.name,
            has_smem: true,
            ..Binding::PLAIN
        };
        let review = review(entry, Some(facts), &without_block);
        let stepped = review.remedies.block_step.map(|threads| [threads, 1, 1]);
        if let Some(block) = review.remedies.block.or(stepped) {
            return self.keys.push(format!("block = {}", shape(block)));
        }
        let is_built_in = review
            .findings
            .iter()
            .any(|finding| finding.kind == FindingKind::Block);
        let mut axes = facts.axes.iter().zip(AXES).skip(1);
        let evidence = match (
            facts.block.filter(|_| is_built_in),
            axes.find(|(axis, _)| axis.tid == Answer::Yes && axis.ctaid == Answer::No),
        ) {
            (Some(block), _) => format!("has {} built into its indices", shape(block.threads)),
            (_, Some((_, (name, _)))) => {
                format!("reads `threadIdx.{name}` but not `blockIdx.{name}`")
            }
            _ => return,
        };
        self.doubt(format!(
            "it {evidence}; state the `block` that it was written for"
        ));
        let name = self.host("block", "(u32, u32, u32)", names);
        self.keys.push(format!("block = {name}"));
    }
}
