//! Statements about one call's numbers, each stored once.

use super::poly::Poly;
use crate::hash::QuickMap;
use crate::values::Expr;

/// This bounds the recursion of whatever walks a claim.
const MAX_DEPTH: u8 = 96;

/// A statement that is true or false of a call. It stands for a proof, which holds in the calls of which it is true.
/// There is no negation, so it is always sound to take one for false.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) struct Claim(pub u32);

impl Claim {
    pub const ALWAYS: Self = Self(0);
    pub const NEVER: Self = Self(1);
}

/// What is proved, but for a constant: a polynomial, and where, unless it is uniform.
pub(super) type Goal = (Option<u32>, Poly);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Form {
    All(Vec<Claim>),
    /// The likeliest comes first.
    Any(Vec<Claim>),
    /// The goal at this position plus a constant is not negative. If the goal is not uniform, a claim shows that.
    Natural {
        goal: u32,
        constant: i128,
        by: Option<Claim>,
    },
    /// A uniform predicate has this value.
    Is(Expr, bool),
}

pub(super) struct Claims {
    all: Vec<(Form, u8)>,
    known: QuickMap<Form, Claim>,
    goals: Vec<Poly>,
    known_goals: QuickMap<Goal, u32>,
}

impl Claims {
    pub fn new() -> Self {
        Self {
            all: vec![(Form::All(Vec::new()), 0), (Form::Any(Vec::new()), 0)],
            known: QuickMap::default(),
            goals: Vec::new(),
            known_goals: QuickMap::default(),
        }
    }

    pub fn form(&self, claim: Claim) -> &Form {
        &self.all[claim.0 as usize].0
    }

    pub fn goal(&self, goal: u32) -> &Poly {
        &self.goals[goal as usize]
    }

    fn add(&mut self, form: Form) -> Claim {
        let parts = match &form {
            Form::All(parts) | Form::Any(parts) => parts,
            Form::Natural { by, .. } => by.as_slice(),
            Form::Is(..) => &[],
        };
        let depth = parts
            .iter()
            .map(|it| self.all[it.0 as usize].1 + 1)
            .max()
            .unwrap_or(0);
        if depth > MAX_DEPTH {
            return Claim::NEVER;
        }
        *self.known.entry(form).or_insert_with_key(|form| {
            self.all.push((form.clone(), depth));
            Claim(self.all.len() as u32 - 1)
        })
    }

    pub fn is(&mut self, predicate: Expr, value: bool) -> Claim {
        self.add(Form::Is(predicate, value))
    }

    /// That a uniform polynomial is not negative, or with `shown`, that a claim shows it of another in some context.
    pub fn natural(&mut self, poly: &Poly, shown: Option<(u32, Claim)>) -> Claim {
        let key = (shown.map(|it| it.0), poly.without_constant());
        let goal = *self.known_goals.entry(key).or_insert_with_key(|key| {
            self.goals.push(key.1.clone());
            self.goals.len() as u32 - 1
        });
        self.add(Form::Natural {
            goal,
            constant: poly.constant(),
            by: shown.map(|it| it.1),
        })
    }

    pub fn all(&mut self, parts: impl IntoIterator<Item = Claim>) -> Claim {
        self.join(parts.into_iter().collect(), true)
    }

    pub fn any(&mut self, parts: impl IntoIterator<Item = Claim>) -> Claim {
        self.join(parts.into_iter().collect(), false)
    }

    /// Of parts that differ only in their constants, one is kept. That merges the accesses of an unrolled loop.
    fn join(&mut self, parts: Vec<Claim>, is_all: bool) -> Claim {
        let (neutral, decisive) = match is_all {
            true => (Claim::ALWAYS, Claim::NEVER),
            false => (Claim::NEVER, Claim::ALWAYS),
        };
        if parts.contains(&decisive) {
            return decisive;
        }
        let (mut kept, mut places) = (Vec::new(), QuickMap::default());
        for part in &parts {
            let inner = match (self.form(*part), is_all) {
                (Form::All(inner), true) | (Form::Any(inner), false) => inner,
                _ => std::slice::from_ref(part),
            };
            for &part in inner {
                let (key, constant) = match *self.form(part) {
                    Form::Natural { goal, constant, .. } => (Ok(goal), constant),
                    _ => (Err(part), 0),
                };
                let (place, best) = places.entry(key).or_insert_with(|| {
                    kept.push(part);
                    (kept.len() - 1, constant)
                });
                if constant != *best && (constant < *best) == is_all {
                    (kept[*place], *best) = (part, constant);
                }
            }
        }
        match kept[..] {
            [] => neutral,
            [only] => only,
            _ if is_all => self.add(Form::All(kept)),
            _ => self.add(Form::Any(kept)),
        }
    }
}
