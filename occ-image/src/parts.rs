//! Cuts large PTX into parts, so that the driver compiles only the entries that are called.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use memchr::memmem;

use crate::loadable::Loadable;
use crate::ptx::{Item, ItemKind, Linkage, Module, Space};

/// Smaller PTX is compiled whole.
const MIN_IMAGE_BYTES: usize = 256 << 10;
/// Starting the compiler takes about as long as compiling this much PTX.
const LOAD_COST_BYTES: usize = 8 << 10;
/// Parts may waste one part in this many of a whole load, before all that is left becomes one part.
const WASTE_DIVISOR: usize = 4;
/// After this many searches of the text, it is cheaper to list the references of every item.
const MAX_SEARCHES: usize = 32;

/// How compilers name the strings and tables that they make. Nothing writes these.
const CONSTANT_PREFIXES: [&str; 5] = ["$str", "_$_str", "__unnamed_", "__cudart_", "__const_$_"];

/// The parts of one PTX image. Each is a module of its own, made when one of its symbols is asked for.
///
/// A variable that a kernel or the host can write lies in exactly one part, with every entry that
/// can reach it. Functions and constants are repeated in each part that needs them.
#[derive(Debug)]
pub struct Parts {
    module: Arc<Module>,
    /// The items of each part, apart from those that every part has.
    parts: Vec<BTreeSet<usize>>,
    /// For each item, the first part that has it.
    first_part: Vec<Option<usize>>,
    /// The cost of loading the parts so far beyond that of compiling each item once, in bytes of PTX.
    waste: usize,
    searches: usize,
    /// For each item, those that mention it. It is made only once searching has become too slow.
    mentions: Option<HashMap<usize, Vec<usize>>>,
}

impl Parts {
    /// `None` if the image should be loaded whole: it is small, or may not survive a cut.
    pub fn new(module: Arc<Module>) -> Option<Self> {
        if module.text().len() < MIN_IMAGE_BYTES || !can_be_cut(&module) {
            return None;
        }
        Some(Self {
            parts: Vec::new(),
            first_part: vec![None; module.items().len()],
            waste: 0,
            searches: 0,
            mentions: None,
            module,
        })
    }

    /// The part that holds the entry or variable `symbol`, or `None` if the image has no such symbol.
    ///
    /// Parts are numbered from 0 as they are made, and a symbol keeps its part.
    pub fn part_of(&mut self, symbol: &str) -> Option<usize> {
        let item = self.module.find(symbol)?;
        if self.first_part[item].is_none() {
            let mut items = self.needed_by(vec![item]);
            if self.waste > self.module.text().len() / WASTE_DIVISOR {
                items.extend(self.needed_by(self.left_over()));
            }
            self.add(items);
        }
        self.first_part[item]
    }

    /// The PTX of a part that `part_of` gave. It does not depend on the rest of the image.
    pub fn image(&self, part: usize) -> Loadable {
        self.cut(part, |_| 1)
    }

    /// The same, with each line at the number that it has in the image.
    pub fn numbered_image(&self, part: usize) -> Loadable {
        self.cut(part, |gap| memchr::memchr_iter(b'\n', gap).count())
    }

    /// `lines` gives the line ends to put in the place of text that is left out.
    fn cut(&self, part: usize, lines: fn(&[u8]) -> usize) -> Loadable {
        let text = self.module.text().as_bytes();
        let (mut cut, mut end) = (Vec::new(), 0);
        for (index, item) in self.module.items().iter().enumerate() {
            // A prototype goes with its definition.
            let definition = self.module.find(self.module.name(index));
            let is_needed = definition.is_some_and(|item| self.parts[part].contains(&item));
            if is_needed || is_in_every_part(item) {
                cut.resize(cut.len() + lines(&text[end..item.range.start]), b'\n');
                cut.extend_from_slice(&text[item.range.clone()]);
                cut.push(b' ');
                end = item.range.end;
            }
        }
        cut.push(b'\n');
        Loadable::of_ptx(&cut)
    }

    /// `roots`, all that they mention, and all that can reach a writable variable among those.
    fn needed_by(&mut self, roots: Vec<usize>) -> BTreeSet<usize> {
        let (mut needed, mut stateful) = (BTreeSet::new(), BTreeSet::new());
        let mut pending: Vec<_> = roots.into_iter().map(|item| (item, false)).collect();
        while let Some((item, reaches_variable)) = pending.pop() {
            if needed.insert(item) {
                let mentioned = self.module.references(item);
                pending.extend(mentioned.into_iter().map(|other| (other, false)));
            }
            if (reaches_variable || self.is_writable(item)) && stateful.insert(item) {
                pending.extend(self.users(item).into_iter().map(|user| (user, true)));
            }
        }
        needed
    }

    /// The items that mention `item`.
    fn users(&mut self, item: usize) -> Vec<usize> {
        let module = &self.module;
        let items = module.items();
        let is_symbol = |index: &usize| module.find(module.name(*index)) == Some(*index);
        self.searches += 1;
        if self.searches <= MAX_SEARCHES {
            let finder = memmem::Finder::new(module.name(item));
            let text = |index: usize| &module.text().as_bytes()[items[index].range.clone()];
            return (0..items.len())
                .filter(|&index| finder.find(text(index)).is_some())
                .filter(|index| is_symbol(index) && module.references(*index).contains(&item))
                .collect();
        }
        let mentions = self.mentions.get_or_insert_with(|| {
            let mut mentions = HashMap::<_, Vec<_>>::new();
            for user in (0..items.len()).filter(is_symbol) {
                for mentioned in module.references(user) {
                    mentions.entry(mentioned).or_default().push(user);
                }
            }
            mentions
        });
        mentions.get(&item).cloned().unwrap_or_default()
    }

    /// The host can write any variable by its name, also a `__constant__` one, so few are exempt.
    fn is_writable(&self, item: usize) -> bool {
        let ItemKind::Variable(variable) = &self.module.items()[item].kind else {
            return self.declares_global(item);
        };
        let name = self.module.name(item);
        let is_constant = variable.initializer.is_some()
            && CONSTANT_PREFIXES
                .iter()
                .any(|start| name.starts_with(start));
        matches!(variable.space, Space::Global | Space::Const) && !is_constant
    }

    /// Whether a function has a `.global` variable of its own, which its callers share.
    fn declares_global(&self, item: usize) -> bool {
        let text = &self.module.text()[self.module.items()[item].range.clone()];
        // In an instruction, as in `ld.global`, a name comes before the word.
        let follows_name = |at: usize| text[..at].ends_with(|c: char| c.is_ascii_alphanumeric());
        memmem::find_iter(text.as_bytes(), b".global").any(|at| !follows_name(at))
    }

    /// The entries that are in no part yet.
    fn left_over(&self) -> Vec<usize> {
        let items = self.module.items().iter().zip(&self.first_part).enumerate();
        items
            .filter(|(_, (item, part))| item.kind == ItemKind::Entry && part.is_none())
            .map(|(index, _)| index)
            .collect()
    }

    fn add(&mut self, part: BTreeSet<usize>) {
        let items = self.module.items();
        let repeated = |&(index, item): &(usize, &Item)| {
            is_in_every_part(item) || self.first_part[index].is_some() && part.contains(&index)
        };
        let repeated = items.iter().enumerate().filter(repeated);
        self.waste += LOAD_COST_BYTES + repeated.map(|(_, item)| item.range.len()).sum::<usize>();
        for &item in &part {
            self.first_part[item].get_or_insert(self.parts.len());
        }
        self.parts.push(part);
    }
}

fn is_in_every_part(item: &Item) -> bool {
    match &item.kind {
        ItemKind::Directive | ItemKind::File { .. } | ItemKind::Section => true,
        // The alignment of dynamic shared memory pads the static shared memory of every entry.
        ItemKind::Variable(variable) => {
            variable.space == Space::Shared && item.linkage == Linkage::Extern
        }
        _ => false,
    }
}

/// Whether every tie between items shows as a name in one of them.
fn can_be_cut(module: &Module) -> bool {
    let (text, items) = (module.text(), module.items());
    let is_understood = |(index, item): (usize, &Item)| match item.kind {
        ItemKind::Unknown => false,
        // Debugging data names the labels of every function. `-lineinfo` needs only strings.
        ItemKind::Section => {
            let body = item.body.clone().map(|body| &text[body]);
            module.name(index) == ".debug_str"
                || body.is_some_and(|body| body.trim_matches(['{', '}']).trim().is_empty())
        }
        _ => true,
    };
    // `.global .u32 a, b;` is two items in one range.
    let are_apart = |pair: &[Item]| pair[0].range.end <= pair[1].range.start;
    // One kernel may store a pointer to a function, and another call it.
    let calls_through_pointers = [".callprototype", ".calltargets"]
        .iter()
        .any(|directive| memmem::find(text.as_bytes(), directive.as_bytes()).is_some());

    items.iter().enumerate().all(is_understood)
        && items.windows(2).all(are_apart)
        && !calls_through_pointers
}
