//! Finding entries by name.

use occ_image::{Image, demangle, resolve};

use crate::{module, names, sample, samples};

#[test]
fn cpp_names_are_found_as_people_type_them() {
    let image = sample("ptx/nvrtc-sm75.ptx");
    for (symbol, spellings) in [
        (
            "_Z5scaleIfLi2EEvPT_",
            &[
                "scale<float, 2>",
                " scale < float,2 > ",
                "void scale<float, 2>(float*)",
                "scale<float, 0x2>(float * __restrict__)",
            ][..],
        ),
        (
            "_Z5scaleIjLin3EEvPT_",
            &["scale<unsigned, -3>", "scale<unsigned int, -3>"],
        ),
        (
            "_Z4tileILm128ELb1EEvPi",
            &[
                "tile<128, true>",
                "tile<128UL, 1>",
                "tile<(unsigned long)128, true>",
            ],
        ),
        (
            "_ZN3img5clearEPh",
            &[
                "img::clear",
                "::img::clear",
                "__global__ void img::clear(unsigned char *)",
            ],
        ),
        ("_Z4fillPff", &["fill(float*, float)"]),
        ("no_params", &["void no_params"]),
    ] {
        for name in spellings.iter().chain([&symbol]) {
            assert_eq!(image.find(name).unwrap().name, symbol);
            assert_eq!(resolve(&names(&image), name), Ok(symbol));
        }
    }
}

#[test]
fn spellings_of_types_are_equal() {
    for (symbol, name) in [
        ("_Z1kPKf", "k(const float*)"),
        ("_Z1kPK3BoxIKiE", "k(const Box<const int>*)"),
        ("_Z1kv", "k(void)"),
        ("_Z1kmx", "k(long unsigned int, signed long long)"),
        ("_Z1kI3BoxIiEEvv", "k<Box<int>>"),
        ("_Z1kIL4Mode1EEvv", "k<(Mode)1>"),
        ("_ZN12_GLOBAL__N_11kEv", "k"),
        ("_ZL1kv", "k"),
    ] {
        assert_eq!(resolve(&[symbol], name), Ok(symbol));
    }
}

#[test]
fn different_types_stay_apart() {
    for (symbol, name) in [
        ("_Z1kPKf", "k(float*)"),
        ("_Z1kIaEvv", "k<char>"),
        ("_Z1kIxEvv", "k<long>"),
        ("_Z1kILi2EEvv", "k<-2>"),
        ("_Z1kILi2EEvv", "k"),
        ("_ZN1a1kEv", "k"),
    ] {
        assert!(resolve(&[symbol], name).is_err(), "{name}");
    }
}

#[test]
fn an_exact_symbol_wins() {
    assert_eq!(resolve(&["_Z4fillPii", "fill"], "fill"), Ok("fill"));
}

#[test]
fn display_names_find_their_entries() {
    for (file, bytes) in [samples("ptx"), samples("cubin")].concat() {
        let image = Image::parse(&bytes).unwrap();
        for entry in image
            .entries()
            .iter()
            .filter(|entry| !entry.name.starts_with("_Z4fill"))
        {
            assert_eq!(image.find(&entry.display_name()), Ok(entry), "{file}");
        }
    }
    assert_eq!(
        sample("ptx/numba-sm75.ptx").entries()[0].display_name(),
        "__main__::axpy"
    );
}

#[test]
fn overloads_are_listed() {
    let error = sample("ptx/nvrtc-sm75.ptx").find("fill").unwrap_err();
    assert!(error.is_ambiguous());
    assert_eq!(
        error.to_string(),
        "more than one entry `fill` (target sm_75); did you mean `fill(int*, int)` or `fill(float*, float)`?"
    );
}

#[test]
fn a_missing_entry_lists_near_names_and_the_target() {
    let image = sample("ptx/nvcc-sm75.ptx");
    let error = image.find("scale<float, 4>").unwrap_err();
    assert_eq!(
        (error.name(), error.target()),
        ("scale<float, 4>", Some("sm_75"))
    );
    assert_eq!(
        error.to_string(),
        "no entry `scale<float, 4>` (target sm_75); did you mean `scale<float, 2>` or `scale<double, 4>`?"
    );
    for (typed, meant) in [
        ("strcuts", "structs"),
        ("BOUNDED", "bounded"),
        ("clear", "img::clear"),
        ("calls", "calls_helper"),
        ("_Z5scaleIdLi3EEvPT_S0_", "scale<double, 4>"),
    ] {
        assert_eq!(image.find(typed).unwrap_err().near_names()[0], meant);
    }
}

#[test]
fn with_nothing_near_the_entries_are_listed() {
    // The source has this kernel, but only from sm_90 on.
    let error = sample("cubin/resources-sm75.cubin")
        .find("cluster_2x2")
        .unwrap_err();
    assert!(error.near_names().is_empty());
    let message = error.to_string();
    assert!(
        message.starts_with("no entry `cluster_2x2` (target sm_75); the image has `big_param`, ")
    );
    assert!(message.ends_with("` and 2 more"));

    assert_eq!(
        resolve(&["a", "b"], "other").unwrap_err().to_string(),
        "no entry `other`; the image has `a` and `b`"
    );
    assert_eq!(
        module("").unwrap().find("k").unwrap_err().to_string(),
        "no entry `k` (target sm_90); the image has no entries"
    );
}

#[test]
fn only_mangled_names_are_demangled() {
    assert_eq!(
        demangle("_Z5scaleIfLi2EEvPT_S0_").unwrap(),
        "void scale<float, 2>(float*, float)"
    );
    for plain in ["f", "", "_Z", "_Z9short", "saxpy"] {
        assert_eq!(demangle(plain), None);
    }
}

/// Without the limits, each of these would run for hours or overflow the stack.
#[test]
fn demangling_gives_up_on_hostile_symbols() {
    for unit in ["nw", "nwilE", "IL1a", "AL", "P", "1aI"] {
        for count in [20, 40, 4000] {
            assert_eq!(demangle(&format!("_Z1fIX{}", unit.repeat(count))), None);
            assert_eq!(demangle(&format!("_Z1fI{}", unit.repeat(count))), None);
        }
    }
    // Each parameter names the one before it twice.
    let doubling: String = ('0'..='9')
        .chain('A'..='Z')
        .map(|id| format!("S_IS{id}_S{id}_E"))
        .collect();
    assert_eq!(demangle(&format!("_Z1f1aIiE{doubling}")), None);
}
