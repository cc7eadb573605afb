//! Rust expressions over a binding's parameters, for its keys.

use std::collections::BTreeSet;

use occ_image::body::Element;
use occ_image::built::{Declarations, Parameter};
use occ_image::indexing::Formula;

use super::declared::fields_at;
use super::definitions::Type;
use super::names::Names;
use super::types::Choice;

pub struct Arguments<'a> {
    pub names: &'a [String],
    pub choices: &'a [Choice],
    /// As the source declares them, if it is at hand.
    pub declared: &'a [Parameter],
    pub declarations: &'a Declarations,
    /// The positions of those that have been spelled.
    pub read: BTreeSet<usize>,
}

impl Arguments<'_> {
    /// `None` if it reads what the binding does not declare as an integer. With `is_wide` it is computed in 64 bits.
    pub fn spell(&mut self, formula: &Formula, is_wide: bool) -> Option<String> {
        let params = formula.params();
        let types = params.iter().map(|&place| Some(self.integer(place)?.1));
        let types: Vec<_> = types.collect::<Option<_>>()?;
        let least = if is_wide { 8 } else { 4 };
        let is_plain = matches!(formula, Formula::Param { .. })
            || (types.iter())
                .all(|it| *it == types[0] && it.number().is_some_and(|it| it.size >= least));
        self.read.extend(params.iter().map(|&(index, _)| index));
        match *formula {
            Formula::Number(number) if number > i32::MAX.into() => Some(format!("{number}_u64")),
            _ => self.expression(formula, if is_plain { "" } else { " as i64" }),
        }
    }

    fn expression(&self, formula: &Formula, cast: &str) -> Option<String> {
        let operand = |part: &Formula| {
            let text = self.expression(part, cast)?;
            Some(match (formula, part) {
                (Formula::Sum(_), _) | (_, Formula::Number(_) | Formula::Param { .. }) => text,
                _ => format!("({text})"),
            })
        };
        let joined = |parts: &[Formula], operator| {
            let parts: Vec<_> = parts.iter().map(operand).collect::<Option<_>>()?;
            Some(parts.join(operator))
        };
        match formula {
            Formula::Number(number) => i32::try_from(*number).ok().map(|it| it.to_string()),
            &Formula::Param { index, offset } => {
                let (place, ty) = self.integer((index, offset))?;
                let is_i64 = ty.number().is_some_and(|it| it.to_string() == "i64");
                Some(place + if is_i64 { "" } else { cast })
            }
            Formula::Sum(terms) => joined(terms, " + "),
            Formula::Product(factors) => joined(factors, " * "),
            Formula::Quotient(dividend, by) => Some(format!("{} / {by}", operand(dividend)?)),
        }
    }

    /// The parameter, or the field of one, that is an integer and starts at this offset.
    fn integer(&self, (index, mut offset): (usize, usize)) -> Option<(String, Type)> {
        let choice = self.choices.get(index).filter(|it| it.written.is_none())?;
        let (mut place, mut ty) = (self.names[index].clone(), &choice.ty);
        let declared = self.declared.get(index);
        let way = declared.map(|it| fields_at(self.declarations, &it.ty, offset));
        for (_, position, within) in way.unwrap_or_default() {
            let Type::Fields(own) = ty else { return None };
            place += &format!(".{}", Names::of_fields(&own.fields).get(position)?);
            (ty, offset) = (&own.fields[position].1, within);
        }
        let is_integer = ty.number().is_some_and(Element::is_integer);
        (is_integer && offset == 0).then(|| (place, ty.clone()))
    }
}
