//! The copy of an entry that cannot reach outside its call's memory. For occ's own crates; no part of the stable
//! interface.
//!
//! It has the tests of a checked copy, on the accesses that no proof covers. Unlike that one it leaves nothing open:
//! what it cannot test, it refuses. Its bounds come with each launch, and it reports into a mailbox on the host.

mod entry;
mod extent;
mod interface;
mod mailbox;
mod passing;
mod reductions;
mod sites;
mod strings;
mod survey;

use std::collections::HashSet;

pub use crate::ptx::literal::is_literal;
pub use interface::{Buffer, Guarded, Map, Setting, Untestable};
pub use mailbox::{Report, bounds_words, mailbox_words};

use self::entry::Entry;
use self::extent::Extent;
use self::passing::Passing;
use self::sites::Finder;
use self::survey::Survey;
use crate::checked::{self, Channel, Sites};
pub use crate::checked::{Region, Site};
use crate::ir::{AccessKind, Kernel, Op, Reachable, Value};
use crate::ptx::{Operand, Space};
pub use crate::rewrite::{Cell, Place, TABLE, Unsupported, VariableSize};
use crate::rewrite::{Rewriter, emit, refuse};
use crate::specialized;
use crate::values::Values;

/// The bytes of parameters that every GPU takes, and that those take which take more.
const MAX_PARAM_BYTES: [usize; 2] = [4096, 32764];

/// The instructions of an entry that a guarded copy could not test.
pub fn untestable(
    reachable: &Reachable<'_>,
    kernel: &Kernel,
    values: &Values,
    buffers: &[Buffer],
) -> Vec<Untestable> {
    Survey::of(
        Entry {
            reachable,
            kernel,
            values,
        },
        buffers,
    )
    .untestable
}

/// The guarded copy of an entry.
pub fn copy(
    reachable: &Reachable<'_>,
    kernel: &Kernel,
    values: &Values,
    setting: &Setting,
    variable_size: VariableSize<'_>,
) -> Result<Guarded, Unsupported> {
    let (entry, buffers) = (
        Entry {
            reachable,
            kernel,
            values,
        },
        &setting.buffers[..],
    );
    let survey = Survey::of(entry, buffers);
    // Only the copy knows the size of a box, and which maps it was given.
    let is_tested = |value: Value| {
        (setting.tested.as_ref()).is_none_or(|tested| tested.contains(&value))
            || matches!(kernel[value].op, Op::Access(it) if it.kind == AccessKind::TensorMap)
    };
    if let Some(it) = (survey.untestable.iter()).find(|it| it.unless_proved.is_none_or(is_tested)) {
        return refuse(it.to_string());
    }
    admit_params(entry, buffers.len())?;
    let mut rewriter = Rewriter::new(reachable, kernel, values, variable_size)?;
    rewriter.share_constants(kernel, values)?;
    if let (Some(assumptions), Ok(())) = (&setting.assumptions, specialized::admit(kernel, values))
    {
        specialized::edit(&mut rewriter, reachable, kernel, values, assumptions);
        specialized::state_limits(&mut rewriter, assumptions);
    }
    reductions::add(entry, &mut rewriter);
    if setting.max_registers.is_some() {
        rewriter.directives.clear();
        rewriter.max_registers = setting.max_registers;
    }

    let mut sites = Sites::new(
        reachable.module,
        kernel,
        buffers.len(),
        true,
        variable_size,
        &mut rewriter,
    );
    sites.is_strict = true;
    admit_names(entry, &sites)?;
    let accesses = (survey.testable.into_iter())
        .filter(|it| matches!(it.2, Extent::Box(_)) || is_tested(it.0));
    Finder::new(entry, buffers, &mut sites).add(accesses, &mut rewriter)?;
    let branches = indexed_branches(entry);
    let in_functions =
        sites.operands.keys().any(|it| it.0 != 0) || branches.iter().any(|it| it.0 != 0);
    let passing = Passing::new(entry, buffers, &sites, in_functions, &mut rewriter)?;
    checked::add_tests(&mut rewriter, kernel, values, &sites, &passing);
    for branch in branches {
        guard_branch(entry, branch, &passing, &mut sites, &mut rewriter)?;
    }

    let rewritten = rewriter.finish();
    Ok(Guarded {
        ptx: rewritten.ptx,
        table: rewritten.table,
        regions: sites.regions,
        sites: sites.all,
        may_wait: checked::may_wait(kernel),
    })
}

/// Refuses an entry whose parameters leave no room for the bounds.
fn admit_params(entry: Entry<'_>, buffers: usize) -> Result<(), Unsupported> {
    let (function, mut own) = (entry.function(0), 0_usize);
    for param in &function.params {
        if let Operand::Variable(position, _) = *param {
            let param = &function.variables[position];
            own = own
                .next_multiple_of(param.align.max(1))
                .saturating_add(param.size.unwrap_or(0))
                .min(1 << 30);
        }
    }
    let all = own.next_multiple_of(8) + 8 * bounds_words(buffers);
    match MAX_PARAM_BYTES[usize::from(own > MAX_PARAM_BYTES[0])] {
        most if all > most => refuse(format!(
            "its parameters and the bounds of its {buffers} buffers take {all} bytes, and a launch passes at most {most}"
        )),
        _ => Ok(()),
    }
}

/// Refuses an entry whose own names would change what the tests mean.
fn admit_names(entry: Entry<'_>, sites: &Sites) -> Result<(), Unsupported> {
    const TAKEN: [&str; 6] = [
        "occ_table",
        "occ_bounds",
        "occ_all_bounds",
        "occ_lock",
        "occ_claim",
        "occ_publish",
    ];
    let module = entry.reachable.module;
    let symbols = sites.regions.iter().filter_map(|region| match region {
        Region::Variable { symbol, .. } => Some(&**symbol),
        Region::Buffer(_) => None,
    });
    let symbols: HashSet<_> = symbols.collect();
    for (item, function) in &entry.reachable.functions {
        let text = &module.text()[module.items()[*item].range.clone()];
        let is_word = |it: char| it.is_ascii_alphanumeric() || "_$%".contains(it);
        let is_taken =
            |it: &&str| TAKEN.contains(it) || it.starts_with("%occ_") || it.starts_with("$occ_");
        let variables = function
            .variables
            .iter()
            .filter(|it| it.space != Space::Shared);
        let own = variables.map(|it| &module.text()[it.name.clone()]);
        let mut own = own.chain(function.registers.iter().map(|it| it.name));
        if let Some(name) = (text.split(|it| !is_word(it)).find(is_taken))
            .or_else(|| own.find(|it| symbols.contains(it)))
        {
            return refuse(format!("its name `{name}` hides another"));
        }
    }
    Ok(())
}

/// The positions of the function and the statement of each `brx.idx`.
fn indexed_branches(entry: Entry<'_>) -> Vec<(usize, usize)> {
    let mut branches = Vec::new();
    for (position, (_, function)) in entry.reachable.functions.iter().enumerate() {
        let statements = function.statements.iter().enumerate();
        branches.extend(
            statements
                .filter(|it| it.1.opcode == "brx")
                .map(|it| (position, it.0)),
        );
    }
    branches
}

/// Ends a thread whose index is past a branch's targets. It can go to none, since a proof there may rest on the index.
fn guard_branch(
    entry: Entry<'_>,
    (function, at): (usize, usize),
    passing: &Passing<'_>,
    sites: &mut Sites,
    rewriter: &mut Rewriter<'_>,
) -> Result<(), Unsupported> {
    let body = &mut rewriter.bodies[function];
    let statement = &body.function.statements[at];
    let ([_, Operand::List(targets)], Some(index)) = (
        &statement.operands[..],
        statement.operands.first().and_then(|it| body.name(it)),
    ) else {
        return refuse("it has a `brx.idx` whose index is an expression");
    };
    let guard = body.guard_into(at, "%occ_run");
    emit!(
        body.edits.at(at).before,
        "{guard} mov.b32 %occ_low, {index}; setp.ge.and.u32 %occ_any, %occ_low, {}, %occ_run;
cvt.s64.s32 %occ_stray, %occ_low; mov.b32 %occ_site, {};\n{}\n@%occ_any exit;",
        targets.len(),
        sites.all.len(),
        passing.report(function)
    );
    sites.all.push(Site {
        regions: [sites.regions.len()].into(),
        is_traced: true,
        is_open: false,
        may_be_local: false,
        space: Some(Space::Const),
        bytes: 1,
        used_bytes: 1,
        scalar_bytes: 1,
        reads: true,
        writes: false,
        whole_words: false,
        copies_part: false,
        line: entry.line(statement),
    });
    sites.regions.push(Region::Variable {
        symbol: "brx.idx".to_owned(),
        space: Space::Const,
        size: Some(targets.len()),
    });
    Ok(())
}
