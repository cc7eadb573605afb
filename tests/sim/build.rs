//! Gives the shared library the driver's `soname`.

fn main() {
    // The loader answers `dlopen("libcuda.so")` with any open library of that soname. The file
    // keeps its own name: cargo puts its folder on the library path, where it would hide a real GPU.
    if std::env::var("CARGO_CFG_TARGET_OS").is_ok_and(|os| os == "linux") {
        println!("cargo::rustc-cdylib-link-arg=-Wl,-soname,libcuda.so");
    }
    println!("cargo::rerun-if-changed=build.rs");
}
