//! Seeded programs that change from run to run. The simulated tests run them too.

use std::{
    ops::Range,
    panic::{AssertUnwindSafe, catch_unwind, resume_unwind},
    sync::Arc,
};

use fastrand::Rng;
use occ_runtime::{
    Error, Graph, Held, Result,
    cudarc::driver::{CudaSlice, CudaStream},
    hold, kernel,
};

#[kernel(image = "tests/gpu/kernels/graphs.ptx")]
unsafe extern "CUDA" {
    #[kernel(over = x.len(), grid_stride)]
    pub safe fn stir(x: &mut [u32], salt: u32, #[value(x.len())] n: i32);

    #[kernel(over = to.len(), grid_stride, requires = from.len() == to.len())]
    pub safe fn mix(to: &mut [u32], from: &[u32], salt: u32, #[value(to.len())] n: i32);

    #[kernel(over = 1, requires = x.len() == 1)]
    pub safe fn draw(x: &mut [u32], salt: u32);

    #[kernel(over = 1)]
    pub safe fn reset();
}

/// The words in each half of the pool.
const HALF: usize = 1024;
const RUNS: usize = 6;

#[derive(Clone, Copy, Debug)]
enum Kind {
    Stir,
    Mix,
    Draw,
    /// A binding with a buffer that is not held.
    MixLoose,
    Copy,
    Zero,
    Upload,
    Download,
    /// A binding with a buffer that is allocated and freed meanwhile, in a `hold` of its own.
    Temporary,
    Synchronize,
    Fail,
    Panic,
}

#[derive(Clone, Debug)]
struct Step {
    kind: Kind,
    /// It writes in this half of the pool, and reads in the other.
    half: bool,
    to: Range<usize>,
    from: Range<usize>,
    salt: u32,
}

impl Step {
    fn random(rng: &mut Rng) -> Self {
        use Kind::*;
        let rare = [
            MixLoose,
            Copy,
            Zero,
            Upload,
            Download,
            Temporary,
            Synchronize,
        ];
        Self::placed(
            match rng.u32(..100) {
                0..40 => Stir,
                40..85 => Mix,
                85..92 => Draw,
                _ => rare[rng.usize(..rare.len())],
            },
            rng,
        )
    }

    fn placed(kind: Kind, rng: &mut Rng) -> Self {
        let len = rng.usize(1..300);
        let [to, from] = [(); 2]
            .map(|()| rng.usize(..HALF - len))
            .map(|start| start..start + len);
        Self {
            kind,
            half: rng.bool(),
            to,
            from,
            salt: rng.u32(..),
        }
    }

    fn run(
        &self,
        stream: &Arc<CudaStream>,
        pool: &mut Held<u32>,
        loose: &mut CudaSlice<u32>,
        seen: &mut Vec<u32>,
    ) -> Result<()> {
        let (mut first, mut second) = pool.split_at_mut(HALF);
        let (to, from) = match self.half {
            true => (&mut first, &second),
            false => (&mut second, &first),
        };
        let (to, from) = (
            &mut to.slice_mut(self.to.clone()),
            &from.slice(self.from.clone()),
        );
        let salt = self.salt;
        match self.kind {
            Kind::Stir => _ = stir(stream, to, salt)?,
            Kind::Mix => _ = mix(stream, to, from, salt)?,
            Kind::Draw => _ = draw(stream, &mut to.slice_mut(..1), salt)?,
            Kind::MixLoose => _ = mix(stream, &mut loose.slice_mut(self.to.clone()), from, salt)?,
            Kind::Copy => stream.memcpy_dtod(from, to)?,
            Kind::Zero => stream.memset_zeros(to)?,
            Kind::Upload => stream.memcpy_htod(&vec![salt; to.len()], to)?,
            Kind::Download => seen.extend(stream.clone_dtoh(from)?),
            Kind::Temporary => {
                let temporary = stream.clone_htod(&vec![salt; to.len()])?;
                hold(stream, &temporary, |from| mix(stream, to, from, 1))?;
            }
            Kind::Synchronize => stream.synchronize()?,
            Kind::Fail => _ = mix(stream, to, &from.slice(1..), salt)?,
            // It unwinds without a message.
            Kind::Panic => resume_unwind(Box::new(())),
        }
        Ok(())
    }
}

/// Each run is the one before it with some changes.
fn runs(seed: u64) -> Vec<Vec<Step>> {
    let rng = &mut Rng::with_seed(seed);
    let mut steps = Vec::from_iter((0..rng.usize(2..60)).map(|_| Step::random(rng)));
    let mut next = || {
        for _ in 0..rng.usize(..6) {
            let at = rng.usize(..steps.len());
            match rng.u32(..20) {
                0 => steps.insert(at, Step::random(rng)),
                1 => steps[at] = Step::random(rng),
                2..12 => steps[at] = Step::placed(steps[at].kind, rng),
                _ => steps[at].salt = rng.u32(..),
            }
        }
        let mut run = steps.clone();
        if let Some(&kind) = [Kind::Fail, Kind::Panic].get(rng.usize(..16)) {
            run.insert(rng.usize(..run.len()), Step::placed(kind, rng));
        }
        run
    };
    (0..RUNS).map(|_| next()).collect()
}

/// All that a program does: the words that it downloads and leaves, and how each run ends.
pub fn effect(
    seed: u64,
    stream: &Arc<CudaStream>,
    mut graph: Option<&mut Graph>,
) -> Result<Vec<u32>> {
    let mut pool = stream.clone_htod(&Vec::from_iter(0..2 * HALF as u32))?;
    let (mut loose, mut seen) = (stream.alloc_zeros(HALF)?, Vec::new());
    reset(stream)?;
    for steps in runs(seed) {
        let body = |pool: &mut Held<u32>| {
            steps
                .iter()
                .try_for_each(|step| step.run(stream, pool, &mut loose, &mut seen))
        };
        let ending = catch_unwind(AssertUnwindSafe(|| match &mut graph {
            Some(graph) => graph.run(stream, &mut pool, body),
            None => hold(stream, &mut pool, body),
        }));
        seen.push(match ending {
            Ok(Ok(())) => 0,
            Ok(Err(Error::Requires { .. })) => 1,
            Ok(Err(error)) => return Err(error),
            Err(_) => 2,
        });
    }
    Ok([seen, stream.clone_dtoh(&pool)?, stream.clone_dtoh(&loose)?].concat())
}
