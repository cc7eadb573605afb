//! A report as one page, with no scripts and nothing to fetch.

use html_escape::encode_text;

use super::text::{BODIES, COLUMNS, NEEDS, cells, limit, notes, summary};
use super::{Report, Row, Section, body, plot};
use crate::output::{count, percent, printable};
use crate::table::Align;

const STYLE: &str = include_str!("page.css");

pub fn page(report: &Report) -> String {
    let file = escape(&report.file);
    let mut page = format!(
        "<!doctype html>\n<html lang='en'>\n<meta charset='utf-8'>\n\
         <meta name='viewport' content='width=device-width, initial-scale=1'>\n\
         <meta http-equiv='Content-Security-Policy' content=\"default-src 'none'; style-src 'unsafe-inline'\">\n\
         <title>Occupancy of {file}</title>\n<style>\n{STYLE}</style>\n<h1>Occupancy of {file}</h1>\n\
         <p>Each plot varies one quantity and holds the others. The dot is the kernel at its best block.</p>\n"
    );
    for (index, section) in report.sections.iter().enumerate() {
        page += &overview(index, section);
        for (position, row) in section.rows.iter().enumerate() {
            page += &format!(
                "<article id='k{index}-{position}'><h3>{}</h3><p>{}</p><div class='plots'>{}</div></article>\n",
                escape(&row.kernel.name),
                caption(row),
                plot::plots(row, &section.target.limits, report.smem),
            );
        }
    }
    let needs = Vec::from_iter(report.bodies.iter().filter_map(body::Body::needs));
    if !needs.is_empty() {
        page += &words(NEEDS, &body::NEEDS_COLUMNS, needs.into_iter());
    }
    if !report.bodies.is_empty() {
        let rows = report.bodies.iter().map(body::Body::cells);
        page += &words(BODIES, &body::COLUMNS, rows);
        for advice in report.bodies.iter().filter_map(body::Body::advice) {
            page += &format!("<p class='note'>{}</p>\n", escape(&advice));
        }
    }
    page + "</html>\n"
}

/// A table of text, under a heading.
fn words<const N: usize>(
    title: &str,
    columns: &[(&str, Align); N],
    rows: impl Iterator<Item = [String; N]>,
) -> String {
    let mut html = format!(
        "<h2>{title}</h2>\n<div class='table'><table class='words'>\n{}",
        header(columns)
    );
    for row in rows {
        let cells = row.map(|cell| format!("<td>{}</td>", escape(&cell)));
        html += &format!("<tr>{}</tr>\n", cells.concat());
    }
    html + "</table></div>\n"
}

fn header(columns: &[(&str, Align)]) -> String {
    let cells = columns.iter().map(|(title, _)| format!("<th>{title}</th>"));
    format!("<tr>{}</tr>\n", String::from_iter(cells))
}

/// A section's heading, notes and table.
fn overview(index: usize, section: &Section) -> String {
    let mut html = format!(
        "<h2>{}</h2>\n<p>{}</p>\n",
        escape(&section.target.to_string()),
        summary(section)
    );
    for note in notes(section) {
        html += &format!("<p class='note'>{}</p>\n", escape(note));
    }
    html += &format!("<div class='table'><table>\n{}", header(&COLUMNS));
    for (position, row) in section.rows.iter().enumerate() {
        let [name, rest @ ..] = cells(row).map(|cell| escape(&cell));
        let rest = rest.map(|cell| format!("<td>{cell}</td>")).concat();
        html += &format!("<tr><td><a href='#k{index}-{position}'>{name}</a></td>{rest}</tr>\n");
    }
    html + "</table></div>\n"
}

fn caption(row: &Row) -> String {
    format!(
        "{}, {}, {} B of shared memory<br><b>{} occupancy</b>{}",
        count(row.threads as usize, "thread"),
        count(row.kernel.resources.registers as usize, "register"),
        row.smem(),
        percent(row.occupancy.fraction),
        limit(row)
            .map(|limit| format!(", limited by {limit}"))
            .unwrap_or_default(),
    )
}

/// Safe between tags. No text from outside ever goes into an attribute.
fn escape(text: &str) -> String {
    encode_text(&printable(text)).into_owned()
}
