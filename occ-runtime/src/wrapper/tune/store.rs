//! Which tuning file is in use, and keeping its troubles away from launches.

use std::{
    env,
    path::{Path, PathBuf},
    sync::{
        LazyLock, Mutex,
        atomic::{AtomicU64, Ordering},
    },
};

use super::{
    file::{self, Contents},
    record::{Integers, Place, Record, Subject, VariantsSubject, Winner},
};
use crate::base::{Error, Result, lock, warn};

struct Store {
    path: Option<PathBuf>,
    /// The last text that was read, which saves parsing it again.
    contents: Contents,
    /// The last trouble that was printed.
    reported: Option<String>,
    /// Another process kept the file locked for the whole of a wait, so later results do not wait again.
    stalled: bool,
}

static STORE: LazyLock<Mutex<Store>> = LazyLock::new(|| {
    let path = env::var_os("OCC_TUNE_FILE").filter(|path| !path.is_empty());
    Mutex::new(Store::new(path.as_ref().map(Path::new)))
});

static GENERATION: AtomicU64 = AtomicU64::new(1);

/// Keeps the results of `tune` bindings in the file at `path`, in place of any that `OCC_TUNE_FILE` names.
///
/// The file is readable TOML that can be committed, and that processes may share. It is created with the first
/// result. Call this before the bindings: a binding keeps the results that it already has.
///
/// # Errors
/// [`Error::TuneFile`] if the file exists and is unreadable, damaged or of a newer format. occ then leaves the
/// file untouched, and launches go on without it.
pub fn set_tune_file(path: impl AsRef<Path>) -> Result<()> {
    let mut store = lock(&STORE);
    *store = Store::new(Some(path.as_ref()));
    GENERATION.fetch_add(1, Ordering::Relaxed);
    store.attempt(|path, contents| contents.refresh(path))
}

/// Changes whenever another file is named.
#[inline]
pub(super) fn generation() -> u64 {
    GENERATION.load(Ordering::Relaxed)
}

pub(super) fn has_file() -> bool {
    lock(&STORE).path.is_some()
}

pub(super) fn measuring_is_on() -> bool {
    static ON: LazyLock<bool> = LazyLock::new(|| {
        let value = env::var("OCC_TUNE").unwrap_or_default();
        match value.trim().to_ascii_lowercase().as_str() {
            "off" | "0" | "false" | "no" => false,
            "" | "on" | "1" | "true" | "yes" => true,
            _ => {
                warn(format_args!(
                    "OCC_TUNE is `on` or `off`, not `{value}`; measuring stays on"
                ));
                true
            }
        }
    });
    *ON
}

pub(super) fn find_shape(subject: &Subject, integers: &Integers) -> Option<Winner> {
    find(|contents| contents.shape(subject, integers))
}

pub(super) fn find_rankings(subject: &VariantsSubject) -> Vec<Vec<Place>> {
    find(|contents| contents.rankings(subject).to_vec())
}

fn find<R>(look: impl FnOnce(&Contents) -> R) -> R {
    let mut store = lock(&STORE);
    store.attempt_or_report(|path, contents| contents.refresh(path));
    look(&store.contents)
}

pub(super) fn save(record: Record) {
    let mut store = lock(&STORE);
    let mut stalled = store.stalled;
    store.attempt_or_report(|path, contents| file::append(path, contents, &mut stalled, &record));
    store.stalled = stalled;
}

impl Store {
    fn new(path: Option<&Path>) -> Self {
        // So that it stays the same file when the program changes directory.
        let path = path.map(|path| std::path::absolute(path).unwrap_or_else(|_| path.to_owned()));
        Self {
            path,
            contents: Contents::default(),
            reported: None,
            stalled: false,
        }
    }

    fn attempt(
        &mut self,
        action: impl FnOnce(&Path, &mut Contents) -> Result<(), String>,
    ) -> Result<()> {
        let Some(path) = &self.path else {
            return Ok(());
        };
        action(path, &mut self.contents).map_err(|reason| Error::TuneFile {
            path: path.clone(),
            reason,
        })
    }

    /// A launch has no way to return a warning, so each new trouble is printed once.
    fn attempt_or_report(
        &mut self,
        action: impl FnOnce(&Path, &mut Contents) -> Result<(), String>,
    ) {
        let Err(error) = self.attempt(action) else {
            return;
        };
        let message = error.to_string();
        if self.reported.as_ref() != Some(&message) {
            warn(format_args!(
                "{message}; it is left untouched, and launches go on"
            ));
            self.reported = Some(message);
        }
    }
}
