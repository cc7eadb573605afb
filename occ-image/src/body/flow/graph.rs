//! Steps between values, a model of the stack, and the solver.

use std::collections::{HashMap, VecDeque};

use super::value::{ANY_OBJECT, Form, NO_OBJECT, STACK, Set, Value};

/// A position in `Graph::values`.
pub type Node = usize;
/// Never set; the second operand of a step that has one.
pub const NOTHING: Node = 0;
/// All that any stack object holds.
pub const WHOLE_STACK: Node = 1;
/// What is stored at a stack address of which nothing is known.
const ANYWHERE: Node = 2;

/// The stack is followed in words of this many bytes, the size of an address.
pub const WORD: i64 = 8;

#[derive(Clone, Copy, Debug)]
pub enum Op {
    Move,
    Add,
    Subtract,
    Multiply,
    /// Changes low bits and keeps the base: `or` with a small constant, or rounding down.
    Adjust,
    /// `and`, `or` or `xor`, which may keep a base or lose it.
    Bitwise,
    /// `and` with a mask so small that nothing of an address is left.
    LowBits,
    /// Any other arithmetic.
    Mix,
    /// `cvta`, which only an address goes through.
    Convert,
    /// To 32 bits or fewer, in which only an address outside global memory fits.
    Narrow,
    /// A part of a word of the stack.
    Part,
    /// `to = [a]`, if that is on the stack.
    Load(Transfer),
    /// `[a] = b`, likewise.
    Store(Transfer),
}

#[derive(Clone, Copy, Debug)]
pub struct Transfer {
    pub offset: i64,
    /// Whether it moves a whole word.
    pub wide: bool,
    /// Whether the instruction names `.local` or `.param`.
    pub on_stack: bool,
}

#[derive(Clone, Copy, Debug)]
pub struct Step {
    pub op: Op,
    pub to: Node,
    pub a: Node,
    pub b: Node,
}

/// A local variable or a parameter.
#[derive(Clone, Copy)]
pub struct Object {
    /// All that it holds.
    pub whole: Node,
    /// What is stored in it at an unknown offset.
    pub anywhere: Node,
}

pub struct Graph {
    pub values: Vec<Value>,
    pub steps: Vec<Step>,
    pub objects: Vec<Object>,
    /// The origins whose addresses fit in 32 bits.
    pub narrow: Set,
    words: HashMap<(u32, i64), Node>,
    /// The newest use of each node. Use `2 * step` is a step's `a`, and the next is its `b`.
    last_use: Vec<usize>,
    earlier_use: Vec<usize>,
    queue: VecDeque<usize>,
    queued: Vec<bool>,
    /// The object and word that each load and store is connected to.
    connected: HashMap<usize, (u32, Option<i64>)>,
}

const NO_USE: usize = usize::MAX;

impl Graph {
    pub fn new() -> Self {
        Self {
            values: vec![Value::UNSET; 3],
            steps: Vec::new(),
            objects: Vec::new(),
            narrow: STACK,
            words: HashMap::new(),
            last_use: vec![NO_USE; 3],
            earlier_use: Vec::new(),
            queue: VecDeque::new(),
            queued: Vec::new(),
            connected: HashMap::new(),
        }
    }

    pub fn node(&mut self, value: Value) -> Node {
        self.values.push(value);
        self.last_use.push(NO_USE);
        self.values.len() - 1
    }

    /// Adds `count` unset nodes, and gives the first.
    pub fn nodes(&mut self, count: usize) -> Node {
        let first = self.values.len();
        self.values.resize(first + count, Value::UNSET);
        self.last_use.resize(first + count, NO_USE);
        first
    }

    pub fn step(&mut self, op: Op, to: Node, a: Node, b: Node) {
        let step = self.steps.len();
        self.steps.push(Step { op, to, a, b });
        self.earlier_use
            .push(std::mem::replace(&mut self.last_use[a], 2 * step));
        self.earlier_use
            .push(std::mem::replace(&mut self.last_use[b], 2 * step + 1));
        self.queued.push(true);
        self.queue.push_back(step);
    }

    pub fn copy(&mut self, to: Node, from: Node) {
        self.step(Op::Move, to, from, NOTHING);
    }

    pub fn object(&mut self, writable: bool) -> u32 {
        let whole = self.nodes(2);
        let anywhere = whole + 1;
        self.copy(whole, anywhere);
        self.copy(WHOLE_STACK, whole);
        if writable {
            self.copy(anywhere, ANYWHERE);
        }
        self.objects.push(Object { whole, anywhere });
        self.objects.len() as u32 - 1
    }

    /// What is stored in one word of an object.
    pub fn word(&mut self, object: u32, word: i64) -> Node {
        if let Some(&node) = self.words.get(&(object, word)) {
            return node;
        }
        let node = self.nodes(1);
        self.copy(self.objects[object as usize].whole, node);
        self.words.insert((object, word), node);
        node
    }

    /// Makes a node stand for `value` too.
    pub fn widen(&mut self, node: Node, value: &Value) {
        if node == NOTHING || !self.values[node].join(value) {
            return;
        }
        let mut at = self.last_use[node];
        while at != NO_USE {
            if !std::mem::replace(&mut self.queued[at / 2], true) {
                self.queue.push_back(at / 2);
            }
            at = self.earlier_use[at];
        }
    }

    /// Takes steps until nothing changes. A value can change only a bounded number of times, so
    /// this is linear in the number of steps.
    pub fn solve(&mut self) {
        while let Some(index) = self.queue.pop_front() {
            self.queued[index] = false;
            let step = self.steps[index];
            let (a, b) = (&self.values[step.a], &self.values[step.b]);
            let result = match step.op {
                Op::Move => *a,
                Op::Add => a.add(b),
                Op::Subtract => a.subtract(b),
                Op::Multiply => a.multiply(b),
                Op::Mix => a.mix(b),
                Op::LowBits => Value::number(a.inputs),
                Op::Narrow => a.without_bases(self.narrow),
                Op::Adjust => a.add(&Value::number(0)),
                Op::Bitwise => Value {
                    number: true,
                    form: Form::Any,
                    ..a.add(b)
                },
                Op::Convert => Value {
                    pointer: a.bases(),
                    plain: 0,
                    ..*a
                },
                Op::Part => {
                    let part = a.without_bases(self.narrow & !STACK);
                    let constant = matches!(part.form, Form::Constant(_));
                    let form = if constant { Form::Any } else { part.form };
                    let zeros = if matches!(form, Form::Unset) {
                        part.zeros
                    } else {
                        0
                    };
                    Value {
                        form,
                        zeros,
                        ..part
                    }
                }
                Op::Load(transfer) | Op::Store(transfer) => self.transfer(index, transfer),
            };
            self.widen(step.to, &result);
        }
    }

    /// Connects a load or store to the stack, and gives what a load may find elsewhere.
    fn transfer(&mut self, index: usize, transfer: Transfer) -> Value {
        let step = self.steps[index];
        let address = self.values[step.a];
        let elsewhere = address.number || address.bases() & !STACK != 0;
        let object = if elsewhere && transfer.on_stack {
            ANY_OBJECT
        } else {
            address.object
        };
        let word = match address.form {
            Form::Constant(offset) => Some(offset.wrapping_add(transfer.offset).div_euclid(WORD)),
            _ => None,
        };
        if object != NO_OBJECT
            && self.connected.insert(index, (object, word)) != Some((object, word))
        {
            let op = if transfer.wide { Op::Move } else { Op::Part };
            let Object { whole, anywhere } = match object {
                ANY_OBJECT => Object {
                    whole: WHOLE_STACK,
                    anywhere: ANYWHERE,
                },
                _ => self.objects[object as usize],
            };
            let word = word
                .filter(|_| object != ANY_OBJECT)
                .map(|word| self.word(object, word));
            match (step.op, word) {
                (Op::Store(_), _) => self.step(op, word.unwrap_or(anywhere), step.b, NOTHING),
                (_, None) => self.step(op, step.to, whole, NOTHING),
                (_, Some(word)) => {
                    self.step(op, step.to, word, NOTHING);
                    self.step(op, step.to, anywhere, NOTHING);
                }
            }
        }
        match (elsewhere, transfer.wide) {
            (false, _) => Value::UNSET,
            (true, false) => Value::DATA,
            (true, true) => Value::WIDE_DATA,
        }
    }
}
