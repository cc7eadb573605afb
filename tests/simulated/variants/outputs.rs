//! A variant must write what the first one does.

use half::{bf16, f16};
use occ_runtime::{KernelArg, KernelType};

use super::*;

#[derive(KernelArg)]
struct Wrapped<'a> {
    data: &'a mut CudaSlice<f32>,
}

#[kernel(image = PTX, name = "add_{width}", tune(width = [1, 4]), over = 2, block = 64)]
unsafe extern "CUDA" {
    fn typed<T: KernelType>(data: &mut [T], #[value(0)] n: i32, #[value(3)] depth: u32);

    fn erased(data: &mut [_], #[value(0)] n: i32, #[value(3)] depth: u32);

    fn wrapped(data: Wrapped<'_>, #[value(0)] n: i32, #[value(3)] depth: u32);

    #[kernel(tolerance = tolerance)]
    fn tolerant(
        data: &mut [f32],
        #[value(0)] n: i32,
        #[value(3)] depth: u32,
        #[host] tolerance: f64,
    );

    #[kernel(name = "store_{width}")]
    fn store(data: &mut [u32]);
}

/// Whether the faster variant is used, where it writes `found` and the first `expected`.
fn is_kept<T: KernelType + Copy>(
    expected: [T; 2],
    found: [T; 2],
    call: impl Fn(&Rig, &mut CudaSlice<T>) -> Result<Plan>,
) -> bool {
    let rig = Rig::h200();
    for (entry, values, time) in [("add_1", expected, 20), ("add_4", found, 10)] {
        // SAFETY: these are numbers, with no padding.
        let bytes = unsafe { values.align_to::<u8>() }.1.to_vec();
        let write = move |run: &mut occ_sim::Running| {
            run.bytes(run.launch.integer(0), bytes.len())
                .copy_from_slice(&bytes)
        };
        rig.gpu.define(
            entry,
            KernelSpec::new()
                .effect(write)
                .duration(move |_| Duration::from_secs(time)),
        );
    }
    let plan = call(&rig, &mut rig.stream.clone_htod(&expected).unwrap());
    chose(&rig, plan).1 == BEST
}

#[test]
fn each_float_has_its_own_tolerance_and_other_types_have_none() {
    fn check<T: KernelType + Copy>(number: fn(f64) -> T, near: f64, far: f64) {
        for (error, expected) in [(near, true), (far, false)] {
            let (first, other) = ([100.0, 0.0].map(number), [100.0, 100.0 * error].map(number));
            // SAFETY: the simulated kernels write two elements.
            let kept = unsafe {
                [
                    is_kept(first, other, |rig, data| typed(&rig.stream, data)),
                    is_kept(first, other, |rig, data| erased(&rig.stream, data)),
                ]
            };
            assert_eq!(kept, [expected; 2], "{} with {error}", T::SUFFIX);
        }
    }
    alone(&[], || {
        check(|it| it, 0.9e-9, 1.1e-9);
        check(|it| it as f32, 0.9e-4, 1.1e-4);
        check(f16::from_f64, 3.9e-3, 4.1e-3);
        check(bf16::from_f64, 2.9e-2, 3.1e-2);
        check(float8::F8E4M3::from_f64, 0.1, 0.2);
        check(float8::F8E5M2::from_f64, 0.2, 0.3);
        check(|it| (it * 1e6) as u32, 0.0, 2e-8);
    });
}

#[test]
fn the_key_sets_the_tolerance_and_a_struct_hides_no_output() {
    alone(&[], || {
        // SAFETY: the simulated kernels write two elements.
        unsafe {
            let with = |tolerance, found| {
                is_kept([10.0, 1.0], [10.0, found], |rig, data| {
                    tolerant(&rig.stream, data, tolerance)
                })
            };
            assert!(with(0.1, 1.9) && !with(0.1, 2.1) && !with(0.0, 1.000001));
            assert!(!with(1e9, f32::NAN) && with(f64::INFINITY, f32::NAN));

            let inside = |found| {
                is_kept([10.0, 1.0], [10.0, found], |rig, data| {
                    wrapped(&rig.stream, Wrapped { data })
                })
            };
            assert!(inside(1.0001) && !inside(1.01));

            let rig = h200();
            let refused = tolerant(&rig.stream, &mut rig.stream.alloc_zeros(2).unwrap(), -1.0);
            assert_error!(
                rig.refused(refused),
                Error::Value { .. },
                "`tolerance`",
                "0 or more"
            );
        }
    });
}

#[test]
fn a_wrong_variant_is_reported_once_and_never_timed() {
    let said = stderr_of(&[], || {
        let rig = h200();
        let wrong = KernelSpec::new().effect(|run| {
            let stages = run.launch.integer(2);
            let words = run.words(0, ITEMS);
            words.iter_mut().for_each(|word| *word += 1);
            words[700] += u32::from(stages == 3);
        });
        rig.gpu.define(
            "add_4",
            wrong.duration(|launch| Duration::from_secs(usual(launch))),
        );
        let mut data = rig.upload(&[5; ITEMS]);
        for _ in 0..3 {
            add(&rig.stream, &mut data).unwrap();
        }
        let launches = Vec::from_iter(rig.gpu.take_launches().iter().map(variant));
        assert_eq!(launches.iter().filter(|&&it| it == BEST).count(), 1);
        assert_eq!(
            (launches.last(), rig.download(&data)),
            (Some(&(4, 2)), vec![8; ITEMS])
        );
    });
    let expected = "occ: `add` drops its variant width=4 stages=3, whose outputs differ from those of width=1 stages=2: \
                    element 700 of `data` has other bits\n";
    assert!(
        said.as_ref().is_none_or(|said| said == expected),
        "{said:?}"
    );
}

#[test]
fn old_contents_do_not_hide_an_element_that_a_variant_leaves_out() {
    alone(&[], || {
        let rig = Rig::h200();
        for (entry, words, time) in [("store_1", 3, 20), ("store_4", 2, 10)] {
            let spec = KernelSpec::new().effect(move |run| run.words(0, words).fill(7));
            rig.gpu
                .define(entry, spec.duration(move |_| Duration::from_secs(time)));
        }
        let mut data = rig.upload(&[7, 7, 7, 9]);
        // SAFETY: the simulated kernels stay within `data`.
        unsafe { store(&rig.stream, &mut data) }.unwrap();
        assert_eq!(rig.gpu.take_launches().last().unwrap().entry, "store_1");
        assert_eq!(rig.download(&data), [7, 7, 7, 9]);
    });
}

#[test]
fn a_checked_call_that_fails_leaves_no_output_blank() {
    alone(&[], || {
        let rig = Rig::h200();
        let mut data = rig.upload(&[7, 7, 7, 9]);
        rig.gpu.fail_all(Call::Launch, occ_sim::Error::OutOfMemory);
        // SAFETY: nothing runs.
        unsafe { store(LaunchOptions::on(&rig.stream).checked(), &mut data) }.unwrap_err();
        assert_eq!(rig.download(&data), [7, 7, 7, 9]);
    });
}
