//! Writes the claims that are needed into a program.

use super::atoms::Meaning;
use super::claims::{Claim, Form};
use super::poly::{Atom, Monomial, Poly};
use super::program::{MAX_TESTS, MAX_VALUES, Program, Sum, Test, Value};
use super::prover::Prover;
use crate::hash::QuickMap;

/// The positions of the tests that always hold, and never.
const ALWAYS: u16 = 0;
const NEVER: u16 = 1;

pub(super) struct Assembler<'p, 'k> {
    prover: &'p mut Prover<'k>,
    pub program: Program,
    /// The polynomials that the program tests.
    pub naturals: Vec<Poly>,
    plain: QuickMap<Claim, Claim>,
    tests: QuickMap<Claim, u16>,
    products: QuickMap<Monomial, Option<u16>>,
}

impl<'p, 'k> Assembler<'p, 'k> {
    pub fn new(prover: &'p mut Prover<'k>) -> Self {
        Self {
            prover,
            program: Program {
                tests: vec![Test::All(0..0), Test::Any(0..0)],
                ..Program::default()
            },
            naturals: Vec::new(),
            plain: QuickMap::default(),
            tests: QuickMap::from_iter([(Claim::ALWAYS, ALWAYS), (Claim::NEVER, NEVER)]),
            products: QuickMap::default(),
        }
    }

    /// The position of a claim's test. What does not fit into the program never holds.
    pub fn add(&mut self, claim: Claim) -> u16 {
        let plain = self.plain(claim);
        self.test(plain)
    }

    /// A claim without its notes of what it shows, after which many of its parts are the same.
    fn plain(&mut self, claim: Claim) -> Claim {
        if let Some(&known) = self.plain.get(&claim) {
            return known;
        }
        let plain = match self.prover.claims.form(claim).clone() {
            Form::Natural { by: Some(by), .. } => self.plain(by),
            Form::Natural { .. } | Form::Is(..) => claim,
            Form::All(parts) => {
                let parts = Vec::from_iter(parts.into_iter().map(|it| self.plain(it)));
                self.prover.claims.all(parts)
            }
            Form::Any(parts) => {
                let parts = Vec::from_iter(parts.into_iter().map(|it| self.plain(it)));
                self.prover.claims.any(parts)
            }
        };
        self.plain.insert(claim, plain);
        plain
    }

    fn test(&mut self, claim: Claim) -> u16 {
        if let Some(&known) = self.tests.get(&claim) {
            return known;
        }
        let test = match self.prover.claims.form(claim).clone() {
            Form::All(parts) => Some(Test::All(self.parts(&parts))),
            Form::Any(parts) => Some(Test::Any(self.parts(&parts))),
            Form::Natural { goal, constant, .. } => {
                let poly = self.prover.claims.goal(goal) + constant;
                let sum = self.sum(&poly);
                self.naturals.push(poly);
                sum.map(Test::Natural)
            }
            Form::Is(predicate, value) => {
                self.prover
                    .arguments
                    .require_all(self.prover.exprs, predicate);
                Some(Test::Is(predicate, value))
            }
        };
        let position = test
            .and_then(|it| push(&mut self.program.tests, it, MAX_TESTS))
            .unwrap_or(NEVER);
        self.tests.insert(claim, position);
        position
    }

    fn parts(&mut self, parts: &[Claim]) -> std::ops::Range<u32> {
        let tests = Vec::from_iter(parts.iter().map(|&it| self.test(it)));
        let start = self.program.parts.len() as u32;
        self.program.parts.extend(tests);
        start..self.program.parts.len() as u32
    }

    fn sum(&mut self, poly: &Poly) -> Option<Sum> {
        let terms = poly.terms().iter().filter(|it| it.0 != Monomial::ONE);
        let terms: Vec<_> = terms
            .map(|it| Some((self.product(it.0)?, it.1.try_into().ok()?)))
            .collect::<Option<_>>()?;
        let start = self.program.terms.len() as u32;
        self.program.terms.extend(terms);
        (!poly.is_lost).then(|| Sum(poly.constant(), start..self.program.terms.len() as u32))
    }

    fn operand(&mut self, poly: &Poly) -> Option<u16> {
        match *poly.terms() {
            [(monomial, 1)] if monomial != Monomial::ONE => self.product(monomial),
            _ => {
                let sum = self.sum(poly)?;
                push(&mut self.program.values, Value::Sum(sum), MAX_VALUES)
            }
        }
    }

    fn product(&mut self, monomial: Monomial) -> Option<u16> {
        if let Some(&known) = self.products.get(&monomial) {
            return known;
        }
        let value = match monomial.split()? {
            (atom, Monomial::ONE) => self.atom(atom),
            (atom, rest) => (self.product(Monomial::of(atom)).zip(self.product(rest)))
                .map(|(a, b)| Value::Product(a, b)),
        };
        let position = value.and_then(|it| push(&mut self.program.values, it, MAX_VALUES));
        self.products.insert(monomial, position);
        position
    }

    fn atom(&mut self, atom: Atom) -> Option<Value> {
        Some(match self.prover.atoms.meaning(atom).clone() {
            Meaning::Number(number, sign) => Value::Number {
                position: self.prover.arguments.require(number),
                sign,
                bits: 8 * number.size as u8,
            },
            Meaning::BlockSize(axis) => Value::BlockSize(axis),
            Meaning::GridSize(axis) => Value::GridSize(axis),
            Meaning::SmemSize => Value::SmemSize,
            Meaning::Capacity { of, align, bytes } => Value::Capacity { of, align, bytes },
            Meaning::Misalignment { buffer, align } => Value::Misalignment { buffer, align },
            Meaning::Bits(expr, sign) => {
                self.prover.arguments.require_all(self.prover.exprs, expr);
                Value::Bits(expr, sign)
            }
            Meaning::Quotient(a, b) => Value::Quotient(self.operand(&a)?, self.operand(&b)?),
            Meaning::Least(a, b) => Value::Least(self.operand(&a)?, self.operand(&b)?),
            Meaning::Greatest(a, b) => Value::Greatest(self.operand(&a)?, self.operand(&b)?),
            Meaning::Power(exponent) => Value::Power(self.operand(&exponent)?),
            Meaning::Ones(of) => Value::Ones(self.operand(&of)?),
            _ => return None,
        })
    }
}

fn push<T>(list: &mut Vec<T>, item: T, limit: usize) -> Option<u16> {
    (list.len() < limit).then(|| {
        list.push(item);
        list.len() as u16 - 1
    })
}
