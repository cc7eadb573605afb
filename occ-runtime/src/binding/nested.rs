//! The buffers within a struct or an array, listed once for each parameter of the program.

use std::{cell::RefCell, ptr, slice, sync::Mutex};

use rustc_hash::{FxBuildHasher, FxHashMap};

use super::param::Param;
use crate::base::lock;

/// By the address of the parameter's constant.
type Lists = FxHashMap<usize, &'static [Param]>;

static LISTS: Mutex<Lists> = Mutex::new(Lists::with_hasher(FxBuildHasher));

thread_local! {
    /// So that a warm call takes no lock.
    static SEEN: RefCell<Lists> = const { RefCell::new(Lists::with_hasher(FxBuildHasher)) };
}

impl Param {
    /// The buffers within it, in order, each with its full name and its offset in the parameter.
    #[inline]
    pub(crate) fn nested(&'static self) -> &'static [Self] {
        match self.is_lone_tensor_map() {
            true => slice::from_ref(self),
            false => self.listed(),
        }
    }

    fn listed(&'static self) -> &'static [Self] {
        let key = ptr::from_ref(self).addr();
        let list = || {
            let mut found = Vec::new();
            if !self.is_buffer() {
                self.find_buffers(self.name(), 0, &mut found);
            }
            &*found.leak()
        };
        let shared = || *lock(&LISTS).entry(key).or_insert_with(list);
        SEEN.try_with(|seen| *seen.borrow_mut().entry(key).or_insert_with(shared))
            .unwrap_or_else(|_| shared())
    }
}
