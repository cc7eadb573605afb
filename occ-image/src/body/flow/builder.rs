//! Gives nodes to the registers, variables and operands of each copy of a function.

use super::calls::{Parsed, Reachable};
use super::graph::{Graph, NOTHING, Node, WORD};
use super::origins::{MAX_PARAM_ORIGINS, Origin, Origins};
use super::program::Program;
use super::value::{
    ALL_AXES, CTAID, DATA, Form, Inputs, LANE, NCTAID, NTID, PARAM, SMEM_SIZE, STACK, Set, TID,
    UNTRACED, Value,
};
use crate::ptx::declaration::{Space, Variable};
use crate::ptx::module::Module;
use crate::ptx::outline::ItemKind;
use crate::ptx::statement::{Loc, Operand};

/// One copy of a function.
#[derive(Clone)]
pub struct Frame<'r, 'a> {
    pub parsed: &'r Parsed<'a>,
    /// The node of its first register; the others follow.
    pub registers: Node,
    /// The stack object of its first variable; the others follow.
    pub objects: u32,
    /// How many calls lead to it.
    pub depth: usize,
    /// Whether one of them may be in a loop.
    pub in_loop: bool,
    /// The line of the outermost.
    pub loc: Option<Loc>,
}

pub struct Builder<'r, 'a> {
    pub module: &'a Module,
    pub reachable: &'r Reachable<'a>,
    pub program: Program,
}

impl<'r, 'a> Builder<'r, 'a> {
    pub fn new(module: &'a Module, reachable: &'r Reachable<'a>) -> Self {
        let program = Program {
            graph: Graph::new(),
            origins: Origins::default(),
            params: Vec::new(),
            sites: Vec::new(),
            comparisons: Vec::new(),
            given_away: Vec::new(),
            dividends: Vec::new(),
            printed: Vec::new(),
            inputs: 0,
            runs_unknown: false,
            unreadable: false,
            hidden_reads: false,
            hidden_writes: false,
            has_side_effects: false,
        };
        Self {
            module,
            reachable,
            program,
        }
    }

    pub fn frame(&mut self, function: usize) -> Frame<'r, 'a> {
        let parsed = &self.reachable.functions[function];
        let graph = &mut self.program.graph;
        let objects = graph.objects.len() as u32;
        let read_only = if function == 0 {
            parsed.function.params.len()
        } else {
            0
        };
        for variable in 0..parsed.function.variables.len() {
            graph.object(variable >= read_only);
        }
        Frame {
            parsed,
            registers: graph.nodes(parsed.function.registers.len()),
            objects,
            depth: 0,
            in_loop: false,
            loc: None,
        }
    }

    /// Puts an origin into each word of the entry's parameters. Those in `pointers` are sure ones.
    pub fn fill_params(&mut self, entry: &Frame<'_, '_>, pointers: Set) {
        let function = &entry.parsed.function;
        let words = |variable: &Variable| variable.size.unwrap_or(0) / WORD as usize;
        let declared = function.variables.iter().take(function.params.len());
        let crowded = declared.map(words).fold(0, usize::saturating_add) > MAX_PARAM_ORIGINS;
        let Program {
            graph,
            origins,
            params,
            unreadable,
            ..
        } = &mut self.program;
        for (index, param) in function.params.iter().enumerate() {
            let Operand::Variable(position, _) = *param else {
                *unreadable = true;
                params.push(UNTRACED);
                continue;
            };
            let (variable, object) = (
                &function.variables[position],
                entry.objects + position as u32,
            );
            let mut all = 0;
            let mut origin = |offset| {
                let bit = origins.bit(Origin::Param { index, offset });
                all |= bit;
                let sure = if variable.is_pointer {
                    bit
                } else {
                    bit & pointers
                };
                Value {
                    plain: bit & !sure,
                    inputs: PARAM,
                    ..Value::address(sure, 0)
                }
            };
            if crowded && words(variable) > 8 {
                graph.widen(graph.objects[object as usize].anywhere, &origin(None));
            } else {
                for word in 0..words(variable) {
                    let node = graph.word(object, word as i64);
                    graph.widen(node, &origin(Some(word * WORD as usize)));
                }
                if variable.size.is_none_or(|size| size % WORD as usize != 0) {
                    let rest = graph.word(object, words(variable) as i64);
                    graph.widen(rest, &Value::number(PARAM));
                }
            }
            params.push(all);
        }
    }

    /// The node that holds the value of an operand. Of a memory operand, that is its base.
    pub fn operand(&mut self, frame: &Frame<'_, '_>, operand: &Operand<'_>) -> Node {
        let value = match *operand {
            Operand::Register(register) | Operand::Not(register) => {
                return frame.registers + register;
            }
            Operand::Sink => return NOTHING,
            Operand::Address(ref address) => return self.operand(frame, &address.base),
            Operand::Integer(value) => Value::constant(value),
            Operand::Float(_) | Operand::Label(_) => Value::number(0),
            Operand::Special(name) => self.special(name),
            Operand::Symbol(name, offset) => self.symbol(name, offset),
            Operand::Variable(position, offset) => {
                match frame.parsed.function.variables[position].space {
                    Space::Local | Space::Param => Value {
                        object: frame.objects + position as u32,
                        ..Value::address(STACK, offset)
                    },
                    space => self.variable(frame.parsed.item, Some(position), space, offset),
                }
            }
            Operand::Vector(_) | Operand::List(_) | Operand::Pair(_) | Operand::Other(_) => {
                let all = self.program.graph.node(Value::WIDE_DATA);
                for part in self.parts(frame, operand) {
                    self.program.graph.copy(all, part);
                }
                return all;
            }
        };
        self.program.graph.node(value)
    }

    /// The nodes of all that an operand holds.
    pub fn parts(&mut self, frame: &Frame<'_, '_>, operand: &Operand<'_>) -> Vec<Node> {
        let mut nodes = Vec::new();
        operand.each(&mut |part| nodes.push(self.operand(frame, part)));
        nodes
    }

    fn symbol(&mut self, name: &str, offset: i64) -> Value {
        let item = self.module.find(name);
        match item.map(|item| (item, &self.module.items()[item].kind)) {
            Some((item, ItemKind::Variable(variable))) => {
                self.variable(item, None, variable.space, offset)
            }
            _ => Value::WIDE_DATA,
        }
    }

    fn variable(&mut self, item: usize, local: Option<usize>, space: Space, offset: i64) -> Value {
        let bit = self
            .program
            .origins
            .bit(Origin::Variable { item, local, space });
        if space != Space::Global && bit != UNTRACED {
            self.program.graph.narrow |= bit;
        }
        Value::address(bit, offset)
    }

    fn special(&mut self, name: &str) -> Value {
        let (register, component) = name.split_once('.').unwrap_or((name, ""));
        let axes: Inputs = match component.as_bytes() {
            b"x" | b"r" => 1,
            b"y" | b"g" => 2,
            b"z" | b"b" => 4,
            _ => ALL_AXES,
        };
        let inputs = match register.as_bytes() {
            b"%tid" => TID * axes,
            b"%ntid" => NTID * axes,
            b"%ctaid" | b"%clusterid" | b"%cluster_ctaid" => CTAID * axes,
            b"%nctaid" | b"%nclusterid" => NCTAID * axes,
            b"%cluster_ctarank" | b"%laneid" | b"%warpid" => LANE,
            b"%dynamic_smem_size" | b"%total_smem_size" | b"%aggr_smem_size" => SMEM_SIZE,
            _ if register.starts_with("%lanemask") => LANE,
            _ if self.module.find(name).is_some() => return self.symbol(name, 0),
            _ => DATA,
        };
        self.program.inputs |= inputs;
        let is_index = axes != ALL_AXES && matches!(register, "%tid" | "%ctaid");
        Value {
            form: if is_index {
                Form::Index(inputs, 1)
            } else {
                Form::Any
            },
            ..Value::number(inputs)
        }
    }
}
