//! Images that are unclean, too new, or no images at all.

use occ_runtime::{Error, Module, kernel};
use occ_sim::{Call, Profile};

use crate::support::*;

const CUBIN: &[u8] = include_bytes!("../data/cubin/resources-sm90.cubin");

#[kernel(image = image, name = "exactly_128", over = 1000)]
unsafe fn embedded(#[host] image: &'static [u8]);

#[kernel(name = "exactly_128", over = 1000)]
unsafe fn loaded();

#[kernel(image = "tests/simulated/kernels/hopper.ptx", over = 1)]
unsafe fn in_fours();

#[test]
fn unclean_text_launches_as_the_clean_file_does() {
    let rig = Rig::h200();
    let variants = [
        SHAPES.replace('\n', "\r\n").into_bytes(),
        format!("\u{feff}{SHAPES}").into_bytes(),
        format!("// Écrit à Besançon\n{SHAPES}/* ± */").into_bytes(),
        [b"// Latin-1: \xe9\n", SHAPES.as_bytes()].concat(),
        format!("{SHAPES}\0").into_bytes(),
    ];
    // SAFETY: the kernel does nothing.
    unsafe {
        let clean = rig.planned(embedded(&rig.stream, SHAPES.as_bytes()));
        for image in variants {
            assert_eq!(
                rig.planned(loaded(
                    &rig.stream,
                    &Module::load(&rig.ctx, &image).unwrap()
                )),
                clean
            );
            assert_eq!(rig.planned(embedded(&rig.stream, image.leak())), clean);
        }
    }
}

#[test]
fn the_driver_sees_only_the_given_part_of_a_longer_text() {
    let rig = Rig::h200();
    rig.gpu.reject_instruction("beyond");
    let text = format!("{SHAPES}.entry later() {{ beyond; }}");
    assert_eq!(rig.module(&text[..SHAPES.len()]).entries().len(), 5);
}

#[test]
fn what_is_no_image_is_named_and_never_reaches_the_driver() {
    let rig = Rig::h200();
    let fat = fatbin(&[SHAPES]);
    let cases: [(&[u8], &str); 7] = [
        (
            b"#include <cuda.h>\nextern \"C\" __global__ void plain() {}\n",
            "CUDA C++",
        ),
        (b"", "empty"),
        (
            b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 12\n",
            "Git LFS",
        ),
        (b"kernels/shapes.ptx", "file name"),
        (&CUBIN[..CUBIN.len() / 2], "cut-off cubin"),
        (&CUBIN[..20], "cut-off cubin"),
        (&fat[..fat.len() - 8], "cut-off fatbin"),
    ];
    for (image, looks_like) in cases {
        assert_error!(
            Module::load(&rig.ctx, image).unwrap_err(),
            Error::Image { .. },
            looks_like
        );
        // SAFETY: nothing is launched.
        let error = unsafe { embedded(&rig.stream, image.to_vec().leak()) }.unwrap_err();
        assert_error!(error, Error::Image { .. }, "embedded", looks_like);
    }
    assert_eq!(rig.gpu.calls(Call::ModuleLoad), 0);
}

#[test]
fn ptx_newer_than_the_driver_gives_both_versions() {
    let rig = Rig::h200();
    let error = rig.refused(Module::load(
        &rig.ctx,
        SHAPES.replace(".version 8.0", ".version 9.9"),
    ));
    assert_error!(
        error,
        Error::PtxVersion {
            version: (9, 9),
            driver: (13, 0),
            ..
        },
        "9.9",
        "13.0",
        "'9.0'"
    );
}

#[test]
fn a_typo_gives_the_jit_log() {
    let rig = Rig::h200();
    rig.gpu.reject_instruction("rte");
    let error = rig.refused(Module::load(
        &rig.ctx,
        SHAPES.replace("plain() { ret", "plain() { rte"),
    ));
    assert_error!(
        error,
        Error::Load { .. },
        "INVALID_PTX",
        "line 7",
        "known instruction: 'rte'"
    );
}

#[test]
fn cleaning_keeps_the_line_numbers_of_the_log() {
    let rig = Rig::h200();
    rig.gpu.reject_instruction("rte");
    let image = format!(
        "\u{feff}/* é\r\n è */\r\n{}",
        SHAPES.replace("plain() { ret", "plain() { rte")
    );
    assert_error!(
        rig.refused(Module::load(&rig.ctx, image)),
        Error::Load { .. },
        "line 9"
    );
}

#[test]
fn an_image_for_a_newer_gpu_names_both() {
    let rig = Rig::new(Profile::a100());
    // SAFETY: nothing is launched.
    let error = rig.refused(unsafe { in_fours(&rig.stream) });
    assert_error!(error, Error::Load { .. }, "hopper.ptx", "sm_90", "sm_80");
    assert_error!(
        rig.refused(Module::load(&rig.ctx, CUBIN)),
        Error::Load { .. },
        "sm_90",
        "sm_80"
    );
}

#[test]
fn a_cubin_loads_from_any_address() {
    let rig = Rig::h200();
    let shifted = [&[0], CUBIN].concat();
    let module = Module::load(&rig.ctx, &shifted[1..]).unwrap();
    let entries = module.entries();
    assert!(!entries.is_empty());
    for entry in entries {
        assert!(
            module
                .kernel(&entry)
                .unwrap()
                .resources()
                .barriers
                .is_some(),
            "{entry}"
        );
    }
}
