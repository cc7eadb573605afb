//! Puts what is known of the parameters and the shape in the place of reading them.

use super::assumptions::{ALIGNMENT, Assumptions};
use crate::ir::{Kernel, Op, Special};
use crate::ptx::{Class, Operand, Type};
use crate::rewrite::{Body, Place, emit};

/// A statement of the entry that loads a part of a parameter into one register.
struct ParamLoad {
    at: usize,
    place: Place,
    ty: Type,
    register: String,
    /// The register's width, which may be more than the type's.
    bits: u32,
}

fn param_loads(entry: &Body<'_>, kernel: &Kernel) -> Vec<ParamLoad> {
    let instructions = kernel.instructions.iter();
    let loads = instructions
        .filter(|it| it.source.frame == 0)
        .filter_map(|instruction| {
            let Op::Param { index, offset } = instruction.op else {
                return None;
            };
            let at = instruction.source.statement as usize;
            let statement = entry.function.statements.get(at)?;
            let register = statement
                .destination()
                .filter(|_| statement.opcode == "ld")?;
            let (param, offset) = (index as usize, offset as usize);
            Some(ParamLoad {
                at,
                place: Place { param, offset },
                ty: statement.ty.filter(|ty| *ty == instruction.ty)?,
                register: entry.name(register)?,
                // There is no `mov` of 8 bits.
                bits: entry
                    .bits(register)
                    .filter(|bits| (16..=64).contains(bits))?,
            })
        });
    loads.collect()
}

/// Clearing the low bits changes no address, and lets the compiler merge neighbouring accesses into wide ones.
pub(super) fn tell_alignment(entry: &mut Body<'_>, kernel: &Kernel, assumptions: &Assumptions) {
    for load in param_loads(entry, kernel) {
        let is_aligned =
            (assumptions.buffers.iter()).any(|it| it.place == load.place && it.is_aligned);
        if is_aligned && load.ty.size == 8 && entry.function.statements[load.at].guard.is_none() {
            let ParamLoad { at, register, .. } = load;
            emit!(
                entry.edits.at(at).after,
                "and.b64 {register}, {register}, -{ALIGNMENT};"
            );
        }
    }
}

pub(super) fn tell_params(entry: &mut Body<'_>, kernel: &Kernel, assumptions: &Assumptions) {
    for load in param_loads(entry, kernel) {
        let ParamLoad {
            at,
            place,
            ty,
            register,
            bits,
        } = load;
        let is_null = (assumptions.buffers.iter()).any(|it| it.place == place && it.is_null);
        let integer = assumptions.integers.iter().find(|it| it.0 == place.param);
        let number = match integer {
            _ if is_null => 0,
            Some(&(_, all)) if place.offset + usize::from(ty.size) <= size_of::<u64>() => {
                extended(all >> (8 * place.offset), ty)
            }
            _ => continue,
        };
        let number = number & u64::MAX >> (64 - bits);
        entry.edits.at(at).replacement = Some(format!("mov.b{bits} {register}, {number:#x};"));
    }
}

/// The low bytes of `bits`, as a load of this type widens them.
fn extended(bits: u64, ty: Type) -> u64 {
    let unused = 64 - 8 * u32::from(ty.size);
    match ty.class {
        Class::Signed => ((bits << unused).cast_signed() >> unused).cast_unsigned(),
        _ => bits << unused >> unused,
    }
}

pub(super) fn tell_shape(body: &mut Body<'_>, assumptions: &Assumptions) {
    let Assumptions { block, grid, .. } = *assumptions;
    for (at, statement) in body.function.statements.iter().enumerate() {
        let [Operand::Register(_), Operand::Special(name)] = statement.operands[..] else {
            continue;
        };
        let number = match (Special::named(name), grid) {
            (Special::Ntid(axis), _) => block[usize::from(axis)],
            (Special::Tid(axis), _) if block[usize::from(axis)] == 1 => 0,
            (Special::Nctaid(axis), Some(grid)) => grid[usize::from(axis)],
            (Special::Ctaid(axis), Some(grid)) if grid[usize::from(axis)] == 1 => 0,
            _ => continue,
        };
        let text = body.unguarded(at).replace(name, &number.to_string());
        body.edits.at(at).replacement = Some(text);
    }
}
