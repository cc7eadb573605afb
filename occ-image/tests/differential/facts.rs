//! Compares the facts of an entry with what its threads do.

use occ_image::body::{Answer, ElementClass, Facts, Usage};

use crate::judge::{Subject, Verdict, ensure};
use crate::machine::{Access, End, Object, Run, TABLE, Thread, buffer};

/// What the facts say of a parameter as a whole, and of one word of it.
fn usages(facts: &Facts, (param, word): (usize, usize)) -> impl Iterator<Item = &Usage> {
    let param = &facts.params[param];
    [&param.usage].into_iter().chain(param.at(8 * word))
}

fn allows(read: Answer, written: Answer, access: &Access<'_>) -> bool {
    (!access.reads || read != Answer::No) && (!access.writes || written != Answer::No)
}

pub fn check(subject: &Subject<'_>, facts: &Facts, thread: &Thread, run: &Run<'_>) -> Verdict {
    check_accesses(facts, thread, run)?;
    check_unread_registers(subject, facts, thread, run)?;
    check_alignment(subject, facts, thread)
}

pub fn check_accesses(facts: &Facts, thread: &Thread, run: &Run<'_>) -> Verdict {
    ensure!(
        facts.empty_for.is_none() || run.output.is_empty(),
        "empty",
        "{:?}",
        run.output
    );
    run.accesses()
        .try_for_each(|access| check_access(facts, thread, access))
}

fn check_access(facts: &Facts, thread: &Thread, access: &Access<'_>) -> Verdict {
    match access.object {
        Object::Buffer(number) => {
            let place = thread.place(buffer(number));
            ensure!(
                place.is_some() || facts.reaches_further != Answer::No,
                "reaches_further",
                "{access:?}"
            );
            for usage in place.into_iter().flat_map(|place| usages(facts, place)) {
                let is_allowed = allows(usage.read, usage.written, access);
                ensure!(
                    is_allowed && usage.pointer != Answer::No,
                    "usage",
                    "{access:?} against {usage:?}"
                );
            }
            let stored = access
                .stored
                .and_then(|it| thread.place(it).filter(|_| it >> 48 != 0));
            for usage in stored
                .filter(|_| number == TABLE)
                .into_iter()
                .flat_map(|it| usages(facts, it))
            {
                ensure!(usage.escapes != Answer::No, "escapes", "{access:?}");
            }
        }
        Object::Variable {
            space: "global" | "const",
            name,
        } => {
            let listed = facts.variables.iter().find(|it| it.name == name);
            let is_allowed = listed.is_some_and(|it| allows(it.read, it.written, access));
            ensure!(is_allowed, "variable", "{access:?} against {listed:?}");
        }
        Object::Variable { .. } => {}
        Object::DynamicShared => ensure!(
            facts.dynamic_smem != Answer::No,
            "dynamic_smem",
            "{access:?}"
        ),
    }
    Ok(())
}

/// A register that is said not to be read makes no difference to what a thread leaves behind.
fn check_unread_registers(
    subject: &Subject<'_>,
    facts: &Facts,
    thread: &Thread,
    run: &Run<'_>,
) -> Verdict {
    if facts.reads_lane || run.end != End::Exited {
        return Ok(());
    }
    let mut other = thread.clone();
    for (axis, reads) in facts.axes.iter().enumerate() {
        other.tid[axis] += u32::from(reads.tid == Answer::No);
        other.ntid[axis] += u32::from(reads.ntid == Answer::No);
        other.ctaid[axis] += u32::from(reads.ctaid == Answer::No);
        other.nctaid[axis] += u32::from(reads.nctaid == Answer::No);
    }
    ensure!(
        subject.run(&other).output == run.output,
        "axes",
        "{other:?} differs, against {:?}",
        facts.axes
    );
    Ok(())
}

/// No access succeeds through a pointer that lacks the alignment that it is said to need.
fn check_alignment(subject: &Subject<'_>, facts: &Facts, thread: &Thread) -> Verdict {
    for number in 0..=TABLE {
        let Some((param, word)) = thread.place(buffer(number)) else {
            continue;
        };
        let align = usages(facts, (param, word)).last().unwrap().align;
        if align > 1 {
            let mut other = thread.clone();
            other.arguments[param][word] += align as u64 / 2;
            let run = subject.run(&other);
            let access = run
                .accesses()
                .find(|it| it.object == Object::Buffer(number));
            ensure!(
                access.is_none(),
                "align",
                "parameter {param} is said to need {align}, but {access:?} succeeds"
            );
        }
    }
    Ok(())
}

/// Nothing is said for certain that the signature of a generated kernel rules out.
pub fn check_signature(facts: &Facts) -> Verdict {
    let [a, b, c, f, _, numbers @ .., view] = &facts.params[..] else {
        panic!("{facts:?} are not those of a generated kernel");
    };
    ensure!(
        c.usage.written != Answer::Yes && !c.usage.is_written_by_choice,
        "const",
        "{c:?}"
    );
    for usage in numbers.iter().map(|it| &it.usage).chain(view.at(8)) {
        let answers = [usage.pointer, usage.read, usage.written];
        ensure!(!answers.contains(&Answer::Yes), "number", "{usage:?}");
    }
    for (param, holds_floats) in [(a, false), (b, false), (c, false), (f, true)] {
        let is_float = param
            .usage
            .element
            .map(|it| it.class == ElementClass::Float);
        ensure!(is_float != Some(!holds_floats), "element", "{param:?}");
    }
    Ok(())
}
