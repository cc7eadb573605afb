//! Finds the integers among a call's arguments, whatever their types are called.

use std::ops::Deref;

use crate::{base::Integer, planner::NO_INTEGER};

/// `MaybeInteger(&argument).get()` is the argument if it is an integer. For another type, the method of `NoInteger` is found.
pub struct MaybeInteger<'a, T>(pub &'a T);

/// See [`MaybeInteger`].
pub struct NoInteger;

impl<T: Integer> MaybeInteger<'_, T> {
    /// The number, or the nearest that fits.
    #[inline]
    pub fn get(&self) -> i32 {
        self.0
            .widen()
            .clamp((NO_INTEGER + 1).into(), i32::MAX.into()) as i32
    }
}

impl<T> Deref for MaybeInteger<'_, T> {
    type Target = NoInteger;

    #[inline]
    fn deref(&self) -> &NoInteger {
        &NoInteger
    }
}

impl NoInteger {
    /// What the planner takes for unknown.
    #[inline]
    pub fn get(&self) -> i32 {
        NO_INTEGER
    }
}
