//! What a copy could gain. It is a guess, and only for advice.

use super::assumptions::Buffer;
use super::loads;
use crate::ir::{BinaryOp, Kernel, LoopId, Op, Reachable, Special};
use crate::ptx::{Class, Space};
use crate::rewrite::{Place, Unsupported};
use crate::values::{Inputs, Origin, Values};

/// The signs that a specialized copy would be faster.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Prospects {
    /// Whether a loop both stores and loads from a buffer that it never writes. The compiler must keep those in order,
    /// until it is told that they do not overlap.
    pub stores_hold_up_loads: bool,
    /// The positions of the integer parameters that it divides by.
    pub divisors: Vec<usize>,
    /// The positions of those that count a loop which each thread runs from the same start.
    pub counts: Vec<usize>,
    /// The positions of those that the addresses in such a loop are computed from. They show which loads can be wide.
    pub strides: Vec<usize>,
}

impl Prospects {
    /// It takes the parameters that the entry only reads for `&[T]`.
    pub fn of(
        reachable: &Reachable<'_>,
        kernel: &Kernel,
        values: &Values,
    ) -> Result<Self, Unsupported> {
        loads::admit(kernel, values)?;
        let buffers = buffers(kernel, values);
        let read_only = loads::read_only(reachable, kernel, values, &buffers);
        let tested = |within: LoopId| {
            let exits = kernel[within].exits.iter();
            let tests = exits.filter_map(|exit| kernel[exit.0].terminator.selector());
            tests.fold(Inputs::NONE, |all, test| all | values.inputs(test))
        };
        let (mut reads, mut stores) = (
            vec![false; kernel.loops.len()],
            vec![false; kernel.loops.len()],
        );
        for (value, access) in kernel.accesses() {
            // A thread makes few trips of a loop over the grid.
            if let Some(within) = kernel[kernel[value].block].in_loop
                && !tested(within).meets(Inputs::axes(Special::Nctaid))
            {
                let place = kernel.position(kernel[value].source);
                reads[within.index()] |= read_only.binary_search(&place).is_ok();
                stores[within.index()] |= access.writes && access.space == Some(Space::Global);
            }
        }

        let (mut divisors, mut counts) = (Inputs::NONE, Inputs::NONE);
        for instruction in &kernel.instructions {
            if let Op::Binary(BinaryOp::Div | BinaryOp::Rem) = instruction.op
                && values.inputs(instruction.args[1]).is_within(Inputs::PARAMS)
            {
                divisors |= values.inputs(instruction.args[1]);
            }
        }
        let mut strides = Inputs::NONE;
        for (value, address) in values.addresses() {
            let Some(within) = kernel[kernel[*value].block].in_loop else {
                continue;
            };
            let tested = tested(within);
            if tested != Inputs::NONE && tested.is_within(Inputs::PARAMS) {
                counts |= tested;
                strides |= values.inputs_of(address.offset) & Inputs::PARAMS;
            }
        }
        let integers = |inputs: Inputs| {
            let is_integer = |param: &usize| {
                let declared = kernel.params[*param];
                !declared.is_array
                    && declared.element.is_some_and(|ty| ty.class != Class::Float)
                    && buffers.iter().all(|it| it.place.param != *param)
            };
            // Later ones are not told apart.
            let params = (0..kernel.params.len().min(63)).filter(is_integer);
            params
                .filter(|&it| inputs.meets(Inputs::param(it as u32)))
                .collect()
        };
        Ok(Self {
            stores_hold_up_loads: reads
                .into_iter()
                .zip(stores)
                .any(|both| both == (true, true)),
            divisors: integers(divisors),
            counts: integers(counts),
            strides: integers(strides),
        })
    }
}

fn buffers(kernel: &Kernel, values: &Values) -> Vec<Buffer> {
    let mut buffers: Vec<Buffer> = Vec::new();
    for (value, address) in values.addresses() {
        let writes = matches!(kernel[*value].op, Op::Access(access) if access.writes);
        for origin in &address.origins {
            let Origin::Param {
                index,
                offset: Some(offset),
            } = *origin
            else {
                continue;
            };
            let (param, offset) = (index as usize, offset as usize);
            let place = Place { param, offset };
            match buffers.iter_mut().find(|it| it.place == place) {
                Some(known) => known.is_mutable |= writes,
                None => buffers.push(Buffer {
                    place,
                    is_mutable: writes,
                    is_null: false,
                    is_aligned: false,
                }),
            }
        }
    }
    buffers
}
