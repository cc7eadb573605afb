//! Columns of text for the terminal.

use anstyle::Style;

use crate::output::{BOLD, printable};

/// Wider cells, such as a deep template's name, overflow instead of widening every row.
const WIDEST: usize = 56;

#[derive(Clone, Copy)]
pub enum Align {
    Left,
    Right,
}

pub struct Cell {
    text: String,
    style: Style,
}

impl Cell {
    pub fn new(value: impl ToString) -> Self {
        Self {
            text: printable(&value.to_string()),
            style: Style::new(),
        }
    }

    pub fn style(self, style: Style) -> Self {
        Self { style, ..self }
    }

    fn width(&self) -> usize {
        self.text.chars().count()
    }
}

pub fn render<const N: usize>(
    columns: [(&str, Align); N],
    rows: impl IntoIterator<Item = [Cell; N]>,
) -> String {
    let header = columns.map(|(title, _)| Cell::new(title).style(BOLD));
    let rows: Vec<_> = [header].into_iter().chain(rows).collect();
    let widths: [usize; N] = std::array::from_fn(|column| {
        let widths = rows.iter().map(|row| row[column].width());
        widths.filter(|&width| width <= WIDEST).max().unwrap_or(0)
    });
    let mut table = String::new();
    for row in &rows {
        let mut line = String::new();
        for ((cell, width), (_, align)) in row.iter().zip(widths).zip(columns) {
            let Cell { text, style } = cell;
            let gap = " ".repeat(width.saturating_sub(cell.width()));
            line += &match align {
                Align::Left => format!("{style}{text}{style:#}{gap}  "),
                Align::Right => format!("{gap}{style}{text}{style:#}  "),
            };
        }
        table += line.trim_end();
        table.push('\n');
    }
    table
}
