//! A PTX file: its text and its outline.

use std::collections::{HashMap, HashSet};
use std::fmt;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use super::declaration::{Space, Variable};
use super::entry::validate;
use super::function::Function;
use super::lexer::{Lexer, is_word};
use super::outline::{self, Item, ItemKind};
use super::text::decode;
use crate::format::MAX_IMAGE_BYTES;
use crate::source::Declarations;

/// The text of a PTX file and its top-level items. An item is known by its position among them.
pub struct Module {
    /// The text is this range of it. A `Loadable` may share it.
    buffer: Arc<String>,
    range: Range<usize>,
    items: Vec<Item>,
    /// The item that defines each symbol, or else the first that declares it.
    symbols: HashMap<Box<str>, usize>,
    files: HashMap<u32, usize>,
    /// Whether any symbol starts with `%`. If none does, most words of a body need no look-up.
    any_like_registers: bool,
    declarations: Arc<Declarations>,
    /// By item, once they are asked for.
    references: Vec<OnceLock<Box<[usize]>>>,
}

impl Module {
    /// Outlines an image, in time linear in its size. `None` if it is not PTX.
    pub fn parse(image: &[u8]) -> Option<Self> {
        if image.len() > MAX_IMAGE_BYTES {
            return None;
        }
        let text = decode(image);
        validate(&text).ok()?;
        let text = match str::from_utf8(&text) {
            // The lossy conversion is much slower, even where it has nothing to replace.
            Ok(text) => text.to_owned(),
            Err(_) => String::from_utf8_lossy(&text).into_owned(),
        };
        let range = 0..text.len();
        Some(Self::of_text(Arc::new(text), range))
    }

    /// Outlines the decoded and validated PTX in a range of `buffer`.
    pub(crate) fn of_text(buffer: Arc<String>, range: Range<usize>) -> Self {
        let text = &buffer[range.clone()];
        let items = outline::read(text.as_bytes());
        let (mut symbols, mut files) = (HashMap::new(), HashMap::new());
        for (index, item) in items.iter().enumerate() {
            match item.kind {
                ItemKind::File { number } => _ = files.insert(number, index),
                ItemKind::Directive | ItemKind::Section | ItemKind::Unknown => {}
                _ => {
                    let known = symbols.entry(text[item.name.clone()].into());
                    let known = known.or_insert(index);
                    if items[*known].is_declaration() && !item.is_declaration() {
                        *known = index;
                    }
                }
            }
        }
        Self {
            any_like_registers: items
                .iter()
                .any(|item| text[item.name.clone()].starts_with('%')),
            declarations: Arc::new(Declarations::from_comment(text).unwrap_or_default()),
            references: vec![OnceLock::new(); items.len()],
            buffer,
            range,
            items,
            symbols,
            files,
        }
    }

    /// The decoded text, to which all ranges refer. Its lines are those of the image.
    pub fn text(&self) -> &str {
        &self.buffer[self.range.clone()]
    }

    /// What its source declares. That is empty unless `occ-build` made the image.
    pub fn declarations(&self) -> &Arc<Declarations> {
        &self.declarations
    }

    /// Every top-level item, in the order of the file. Only comments and blanks lie between them.
    pub fn items(&self) -> &[Item] {
        &self.items
    }

    /// The name of an item.
    pub fn name(&self, item: usize) -> &str {
        &self.text()[self.items[item].name.clone()]
    }

    /// The item that defines `symbol`, or else the first that declares it.
    pub fn find(&self, symbol: &str) -> Option<usize> {
        self.symbols.get(symbol).copied()
    }

    /// The `__device__` and `__constant__` variables, which the host can read and write, with their symbols.
    pub fn globals(&self) -> impl Iterator<Item = (&str, &Variable)> {
        let items = self.items.iter().enumerate();
        items.filter_map(|(index, item)| match &item.kind {
            ItemKind::Variable(it) if matches!(it.space, Space::Global | Space::Const) => {
                Some((self.name(index), it))
            }
            _ => None,
        })
    }

    /// Whether addresses have 64 bits. PTX assumes 32 unless told, and then any number could be one.
    pub(crate) fn has_wide_addresses(&self) -> bool {
        // It follows `.version` and `.target`.
        self.items.iter().take(8).any(|item| {
            let text = &self.text()[item.range.clone()];
            text.starts_with(".address_size") && text.ends_with("64")
        })
    }

    /// The path that `.file` gives for a number.
    pub fn file(&self, number: u32) -> Option<&str> {
        self.files.get(&number).map(|&item| self.name(item))
    }

    /// The other symbols that an item mentions, each once, as [`find`](Self::find) gives them.
    ///
    /// A local name that hides a symbol counts too, so there may be too many, but never too few.
    pub fn references(&self, item: usize) -> Vec<usize> {
        let found = self.references[item].get_or_init(|| self.find_references(item).into());
        found.to_vec()
    }

    fn find_references(&self, item: usize) -> Vec<usize> {
        let range = match &self.items[item].kind {
            ItemKind::Variable(variable) => variable.initializer.clone().unwrap_or_default(),
            _ => self.items[item].range.clone(),
        };
        let text = self.text();
        let mut lexer = Lexer::new(&text.as_bytes()[..range.end], range.start);
        let (mut found, mut seen) = (Vec::new(), HashSet::from([item]));
        while let first @ 1.. = lexer.first() {
            if is_word(first)
                && !first.is_ascii_digit()
                && (first != b'%' || self.any_like_registers)
                && let Some(other) = self.find(&text[lexer.offset()..lexer.end()])
                && seen.insert(other)
            {
                found.push(other);
            }
            lexer.advance();
        }
        found
    }

    /// Parses an entry or a function. `None` for an item of another kind.
    pub fn function(&self, item: usize) -> Option<Function<'_>> {
        let item = &self.items[item];
        matches!(item.kind, ItemKind::Entry | ItemKind::Func)
            .then(|| Function::parse(self.text(), item))
    }
}

impl fmt::Debug for Module {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Module")
            .field("items", &self.items.len())
            .finish_non_exhaustive()
    }
}
