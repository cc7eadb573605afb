//! Planning real bindings for a GPU that is not there.

use std::sync::Arc;

use cudarc::driver::{CudaStream, SyncOnDrop};
use occ_image::{Format, Image};

use crate::occupancy::{Arch, Limits, Profile, register_bound};
use crate::{
    Buffer, BufferMut, Dim3, Error, Owner, Resources, Result,
    binding::{Request, fit},
    buffer::Keeper,
    driver::CUdeviceptr,
    planner::{Compiled, Device, Ladder, MAX_THREADS, Oracle, SmemRule},
};

const LABEL: &str = "the preview's cubin";

/// Stands in for a stream, so that a binding plans for a modelled GPU and launches nothing.
///
/// The binding's own keys, checks and planner run as they would on the card, with the model in place of the driver.
/// Registers are fixed only by compilation, so the kernels come from a cubin, whatever image the binding names.
/// Clusters depend on the individual chip, and are refused.
///
/// ```no_run
/// use occ_runtime::{kernel, model::{Preview, Profile}};
///
/// # const PTX: &str = "";
/// #[kernel(image = PTX, over = x.len(), grid_stride)]
/// unsafe fn clear(x: &mut [f32], #[value(x.len())] n: i32);
///
/// let h100 = Preview::new(&Profile::named("H100")?, &std::fs::read("kernels.sm_90.cubin")?)?;
/// let plan = unsafe { clear(&h100, &mut Preview::buffer::<f32>(1 << 20)) }?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug)]
pub struct Preview {
    device: Arc<Device>,
    limits: Limits,
    image: Image,
}

impl Preview {
    /// A preview of `profile` with the kernels of `cubin`.
    ///
    /// # Errors
    /// [`Error::Image`] if `cubin` is none, if it cannot run on that card, or if the model does not know the card.
    pub fn new(profile: &Profile, cubin: &[u8]) -> Result<Self> {
        let refuse = |reason: String| Error::Image {
            image: LABEL.to_owned(),
            reason,
        };
        let limits = profile
            .arch
            .limits()
            .map_err(|error| refuse(error.to_string()))?;
        let image = Image::parse(cubin).map_err(|error| refuse(error.to_string()))?;
        if image.format() != Format::Cubin {
            return Err(refuse(
                "it is no cubin, so it states no registers; compile it with `nvcc -cubin`"
                    .to_owned(),
            ));
        }
        let target = image.target().unwrap_or_default();
        if !target
            .parse()
            .is_ok_and(|built: Arch| built.major() == profile.arch.major() && built <= profile.arch)
        {
            return Err(refuse(format!(
                "it was built for {target}, and {} is {}",
                profile.name, profile.arch
            )));
        }
        if profile.sm_count == 0 {
            return Err(refuse(format!(
                "the profile of {} has no SMs",
                profile.name
            )));
        }
        Ok(Self {
            device: Arc::new(Device::modelled(profile, &limits)),
            limits,
            image,
        })
    }

    /// An argument that has a length and no memory. A real launch refuses it.
    pub fn buffer<T>(len: usize) -> impl BufferMut<T> {
        Placeholder(len)
    }

    pub(crate) fn ladder(&self, request: &Request) -> Result<Ladder> {
        let name = request.name.render(request.binding.entry);
        let entry = self.image.find(&name).map_err(|error| Error::Entry {
            kernel: name.clone(),
            image: LABEL.to_owned(),
            reason: error.to_string(),
        })?;
        let display_name = entry.display_name();
        fit::check(
            request.binding,
            &entry.params,
            &request.binding.label(&display_name),
            LABEL,
        )?;
        let resources = entry
            .resources
            .as_ref()
            .map_or(Resources::new(0), |stated| Resources {
                static_smem: stated.static_smem,
                local_bytes: stated.local_bytes,
                max_threads: register_bound(stated.registers),
                ..Resources::new(stated.registers)
            });
        let compiled = Compiled::new(display_name, resources, Some(entry));
        request.build(
            &self.device,
            &compiled,
            &Modelled {
                limits: self.limits,
                kernel: &compiled,
            },
        )
    }
}

impl Device {
    pub(crate) fn modelled(profile: &Profile, limits: &Limits) -> Self {
        Self {
            name: profile.name.to_string(),
            arch: profile.arch,
            sm_count: profile.sm_count,
            threads_per_sm: limits.max_threads_per_sm,
            // These are the same on every architecture that the model knows.
            max_block: Dim3::new(MAX_THREADS, MAX_THREADS, 64),
            max_grid: Dim3::new(i32::MAX as u32, 65_535, 65_535),
            default_smem: 48 << 10,
            max_smem: limits.max_smem_per_block,
            cooperative: true,
        }
    }
}

/// The model as the planner's oracle.
pub(crate) struct Modelled<'a> {
    pub limits: Limits,
    pub kernel: &'a Compiled,
}

impl Oracle for Modelled<'_> {
    fn allow_smem(&self, _: usize) -> Result<()> {
        // The model always counts with the limit raised.
        Ok(())
    }

    fn best_block(&self, limit: u32, smem: &SmemRule) -> Result<u32> {
        let best = self
            .limits
            .best_block(&self.kernel.resources, Some(limit), |threads| {
                smem.get(threads)
            });
        Ok(best.map_or(0, |(threads, _)| threads))
    }

    fn active_blocks(&self, threads: u32, smem: usize) -> Result<u32> {
        Ok(self
            .limits
            .occupancy(&self.kernel.resources, threads, smem)
            .blocks_per_sm)
    }

    fn active_clusters(&self, _: Dim3, _: usize, cluster: Dim3) -> Result<u32> {
        let reason = "how many fit depends on the individual chip, so only a real GPU can plan it"
            .to_owned();
        Err(Error::Cluster {
            kernel: self.kernel.name.clone(),
            cluster,
            reason,
        })
    }
}

struct Placeholder(usize);

// SAFETY: its owner makes every launch refuse it, and `lend` never returns.
unsafe impl<T> Buffer<T> for Placeholder {
    fn len(&self) -> usize {
        self.0
    }

    fn owner(&self) -> Owner<'_> {
        Owner(Keeper::Placeholder)
    }

    fn lend<'a>(&'a self, _: &'a CudaStream) -> (CUdeviceptr, SyncOnDrop<'a>) {
        panic!("a preview's buffer has no memory to lend")
    }
}

// SAFETY: as for `Buffer`.
unsafe impl<T> BufferMut<T> for Placeholder {
    fn lend_mut<'a>(&'a mut self, stream: &'a CudaStream) -> (CUdeviceptr, SyncOnDrop<'a>) {
        Buffer::<T>::lend(self, stream)
    }
}
