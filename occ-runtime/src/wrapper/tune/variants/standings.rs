//! What is known of the variants in one size class. Each thread has a copy, so that a warm call writes no shared memory.

use std::{
    cell::{Cell, RefCell},
    collections::HashMap,
    hash::Hash,
    ptr,
    rc::Rc,
    sync::{
        Arc, Mutex,
        atomic::{AtomicU64, Ordering},
    },
};

use cudarc::driver::CudaStream;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHasher};

use super::{family::Family, keys::Pick, lists::Variant};
use crate::{
    base::{Result, lock, next_id},
    binding::Part,
    driver::{self, ContextId},
    loading::{Context, Source, SourceId},
    wrapper::tune::{
        class::hash,
        results::{Attempts, Choice},
        store,
    },
};

/// A thread's full table starts again.
const CAPACITY: usize = 896;

/// Each variant is in one of the lists.
#[derive(Clone, Default)]
pub(super) struct Standings {
    /// Changes with anything else.
    id: u64,
    /// The fastest first.
    pub ranked: Vec<(Variant, Choice)>,
    /// With how their outputs differed.
    pub dropped: Vec<(Variant, String)>,
    /// In their own order.
    pub untried: Vec<Variant>,
    /// They could not run, and not for a false `requires`. Finding that out is slow, so they are a last resort.
    pub unable: Vec<Variant>,
    /// The generation of the tuning file that was searched.
    pub searched: u64,
    pub contests: u32,
}

impl Standings {
    /// The variants that a call may use, in the order that it tries them.
    #[inline]
    pub fn picks(&self) -> impl Iterator<Item = Pick> + Clone {
        let ranked = (self.ranked.iter()).map(|&(variant, choice)| (variant, Some(choice)));
        let others = (self.untried.iter().chain(&self.unable)).map(|&variant| (variant, None));
        ranked.chain(others).map(|(variant, choice)| Pick {
            variant,
            choice,
            id: self.id << 16 | variant.0 as u64,
        })
    }

    #[inline]
    pub fn needs_search(&self) -> bool {
        self.ranked.is_empty() && self.searched != store::generation()
    }
}

/// One size class, for all threads.
#[derive(Default)]
pub(super) struct Shared {
    /// That of the standings.
    id: AtomicU64,
    standings: Mutex<Standings>,
    /// Held during a contest, so that threads neither repeat nor disturb each other's trials.
    pub measuring: Mutex<()>,
    pub attempts: Attempts,
}

impl Shared {
    pub fn standings(&self) -> Standings {
        lock(&self.standings).clone()
    }

    pub fn update(&self, change: impl FnOnce(&mut Standings)) {
        let mut standings = lock(&self.standings);
        change(&mut standings);
        // Never 0, which a kernel's kept plan starts with.
        standings.id = next_id() + 1;
        self.id.store(standings.id, Ordering::Relaxed);
    }

    pub fn note_unable(&self, variant: Variant) {
        self.update(|standings| {
            if let Ok(at) = standings.untried.binary_search(&variant) {
                standings.unable.push(standings.untried.remove(at));
            }
        });
    }

    /// They go by their text, since the compiler may put one binding's constants at several addresses.
    fn of(family: &Family, stream: &CudaStream) -> Result<Arc<Self>> {
        #[derive(Default)]
        struct Classes(Mutex<HashMap<Vec<String>, Arc<Shared>>>);

        let context = Context::enter(stream.context())?;
        let (attachments, image) = match family.source {
            Source::Module(module) => (&module.loaded.attachments, 0),
            source => (&context.attachments, source.bytes().map_or(0, hash)),
        };
        let lists = family.lists;
        let mut words = vec![image.to_string(), family.binding.name.to_owned()];
        words.extend(family.describe());
        words.extend(lists.variants().map(|variant| lists.label(variant)));
        let mut classes = lock(&attachments.get::<Classes>().0);
        let shared = classes.entry(words).or_insert_with(|| {
            let shared = Self::default();
            shared.update(|standings| standings.untried.extend(lists.variants()));
            Arc::new(shared)
        });
        Ok(Arc::clone(shared))
    }
}

/// A [`Family`] and its context, apart from the name.
#[derive(Clone, Copy, PartialEq, Hash)]
struct Key {
    binding: usize,
    lists: u64,
    keys: u64,
    source: SourceId,
    context: ContextId,
    class: u64,
    tolerance: Option<u64>,
}

impl Key {
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn of(family: &Family, context: ContextId) -> (Self, u64) {
        let key = Self {
            binding: ptr::from_ref(family.binding).addr(),
            lists: family.lists.id,
            keys: family.keys,
            source: family.source.id(),
            context,
            class: family.size.class,
            tolerance: family.tolerance.map(f64::to_bits),
        };
        let mut hasher = FxHasher::default();
        key.hash(&mut hasher);
        (key, Part::hash_after(hasher, family.name))
    }
}

/// The calls that can run no untried variant, as far as this thread has seen.
#[derive(Clone, Copy)]
enum Settled {
    None,
    /// Those with this hash of their numbers.
    Size(u64),
    All,
}

/// A thread's copy of some standings.
pub(super) struct Seen {
    key: Key,
    name: Vec<Part<'static>>,
    pub shared: Arc<Shared>,
    pub standings: Standings,
    /// The variant that a call tries first.
    pub leader: Option<Pick>,
    settled: Cell<Settled>,
}

thread_local! {
    /// By hash.
    static SEEN: RefCell<FxHashMap<u64, Rc<Seen>>> = const { RefCell::new(FxHashMap::with_hasher(FxBuildHasher)) };
}

impl Seen {
    /// The current standings, if this thread has them and there is nothing to measure or look up.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn settled(family: &Family, stream: &CudaStream) -> Option<Rc<Self>> {
        let (key, hash) = Key::of(family, ContextId::guess(stream.context())?);
        let seen = Self::recall(hash)?;
        let holds = seen.is_for(&key, family)
            && seen.is_current()
            && seen.is_settled(family)
            && !seen.standings.needs_search();
        holds.then_some(seen)
    }

    #[inline]
    fn recall(hash: u64) -> Option<Rc<Self>> {
        SEEN.try_with(move |table| table.borrow().get(&hash).cloned())
            .ok()?
    }

    /// The current standings. It makes the stream's context current.
    pub fn of(family: &Family, stream: &CudaStream) -> Result<Rc<Self>> {
        let (key, hash) = Key::of(family, driver::enter(stream.context())?);
        let shared = match Self::recall(hash).filter(|it| it.is_for(&key, family)) {
            Some(seen) if seen.is_current() => return Ok(seen),
            Some(seen) => Arc::clone(&seen.shared),
            None => Shared::of(family, stream)?,
        };
        let standings = shared.standings();
        let is_settled = standings.untried.is_empty() || !store::measuring_is_on();
        let leader = standings.picks().next();
        let seen = Rc::new(Self {
            key,
            name: family.name.iter().map(Part::to_static).collect(),
            shared,
            standings,
            leader,
            settled: Cell::new(if is_settled {
                Settled::All
            } else {
                Settled::None
            }),
        });
        // A thread that is ending goes without.
        let _ = SEEN.try_with(|table| {
            let mut table = table.borrow_mut();
            if table.len() >= CAPACITY {
                table.clear();
            }
            table.insert(hash, Rc::clone(&seen));
        });
        Ok(seen)
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn is_for(&self, key: &Key, family: &Family) -> bool {
        self.key == *key && Part::are_same(family.name, &self.name)
    }

    #[inline]
    fn is_current(&self) -> bool {
        self.shared.id.load(Ordering::Relaxed) == self.standings.id
    }

    #[inline]
    pub fn is_settled(&self, family: &Family) -> bool {
        match self.settled.get() {
            Settled::None => false,
            Settled::Size(exact) => exact == family.size.exact,
            Settled::All => true,
        }
    }

    /// Notes that no untried variant meets its `requires` in this call.
    pub fn settle(&self, family: &Family) {
        self.settled.set(match family.requires_call {
            true => Settled::Size(family.size.exact),
            false => Settled::All,
        });
    }
}
