//! An occupancy calculator that needs no GPU and no driver.
//!
//! It predicts what a kernel gets on a card that you do not have. Real launches do not use it, because they ask the
//! driver. With a [`Preview`], a binding plans for such a card.
//!
//! ```
//! use occ_runtime::{Resources, model::Profile};
//!
//! let limits = Profile::named("H100")?.arch.limits()?;
//! let occupancy = limits.occupancy(&Resources::new(40), 256, 0);
//! assert_eq!(occupancy.blocks_per_sm, 6);
//! assert_eq!(
//!     occupancy.to_string(),
//!     "75% occupancy, limited by registers (at 32 registers: 100%)"
//! );
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

pub use crate::{
    planner::{
        Arch, Limiter, Limits, Occupancy, ParseArchError, Profile, StepUp, UnknownArch,
        UnknownDevice,
    },
    prepare::Preview,
    wrapper::PreviewBuffer,
};
