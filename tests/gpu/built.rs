//! Images that `occ-build` makes while the test runs. They are listed as ignored where there is no nvcc.

use std::{error::Error, fs, process::Command, ptr, sync::Arc};

use occ_build::Build;
use occ_runtime::{
    Kernel, LaunchOptions, Module,
    cudarc::driver::{CudaStream, sys},
    kernel,
};

use crate::{Outcome, process::rerun};

crate::tests! {
    7: parts_and_copies_get_the_options_of_nvccs_own_fatbin;
    9: older_machine_code_leaves_only_what_is_called_to_compile;
}

const FLAGS: [&str; 2] = ["--fmad=false", "-maxrregcount=32"];
/// Its square less `1 + 2^-11` is `2^-24` if the two operations are fused, and else zero.
const NEAR_ONE: f32 = 1.0 + 1.0 / 4096.0;

/// nvcc leaves inline assembly for ptxas to fuse, as it does the arithmetic of halves.
const KERNELS: &str = r#"
extern "C" __global__ void square(float* out, const float* table, const int* id) {
    asm("{ .reg .f32 t; mul.f32 t, %1, %1; add.f32 %0, t, 0fBF801000; }" : "=f"(*out) : "f"(table[*id]));
}
extern "C" __global__ void reverse(volatile float* x) {
    float held[100];
    _Pragma("unroll") for (int i = 0; i < 100; i++) held[i] = x[i];
    _Pragma("unroll") for (int i = 0; i < 100; i++) x[i] = held[99 - i];
}
"#;

/// Enough PTX for the file to be loaded in parts.
const PADDING: &str = r#"
template <int N> __global__ void padding(int* x) {
    int n = *x;
    _Pragma("unroll") for (int i = 0; i < 100; i++) asm volatile("add.u32 %0, %0, 1;" : "+r"(n));
    *x = n;
}
template <int N> struct Many : Many<N - 1> { void* address = (void*)padding<N>; };
template <> struct Many<0> {};
Many<120> many;
"#;

#[kernel(image = image, name = "square", over = 1, block = 1)]
unsafe extern "CUDA" {
    #[kernel(loader = load_square)]
    fn plain(#[host] image: &'static [u8], out: &mut [f32], table: &[f32], id: &[i32]);
    #[kernel(specialize)]
    fn specialized(#[host] image: &'static [u8], out: &mut [f32], table: &[f32], id: &[i32]);
    #[kernel(name = "reverse", loader = load_reverse)]
    fn _reverse(#[host] image: &'static [u8], x: &mut [f32]);
}

#[kernel(image = image, name = "square", over = 1, block = 1, bounded)]
fn guarded(#[host] image: &'static [u8], out: &mut [f32], table: &[f32], id: &[i32]);

/// What `build` makes of `source`, or with none, nvcc's own fatbin.
fn compile(source: &str, build: Option<&Build>) -> Result<&'static [u8], Box<dyn Error>> {
    let folder = tempfile::tempdir()?;
    let (path, fatbin) = (folder.path().join("a.cu"), folder.path().join("a.fatbin"));
    fs::write(&path, source)?;
    if let Some(build) = build {
        return Ok(build.compile_file(path)?.image.leak());
    }
    let mut nvcc = Command::new(occ_build::find_nvcc()?);
    nvcc.args(["-fatbin", "-arch=compute_75"]).args(FLAGS);
    assert!(nvcc.arg(path).arg("-o").arg(&fatbin).status()?.success());
    Ok(fs::read(fatbin)?.leak())
}

/// Whether the plain, checked, guarded and specialized kernels fuse, and whether registers are limited.
fn effects(stream: &Arc<CudaStream>, image: &'static [u8]) -> Result<[bool; 5], Box<dyn Error>> {
    let (table, mut out) = (stream.clone_htod(&[NEAR_ONE])?, stream.alloc_zeros(4)?);
    let (id, stray) = (stream.clone_htod(&[0])?, stream.clone_htod(&[1])?);
    let checked = LaunchOptions::on(stream).checked();
    // SAFETY: each has one element to write and one to read.
    unsafe {
        plain(stream, image, &mut out.slice_mut(0..1), &table, &id)?;
        plain(checked, image, &mut out.slice_mut(1..2), &table, &id)?;
        specialized(stream, image, &mut out.slice_mut(2..3), &table, &id)?;
    }
    guarded(stream, image, &mut out.slice_mut(3..4), &table, &id)?;
    occ_runtime::synchronize(stream)?;
    let results = stream.clone_dtoh(&out)?;
    let registers = load_reverse(stream.context(), image)?.resources().registers;
    // SAFETY: the read is checked. Were it not, the allocation is padded.
    if unsafe { plain(checked, image, &mut out, &table, &stray) }.is_ok() {
        return Err("it has no checked copy".into());
    }
    let is_fused = |index: usize| results[index] != 0.0;
    Ok([
        is_fused(0),
        is_fused(1),
        is_fused(2),
        is_fused(3),
        registers > 32,
    ])
}

fn parts_and_copies_get_the_options_of_nvccs_own_fatbin(stream: Arc<CudaStream>) -> Outcome {
    let test = "parts_and_copies_get_the_options_of_nvccs_own_fatbin";
    if let Some(said) = rerun(test, ("OCC_DEBUG", "log"))? {
        assert_eq!(said.matches("; specialized").count(), 6, "{said}");
        return Ok(());
    }
    let large = format!("{KERNELS}{PADDING}");
    let (major, minor) = stream.context().compute_capability()?;
    let native = format!("{major}{minor}");
    let with_flags = |architectures: &str| {
        let mut build = Build::new();
        build.architectures([architectures]);
        build.flag(FLAGS[0]).flag(FLAGS[1]);
        Some(build)
    };
    let mut wrong = Vec::new();
    for (name, source, build, is_free) in [
        ("no flags", KERNELS, Some(Build::new()), true),
        ("nvcc's own", KERNELS, None, false),
        ("PTX", KERNELS, with_flags(""), false),
        ("large PTX", &large, with_flags(""), false),
        ("older machine code", &large, with_flags("75"), false),
        ("machine code", KERNELS, with_flags(&native), false),
    ] {
        let seen = effects(&stream, compile(source, build.as_ref())?);
        if seen.as_ref().ok() != Some(&[is_free; 5]) {
            wrong.push(format!("{name}: {seen:?}"));
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
    Ok(())
}

fn older_machine_code_leaves_only_what_is_called_to_compile(stream: Arc<CudaStream>) -> Outcome {
    let source = format!("{KERNELS}{PADDING}");
    let image = compile(&source, Some(Build::new().architectures(["80"])))?;
    let module_of = |kernel: Kernel| {
        let mut module = ptr::null_mut();
        // SAFETY: the kernel is loaded, and `module` is a place to write to.
        unsafe { sys::cuFuncGetModule(&mut module, kernel.cu_function()) }.result()?;
        Ok::<_, Box<dyn Error>>(module)
    };
    let ctx = stream.context();
    let parts = [load_square(ctx, image)?, load_reverse(ctx, image)?];
    let [square, reverse] = parts.map(module_of);
    assert_ne!(square?, reverse?);

    let whole = Module::load(ctx, image)?;
    let [square, reverse] = [whole.kernel("square")?, whole.kernel("reverse")?].map(module_of);
    assert_eq!(square?, reverse?);
    Ok(())
}
