//! The image that a command reads.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use occ_image::{Error, Format, Image, MAX_IMAGE_BYTES};

pub struct Input {
    /// The path as it was typed.
    pub name: String,
    pub bytes: Vec<u8>,
    pub image: Image,
}

impl Input {
    pub fn read(path: &Path) -> Result<Self> {
        let name = path.display().to_string();
        let unreadable = || format!("cannot read `{name}`");
        let unusable = || format!("cannot use `{name}`");
        let file = File::open(path).with_context(unreadable)?;
        let len = file.metadata().with_context(unreadable)?.len();
        if len > MAX_IMAGE_BYTES as u64 {
            let bytes = len.try_into().unwrap_or(usize::MAX);
            return Err(Error::TooLarge { bytes }).with_context(unusable);
        }
        // A pipe has no length, and one byte past the limit is enough to refuse an endless one.
        let mut bytes = Vec::new();
        let mut limited = file.take(MAX_IMAGE_BYTES as u64 + 1);
        limited.read_to_end(&mut bytes).with_context(unreadable)?;
        ensure!(
            limited.limit() > 0,
            "{}: it is longer than the {} MiB that an image may be",
            unusable(),
            MAX_IMAGE_BYTES >> 20
        );
        let image = Image::parse(&bytes).with_context(unusable)?;
        ensure!(
            image.format() == Format::Fatbin || !image.entries().is_empty(),
            "`{name}` has no kernels"
        );
        Ok(Self { name, bytes, image })
    }
}
