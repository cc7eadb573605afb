//! The host's side of `init`, `nan` and `#[out]`. No kernel runs here, so nothing is found.

use cudarc::driver::{result, sys};
use half::bf16;
use occ_runtime::{LaunchOptions, Origin, Pool, RawBuffer, hold, kernel};
use occ_sim::{Call, Error as DriverError, KernelSpec, Launch};

use crate::support::process::{alone, stderr_of};
use crate::support::*;

#[kernel(image = "tests/gpu/kernels/contents.ptx", name = "ratio", over = y.len(), requires = x.len() == y.len())]
unsafe extern "CUDA" {
    safe fn in_out(x: &[f32], y: &mut [f32], #[value(y.len())] n: i32);
    safe fn out(x: &[f32], #[out] y: &mut [f32], #[value(y.len())] n: i32);
    #[kernel(tune)]
    safe fn tuned_in_out(x: &[f32], y: &mut [f32], #[value(y.len())] n: i32);
    #[kernel(tune)]
    safe fn tuned_out(x: &[f32], #[out] y: &mut [f32], #[value(y.len())] n: i32);
}

/// How many shadows were scanned since the last call.
fn scans(rig: &Rig) -> usize {
    let launches = rig.gpu.take_launches();
    launches.iter().filter(|it| it.entry == "occ_scan").count()
}

#[test]
fn only_init_gives_an_out_buffer_a_shadow() {
    let rig = Rig::h200();
    let on = LaunchOptions::on(&rig.stream);
    let [x, mut y] = [(); 2].map(|()| rig.stream.alloc_zeros(1000).unwrap());
    for (options, shadows) in [
        (on, 0),
        (on.checked(), 0),
        (on.find_nan(), 0),
        (on.find_uninitialized(), 1),
        (on.find_uninitialized().find_nan(), 1),
    ] {
        let calls = rig.gpu.calls_during(|| {
            out(options, &x, &mut y).unwrap();
            in_out(options, &x, &mut y).unwrap();
        });
        let count = |call| calls.get(&call).map_or(0, |&it| it as usize);
        assert_eq!(
            [scans(&rig), count(Call::Alloc), count(Call::Free)],
            [shadows; 3]
        );
    }
}

#[test]
fn a_pools_buffer_has_a_shadow_until_something_may_have_written_it() {
    alone(&[("OCC_DEBUG", &"init")], || {
        let rig = Rig::untracked();
        let (stream, pool) = (&rig.stream, Pool::new(&rig.stream));
        let x = pool.zeros(1000).unwrap();
        let has_shadow = |write: &dyn Fn(&mut occ_runtime::Pooled<f32>)| {
            // SAFETY: any bytes are a float.
            let mut y = unsafe { pool.alloc(1000) }.unwrap();
            write(&mut y);
            rig.gpu.take_log();
            in_out(stream, &x, &mut y).unwrap();
            scans(&rig) == 1
        };
        assert!(has_shadow(&|_| {}));
        assert!(has_shadow(&|y| stream
            .memset_zeros(&mut y.slice_mut(1..))
            .unwrap()));
        assert!(has_shadow(&|y| hold(stream, y, |_| Ok(())).unwrap()));
        assert!(!has_shadow(&|y| stream.memset_zeros(y).unwrap()));
        assert!(!has_shadow(&|y| hold(stream, y, |y| Ok(
            stream.memset_zeros(y)?
        ))
        .unwrap()));
        assert!(!has_shadow(&|y| pool.copy(y, &x).unwrap()));
        assert!(!has_shadow(&|y| *y = pool.zeros(1000).unwrap()));
        assert!(!has_shadow(
            &|y| _ = capture(stream, || _ = in_out(stream, &x, y).unwrap())
        ));
    });
}

#[test]
fn running_out_of_shadow_memory_is_said_once() {
    #[kernel(image = "tests/gpu/kernels/contents.ptx", over = 1000, block = 128)]
    unsafe fn stale_parts(
        x: &[f32],
        #[out] out: &mut [f32],
        #[value(1000)] n: i32,
        #[value(0)] wrong: i32,
    );

    let Some(said) = stderr_of(&[("OCC_DEBUG", &"init")], || {
        let rig = Rig::h200();
        let [x, mut y] = [(); 2].map(|()| rig.stream.alloc_zeros(1024).unwrap());
        rig.gpu.fail_all(Call::Alloc, DriverError::OutOfMemory);
        for _ in 0..2 {
            // SAFETY: the buffers are long enough.
            rig.launched(unsafe { stale_parts(&rig.stream, &x, &mut y) });
        }
    }) else {
        return;
    };
    assert_eq!(
        said,
        "occ: `stale_parts` is checked only in part: `init` takes `out` for written, because it ran out of shadow memory\n\
         occ: `stale_parts` is checked only in part: `init` ran out of shadow memory, and follows the shared memory of only \
         the first 0 blocks\n"
    );
}

#[test]
fn a_bounded_call_keeps_its_guard_where_a_checked_copy_would_test_less() {
    #[kernel(name = "{entry}", over = out.len(), bounded, allow(types))]
    fn guarded(
        #[host] entry: &str,
        x: &[f32],
        ids: &[i32],
        out: &mut [f32],
        #[value(out.len())] n: i32,
        #[value(0)] at: i32,
    );

    let Some(said) = stderr_of(&[("OCC_DEBUG", &"nan")], || {
        let rig = Rig::h200();
        let [x, mut y] = [(); 2].map(|()| rig.stream.alloc_zeros(1000).unwrap());
        let ids = rig.stream.alloc_zeros(1000).unwrap();
        let strays = rig.module(include_str!("../../gpu/kernels/strays.ptx"));
        let bounded = rig.module(include_str!("../../gpu/kernels/bounded.ptx"));
        for (module, entry, finds_nan) in [
            (&strays, "gather", true),
            (&bounded, "own_array", true),
            (&strays, "sines", true),
            (&bounded, "callers_array", false),
        ] {
            let launch = rig.launched(guarded(&rig.stream, module, entry, &x, &ids, &mut y));
            let copy = rig.gpu.image_of(&launch);
            assert_eq!(copy.contains("occ_shadows"), finds_nan, "{entry}");
            assert_eq!(copy.contains("occ_bounds"), !finds_nan, "{entry}");
        }
    }) else {
        return;
    };
    assert_eq!(
        said,
        "occ: `guarded (callers_array)` is checked only for stray accesses, because only its guarded copy can keep it in bounds\n"
    );
}

/// The last of the bounds that a checked copy was given: the first address at which an access may start, and how many there are.
fn last_bounds(launch: &Launch) -> [u64; 2] {
    let (mut module, mut address, mut bytes) = (std::ptr::null_mut(), 0, 0);
    // SAFETY: the copy is still loaded, and the vector is as long as its variable.
    unsafe {
        (sys::cuFuncGetModule(&mut module, launch.function as _).result()).unwrap();
        let name = c"occ_table".as_ptr();
        (sys::cuModuleGetGlobal_v2(&mut address, &mut bytes, module, name).result()).unwrap();
        let mut table = vec![0; bytes / 8];
        result::memcpy_dtoh_async(&mut table, address, launch.stream as _).unwrap();
        *table.last_chunk().unwrap()
    }
}

#[test]
fn a_word_may_reach_past_a_buffer_of_bytes_only_without_bounded() {
    #[kernel(image = "tests/gpu/kernels/strays.ptx", name = "set_bytes", over = bytes.len(), allow(types))]
    unsafe extern "CUDA" {
        safe fn trusted(bytes: &mut [u8], #[value(bytes.len())] n: i32);
        #[kernel(bounded)]
        safe fn guarded(bytes: &mut [u8], #[value(bytes.len())] n: i32);
    }

    let rig = Rig::h200();
    let on = LaunchOptions::on(&rig.stream);
    let mut bytes = rig.stream.alloc_zeros::<u8>(16).unwrap();
    let start = address_of(&bytes);
    let view = &mut bytes.slice_mut(1..10);
    for options in [on.find_nan(), on.find_uninitialized(), on.find_races()] {
        assert_eq!(
            last_bounds(&rig.launched(trusted(options, view))),
            [start, 9]
        );
        assert_eq!(
            last_bounds(&rig.launched(guarded(options, view))),
            [start + 1, 6]
        );
    }
}

#[test]
fn the_tuner_saves_an_out_buffer_that_is_also_an_input() {
    alone(&[], || {
        let rig = Rig::h200();
        let adds_one = KernelSpec::new().effect(|run| run.words(1, 1)[0] = run.words(0, 1)[0] + 1);
        rig.gpu.define("ratio", adds_one);
        let mut y = rig.stream.alloc_zeros::<f32>(100_000).unwrap();
        // SAFETY: `y` outlives the launch, and each thread reads only the element that it then writes.
        let x = unsafe { RawBuffer::new(address_of(&y), y.len()) };
        let plan = tuned_out(&rig.stream, &x, &mut y).unwrap();
        assert_eq!(plan.origin, Origin::Measured);
        assert_eq!(rig.stream.clone_dtoh(&y).unwrap()[0].to_bits(), 1);
    });
}

#[test]
fn the_tuner_saves_no_out_buffer() {
    alone(&[], || {
        let rig = Rig::h200();
        let [x, mut y] = [(); 2].map(|()| rig.stream.alloc_zeros(100_000).unwrap());
        let allocations = rig.gpu.calls(Call::Alloc);
        tuned_out(&rig.stream, &x, &mut y).unwrap();
        assert!(rig.gpu.take_launches().len() > 1);
        assert_eq!(rig.gpu.calls(Call::Alloc), allocations);
        tuned_in_out(&rig.stream, &x.slice(..1000), &mut y.slice_mut(..1000)).unwrap();
        assert!(rig.gpu.calls(Call::Alloc) > allocations);
    });
}

#[test]
fn a_sum_in_halves_gets_the_largest_block_that_its_keys_allow() {
    #[kernel(image = "tests/gpu/kernels/contents.ptx", name = "{entry}", over = sums.len(), items_per_block = 1)]
    unsafe extern "CUDA" {
        #[kernel(max_block = most, requires = |plan| plan.block.x != but)]
        safe fn sums(
            #[host] entry: &str,
            #[host] most: u32,
            #[host] but: u32,
            x: &[bf16],
            sums: &mut [f32],
            #[value(65536)] cols: i32,
        );
        #[kernel(tune, max_block = 1024)]
        safe fn tuned(#[host] entry: &str, x: &[bf16], sums: &mut [f32], #[value(65536)] cols: i32);
    }

    alone(&[], || {
        let rig = Rig::h200();
        let (x, mut y) = (
            rig.stream.alloc_zeros(1).unwrap(),
            rig.stream.alloc_zeros(8192).unwrap(),
        );
        let mut plan = |entry, most, but| sums(&rig.stream, entry, most, but, &x, &mut y).unwrap();
        for entry in ["sums_in_bf16", "sums_in_shared"] {
            let usual = plan(entry, 65536, 0);
            assert!(
                usual.reason().to_string().contains("16-bit floats"),
                "{entry}"
            );
            let blocks = [usual, plan(entry, 256, 0), plan(entry, 1024, 1024)].map(|it| it.block.x);
            assert_eq!(blocks, [1024, 256, 992], "{entry}");
        }
        assert!(plan("sums_in_f32", 65536, 0).block.x < 1024);

        rig.gpu.take_log();
        tuned(&rig.stream, "sums_in_bf16", &x, &mut y).unwrap();
        assert!(rig.gpu.take_launches().iter().all(|it| it.block[0] == 1024));
    });
}
