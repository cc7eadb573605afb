//! The same kernels as cubins, in which occ has no body to read.

use std::{ffi::CString, ptr, slice, sync::Arc, thread};

use occ_runtime::{
    Module,
    cudarc::driver::{CudaContext, DriverError, sys},
};

use crate::{case::Group, common::Outcome};

/// In the order of [`Group::ALL`].
pub struct Cubins(Vec<Module>);

impl Cubins {
    /// Has the driver's linker compile the PTX of each group.
    pub fn link(ctx: &Arc<CudaContext>) -> Outcome<Self> {
        let load = |group: Group| -> Outcome<Module> {
            ctx.bind_to_thread()?;
            Ok(Module::load(ctx, cubin(CString::new(group.ptx())?)?)?)
        };
        thread::scope(|scope| {
            let threads = Group::ALL.map(|group| scope.spawn(move || load(group)));
            let modules = threads.map(|thread| thread.join().expect("linking panicked"));
            Ok(Self(modules.into_iter().collect::<Outcome<_>>()?))
        })
    }

    pub fn of(&self, group: Group) -> &Module {
        &self.0[group as usize]
    }
}

fn cubin(ptx: CString) -> Result<Vec<u8>, DriverError> {
    let mut text = ptx.into_bytes_with_nul();
    let (mut linker, mut bytes, mut len) = (ptr::null_mut(), ptr::null_mut(), 0);
    // SAFETY: the text ends in a NUL, there are no options, and the cubin is copied before its linker is destroyed.
    unsafe {
        sys::cuLinkCreate_v2(0, ptr::null_mut(), ptr::null_mut(), &mut linker).result()?;
        let cubin = sys::cuLinkAddData_v2(
            linker,
            sys::CUjitInputType::CU_JIT_INPUT_PTX,
            text.as_mut_ptr().cast(),
            text.len(),
            c"shapes.ptx".as_ptr(),
            0,
            ptr::null_mut(),
            ptr::null_mut(),
        )
        .result()
        .and_then(|()| sys::cuLinkComplete(linker, &mut bytes, &mut len).result())
        .map(|()| slice::from_raw_parts(bytes.cast::<u8>(), len).to_vec());
        sys::cuLinkDestroy(linker).result()?;
        cubin
    }
}
