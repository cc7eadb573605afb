//! What a proof says of one call, and which shape suits it. Nothing here needs the driver.

use occ_image::{
    bounds::{self, Place, Proof, Undecided, Verdict, Witness},
    guarded::{self, VariableSize},
    reading::Reading,
};

use super::refusal::{NO_PTX, unbounded};
use crate::{
    base::Result,
    binding::Binding,
    launch::{
        call::{Access, Arg},
        debug::out_of_bounds,
        inputs::Inputs,
    },
    planner::{Origin, Plan, Planner, Work},
};

/// The proof of one entry under one binding.
pub(super) struct Judge {
    pub proof: Proof,
    /// Whether it has an instruction that proofs ignore, and that only a copy tests.
    pub must_be_guarded: bool,
    /// What messages call the kernel.
    name: String,
}

/// How a call may run.
#[derive(Clone, Copy)]
pub(crate) struct Ruling {
    /// The plan to use instead, since it proves more.
    pub steered: Option<Plan>,
    pub(super) undecided: Undecided,
}

/// The other shapes that a call could have.
#[derive(Clone, Copy)]
pub(super) struct Choice<'a> {
    planner: &'a Planner,
    pub work: &'a Work,
}

impl<'a> Choice<'a> {
    /// `None` if the call must keep `plan`. Keys that see the plan have been evaluated for that one alone.
    pub fn of(
        binding: &Binding,
        planner: &'a Planner,
        work: &'a Work,
        plan: &Plan,
    ) -> Option<Self> {
        let is_fixed = binding.sees_plan || work.batch_invariant || plan.origin == Origin::Caller;
        (!is_fixed).then_some(Self { planner, work })
    }
}

/// The call's buffers, as a copy must know them.
pub(super) fn buffers<'a>(
    binding: &'a Binding,
    args: &'a [Arg],
) -> impl Iterator<Item = guarded::Buffer> + 'a {
    args.iter().enumerate().flat_map(move |(param, arg)| {
        arg.buffers().iter().map(move |buffer| {
            let place = Place {
                param,
                offset: buffer.offset as usize,
            };
            guarded::Buffer {
                place: (param < binding.params.len() && !buffer.is_mapped()).then_some(place),
                is_mutable: buffer.access == Access::Write,
                map: buffer.is_mapped().then_some(guarded::Map {
                    place,
                    rank: buffer.map_rank,
                    box_bytes: buffer.box_bytes(),
                }),
            }
        })
    })
}

impl Judge {
    /// Fails if no call of the binding could be kept in bounds.
    pub fn new(
        (name, binding): (&str, &Binding),
        reading: &Reading,
        args: &[Arg],
        variable_size: VariableSize,
    ) -> Result<Self> {
        let guarded = Vec::from_iter(buffers(binding, args));
        let untestable = (reading.untestable(&guarded)).map_err(|why| unbounded(name, why.0))?;
        if let Some(first) = untestable.iter().find(|it| it.unless_proved.is_none()) {
            return Err(unbounded(name, first));
        }
        let lent = args.iter().flat_map(Arg::buffers);
        let buffers = guarded.iter().zip(lent).map(|(it, lent)| bounds::Buffer {
            place: it.place,
            is_mutable: it.is_mutable,
            element_bytes: lent.element_size,
        });
        let proof = (reading.proof(&Vec::from_iter(buffers), variable_size))
            .map_err(|why| unbounded(name, why))?;
        if !Inputs::are_in(&proof, &args[..binding.params.len()]) {
            return Err(unbounded(name, "it reads past the end of a parameter"));
        }
        Ok(Self {
            proof,
            must_be_guarded: reading.must_be_guarded(),
            name: name.to_owned(),
        })
    }

    /// Whether no other shape could leave less to test.
    pub fn is_least(&self, undecided: Undecided) -> bool {
        undecided.is_within(self.proof.never_proved())
    }

    /// The answer does not depend on `often_misfits`, which spares the making of a witness that is then dropped.
    pub fn rule(
        &self,
        (inputs, args): (&Inputs, &[Arg]),
        plan: &Plan,
        choice: Option<Choice>,
        often_misfits: bool,
    ) -> Result<Ruling> {
        let judge = |plan: &Plan| match self.proof.judge(&inputs.with(plan)) {
            Verdict::Proved => Ok(Undecided::NONE),
            Verdict::Undecided(some) => Ok(some),
            Verdict::Strays(witness) => Err(witness),
        };
        let fits = |plan: &Plan| self.is_least(self.proof.undecided(&inputs.with(plan)));
        let steer = |Choice { planner, work }| {
            let steered = planner.steer_into_bounds(work, plan, &mut { fits })?;
            Some(Ruling {
                undecided: judge(&steered).ok()?,
                steered: Some(steered),
            })
        };
        // A search of all shapes is too slow for each call that merely cannot be proved.
        let is_promising = |it: &Choice| it.planner.smallest_passes(it.work, &mut { fits });

        let early = choice.filter(|it| often_misfits && !fits(plan) && is_promising(it));
        if let Some(ruling) = early.and_then(steer) {
            return Ok(ruling);
        }
        let refuse = |witness: Box<Witness>| out_of_bounds(&self.name, &witness, args, plan);
        match judge(plan) {
            Ok(undecided) => {
                let is_open = !often_misfits && !self.is_least(undecided);
                let late = choice.filter(|it| is_open && is_promising(it));
                Ok(late.and_then(steer).unwrap_or(Ruling {
                    steered: None,
                    undecided,
                }))
            }
            Err(witness) => choice.and_then(steer).ok_or_else(|| refuse(witness)),
        }
    }
}

/// The plan or the refusal that a call would get, as far as that shows without a GPU.
pub(crate) fn preview(
    (binding, planner, work): (&Binding, &Planner, &Work),
    reading: Option<&Reading>,
    args: &[Arg],
    plan: &Plan,
) -> Result<Plan> {
    let name = &planner.kernel.name;
    let reading = reading.ok_or_else(|| unbounded(name, NO_PTX))?;
    let judge = Judge::new((name, binding), reading, args, &|_| None)?;
    let mut inputs = Inputs::default();
    inputs.read(&judge.proof, args);
    let choice = Choice::of(binding, planner, work, plan);
    let ruling = judge.rule((&inputs, args), plan, choice, false)?;
    Ok(ruling.steered.unwrap_or(*plan))
}
