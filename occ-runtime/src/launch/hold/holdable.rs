//! The structures of buffers that can be held.

use super::{held::Held, scope::Scope};
use crate::{
    base::Result,
    memory::{Buffer, BufferMut},
};

/// What [`hold`](crate::hold) takes: `&buffer`, `&mut buffer`, an [`AnyView`](crate::AnyView) or
/// [`AnyViewMut`](crate::AnyViewMut), and tuples, arrays and `Vec`s of these.
///
/// `Elements` is inferred. The trait cannot be implemented outside occ.
pub trait Holdable<'s, Elements> {
    #[doc(hidden)]
    type Taken: for<'h> Lend<'h>;
    #[doc(hidden)]
    fn take(self, scope: &mut Scope<'s>) -> Result<Self::Taken>;
}

/// The view that the closure gets. `Outlives` limits `for<'h>` to the lifetimes that `Self` outlives.
pub trait Lend<'h, Outlives = &'h Self> {
    type Lent;
    fn lend(&'h mut self) -> Self::Lent;
}

pub struct Read<'s, T>(Held<'s, T>);
pub struct Write<'s, T>(Held<'s, T>);

impl<'s, T, B: Buffer<T> + ?Sized> Holdable<'s, T> for &'s B {
    type Taken = Read<'s, T>;

    fn take(self, scope: &mut Scope<'s>) -> Result<Self::Taken> {
        scope.read(self).map(Read)
    }
}

impl<'s, T, B: BufferMut<T> + ?Sized> Holdable<'s, T> for &'s mut B {
    type Taken = Write<'s, T>;

    fn take(self, scope: &mut Scope<'s>) -> Result<Self::Taken> {
        scope.write(self).map(Write)
    }
}

impl<'h, T> Lend<'h> for Read<'_, T> {
    type Lent = &'h Held<'h, T>;

    fn lend(&'h mut self) -> Self::Lent {
        self.0.brand()
    }
}

impl<'h, T> Lend<'h> for Write<'_, T> {
    type Lent = &'h mut Held<'h, T>;

    fn lend(&'h mut self) -> Self::Lent {
        self.0.brand()
    }
}

impl<'s, E, H: Holdable<'s, E>> Holdable<'s, E> for Vec<H> {
    type Taken = Vec<H::Taken>;

    fn take(self, scope: &mut Scope<'s>) -> Result<Self::Taken> {
        self.into_iter()
            .map(|buffers| buffers.take(scope))
            .collect()
    }
}

impl<'h, L: Lend<'h>> Lend<'h> for Vec<L> {
    type Lent = Vec<L::Lent>;

    fn lend(&'h mut self) -> Self::Lent {
        self.iter_mut().map(L::lend).collect()
    }
}

impl<'s, E, H: Holdable<'s, E>, const N: usize> Holdable<'s, E> for [H; N] {
    type Taken = [H::Taken; N];

    fn take(self, scope: &mut Scope<'s>) -> Result<Self::Taken> {
        let taken = Vec::from(self).take(scope)?;
        Ok(taken
            .try_into()
            .unwrap_or_else(|_| unreachable!("one is taken for each of the N")))
    }
}

impl<'h, L: Lend<'h>, const N: usize> Lend<'h> for [L; N] {
    type Lent = [L::Lent; N];

    fn lend(&'h mut self) -> Self::Lent {
        self.each_mut().map(L::lend)
    }
}

macro_rules! tuples {
    ([$($done:tt)*]) => {};
    ([$($done:tt)*] $next:tt $($rest:tt)*) => {
        tuples!(@impl $($done)* $next);
        tuples!([$($done)* $next] $($rest)*);
    };
    (@impl $(($index:tt $part:ident $element:ident))*) => {
        impl<'s, $($element, $part: Holdable<'s, $element>),*> Holdable<'s, ($($element,)*)> for ($($part,)*) {
            type Taken = ($($part::Taken,)*);

            fn take(self, scope: &mut Scope<'s>) -> Result<Self::Taken> {
                Ok(($(self.$index.take(scope)?,)*))
            }
        }

        impl<'h, $($part: Lend<'h>),*> Lend<'h> for ($($part,)*) {
            type Lent = ($($part::Lent,)*);

            fn lend(&'h mut self) -> Self::Lent {
                ($(self.$index.lend(),)*)
            }
        }
    };
}
tuples!([]
    (0 H0 E0) (1 H1 E1) (2 H2 E2) (3 H3 E3) (4 H4 E4) (5 H5 E5)
    (6 H6 E6) (7 H7 E7) (8 H8 E8) (9 H9 E9) (10 H10 E10) (11 H11 E11)
);
