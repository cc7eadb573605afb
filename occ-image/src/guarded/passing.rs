//! How the bounds reach each function of a guarded copy.
//!
//! The entry reads its last parameter. If another function has a test, the entry copies that parameter into a table
//! in local memory, where each variable on the stack that is a region also has its address and its length, which is 0
//! while its function does not run. Every function then gets the table's address, and the number of its frame in the IR.

use std::collections::{BTreeMap, HashMap};

use super::entry::Entry;
use super::interface::Buffer;
use super::mailbox::{self, LOCK, bounds_words};
use crate::checked::{Channel, Reach, Region, Sites, count_starts};
use crate::ir::{ObjectId, Op};
use crate::ptx::{Space, is_literal};
use crate::rewrite::{Body, Cell, Rewriter, Table, Unsupported, emit};

/// The entry's last parameter.
const BOUNDS: &str = "occ_bounds";
const REGISTERS: &str =
    ".reg .pred %occ_silent, %occ_all; .reg .b32 %occ_count, %occ_callee; .reg .b64 %occ_length;
mov.pred %occ_silent, 1;";

/// The channel of a copy for which the host does not wait.
pub(super) struct Passing<'b> {
    buffers: &'b [Buffer],
    /// The offset in the table of each region on the stack.
    slots: HashMap<usize, usize>,
    shares_constants: bool,
    /// Whether each buffer's address is a parameter of its own, which the entry keeps in `%occ_buffer` and its number.
    is_param: Vec<bool>,
}

impl<'b> Passing<'b> {
    /// `is_needed_in_functions` says whether any function but the entry has a test.
    pub fn new(
        entry: Entry<'_>,
        buffers: &'b [Buffer],
        sites: &Sites,
        is_needed_in_functions: bool,
        rewriter: &mut Rewriter<'_>,
    ) -> Result<Self, Unsupported> {
        let words = bounds_words(buffers.len());
        let on_stack = sites
            .of_object
            .iter()
            .filter(|it| entry.kernel[*it.0].is_on_stack());
        let on_stack: BTreeMap<usize, ObjectId> =
            on_stack.map(|(&id, &region)| (region, id)).collect();
        let passing = Self {
            buffers,
            slots: on_stack
                .keys()
                .copied()
                .zip((words * 8..).step_by(16))
                .collect(),
            shares_constants: rewriter.shares_constants,
            is_param: read_addresses(entry, buffers, &mut rewriter.bodies[0]),
        };
        rewriter.declarations += &mailbox::declarations();
        rewriter.bodies[0].more_params = format!(".param .align 8 .b8 {BOUNDS}[{}]", words * 8);
        (rewriter.bodies.iter_mut()).for_each(|body| emit!(body.start, "{REGISTERS}"));
        if !is_needed_in_functions {
            return Ok(passing);
        }

        let (start, all) = (&mut rewriter.bodies[0].start, words + 2 * on_stack.len());
        emit!(
            start,
            ".local .align 8 .b64 occ_all_bounds[{all}]; .reg .b64 %occ_bounds; .reg .b32 %occ_frame;
mov.u64 %occ_bounds, occ_all_bounds; mov.b32 %occ_frame, 0;"
        );
        for at in (0..all * 8).step_by(8) {
            match at < words * 8 {
                true => emit!(start, "ld.param.u64 %occ_length, [{BOUNDS}+{at}];"),
                false => emit!(start, "mov.u64 %occ_length, 0;"),
            }
            emit!(start, "st.local.u64 [%occ_bounds+{at}], %occ_length;");
        }
        number_callees(entry, &mut rewriter.bodies);
        rewriter.hand_down(
            ".reg .b64 %occ_bounds, .reg .b32 %occ_frame",
            &["%occ_bounds", "%occ_callee"],
        )?;
        for (region, id) in on_stack {
            publish(entry, id, passing.slots[&region], &mut rewriter.bodies);
        }
        Ok(passing)
    }
}

/// Reads addresses from where the kernel itself does. The compiler then sees that `start + index - start` is the index.
fn read_addresses(entry: Entry<'_>, buffers: &[Buffer], body: &mut Body<'_>) -> Vec<bool> {
    let mut read = |(number, buffer): (usize, &Buffer)| {
        let param = buffer.place.filter(|it| it.offset == 0)?.param;
        (entry.kernel.params.get(param)).filter(|it| it.size == 8 && !it.is_array)?;
        // `_` declares a parameter that nothing can read.
        let name = (body.name(&body.function.params[param])).filter(|it| it != "_")?;
        emit!(
            body.start,
            ".reg .b64 %occ_buffer{number}; ld.param.u64 %occ_buffer{number}, [{name}];"
        );
        Some(())
    };
    (buffers.iter().enumerate().map(|it| read(it).is_some())).collect()
}

/// Sets `%occ_callee` to the callee's frame before each call.
fn number_callees(entry: Entry<'_>, bodies: &mut [Body<'_>]) {
    for (callee, frame) in entry.kernel.frames.iter().enumerate() {
        if let Some(call) = frame.call {
            let (function, at) = entry.kernel.position(call);
            emit!(
                bodies[function].edits.at(at).before,
                "setp.eq.u32 %occ_p, %occ_frame, {}; @%occ_p mov.b32 %occ_callee, {callee};",
                call.frame
            );
        }
    }
}

/// Keeps a variable in the table while its frame runs.
fn publish(entry: Entry<'_>, id: ObjectId, slot: usize, bodies: &mut [Body<'_>]) {
    let (kernel, object) = (entry.kernel, &entry.kernel[id]);
    let function = entry.owner(id).expect("a region on the stack can be named");
    // Each frame of a function has an object for each of its variables, in order.
    let earlier = kernel.objects[..id.index()].iter();
    let nth = earlier
        .filter(|it| (it.item, it.local) == (object.item, object.local))
        .count();
    let mut frames = kernel
        .frames
        .iter()
        .enumerate()
        .filter(|it| it.1.function == function);
    let (number, frame) = frames.nth(nth).expect("an object on the stack has a frame");
    let (name, size) = (&object.name, object.size.unwrap_or(0));
    let address = match object.space {
        // Only the entry can name its parameters, so the others reach them by generic addresses alone.
        Space::Param
            if kernel
                .instructions
                .iter()
                .any(|it| it.op == Op::ToGeneric(Space::Param)) =>
        {
            "cvta.param"
        }
        Space::Param => return,
        _ => "mov",
    };
    emit!(
        bodies[function].prologue,
        "setp.eq.u32 %occ_p, %occ_frame, {number}; {address}.u64 %occ_length, {name};
@%occ_p st.local.u64 [%occ_bounds+{slot}], %occ_length; @%occ_p st.local.u64 [%occ_bounds+{}], {size};",
        slot + 8
    );
    if let Some((caller, at)) = frame.call.map(|call| entry.kernel.position(call)) {
        emit!(
            bodies[caller].edits.at(at).after,
            "st.local.u64 [%occ_bounds+{}], 0;",
            slot + 8
        );
    }
}

/// The state space and the address at which a function finds the bounds.
fn table_of(function: usize) -> (&'static str, &'static str) {
    match function {
        0 => ("param", BOUNDS),
        _ => ("local", "%occ_bounds"),
    }
}

impl Channel for Passing<'_> {
    fn bounds(
        &self,
        reach: &Reach<'_>,
        sites: &Sites,
        table: &mut Table,
        out: &mut String,
    ) -> bool {
        let ((space, base), is_generic) = (table_of(reach.function), reach.site.space.is_none());
        let load = |at: usize| {
            format!(
                "ld.{space}.u64 %occ_start64, [{base}+{at}]; ld.{space}.u64 %occ_starts64, [{base}+{}];",
                at + 8
            )
        };
        let is_mutable = match sites.regions[reach.region] {
            Region::Buffer(buffer) => {
                emit!(out, "{}", load(bounds_words(buffer) * 8));
                if reach.function == 0 && self.is_param[buffer] {
                    emit!(out, "mov.u64 %occ_start64, %occ_buffer{buffer};");
                }
                self.buffers[buffer].is_mutable
            }
            Region::Variable {
                ref symbol,
                space,
                size,
            } => {
                let (cell, size) = (Cell::Variable(symbol.clone()), size.unwrap_or(0));
                let start = match space {
                    Space::Local | Space::Param if reach.function != 0 => None,
                    Space::Param if is_generic => {
                        Some(format!("cvta.param.u64 %occ_start64, {symbol};"))
                    }
                    Space::Local | Space::Param => Some(format!("mov.u64 %occ_start64, {symbol};")),
                    Space::Const if !self.shares_constants => return false,
                    Space::Global | Space::Const if table.has(&cell) => Some(format!(
                        "ld.const.u64 %occ_start64, {};",
                        table.operand(cell)
                    )),
                    Space::Global | Space::Const => {
                        Some(format!("mov.u64 %occ_start64, {symbol};"))
                    }
                    Space::Shared | Space::Reg => return false,
                };
                match start {
                    Some(start) => emit!(out, "{start} mov.u64 %occ_starts64, {size};"),
                    None => emit!(out, "{}", load(self.slots[&reach.region])),
                }
                if space == Space::Local && is_generic {
                    emit!(out, "cvta.local.u64 %occ_start64, %occ_start64;");
                }
                space == Space::Local || space == Space::Global && !is_literal(symbol)
            }
        };
        if reach.writes && !is_mutable {
            emit!(out, "mov.u64 %occ_starts64, 0;");
        }
        count_starts(&reach.bytes.to_string(), reach.site.bits(), out);
        if reach.site.bits() == 32 {
            emit!(out, "cvt.u32.u64 %occ_start32, %occ_start64;");
        }
        true
    }

    fn report(&self, function: usize) -> String {
        let (space, base) = table_of(function);
        mailbox::report(space, base, self.buffers.len())
    }

    fn may_load_again(&self) -> bool {
        true
    }

    fn variable(&self) -> &'static str {
        LOCK
    }
}
