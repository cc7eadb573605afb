//! The `tune` key: measuring shapes once for each size class, and remembering the best.

mod class;
mod file;
mod race;
mod store;
mod trial;
mod tuner;

use std::{collections::HashMap, sync::Mutex};

pub(crate) use class::Classes;
use occ_image::Loadable;
pub use store::set_tune_file;
pub use tuner::Tuner;

use crate::{Origin, planner::Candidate};

/// The outcome for one size class.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Verdict {
    /// `None` where nothing beat the occupancy plan.
    pub winner: Option<Candidate>,
    pub origin: Origin,
}

/// One loaded entry's measurements. They outlive its memo entries, which may be evicted.
#[derive(Debug, Default)]
pub(crate) struct Results {
    /// `None` if occ never saw the image; such results stay out of the file.
    image: Option<u64>,
    /// By keys and size class.
    measured: Mutex<HashMap<(String, String), Verdict>>,
    /// Held while measuring, so that threads neither repeat nor disturb each other's trials.
    measuring: Mutex<()>,
}

impl Results {
    pub fn new(image: Option<u64>) -> Self {
        Self {
            image,
            ..Self::default()
        }
    }
}

/// Part of the file format. Carriage returns are left out of PTX, so that a checkout's line ends do not matter.
pub(crate) fn image_hash(image: &Loadable) -> u64 {
    let bytes = image.as_bytes();
    match std::str::from_utf8(bytes) {
        Ok(text) if text.contains('\r') => hash(text.replace('\r', "").as_bytes()),
        _ => hash(bytes),
    }
}

fn hash(bytes: &[u8]) -> u64 {
    twox_hash::XxHash3_64::oneshot(bytes)
}
