//! The image that a command reads.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use occ_image::{Format, Image, MAX_IMAGE_BYTES};

pub struct Input {
    /// The path as it was typed.
    pub name: String,
    pub bytes: Vec<u8>,
    pub image: Image,
}

impl Input {
    pub fn read(path: &Path) -> Result<Self> {
        let name = path.display().to_string();
        let mut bytes = Vec::new();
        // One byte past the limit is enough to refuse an endless file.
        File::open(path)
            .and_then(|file| {
                file.take(MAX_IMAGE_BYTES as u64 + 1)
                    .read_to_end(&mut bytes)
            })
            .with_context(|| format!("cannot read `{name}`"))?;
        let image = Image::parse(&bytes).with_context(|| format!("cannot use `{name}`"))?;
        ensure!(
            image.format() == Format::Fatbin || !image.entries().is_empty(),
            "`{name}` has no kernels"
        );
        Ok(Self { name, bytes, image })
    }
}
