//! Says what a checked launch leaves out.

use std::{collections::HashSet, sync::Mutex};

use super::describe::name;
use crate::{
    base::{lock, warn},
    launch::call::Call,
};

/// Says something about a kernel, once in the process.
pub(super) fn say(call: Call, what: &str) {
    static SAID: Mutex<Option<HashSet<String>>> = Mutex::new(None);
    let line = format!("`{}` {what}", name(call));
    if lock(&SAID).get_or_insert_default().insert(line.clone()) {
        warn(format_args!("{line}"));
    }
}

pub(super) fn say_unchecked(call: Call, reason: &str) {
    let how = match call.guard {
        Some(_) => "is checked only for stray accesses",
        None => "runs unchecked",
    };
    say(call, &format!("{how}, because {reason}"));
}

pub(super) fn say_in_part(call: Call, what: &str) {
    say(call, &format!("is checked only in part: {what}"));
}
