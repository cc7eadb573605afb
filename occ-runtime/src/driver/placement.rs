//! What a launch takes from its stream, and a graph's node does not.

use std::{ffi::c_char, ptr};

use cudarc::driver::{
    CudaStream,
    sys::{self, CUcontext, CUlaunchAttributeID, CUlaunchAttributeValue},
};

use super::context::ContextId;
use crate::base::{Fault, check};

const L2_POLICY: CUlaunchAttributeID =
    CUlaunchAttributeID::CU_LAUNCH_ATTRIBUTE_ACCESS_POLICY_WINDOW;

/// The SMs that a stream's kernels run on, and their policy for the L2 cache.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Placement {
    /// The stream's own context. That of a green context's stream is not the one that it is wrapped into.
    context: ContextId,
    /// The attribute's bytes, if there is a policy.
    l2_policy: Option<[c_char; 64]>,
}

impl Placement {
    pub fn of(stream: &CudaStream) -> Result<Self, Fault> {
        let (mut context, mut value) = (ptr::null_mut(), CUlaunchAttributeValue { pad: [0; 64] });
        // SAFETY: the stream is live and keeps its context so. The outputs are valid places, and all of `value` is
        // initialized.
        unsafe {
            check(
                "cuStreamGetCtx",
                sys::cuStreamGetCtx(stream.cu_stream(), &mut context),
            )?;
            check(
                "cuStreamGetAttribute",
                sys::cuStreamGetAttribute(stream.cu_stream(), L2_POLICY, &mut value),
            )?;
            Ok(Self {
                context: ContextId::of(context)?,
                l2_policy: (value.accessPolicyWindow.num_bytes > 0).then_some(value.pad),
            })
        }
    }

    /// Makes the stream's own context current for a while: a node runs in the one that is current when it is set.
    /// The stream that this was taken from is alive.
    pub fn enter(&self) -> Result<Current, Fault> {
        let mut before = ptr::null_mut();
        // SAFETY: `before` is a valid place, and the driver checks the context.
        unsafe {
            check("cuCtxGetCurrent", sys::cuCtxGetCurrent(&mut before))?;
            check(
                "cuCtxSetCurrent",
                sys::cuCtxSetCurrent(ptr::with_exposed_provenance_mut(self.context.address)),
            )?;
        }
        Ok(Current(before))
    }

    pub(super) fn attribute(&self) -> Option<(CUlaunchAttributeID, CUlaunchAttributeValue)> {
        self.l2_policy
            .map(|pad| (L2_POLICY, CUlaunchAttributeValue { pad }))
    }
}

/// Puts back the context that was current.
pub(crate) struct Current(CUcontext);

impl Drop for Current {
    fn drop(&mut self) {
        // SAFETY: it was current a moment ago.
        unsafe { sys::cuCtxSetCurrent(self.0) };
    }
}
