//! What a build script does: finds the sources, compiles those with no current image, and talks to cargo.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};
use std::time::SystemTime;
use std::{env, fs};

use occ_image::built::{self, Built, Input, Record, Unusable, fingerprint};

use crate::arch::Request;
use crate::compiler::{self, Compiled};
use crate::error::{Error, Result, cannot};
use crate::instances::Template;
use crate::nvcc::{self, Nvcc};
use crate::options::{ARCH_VARIABLES, Options};
use crate::stamp::Stamp;
use crate::{paths, search};

const SHIP: &str = "OCC_SHIP";

/// The options that each source has been given by this script, since it can have only one image.
static GIVEN: Mutex<BTreeMap<String, u64>> = Mutex::new(BTreeMap::new());

/// One call of `Build::compile`.
struct Script {
    root: PathBuf,
    out_dir: PathBuf,
    request: Request,
    /// The fingerprint of the options.
    options: u64,
    /// Whether this build is to renew the shipped images.
    ships: bool,
}

/// Returns an error for each source that fails. The others keep their images.
pub(crate) fn run(options: &Options, path: &Path) -> std::result::Result<(), Vec<Error>> {
    let variables = [&search::VARIABLES[..], &nvcc::VARIABLES, &ARCH_VARIABLES];
    for variable in variables.concat().into_iter().chain([SHIP]) {
        tell_cargo("rerun-if-env-changed", variable);
    }
    match Script::new(options).and_then(|script| script.build(options, path)) {
        Ok(errors) if errors.is_empty() => Ok(()),
        Ok(errors) => Err(errors),
        Err(error) => Err(vec![error]),
    }
}

/// An instruction takes one line, so each line of `text` gets its own.
pub(crate) fn tell_cargo(instruction: &str, text: &str) {
    for line in text.lines() {
        println!("cargo::{instruction}={line}");
    }
}

fn watch(path: &Path) {
    tell_cargo("rerun-if-changed", &path.to_string_lossy());
}

impl Script {
    fn new(options: &Options) -> Result<Self> {
        let folder = |name| (env::var_os(name).map(PathBuf::from)).ok_or(Error::NotCargo(name));
        let (root, out_dir) = (folder("CARGO_MANIFEST_DIR")?, folder("OUT_DIR")?);
        options.check_flags()?;
        // Naming the package keeps the variable from writing into the sources of dependencies.
        let package = env::var("CARGO_PKG_NAME").unwrap_or_default();
        let ships = env::var(SHIP).is_ok_and(|names| names.split(',').any(|it| it == package));
        Ok(Self {
            request: options.request()?,
            options: options.fingerprint(&root, &out_dir),
            ships,
            root,
            out_dir,
        })
    }

    fn build(&self, options: &Options, path: &Path) -> Result<Vec<Error>> {
        watch(path);
        let (names, templates) = (self.sources(path)?, options.templates()?);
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
        let nvcc = match search::find_from(&self.root) {
            Ok(path) => Nvcc {
                path,
                root: self.root.clone(),
                arguments: options.arguments(&self.root),
                templates,
                out_dir: Some(self.out_dir.clone()),
            },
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
                let package = env::var("CARGO_PKG_NAME").unwrap_or_default();
                let mend = format!("to ship it again, build with {SHIP}={package}");
                let warning = format!("the shipped image of {name} is stale: {why}; {mend}");
                tell_cargo("warning", &warning);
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
                tell_cargo("warning", &warning);
            }
        }
    }

    /// The `.cu` files at or below `path`, by their paths from the root.
    fn sources(&self, path: &Path) -> Result<Vec<String>> {
        let refuse = |path: &Path, why| Error::Source {
            path: path.to_owned(),
            why,
        };
        let name = |path: &Path| {
            built::source_name(&self.root, path)
                .ok_or_else(|| refuse(path, "give a path in UTF-8 that starts at the crate's root"))
        };
        let mut pending = vec![self.root.join(name(path)?)];
        if !pending[0].exists() {
            let why = "there is no such folder or file; the path starts at the crate's root";
            return Err(refuse(path, why));
        }
        let mut names = Vec::new();
        while let Some(next) = pending.pop() {
            if next.is_dir() {
                for entry in fs::read_dir(&next).map_err(cannot("read", &next))? {
                    let entry = entry.map_err(cannot("read", &next))?;
                    // Editors and archivers leave hidden files such as `.#a.cu` and `._a.cu`.
                    if !entry.file_name().as_encoded_bytes().starts_with(b".") {
                        pending.push(entry.path());
                    }
                }
            } else if built::is_source(&next) {
                names.push(name(&next)?);
            }
        }
        if names.is_empty() {
            return Err(refuse(path, "there is no `.cu` file there"));
        }
        names.sort_unstable();
        Ok(names)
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
        if built.record.options != self.options {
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
        tell_cargo("warning", &warning);
        Ok(())
    }

    /// Brings the images in `OUT_DIR` up to date.
    fn compile(&self, nvcc: &Nvcc, names: &[&str]) -> Result<Vec<Error>> {
        watch(&nvcc.path);
        let mut outdated = Vec::new();
        for &name in names {
            let stamp = Stamp::read(&self.stamp_path(name)).filter(|stamp| {
                let built = Built::read(&self.root, Some(&self.out_dir), name);
                built.is_ok_and(|it| it.record.options == self.options)
                    && stamp.is_current(nvcc, &self.request)
            });
            match stamp {
                Some(stamp) => report(&stamp),
                None => outdated.push(name),
            }
        }
        if outdated.is_empty() {
            return Ok(Vec::new());
        }

        let started = SystemTime::now();
        let sources: Vec<_> = outdated.iter().map(Path::new).collect();
        let results = compiler::compile(nvcc, &self.request, &sources, &self.out_dir)?;
        let saved = (outdated.iter().zip(results))
            .map(|(name, compiled)| self.save(nvcc, name, compiled?, started));
        Ok(saved.filter_map(Result::err).collect())
    }

    fn save(&self, nvcc: &Nvcc, name: &str, compiled: Compiled, started: SystemTime) -> Result<()> {
        let input = |path: String| {
            let file = self.root.join(&path);
            let fingerprint = fingerprint(&fs::read(&file).map_err(cannot("read", &file))?);
            Ok(Input { path, fingerprint })
        };
        let own = paths::own_files(&self.root, &compiled.dependencies);
        let record = Record {
            image: fingerprint(&compiled.image),
            options: self.options,
            architectures: self.request.to_string(),
            inputs: own.into_iter().map(input).collect::<Result<_>>()?,
        };
        let stamp = Stamp::new(
            nvcc,
            &self.request,
            compiled.dependencies,
            compiled.warnings,
        );
        report(&stamp);

        write(&self.stamp_path(name), b"")?;
        store(&self.out_dir, name, &compiled.image, &record)?;
        // A file that was saved while nvcc ran may not be the one that it read.
        let during = started..=SystemTime::now();
        let was_edited = |path: &PathBuf| {
            let modified = fs::metadata(self.root.join(path)).and_then(|it| it.modified());
            modified.is_ok_and(|time| during.contains(&time))
        };
        if stamp.dependencies.iter().any(was_edited) {
            return Ok(());
        }
        write(&self.stamp_path(name), stamp.to_text().as_bytes())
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

fn report(stamp: &Stamp) {
    stamp.dependencies.iter().for_each(|path| watch(path));
    tell_cargo("warning", &stamp.warnings);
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
