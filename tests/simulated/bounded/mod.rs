//! The `bounded` key: which code a call runs, which calls are refused, and where reports go.

mod paths;
mod reports;
mod tuning;
mod verdicts;

use cudarc::driver::CudaSlice;
use occ_image::guarded::mailbox_words;
use occ_runtime::{Error, Plan, Result, Stray, kernel};
use occ_sim::{KernelSpec, Launch, Running};

use crate::support::*;

const PTX: &str = include_str!("../kernels/bounded.ptx");

#[kernel(image = "tests/simulated/kernels/bounded.ptx", bounded)]
extern "CUDA" {
    #[kernel(over = n)]
    fn add_one(to: &mut [u32], from: &[u32], n: i32, unread: f32);

    #[kernel(over = data.len())]
    fn no_guard(data: &mut [u32]);

    #[kernel(over = n)]
    fn gather(to: &mut [u32], table: &[u32], ids: &[u32], #[value(ids.len())] n: i32);

    #[kernel(name = "gather", over = n)]
    fn pick(to: &mut [u32], choices: &[u32], ids: &[u32], #[value(ids.len())] n: i32);
}

/// What `gather` does. As the original, it faults on a stray index; as a guarded copy, it reports that.
fn gathering() -> KernelSpec {
    KernelSpec::new().effect(|run| {
        let launch = run.launch;
        let (table, n) = (launch.integer(1), launch.integer(3) as usize);
        for (thread, id) in run.words(2, n).to_vec().into_iter().enumerate() {
            let offset = 4 * u64::from(id);
            run.words(0, n)[thread] = match bounds(launch, 4) {
                Some(bounds) if offset >= bounds[5] => {
                    report(run, &bounds, table + offset, thread);
                    0
                }
                _ => run.words(1, id as usize + 1)[id as usize],
            };
        }
    })
}

/// The parameter that a guarded copy has after the kernel's `own`.
fn bounds(launch: &Launch, own: usize) -> Option<Vec<u64>> {
    let (words, _) = launch.args.get(own)?.as_chunks();
    Some(words.iter().copied().map(u64::from_le_bytes).collect())
}

/// Reports a copy's first access, as that does.
fn report(run: &mut Running, bounds: &[u64], address: u64, thread: usize) {
    let header = [1, 0, address, 0, 0, 0, 0, thread as u64, 0, 0];
    let bytes = Vec::from_iter(header.iter().chain(bounds).flat_map(|it| it.to_le_bytes()));
    let mailbox = run.bytes(bounds[0], 8 * mailbox_words(bounds.len() / 2 - 1));
    if mailbox[0] == 0 {
        mailbox.copy_from_slice(&bytes);
        run.bytes(bounds[1], 8)[0] = 1;
    }
}

#[track_caller]
fn stray<T: std::fmt::Debug>(result: Result<T>) -> Stray {
    match result {
        Err(Error::Stray(stray)) => *stray,
        other => panic!("{other:?} is no report"),
    }
}

impl Rig {
    fn gathering(self) -> Self {
        self.gpu.define("gather", gathering());
        self
    }

    fn words(&self, len: usize) -> CudaSlice<u32> {
        self.upload(&vec![0; len])
    }

    /// Whether a call ran the image's own code.
    #[track_caller]
    fn runs_original(&self, result: Result<Plan>) -> bool {
        !self.gpu.image_of(&self.launched(result)).contains("occ_")
    }

    /// Gathers from a table of three.
    fn gather(&self, ids: &[u32]) -> Result<Vec<u32>> {
        let (mut to, table) = (self.words(ids.len()), self.upload(&[10, 11, 12]));
        gather(&self.stream, &mut to, &table, &self.upload(ids))?;
        Ok(self.download(&to))
    }
}
