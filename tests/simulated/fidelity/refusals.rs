//! The driver's refusals and traps, and the simulator's own controls.

use std::time::Duration;

use cudarc::driver::sys::CUresult::*;
use cudarc::driver::{LaunchConfig, PushKernelArg};
use occ_sim::{Call, Error, Live};

use super::*;

#[test]
fn a_callback_hides_the_fixed_size() {
    let (gpu, ctx) = open(Profile::h200());
    let function = load(gpu, &ctx, "", KernelSpec::new());
    assert_eq!(best_block(&function, None, 40_000, 128), (660, 128));
    assert_eq!(
        best_block(&function, Some(per_thread::<0>), 40_000, 128),
        (2112, 128)
    );
}

#[test]
fn large_shared_memory_needs_the_limit_raised() {
    let (gpu, ctx) = open(Profile::h200());
    let function = load(gpu, &ctx, "", KernelSpec::new());
    let large = Shape {
        smem: 65_536,
        ..SMALL
    };
    assert_eq!(best_block(&function, None, 65_536, 0), (0, 0));
    assert_eq!(
        best_block(&function, Some(per_thread::<128>), 0, 0),
        (660, 352)
    );
    assert_eq!(large.launch(&function), Err(CUDA_ERROR_INVALID_VALUE));

    assert!(function.set_attribute(DYNAMIC_LIMIT, 232_449).is_err());
    raise_limit(&ctx, &function);
    assert_eq!(
        best_block(&function, Some(per_thread::<128>), 0, 0),
        (264, 896)
    );
    assert_eq!(large.launch(&function), Ok(()));

    function.set_attribute(DYNAMIC_LIMIT, 4).unwrap();
    assert_eq!(large.launch(&function), Err(CUDA_ERROR_INVALID_VALUE));
}

#[test]
fn queries_hide_what_launches_enforce() {
    let (gpu, ctx) = open(Profile::h200());
    let required = load(gpu, &ctx, ".reqntid 128", KernelSpec::new());
    assert_eq!(required.max_threads_per_block(), Ok(1024));
    assert_eq!(best_block(&required, None, 0, 0), (264, 1024));
    assert_eq!(
        Shape { block: 64, ..SMALL }.launch(&required),
        Err(CUDA_ERROR_INVALID_VALUE)
    );
    assert_eq!(SMALL.launch(&required), Ok(()));

    let bounded = load(gpu, &ctx, ".maxntid 200", KernelSpec::new());
    assert_eq!(
        bounded.occupancy_max_active_blocks_per_multiprocessor(256, 0, None),
        Ok(8)
    );
    assert_eq!(
        Shape {
            block: 256,
            ..SMALL
        }
        .launch(&bounded),
        Err(CUDA_ERROR_INVALID_VALUE)
    );
}

#[test]
fn launches_past_a_limit_fail() {
    let (gpu, ctx) = open(Profile::h200());
    let function = load(gpu, &ctx, "", KernelSpec::new());
    for grid in [[0, 1], [1, 65_536], [1 << 31, 1]] {
        assert_eq!(
            Shape { grid, ..SMALL }.launch(&function),
            Err(CUDA_ERROR_INVALID_VALUE)
        );
    }
    assert_eq!(
        Shape {
            block: 1025,
            ..SMALL
        }
        .launch(&function),
        Err(CUDA_ERROR_INVALID_VALUE)
    );

    let cooperative = |blocks| {
        Shape {
            grid: [blocks, 1],
            cooperative: true,
            ..SMALL
        }
        .launch(&function)
    };
    assert_eq!(cooperative(2112), Ok(()));
    assert_eq!(
        cooperative(2113),
        Err(CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE)
    );

    let heavy = load(gpu, &ctx, "", KernelSpec::new().registers(128));
    assert_eq!(
        Shape {
            block: 1024,
            ..SMALL
        }
        .launch(&heavy),
        Err(CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES)
    );
    assert_eq!(gpu.take_launches().len(), 1);
}

#[test]
fn a_cluster_must_divide_the_grid_and_match_the_image() {
    let (gpu, ctx) = open(Profile::h200());
    let function = load(
        gpu,
        &ctx,
        ".explicitcluster .reqnctapercluster 4",
        KernelSpec::new(),
    );
    let launch = |blocks, cluster| {
        Shape {
            grid: [blocks, 1],
            cluster,
            ..SMALL
        }
        .launch(&function)
    };
    assert_eq!(launch(8, None), Ok(()));
    assert_eq!(launch(8, Some(4)), Ok(()));
    assert_eq!(launch(6, None), Err(CUDA_ERROR_INVALID_CLUSTER_SIZE));
    assert_eq!(launch(8, Some(2)), Err(CUDA_ERROR_INVALID_CLUSTER_SIZE));
}

#[test]
fn a_function_needs_its_own_context() {
    let (gpu, ctx) = open(Profile::h200());
    let function = load(gpu, &ctx, "", KernelSpec::new());
    let elsewhere =
        std::thread::scope(|scope| scope.spawn(|| SMALL.active_clusters(&function)).join());
    assert_eq!(elsewhere.unwrap(), Err(CUDA_ERROR_INVALID_CONTEXT));
    let _other = open(Profile::h200());
    assert_eq!(SMALL.launch(&function), Err(CUDA_ERROR_INVALID_HANDLE));
}

#[test]
fn a_new_context_has_the_old_address_and_none_of_its_modules() {
    let gpu = Gpu::new(Profile::h200());
    let cycle = || {
        let ctx = CudaContext::new(gpu.ordinal()).unwrap();
        let image = std::ffi::CString::new(ptx("")).unwrap();
        let mut id = 0;
        // SAFETY: the image is a C string, the context is live, and `id` is a valid place.
        unsafe {
            cudarc::driver::result::module::load_data(image.as_ptr().cast()).unwrap();
            sys::cuCtxGetId(ctx.cu_ctx(), &mut id).result().unwrap();
        }
        assert_eq!(gpu.live().modules, 1);
        (ctx.cu_ctx(), id)
    };
    let (first, second) = (cycle(), cycle());
    assert_eq!(first.0, second.0);
    assert_ne!(first.1, second.1);
    assert_eq!(gpu.live(), Live::default());
}

#[test]
fn unclean_ptx_does_not_load() {
    let (gpu, ctx) = open(Profile::h200());
    gpu.reject_instruction("rte");
    let load = |text: String| {
        ctx.load_module(text.into())
            .map(drop)
            .map_err(|error| error.0)
    };
    let clean = ptx("");
    assert_eq!(load(clean.replace('\n', "\r\n")), Ok(()));
    assert_eq!(
        load(format!("\u{feff}{clean}")),
        Err(CUDA_ERROR_INVALID_IMAGE)
    );
    assert_eq!(
        load(format!("// café\n{clean}")),
        Err(CUDA_ERROR_INVALID_PTX)
    );
    assert_eq!(
        load(clean.replace("8.0", "9.9")),
        Err(CUDA_ERROR_UNSUPPORTED_PTX_VERSION)
    );
    assert_eq!(
        load(clean.replace("sm_75", "sm_100")),
        Err(CUDA_ERROR_INVALID_PTX)
    );
    assert_eq!(
        load(clean.replace("ret", "rte")),
        Err(CUDA_ERROR_INVALID_PTX)
    );
}

#[test]
fn the_builder_cannot_be_captured_while_events_are_tracked() {
    let (_, ctx) = open(Profile::h200());
    let stream = ctx.new_stream().unwrap();
    let module = ctx
        .load_module(ptx("").replace("k()", "k(.param .u64 p)").into())
        .unwrap();
    let (function, data) = (
        module.load_function("k").unwrap(),
        stream.alloc_zeros::<u32>(1).unwrap(),
    );
    stream
        .begin_capture(sys::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED)
        .unwrap();
    // SAFETY: the kernel takes one pointer and runs no code.
    let result = unsafe {
        stream
            .launch_builder(&function)
            .arg(&data)
            .launch(LaunchConfig::for_num_elems(1))
    };
    assert_eq!(result.unwrap_err().0, CUDA_ERROR_STREAM_CAPTURE_ISOLATION);
}

#[test]
fn a_launch_has_its_effect_and_its_duration() {
    let (gpu, ctx) = open(Profile::h200());
    let spec = KernelSpec::new()
        .effect(|run| {
            let addend = run.launch.integer(1) as u32;
            run.words(0, 2).iter_mut().for_each(|word| *word += addend);
        })
        .duration(|launch| Duration::from_millis(launch.blocks()));
    gpu.define("k", spec);
    let module = ctx
        .load_module(
            ptx("")
                .replace("k()", "k(.param .u64 p, .param .u32 n)")
                .into(),
        )
        .unwrap();
    let (function, stream) = (module.load_function("k").unwrap(), ctx.default_stream());
    let mut data = stream.clone_htod(&[1u32, 2]).unwrap();

    let mut builder = stream.launch_builder(&function);
    builder
        .arg(&mut data)
        .arg(&5u32)
        .record_kernel_launch(sys::CUevent_flags::CU_EVENT_DEFAULT);
    // SAFETY: the arguments are the kernel's, and its effect checks its bounds.
    let (start, end) = unsafe { builder.launch(LaunchConfig::for_num_elems(3000)) }
        .unwrap()
        .unwrap();
    assert_eq!(start.elapsed_ms(&end), Ok(3.0));
    assert_eq!(stream.clone_dtoh(&data).unwrap(), [6, 7]);
}

#[test]
fn an_injected_failure_hits_one_call_on_one_device() {
    let (other, _other_ctx) = open(Profile::h200());
    other.fail_all(Call::Launch, Error::Unknown);
    let (gpu, ctx) = open(Profile::h200());
    let function = load(gpu, &ctx, "", KernelSpec::new());
    gpu.fail_nth(Call::Launch, 2, Error::LaunchFailed);
    let results = [(); 3].map(|()| SMALL.launch(&function));
    assert_eq!(results, [Ok(()), Err(CUDA_ERROR_LAUNCH_FAILED), Ok(())]);
    assert_eq!((gpu.calls(Call::Launch), other.calls(Call::Launch)), (3, 0));
}
