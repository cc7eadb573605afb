//! The idioms in which order passes through a flag or a lock.

use super::syncs::{cleared, needed_block_barrier};
use super::writer::{Fault, Home, Writer};

/// One thread writes and raises a flag for another, which may answer so that the first can write again.
pub fn message(it: &mut Writer) {
    let (home, threads) = (
        it.pick(&[Home::Shared, Home::Block, Home::Grid, Home::Grid]),
        it.shape.threads,
    );
    let (from, distance) = (it.rng.usize(..threads), it.rng.usize(1..threads));
    let (who, to) = match home {
        Home::Grid => ("%id", threads + distance),
        _ => ("%thread", (from + distance) % threads),
    };
    let (data, sent, taken) = (it.area(home, 16), cleared(it, home), cleared(it, home));
    let (width, answers) = (it.pick(&[1, 4, 16]), it.rng.bool());
    it.when(&format!("{who} eq {from}"), |it| {
        it.store("", &data, width, "%id");
        it.publish(&sent, home == Home::Grid);
        if answers {
            it.await_flag(&taken, "1");
            it.store("", &data, width, "%lane");
        }
    });
    it.when(&format!("{who} eq {to}"), |it| {
        if !it.fails(Fault::Wait) {
            it.await_flag(&sent, "1");
        }
        it.load("", &data, width);
        // The flag is its reader's from here on.
        match it.rng.u8(..4) {
            0 => it.store("", &sent, 4, "0"),
            1 => it.load("", &sent, 4),
            _ => {}
        }
        if answers {
            it.publish(&taken, home == Home::Grid);
        }
    });
}

/// Orders what all threads of a block wrote before what its first thread does next, with the fence on either side.
fn gather_writes(it: &mut Writer) {
    if it.rng.bool() {
        it.fence(true);
        needed_block_barrier(it);
    } else {
        needed_block_barrier(it);
        it.when("%thread eq 0", |it| it.fence(true));
    }
}

/// Each block waits for the one before it, and reads what that and the first wrote.
pub fn look_back(it: &mut Writer) {
    let (threads, blocks) = (it.shape.threads, it.shape.blocks);
    let (data, flags) = (
        it.area(Home::Grid, 4 * blocks * threads),
        it.area(Home::Grid, 4 * blocks),
    );
    it.when("%block gt 0", |it| {
        it.when("%thread eq 0", |it| {
            let previous = it.value("sub.u32", "%block, 1");
            let flag = it.element(&flags, &previous, 4);
            it.await_flag(&flag, "1");
        });
        needed_block_barrier(it);
        for index in [
            it.value("sub.u32", &format!("%id, {threads}")),
            "%thread".into(),
        ] {
            let from = it.element(&data, &index, 4);
            it.load("", &from, 4);
        }
    });
    let (own, flag) = (it.element(&data, "%id", 4), it.element(&flags, "%block", 4));
    it.store("", &own, 4, "%id");
    gather_writes(it);
    it.when("%thread eq 0", |it| it.raise_flag(&flag));
}

/// The block that takes the last ticket adds up what all wrote, and clears the counter.
pub fn last_block(it: &mut Writer) {
    let (threads, blocks) = (it.shape.threads, it.shape.blocks);
    let (parts, counter) = (it.area(Home::Grid, 4 * blocks), it.area(Home::Grid, 4));
    let (total, ticket) = (it.area(Home::Grid, 4), it.area(Home::Shared, 4));
    let (own, writer) = (it.element(&parts, "%block", 4), it.pick(&[0, threads - 1]));
    it.when(&format!("%thread eq {writer}"), |it| {
        it.store("", &own, 4, "%id")
    });
    match writer {
        0 => it.when("%thread eq 0", |it| it.fence(true)),
        _ => gather_writes(it),
    }
    it.when("%thread eq 0", |it| {
        let old = it.steering_atom("", &counter, "inc.u32", &blocks.to_string());
        it.store("", &ticket, 4, &old);
    });
    needed_block_barrier(it);
    let ticket = it.load_word("", &ticket);
    it.when(&format!("{ticket} eq {}", blocks - 1), |it| {
        it.when(&format!("%thread lt {blocks}"), |it| {
            let part = it.element(&parts, "%thread", 4);
            let kind = it.pick(&["", ".volatile"]);
            let part = it.load_word(kind, &part);
            it.atom("", &total, "add.u32", &part);
        });
        it.when("%thread eq 0", |it| it.store("", &counter, 4, "0"));
    });
}

pub fn lock(it: &mut Writer) {
    let home = it.pick(&[Home::Shared, Home::Block, Home::Grid, Home::Grid]);
    let (lock, word, lanes) = (cleared(it, home), cleared(it, home), it.rng.usize(1..3));
    it.when(&format!("%lane lt {lanes}"), |it| {
        it.locked(&lock, home == Home::Grid, |it| {
            let old = it.load_word("", &word);
            let new = it.value("add.u32", &format!("{old}, 3"));
            it.store("", &word, 4, &new);
        });
    });
}
