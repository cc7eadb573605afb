//! Fatbins as nvcc writes them: what their PTX gives, and where it must not be believed.

use occ_runtime::{Error, LaunchOptions, kernel};
use occ_sim::{Call, KernelSpec, Profile};

use crate::support::{
    process::{alone, stderr_of},
    *,
};

const ITEMS: usize = 1 << 22;

#[kernel(image = image, name = "{entry}", over = x.len(), strict)]
unsafe extern "CUDA" {
    #[kernel(grid_stride)]
    safe fn looping(
        #[host] image: &'static [u8],
        #[host] entry: &str,
        x: &mut [f32],
        #[value(x.len())] n: i32,
    );
}

fn packed(name: &str) -> &'static [u8] {
    let path = format!("tests/data/fatbin/packed-{name}.fatbin");
    std::fs::read(path).unwrap().leak()
}

/// Whether occ gives `entry` a thread for each item in spite of `grid_stride`, as it does if it sees no loop.
fn is_covered(rig: &Rig, name: &str, entry: &str) -> bool {
    let mut x = rig.stream.alloc_zeros(ITEMS).unwrap();
    let options = LaunchOptions::on(&rig.stream).block(256);
    let launch = rig.launched(looping(options, packed(name), entry, &mut x));
    launch.blocks() * launch.threads() >= ITEMS as u64
}

#[test]
fn a_finding_is_made_up_for_and_only_warns_under_strict() {
    let said = stderr_of(&[], || {
        for name in [
            "default", "none", "speed", "size", "cuda12", "specific", "several",
        ] {
            assert!(is_covered(&Rig::h200(), name, "once"), "{name}");
        }
    });
    said.inspect(|said| assert!(said.contains("`grid_stride`; remove that key"), "{said}"));
}

#[test]
fn ptx_that_is_not_the_source_of_what_runs_shows_nothing() {
    for name in ["older-ptx", "specific-code"] {
        assert!(!is_covered(&Rig::h200(), name, "once"), "{name}");
    }
    assert!(is_covered(&Rig::new(Profile::a100()), "older-ptx", "once"));
    assert!(is_covered(&Rig::h200(), "from-older", "loops_from_hopper"));
}

#[test]
fn the_driver_has_the_last_word_on_the_source() {
    // The machine code comes from compute_75, but the driver is made to compile the newer PTX.
    let (older, newer) = (packed("from-older"), packed("large"));
    let members = [&older[16..], &newer[16..]].concat();
    let size = (members.len() as u64).to_le_bytes();
    let image = [&older[..8], &size, &members].concat().leak();
    let copies = || {
        let rig = Rig::h200();
        let checked = LaunchOptions::on(&rig.stream).checked();
        let mut x = rig.stream.alloc_zeros(8).unwrap();
        rig.launched(looping(checked, image, "once", &mut x));
        rig.gpu.calls(Call::ModuleLoad) - 1
    };
    if process::role().is_none() {
        assert_eq!(copies(), 1);
    }
    alone(&[("CUDA_FORCE_PTX_JIT", &"1")], || assert_eq!(copies(), 0));
}

#[test]
fn a_signature_that_only_the_ptx_contradicts_still_runs() {
    const IMAGE: &[u8] = include_bytes!("../data/fatbin/packed-default.fatbin");
    #[kernel(image = IMAGE, name = "once", over = x.len(), strict)]
    unsafe extern "CUDA" {
        safe fn with_bits(x: &mut [f32], n: f32);
        safe fn with_none(x: &mut [f32]);
    }

    let said = stderr_of(&[], || {
        let rig = Rig::h200();
        let mut x = rig.stream.alloc_zeros(8).unwrap();
        rig.launched(with_bits(&rig.stream, &mut x, f32::from_bits(8)));
        let error = rig.refused(with_none(&rig.stream, &mut x));
        assert_error!(error, Error::Signature { .. }, "has 2 parameters");
    });
    said.inspect(|said| assert!(said.contains("parameter 2 of"), "{said}"));
}

#[test]
fn parts_and_copies_keep_the_options_and_never_replace_machine_code() {
    #[kernel(image = "tests/data/fatbin/packed-large.fatbin")]
    unsafe extern "CUDA" {
        #[kernel(over = 1, loader = load_reverse)]
        safe fn reverse(x: &mut [f32]);
        #[kernel(over = 1)]
        safe fn which(arch: &mut [i32]);
    }

    for (profile, loads) in [(Profile::h200(), 2), (Profile::a100(), 1)] {
        let rig = Rig::new(profile);
        which(&rig.stream, &mut rig.stream.alloc_zeros(1).unwrap()).unwrap();
        load_reverse(&rig.ctx).unwrap();
        assert_eq!(rig.gpu.calls(Call::ModuleLoad), loads);
    }

    let rig = Rig::h200();
    rig.gpu.define("reverse", KernelSpec::new().registers(200));
    assert_eq!(load_reverse(&rig.ctx).unwrap().resources().registers, 24);
    // With 200 registers, the copy could not run this block.
    let (stream, mut x) = (&rig.stream, rig.stream.alloc_zeros(40).unwrap());
    let plain = rig.launched(reverse(LaunchOptions::on(stream).block(1024), &mut x));
    let checked = rig.launched(reverse(
        LaunchOptions::on(stream).block(1024).checked(),
        &mut x,
    ));
    assert_ne!(checked.function, plain.function);
}

#[test]
fn a_checker_reads_the_newest_code() {
    const READABLE: &[u8] = include_bytes!("../data/fatbin/packed-default.fatbin");
    const CUBIN_ONLY: &[u8] = include_bytes!("../data/fatbin/packed-older-ptx.fatbin");
    #[kernel(image = READABLE, checker = check_body)]
    unsafe extern "CUDA" {
        #[kernel(name = "once", over = x.len())]
        fn _shared(x: &[f32], n: i32);
    }
    #[kernel(image = CUBIN_ONLY, checker = check_sizes)]
    unsafe extern "CUDA" {
        #[kernel(name = "once", over = x.len())]
        fn _wide(x: &mut [f32], n: i64);
    }

    assert_error!(check_body().unwrap_err(), Error::Finding { .. }, "writes");
    assert_error!(
        check_sizes().unwrap_err(),
        Error::Signature { .. },
        "4 bytes"
    );
}
