//! Planning real bindings for a GPU that is not there.

use std::{fmt, sync::Arc};

use occ_image::{Format, Image, body, fatbin, reading::Reading};

use super::{request::Request, review::review};
use crate::{
    base::{Error, Resources, Result},
    binding::{self, Binding},
    planner::{Compiled, Device, Limits, Modelled, Plan, Planner, Profile, Work, register_bound},
};

const LABEL: &str = "the preview's cubin";

/// Stands in for a stream, so that a binding plans for a modelled GPU and launches nothing.
///
/// The binding checks its arguments and chooses its grid and block as it would on that card. A preview needs a cubin of
/// the kernels, because only a cubin states their registers. If the binding's own `image` has PTX, occ still reads
/// what the kernels do from that. Clusters are refused, because they depend on the individual chip.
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
pub struct Preview {
    device: Arc<Device>,
    limits: Limits,
    image: Image,
    cubin: Vec<u8>,
}

impl fmt::Debug for Preview {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Preview")
            .field("device", &self.device.name)
            .finish_non_exhaustive()
    }
}

/// A call under a [`Preview`].
pub(crate) struct Previewed {
    pub binding: &'static Binding,
    pub planner: Planner,
    pub work: Work,
    pub reading: Option<Reading>,
    /// It is empty until the call is planned.
    pub plan: Plan,
}

impl Preview {
    /// A preview of `profile` with the kernels of `cubin`.
    ///
    /// # Errors
    /// [`Error::Image`] if `cubin` is not a cubin, if it cannot run on that card, or if the model does not know the card.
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
        if !image.runs_on(profile.arch.major(), profile.arch.minor()) {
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
            cubin: cubin.to_vec(),
        })
    }

    pub(crate) fn prepare(&self, request: &mut Request) -> Result<Box<Previewed>> {
        let name = request.binding.entry_name(request.name);
        let entry = self.image.find(&name).map_err(|error| Error::Entry {
            kernel: name.clone(),
            image: LABEL.to_owned(),
            reason: error.to_string(),
        })?;
        let display_name = entry.display_name();
        binding::check(
            request.binding.params,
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
        let mut compiled = Compiled::new(display_name, resources, Some(entry));
        let (bytes, arch) = (request.source.bytes().unwrap_or_default(), self.device.arch);
        let source = fatbin::Source::of(bytes, Some((arch.major(), arch.minor()))).ok();
        let ptx = body::Module::parse(source.as_ref().map_or(bytes, |it| &it.ptx)).map(Arc::new);
        let reading = (ptx.clone()).map(|ptx| Reading::new(ptx, &entry.name));
        let facts = (reading.as_ref()).and_then(|reading| compiled.read_body(reading));
        if facts.is_none() {
            compiled.workload = occ_image::machine::workload(&self.cubin, entry).map(Arc::new);
        }
        let remedies = review(
            request,
            Some(entry),
            ptx.as_deref(),
            facts.as_ref(),
            source.is_some_and(|it| !it.is_built),
            &mut compiled,
        )?;
        request.work.grid_stride &= !remedies.must_cover(&request.work);
        let (kernel, smem) = request.admit(&self.device, &compiled, None)?;
        let model = Modelled {
            limits: self.limits,
            kernel: &compiled,
        };
        let planner = Planner::new(
            Arc::clone(&self.device),
            kernel,
            request.block,
            &smem,
            &model,
        )?;
        request.work.arguments = planner.arguments(request.integers);
        Ok(Box::new(Previewed {
            binding: request.binding,
            plan: planner.empty_plan(),
            planner,
            work: request.work,
            reading,
        }))
    }
}
