//! The CSV files and the chart. Rows are written after each case, so a run that is cut short leaves them.

use std::{
    fmt::Write as _,
    fs::{self, File},
    io::Write as _,
    path::{Path, PathBuf},
};

use occ_runtime::Dim3;

use crate::{
    common::Outcome,
    measure::{FROM_CUBIN, Measured, POLICIES, TUNED, Timing},
    report::{geometric_mean, ranked},
    rig::Shape,
};

const COLUMNS: &str = "group,kernel,keys,x,y,z,n,m,k,registers,static_smem,local_bytes,\
    dynamic_smem,block_x,block_y,block_z,grid_x,grid_y,grid_z,blocks_per_sm,us";

pub struct Files {
    folder: PathBuf,
    shapes: File,
    sweep: File,
}

fn create(folder: &Path, name: &str, text: &str) -> Outcome<File> {
    let path = folder.join(name);
    let mut file = fs::create_dir_all(folder)
        .and_then(|()| File::create(&path))
        .map_err(|error| format!("cannot create {}: {error}", path.display()))?;
    file.write_all(text.as_bytes())?;
    Ok(file)
}

impl Files {
    pub fn create(folder: &Path) -> Outcome<Self> {
        Ok(Self {
            folder: folder.to_owned(),
            shapes: create(
                folder,
                "shapes.csv",
                &format!("{COLUMNS},policy,over_best,tuning_us\n"),
            )?,
            sweep: create(folder, "sweep.csv", &format!("{COLUMNS},stage\n"))?,
        })
    }

    pub fn add(&mut self, result: &Measured) -> Outcome {
        let Measured {
            case,
            resources,
            best,
            ..
        } = result;
        let ([x, y, z], [n, m, k]) = (case.extent(), case.size);
        let keys = case
            .kernel
            .binding
            .keys
            .split_whitespace()
            .collect::<Vec<_>>()
            .join(" ");
        let of_case = format!(
            "{},{},\"{keys}\",{x},{y},{z},{n},{m},{k},{},{},{}",
            case.group.name(),
            case.kernel.name,
            resources.registers,
            resources.static_smem,
            resources.local_bytes
        );
        let row = |&Timing {
                       shape: Shape { grid, block, smem },
                       blocks_per_sm,
                       us,
                       ..
                   }: &Timing| {
            let [block, grid] = [block, grid].map(|Dim3 { x, y, z }| format!("{x},{y},{z}"));
            format!("{of_case},{smem},{block},{grid},{blocks_per_sm},{us:.3}")
        };

        let (mut shapes, mut sweep) = (String::new(), String::new());
        for (policy, timing) in POLICIES
            .into_iter()
            .zip(result.policies)
            .chain([("best", Some(*best))])
        {
            let Some(timing) = timing else { continue };
            let tuning_us = result.tuning_us.filter(|_| policy == POLICIES[TUNED]);
            let tuning_us = tuning_us.map_or(String::new(), |us| format!("{us:.0}"));
            writeln!(
                shapes,
                "{},\"{policy}\",{:.3},{tuning_us}",
                row(&timing),
                timing.us / best.us
            )?;
        }
        for timing in &result.timings {
            writeln!(sweep, "{},{:?}", row(timing), timing.stage)?;
        }
        self.shapes.write_all(shapes.as_bytes())?;
        Ok(self.sweep.write_all(sweep.as_bytes())?)
    }

    pub fn write_chart(&self, gpu: &str, measured: &[Measured]) -> Outcome {
        create(&self.folder, "shapes.svg", &chart(gpu, measured)?).map(drop)
    }
}

/// One bar per policy, for the last group that was timed.
fn chart(gpu: &str, measured: &[Measured]) -> Outcome<String> {
    const LEFT: f64 = 150.0;
    let group = measured[measured.len() - 1].case.group;
    let cases: Vec<_> = measured
        .iter()
        .filter(|result| result.case.group == group)
        .collect();
    let mut bars: Vec<_> = (0..POLICIES.len())
        .filter_map(|policy| Some((geometric_mean(&ranked(&cases, policy))?, policy)))
        .collect();
    bars.sort_by(|a, b| a.0.total_cmp(&b.0));
    let scale = 440.0 / bars[bars.len() - 1].0;

    let mut svg = format!(
        r##"<svg xmlns="http://www.w3.org/2000/svg" width="660" height="271" font-family="sans-serif" font-size="14">
<rect width="660" height="271" fill="#fff"/>
<text x="12" y="24" font-weight="bold">Kernel time over the best shape (lower is better)</text>
<text x="12" y="44" fill="#555">{}, {} kernels, geometric mean of {} cases</text>
"##,
        gpu.replace('&', "&amp;").replace('<', "&lt;"),
        group.name().replace('_', "-"),
        cases.len()
    );
    for (row, (ratio, policy)) in bars.into_iter().enumerate() {
        let (top, width) = (60 + 31 * row, ratio * scale);
        let (baseline, colour) = (
            top + 17,
            if policy <= FROM_CUBIN {
                "#2a7d4f"
            } else {
                "#9aa0a6"
            },
        );
        writeln!(
            svg,
            r#"<text x="{}" y="{baseline}" text-anchor="end">{}</text>"#,
            LEFT - 8.0,
            POLICIES[policy]
        )?;
        writeln!(
            svg,
            r#"<rect x="{LEFT}" y="{top}" width="{width:.1}" height="24" fill="{colour}"/>"#
        )?;
        writeln!(
            svg,
            r#"<text x="{:.1}" y="{baseline}">{ratio:.2}</text>"#,
            LEFT + width + 6.0
        )?;
    }
    let best = LEFT + scale;
    writeln!(
        svg,
        r##"<path d="M{best:.1} 54v193" stroke="#000" stroke-dasharray="4 3"/>"##
    )?;
    writeln!(
        svg,
        r#"<text x="{best:.1}" y="262" text-anchor="middle" font-size="12">best of the sweep</text></svg>"#
    )?;
    Ok(svg)
}
