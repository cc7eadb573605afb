//! Gathers the facts of an entry.

use super::binding::Constant;
use super::code::Code;
use super::facts::{Answer, Axis, Facts, Further, ParamFacts, Usage};
use super::sums::sums_in_16_bits;
use super::usage::Summary;
use super::{blocks, indices};
use crate::ir::{Kernel, Op};
use crate::ptx::{ItemKind, Module, Operand};
use crate::values::{Given, Inputs, Values};

impl Facts {
    /// Reads the entry with this symbol, in time linear in its size and that of the functions that
    /// it can call. `None` if the module defines no such entry.
    pub fn read(module: &Module, entry: &str) -> Option<Self> {
        Self::with_constants(module, entry, &[])
    }

    /// The facts of a kernel, for the launches that `values` holds for.
    pub fn of(module: &Module, kernel: &Kernel, values: &Values) -> Self {
        Self::gather(&Code::new(module, kernel, values, Inputs::NONE))
    }

    /// As [`read`](Self::read), for the calls that pass these constants.
    pub fn with_constants(module: &Module, entry: &str, constants: &[Constant]) -> Option<Self> {
        let item = module.find(entry)?;
        (module.items()[item].kind == ItemKind::Entry).then_some(())?;
        let Ok(kernel) = Kernel::read(module, entry) else {
            return Self::unknown(module, entry);
        };
        let (mut given, mut fixed) = (Given::default(), Inputs::NONE);
        for &Constant { param, value } in constants {
            match (value, kernel.params.get(param)) {
                (Some(value), Some(declared)) if declared.size <= size_of::<i64>() => {
                    given.set_param(param as u32, 0, &value.to_le_bytes()[..declared.size]);
                }
                _ => fixed |= Inputs::param(param as u32),
            }
        }
        let values = Values::analyse(&kernel, &given);
        Some(Self::gather(&Code::new(module, &kernel, &values, fixed)))
    }

    /// The facts of an entry whose body cannot be read. `None` if the module defines no such entry.
    pub fn unknown(module: &Module, entry: &str) -> Option<Self> {
        let item = module.find(entry)?;
        (module.items()[item].kind == ItemKind::Entry).then_some(())?;
        let function = module.function(item)?;
        let is_array = |param: &Operand<'_>| match *param {
            Operand::Variable(position, _) => function.variables[position].is_array,
            _ => false,
        };
        Some(Self::nothing_known(
            module,
            function.params.iter().map(is_array),
        ))
    }

    fn nothing_known(module: &Module, arrays: impl Iterator<Item = bool>) -> Self {
        let param = |is_array: bool| ParamFacts {
            usage: Usage::UNKNOWN,
            fields: Vec::from_iter(is_array.then_some((0, Usage::UNKNOWN))),
        };
        Self {
            params: arrays.map(param).collect(),
            axes: [Axis::UNKNOWN; 3],
            strides: Answer::Unknown,
            block_loop: None,
            reads_lane: true,
            is_warp_wide: true,
            shuffle_width: None,
            sums_in_16_bits: false,
            dynamic_smem: Answer::Unknown,
            block: None,
            block_step: None,
            empty_for: None,
            variables: Vec::new(),
            reaches_further: Answer::Unknown,
            further: Further {
                unknown_code: true,
                ..Further::default()
            },
            declarations: module.declarations().clone(),
        }
    }

    fn gather(code: &Code<'_>) -> Self {
        let Code { module, kernel, .. } = *code;
        // With addresses of 32 bits, any number could be one.
        if !module.has_wide_addresses() {
            return Self::nothing_known(module, kernel.params.iter().map(|it| it.is_array));
        }
        let (summary, tests) = (Summary::new(code), indices::tests(code));
        let ops = || code.live.iter().map(|&value| kernel[value].op);
        let is_empty = ops().all(|op| op.is_pure()) && !indices::may_trap(code);
        Self {
            params: summary.params(),
            axes: [0, 1, 2].map(|axis| indices::axis(code, &tests, axis)),
            strides: indices::strides(code, &tests),
            block_loop: indices::block_loop(code, &tests),
            reads_lane: indices::reads_lane(code),
            is_warp_wide: ops().any(|op| op.is_warp_wide() || matches!(op, Op::Warp { .. })),
            shuffle_width: blocks::shuffle_width(code),
            sums_in_16_bits: sums_in_16_bits(code),
            dynamic_smem: blocks::dynamic_smem(code),
            block: blocks::built_in(code, &tests),
            block_step: blocks::step(code),
            empty_for: is_empty.then(|| compiled_target(module)).flatten(),
            variables: summary.variables(),
            reaches_further: summary.further.answer(),
            further: summary.further,
            declarations: module.declarations().clone(),
        }
    }
}

/// The target of a module that a compiler wrote. Only there can code have been left out for it.
fn compiled_target(module: &Module) -> Option<String> {
    let (text, items) = (module.text(), module.items());
    let banner = &text[..items.first()?.range.start];
    // In a fatbin, nvcc's banner has lost its words but not its lines.
    let is_blanked = banner.lines().count() >= 8 && !banner.contains(char::is_alphanumeric);
    let is_built = !module.declarations().kernels.is_empty();
    (is_built || is_blanked || banner.contains("Generated by")).then_some(())?;
    let mut directives = items.iter().take(8).map(|item| &text[item.range.clone()]);
    let targets = directives.find_map(|it| it.strip_prefix(".target"))?;
    Some(targets.split(',').next()?.trim().to_owned())
}
