//! The auto traits that each public type had in any release. `scripts/check-auto-traits.sh` finds a type that is
//! missing here, by its full path.

use std::cell::Cell;
use std::marker::PhantomPinned;
use std::panic::{RefUnwindSafe, UnwindSafe};

use occ_runtime::model::{Arch, Occupancy, Profile};

/// An element with no auto trait, for the types that have theirs with any element.
type Bare = (*mut u8, &'static mut Cell<u8>, PhantomPinned);

implement! {
    [Send + Sync + Unpin + UnwindSafe + RefUnwindSafe] for
        occ_build::Build,

        occ_image::Declared, occ_image::DeclaredKind, occ_image::Difference, occ_image::Entry, occ_image::Error,
        occ_image::Format, occ_image::Image, occ_image::Kind, occ_image::Loadable, occ_image::LookupError,
        occ_image::Mismatch, occ_image::Param, occ_image::Resources,

        occ_runtime::BestBlock, occ_runtime::Dim3, occ_runtime::Error, occ_runtime::Graph, occ_runtime::Kernel,
        occ_runtime::LaunchOptions<'_>, occ_runtime::Module, occ_runtime::Origin, occ_runtime::Owner<'_>,
        occ_runtime::Plan, occ_runtime::RawBuffer<Bare>, occ_runtime::Resources, occ_runtime::Stray,
        occ_runtime::StrayKind, occ_runtime::Rival, occ_runtime::AnyScalar, occ_runtime::GraphReport, occ_runtime::Pool,
        occ_runtime::PoolUsage, occ_runtime::Pooled<Bare>, occ_runtime::PooledView<'_, Bare>,
        occ_runtime::PooledViewMut<'_, Bare>, occ_runtime::Swizzle,

        occ_runtime::model::Arch, occ_runtime::model::Limiter, occ_runtime::model::Limits,
        occ_runtime::model::Occupancy, occ_runtime::model::ParseArchError, occ_runtime::model::Preview,
        occ_runtime::model::PreviewBuffer<Bare>, occ_runtime::model::Profile, occ_runtime::model::StepUp,
        occ_runtime::model::UnknownArch, occ_runtime::model::UnknownDevice;

    [Send + Sync + Unpin] for occ_runtime::Global<Bare>, occ_runtime::Global<Bare, false>;
    [UnwindSafe + RefUnwindSafe] for occ_runtime::Held<'_, u8>, occ_runtime::HeldView<'_, u8>;
    [Unpin] for
        occ_runtime::AnyView<'_>, occ_runtime::AnyViewMut<'_>, occ_runtime::Held<'_, Bare>,
        occ_runtime::HeldView<'_, Bare>, occ_runtime::Smem<'_>, occ_runtime::TensorMap<'_, Bare>,
        occ_runtime::TensorMapMut<'_, Bare>;
}

// A returned `impl Trait` shows its auto traits too.
const _: fn(Occupancy, occ_runtime::Plan) = |occupancy, plan| {
    fn check(_: impl Send + Sync + Unpin + UnwindSafe + RefUnwindSafe) {}
    check(Arch::known());
    check(Profile::all());
    check(occupancy.limiters());
    check(plan.reason());
};
