//! A checked launch.

use std::sync::Mutex;

use cudarc::driver::CudaStream;
use occ_image::checked::{Cell, Place, Report, Setting};

use super::{
    copy::LoadedCopy,
    describe::name,
    explain::{Lent, Scene, explain, position},
    proofs::Proofs,
    races::Watcher,
    say::{say_in_part, say_unchecked},
    scalar::Scalar,
    wait::run_to_end,
    watch::Watch,
};
use crate::{
    base::{Checks, Error, Fault, Result, lock},
    driver::{self, LaunchFlags, memory},
    launch::call::{Access, BufferArg, Call},
    memory::unwritten,
};

/// With up to this many registers a thread, they limit no launch.
const FREE_REGISTERS: u32 = 32;
const REGISTERS_PER_BLOCK: u32 = 65536;

/// A function's copies, or why there is none. The lock is held through a launch, which has its copy's table to itself.
#[derive(Default)]
struct Copies(Mutex<(Proofs, Vec<Attempt>)>);

type Attempt = (Setting, Result<LoadedCopy, String>);

/// Launches the checked copy of the call's kernel and waits for it. False if there is none, and nothing was launched.
///
/// # Safety
/// The buffers are lent to `stream`, whose context is current and which is not being captured. The kernel is sound to
/// run with these arguments and this plan, apart from the accesses that the copy skips.
pub(super) unsafe fn run(call: Call, stream: &CudaStream, checks: Checks) -> Result<bool> {
    // A guarded copy reports every stray access that a checked one would.
    if call.guard.is_some() && checks == Checks::BOUNDS {
        return Ok(false);
    }
    let function = &call.kernel.function;
    let (proofs, copies) = &mut *lock(&function.attachments.get::<Copies>().0);
    let mut wanted = setting(call, checks);
    // SAFETY: the call's function is loaded in the stream's context, which is current.
    wanted.tested = unsafe { proofs.tested(call, &wanted.buffers) }?;
    let watch = Watch::new(call, checks, stream);
    wanted.contents = watch.contents();
    let blame = |fault: Fault| fault.of(name(call));
    // A copy that is held to the original's registers runs wherever that does, but may have to spill.
    let registers = function.compiled.resources.registers.max(FREE_REGISTERS);
    // The race detector needs many more, so it first gets all that one block leaves.
    let all = REGISTERS_PER_BLOCK / call.plan.block.count().next_multiple_of(128) as u32 / 8 * 8;
    let between = (wanted.races && (registers + 1..255).contains(&all)).then_some(Some(all));
    for max_registers in [None].into_iter().chain(between).chain([Some(registers)]) {
        let setting = Setting {
            max_registers,
            ..wanted.clone()
        };
        let known = copies.iter().position(|(known, _)| *known == setting);
        let position = known.unwrap_or_else(|| {
            // SAFETY: the call's function is loaded in the stream's context, and the copy is reached only through it.
            let copy = unsafe { LoadedCopy::load(function, &setting, stream.context()) };
            copies.push((setting, copy));
            copies.len() - 1
        });
        match &copies[position].1 {
            Ok(copy) if admit(copy, call).map_err(blame)? => {
                let races = match &copy.checked.detector {
                    Some(it) => {
                        // SAFETY: the caller vouches for it, and the lock keeps other launches from the copy.
                        match unsafe { Watcher::new(call, copy, it, stream) }.map_err(blame)? {
                            None => break,
                            some => some,
                        }
                    }
                    None => None,
                };
                // SAFETY: as above.
                return unsafe { run_copy(copy, call, (races, watch), stream) }.map(|()| true);
            }
            Ok(_) => {}
            Err(why) => {
                say_unchecked(call, why);
                return Ok(false);
            }
        }
    }
    say_unchecked(
        call,
        "its checked copy needs more of the GPU than this launch leaves it",
    );
    Ok(false)
}

fn setting(call: Call, checks: Checks) -> Setting {
    let binding = call.kernel.binding;
    let mut setting = Setting {
        is_closed: !binding.reached.is_empty() || call.guard.is_some(),
        races: checks.has(Checks::RACES),
        buffers_overlap: checks.has(Checks::RACES) && call.buffers().any(|it| call.is_aliased(it)),
        follows_shared: checks.has(Checks::INIT),
        must_test_all: call.guard.is_some(),
        assumptions: call.copy.map(|copy| copy.assumptions.clone()),
        ..Setting::default()
    };
    for (param, arg) in call.args.iter().enumerate() {
        let declared = binding.params.get(param);
        setting.buffers.extend(arg.buffers().iter().map(|buffer| {
            let offset = buffer.offset as _;
            (declared.is_some() && !buffer.is_mapped()).then_some(Place { param, offset })
        }));
        let scalar = declared.and_then(|declared| Scalar::of(declared, arg));
        if scalar.is_some_and(|scalar| !scalar.may_be_address()) {
            setting.numbers.push(param);
        }
    }
    setting
}

/// Gives the copy the original's opt-ins, and says whether it can run the call's plan.
fn admit(copy: &LoadedCopy, call: Call) -> Result<bool, Fault> {
    let (may_wait, copy) = (
        copy.checked.may_wait || call.kernel.flags.cooperative,
        copy.raw,
    );
    let (function, plan) = (&call.kernel.function, call.plan);
    let (resources, threads) = (copy.resources()?, plan.block.count() as u32);
    let most_smem =
        function.compiled.smem_limit(&function.device) + function.compiled.resources.static_smem;
    if threads > resources.max_threads || plan.smem + resources.static_smem > most_smem {
        return Ok(false);
    }
    if plan.smem + resources.static_smem > function.device.default_smem {
        copy.set_smem_limit(most_smem - resources.static_smem)?;
    }
    if plan.cluster.is_some() {
        copy.allow_wide_clusters()?;
    }
    // Blocks may wait for each other, also without a cooperative launch, if they are all resident.
    let needed = match plan.cluster {
        _ if !may_wait || plan.grid.count() > plan.resident_blocks.into() => 1,
        Some(_) => plan.blocks_per_sm,
        None => (plan.grid.count() as u32).div_ceil(plan.sm_count),
    };
    Ok(copy.active_blocks(threads, plan.smem)? >= needed)
}

/// # Safety
/// As for [`run`]. Nothing else uses the copy.
unsafe fn run_copy(
    copy: &LoadedCopy,
    call: Call,
    (races, mut watch): (Option<Watcher>, Watch),
    stream: &CudaStream,
) -> Result<()> {
    let blame = |fault: Fault| fault.of(name(call));
    if !copy.checked.untested.is_empty() {
        let instructions = copy.checked.untested.join("`, `");
        say_in_part(call, &format!("occ does not test `{instructions}`"));
    }
    let buffers: Vec<_> = call.buffers().collect();
    let table: Vec<_> = (copy.checked.table.iter())
        .map(|cell| value(cell, &buffers, copy))
        .collect();
    // SAFETY: the copy declares its table, report and constants with these sizes, as the original does its constants.
    unsafe {
        if let Some(address) = copy.table {
            memory::write(address, &table, stream).map_err(blame)?;
        }
        memory::write(copy.report, &Report::CLEAR.0, stream).map_err(blame)?;
        for &(to, from, bytes) in &copy.constants {
            memory::copy("copying a constant", to, from, bytes, stream.cu_stream())
                .map_err(blame)?;
        }
    }
    // SAFETY: the copy was made for this watch.
    unsafe { watch.prepare(copy) }.map_err(blame)?;
    driver::synchronize(stream).map_err(blame)?;

    let flags = LaunchFlags {
        dependent: false,
        ..call.kernel.flags
    };
    let mut params: Vec<_> = Call {
        guard: None,
        ..call
    }
    .params()
    .collect();
    run_to_end(call, stream, true, || {
        // SAFETY: the copy has the original's parameters, and does no more than the original.
        unsafe {
            driver::launch(
                copy.raw,
                call.plan.shape(),
                flags,
                stream.cu_stream(),
                &mut params,
                None,
            )
        }
        .map_err(blame)
    })?;

    // SAFETY: the report is six words.
    let report = Report(unsafe { memory::read(copy.report, stream) }.map_err(blame)?);
    if report.touched_unknown_memory() {
        // It may have been any of a pool's.
        unwritten::forget(0, usize::MAX);
        say_in_part(
            call,
            "it touches memory that is none of its buffers or variables, \
             as through an integer, a table of pointers or `malloc`",
        );
    }
    // SAFETY: as above.
    let found = unsafe { watch.conclude(copy) }.map_err(blame)?;
    let race = races
        .map_or(Ok(None), |it| it.finish(stream))
        .map_err(blame)?;
    let Some(stray) = report.stray() else {
        // A missing barrier is also a read of what is not yet written, and the race is its cause.
        return (race.or(found)).map_or(Ok(()), |it| Err(Error::Stray(Box::new(it))));
    };
    let scene = Scene {
        kernel: name(call),
        regions: &copy.checked.regions,
        variables: &copy.variables,
        buffers: &Vec::from_iter(buffers.into_iter().map(lent)),
        smem: call.plan.smem,
    };
    let block = position(stray.block, call.plan.grid);
    let thread = position(stray.thread.into(), call.plan.block);
    let site = &copy.checked.sites[stray.site];
    Err(Error::Stray(Box::new(explain(
        &scene,
        site,
        stray.address,
        block,
        thread,
    ))))
}

fn lent(buffer: &BufferArg) -> Lent {
    Lent {
        name: buffer.name,
        address: buffer.address,
        bytes: buffer.bytes,
        element_size: buffer.element_size,
        is_mutable: buffer.access == Access::Write,
    }
}

fn value(cell: &Cell, buffers: &[&BufferArg], copy: &LoadedCopy) -> u64 {
    let bounds = |buffer: &BufferArg, whole_words: bool| {
        let (start, end) = (buffer.address, buffer.end());
        match whole_words && buffer.element_size < 4 && buffer.bytes > 0 {
            true => (start & !3, end.saturating_add(3) & !3),
            false => (start, end),
        }
    };
    match *cell {
        Cell::Variable(ref name) => copy.variables[name],
        Cell::Start {
            buffer,
            whole_words,
        } => bounds(buffers[buffer], whole_words).0,
        Cell::Starts {
            buffer,
            writes: true,
            ..
        } if buffers[buffer].access != Access::Write => 0,
        Cell::Starts {
            buffer,
            whole_words,
            bytes,
            ..
        } => {
            let (start, end) = bounds(buffers[buffer], whole_words);
            (end - start).saturating_sub(bytes - 1)
        }
    }
}
