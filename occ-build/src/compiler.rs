//! Turns sources into images and declarations.

use std::path::{Path, PathBuf};
use std::{env, fs};

use tempfile::TempDir;

use crate::arch::{Request, Target};
use crate::error::{Error, Result, cannot};
use crate::nvcc::{Nvcc, Translation};
use crate::options::Options;
use crate::{declarations, jobs, paths, search};

/// One compiled source.
#[derive(Clone, Debug)]
pub struct Compiled {
    /// PTX or a fatbin, and then its declarations.
    pub image: Vec<u8>,
    /// What nvcc printed.
    pub warnings: String,
    /// The source and its headers, as nvcc names them.
    pub(crate) dependencies: Vec<PathBuf>,
}

pub(crate) fn compile_file(options: &Options, path: &Path) -> Result<Compiled> {
    options.check_flags()?;
    let request = options.request()?;
    check_source(path)?;
    let root = env::current_dir().map_err(cannot("read", Path::new(".")))?;
    let nvcc = Nvcc {
        path: search::find_from(&root)?,
        arguments: options.arguments(&root),
        templates: options.templates()?,
        out_dir: None,
        root,
    };
    compile(&nvcc, &request, &[path], &env::temp_dir())?.remove(0)
}

/// Compiles each source for each architecture, all in parallel, in a temporary folder inside `scratch`.
pub(crate) fn compile(
    nvcc: &Nvcc,
    request: &Request,
    sources: &[&Path],
    scratch: &Path,
) -> Result<Vec<Result<Compiled>>> {
    let targets = nvcc.targets(request)?;
    let scratch = TempDir::new_in(scratch).map_err(cannot("make a folder in", scratch))?;
    let folder = |index: usize| scratch.path().join(index.to_string());

    let jobs: Vec<_> = (0..sources.len())
        .flat_map(|index| targets.iter().map(move |&target| (index, target)))
        .collect();
    let mut translations = jobs::map(&jobs, |&(index, target)| {
        compile_for(nvcc, sources[index], target, &folder(index))
    })
    .into_iter();

    let compiled = (0..sources.len()).map(|index| {
        let own: Vec<_> = translations.by_ref().take(targets.len()).collect();
        let own = own.into_iter().collect::<Result<_>>()?;
        combine(nvcc, own, &targets, &folder(index))
    });
    Ok(compiled.collect())
}

/// Refuses what nvcc would answer with a page of unrelated errors.
fn check_source(path: &Path) -> Result<()> {
    let bytes = fs::read(path).map_err(cannot("read", path))?;
    let why = match bytes[..] {
        [0xff, 0xfe, ..] | [0xfe, 0xff, ..] => "it is saved as UTF-16; save it as UTF-8",
        _ => return Ok(()),
    };
    let path = path.to_owned();
    Err(Error::Source { path, why })
}

/// Leaves `ARCH.ptx` in `folder`, and `ARCH.cubin` if the target has machine code.
fn compile_for(nvcc: &Nvcc, source: &Path, target: Target, folder: &Path) -> Result<Translation> {
    check_source(&nvcc.root.join(source))?;
    let scratch = folder.join(target.arch.to_string());
    fs::create_dir_all(&scratch).map_err(cannot("make", &scratch))?;
    let mut made = nvcc.translate(source, target.arch, &scratch)?;

    let own = paths::own_files(&nvcc.root, &made.dependencies);
    made.ptx = paths::with_short_paths(&made.ptx, &nvcc.root, &own);
    let ptx = scratch.with_extension("ptx");
    fs::write(&ptx, &made.ptx).map_err(cannot("write", &ptx))?;
    if target.machine_code {
        let warnings = nvcc.assemble(source, &ptx, target.arch)?;
        made.warnings = [made.warnings, warnings].join("\n").trim().to_owned();
    }
    Ok(made)
}

/// Joins the translations of one source, which are in the order of `targets`.
fn combine(
    nvcc: &Nvcc,
    translations: Vec<Translation>,
    targets: &[Target],
    folder: &Path,
) -> Result<Compiled> {
    let newest = translations.last().expect("there is always a target");
    let mut image = match targets {
        [only] if !only.machine_code => newest.ptx.clone().into_bytes(),
        _ => nvcc.pack(folder, targets)?,
    };

    let mut warnings: Vec<_> = translations.iter().map(|it| &*it.warnings).collect();
    warnings.dedup();
    let mut dependencies: Vec<_> = (translations.iter())
        .flat_map(|it| it.dependencies.iter().cloned())
        .collect();
    dependencies.sort_unstable();
    dependencies.dedup();

    let own = paths::own_files(&nvcc.root, &dependencies);
    let source_files = own.iter().map(|name| nvcc.root.join(name));
    let uses_int128 = (source_files.chain(newest.dependencies.first().cloned()))
        .filter_map(|path| fs::read(path).ok())
        .any(|bytes| String::from_utf8_lossy(&bytes).contains("int128"));
    for (made, target) in translations.iter().zip(targets) {
        let declared = declarations::read(&made.device_c, &made.ptx, uses_int128);
        image.extend(declared.to_comment(&target.arch.to_string()).bytes());
    }
    Ok(Compiled {
        image,
        warnings: warnings.join("\n").trim().to_owned(),
        dependencies,
    })
}
