//! Turns sources into images and declarations.

use std::path::{Path, PathBuf};
use std::{env, fs, mem};

use occ_image::Parts;
use occ_image::body::{ItemKind, Module};
use tempfile::TempDir;

use crate::arch::{Request, Target};
use crate::error::{Error, Result, cannot};
use crate::flags::NOT_LINKED;
use crate::nvcc::{Nvcc, Translation};
use crate::options::Options;
use crate::{advice, declarations, jobs, paths, search, sources, variables};

/// The functions that the driver gives every module.
const PROVIDED: [&str; 4] = ["vprintf", "malloc", "free", "__assertfail"];

/// One compiled source.
#[derive(Clone, Debug)]
pub struct Compiled {
    /// PTX or a fatbin, and then its declarations.
    pub image: Vec<u8>,
    /// What nvcc printed.
    pub warnings: String,
    /// The source, its headers and the options files, as nvcc names them.
    pub(crate) dependencies: Vec<PathBuf>,
    /// Those that it has from headers, and that may be set.
    pub(crate) variables: Vec<String>,
}

/// A source's code for one architecture.
struct Code {
    made: Translation,
    /// Why the driver would not compile all of the PTX.
    refusal: Option<Error>,
}

impl Code {
    fn map_refusal(mut self, change: impl FnOnce(Error) -> Error) -> Self {
        self.refusal = self.refusal.map(change);
        self
    }
}

pub(crate) fn compile_file(options: &Options, path: &Path) -> Result<Compiled> {
    options.check_flags()?;
    let request = options.request()?;
    let root = env::current_dir().map_err(cannot("read", Path::new(".")))?;
    sources::check(&root, path)?;
    let nvcc = Nvcc::new(search::find_from(&root)?, &root, options, None)?;
    compile(&nvcc, &request, &[path])?.remove(0)
}

/// Compiles each source for each architecture, all in parallel, in a temporary folder.
pub(crate) fn compile(
    nvcc: &Nvcc,
    request: &Request,
    sources: &[&Path],
) -> Result<Vec<Result<Compiled>>> {
    let known = nvcc
        .known()
        .map_err(|it| advice::explain(it, &nvcc.flags))?;
    let targets = nvcc.targets(request, &known)?;
    let parent = (nvcc.work_folder()).map_or_else(env::temp_dir, Path::to_owned);
    let scratch = TempDir::new_in(&parent).map_err(cannot("make a folder in", &parent))?;
    let folder = |index: usize| scratch.path().join(index.to_string());

    let jobs: Vec<_> = (0..sources.len())
        .flat_map(|index| targets.iter().map(move |&target| (index, target)))
        .collect();
    let mut codes = jobs::map(&jobs, |&(index, target)| {
        let explain = |error| advice::explain(error, &nvcc.flags);
        let code = compile_for(nvcc, sources[index], target, &folder(index));
        code.map_err(explain).map(|it| it.map_refusal(explain))
    })
    .into_iter();

    // Finding the architecture that a source needs takes further compilations, and the others mostly need the same.
    let mut is_first_failure = true;
    let compiled = sources.iter().enumerate().map(|(index, source)| {
        let compiles = |arch| {
            let (machine_code, trial) = (false, folder(index).join("trial"));
            let code = compile_for(nvcc, source, Target { arch, machine_code }, &trial);
            code.is_ok_and(|it| it.refusal.is_none())
        };
        let advise = |error| advice::with_architecture(error, targets[0].arch, &known, compiles);
        let mut own = Vec::from_iter(codes.by_ref().take(targets.len()));
        let oldest = match own.remove(0) {
            Err(error) if mem::take(&mut is_first_failure) => Err(advise(error)),
            code => code.map(|it| it.map_refusal(advise)),
        };
        let own = [oldest].into_iter().chain(own).collect::<Result<_>>()?;
        combine(nvcc, source, loadable(own)?, &targets, &folder(index))
    });
    Ok(compiled.collect())
}

/// Leaves `ARCH.ptx` in `folder`, and `ARCH.cubin` if the target has machine code.
fn compile_for(nvcc: &Nvcc, source: &Path, target: Target, folder: &Path) -> Result<Code> {
    sources::check(&nvcc.root, source)?;
    let scratch = folder.join(target.arch.to_string());
    fs::create_dir_all(&scratch).map_err(cannot("make", &scratch))?;
    let mut made = nvcc.translate(source, target.arch, &scratch)?;

    let own = paths::own_files(&nvcc.root, &made.dependencies);
    made.ptx = paths::with_short_paths(&made.ptx, &nvcc.root, &own);
    let ptx = scratch.with_extension("ptx");
    fs::write(&ptx, &made.ptx).map_err(cannot("write", &ptx))?;
    let assembled = match target.machine_code || calls_outside(&made.ptx) {
        true => nvcc.assemble(source, &ptx, target.arch, made.is_relocatable),
        false => (nvcc.verify(source, &ptx, target.arch)).map(|()| String::new()),
    };
    let refusal = match assembled.map_err(|it| advice::located(it, &made.ptx)) {
        Err(error) if target.machine_code => return Err(error),
        Err(error) => Some(error),
        Ok(said) => {
            made.warnings += &format!("\n{}", advice::at_source_lines(&said, &made.ptx));
            None
        }
    };
    Ok(Code { made, refusal })
}

/// Whether it may lack a function, which ptxas notices only when it makes machine code.
fn calls_outside(ptx: &str) -> bool {
    let mut externs = ptx.lines().filter(|line| line.starts_with(".extern .func"));
    externs.any(|line| !PROVIDED.contains(&line.rsplit(' ').next().unwrap_or(line)))
}

/// Fails if no GPU could run any kernel. Where some can, what the driver would refuse is a warning.
fn loadable(mut codes: Vec<Code>) -> Result<Vec<Translation>> {
    // A large file is loaded in parts, so its other kernels still run.
    let has_parts = |ptx: &str| {
        let module = Module::parse(ptx.as_bytes());
        let entries = |it: &Module| {
            it.items()
                .iter()
                .filter(|it| it.kind == ItemKind::Entry)
                .count()
        };
        (module.filter(|it| entries(it) > 1)).is_some_and(|it| Parts::new(it.into()).is_some())
    };
    let is_useless = |code: &Code| code.refusal.is_some() && !has_parts(&code.made.ptx);
    if codes.iter().all(is_useless)
        && let Some(error) = codes[0].refusal.take()
    {
        return Err(error);
    }
    let warned = |Code { mut made, refusal }| {
        if let Some(error) = refusal {
            made.warnings +=
                &format!("\nsome kernels or GPUs will fail at the first call, because {error}");
        }
        made
    };
    Ok(codes.into_iter().map(warned).collect())
}

/// Joins the translations of one source, which are in the order of `targets`.
fn combine(
    nvcc: &Nvcc,
    source: &Path,
    translations: Vec<Translation>,
    targets: &[Target],
    folder: &Path,
) -> Result<Compiled> {
    let newest = translations.last().expect("there is always a target");
    let mut image = match targets {
        // Only a fatbin can tell the driver what to compile PTX with.
        [only] if !only.machine_code && newest.options.is_empty() => {
            newest.ptx.clone().into_bytes()
        }
        _ => nvcc.pack(folder, targets, &newest.options)?,
    };

    let mut warnings: Vec<_> = translations.iter().map(|it| it.warnings.trim()).collect();
    warnings.dedup();
    let unlinked = format!(
        "{} is not linked, in spite of `-rdc`: {NOT_LINKED}",
        source.display()
    );
    warnings.extend(newest.is_relocatable.then_some(&*unlinked));
    let mut dependencies: Vec<_> = (translations.iter())
        .flat_map(|it| it.dependencies.iter().cloned())
        .chain(nvcc.flags.files.clone())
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
        variables: variables::from_headers(&nvcc.root, source, &newest.device_c, &newest.ptx),
    })
}
