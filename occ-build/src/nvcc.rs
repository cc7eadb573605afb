//! The commands of the toolkit.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use occ_image::fatbin::{self, PtxasOptions};

use crate::arch::{Arch, Request, Target};
use crate::error::{Error, Result, cannot};
use crate::flags::{self, Flags};
use crate::instances::{self, Template};
use crate::options::Options;
use crate::search::numbers;
use crate::{advice, paths};

/// The variables, besides those that find it, which change what nvcc or its preprocessor does.
pub(crate) const VARIABLES: [&str; 9] = [
    flags::PREPEND,
    flags::APPEND,
    "NVCC_CCBIN",
    "CUDAHOSTCXX",
    "CUDAFE_FLAGS",
    "PTXAS_FLAGS",
    "INCLUDES",
    "CPATH",
    "CPLUS_INCLUDE_PATH",
];

/// An nvcc, with the user's arguments and templates, and the folder that their paths start at.
pub(crate) struct Nvcc {
    pub path: PathBuf,
    pub root: PathBuf,
    pub arguments: Vec<String>,
    pub flags: Flags,
    pub templates: Vec<Template>,
    /// A folder that is the same in each build, if there is one.
    pub out_dir: Option<PathBuf>,
}

/// What nvcc makes of a source for one architecture.
pub(crate) struct Translation {
    pub ptx: String,
    /// What nvcc's own fatbin would have the driver compile the PTX with.
    pub options: PtxasOptions,
    /// Whether it was compiled for linking, as by `-rdc true`.
    pub is_relocatable: bool,
    /// The device code with templates and classes turned into C; empty if this nvcc does not leave it.
    pub device_c: String,
    /// The source and its headers, as nvcc names them.
    pub dependencies: Vec<PathBuf>,
    pub warnings: String,
}

impl Nvcc {
    pub fn new(
        path: PathBuf,
        root: &Path,
        options: &Options,
        out_dir: Option<&Path>,
    ) -> Result<Self> {
        let arguments = options.arguments(root);
        Ok(Self {
            path,
            root: root.to_owned(),
            flags: Flags::read(root, &arguments),
            arguments,
            templates: options.templates()?,
            out_dir: out_dir.map(Path::to_owned),
        })
    }

    /// `out_dir`, if nvcc can keep files there.
    pub fn work_folder(&self) -> Option<&Path> {
        self.out_dir.as_deref().filter(|it| paths::suits_nvcc(it))
    }

    /// Whether the build script has written this file, or this folder's files.
    pub fn is_generated(&self, path: &Path) -> bool {
        (self.out_dir.as_ref()).is_some_and(|it| self.root.join(path).starts_with(it))
    }

    /// The programs that make an image. A package manager may replace one of them alone.
    pub fn programs(&self) -> Vec<PathBuf> {
        let beside = ["ptxas", "../nvvm/bin/cicc"].map(|name| self.beside(name));
        let beside = beside.into_iter().flatten();
        [self.path.clone()].into_iter().chain(beside).collect()
    }

    /// The architectures that it can compile for, oldest first.
    pub fn known(&self) -> Result<Vec<u32>> {
        let task = format!("`{} --list-gpu-arch`", self.path.display());
        let output = run(Command::new(&self.path).arg("--list-gpu-arch"), &task)?;
        let listed = output.lines().filter(|line| line.starts_with("compute_"));
        let mut known: Vec<_> = listed.flat_map(numbers).collect();
        known.sort_unstable();
        known.dedup();
        if known.is_empty() {
            let output = "it lists no architectures".to_owned();
            return Err(Error::Tool { task, output });
        }
        Ok(known)
    }

    pub fn targets(&self, request: &Request, known: &[u32]) -> Result<Vec<Target>> {
        let targets = request.targets(known, || self.native())?;
        match targets.iter().find(|it| !known.contains(&it.arch.number)) {
            None => Ok(targets),
            Some(target) => Err(Error::Unsupported {
                nvcc: self.path.clone(),
                arch: target.arch.to_string(),
                known: (known.iter().map(u32::to_string).collect::<Vec<_>>()).join(", "),
            }),
        }
    }

    fn native(&self) -> Result<Vec<u32>> {
        let output = run(&mut self.tool("__nvcc_device_query"), "").unwrap_or_default();
        let found = output.trim().split(',').map(|it| it.parse().ok());
        found.collect::<Option<_>>().ok_or(Error::NoGpu)
    }

    /// Compiles `source` to PTX, in the empty folder `scratch`.
    pub fn translate(&self, source: &Path, arch: Arch, scratch: &Path) -> Result<Translation> {
        let (rules, fatbin) = (scratch.join("headers.d"), scratch.join("own.fatbin"));
        let mut command = self.command();
        // `-ptx` would be enough for the PTX, but only `-fatbin` leaves the device C and the options of ptxas.
        command.args(["-fatbin", "-x", "cu"]);
        command.arg(format!("-gencode=arch=compute_{arch},code=compute_{arch}"));
        command.args(["--keep", "--keep-dir"]).arg(scratch);
        command.args(["-MD", "-MT", "image", "-MF"]).arg(&rules);
        command.arg("-o").arg(&fatbin);
        if !self.flags.has_any(&["-G", "--device-debug"]) {
            command.arg("-lineinfo");
        }
        let task = format!("compiling {} for sm_{arch}", source.display());
        let instances = self.instances(source, arch, scratch, &task)?;
        match &instances {
            Some(file) => (command.arg("-include").arg(paths::as_list(source))).arg(file),
            None => command.arg(source),
        };
        let kept = |extension| {
            let mut name = source.file_stem().unwrap_or_default().to_owned();
            name.push(extension);
            scratch.join(name)
        };
        // For some architectures, nvcc has ptxas look over the PTX.
        let located = |error| {
            let own = paths::own_files(&self.root, &[source.to_owned()]);
            let ptx = read_text(&kept(".ptx")).unwrap_or_default();
            advice::located(error, &paths::with_short_paths(&ptx, &self.root, &own))
        };
        let warnings = run(&mut command, &task).map_err(located)?;
        let missing = |error| self.flags.conflict().unwrap_or(error);
        let mut dependencies = dependencies(&read_text(&rules).map_err(missing)?);
        if let (Some(_), Some(first)) = (instances, dependencies.first_mut()) {
            *first = source.to_owned();
        }

        let ptx = read_text(&kept(".ptx")).map_err(missing)?;
        let for_ptxas = ptxas_command(&fatbin).map_err(missing)?;
        let for_ptxas = flags::with_files_read(&self.root, &for_ptxas);
        Ok(Translation {
            ptx,
            options: PtxasOptions::of_command(&for_ptxas),
            is_relocatable: for_ptxas.split(' ').any(|it| it == "--compile-only"),
            device_c: read_text(&kept(".cudafe1.gpu")).unwrap_or_default(),
            dependencies,
            warnings,
        })
    }

    /// Writes a file that instantiates the templates which `source` declares, if there are any. It has that file's name.
    fn instances(
        &self,
        source: &Path,
        arch: Arch,
        scratch: &Path,
        task: &str,
    ) -> Result<Option<PathBuf>> {
        if self.templates.is_empty() {
            return Ok(None);
        }
        let (mut command, expanded) = (self.command(), scratch.join("expanded"));
        command.args(["-E", "-x", "cu", &format!("-arch=compute_{arch}")]);
        run(command.arg("-o").arg(&expanded).arg(source), task)?;
        let text = read_text(&expanded)?;
        let declared = Vec::from_iter(self.templates.iter().filter(|it| it.is_declared_in(&text)));
        if declared.is_empty() {
            return Ok(None);
        }
        // The symbols in an anonymous namespace hold a hash of this path.
        let file = match self.work_folder() {
            Some(out_dir) => out_dir.join(format!("occ-instances/{arch}")).join(source),
            None => scratch.join(source.file_name().unwrap_or_default()),
        };
        let folder = file.parent().unwrap_or(scratch);
        fs::create_dir_all(folder).map_err(cannot("make", folder))?;
        fs::write(&file, instances::source_for(&declared)).map_err(cannot("write", &file))?;
        Ok(Some(file))
    }

    /// Makes machine code of the file `ptx`, which came from `source`. Returns the warnings.
    pub fn assemble(
        &self,
        source: &Path,
        ptx: &Path,
        arch: Arch,
        is_relocatable: bool,
    ) -> Result<String> {
        let mut command = self.command();
        if is_relocatable {
            // Nothing will link the cubin. The last word counts, and those of this variable come last.
            let mut last = env::var_os(flags::APPEND).unwrap_or_default();
            last.push(" -rdc=false");
            command.env(flags::APPEND, last);
        }
        command.arg("-cubin");
        command.arg(format!("-gencode=arch=compute_{arch},code=sm_{arch}"));
        command.arg(ptx).arg("-o").arg(ptx.with_extension("cubin"));
        let task = format!("assembling {} for sm_{arch}", source.display());
        run(&mut command, &task)
    }

    /// Fails where the file `ptx` has an instruction that the driver would refuse. As a rule this makes no code, so it is quick.
    pub fn verify(&self, source: &Path, ptx: &Path, arch: Arch) -> Result<()> {
        let task = format!("assembling {} for sm_{arch}", source.display());
        let ptxas = |kind: &str| {
            let mut command = self.tool("ptxas");
            command.arg(format!("-arch={kind}_{arch}")).arg(ptx);
            run(command.arg("-o").arg(ptx.with_extension("unused")), &task)
        };
        let outcome = match ptxas("compute") {
            // That of CUDA 12.4 knows `90a` only as a real architecture.
            Err(Error::Tool { output, .. }) if output.contains("Unsupported gpu") => ptxas("sm"),
            outcome => outcome,
        };
        // Behind a wrapper, there may be no ptxas to find, or only that of another toolkit.
        let is_certain = |said: &str| said.contains(", line ") && !said.contains(".version");
        match outcome {
            Err(Error::Tool { task, output }) if is_certain(&output) => {
                Err(Error::Tool { task, output })
            }
            _ => Ok(()),
        }
    }

    /// Packs `ARCH.ptx` and `ARCH.cubin` of `folder` into a fatbin. It is not compressed, which the macro reads fastest.
    pub fn pack(
        &self,
        folder: &Path,
        targets: &[Target],
        options: &PtxasOptions,
    ) -> Result<Vec<u8>> {
        let mut command = self.tool("fatbinary");
        command.args(["--create=all.fatbin", "-64", "--compress=false"]);
        if !options.is_empty() {
            let words = Vec::from_iter(options.words());
            command.arg(format!("--cmdline={}", words.join(" ")));
            command.args(words.iter().find(|word| **word == "-g"));
        }
        for Target { arch, machine_code } in targets {
            if *machine_code {
                command.arg(format!("--image3=kind=elf,sm={arch},file={arch}.cubin"));
            }
            command.arg(format!("--image3=kind=ptx,sm={arch},file={arch}.ptx"));
        }
        run(command.current_dir(folder), "fatbinary")?;
        let fatbin = folder.join("all.fatbin");
        fs::read(&fatbin).map_err(cannot("read", &fatbin))
    }

    fn command(&self) -> Command {
        let mut command = Command::new(&self.path);
        command.current_dir(&self.root);
        #[cfg(windows)]
        if let Some(cl) = cc::windows_registry::find_tool(env::consts::ARCH, "cl.exe") {
            // Outside a developer prompt, nvcc finds neither cl.exe nor its headers.
            command.envs(cl.get_envs());
        }
        // No nvcc reads the second variable, and older ones neither.
        let host = ["NVCC_CCBIN", "CUDAHOSTCXX"].map(env::var_os);
        let host = host.into_iter().flatten().find(|it| !it.is_empty());
        if let Some(host) = host.filter(|_| !self.flags.name_host_compiler()) {
            command.arg("-ccbin").arg(host);
        }
        // The oldest architecture is occ's choice, so a warning about it is of no use to the user.
        command.arg("-Wno-deprecated-gpu-targets");
        command.args(&self.arguments);
        command
    }

    /// A program beside nvcc, or else on the `PATH`.
    fn tool(&self, name: &str) -> Command {
        Command::new(self.beside(name).unwrap_or_else(|| name.into()))
    }

    fn beside(&self, name: &str) -> Option<PathBuf> {
        which::which(fs::canonicalize(&self.path).ok()?.with_file_name(name)).ok()
    }
}

/// The options of ptxas that nvcc has stored with the PTX in the file `fatbin`.
fn ptxas_command(fatbin: &Path) -> Result<String> {
    let bytes = fs::read(fatbin).map_err(cannot("read", fatbin))?;
    let members = fatbin::members(&bytes).unwrap_or_default();
    let command = members
        .iter()
        .find(|it| it.is_ptx())
        .and_then(|it| it.options());
    command.map(str::to_owned).ok_or_else(|| Error::Tool {
        task: "reading nvcc's fatbin".to_owned(),
        output: "it has no PTX whose options occ-build can read".to_owned(),
    })
}

/// Runs a command, and returns all that it printed.
fn run(command: &mut Command, task: &str) -> Result<String> {
    let program = PathBuf::from(command.get_program());
    let ended = command.output().map_err(cannot("run", &program))?;
    let printed = [ended.stdout, ended.stderr].concat();
    let printed = String::from_utf8_lossy(&printed);
    let lines = printed.lines().filter(|line| !is_noise(line));
    let output = lines.map(with_colon).collect::<Vec<_>>().join("\n");
    if ended.status.success() {
        return Ok(output);
    }
    Err(Error::Tool {
        task: task.to_owned(),
        output: match output.as_str() {
            "" => format!("{} ended with {}", program.display(), ended.status),
            _ => output,
        },
    })
}

fn is_noise(line: &str) -> bool {
    // cl.exe prints the name of each file that it reads.
    let is_name = !line.contains(": ") && !line.starts_with(' ') && line.ends_with(".cu");
    is_name
        || line.trim().is_empty()
        || line.contains("redefinition for option 'relocatable-device-code'")
        || line.starts_with("Remark: The warnings can be suppressed")
}

/// Turns nvcc's `a.cu(8): error` into `a.cu:8: error`, which editors and terminals follow.
fn with_colon(line: &str) -> String {
    let place = line.split_once("): ").and_then(|(place, message)| {
        let (file, number) = place.rsplit_once('(')?;
        let number: u32 = number.parse().ok().filter(|_| !file.starts_with(' '))?;
        Some(format!("{file}:{number}: {message}"))
    });
    place.unwrap_or_else(|| line.to_owned())
}

/// The files of a make rule that nvcc wrote, which has one on each line. With `-MP`, empty rules follow it.
fn dependencies(rule: &str) -> Vec<PathBuf> {
    let files = rule.split_once(':').map_or("", |(_, files)| files);
    let files = files.lines().map(|it| it.trim_end_matches('\\').trim());
    let files = files.filter(|file| !file.is_empty() && !file.ends_with(':'));
    files.map(|it| it.replace("\\ ", " ").into()).collect()
}

fn read_text(path: &Path) -> Result<String> {
    let bytes = fs::read(path).map_err(cannot("read", path))?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}
