//! Runs a whole small grid with sequentially consistent memory, in the order that a seeded scheduler picks.
//!
//! It tells a [`Model`] what the statements of the program do. It panics at what would be a fault or a hang on a GPU.

mod asynchronous;
mod decode;
mod memory;
mod schedule;
mod sync;

use std::collections::HashMap;

use asynchronous::{AsyncCopy, Mbarrier};
use decode::{Code, GARBAGE, Instruction, Op, Transfer};
pub use memory::Global;
use memory::{DYNAMIC_SHARED_BYTES, RANK_SHIFT, Space, Variables, WORKSPACE};
use schedule::Scheduler;
use sync::Barrier;

use crate::model::{Access, Location, Model, Strength};
use crate::parse::Module;

/// More turns than this are taken for a hang.
const MAX_TURNS: usize = 1_000_000;

/// The sizes of a launch along `x`.
#[derive(Clone, Copy, Debug)]
pub struct Shape {
    pub blocks: usize,
    pub threads: usize,
    /// The blocks of a cluster.
    pub cluster: usize,
}

/// A module with one entry.
pub struct Loaded<'a> {
    variables: Variables<'a>,
    code: Code<'a>,
}

impl<'a> Loaded<'a> {
    pub fn new(text: &'a str, module: &'a Module<'a>) -> Self {
        let variables = Variables::new(module);
        let code = Code::new(text, module, &variables);
        Self { variables, code }
    }

    /// Global memory with nothing but the module's variables.
    pub fn memory(&self) -> Global {
        Global::new(&self.variables)
    }

    /// The address of a variable of the module.
    pub fn address(&self, name: &str) -> u64 {
        self.variables.address("", name).expect(name)
    }

    pub fn shared_bytes(&self) -> u32 {
        self.variables.shared_bytes as u32
    }

    pub fn launch(&self, shape: Shape, arguments: &[u64], global: &mut Global, seed: u64) -> Model {
        let shared = vec![GARBAGE as u8; self.variables.shared_bytes as usize];
        let threads = (0..shape.blocks * shape.threads).map(|it| self.thread(shape, it, arguments));
        let mut grid = Grid {
            code: &self.code,
            shape,
            global,
            shared: vec![shared; shape.blocks],
            threads: threads.collect(),
            barriers: HashMap::new(),
            mbarriers: HashMap::new(),
            scheduler: Scheduler::new(shape, seed),
            model: Model::new(shape.blocks, shape.threads),
        };
        let mut turns = 0;
        while let Some(thread) = grid.scheduler.next() {
            turns += 1;
            assert!(turns < MAX_TURNS, "a hang: {}", grid.describe(thread));
            grid.turn(thread);
        }
        if let Some(thread) = grid.threads.iter().position(|it| it.state != State::Exited) {
            panic!("a deadlock: {}", grid.describe(thread));
        }
        grid.model
    }

    fn thread(&self, shape: Shape, number: usize, arguments: &[u64]) -> Thread {
        let mut registers = self.code.registers.clone();
        for &(name, register) in &self.code.specials {
            registers[register] =
                special(name, shape, number, self.variables.shared_bytes).unwrap();
        }
        for &register in &self.code.shared {
            registers[register] |= ((number / shape.threads % shape.cluster) as u64) << RANK_SHIFT;
        }
        let mut local = vec![GARBAGE as u8; self.variables.local_bytes as usize + 8];
        for (&address, argument) in self.code.params.iter().zip(arguments) {
            local[address as usize..][..8].copy_from_slice(&argument.to_le_bytes());
        }
        Thread {
            next: self.code.start,
            registers,
            local,
            ..Thread::default()
        }
    }
}

fn is_special(name: &str) -> bool {
    let shape = Shape {
        blocks: 1,
        threads: 1,
        cluster: 1,
    };
    special(name, shape, 0, 0).is_some()
}

fn special(register: &str, shape: Shape, number: usize, shared_bytes: u64) -> Option<u64> {
    let (block, thread) = (number / shape.threads, number % shape.threads);
    let (name, axis) = register.split_once('.').unwrap_or((register, "x"));
    let (x, others) = match name {
        "%tid" => (thread, 0),
        "%ntid" => (shape.threads, 1),
        "%ctaid" | "%smid" => (block, 0),
        "%nctaid" => (shape.blocks, 1),
        "%clusterid" => (block / shape.cluster, 0),
        "%nclusterid" => (shape.blocks / shape.cluster, 1),
        "%cluster_ctaid" | "%cluster_ctarank" => (block % shape.cluster, 0),
        "%cluster_nctaid" | "%cluster_nctarank" => (shape.cluster, 1),
        "%laneid" => (thread % 32, 0),
        "%warpid" => (thread / 32, 0),
        "%lanemask_eq" => (1 << (thread % 32), 0),
        "%lanemask_lt" => ((1 << (thread % 32)) - 1, 0),
        "%dynamic_smem_size" => (DYNAMIC_SHARED_BYTES as usize, 0),
        "%envreg1" => (WORKSPACE as usize >> 32, 0),
        "%envreg2" | "%globaltimer" => (0, 0),
        "%total_smem_size" => (shared_bytes as usize, 0),
        "WARP_SZ" => (32, 0),
        _ => return None,
    };
    Some(if axis == "x" { x } else { others } as u64)
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
enum State {
    #[default]
    Running,
    /// At an `activemask`, where other lanes may yet join it.
    Gathering,
    /// At an instruction that waits for the lanes of this mask.
    InWarp(u32),
    /// At the block's barrier of this number, until the rest of its warp is.
    Arriving(u64),
    Waiting,
    Exited,
}

#[derive(Default)]
struct Thread {
    state: State,
    /// While it waits, the instruction before this one is what it waits at.
    next: usize,
    returns: Vec<usize>,
    registers: Vec<u64>,
    local: Vec<u8>,
    /// Those that it has not waited for, and the number of groups that it has committed.
    copies: Vec<AsyncCopy>,
    groups: u64,
    /// How often it has arrived at its cluster's barrier.
    cluster_phase: u64,
    /// The instruction, the address and the value of its last look at a flag.
    last_poll: Option<(usize, u64, u64)>,
}

struct Grid<'a> {
    code: &'a Code<'a>,
    shape: Shape,
    global: &'a mut Global,
    shared: Vec<Vec<u8>>,
    threads: Vec<Thread>,
    /// By block and number, or by a cluster's first block and phase.
    barriers: HashMap<(usize, u64), Barrier>,
    mbarriers: HashMap<Location, Mbarrier>,
    scheduler: Scheduler,
    model: Model,
}

impl<'a> Grid<'a> {
    /// The instruction that a thread runs or waits at.
    fn current(&self, thread: usize) -> &'a Instruction<'a> {
        &self.code.instructions[self.threads[thread].next - 1]
    }

    fn describe(&self, thread: usize) -> String {
        let (statement, state) = (self.current(thread).statement, self.threads[thread].state);
        format!("thread {thread} is {state:?} at {statement:?}")
    }

    /// Runs a thread up to and including the next instruction that another thread could notice.
    fn turn(&mut self, number: usize) {
        if self.threads[number].state == State::Gathering {
            return self.gather(number);
        }
        let (instructions, mut values) = (&self.code.instructions[..], [0; 8]);
        loop {
            let thread = &mut self.threads[number];
            let registers = &mut thread.registers[..];
            // Indices and no iterators, since this is most of a debug build's time.
            let (instruction, count) = loop {
                let instruction = &instructions[thread.next];
                thread.next += 1;
                if matches!(instruction.guard, Some(guard) if registers[guard] == 0) {
                    continue;
                }
                let (sources, mut count): (&[usize], _) = (&instruction.sources, 0);
                while count < sources.len() {
                    values[count] = registers[sources[count]];
                    count += 1;
                }
                match &instruction.op {
                    Op::Compute(operation) => {
                        let targets: &[usize] = &instruction.targets;
                        registers[targets[0]] = operation(&values[..count]).unwrap_or(GARBAGE);
                    }
                    &Op::Jump(target) => thread.next = target,
                    _ => break (instruction, count),
                }
            };
            match &instruction.op {
                Op::Compute(_) | Op::Jump(_) => unreachable!(),
                Op::Unpack(bits) => {
                    let width = *bits as usize / instruction.targets.len();
                    for (position, &target) in instruction.targets.iter().enumerate() {
                        registers[target] = values[0] >> (position * width) & ((1 << width) - 1);
                    }
                }
                &Op::Call(callee) => {
                    thread.returns.push(thread.next);
                    thread.next = callee;
                }
                Op::Pass(bytes) => {
                    let (to, from) = (values[0] as usize, values[1] as usize);
                    thread.local.copy_within(from..from + bytes, to);
                }
                Op::Return if !thread.returns.is_empty() => {
                    thread.next = thread.returns.pop().unwrap()
                }
                Op::Return | Op::Exit => return self.exit(number),
                Op::Load(transfer) | Op::Store(transfer) | Op::Atomic(transfer, _) => {
                    let address = transfer.space.generic(values[0].wrapping_add(values[1]));
                    self.access(
                        number,
                        instruction,
                        transfer,
                        address,
                        &mut values[1..count],
                    );
                    if Space::at(address) != Space::Local {
                        return;
                    }
                }
                Op::Other => return self.other(number, instruction, &values[..count]),
            }
        }
    }

    /// A thread that sees the same again is taken to spin, and rests.
    fn poll(&mut self, number: usize, address: u64, value: u64) {
        let thread = &mut self.threads[number];
        let poll = (thread.next, address, value);
        if thread.last_poll.replace(poll) == Some(poll) {
            self.scheduler.sleep(number);
        }
    }

    /// The bytes at a generic address.
    fn bytes(&mut self, thread: usize, address: u64, len: usize) -> &mut [u8] {
        let (memory, offset) = match Space::at(address) {
            Space::Local => (&mut self.threads[thread].local[..], address as u32 as usize),
            Space::Shared => {
                let (block, offset) = self.location(thread, address);
                (&mut self.shared[block.unwrap()][..], offset as usize)
            }
            _ => self.global.find(address),
        };
        assert!(
            offset + len <= memory.len() && offset % len == 0,
            "thread {thread} touches {len} bytes at {address:#x}"
        );
        &mut memory[offset..offset + len]
    }

    fn location(&self, thread: usize, address: u64) -> Location {
        match Space::at(address) {
            Space::Shared => {
                let (block, rank) = (thread / self.shape.threads, address as u32 >> RANK_SHIFT);
                (
                    Some(block - block % self.shape.cluster + rank as usize),
                    address % (1 << RANK_SHIFT),
                )
            }
            _ => (None, address),
        }
    }

    /// The first of `values` is spare, and the operands follow it.
    fn access(
        &mut self,
        thread: usize,
        instruction: &Instruction<'_>,
        transfer: &Transfer,
        address: u64,
        values: &mut [u64],
    ) {
        let (size, targets) = (transfer.ty.bits as usize / 8, &instruction.targets);
        let lanes = match instruction.op {
            Op::Load(_) => targets.len(),
            Op::Store(_) => values.len() - 1,
            _ => 1,
        };
        let (bytes, mut old, mut lane) = (self.bytes(thread, address, size * lanes), [0; 4], 0);
        while lane < lanes {
            let (start, mut at) = (lane * size, 0);
            while at < size {
                old[lane] |= (bytes[start + at] as u64) << (8 * at);
                at += 1;
            }
            let new = match &instruction.op {
                Op::Load(_) => None,
                Op::Atomic(_, operation) => {
                    values[0] = old[0];
                    operation(values)
                }
                _ => Some(values[1 + lane]),
            };
            while let (Some(new), 1..) = (new, at) {
                at -= 1;
                bytes[start + at] = (new >> (8 * at)) as u8;
            }
            lane += 1;
        }
        let writes = !matches!(instruction.op, Op::Load(_));
        let stored = (writes && !instruction.is_added).then(|| bytes.to_vec());
        if !instruction.is_added && transfer.strength != Strength::Plain {
            match &stored {
                Some(new) if new[..size] != old[0].to_le_bytes()[..size] => {
                    self.scheduler.wake_sleepers()
                }
                _ => self.poll(thread, address, old[0]),
            }
        }
        if let Some(line) = instruction.line {
            self.model.access(Access {
                thread,
                line,
                location: self.location(thread, address),
                len: size * lanes,
                stored,
                updates: matches!(instruction.op, Op::Atomic(..)),
                has_result: targets.iter().any(|&it| self.code.are_used[it]),
                steers: transfer.steers,
                strength: transfer.strength,
                releases: transfer.releases,
            });
        }
        while lane > 0 && !targets.is_empty() {
            lane -= 1;
            self.threads[thread].registers[targets[lane]] = transfer.ty.wrap(old[lane] as i128);
        }
    }
}
