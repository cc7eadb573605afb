//! Runs one thread of PTX, and records what it does. It shares no code with the reader that it judges.
//!
//! A value is `None` where PTX does not define it, or where the instruction that makes it is not modelled.
//! A thread stops when its path or an address depends on such a value, so all that is recorded is certain.

mod compute;
mod memory;
mod parse;
mod registers;

use std::cmp::Reverse;
use std::collections::BTreeMap;

use compute::compute;
use memory::Memory;
pub use memory::{Object, TABLE, buffer, window};
pub use parse::{Function, Module};
use parse::{Operand, Statement};
use registers::{Registers, first_type, lanes, space_window};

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
    /// The parameter, and the word of it, that has a value.
    pub fn place(&self, value: u64) -> Option<(usize, usize)> {
        let mut params = self.arguments.iter().enumerate();
        params.find_map(|(param, words)| Some((param, words.iter().position(|&it| it == value)?)))
    }

    /// Some bytes of a parameter.
    pub fn param(&self, index: u32, offset: u32, size: u8) -> Option<u64> {
        let words = &self.arguments[index as usize];
        (offset as usize..offset as usize + usize::from(size))
            .rev()
            .try_fold(0, |high, at| {
                Some(high << 8 | words.get(at / 8)? >> (at % 8 * 8) & 255)
            })
    }

    pub fn special(&self, register: &str) -> Option<u64> {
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
    /// In the state space that the statement names.
    pub address: u64,
    pub object: Object<'a>,
    pub offset: i64,
    pub bytes: i64,
    pub reads: bool,
    pub writes: bool,
    /// The first lane of what is written.
    pub stored: Option<u64>,
    /// What each lane held before.
    pub loaded: Vec<Option<u64>>,
}

/// A statement that a thread came to.
#[derive(Clone, Debug)]
pub struct Step<'a> {
    /// Its offset in the text.
    pub at: usize,
    /// A position in [`Run::calls`].
    pub call: usize,
    /// Whether its predicate let it run.
    pub ran: bool,
    /// The index that a `brx` took.
    pub case: Option<usize>,
    pub access: Option<Access<'a>>,
}

/// One run of a function.
pub struct Call<'a> {
    /// The step that made it. The entry has none.
    pub caller: Option<usize>,
    /// The address of each variable that it sees, in that variable's own space.
    pub addresses: BTreeMap<&'a str, u64>,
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
    pub calls: Vec<Call<'a>>,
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
        calls: Vec::new(),
        statics: BTreeMap::new(),
    };
    let functions = module.functions.iter().map(|it| (it.name, &it.variables));
    for (scope, variables) in functions.chain([("", &module.variables)]) {
        for variable in variables.iter().filter(|it| !it.is_on_stack()) {
            let address = machine.memory.allocate(variable);
            machine
                .statics
                .entry(scope)
                .or_default()
                .insert(variable.name, address);
        }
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
        calls: machine.calls,
        end: end.unwrap_or(End::Exited),
        output,
    }
}

/// The contents of a parameter.
type Bytes = BTreeMap<i64, Option<u8>>;

struct Machine<'a, 'm> {
    module: &'m Module<'a>,
    thread: &'m Thread,
    max_steps: usize,
    memory: Memory<'a>,
    steps: Vec<Step<'a>>,
    calls: Vec<Call<'a>>,
    /// The addresses of the variables that outlive a call, by their function. The module's have no function.
    statics: BTreeMap<&'a str, BTreeMap<&'a str, u64>>,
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
        let statics = ["", function.name]
            .into_iter()
            .filter_map(|it| self.statics.get(it));
        let mut addresses: BTreeMap<_, _> = statics.flat_map(BTreeMap::clone).collect();
        // Each site of a call declares the same names again, and the largest declaration serves them all.
        let mut stack = Vec::from_iter(function.variables.iter().filter(|it| it.is_on_stack()));
        stack.sort_by_key(|it| (it.name, Reverse(it.bytes)));
        stack.dedup_by_key(|it| it.name);
        for variable in function.params.iter().chain(&function.results).chain(stack) {
            addresses.insert(variable.name, self.memory.allocate(variable));
        }
        for (allocation, bytes) in self.memory.0[bottom..].iter_mut().zip(arguments) {
            allocation.written = bytes;
        }
        let initial = |name| {
            addresses
                .get(name)
                .copied()
                .or_else(|| self.thread.special(name))
        };
        let mut registers = Registers(function.names.iter().copied().map(initial).collect());
        let caller = self.steps.len().checked_sub(1);
        self.calls.push(Call { caller, addresses });
        self.execute(function, &mut registers, depth)?;
        let result = self.memory.0.drain(bottom..).nth(function.params.len());
        Ok(result.map(|it| it.written).unwrap_or_default())
    }

    fn execute(
        &mut self,
        function: &Function<'a>,
        registers: &mut Registers,
        depth: usize,
    ) -> Result<(), End> {
        let name = |operand: &Operand| match *operand {
            Operand::Name(name) => function.names[name],
            _ => "",
        };
        let (call, mut next) = (self.calls.len() - 1, 0);
        while let Some(statement) = function.statements.get(next) {
            next += 1;
            let label = |it| function.label(name(it), statement).expect("a label");
            if self.steps.len() == self.max_steps {
                return Err(End::OutOfSteps);
            }
            let guard = statement
                .guard
                .as_ref()
                .map_or(Some(1), |it| registers.get(it));
            let ran = guard.ok_or(End::Undefined)? == 1;
            self.steps.push(Step {
                at: statement.at,
                call,
                ran,
                case: None,
                access: None,
            });
            match (statement.opcode, &statement.operands[..]) {
                _ if !ran => {}
                ("ret", _) => break,
                ("exit", _) => return Err(End::Exited),
                ("trap", _) => return Err(End::Faulted),
                ("bra", [target]) => next = label(target),
                ("brx", [index, list]) => {
                    let index = registers.get(index).ok_or(End::Undefined)? as usize;
                    self.steps.last_mut().expect("this step").case = Some(index);
                    let targets = &function.statements[label(list)].operands;
                    next = label(targets.get(index).ok_or(End::Faulted)?);
                }
                ("call", operands) => {
                    let callee = operands.iter().position(|it| !name(it).is_empty());
                    let (result, rest) = operands.split_at(callee.expect("a callee"));
                    let callee = self.module.function(name(&rest[0]));
                    let arguments = rest.get(1).map_or(&[][..], lanes).iter();
                    let arguments = arguments.map(|it| Ok(self.param(registers, it)?.clone()));
                    let arguments = arguments.collect::<Result<_, _>>()?;
                    let returned =
                        self.call(callee.ok_or(End::Undefined)?, arguments, depth + 1)?;
                    if let Some(result) = result.first() {
                        *self.param(registers, &lanes(result)[0])? = returned;
                    }
                }
                ("ld" | "ldu", [to, address, ..]) => {
                    self.access(statement, registers, address, Some(to), None)?
                }
                ("st" | "red", [address, from, ..]) => {
                    self.access(statement, registers, address, None, Some(from))?
                }
                ("atom", [to, address, from, ..]) => {
                    self.access(statement, registers, address, Some(to), Some(from))?
                }
                ("bar" | "barrier", _) if !statement.has("red") => {}
                ("branchtargets" | "nanosleep", _) => {}
                // Memory that such an instruction writes would be read back wrongly.
                (_, [Operand::Sum(_), ..]) => return Err(End::Undefined),
                _ => registers.assign(statement),
            }
        }
        Ok(())
    }

    fn param(&mut self, registers: &Registers, operand: &Operand) -> Result<&mut Bytes, End> {
        let address = registers.get(operand).ok_or(End::Undefined)?;
        let found = self.memory.find(address.wrapping_add(window("param")), 1);
        Ok(&mut found.ok_or(End::Undefined)?.0.written)
    }

    fn access(
        &mut self,
        statement: &Statement<'a>,
        registers: &mut Registers,
        address: &Operand,
        to: Option<&Operand>,
        from: Option<&Operand>,
    ) -> Result<(), End> {
        let (ty, address) = first_type(statement)
            .zip(registers.get(address))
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
        let mut access = Access {
            address,
            object: allocation.object,
            offset,
            bytes,
            reads: from.is_empty() || is_atomic,
            writes: !from.is_empty(),
            stored: from.first().and_then(|it| registers.get(it)),
            loaded: Vec::new(),
        };
        for lane in 0..to.len().max(from.len()) {
            let at = offset + lane as i64 * size;
            let old = allocation.load(at, size).map(|it| ty.wrap(it.into()));
            access.loaded.push(old);
            if let Some(source) = from.get(lane) {
                let mut new = registers.get(source);
                if is_atomic && !statement.has("exch") {
                    let mut operations = statement.modifiers.iter();
                    new = operations.find_map(|it| compute(statement, it, &[old?, new?]));
                }
                allocation.store(at, size, new);
            }
            if let Some(target) = to.get(lane) {
                registers.set(target, old);
            }
        }
        self.steps.last_mut().expect("this step").access = Some(access);
        Ok(())
    }
}
