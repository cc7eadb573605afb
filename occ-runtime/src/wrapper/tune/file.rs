//! The tuning file. `docs/internals.md` describes the format.
//!
//! A result is added at the end of the existing text, so the user's comments and order survive.

use std::{
    collections::HashMap,
    ffi::OsString,
    fs::{self, File, TryLockError},
    hash::Hash,
    io::{self, ErrorKind, Write},
    ops::Range,
    path::{Path, PathBuf},
    thread,
    time::{Duration, Instant},
};

use serde::Deserialize;
use toml::Spanned;

use super::record::{
    Integers, Place, Record, ShapeTable, Subject, VariantsSubject, VariantsTable, Winner,
};

/// The newest format. A file keeps an older one until it gets an entry which that cannot hold, so that older releases
/// can share it for as long as possible.
const FORMAT: i64 = 2;
const HEADER: &str =
    "# Launch shapes measured by occ. Delete an entry to have it measured again.\n";
const MAX_BYTES: u64 = 64 << 20;
/// A process that is stopped while it holds the lock must not stop the others for good.
const LOCK_PATIENCE: Duration = Duration::from_secs(10);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Document {
    format: Option<Spanned<i64>>,
    #[serde(default)]
    shape: Vec<ShapeTable>,
    #[serde(default)]
    variants: Vec<VariantsTable>,
}

/// All that can be assumed of a file from any release.
#[derive(Deserialize)]
struct Version {
    format: Option<Spanned<i64>>,
}

/// A file's text, and what it says.
#[derive(Default)]
pub(super) struct Contents {
    text: String,
    /// With the bytes of `text` that spell it.
    format: Option<(i64, Range<usize>)>,
    shapes: HashMap<Subject, Vec<(Integers, Winner)>>,
    rankings: HashMap<VariantsSubject, Vec<Vec<Place>>>,
}

impl Contents {
    /// Of two entries that apply, the later counts.
    pub fn shape(&self, subject: &Subject, integers: &Integers) -> Option<Winner> {
        let mut entries = self.shapes.get(subject)?.iter();
        Some(entries.rfind(|it| it.0.agrees_with(integers))?.1)
    }

    /// In the order of the file.
    pub fn rankings(&self, subject: &VariantsSubject) -> &[Vec<Place>] {
        self.rankings.get(subject).map_or(&[], Vec::as_slice)
    }

    fn has(&self, record: &Record) -> bool {
        match record {
            Record::Shape(subject, integers, winner) => {
                self.shape(subject, integers) == Some(*winner)
            }
            Record::Variants(subject, ranking) => self.rankings(subject).last() == Some(ranking),
        }
    }

    /// Reads the file again, since other processes add to it. A missing file is an empty one.
    pub fn refresh(&mut self, path: &Path) -> Result<(), String> {
        let old = std::mem::take(self);
        let text = read(path)?;
        *self = if text == old.text {
            old
        } else {
            Self::parse(text)?
        };
        Ok(())
    }

    fn parse(text: String) -> Result<Self, String> {
        let body = text.trim_start_matches('\u{feff}');
        let damaged = |error: toml::de::Error| {
            let line = error.span().map_or(1, |span| {
                body.bytes()
                    .take(span.start)
                    .filter(|&byte| byte == b'\n')
                    .count()
                    + 1
            });
            format!(
                "it is damaged at line {line}: {}",
                error.message().trim().replace('\n', ", ")
            )
        };
        let document = toml::from_str::<Document>(body);
        let format = match &document {
            Ok(document) => document.format.clone(),
            Err(_) => toml::from_str::<Version>(body).map_err(damaged)?.format,
        };
        let start = text.len() - body.len();
        let format = format.map(|it| {
            (
                *it.get_ref(),
                start + it.span().start..start + it.span().end,
            )
        });
        let is_blank = (document.as_ref())
            .is_ok_and(|document| document.shape.is_empty() && document.variants.is_empty());
        match format {
            Some((1..=FORMAT, _)) => {}
            Some((newer, _)) if newer > FORMAT => {
                return Err(format!(
                    "it has the newer format {newer}, and this occ reads up to {FORMAT}; update occ"
                ));
            }
            None if is_blank => {}
            _ => {
                return Err(format!(
                    "it is damaged or no tuning file: it does not start with a `format` from 1 to {FORMAT}"
                ));
            }
        }

        let document = document.map_err(damaged)?;
        Ok(Self {
            shapes: by_subject(document.shape.into_iter().map(ShapeTable::split)),
            rankings: by_subject(document.variants.into_iter().map(VariantsTable::split)),
            format,
            text,
        })
    }

    fn with(&self, record: &Record) -> Result<Self, String> {
        let entry = record.to_toml().map_err(|error| error.to_string())?;
        let (mut text, needed) = (self.text.clone(), record.format());
        let mut header = String::new();
        match &self.format {
            None => header = format!("{HEADER}format = {needed}\n"),
            // Each format only adds fields to the one before.
            Some((format, at)) if *format < needed => {
                text.replace_range(at.clone(), &needed.to_string())
            }
            Some(_) => {}
        }
        let gap = if text.is_empty() || text.ends_with('\n') {
            ""
        } else {
            "\n"
        };
        let line_end = if text.contains("\r\n") { "\r\n" } else { "\n" };
        let addition = format!("{gap}{header}\n{entry}").replace('\n', line_end);
        Self::parse(text + &addition)
            .map_err(|_| "its entries are not `[[shape]]` and `[[variants]]` tables".to_owned())
    }
}

fn by_subject<S: Hash + Eq, T>(entries: impl Iterator<Item = (S, T)>) -> HashMap<S, Vec<T>> {
    let mut lists = HashMap::<_, Vec<_>>::new();
    entries.for_each(|(subject, entry)| lists.entry(subject).or_default().push(entry));
    lists
}

fn read(path: &Path) -> Result<String, String> {
    match fs::metadata(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(String::new()),
        Ok(metadata) if !metadata.is_file() => Err("it is not a regular file".to_owned()),
        Ok(metadata) if metadata.len() > MAX_BYTES => {
            Err(format!("it is larger than {MAX_BYTES} bytes"))
        }
        _ => {
            let bytes = fs::read(path).map_err(|error| format!("it cannot be read: {error}"))?;
            String::from_utf8(bytes).map_err(|_| "it is damaged, or not saved as UTF-8".to_owned())
        }
    }
}

/// Adds a result to whatever the file holds now. Readers see the old file or the new, even if this process is killed.
pub(super) fn append(
    path: &Path,
    contents: &mut Contents,
    stalled: &mut bool,
    record: &Record,
) -> Result<(), String> {
    // Before anything is created beside a file that cannot be used.
    contents.refresh(path)?;
    let unwritable = |error: io::Error| format!("it cannot be written: {error}");
    let path = follow_links(path);
    let _lock = acquire(&beside(&path, ".lock"), stalled).map_err(unwritable)?;
    contents.refresh(&path)?;
    if !contents.has(record) {
        let new = contents.with(record)?;
        replace(&path, &new.text).map_err(unwritable)?;
        *contents = new;
    }
    Ok(())
}

/// Renaming over a link would replace the link. Unlike `canonicalize`, this also follows one that leads nowhere yet.
fn follow_links(path: &Path) -> PathBuf {
    let next = |link: &PathBuf| Some(link.parent()?.join(fs::read_link(link).ok()?));
    std::iter::successors(Some(path.to_owned()), next)
        .take(40)
        .last()
        .unwrap_or_default()
}

fn beside(path: &Path, suffix: &str) -> PathBuf {
    let mut name = OsString::from(path);
    name.push(suffix);
    name.into()
}

/// The lock is a file of its own, because the tuning file is replaced. The system releases it when a process dies.
///
/// Once a wait has `stalled`, the lock is taken only if it is free.
fn acquire(path: &Path, stalled: &mut bool) -> io::Result<File> {
    path.parent().map_or(Ok(()), fs::create_dir_all)?;
    // Windows cannot lock a file that is opened only to append. Another user's lock file can still be locked through a read-only handle.
    let file = File::options()
        .create(true)
        .write(true)
        .truncate(false)
        .open(path)
        .or_else(|error| File::open(path).or(Err(error)))?;
    let start = Instant::now();
    loop {
        match file.try_lock() {
            Ok(()) => {
                *stalled = false;
                return Ok(file);
            }
            Err(TryLockError::WouldBlock) if !*stalled && start.elapsed() < LOCK_PATIENCE => {
                thread::sleep(Duration::from_millis(2))
            }
            Err(TryLockError::WouldBlock) => {
                *stalled = true;
                return Err(io::Error::other("another process keeps it locked"));
            }
            Err(TryLockError::Error(error)) => return Err(error),
        }
    }
}

/// The caller holds the lock, so one temporary name serves all, and a killed writer's leftover is replaced.
fn replace(path: &Path, text: &str) -> io::Result<()> {
    let permissions = fs::metadata(path)
        .ok()
        .map(|metadata| metadata.permissions());
    if permissions
        .as_ref()
        .is_some_and(|permissions| permissions.readonly())
    {
        return Err(io::Error::other("it is read-only"));
    }
    let temporary = beside(path, ".tmp");
    let _ = fs::remove_file(&temporary);
    let written = File::create_new(&temporary).and_then(|mut file| {
        file.write_all(text.as_bytes())?;
        permissions.map_or(Ok(()), |permissions| file.set_permissions(permissions))?;
        file.sync_all()
    });
    written
        .and_then(|()| fs::rename(&temporary, path))
        .inspect_err(|_| drop(fs::remove_file(&temporary)))
}
