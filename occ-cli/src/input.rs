//! The image that a command reads.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use occ_image::fatbin::{self, PtxasOptions, Source};
use occ_image::{Error, Format, Image, MAX_IMAGE_BYTES, built};

use crate::output;

/// How a `.cu` file is compiled.
#[derive(clap::Args)]
#[command(next_help_heading = "For a .cu file")]
pub struct NvccArgs {
    /// A folder to search for headers; repeatable
    #[arg(short = 'I', long, value_name = "FOLDER")]
    include: Vec<PathBuf>,
    /// A preprocessor macro; repeatable
    #[arg(short = 'D', long, value_name = "NAME[=VALUE]")]
    define: Vec<String>,
    /// One argument for nvcc, such as -std=c++20; repeatable
    #[arg(long, value_name = "FLAG", allow_hyphen_values = true)]
    flag: Vec<String>,
}

pub struct Input {
    /// The path as it was typed.
    pub name: String,
    pub bytes: Vec<u8>,
    pub image: Image,
    /// What it is compiled with, if it is PTX from a fatbin.
    pub options: PtxasOptions,
}

impl Input {
    pub fn read(path: &Path, nvcc: &NvccArgs) -> Result<Self> {
        let name = path.display().to_string();
        let bytes = match built::is_source(path) {
            true => nvcc.compile(path)?,
            false => read_file(path, &name)?,
        };
        let (bytes, options) = match Source::of(&bytes, None) {
            Ok(source) if source.is_built => (source.ptx, source.options),
            _ => (bytes, PtxasOptions::default()),
        };
        let image = Image::parse(&bytes).with_context(|| format!("cannot use `{name}`"))?;
        ensure!(
            image.format() == Format::Fatbin || !image.entries().is_empty(),
            "`{name}` has no kernels"
        );
        Ok(Self {
            name,
            bytes,
            image,
            options,
        })
    }

    /// Of a fatbin, the PTX of the code that a device of this compute capability runs, or else of its newest code.
    pub fn source(&self, device: Option<(u32, u32)>) -> Option<Self> {
        let Source { ptx, options, .. } = Source::of(&self.bytes, device).ok()?;
        self.member(ptx, options)
    }

    /// Likewise, the cubin.
    pub fn machine_code(&self, device: Option<(u32, u32)>) -> Option<Self> {
        let cubin = fatbin::machine_code(&self.bytes, device)?;
        self.member(cubin.into_owned(), PtxasOptions::default())
    }

    fn member(&self, bytes: Vec<u8>, options: PtxasOptions) -> Option<Self> {
        Some(Self {
            name: self.name.clone(),
            image: Image::parse(&bytes).ok()?,
            bytes,
            options,
        })
    }
}

impl NvccArgs {
    fn compile(&self, path: &Path) -> Result<Vec<u8>> {
        let mut build = occ_build::Build::new();
        for folder in &self.include {
            build.include(folder);
        }
        for definition in &self.define {
            let (name, value) = definition.split_once('=').unwrap_or((definition, "1"));
            build.define(name, value);
        }
        for flag in &self.flag {
            build.flag(flag);
        }
        match build.compile_file(path) {
            Ok(compiled) => {
                output::log(&compiled.warnings);
                Ok(compiled.image)
            }
            // An error is one line, and nvcc's keep their own.
            Err(occ_build::Error::Tool { task, output }) => {
                output::log(&output);
                bail!("{task} failed")
            }
            Err(error) => Err(error.into()),
        }
    }
}

fn read_file(path: &Path, name: &str) -> Result<Vec<u8>> {
    let unreadable = || format!("cannot read `{name}`");
    let file = File::open(path).with_context(unreadable)?;
    let len = file.metadata().with_context(unreadable)?.len();
    if len > MAX_IMAGE_BYTES as u64 {
        let bytes = len.try_into().unwrap_or(usize::MAX);
        bail!("cannot use `{name}`: {}", Error::TooLarge { bytes });
    }
    // A pipe has no length, and one byte past the limit is enough to refuse an endless one.
    let mut bytes = Vec::new();
    let mut limited = file.take(MAX_IMAGE_BYTES as u64 + 1);
    limited.read_to_end(&mut bytes).with_context(unreadable)?;
    ensure!(
        limited.limit() > 0,
        "cannot use `{name}`: it is longer than the {} MiB that an image may be",
        MAX_IMAGE_BYTES >> 20
    );
    Ok(bytes)
}
