//! The copies of a kernel that have been compiled, or have failed to be.

use std::{
    iter,
    sync::{Mutex, OnceLock},
};

use crate::base::lock;

/// They are only ever added, so a call finds its copy without a lock.
pub(super) struct Attempts<T> {
    first: Link<T>,
    /// Held while one is made, so that threads which arrive together make it once.
    adding: Mutex<()>,
}

type Link<T> = OnceLock<Box<Node<T>>>;

struct Node<T> {
    attempt: T,
    next: Link<T>,
}

impl<T> Default for Attempts<T> {
    fn default() -> Self {
        Self {
            first: Link::new(),
            adding: Mutex::new(()),
        }
    }
}

impl<T> Attempts<T> {
    #[inline]
    fn nodes(&self) -> impl Iterator<Item = &Node<T>> {
        iter::successors(self.first.get(), |it| it.next.get()).map(|it| &**it)
    }

    /// The oldest first.
    #[inline]
    pub fn iter(&self) -> impl Iterator<Item = &T> {
        self.nodes().map(|it| &it.attempt)
    }

    /// Adds what `make` gives, unless another thread has meanwhile added one that `suits`.
    pub fn add<E>(
        &self,
        suits: impl Fn(&T) -> bool,
        make: impl FnOnce() -> Result<T, E>,
    ) -> Result<&T, E> {
        let _adding = lock(&self.adding);
        if let Some(attempt) = self.iter().find(|it| suits(it)) {
            return Ok(attempt);
        }
        let (attempt, next) = (make()?, Link::new());
        let end = self.nodes().last().map_or(&self.first, |it| &it.next);
        Ok(&end.get_or_init(|| Box::new(Node { attempt, next })).attempt)
    }
}
