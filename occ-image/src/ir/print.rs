//! Prints a kernel. A constant stands in the place of its use.

use std::fmt::{self, Debug, Display, Formatter};

use super::ids::{BlockId, LoopId, Value};
use super::kernel::{Instruction, Kernel, Terminator};
use super::op::{Access, Op};
use super::special::Special;
use crate::ptx::{Class, Type};

impl Display for Value {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "v{}", self.0)
    }
}

impl Display for BlockId {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "block{}", self.0)
    }
}

impl Display for LoopId {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "loop{}", self.0)
    }
}

impl Display for Special {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let name = lower(self);
        match name.strip_suffix(')').and_then(|it| it.split_once('(')) {
            Some((name, axis @ ("0" | "1" | "2"))) if !matches!(self, Self::Environment(_)) => {
                write!(f, "{name}.{}", char::from(axis.as_bytes()[0] - b'0' + b'x'))
            }
            _ => f.write_str(&name),
        }
    }
}

impl Display for Access {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.write_str(&lower(&self.kind))?;
        if self.ty.is_none() {
            f.write_str(["", ".read"][usize::from(self.reads)])?;
            f.write_str(["", ".write"][usize::from(self.writes)])?;
        }
        if let Some(space) = self.space {
            write!(f, ".{}", lower(&space))?;
        }
        f.write_str(["", ".cluster"][usize::from(self.in_cluster)])?;
        f.write_str(["", ".strong"][usize::from(self.is_strong)])?;
        match (self.ty, self.lanes, self.bytes) {
            (Some(ty), 1, _) => write!(f, ".{}", type_name(ty)),
            (Some(ty), lanes, _) => write!(f, ".v{lanes}.{}", type_name(ty)),
            (None, _, Some(bytes)) => write!(f, ".{bytes}"),
            (None, _, None) => Ok(()),
        }
    }
}

fn lower(name: &impl Debug) -> String {
    format!("{name:?}").to_lowercase()
}

fn type_name(ty: Type) -> String {
    let letter = match ty.class {
        Class::Predicate => return "pred".to_owned(),
        Class::Bits => 'b',
        Class::Unsigned => 'u',
        Class::Signed => 's',
        Class::Float => 'f',
    };
    format!("{letter}{}", 8 * u32::from(ty.size))
}

fn list(items: impl IntoIterator<Item = impl Display>) -> String {
    let items: Vec<_> = items.into_iter().map(|item| item.to_string()).collect();
    items.join(", ")
}

impl Kernel {
    fn operand(&self, value: Value) -> String {
        match self[value].op {
            Op::Constant(number) => number.to_string(),
            _ => value.to_string(),
        }
    }

    fn operation(&self, Instruction { op, ty, .. }: &Instruction) -> String {
        let format = |format: Option<_>| format.map_or("int".to_owned(), |it| lower(&it));
        let name = match *op {
            Op::Special(special) => return special.to_string(),
            Op::Compare(comparison, ty) => {
                return format!("{}.{}", lower(&comparison), type_name(ty));
            }
            Op::Access(access) => return access.to_string(),
            Op::Warp { op, .. } => return format!("warp.{}", lower(&op)),
            Op::Float { op, takes, gives } if takes == gives => {
                return format!("float.{}.{}", lower(&op), format(takes));
            }
            Op::Float { op, takes, gives } => {
                return format!("float.{}.{}.{}", lower(&op), format(gives), format(takes));
            }
            Op::Barrier(barrier) => {
                let scope = ["block", "cluster"][usize::from(barrier.of_cluster)];
                let action = ["arrive", "sync"][usize::from(barrier.waits)];
                return format!("barrier.{scope}.{action}");
            }
            _ if !op.is_pure() => return lower(op),
            Op::Param { index, offset: 0 } => format!("param{index}"),
            Op::Param { index, offset } => format!("param{index}+{offset}"),
            Op::Address(object) => format!("address({})", self[object].name),
            Op::Binary(op) => lower(&op),
            Op::Convert(from) => format!("convert({})", type_name(from)),
            _ => lower(op),
        };
        format!("{name}.{}", type_name(*ty))
    }

    fn print_instruction(&self, f: &mut Formatter<'_>, value: Value) -> fmt::Result {
        let instruction = &self[value];
        let mut args: Vec<_> = instruction
            .args
            .iter()
            .map(|&it| self.operand(it))
            .collect();
        match instruction.op {
            Op::Constant(_) => return Ok(()),
            Op::Access(Access { offset: 0, .. }) => args[0] = format!("[{}]", args[0]),
            Op::Access(Access { offset, .. }) => args[0] = format!("[{}{offset:+}]", args[0]),
            _ => {}
        }
        let line = format!("{value} = {} {}", self.operation(instruction), list(args));
        write!(f, "  {}", line.trim_end())?;
        if let Some(guard) = instruction.guard {
            write!(f, " if {}", self.operand(guard))?;
        }
        writeln!(f)
    }
}

impl Display for Kernel {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        if self.is_irreducible {
            writeln!(f, "irreducible")?;
        }
        for id in self.block_ids() {
            let block = &self[id];
            write!(f, "{id}:")?;
            if let (Some(dominator), [_, _, ..]) = (block.dominator, &block.predecessors[..]) {
                write!(f, " from {}; under {dominator}", list(&block.predecessors))?;
            }
            if block.in_loop.is_some() {
                write!(f, " in {}", list(self.loops_around(id)))?;
            }
            writeln!(f)?;
            for value in block.values() {
                self.print_instruction(f, value)?;
            }
            let targets = list(block.terminator.successors());
            match block.terminator {
                Terminator::Jump(_) => writeln!(f, "  jump {targets}"),
                Terminator::Branch(on, _) => {
                    writeln!(f, "  branch {}, {targets}", self.operand(on))
                }
                Terminator::Switch(on, _) => {
                    writeln!(f, "  switch {}, {targets}", self.operand(on))
                }
                Terminator::Exit => writeln!(f, "  exit"),
                Terminator::Trap => writeln!(f, "  trap"),
            }?;
        }
        Ok(())
    }
}
