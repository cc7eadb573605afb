//! Writing to the terminal, or to whatever stands in for it.

use std::io::{ErrorKind, Write};

use anstyle::{AnsiColor, Style};
use anyhow::{Context, Result};
use serde::Serialize;

pub const BOLD: Style = Style::new().bold();

/// Prints `text`, with its colours only on a terminal. A reader that has left is no error.
pub fn print(text: &str) -> Result<()> {
    let mut stdout = anstream::stdout().lock();
    match stdout
        .write_all(text.as_bytes())
        .and_then(|()| stdout.flush())
    {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        result => result.context("cannot write the output"),
    }
}

pub fn print_json(value: &impl Serialize) -> Result<()> {
    print(&(serde_json::to_string_pretty(value)? + "\n"))
}

/// Prints one line to standard error.
pub fn error(message: &str) {
    let style = AnsiColor::Red.on_default().bold();
    let message = printable(
        &message
            .lines()
            .map(str::trim_start)
            .collect::<Vec<_>>()
            .join(" "),
    );
    // If standard error is closed too, nobody is left to tell.
    let _ = writeln!(anstream::stderr(), "{style}error:{style:#} {message}");
}

/// Passes on to standard error what another program printed.
pub fn log(text: &str) {
    for line in text.lines() {
        let _ = writeln!(
            anstream::stderr(),
            "{}",
            printable(&line.replace('\t', " "))
        );
    }
}

/// `text` with its control characters spelled out, since a file's names must not steer the terminal.
pub fn printable(text: &str) -> String {
    let mut plain = String::with_capacity(text.len());
    for c in text.chars() {
        if c.is_control() {
            plain.extend(c.escape_default());
        } else {
            plain.push(c);
        }
    }
    plain
}

/// An occupancy as the model rounds it, such as `63%`.
pub fn percent(fraction: f32) -> String {
    format!("{}%", (fraction * 100.0).round())
}

/// Green, yellow or red for an occupancy.
pub fn grade(fraction: f32) -> Style {
    let color = match fraction {
        0.5.. => AnsiColor::Green,
        0.25.. => AnsiColor::Yellow,
        _ => AnsiColor::Red,
    };
    color.on_default()
}

/// `1 block`, `2 blocks`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}
