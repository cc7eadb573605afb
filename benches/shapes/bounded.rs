//! `--bounded`: what the `bounded` key proves and refuses, judged by checked launches, and kernel time under it.

use std::collections::{BTreeMap, BTreeSet};

use occ_runtime::{Error, Plan};

use crate::{
    case::Case,
    common::Outcome,
    exact::{self, BUFFERS},
    replay::{self, Replay},
    report::geometric_mean,
    rig::{Lens, Mode, Rig},
};

/// What became of a call.
#[derive(Clone, Copy, PartialEq)]
enum Verdict {
    Proved,
    Guarded,
    Reported,
    Refused,
}

impl Verdict {
    fn word(self) -> &'static str {
        ["proved", "guarded", "reported", "refused"][self as usize]
    }
}

struct Judged<'a> {
    case: &'a Case,
    exact: Verdict,
    /// With each buffer that it uses one element short.
    short: Vec<Verdict>,
}

pub struct Verdicts<'a> {
    cases: Vec<Judged<'a>>,
    /// Time under `bounded` over plain time, if that is measured.
    ratios: Option<Vec<(f64, &'a Case)>>,
}

impl<'a> Verdicts<'a> {
    pub fn new(is_timed: bool) -> Self {
        let times = if is_timed { "  plain us   ratio" } else { "" };
        println!("{:36}{times}  exact    one element short", "bounded");
        Self {
            cases: Vec::new(),
            ratios: is_timed.then(Vec::new),
        }
    }

    pub fn add(&mut self, rig: &mut Rig, case: &'a Case) -> Outcome {
        let plain = rig.call(case, Mode::DryRun)?;
        let lens = exact::lens(rig, case, &plain)?;
        let exact = judge(rig, case, &plain, lens)?;
        let (mut short, mut words) = (Vec::new(), String::new());
        for (buffer, name) in BUFFERS.iter().enumerate().filter(|it| lens[it.0] > 0) {
            let mut lens = lens;
            lens[buffer] -= 1;
            let verdict = judge(rig, case, &plain, lens)?;
            words += &format!(" {name} {}", verdict.word());
            short.push(verdict);
        }

        let call =
            |mode| move |rig: &mut Rig| Ok(rig.call_with(case, mode, lens, |on| on).map(drop)?);
        rig.checked(case, call(Mode::Bounded))?;
        let mut times = String::new();
        if let Some(ratios) = &mut self.ratios {
            let us = replay::time_each(rig, case, &[call(Mode::Untuned), call(Mode::Bounded)])?;
            ratios.push((us[1] / us[0], case));
            times = format!("{:10.2}{:8.3}", us[0], us[1] / us[0]);
        }
        occ_runtime::synchronize(&rig.stream)?;
        println!("{case:36}{times}  {:8}{words}", exact.word());
        self.cases.push(Judged { case, exact, short });
        Ok(())
    }

    pub fn print_summary(self) {
        let mut kernels = BTreeMap::<_, Vec<_>>::new();
        for judged in &self.cases {
            (kernels.entry(judged.case.kernel.name).or_default()).push(judged);
        }
        let is_proved = |it: &&Judged| it.exact == Verdict::Proved;
        let is_refused = |it: &&Verdict| **it == Verdict::Refused;
        let (proved, guarded): (Vec<_>, Vec<_>) =
            (kernels.iter()).partition(|(_, cases)| cases.iter().all(is_proved));
        let refusing = proved
            .iter()
            .filter(|(_, cases)| (cases.iter().flat_map(|it| &it.short)).all(|it| is_refused(&it)));
        println!(
            "{} of {} kernels are proved whole at every size; {} of those refuse every short buffer before the launch",
            proved.len(),
            kernels.len(),
            refusing.count(),
        );
        let short = || self.cases.iter().flat_map(|it| &it.short);
        let of_proved = || self.cases.iter().filter(is_proved).flat_map(|it| &it.short);
        println!(
            "{} of {} cases are proved whole; short buffers refused: {} of {} in those, {} of {} in all",
            self.cases.iter().filter(is_proved).count(),
            self.cases.len(),
            of_proved().filter(is_refused).count(),
            of_proved().count(),
            short().filter(is_refused).count(),
            short().count(),
        );
        println!(
            "guarded: {:?}",
            BTreeSet::from_iter(guarded.iter().map(|it| it.0))
        );

        let ratios = self.ratios.unwrap_or_default();
        let worst = ratios.iter().max_by(|a, b| a.0.total_cmp(&b.0));
        if let (Some(mean), Some((most, slowest))) = (geometric_mean(&ratios), worst) {
            println!("time over plain: geometric mean {mean:.3}, worst {most:.2} ({slowest})");
        }
    }
}

/// Makes a `bounded` call, and fails unless a checked launch of the same shape agrees with it.
fn judge(rig: &mut Rig, case: &Case, plain: &Plan, lens: Lens) -> Outcome<Verdict> {
    let call = |rig: &mut Rig| rig.call_with(case, Mode::Bounded, lens, |on| on);
    let (verdict, plan, said) = match call(rig) {
        Err(error @ Error::Bounds { .. }) => (Verdict::Refused, *plain, Some(error)),
        plan => {
            let (plan, report) = (plan?, occ_runtime::synchronize(&rig.stream).err());
            let function = Replay::of(rig, 1, |rig| Ok(call(rig).map(drop)?))?.function()?;
            let verdict = match &report {
                None if function == rig.load(case)?.cu_function() => Verdict::Proved,
                None => Verdict::Guarded,
                Some(Error::Stray(_)) => Verdict::Reported,
                Some(other) => return Err(other.clone().into()),
            };
            (verdict, plan, report)
        }
    };
    let block = (plan.block != plain.block).then_some(plan.block);
    let found = exact::check(rig, case, lens, block)?;
    if found.is_some() != said.is_some() {
        let said = said.map_or(String::new(), |it| format!(" ({it})"));
        let found = found.map_or("nothing".to_owned(), |it| it.to_string());
        let verdict = verdict.word();
        return Err(format!(
            "with lengths {lens:?} it is {verdict}{said}, but the check finds {found}"
        )
        .into());
    }
    Ok(verdict)
}
