//! Where guarded copies report stray accesses.
//!
//! Each copy has a mailbox for each stream that it runs on. They lie in host memory that is never freed, so they outlive
//! their modules, their contexts and any graph that may write them.

use std::{
    ffi::c_int,
    sync::{
        Arc, Mutex, Once,
        atomic::{AtomicU64, Ordering, fence},
    },
};

use cudarc::driver::CudaStream;
use occ_image::guarded::{Report, mailbox_words};
use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::{
    base::{Error, Fault, Result, Stray, lock, thread_id, warn},
    driver::{self, CUdeviceptr, ContextId, HostPages},
    launch::{
        call::{Access, Arg},
        debug::{Lent, Scene, explain},
    },
    loading::{GuardedCopy, GuardedNotes},
};

static INBOXES: Mutex<FxHashMap<ContextId, &'static Inbox>> =
    Mutex::new(FxHashMap::with_hasher(FxBuildHasher));

/// The mailboxes of one context.
pub(super) struct Inbox {
    /// It is set after any mailbox is filled, so that a call reads only this. It is the first word of the first pages.
    bell: &'static AtomicU64,
    state: Mutex<State>,
}

struct State {
    /// The newest, of which `used` words are taken.
    pages: HostPages,
    used: usize,
    /// Where kernels find the bell, once any needs to.
    bell: Option<CUdeviceptr>,
    mailboxes: Vec<Mailbox>,
}

/// Who is told of a launch's stray access.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Addressee {
    /// The users of this stream.
    Stream(StreamId),
    /// The same for a stream that is being captured. The graph may run on any other, so whoever waits is told too.
    Capture(StreamId),
    /// It is one of the tuner's trials.
    #[cfg_attr(not(feature = "tune"), allow(dead_code))]
    Nobody,
}

/// A stream's handle, and its thread if each thread has its own stream under that handle.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct StreamId(usize, Option<u64>);

impl StreamId {
    #[inline]
    fn of(stream: &CudaStream) -> Self {
        Self(
            stream.cu_stream().addr(),
            driver::is_per_thread(stream).then(thread_id),
        )
    }
}

impl Addressee {
    /// For a launch that is made on `stream` now.
    #[inline]
    pub fn of(stream: &CudaStream) -> Result<Self, Fault> {
        let id = StreamId::of(stream);
        Ok(
            match !driver::is_legacy(stream) && driver::is_capturing(stream)? {
                true => Self::Capture(id),
                false => Self::Stream(id),
            },
        )
    }
}

struct Mailbox {
    copy: u64,
    addressee: Addressee,
    words: &'static [AtomicU64],
    /// Its own, and that of the bell that it rings.
    addresses: [CUdeviceptr; 2],
    kernel: String,
    notes: Arc<GuardedNotes>,
    /// A report has their addresses and lengths.
    buffers: Vec<Lent>,
}

impl Inbox {
    pub fn of(context: ContextId) -> &'static Self {
        let mut inboxes = lock(&INBOXES);
        inboxes
            .entry(context)
            .or_insert_with(|| Box::leak(Box::new(Self::new())))
    }

    /// `None` if no `bounded` call was made in the context.
    pub fn find(context: ContextId) -> Option<&'static Self> {
        lock(&INBOXES).get(&context).copied()
    }

    fn new() -> Self {
        let pages = HostPages::new(1);
        Self {
            bell: &pages.words[0],
            state: Mutex::new(State {
                pages,
                used: 1,
                bell: None,
                mailboxes: Vec::new(),
            }),
        }
    }

    /// Whether any mailbox may be full.
    #[inline]
    pub fn has_rung(&self) -> bool {
        self.bell.load(Ordering::Relaxed) != 0
    }

    /// Where `copy` finds its mailbox for `addressee`, and the bell. `stream` is of this context.
    #[cold]
    pub fn mailbox(
        &self,
        (kernel, copy, args): (&str, &GuardedCopy, &[Arg]),
        addressee: Addressee,
        stream: &CudaStream,
    ) -> Result<[CUdeviceptr; 2]> {
        let state = &mut *lock(&self.state);
        let mut known = state.mailboxes.iter();
        if let Some(mailbox) = known.find(|it| (it.copy, it.addressee) == (copy.id, addressee)) {
            return Ok(mailbox.addresses);
        }
        driver::enter(stream.context())?;
        warn_at_exit();
        let blame = |fault: Fault| fault.of(kernel);
        let mut bell = match state.bell {
            Some(bell) => bell,
            None => *state.bell.insert(state.pages.map().map_err(blame)?),
        };
        let buffers = Vec::from_iter(args.iter().flat_map(Arg::buffers).map(|buffer| Lent {
            name: buffer.name,
            address: 0,
            bytes: 0,
            element_size: buffer.element_size,
            is_mutable: buffer.access == Access::Write,
        }));
        let (words, address) = state.take(mailbox_words(buffers.len())).map_err(blame)?;
        if addressee == Addressee::Nobody {
            (_, bell) = state.take(1).map_err(blame)?;
        }
        state.mailboxes.push(Mailbox {
            copy: copy.id,
            addressee,
            words,
            addresses: [address, bell],
            kernel: kernel.to_owned(),
            notes: Arc::clone(&copy.notes),
            buffers,
        });
        Ok([address, bell])
    }

    /// Fails with one report that is due to a user of `stream`, if there is any.
    #[cold]
    pub fn collect(&self, stream: &CudaStream, has_waited: bool) -> Result<()> {
        let (state, id) = (lock(&self.state), StreamId::of(stream));
        // A mailbox that is filled after it has been looked at rings again.
        self.bell.store(0, Ordering::Relaxed);
        fence(Ordering::SeqCst);
        let mut found = None;
        for mailbox in state.full() {
            let is_due = match mailbox.addressee {
                Addressee::Stream(own) => own == id,
                Addressee::Capture(own) => own == id || has_waited,
                Addressee::Nobody => false,
            };
            if is_due && found.is_none() {
                found = mailbox.take();
            } else {
                self.bell.store(1, Ordering::Relaxed);
            }
        }
        found.map_or(Ok(()), |stray| Err(Error::Stray(Box::new(stray))))
    }
}

impl State {
    /// Zeroed words, and where kernels find them. The context is current.
    fn take(&mut self, count: usize) -> Result<(&'static [AtomicU64], CUdeviceptr), Fault> {
        if self.used + count > self.pages.words.len() {
            (self.pages, self.used) = (HostPages::new(count), 0);
        }
        let address = self.pages.map()? + (self.used * size_of::<u64>()) as u64;
        let words = &self.pages.words[self.used..][..count];
        self.used += count;
        Ok((words, address))
    }

    fn full(&self) -> impl Iterator<Item = &Mailbox> {
        let is_full = |it: &&Mailbox| it.words[0].load(Ordering::Acquire) != 0;
        (self.mailboxes.iter())
            .filter(|it| it.addressee != Addressee::Nobody)
            .filter(is_full)
    }
}

impl Mailbox {
    /// Empties a mailbox that is full.
    fn take(&self) -> Option<Stray> {
        let words = Vec::from_iter(self.words.iter().map(|it| it.load(Ordering::Relaxed)));
        self.words[0].store(0, Ordering::Release);
        let report = Report::read(&words)?;
        let buffers = self.buffers.iter().zip(&report.buffers);
        let buffers = Vec::from_iter(buffers.map(|(buffer, &(address, bytes))| Lent {
            address,
            bytes: bytes as usize,
            ..*buffer
        }));
        let scene = Scene {
            kernel: &self.kernel,
            regions: &self.notes.regions,
            variables: &self.notes.variables,
            buffers: &buffers,
            smem: report.smem,
        };
        let site = self.notes.sites.get(report.site)?;
        Some(explain(
            &scene,
            site,
            report.address,
            report.block,
            report.thread,
        ))
    }
}

/// Has the reports that are left when the process ends printed.
fn warn_at_exit() {
    unsafe extern "C" {
        safe fn atexit(function: extern "C" fn()) -> c_int;
    }
    // Other threads may still be running, so it waits for no lock.
    extern "C" fn say() {
        let Ok(inboxes) = INBOXES.try_lock() else {
            return;
        };
        for state in inboxes.values().filter_map(|it| it.state.try_lock().ok()) {
            for stray in state.full().filter_map(Mailbox::take) {
                warn(format_args!(
                    "{stray}. No call returned this error; end a stream's work with `occ_runtime::synchronize`"
                ));
            }
        }
    }
    static ONCE: Once = Once::new();
    ONCE.call_once(|| _ = atexit(say));
}
