//! Finds the top-level items of a module, without parsing their bodies.

use std::ops::Range;

use super::declaration::Variable;
use super::header::{After, Header};
use super::lexer::{Lexer, is_word, skip_inert};
use super::scan::next_stop;

/// One top-level item. Ranges are bytes of [`Module::text`](super::module::Module::text).
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Item {
    /// What it is.
    pub kind: ItemKind,
    /// Its name; empty if it has none.
    pub name: Range<usize>,
    /// Who else sees it.
    pub linkage: Linkage,
    /// From its first directive to its last token. The variables of one declaration share a range.
    pub range: Range<usize>,
    /// The braces of an entry, a function or a section, and what is between them.
    pub body: Option<Range<usize>>,
}

impl Item {
    /// Whether it only declares a symbol that may be defined elsewhere.
    pub fn is_declaration(&self) -> bool {
        self.kind == ItemKind::Prototype || self.linkage == Linkage::Extern
    }
}

/// The kinds of top-level item.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ItemKind {
    /// `.version`, `.target`, `.address_size` or `.pragma`.
    Directive,
    /// A kernel, with its body.
    Entry,
    /// A `.func`, with its body.
    Func,
    /// An entry or a function with no body.
    Prototype,
    /// `.alias name, target;`
    Alias {
        /// The name of the function that it stands for.
        target: Range<usize>,
    },
    /// A variable of the module.
    Variable(Variable),
    /// `.file`. The item's name is the path, without its quotes.
    File {
        /// The number by which `.loc` refers to it.
        number: u32,
    },
    /// A `.section` of debugging data, or a line of `@@DWARF`.
    Section,
    /// Text that this reader does not understand.
    Unknown,
}

/// The linking directive of an item.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Linkage {
    /// It has none.
    Internal,
    /// `.visible`.
    Visible,
    /// `.extern`.
    Extern,
    /// `.weak`.
    Weak,
    /// `.common`.
    Common,
}

pub(super) fn read(text: &[u8]) -> Vec<Item> {
    let mut items = Vec::new();
    let mut lexer = Lexer::new(text, 0);
    while !lexer.token().is_empty() {
        let start = lexer.offset();
        let mut item = Item {
            kind: ItemKind::Unknown,
            name: start..start,
            linkage: linkage(&mut lexer),
            range: start..start,
            body: None,
        };
        let mut variables = Vec::new();
        let known = match lexer.token() {
            b".global" | b".const" | b".shared" | b".local" | b".tex" | b".attribute" => {
                Variable::read_all(&mut lexer)
                    .ok()
                    .map(|all| variables = all)
            }
            _ => read_item(text, &mut lexer, &mut item),
        };
        if known.is_none() {
            item.kind = ItemKind::Unknown;
            skip_unknown(text, &mut lexer, start);
        }
        item.range.end = lexer.previous_end();
        if variables.is_empty() {
            items.push(item);
            continue;
        }
        items.extend(variables.into_iter().map(|variable| Item {
            name: variable.name.clone(),
            kind: match variable.count {
                None => ItemKind::Variable(variable),
                Some(_) => ItemKind::Unknown,
            },
            ..item.clone()
        }));
    }
    items
}

fn linkage(lexer: &mut Lexer<'_>) -> Linkage {
    let linkage = match lexer.token() {
        b".visible" => Linkage::Visible,
        b".extern" => Linkage::Extern,
        b".weak" => Linkage::Weak,
        b".common" => Linkage::Common,
        _ => return Linkage::Internal,
    };
    lexer.advance();
    linkage
}

fn read_item<'a>(text: &'a [u8], lexer: &mut Lexer<'a>, item: &mut Item) -> Option<()> {
    let keyword = lexer.token();
    if keyword == b"@" {
        lexer.skip_line();
        item.kind = ItemKind::Section;
        return Some(());
    }
    if !keyword.starts_with(b".") {
        return None;
    }
    lexer.advance();
    item.kind = match keyword {
        b".entry" => return function(text, lexer, item, ItemKind::Entry),
        b".func" => return function(text, lexer, item, ItemKind::Func),
        b".version" => {
            lexer.eat_integer()?;
            lexer.advance();
            ItemKind::Directive
        }
        b".target" | b".address_size" | b".pragma" => {
            lexer.advance();
            while lexer.eat_mark(b',') {
                lexer.advance();
            }
            lexer.eat_mark(b';');
            ItemKind::Directive
        }
        b".alias" => {
            item.name = lexer.name("a name").ok()?;
            lexer.eat_mark(b',').then_some(())?;
            let target = lexer.name("a name").ok()?;
            lexer.eat_mark(b';').then_some(ItemKind::Alias { target })?
        }
        b".file" => {
            let number = u32::try_from(lexer.eat_integer()?).ok()?;
            // clang may give the directory and the file as two strings.
            while let [b'"', .., b'"'] = lexer.token() {
                item.name = lexer.offset() + 1..lexer.end() - 1;
                lexer.advance();
            }
            while lexer.eat_mark(b',') {
                lexer.eat_integer()?;
            }
            ItemKind::File { number }
        }
        b".section" => {
            (lexer.first() == b'.' || is_word(lexer.first())).then_some(())?;
            item.name = lexer.offset()..lexer.end();
            lexer.advance();
            item.body = Some(braces(text, lexer)?);
            ItemKind::Section
        }
        b".nv_intermediate_source_section" => {
            item.body = Some(source_section(text, lexer)?);
            ItemKind::Section
        }
        _ => return None,
    };
    Some(())
}

fn function<'a>(
    text: &'a [u8],
    lexer: &mut Lexer<'a>,
    item: &mut Item,
    kind: ItemKind,
) -> Option<()> {
    let mut header = Header::default();
    let after = header.read(lexer, kind == ItemKind::Entry);
    item.name = if header.name.is_empty() {
        item.name.clone()
    } else {
        header.name
    };
    (item.kind, item.body) = match after.ok()? {
        After::Body => (kind, Some(braces(text, lexer)?)),
        After::Semicolon => (ItemKind::Prototype, None),
        After::Function => return None,
    };
    Some(())
}

/// Steps over a pair of braces. If they never close, it goes to the end of the text.
fn braces<'a>(text: &'a [u8], lexer: &mut Lexer<'a>) -> Option<Range<usize>> {
    (lexer.first() == b'{').then_some(())?;
    let (start, len) = (lexer.offset(), text.len());
    let (mut at, mut depth) = (start + 1, 1_usize);
    while depth > 0 {
        at = next_stop(text, at);
        if at == len {
            break;
        }
        match text[at] {
            b'{' => (at, depth) = (at + 1, depth + 1),
            b'}' => (at, depth) = (at + 1, depth - 1),
            b'y' => at += 1,
            _ => at = skip_inert(text, at).unwrap_or(len),
        }
    }
    *lexer = Lexer::new(text, at);
    (depth == 0).then_some(start..at)
}

/// Like `braces`, but any bytes may stand between `.source_begin` and `.source_end`.
fn source_section<'a>(text: &'a [u8], lexer: &mut Lexer<'a>) -> Option<Range<usize>> {
    (lexer.first() == b'{').then_some(())?;
    let (start, mut depth) = (lexer.offset(), 0_usize);
    loop {
        match lexer.token() {
            b"" => return None,
            b"{" => depth += 1,
            b"}" => depth -= 1,
            b".source_begin" => {
                let length = memchr::memmem::find(&text[lexer.end()..], b".source_end");
                *lexer = Lexer::new(text, length.map_or(text.len(), |n| lexer.end() + n));
            }
            _ => {}
        }
        lexer.advance();
        if depth == 0 {
            return Some(start..lexer.previous_end());
        }
    }
}

/// Goes past the next `;` or pair of braces, or up to the next function after `start`.
fn skip_unknown<'a>(text: &'a [u8], lexer: &mut Lexer<'a>, start: usize) {
    loop {
        match lexer.token() {
            b"" => return,
            b";" => return lexer.advance(),
            b"{" => {
                braces(text, lexer);
                return;
            }
            b".entry" | b".func" | b".visible" if lexer.offset() > start => return,
            _ => lexer.advance(),
        }
    }
}
