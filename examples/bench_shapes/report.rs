//! The table, the CSV files and the chart.

use std::{fmt::Write, fs, path::Path};

use occ_runtime::Plan;

use crate::{
    common::Outcome,
    kernels::{Family, Kernel, Size},
};

/// The last three use a grid that covers the extent. In more dimensions, 1024 threads are 32x32 and 256 are 16x16.
pub const POLICIES: [&str; 5] = [
    "occ",
    "occ, tuned",
    "for_num_elems",
    "256 threads",
    "driver's block",
];

#[derive(Clone, Copy)]
pub struct Timing {
    pub plan: Plan,
    pub us: f64,
}

pub struct Case {
    pub kernel: &'static Kernel,
    pub size: Size,
    pub policies: [Timing; 5],
    pub best: Timing,
    pub sweep: Vec<Timing>,
    /// The wall-clock time of the call that tuned.
    pub tuning_us: f64,
}

impl Case {
    fn ratio(&self, policy: usize) -> f64 {
        self.policies[policy].us / self.best.us
    }

    /// Tuning's time over its budget: 500 untuned launches, or 50 ms if that is more.
    fn tuning_share(&self) -> f64 {
        self.tuning_us / (500.0 * self.policies[0].us).max(50e3)
    }

    fn size(&self) -> String {
        let [x, y, z] = self.size.map(|len| len as u32);
        occ_runtime::Dim3::new(x, y, z).to_string()
    }
}

fn columns(cells: impl IntoIterator<Item = impl std::fmt::Display>) -> String {
    cells
        .into_iter()
        .map(|cell| format!("{cell:>15}"))
        .collect()
}

fn geometric_mean<'a>(cases: impl Iterator<Item = &'a Case> + Clone, policy: usize) -> f64 {
    (cases
        .clone()
        .map(|case| case.ratio(policy).ln())
        .sum::<f64>()
        / cases.count() as f64)
        .exp()
}

pub fn print_header() {
    println!(
        "{:16}{:>12}{:>10}{}  best shape",
        "time / best",
        "size",
        "best us",
        columns(POLICIES)
    );
}

pub fn print_case(case: &Case) {
    let ratios = columns((0..POLICIES.len()).map(|policy| format!("{:.2}", case.ratio(policy))));
    let Timing { plan, us } = case.best;
    println!(
        "{:16}{:>12}{us:10.2}{ratios}  {} of {}",
        case.kernel.name,
        case.size(),
        plan.grid,
        plan.block
    );
}

pub fn print_summary(gpu: &str, cases: &[Case]) {
    println!("\n{gpu}: time over the best shape, geometric mean (worst case)");
    println!("{:16}{:>6}{}", "", "cases", columns(POLICIES));
    let families = Family::ALL.map(|family| (family.label(), Some(family)));
    for (label, family) in families.into_iter().chain([("all", None)]) {
        let group = cases
            .iter()
            .filter(|case| family.is_none_or(|family| case.kernel.family == family));
        let cell = |policy| {
            let worst = group
                .clone()
                .map(|case| case.ratio(policy))
                .fold(1.0, f64::max);
            format!("{:.3} ({worst:.2})", geometric_mean(group.clone(), policy))
        };
        if let count @ 1.. = group.clone().count() {
            println!(
                "{label:16}{count:6}{}",
                columns((0..POLICIES.len()).map(cell))
            );
        }
    }
    let lines = cases
        .iter()
        .filter(|case| case.kernel.family == Family::Line);
    if lines.clone().next().is_some() {
        println!(
            "for_num_elems over occ, 1-D: {:.3}",
            geometric_mean(lines.clone(), 2) / geometric_mean(lines, 0)
        );
    }
    let shares: Vec<f64> = cases.iter().map(Case::tuning_share).collect();
    let most = shares.iter().copied().fold(0.0, f64::max);
    println!(
        "tuning time over its budget: median {:.2}, most {most:.2}",
        crate::common::median(shares)
    );
}

pub fn write_files(folder: &Path, gpu: &str, cases: &[Case]) -> Outcome {
    let mut shapes = "kernel,size,policy,grid,block,us,over_best,tuning_us\n".to_owned();
    let mut sweep = "kernel,size,grid,block,blocks_per_sm,us\n".to_owned();
    for case in cases {
        let key = format!("{},{}", case.kernel.name, case.size());
        for (policy, Timing { plan, us }) in POLICIES
            .into_iter()
            .zip(case.policies)
            .chain([("best", case.best)])
        {
            let tuning = if policy == POLICIES[1] {
                format!("{:.0}", case.tuning_us)
            } else {
                String::new()
            };
            writeln!(
                shapes,
                "{key},\"{policy}\",{},{},{us:.3},{:.3},{tuning}",
                plan.grid,
                plan.block,
                us / case.best.us
            )?;
        }
        for Timing { plan, us } in &case.sweep {
            writeln!(
                sweep,
                "{key},{},{},{},{us:.3}",
                plan.grid, plan.block, plan.blocks_per_sm
            )?;
        }
    }
    for (name, text) in [
        ("shapes.csv", shapes),
        ("sweep.csv", sweep),
        ("shapes.svg", chart(gpu, cases)?),
    ] {
        let path = folder.join(name);
        fs::write(&path, text)
            .map_err(|error| format!("cannot write {}: {error}", path.display()))?;
    }
    Ok(())
}

/// One bar per policy, for the one-dimensional kernels if there are any.
fn chart(gpu: &str, cases: &[Case]) -> Outcome<String> {
    const LEFT: f64 = 130.0;
    let family = cases[0].kernel.family;
    let group = cases.iter().filter(|case| case.kernel.family == family);
    let mut bars: Vec<_> = (0..POLICIES.len())
        .map(|policy| (geometric_mean(group.clone(), policy), policy))
        .collect();
    bars.sort_by(|a, b| a.0.total_cmp(&b.0));
    let scale = 440.0 / bars[bars.len() - 1].0;

    let mut svg = format!(
        r##"<svg xmlns="http://www.w3.org/2000/svg" width="640" height="240" font-family="sans-serif" font-size="14">
<rect width="640" height="240" fill="#fff"/>
<text x="12" y="24" font-weight="bold">Kernel time over the best shape (lower is better)</text>
<text x="12" y="44" fill="#555">{}, {} kernels, geometric mean of {} cases</text>
"##,
        gpu.replace('&', "&amp;").replace('<', "&lt;"),
        family.label(),
        group.count()
    );
    for (row, (ratio, policy)) in bars.into_iter().enumerate() {
        let (top, width) = (60 + 31 * row, ratio * scale);
        let (baseline, colour) = (top + 17, if policy < 2 { "#2a7d4f" } else { "#9aa0a6" });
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
        r##"<path d="M{best:.1} 54v162" stroke="#000" stroke-dasharray="4 3"/>"##
    )?;
    writeln!(
        svg,
        r#"<text x="{best:.1}" y="231" text-anchor="middle" font-size="12">best of the sweep</text></svg>"#
    )?;
    Ok(svg)
}
