//! Runs one thread of PTX, and records what it does. It shares no code with the reader that it judges.
//!
//! A value is `None` where PTX does not define it, or where the instruction that makes it is not modelled.
//! A thread stops when its path or an address depends on such a value, so all that is recorded is certain.

mod compute;
mod memory;
mod parse;

use std::collections::BTreeMap;

use compute::{Type, compare, compute};
use memory::{Memory, window};
pub use memory::{Object, TABLE, buffer};
pub use parse::{Function, Module};
use parse::{Operand, Statement, Variable};

const MAX_DEPTH: usize = 16;

/// One thread of one call.
#[derive(Clone, Debug, Default)]
pub struct Thread {
    /// Each parameter, in words of 64 bits.
    pub arguments: Vec<Vec<u64>>,
    pub tid: [u32; 3],
    pub ntid: [u32; 3],
    pub ctaid: [u32; 3],
    pub nctaid: [u32; 3],
}

impl Thread {
    fn special(&self, register: &str) -> Option<u64> {
        let (name, axis) = register.split_once('.').unwrap_or((register, "x"));
        let ([x, y, z], [width, height, _]) = (self.tid, self.ntid);
        let values = match name {
            "%tid" => self.tid,
            "%ntid" => self.ntid,
            "%ctaid" => self.ctaid,
            "%nctaid" => self.nctaid,
            "%laneid" => [(x + width * (y + height * z)) % 32; 3],
            "WARP_SZ" => [32; 3],
            _ => return None,
        };
        Some(values["xyz".find(axis)?].into())
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Access<'a> {
    pub object: Object<'a>,
    pub offset: i64,
    pub bytes: i64,
    pub reads: bool,
    pub writes: bool,
    /// The first lane of what is written.
    pub stored: Option<u64>,
}

/// A statement that a thread came to.
#[derive(Clone, Debug)]
#[expect(dead_code)]
pub struct Step<'a> {
    /// Its offset in the text.
    pub at: usize,
    /// How many calls are under way.
    pub depth: usize,
    /// Whether its predicate let it run.
    pub ran: bool,
    pub access: Option<Access<'a>>,
}

/// Why a thread went no further.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum End {
    Exited,
    Misaligned,
    /// A trap, an address outside every object, or too deep a stack.
    Faulted,
    Undefined,
    OutOfSteps,
}

pub struct Run<'a> {
    pub steps: Vec<Step<'a>>,
    pub end: End,
    /// The bytes that it left in buffers, by buffer and offset.
    pub output: BTreeMap<(usize, i64), Option<u64>>,
}

impl<'a> Run<'a> {
    pub fn accesses(&self) -> impl Iterator<Item = &Access<'a>> {
        self.steps.iter().filter_map(|step| step.access.as_ref())
    }
}

pub fn run<'a>(module: &Module<'a>, entry: &str, thread: &Thread, max_steps: usize) -> Run<'a> {
    let mut machine = Machine {
        module,
        thread,
        max_steps,
        memory: Memory::new(),
        steps: Vec::new(),
    };
    for variable in &module.variables {
        machine.memory.allocate(variable);
    }
    let arguments = thread.arguments.iter().map(|words| {
        let bytes = words.iter().flat_map(|word| word.to_le_bytes());
        (0..).zip(bytes.map(Some)).collect()
    });
    let function = module.function(entry).expect("the entry exists");
    let end = machine.call(function, arguments.collect(), 0).err();
    let mut output = BTreeMap::new();
    for allocation in &machine.memory.0 {
        if let Object::Buffer(number) = allocation.object {
            let offsets = allocation.written.keys();
            output.extend(offsets.map(|&at| ((number, at), allocation.load(at, 1))));
        }
    }
    Run {
        steps: machine.steps,
        end: end.unwrap_or(End::Exited),
        output,
    }
}

/// The contents of a parameter.
type Bytes = BTreeMap<i64, Option<u8>>;

/// The value of each name of a function. That of a variable is its address in its own space.
struct Frame(Vec<Option<u64>>);

impl Frame {
    fn get(&self, operand: &Operand) -> Option<u64> {
        match operand {
            Operand::Name(name) => self.0[*name],
            Operand::Not(name) => Some(self.0[*name]? ^ 1),
            Operand::Number(number) => Some(*number),
            Operand::Sum(terms) => terms
                .iter()
                .try_fold(0, |sum, term| Some(self.get(term)?.wrapping_add(sum))),
            Operand::List(_) => None,
        }
    }

    fn set(&mut self, operand: &Operand, value: Option<u64>) {
        if let Operand::Name(name) = operand {
            self.0[*name] = value;
        }
    }

    /// Runs a statement that touches only registers.
    fn assign(&mut self, statement: &Statement<'_>) {
        let Some((destination, sources)) = statement.operands.split_first() else {
            return;
        };
        let (targets, ty) = (lanes(destination), first_type(statement));
        let values: Option<Vec<u64>> = sources.iter().map(|it| self.get(it)).collect();
        let result = |lane: usize| match (statement.opcode, sources) {
            ("mov", [source]) => {
                let (parts, bits) = (lanes(source), ty?.bits as usize);
                let width = bits / parts.len();
                let whole = parts.iter().rev().try_fold(0, |high: u128, part| {
                    Some(high << width | u128::from(self.get(part)?) & ((1 << width) - 1))
                })?;
                Some(ty?.wrap((whole >> (lane * bits / targets.len())) as i128))
            }
            ("selp", [a, b, choice]) => self.get(if self.get(choice)? == 1 { a } else { b }),
            ("cvta", [source]) if statement.has("to") => {
                Some(self.get(source)?.wrapping_sub(space_window(statement)))
            }
            ("cvta", [source]) => Some(self.get(source)?.wrapping_add(space_window(statement))),
            ("setp", _) if lane == 1 => compare(statement, ty?, values.as_ref()?, true),
            (opcode, _) => compute(statement, opcode, values.as_ref()?),
        };
        let results: Vec<_> = (0..targets.len()).map(result).collect();
        for (target, result) in targets.iter().zip(results) {
            self.set(target, result);
        }
    }
}

fn lanes(operand: &Operand) -> &[Operand] {
    match operand {
        Operand::List(lanes) => lanes,
        single => std::slice::from_ref(single),
    }
}

fn first_type(statement: &Statement<'_>) -> Option<Type> {
    Type::all(statement)?.first().copied()
}

fn space_window(statement: &Statement<'_>) -> u64 {
    statement.modifiers.iter().map(|it| window(it)).sum()
}

struct Machine<'a, 'm> {
    module: &'m Module<'a>,
    thread: &'m Thread,
    max_steps: usize,
    memory: Memory<'a>,
    steps: Vec<Step<'a>>,
}

impl<'a> Machine<'a, '_> {
    fn call(
        &mut self,
        function: &Function<'a>,
        arguments: Vec<Bytes>,
        depth: usize,
    ) -> Result<Bytes, End> {
        if depth > MAX_DEPTH {
            return Err(End::Faulted);
        }
        let bottom = self.memory.0.len();
        let own = [&function.params, &function.results, &function.variables];
        let mut variables: BTreeMap<&str, (usize, &Variable<'_>)> = BTreeMap::new();
        for (position, variable) in (TABLE + 1..).zip(&self.module.variables) {
            variables.insert(variable.name, (position, variable));
        }
        // The sites of calls declare the same names again and again, so each name takes its largest size.
        for variable in own.into_iter().flatten() {
            let earlier = variables.get(variable.name);
            if earlier.is_none_or(|&(at, it)| at < bottom || it.bytes < variable.bytes) {
                variables.insert(variable.name, (self.memory.0.len(), variable));
                self.memory.allocate(variable);
            }
        }
        for (allocation, bytes) in self.memory.0[bottom..].iter_mut().zip(arguments) {
            allocation.written = bytes;
        }
        let initial = function.names.iter().map(|name| match variables.get(name) {
            Some(&(at, variable)) => Some(self.memory.0[at].start - window(variable.space)),
            None => self.thread.special(name),
        });
        let mut frame = Frame(initial.collect());
        self.execute(function, &mut frame, depth)?;
        let result = self.memory.0.drain(bottom..).nth(function.params.len());
        Ok(result.map(|it| it.written).unwrap_or_default())
    }

    fn execute(
        &mut self,
        function: &Function<'a>,
        frame: &mut Frame,
        depth: usize,
    ) -> Result<(), End> {
        let name = |operand: &Operand| match *operand {
            Operand::Name(name) => function.names[name],
            _ => "",
        };
        let label = |operand| function.labels[name(operand)];
        let mut next = 0;
        while let Some(statement) = function.statements.get(next) {
            next += 1;
            if self.steps.len() == self.max_steps {
                return Err(End::OutOfSteps);
            }
            let guard = statement.guard.as_ref().map_or(Some(1), |it| frame.get(it));
            let ran = guard.ok_or(End::Undefined)? == 1;
            self.steps.push(Step {
                at: statement.at,
                depth,
                ran,
                access: None,
            });
            match (statement.opcode, &statement.operands[..]) {
                _ if !ran => {}
                ("ret", _) => break,
                ("exit", _) => return Err(End::Exited),
                ("trap", _) => return Err(End::Faulted),
                ("bra", [target]) => next = label(target),
                ("brx", [index, list]) => {
                    let index = frame.get(index).ok_or(End::Undefined)? as usize;
                    let targets = &function.statements[label(list)].operands;
                    next = label(targets.get(index).ok_or(End::Faulted)?);
                }
                ("call", operands) => {
                    let callee = operands.iter().position(|it| !name(it).is_empty());
                    let (result, rest) = operands.split_at(callee.expect("a callee"));
                    let callee = self.module.function(name(&rest[0]));
                    let arguments = rest.get(1).map_or(&[][..], lanes).iter();
                    let arguments = arguments.map(|it| Ok(self.param(frame, it)?.clone()));
                    let arguments = arguments.collect::<Result<_, _>>()?;
                    let returned =
                        self.call(callee.ok_or(End::Undefined)?, arguments, depth + 1)?;
                    if let Some(result) = result.first() {
                        *self.param(frame, &lanes(result)[0])? = returned;
                    }
                }
                ("ld" | "ldu", [to, address, ..]) => {
                    self.access(statement, frame, address, Some(to), None)?
                }
                ("st" | "red", [address, from, ..]) => {
                    self.access(statement, frame, address, None, Some(from))?
                }
                ("atom", [to, address, from, ..]) => {
                    self.access(statement, frame, address, Some(to), Some(from))?
                }
                ("bar" | "barrier", _) if !statement.has("red") => {}
                ("branchtargets" | "nanosleep", _) => {}
                // Memory that such an instruction writes would be read back wrongly.
                (_, [Operand::Sum(_), ..]) => return Err(End::Undefined),
                _ => frame.assign(statement),
            }
        }
        Ok(())
    }

    fn param(&mut self, frame: &Frame, operand: &Operand) -> Result<&mut Bytes, End> {
        let address = frame.get(operand).ok_or(End::Undefined)?;
        let found = self.memory.find(address.wrapping_add(window("param")), 1);
        Ok(&mut found.ok_or(End::Undefined)?.0.written)
    }

    fn access(
        &mut self,
        statement: &Statement<'a>,
        frame: &mut Frame,
        address: &Operand,
        to: Option<&Operand>,
        from: Option<&Operand>,
    ) -> Result<(), End> {
        let (ty, address) = first_type(statement)
            .zip(frame.get(address))
            .ok_or(End::Undefined)?;
        let (to, from) = (to.map_or(&[][..], lanes), from.map_or(&[][..], lanes));
        let size = i64::from(ty.bits / 8);
        let bytes = size * to.len().max(from.len()) as i64;
        let generic = address.wrapping_add(space_window(statement));
        let (allocation, offset) = self.memory.find(generic, bytes).ok_or(End::Faulted)?;
        if statement
            .modifiers
            .iter()
            .any(|it| allocation.object.is_outside(it))
        {
            return Err(End::Faulted);
        }
        if offset % bytes != 0 {
            return Err(End::Misaligned);
        }
        let is_atomic = matches!(statement.opcode, "atom" | "red");
        let access = Access {
            object: allocation.object,
            offset,
            bytes,
            reads: from.is_empty() || is_atomic,
            writes: !from.is_empty(),
            stored: from.first().and_then(|it| frame.get(it)),
        };
        for lane in 0..to.len().max(from.len()) {
            let at = offset + lane as i64 * size;
            let old = allocation.load(at, size).map(|it| ty.wrap(it.into()));
            if let Some(source) = from.get(lane) {
                let mut new = frame.get(source);
                if is_atomic && !statement.has("exch") {
                    let mut operations = statement.modifiers.iter();
                    new = operations.find_map(|it| compute(statement, it, &[old?, new?]));
                }
                allocation.store(at, size, new);
            }
            if let Some(target) = to.get(lane) {
                frame.set(target, old);
            }
        }
        self.steps.last_mut().expect("this step").access = Some(access);
        Ok(())
    }
}
