//! Occupancy against block size, registers and shared memory, as SVG.

use occ_runtime::model::Limits;

use super::{DynamicSmem, Row};
use crate::output::percent;
use crate::units::WARP;

const WIDTH: f32 = 320.0;
const HEIGHT: f32 = 190.0;
const LEFT: f32 = 40.0;
const RIGHT: f32 = WIDTH - 16.0;
const TOP: f32 = 18.0;
const BOTTOM: f32 = HEIGHT - 40.0;
const KIB: u32 = 1024;

/// Occupancy as a function of one quantity, while the others stay as they are.
struct Plot {
    title: &'static str,
    /// The right end of the axis, which starts at 0.
    end: u32,
    /// The distance between ticks, and what their labels are divided by.
    tick: u32,
    unit: u32,
    /// Each level, with the last value that has it.
    levels: Vec<(u32, f32)>,
    /// Where the kernel is.
    mark: (u32, f32),
}

/// The three plots of one kernel.
pub fn plots(row: &Row, limits: &Limits, smem: DynamicSmem) -> String {
    let kernel = row.kernel.resources;
    let here = row.occupancy.fraction;

    let largest = kernel.max_threads.min(1024);
    let by_block = |threads| {
        (
            threads,
            limits
                .occupancy(&kernel, threads, smem.bytes(threads))
                .fraction,
        )
    };
    let by_registers = |registers| {
        let mut kernel = kernel;
        kernel.registers = registers;
        limits
            .occupancy(&kernel, row.threads, row.dynamic_smem)
            .fraction
    };
    let by_smem = |bytes| {
        let mut kernel = kernel;
        kernel.static_smem = 0;
        limits
            .occupancy(&kernel, row.threads, bytes as usize)
            .fraction
    };
    let bytes = |bytes: usize| u32::try_from(bytes).unwrap_or(u32::MAX);
    let most_smem = bytes(limits.max_smem_per_block);
    [
        Plot {
            title: "threads per block",
            end: 1024,
            tick: 256,
            unit: 1,
            levels: (1..=largest.div_ceil(WARP))
                .map(|warps| by_block(largest.min(warps * WARP)))
                .collect(),
            mark: (row.threads, here),
        },
        Plot {
            title: "registers per thread",
            end: 256,
            tick: 64,
            unit: 1,
            levels: falling_levels(255, by_registers),
            mark: (kernel.registers, here),
        },
        Plot {
            title: "shared memory per block, KiB",
            end: most_smem,
            tick: if most_smem > 128 * KIB {
                32 * KIB
            } else {
                16 * KIB
            },
            unit: KIB,
            levels: falling_levels(most_smem, by_smem),
            mark: (bytes(row.smem()), here),
        },
    ]
    .map(|plot| plot.svg())
    .concat()
}

/// The exact steps, from 0 to `end`, of a function that never rises.
fn falling_levels(end: u32, at: impl Fn(u32) -> f32) -> Vec<(u32, f32)> {
    let mut levels = Vec::new();
    let mut first = 0;
    while first <= end {
        let level = at(first);
        let (mut last, mut past) = (first, end + 1);
        while past - last > 1 {
            let middle = last.midpoint(past);
            if at(middle) == level {
                last = middle;
            } else {
                past = middle;
            }
        }
        levels.push((last, level));
        first = past;
    }
    levels
}

fn y(fraction: f32) -> f32 {
    BOTTOM - fraction * (BOTTOM - TOP)
}

impl Plot {
    fn x(&self, value: u32) -> f32 {
        LEFT + value.min(self.end) as f32 / self.end as f32 * (RIGHT - LEFT)
    }

    fn svg(&self) -> String {
        let (title, axes) = (self.title, self.axes());
        let start = y(self.levels.first().map_or(0.0, |&(_, level)| level));
        let steps: String = (self.levels.iter())
            .map(|&(last, level)| format!("V{:.1}H{:.1}", y(level), self.x(last)))
            .collect();
        let (mark_x, mark_y, label) = (self.x(self.mark.0), y(self.mark.1), percent(self.mark.1));
        // Curves fall to the right, so the label is clear of them there, if it has room.
        let (anchor, label_x) = if mark_x > RIGHT - 30.0 {
            ("end", mark_x)
        } else {
            ("start", mark_x + 4.0)
        };
        format!(
            "<svg viewBox='0 0 {WIDTH} {HEIGHT}' role='img' aria-label='occupancy against {title}'>{axes}\
             <path class='area' d='M{LEFT} {BOTTOM}{steps}V{BOTTOM}z'/>\
             <path class='curve' d='M{LEFT} {start:.1}{steps}'/>\
             <circle cx='{mark_x:.1}' cy='{mark_y:.1}' r='4'/>\
             <text class='mark {anchor}' x='{label_x:.1}' y='{:.1}'>{label}</text></svg>",
            mark_y - 8.0
        )
    }

    fn axes(&self) -> String {
        let text = |class, x: f32, y: f32, label: &str| {
            format!("<text class='{class}' x='{x:.0}' y='{y:.0}'>{label}</text>")
        };
        let grid: String = [0.0, 0.25, 0.5, 0.75, 1.0]
            .map(|level| format!("M{LEFT} {}H{RIGHT}", y(level)))
            .concat();
        let mut svg = format!("<path class='grid' d='{grid}'/>");
        for level in [0.0, 0.5, 1.0] {
            svg += &text("end", LEFT - 6.0, y(level) + 4.0, &percent(level));
        }
        for value in (0..=self.end).step_by(self.tick as usize) {
            svg += &text(
                "middle",
                self.x(value),
                BOTTOM + 15.0,
                &(value / self.unit).to_string(),
            );
        }
        svg + &text("middle", LEFT.midpoint(RIGHT), HEIGHT - 7.0, self.title)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn levels_end_exactly_where_the_function_falls() {
        let stairs = |value| match value {
            0..=32 => 1.0,
            33 => 0.5,
            _ => 0.0,
        };
        assert_eq!(
            falling_levels(255, stairs),
            [(32, 1.0), (33, 0.5), (255, 0.0)]
        );
    }
}
