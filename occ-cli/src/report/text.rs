//! A report as text, and the wording that the page shares with it.

use super::{Report, Row, Section, body};
use crate::output::{BOLD, count, grade, percent, printable};
use crate::table::{self, Align, Cell};

pub const BODIES: &str = "What the PTX shows";
pub const NEEDS: &str = "What the kernels need";

pub const COLUMNS: [(&str, Align); 8] = [
    ("kernel", Align::Left),
    ("regs", Align::Right),
    ("smem", Align::Right),
    ("local", Align::Right),
    ("block", Align::Right),
    ("blocks/SM", Align::Right),
    ("occupancy", Align::Right),
    ("limited by", Align::Left),
];

pub fn render(report: &Report) -> String {
    let section = |section: &Section| {
        let title = printable(&format!("{} on {}", report.file, section.target));
        let rows = section.rows.iter().map(|row| {
            let [name, regs, smem, local, block, blocks, occupancy, limit] =
                cells(row).map(Cell::new);
            let occupancy = occupancy.style(grade(row.occupancy.fraction));
            [name, regs, smem, local, block, blocks, occupancy, limit]
        });
        let notes: String = notes(section)
            .map(|note| format!("note: {note}\n"))
            .collect();
        format!(
            "{BOLD}{title}{BOLD:#}: {}\n{}{notes}",
            summary(section),
            table::render(COLUMNS, rows)
        )
    };
    let mut parts: Vec<_> = report.sections.iter().map(section).collect();
    let needs = Vec::from_iter(report.bodies.iter().filter_map(body::Body::needs));
    if !needs.is_empty() {
        let rows = needs.into_iter().map(|cells| cells.map(Cell::new));
        let table = table::render(body::NEEDS_COLUMNS, rows);
        parts.push(format!("{BOLD}{NEEDS}{BOLD:#}\n{table}"));
    }
    if !report.bodies.is_empty() {
        let rows = report.bodies.iter().map(|body| body.cells().map(Cell::new));
        let table = table::render(body::COLUMNS, rows);
        let advice = report.bodies.iter().filter_map(body::Body::advice);
        let notes: String = advice
            .map(|it| format!("note: {}\n", printable(&it)))
            .collect();
        parts.push(format!("{BOLD}{BODIES}{BOLD:#}\n{table}{notes}"));
    }
    parts.join("\n")
}

pub fn summary(section: &Section) -> String {
    format!(
        "{}, {}",
        count(section.rows.len(), "kernel"),
        section.source.describe()
    )
}

pub fn notes(section: &Section) -> impl Iterator<Item = &str> {
    let required = section
        .rows
        .iter()
        .any(|row| row.kernel.required_threads.is_some());
    let legend = required.then_some("= marks the only block that the kernel accepts");
    section.note.as_deref().into_iter().chain(legend)
}

/// A row's text under each of [`COLUMNS`].
pub fn cells(row: &Row) -> [String; 8] {
    let Row {
        kernel, occupancy, ..
    } = row;
    let block = match (kernel.required_threads, row.block()) {
        (Some(threads), _) => format!("={threads}"),
        (None, Some(threads)) => threads.to_string(),
        (None, None) => "none".to_owned(),
    };
    [
        kernel.name.clone(),
        kernel.resources.registers.to_string(),
        row.smem().to_string(),
        kernel.resources.local_bytes.to_string(),
        block,
        occupancy.blocks_per_sm.to_string(),
        percent(occupancy.fraction),
        limit(row).unwrap_or_else(|| "-".to_owned()),
    ]
}

/// What limits a row, and the step up: `registers (at 32 registers: 100%)`. `None` at 100%.
pub fn limit(row: &Row) -> Option<String> {
    let limiters: Vec<_> = row
        .occupancy
        .limiters()
        .map(|limiter| limiter.to_string())
        .collect();
    let step = row
        .step_up
        .map(|step| format!(" ({step})"))
        .unwrap_or_default();
    (!limiters.is_empty()).then(|| limiters.join(" and ") + &step)
}
