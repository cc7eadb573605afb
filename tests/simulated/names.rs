//! Finding a binding's entry.

use std::fmt;

use cudarc::driver::DeviceRepr;
use occ_runtime::{Error, KernelType, Module, kernel};
use occ_sim::{Call, Profile};

use crate::support::*;

#[repr(C)]
struct Rgba([u8; 4]);

// SAFETY: plain data with C's layout.
unsafe impl DeviceRepr for Rgba {}

impl KernelType for Rgba {
    const SUFFIX: &'static str = "rgba";
}

#[derive(Clone, Copy)]
pub enum Mask {
    Causal,
    Full,
}

impl fmt::Display for Mask {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Causal => "causal",
            Self::Full => "full",
        })
    }
}

#[kernel(image = "tests/simulated/kernels/signatures.ptx", over = 1)]
unsafe extern "CUDA" {
    #[kernel(name = "fill_{T}")]
    pub safe fn fill<T: KernelType>(data: Option<&mut [T]>, value: T);

    #[kernel(name = "attend_{head_dim}_{mask}", loader = load_attend)]
    pub safe fn attend(#[host] head_dim: usize, #[host] mask: Mask);

    #[kernel(name = "attend_{DIM}_causal")]
    safe fn attend_const<const DIM: usize>();

    #[kernel(name = "scale<float, 2>")]
    safe fn demangled(factor: f32);

    #[kernel(name = "_Z5scaleIfLi2EEvT_")]
    safe fn mangled(factor: f32);

    #[kernel(name = "scale<{T}, {N}>")]
    safe fn templated<T: KernelType, const N: usize>(factor: T);
}

#[kernel(name = "{entry}", over = 1)]
unsafe fn by_name(#[host] entry: &str);

mod reexported {
    pub use occ_runtime as launcher;
}

#[kernel(crate = reexported::launcher, image = SHAPES, over = 1)]
unsafe fn plain();

fn launched_entries(rig: &Rig) -> Vec<String> {
    let launches = rig.gpu.take_launches().into_iter();
    launches.map(|launch| launch.entry).collect()
}

#[test]
fn the_entry_is_named_after_the_function_by_default() {
    let rig = Rig::h200();
    // SAFETY: the kernel does nothing.
    assert_eq!(rig.launched(unsafe { plain(&rig.stream) }).entry, "plain");
}

#[test]
fn each_type_has_its_own_entry() {
    let rig = Rig::h200();
    for _ in 0..2 {
        // These have one size, so only the name tells them apart.
        assert_eq!(
            rig.launched(fill(&rig.stream, None, 1f32)).entry,
            "fill_f32"
        );
        assert_eq!(
            rig.launched(fill(&rig.stream, None, 1u32)).entry,
            "fill_u32"
        );
        assert_eq!(
            rig.launched(fill(&rig.stream, None, Rgba([1, 2, 3, 4])))
                .entry,
            "fill_rgba"
        );
        assert_eq!(
            rig.launched(fill(&rig.stream, None, 1f64)).args[1],
            1f64.to_le_bytes()
        );
    }
    assert_eq!(rig.gpu.calls(Call::ModuleLoad), 1);
}

#[test]
fn each_instantiation_is_checked() {
    let rig = Rig::h200();
    rig.launched(fill(&rig.stream, None, 1u32));
    assert_error!(
        rig.refused(fill(&rig.stream, None, 1i32)),
        Error::Signature { .. },
        "fill_i32",
        "8 bytes",
        "`i32`"
    );
    assert_error!(
        rig.refused(fill(&rig.stream, None, 1u8)),
        Error::Entry { .. },
        "fill_u8",
        "fill_u32"
    );
}

#[test]
fn values_and_constants_go_into_a_name() {
    let rig = Rig::h200();
    for _ in 0..2 {
        assert_eq!(
            rig.launched(attend(&rig.stream, 64, Mask::Causal)).entry,
            "attend_64_causal"
        );
        assert_eq!(
            rig.launched(attend(&rig.stream, 64, Mask::Full)).entry,
            "attend_64_full"
        );
        assert_eq!(
            rig.launched(attend(&rig.stream, 128, Mask::Causal)).entry,
            "attend_128_causal"
        );
        assert_eq!(
            rig.launched(attend_const::<64>(&rig.stream)).entry,
            "attend_64_causal"
        );
        assert_eq!(
            rig.launched(attend_const::<128>(&rig.stream)).entry,
            "attend_128_causal"
        );
    }
}

#[test]
fn a_loader_takes_the_values_in_the_name() {
    let rig = Rig::h200();
    assert_eq!(
        load_attend(&rig.ctx, 64, Mask::Full).unwrap().name(),
        "attend_64_full"
    );
}

#[test]
fn a_cpp_name_may_be_mangled_or_not() {
    let rig = Rig::h200();
    for result in [
        demangled(&rig.stream, 1.0),
        mangled(&rig.stream, 1.0),
        templated::<f32, 2>(&rig.stream, 1.0),
    ] {
        result.unwrap();
    }
    templated::<f64, 4>(&rig.stream, 1.0).unwrap();
    assert_eq!(
        launched_entries(&rig),
        [
            "_Z5scaleIfLi2EEvT_",
            "_Z5scaleIfLi2EEvT_",
            "_Z5scaleIfLi2EEvT_",
            "_Z5scaleIdLi4EEvT_"
        ]
    );
}

#[test]
fn a_missing_entry_lists_near_names_and_the_target() {
    let rig = Rig::h200();
    let error = rig.refused(attend(&rig.stream, 96, Mask::Causal));
    assert_error!(
        error,
        Error::Entry { .. },
        "attend_96_causal",
        "attend_64_causal",
        "signatures.ptx",
        "sm_75"
    );
}

#[test]
fn an_entry_that_was_compiled_out_names_the_target() {
    let image = fatbin(&[&format!("{HOPPER}.entry plain_wgmma() {{ ret; }}"), SHAPES]);
    let (hopper, ampere) = (Rig::h200(), Rig::new(Profile::a100()));
    // SAFETY: the kernel does nothing.
    let launch = |rig: &Rig| unsafe {
        by_name(
            &rig.stream,
            &Module::load(&rig.ctx, &image).unwrap(),
            "plain_wgmma",
        )
    };
    assert_eq!(hopper.launched(launch(&hopper)).entry, "plain_wgmma");
    assert_error!(
        ampere.refused(launch(&ampere)),
        Error::Entry { .. },
        "plain_wgmma",
        "`plain`",
        "sm_80"
    );
}

#[test]
fn a_name_with_a_nul_is_refused() {
    let rig = Rig::h200();
    let modules = [
        rig.module(SHAPES),
        Module::load(&rig.ctx, fatbin(&[SHAPES])).unwrap(),
        Module::from_cudarc(&rig.ctx, rig.ctx.load_module(SHAPES.into()).unwrap()).unwrap(),
    ];
    for module in modules {
        assert_error!(rig.refused(module.kernel("plain\0x")), Error::Entry { .. });
    }
}

#[test]
fn a_kernel_argument_is_launched_whatever_the_name() {
    let rig = Rig::h200();
    let module = rig.module(SHAPES);
    for entry in ["plain", "exactly_128"] {
        // SAFETY: the kernel does nothing.
        let result = unsafe { by_name(&rig.stream, &module.kernel(entry).unwrap(), "unused") };
        assert_eq!(rig.launched(result).entry, entry);
    }
}

#[test]
fn half_and_fp8_types_name_their_entries() {
    const PTX: &str = ".version 8.0\n.target sm_90\n.address_size 64\n\
        .entry set_f16(.param .b16 a) { ret; }\n.entry set_bf16(.param .b16 a) { ret; }\n\
        .entry set_f8_e4m3(.param .b8 a) { ret; }\n.entry set_f8_e5m2(.param .b8 a) { ret; }";
    #[kernel(image = PTX, over = 1)]
    unsafe extern "CUDA" {
        #[kernel(name = "set_{T}")]
        safe fn set<T: occ_runtime::KernelType>(a: T);
    }

    let rig = Rig::h200();
    set(&rig.stream, half::f16::ONE).unwrap();
    set(&rig.stream, half::bf16::ONE).unwrap();
    set(&rig.stream, float8::F8E4M3::ONE).unwrap();
    set(&rig.stream, float8::F8E5M2::ONE).unwrap();
    assert_eq!(
        launched_entries(&rig),
        ["set_f16", "set_bf16", "set_f8_e4m3", "set_f8_e5m2"]
    );
}

#[test]
fn a_display_that_changes_its_answer_misleads_no_other_call() {
    struct Fickle(std::cell::Cell<&'static str>);
    impl std::fmt::Display for Fickle {
        fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
            f.write_str(self.0.replace("full"))
        }
    }
    #[kernel(image = SIGNATURES, name = "attend_64_{mask}", over = 1)]
    unsafe extern "CUDA" {
        safe fn masked(#[host] mask: &Fickle);
    }
    let rig = Rig::h200();
    for mask in ["causal", "full", "causal", "full"] {
        assert_eq!(
            rig.launched(masked(&rig.stream, &Fickle(mask.into())))
                .entry,
            format!("attend_64_{mask}")
        );
    }
}
