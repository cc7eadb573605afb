//! Machines with no driver, no GPU or an older driver. A process has one driver, so each test has its own.

use cudarc::driver::CudaContext;
use occ_runtime::{Error, Kernel, Module, context, device_count, kernel, sm_count};
use occ_sim::Call;

use crate::support::process::{Scratch, alone};
use crate::support::*;

#[kernel(name = "count", over = 1)]
unsafe fn count_wide(n: u64);

#[kernel(name = "count", over = 1)]
unsafe fn count(n: u32);

#[test]
fn no_driver_library_is_an_error() {
    // The loader gives up at the first file of a name, so empty ones hide an installed driver.
    let decoys = Scratch::new();
    for name in ["cuda", "nvcuda"]
        .into_iter()
        .flat_map(cudarc::get_lib_name_candidates)
    {
        std::fs::write(decoys.path().join(name), "").unwrap();
    }
    let mut folders = vec![decoys.path().to_owned()];
    folders.extend(
        std::env::var_os("LD_LIBRARY_PATH")
            .iter()
            .flat_map(std::env::split_paths),
    );
    alone(
        &[("LD_LIBRARY_PATH", &std::env::join_paths(folders).unwrap())],
        || {
            assert_error!(
                device_count().unwrap_err(),
                Error::NoDriver,
                "no CUDA driver"
            );
            assert_error!(context(0).unwrap_err(), Error::NoDriver);
        },
    );
}

#[test]
fn no_gpu_is_an_error() {
    alone(&[("OCC_SIM_DEVICES", &"")], || {
        occ_sim::install();
        assert_eq!(device_count().unwrap(), 0);
        assert_error!(
            context(0).unwrap_err(),
            Error::NoDevice { count: 0, .. },
            "no GPU"
        );
    });
}

#[test]
fn a_preloaded_simulator_shows_the_named_devices() {
    alone(
        &[
            ("LD_PRELOAD", &occ_sim::library_path()),
            ("OCC_SIM_DEVICES", &"t4,h200"),
        ],
        || {
            let grids = [0, 1].map(|gpu| {
                striding(&context(gpu).unwrap().default_stream(), LARGE)
                    .unwrap()
                    .grid
                    .x
            });
            assert_eq!(grids, [40, 264]);
            assert_error!(
                context(2).unwrap_err(),
                Error::NoDevice {
                    ordinal: 2,
                    count: 2,
                    ..
                }
            );
        },
    );
}

#[test]
fn a_driver_before_cuda_12_is_an_error() {
    alone(
        &[
            ("OCC_SIM_VERSION", &"11080"),
            ("OCC_SIM_HIDE", &"cuCtxGetId,cuGetProcAddress_v2"),
        ],
        || {
            occ_sim::install();
            assert_error!(
                context(0).unwrap_err(),
                Error::OldDriver {
                    version: (11, 8),
                    ..
                },
                "11.8",
                "12.0"
            );
            let ctx = CudaContext::new(0).unwrap();
            assert_error!(
                covering(&ctx.default_stream(), 1).unwrap_err(),
                Error::OldDriver { .. }
            );
            assert_error!(
                Module::load(&ctx, SHAPES).unwrap_err(),
                Error::OldDriver { .. }
            );
            assert_error!(sm_count(&ctx).unwrap_err(), Error::OldDriver { .. });
        },
    );
}

/// Everything that has a newer entry point behind it.
fn works_by_the_older_paths() {
    let rig = Rig::h200();
    assert_eq!(sm_count(&rig.ctx).unwrap(), SMS);
    assert_eq!(rig.gpu.calls(Call::ContextResource), 0);

    let (ptx, fat) = (
        rig.module(SIGNATURES),
        Module::load(&rig.ctx, fatbin(&[SIGNATURES])).unwrap(),
    );
    assert_eq!(fat.entries(), [""; 0]);
    assert_error!(
        rig.refused(fat.kernel("cuont")),
        Error::Entry { .. },
        "cuont"
    );
    let function = rig
        .ctx
        .load_module(SIGNATURES.into())
        .unwrap()
        .load_function("count")
        .unwrap();
    let wrapped = Kernel::from_cudarc(&rig.ctx, function).unwrap();
    // SAFETY: the kernel does nothing, and the wrong binding is refused.
    unsafe {
        assert_error!(
            rig.refused(count_wide(&rig.stream, &ptx, 1)),
            Error::Signature { .. }
        );
        assert_eq!(rig.launched(count(&rig.stream, &fat, 7)).integer(0), 7);
        assert_eq!(rig.launched(count(&rig.stream, &wrapped, 7)).integer(0), 7);
    }
}

#[test]
fn cuda_12_0_takes_the_older_paths() {
    alone(&[("OCC_SIM_VERSION", &"12000")], || {
        works_by_the_older_paths();
    });
}

#[test]
fn a_new_driver_that_lacks_entry_points_takes_the_older_paths() {
    let hidden = "cuFuncGetParamInfo,cuFuncGetName,cuCtxGetDevResource";
    alone(&[("OCC_SIM_HIDE", &hidden)], || {
        works_by_the_older_paths();
    });
}
