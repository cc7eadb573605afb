//! Puts the simulator in the driver's place.

use std::path::PathBuf;
use std::sync::Once;

use libloading::Library;

use crate::exports::{LOCAL, Table};

/// The shared library that cargo built beside the running test, for `LD_PRELOAD`.
pub fn library_path() -> PathBuf {
    let test = std::env::current_exe().expect("a test knows its own path");
    test.with_file_name(libloading::library_filename("occ_sim"))
}

/// Makes the simulator the driver of this process. Call it before cudarc's first call.
///
/// The test and the shared library each hold a copy of this crate. The library is told to forward
/// every call to the test's copy, so that there is one machine, which the test controls in Rust.
pub fn install() {
    static INSTALL: Once = Once::new();
    INSTALL.call_once(|| {
        // SAFETY: the file is this crate, which runs no code when it is loaded.
        let library = unsafe { Library::new(library_path()) };
        let library = Box::leak(Box::new(
            library.expect("cargo builds the simulator's library"),
        ));
        // SAFETY: this is the signature of `occ_sim_forward_to`.
        let forward = unsafe { library.get::<extern "C" fn(&'static Table)>("occ_sim_forward_to") };
        forward.expect("the simulator exports its hook")(&LOCAL);
    });
}
