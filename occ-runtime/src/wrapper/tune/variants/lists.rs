//! The lists of values in `tune(…)`, and the variants that they make.

use std::{
    fmt::Debug,
    hash::Hasher,
    ops::{Range, RangeInclusive},
    ptr,
};

use rustc_hash::FxHasher;

use crate::{
    base::{Error, Result},
    binding::Binding,
    loading::Kernel,
};

/// Each variant is compiled and run in each size class. The macro has the same limit.
const MAX_VARIANTS: usize = 256;

/// The values of one name.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is no list of values for `tune`",
    note = "write an array, as in `tile = [32, 64]`, or a range of integers, as in `stages = 2..=4`"
)]
pub trait Values {
    type Value: Debug;
    fn count(&self) -> usize;
    /// `index` is below the count.
    fn get(&self, index: usize) -> Self::Value;
}

macro_rules! slices {
    ($([$($generics:tt)*] $list:ty),*) => {$(
        impl<T: Copy + Debug, $($generics)*> Values for $list {
            type Value = T;

            #[inline]
            fn count(&self) -> usize {
                self.len()
            }

            #[inline]
            fn get(&self, index: usize) -> T {
                self[index]
            }
        }
    )*};
}
slices!([const N: usize] [T; N], [const N: usize] &[T; N], [] &[T]);

macro_rules! ranges {
    ($($range:ident),*) => {$(
        impl<T: Copy + Debug> Values for $range<T>
        where
            Self: Iterator<Item = T>,
        {
            type Value = T;

            #[inline]
            fn count(&self) -> usize {
                self.size_hint().0
            }

            #[inline]
            fn get(&self, index: usize) -> T {
                self.clone().nth(index).expect("the index is below the count")
            }
        }
    )*};
}
ranges!(Range, RangeInclusive);

/// [`Values`] of any type.
pub trait List {
    fn length(&self) -> usize;
    fn text(&self, index: usize) -> String;
}

impl<V: Values> List for V {
    #[inline]
    fn length(&self) -> usize {
        self.count()
    }

    fn text(&self, index: usize) -> String {
        format!("{:?}", self.get(index))
    }
}

/// One value of each name, as a number in which the last name's is the lowest digit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Variant(pub(super) usize);

impl Variant {
    /// The value that one name has in the first variant.
    #[inline]
    pub fn first<V: Values>(values: &V) -> V::Value {
        values.get(0)
    }

    /// Takes out the value of one name. The names are asked about from the last to the first.
    #[inline]
    pub fn pick<V: Values>(&mut self, values: &V) -> V::Value {
        values.get(self.digit(values.count()))
    }

    #[inline]
    fn digit(&mut self, base: usize) -> usize {
        let digit = self.0 % base;
        self.0 /= base;
        digit
    }
}

/// A binding's names with their values.
#[derive(Clone, Copy)]
pub struct Lists<'a> {
    pub(super) named: &'a [(&'static str, &'static dyn List)],
    pub(super) count: usize,
    /// A hash of the lists' addresses, since instantiations of a generic binding may differ in nothing else.
    pub(super) id: u64,
}

impl<'a> Lists<'a> {
    /// One of them.
    #[inline]
    pub fn named(
        name: &'static str,
        values: &'static impl Values,
    ) -> (&'static str, &'static dyn List) {
        (name, values)
    }

    /// Refuses too many variants, and none.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn new(binding: &Binding, named: &'a [(&'static str, &'static dyn List)]) -> Result<Self> {
        let (mut count, mut id) = (1usize, FxHasher::default());
        for &(_, list) in named {
            count = count.saturating_mul(list.length());
            id.write_usize(ptr::from_ref(list).addr());
        }
        if !(1..=MAX_VARIANTS).contains(&count) {
            let (variants, expected) = (format!("{count} variants"), "1 to 256 of them");
            return Err(Error::value(binding.name, "tune", variants, expected));
        }
        let id = id.finish();
        Ok(Self { named, count, id })
    }

    pub(super) fn variants(self) -> impl Iterator<Item = Variant> + Clone + use<> {
        (0..self.count).map(Variant)
    }

    /// Such as `tile=64 stages=2`. It is part of the file format.
    pub(super) fn label(self, mut variant: Variant) -> String {
        let value = |(name, list): &(&str, &dyn List)| {
            format!("{name}={}", list.text(variant.digit(list.length())))
        };
        let mut values = Vec::from_iter(self.named.iter().rev().map(value));
        values.reverse();
        values.join(" ")
    }

    /// The body of a `loader`: it loads each variant, and gives the first that is there.
    pub fn load(
        self,
        binding: &Binding,
        mut load: impl FnMut(Variant) -> Result<Kernel>,
    ) -> Result<Kernel> {
        let (mut first, mut refusals) = (None, Vec::new());
        for variant in self.variants() {
            match load(variant) {
                Ok(kernel) => _ = first.get_or_insert(kernel),
                Err(error) if rules_out_one(&error) => refusals.push((variant, error)),
                Err(error) => return Err(error),
            }
        }
        first.ok_or_else(|| self.none_can_run(binding, refusals))
    }

    /// The error of a call in which each variant has met one of these. There is at least one.
    #[cold]
    pub(super) fn none_can_run(
        self,
        binding: &Binding,
        mut refusals: Vec<(Variant, Error)>,
    ) -> Error {
        const SHOWN: usize = 8;
        refusals.sort_by_key(|&(variant, _)| variant);
        let mut causes: Vec<(String, Variant, usize)> = Vec::new();
        for (variant, error) in &refusals {
            let text = error.to_string();
            match causes.iter_mut().find(|(known, ..)| *known == text) {
                Some((.., others)) => *others += 1,
                None => causes.push((text, *variant, 0)),
            }
        }
        // A caller may match on the error, so one that all share stays what it is.
        let condition = |error: &Error| match error {
            Error::Requires { condition, .. } => Some(*condition),
            _ => None,
        };
        let shared = condition(&refusals[0].1);
        if causes.len() == 1
            || refusals
                .iter()
                .all(|it| matches!(it.1, Error::Bounds { .. }))
            || shared.is_some() && refusals.iter().all(|it| condition(&it.1) == shared)
        {
            let error = refusals.swap_remove(0).1;
            return error.with_detail("no variant meets it".to_owned());
        }
        let mut reason = "has no variant that can run:".to_owned();
        for (text, variant, others) in causes.iter().take(SHOWN) {
            let others = (*others > 0).then(|| format!(" and {others} more"));
            let label = self.label(*variant);
            reason += &format!("\n  {label}{}: {text}", others.unwrap_or_default());
        }
        if causes.len() > SHOWN {
            reason += &format!("\n  and {} more causes", causes.len() - SHOWN);
        }
        Error::Unsupported {
            kernel: binding.name.to_owned(),
            reason,
        }
    }
}

/// Whether another variant may do where one has met this error. The others show a wrong binding or a broken context.
pub(super) fn rules_out_one(error: &Error) -> bool {
    matches!(
        error,
        Error::Entry { .. }
            | Error::Load { .. }
            | Error::PtxVersion { .. }
            | Error::Requires { .. }
            | Error::Value { .. }
            | Error::Misaligned { .. }
            | Error::SharedMemory { .. }
            | Error::Block { .. }
            | Error::Grid { .. }
            | Error::Index { .. }
            | Error::NotResident { .. }
            | Error::Cluster { .. }
            | Error::ClusterSize { .. }
            | Error::ClusterDoesNotFit { .. }
            | Error::Unsupported { .. }
    )
}
