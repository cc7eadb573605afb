//! What a build script does: finds the sources, compiles those with no current image, and talks to cargo.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};
use std::time::SystemTime;
use std::{env, fs};

use occ_image::built::{Built, Input, Record, Unusable, fingerprint};

use crate::arch::Request;
use crate::cargo::{self, warn, watch};
use crate::compiler::{self, Compiled};
use crate::error::{Error, Result, cannot};
use crate::instances::Template;
use crate::nvcc::{self, Nvcc};
use crate::options::{ARCH_VARIABLES, Options};
use crate::paths::{self, holds};
use crate::shipped::{self, SHIP};
use crate::stamp::Stamp;
use crate::variables::Users;
use crate::{search, sources};

/// The options that each source has been given by this script, since it can have only one image.
static GIVEN: Mutex<BTreeMap<String, u64>> = Mutex::new(BTreeMap::new());
/// The variables of the sources that this script has compiled, in any of its calls.
static USERS: Mutex<Users> = Mutex::new(Users::new());

/// One call of `Build::compile`.
struct Script {
    root: PathBuf,
    out_dir: PathBuf,
    request: Request,
    /// The fingerprint of the options.
    options: u64,
    /// The same, as the first release would have shipped it.
    first_options: u64,
    /// Whether this build is to renew the shipped images.
    ships: bool,
}

/// Returns an error for each source that fails. The others keep their images.
pub(crate) fn run(options: &Options, path: &Path) -> std::result::Result<(), Vec<Error>> {
    let variables = [&search::VARIABLES[..], &nvcc::VARIABLES, &ARCH_VARIABLES];
    cargo::watch_variables(variables.concat().into_iter().chain([SHIP]));
    match Script::new(options).and_then(|script| script.build(options, path)) {
        Ok(errors) if errors.is_empty() => Ok(()),
        Ok(errors) => Err(errors),
        Err(error) => Err(vec![error]),
    }
}

impl Script {
    fn new(options: &Options) -> Result<Self> {
        let folder = |name| (env::var_os(name).map(PathBuf::from)).ok_or(Error::NotCargo(name));
        let (root, out_dir) = (folder("CARGO_MANIFEST_DIR")?, folder("OUT_DIR")?);
        options.check_flags()?;
        options.templates()?;
        Ok(Self {
            request: options.request()?,
            options: options.fingerprint(&root, &out_dir),
            first_options: options.first_fingerprint(&root, &out_dir),
            ships: shipped::is_asked_for(),
            root,
            out_dir,
        })
    }

    fn build(&self, options: &Options, path: &Path) -> Result<Vec<Error>> {
        watch(path);
        let names = sources::find(&self.root, &self.out_dir, path)?;
        let mut unshipped = Vec::new();
        for name in &names {
            self.claim(name)?;
            match self.shipped(name) {
                Ok(built) if !self.ships && self.has_architectures(&built) => {
                    self.adopt(name, &built)?
                }
                shipped => unshipped.push((name.as_str(), shipped)),
            }
        }
        if unshipped.is_empty() {
            return Ok(Vec::new());
        }
        cargo::watch_variables(search::further_variables().iter().copied());
        let nvcc = match search::find_from(&self.root) {
            Ok(path) => Nvcc::new(path, &self.root, options, Some(&self.out_dir))?,
            Err(cause) => return self.without_nvcc(unshipped, cause).map(|()| Vec::new()),
        };

        let to_compile: Vec<_> = unshipped.iter().map(|(name, _)| *name).collect();
        let errors = self.compile(&nvcc, &to_compile)?;
        if errors.is_empty() {
            self.warn_of_unused(&nvcc.templates, path, &names);
        }
        for (name, shipped) in unshipped.iter().filter(|_| errors.is_empty()) {
            if self.ships {
                self.ship(name)?;
            } else if let Err(Unusable::Stale(why)) = shipped {
                let mend = shipped::mend();
                warn(&format!(
                    "the shipped image of {name} is stale: {why}; {mend}"
                ));
            }
        }
        Ok(errors)
    }

    /// It is no error, since one `Build` may compile several folders.
    fn warn_of_unused(&self, templates: &[Template], path: &Path, names: &[String]) {
        for template in templates {
            let read = |name: &String| Built::read(&self.root, Some(&self.out_dir), name).ok();
            let mut images = names.iter().filter_map(read);
            if !images.any(|built| template.is_in_image(&built.image)) {
                let (path, name) = (path.display(), &template.name);
                let warning = format!("`{path}` has no kernel template `{name}` to instantiate");
                warn(&warning);
            }
        }
    }

    fn claim(&self, name: &str) -> Result<()> {
        let mut given = GIVEN.lock().unwrap_or_else(PoisonError::into_inner);
        if *given.entry(name.to_owned()).or_insert(self.options) == self.options {
            return Ok(());
        }
        Err(Error::Source {
            path: name.into(),
            why: "an earlier call has compiled it with other options",
        })
    }

    /// The shipped image of a source, if it is current.
    fn shipped(&self, name: &str) -> std::result::Result<Built, Unusable> {
        // Cargo would take a missing file as changed, on every build.
        let files = Built::paths(name).map(|path| self.root.join(path));
        files
            .iter()
            .filter(|it| it.exists())
            .for_each(|it| watch(it));
        let built = Built::read(&self.root, None, name)?;
        if ![self.options, self.first_options].contains(&built.record.options) {
            let why = "the options in the build script have changed";
            return Err(Unusable::Stale(why.to_owned()));
        }
        Ok(built)
    }

    fn has_architectures(&self, shipped: &Built) -> bool {
        self.request.is_default() || shipped.record.architectures == self.request.to_string()
    }

    /// Makes a shipped image the one of this build.
    fn adopt(&self, name: &str, shipped: &Built) -> Result<()> {
        shipped.inputs(&self.root).iter().for_each(|it| watch(it));
        shipped::warn_of_doubts(&self.root, name, &shipped.record, self.options);
        write(&self.stamp_path(name), b"")?;
        store(&self.out_dir, name, &shipped.image, &shipped.record)
    }

    /// Does with shipped images for other architectures than those asked for, if every source has one.
    fn without_nvcc(
        &self,
        sources: Vec<(&str, std::result::Result<Built, Unusable>)>,
        cause: Error,
    ) -> Result<()> {
        for (name, shipped) in sources {
            match shipped {
                Ok(built) if !self.ships => self.adopt(name, &built)?,
                Err(Unusable::Stale(why)) => {
                    let (name, cause) = (name.to_owned(), Box::new(cause));
                    return Err(Error::Stale { name, why, cause });
                }
                _ => return Err(cause),
            }
        }
        let request = &self.request;
        let warning =
            format!("there is no nvcc to compile for {request}, so the shipped images are used");
        warn(&warning);
        Ok(())
    }

    /// Brings the images in `OUT_DIR` up to date.
    fn compile(&self, nvcc: &Nvcc, names: &[&str]) -> Result<Vec<Error>> {
        self.watch_toolkit_and_folders(nvcc);
        let (mut stamps, mut outdated, mut errors) = (BTreeMap::new(), Vec::new(), Vec::new());
        for &name in names {
            let stamp = Stamp::read(&self.stamp_path(name)).filter(|stamp| {
                let built = Built::read(&self.root, Some(&self.out_dir), name);
                built.is_ok_and(|it| it.record.options == self.options)
                    && stamp.is_current(nvcc, &self.request)
            });
            match stamp {
                Some(stamp) => _ = stamps.insert(name, stamp),
                None => outdated.push(name),
            }
        }
        if !outdated.is_empty() {
            let started = SystemTime::now();
            let sources: Vec<_> = outdated.iter().map(Path::new).collect();
            let results = compiler::compile(nvcc, &self.request, &sources)?;
            for (name, compiled) in outdated.into_iter().zip(results) {
                match compiled.and_then(|it| self.save(nvcc, name, it, started)) {
                    Ok(stamp) => _ = stamps.insert(name, stamp),
                    Err(error) => errors.push(error),
                }
            }
        }

        for stamp in stamps.values() {
            // What the script itself writes is always newer than its start, which cargo would take as a change.
            let files = stamp.dependencies.iter();
            (files.filter(|it| !nvcc.is_generated(it))).for_each(|it| watch(it));
            warn(&stamp.warnings);
        }
        let variables = stamps.iter().map(|(name, it)| (*name, &it.variables[..]));
        let mut users = USERS.lock().unwrap_or_else(PoisonError::into_inner);
        warn(&users.add(variables).join("\n"));
        Ok(errors)
    }

    /// A new header in an include folder may take the place of another.
    fn watch_toolkit_and_folders(&self, nvcc: &Nvcc) {
        let mut folders = nvcc.flags.include_folders();
        folders.retain(|it| it.is_relative() && !nvcc.is_generated(it));
        folders.extend(search::links_to_toolkit(&nvcc.path));
        // Cargo would find a folder changed on every build if it is missing, or holds the crate or its output.
        folders.retain(|folder| {
            let folder = self.root.join(folder);
            folder.is_dir() && !holds(&folder, &self.root) && !holds(&folder, &self.out_dir)
        });
        (nvcc.programs().iter().chain(&folders)).for_each(|it| watch(it));
    }

    fn save(
        &self,
        nvcc: &Nvcc,
        name: &str,
        compiled: Compiled,
        started: SystemTime,
    ) -> Result<Stamp> {
        let input = |path: String| {
            let file = self.root.join(&path);
            let fingerprint = fingerprint(&fs::read(&file).map_err(cannot("read", &file))?);
            Ok(Input { path, fingerprint })
        };
        let mut own = paths::own_files(&self.root, &compiled.dependencies);
        // The record may be shipped, and those who use it have another `OUT_DIR`.
        own.retain(|name| !nvcc.is_generated(name.as_ref()));
        let record = Record {
            image: fingerprint(&compiled.image),
            options: self.options,
            architectures: self.request.to_string(),
            inputs: own.into_iter().map(input).collect::<Result<_>>()?,
        };
        write(&self.stamp_path(name), b"")?;
        store(&self.out_dir, name, &compiled.image, &record)?;
        let stamp = Stamp::new(nvcc, &self.request, compiled);
        // A file that was saved while nvcc ran may not be the one that it read.
        let during = started..=SystemTime::now();
        let was_edited = |path: &PathBuf| {
            let modified = fs::metadata(self.root.join(path)).and_then(|it| it.modified());
            modified.is_ok_and(|time| during.contains(&time))
        };
        if !stamp.dependencies.iter().any(was_edited) {
            write(&self.stamp_path(name), stamp.to_text().as_bytes())?;
        }
        Ok(stamp)
    }

    fn ship(&self, name: &str) -> Result<()> {
        let built = Built::read(&self.root, Some(&self.out_dir), name);
        let built = built.map_err(|_| Error::Source {
            path: name.into(),
            why: "it changed during the build",
        })?;
        store(&self.root, name, &built.image, &built.record)
    }

    fn stamp_path(&self, name: &str) -> PathBuf {
        let [image, _] = Built::paths(name);
        self.out_dir.join(image).with_extension("stamp")
    }
}

/// The record holds the image's fingerprint, so a pair that was cut short is never taken as current.
fn store(base: &Path, name: &str, image: &[u8], record: &Record) -> Result<()> {
    let [image_path, record_path] = Built::paths(name);
    write(&base.join(image_path), image)?;
    write(&base.join(record_path), record.to_string().as_bytes())
}

/// Leaves a file that holds these bytes untouched, since cargo goes by its time.
fn write(path: &Path, bytes: &[u8]) -> Result<()> {
    if fs::read(path).is_ok_and(|old| old == bytes) {
        return Ok(());
    }
    let folder = path.parent().unwrap_or(path);
    fs::create_dir_all(folder).map_err(cannot("make", folder))?;
    fs::write(path, bytes).map_err(cannot("write", path))
}
