//! What a build script asks for, and the arguments to nvcc that follow from it.

use std::env;
use std::path::{Path, PathBuf};

use occ_image::built::{fingerprint, source_name};

use crate::arch::Request;
use crate::error::Result;
use crate::flags;
use crate::instances::Template;
use crate::paths::as_list;

pub(crate) const ARCH_VARIABLES: [&str; 2] = ["CUDAARCHS", "CUDA_COMPUTE_CAP"];

/// The flags that may give ptxas an option. The first release left those out of its PTX.
const FOR_PTXAS: &str = "-fmad --fmad -maxrregcount --maxrregcount -Xptxas --ptxas-options -G --device-debug \
                         -optf --options-file";

#[derive(Clone, Debug, Default)]
pub(crate) struct Options {
    pub architectures: Vec<String>,
    pub includes: Vec<PathBuf>,
    pub defines: Vec<String>,
    pub flags: Vec<String>,
    pub patterns: Vec<String>,
}

impl Options {
    /// The architectures that the script names, or else those that the environment names.
    pub fn request(&self) -> Result<Request> {
        let mut request = Request::parse(&self.architectures.join(";"), "`Build::architectures`")?;
        for variable in ARCH_VARIABLES {
            if let (true, Some(list)) = (request.is_default(), env::var_os(variable)) {
                request = Request::parse(&list.to_string_lossy(), variable)?;
            }
        }
        Ok(request)
    }

    pub fn check_flags(&self) -> Result<()> {
        (self.flags.iter()).try_for_each(|flag| flags::check(flag, "the build script"))
    }

    pub fn templates(&self) -> Result<Vec<Template>> {
        self.patterns.iter().map(|it| Template::parse(it)).collect()
    }

    /// The arguments for an nvcc that runs in `root`.
    pub fn arguments(&self, root: &Path) -> Vec<String> {
        let includes = self.includes.iter().map(|folder| {
            let folder = Path::new(".").join(folder.strip_prefix(root).unwrap_or(folder));
            format!("-I{}", as_list(&folder))
        });
        // nvcc would take a comma as the start of another definition.
        let defines = (self.defines.iter()).map(|it| format!("-D{}", it.replace(',', "\\,")));
        includes.chain(defines).chain(self.flags.clone()).collect()
    }

    /// Tells whether a shipped image was made with these options. Folders that differ between machines are left out.
    pub fn fingerprint(&self, root: &Path, out_dir: &Path) -> u64 {
        let is_for_ptxas = |flag: &String| FOR_PTXAS.split(' ').any(|it| it == flags::key(flag));
        let differs = self.flags.iter().any(is_for_ptxas);
        self.first_fingerprint(root, out_dir) ^ u64::from(differs)
    }

    /// That of the first release.
    pub fn first_fingerprint(&self, root: &Path, out_dir: &Path) -> u64 {
        let includes = self.includes.iter().filter(|it| !it.starts_with(out_dir));
        let includes: Vec<_> = includes.filter_map(|it| source_name(root, it)).collect();
        let lists = [&self.architectures, &includes, &self.defines, &self.flags];
        // With no patterns it is what the releases without them have shipped.
        let patterns = Some(&self.patterns).filter(|it| !it.is_empty());
        let lists = lists
            .into_iter()
            .chain(patterns)
            .map(|list| list.join("\0"));
        fingerprint(Vec::from_iter(lists).join("\n").as_bytes())
    }
}
