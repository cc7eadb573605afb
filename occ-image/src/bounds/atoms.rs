//! The unknowns of a proof. Each stands for an integer, whatever the call and the thread.

use super::interface::Number;
use super::interval::Interval;
use super::poly::{Atom, Monomial, Poly, gcd};
use crate::hash::QuickMap;
use crate::ir::{LoopId, ObjectId};
use crate::ptx::Space;
use crate::values::{Expr, Operator, Sign};

/// No buffer of a call that is proved lies at a greater address, or is longer.
pub(super) const MAX_ADDRESS: u64 = (1 << 62) - 1;

/// When an atom gets its value. A proof takes the latest out first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Level {
    /// The call's numbers decide it, so it is *uniform*.
    Call,
    /// A thread's index in its block, or an address.
    Thread,
    Block,
    /// In the block at this position, and if `true`, after the iteration of a loop that starts there.
    Code(u32, bool),
}

/// Memory whose size differs from call to call.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Lent {
    Buffer(usize),
    DynamicShared,
}

/// What an atom stands for.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Meaning {
    Number(Number, Sign),
    BlockSize(u8),
    GridSize(u8),
    SmemSize,
    /// At how many multiples of `align` an access of `bytes` may start.
    Capacity {
        of: Lent,
        align: u32,
        bytes: u32,
    },
    /// The remainder of a buffer's address.
    Misalignment {
        buffer: usize,
        align: u32,
    },
    /// It stands for a bound that is being looked for.
    Sought,
    Thread(u8),
    Block(u8),
    Iteration(LoopId),
    Buffer(usize),
    Object(ObjectId),
    Window(Space),
    /// The bits of an expression as a number, without the low ones that are surely 0.
    Bits(Expr, Sign),
    /// Rounded down. A divisor below 1 counts as 1.
    Quotient(Poly, Poly),
    Least(Poly, Poly),
    Greatest(Poly, Poly),
    Choice(Expr, Poly, Poly),
    /// `and`, `or` or `xor`. Here and below, a negative operand counts as 0.
    Bitwise(Operator, Poly, Poly),
    /// 2 to this power.
    Power(Poly),
    /// The least number of ones that is no less.
    Ones(Poly),
}

#[derive(Default)]
pub(super) struct Atoms {
    all: Vec<(Meaning, Level, Interval)>,
    known: QuickMap<Meaning, Atom>,
}

impl Atoms {
    pub fn meaning(&self, atom: Atom) -> &Meaning {
        &self.all[usize::from(atom.0) - 1].0
    }

    pub fn level(&self, atom: Atom) -> Level {
        self.all[usize::from(atom.0) - 1].1
    }

    pub fn range(&self, atom: Atom) -> Interval {
        self.all[usize::from(atom.0) - 1].2
    }

    pub fn find(&self, meaning: &Meaning) -> Option<Atom> {
        self.known.get(meaning).copied()
    }

    /// The atom that gets its value last. Any atom comes after those that define it.
    pub fn latest(&self, poly: &Poly) -> Option<Atom> {
        poly.atoms().max_by_key(|&it| (self.level(it), it))
    }

    pub fn level_of(&self, poly: &Poly) -> Level {
        self.latest(poly).map_or(Level::Call, |it| self.level(it))
    }

    pub fn is_uniform(&self, poly: &Poly) -> bool {
        poly.atoms().all(|it| self.level(it) == Level::Call)
    }

    pub fn varies(&self, monomial: Monomial) -> bool {
        monomial.atoms().any(|it| self.level(it) != Level::Call)
    }

    pub fn interval(&self, poly: &Poly) -> Interval {
        if poly.is_lost {
            return Interval::default();
        }
        let mut sum = Interval::new(0, 0);
        for &(monomial, times) in poly.terms() {
            let product = monomial
                .atoms()
                .map(|it| self.range(it))
                .reduce(Interval::times);
            sum = sum.plus(product.unwrap_or(Interval::new(1, 1)).scaled(times));
        }
        sum
    }

    pub fn add(&mut self, meaning: Meaning, level: Level, range: Interval) -> Poly {
        if let Some(atom) = self.find(&meaning) {
            return atom.into();
        }
        match (u16::try_from(self.all.len() + 1), range.low) {
            (_, Some(only)) if range.high == range.low => Poly::number(only),
            (Ok(position), _) => {
                self.known.insert(meaning.clone(), Atom(position));
                self.all.push((meaning, level, range));
                Atom(position).into()
            }
            _ => Poly::LOST,
        }
    }

    /// An atom that is made of others, and gets its value no earlier than `level`.
    fn derived(&mut self, meaning: Meaning, of: [&Poly; 2], level: Level, range: Interval) -> Poly {
        if of.iter().any(|it| it.is_lost) {
            return Poly::LOST;
        }
        let level = level.max(self.level_of(of[0])).max(self.level_of(of[1]));
        self.add(meaning, level, range)
    }

    pub fn quotient(&mut self, dividend: &Poly, divisor: &Poly) -> Poly {
        let (mut a, mut b) = (dividend.clone(), divisor.clone());
        if let Some(number) = b.as_number().map(|it| it.max(1)) {
            let common = gcd(a.content(), number);
            (a, b) = (a.floored(common), Poly::number(number / common));
            if common == number {
                return a;
            }
        }
        let range = self.interval(&a).over(self.interval(&b));
        self.derived(
            Meaning::Quotient(a.clone(), b.clone()),
            [&a, &b],
            Level::Call,
            range,
        )
    }

    pub fn least(&mut self, a: &Poly, b: &Poly) -> Poly {
        let range = self.interval(a).least(self.interval(b));
        match self.is_ordered(a, b) {
            Some(rises) => if rises { a } else { b }.clone(),
            None => self.derived(
                Meaning::Least(a.clone(), b.clone()),
                [a, b],
                Level::Call,
                range,
            ),
        }
    }

    pub fn greatest(&mut self, a: &Poly, b: &Poly) -> Poly {
        let range = self.interval(a).greatest(self.interval(b));
        match self.is_ordered(a, b) {
            Some(rises) => if rises { b } else { a }.clone(),
            None => self.derived(
                Meaning::Greatest(a.clone(), b.clone()),
                [a, b],
                Level::Call,
                range,
            ),
        }
    }

    /// Whether `a` is at most `b`, or at least, if one of the two always holds.
    fn is_ordered(&self, a: &Poly, b: &Poly) -> Option<bool> {
        let gap = self.interval(&(b - a));
        (gap.is_natural() || gap.scaled(-1).is_natural()).then_some(gap.is_natural())
    }

    pub fn choice(&mut self, predicate: Expr, level: Level, a: &Poly, b: &Poly) -> Poly {
        let range = self.interval(a).hull(self.interval(b));
        // As it is never uniform, no program has to compute it.
        let level = level.max(Level::Thread);
        self.derived(
            Meaning::Choice(predicate, a.clone(), b.clone()),
            [a, b],
            level,
            range,
        )
    }

    pub fn bitwise(&mut self, operator: Operator, a: &Poly, b: &Poly) -> Poly {
        let common = gcd(
            gcd(a.content(), a.constant()),
            gcd(b.content(), b.constant()),
        );
        let unit = 1 << common.trailing_zeros().min(64);
        let (a, b) = (a.floored(unit), b.floored(unit));
        let (x, y) = (self.interval(&a), self.interval(&b));
        let high = match operator {
            Operator::And => x.least(y).high.map(|it| it.max(0)),
            _ => x.greatest(y).high.map(ones),
        };
        let (meaning, range) = (
            Meaning::Bitwise(operator, a.clone(), b.clone()),
            Interval { low: Some(0), high },
        );
        &self.derived(meaning, [&a, &b], Level::Thread, range) * unit
    }

    pub fn power(&mut self, exponent: &Poly) -> Poly {
        let Interval { low, high } = self.interval(exponent);
        let range = Interval {
            low: Some(1 << low.unwrap_or(0).clamp(0, 64)),
            high: high.filter(|&it| it <= 64).map(|it| 1 << it.max(0)),
        };
        self.derived(
            Meaning::Power(exponent.clone()),
            [exponent; 2],
            Level::Call,
            range,
        )
    }

    pub fn ones(&mut self, of: &Poly) -> Poly {
        let Interval { low, high } = self.interval(of);
        let range = Interval {
            low: Some(low.map_or(0, ones)),
            high: high.map(ones),
        };
        self.derived(Meaning::Ones(of.clone()), [of; 2], Level::Call, range)
    }
}

pub(super) fn ones(number: i128) -> i128 {
    i128::MAX >> (number.max(0).leading_zeros() - 1)
}
