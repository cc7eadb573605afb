//! Cuts a module down to the few lines that still show a disagreement.

use crate::machine::Module;

/// The text without the functions that an entry cannot call.
fn without_other_functions(text: &str, entry: &str) -> String {
    let module = Module::parse(text);
    let mut kept = Vec::from_iter(module.function(entry));
    let mut next = 0;
    while let Some(&caller) = kept.get(next) {
        next += 1;
        for callee in caller.names.iter().filter_map(|name| module.function(name)) {
            if kept.iter().all(|it| it.name != callee.name) {
                kept.push(callee);
            }
        }
    }
    let mut text = text.to_owned();
    for function in module.functions.iter().rev() {
        if kept.iter().all(|it| it.name != function.name) {
            text.replace_range(function.range.clone(), "");
        }
    }
    text
}

fn is_instruction(line: &str) -> bool {
    let starts_well = line.starts_with(|c: char| c.is_ascii_lowercase() || c == '@');
    starts_well && line.ends_with(';') && line != "ret;" && !line.contains(".branchtargets")
}

/// The label or the array that a line declares.
fn declared(line: &str) -> Option<&str> {
    match line.strip_suffix("];") {
        Some(array) if line.starts_with('.') => array.split('[').next()?.split_whitespace().last(),
        _ => line.strip_suffix(':'),
    }
}

pub fn shrink(text: &str, entry: &str, still_fails: impl Fn(&str) -> bool) -> String {
    let alone = without_other_functions(text, entry);
    let lines = alone
        .lines()
        .map(|line| line.split("//").next().unwrap().trim());
    let mut lines: Vec<&str> = lines
        .filter(|line| !line.is_empty() && !line.starts_with(".loc\t"))
        .collect();
    let mut count = lines.len();
    while count > 0 {
        let (before, mut start) = (lines.len(), 0);
        while start < lines.len() {
            let mut fewer = lines.clone();
            let cut = start..(start + count).min(lines.len());
            let removed = fewer.extract_if(cut, |line| is_instruction(line)).count();
            if removed > 0 && still_fails(&fewer.join("\n")) {
                lines = fewer;
            } else {
                start += count;
            }
        }
        if count > 1 || lines.len() == before {
            count /= 2;
        }
    }
    let text = lines.join("\n");
    lines.retain(|line| declared(line).is_none_or(|name| text.matches(name).count() > 1));
    without_other_functions(&lines.join("\n"), entry)
}
