//! Random kernels, keys and calls, on modelled devices.

use std::sync::{Arc, LazyLock};

use fastrand::Rng;
use occ_image::{body::Module, workload::Workload};

use crate::{
    base::{Dim3, Resources, Result},
    planner::{
        occupancy::{Profile, register_bound},
        *,
    },
};

const KERNELS: u64 = 1500;
const CALLS: usize = 30;

/// Those of real kernels of many kinds.
static WORKLOADS: LazyLock<Vec<Arc<Workload>>> = LazyLock::new(|| {
    let path = concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/../examples/kernels/shapes_common.ptx"
    );
    let module = Module::parse(&std::fs::read(path).unwrap()).unwrap();
    let names = (0..module.items().len()).map(|item| module.name(item));
    names
        .filter_map(|name| Workload::of(&module, name).map(Arc::new))
        .collect()
});

/// The model, on a chip whose SMs come in groups of 16.
pub(super) struct Chip<'a>(pub Modelled<'a>, pub u32);

impl OccupancyQueries for Chip<'_> {
    fn allow_smem(&self, bytes: usize) -> Result<()> {
        self.0.allow_smem(bytes)
    }

    fn best_block(&self, limit: u32, smem: &SmemRule) -> Result<u32> {
        self.0.best_block(limit, smem)
    }

    fn active_blocks(&self, threads: u32, smem: usize) -> Result<u32> {
        self.0.active_blocks(threads, smem)
    }

    fn active_clusters(&self, block: Dim3, smem: usize, cluster: Dim3) -> Result<u32> {
        let per_sm = self.active_blocks(block.count() as u32, smem)?.min(8);
        Ok(self.1 / 16 * (16 * per_sm / cluster.count() as u32))
    }
}

fn sometimes<T>(rng: &mut Rng, one_in: u32, make: impl FnOnce(&mut Rng) -> T) -> Option<T> {
    (rng.u32(..one_in) == 0).then(|| make(rng))
}

/// Of any magnitude up to `bits`, and often next to a power of two.
pub(super) fn number(rng: &mut Rng, bits: u32) -> u64 {
    let top = u64::MAX >> (64 - rng.u32(1..=bits));
    if rng.bool() {
        rng.u64(..=top)
    } else {
        top.saturating_add(2).saturating_sub(rng.u64(..4))
    }
}

pub(super) fn shape(rng: &mut Rng, x: u32, others: u32) -> Dim3 {
    let mut other = || sometimes(rng, 3, |rng| rng.u32(1..=others)).unwrap_or(1);
    let (y, z) = (other(), other());
    Dim3::new(rng.u32(1..=x), y, z)
}

pub(super) struct Case {
    pub planner: Planner,
    pub smem: SmemRule,
    /// Before rounding.
    pub max_block: Option<u64>,
}

fn case(rng: &mut Rng) -> Result<Case> {
    let mut profile = rng.choice(Profile::all().collect::<Vec<_>>()).unwrap();
    profile.sm_count = sometimes(rng, 5, |rng| rng.u32(1..40)).unwrap_or(profile.sm_count);
    let limits = profile.arch.limits().unwrap();
    let registers = rng.u32(8..=255);
    let resources = Resources {
        static_smem: sometimes(rng, 3, |rng| rng.usize(..48 << 10)).unwrap_or(0),
        max_threads: register_bound(registers)
            .min(sometimes(rng, 5, |rng| rng.u32(1..=1024)).unwrap_or(1024)),
        ..Resources::new(registers)
    };
    let kernel = Compiled {
        required_block: sometimes(rng, 10, |rng| shape(rng, 256, 3)),
        workload: sometimes(rng, 2, |rng| rng.choice(WORKLOADS.iter()).unwrap().clone()),
        flat: [0; 3].map(|_| rng.u32(..12) == 0),
        suits_any_grid: rng.bool(),
        ..Compiled::new("k".into(), resources, None)
    };

    let block = sometimes(rng, 5, |rng| shape(rng, 300, 5));
    let max_block = sometimes(rng, 3, |rng| number(rng, 15)).filter(|_| block.is_none());
    let keys = BlockKeys {
        exactly: block,
        overrides_flat: false,
        partial: sometimes(rng, 5, |rng| {
            PartialBlock(
                rng.choice([
                    [0, 1, 1],
                    [32, 0, 1],
                    [24, 0, 1],
                    [0, 2, 0],
                    [1, 0, 1],
                    [0, 0, 1],
                ])
                .unwrap(),
            )
        })
        .filter(|_| block.is_none())
        .unwrap_or_default(),
        max_block: BlockKeys::round_max_block(max_block.unwrap_or(u64::MAX)),
        pow2_block: block.is_none() && rng.u32(..4) == 0,
        cluster: sometimes(rng, 5, |rng| shape(rng, 6, 2)),
    };
    let device = Arc::new(Device::modelled(&profile, &limits));
    let (fixed, each) = (number(rng, 18) as usize, number(rng, 10) as usize);
    let smem = match rng.u32(..3) {
        0 => SmemRule::Fixed(0),
        1 => SmemRule::Fixed(fixed),
        _ => SmemRule::Table(Box::new(SmemTable::of(
            Blocks::allowed(&device, &kernel, &keys)?,
            |threads| fixed / 8 + each * threads as usize,
        ))),
    };
    let queries = Chip(
        Modelled {
            limits,
            kernel: &kernel,
        },
        profile.sm_count,
    );
    Ok(Case {
        planner: Planner::new(device, kernel.clone(), keys, &smem, &queries)?,
        smem,
        max_block,
    })
}

fn work(rng: &mut Rng, case: &Case) -> Work {
    let rank = rng.usize(1..=3);
    let bits = rng.choice([12, 24, 34, 64]).unwrap();
    let extent = [0, 1, 2].map(|axis| if axis < rank { number(rng, bits) } else { 1 });
    let bits = rng.choice([3, 3, 11, 64]).unwrap();
    let items = [0, 1, 2].map(|axis| {
        if axis < rank {
            number(rng, bits).max(1)
        } else {
            1
        }
    });
    let (persistent, grid_stride) = (rng.u32(..10) == 0, rng.bool());
    Work {
        extent: (!persistent).then_some(extent),
        rank: if persistent { 1 } else { rank },
        mapping: match rng.u32(..5) {
            2 if !persistent => Mapping {
                items: [items[0], 1, 1],
                per: Unit::Warp,
                row_length: None,
            },
            0 if !persistent => Mapping {
                items,
                per: Unit::Block,
                row_length: case.max_block,
            },
            1 if !persistent => Mapping {
                items,
                ..Mapping::THREAD_PER_ITEM
            },
            _ => Mapping::THREAD_PER_ITEM,
        },
        grid_stride: grid_stride && !persistent,
        cooperative: rng.u32(..6) == 0,
        batch_invariant: rng.u32(..8) == 0,
        index: rng
            .choice([IndexType::I32, IndexType::U32, IndexType::U64])
            .unwrap(),
        max_grid: sometimes(rng, 4, |rng| number(rng, 12).max(1))
            .filter(|_| grid_stride || persistent)
            .unwrap_or(u64::MAX),
        max_sms: sometimes(rng, 4, |rng| rng.u32(1..200)).unwrap_or(u32::MAX),
        max_block: case.max_block,
        arguments: (case.planner).arguments(&[0; 7].map(|_| number(rng, 32) as i32)),
    }
}

/// Runs `check` on random calls of random kernels, and says how many calls it approved. A failure names its seed.
pub(super) fn for_many_calls(check: impl Fn(&mut Rng, &Case, &Work) -> bool) -> usize {
    struct Seed(u64);
    impl Drop for Seed {
        fn drop(&mut self) {
            if std::thread::panicking() {
                eprintln!("the seed was {}", self.0);
            }
        }
    }
    let count = |seed: Seed| {
        let mut rng = Rng::with_seed(seed.0);
        let Ok(case) = case(&mut rng) else { return 0 };
        // Nearly every random call is of a new bucket, which takes the model a while in a debug build.
        let calls =
            if case.planner.kernel.workload.is_some() || case.planner.keys.partial.is_given() {
                CALLS / 10
            } else {
                CALLS
            };
        (0..calls)
            .filter(|_| {
                let work = work(&mut rng, &case);
                check(&mut rng, &case, &work)
            })
            .count()
    };
    (0..KERNELS).map(Seed).map(count).sum()
}
