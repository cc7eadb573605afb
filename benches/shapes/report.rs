//! The printed tables.

use std::fmt::Display;

use crate::{
    case::{Case, Group},
    common::median,
    measure::{FOR_NUM_ELEMS, FROM_CUBIN, Measured, POLICIES, TUNED, Timing, UNTUNED},
};

fn columns(cells: impl IntoIterator<Item = impl Display>) -> String {
    cells
        .into_iter()
        .map(|cell| format!("{cell:>18}"))
        .collect()
}

/// A policy's time over the best shape's in each case, the worst first.
pub fn ranked<'a>(cases: &[&Measured<'a>], policy: usize) -> Vec<(f64, &'a Case)> {
    let mut ratios: Vec<_> = cases
        .iter()
        .filter_map(|result| Some((result.ratio(policy)?, result.case)))
        .collect();
    ratios.sort_by(|a, b| b.0.total_cmp(&a.0));
    ratios
}

pub fn geometric_mean(ratios: &[(f64, &Case)]) -> Option<f64> {
    let logs: f64 = ratios.iter().map(|(ratio, _)| ratio.ln()).sum();
    (!ratios.is_empty()).then(|| (logs / ratios.len() as f64).exp())
}

pub fn print_header() {
    println!(
        "{:36}{:>10}{}  occ's shape; the best",
        "time / best",
        "best us",
        columns(POLICIES)
    );
}

pub fn print_case(result: &Measured) {
    let cell = |policy| {
        result
            .ratio(policy)
            .map_or("-".to_owned(), |ratio| format!("{ratio:.2}"))
    };
    let shape = |Timing { shape, .. }| format!("{} of {}", shape.grid, shape.block);
    println!(
        "{:36}{:10.2}{}  {}; {}",
        result.case,
        result.best.us,
        columns((0..POLICIES.len()).map(cell)),
        result.policies[UNTUNED].map(shape).unwrap_or_default(),
        shape(result.best)
    );
}

pub fn print_summary(gpu: &str, measured: &[Measured]) {
    let select = |keep: &dyn Fn(&Case) -> bool| -> Vec<_> {
        measured.iter().filter(|result| keep(result.case)).collect()
    };
    let mut rows =
        Vec::from(Group::ALL.map(|group| (group.name(), select(&|case| case.group == group))));
    rows.push((
        "element-wise grid-stride",
        select(&|case| case.kernel.is_element_wise),
    ));
    rows.push(("all", select(&|_| true)));
    rows.retain(|(_, cases)| !cases.is_empty());

    println!("\n{gpu}: time over the best shape, geometric mean (worst case)");
    println!("{:26}{:>6}{}", "", "cases", columns(POLICIES));
    for (label, cases) in &rows {
        let cell = |policy| {
            let ratios = ranked(cases, policy);
            geometric_mean(&ratios).map_or("-".to_owned(), |mean| {
                format!("{mean:.3} ({:.2})", ratios[0].0)
            })
        };
        println!(
            "{label:26}{:6}{}",
            cases.len(),
            columns((0..POLICIES.len()).map(cell))
        );
    }
    println!("\nworst cases");
    for (label, cases) in &rows {
        for policy in [UNTUNED, TUNED, FROM_CUBIN, FOR_NUM_ELEMS] {
            let ratios = ranked(cases, policy);
            let worst: Vec<_> = ratios
                .iter()
                .take(4)
                .map(|(ratio, case)| format!("{ratio:.2} {case}"))
                .collect();
            if !worst.is_empty() {
                println!("{label:26}{:19}{}", POLICIES[policy], worst.join(", "));
            }
        }
    }

    // The budget is 500 untuned launches, or 50 ms if that is more.
    let share = |result: &Measured| {
        Some(result.tuning_us? / (500.0 * result.policies[UNTUNED]?.us).max(50e3))
    };
    let shares: Vec<f64> = measured.iter().filter_map(share).collect();
    if let Some(most) = shares.iter().copied().reduce(f64::max) {
        println!(
            "\ntuning time over its budget: median {:.2}, most {most:.2}",
            median(shares)
        );
    }
}
