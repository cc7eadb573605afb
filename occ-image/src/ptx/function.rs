//! Parses an entry or a function into statements.

use std::collections::HashMap;
use std::ops::Range;

use super::declaration::{Space, Type, Variable};
use super::header::Header;
use super::lexer::{Lexer, is_word};
use super::operands::{Names, Register};
use super::outline::{Item, ItemKind, Linkage};
use super::statement::{Guard, Loc, Operand, Statement};

/// A branch finds no label that is declared more scopes out than this.
const MAX_SCOPES_OUT: usize = 64;

/// The parsed body of an entry or a function. Ranges are bytes of the module's text.
#[derive(Clone, Debug)]
pub struct Function<'a> {
    /// Its symbol.
    pub name: &'a str,
    /// Its parameters, each a `Variable`, or a `Register` in hand-written PTX.
    pub params: Vec<Operand<'a>>,
    /// Its return values, likewise.
    pub returns: Vec<Operand<'a>>,
    /// Its parameter list, with the parentheses. If it has none, the empty range after its name.
    pub param_list: Range<usize>,
    /// Its braces, and what is between them.
    pub body: Range<usize>,
    /// The registers that it uses.
    pub registers: Vec<Register<'a>>,
    /// Its parameters, and its variables of every scope, apart from registers.
    pub variables: Vec<Variable>,
    /// Its labels, in the order of the text.
    pub labels: Vec<Label<'a>>,
    /// Its statements, in the order of the text.
    pub statements: Vec<Statement<'a>>,
}

/// A place that a branch may go to.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Label<'a> {
    /// Its name, which other scopes may use too.
    pub name: &'a str,
    /// The position of the instruction after it, or the number of instructions if there is none.
    pub statement: usize,
    /// Its text, with the colon.
    pub range: Range<usize>,
}

impl<'a> Function<'a> {
    pub(super) fn parse(text: &'a str, item: &Item) -> Self {
        let body = item.body.clone().unwrap_or(item.range.end..item.range.end);
        let mut parser = Parser {
            text,
            lexer: Lexer::new(&text.as_bytes()[..body.end], body.start),
            names: Names::new(text, item.range.len()),
            labels: Vec::new(),
            statements: Vec::new(),
            loc: None,
            inner_loc: None,
            lacks_line: false,
            inlined: HashMap::new(),
            scope: 0,
            parents: vec![0],
            label_names: HashMap::new(),
            target_lists: HashMap::new(),
            branches: Vec::new(),
        };
        let (mut lexer, mut header) = (
            Lexer::new(text.as_bytes(), item.range.start),
            Header::default(),
        );
        if item.linkage != Linkage::Internal {
            lexer.advance();
        }
        lexer.advance();
        // The outline has read it once, so it has no mistake.
        _ = header.read(&mut lexer, item.kind == ItemKind::Entry);
        let returns = parser.parameters(header.returns);
        let params = parser.parameters(header.params);
        parser.statements();
        parser.resolve_branches();
        Self {
            name: &text[item.name.clone()],
            params,
            returns,
            param_list: header.param_list,
            body,
            registers: parser.names.registers,
            variables: parser.names.variables,
            labels: parser.labels,
            statements: parser.statements,
        }
    }
}

struct Parser<'a> {
    text: &'a str,
    lexer: Lexer<'a>,
    names: Names<'a>,
    labels: Vec<Label<'a>>,
    statements: Vec<Statement<'a>>,
    loc: Option<Loc>,
    inner_loc: Option<Loc>,
    lacks_line: bool,
    /// For each file, line and column of inlined code, the `loc` and `inner_loc` of its latest call.
    inlined: HashMap<[u64; 3], (Loc, Loc)>,
    /// Scopes are numbered as they open.
    scope: usize,
    parents: Vec<usize>,
    label_names: HashMap<(usize, &'a str), usize>,
    /// The `.branchtargets` after a label.
    target_lists: HashMap<usize, Vec<Operand<'a>>>,
    /// Each branch's instruction and scope. A label may come after its use.
    branches: Vec<(usize, usize)>,
}

impl<'a> Parser<'a> {
    fn parameters(&mut self, declared: Vec<Variable>) -> Vec<Operand<'a>> {
        let declare = |variable: Variable| {
            let name = &self.text[variable.name.clone()];
            self.names.declare(variable);
            self.names.resolve(name)
        };
        declared.into_iter().map(declare).collect()
    }

    fn statements(&mut self) {
        loop {
            match self.lexer.first() {
                0 => return,
                b'{' => {
                    self.names.enter();
                    self.parents.push(self.scope);
                    self.scope = self.parents.len() - 1;
                    self.lexer.advance();
                }
                b'}' => {
                    self.names.leave();
                    self.scope = self.parents[self.scope];
                    self.lexer.advance();
                }
                b';' => self.lexer.advance(),
                b'.' => self.directive(),
                _ => self.instruction(),
            }
        }
    }

    fn directive(&mut self) {
        let start = self.lexer.offset();
        match self.lexer.token() {
            b".loc" => _ = self.loc(),
            b".file" => self.lexer.skip_line(),
            b".loc_intermediate" => {
                self.lexer.advance();
                while self.lexer.eat_integer().is_some() {}
            }
            b".pragma" | b".callprototype" | b".calltargets" => _ = self.rest_of_statement(),
            b".branchtargets" => {
                self.lexer.advance();
                let targets = self.names.operands(&mut self.lexer, 0);
                self.target_lists
                    .insert(self.labels.len().wrapping_sub(1), targets);
            }
            _ => match Variable::read_all(&mut self.lexer) {
                Ok(all) => all.into_iter().for_each(|one| self.names.declare(one)),
                Err(_) => self.unreadable(start),
            },
        }
    }

    /// `.loc 1 20 5, function_name label, inlined_at 1 40 3`
    fn loc(&mut self) -> Option<()> {
        let place = |lexer: &mut Lexer<'_>| {
            lexer.advance();
            Some([
                lexer.eat_integer()?,
                lexer.eat_integer()?,
                lexer.eat_integer()?,
            ])
        };
        let line = |[file, line, _]: [u64; 3]| {
            let (file, line) = (u32::try_from(file).ok()?, u32::try_from(line).ok()?);
            (line > 0).then_some(Loc { file, line })
        };
        let here = place(&mut self.lexer)?;
        self.lacks_line = here[1] == 0;
        if !self.lexer.eat_mark(b',') {
            self.inlined.remove(&here);
            self.loc = line(here).or(self.loc);
            self.inner_loc = line(here).or(self.inner_loc);
            return Some(());
        }
        while !matches!(self.lexer.first(), b',' | b';' | 0) {
            self.lexer.advance();
        }
        self.lexer.eat_mark(b',').then_some(())?;
        let caller = place(&mut self.lexer)?;
        let own = line(caller).map(|it| (it, it));
        let (outer, callers) = self.inlined.get(&caller).copied().or(own)?;
        let inner = (line(here).filter(|it| it.file == outer.file)).unwrap_or(callers);
        self.inlined.insert(here, (outer, inner));
        (self.loc, self.inner_loc) = (Some(outer), Some(inner));
        Some(())
    }

    fn instruction(&mut self) {
        let start = self.lexer.offset();
        let mut guard = None;
        if self.lexer.eat_mark(b'@') {
            let negated = self.lexer.eat_mark(b'!');
            let Some(Operand::Register(register)) = self.word().map(|p| self.names.resolve(p))
            else {
                return self.unreadable(start);
            };
            guard = Some(Guard { register, negated });
        }
        let opcode_start = self.lexer.offset();
        let Some(opcode) = self.word() else {
            return self.unreadable(start);
        };
        if self.lexer.eat_mark(b':') {
            self.label_names
                .insert((self.scope, opcode), self.labels.len());
            return self.labels.push(Label {
                name: opcode,
                statement: self.statements.len(),
                range: start..self.lexer.previous_end(),
            });
        }

        let (mut modifiers, mut ty, mut space, mut lanes) = (Vec::new(), None, None, 1);
        while self.lexer.first() == b'.' {
            self.lexer.take_qualifiers();
            let modifier = &self.text[self.lexer.offset() + 1..self.lexer.end()];
            let bytes = modifier.as_bytes();
            if let [b'v', count @ (b'2' | b'4' | b'8')] = bytes {
                lanes = count - b'0';
            } else if let named @ Some(_) = Type::named(bytes) {
                ty = named;
            } else if space.is_none() {
                space = Space::named(bytes);
            }
            modifiers.push(modifier);
            self.lexer.advance();
        }
        let operands = self.names.operands(&mut self.lexer, 0);
        if !self.lexer.eat_mark(b';') {
            return self.unreadable(start);
        }
        if matches!(opcode.as_bytes(), b"bra" | b"brx") {
            self.branches.push((self.statements.len(), self.scope));
        }
        self.statements.push(Statement {
            guard,
            opcode,
            modifiers,
            ty,
            space,
            lanes,
            operands,
            range: start..self.lexer.previous_end(),
            opcode_start,
            loc: self.loc,
            inner_loc: self.inner_loc,
            lacks_line: self.lacks_line,
        });
    }

    fn word(&mut self) -> Option<&'a str> {
        if !is_word(self.lexer.first()) {
            return None;
        }
        let word = &self.text[self.lexer.offset()..self.lexer.end()];
        self.lexer.advance();
        Some(word)
    }

    /// Goes past the `;`, and gives the end of the statement.
    fn rest_of_statement(&mut self) -> usize {
        while self.lexer.first() != 0 && !self.lexer.eat_mark(b';') {
            self.lexer.advance();
        }
        self.lexer.previous_end()
    }

    fn unreadable(&mut self, start: usize) {
        let end = self.rest_of_statement();
        self.statements.push(Statement {
            guard: None,
            opcode: "",
            modifiers: Vec::new(),
            ty: None,
            space: None,
            lanes: 1,
            operands: Vec::new(),
            range: start..end,
            opcode_start: start,
            loc: self.loc,
            inner_loc: self.inner_loc,
            lacks_line: self.lacks_line,
        });
    }

    fn resolve_branches(&mut self) {
        let resolve = |operand: &Operand<'a>, scope: usize| {
            let (Operand::Symbol(name, 0) | Operand::Special(name)) = *operand else {
                return None;
            };
            std::iter::successors(Some(scope), |&scope| Some(self.parents[scope]))
                .take(MAX_SCOPES_OUT)
                .find_map(|scope| self.label_names.get(&(scope, name)).copied())
        };
        for &(at, scope) in &self.branches {
            let instruction = &mut self.statements[at];
            let Some(target) = instruction.operands.last_mut() else {
                continue;
            };
            let Some(label) = resolve(target, scope) else {
                continue;
            };
            if instruction.opcode == "bra" {
                *target = Operand::Label(label);
            } else if let Some(list) = self.target_lists.remove(&label) {
                // A list is given out once, so that many uses cannot multiply a long one.
                let labels = list
                    .iter()
                    .map(|name| resolve(name, scope).map(Operand::Label));
                if let Some(labels) = labels.collect() {
                    *target = Operand::List(labels);
                }
            }
        }
    }
}
