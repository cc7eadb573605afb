//! `occ devices`: the GPUs of this machine and the built-in profiles.

use std::collections::BTreeMap;

use anyhow::Result;
use occ_runtime::model::{Arch, Limits, Profile};
use serde::Serialize;

use crate::output::{self, BOLD, printable};
use crate::table::{self, Align, Cell};
use crate::target::{self, as_text};

#[derive(clap::Args)]
pub struct Args {
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Listing {
    gpus: Vec<Gpu>,
    /// Why `gpus` is empty.
    no_gpu: Option<String>,
    profiles: Vec<Device>,
}

#[derive(Serialize)]
struct Gpu {
    ordinal: usize,
    #[serde(flatten)]
    device: Device,
    /// The most co-resident clusters of each size; empty before sm_90.
    clusters: BTreeMap<u32, u32>,
    /// Why the clusters could not be counted.
    error: Option<String>,
}

#[derive(Serialize)]
struct Device {
    name: String,
    #[serde(serialize_with = "as_text")]
    arch: Arch,
    sm_count: u32,
    /// `None` for an architecture that the model does not know.
    limits: Option<PerSm>,
}

#[derive(Clone, Copy, Serialize)]
struct PerSm {
    max_threads_per_sm: u32,
    max_blocks_per_sm: u32,
    registers_per_sm: u32,
    smem_per_sm: usize,
    max_smem_per_block: usize,
}

impl From<Profile> for Device {
    fn from(profile: Profile) -> Self {
        let per_sm = |limits: Limits| PerSm {
            max_threads_per_sm: limits.max_threads_per_sm,
            max_blocks_per_sm: limits.max_blocks_per_sm,
            registers_per_sm: limits.registers_per_sm,
            smem_per_sm: limits.smem_per_sm,
            max_smem_per_block: limits.max_smem_per_block,
        };
        Self {
            name: profile.name.into_owned(),
            arch: profile.arch,
            sm_count: profile.sm_count,
            limits: profile.arch.limits().ok().map(per_sm),
        }
    }
}

pub fn run(args: &Args) -> Result<()> {
    let (gpus, no_gpu) = match target::gpus() {
        Ok(gpus) if gpus.is_empty() => (gpus, Some("the driver sees no device".to_owned())),
        Ok(gpus) => (gpus, None),
        Err(error) => (Vec::new(), Some(format!("{error:#}"))),
    };
    let listing = Listing {
        gpus: gpus.into_iter().enumerate().map(inspect).collect(),
        no_gpu,
        profiles: Profile::all().map(Device::from).collect(),
    };
    if args.json {
        output::print_json(&listing)
    } else {
        output::print(&render(&listing))
    }
}

/// A GPU that is full or taken is still listed, only without its clusters.
fn inspect((ordinal, profile): (usize, Profile)) -> Gpu {
    let clusters = if profile.arch < Arch::new(9, 0) {
        Ok(BTreeMap::new())
    } else {
        occ_runtime::context(ordinal).and_then(|ctx| occ_runtime::cluster::occupancy_map(&ctx))
    };
    Gpu {
        ordinal,
        device: profile.into(),
        error: clusters.as_ref().err().map(ToString::to_string),
        clusters: clusters.unwrap_or_default(),
    }
}

fn render(listing: &Listing) -> String {
    let mut text = String::new();
    if let Some(reason) = &listing.no_gpu {
        text += &format!("{BOLD}No GPU{BOLD:#}: {}\n\n", printable(reason));
    }
    for gpu in &listing.gpus {
        text += &format!(
            "{BOLD}GPU {}{BOLD:#}\n{}",
            gpu.ordinal,
            limits_table([&gpu.device])
        );
        if let Err(unknown) = gpu.device.arch.limits() {
            text += &format!("{unknown}\n");
        }
        if let Some(error) = &gpu.error {
            text += &format!("cannot count clusters: {}\n", printable(error));
        }
        if !gpu.clusters.is_empty() {
            let cell = |number: &u32| format!(" {number:>3}");
            let sizes: String = gpu.clusters.keys().map(cell).collect();
            let counts: String = gpu.clusters.values().map(cell).collect();
            text += &format!("blocks per cluster {sizes}\nclusters at once   {counts}\n");
        }
        text.push('\n');
    }
    text + &format!(
        "{BOLD}Built-in profiles{BOLD:#}\n{}",
        limits_table(&listing.profiles)
    )
}

fn limits_table<'a>(devices: impl IntoIterator<Item = &'a Device>) -> String {
    let columns = [
        ("device", Align::Left),
        ("arch", Align::Left),
        ("SMs", Align::Right),
        ("threads/SM", Align::Right),
        ("blocks/SM", Align::Right),
        ("registers/SM", Align::Right),
        ("smem/SM", Align::Right),
        ("smem/block", Align::Right),
    ];
    let row = |device: &Device| {
        let limit = |show: fn(PerSm) -> String| Cell::new(device.limits.map_or("?".into(), show));
        [
            Cell::new(&device.name),
            Cell::new(device.arch),
            Cell::new(device.sm_count),
            limit(|sm| sm.max_threads_per_sm.to_string()),
            limit(|sm| sm.max_blocks_per_sm.to_string()),
            limit(|sm| sm.registers_per_sm.to_string()),
            limit(|sm| format!("{} KiB", sm.smem_per_sm / 1024)),
            limit(|sm| format!("{} KiB", sm.max_smem_per_block / 1024)),
        ]
    };
    table::render(columns, devices.into_iter().map(row))
}
