//! Chains of small kernels, each of which reads what the one before it in its chain wrote.

use std::{ffi::c_void, ptr, sync::Arc};

use occ_runtime::{
    Graph, Held, LaunchOptions, Result,
    cudarc::{
        driver::{
            CudaFunction, CudaSlice, CudaStream, DevicePtr, LaunchConfig, PushKernelArg, result,
        },
        nvrtc::Ptx,
    },
    hold, kernel,
};

use crate::{
    capture,
    common::Outcome,
    table::{self, GRAPH},
};

#[kernel(image = "../examples/kernels/links.ptx", strict, over = y.len(), grid_stride, requires = x.len() == y.len())]
unsafe extern "CUDA" {
    pub safe fn shift(y: &mut [f32], x: &[f32], a: f32, #[value(y.len())] n: i32);
    safe fn mirror(y: &mut [f32], x: &[f32], a: f32, #[value(y.len())] n: i32);
}

const CALLS: usize = 240;
const ITEMS: usize = 4096;
const ROUNDS: usize = 201;

#[derive(Clone, Copy, PartialEq)]
enum Way {
    Graph,
    Hold,
    Raw,
    Builder,
    Update,
    Frozen,
}

const WAYS: [(&str, Way); 6] = [
    (GRAPH, Way::Graph),
    ("hold", Way::Hold),
    ("raw launches", Way::Raw),
    ("cudarc's launch_builder", Way::Builder),
    ("capture and cuGraphExecUpdate", Way::Update),
    ("a frozen graph, which misses the changes", Way::Frozen),
];

#[derive(Clone, Copy)]
struct Case {
    chains: usize,
    /// One call in this many gets another number in each run.
    changing: usize,
    /// Whether each run picks each call's kernel at random.
    shuffled: bool,
}

struct Link {
    mirrors: bool,
    /// Where it writes in one half of the pool, and reads in the other.
    start: usize,
    writes_first_half: bool,
    a: f32,
}

impl Case {
    fn links(self, round: usize) -> impl Iterator<Item = Link> {
        let mut rng = fastrand::Rng::with_seed(round as u64);
        (0..CALLS).map(move |at| Link {
            mirrors: self.shuffled && rng.bool(),
            start: at % self.chains * ITEMS,
            writes_first_half: at / self.chains % 2 == 1,
            a: if at % self.changing == 0 {
                round as f32
            } else {
                1.0
            },
        })
    }

    fn call_bindings(self, stream: &CudaStream, pool: &mut Held<f32>, round: usize) -> Result<()> {
        let (mut first, mut second) = pool.split_at_mut(self.chains * ITEMS);
        self.links(round).try_for_each(|link| {
            let (y, x) = match link.writes_first_half {
                true => (&mut first, &second),
                false => (&mut second, &first),
            };
            let range = link.start..link.start + ITEMS;
            let (y, x) = (&mut y.slice_mut(range.clone()), &x.slice(range));
            match link.mirrors {
                true => mirror(stream, y, x, link.a).map(drop),
                false => shift(stream, y, x, link.a).map(drop),
            }
        })
    }
}

/// The same kernels and shape, without occ.
struct Peer<'a> {
    stream: &'a CudaStream,
    functions: [CudaFunction; 2],
    config: LaunchConfig,
}

impl Peer<'_> {
    fn raw(&self, case: Case, pool: u64, round: usize) -> Outcome {
        let LaunchConfig {
            grid_dim,
            block_dim,
            ..
        } = self.config;
        for link in case.links(round) {
            let address = |second: bool| {
                pool + 4 * (usize::from(second) * case.chains * ITEMS + link.start) as u64
            };
            let (y, x, n) = (
                address(!link.writes_first_half),
                address(link.writes_first_half),
                ITEMS as i32,
            );
            let mut params = [param(&y), param(&x), param(&link.a), param(&n)];
            let (function, stream) = (
                self.functions[usize::from(link.mirrors)].cu_function(),
                self.stream.cu_stream(),
            );
            // SAFETY: these are the kernel's parameters, and both ranges lie in the pool.
            unsafe {
                result::launch_kernel(function, grid_dim, block_dim, 0, stream, &mut params)
            }?;
        }
        Ok(())
    }

    fn builder(&self, case: Case, pool: &mut CudaSlice<f32>, round: usize) -> Outcome {
        let (mut first, mut second) = pool.split_at_mut(case.chains * ITEMS);
        for link in case.links(round) {
            let (y, x) = match link.writes_first_half {
                true => (&mut first, &second),
                false => (&mut second, &first),
            };
            let (mut y, x, n) = (
                y.slice_mut(link.start..),
                x.slice(link.start..),
                ITEMS as i32,
            );
            let mut launch = self
                .stream
                .launch_builder(&self.functions[usize::from(link.mirrors)]);
            // SAFETY: as for `raw`.
            unsafe {
                launch
                    .arg(&mut y)
                    .arg(&x)
                    .arg(&link.a)
                    .arg(&n)
                    .launch(self.config)
            }?;
        }
        Ok(())
    }
}

fn param<T>(value: &T) -> *mut c_void {
    ptr::from_ref(value).cast_mut().cast()
}

pub fn compare(stream: &Arc<CudaStream>) -> Outcome {
    let module = (stream.context()).load_module(Ptx::from_src(include_str!(
        "../../examples/kernels/links.ptx"
    )))?;
    let (mut y, x) = (stream.alloc_zeros(ITEMS)?, stream.alloc_zeros(ITEMS)?);
    let plan = shift(LaunchOptions::on(stream).dry_run(), &mut y, &x, 0.0)?;
    let peer = Peer {
        stream,
        functions: [
            module.load_function("shift")?,
            module.load_function("mirror")?,
        ],
        config: LaunchConfig {
            grid_dim: (plan.grid.x, 1, 1),
            block_dim: (plan.block.x, 1, 1),
            shared_mem_bytes: 0,
        },
    };
    let case = |chains, changing, shuffled| Case {
        chains,
        changing,
        shuffled,
    };
    for (title, case) in [
        ("a chain, one call in ten changing", case(1, 10, false)),
        ("a chain, every call changing", case(1, 1, false)),
        ("three chains, one call in ten changing", case(3, 10, false)),
        ("a different sequence every run", case(1, 10, true)),
    ] {
        // Each way has a pool of its own, so that their results can be compared.
        let pool = || stream.alloc_zeros::<f32>(2 * case.chains * ITEMS);
        let mut pools = WAYS.iter().map(|_| pool()).collect::<Result<Vec<_>, _>>()?;
        let addresses = Vec::from_iter(pools.iter().map(|pool| pool.device_ptr(stream).0));
        let captured = |way| capture::frozen(stream, || peer.raw(case, addresses[way as usize], 0));
        let (updated, frozen, mut graph) =
            (captured(Way::Update)?, captured(Way::Frozen)?, Graph::new());
        stream.synchronize()?;

        table::compare(title, &WAYS, (ROUNDS, 1), |way, round| {
            let (pool, address) = (&mut pools[way as usize], addresses[way as usize]);
            match way {
                Way::Graph => {
                    graph.run(stream, pool, |pool| case.call_bindings(stream, pool, round))?
                }
                Way::Hold => hold(stream, pool, |pool| case.call_bindings(stream, pool, round))?,
                Way::Raw => peer.raw(case, address, round)?,
                Way::Builder => peer.builder(case, pool, round)?,
                Way::Update => {
                    capture::update_and_launch(&updated, stream, || peer.raw(case, address, round))?
                }
                Way::Frozen => frozen.launch()?,
            }
            Ok(stream.synchronize()?)
        })?;
        let result = |way| stream.clone_dtoh(&pools[way as usize]);
        for way in [Way::Graph, Way::Hold, Way::Builder, Way::Update] {
            if result(way)? != result(Way::Raw)? {
                return Err(format!("{} and raw launches disagree", WAYS[way as usize].0).into());
            }
        }
    }
    Ok(())
}
