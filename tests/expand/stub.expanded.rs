///
/// Launches the entry `clear` of the given module, over the given extent.
///
/// # Safety
/// With these arguments, and any launch shape that the binding allows, the kernel must stay inside its
/// buffers and write only the `&mut` ones.
unsafe fn clear<'occ>(
    on_: impl ::core::convert::Into<::occ_runtime::LaunchOptions<'occ>>,
    module_: &impl ::occ_runtime::KernelSource,
    x: &mut (impl ::occ_runtime::BufferMut<f32> + ?::core::marker::Sized),
) -> ::occ_runtime::Result<::occ_runtime::Plan> {
    ::core::unreachable!()
}
::core::compile_error! {
    "unknown key `ovre`; did you mean `over`?"
}
