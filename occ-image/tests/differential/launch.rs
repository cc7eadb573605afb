//! Compares what is said of a whole launch with what several of its threads do.

use std::collections::{BTreeMap, BTreeSet};

use occ_image::body::{Answer, Facts, Uses, suits_any_grid};
use occ_image::ir::Kernel;
use occ_image::values::Values;

use crate::judge::{Subject, Verdict, ensure};
use crate::machine::{End, Object, Run, TABLE, Thread, buffer};

/// A kernel is not said to need a full grid if one block of it does what three do between them.
pub fn check_strides(subject: &Subject<'_>, facts: &Facts, thread: &Thread) -> Verdict {
    if facts.strides != Answer::No
        && facts.axes[0].strides != Answer::No
        && facts.axes[0].needed != Answer::Yes
    {
        return Ok(());
    }
    let written = |block, blocks| {
        let mut thread = thread.clone();
        (
            thread.tid[0],
            thread.ntid[0],
            thread.ctaid[0],
            thread.nctaid[0],
        ) = (0, 1, block, blocks);
        let run = subject.run(&thread);
        (run.end == End::Exited).then(|| BTreeSet::from_iter(run.output.into_keys()))
    };
    let (Some(alone), Some(first)) = (written(0, 1), written(0, 3)) else {
        return Ok(());
    };
    if alone.len() > first.len()
        && let (Some(second), Some(third)) = (written(1, 3), written(2, 3))
    {
        let two = &first | &second;
        let is_shared_out =
            first.len() < two.len() && two.len() < alone.len() && &two | &third == alone;
        ensure!(
            !is_shared_out,
            "strides",
            "{:?}, {:?}",
            facts.strides,
            facts.axes[0]
        );
    }
    Ok(())
}

/// A kernel that is said to suit any grid reaches no further into a buffer with more blocks.
pub fn check_reach(
    subject: &Subject<'_>,
    kernel: &Kernel,
    values: &Values,
    thread: &Thread,
) -> Verdict {
    let reach = |blocks: u32| {
        let mut ends = BTreeMap::new();
        for index in 0..2 * blocks {
            let run = subject.run(&Thread {
                arguments: thread.arguments.clone(),
                tid: [index % 2, 0, 0],
                ntid: [2, 1, 1],
                ctaid: [index / 2, 0, 0],
                nctaid: [blocks, 1, 1],
            });
            (run.end == End::Exited).then_some(())?;
            for access in run
                .accesses()
                .filter(|it| matches!(it.object, Object::Buffer(_)))
            {
                let (least, most) = ends.entry(access.object).or_insert((i64::MAX, i64::MIN));
                (*least, *most) = (access.offset.min(*least), access.offset.max(*most));
            }
        }
        // A kernel that goes before the start of a buffer is wrong with any grid.
        ends.values().all(|it| it.0 >= 0).then_some(ends)
    };
    // A thread that breaks out of its loop skips items that are rightly there, and that more threads would take.
    let takes_all_items = kernel.loops.iter().all(|it| it.exits.len() == 1);
    if takes_all_items
        && suits_any_grid(kernel, values)
        && let Some(few) = reach(2)
        && let Some(many) = reach(5)
    {
        let is_within = many
            .iter()
            .all(|(object, ends)| few.get(object).is_some_and(|it| ends.1 <= it.1));
        ensure!(
            is_within,
            "any grid",
            "2 blocks of 2 threads reach {few:?}, and 5 reach {many:?}"
        );
    }
    Ok(())
}

/// If a launch is said to be certain to use a pointer, one of its threads does.
pub fn check_uses(
    subject: &Subject<'_>,
    kernel: &Kernel,
    values: &Values,
    thread: &Thread,
    run: &Run<'_>,
) -> Verdict {
    let may_use = |run: &Run<'_>, number| {
        run.end != End::Exited || run.accesses().any(|it| it.object == Object::Buffer(number))
    };
    for number in (0..=TABLE).filter(|&it| !may_use(run, it)) {
        let Some((param, word)) = thread.place(buffer(number)) else {
            continue;
        };
        let uses = Uses::of(kernel, values, param as u32, 8 * word as u32);
        let given = uses
            .numbers
            .iter()
            .map(|&(index, offset, size)| thread.param(index, offset, size));
        if uses.is_certain(&Vec::from_iter(given), thread.nctaid, thread.ntid) {
            // These are the threads that it tries.
            let some = |sizes: [u32; 3]| {
                [0, 1, u32::MAX].map(|index| sizes.map(|size| index.min(size - 1)))
            };
            let mut places = some(thread.nctaid)
                .into_iter()
                .flat_map(|it| some(thread.ntid).map(|tid| (it, tid)));
            let is_used = places.any(|(ctaid, tid)| {
                may_use(
                    &subject.run(&Thread {
                        ctaid,
                        tid,
                        ..thread.clone()
                    }),
                    number,
                )
            });
            ensure!(is_used, "certain use", "parameter {param}");
        }
    }
    Ok(())
}
