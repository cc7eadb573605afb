//! Parses well-formed PTX as far as running it needs.

use std::collections::HashMap;
use std::ops::Range;

#[derive(Debug, Default)]
pub struct Module<'a> {
    pub variables: Vec<Variable<'a>>,
    pub functions: Vec<Function<'a>>,
}

#[derive(Debug)]
pub struct Variable<'a> {
    pub name: &'a str,
    pub space: &'a str,
    /// `None` for an array of no stated length.
    pub bytes: Option<u64>,
    pub has_initializer: bool,
}

impl Variable<'_> {
    pub fn is_on_stack(&self) -> bool {
        matches!(self.space, "local" | "param")
    }
}

#[derive(Debug, Default)]
pub struct Function<'a> {
    pub name: &'a str,
    pub is_entry: bool,
    /// Where it lies in the text.
    pub range: Range<usize>,
    pub results: Vec<Variable<'a>>,
    pub params: Vec<Variable<'a>>,
    pub variables: Vec<Variable<'a>>,
    /// Every register, variable, label and function that an operand names.
    pub names: Vec<&'a str>,
    pub statements: Vec<Statement<'a>>,
    /// For each declaration of a label, innermost first: its scope in the text, and the statement that follows it.
    labels: HashMap<&'a str, Vec<(Range<usize>, usize)>>,
}

impl Function<'_> {
    /// The statement that follows the label of this name, as `from` sees it.
    pub fn label(&self, name: &str, from: &Statement<'_>) -> Option<usize> {
        let mut labels = self.labels.get(name)?.iter();
        labels.find(|it| it.0.contains(&from.at)).map(|it| it.1)
    }
}

#[derive(Debug)]
pub struct Statement<'a> {
    /// Its offset in the text.
    pub at: usize,
    pub guard: Option<Operand>,
    pub opcode: &'a str,
    pub modifiers: Vec<&'a str>,
    pub operands: Vec<Operand>,
}

impl Statement<'_> {
    pub fn has(&self, modifier: &str) -> bool {
        self.modifiers.contains(&modifier)
    }
}

#[derive(Debug)]
pub enum Operand {
    /// A position in [`Function::names`].
    Name(usize),
    Not(usize),
    Number(u64),
    /// `[a+4]`, or `a+4`.
    Sum(Vec<Operand>),
    /// `{a, b}`, `(a, b)` or `a|b`.
    List(Vec<Operand>),
}

/// Words, strings and single marks, without comments and the directives that end with their line.
fn tokens(text: &str) -> Vec<&str> {
    let is_word = |c: char| c.is_ascii_alphanumeric() || "_$%.".contains(c);
    let (mut tokens, mut rest) = (Vec::new(), text.trim_start());
    while let Some(first) = rest.chars().next() {
        let word = |from: usize| {
            let length = rest[from..].find(|c| !is_word(c));
            length.map_or(rest.len(), |length| from + length)
        };
        let past = |end: &str| {
            rest[1..]
                .find(end)
                .map_or(rest.len(), |at| 1 + at + end.len())
        };
        let mut length = word(0).max(first.len_utf8());
        while rest[length..].starts_with("::") {
            length = word(length + 2);
        }
        match &rest[..length] {
            ".version" | ".target" | ".address_size" | ".file" | ".loc" => length = past("\n"),
            ".section" => length = past("}"),
            "/" if rest.starts_with("//") => length = past("\n"),
            "/" if rest.starts_with("/*") => length = past("*/"),
            "\"" => length = past("\""),
            token => tokens.push(token),
        }
        rest = rest[length..].trim_start();
    }
    tokens
}

fn number(token: &str) -> Option<u64> {
    let token = token.trim_end_matches('U');
    match token.split_at_checked(2) {
        Some(("0x" | "0X" | "0f" | "0F" | "0d" | "0D", digits)) => {
            u64::from_str_radix(digits, 16).ok()
        }
        _ => token.parse().ok(),
    }
}

/// The variable that a declaration such as `.shared .align 4 .b8 tile[256]` makes.
fn variable<'a>(tokens: &[&'a str]) -> Option<Variable<'a>> {
    let words = || {
        let directives = tokens.iter().filter(|token| token.starts_with('.'));
        directives.flat_map(|token| token.split('.'))
    };
    let spaces = ["global", "shared", "local", "const", "param", "reg"];
    let space = words().find(|word| spaces.contains(word))?;
    let bits: u64 = words().find_map(|word| match word {
        "pred" => Some(1),
        _ => word.strip_prefix(['b', 'u', 's', 'f'])?.parse().ok(),
    })?;
    let is_name = |token: &&str| !token.starts_with('.') && number(token).is_none();
    let name = tokens.iter().position(is_name)?;
    let length = match tokens[name + 1..] {
        ["[", length, ..] => number(length),
        _ => Some(1),
    };
    Some(Variable {
        name: tokens[name],
        space,
        bytes: length.map(|length| length * bits / 8),
        has_initializer: tokens.contains(&"="),
    })
}

struct Parser<'a, 't> {
    text: &'a str,
    tokens: &'t [&'a str],
    names: HashMap<&'a str, usize>,
}

impl<'a, 't> Parser<'a, 't> {
    /// The offset of the next token.
    fn at(&self) -> usize {
        let token = self.tokens.first();
        token.map_or(self.text.len(), |it| {
            it.as_ptr().addr() - self.text.as_ptr().addr()
        })
    }

    fn next(&mut self) -> &'a str {
        self.tokens.split_off_first().expect("the text goes on")
    }

    fn eat(&mut self, token: &str) -> bool {
        let is_next = self.tokens.first() == Some(&token);
        self.tokens = &self.tokens[usize::from(is_next)..];
        is_next
    }

    fn until(&mut self, ends: &[&str]) -> &'t [&'a str] {
        let length = self.tokens.iter().position(|token| ends.contains(token));
        let (taken, rest) = self.tokens.split_at(length.unwrap_or(self.tokens.len()));
        self.tokens = rest;
        taken
    }

    fn params(&mut self) -> Vec<Variable<'a>> {
        if !self.eat("(") {
            return Vec::new();
        }
        let list = self.until(&[")"]);
        self.next();
        let declarations = list.split(|token| *token == ",");
        declarations.filter_map(variable).collect()
    }

    fn name(&mut self) -> usize {
        let (name, next) = (self.next(), self.names.len());
        *self.names.entry(name).or_insert(next)
    }

    fn operands(&mut self, end: &str) -> Vec<Operand> {
        let mut operands = Vec::new();
        while !self.eat(end) {
            let operand = self.operand();
            operands.push(if self.eat("|") {
                Operand::List(vec![operand, self.operand()])
            } else if self.eat("+") {
                Operand::Sum(vec![operand, self.operand()])
            } else {
                operand
            });
            self.eat(",");
        }
        operands
    }

    fn operand(&mut self) -> Operand {
        if self.eat("[") {
            Operand::Sum(self.operands("]"))
        } else if self.eat("{") {
            Operand::List(self.operands("}"))
        } else if self.eat("(") {
            Operand::List(self.operands(")"))
        } else if self.eat("!") {
            Operand::Not(self.name())
        } else if self.eat("-") {
            Operand::Number(number(self.next()).expect("an integer").wrapping_neg())
        } else if let Some(number) = number(self.tokens[0]) {
            self.next();
            Operand::Number(number)
        } else {
            Operand::Name(self.name())
        }
    }

    fn statement(&mut self) -> Statement<'a> {
        let at = self.at();
        let guard = self.eat("@").then(|| self.operand());
        let mut words = self.next().split('.').filter(|word| !word.is_empty());
        Statement {
            at,
            guard,
            opcode: words.next().expect("an opcode"),
            modifiers: words.collect(),
            operands: self.operands(";"),
        }
    }

    /// `None` for a function that is only declared.
    fn function(&mut self, start: usize, is_entry: bool) -> Option<Function<'a>> {
        let mut function = Function {
            is_entry,
            results: self.params(),
            name: self.next(),
            params: self.params(),
            ..Function::default()
        };
        self.until(&["{", ";"]);
        // Where each open scope starts, and its labels.
        let mut scopes = vec![(self.eat("{").then_some(start)?, Vec::new())];
        while let Some((opening, labels)) = scopes.last_mut() {
            match *self.tokens {
                ["{", ..] => {
                    scopes.push((self.at(), Vec::new()));
                    self.next();
                }
                ["}", ..] => {
                    function.range = *opening..self.at() + 1;
                    for &mut (label, statement) in labels {
                        let declarations = function.labels.entry(label).or_default();
                        declarations.push((function.range.clone(), statement));
                    }
                    scopes.pop();
                    self.next();
                }
                [label, ":", ..] => {
                    labels.push((label, function.statements.len()));
                    self.tokens = &self.tokens[2..];
                }
                [first, ..] if first.starts_with('.') && first != ".branchtargets" => {
                    let declared = variable(self.until(&[";"]));
                    function
                        .variables
                        .extend(declared.filter(|it| it.space != "reg"));
                    self.next();
                }
                _ => function.statements.push(self.statement()),
            }
        }
        function.names = vec![""; self.names.len()];
        for (name, position) in self.names.drain() {
            function.names[position] = name;
        }
        Some(function)
    }
}

impl<'a> Module<'a> {
    pub fn parse(text: &'a str) -> Self {
        let mut module = Self::default();
        let mut parser = Parser {
            text,
            tokens: &tokens(text),
            names: HashMap::new(),
        };
        while !parser.tokens.is_empty() {
            let start = parser.at();
            let declaration = parser.until(&[".entry", ".func", ";"]);
            match parser.tokens.split_off_first() {
                None | Some(&";") => module.variables.extend(variable(declaration)),
                Some(&kind) => module
                    .functions
                    .extend(parser.function(start, kind == ".entry")),
            }
        }
        module
    }

    pub fn function(&self, name: &str) -> Option<&Function<'a>> {
        self.functions.iter().find(|it| it.name == name)
    }
}
