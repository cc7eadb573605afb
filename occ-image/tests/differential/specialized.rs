//! A specialized copy of a generated kernel does what the kernel does, and its read-only loads are of unwritten buffers.

use std::collections::BTreeSet;

use occ_image::body::{self, Answer};
use occ_image::reading::Reading;
use occ_image::specialized::{Assumptions, Buffer, Place};

use crate::machine::{End, Module, Object, Run, TABLE, Thread, buffer, run};

const MAX_STEPS: usize = 2000;

fn assumptions(reading: &Reading, thread: &Thread) -> Assumptions {
    let facts = reading.facts().expect("the entry exists");
    let buffers = (0..=TABLE).filter_map(|number| thread.place(buffer(number)));
    let buffers: Vec<_> = buffers
        .map(|(param, word)| Buffer {
            place: Place {
                param,
                offset: 8 * word,
            },
            // As a binding would have it that declares only the sure writes.
            is_mutable: facts.params[param].usage.written == Answer::Yes,
            is_null: false,
            is_aligned: true,
        })
        .collect();
    let integers = (thread.arguments.iter().enumerate())
        .filter(|(param, _)| buffers.iter().all(|it| it.place.param != *param))
        .map(|(param, words)| (param, words[0]));
    Assumptions {
        block: thread.ntid,
        grid: Some(thread.nctaid),
        integers: integers.collect(),
        buffers,
        ..Assumptions::default()
    }
}

/// What a thread wrote, apart from the table of pointers: a copy's variables lie at other addresses.
fn data(run: &Run<'_>) -> Vec<((usize, i64), Option<u64>)> {
    let bytes = run.output.iter().filter(|(place, _)| place.0 != TABLE);
    bytes.map(|(&place, &byte)| (place, byte)).collect()
}

/// Gives how many threads it compared, and how many read-only loads they made.
pub fn compare(text: &str, entry: &str, threads: &[Thread]) -> (usize, usize) {
    let module = body::Module::parse(text.as_bytes()).expect("it is PTX");
    let (reading, original) = (Reading::new(module.into(), entry), Module::parse(text));
    let (mut compared, mut loads) = (0, 0);
    for thread in threads {
        let expected = run(&original, entry, thread, MAX_STEPS);
        let copy = reading.specialized(&assumptions(&reading, thread), &|_| None);
        let (End::Exited, Ok(copy)) = (expected.end, copy) else {
            continue;
        };
        // The copy must not look at what it was told.
        let mut other = thread.clone();
        other.ntid = [0; 3];
        let found = Module::parse(&copy.ptx);
        let found = run(
            &found,
            entry,
            if text.contains("%laneid") {
                thread
            } else {
                &other
            },
            2 * MAX_STEPS,
        );
        assert_eq!(
            (found.end, data(&found)),
            (End::Exited, data(&expected)),
            "{thread:?}\n{}",
            copy.ptx
        );

        let written = BTreeSet::from_iter(
            found
                .output
                .keys()
                .map(|&(number, _)| Object::Buffer(number)),
        );
        for step in &found.steps {
            let statement = copy.ptx[step.at..].split(';').next().unwrap();
            if let (Some(access), true) = (
                &step.access,
                statement.contains(".nc") && !text.contains(statement),
            ) {
                assert!(
                    !written.contains(&access.object),
                    "{statement}\n{thread:?}\n{}",
                    copy.ptx
                );
                loads += 1;
            }
        }
        compared += 1;
    }
    (compared, loads)
}
